//! Where blocks come from, and what a caller asks of one.

use urox_abi::*;

use super::timeline::ContextId;
use crate::backend::{ALIGNMENT, DriverPool, MemoryKind};
use crate::base::trace;
use crate::{Pointer, Result, ensure};

/// A kind of memory, and its device's place in the context (none for host memory).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    pub kind: MemoryKind,
    pub device: Option<usize>,
}

impl Location {
    pub const HOST: Self = Self { kind: MemoryKind::Host, device: None };

    pub fn new(kind: MemoryKind, device: usize) -> Self {
        Self { kind, device: (kind != MemoryKind::Host).then_some(device) }
    }
}

/// The driver's calls for one heap, as in [`crate::backend::Context`].
pub trait Allocator: Send + Sync {
    fn allocate(&self, size: usize) -> Result<Pointer>;

    fn free(&self, base: Pointer) -> Result<()>;

    fn free_without_waiting(&self, base: Pointer) -> Result<bool>;

    /// What the device has left, where the driver tells.
    fn free_memory(&self) -> Option<u64>;
}

/// One location of one context. A block is reused only within its heap.
pub struct Heap {
    pub allocator: Box<dyn Allocator>,
    /// Where its blocks are carved from, if they are not whole allocations.
    pub driver_pool: Option<&'static dyn DriverPool>,
    pub context: ContextId,
    pub location: Location,
    /// From [`super::Pool::budget`].
    pub budget: usize,
    pub max_allocation: u64,
    /// Whether its pages move to whoever touches them. Its next owner would have to wait for them to come back.
    pub migrates: bool,
    /// Its name in a trace, if one is being made.
    pub label: Option<String>,
}

impl Heap {
    pub(super) fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// Reports bytes that the program has `used` or freed, and that the driver has given (`held`) or got back.
    #[inline]
    pub(super) fn trace(&self, used: i64, held: i64) {
        self.label.as_ref().inspect(|label| trace::pool_change(label, used, held));
    }
}

/// The part of a block that the caller asked for.
#[derive(Clone, Copy)]
pub struct Allocation {
    pub location: Location,
    pub start: Pointer,
    pub size: usize,
}

/// An allocation that has been checked, with the capacity that it calls for.
#[derive(Clone, Copy)]
pub struct Request {
    pub size: usize,
    pub alignment: usize,
    /// The least that will do.
    pub needed: usize,
    /// At most an eighth more, so that similar requests share blocks.
    pub rounded: usize,
    /// Whether the block may serve another request afterwards.
    pub is_reusable: bool,
}

impl Request {
    #[inline]
    pub fn new(heap: &Heap, size: usize, alignment: usize) -> Result<Self> {
        let (limit, code) = (heap.max_allocation as usize, UR_RESULT_ERROR_INVALID_USM_SIZE);
        ensure!(size > 0, code, "an allocation cannot be empty");
        ensure!(size <= limit, code, "{size} bytes are more than one allocation can hold here, which is {limit}");
        let least = size + alignment.saturating_sub(ALIGNMENT);
        let round = |unit| least.next_multiple_of(unit).min(least.max(limit));
        let rounded = round((least.next_power_of_two() / 16).clamp(ALIGNMENT, 2 << 20));
        Ok(Self { size, alignment, needed: round(ALIGNMENT), rounded, is_reusable: true })
    }
}
