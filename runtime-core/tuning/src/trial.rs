//! Finding the fastest of some forms and the generic kernel, from the times of the program's own launches.

use serde::{Deserialize, Serialize};

use crate::Tactic;

/// How often each side is timed.
const SAMPLES: usize = 4;
/// Once is enough for a kernel of this many nanoseconds, which are many of another process's turns on the GPU.
const LONG: u64 = 20_000_000;
/// This many do for a kernel of [`STEADY`] nanoseconds, or for a side that is [`FAR_BEHIND`] percent slower than another.
const FEW_SAMPLES: usize = 2;
const STEADY: u64 = 250_000;
const FAR_BEHIND: u64 = 15;
/// This many are for a kernel of less than [`BRIEF`] nanoseconds, whose times are partly the host's, and for turned launches,
/// which often are a run's first and slowest.
const MANY_SAMPLES: usize = 8;
const BRIEF: u64 = 20_000;
/// Another form must beat the plain one by more nanoseconds than timing is sure of.
const DOUBT: u64 = 500;
/// Turning changes a launch's arguments each time, which is worth it only for a gain of this many percent.
const LEAST_GAIN_BY_TURNING: u64 = 1;
const FORFEITED: [u64; 1] = [u64::MAX];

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
    /// The form that only uses its assumptions.
    plain: Option<usize>,
    generic: Vec<u64>,
    turned: Option<Vec<u64>>,
    verdict: Option<Verdict>,
}

impl Trial {
    pub fn new(rivals: &[Tactic]) -> Self {
        let plain = rivals.iter().position(|&it| Tactic { turns: false, ..it } == Tactic::default());
        let turned = rivals.iter().all(|it| it.turns).then(Vec::new);
        Self { forms: vec![Vec::new(); rivals.len()], plain, generic: Vec::new(), turned, verdict: None }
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
        if self.verdict.is_none() && (matches!(side, Side::Turned(_)) || self.times(Side::Turned(0)).is_empty()) {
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
            self.forms[form] = FORFEITED.into();
            self.verdict = self.judge();
        }
    }

    #[inline]
    pub fn verdict(&self) -> Option<Verdict> {
        self.verdict
    }

    /// The side to time next, if any is wanted besides those that are `under_way`. They take turns, so that all meet the
    /// same kind of work. `is_ready` tells which forms can be launched.
    #[inline]
    pub fn next(&self, is_ready: impl Fn(usize) -> bool, under_way: impl Fn(Side) -> usize) -> Option<Side> {
        (self.verdict.is_none() && (0..self.forms.len()).any(&is_ready)).then_some(())?;
        let count = |&side: &Side| self.times(side).len() + under_way(side);
        let turned = self.is_race_over().then(|| self.favourite(|_| true));
        let sides = self.racers().filter(|_| turned.is_none()).chain(turned);
        let is_wanted = |&side: &Side| count(&side) < self.wanted(side) && !self.has_enough(side);
        sides.filter(|side| side.form().is_none_or(&is_ready)).filter(is_wanted).min_by_key(count)
    }

    /// The side to launch meanwhile.
    pub fn favourite(&self, is_ready: impl Fn(usize) -> bool) -> Side {
        let doubt = |form| if Some(form) == self.plain { 0 } else { DOUBT };
        let time =
            |&form: &usize| self.typical(Side::Form(form)).map_or(u64::MAX - 1, |it| it.saturating_add(doubt(form)));
        let fastest = (0..self.forms.len()).filter(|&form| is_ready(form)).min_by_key(time);
        fastest.map_or(Side::Generic, if self.turned.is_some() { Side::Turned } else { Side::Form })
    }

    fn is_race_over(&self) -> bool {
        !self.times(Side::Turned(0)).is_empty() || self.racers().all(|side| self.has_enough(side))
    }

    fn has_enough(&self, side: Side) -> bool {
        self.times(side).len() >= self.wanted(side) || self.times(side) == FORFEITED
    }

    fn wanted(&self, side: Side) -> usize {
        // One time may be another process's, so it is the best that tells how long the kernel is.
        let Some(best) = self.racers().flat_map(|side| self.times(side)).copied().filter(|&it| [it] != FORFEITED).min()
        else {
            return SAMPLES;
        };
        let is_far_behind = || self.times(side).iter().min().is_some_and(|&time| time > more_by(FAR_BEHIND, best));
        match (best, side) {
            (LONG.., _) => 1,
            (STEADY.., _) => FEW_SAMPLES,
            (..BRIEF, _) | (_, Side::Turned(_)) => MANY_SAMPLES,
            _ if is_far_behind() => FEW_SAMPLES,
            _ => SAMPLES,
        }
    }

    /// Other work and cold caches only ever slow a launch, so the quickest two say most.
    fn typical(&self, side: Side) -> Option<u64> {
        let mut times = self.times(side).to_vec();
        times.sort_unstable();
        times.truncate(times.len().div_ceil(2).min(2));
        times.iter().copied().fold(0, u64::saturating_add).checked_div(times.len() as u64)
    }

    fn judge(&self) -> Option<Verdict> {
        let last = self.favourite(|_| true);
        let straight = Side::Form(last.form()?);
        (self.is_race_over() && self.has_enough(last)).then_some(())?;
        let gains = more_by(LEAST_GAIN_BY_TURNING, self.typical(last)?) < self.typical(straight)?;
        let best = if gains { last } else { straight };
        Some(Verdict { best, time: self.typical(best)?, generic: self.typical(Side::Generic)? })
    }
}

fn more_by(percent: u64, time: u64) -> u64 {
    time.saturating_add(time / 100 * percent)
}
