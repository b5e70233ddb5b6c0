//! The rival forms for one kind of launch, from their compilation to the end of their trial.

use std::sync::Arc;
use std::time::Duration;

use urox_core::{Result, report_specialization};
use urox_tuning::{Candidate, Side, Snapshot, Verdict};

use super::form::Form;
use super::{Tuner, block_at};
use crate::{Compiled, Driver, Effort, Specializer};

pub(super) struct Chosen {
    pub form: Arc<Form>,
    pub is_turned: bool,
}

/// One rival's. None waits for another, since one may take longer to compile than the program runs.
pub(super) enum Stage {
    /// No launch has needed it yet.
    Recorded,
    Compiling,
    Compiled(Compiled),
    Ready(Arc<Form>),
    /// It has lost its trial, or cannot be used.
    Dropped,
}

pub(super) struct Family {
    pub candidate: Candidate,
    pub stages: Vec<Stage>,
    /// Whether a launch has fitted it since it was thought of.
    pub is_used: bool,
    /// Whether it takes launches of several shapes, and so has no tactic.
    pub is_general: bool,
}

impl Stage {
    pub fn compile(specializer: &dyn Specializer, candidate: &Candidate, rival: usize, effort: Effort) -> Result<Self> {
        let code = specializer.compile(&candidate.assumptions, candidate.rivals[rival], effort)?;
        Ok(code.map_or(Self::Recorded, Self::Compiled))
    }

    /// For one that does not compile. It forfeits its trial, as one that does not load does.
    pub fn failed(error: urox_core::Error) -> Self {
        Self::Compiled(Box::new(|| Err(error)))
    }
}

impl Family {
    pub fn new(candidate: Candidate) -> Self {
        let stage = |rival| if candidate.wants(rival) { Stage::Recorded } else { Stage::Dropped };
        let stages = (0..candidate.rivals.len()).map(stage).collect();
        Self { stages, is_used: false, is_general: candidate.assumptions.shape().is_none(), candidate }
    }

    #[inline]
    pub fn fits(&self, launch: &Snapshot) -> bool {
        self.candidate.assumptions.hold_for(launch, &block_at)
    }

    pub fn has_won(&self) -> Option<bool> {
        self.candidate.trial.verdict().map(|verdict| verdict.winner() != Side::Generic)
    }

    pub fn may_be_used(&self) -> bool {
        self.stages.iter().any(|stage| !matches!(stage, Stage::Dropped)) && self.has_won() != Some(false)
    }

    /// The rivals that have yet to be compiled.
    #[inline]
    pub fn recorded(&self) -> impl Iterator<Item = usize> {
        (0..self.stages.len()).filter(|&rival| matches!(self.stages[rival], Stage::Recorded))
    }

    pub fn is_ready(&self, rival: usize) -> bool {
        matches!(self.stages[rival], Stage::Ready(_))
    }

    #[inline]
    pub fn form(&self, side: Side) -> Option<Chosen> {
        let Stage::Ready(form) = &self.stages[side.form()?] else { return None };
        Some(Chosen { form: form.clone(), is_turned: matches!(side, Side::Turned(_)) })
    }

    /// The side to launch when none is being timed.
    #[inline]
    pub fn favourite(&self) -> Side {
        let trial = &self.candidate.trial;
        trial.verdict().map_or_else(|| trial.favourite(|rival| self.is_ready(rival)), Verdict::winner)
    }

    pub fn next_to_load(&self) -> Option<usize> {
        self.stages.iter().position(|stage| matches!(stage, Stage::Compiled(_)))
    }

    /// Says whether nothing is left to load. A worker holds back only briefly, so the GPU is asked before each form.
    pub fn load_if_idle<D: Driver>(&mut self, tuner: &Tuner<D>) -> bool {
        while let Some(rival) = self.next_to_load() {
            if tuner.gpu.when_idle(Duration::ZERO, || self.load(tuner, rival)).is_none() {
                return false;
            }
        }
        true
    }

    /// Waits for the whole device.
    pub fn load<D: Driver>(&mut self, tuner: &Tuner<D>, rival: usize) {
        let Stage::Compiled(code) = std::mem::replace(&mut self.stages[rival], Stage::Dropped) else { return };
        match Form::load(tuner, code, &self.candidate.assumptions, self.candidate.rivals[rival]) {
            Ok(form) => self.stages[rival] = Stage::Ready(Arc::new(form)),
            Err(error) => {
                tracing::debug!("a form is not used: {error}");
                self.candidate.trial.forfeit(rival);
            }
        }
        if self.next_to_load().is_none() {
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
