//! Queues.

use std::sync::Arc;

use parking_lot::Mutex;
use urox_abi::*;

use super::{Context, Device, Event, kind};
use crate::backend::{Backend, Command, Event as _, Queue as _, Waits};
use crate::base::handle::Blank;
use crate::pool::{self, Activity, POOL};
use crate::{Object, Pointer, Result, Shared, ensure};

pub struct Queue<B: Backend> {
    pub inner: B::Queue,
    pub context: Shared<Context<B>>,
    pub device: Shared<Device<B>>,
    pub flags: ur_queue_flags_t,
    pub(crate) device_index: usize,
    pub(crate) activity: Activity,
    pub(super) spare_events: Mutex<Vec<Blank<Event<B>>>>,
}

kind! {
    Queue<Backend>, ur_queue_handle_t_, "queue", UR_RESULT_ERROR_INVALID_QUEUE,

    fn released(this: Shared<Self>) -> Result<()> {
        let closed = this.inner.close();
        POOL.close_queue(&(this as _));
        closed
    }
}

impl<B: Backend> Queue<B> {
    pub(crate) fn new(
        inner: B::Queue,
        context: &Object<Context<B>>,
        device: Shared<Device<B>>,
        flags: ur_queue_flags_t,
    ) -> Result<Shared<Self>> {
        Ok(Object::new(Self {
            inner,
            device_index: context.index_of(&device)?,
            context: context.share(),
            device,
            flags,
            activity: Activity::new(context.work.owner.clone()),
            spare_events: Mutex::default(),
        }))
    }

    /// One on a new queue of the driver's.
    pub(crate) fn create(
        context: &Object<Context<B>>,
        device: &Object<Device<B>>,
        flags: ur_queue_flags_t,
    ) -> Result<Shared<Self>> {
        Self::new(POOL.retry(|| B::Queue::new(&context.inner, &device.inner, flags))?, context, device.share(), flags)
    }

    #[inline]
    pub(crate) fn is_in_order(&self) -> bool {
        !self.flags.has(UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE)
    }

    #[inline]
    pub(crate) fn check_context(&self, context: &Object<Context<B>>, what: &str) -> Result<()> {
        let code = UR_RESULT_ERROR_INVALID_CONTEXT;
        ensure!(*self.context == *context, code, "the {what} and the queue belong to different contexts");
        Ok(())
    }
}

impl<B: Backend> Object<Queue<B>> {
    /// Called after each command, so that a free which follows it is fenced behind it.
    #[inline(always)]
    pub(crate) fn mark_busy(&self) {
        if !self.activity.is_busy() {
            self.list_as_busy();
        }
    }

    #[cold]
    fn list_as_busy(&self) {
        POOL.timeline.mark_busy(&self.activity, Arc::downgrade(&self.share()) as _);
    }

    /// From now on the caller can put work on the native queue without our knowledge.
    pub(crate) fn share_native(&self) {
        POOL.timeline.mark_shared(&self.activity, Arc::downgrade(&self.share()) as _);
    }

    /// Frees memory whose use is all on this queue, or is awaited by it. If there are `waits`, it is over after those.
    pub(crate) fn free_in_order(&self, pointer: Pointer, waits: Waits<B>) -> Result<()> {
        // The rest of an out-of-order queue may take much longer, which matters for a large block.
        let is_large = || self.context.usm.allocation_at(pointer).flatten().is_some_and(|it| it.size > pool::SMALL);
        let wants_marker = !self.is_in_order() && !waits.is_empty() && is_large();
        let marker = if wants_marker { self.inner.enqueue(&Command::Marker, waits, true)? } else { None };
        let sign = marker.map(|marker| (marker, self.context.inner.clone())).map(|held| {
            let is_complete =
                |(marker, _): &(B::Event, _)| marker.status().is_ok_and(|it| it == UR_EVENT_STATUS_COMPLETE);
            Arc::new(move || is_complete(&held)) as pool::Sign
        });
        // A released queue has had its last fence.
        let freed = if self.references() == 0 {
            POOL.free(pointer, false)
        } else {
            POOL.free_on(pointer, &(self.share() as _), sign)
        };
        freed.unwrap_or_else(|| self.context.usm.free_foreign(pointer))
    }
}

impl<B: Backend> pool::Queue for Object<Queue<B>> {
    fn activity(&self) -> &Activity {
        &self.activity
    }

    fn fence(&self) -> Option<Box<dyn pool::Fence>> {
        self.context.work.fence(&self.inner)
    }

    fn on_stream(&self, issue: &mut dyn FnMut(usize) -> Result<()>) -> Result<()> {
        let outcome = self.inner.run_on_stream(Waits::NONE, false, issue);
        self.mark_busy();
        outcome.map(drop)
    }
}
