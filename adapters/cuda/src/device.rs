//! What is particular to NVIDIA's GPUs in a device's description.

use cudarc::driver::sys::CUdevice_attribute::{self, *};
use urox_core::abi::*;
use urox_core::info::DeviceQuery;
use urox_core::{Answered, Result};
use urox_stream::Gpu;
use urox_stream::driver::{Api, Attribute};

use crate::driver::Cuda;

pub fn attribute(attribute: Attribute) -> CUdevice_attribute {
    match attribute {
        Attribute::MaxItems => CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
        Attribute::MaxLocalX => CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X,
        Attribute::MaxLocalY => CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y,
        Attribute::MaxLocalZ => CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z,
        Attribute::MaxGroupsX => CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X,
        Attribute::MaxGroupsY => CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y,
        Attribute::MaxGroupsZ => CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z,
        Attribute::LocalMemory => CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK,
        Attribute::LocalMemoryOnRequest => CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
        Attribute::ConstantMemory => CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY,
        Attribute::SubGroupSize => CU_DEVICE_ATTRIBUTE_WARP_SIZE,
        Attribute::RegistersPerGroup => CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK,
        Attribute::ClockKilohertz => CU_DEVICE_ATTRIBUTE_CLOCK_RATE,
        Attribute::MemoryClockKilohertz => CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE,
        Attribute::MemoryBusBits => CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH,
        Attribute::CacheBytes => CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE,
        Attribute::ComputeUnits => CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
        Attribute::Integrated => CU_DEVICE_ATTRIBUTE_INTEGRATED,
        Attribute::ErrorCorrection => CU_DEVICE_ATTRIBUTE_ECC_ENABLED,
        Attribute::ManagedMemory => CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY,
        Attribute::ConcurrentManagedAccess => CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS,
        Attribute::PageableAccess => CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS,
        Attribute::HostAtomics => CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED,
        Attribute::CooperativeLaunch => CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH,
        Attribute::VirtualMemory => CU_DEVICE_ATTRIBUTE_VIRTUAL_ADDRESS_MANAGEMENT_SUPPORTED,
        Attribute::ClusterLaunch => CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH,
        Attribute::PciDeviceId => CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID,
    }
}

pub fn compute_capability(api: &Api<Cuda>, device: i32) -> Result<(u32, u32)> {
    let read = |attribute: CUdevice_attribute| api.raw_attribute(device, attribute as i32).map(|value| value as u32);
    Ok((read(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?, read(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?))
}

pub fn info(gpu: &Gpu<Cuda>, query: DeviceQuery) -> Result<Answered> {
    use DeviceQuery::*;
    let capability = compute_capability(gpu.api, gpu.device)?;
    // PTX has had its formal memory model, and independent threads, since Volta.
    let since_volta = capability >= (7, 0);
    match query {
        Extensions(reply) => reply.send(if capability >= (5, 3) { "cl_khr_fp64 cl_khr_fp16" } else { "cl_khr_fp64" }),
        IlVersion(reply) => reply.send(""),
        Atomic64(reply) => reply.send(capability >= (6, 0)),
        AsyncBarrier(reply) => reply.send(capability >= (8, 0)),
        SubGroupIndependentForwardProgress(reply) => reply.send(since_volta),
        AtomicMemoryOrderCapabilities(reply) | AtomicFenceOrderCapabilities(reply) => reply.send(
            UR_MEMORY_ORDER_CAPABILITY_FLAG_RELAXED
                | UR_MEMORY_ORDER_CAPABILITY_FLAG_ACQUIRE
                | UR_MEMORY_ORDER_CAPABILITY_FLAG_RELEASE
                | UR_MEMORY_ORDER_CAPABILITY_FLAG_ACQ_REL
                | UR_MEMORY_ORDER_CAPABILITY_FLAG_SEQ_CST.when(since_volta),
        ),
        AtomicMemoryScopeCapabilities(reply) | AtomicFenceScopeCapabilities(reply) => reply.send(
            UR_MEMORY_SCOPE_CAPABILITY_FLAG_WORK_ITEM
                | UR_MEMORY_SCOPE_CAPABILITY_FLAG_SUB_GROUP
                | UR_MEMORY_SCOPE_CAPABILITY_FLAG_WORK_GROUP
                | UR_MEMORY_SCOPE_CAPABILITY_FLAG_DEVICE
                | UR_MEMORY_SCOPE_CAPABILITY_FLAG_SYSTEM.when(since_volta),
        ),
        other => crate::sensors::info(gpu, other),
    }
}
