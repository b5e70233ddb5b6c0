//! Some of a kernel's launches, and the new candidates that they suggest.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use urox_tuning::{Assumptions, Candidate, Input, Kind, PARTICULAR_FORMS, Setting, Snapshot, Tunable, infer};

use super::family::Family;
use super::{Tuner, present_block};
use crate::Driver;
use crate::driver::Attribute;

/// For a kernel, over all runs.
pub(super) const MOST_FAMILIES: usize = PARTICULAR_FORMS + 2;
const MOST_SAMPLES: usize = 128;

#[derive(Default)]
pub(super) struct Samples {
    launches: Vec<Snapshot>,
    /// The start and size of the allocation at each address that they name, which may be freed before they are looked at.
    blocks: FxHashMap<u64, Option<(u64, usize)>>,
}

fn pointers<'a>(inputs: impl IntoIterator<Item = &'a Input>, launch: &Snapshot) -> impl Iterator<Item = u64> {
    let pointers = inputs.into_iter().filter(|input| matches!(input.kind, Kind::Pointer(_)));
    pointers.map(|input| launch.read(input.place)).filter(|&address| address != 0)
}

impl Samples {
    /// Each of the last `count` launches is as likely to be kept. `kernel` is there if it has been read.
    #[inline]
    pub fn offer(&mut self, launch: &Snapshot, count: u64, kernel: Option<&Tunable>) {
        let place = (FxBuildHasher.hash_one(count) >> 8) % count.max(MOST_SAMPLES as u64);
        match self.launches.len() {
            ..MOST_SAMPLES => self.launches.push(launch.clone()),
            _ if place < MOST_SAMPLES as u64 => self.launches[place as usize].clone_from(launch),
            _ => return,
        }
        // A pointer may be the end of the allocation before it.
        let addresses = pointers(kernel.iter().flat_map(|it| &it.inputs), launch).flat_map(|it| [it, it - 1]);
        self.blocks.extend(addresses.map(|address| (address, present_block(address))));
    }

    fn block(&self, address: u64) -> Option<(u64, usize)> {
        self.blocks.get(&address).copied().unwrap_or_else(|| present_block(address))
    }

    fn fit(&self, assumptions: &Assumptions, launch: &Snapshot) -> bool {
        assumptions.hold_for(launch, &|address| Some(self.block(address)?.0))
    }

    /// Those behind a family that was too particular stay, to show what the next must allow for.
    pub fn drop_served(&mut self, families: &[Family]) {
        let serving = || families.iter().filter(|family| family.is_used && !family.is_general);
        let mut launches = std::mem::take(&mut self.launches);
        launches.retain(|launch| !serving().any(|family| self.fit(&family.candidate.assumptions, launch)));
        self.launches = launches;
    }

    /// One for each kind of launch that has that `share` of the samples, as many as there is room for.
    pub fn candidates<D: Driver>(
        &self,
        tuner: &Tuner<D>,
        kernel: &Tunable,
        families: &[Family],
        share: f64,
    ) -> Vec<Candidate> {
        let earlier = families.iter().map(|family| &family.candidate.assumptions);
        let earlier: Vec<_> = earlier.filter(|it| it.are_about(&kernel.inputs)).collect();
        let (launches, least) = (Vec::from_iter(&self.launches), (share * self.launches.len() as f64) as usize);
        let found = infer(&kernel.inputs, &launches, least, &earlier, &|address| Some(self.block(address)?.0));
        let has_no_form = |launch: &Snapshot| !earlier.iter().any(|it| self.fit(it, launch));
        let is_new = |it: &Assumptions| {
            !earlier.contains(&it) && (it.shape().is_some() || self.launches.iter().any(has_no_form))
        };
        let new = found.into_iter().filter(is_new).take(MOST_FAMILIES.saturating_sub(families.len()));
        new.map(|it| Candidate::new(kernel, self.setting(tuner, &it), it)).collect()
    }

    /// The data of the kernels before and after must fit in the cache too, so half of it is too much for one.
    fn setting<D: Driver>(&self, tuner: &Tuner<D>, assumptions: &Assumptions) -> Setting {
        let launch = self.launches.iter().find(|launch| self.fit(assumptions, launch));
        let addresses = launch.into_iter().flat_map(|it| pointers(assumptions.0.iter().map(|it| &it.input), it));
        let blocks: BTreeSet<_> = addresses.filter_map(|address| self.block(address)).collect();
        let cache = tuner.gpu.api.attribute(tuner.gpu.device, Attribute::CacheBytes).unwrap_or(usize::MAX);
        let outgrows_cache = tuner.is_verifying || blocks.iter().map(|(_, size)| size).sum::<usize>() > cache / 2;
        Setting { compute_units: tuner.gpu.limits.compute_units as u64, outgrows_cache }
    }
}
