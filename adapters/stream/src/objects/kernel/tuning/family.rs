//! The rival forms for one kind of launch, from their compilation to the end of their trial.

use std::sync::Arc;

use urox_core::{Result, report_specialization};
use urox_tuning::{Candidate, Side, Snapshot, Verdict};

use super::form::Form;
use super::{Tuner, block_at};
use crate::{Compiled, Driver, Effort, Specializer};

/// For each rival. Only the winner of a trial that is over is compiled.
pub(super) type Binaries = Vec<Option<Compiled>>;

pub(super) enum Stage {
    /// No launch has needed it yet.
    Recorded,
    Compiling,
    Compiled(Binaries),
    Ready(Vec<Option<Arc<Form>>>),
    /// It has lost its trial, or cannot be compiled.
    Dropped,
}

pub(super) struct Family {
    pub candidate: Candidate,
    pub stage: Stage,
    /// Whether a launch has fitted it since it was thought of.
    pub is_used: bool,
}

impl Stage {
    pub fn compile(specializer: &dyn Specializer, candidate: &Candidate, effort: Effort) -> Self {
        let is_wanted = |index| candidate.trial.verdict().is_none_or(|verdict| verdict.winner() == Some(index));
        let compile = |(index, &tactic)| match is_wanted(index) {
            true => specializer.compile(&candidate.assumptions, tactic, effort).map(|code| code.map(Some)),
            false => Ok(Some(None)),
        };
        match candidate.rivals.iter().enumerate().map(compile).collect::<Result<Option<Binaries>>>() {
            Ok(binaries) => binaries.map_or(Self::Recorded, Self::Compiled),
            Err(error) => {
                tracing::debug!("a form was not compiled: {error}");
                Self::Dropped
            }
        }
    }
}

impl Family {
    pub fn new(candidate: Candidate) -> Self {
        let mut family = Self { candidate, stage: Stage::Recorded, is_used: false };
        if family.has_won() == Some(false) {
            family.stage = Stage::Dropped;
        }
        family
    }

    #[inline]
    pub fn fits(&self, launch: &Snapshot) -> bool {
        self.candidate.assumptions.hold_for(launch, &block_at)
    }

    pub fn has_won(&self) -> Option<bool> {
        self.candidate.trial.verdict().map(|verdict| verdict.winner().is_some())
    }

    pub fn may_be_used(&self) -> bool {
        !matches!(self.stage, Stage::Dropped) && self.has_won() != Some(false)
    }

    #[inline]
    pub fn form(&self, side: Side) -> Option<Arc<Form>> {
        if let Stage::Ready(forms) = &self.stage { forms[side?].clone() } else { None }
    }

    /// Waits for the whole device, if it has been compiled.
    pub fn load<D: Driver>(&mut self, tuner: &Tuner<D>) {
        let Stage::Compiled(binaries) = &mut self.stage else { return };
        let Candidate { assumptions, rivals, trial } = &mut self.candidate;
        let load = |(index, code): (usize, Option<Compiled>)| {
            let form = Form::load(tuner, code?, assumptions, rivals[index]);
            form.as_ref()
                .inspect_err(|error| tracing::debug!("a form is not used: {error}"))
                .is_err()
                .then(|| trial.forfeit(index));
            form.ok().map(Arc::new)
        };
        self.stage = Stage::Ready(binaries.drain(..).enumerate().map(load).collect());
        self.report(&tuner.name);
    }

    pub fn report(&self, kernel: &str) {
        let Candidate { assumptions, rivals, trial } = &self.candidate;
        let outcome =
            trial.verdict().map(|Verdict { best, time, generic }| (rivals[best].to_string(), [time, generic]));
        tracing::debug!(kernel, "{rivals:?} {trial:?}");
        report_specialization(kernel, &assumptions.to_string(), outcome.as_ref().map(|(how, times)| (&**how, *times)));
    }
}
