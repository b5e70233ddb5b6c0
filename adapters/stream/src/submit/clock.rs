//! The device's clock, in nanoseconds.
//!
//! Drivers give only the time between two events, in single precision, which blurs as the two move apart. So times are
//! measured from an anchor event that is renewed as the program runs. A stream shares its hardware queue with others, so
//! a new anchor can be held up by their work. So it is recorded at one renewal, and takes over at a later one.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use urox_core::Result;
use urox_core::process::host_time;

use crate::driver::{Bound, Gpu, Handle, LazyEvent, Vendor};

/// Short enough that the host's and the device's clocks drift apart by less than a launch takes.
const RENEWAL_INTERVAL: u64 = 50_000_000;
/// After this long the old anchor should serve no more commands, and a new one is waited for if the GPU is idle.
const LONG_PAUSE: u64 = 1_000_000_000;
/// The longest that an event takes to complete if nothing holds it up.
const LATENCY: u64 = 10_000;
/// A thread that loses its core while it takes an anchor reads the host's time late, and so tries again.
const MOST_BLUR: u64 = 500_000;
const MOST_TRIES: u32 = 4;

struct Anchor<D: Vendor> {
    event: LazyEvent<D>,
    device_time: u64,
}

/// A device time, with an anchor that is close to it.
pub struct Moment<D: Vendor> {
    pub time: u64,
    anchor: Arc<Anchor<D>>,
}

impl<D: Vendor> Moment<D> {
    /// When a timed event that was recorded after this moment completed.
    pub fn time_of(&self, api: Bound<D>, event: Handle) -> Result<u64> {
        Ok(self.anchor.device_time + api.elapsed_nanoseconds(self.anchor.event.get(api)?, event)?)
    }
}

struct Running<D: Vendor> {
    /// A device time that is never ahead of the device, and the host's time then.
    last: Moment<D>,
    host_time: u64,
    /// The next anchor if it is not being waited for, and the host's time before it was recorded.
    next: Option<(LazyEvent<D>, u64)>,
    renewed_at: u64,
    /// Whether any caller has been given one of its times.
    is_used: bool,
}

pub struct Clock<D: Vendor>(Mutex<Option<Running<D>>>);

impl<D: Vendor> Default for Clock<D> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

/// Records an event and waits for it. Also gives the host's time just after.
fn record_and_wait<D: Vendor>(gpu: &Gpu<D>) -> Result<(LazyEvent<D>, u64)> {
    let (api, stream, event) = (gpu.bind()?, gpu.side_stream()?, LazyEvent::new(gpu.api, true));
    let (handle, mut tries) = (event.get(api)?, 0);
    loop {
        let start = host_time();
        api.record(handle, stream).and_then(|()| api.wait_for_event(handle))?;
        tries += 1;
        let end = host_time();
        if end - start < MOST_BLUR || tries == MOST_TRIES {
            return Ok((event, end));
        }
    }
}

impl<D: Vendor> Running<D> {
    fn new((event, time): (LazyEvent<D>, u64)) -> Self {
        let last = Moment { time, anchor: Arc::new(Anchor { event, device_time: time }) };
        Self { last, host_time: time, next: None, renewed_at: time, is_used: false }
    }

    /// Makes the next anchor the present one, if it has completed.
    fn advance(&mut self, api: Bound<D>) -> Result<()> {
        match self.next.take() {
            Some((event, recorded)) if api.event_is_done(event.get(api)?)? => {
                let (device_time, now) = (self.last.time_of(api, event.get(api)?)?, host_time());
                // The device's time is at most `latest`, and is close to that unless the event was held up.
                let (latest, expected) = (device_time + (now - recorded), self.last.time + (now - self.host_time));
                let time = if latest < expected + 3 * LATENCY { latest - LATENCY } else { expected }.max(device_time);
                (self.last, self.host_time) = (Moment { time, anchor: Arc::new(Anchor { event, device_time }) }, now);
            }
            unfinished => self.next = unfinished,
        }
        Ok(())
    }

    fn renew(&mut self, gpu: &Gpu<D>, now: u64) -> Result<()> {
        let (api, is_urgent) = (gpu.bind()?, !self.is_used || now - self.host_time >= LONG_PAUSE);
        self.renewed_at = now;
        self.advance(api)?;
        if self.next.is_some() {
            return Ok(());
        }
        if !(is_urgent && gpu.becomes_idle(Duration::ZERO)) {
            let event = LazyEvent::new(gpu.api, true);
            let (handle, stream, recorded) = (event.get(api)?, gpu.side_stream()?, host_time());
            self.next = Some(api.record(handle, stream).map(|()| (event, recorded))?);
        } else if self.is_used {
            let (event, now) = record_and_wait(gpu)?;
            let time = self.last.time_of(api, event.get(api)?)?;
            (self.last, self.host_time) = (Moment { time, anchor: Arc::new(Anchor { event, device_time: time }) }, now);
        } else {
            *self = Self::new(record_and_wait(gpu)?);
        }
        Ok(())
    }
}

impl<D: Vendor> Clock<D> {
    /// Takes the first anchor, which may wait for other streams' work.
    pub fn start(&self, gpu: &Gpu<D>) -> Result<()> {
        if self.0.lock().is_none() {
            let first = Running::new(record_and_wait(gpu)?);
            self.0.lock().get_or_insert(first);
        }
        Ok(())
    }

    pub fn now(&self, gpu: &Gpu<D>) -> Result<Moment<D>> {
        let mut guard = self.0.lock();
        let Some(running) = &mut *guard else {
            drop(guard);
            return self.start(gpu).and_then(|()| self.now(gpu));
        };
        let mut now = host_time();
        if now - running.renewed_at >= RENEWAL_INTERVAL || now - running.host_time >= LONG_PAUSE {
            running.renew(gpu, now)?;
            now = host_time();
        }
        running.is_used = true;
        Ok(Moment { time: running.last.time + (now - running.host_time), anchor: running.last.anchor.clone() })
    }

    /// The device's and the host's time. Until something is profiled they are the same, and cost no driver call.
    pub fn timestamps(&self, gpu: &Gpu<D>) -> Result<(u64, u64)> {
        let is_used = self.0.lock().as_ref().is_some_and(|running| running.is_used);
        Ok((if is_used { self.now(gpu)?.time } else { host_time() }, host_time()))
    }

    pub fn stop(&self) {
        self.0.lock().take();
    }
}
