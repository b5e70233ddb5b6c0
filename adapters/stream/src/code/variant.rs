//! The forms in which one kernel can be compiled.

use urox_core::geometry::Limits;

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
