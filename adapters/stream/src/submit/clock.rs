//! The device's clock, in nanoseconds.
//!
//! Drivers give only the time between two events, in single precision, which blurs as the two move apart. So times are
//! measured from an anchor event that is renewed as the program runs. A stream shares its hardware queue with others, so
//! a new anchor can be held up by their work. The old one then serves until the new one is there.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use urox_core::Result;
use urox_core::process::host_time;

use crate::driver::{Bound, Gpu, Handle, LazyEvent, Vendor};

/// Short enough that the host's and the device's clocks drift apart by less than a launch takes.
const ANCHOR_LIFE: u64 = 50_000_000;
/// A few round trips to the GPU.
const PATIENCE: u64 = 20_000;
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
    /// The next anchor, if it has been recorded and was not seen to complete at once.
    held_up: Option<LazyEvent<D>>,
    /// Whether any caller has been given one of its times.
    is_used: bool,
}

pub struct Clock<D: Vendor>(Mutex<Option<Running<D>>>);

impl<D: Vendor> Default for Clock<D> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

/// Records an event. If it was seen to complete, as it always is if `may_wait`, also gives the host's time just after.
fn record<D: Vendor>(gpu: &Gpu<D>, may_wait: bool) -> Result<(LazyEvent<D>, Option<u64>)> {
    let (api, stream, event) = (gpu.bind()?, gpu.side_stream()?, LazyEvent::new(gpu.api, true));
    let (handle, mut tries) = (event.get(api)?, 0);
    loop {
        let start = host_time();
        api.record(handle, stream)?;
        while !may_wait && !api.event_is_done(handle)? {
            if host_time() - start > PATIENCE {
                return Ok((event, None));
            }
        }
        api.wait_for_event(handle)?;
        tries += 1;
        let end = host_time();
        if end - start < MOST_BLUR || tries == MOST_TRIES {
            return Ok((event, Some(end)));
        }
    }
}

impl<D: Vendor> Running<D> {
    fn new(event: LazyEvent<D>, time: u64) -> Self {
        let last = Moment { time, anchor: Arc::new(Anchor { event, device_time: time }) };
        Self { last, host_time: time, held_up: None, is_used: false }
    }

    fn renew(&mut self, gpu: &Gpu<D>) -> Result<()> {
        let api = gpu.bind()?;
        let (event, seen) = match self.held_up.take() {
            Some(event) => (event, None),
            None => record(gpu, gpu.becomes_idle(Duration::ZERO))?,
        };
        let (is_prompt, now) = (seen.is_some(), seen.unwrap_or_else(host_time));
        if is_prompt && !self.is_used {
            *self = Self::new(event, now);
        } else if is_prompt || api.event_is_done(event.get(api)?)? {
            let device_time = self.last.time_of(api, event.get(api)?)?;
            // Only a prompt event tells how the two clocks stand to each other.
            let time = if is_prompt { device_time } else { device_time.max(self.last.time + (now - self.host_time)) };
            (self.last, self.host_time) = (Moment { time, anchor: Arc::new(Anchor { event, device_time }) }, now);
        } else {
            self.held_up = Some(event);
        }
        Ok(())
    }
}

impl<D: Vendor> Clock<D> {
    /// Takes the first anchor, which may wait for other streams' work.
    pub fn start(&self, gpu: &Gpu<D>) -> Result<()> {
        if self.0.lock().is_none() {
            let (event, seen) = record(gpu, true)?;
            let first = Running::new(event, seen.unwrap_or_else(host_time));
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
        if now - running.host_time >= ANCHOR_LIFE {
            running.renew(gpu)?;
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
