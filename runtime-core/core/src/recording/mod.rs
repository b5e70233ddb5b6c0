//! Command buffers: commands that are recorded once and replayed often.
//!
//! Recording only writes commands down. Finalizing cuts them into a [`plan`] of driver graphs and plain commands, so a
//! backend with no graphs has every feature too.

mod edges;
mod operation;
mod plan;
mod replay;
mod update;

use std::sync::{Arc, OnceLock, Weak};

pub(crate) use operation::{End, Operation, RecordedLaunch};
use parking_lot::Mutex;
use plan::Plan;
use replay::Previous;
use smallvec::SmallVec;
pub(crate) use update::{LaunchUpdate, NewArgument};
use urox_abi::*;

use crate::backend::Graph;
use crate::base::handle::Kind;
use crate::objects::{Context, Device, Event, Kernel, Queue, Signal, WithBuffers};
use crate::{Error, Object, Result, Shared, ensure};

pub(crate) struct CommandBuffer<B: WithBuffers> {
    state: Mutex<State<B>>,
    /// Never given work. It readies buffers for the device, and makes the events of commands that have not run yet.
    idle_queue: OnceLock<Shared<Queue<B>>>,
    pub description: Description,
    pub device: Shared<Device<B>>,
    pub context: Shared<Context<B>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Description {
    pub is_updatable: bool,
    pub is_in_order: bool,
    pub profiles: bool,
}

struct State<B: WithBuffers> {
    /// In the order of recording, so that each follows all that it depends on. A sync point is an index here.
    nodes: Vec<Node<B>>,
    handles: Vec<Shared<RecordedCommand<B>>>,
    /// The graph behind the native handle, which holds what the caller has added through the driver.
    exposed: Option<Box<dyn Graph<B>>>,
    is_final: bool,
    /// Absent before finalizing, and after an update that its graphs could not take.
    plan: Option<Plan<B>>,
    /// Whether the caller has the native handle of the plan's graph, which must then stay.
    is_graph_lent: bool,
    previous: Previous<B>,
}

pub(crate) type Points = SmallVec<[u32; 4]>;

pub(crate) struct Node<B: WithBuffers> {
    pub operation: Operation<B>,
    pub after: Points,
    pub waits: Vec<Shared<Event<B>>>,
    pub signal: Option<Arc<Signal<B>>>,
    /// The kernels that an update may choose from, if there are several.
    pub kernels: Vec<Shared<Kernel<B>>>,
}

/// What a command handle points to. Its command buffer owns it.
pub(crate) struct RecordedCommand<B: WithBuffers> {
    owner: Weak<Object<CommandBuffer<B>>>,
    index: usize,
}

impl<B: WithBuffers> Kind for CommandBuffer<B> {
    type Opaque = ur_exp_command_buffer_handle_t_;
    const NAME: &str = "command buffer";
    const INVALID: ur_result_t = UR_RESULT_ERROR_INVALID_COMMAND_BUFFER_EXP;
}

impl<B: WithBuffers> Kind for RecordedCommand<B> {
    type Opaque = ur_exp_command_buffer_command_handle_t_;
    const NAME: &str = "recorded command";
    const INVALID: ur_result_t = UR_RESULT_ERROR_INVALID_COMMAND_BUFFER_COMMAND_HANDLE_EXP;
}

impl<B: WithBuffers> Node<B> {
    pub fn new(operation: Operation<B>, after: Points) -> Self {
        Self { operation, after, waits: Vec::new(), signal: None, kernels: Vec::new() }
    }
}

impl<B: WithBuffers> State<B> {
    fn check_open(&self) -> Result<()> {
        let code = UR_RESULT_ERROR_INVALID_OPERATION;
        ensure!(!self.is_final, code, "the command buffer has been finalized already; record into a new one");
        Ok(())
    }

    fn check_final(&self) -> Result<()> {
        let code = UR_RESULT_ERROR_INVALID_OPERATION;
        ensure!(self.is_final, code, "the command buffer is still recording; finalize it first");
        Ok(())
    }

    /// What the next command follows, given the sync points that its caller listed.
    fn dependencies(&self, description: Description, listed: Points) -> Result<Points> {
        self.check_open()?;
        let count = self.nodes.len() as u32;
        ensure!(count < u32::MAX, UR_RESULT_ERROR_OUT_OF_RESOURCES, "a command buffer holds at most {count} commands");
        if description.is_in_order {
            return Ok(count.checked_sub(1).into_iter().collect());
        }
        let (unknown, code) =
            (listed.iter().find(|&&point| point >= count), UR_RESULT_ERROR_INVALID_COMMAND_BUFFER_SYNC_POINT_EXP);
        match unknown {
            Some(point) => Err(Error::new(code, format!("sync point {point} did not come from this command buffer"))),
            None => Ok(listed),
        }
    }

    /// Makes a command of what the caller has added through the native handle.
    fn take_in_native_nodes(&mut self) {
        self.nodes.extend(self.exposed.take().map(|graph| Node::new(Operation::Native(graph), Points::new())));
    }
}

impl<B: WithBuffers> CommandBuffer<B> {
    pub fn new(context: &Object<Context<B>>, device: &Object<Device<B>>, description: Description) -> Shared<Self> {
        let (nodes, handles, previous) = (Vec::new(), Vec::new(), Previous::None);
        let state = Mutex::new(State {
            nodes,
            handles,
            exposed: None,
            is_final: false,
            plan: None,
            is_graph_lent: false,
            previous,
        });
        let (device, context) = (device.share(), context.share());
        Object::new(Self { state, idle_queue: OnceLock::new(), description, device, context })
    }

    pub fn check_context(&self, context: &Object<Context<B>>, what: &str) -> Result<()> {
        let code = UR_RESULT_ERROR_INVALID_CONTEXT;
        ensure!(*self.context == *context, code, "the {what} and the command buffer belong to different contexts");
        Ok(())
    }

    pub fn idle_queue(&self) -> Result<&Shared<Queue<B>>> {
        crate::get_or_make(&self.idle_queue, || Queue::create(&self.context, &self.device, ur_queue_flags_t::NONE))
    }

    pub fn finalize(&self) -> Result<()> {
        let state = &mut *self.state.lock();
        state.check_open()?;
        state.take_in_native_nodes();
        edges::drop_implied(state.nodes.iter_mut().map(|node| &mut node.after));
        state.plan = Some(Plan::new(self, &mut state.nodes)?);
        state.is_final = true;
        Ok(())
    }

    pub fn native(&self) -> Result<usize> {
        self.device.check_native()?;
        let mut state = self.state.lock();
        if state.is_final {
            state.is_graph_lent = true;
            let several = "this command buffer is not one driver graph; take its native handle before finalizing";
            return state.plan.as_ref().and_then(Plan::sole_graph).ok_or_else(|| Error::unsupported(several));
        }
        let graph = state.exposed.take().map_or_else(|| B::new_graph(&self.context.inner, &self.device.inner), Ok)?;
        Ok(state.exposed.insert(graph).native())
    }

    /// Takes in what was added through the native handle of `child`, which may be this command buffer itself. Another
    /// gives up its own commands too. Returns the sync point of the whole.
    pub fn append_native(&self, child: &Self, listed: Points) -> Result<u32> {
        let mut taken = child.state.lock();
        taken.check_open()?;
        let first = if std::ptr::eq(self, child) { taken.nodes.len() } else { 0 };
        taken.take_in_native_nodes();
        let nodes = taken.nodes.split_off(first);
        drop(taken);

        let mut state = self.state.lock();
        let (after, start) = (state.dependencies(self.description, listed)?, state.nodes.len() as u32);
        for mut node in nodes {
            node.after.iter_mut().for_each(|point| *point += start);
            node.after.extend_from_slice(&after);
            state.nodes.push(node);
        }
        let end = state.nodes.len() as u32;
        state.nodes.push(Node::new(Operation::Nothing, after.into_iter().chain(start..end).collect()));
        Ok(end)
    }

    fn lock_for_update(&self) -> Result<parking_lot::MutexGuard<'_, State<B>>> {
        let code = UR_RESULT_ERROR_INVALID_OPERATION;
        ensure!(self.description.is_updatable, code, "the command buffer cannot change; create it as updatable");
        let state = self.state.lock();
        state.check_final().map(|()| state)
    }
}

impl<B: WithBuffers> Object<CommandBuffer<B>> {
    /// `node.after` is what the caller listed. Returns its sync point, and its handle if that is wanted.
    pub(crate) fn append(
        &self,
        mut node: Node<B>,
        want_handle: bool,
    ) -> Result<(u32, ur_exp_command_buffer_command_handle_t)> {
        let mut state = self.state.lock();
        node.after = state.dependencies(self.description, node.after)?;
        let index = state.nodes.len();
        state.nodes.push(node);
        let command = want_handle.then(|| Object::new(RecordedCommand { owner: Arc::downgrade(&self.share()), index }));
        let handle = command.as_ref().map_or(std::ptr::null_mut(), |command| command.handle());
        state.handles.extend(command);
        Ok((index as u32, handle))
    }
}

impl<B: WithBuffers> Drop for CommandBuffer<B> {
    fn drop(&mut self) {
        let state = self.state.get_mut();
        let native = state.nodes.iter_mut().filter_map(|node| node.operation.take_graph());
        let graphs: Vec<_> = native.chain(state.plan.take().into_iter().flat_map(Plan::into_graphs)).collect();
        if !graphs.is_empty() {
            self.context.work.keep_until_done(graphs);
        }
    }
}

impl<B: WithBuffers> RecordedCommand<B> {
    fn node_in<'a>(&self, buffer: &Object<CommandBuffer<B>>, state: &'a mut State<B>) -> Result<&'a mut Node<B>> {
        let is_own = std::ptr::eq(self.owner.as_ptr(), buffer);
        let node = state.nodes.get_mut(self.index).filter(|_| is_own);
        node.ok_or_else(|| Error::new(Self::INVALID, "the command was recorded into another command buffer"))
    }

    /// For changes to its events, which no graph holds.
    pub fn update<T>(&self, change: impl FnOnce(&mut Node<B>) -> Result<T>) -> Result<T> {
        let owner = self.owner.upgrade().ok_or_else(|| Error::new(Self::INVALID, "its command buffer is gone"))?;
        change(self.node_in(&owner, &mut *owner.lock_for_update()?)?)
    }
}
