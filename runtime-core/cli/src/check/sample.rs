//! The quick look at SPIR-V: all of a program's own is translated, and a sample of its libraries'.

use rayon::prelude::*;
use urox_image::Failure;
use urox_image::program::{Module, Trial};

use super::Modules;

/// Shared among all sets of modules that ask the same of a device. Each has at least one module tried.
const SAMPLE_BYTES: u64 = 8 << 20;
/// If one in this many of a set's sample fails, what they ask for is the likely cause, and all of the set is tried.
const TELLING_SHARE: usize = 4;

pub fn translate<'a>(work: &[Modules<'a>]) -> Vec<Vec<Trial<'a>>> {
    let allowance = SAMPLE_BYTES / work.iter().map(|file| file.sets.len() as u64).sum::<u64>().max(1);
    let of_file = |file: &Modules<'a>| {
        let allowance = if file.are_programs_own { u64::MAX } else { allowance.max(1) };
        file.sets.par_iter().flat_map(|set| translate_set(set.clone(), file.sm, allowance)).collect()
    };
    work.par_iter().map(of_file).collect()
}

fn translate_set(mut set: Vec<Module>, sm: u32, allowance: u64) -> Vec<Trial> {
    set.sort_by_key(|module| module.size);
    let step = set.iter().map(|module| module.size).sum::<u64>().div_ceil(allowance).max(1) as usize;
    let try_those = |are_sampled: bool| {
        let modules = set.par_iter().enumerate().filter(move |(index, _)| (index % step == 0) == are_sampled);
        modules.map(|(_, &module)| Trial { module, failures: Failure::all_in(&module.code(), sm), is_compiled: false })
    };
    let mut trials: Vec<_> = try_those(true).collect();
    if trials.iter().filter(|trial| !trial.failures.is_empty()).count() * TELLING_SHARE >= trials.len() {
        trials.par_extend(try_those(false));
    }
    trials
}
