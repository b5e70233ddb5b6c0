//! What a form does besides using its assumptions. None of it changes a result, and only a trial tells whether it helps.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Assumptions, Place, Tunable};

/// A compute unit holds too few groups to be filled by ones that are this small.
const SMALL_GROUP: u32 = 32;
const STACKED_ITEMS: u32 = 128;
/// Groups that need more local memory than this are limited by that, and not by their number.
const STACKED_BYTES: u64 = 32 << 10;
/// About the work-items that a compute unit holds.
const UNIT_ITEMS: u64 = 2048;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Tactic {
    #[default]
    Plain,
    /// This many work-groups that are neighbours along x run as one, one after another. A light kernel then has fewer groups to start, and more loads under way at once.
    Rounds(u32),
    /// They run at the same time, stacked along z. Each has its own local memory, and its own part of a warp for barriers.
    Layers(u32),
    /// Inner loops that read memory are unrolled, with all the registers that leave room for this many groups on a compute
    /// unit. A launch that is too small to fill the GPU can hide latency in no other way.
    Unrolled { resident_groups: u32 },
}

impl Tactic {
    /// What each layer's local memory is aligned to.
    pub const LAYER_ALIGNMENT: u32 = 128;

    /// The ways that are worth a trial, likeliest first.
    pub fn rivals(kernel: &Tunable, assumptions: &Assumptions, compute_units: u64) -> Vec<Self> {
        let counts = [0, 1, 2].map(|axis| assumptions.known(Place::group_count(axis)).exact());
        let (Some(size), [Some(row), Some(y), Some(z)]) = (assumptions.local_size(), counts) else {
            return vec![Self::Plain];
        };
        let (items, groups) = (size.iter().product::<u32>(), row.saturating_mul(y * z));
        let is_small = size[2] == 1 && items.is_power_of_two() && items <= SMALL_GROUP;
        let dynamic = assumptions.known(Place::DYNAMIC_LOCAL).exact();
        let may_stack = is_small && kernel.least_layer.is_some_and(|least| items >= least);
        let fits = |&count: &u32| {
            u64::from(count) <= row
                && groups / u64::from(count) >= 4 * compute_units
                && dynamic.is_some_and(|bytes| bytes * u64::from(count) <= STACKED_BYTES)
        };
        let layers =
            [1, 2].map(|part| STACKED_ITEMS / part / items.max(1)).into_iter().filter(|_| may_stack).find(fits);
        // Enough must be left for the last groups not to leave most of the GPU idle.
        let waves = groups.saturating_mul(items.into()) / (UNIT_ITEMS * compute_units.max(1));
        let rounds =
            [4, 2, 8].into_iter().filter(|&count| kernel.may_take_rounds && waves >= 2 * count && row >= count);
        let merged = layers.map(Self::Layers).into_iter().chain(rounds.map(|count| Self::Rounds(count as u32)));
        let resident_groups =
            groups.div_ceil(compute_units.max(1)).min(UNIT_ITEMS / 2 / u64::from(items.max(1))).max(1) as u32;
        let unrolled = kernel.may_unroll.then_some(Self::Unrolled { resident_groups });
        let (early, late) = if waves == 0 { (unrolled, None) } else { (None, unrolled) };
        merged.chain(early).chain([Self::Plain]).chain(late).collect()
    }

    /// How many of the program's work-groups one of the hardware's stands for.
    pub fn count(self) -> u32 {
        if let Self::Rounds(count) | Self::Layers(count) = self { count } else { 1 }
    }

    pub fn layers(self) -> u32 {
        if let Self::Layers(count) = self { count } else { 1 }
    }

    /// The local memory of a layer, which has the kernel's own variables and then what the launch asks for.
    pub fn layer_bytes(variables: u32, dynamic: u32) -> u32 {
        (variables + dynamic).next_multiple_of(Self::LAYER_ALIGNMENT)
    }
}

impl fmt::Display for Tactic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plain => Ok(()),
            Self::Rounds(count) => write!(f, "; {count} groups in turn"),
            Self::Layers(count) => write!(f, "; {count} groups stacked"),
            Self::Unrolled { .. } => write!(f, "; loops unrolled"),
        }
    }
}
