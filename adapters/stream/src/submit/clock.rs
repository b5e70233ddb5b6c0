//! The device's clock, in nanoseconds.
//!
//! Drivers give only the time between two events, in single precision, which blurs as the two move apart. So times are
//! measured from an anchor event that is renewed as the program runs. A stream shares its hardware queue with others, so
//! a new anchor can be held up by their work. The old one then serves until the new one is there.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use urox_core::Result;
use urox_core::process::host_time;

use crate::driver::{Bound, Gpu, Handle, LazyEvent, Vendor};

/// Short enough that the host's and the device's clocks drift apart by less than a launch takes.
const ANCHOR_LIFE: u64 = 50_000_000;
/// A few round trips to the GPU.
const PATIENCE: Duration = Duration::from_micros(20);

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

/// Records an event, and says whether it was seen to complete. If `may_wait`, it always is.
fn record<D: Vendor>(gpu: &Gpu<D>, may_wait: bool) -> Result<(LazyEvent<D>, bool)> {
    let (api, event) = (gpu.bind()?, LazyEvent::new(gpu.api, true));
    let handle = event.get(api)?;
    api.record(handle, gpu.side_stream()?)?;
    let deadline = Instant::now() + PATIENCE;
    while !may_wait && !api.event_is_done(handle)? {
        if Instant::now() > deadline {
            return Ok((event, false));
        }
    }
    api.wait_for_event(handle).map(|()| (event, true))
}

impl<D: Vendor> Running<D> {
    fn new(event: LazyEvent<D>) -> Self {
        let time = host_time();
        let last = Moment { time, anchor: Arc::new(Anchor { event, device_time: time }) };
        Self { last, host_time: time, held_up: None, is_used: false }
    }

    fn renew(&mut self, gpu: &Gpu<D>) -> Result<()> {
        let api = gpu.bind()?;
        let (event, is_prompt) = match self.held_up.take() {
            Some(event) => (event, false),
            None => record(gpu, gpu.becomes_idle(Duration::ZERO))?,
        };
        let now = host_time();
        if is_prompt && !self.is_used {
            *self = Self::new(event);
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
            let first = Running::new(record(gpu, true)?.0);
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
