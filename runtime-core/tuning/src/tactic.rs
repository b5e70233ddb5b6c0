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
/// The local memory that woven work-groups may have between them.
const WOVEN_BYTES: u64 = 48 << 10;
/// Eight strands beat four only in a kernel that is short enough to have this many.
const ROOM_FOR_EIGHT: u32 = 32;

/// How the hardware's blocks stand to the program's work-groups.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Grouping {
    #[default]
    Same,
    /// Each of a block's threads runs this many neighbours at once, an instruction of each in turn. There are then fewer
    /// blocks to start, and more loads under way. Each has its own local memory.
    Woven { count: u32, axis: usize },
    /// A block has this many neighbours along x, stacked along z. Each has its own local memory, and its own part of a
    /// warp for barriers.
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
    /// Whether a launch can have its blocks start from the last, by a last argument. They then begin with the memory that a
    /// launch in the other direction has left in the cache.
    pub turns: bool,
}

/// What rivals depend on, besides the kernel and what is assumed.
#[derive(Clone, Copy)]
pub struct Setting {
    pub compute_units: u64,
    /// Whether the launch's allocations are too large to stay in the GPU's cache.
    pub outgrows_cache: bool,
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
            Self::Same | Self::Woven { .. } => {}
        }
        size
    }

    /// How many blocks stand for this many work-groups.
    #[inline]
    pub fn blocks(self, mut groups: [u32; 3]) -> [u32; 3] {
        match self {
            Self::Same => {}
            Self::Layers(count) => groups[0] = groups[0].div_ceil(count),
            Self::Woven { count, axis } => groups[axis] = groups[axis].div_ceil(count),
            Self::Parts(count) => groups[0] *= count,
        }
        groups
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
    counts: [u64; 3],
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
            count <= self.counts[0] && self.groups / count >= 4 * self.units && dynamic_local * count <= STACKED_BYTES
        };
        let counts = [1, 2].map(|part| STACKED_ITEMS / part / self.items);
        counts.into_iter().filter(|_| is_small && self.size[2] == 1).find(fits).map(|it| Grouping::Layers(it as u32))
    }

    /// A row's last block is slow if it lacks work-groups, so a row must be long or else divide evenly.
    fn woven(&self, most: u32, local_bytes: u64) -> impl Iterator<Item = Grouping> {
        let fits = move |&count: &u64| {
            let blocks = self.groups / count;
            let leaves_enough =
                blocks >= 2 * self.units && blocks.saturating_mul(self.items) >= UNIT_ITEMS / 4 * self.units;
            count <= most.into() && leaves_enough && local_bytes.saturating_mul(count) <= WOVEN_BYTES
        };
        [2, 4].into_iter().chain((most >= ROOM_FOR_EIGHT).then_some(8)).filter(fits).filter_map(|count| {
            let axis = self.counts.iter().position(|&row| row.is_multiple_of(count) || row >= 16 * count)?;
            Some(Grouping::Woven { count: count as u32, axis })
        })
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
        let parts = u64::from(grouping.blocks([1; 3])[0]);
        let blocks = (self.groups.saturating_mul(parts).div_ceil(self.units)).min(UNIT_ITEMS / 2 * parts / self.items);
        Tactic { grouping, unrolled_for: Some(blocks.max(1) as u32), turns: false }
    }
}

impl Tactic {
    /// Whether it can be used, by what the translation of its own form has found.
    pub fn suits(self, form: &Tunable) -> bool {
        !matches!(self.grouping, Grouping::Woven { count, .. } if count > form.most_strands)
    }

    /// Those that are worth a trial, likeliest first.
    pub fn rivals(kernel: &Tunable, assumptions: &Assumptions, setting: Setting) -> Vec<Self> {
        let Some((size, [x, y, z])) = assumptions.shape() else {
            return vec![Self::default()];
        };
        let items = size.iter().product::<u32>().max(1).into();
        let grid = Grid {
            size,
            items,
            counts: [x, y, z],
            groups: x.saturating_mul(y * z),
            units: setting.compute_units.max(1),
        };
        let asked = assumptions.known(Place::DYNAMIC_LOCAL).exact();
        let layers = kernel.least_layer.zip(asked).and_then(|it| grid.layers(it.0, it.1));
        let local_bytes = kernel.own_local.map_or(0, |own| own.saturating_add(asked.unwrap_or(u64::MAX)));
        let woven = grid.woven(kernel.most_strands, local_bytes);
        let parts = grid.parts().filter(|_| kernel.may_part);
        let mut rivals = Vec::new();
        for grouping in layers.into_iter().chain(woven).chain(parts).chain([Grouping::Same]) {
            let unrolls = kernel.may_unroll && matches!(grouping, Grouping::Same | Grouping::Parts(_));
            let mut both = [Some(Self { grouping, ..Self::default() }), unrolls.then(|| grid.unrolled(grouping))];
            if grid.waves() == 0 {
                both.reverse();
            }
            rivals.extend(both.into_iter().flatten());
        }
        let turns = kernel.may_reorder && setting.outgrows_cache && grid.waves() > 0;
        rivals.into_iter().map(|rival| Self { turns, ..rival }).collect()
    }
}

impl fmt::Display for Tactic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.grouping {
            Grouping::Same => {}
            Grouping::Woven { count, .. } => write!(f, "; {count} groups woven")?,
            Grouping::Layers(count) => write!(f, "; {count} groups stacked")?,
            Grouping::Parts(count) => write!(f, "; each group in {count} parts")?,
        }
        f.write_str(if self.unrolled_for.is_some() { "; loops unrolled" } else { "" })
    }
}
