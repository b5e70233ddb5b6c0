//! The device's clock, in nanoseconds.
//!
//! Drivers give only the time between two events, in single precision, which blurs as the two move apart. So times are
//! measured from an anchor event that is renewed as the program runs. A stream shares its hardware queue with others, so
//! a new anchor can be held up by their work. So it is recorded at one renewal, and takes over at a later one.
//!
//! Renewing costs as much as a launch, so it is left to the calls that read times, unless there has been none for long.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use urox_core::Result;
use urox_core::process::host_time;

use crate::driver::{Bound, Gpu, Handle, LazyEvent, Vendor};

/// Short enough that the host's and the device's clocks drift apart by less than a launch takes.
const RENEWAL_INTERVAL: u64 = 50_000_000;
/// After this long any call renews the anchor, and waits for the new one if the GPU is idle.
const LONG_PAUSE: u64 = 1_000_000_000;
/// Between renewals the device's time is taken to lose one part in this many, so that no drift puts it ahead.
const MOST_DRIFT: u64 = 1 << 14;
/// The longest that an event takes to complete if nothing holds it up.
const LATENCY: u64 = 10_000;
/// A thread that loses its core while it takes an anchor reads the host's time late, and so tries again.
const MOST_BLUR: u64 = 500_000;
const MOST_TRIES: u32 = 4;

struct Anchor<D: Vendor> {
    event: LazyEvent<D>,
    device_time: u64,
}

impl<D: Vendor> Anchor<D> {
    fn time_of(&self, api: Bound<D>, event: Handle) -> Result<u64> {
        Ok(self.device_time + api.elapsed_nanoseconds(self.event.get(api)?, event)?)
    }
}

/// A device time, with an anchor that is close to it.
pub struct Moment<D: Vendor> {
    pub time: u64,
    anchor: Arc<Anchor<D>>,
    clock: &'static Clock<D>,
}

impl<D: Vendor> Moment<D> {
    /// For a call that reads times.
    pub fn renew_clock(&self) -> Result<()> {
        self.clock.read(RENEWAL_INTERVAL).map(drop)
    }

    /// When a timed event that was recorded after this moment completed.
    pub fn time_of(&self, api: Bound<D>, event: Handle) -> Result<u64> {
        self.anchor.time_of(api, event)
    }
}

struct Running<D: Vendor> {
    /// A device time that is never ahead of the device, and the host's time then.
    time: u64,
    host_time: u64,
    anchor: Arc<Anchor<D>>,
    /// The next anchor if it is not being waited for, and the host's time before it was recorded.
    next: Option<(LazyEvent<D>, u64)>,
    renewed_at: u64,
    /// Whether any caller has been given one of its times.
    is_used: bool,
}

pub struct Clock<D: Vendor> {
    gpu: &'static Gpu<D>,
    running: Mutex<Option<Running<D>>>,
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
        let anchor = Arc::new(Anchor { event, device_time: time });
        Self { time, host_time: time, anchor, next: None, renewed_at: time, is_used: false }
    }

    /// Makes the next anchor the present one, if it has completed.
    fn advance(&mut self, api: Bound<D>) -> Result<()> {
        match self.next.take() {
            Some((event, recorded)) if api.event_is_done(event.get(api)?)? => {
                let (device_time, now) = (self.anchor.time_of(api, event.get(api)?)?, host_time());
                // The device's time is at most `latest`, and is close to that unless the event was held up.
                let (latest, passed) = (device_time + (now - recorded), now - self.host_time);
                let expected = self.time + passed;
                // A brief hold-up looks like drift, so no more is gained than drift could explain.
                let corrected = (latest - LATENCY).min(expected + passed / MOST_DRIFT);
                let time = if latest < expected + 3 * LATENCY { corrected } else { expected }.max(device_time);
                (self.time, self.host_time, self.anchor) = (time, now, Arc::new(Anchor { event, device_time }));
            }
            unfinished => self.next = unfinished,
        }
        Ok(())
    }

    fn renew(&mut self, gpu: &Gpu<D>, now: u64) -> Result<()> {
        let (api, is_urgent) = (gpu.bind()?, now - self.host_time >= LONG_PAUSE);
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
            let time = self.anchor.time_of(api, event.get(api)?)?;
            (self.time, self.host_time, self.anchor) = (time, now, Arc::new(Anchor { event, device_time: time }));
        } else {
            *self = Self::new(record_and_wait(gpu)?);
        }
        Ok(())
    }
}

impl<D: Vendor> Clock<D> {
    pub fn new(gpu: &'static Gpu<D>) -> Self {
        Self { gpu, running: Mutex::new(None) }
    }

    /// Takes the first anchor, which may wait for other streams' work.
    pub fn start(&self) -> Result<()> {
        if self.running.lock().is_none() {
            let first = Running::new(record_and_wait(self.gpu)?);
            self.running.lock().get_or_insert(first);
        }
        Ok(())
    }

    /// For a command that is being enqueued.
    pub fn now(&'static self) -> Result<Moment<D>> {
        self.read(LONG_PAUSE)
    }

    /// Renews the anchor first, if that was last done more than `interval` ago.
    fn read(&'static self, interval: u64) -> Result<Moment<D>> {
        let mut guard = self.running.lock();
        let Some(running) = &mut *guard else {
            drop(guard);
            return self.start().and_then(|()| self.read(interval));
        };
        let mut now = host_time();
        if now - running.renewed_at >= interval || now - running.host_time >= LONG_PAUSE {
            running.renew(self.gpu, now)?;
            now = host_time();
        }
        running.is_used = true;
        let passed = now - running.host_time;
        Ok(Moment { time: running.time + passed - passed / MOST_DRIFT, anchor: running.anchor.clone(), clock: self })
    }

    /// The device's and the host's time. Until something is profiled they are the same, and cost no driver call.
    /// libsycl asks for them at each profiled submission.
    pub fn timestamps(&'static self) -> Result<(u64, u64)> {
        let is_used = self.running.lock().as_ref().is_some_and(|running| running.is_used);
        Ok((if is_used { self.now()?.time } else { host_time() }, host_time()))
    }

    pub fn stop(&self) {
        self.running.lock().take();
    }
}
