//! The forms in which one kernel can be compiled.

use urox_core::geometry::{Limits, Shape};

/// The default is the kernel as its program states it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Variant {
    pub geometry: Geometry,
    /// It uses few enough registers for the largest work-groups that the GPU has.
    pub few_registers: bool,
    /// A bit for each argument that is a null pointer. Accesses through those are dropped, as on Intel's GPUs.
    pub null_pointers: u64,
}

/// How a kernel learns of its range.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Geometry {
    /// It is launched with that range, and the offset is zero.
    #[default]
    Plain,
    /// A last parameter of three `u32` is the global offset.
    Offset,
    /// For a range that the GPU does not take. A last parameter of nine `u64` has the offset, the number of work-groups
    /// and their size. The launch has flat work-groups, and at least enough of them in any shape.
    Folded,
}

impl Geometry {
    /// What a folded launch may ask of a GPU that has these limits.
    pub fn folded_limits(device: Limits) -> Limits {
        Limits { max_local: [device.max_items; 3], max_groups: [u32::MAX as usize; 3], ..device }
    }
}

/// How `1 << n` small work-groups that are neighbours along x can run as one, unnoticed by the kernel.
#[derive(Clone, Copy, Debug)]
pub enum Packing {
    /// They are laid end to end.
    Unseen,
    /// They are stacked along z, if their size is a multiple of this. The size of dynamic local memory tells the kernel `n`.
    Stacked { multiple: u32 },
}

impl Packing {
    /// A compute unit holds too few groups to be filled by ones of up to this many items.
    const SMALL: u32 = 32;
    const PACKED: u32 = 128;

    /// Gives the launch's shape and dynamic local memory, unless there is nothing to gain.
    #[inline]
    pub fn pack(self, Shape { mut groups, mut local }: Shape, limits: &Limits) -> Option<(Shape, u32)> {
        let items: u32 = local.iter().product();
        if items > Self::SMALL {
            return None;
        }
        // Enough groups must be left to share out evenly.
        let count = groups.into_iter().fold(1, |count: u64, more| count.saturating_mul(more.into()));
        let spare = count / (4 * limits.compute_units as u64).max(1);
        let room = Self::PACKED.min(limits.max_items as u32) / items;
        let shift = spare.checked_ilog2()?.min(room.checked_ilog2()?).min(groups[0].trailing_zeros());
        let (axis, shift, told) = match self {
            Self::Unseen => (0, shift, 0),
            Self::Stacked { multiple } if local[2] == 1 && items.is_multiple_of(multiple) => {
                let shift = shift.min(limits.max_local[2].ilog2());
                (2, shift, shift)
            }
            Self::Stacked { .. } => return None,
        };
        (groups[0], local[axis]) = (groups[0] >> shift, local[axis] << shift);
        Some((Shape { groups, local }, told))
    }
}
