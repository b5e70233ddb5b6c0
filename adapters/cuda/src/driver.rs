//! The CUDA driver's own calls.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::CUdevice_P2PAttribute::*;
use cudarc::driver::sys::CUmemorytype::*;
use cudarc::driver::sys::CUpointer_attribute::*;
use cudarc::driver::sys::{
    CUDA_BATCH_MEM_OP_NODE_PARAMS, CUDA_MEMCPY2D, CUDA_MEMSET_NODE_PARAMS, CUdevice_attribute, CUfunction_attribute,
    CUgraphEdgeData, CUjit_option, CUjitInputType, CUlaunchConfig, CUlimit, CUpointer_attribute,
};
use urox_core::abi::*;
use urox_core::backend::{ForeignMemory, MemoryKind, TextureSupport};
use urox_core::image::{Choice, Target};
use urox_core::info::DeviceQuery;
use urox_core::{Answered, Pointer, Result};
use urox_stream::driver::arrays::{ArrayCopy, MemoryTypes};
use urox_stream::driver::{
    Api, Attribute, Bound, Copy2d, Devices, Edge, Graphs, Handle, KernelCall, Kernels, KnownError, Library, Node,
    Runtime, Status, Transfers,
};
use urox_stream::{Driver, Gpu, Offer, Origin, Specializers, driver_table};

use crate::{cluster, device, errors, forms, graph, jit, overlap, printf};

driver_table! {
    pub struct Cuda;
    required {
        DevicePrimaryCtxRetain(*mut Handle, i32);
        DevicePrimaryCtxGetState(i32, *mut u32, *mut i32);
        CtxGetCurrent(*mut Handle);
        CtxSetCurrent(Handle);
        CtxEnablePeerAccess(Handle, u32);
        CtxDisablePeerAccess(Handle);
        MemcpyAsync(usize, usize, usize, Handle);
        Memcpy2DAsync(*const CUDA_MEMCPY2D, Handle);
        PointerGetAttributes(u32, *const CUpointer_attribute, *const *mut c_void, usize);
        FuncSetAttribute(Handle, CUfunction_attribute, i32);
        LinkCreate(u32, *const CUjit_option, *mut usize, *mut Handle);
        LinkAddData(Handle, CUjitInputType, *const c_void, usize, *const c_char, u32, *const CUjit_option, *mut usize);
        LinkComplete(Handle, *mut *const u8, *mut usize);
        LinkDestroy(Handle);
    }
    optional {
        CtxSetLimit(CUlimit, usize);
        LaunchHostFunc(Handle, extern "C" fn(usize), usize);
        FuncGetName(*mut *const c_char, Handle);
        FuncGetModule(*mut Handle, Handle);
        LaunchKernelEx(*const CUlaunchConfig, Handle, *mut *mut c_void, *mut *mut c_void);
        FuncGetParamInfo(Handle, usize, *mut usize, *mut usize);
        GraphAddKernelNode(*mut Handle, Handle, *const Handle, usize, *const KernelCall);
        GraphAddMemcpyNode(*mut Handle, Handle, *const Handle, usize, *const Memcpy3d, Handle);
        GraphAddMemsetNode(*mut Handle, Handle, *const Handle, usize, *const CUDA_MEMSET_NODE_PARAMS, Handle);
        GraphAddBatchMemOpNode(*mut Handle, Handle, *const Handle, usize, *const CUDA_BATCH_MEM_OP_NODE_PARAMS);
        GraphAddDependencies_v2(Handle, *const Handle, *const Handle, *const CUgraphEdgeData, usize);
        GraphExecKernelNodeSetParams(Handle, Handle, *const KernelCall);
    }
}

/// CUDA 11.8, which driver 520 has. An older one is still used if it has the calls, and `urox doctor` names it.
const OLDEST_DRIVER: i32 = 11080;

/// The calls that `cuda.h` maps to a second version. The graph calls keep their first, which every driver has.
const SECOND_VERSIONS: &[&str] = &[
    "DeviceTotalMem",
    "DeviceGetUuid",
    "MemGetInfo",
    "MemAlloc",
    "MemFree",
    "Memcpy2DAsync",
    "Memcpy3DAsync",
    "Array3DCreate",
    "StreamDestroy",
    "EventDestroy",
    "ModuleGetGlobal",
    "IpcOpenMemHandle",
    "LinkCreate",
    "LinkAddData",
];

pub const BUILTIN_PTX: &[u8] = include_bytes!("builtin.ptx");

/// `CUDA_MEMCPY3D`, in the form that is shared with HIP.
pub type Memcpy3d = urox_stream::driver::arrays::Memcpy3d<usize>;

pub fn check(status: Status, call: &str) -> Result<()> {
    status.check::<Cuda>(call)
}

impl Runtime for Cuda {
    const KIND: ur_backend_t = UR_BACKEND_CUDA;
    const NAME: &str = "CUDA";
    const LIBRARIES: &[&str] = &["libcuda.so.1"];
    const INSTALL_ADVICE: &str = "install NVIDIA's driver 520 or later (in a container, start it with --gpus)";
    const VISIBILITY_VARIABLE: &str = "CUDA_VISIBLE_DEVICES";
    const ERRORS: &[KnownError] = errors::ERRORS;
    const POOL_ATTRIBUTE: Option<i32> = Some(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED as i32);

    fn symbol(call: &str) -> String {
        format!("cu{call}{}", if SECOND_VERSIONS.contains(&call) { "_v2" } else { "" })
    }

    fn load(library: &Library) -> std::result::Result<Self, String> {
        Self::load(library, Self::symbol)
    }

    fn version_text(version: i32) -> String {
        format!("CUDA {}.{}", version / 1000, version % 1000 / 10)
    }
}

impl Devices for Cuda {
    const PLATFORM: &str = "NVIDIA CUDA BACKEND";
    const VENDOR: &str = "NVIDIA Corporation";
    const VENDOR_ID: u32 = 0x10de;
    const LOCAL_MEMORY_CAP: urox_core::settings::Setting<u64> = urox_core::settings::CUDA_LOCAL_MEMORY;
    const PEER_ATTRIBUTES: [i32; 2] =
        [CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED as i32, CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED as i32];

    fn attribute(attribute: Attribute) -> Option<i32> {
        Some(device::attribute(attribute) as i32)
    }

    fn target(api: &Api<Self>, device: i32) -> Result<Target> {
        let (major, minor) = device::compute_capability(api, device)?;
        Ok(Target::cuda(major, minor, Some(api.version as u32)))
    }

    fn device_info(gpu: &Gpu<Self>, query: DeviceQuery) -> Result<Answered> {
        device::info(gpu, query)
    }

    fn texture_support(gpu: &Gpu<Self>) -> Result<TextureSupport> {
        crate::textures::support(gpu)
    }

    fn exports_memory(gpu: &Gpu<Self>) -> Result<bool> {
        let attribute = CUdevice_attribute::CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED;
        Ok(gpu.api.raw_attribute(gpu.device, attribute as i32)? != 0)
    }

    fn open(&self, device: i32) -> Result<Handle> {
        let mut context = Handle::default();
        // SAFETY: the output is writable.
        check(unsafe { (self.DevicePrimaryCtxRetain)(&mut context, device) }, "cuDevicePrimaryCtxRetain")
            .map(|()| context)
    }

    fn is_untouched(&self, device: i32) -> bool {
        let (mut flags, mut is_active) = (0, 0);
        // SAFETY: the outputs are writable.
        let status = unsafe { (self.DevicePrimaryCtxGetState)(device, &mut flags, &mut is_active) };
        check(status, "cuDevicePrimaryCtxGetState").is_ok() && is_active == 0
    }

    #[inline]
    fn bind(&self, _device: i32, context: Handle) -> Result<()> {
        let mut current = Handle::default();
        // SAFETY: the output is writable, and the context is retained for good.
        unsafe {
            check((self.CtxGetCurrent)(&mut current), "cuCtxGetCurrent")?;
            if current == context { Ok(()) } else { check((self.CtxSetCurrent)(context), "cuCtxSetCurrent") }
        }
    }

    fn set_peer_access(gpu: Bound<Self>, _peer: i32, context: Handle, enabled: bool) -> Result<()> {
        // SAFETY: the context is retained for good.
        unsafe {
            match enabled {
                true => check((gpu.driver.CtxEnablePeerAccess)(context, 0), "cuCtxEnablePeerAccess"),
                false => check((gpu.driver.CtxDisablePeerAccess)(context), "cuCtxDisablePeerAccess"),
            }
        }
    }
}

impl Transfers for Cuda {
    const SMALL_WRITE: usize = 64 << 10;
    const READS_ROWS_AT_ONCE: bool = true;

    fn copy(gpu: Bound<Self>, to: Pointer, from: Pointer, size: usize, stream: Handle) -> Result<()> {
        // SAFETY: the caller of the copy vouched for both ranges.
        check(unsafe { (gpu.driver.MemcpyAsync)(to.address(), from.address(), size, stream) }, "cuMemcpyAsync")
    }

    fn copy_2d(gpu: Bound<Self>, copy: &Copy2d, stream: Handle) -> Result<()> {
        let end = |pointer: Pointer| match gpu.driver.identify(pointer) {
            Some(_) => (CU_MEMORYTYPE_UNIFIED, 0, pointer.address() as u64),
            None => (CU_MEMORYTYPE_HOST, pointer.address(), 0),
        };
        let (from, to) = (end(copy.from), end(copy.to));
        let copy = CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: from.0,
            srcHost: ptr::with_exposed_provenance(from.1),
            srcDevice: from.2,
            srcArray: ptr::null_mut(),
            srcPitch: copy.from_pitch,
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: to.0,
            dstHost: ptr::with_exposed_provenance_mut(to.1),
            dstDevice: to.2,
            dstArray: ptr::null_mut(),
            dstPitch: copy.to_pitch,
            WidthInBytes: copy.width,
            Height: copy.height,
        };
        // SAFETY: the caller of the copy vouched for both regions.
        check(unsafe { (gpu.driver.Memcpy2DAsync)(&copy, stream) }, "cuMemcpy2DAsync")
    }

    fn copy_3d(gpu: Bound<Self>, copy: &ArrayCopy, stream: Handle) -> Result<()> {
        let [host, device, array, unknown] =
            [CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_ARRAY, CU_MEMORYTYPE_UNIFIED]
                .map(|kind| kind as u32);
        gpu.copy_3d::<usize>(copy, MemoryTypes { host, device, array, unknown }, stream)
    }

    fn identify(&self, pointer: Pointer) -> Option<ForeignMemory> {
        let attributes = [
            CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
            CU_POINTER_ATTRIBUTE_IS_MANAGED,
            CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
            CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
            CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        ];
        // Each answer takes a word at most, and a shorter one fills its low end.
        let mut answers = [0usize; 5];
        let places = answers.each_mut().map(|answer| (&raw mut *answer).cast());
        // SAFETY: there is a place for each attribute.
        let status = unsafe { (self.PointerGetAttributes)(5, attributes.as_ptr(), places.as_ptr(), pointer.address()) };
        let [memory_type, is_managed, device, base, size] = answers;
        let kind = match memory_type {
            _ if status != Status::SUCCESS => return None,
            _ if is_managed != 0 => MemoryKind::Shared,
            _ if memory_type == CU_MEMORYTYPE_DEVICE as usize => MemoryKind::Device,
            _ if memory_type == CU_MEMORYTYPE_HOST as usize => MemoryKind::Host,
            _ => return None,
        };
        // SAFETY: the driver gave it.
        let start = unsafe { Pointer::from_address(base) };
        let device = (kind != MemoryKind::Host).then_some(device);
        Some(ForeignMemory { kind, base: start, size, device })
    }
}

impl Kernels for Cuda {
    const MAX_PARAMETER_BYTES: usize = 4096 - 16;
    const BUILTIN_IMAGE: Option<&[u8]> = Some(BUILTIN_PTX);

    fn compile(gpu: &Gpu<Self>, inputs: &[&Choice], options: &CStr, log: &mut String) -> Result<Option<Vec<u8>>> {
        jit::compile(gpu, inputs, options, log)
    }

    fn parameter_sizes(gpu: Bound<Self>, function: Handle) -> Option<Vec<u32>> {
        const PAST_THE_LAST: Status = Status(1);
        let (describe, mut sizes) = (gpu.driver.FuncGetParamInfo?, Vec::new());
        loop {
            let mut size = 0;
            // SAFETY: both outputs are writable.
            match unsafe { describe(function, sizes.len(), &mut 0, &mut size) } {
                Status::SUCCESS => sizes.push(size as u32),
                PAST_THE_LAST => return Some(sizes),
                _ => return None,
            }
        }
    }

    fn describe_function(gpu: Bound<Self>, function: Handle) -> Result<(CString, Option<Handle>)> {
        let (get_name, get_module) = gpu.driver.FuncGetName.zip(gpu.driver.FuncGetModule).ok_or_else(|| {
            urox_core::Error::unsupported("wrapping a CUfunction needs a driver for CUDA 12.3; wrap its module instead")
        })?;
        let (mut name, mut module) = (ptr::null(), Handle::default());
        // SAFETY: the outputs are writable, and the name is a C string that lasts as long as the function.
        unsafe {
            check(get_name(&mut name, function), "cuFuncGetName")?;
            check(get_module(&mut module, function), "cuFuncGetModule")?;
            Ok((CStr::from_ptr(name).into(), Some(module)))
        }
    }

    fn launch_in_clusters(
        gpu: Bound<Self>,
        call: &KernelCall,
        size: [u32; 3],
        cooperative: bool,
        stream: Handle,
    ) -> Result<()> {
        cluster::launch(&gpu.driver, call, size, cooperative, stream)
    }

    fn prepare_for_printf(gpu: Bound<Self>, binary: &[u8]) -> bool {
        printf::prepare(&gpu.driver, binary)
    }

    fn flush_printf(gpu: Bound<Self>, stream: Handle) -> Result<()> {
        printf::flush(&gpu.driver, stream)
    }

    fn allow_local_memory(gpu: Bound<Self>, function: Handle, bytes: usize) -> Result<()> {
        let attribute = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the function is loaded.
        check(unsafe { (gpu.driver.FuncSetAttribute)(function, attribute, bytes as i32) }, "cuFuncSetAttribute")
    }
}

impl Graphs for Cuda {
    fn shortest_graph(api: &Api<Self>, device: i32) -> Option<usize> {
        api.driver.GraphAddKernelNode.and(api.driver.GraphExecKernelNodeSetParams)?;
        // From these on, NVIDIA launches a row of nodes in constant time, which is less than one kernel takes.
        let is_cheap = api.version >= 12060 && device::compute_capability(api, device).ok()?.0 >= 8;
        Some(if is_cheap { 1 } else { 4 })
    }

    fn add_node(gpu: Bound<Self>, graph: Handle, after: &[Handle], node: Node) -> Result<Handle> {
        graph::add_node(&gpu.driver, graph, after, node)
    }

    fn overlaps_kernels(api: &Api<Self>, device: i32) -> bool {
        let sm = device::compute_capability(api, device).map_or(0, |(major, minor)| 10 * major + minor);
        api.version >= 12030 && api.driver.GraphAddDependencies_v2.is_some() && sm >= overlap::FIRST_SM
    }

    fn kernels_wait(binary: &[u8]) -> bool {
        binary.ends_with(overlap::MARK)
    }

    fn is_brief(binary: &[u8], kernel: &CStr) -> bool {
        overlap::is_marked_brief(binary, kernel.to_bytes())
    }

    fn compile_follower(gpu: &Gpu<Self>, portable: &Choice, kernel: &CStr, options: &CStr) -> Option<Vec<u8>> {
        jit::compile_follower(gpu, portable, kernel, options)
    }

    fn add_edge(gpu: Bound<Self>, graph: Handle, from: Handle, to: Handle, edge: Edge) -> Result<()> {
        graph::add_edge(&gpu.driver, graph, from, to, edge)
    }

    fn has_host_writes(api: &Api<Self>) -> bool {
        api.driver.GraphAddBatchMemOpNode.is_some()
    }

    fn add_host_write(gpu: Bound<Self>, graph: Handle, after: Handle, to: Pointer, value: u32) -> Result<()> {
        graph::add_host_write(&gpu.driver, graph, after, to, value)
    }

    fn rewrite_node(gpu: Bound<Self>, executable: Handle, node: Handle, call: &KernelCall) -> Result<()> {
        graph::rewrite_node(&gpu.driver, executable, node, call)
    }
}

impl Driver for Cuda {
    fn offer(api: &Api<Self>, problems: &mut Vec<String>) -> Offer<Self> {
        if api.version < OLDEST_DRIVER {
            let version = Self::version_text(api.version);
            problems.push(format!("the driver, for {version}, is older than Urox supports; {}", Self::INSTALL_ADVICE));
        }
        urox_spirv_platform::offer::<crate::toolchain::Nvvm>(api, problems)
    }

    fn specializers(gpu: &'static Gpu<Self>, origin: &Arc<Origin>) -> Option<Specializers> {
        Some(forms::specializers(gpu, origin))
    }
}
