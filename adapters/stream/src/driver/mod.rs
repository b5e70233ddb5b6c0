//! What differs between CUDA and HIP. Calls whose signatures are the same in both are in [`Calls`].

pub mod arrays;
mod calls;
pub mod memory;
mod table;

use std::ffi::{CStr, CString, c_void};

pub use calls::{Api, Calls};
pub use libloading::Library;
pub use table::symbol;
use urox_core::abi::*;
use urox_core::backend::{ForeignMemory, TextureSupport};
use urox_core::image::{Choice, Target};
use urox_core::info::DeviceQuery;
use urox_core::{Answered, Error, Pointer, Result};

use crate::{Gpu, Offer};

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
    pub fn check<D: Driver>(self, call: &str) -> Result<()> {
        if self == Self::SUCCESS { Ok(()) } else { Err(self.error::<D>(call)) }
    }

    #[cold]
    pub fn error<D: Driver>(self, call: &str) -> Error {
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

/// A launch as the driver takes it. The layout is the start of CUDA's kernel node parameters.
#[repr(C)]
pub struct KernelCall {
    pub function: Handle,
    pub groups: [u32; 3],
    pub local: [u32; 3],
    pub local_memory: u32,
    /// A pointer to each argument's value.
    pub arguments: *mut *mut c_void,
    pub extra: *mut *mut c_void,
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
    Launch(&'a KernelCall),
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
    /// The most that it can get through [`Driver::allow_local_memory`].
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

/// Methods that take a [`Gpu`] are called with it bound to the thread, unless they say otherwise.
pub trait Driver: Sized + Send + Sync + 'static {
    const KIND: ur_backend_t;
    const NAME: &str;
    const PLATFORM: &str;
    const VENDOR: &str;
    const VENDOR_ID: u32;
    /// The names to load it by, in order.
    const LIBRARIES: &[&str];
    /// What to do when the library is missing or too old.
    const INSTALL_ADVICE: &str;
    /// The variable that hides devices from the driver.
    const VISIBILITY_VARIABLE: &str;
    /// The variable with which users cap a work-group's memory.
    const LOCAL_MEMORY_CAP: urox_core::settings::Setting<u64>;
    const ERRORS: &[KnownError];
    /// The most bytes of arguments that any kernel takes.
    const MAX_PARAMETER_BYTES: usize;
    /// The most work-items in one dimension of a launch, where the limits on groups are not enough to say.
    const MAX_RANGE: usize = usize::MAX;
    /// The driver's numbers for whether a device can reach another's memory, and whether atomics work there.
    const PEER_ATTRIBUTES: [i32; 2];
    /// Advice that only this driver takes, with its number for it.
    const OWN_ADVICE: &[(ur_usm_advice_flags_t, i32)] = &[];

    /// Whether the driver holds a lock while a free waits for the device.
    const FREE_STALLS_OTHER_THREADS: bool = true;

    /// How many bytes of ordinary memory a copy to the device takes without waiting for the stream.
    const SMALL_WRITE: usize = 0;

    /// Whether a copy from ordinary memory to an array is done with that memory when its call returns. Such a driver
    /// must also tell for itself what kind of memory an address is.
    const READS_ROWS_AT_ONCE: bool = false;

    /// Whether the driver's wait for an event blocks other threads' use of that event.
    const WAIT_LOCKS_EVENT: bool = false;

    /// Whether each [`Self::rewrite_node`] takes memory that only destroying the graph gives back.
    const KEEPS_REWRITTEN_ARGUMENTS: bool = false;

    /// Why the driver can have no GPU here, where that is quicker to tell than to load it.
    fn rule_out() -> Option<String> {
        None
    }

    /// The driver's name for a field of [`Calls`].
    fn symbol(call: &str) -> String;

    /// Resolves the driver's own calls. An error is the name of a missing one.
    fn load(library: &Library) -> std::result::Result<Self, String>;

    /// The driver's number for an attribute. One that it lacks reads as zero.
    fn attribute(attribute: Attribute) -> Option<i32>;

    /// "CUDA 12.9", from what the driver's version call gives.
    fn version_text(version: i32) -> String;

    /// Clears a failure that the driver would otherwise show to the next native library that asks for its last error.
    fn forget_failure() {}

    /// The platforms to list the GPUs on.
    fn offer(_api: &Api<Self>, _problems: &mut Vec<String>) -> Offer<Self> {
        Offer { native: true, translator: None }
    }

    /// Must not create a context.
    fn target(api: &Api<Self>, device: i32) -> Result<Target>;

    /// The queries that shared code has no answer for. The GPU is not bound.
    fn device_info(gpu: &Gpu<Self>, query: DeviceQuery) -> Result<Answered>;

    /// Takes the device's primary context, for the life of the process. Returns its native handle.
    fn open(&self, device: i32) -> Result<Handle>;

    /// Makes the device current on this thread, and leaves it so. It runs before most calls, so it must be cheap.
    fn bind(&self, device: i32, context: Handle) -> Result<()>;

    /// Lets the bound device's kernels reach the memory of `peer`, whose context this is, or stops them.
    fn set_peer_access(&self, peer: i32, context: Handle, enabled: bool) -> Result<()>;

    /// Between memory of any two kinds.
    fn copy(&self, to: Pointer, from: Pointer, size: usize, stream: Handle) -> Result<()>;

    fn copy_2d(&self, copy: &Copy2d, stream: Handle) -> Result<()>;

    /// Calls [`Api::copy_3d`] with this driver's form of the description.
    fn copy_3d(api: &Api<Self>, copy: &arrays::ArrayCopy, stream: Handle) -> Result<()>;

    /// The GPU is not bound.
    fn texture_support(gpu: &Gpu<Self>) -> Result<TextureSupport>;

    /// `None` for ordinary host memory.
    fn identify(&self, pointer: Pointer) -> Option<ForeignMemory>;

    /// Compiles and links `inputs` to a binary that the driver loads, or returns `None` if the only input is one already.
    fn compile(gpu: &Gpu<Self>, inputs: &[&Choice], options: &CStr, log: &mut String) -> Result<Option<Vec<u8>>>;

    /// The size of each of a function's parameters, where the driver tells and the image does not.
    fn parameter_sizes(&self, _function: Handle) -> Option<Vec<u32>> {
        None
    }

    /// The name of a function that the caller loaded, and its module where the driver tells.
    fn describe_function(&self, function: Handle) -> Result<(CString, Option<Handle>)>;

    /// Whether physical memory can be exported as a file descriptor. The GPU is not bound.
    fn exports_memory(gpu: &Gpu<Self>) -> Result<bool>;

    /// For a GPU that has [`Attribute::ClusterLaunch`]. `size` counts work-groups.
    fn launch_in_clusters(
        &self,
        _call: &KernelCall,
        _size: [u32; 3],
        _cooperative: bool,
        _stream: Handle,
    ) -> Result<()> {
        Err(urox_core::Error::unsupported("this driver has no cluster launches"))
    }

    /// Lets a function have more work-group memory than [`Attribute::LocalMemory`].
    fn allow_local_memory(&self, _function: Handle, _bytes: usize) -> Result<()> {
        Ok(())
    }

    /// An image with the kernels `urox_fill` and `urox_copy`, as `builtin.rs` describes them.
    ///
    /// Without one, odd patterns are filled by copies, and copies and fills are not batched.
    fn builtin_image(_gpu: &Gpu<Self>) -> Option<&'static [u8]> {
        None
    }

    /// The fewest launches that are quicker as a graph. `None` unless a graph's nodes can be rewritten while an earlier
    /// launch of it is pending, without changing that launch.
    fn shortest_chain(_api: &Api<Self>, _device: i32) -> Option<usize> {
        None
    }

    fn add_node(&self, graph: Handle, after: &[Handle], node: Node) -> Result<Handle>;

    /// A launch of the graph that is pending stays as it was.
    fn rewrite_node(&self, executable: Handle, node: Handle, call: &KernelCall) -> Result<()>;
}
