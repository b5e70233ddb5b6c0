//! The driver's side of a channel: turning steps into driver calls.

use std::sync::Arc;
use std::sync::atomic::Ordering::Release;

use smallvec::SmallVec;
use urox_core::Result;

use super::Channel;
use super::backlog::{Action, Arguments, Backlog, Dispatch, Pointers};
use super::chain::{Chains, LENGTHS};
use super::intake::Intake;
use super::mark::Mark;
use crate::driver::Driver;

/// How far ahead to look for launches on the same lane.
const WINDOW: usize = 512;
const LONGEST: usize = LENGTHS[0];
const SHORTEST: usize = LENGTHS[LENGTHS.len() - 1];

pub struct Outlet<D: Driver> {
    backlog: Backlog<D>,
    next: usize,
    chains: Vec<Chains<D>>,
    pointers: Pointers,
    spent_marks: Vec<Arc<Mark<D>>>,
}

impl<D: Driver> Default for Outlet<D> {
    fn default() -> Self {
        Self { backlog: Backlog::default(), next: 0, chains: Vec::new(), pointers: Vec::new(), spent_marks: Vec::new() }
    }
}

impl<D: Driver> Outlet<D> {
    /// Submits all that was committed before the call. What other threads add meanwhile may be left to them.
    #[inline]
    pub fn empty(&mut self, channel: &Channel<D>) {
        self.drain(channel);
        if self.refill(channel) {
            self.drain(channel);
        }
    }

    #[inline]
    pub fn is_drained(&self) -> bool {
        self.next == self.backlog.steps.len()
    }

    #[inline]
    pub fn drain(&mut self, channel: &Channel<D>) {
        while !self.is_drained() {
            self.advance(channel);
        }
    }

    /// Makes one driver submission. Returns false if there was nothing to submit.
    #[inline]
    pub fn advance(&mut self, channel: &Channel<D>) -> bool {
        if self.is_drained() && !self.refill(channel) {
            return false;
        }
        if !(self.backlog.steps.len() - self.next >= SHORTEST && self.submit_run(channel)) {
            self.submit_one(channel);
        }
        while self.backlog.steps.get(self.next).is_some_and(|step| step.action.is_none()) {
            self.next += 1;
        }
        true
    }

    /// Launches at once. The outlet must be drained.
    #[inline(always)]
    pub fn launch(
        &mut self,
        channel: &Channel<D>,
        lane: usize,
        position: u64,
        dispatch: &Dispatch,
        write_arguments: impl FnOnce(&mut Arguments),
    ) -> Result<()> {
        self.backlog.arguments.0.clear();
        write_arguments(&mut self.backlog.arguments);
        let call = dispatch.call(&self.backlog.arguments.0, &mut self.pointers);
        let launched =
            channel.gpu.bind().and_then(|api| api.launch(&call, dispatch.cooperative, channel.stream(lane)?));
        channel.lanes[lane].submitted.store(position, Release);
        launched
    }

    fn refill(&mut self, channel: &Channel<D>) -> bool {
        if let Some(mut intake) = channel.intake.collect() {
            self.take_from(&mut intake);
        }
        !self.is_drained()
    }

    /// Trades the drained backlog for the one that has been filling.
    #[inline]
    pub fn take_from(&mut self, intake: &mut Intake<D>) {
        self.backlog.steps.clear();
        self.backlog.arguments.0.clear();
        self.next = 0;
        std::mem::swap(&mut self.backlog, &mut intake.backlog);
        if !self.spent_marks.is_empty() {
            intake.keep_spares(self.spent_marks.drain(..));
        }
    }

    /// Submits the launches that come next on one lane as a graph, if there are enough.
    #[inline(never)]
    fn submit_run(&mut self, channel: &Channel<D>) -> bool {
        let steps = &self.backlog.steps[self.next..];
        let lane = steps[0].lane;
        if !matches!(steps[0].action, Some(Action::Launch { .. })) || !channel.gpu.api.driver.rewrites_graphs() {
            return false;
        }
        let (mut run, mut places) = (SmallVec::<[_; LONGEST]>::new(), SmallVec::<[usize; LONGEST]>::new());
        // Steps on other lanes can be overtaken: whatever this lane needs of them is a wait on this lane.
        for (place, step) in steps.iter().enumerate().take(WINDOW).filter(|(_, step)| step.lane == lane) {
            match &step.action {
                Some(Action::Launch { dispatch, arguments }) if !dispatch.cooperative && run.len() < LONGEST => {
                    run.push((dispatch, &self.backlog.arguments.0[arguments.clone()]));
                    places.push(place);
                }
                Some(Action::Start(mark) | Action::Record(mark)) if !mark.is_held() => {}
                None => {}
                Some(_) => break,
            }
        }
        let Ok(stream) = channel.gpu.bind().and_then(|_| channel.stream(lane)) else { return false };
        if self.chains.len() <= lane {
            self.chains.resize_with(lane + 1, Chains::default);
        }
        let sent = self.chains[lane].submit(channel.gpu, &run, &mut self.pointers, stream);
        let Some(&last) = places[..sent].last() else { return false };
        drop(run);
        let steps = &mut self.backlog.steps[self.next..=self.next + last];
        channel.lanes[lane].submitted.store(steps[last].position, Release);
        for step in steps.iter_mut().filter(|step| step.lane == lane) {
            if let Some(Action::Record(mark)) = step.action.take() {
                self.spent_marks.push(mark);
            }
        }
        true
    }

    fn submit_one(&mut self, channel: &Channel<D>) {
        let step = &mut self.backlog.steps[self.next];
        let (lane, position, Some(action)) = (step.lane, step.position, step.action.take()) else { return };
        if let Err(error) = self.issue(channel, lane, &action) {
            channel.fail(match &action {
                Action::Launch { dispatch, .. } => {
                    error.context(format_args!("kernel {} did not start", channel.gpu.function_name(dispatch.function)))
                }
                _ => error,
            });
        }
        if let Action::Record(mark) = action {
            mark.set_recorded();
            self.spent_marks.push(mark);
        }
        channel.lanes[lane].submitted.store(position, Release);
    }

    fn issue(&mut self, channel: &Channel<D>, lane: usize, action: &Action<D>) -> Result<()> {
        if matches!(action, Action::Start(mark) | Action::Record(mark) if !mark.is_held()) {
            return Ok(());
        }
        let (api, stream) = (channel.gpu.bind()?, channel.stream(lane)?);
        match action {
            Action::Launch { dispatch, arguments } => {
                let call = dispatch.call(&self.backlog.arguments.0[arguments.clone()], &mut self.pointers);
                api.launch(&call, dispatch.cooperative, stream)
            }
            &Action::Copy { to, from, size } => api.driver.copy(to, from, size, stream),
            &Action::Set { to, word, size } => api.set(to, word, size, stream),
            // A mark is left unrecorded only if it was complete already.
            Action::Wait(mark) if !mark.is_recorded() => Ok(()),
            Action::Wait(mark) => api.stream_wait(stream, mark.event()?),
            Action::Start(mark) => api.record(mark.start.get()?, stream),
            Action::Record(mark) => api.record(mark.event()?, stream),
            Action::Pass => Ok(()),
        }
    }
}
