//! How the images of a program add up on one device.

use std::collections::{BTreeSet, HashMap};

use super::{embedded::Embedded, summary::Summary};
use crate::{
    Assessment, Device, Refusal, Target, Verdict, assess,
    choose::reason,
    code::{Code, describe},
    refusal::fix,
    rules,
};

/// Translating a byte of SPIR-V takes about as long as reading this many.
const TRANSLATION_COST: u64 = 8;

/// The values with equal keys, in the order in which the keys first come.
pub fn group<K: Eq + std::hash::Hash>(pairs: impl Iterator<Item = (K, usize)>) -> Vec<Vec<usize>> {
    let (mut places, mut groups) = (HashMap::new(), Vec::<Vec<usize>>::new());
    for (key, value) in pairs {
        let place = *places.entry(key).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(value);
    }
    groups
}

#[derive(Clone)]
struct Outcome {
    assessment: Assessment,
    /// None where no code is worth handing to the driver.
    fit: Option<rules::Fit>,
}

impl Outcome {
    fn of(codes: &[&Code], device: &Device) -> Self {
        match rules::closest(codes.iter().copied(), false, &device.target) {
            Ok((at, fit)) => {
                let (reason, holds) = (reason(codes[at], &fit, device), describe(codes.iter().copied()));
                Self { assessment: Assessment::of_fit(&fit, reason, &holds, None, device), fit: Some(fit) }
            }
            Err(misfit) => Self { assessment: Refusal::misfit(codes, &[], misfit, device).into(), fit: None },
        }
    }
}

/// The outcome of each image of a program on one device.
pub struct Judge<'a> {
    images: &'a [Embedded<'a>],
    summaries: &'a [Summary],
    device: &'a Device,
    /// Images with equal headers share an outcome, unless reading one in full tells more.
    outcomes: Vec<Outcome>,
    outcome_of: Vec<usize>,
}

impl<'a> Judge<'a> {
    pub fn new(images: &'a [Embedded], summaries: &'a [Summary], device: &'a Device, allowance: u64) -> Self {
        let mut judge = Self { images, summaries, device, outcomes: Vec::new(), outcome_of: vec![0; images.len()] };
        for alike in group(summaries.iter().map(|summary| &summary.codes).zip(0..)) {
            alike.iter().for_each(|&at| judge.outcome_of[at] = judge.outcomes.len());
            judge.outcomes.push(match &summaries[alike[0]].codes {
                Ok(codes) => Outcome::of(&codes.iter().collect::<Vec<_>>(), device),
                Err(flaw) => Outcome { assessment: Refusal::unreadable(flaw.clone(), device).into(), fit: None },
            });
        }
        judge.read_in_full(allowance);
        judge
    }

    fn read_in_full(&mut self, mut allowance: u64) {
        let mut running: Vec<_> = (0..self.images.len()).filter(|&at| self.verdict(at).runs()).collect();
        let translates = matches!(self.device.target, Target::Spirv(target) if target.translated_for.is_some());
        let cost = if translates { TRANSLATION_COST } else { 1 };
        // Reading retargeted code tells the most.
        running.sort_by_key(|&at| self.verdict(at));
        for at in running {
            let Some(left) = allowance.checked_sub(self.summaries[at].size.saturating_mul(cost)) else { continue };
            allowance = left;
            let assessment = assess(self.images[at].bytes, self.device);
            if assessment.verdict == Verdict::No || translates {
                let fit = self.outcome(at).fit.clone();
                self.outcome_of[at] = self.outcomes.len();
                self.outcomes.push(Outcome { assessment, fit });
            }
        }
    }

    fn outcome(&self, image: usize) -> &Outcome {
        &self.outcomes[self.outcome_of[image]]
    }

    fn verdict(&self, image: usize) -> Verdict {
        self.outcome(image).assessment.verdict
    }

    /// SYCL lets a program hold kernels with aspects that the device lacks, as long as it does not launch them.
    fn missing_aspects(&self, image: usize) -> Vec<&'static str> {
        match (self.summaries[image].codes.as_deref(), &self.device.target) {
            (Ok([Code::Spirv { needs, .. }]), Target::Spirv(device)) if device.newest_spirv.is_some() => {
                needs.missing_from(device.aspects)
            }
            _ => Vec::new(),
        }
    }

    /// The verdict on a set of images that must all run, each given with its number of kernels.
    pub fn combine(&self, images: Vec<(usize, usize)>) -> Assessment {
        let (optional, required): (Vec<_>, Vec<_>) =
            images.iter().partition(|&&(at, _)| !self.missing_aspects(at).is_empty());
        let count = |images: &[(usize, usize)]| images.iter().map(|&(_, kernels)| kernels).sum::<usize>();
        let worst = required.iter().map(|&(at, _)| at).min_by_key(|&at| self.verdict(at));
        let mut assessment = self.outcome(worst.unwrap_or(images[0].0)).assessment.clone();
        if assessment.verdict.runs() && !optional.is_empty() {
            let missing: BTreeSet<_> = optional.iter().flat_map(|&(at, _)| self.missing_aspects(at)).collect();
            assessment.verdict = Verdict::Likely;
            assessment.reason += &format!(
                " {} of the {} kernels need {}, which the device lacks, and cannot be launched.",
                count(&optional),
                count(&images),
                Vec::from_iter(missing).join(" or ")
            );
        }
        assessment
    }

    /// `kernels` lists, for each kernel, the images that hold it.
    pub fn overall(&self, kernels: &[Vec<usize>]) -> Assessment {
        let rank = |&at: &usize| {
            (self.verdict(at), self.outcome(at).fit.as_ref().map(rules::Fit::rank), self.summaries[at].codes.is_err())
        };
        let best: Vec<_> = kernels.iter().filter_map(|images| images.iter().copied().max_by_key(rank)).collect();
        let mut assessment = self.combine(best.iter().map(|&at| (at, 1)).collect());

        let stranded = best.iter().position(|&at| self.outcome(at).fit.is_none());
        if let Some(kernel) = stranded.filter(|&kernel| self.summaries[best[kernel]].codes.is_ok()) {
            let codes: Vec<_> =
                kernels[kernel].iter().flat_map(|&at| self.summaries[at].codes.iter().flatten()).collect();
            assessment = Outcome::of(&codes, self.device).assessment;
        } else if assessment.verdict.runs() && self.may_get_worse(kernels, &best) {
            assessment = Assessment {
                verdict: Verdict::Likely,
                reason: format!(
                    "{} But the SYCL runtime may pass another NVIDIA image, which neither runs nor can be swapped for it.",
                    assessment.reason
                ),
                fix: Some(fix(self.device, None)),
            };
        }
        let failing = best.iter().filter(|&&at| !self.verdict(at).runs()).count();
        if !assessment.verdict.runs() && failing < best.len() {
            assessment.reason += &format!(" At least {failing} of the {} kernels cannot run.", best.len());
        }
        assessment
    }

    /// On CUDA the adapter gets an arbitrary image, and can swap it only for one with the same interface.
    fn may_get_worse(&self, kernels: &[Vec<usize>], best: &[usize]) -> bool {
        let rivals =
            kernels.iter().zip(best).flat_map(|(images, &best)| images.iter().map(move |&rival| (rival, best)));
        let is_failing = |&(rival, best): &(usize, usize)| {
            self.images[rival].triple == self.images[best].triple && !self.verdict(rival).runs()
        };
        let differ = |(rival, best): (usize, usize)| self.images[rival].interface() != self.images[best].interface();
        // Many kernels can share one pair of images, which is compared only once.
        matches!(self.device.target, Target::Cuda(_))
            && BTreeSet::from_iter(rivals.filter(is_failing)).into_iter().any(differ)
    }
}
