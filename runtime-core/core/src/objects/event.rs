//! Events, and lists of them.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use urox_abi::*;

use super::{Adapter, Context, Queue, kind};
use crate::backend::{Backend, Command, Event as _, EventList, Queue as _, Waits};
use crate::{Object, Result, Shared};

/// How many released events' memory a queue keeps, so that a launch does not allocate.
const SPARE_EVENTS: usize = 1024;

pub struct Event<B: Backend> {
    pub(crate) inner: B::Event,
    /// On a profiling queue, the first of several commands that made up the call.
    pub(crate) first: Option<B::Event>,
    owner: Owner<B>,
    pub(crate) command: ur_command_t,
}

/// The owner of an event that came from the caller.
struct Native<B: Backend> {
    context: Shared<Context<B>>,
    /// Wrapped only when someone asks for it.
    queue: OnceLock<Shared<Queue<B>>>,
}

enum Owner<B: Backend> {
    Queue(Shared<Queue<B>>),
    Native(Box<Native<B>>),
    /// A recorded command. The event itself is complete, and stands for the signal's latest.
    Signal(Arc<Signal<B>>),
}

kind! {
    Event<Backend>, ur_event_handle_t_, "event", UR_RESULT_ERROR_INVALID_EVENT,

    #[allow(unsafe_code)]
    fn released(this: Shared<Self>) -> Result<()> {
        // SAFETY: nothing holds an event weakly.
        if let Some((event, blank)) = unsafe { Object::recycle(this) }
            && let Some(queue) = event.queue()
        {
            let mut spare = queue.spare_events.lock();
            if spare.len() < SPARE_EVENTS {
                spare.push(blank);
            }
        }
        Ok(())
    }
}

impl<B: Backend> Event<B> {
    #[inline(always)]
    pub(crate) fn of_command(
        queue: &Object<Queue<B>>,
        command: ur_command_t,
        first: Option<B::Event>,
        inner: B::Event,
    ) -> Shared<Self> {
        let blank = queue.spare_events.lock().pop();
        blank.unwrap_or_default().fill(Self { inner, first, owner: Owner::Queue(queue.share()), command })
    }

    pub(crate) fn adopted(context: &Object<Context<B>>, inner: B::Event) -> Shared<Self> {
        Object::new(Self {
            inner,
            first: None,
            owner: Owner::Native(Box::new(Native { context: context.share(), queue: OnceLock::new() })),
            command: UR_COMMAND_EVENTS_WAIT,
        })
    }

    #[inline]
    pub(crate) fn is_signal(&self) -> bool {
        matches!(self.owner, Owner::Signal(_))
    }

    pub(crate) fn queue(&self) -> Option<&Object<Queue<B>>> {
        match &self.owner {
            Owner::Queue(queue) => Some(queue),
            Owner::Native(_) | Owner::Signal(_) => None,
        }
    }

    /// As [`Self::queue`], but also a native event's, where the driver tells.
    pub(crate) fn any_queue(&self) -> Result<Option<&Object<Queue<B>>>> {
        let Owner::Native(owner) = &self.owner else { return Ok(self.queue()) };
        if owner.queue.get().is_none()
            && let Some(native) = self.inner.native_queue()?
        {
            let (context, flags) = (&owner.context, ur_queue_flags_t::NONE);
            let (inner, flags, device) = B::Queue::adopt(&context.inner, None, (native, None), flags, false)?;
            let queue = Queue::new(inner, context, Adapter::get().device_with_native(device)?, flags)?;
            owner.queue.get_or_init(|| queue).share_native();
        }
        Ok(owner.queue.get().map(|queue| &**queue))
    }

    pub(crate) fn context(&self) -> &Object<Context<B>> {
        match &self.owner {
            Owner::Queue(queue) => &queue.context,
            Owner::Native(native) => &native.context,
            Owner::Signal(signal) => &signal.idle_queue.context,
        }
    }
}

impl<B: Backend> Object<Event<B>> {
    /// The event that this one stands for at present: itself, unless it is a recorded command's.
    pub(crate) fn latest(&self) -> Shared<Event<B>> {
        let latest = if let Owner::Signal(signal) = &self.owner { signal.latest.lock().clone() } else { None };
        latest.unwrap_or_else(|| self.share())
    }

    /// As [`Self::latest`], at no cost to other events.
    #[inline]
    pub(crate) fn with_latest<T>(&self, body: impl FnOnce(&Event<B>) -> T) -> T {
        let latest = self.is_signal().then(|| self.latest());
        body(latest.as_deref().unwrap_or(self))
    }
}

/// The event of a recorded command, which stands for that command's latest run.
pub(crate) struct Signal<B: Backend> {
    pub latest: Mutex<Option<Shared<Event<B>>>>,
    pub command: ur_command_t,
    pub idle_queue: Shared<Queue<B>>,
}

impl<B: Backend> Signal<B> {
    pub fn new(idle_queue: Shared<Queue<B>>, command: ur_command_t) -> Arc<Self> {
        Arc::new(Self { latest: Mutex::default(), command, idle_queue })
    }

    /// An event for the caller. It is complete until the first replay.
    pub fn event(self: &Arc<Self>) -> Result<Shared<Event<B>>> {
        let inner = self.idle_queue.inner.enqueue(&Command::Marker, Waits::NONE, true)?.expect("it was asked for");
        inner.wait()?;
        Ok(Object::new(Event { inner, first: None, command: self.command, owner: Owner::Signal(self.clone()) }))
    }
}

/// The events that a caller lists for a command to wait for.
pub(crate) struct WaitList<'a, B: Backend>(pub &'a [&'a Object<Event<B>>]);

impl<B: Backend> WaitList<'_, B> {
    pub const NONE: Self = Self(&[]);

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn to_vec(&self) -> Vec<Shared<Event<B>>> {
        self.0.iter().map(|event| event.share()).collect()
    }

    /// As a backend takes it, with one more event if that is given.
    #[inline(always)]
    pub fn and<'a>(&'a self, previous: Option<&'a B::Event>) -> Waits<'a, B> {
        Waits::new(self, self.0.len(), previous)
    }
}

impl<B: Backend> EventList<B::Event> for WaitList<'_, B> {
    fn at(&self, index: usize) -> &B::Event {
        &self.0[index].inner
    }
}
