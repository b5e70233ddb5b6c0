//! Out-of-order queues of Intel's CPU driver that the caller is done with.
//!
//! That driver's worker still holds a queue for a moment after its last command completes. If that is the last hold,
//! the worker waits for itself for ever. So such a queue is kept for the next caller, and released only much later.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::driver::ClQueue;
use crate::event::Event;

const SETTLING_TIME: Duration = Duration::from_secs(2);

/// What two queues must share for one to stand in for the other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Key {
    /// The context's serial number, since its address may be used again.
    pub context: u64,
    pub device: usize,
    pub properties: u64,
}

struct Spare {
    queue: ClQueue,
    /// Absent for a queue that the caller may still have.
    key: Option<Key>,
    pending: Vec<Event>,
    idle_since: Option<Instant>,
}

static SPARES: Mutex<Vec<Spare>> = Mutex::new(Vec::new());

/// `pending` covers all of the queue's work.
pub fn keep(queue: ClQueue, key: Option<Key>, pending: Vec<Event>) {
    SPARES.lock().push(Spare { queue, key, pending, idle_since: None });
}

/// Gives a queue with no work left, if there is one, and releases those that have long been idle.
pub fn take(key: Key) -> Option<ClQueue> {
    let (mut spares, now) = (SPARES.lock(), Instant::now());
    for spare in spares.iter_mut().filter(|spare| spare.idle_since.is_none()) {
        spare.idle_since = spare.pending.iter().all(Event::is_over).then_some(now);
    }
    let found = spares.iter().rposition(|spare| spare.key == Some(key) && spare.idle_since.is_some());
    let queue = found.map(|index| spares.remove(index).queue);
    spares.retain(|spare| spare.idle_since.is_none_or(|since| now - since < SETTLING_TIME));
    queue
}
