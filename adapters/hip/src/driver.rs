//! The HIP runtime's own calls.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::sync::OnceLock;

use hip_sys::*;
use urox_core::abi::*;
use urox_core::backend::{ForeignMemory, MemoryKind, TextureSupport};
use urox_core::image::{Choice, Target};
use urox_core::info::DeviceQuery;
use urox_core::{Answered, Pointer, Result, ensure};
use urox_stream::driver::arrays::{ArrayCopy, MemoryTypes};
use urox_stream::driver::{
    Api, Attribute, Bound, Copy2d, Devices, Graphs, Handle, KernelCall, Kernels, KnownError, Library, Node, Runtime,
    Status, Transfers,
};
use urox_stream::{Driver, Gpu, driver_table};

use crate::{device, errors, graph, symbols};

driver_table! {
    pub struct Hip;
    required {
        GetLastError();
        GetDevicePropertiesR0600(*mut hipDeviceProp_tR0600, i32);
        GetDevice(*mut i32);
        SetDevice(i32);
        DeviceEnablePeerAccess(i32, u32);
        DeviceDisablePeerAccess(i32);
        MemcpyAsync(usize, usize, usize, hipMemcpyKind, Handle);
        Memcpy2DAsync(usize, usize, usize, usize, usize, usize, hipMemcpyKind, Handle);
        PointerGetAttributes(*mut hipPointerAttribute_t, usize);
        MemGetAddressRange(*mut usize, *mut usize, usize);
    }
    optional {
        DevicePrimaryCtxRetain(*mut Handle, i32);
        GraphAddKernelNode(*mut Handle, Handle, *const Handle, usize, *const hipKernelNodeParams);
        GraphAddMemcpyNode1D(*mut Handle, Handle, *const Handle, usize, usize, usize, usize, hipMemcpyKind);
        GraphAddMemsetNode(*mut Handle, Handle, *const Handle, usize, *const hipMemsetParams);
        GraphExecKernelNodeSetParams(Handle, Handle, *const hipKernelNodeParams);
    }
}

static TAKE_LAST_ERROR: OnceLock<unsafe extern "C" fn() -> Status> = OnceLock::new();
/// Not in the table, as it returns no status.
static NAME_FUNCTION: OnceLock<unsafe extern "C" fn(Handle) -> *const c_char> = OnceLock::new();

#[inline]
fn check(status: Status, call: &str) -> Result<()> {
    status.check::<Hip>(call)
}

impl Runtime for Hip {
    const KIND: ur_backend_t = UR_BACKEND_HIP;
    const FREE_STALLS_OTHER_THREADS: bool = false;
    const NAME: &str = "HIP";
    // ROCm does not always add its folder to the linker's search path.
    const LIBRARIES: &[&str] =
        &["libamdhip64.so.7", "libamdhip64.so.6", "/opt/rocm/lib/libamdhip64.so.7", "/opt/rocm/lib/libamdhip64.so.6"];
    const INSTALL_ADVICE: &str = "install ROCm 6 or 7, and put its lib folder on LD_LIBRARY_PATH";
    const VISIBILITY_VARIABLE: &str = "HIP_VISIBLE_DEVICES";
    const ERRORS: &[KnownError] = errors::ERRORS;
    const WAIT_LOCKS_EVENT: bool = true;

    fn rule_out() -> Option<String> {
        crate::presence::rule_out(Self::LIBRARIES)
    }

    fn symbol(call: &str) -> String {
        symbols::name(call)
    }

    fn load(library: &Library) -> std::result::Result<Self, String> {
        // SAFETY: this is the header's signature, and the library is never unloaded.
        _ = unsafe { urox_stream::driver::symbol(library, symbols::name("KernelNameRef")) }
            .map(|it| NAME_FUNCTION.set(it));
        Self::load(library, symbols::name).inspect(|hip| _ = TAKE_LAST_ERROR.set(hip.GetLastError))
    }

    fn version_text(version: i32) -> String {
        format!("HIP {}.{}.{}", version / 10_000_000, version / 100_000 % 100, version % 100_000)
    }

    fn forget_failure() {
        // SAFETY: it takes no arguments, and its library is never unloaded.
        _ = TAKE_LAST_ERROR.get().map(|take| unsafe { take() });
    }
}

impl Devices for Hip {
    const PLATFORM: &str = "AMD HIP BACKEND";
    const VENDOR: &str = "AMD Corporation";
    const VENDOR_ID: u32 = 0x1002;
    const LOCAL_MEMORY_CAP: urox_core::settings::Setting<u64> = urox_core::settings::HIP_LOCAL_MEMORY;
    const PEER_ATTRIBUTES: [i32; 2] =
        [hipDevP2PAttrAccessSupported.0 as i32, hipDevP2PAttrNativeAtomicSupported.0 as i32];

    fn attribute(attribute: Attribute) -> Option<i32> {
        device::attribute_number(attribute).map(|number| number.0 as i32)
    }

    fn target(api: &Api<Self>, device: i32) -> Result<Target> {
        let mut properties = hipDeviceProp_tR0600::default();
        // SAFETY: the output is writable.
        check(unsafe { (api.driver.GetDevicePropertiesR0600)(&mut properties, device) }, "hipGetDeviceProperties")?;
        let name = properties.gcnArchName.map(|character| character as u8);
        Ok(Target::amd(&CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy()))
    }

    fn device_info(_: &Gpu<Self>, query: DeviceQuery) -> Result<Answered> {
        device::info(query)
    }

    fn texture_support(gpu: &Gpu<Self>) -> Result<TextureSupport> {
        crate::textures::support(gpu)
    }

    /// HIP has no attribute for it. 6.3 is the oldest release whose library is known to ask ROCr for the handle.
    fn exports_memory(gpu: &Gpu<Self>) -> Result<bool> {
        Ok(gpu.api.version >= 60_300_000)
    }

    /// HIP's contexts are deprecated names for its devices, and only serve as a native handle.
    fn open(&self, device: i32) -> Result<Handle> {
        let (Some(retain), mut context) = (self.DevicePrimaryCtxRetain, Handle::default()) else {
            return Ok(Handle(0));
        };
        // SAFETY: the output is writable.
        check(unsafe { retain(&mut context, device) }, "hipDevicePrimaryCtxRetain").map(|()| context)
    }

    /// Setting the device also sets the thread's NUMA policy, which is a system call.
    #[inline]
    fn bind(&self, device: i32, _context: Handle) -> Result<()> {
        let mut current = -1;
        // SAFETY: the output is writable.
        unsafe {
            check((self.GetDevice)(&mut current), "hipGetDevice")?;
            if current == device { Ok(()) } else { check((self.SetDevice)(device), "hipSetDevice") }
        }
    }

    fn set_peer_access(gpu: Bound<Self>, peer: i32, _context: Handle, enabled: bool) -> Result<()> {
        // SAFETY: there are no pointers.
        let status = unsafe {
            if enabled {
                (gpu.driver.DeviceEnablePeerAccess)(peer, 0)
            } else {
                (gpu.driver.DeviceDisablePeerAccess)(peer)
            }
        };
        check(status, if enabled { "hipDeviceEnablePeerAccess" } else { "hipDeviceDisablePeerAccess" })
    }
}

impl Transfers for Hip {
    // More than a hint: hardware floating-point atomics work only on coarse-grained memory.
    const OWN_ADVICE: &[(ur_usm_advice_flags_t, i32)] = &[
        (UR_USM_ADVICE_FLAG_SET_NON_COHERENT_MEMORY, hipMemAdviseSetCoarseGrain.0 as i32),
        (UR_USM_ADVICE_FLAG_CLEAR_NON_COHERENT_MEMORY, hipMemAdviseUnsetCoarseGrain.0 as i32),
        (UR_USM_ADVICE_FLAG_DEFAULT, hipMemAdviseUnsetCoarseGrain.0 as i32),
    ];

    fn copy(gpu: Bound<Self>, to: Pointer, from: Pointer, size: usize, stream: Handle) -> Result<()> {
        // SAFETY: the caller of the copy vouched for both ranges.
        check(
            unsafe { (gpu.driver.MemcpyAsync)(to.address(), from.address(), size, hipMemcpyDefault, stream) },
            "hipMemcpyAsync",
        )
    }

    fn copy_2d(gpu: Bound<Self>, copy: &Copy2d, stream: Handle) -> Result<()> {
        let &Copy2d { to, to_pitch, from, from_pitch, width, height } = copy;
        // Left to find the direction itself, ROCm 6.0 adds twice the offset of a pointer into pinned or managed memory.
        let is_on_device = |pointer| gpu.driver.identify(pointer).is_some_and(|found| found.kind == MemoryKind::Device);
        let direction = match (is_on_device(from), is_on_device(to)) {
            (false, false) => hipMemcpyHostToHost,
            (false, true) => hipMemcpyHostToDevice,
            (true, false) => hipMemcpyDeviceToHost,
            (true, true) => hipMemcpyDeviceToDevice,
        };
        let (to, from) = (to.address(), from.address());
        // SAFETY: the caller of the copy vouched for both regions.
        let status =
            unsafe { (gpu.driver.Memcpy2DAsync)(to, to_pitch, from, from_pitch, width, height, direction, stream) };
        check(status, "hipMemcpy2DAsync")
    }

    fn copy_3d(gpu: Bound<Self>, copy: &ArrayCopy, stream: Handle) -> Result<()> {
        let [host, device, array] = [hipMemoryTypeHost, hipMemoryTypeDevice, hipMemoryTypeArray].map(|kind| kind.0);
        gpu.copy_3d::<()>(copy, MemoryTypes { host, device, array, unknown: host }, stream)
    }

    fn identify(&self, pointer: Pointer) -> Option<ForeignMemory> {
        let (mut found, mut base, mut size) = (hipPointerAttribute_t::default(), 0, 0);
        // SAFETY: the output is writable.
        check(unsafe { (self.PointerGetAttributes)(&mut found, pointer.address()) }, "hipPointerGetAttributes").ok()?;
        let kind = match found.type_ {
            _ if found.isManaged != 0 => MemoryKind::Shared,
            kind if kind == hipMemoryTypeDevice => MemoryKind::Device,
            kind if kind == hipMemoryTypeHost => MemoryKind::Host,
            _ => return None,
        };
        // SAFETY: both outputs are writable.
        check(unsafe { (self.MemGetAddressRange)(&mut base, &mut size, pointer.address()) }, "hipMemGetAddressRange")
            .ok()?;
        // Registered memory has a size but no base, and copies treat it rightly as ordinary memory.
        // SAFETY: the driver gave it.
        let start = unsafe { Pointer::from_address(base) };
        let device = (kind != MemoryKind::Host).then_some(found.device as usize);
        (base != 0).then_some(ForeignMemory { kind, base: start, size, device })
    }
}

impl Kernels for Hip {
    const MAX_PARAMETER_BYTES: usize = 4096 - 16;
    // A dispatch packet holds the range in work-items, in 32 bits.
    const MAX_RANGE: usize = u32::MAX as usize;

    fn compile(_: &Gpu<Self>, inputs: &[&Choice], _: &CStr, _: &mut String) -> Result<Option<Vec<u8>>> {
        ensure!(
            inputs.len() == 1,
            UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
            "AMD code objects cannot be linked at run time; link their sources into one executable or library"
        );
        Ok(None)
    }

    fn describe_function(_: Bound<Self>, function: Handle) -> Result<(CString, Option<Handle>)> {
        // SAFETY: the caller vouched for the function, whose name is null or a C string that lasts as long as it does.
        unsafe {
            let name = NAME_FUNCTION.get().map_or(std::ptr::null(), |name| name(function));
            ensure!(!name.is_null(), UR_RESULT_ERROR_INVALID_KERNEL, "HIP cannot name the native kernel");
            Ok((CStr::from_ptr(name).into(), None))
        }
    }
}

impl Graphs for Hip {
    // That is also why runs of launches are not batched as graphs here.
    const KEEPS_REWRITTEN_ARGUMENTS: bool = true;

    fn add_node(gpu: Bound<Self>, graph: Handle, after: &[Handle], node: Node) -> Result<Handle> {
        graph::add_node(&gpu.driver, graph, after, node)
    }

    fn rewrite_node(gpu: Bound<Self>, executable: Handle, node: Handle, call: &KernelCall) -> Result<()> {
        graph::rewrite_node(&gpu.driver, executable, node, call)
    }
}

impl Driver for Hip {}
