//! Which image each of a file's kernels would run from on one device, and whether that image fits.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use super::embedded::Embedded;
use super::inventory::{Inventory, group};
use super::tally::{Obstacle, ObstacleKind, Tally};
use crate::assess::Failure;
use crate::code::{Code, describe};
use crate::refusal::fix;
use crate::{Assessment, Device, Refusal, RefusalKind, Target, Verdict, choose, read, rules};

#[derive(Clone)]
pub(super) struct Outcome {
    pub assessment: Assessment,
    /// None where no code is worth handing to the driver.
    fit: Option<rules::Fit>,
    is_damaged: bool,
}

impl Outcome {
    /// From the headers alone.
    pub(super) fn of(codes: &[&Code], device: &Device) -> Self {
        match rules::closest(codes.iter().copied(), false, &device.target) {
            Ok((at, fit)) => {
                let (reason, holds) = (choose::reason(codes[at], &fit, device), describe(codes.iter().copied()));
                let assessment = Assessment::of_fit(&fit, reason, &holds, None, device);
                Self { assessment, fit: Some(fit), is_damaged: false }
            }
            Err(misfit) => Refusal::misfit(codes, &[], misfit, device).into(),
        }
    }

    /// From all of the code that would go to the driver.
    fn of_whole(image: &[u8], device: &Device) -> Self {
        choose(image, device).map_or_else(Self::from, |choice| Self {
            assessment: Assessment::of_choice(&choice, device),
            fit: Some(choice.fit),
            is_damaged: false,
        })
    }
}

impl From<Refusal> for Outcome {
    fn from(refusal: Refusal) -> Self {
        Self { is_damaged: refusal.kind == RefusalKind::Damaged, assessment: refusal.into(), fit: None }
    }
}

/// A SPIR-V module that Urox would translate.
#[derive(Clone, Copy)]
pub struct Module<'a> {
    index: usize,
    stored: &'a [u8],
    pub options: &'a str,
    /// Unpacked, in bytes.
    pub size: u64,
    /// How many kernels would run from it.
    pub kernels: usize,
}

impl<'a> Module<'a> {
    pub fn code(&self) -> Cow<'a, [u8]> {
        // It has been unpacked once already, to see that it is whole.
        read::unpack::outer(self.stored).unwrap_or_default()
    }
}

/// What came of translating a module's kernels, or of compiling them too.
pub struct Trial<'a> {
    pub module: Module<'a>,
    pub failures: Vec<Failure>,
    /// Whether all its other kernels were compiled.
    pub is_compiled: bool,
}

pub struct Judgement<'a> {
    file: &'a Inventory<'a>,
    device: &'a Device,
    /// Images with equal headers share an outcome, unless reading one in full tells more.
    outcomes: Vec<Outcome>,
    outcome_of: Vec<usize>,
    /// The closest image of each kernel.
    best: Vec<usize>,
}

impl<'a> Judgement<'a> {
    /// Reads in full every image that the device could be given.
    pub fn new(file: &'a Inventory<'a>, device: &'a Device) -> Self {
        let (mut outcomes, mut outcome_of) = (Vec::new(), vec![0; file.images.len()]);
        for (codes, alike) in group(file.summaries.iter().map(|summary| &summary.codes).zip(0..)) {
            let shared = outcomes.len();
            outcomes.push(match codes {
                _ if file.is_bare => Outcome::of_whole(file.images[0].bytes, device),
                Ok(codes) => Outcome::of(&codes.iter().collect::<Vec<_>>(), device),
                Err(flaw) => Refusal::unreadable(flaw.clone(), device).into(),
            });
            let is_read = !file.is_bare
                && !matches!(codes.as_deref(), Ok([Code::Spirv { .. }]))
                && outcomes[shared].assessment.verdict.runs();
            for at in alike {
                let whole = is_read.then(|| Outcome::of_whole(file.images[at].bytes, device));
                let worse = whole.filter(|whole| whole.assessment.verdict == Verdict::No);
                outcome_of[at] = if worse.is_some() { outcomes.len() } else { shared };
                outcomes.extend(worse);
            }
        }
        let mut judgement = Self { file, device, outcomes, outcome_of, best: Vec::new() };
        let rank = |&at: &usize| {
            let Outcome { assessment, fit, is_damaged } = judgement.outcome(at);
            (assessment.verdict, fit.as_ref().map(rules::Fit::rank), *is_damaged)
        };
        let best = file.kernels.iter().filter_map(|kernel| kernel.images.iter().copied().max_by_key(rank)).collect();
        judgement.best = best;
        judgement
    }

    fn outcome(&self, image: usize) -> &Outcome {
        &self.outcomes[self.outcome_of[image]]
    }

    fn runs(&self, image: usize) -> bool {
        self.outcome(image).assessment.verdict.runs()
    }

    /// The modules to try, in sets that ask the same of a device: a sub-group size, matrices, aspects or ESIMD.
    /// There are none unless the device runs SPIR-V through Urox's translator.
    pub fn modules(&self) -> Vec<Vec<Module<'a>>> {
        let used =
            group(self.best.iter().filter(|&&at| self.device.target.translates() && self.runs(at)).map(|&at| (at, ())));
        let by_demands = used.into_iter().map(|(index, kernels)| {
            let demands = self.file.images[index].properties.iter().filter(|it| match it.set {
                b"SYCL/device requirements" => !it.name.starts_with(b"reqd_work_group_size"),
                _ => it.name == b"isEsimdImage",
            });
            (Vec::from_iter(demands), self.module(index, kernels.len()))
        });
        group(by_demands).into_iter().map(|(_, modules)| modules).collect()
    }

    /// The modules that hold only device functions, which libsycl links into those that call them.
    pub fn function_modules(&self) -> Vec<Module<'a>> {
        let is_wanted =
            |&(at, image): &(usize, &Embedded)| image.exports() && image.kernels.is_empty() && self.runs(at);
        self.file.images.iter().enumerate().filter(is_wanted).map(|(index, _)| self.module(index, 0)).collect()
    }

    fn module(&self, index: usize, kernels: usize) -> Module<'a> {
        let (Embedded { bytes, options, .. }, size) = (&self.file.images[index], self.file.summaries[index].size);
        Module { index, stored: bytes, options, size, kernels }
    }

    /// `trials` are of any of [`Self::modules`]. A module may have been translated in one, and compiled in a later one.
    pub fn tally(&self, trials: &[Trial]) -> Tally {
        let tried: HashMap<_, _> = trials.iter().map(|trial| (trial.module.index, trial)).collect();
        let failures = trials.iter().flat_map(|trial| trial.failures.iter().map(|it| (trial.module.index, it)));
        let failures: HashMap<_, _> = failures.map(|(image, it)| ((image, it.kernel.as_deref()), it)).collect();
        let (mut running, mut blocked, mut obstacles) = (Vec::new(), Vec::new(), HashMap::new());
        for (kernel, &image) in self.file.kernels.iter().zip(&self.best) {
            let failure = [Some(&*kernel.name), None].into_iter().find_map(|name| failures.get(&(image, name)));
            if let Some(failure) = failure {
                blocked.push((Obstacle::from(*failure), kernel.name.to_string()));
            } else if self.outcome(image).assessment.verdict == Verdict::No {
                // It follows from the outcomes of the kernel's images, which thousands of kernels share.
                let outcomes: Vec<_> = kernel.images.iter().map(|&at| self.outcome_of[at]).collect();
                let obstacle = obstacles.entry(outcomes).or_insert_with(|| self.obstacle(&kernel.images, image));
                blocked.push((obstacle.clone(), kernel.name.to_string()));
            } else {
                running.push(image);
            }
        }
        let count = |is_left: fn(Option<&&Trial>) -> bool| {
            running.iter().filter(|image| self.device.target.translates() && is_left(tried.get(image))).count()
        };
        let uncompiled = count(|trial| trial.is_none_or(|trial| !trial.is_compiled));
        let mut obstacles = group(blocked.into_iter());
        obstacles.sort_by_key(|(obstacle, kernels)| (obstacle.kind, std::cmp::Reverse(kernels.len())));
        Tally {
            runnable: running.len(),
            untranslated: count(|trial| trial.is_none()),
            uncompiled,
            of_runnable: self.least_sure(&running, self.device.target.translates() && uncompiled == 0),
            obstacles,
        }
    }

    /// Why a kernel with these images cannot run from the `best` of them.
    fn obstacle(&self, images: &[usize], best: usize) -> Obstacle {
        let (outcome, summaries) = (self.outcome(best), &self.file.summaries);
        let kind = match (summaries[best].codes.as_deref(), &self.device.target) {
            _ if outcome.is_damaged => ObstacleKind::Damage,
            (Ok([Code::Spirv { needs, .. }]), Target::Spirv(device))
                if device.newest_spirv.is_some() && !needs.missing_from(device.aspects).is_empty() =>
            {
                ObstacleKind::MissingAspect
            }
            _ => ObstacleKind::Code,
        };
        // Where none fits, the reason speaks of all of them.
        let codes: Vec<_> = images.iter().flat_map(|&at| summaries[at].codes.iter().flatten()).collect();
        let of_all = (outcome.fit.is_none() && !outcome.is_damaged && images.len() > 1)
            .then(|| Outcome::of(&codes, self.device).assessment)
            .filter(|assessment| assessment.verdict == Verdict::No);
        let Assessment { reason, fix, .. } = of_all.unwrap_or_else(|| outcome.assessment.clone());
        Obstacle { kind, reason, fix }
    }

    fn least_sure(&self, running: &[usize], are_compiled: bool) -> Option<Assessment> {
        let least = running.iter().map(|&at| &self.outcome(at).assessment).min_by_key(|it| it.verdict)?;
        Some(if are_compiled {
            let reason = format!("Urox translates the SPIR-V for {}, and libnvvm compiles it.", self.device.called());
            Assessment { verdict: Verdict::Yes, reason, fix: None }
        } else if self.may_get_worse() {
            Assessment {
                verdict: Verdict::Likely,
                reason: format!(
                    "{} But the SYCL runtime may pass another NVIDIA image, which neither runs nor can be swapped for it.",
                    least.reason
                ),
                fix: Some(fix(self.device, None)),
            }
        } else {
            least.clone()
        })
    }

    /// On CUDA the adapter gets an arbitrary image, and can swap it only for one with the same interface.
    fn may_get_worse(&self) -> bool {
        let (images, kernels) = (&self.file.images, self.file.kernels.iter().zip(&self.best));
        let rivals = kernels.flat_map(|(kernel, &best)| kernel.images.iter().map(move |&rival| (rival, best)));
        let is_failing = |&(rival, best): &(usize, usize)| {
            images[rival].triple == images[best].triple && self.runs(best) && !self.runs(rival)
        };
        let differ = |(rival, best): (usize, usize)| images[rival].interface() != images[best].interface();
        // Many kernels can share one pair of images, which is compared only once.
        matches!(self.device.target, Target::Cuda(_))
            && BTreeSet::from_iter(rivals.filter(is_failing)).into_iter().any(differ)
    }
}
