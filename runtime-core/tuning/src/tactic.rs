//! What a form does besides using its assumptions. None of it changes a result, and only a trial tells whether it helps.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Assumptions, Place, Tunable};

/// The work-items that the hardware runs together, which no form may part.
const WARP: u32 = 32;
/// A compute unit holds too few groups to be filled by ones that are this small.
const SMALL_GROUP: u32 = WARP;
const STACKED_ITEMS: u64 = 128;
/// Groups that need more local memory than this are limited by that, and not by their number.
const STACKED_BYTES: u64 = 32 << 10;
/// About the work-items that a compute unit holds.
const UNIT_ITEMS: u64 = 2048;

/// How the hardware's blocks stand to the program's work-groups.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Grouping {
    #[default]
    Same,
    /// A block runs this many neighbours along x, one after another. A light kernel then has fewer blocks to start, and
    /// more loads under way at once.
    Rounds(u32),
    /// It runs them at the same time, stacked along z. Each has its own local memory, and its own part of a warp for barriers.
    Layers(u32),
    /// This many neighbours along x share a work-group, which is cut across its last axis. A few large work-groups would
    /// leave most compute units idle.
    Parts(u32),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tactic {
    pub grouping: Grouping,
    /// If set, inner loops that read memory are unrolled, with all the registers that leave room for this many blocks on a
    /// compute unit. A launch that is too small to fill the GPU can hide latency in no other way.
    pub unrolled_for: Option<u32>,
}

/// The last axis along which a work-group is more than one item long.
pub fn last_axis(size: [u32; 3]) -> usize {
    size.iter().rposition(|&length| length > 1).unwrap_or(0)
}

impl Grouping {
    /// What each layer's local memory is aligned to.
    pub const LAYER_ALIGNMENT: u32 = 128;

    /// The size of a block.
    #[inline]
    pub fn block(self, mut size: [u32; 3]) -> [u32; 3] {
        match self {
            Self::Layers(count) => size[2] *= count,
            Self::Parts(count) => size[last_axis(size)] /= count,
            Self::Same | Self::Rounds(_) => {}
        }
        size
    }

    /// How many blocks stand for this many work-groups along x.
    #[inline]
    pub fn blocks(self, groups: u32) -> u32 {
        match self {
            Self::Same => groups,
            Self::Rounds(count) | Self::Layers(count) => groups.div_ceil(count),
            Self::Parts(count) => groups * count,
        }
    }

    /// The local memory of a layer, which has the kernel's own variables and then what the launch asks for.
    pub fn layer_bytes(variables: u32, dynamic: u32) -> u32 {
        (variables + dynamic).next_multiple_of(Self::LAYER_ALIGNMENT)
    }
}

/// A launch whose shape is known, on a GPU.
struct Grid {
    size: [u32; 3],
    items: u64,
    row: u64,
    groups: u64,
    units: u64,
}

impl Grid {
    /// How many times over it would fill the GPU.
    fn waves(&self) -> u64 {
        self.groups.saturating_mul(self.items) / (UNIT_ITEMS * self.units)
    }

    fn layers(&self, least: u32, dynamic_local: u64) -> Option<Grouping> {
        let is_small = self.items.is_power_of_two() && (least.into()..=SMALL_GROUP.into()).contains(&self.items);
        let fits = |&count: &u64| {
            count <= self.row && self.groups / count >= 4 * self.units && dynamic_local * count <= STACKED_BYTES
        };
        let counts = [1, 2].map(|part| STACKED_ITEMS / part / self.items);
        counts.into_iter().filter(|_| is_small && self.size[2] == 1).find(fits).map(|it| Grouping::Layers(it as u32))
    }

    /// Enough must be left for the last blocks not to leave most of the GPU idle.
    fn rounds(&self) -> impl Iterator<Item = Grouping> {
        let fits = |&count: &u64| self.waves() >= 2 * count && self.row >= count;
        [4, 2, 8].into_iter().filter(fits).map(|count| Grouping::Rounds(count as u32))
    }

    fn parts(&self) -> Option<Grouping> {
        let fits = |&count: &u32| {
            self.size[last_axis(self.size)].is_multiple_of(count)
                && self.items.is_multiple_of((count * WARP).into())
                && self.groups * u64::from(count) <= 8 * self.units
        };
        (2..=WARP).rev().find(fits).map(Grouping::Parts)
    }

    /// With at least twice the registers that a full compute unit would leave.
    fn unrolled(&self, grouping: Grouping) -> Tactic {
        let parts = u64::from(grouping.blocks(1));
        let blocks = (self.groups.saturating_mul(parts).div_ceil(self.units)).min(UNIT_ITEMS / 2 * parts / self.items);
        Tactic { grouping, unrolled_for: Some(blocks.max(1) as u32) }
    }
}

impl Tactic {
    /// Those that are worth a trial, likeliest first.
    pub fn rivals(kernel: &Tunable, assumptions: &Assumptions, compute_units: u64) -> Vec<Self> {
        let exact = |place| assumptions.known(place).exact();
        let (Some(size), [Some(row), Some(y), Some(z)]) =
            (assumptions.local_size(), [0, 1, 2].map(|axis| exact(Place::group_count(axis))))
        else {
            return vec![Self::default()];
        };
        let items = size.iter().product::<u32>().max(1).into();
        let grid = Grid { size, items, row, groups: row.saturating_mul(y * z), units: compute_units.max(1) };
        let layers = kernel.least_layer.zip(exact(Place::DYNAMIC_LOCAL)).and_then(|it| grid.layers(it.0, it.1));
        let (rounds, parts) =
            (grid.rounds().filter(|_| kernel.may_take_rounds), grid.parts().filter(|_| kernel.may_part));
        let mut rivals = Vec::new();
        for grouping in layers.into_iter().chain(rounds).chain(parts).chain([Grouping::Same]) {
            let unrolls = kernel.may_unroll && matches!(grouping, Grouping::Same | Grouping::Parts(_));
            let mut both = [Some(Self { grouping, unrolled_for: None }), unrolls.then(|| grid.unrolled(grouping))];
            if grid.waves() == 0 {
                both.reverse();
            }
            rivals.extend(both.into_iter().flatten());
        }
        rivals
    }
}

impl fmt::Display for Tactic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.grouping {
            Grouping::Same => {}
            Grouping::Rounds(count) => write!(f, "; {count} groups in turn")?,
            Grouping::Layers(count) => write!(f, "; {count} groups stacked")?,
            Grouping::Parts(count) => write!(f, "; each group in {count} parts")?,
        }
        f.write_str(if self.unrolled_for.is_some() { "; loops unrolled" } else { "" })
    }
}
