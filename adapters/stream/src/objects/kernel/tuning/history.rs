//! What one kernel's launches have been like: the kinds that have forms, and a sample of the rest.

use std::sync::Arc;
use std::time::{Duration, Instant};

use urox_tuning::{Candidate, Side, Snapshot, Tunable};

use super::family::{Chosen, Family, Stage};
use super::samples::{MOST_FAMILIES, Samples};
use super::{Tuner, chores};
use crate::driver::Arguments;
use crate::submit::Event;
use crate::{Driver, Effort};

/// A kernel gets no more once this many have lost their trials, and none has won. General ones do not count.
const MOST_LOSSES: usize = 2;
/// A kernel is hot once its strays come to this much of the GPU's time.
const HOT: Duration = Duration::from_micros(500);
/// A kind among those needs this much.
const HOT_KIND: Duration = Duration::from_micros(100);
/// About what a timed launch of an empty kernel takes, and so what no form can save.
const LAUNCH_TIME: Duration = Duration::from_micros(5);
/// A kernel is too short to gain if three in four of its timed launches take less. It must have had this many launches.
const SHORT_LAUNCH: Duration = Duration::from_micros(7);
const LAUNCHES_TO_JUDGE: u64 = 32;
/// A kernel that has not been read is neither sampled nor timed before this launch, as most are seldom used.
const FIRST_TIMED: u64 = 4;
/// Timing breaks a burst, and a short one would feel that. So no launch is timed for heat while this many are unread.
const MOST_UNREAD: usize = 2;
/// A launch that is still not over counts as hot, so that its forms are compiled while it runs.
const LONG_LAUNCH: Duration = Duration::from_millis(20);

/// What a timed launch tells of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Subject {
    Heat,
    /// That of the family with this index.
    Trial(usize, Side),
}

pub(super) struct History<D: Driver> {
    /// Room for a launch's arguments.
    pub arguments: Arguments,
    /// Each keeps its index. `None` until the first launch.
    pub families: Option<Vec<Family>>,
    /// Some of the launches that have fitted no family but a general one. Also how many such strays there have been since
    /// the last family was added, and a few of their times.
    samples: Samples,
    strays: u64,
    times: Vec<Duration>,
    timed: Vec<(Subject, Event<D>, Instant)>,
    /// Whether it has been found hot, and waits to be read.
    is_being_read: bool,
}

impl<D: Driver> Default for History<D> {
    fn default() -> Self {
        let (arguments, families, samples, strays, times, timed, is_being_read) = Default::default();
        Self { arguments, families, samples, strays, times, timed, is_being_read }
    }
}

impl<D: Driver> History<D> {
    /// The form to launch, unless that is the generic kernel, and what to time the launch for.
    #[inline]
    pub fn choose(&mut self, tuner: &Arc<Tuner<D>>, launch: &Snapshot) -> (Option<Chosen>, Option<Subject>) {
        let families = self.families.get_or_insert_with(|| recall(tuner, launch));
        let find = |is_general| families.iter().position(|it| it.is_general == is_general && it.fits(launch));
        let Some(index) = find(false).or_else(|| find(true)) else { return (None, self.note_stray(tuner, launch)) };
        let family = &mut families[index];
        family.is_used = true;
        if family.recorded().next().is_some() {
            chores::compile(tuner, index, family);
        }
        let under_way = |side| self.timed.iter().filter(|it| it.0 == Subject::Trial(index, side)).count();
        let next = family.candidate.trial.next(|rival| family.is_ready(rival), under_way);
        let form = family.form(next.unwrap_or_else(|| family.favourite()));
        match next {
            Some(side) => (form, Some(Subject::Trial(index, side))),
            None if family.is_general => (form, self.note_stray(tuner, launch)),
            None => (form, None),
        }
    }

    /// Times ever fewer of them.
    #[inline]
    fn note_stray(&mut self, tuner: &Tuner<D>, launch: &Snapshot) -> Option<Subject> {
        self.strays += 1;
        let kernel = tuner.specializer.tunable(Effort::LookUp);
        if self.strays < FIRST_TIMED && kernel.is_none() {
            return None;
        }
        self.samples.offer(launch, self.strays, kernel);
        let unread = || self.timed.iter().filter(|it| it.0 == Subject::Heat).count();
        (self.strays.is_power_of_two() && unread() < MOST_UNREAD && self.wants_more()).then_some(Subject::Heat)
    }

    fn wants_more(&self) -> bool {
        let families = self.families.as_deref().unwrap_or_default();
        let count = |has_won| families.iter().filter(|it| !it.is_general && it.has_won() == Some(has_won)).count();
        families.len() < MOST_FAMILIES && (count(true) > 0 || count(false) < MOST_LOSSES)
    }

    pub fn watch(&mut self, subject: Subject, event: Event<D>) {
        self.timed.push((subject, event, Instant::now()));
    }

    /// Takes in the times of the launches that are over, and says whether any others are left.
    pub fn read_times(&mut self, tuner: &Arc<Tuner<D>>) -> bool {
        let Some(families) = &mut self.families else { return false };
        let (mut has_news, mut longest_wait) = (false, Duration::ZERO);
        self.timed.retain(|(subject, event, start)| {
            let span = event.is_complete().and_then(|is_over| is_over.then(|| event.span()).transpose());
            let time = span.map(|span| span.map(|span| span.end - span.start));
            match (*subject, &time) {
                (Subject::Heat, Ok(None)) => longest_wait = longest_wait.max(start.elapsed()),
                (Subject::Heat, &Ok(Some(time))) => self.times.push(Duration::from_nanos(time)),
                (Subject::Trial(index, side), &Ok(Some(time))) if families[index].has_won().is_none() => {
                    families[index].candidate.trial.add(side, time);
                    families[index].has_won().inspect(|_| families[index].report(&tuner.name));
                    has_news = true;
                }
                _ => {}
            }
            matches!(time, Ok(None))
        });
        self.times.sort_unstable();
        let typical = self.times.get(self.times.len().saturating_sub(1) / 2).copied();
        let heat =
            typical.map(|it| it.saturating_sub(LAUNCH_TIME).saturating_mul(self.strays.try_into().unwrap_or(u32::MAX)));
        let is_hot = heat.map_or(longest_wait > LONG_LAUNCH, |heat| heat >= HOT);
        let is_short = self.times.len() >= 4 && self.times[(self.times.len() - 1) * 3 / 4] < SHORT_LAUNCH;
        let is_hot = is_hot && typical.is_none_or(|time| time >= SHORT_LAUNCH);
        match tuner.specializer.tunable(Effort::LookUp) {
            Some(kernel) if (is_hot || self.is_being_read) && self.wants_more() => {
                has_news |= self.add_families(tuner, kernel, heat.unwrap_or(longest_wait).max(HOT));
            }
            None if is_hot && !std::mem::replace(&mut self.is_being_read, true) => chores::read_kernel(tuner),
            _ => {}
        }
        let has_hope = self.families.iter().flatten().any(Family::may_be_used);
        if !has_hope && (is_short && self.strays >= LAUNCHES_TO_JUDGE || !self.wants_more()) {
            self.samples = Samples::default();
            tuner.retire();
        }
        if has_news {
            let candidates: Vec<_> = self.families.iter().flatten().map(|family| &family.candidate).collect();
            tuner.specializer.write_record(&Candidate::write_all(&candidates));
        }
        !self.timed.is_empty()
    }

    /// Says whether it has added any. The sampled launches stand for ones that took `heat` in all.
    fn add_families(&mut self, tuner: &Arc<Tuner<D>>, kernel: &Tunable, heat: Duration) -> bool {
        let families = self.families.get_or_insert_default();
        self.samples.drop_served(families);
        let found = self.samples.candidates(tuner, kernel, families, HOT_KIND.div_duration_f64(heat));
        self.is_being_read = false;
        if found.is_empty() {
            return false;
        }
        for candidate in found {
            let mut family = Family::new(candidate);
            chores::compile(tuner, families.len(), &mut family);
            families.push(family);
        }
        self.timed.retain(|(subject, ..)| *subject != Subject::Heat);
        (self.strays, self.times) = (0, Vec::new());
        true
    }
}

/// The families of earlier runs. If this run starts like one of those, all that are in the kernel cache are loaded now: the
/// GPU is seldom idle at a later launch.
#[cold]
fn recall<D: Driver>(tuner: &Arc<Tuner<D>>, first: &Snapshot) -> Vec<Family> {
    let (specializer, record) = (&*tuner.specializer, tuner.specializer.read_record().unwrap_or_default());
    let inputs = specializer.tunable(Effort::LookUp).map(|kernel| &kernel.inputs[..]);
    let mut all = Vec::from_iter(Candidate::read_all(&record, inputs).into_iter().map(Family::new));
    if all.iter().any(|family| family.fits(first)) {
        for family in &mut all {
            for rival in Vec::from_iter(family.recorded()) {
                let stage = Stage::compile(specializer, &family.candidate, rival, Effort::LookUp);
                family.stages[rival] = stage.unwrap_or_else(Stage::failed);
            }
        }
    }
    if !all.iter_mut().all(|family| family.load_if_idle(tuner)) {
        chores::load_later(tuner);
    }
    all
}
