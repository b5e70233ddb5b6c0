//! What an adapter implements.
//!
//! Everything that arrives here has been validated. Core owns each object's parents for as long as the object lives,
//! so a backend object may keep its parents' raw driver handles. Any thread may make any call.
//!
//! `native` returns the driver's handle without adding a reference. `adopt` wraps one, and destroys it on drop only if
//! `owned`. A method whose default is `UNSUPPORTED_FEATURE` is optional.

mod command;
pub mod geometry;
mod graph;
mod memory;
pub mod metadata;
mod program;
mod texture;
mod waits;

use std::ffi::CStr;

pub use command::{Argument, Command, Launch, Memory, Range};
pub use graph::{Graph, GraphNode};
pub use memory::{Access, DriverPool, Exportable, IpcHandle, Sharing, Span, VirtualMemory};
pub use program::{Build, Constant, ExecInfo, Image, Input, KeptBytes, Kernel, Program, Step};
pub(crate) use texture::{Backing, answer_about_textures, pixel_bytes};
pub use texture::{
    Pitches, Sampler, Sampling, Texture, TextureCopy, TextureEnd, TextureShape, TextureSupport, TextureUse, ViewSource,
};
use urox_abi::*;
use urox_image::Target;
pub(crate) use waits::EventList;
pub use waits::Waits;

use crate::info::{DeviceQuery, PlatformQuery};
use crate::{Answered, Error, Pointer, Result};

/// One driver's family of objects. An adapter also implements [`crate::WithBuffers`] for it.
pub trait Backend: Sized + Send + Sync + 'static {
    const KIND: ur_backend_t;
    /// Whether the driver itself keeps programs and kernels alive for pending commands. If not, core does.
    const DRIVER_RETAINS_OBJECTS: bool = false;
    /// Whether its graphs take commands and other graphs. If not, core replays a command buffer as plain commands.
    const HAS_GRAPHS: bool = false;
    /// Whether its queues have [`Queue::run_on_stream`]. A native command then has its stream only while it runs.
    const LENDS_STREAMS: bool = false;
    /// Whether a [`Context::free`] that waits keeps other threads out of the driver. Core's own threads then make none.
    const FREE_STALLS_OTHER_THREADS: bool = false;

    type Platform: Platform;
    type Device: Device;
    type Context: Context<Self>;
    type Queue: Queue<Self>;
    type Event: Event<Self>;
    type Program: Program<Self>;
    type Kernel: Kernel<Self>;
    type Texture: Texture<Self>;

    /// Called once. Whatever keeps a device from being listed goes in `problems`, with its fix, for `urox doctor`.
    fn discover(problems: &mut Vec<String>) -> Vec<(Self::Platform, Vec<Self::Device>)>;

    /// Also what the caller adds native commands to.
    fn new_graph(_context: &Self::Context, _device: &Self::Device) -> Result<Box<dyn Graph<Self>>> {
        Err(Error::unsupported("a graph on this backend has no native handle and no native commands; use a host task"))
    }

    /// Finds what it can of the faults that would make a recorded launch fail later. Its buffers are null here.
    fn check_launch(device: &Self::Device, launch: &Launch<Self>) -> Result<()> {
        graph::check_group_size(device, launch.range)
    }
}

/// A group of devices. It lasts as long as the process.
pub trait Platform: Send + Sync {
    fn info(&self, query: PlatformQuery) -> Result<Answered>;

    /// The backend to report, if not the adapter's own. Such a platform's native handles are stand-ins,
    /// like [`Device::stand_in`].
    fn poses_as(&self) -> Option<ur_backend_t> {
        None
    }

    fn native(&self) -> Result<usize> {
        Err(Error::unsupported("this backend has no native platform object"))
    }

    /// The driver's build option for a compiler option such as `-O0`.
    fn build_option(&self, _compiler_option: &str) -> &'static CStr {
        c""
    }
}

/// The facts about a device that core itself needs.
pub struct Description {
    pub name: String,
    pub kind: ur_device_type_t,
    pub target: Target,
    pub memory: u64,
    pub max_allocation: u64,
}

impl Description {
    pub fn image_device(&self) -> urox_image::Device {
        urox_image::Device { name: self.name.clone(), target: self.target.clone() }
    }
}

/// How a device is to be cut into sub-devices.
pub enum Partition {
    Equally(u32),
    ByCounts(Vec<u32>),
    ByAffinity(ur_device_affinity_domain_flags_t),
    ByComputeSlice,
}

/// A root device, which lasts as long as the process, or a part of one.
pub trait Device: Sized + Send + Sync {
    fn describe(&self) -> &Description;

    /// Core answers what `Description` holds, handles, and most optional features (`api/features.rs`).
    fn info(&self, query: DeviceQuery) -> Result<Answered>;

    fn native(&self) -> Result<usize>;

    /// On a platform that poses as another backend: a handle that the library of that backend takes.
    fn stand_in(&self) -> Option<usize> {
        None
    }

    /// In bytes, without what the pool holds. The pool asks this too, about devices on which it has memory.
    fn free_memory(&self) -> Result<u64> {
        Err(Error::unsupported_query(UR_DEVICE_INFO_GLOBAL_MEM_FREE))
    }

    /// For a backend that has `LENDS_STREAMS`. Large asynchronous allocations come from it.
    fn driver_pool(&self) -> Option<&'static dyn DriverPool> {
        None
    }

    /// The device's and the host's clock now, in nanoseconds. The first is the clock of [`Event::times`].
    fn timestamps(&self) -> Result<(u64, u64)>;

    fn partition(&self, _how: &Partition) -> Result<Vec<Self>> {
        Err(Error::unsupported("this device has no sub-devices"))
    }

    /// Whether a child of `fork` can go on using a driver that its parent has used. If not, core refuses its calls.
    fn survives_fork(&self) -> bool {
        false
    }

    /// Wraps a sub-device that the caller made through the driver. Also returns its parent, as `native` gives it.
    fn adopt_part(_native: usize) -> Option<(Self, usize)> {
        None
    }

    /// What this device's kernels can do with the device memory of another, once that is enabled.
    fn peer_access(&self, _peer: &Self) -> Result<PeerAccess> {
        Ok(PeerAccess::default())
    }

    fn set_peer_access(&self, _peer: &Self, _enabled: bool) -> Result<()> {
        Err(Error::unsupported("this device cannot reach another's memory; copy between them instead"))
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct PeerAccess {
    pub access: bool,
    pub atomics: bool,
}

/// The kinds of USM.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MemoryKind {
    Host,
    Device,
    Shared,
}

/// USM that was allocated behind Urox's back, by a native library or in another context.
pub struct ForeignMemory {
    pub kind: MemoryKind,
    pub base: Pointer,
    pub size: usize,
    /// As [`Device::native`] gives it.
    pub device: Option<usize>,
}

/// The least alignment of [`Context::allocate`].
pub const ALIGNMENT: usize = 256;

/// It may outlive the caller's context, for as long as the pool has blocks of it, unless it was adopted.
pub trait Context<B: Backend>: Sized + Send + Sync {
    fn new(devices: &[&B::Device]) -> Result<Self>;

    /// `devices` may be empty. Also returns the context's devices, as [`Device::native`] gives them.
    fn adopt(native: usize, devices: &[&B::Device], owned: bool) -> Result<(Self, Vec<usize>)>;

    fn native(&self) -> Result<usize>;

    /// One allocation from the driver; core pools them. `device` is `None` for host memory.
    fn allocate(&self, kind: MemoryKind, device: Option<&B::Device>, size: usize) -> Result<Pointer>;

    /// Called only once no command uses the memory. It may wait for all the work on the device, related or not.
    fn free(&self, kind: MemoryKind, device: Option<&B::Device>, pointer: Pointer) -> Result<()>;

    /// As [`Self::free`] with no such wait, or else it does nothing and says false. The default suits a free that has none.
    fn free_without_waiting(&self, kind: MemoryKind, device: Option<&B::Device>, pointer: Pointer) -> Result<bool> {
        self.free(kind, device, pointer).map(|()| true)
    }

    /// Asked about a pointer that core did not allocate. `None` means ordinary host memory.
    fn identify(&self, pointer: Pointer) -> Option<ForeignMemory>;

    /// Whether [`Command::Copy2d`] is native. If not, libsycl uses its own kernel.
    fn copies_2d(&self) -> bool;

    /// A hint that ordinary host memory will be copied often, until [`Self::release_import`].
    fn import(&self, _start: Pointer, _size: usize) -> Result<()> {
        Ok(())
    }

    fn release_import(&self, _start: Pointer) -> Result<()> {
        Ok(())
    }

    fn virtual_memory(&self) -> Option<&dyn VirtualMemory<B>> {
        None
    }

    fn sharing(&self) -> Option<&dyn Sharing<B>> {
        None
    }
}

/// A queue is in order unless its flags say otherwise. It may be dropped with work pending.
pub trait Queue<B: Backend>: Sized + Send + Sync {
    fn new(context: &B::Context, device: &B::Device, flags: ur_queue_flags_t) -> Result<Self>;

    /// Also returns the queue's flags, and its device as [`Device::native`] gives it.
    fn adopt(
        context: &B::Context,
        device: Option<&B::Device>,
        native: (usize, Option<i32>),
        flags: ur_queue_flags_t,
        owned: bool,
    ) -> Result<(Self, ur_queue_flags_t, usize)>;

    /// Work that the caller puts on it must follow an earlier barrier and precede a later marker.
    ///
    /// Also returns what `ur_queue_native_desc_t::pNativeData` receives, on a backend that has such a thing.
    fn native(&self) -> Result<(usize, Option<i32>)>;

    /// Returns an event if `want_event`. Borrowed data must be copied, and the work must start with no further call.
    fn enqueue(&self, command: &Command<B>, waits: Waits<B>, want_event: bool) -> Result<Option<B::Event>>;

    /// Enqueues, as one command, the work that `issue` puts on the driver's stream that it is given, with the device's
    /// context current. `issue` may block, and keeps no hold of the stream, so later commands can still be batched.
    fn run_on_stream(
        &self,
        _waits: Waits<B>,
        _want_event: bool,
        _issue: &mut dyn FnMut(usize) -> Result<()>,
    ) -> Result<Option<B::Event>> {
        Err(Error::unsupported("this backend has no streams"))
    }

    /// A [`Command::Marker`] whose event has times, even if the queue does not profile.
    fn record_time(&self, waits: Waits<B>) -> Result<B::Event>;

    fn flush(&self) -> Result<()>;

    /// Waits for all the commands so far, and reports the first of them that failed.
    fn finish(&self) -> Result<()>;

    /// Whether all the commands so far are complete. This must not wait.
    fn is_idle(&self) -> Result<bool>;

    /// In bytes, of a queue that lives on the device, where kernels fill it.
    fn size_on_device(&self) -> Result<u32> {
        Err(Error::unsupported("this backend's queues live on the host"))
    }

    /// Adds events that complete once all the work so far has, or none if that is known already. Must not block.
    ///
    /// Core asks from any thread, on any free, if a command was enqueued since it last asked or the native queue has been shared.
    fn fence(&self, events: &mut Vec<B::Event>) -> Result<()>;

    /// The caller has released the queue. Its events may keep it alive for much longer.
    fn close(&self) -> Result<()> {
        self.flush()
    }
}

/// An event may outlive its queue, and may be dropped while its command is pending.
pub trait Event<B: Backend>: Sized + Send + Sync {
    fn adopt(context: &B::Context, native: usize, owned: bool) -> Result<Self>;

    fn native(&self) -> Result<usize>;

    /// The native queue of an adopted event's command, where the driver tells.
    fn native_queue(&self) -> Result<Option<usize>> {
        Ok(None)
    }

    /// Polling must lead to progress. Prefer SUBMITTED to QUEUED, which makes libsycl flush.
    fn status(&self) -> Result<ur_event_status_t>;

    fn wait(&self) -> Result<()>;

    /// When the command began and ended, in nanoseconds of the device's clock. Called after [`Self::wait`].
    fn times(&self) -> Result<std::ops::Range<u64>>;

    /// When the command was enqueued, on the same clock. This must not wait for the command.
    fn submit_time(&self) -> Result<u64>;
}
