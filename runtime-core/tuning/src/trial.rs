//! Finding the fastest of some forms and the generic kernel, from the times of the program's own launches.

use serde::{Deserialize, Serialize};

/// Each side is timed this often, or until it has taken [`LONG_ENOUGH`] nanoseconds, which are many of another process's
/// turns on the GPU.
const SAMPLES: usize = 4;
const LONG_ENOUGH: u64 = 40_000_000;
/// This many do for a side that takes [`STEADY`] nanoseconds, or is [`FAR_BEHIND`] percent slower than another.
const FEW_SAMPLES: usize = 2;
const STEADY: u64 = 250_000;
const FAR_BEHIND: u64 = 15;
/// Turning changes a launch's arguments each time, which is worth it only for a gain of this many percent.
const LEAST_GAIN_BY_TURNING: u64 = 1;

/// A way to launch. A form goes by its index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Side {
    Generic,
    Form(usize),
    /// With its blocks in the other order than those of the launch before.
    Turned(usize),
}

impl Side {
    #[inline]
    pub fn form(self) -> Option<usize> {
        if let Self::Form(form) | Self::Turned(form) = self { Some(form) } else { None }
    }
}

/// The fastest side but for the generic kernel, with its typical nanoseconds and the generic kernel's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    pub best: Side,
    pub time: u64,
    pub generic: u64,
}

impl Verdict {
    #[inline]
    pub fn winner(self) -> Side {
        if self.time < self.generic { self.best } else { Side::Generic }
    }
}

/// The forms race the generic kernel, and the fastest is then timed turned, if they can turn. A trial that one run is too
/// short for goes on in the next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    forms: Vec<Vec<u64>>,
    generic: Vec<u64>,
    turned: Option<Vec<u64>>,
    verdict: Option<Verdict>,
}

impl Trial {
    pub fn new(forms: usize, may_turn: bool) -> Self {
        Self { forms: vec![Vec::new(); forms], generic: Vec::new(), turned: may_turn.then(Vec::new), verdict: None }
    }

    fn racers(&self) -> impl Iterator<Item = Side> + use<> {
        (0..self.forms.len()).map(Side::Form).chain([Side::Generic])
    }

    fn times(&self, side: Side) -> &[u64] {
        match side {
            Side::Generic => &self.generic,
            Side::Form(form) => &self.forms[form],
            Side::Turned(_) => self.turned.as_deref().unwrap_or_default(),
        }
    }

    pub fn add(&mut self, side: Side, nanoseconds: u64) {
        // A late time could still change which form is fastest, after another has been timed turned.
        if self.verdict.is_none() && (matches!(side, Side::Turned(_)) || !self.is_race_over()) {
            match side {
                Side::Generic => self.generic.push(nanoseconds),
                Side::Form(form) => self.forms[form].push(nanoseconds),
                Side::Turned(_) => self.turned.iter_mut().for_each(|times| times.push(nanoseconds)),
            }
            self.verdict = self.judge();
        }
    }

    /// For a form that cannot be launched.
    pub fn forfeit(&mut self, form: usize) {
        if self.verdict.is_none() {
            self.forms[form] = vec![u64::MAX];
            self.verdict = self.judge();
        }
    }

    #[inline]
    pub fn verdict(&self) -> Option<Verdict> {
        self.verdict
    }

    /// The side to time next, if any is wanted besides those that are `under_way`. They take turns, so that all meet the
    /// same kind of work.
    pub fn next(&self, under_way: impl Fn(Side) -> usize) -> Option<Side> {
        let count = |&side: &Side| self.times(side).len() + under_way(side);
        let turned = self.is_race_over().then(|| self.favourite()).filter(|side| matches!(side, Side::Turned(_)));
        let sides = self.racers().chain(turned);
        sides.filter(|side| count(side) < SAMPLES && !self.has_enough(*side)).min_by_key(count)
    }

    /// The side to launch meanwhile.
    pub fn favourite(&self) -> Side {
        if self.turned.is_some() { Side::Turned(self.fastest_form()) } else { Side::Form(self.fastest_form()) }
    }

    fn fastest_form(&self) -> usize {
        (0..self.forms.len()).min_by_key(|&form| self.typical(Side::Form(form)).unwrap_or(u64::MAX - 1)).unwrap_or(0)
    }

    fn is_race_over(&self) -> bool {
        self.racers().all(|side| self.has_enough(side))
    }

    fn has_enough(&self, side: Side) -> bool {
        let (times, best) = (self.times(side), self.racers().filter_map(|side| self.typical(side)).min());
        let is_plain = |time| time >= STEADY || best.is_some_and(|best| time > more_by(FAR_BEHIND, best));
        times.len() >= SAMPLES
            || times.len() >= FEW_SAMPLES && times.iter().copied().all(is_plain)
            || times.iter().copied().fold(0, u64::saturating_add) >= LONG_ENOUGH
    }

    /// Other work and cold caches only ever slow a launch, so the slower half says less.
    fn typical(&self, side: Side) -> Option<u64> {
        let mut times = self.times(side).to_vec();
        times.sort_unstable();
        times.truncate(times.len().div_ceil(2));
        times.iter().copied().fold(0, u64::saturating_add).checked_div(times.len() as u64)
    }

    fn judge(&self) -> Option<Verdict> {
        let (straight, last) = (Side::Form(self.fastest_form()), self.favourite());
        (self.is_race_over() && self.has_enough(last)).then_some(())?;
        let gains = more_by(LEAST_GAIN_BY_TURNING, self.typical(last)?) < self.typical(straight)?;
        let best = if gains { last } else { straight };
        Some(Verdict { best, time: self.typical(best)?, generic: self.typical(Side::Generic)? })
    }
}

fn more_by(percent: u64, time: u64) -> u64 {
    time.saturating_add(time / 100 * percent)
}
