//! The work that a context's queues have pending, and what has to outlast it.

use std::sync::Arc;

use urox_abi::*;

use crate::backend::{Backend, Event as _, Queue as _};
use crate::pool::{self, Owner, POOL, Scope};

pub(crate) struct Work<B: Backend> {
    pub owner: Arc<Owner>,
    pub context: Arc<B::Context>,
}

impl<B: Backend> Work<B> {
    pub fn new(context: &Arc<B::Context>, devices: Vec<usize>) -> Self {
        Self { owner: Arc::new(Owner { id: pool::unique_id(), devices }), context: context.clone() }
    }

    /// Waits for all that has been enqueued in the context so far.
    pub fn wait(&self) {
        POOL.timeline.wait(POOL.timeline.now().issued, Scope::Context(self.owner.id));
    }

    /// Drops an object once the work enqueued so far has finished.
    pub fn keep_until_done(&self, object: impl Send + 'static) {
        POOL.retire(self.owner.id, Box::new((object, self.context.clone())));
    }

    /// As [`Self::keep_until_done`], for what some drivers keep alive themselves.
    pub fn retire(&self, object: Option<impl Send + 'static>) {
        if let Some(object) = object.filter(|_| !B::DRIVER_RETAINS_OBJECTS) {
            self.keep_until_done(object);
        }
    }

    /// A queue that cannot give a fence is waited for instead.
    pub fn fence(&self, queue: &B::Queue) -> Option<Box<dyn pool::Fence>> {
        let mut events = Vec::new();
        _ = crate::contain(|| queue.fence(&mut events)).or_else(|_| crate::contain(|| queue.finish()));
        (!events.is_empty()).then(|| Box::new(Fence::<B> { events, _context: self.context.clone() }) as _)
    }
}

struct Fence<B: Backend> {
    events: Vec<B::Event>,
    _context: Arc<B::Context>,
}

impl<B: Backend> pool::Fence for Fence<B> {
    fn is_complete(&self) -> bool {
        // A failed command uses nothing any more. But it may be only the query that failed, which a wait rules out.
        self.events.iter().all(|event| match event.status() {
            Ok(status) => [UR_EVENT_STATUS_COMPLETE, UR_EVENT_STATUS_ERROR].contains(&status),
            Err(_) => {
                _ = event.wait();
                true
            }
        })
    }

    fn wait(&self) {
        self.events.iter().for_each(|event| _ = event.wait());
    }
}
