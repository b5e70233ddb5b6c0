//! Events, and the stock of driver events behind them.
//!
//! A driver event may be reset and used again only when its command has finished, every command that waits for it has
//! too, and no caller holds it. All three hold a reference to its [`Signal`], so the last one to let go knows.

use std::mem;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering, fence};

use parking_lot::Mutex;
use urox_core::abi::*;
use urox_core::backend;
use urox_core::{Error, Result};

use crate::LevelZero;
use crate::context::Context;
use crate::timing::Timing;
use crate::ze;

const EVENTS_PER_POOL: u32 = 256;

/// A context's unused driver events, of one kind.
pub struct Stock {
    context: Arc<ze::Context>,
    timed: bool,
    shelf: Mutex<Shelf>,
}

#[derive(Default)]
struct Shelf {
    used: Vec<ze::Event>,
    /// The newest pool, and how many events it has given.
    pool: Option<(Arc<ze::EventPool>, u32)>,
}

impl Stock {
    pub fn new(context: &Arc<ze::Context>, timed: bool) -> Arc<Self> {
        Arc::new(Self { context: context.clone(), timed, shelf: Mutex::default() })
    }

    #[cold]
    pub fn take(self: &Arc<Self>, stream: u64) -> Result<Arc<Signal>> {
        let mut shelf = self.shelf.lock();
        let event = if let Some(event) = shelf.used.pop() {
            event.reset().map(|()| event)?
        } else {
            let (pool, given) = match &mut shelf.pool {
                Some(open) if open.1 < EVENTS_PER_POOL => open,
                full => full.insert((ze::EventPool::new(&self.context, EVENTS_PER_POOL, self.timed)?, 0)),
            };
            *given += 1;
            pool.event(*given - 1)?
        };
        Ok(Arc::new(Signal {
            event,
            stock: Some(self.clone()),
            context: self.context.native(),
            stream,
            done: false.into(),
        }))
    }
}

/// One use of a driver event.
pub struct Signal {
    pub event: ze::Event,
    /// Where the event goes back to, unless it is the caller's own.
    stock: Option<Arc<Stock>>,
    /// The native context, whose lists alone can wait for the event.
    pub context: usize,
    /// The stream that signals it, or 0.
    pub stream: u64,
    done: AtomicBool,
}

impl Signal {
    #[inline]
    pub fn is_known_done(&self) -> bool {
        self.done.load(Ordering::Acquire)
    }

    #[inline]
    pub fn mark_done(&self) {
        // The owner of a native event may reset it, so only the driver can speak for that.
        self.done.store(self.stock.is_some(), Ordering::Release);
    }

    #[inline]
    pub fn is_done(&self) -> Result<bool> {
        let done = self.is_known_done() || self.event.is_signalled()?;
        if done {
            self.mark_done();
        }
        Ok(done)
    }

    /// Asks the driver even if the command is known to be done: only a wait makes it print a kernel's output.
    pub fn wait(&self) -> Result<()> {
        self.event.wait().map(|()| self.mark_done())
    }

    /// Whether the event is the caller's own, who may destroy it without our knowledge.
    pub fn is_native(&self) -> bool {
        self.stock.is_none()
    }

    #[inline]
    pub fn is_from(&self, stock: &Arc<Stock>) -> bool {
        self.stock.as_ref().is_some_and(|own| Arc::ptr_eq(own, stock))
    }

    /// Readies a signal that nothing else holds for its stream's next command.
    #[inline]
    pub fn renew(&self) -> Result<()> {
        // Pairs with the release of the last other reference.
        fence(Ordering::Acquire);
        self.done.store(false, Ordering::Relaxed);
        self.event.reset()
    }
}

impl Drop for Signal {
    fn drop(&mut self) {
        if let Some(stock) = &self.stock {
            stock.shelf.lock().used.push(mem::replace(&mut self.event, ze::Event::adopt(0, false)));
        }
    }
}

pub struct Event {
    pub signal: Arc<Signal>,
    /// Present on a profiling queue.
    pub timing: Option<Arc<Timing>>,
}

impl Event {
    fn timing(&self) -> Result<&Timing> {
        let message = "the event has no times; make its queue with profiling enabled";
        self.timing.as_deref().ok_or_else(|| Error::new(UR_RESULT_ERROR_PROFILING_INFO_NOT_AVAILABLE, message))
    }
}

impl backend::Event<LevelZero> for Event {
    fn adopt(context: &Context, native: usize, owned: bool) -> Result<Self> {
        let (event, context) = (ze::Event::adopt(native, owned), context.driver_context.native());
        let signal = Signal { event, stock: None, context, stream: 0, done: false.into() };
        Ok(Self { signal: Arc::new(signal), timing: None })
    }

    fn native(&self) -> Result<usize> {
        Ok(self.signal.event.native())
    }

    fn status(&self) -> Result<ur_event_status_t> {
        Ok(if self.signal.is_done()? { UR_EVENT_STATUS_COMPLETE } else { UR_EVENT_STATUS_SUBMITTED })
    }

    fn wait(&self) -> Result<()> {
        self.signal.wait()
    }

    fn times(&self) -> Result<Range<u64>> {
        self.timing()?.times()
    }

    fn submit_time(&self) -> Result<u64> {
        self.timing().map(Timing::submit_time)
    }
}
