//! A stretch of a command buffer as the driver's own graph.

use smallvec::SmallVec;
use urox_core::backend::{self, Command, GraphNode, Launch, Memory, MemoryKind};
use urox_core::{Error, Result, Waits};

use super::context::Context;
use super::copy::{as_word, invite_another_way, shortest_period, suits_a_kernel};
use super::graph_rows::Rows;
use super::kernel::launcher::Recorder;
use super::queue::{Enqueued, Queue};
use super::state::GpuState;
use crate::code::builtin::{BuiltinKernels, MAX_PATTERN};
use crate::code::idle_loads;
use crate::driver::{Arguments, Bound, Copy2d, Dispatch, Handle, Node};
use crate::submit::{RECENT_KERNELS, Then};
use crate::{Driver, Gpu, Streams};

/// Where the driver keeps the arguments of every rewrite, a graph takes this many, and this many more for each node.
const REWRITES: (usize, usize) = (4096, 64);

pub struct Graph<D: Driver> {
    gpu: &'static Gpu<D>,
    state: &'static GpuState<D>,
    handle: Handle,
    executable: Option<Handle>,
    /// Whether all of the context's device memory is this GPU's, so that a kernel may stand in for a copy.
    sole_gpu: bool,
    rewrites_left: usize,
    /// The last few of the caller's kernels, for a fault to name.
    kernels: Vec<Handle>,
    /// Only a graph that is never updated has early edges, since an update could call for others.
    rows: Option<Rows>,
    arguments: Arguments,
    table: Vec<usize>,
}

impl<D: Driver> Graph<D> {
    pub fn new(context: &Context<D>, state: &'static GpuState<D>) -> Result<Self> {
        Ok(Self {
            gpu: state.gpu,
            state,
            handle: state.gpu.bind()?.create_graph()?,
            executable: None,
            sole_gpu: context.gpus.len() == 1,
            rewrites_left: REWRITES.0,
            kernels: Vec::new(),
            rows: None,
            arguments: Arguments::default(),
            table: Vec::new(),
        })
    }

    fn record_launch(&mut self, launch: &Launch<Streams<D>>) -> Result<Dispatch> {
        let dispatch = launch.kernel.launch_to(Recorder(self.gpu, Some(&mut self.arguments)), launch)?;
        if !self.kernels.contains(&dispatch.function) {
            if self.kernels.len() == RECENT_KERNELS {
                self.kernels.remove(0);
            }
            self.kernels.push(dispatch.function);
        }
        Ok(dispatch)
    }

    /// The arguments are the last that were written.
    fn add_launch(&mut self, dispatch: Dispatch, after: &[Handle]) -> Result<Handle> {
        self.rewrites_left += REWRITES.1;
        let mut add = |function, after: &[Handle]| {
            let call = Dispatch { function, ..dispatch }.call(&self.arguments.0, &mut self.table);
            D::add_node(self.gpu.bind()?, self.handle, after, Node::Launch(&call))
        };
        match &mut self.rows {
            Some(rows) => rows.add(self.gpu, (&dispatch, &self.arguments.0), after, add),
            None => add(dispatch.function, after),
        }
    }

    fn add_builtin(&mut self, after: &[Handle], write: impl FnOnce(&mut Arguments) -> Dispatch) -> Result<Handle> {
        self.arguments.0.clear();
        let dispatch = write(&mut self.arguments);
        self.add_launch(dispatch, after)
    }

    /// The drivers' graphs refuse some of what their streams take.
    fn add_transfer(&self, node: Node, after: &[Handle]) -> Result<Handle> {
        D::add_node(self.gpu.bind()?, self.handle, after, node).map_err(invite_another_way)
    }

    /// A kernel follows another far sooner than the copy engine does. It needs a free multiprocessor, so it stands in
    /// only in a graph that needs one anyway.
    fn stand_ins(&self, to: Option<MemoryKind>, from: Option<MemoryKind>, size: usize) -> Option<BuiltinKernels> {
        let may_stand_in = suits_a_kernel(to, from, size) && self.sole_gpu && !self.kernels.is_empty();
        may_stand_in.then(|| self.state.builtins.loaded())?
    }

    /// A queue copies ordinary memory faster than a graph does, and other commands rely on when it is done with it.
    fn check_known(&self, memory: Memory) -> Result<()> {
        let ordinary = || Error::unsupported("ordinary host memory stays out of graphs");
        self.gpu.kind_of(memory)?.map(drop).ok_or_else(ordinary)
    }

    fn add_fill(&mut self, to: Memory, pattern: &[u8], size: usize, after: &[Handle]) -> Result<Handle> {
        self.check_known(to)?;
        let is_reached = self.gpu.kernels_reach(to, self.sole_gpu);
        let (kind, to, pattern) = (to.kind, to.pointer, shortest_period(pattern));
        let word = as_word(to, pattern, size);
        let kernels = match word {
            _ if !is_reached => None,
            Some(_) => self.stand_ins(kind, Some(MemoryKind::Device), size),
            None => (pattern.len() <= MAX_PATTERN).then(|| self.state.builtins.get(self.gpu)).flatten(),
        };
        match (kernels, word) {
            (Some(kernels), _) => self.add_builtin(after, |it| kernels.fill(to, pattern, size, it)),
            (None, Some(word)) => self.add_transfer(Node::set(to, word, size), after),
            (None, None) => Err(Error::unsupported("this pattern is filled by copies")),
        }
    }
}

fn handles(nodes: &[GraphNode]) -> SmallVec<[Handle; 8]> {
    nodes.iter().map(|node| Handle(node.0)).collect()
}

impl<D: Driver> backend::Graph<Streams<D>> for Graph<D> {
    fn native(&self) -> usize {
        // Its caller is about to add nodes through the driver, on this thread.
        _ = self.gpu.bind();
        self.handle.0
    }

    fn rule_out_updates(&mut self) {
        self.rows = self.gpu.overlaps_kernels.then(Rows::default);
    }

    fn is_outdated(&self) -> bool {
        idle_loads::load_if_idle();
        self.rows.as_ref().is_some_and(|rows| rows.are_outdated(self.gpu))
    }

    fn add(&mut self, command: &Command<Streams<D>>, after: &[GraphNode]) -> Result<GraphNode> {
        let (api, after) = (self.gpu.bind()?, &handles(after)[..]);
        let node = match *command {
            Command::Launch(ref launch) => {
                self.record_launch(launch).and_then(|dispatch| self.add_launch(dispatch, after))
            }
            Command::Copy { to, from, size } => {
                self.check_known(to).and(self.check_known(from))?;
                let kernels = self.stand_ins(to.kind, from.kind, size);
                let (to, from) = (to.pointer, from.pointer);
                match kernels {
                    Some(kernels) => self.add_builtin(after, |it| kernels.copy(to, from, size, it)),
                    None => {
                        let copy = Copy2d { to, to_pitch: 0, from, from_pitch: 0, width: size, height: 1 };
                        self.add_transfer(Node::Copy(&copy), after)
                    }
                }
            }
            Command::Copy2d { to, to_pitch, from, from_pitch, width, height } => {
                self.check_known(to).and(self.check_known(from))?;
                let copy = Copy2d { to: to.pointer, to_pitch, from: from.pointer, from_pitch, width, height };
                self.add_transfer(Node::Copy(&copy), after)
            }
            Command::Fill { to, pattern, size } => self.add_fill(to, pattern, size, after),
            Command::Marker => api.add_empty_node(self.handle, after),
            _ => Err(Error::unsupported("a graph has no node for this command")),
        };
        node.map(|node| GraphNode(node.0))
    }

    /// A graph that allocates memory or has conditions cannot be nested, and is then launched by itself.
    fn add_graph(&mut self, child: &dyn backend::Graph<Streams<D>>, after: &[GraphNode]) -> Result<GraphNode> {
        let node = self.gpu.bind()?.add_child_node(self.handle, &handles(after), Handle(child.native()));
        node.map(|node| GraphNode(node.0)).map_err(invite_another_way)
    }

    fn finish(&mut self) -> Result<()> {
        if self.executable.is_none() {
            self.rows.iter_mut().try_for_each(|rows| rows.join(self.gpu, self.handle))?;
            self.executable = Some(self.gpu.bind()?.instantiate(self.handle)?);
        }
        Ok(())
    }

    fn update(&mut self, node: GraphNode, launch: &Launch<Streams<D>>) -> Result<()> {
        if D::KEEPS_REWRITTEN_ARGUMENTS {
            let worn = || Error::unsupported("its old arguments take up memory until it is destroyed");
            self.rewrites_left = self.rewrites_left.checked_sub(1).ok_or_else(worn)?;
        }
        let dispatch = self.record_launch(launch)?;
        let call = dispatch.call(&self.arguments.0, &mut self.table);
        D::rewrite_node(self.gpu.bind()?, self.executable.unwrap_or_default(), Handle(node.0), &call)
    }

    fn launch(&self, queue: &Queue<D>, waits: Waits<Streams<D>>, want_event: bool) -> Enqueued<D> {
        let executable = self.executable.unwrap_or_default();
        let issue = |api: Bound<D>, stream| api.launch_graph(executable, stream).map(|()| Then::Return);
        queue.scheduler.submit_with(queue.request((waits, want_event), queue.profiled)?, &self.kernels, issue)
    }
}

impl<D: Driver> Drop for Graph<D> {
    fn drop(&mut self) {
        _ = self.gpu.api.destroy_graph(self.handle, self.executable);
    }
}
