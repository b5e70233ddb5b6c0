//! How many of a file's kernels can run on a device, and the verdict that follows.

use crate::{Assessment, Failure, Verdict};

#[derive(Debug)]
pub struct Tally {
    /// The kernels against which nothing is known.
    pub runnable: usize,
    /// Those of them that are SPIR-V for Urox's translator, and were not translated.
    pub untranslated: usize,
    /// Likewise, those that were not compiled.
    pub uncompiled: usize,
    pub(super) of_runnable: Option<Assessment>,
    /// The other kernels' mangled names by what stops them, the gravest and then the most common first.
    pub obstacles: Vec<(Obstacle, Vec<String>)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Obstacle {
    pub kind: ObstacleKind,
    pub reason: String,
    pub fix: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ObstacleKind {
    /// It shows without translating, so every image has been searched for it.
    Damage,
    /// The code is for another device, or cannot be compiled for this one.
    Code,
    /// SYCL lets a program hold such kernels, as long as it does not launch them.
    MissingAspect,
}

impl From<&Failure> for Obstacle {
    fn from(failure: &Failure) -> Self {
        Self { kind: ObstacleKind::Code, reason: failure.reason.clone(), fix: failure.fix.map(str::to_owned) }
    }
}

impl Tally {
    pub fn blocked(&self) -> usize {
        self.obstacles.iter().map(|(_, kernels)| kernels.len()).sum()
    }

    /// A program is taken to launch all of its own kernels, and only some of a library's.
    /// `None` for a file with nothing to run.
    pub fn assess(&self, is_programs_own: bool) -> Option<Assessment> {
        let Some((Obstacle { kind, reason, fix }, _)) = self.obstacles.first() else { return self.of_runnable.clone() };
        let refusal = |reason| Assessment { verdict: Verdict::No, reason, fix: fix.clone() };
        Some(match (&self.of_runnable, kind) {
            (None, _) | (_, ObstacleKind::Damage) => refusal(reason.clone()),
            (_, ObstacleKind::Code) if is_programs_own => {
                let (blocked, all) = (self.blocked(), self.blocked() + self.runnable);
                refusal(format!("{reason} In all, {blocked} of the program's own {all} kernels cannot run."))
            }
            (Some(others), _) => Assessment { verdict: others.verdict.min(Verdict::Likely), ..others.clone() },
        })
    }
}
