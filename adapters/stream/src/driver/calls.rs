//! The calls that CUDA and HIP share, wrapped. Handles and pointers given here are ones that the driver made.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_void};
use std::mem::ManuallyDrop;
use std::ptr;

use memmap2::{MmapMut, MmapOptions};
use urox_core::abi::UR_RESULT_ERROR_OUT_OF_HOST_MEMORY;
use urox_core::backend::MemoryKind;
use urox_core::{Error, Pointer, Result, retry_with_pools_emptied};

use super::arrays::{ArrayShape, Filtering, Resource};
use super::memory::{Grant, IpcBytes, Location, PhysicalProperties};
use super::pool::PoolCalls;
use super::{Attribute, Bound, Devices, Handle, KernelCall, Runtime, Status, Transfers, pinned};
use crate::host::sync::Backoff;

type Arguments = *mut *mut c_void;

crate::driver_table! {
    /// Named as in CUDA, without prefix or version.
    pub struct Calls;
    required {
        Init(u32);
        DriverGetVersion(*mut i32);
        DeviceGetCount(*mut i32);
        DeviceGet(*mut i32, i32);
        DeviceGetName(*mut c_char, i32, i32);
        DeviceGetAttribute(*mut i32, i32, i32);
        DeviceTotalMem(*mut usize, i32);
        CtxGetStreamPriorityRange(*mut i32, *mut i32);
        MemGetInfo(*mut usize, *mut usize);
        MemAlloc(*mut usize, usize);
        MemAllocManaged(*mut usize, usize, u32);
        MemHostAlloc(*mut usize, usize, u32);
        MemFree(usize);
        MemFreeHost(usize);
        MemsetD8Async(usize, u8, usize, Handle);
        MemsetD32Async(usize, u32, usize, Handle);
        StreamCreateWithPriority(*mut Handle, u32, i32);
        StreamDestroy(Handle);
        StreamQuery(Handle);
        StreamSynchronize(Handle);
        StreamWaitEvent(Handle, Handle, u32);
        EventCreate(*mut Handle, u32);
        EventDestroy(Handle);
        EventRecord(Handle, Handle);
        EventQuery(Handle);
        EventSynchronize(Handle);
        EventElapsedTime(*mut f32, Handle, Handle);
        ModuleLoadData(*mut Handle, *const c_void);
        ModuleUnload(Handle);
        ModuleGetFunction(*mut Handle, Handle, *const c_char);
        ModuleGetGlobal(*mut usize, *mut usize, Handle, *const c_char);
        FuncGetAttribute(*mut i32, i32, Handle);
        LaunchKernel(Handle, u32, u32, u32, u32, u32, u32, u32, Handle, Arguments, Arguments);
    }
    optional {
        DeviceGetUuid(*mut [u8; 16], i32);
        DeviceGetPCIBusId(*mut c_char, i32, i32);
        DeviceGetP2PAttribute(*mut i32, i32, i32, i32);
        MemPrefetchAsync(usize, usize, i32, Handle);
        MemAdvise(usize, usize, i32, i32);
        MemGetAllocationGranularity(*mut usize, *const PhysicalProperties, i32);
        MemAddressReserve(*mut usize, usize, usize, usize, u64);
        MemAddressFree(usize, usize);
        MemCreate(*mut Handle, usize, *const PhysicalProperties, u64);
        MemRelease(Handle);
        MemMap(usize, usize, usize, Handle, u64);
        MemUnmap(usize, usize);
        MemSetAccess(usize, usize, *const Grant, usize);
        MemGetAccess(*mut u64, *const Location, usize);
        MemExportToShareableHandle(*mut c_void, Handle, i32, u64);
        IpcGetMemHandle(*mut IpcBytes, usize);
        IpcOpenMemHandle(*mut usize, IpcBytes, u32);
        IpcCloseMemHandle(usize);
        LaunchCooperativeKernel(Handle, u32, u32, u32, u32, u32, u32, u32, Handle, Arguments);
        OccupancyMaxActiveBlocksPerMultiprocessor(*mut i32, Handle, i32, usize);
        ThreadExchangeStreamCaptureMode(*mut u32);
        GraphCreate(*mut Handle, u32);
        GraphDestroy(Handle);
        GraphAddEmptyNode(*mut Handle, Handle, *const Handle, usize);
        GraphAddChildGraphNode(*mut Handle, Handle, *const Handle, usize, Handle);
        GraphInstantiateWithFlags(*mut Handle, Handle, u64);
        GraphExecDestroy(Handle);
        GraphLaunch(Handle, Handle);
        Array3DCreate(*mut Handle, *const ArrayShape);
        ArrayDestroy(Handle);
        MipmappedArrayCreate(*mut Handle, *const ArrayShape, u32);
        MipmappedArrayGetLevel(*mut Handle, Handle, u32);
        MipmappedArrayDestroy(Handle);
        Memcpy3DAsync(*const c_void, Handle);
        TexObjectCreate(*mut Handle, *const Resource, *const Filtering, usize);
        TexObjectDestroy(Handle);
        SurfObjectCreate(*mut Handle, *const Resource);
        SurfObjectDestroy(Handle);
    }
}

const STREAM_NON_BLOCKING: u32 = 1;
const EVENT_DISABLE_TIMING: u32 = 2;
const ATTACH_GLOBAL: u32 = 1;
const CAPTURE_RELAXED: u32 = 2;
const HOST_PORTABLE_AND_MAPPED: u32 = 1 | 2;

/// A loaded, initialised driver.
pub struct Api<D> {
    pub calls: Calls,
    pub pool_calls: Option<PoolCalls>,
    pub driver: D,
    pub version: i32,
}

/// Makes a call and turns its status into a result. With `-> out`, that variable is passed to it and returned.
macro_rules! call {
    ($api:ident.$name:ident $(.$optional:ident)? ($($argument:expr),*) $(-> $out:ident)?) => {{
        $(let mut $out = Default::default();)?
        let function = $api.calls.$name $(.$optional(super::Api::<D>::missing(stringify!($name)))?)?;
        // SAFETY: see the top of this file.
        let status = unsafe { function($($argument),*) };
        super::Api::<D>::check(status, stringify!($name)) $(.map(|()| $out))?
    }};
}
pub(super) use call;

impl<D: Runtime> Api<D> {
    /// An error says why this backend has no devices, and what to do.
    pub(crate) fn load() -> std::result::Result<Self, String> {
        D::rule_out().map_or(Ok(()), Err)?;
        let mut reasons = Vec::new();
        // SAFETY: a vendor's driver, whose initialisers are its own business.
        let open = |name: &&str| unsafe { urox_core::library::open(name) }.map_err(|why| reasons.push(why)).ok();
        let library = D::LIBRARIES.iter().find_map(open);
        let library = library.ok_or_else(|| format!("{}; {}", reasons.join("; "), D::INSTALL_ADVICE))?;
        let library = &*ManuallyDrop::new(library);
        let lacks = |symbol| format!("the {} driver lacks {symbol}; {}", D::NAME, D::INSTALL_ADVICE);
        let (calls, driver) = (Calls::load(library, D::symbol).map_err(lacks)?, D::load(library).map_err(lacks)?);
        let pool_calls = D::POOL_ATTRIBUTE.and_then(|_| PoolCalls::load(library, D::symbol).ok());
        let api = Self { calls, pool_calls, driver, version: 0 };
        match call!(api.Init(0)).and_then(|()| call!(api.DriverGetVersion(&mut version) -> version)) {
            Ok(version) => Ok(Self { version, ..api }),
            Err(error) if error.native() == Some(Status::NO_DEVICE.0) => Err(Self::no_device()),
            Err(error) => Err(format!("the {} driver does not start: {error}", D::NAME)),
        }
    }

    pub(crate) fn no_device() -> String {
        match std::env::var(D::VISIBILITY_VARIABLE) {
            Ok(value) => format!("{}={value:?} leaves no device visible; unset it or name one", D::VISIBILITY_VARIABLE),
            Err(_) => format!("the {} driver sees no GPU; check that its kernel module is loaded", D::NAME),
        }
    }

    #[inline]
    pub(super) fn check(status: Status, call: &str) -> Result<()> {
        if status == Status::SUCCESS { Ok(()) } else { Err(status.error::<D>(&D::symbol(call))) }
    }

    pub(super) fn missing(call: &'static str) -> impl FnOnce() -> Error {
        move || Error::unsupported(format!("the driver lacks {}; {}", D::symbol(call), D::INSTALL_ADVICE))
    }

    /// Makes calls that the driver takes as unsafe during a stream capture. They have nothing to do with another
    /// library's capture, and would otherwise invalidate it.
    pub(crate) fn beside_captures<T>(&self, calls: impl FnOnce() -> T) -> T {
        let Some(exchange) = self.calls.ThreadExchangeStreamCaptureMode else { return calls() };
        let mut mode = CAPTURE_RELAXED;
        // SAFETY: the mode is writable.
        let is_exchanged = unsafe { exchange(&mut mode) } == Status::SUCCESS;
        let outcome = calls();
        // SAFETY: likewise.
        _ = (is_exchanged && mode != CAPTURE_RELAXED).then(|| unsafe { exchange(&mut mode) });
        outcome
    }

    /// Makes an object that takes memory, with the pools emptied if need be.
    pub(crate) fn make<T>(&self, mut create: impl FnMut() -> Result<T>) -> Result<T> {
        retry_with_pools_emptied(|| self.beside_captures(&mut create))
    }

    pub(crate) fn device_count(&self) -> Result<i32> {
        call!(self.DeviceGetCount(&mut count) -> count)
    }

    pub(crate) fn device(&self, ordinal: i32) -> Result<i32> {
        call!(self.DeviceGet(&mut device, ordinal) -> device)
    }

    pub(crate) fn device_name(&self, device: i32) -> Result<String> {
        let mut text = [0u8; 256];
        call!(self.DeviceGetName(text.as_mut_ptr().cast(), 255, device)).map(|()| until_nul(&text))
    }

    pub fn pci_address(&self, device: i32) -> Result<String> {
        let mut text = [0u8; 32];
        call!(self.DeviceGetPCIBusId.ok_or_else(text.as_mut_ptr().cast(), 31, device)).map(|()| until_nul(&text))
    }

    pub(crate) fn uuid(&self, device: i32) -> Result<[u8; 16]> {
        call!(self.DeviceGetUuid.ok_or_else(&mut uuid, device) -> uuid)
    }

    pub fn raw_attribute(&self, device: i32, number: i32) -> Result<i32> {
        call!(self.DeviceGetAttribute(&mut value, number, device) -> value)
    }

    pub fn attribute(&self, device: i32, attribute: Attribute) -> Result<usize>
    where
        D: Devices,
    {
        D::attribute(attribute).map_or(Ok(0), |number| self.raw_attribute(device, number)).map(|it| it as u32 as usize)
    }

    pub(crate) fn peer_flag(&self, device: i32, peer: i32, number: i32) -> Result<bool> {
        call!(self.DeviceGetP2PAttribute.ok_or_else(&mut value, number, device, peer) -> value).map(|value| value != 0)
    }

    pub(crate) fn total_memory(&self, device: i32) -> Result<usize> {
        call!(self.DeviceTotalMem(&mut bytes, device) -> bytes)
    }

    pub(crate) fn destroy_stream(&self, stream: Handle) {
        _ = call!(self.StreamDestroy(stream));
    }

    fn is_ready(status: Status, call: &str) -> Result<bool> {
        if status == Status::NOT_READY { Ok(false) } else { Self::check(status, call).map(|()| true) }
    }

    pub(crate) fn destroy_event(&self, event: Handle) {
        _ = call!(self.EventDestroy(event));
    }

    /// A pending launch of the executable still runs.
    pub(crate) fn destroy_graph(&self, graph: Handle, executable: Option<Handle>) -> Result<()> {
        if let Some(executable) = executable {
            _ = self.beside_captures(|| call!(self.GraphExecDestroy.ok_or_else(executable)));
        }
        call!(self.GraphDestroy.ok_or_else(graph))
    }
}

impl<D: Runtime> Bound<D> {
    pub(crate) fn free_memory(&self) -> Result<usize> {
        self.beside_captures(|| call!(self.MemGetInfo(&mut free, &mut 0) -> free))
    }

    pub(crate) fn allocate(&self, kind: MemoryKind, size: usize) -> Result<Pointer> {
        self.beside_captures(|| match kind {
            MemoryKind::Device => call!(self.MemAlloc(&mut address, size) -> address),
            MemoryKind::Shared => call!(self.MemAllocManaged(&mut address, size, ATTACH_GLOBAL) -> address),
            MemoryKind::Host => call!(self.MemHostAlloc(&mut address, size, HOST_PORTABLE_AND_MAPPED) -> address)
                .inspect(|&address| pinned::add(address, size)),
        })
        // SAFETY: the driver gave it.
        .map(|address| unsafe { Pointer::from_address(address) })
    }

    pub(crate) fn free(&self, kind: MemoryKind, pointer: Pointer) -> Result<()> {
        self.beside_captures(|| match kind {
            MemoryKind::Host => {
                pinned::remove(pointer.address());
                call!(self.MemFreeHost(pointer.address()))
            }
            _ => call!(self.MemFree(pointer.address())),
        })
    }

    /// Copies so few bytes that the driver is done with them on return.
    pub(crate) fn write_small(self, to: Pointer, bytes: &[u8], stream: Handle) -> Result<()>
    where
        D: Transfers,
    {
        assert!(bytes.len() <= D::SMALL_WRITE);
        // SAFETY: as just checked, the driver reads them during the call.
        D::copy(self, to, unsafe { Pointer::new(bytes.as_ptr()) }, bytes.len(), stream)
    }

    /// Repeats `word`, whose bytes are all alike unless `to` and `size` are multiples of four.
    pub(crate) fn set(&self, to: Pointer, word: u32, size: usize, stream: Handle) -> Result<()> {
        match (to.address() | size) % 4 {
            0 => call!(self.MemsetD32Async(to.address(), word, size / 4, stream)),
            _ => call!(self.MemsetD8Async(to.address(), word as u8, size, stream)),
        }
    }

    pub(crate) fn prefetch(&self, pointer: Pointer, size: usize, device: i32, stream: Handle) -> Result<()> {
        call!(self.MemPrefetchAsync.ok_or_else(pointer.address(), size, device, stream))
    }

    pub(crate) fn advise(&self, pointer: Pointer, size: usize, advice: i32, device: i32) -> Result<()> {
        call!(self.MemAdvise.ok_or_else(pointer.address(), size, advice, device))
    }

    /// The lowest and the highest.
    pub(crate) fn priorities(&self) -> Result<(i32, i32)> {
        let (mut lowest, mut highest) = (0, 0);
        call!(self.CtxGetStreamPriorityRange(&mut lowest, &mut highest)).map(|()| (lowest, highest))
    }

    pub(crate) fn create_stream(&self, joins_default: bool, priority: i32) -> Result<Handle> {
        let flags = if joins_default { 0 } else { STREAM_NON_BLOCKING };
        self.make(|| call!(self.StreamCreateWithPriority(&mut stream, flags, priority) -> stream))
    }

    pub(crate) fn stream_is_idle(&self, stream: Handle) -> Result<bool> {
        // SAFETY: see the top of this file.
        Api::<D>::is_ready(self.beside_captures(|| unsafe { (self.calls.StreamQuery)(stream) }), "StreamQuery")
    }

    pub(crate) fn finish_stream(&self, stream: Handle) -> Result<()> {
        self.beside_captures(|| call!(self.StreamSynchronize(stream)))
    }

    pub(crate) fn stream_wait(&self, stream: Handle, event: Handle) -> Result<()> {
        call!(self.StreamWaitEvent(stream, event, 0))
    }

    pub(crate) fn create_event(&self, timed: bool) -> Result<Handle> {
        self.make(|| call!(self.EventCreate(&mut event, if timed { 0 } else { EVENT_DISABLE_TIMING }) -> event))
    }

    pub(crate) fn record(&self, event: Handle, stream: Handle) -> Result<()> {
        call!(self.EventRecord(event, stream))
    }

    pub(crate) fn event_is_done(&self, event: Handle) -> Result<bool> {
        // SAFETY: see the top of this file.
        Api::<D>::is_ready(self.beside_captures(|| unsafe { (self.calls.EventQuery)(event) }), "EventQuery")
    }

    pub(crate) fn wait_for_event(&self, event: Handle) -> Result<()> {
        let mut backoff = Backoff::default();
        while D::WAIT_LOCKS_EVENT && !self.event_is_done(event)? {
            backoff.pause();
        }
        self.beside_captures(|| call!(self.EventSynchronize(event)))
    }

    pub(crate) fn elapsed_nanoseconds(&self, from: Handle, to: Handle) -> Result<u64> {
        let milliseconds: f32 = call!(self.EventElapsedTime(&mut elapsed, from, to) -> elapsed)?;
        Ok((f64::from(milliseconds) * 1e6) as u64)
    }

    /// The driver finds the length from the contents, so `binary` must have been checked to be whole.
    ///
    /// Also returns the copy that the driver was given, which HIP reads for as long as the module is loaded.
    pub(crate) fn load_module(&self, binary: &[u8]) -> Result<(Handle, MmapMut)> {
        // An image inside an executable can lie at any address, and the drivers read ELF fields in place.
        // Mapping all the pages at once spares a large one thousands of faults.
        let copy = MmapOptions::new().len(binary.len() + 1).populate().map_anon();
        let no_room = |error| Error::new(UR_RESULT_ERROR_OUT_OF_HOST_MEMORY, format!("no room for a program: {error}"));
        let mut copy = copy.map_err(no_room)?;
        copy[..binary.len()].copy_from_slice(binary);
        self.make(|| call!(self.ModuleLoadData(&mut module, copy.as_ptr().cast()) -> module))
            .map(|module| (module, copy))
    }

    pub(crate) fn unload_module(&self, module: Handle) {
        _ = self.beside_captures(|| call!(self.ModuleUnload(module)));
    }

    pub(crate) fn function(&self, module: Handle, name: &CStr) -> Result<Option<Handle>> {
        if name.is_empty() {
            return Ok(None);
        }
        if_found(self.make(|| call!(self.ModuleGetFunction(&mut function, module, name.as_ptr()) -> function)))
    }

    pub(crate) fn global(&self, module: Handle, name: &CStr) -> Result<Option<(Pointer, usize)>> {
        let mut size = 0;
        let address = if_found(call!(self.ModuleGetGlobal(&mut address, &mut size, module, name.as_ptr()) -> address))?;
        // SAFETY: the driver gave it.
        Ok(address.map(|address| (unsafe { Pointer::from_address(address) }, size)))
    }

    pub(crate) fn function_attribute(&self, function: Handle, attribute: i32) -> Result<usize> {
        call!(self.FuncGetAttribute(&mut value, attribute, function) -> value).map(|value: i32| value as usize)
    }

    pub(crate) fn groups_per_unit(&self, function: Handle, items: i32, local_memory: usize) -> Result<i32> {
        call!(self.OccupancyMaxActiveBlocksPerMultiprocessor.ok_or_else(&mut groups, function, items, local_memory) -> groups)
    }

    #[inline(always)]
    pub(crate) fn launch(&self, call: &KernelCall, cooperative: bool, stream: Handle) -> Result<()> {
        let &KernelCall { function, groups: [a, b, c], local: [x, y, z], local_memory: shared, .. } = call;
        let values = call.arguments();
        match cooperative {
            false => {
                call!(self.LaunchKernel(function, a, b, c, x, y, z, shared, stream, values, ptr::null_mut()))
            }
            true => call!(self.LaunchCooperativeKernel.ok_or_else(function, a, b, c, x, y, z, shared, stream, values)),
        }
    }

    pub(crate) fn create_graph(&self) -> Result<Handle> {
        call!(self.GraphCreate.ok_or_else(&mut graph, 0) -> graph)
    }

    pub(crate) fn add_empty_node(&self, graph: Handle, after: &[Handle]) -> Result<Handle> {
        let (after, count) = Handle::list(after);
        call!(self.GraphAddEmptyNode.ok_or_else(&mut node, graph, after, count) -> node)
    }

    pub(crate) fn add_child_node(&self, graph: Handle, after: &[Handle], child: Handle) -> Result<Handle> {
        let (after, count) = Handle::list(after);
        call!(self.GraphAddChildGraphNode.ok_or_else(&mut node, graph, after, count, child) -> node)
    }

    pub(crate) fn instantiate(&self, graph: Handle) -> Result<Handle> {
        self.make(|| call!(self.GraphInstantiateWithFlags.ok_or_else(&mut executable, graph, 0) -> executable))
    }

    pub(crate) fn launch_graph(&self, executable: Handle, stream: Handle) -> Result<()> {
        call!(self.GraphLaunch.ok_or_else(executable, stream))
    }
}

fn if_found<T>(result: Result<T>) -> Result<Option<T>> {
    result.map(Some).or_else(|error| if error.native() == Some(Status::NOT_FOUND.0) { Ok(None) } else { Err(error) })
}

fn until_nul(text: &[u8]) -> String {
    CStr::from_bytes_until_nul(text).unwrap_or_default().to_string_lossy().into_owned()
}
