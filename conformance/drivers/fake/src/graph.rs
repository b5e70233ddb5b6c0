//! Graphs, and their executable forms.

use std::collections::{BTreeSet, BinaryHeap};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use parking_lot::Mutex;

use crate::clock;
use crate::config::SETTINGS;
use crate::error::{Code, Result};
use crate::handles::{self, Handle, Table};
use crate::launch::Launch;
use crate::stream::{Marker, Stream};

pub static GRAPHS: Table<Mutex<Graph>> = Table::new("graph", Code::INVALID_VALUE);
pub static EDGES_AT_START: AtomicU64 = AtomicU64::new(0);
pub static EXECUTABLES: Table<Mutex<Executable>> = Table::new("graph-exec", Code::INVALID_VALUE);

#[derive(Default)]
pub struct Graph {
    nodes: Vec<Node>,
}

#[derive(Clone)]
pub enum Work {
    Launch(Arc<Launch>),
    Transfer(Arc<dyn Fn() -> Result + Send + Sync>),
    /// A child graph in the order that it runs, or an empty node.
    Several(Arc<[Work]>),
}

impl From<Arc<Launch>> for Work {
    fn from(launch: Arc<Launch>) -> Self {
        Self::Launch(launch)
    }
}

impl Work {
    fn run(&self) -> Result {
        match self {
            Self::Launch(launch) => launch.run(),
            Self::Transfer(run) => run(),
            Self::Several(steps) => steps.iter().try_for_each(Self::run),
        }
    }
}

/// How far a kernel must have got before the one that follows it may start.
#[derive(Clone, Copy, PartialEq)]
pub enum Port {
    Ended,
    Returned,
    Begun,
}

/// A node, and the port that it follows.
#[derive(Clone)]
struct Step {
    node: Handle,
    work: Work,
    port: Port,
}

/// A kernel that starts early and does not wait would race with the one ahead of it, which here is a fault.
fn run(steps: &[Step]) -> Result {
    steps.iter().enumerate().try_for_each(|(index, step)| {
        if let (Work::Launch(launch), Port::Returned | Port::Begun) = (&step.work, step.port)
            && !launch.function.begins_with_wait()
        {
            let race = format!("kernel {} started early, and does not begin with a wait", launch.function.name);
            return Err(Code::ILLEGAL_INSTRUCTION.because(race));
        }
        // One that is let in meanwhile holds its multiprocessors while it waits.
        let _held = match steps.get(index + 1) {
            Some(Step { work: Work::Launch(next), port: Port::Begun, .. }) => next.take_multiprocessors(),
            _ => None,
        };
        step.work.run()
    })
}

struct Node {
    handle: Handle,
    work: Work,
    followers: Vec<usize>,
    dependencies: usize,
    port: Port,
}

impl Graph {
    pub fn add(&mut self, work: impl Into<Work>, dependencies: &[Handle]) -> Result<Handle> {
        let earlier = dependencies.iter().map(|&handle| self.find(handle)).collect::<Result<Vec<_>>>()?;
        let has_repeats = earlier.iter().collect::<BTreeSet<_>>().len() < earlier.len();
        Code::INVALID_VALUE.unless(!has_repeats, "a dependency is listed twice")?;
        let (index, handle) = (self.nodes.len(), handles::fresh());
        earlier.iter().for_each(|dependency| self.nodes[*dependency].followers.push(index));
        self.nodes.push(Node {
            handle,
            work: work.into(),
            followers: Vec::new(),
            dependencies: earlier.len(),
            port: Port::Ended,
        });
        Ok(handle)
    }

    fn find(&self, handle: Handle) -> Result<usize> {
        let index = self.nodes.binary_search_by_key(&handle, |node| node.handle);
        index.map_err(|_| Code::INVALID_VALUE.because("a dependency is not in this graph"))
    }

    pub fn join(&mut self, from: Handle, to: Handle, port: Port) -> Result {
        let (from, to, invalid) = (self.find(from)?, self.find(to)?, Code::INVALID_VALUE);
        Code::NOT_SUPPORTED.unless(from < to, "the fake's edges lead to later nodes")?;
        invalid.unless(!self.nodes[from].followers.contains(&to), "the edge is there already")?;
        if port != Port::Ended {
            let are_kernels = [from, to].iter().all(|&index| matches!(self.nodes[index].work, Work::Launch(_)));
            invalid.unless(are_kernels, "only kernels have such edges")?;
            self.nodes[to].port = port;
        }
        self.nodes[from].followers.push(to);
        self.nodes[to].dependencies += 1;
        Ok(())
    }

    pub fn as_one_node(&self) -> Work {
        Work::Several(self.instantiate(0).steps.into_iter().map(|step| step.work).collect())
    }

    /// Where dependencies allow, later nodes run first, so that a missing edge shows.
    pub fn instantiate(&self, origin: Handle) -> Executable {
        let mut unmet: Vec<_> = self.nodes.iter().map(|node| node.dependencies).collect();
        let mut ready: BinaryHeap<_> = (0..unmet.len()).filter(|index| unmet[*index] == 0).collect();
        let mut steps = Vec::new();
        while let Some(node) = ready.pop().map(|index| &self.nodes[index]) {
            steps.push(Step { node: node.handle, work: node.work.clone(), port: node.port });
            for &follower in &node.followers {
                unmet[follower] -= 1;
                ready.extend((unmet[follower] == 0).then_some(follower));
            }
        }
        Executable { origin, steps, last_run: None }
    }
}

pub struct Executable {
    origin: Handle,
    steps: Vec<Step>,
    last_run: Option<Marker>,
}

impl Executable {
    pub fn update(&mut self, node: Handle, launch: Arc<Launch>) -> Result {
        GRAPHS.get(self.origin).map_err(|error| error.within("the node went with its graph"))?;
        let step = self.steps.iter_mut().find(|step| step.node == node);
        let Step { work: old, .. } =
            step.ok_or(Code::INVALID_VALUE.because("the node is not in this executable graph"))?;
        let Work::Launch(old) = old else { return Err(Code::INVALID_VALUE.because("the node is not a kernel")) };
        let keeps_context = old.function.context.is(&launch.function.context);
        Code::INVALID_VALUE.unless(keeps_context, "a node cannot move to another context")?;
        *old = launch;
        Ok(())
    }

    /// Runs the nodes as they are now, after any earlier run of this graph.
    pub fn launch(&mut self, stream: &Arc<Stream>) -> Result {
        let (steps, previous) = (self.steps.clone(), self.last_run.clone());
        clock::spend(SETTINGS.launch_cost);
        self.last_run = Some(stream.submit(move || {
            previous.iter().for_each(Marker::wait);
            run(&steps)
        })?);
        Ok(())
    }
}
