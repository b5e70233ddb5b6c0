//! A device's timer as a count of nanoseconds that never wraps.
//!
//! The hardware's counters are narrow: a kernel's timestamps often have 32 bits, which wrap in under four minutes. The
//! host's clock tells roughly where the timer must be, and the counter supplies the exact low bits.

use std::time::{Duration, Instant};

use level_zero_sys::ze_device_properties_t;
use parking_lot::Mutex;
use urox_core::Result;

use crate::ze;

const NANOSECONDS: u128 = 1_000_000_000;
/// How long the host's clock stands in for the timer. The two drift apart by about a microsecond in this time.
const FRESH: Duration = Duration::from_millis(10);

pub struct Clock {
    device: ze::Device,
    ticks_per_second: u128,
    global: Counter,
    kernel: Counter,
    last: Mutex<Option<Reading>>,
}

#[derive(Clone, Copy)]
struct Reading {
    at: Instant,
    ticks: u64,
    /// The latest estimate given out, so that they never go back.
    estimated: u64,
}

/// A counter with this mask of valid bits.
#[derive(Clone, Copy)]
struct Counter(u64);

impl Counter {
    fn new(bits: u32) -> Self {
        Self(u64::MAX >> (64 - bits.clamp(1, 64)))
    }

    /// The full count with the low bits of `raw` that comes first, from `slack` before `about` on.
    fn extend(self, raw: u64, about: u64, slack: u64) -> u64 {
        let earliest = about.saturating_sub(slack);
        earliest.wrapping_add(raw.wrapping_sub(earliest) & self.0)
    }
}

impl Clock {
    pub fn new(device: ze::Device, properties: &ze_device_properties_t) -> Self {
        Self {
            device,
            ticks_per_second: properties.timerResolution.max(1).into(),
            global: Counter::new(properties.timestampValidBits),
            kernel: Counter::new(properties.kernelTimestampValidBits.min(properties.timestampValidBits)),
            last: Mutex::new(None),
        }
    }

    /// The device's and the host's time, in nanoseconds.
    pub fn now(&self) -> Result<(u64, u64)> {
        let (reading, host) = self.read(&mut self.last.lock())?;
        Ok((self.nanoseconds(reading.ticks), host))
    }

    /// The timer now, in ticks, usually with no driver call. It errs on the early side.
    pub fn estimate(&self) -> Result<u64> {
        let mut last = self.last.lock();
        let (mut reading, age) = match last.map(|reading| (reading, reading.at.elapsed())) {
            Some((reading, age)) if age < FRESH => (reading, age),
            _ => (self.read(&mut last)?.0, Duration::ZERO),
        };
        reading.estimated = reading.estimated.max(reading.ticks + self.ticks(age));
        *last = Some(reading);
        Ok(reading.estimated)
    }

    /// How long a command's timestamps take to wrap.
    pub fn period(&self) -> Duration {
        Duration::try_from_secs_f64(self.kernel.0 as f64 / self.ticks_per_second as f64).unwrap_or(Duration::MAX)
    }

    /// The full count of a command's timestamp, which was taken within a period of the estimate `earliest`.
    pub fn widen(&self, timestamp: u64, earliest: u64) -> u64 {
        self.kernel.extend(timestamp, earliest, self.kernel.0 / 16)
    }

    pub fn nanoseconds(&self, ticks: u64) -> u64 {
        (u128::from(ticks) * NANOSECONDS / self.ticks_per_second) as u64
    }

    fn ticks(&self, time: Duration) -> u64 {
        (time.as_nanos() * self.ticks_per_second / NANOSECONDS) as u64
    }

    fn read(&self, last: &mut Option<Reading>) -> Result<(Reading, u64)> {
        let (host, raw) = self.device.timestamps()?;
        let at = Instant::now();
        let reading = match *last {
            None => Reading { at, ticks: raw & self.global.0, estimated: 0 },
            Some(last) => {
                let about = last.ticks + self.ticks(at - last.at);
                Reading { at, ticks: self.global.extend(raw, about, self.global.0 / 2), ..last }
            }
        };
        Ok((*last.insert(reading), host))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn low_bits_and_a_guess_give_the_full_count(bits in 8..=64u32, truth in 0..1u64 << 56, miss in -100..100i64) {
            let counter = Counter::new(bits);
            let about = truth.saturating_add_signed(miss);
            prop_assert_eq!(counter.extend(truth & counter.0, about, counter.0 / 2), truth);
        }
    }
}
