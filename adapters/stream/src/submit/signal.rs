//! Ending a wait sooner than the driver would, by watching a word that the launch's own graph sets.
//!
//! Setting it takes the GPU time, so only a launch that is expected to be waited for does. A fault leaves the word unset,
//! and the driver's wait then reports it.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU64};
use std::time::{Duration, Instant};

use urox_core::{Pointer, Result};

use crate::driver::words::{HostWord, SET};
use crate::driver::{Gpu, Vendor};

/// A longer wait is left to the driver, which may sleep, and has only a microsecond to gain.
const PATIENCE: Duration = Duration::from_micros(50);
/// How many bursts in a row must have been alike.
const LEAST_STREAK: u32 = 8;
const MOST_DOUBLINGS: u32 = 8;

/// What came after a launch.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sequel {
    NoWait,
    Wait,
    /// A wait that the word did not end.
    LongWait,
}

/// What one stream's submitter shares with those who wait for it.
pub struct Signal<D: 'static> {
    word: OnceLock<HostWord<D>>,
    /// The position of the last launch that was submitted by itself, and its [`Sequel`].
    latest: AtomicU64,
    sequel: AtomicU8,
    /// The position of the last launch that sets the word.
    armed: AtomicU64,
}

impl<D> Default for Signal<D> {
    fn default() -> Self {
        let (word, latest, sequel, armed) = Default::default();
        Self { word, latest, sequel, armed }
    }
}

impl<D: Vendor> Signal<D> {
    /// The word that graphs are to set, if the GPU has one left. It may pin memory.
    pub fn word(&self, gpu: &'static Gpu<D>) -> Option<Pointer> {
        if self.word.get().is_none() {
            _ = self.word.set(gpu.words.take(gpu)?);
        }
        self.word.get().map(|word| word.address)
    }

    /// Whether no earlier launch is still to set the word, which would pass for the next one's end.
    pub fn is_free(&self) -> bool {
        self.word.get().is_none_or(|word| word.load(Acquire) == SET)
    }

    /// Clears the word, which must be free, for the launch at `position`. `launch` submits that.
    #[inline]
    pub fn arm(&self, position: u64, launch: impl FnOnce() -> Result<()>) -> Result<()> {
        let word = self.word.get().expect("a graph that signals has a word");
        word.store(!SET, Release);
        launch().inspect(|()| self.armed.store(position, Release)).inspect_err(|_| word.store(SET, Release))
    }

    /// Whether the word shows that all up to `position` has ended. If not, the driver must be asked.
    #[inline]
    pub fn wait(&self, position: u64) -> bool {
        if self.latest.load(Relaxed) != position {
            return false;
        }
        // Once it is armed, the word is set only by this launch or by a later one.
        let word = self.word.get().filter(|_| self.armed.load(Acquire) == position);
        self.sequel.store(Sequel::Wait as u8, Relaxed);
        let Some(word) = word else { return false };
        let start = Instant::now();
        loop {
            let is_late = start.elapsed() > PATIENCE;
            if word.load(Acquire) == SET {
                return true;
            }
            if is_late {
                self.sequel.store(Sequel::LongWait as u8, Relaxed);
                return false;
            }
        }
    }

    /// Gives what came after the launch before this one.
    #[inline]
    fn note_launch(&self, position: u64) -> Sequel {
        let sequel = [Sequel::NoWait, Sequel::Wait, Sequel::LongWait][usize::from(self.sequel.load(Relaxed))];
        self.sequel.store(Sequel::NoWait as u8, Relaxed);
        self.latest.store(position, Relaxed);
        sequel
    }
}

/// Tells which of a stream's launches will be waited for, where the same number keep coming between waits.
#[derive(Default)]
pub struct Forecast {
    /// Launches since the last wait, and between the two waits before.
    burst: u32,
    previous_burst: u32,
    streak: u32,
    /// Each forecast that did not pay doubles the streak that the next one takes.
    losses: u32,
    has_forecast: bool,
}

impl Forecast {
    #[inline]
    pub fn expects_wait<D: Vendor>(&mut self, signal: &Signal<D>, position: u64) -> bool {
        self.advance(signal.note_launch(position))
    }

    #[inline]
    fn advance(&mut self, sequel: Sequel) -> bool {
        if sequel != Sequel::NoWait {
            let burst = std::mem::take(&mut self.burst);
            let is_alike = std::mem::replace(&mut self.previous_burst, burst) == burst;
            self.streak = if is_alike { self.streak.saturating_add(1) } else { 0 };
        }
        if self.has_forecast && sequel != Sequel::Wait {
            (self.streak, self.losses) = (0, (self.losses + 1).min(MOST_DOUBLINGS));
        } else if self.streak >= (LEAST_STREAK << self.losses) + LEAST_STREAK {
            self.losses = 0;
        }
        self.burst = self.burst.saturating_add(1);
        self.has_forecast = self.burst == self.previous_burst && self.streak >= LEAST_STREAK << self.losses;
        self.has_forecast
    }
}

#[cfg(test)]
mod tests {
    use super::{Forecast, Sequel};

    /// How many of 10,000 launches are forecast rightly and wrongly, when these come after them in turn.
    fn score(pattern: &[Sequel]) -> (usize, usize) {
        let (mut forecast, mut last, mut score) = (Forecast::default(), Sequel::NoWait, (0, 0));
        for &sequel in pattern.iter().cycle().take(10_000) {
            if forecast.advance(std::mem::replace(&mut last, sequel)) {
                *(if sequel == Sequel::Wait { &mut score.0 } else { &mut score.1 }) += 1;
            }
        }
        score
    }

    #[test]
    fn the_last_launch_of_a_steady_burst_is_forecast() {
        use Sequel::*;
        assert!(matches!(score(&[Wait]), (9980.., 0)));
        assert!(matches!(score(&[NoWait, NoWait, NoWait, Wait]), (2480.., 0)));
    }

    #[test]
    fn forecasts_that_do_not_pay_become_rare() {
        use Sequel::*;
        assert_eq!(score(&[NoWait]), (0, 0));
        assert_eq!(score(&[Wait, NoWait, Wait]), (0, 0));
        assert!(matches!(score(&[LongWait]), (0, ..15)));
        assert!(matches!(score(&[[Wait; 10], [NoWait; 10]].concat()), (_, ..3)));
    }
}
