//! The rival forms for one kind of launch, from their compilation to the end of their trial.

use std::sync::Arc;
use std::time::Duration;

use urox_core::{Result, report_specialization};
use urox_tuning::{Candidate, Side, Snapshot, Verdict};

use super::form::Form;
use super::{Tuner, block_at};
use crate::{Compiled, Driver, Effort, Specializer};

/// For each rival. Only the winner of a trial that is over is compiled.
pub(super) type Binaries = Vec<Option<Compiled>>;
pub(super) type Forms = Vec<Option<Arc<Form>>>;

pub(super) struct Chosen {
    pub form: Arc<Form>,
    pub is_turned: bool,
}

pub(super) enum Stage {
    /// No launch has needed it yet.
    Recorded,
    /// With those that are done.
    Compiling(Binaries),
    /// With the forms that the first of those have been loaded as.
    Compiled(Binaries, Forms),
    Ready(Forms),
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
        let compile = |(index, &tactic)| match candidate.wants(index) {
            true => specializer.compile(&candidate.assumptions, tactic, effort).map(|code| code.map(Some)),
            false => Ok(Some(None)),
        };
        match candidate.rivals.iter().enumerate().map(compile).collect::<Result<Option<Binaries>>>() {
            Ok(binaries) => binaries.map_or(Self::Recorded, |all| Self::Compiled(all, Vec::new())),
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
        self.candidate.trial.verdict().map(|verdict| verdict.winner() != Side::Generic)
    }

    pub fn may_be_used(&self) -> bool {
        !matches!(self.stage, Stage::Dropped) && self.has_won() != Some(false)
    }

    #[inline]
    pub fn form(&self, side: Side) -> Option<Chosen> {
        let Stage::Ready(forms) = &self.stage else { return None };
        Some(Chosen { form: forms[side.form()?].clone()?, is_turned: matches!(side, Side::Turned(_)) })
    }

    /// Takes in one rival's code. Says whether that was the last.
    pub fn add_binary(&mut self, rival: usize, code: Compiled) -> bool {
        let Stage::Compiling(binaries) = &mut self.stage else { return false };
        binaries[rival] = Some(code);
        if (0..binaries.len()).all(|rival| binaries[rival].is_some() || !self.candidate.wants(rival)) {
            self.stage = Stage::Compiled(std::mem::take(binaries), Vec::new());
        }
        self.is_compiled()
    }

    pub fn is_compiled(&self) -> bool {
        matches!(self.stage, Stage::Compiled(..))
    }

    /// Says whether nothing is left to load. A worker holds back only briefly, so the GPU is asked before each form.
    pub fn load_if_idle<D: Driver>(&mut self, tuner: &Tuner<D>) -> bool {
        while self.is_compiled() && tuner.gpu.when_idle(Duration::ZERO, || self.load_next(tuner)).is_some() {}
        !self.is_compiled()
    }

    /// Waits for the whole device, if it has been compiled.
    pub fn load_next<D: Driver>(&mut self, tuner: &Tuner<D>) {
        let Stage::Compiled(binaries, forms) = &mut self.stage else { return };
        let (Candidate { assumptions, rivals, trial }, index) = (&mut self.candidate, forms.len());
        if let Some(code) = binaries.get_mut(index) {
            let form = code.take().map(|code| Form::load(tuner, code, assumptions, rivals[index]));
            if let Some(Err(error)) = &form {
                tracing::debug!("a form is not used: {error}");
                trial.forfeit(index);
            }
            forms.push(form.and_then(Result::ok).map(Arc::new));
        }
        if forms.len() == binaries.len() {
            self.stage = Stage::Ready(std::mem::take(forms));
            self.report(&tuner.name);
        }
    }

    pub fn report(&self, kernel: &str) {
        let Candidate { assumptions, rivals, trial } = &self.candidate;
        let outcome = trial.verdict().and_then(|Verdict { best, time, generic }| {
            let turned = if matches!(best, Side::Turned(_)) { "; back and forth" } else { "" };
            Some((format!("{}{turned}", rivals[best.form()?]), [time, generic]))
        });
        tracing::debug!(kernel, "{rivals:?} {trial:?}");
        report_specialization(kernel, &assumptions.to_string(), outcome.as_ref().map(|(how, times)| (&**how, *times)));
    }
}
