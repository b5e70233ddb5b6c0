//! The driver's own graphs, which replay many commands for the price of one.

use urox_abi::*;

use super::{Backend, Command, Device, Launch, Range, Waits};
use crate::info::DeviceQuery;
use crate::{Reply, Result, ensure};

/// A driver's name for a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GraphNode(pub usize);

/// One stretch of a command buffer. Core drops it only once its replays have finished, and orders those itself.
///
/// Refusing a command as unsupported is no failure: core ends the graph there and enqueues that command on each replay.
pub trait Graph<B: Backend>: Send + Sync {
    fn native(&self) -> usize;

    /// Says, before any command is added, that [`Self::update`] will not be called.
    fn rule_out_updates(&mut self) {}

    /// Asked before each replay: whether a quicker graph could now be made of the same commands, with no wait.
    fn is_outdated(&self) -> bool {
        false
    }

    /// `after` has no repeats. A [`Command::Marker`] only joins the nodes that it follows.
    fn add(&mut self, command: &Command<B>, after: &[GraphNode]) -> Result<GraphNode>;

    /// Adds a copy of another graph as one node.
    fn add_graph(&mut self, child: &dyn Graph<B>, after: &[GraphNode]) -> Result<GraphNode>;

    /// Readies it for [`Self::launch`], unless that has been done.
    fn finish(&mut self) -> Result<()>;

    /// Changes a launch for later replays only. If this is refused as unsupported, core builds the graph anew.
    fn update(&mut self, node: GraphNode, launch: &Launch<B>) -> Result<()>;

    /// As [`super::Queue::enqueue`].
    fn launch(&self, queue: &B::Queue, waits: Waits<B>, want_event: bool) -> Result<Option<B::Event>>;
}

pub(super) fn check_group_size(device: &impl Device, range: &Range) -> Result<()> {
    let Some(local) = range.local else { return Ok(()) };
    let limit = Reply::capture(|reply| device.info(DeviceQuery::MaxWorkGroupSize(reply)))?;
    let (items, code) = (local.into_iter().fold(1, usize::saturating_mul), UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE);
    ensure!(items <= limit, code, "a work-group of {items} work-items is over the device's limit of {limit}");
    Ok(())
}
