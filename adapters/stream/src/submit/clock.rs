//! The device's clock, in nanoseconds.
//!
//! Drivers give only the time between two events, in single precision, which blurs as the two move apart. So times are
//! measured from an anchor event that is renewed as the program runs.

use std::sync::Arc;

use parking_lot::Mutex;
use urox_core::Result;
use urox_core::process::host_time;

use crate::driver::{Api, Bound, Gpu, Handle, LazyEvent, Vendor};

/// Short enough that the host's and the device's clocks drift apart by less than a launch takes.
const ANCHOR_LIFE: u64 = 50_000_000;

struct Anchor<D: Vendor> {
    event: LazyEvent<D>,
    device_time: u64,
    /// Read after the event completed, so an estimate from it is never ahead of the device.
    host_time: u64,
}

/// A device time, with an anchor that is close to it.
pub struct Moment<D: Vendor> {
    pub time: u64,
    anchor: Arc<Anchor<D>>,
}

impl<D: Vendor> Moment<D> {
    /// When a timed event that was recorded after this moment completed.
    pub fn time_of(&self, api: Bound<D>, event: Handle) -> Result<u64> {
        self.anchor.time_of(api, event)
    }
}

impl<D: Vendor> Anchor<D> {
    fn time_of(&self, api: Bound<D>, event: Handle) -> Result<u64> {
        Ok(self.device_time + api.elapsed_nanoseconds(self.event.get(api)?, event)?)
    }
}

struct Running<D: Vendor> {
    stream: Handle,
    anchor: Option<Arc<Anchor<D>>>,
}

pub struct Clock<D: Vendor> {
    running: Mutex<Option<Running<D>>>,
}

impl<D: Vendor> Default for Clock<D> {
    fn default() -> Self {
        Self { running: Mutex::new(None) }
    }
}

impl<D: Vendor> Clock<D> {
    pub fn now(&self, gpu: &Gpu<D>) -> Result<Moment<D>> {
        let mut running = self.running.lock();
        let running = match &mut *running {
            Some(running) => running,
            stopped => {
                let api = gpu.bind()?;
                stopped.insert(Running { stream: api.create_stream(false, api.priorities()?.1)?, anchor: None })
            }
        };
        let now = host_time();
        if let Some(anchor) = running.anchor.as_ref().filter(|anchor| now - anchor.host_time < ANCHOR_LIFE) {
            return Ok(Moment { time: anchor.device_time + (now - anchor.host_time), anchor: anchor.clone() });
        }
        let api = gpu.bind()?;
        let event = LazyEvent::new(gpu.api, true);
        api.record(event.get(api)?, running.stream)?;
        api.wait_for_event(event.get(api)?)?;
        let host_time = host_time();
        let time = running.anchor.as_ref().map_or(Ok(host_time), |last| last.time_of(api, event.get(api)?))?;
        Ok(Moment {
            time,
            anchor: running.anchor.insert(Arc::new(Anchor { event, device_time: time, host_time })).clone(),
        })
    }

    /// The device's and the host's time. Until something is profiled they are the same, and cost no driver call.
    pub fn timestamps(&self, gpu: &Gpu<D>) -> Result<(u64, u64)> {
        let is_running = self.running.lock().is_some();
        Ok((if is_running { self.now(gpu)?.time } else { host_time() }, host_time()))
    }

    pub fn stop(&self, api: &Api<D>) {
        if let Some(running) = self.running.lock().take() {
            api.destroy_stream(running.stream);
        }
    }
}
