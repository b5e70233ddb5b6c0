//! The vendor's driver. Calls whose signatures are the same in CUDA and HIP are in [`Calls`], and the others are behind
//! the traits that make up [`Vendor`]. A call that needs a current GPU takes a [`Bound`].

mod activity;
pub mod arrays;
mod calls;
pub(crate) mod edges;
mod event;
pub(crate) mod followers;
mod gpu;
mod launch;
pub mod memory;
mod peer;
pub(crate) mod pinned;
pub mod pool;
mod table;
mod traits;
pub(crate) mod words;

pub(crate) use activity::Stream;
pub use calls::{Api, Calls};
pub use edges::Edge;
pub(crate) use event::{LazyEvent, create_once};
pub use gpu::{Bound, Gpu};
pub use launch::KernelCall;
pub(crate) use launch::{Arguments, Dispatch, Word};
pub use libloading::Library;
pub use table::symbol;
pub use traits::{Devices, Graphs, Kernels, Runtime, Transfers, Vendor};
use urox_core::abi::*;
use urox_core::{Error, Pointer, Result};

/// A driver's stream, event, module, function, context or graph.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Handle(pub usize);

impl Handle {
    /// A list as the drivers take it, which is null when it is empty.
    pub fn list(handles: &[Self]) -> (*const Self, usize) {
        (if handles.is_empty() { std::ptr::null() } else { handles.as_ptr() }, handles.len())
    }
}

/// A driver's result code.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Status(pub i32);

/// The codes that the drivers share and that are not plain failures.
impl Status {
    pub const SUCCESS: Self = Self(0);
    pub const INVALID_VALUE: Self = Self(1);
    pub const DEINITIALIZED: Self = Self(4);
    pub const NO_DEVICE: Self = Self(100);
    pub const NOT_FOUND: Self = Self(500);
    pub const NOT_READY: Self = Self(600);
    pub const NOT_SUPPORTED: Self = Self(801);

    /// Whether a code tells of a kernel that went wrong while it ran.
    pub fn is_fault(number: i32) -> bool {
        matches!(number, 700 | 702 | 710 | 714..=719)
    }

    /// `call` is the driver's function, for the message.
    #[inline]
    pub fn check<D: Runtime>(self, call: &str) -> Result<()> {
        if self == Self::SUCCESS { Ok(()) } else { Err(self.error::<D>(call)) }
    }

    #[cold]
    pub fn error<D: Runtime>(self, call: &str) -> Error {
        D::forget_failure();
        let number = self.0;
        let error = match D::ERRORS.iter().find(|known| known.number == number) {
            Some(KnownError { name, code, meaning, .. }) => {
                Error::new(*code, format!("{meaning} ({call}: {name}, {number})"))
            }
            None => Error::new(UR_RESULT_ERROR_UNKNOWN, format!("{call} failed with {} error {number}", D::NAME)),
        };
        // Static destructors run after the driver has shut down, which is nothing to tell a user about.
        if self == Self::DEINITIALIZED { error.quiet() } else { error }.with_native(number)
    }
}

pub struct KnownError {
    pub number: i32,
    pub name: &'static str,
    pub code: ur_result_t,
    /// The cause and, where there is one, the fix.
    pub meaning: &'static str,
}

pub struct Copy2d {
    pub to: Pointer,
    pub to_pitch: usize,
    pub from: Pointer,
    pub from_pitch: usize,
    pub width: usize,
    pub height: usize,
}

/// The nodes of a graph that the two drivers describe differently.
pub enum Node<'a> {
    Launch(&'a KernelCall<'a>),
    /// The pitches of a single row are zero.
    Copy(&'a Copy2d),
    Set {
        to: Pointer,
        value: u32,
        element_size: u32,
        count: usize,
    },
}

impl Node<'_> {
    /// Repeats `word`, whose bytes are all alike unless `to` and `size` are multiples of four.
    pub(crate) fn set(to: Pointer, word: u32, size: usize) -> Self {
        match (to.address() | size) % 4 {
            0 => Self::Set { to, value: word, element_size: 4, count: size / 4 },
            _ => Self::Set { to, value: word & 0xff, element_size: 1, count: size },
        }
    }
}

/// The drivers' numbers for a function's attributes.
pub(crate) mod function_attribute {
    pub const MAX_ITEMS: i32 = 0;
    pub const STATIC_LOCAL_BYTES: i32 = 1;
    pub const PRIVATE_BYTES: i32 = 3;
    pub const REGISTERS: i32 = 4;
}

/// The device attributes that shared code reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attribute {
    MaxItems,
    MaxLocalX,
    MaxLocalY,
    MaxLocalZ,
    MaxGroupsX,
    MaxGroupsY,
    MaxGroupsZ,
    /// Work-group memory that a kernel gets without asking.
    LocalMemory,
    /// The most that it can get through [`Kernels::allow_local_memory`].
    LocalMemoryOnRequest,
    ConstantMemory,
    SubGroupSize,
    RegistersPerGroup,
    ClockKilohertz,
    MemoryClockKilohertz,
    MemoryBusBits,
    CacheBytes,
    ComputeUnits,
    Integrated,
    ErrorCorrection,
    ManagedMemory,
    ConcurrentManagedAccess,
    PageableAccess,
    HostAtomics,
    CooperativeLaunch,
    PciDeviceId,
    VirtualMemory,
    ClusterLaunch,
}
