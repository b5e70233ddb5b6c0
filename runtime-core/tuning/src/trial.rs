//! Finding the fastest of some forms and the generic kernel, from the times of the program's own launches.

use serde::{Deserialize, Serialize};

/// Each side is timed this often, or until it has taken [`LONG_ENOUGH`] nanoseconds, which are many of another process's
/// turns on the GPU.
const SAMPLES: usize = 4;
const LONG_ENOUGH: u64 = 40_000_000;

/// The index of a form, or `None` for the generic kernel.
pub type Side = Option<usize>;

/// The fastest form, with its typical nanoseconds and the generic kernel's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    pub best: usize,
    pub time: u64,
    pub generic: u64,
}

impl Verdict {
    #[inline]
    pub fn winner(self) -> Side {
        (self.time < self.generic).then_some(self.best)
    }
}

/// A trial that one run is too short for goes on in the next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    /// Each form's, and then the generic kernel's.
    times: Vec<Vec<u64>>,
    verdict: Option<Verdict>,
}

impl Trial {
    pub fn new(forms: usize) -> Self {
        Self { times: vec![Vec::new(); forms + 1], verdict: None }
    }

    fn forms(&self) -> std::ops::Range<usize> {
        0..self.times.len() - 1
    }

    fn times(&self, side: Side) -> &[u64] {
        &self.times[side.unwrap_or(self.forms().end)]
    }

    pub fn add(&mut self, side: Side, nanoseconds: u64) {
        if self.verdict.is_none() {
            let index = side.unwrap_or(self.forms().end);
            self.times[index].push(nanoseconds);
            self.verdict = self.judge();
        }
    }

    /// For a form that cannot be launched.
    pub fn forfeit(&mut self, form: usize) {
        self.times[form].clear();
        self.add(Some(form), u64::MAX);
    }

    #[inline]
    pub fn verdict(&self) -> Option<Verdict> {
        self.verdict
    }

    /// The side to time next, if any is wanted besides those that are `under_way`. They take turns, so that all meet the
    /// same kind of work.
    pub fn next(&self, under_way: impl Fn(Side) -> usize) -> Option<Side> {
        let count = |&side: &Side| self.times(side).len() + under_way(side);
        let sides = self.forms().map(Some).chain([None]);
        sides.filter(|side| count(side) < SAMPLES && !self.has_enough(*side)).min_by_key(count)
    }

    /// The form to launch meanwhile.
    pub fn favourite(&self) -> usize {
        self.forms().min_by_key(|&form| self.typical(Some(form)).unwrap_or(u64::MAX - 1)).unwrap_or(0)
    }

    fn has_enough(&self, side: Side) -> bool {
        let times = self.times(side);
        times.len() >= SAMPLES || times.iter().copied().fold(0, u64::saturating_add) >= LONG_ENOUGH
    }

    /// Other work and cold caches only ever slow a launch, so the slower half says less.
    fn typical(&self, side: Side) -> Option<u64> {
        let mut times = self.times(side).to_vec();
        times.sort_unstable();
        times.truncate(times.len().div_ceil(2));
        times.iter().copied().fold(0, u64::saturating_add).checked_div(times.len() as u64)
    }

    fn judge(&self) -> Option<Verdict> {
        let best = self.forms().map(Some).chain([None]).all(|side| self.has_enough(side)).then(|| self.favourite())?;
        Some(Verdict { best, time: self.typical(Some(best))?, generic: self.typical(None)? })
    }
}
