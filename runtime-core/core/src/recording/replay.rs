//! Submitting a command buffer to a queue.

use std::sync::Arc;

use urox_abi::*;

use super::plan::{Part, Plan};
use super::{CommandBuffer, Node, State};
use crate::backend::{Command, Queue as _, Waits};
use crate::objects::{Event, Queue, Submission, WaitList, WithBuffers};
use crate::{Object, Result, Shared, ensure};

/// The last replay, which the next one has to follow.
pub enum Previous<B: WithBuffers> {
    None,
    /// Most replays go to one in-order queue, where that takes no event.
    OnQueue(Shared<Queue<B>>),
    Until(Shared<Event<B>>),
}

impl<B: WithBuffers> CommandBuffer<B> {
    /// Returns an event if `want_event`, and may even if not.
    pub fn replay(
        &self,
        queue: &Object<Queue<B>>,
        waits: WaitList<B>,
        want_event: bool,
    ) -> Result<Option<Shared<Event<B>>>> {
        queue.check_context(&self.context, "command buffer")?;
        ensure!(
            queue.device_index == self.context.index_of(&self.device)?,
            UR_RESULT_ERROR_INVALID_QUEUE,
            "the command buffer was recorded for another device than the queue's; record one for each device"
        );
        let mut state = self.state.lock();
        state.check_final()?;
        let State { nodes, plan, previous, is_graph_lent, .. } = &mut *state;
        let plan = match plan {
            Some(plan) => plan,
            None => plan.insert(Plan::new(self, nodes)?),
        };
        if !*is_graph_lent {
            plan.renew_if_outdated(self, nodes);
        }

        let end_of_other_queue = match previous {
            Previous::OnQueue(other) if **other != *queue => {
                other.inner.enqueue(&Command::Marker, Waits::NONE, true)?
            }
            _ => None,
        };
        let earlier = if let Previous::Until(event) = &*previous { Some(&event.inner) } else { None };
        // A native queue's owner may destroy it before the next replay.
        let needs_event = !queue.is_in_order() || queue.activity.is_shared();
        let mut submission =
            Submission::open(queue, waits, earlier.or(end_of_other_queue.as_ref()), want_event || needs_event)?;
        let pinned = self.context.pin_buffers();
        if plan.parts.is_empty() {
            submission.push(&Command::Marker)?;
        }
        let pushed = plan.parts.iter().try_for_each(|part| push(&mut submission, part, nodes, pinned.is_some()));
        let event = submission.into_event(UR_COMMAND_ENQUEUE_COMMAND_BUFFER_EXP);
        drop(pinned);

        match (&event, &*previous) {
            (Some(event), _) if needs_event => *previous = Previous::Until(event.clone()),
            (_, Previous::OnQueue(same)) if **same == *queue => {}
            _ if needs_event => {}
            _ => *previous = Previous::OnQueue(queue.share()),
        }
        pushed.map(|()| event)
    }
}

fn push<B: WithBuffers>(
    submission: &mut Submission<B>,
    part: &Part<B>,
    all: &[Node<B>],
    buffers_move: bool,
) -> Result<()> {
    let nodes = &all[part.nodes.clone()];
    let (first, last) = (&nodes[0], &nodes[nodes.len() - 1]);
    if !first.waits.is_empty() {
        submission.follow(&first.waits)?;
    }
    match &part.graph {
        Some(graph) => {
            if buffers_move {
                nodes.iter().try_for_each(|node| node.operation.fetch_buffers(submission.queue()))?;
            }
            submission.push_with(|queue, waits, want_event| graph.launch(queue, waits, want_event))?;
        }
        None => first.operation.push(submission)?,
    }
    // An update can hand out an event for the next run only, so one that nobody holds now is not needed.
    if let Some(signal) = last.signal.as_ref().filter(|signal| Arc::strong_count(signal) > 1) {
        let event = submission.event_so_far(signal.command)?;
        let replaced = signal.latest.lock().replace(event);
        drop(replaced);
    }
    Ok(())
}
