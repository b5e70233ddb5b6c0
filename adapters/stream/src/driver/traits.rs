//! What differs between CUDA and HIP, as one trait for each job.

use std::ffi::{CStr, CString};

use urox_core::abi::*;
use urox_core::backend::{ForeignMemory, TextureSupport};
use urox_core::image::{Choice, Target};
use urox_core::info::DeviceQuery;
use urox_core::settings::Setting;
use urox_core::{Answered, Error, Pointer, Result};

use super::arrays::ArrayCopy;
use super::{Api, Attribute, Bound, Copy2d, Edge, Gpu, Handle, KernelCall, KnownError, Library, Node};

/// Loading the vendor's library, and reading its errors.
pub trait Runtime: Sized + Send + Sync + 'static {
    const KIND: ur_backend_t;
    const NAME: &str;
    /// The names to load it by, in order.
    const LIBRARIES: &[&str];
    /// What to do when the library is missing or too old.
    const INSTALL_ADVICE: &str;
    /// The variable that hides devices from the driver.
    const VISIBILITY_VARIABLE: &str;
    const ERRORS: &[KnownError];
    /// Whether the driver's wait for an event blocks other threads' use of that event.
    const WAIT_LOCKS_EVENT: bool = false;
    /// Whether the driver holds a lock while a free waits for the device.
    const FREE_STALLS_OTHER_THREADS: bool = true;
    /// The number of the device attribute for [`super::pool`], if the driver's pools are to be used.
    const POOL_ATTRIBUTE: Option<i32> = None;

    /// Why the driver can have no GPU here, where that is quicker to tell than to load it.
    fn rule_out() -> Option<String> {
        None
    }

    /// The driver's name for a field of [`super::Calls`].
    fn symbol(call: &str) -> String;

    /// Resolves the driver's own calls. An error is the name of a missing one.
    fn load(library: &Library) -> std::result::Result<Self, String>;

    /// "CUDA 12.9", from what the driver's version call gives.
    fn version_text(version: i32) -> String;

    /// Clears a failure that the driver would otherwise show to the next native library that asks for its last error.
    fn forget_failure() {}
}

/// Describing and opening GPUs. Only `open` may create a driver context.
pub trait Devices: Runtime {
    const PLATFORM: &str;
    const VENDOR: &str;
    const VENDOR_ID: u32;
    /// The variable with which users cap a work-group's memory.
    const LOCAL_MEMORY_CAP: Setting<u64>;
    /// The driver's numbers for whether a device can reach another's memory, and whether atomics work there.
    const PEER_ATTRIBUTES: [i32; 2];

    /// The driver's number for an attribute. One that it lacks reads as zero.
    fn attribute(attribute: Attribute) -> Option<i32>;

    fn target(api: &Api<Self>, device: i32) -> Result<Target>;

    /// The queries that shared code has no answer for.
    fn device_info(gpu: &Gpu<Self>, query: DeviceQuery) -> Result<Answered>;

    fn texture_support(gpu: &Gpu<Self>) -> Result<TextureSupport>;

    /// Whether physical memory can be exported as a file descriptor.
    fn exports_memory(gpu: &Gpu<Self>) -> Result<bool>;

    /// Takes the device's primary context, for the life of the process. Returns its native handle.
    fn open(&self, device: i32) -> Result<Handle>;

    /// Whether it is known that nothing in the process has the device's primary context yet.
    fn is_untouched(&self, _device: i32) -> bool {
        false
    }

    /// Makes the device current on this thread, and leaves it so. It runs before most calls, so it must be cheap.
    fn bind(&self, device: i32, context: Handle) -> Result<()>;

    /// Lets the bound GPU's kernels reach the memory of `peer`, whose context this is, or stops them.
    fn set_peer_access(gpu: Bound<Self>, peer: i32, context: Handle, enabled: bool) -> Result<()>;
}

/// Copies, and telling one kind of memory from another.
pub trait Transfers: Runtime {
    /// Advice that only this driver takes, with its number for it.
    const OWN_ADVICE: &[(ur_usm_advice_flags_t, i32)] = &[];
    /// How many bytes of ordinary memory a copy to the device takes without waiting for the stream.
    const SMALL_WRITE: usize = 0;
    /// Whether a copy from ordinary memory to an array is done with that memory when its call returns. Such a driver
    /// must also tell for itself what kind of memory an address is.
    const READS_ROWS_AT_ONCE: bool = false;

    /// Between memory of any two kinds.
    fn copy(gpu: Bound<Self>, to: Pointer, from: Pointer, size: usize, stream: Handle) -> Result<()>;

    fn copy_2d(gpu: Bound<Self>, copy: &Copy2d, stream: Handle) -> Result<()>;

    /// Calls [`Bound::copy_3d`] with this driver's form of the description.
    fn copy_3d(gpu: Bound<Self>, copy: &ArrayCopy, stream: Handle) -> Result<()>;

    /// `None` for ordinary host memory.
    fn identify(&self, pointer: Pointer) -> Option<ForeignMemory>;
}

/// Compiling kernels, and the launches that not every driver has.
pub trait Kernels: Runtime {
    /// The most bytes of arguments that any kernel takes.
    const MAX_PARAMETER_BYTES: usize;
    /// The most work-items in one dimension of a launch, where the limits on groups are not enough to say.
    const MAX_RANGE: usize = usize::MAX;
    /// An image with the kernels `urox_fill` and `urox_copy`, as `code/builtin.rs` describes them.
    ///
    /// Without one, odd patterns are filled by copies, and copies and fills are not batched.
    const BUILTIN_IMAGE: Option<&[u8]> = None;

    /// Compiles and links `inputs` to a binary that the driver loads, or returns `None` if the only input is one already.
    fn compile(gpu: &Gpu<Self>, inputs: &[&Choice], options: &CStr, log: &mut String) -> Result<Option<Vec<u8>>>;

    /// The size of each of a function's parameters, where the driver tells and the image does not.
    fn parameter_sizes(_: Bound<Self>, _function: Handle) -> Option<Vec<u32>> {
        None
    }

    /// The name of a function that the caller loaded, and its module where the driver tells.
    fn describe_function(gpu: Bound<Self>, function: Handle) -> Result<(CString, Option<Handle>)>;

    /// For a GPU that has [`Attribute::ClusterLaunch`]. `size` counts work-groups.
    fn launch_in_clusters(_: Bound<Self>, _: &KernelCall, _size: [u32; 3], _cooperate: bool, _: Handle) -> Result<()> {
        Err(Error::unsupported("this driver has no cluster launches"))
    }

    /// Readies the driver for a module, if it calls `printf` and the driver drops what overflows its buffer. Says whether so.
    fn prepare_for_printf(_: Bound<Self>, _binary: &[u8]) -> bool {
        false
    }

    /// Has the driver empty that buffer when `stream` gets here, with no wait by the caller.
    fn flush_printf(_: Bound<Self>, _stream: Handle) -> Result<()> {
        Ok(())
    }

    /// Lets a function have more work-group memory than [`Attribute::LocalMemory`].
    fn allow_local_memory(_: Bound<Self>, _function: Handle, _bytes: usize) -> Result<()> {
        Ok(())
    }
}

/// The parts of a graph that the drivers describe differently.
pub trait Graphs: Runtime {
    /// Whether each [`Self::rewrite_node`] takes memory that only destroying the graph gives back.
    const KEEPS_REWRITTEN_ARGUMENTS: bool = false;

    /// The fewest launches that are quicker as a graph. `None` unless a graph's nodes can be rewritten while an earlier
    /// launch of it is pending, without changing that launch.
    fn shortest_graph(_api: &Api<Self>, _device: i32) -> Option<usize> {
        None
    }

    fn add_node(gpu: Bound<Self>, graph: Handle, after: &[Handle], node: Node) -> Result<Handle>;

    /// Whether a graph's kernel can start before the one ahead of it has ended.
    fn overlaps_kernels(_api: &Api<Self>, _device: i32) -> bool {
        false
    }

    /// Whether every kernel in a binary from [`Kernels::compile`] begins by waiting for the one ahead of it.
    fn kernels_wait(_binary: &[u8]) -> bool {
        false
    }

    /// Whether each work-group of a kernel in such a binary soon returns, whatever its arguments are.
    fn is_brief(_binary: &[u8], _kernel: &CStr) -> bool {
        false
    }

    /// A binary with only `kernel`, which begins with that wait, from the portable code beside a GPU's own binary.
    /// `None` unless it is sure to give that binary's results.
    fn compile_follower(_: &Gpu<Self>, _portable: &Choice, _kernel: &CStr, _options: &CStr) -> Option<Vec<u8>> {
        None
    }

    /// Joins two kernels, for a GPU that overlaps them. Unless the edge is ordinary, `to` must begin with that wait.
    fn add_edge(_: Bound<Self>, _graph: Handle, _from: Handle, _to: Handle, _: Edge) -> Result<()> {
        Err(Error::unsupported("this driver's kernels do not overlap"))
    }

    fn has_host_writes(_api: &Api<Self>) -> bool {
        false
    }

    /// Adds a node that writes a word of pinned memory, once the host can see all that came before. It needs no compute unit.
    fn add_host_write(_: Bound<Self>, _graph: Handle, _after: Handle, _to: Pointer, _value: u32) -> Result<()> {
        Err(Error::unsupported("this driver's graphs write no words"))
    }

    /// A launch of the graph that is pending stays as it was.
    fn rewrite_node(gpu: Bound<Self>, executable: Handle, node: Handle, call: &KernelCall) -> Result<()>;
}

/// A type that does all of the jobs.
pub trait Vendor: Devices + Transfers + Kernels + Graphs {}

impl<D: Devices + Transfers + Kernels + Graphs> Vendor for D {}
