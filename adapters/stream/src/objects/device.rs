//! Finding GPUs, and answering what is asked about them.

use urox_core::abi::*;
use urox_core::backend::{self, Description, DriverPool};
use urox_core::info::{DeviceQuery, PlatformQuery};
use urox_core::{Answered, Error, Result};

use super::state::GpuState;
use crate::driver::{Api, Attribute};
use crate::{Driver, Gpu, Offer, Translator};

pub struct Platform<D: Driver> {
    api: &'static Api<D>,
    translator: Option<&'static dyn Translator<D>>,
    stand_in: Option<usize>,
}

pub struct Device<D: Driver> {
    pub gpu: &'static Gpu<D>,
    pub(crate) state: &'static GpuState<D>,
    /// On the platform that runs SPIR-V.
    pub(crate) translator: Option<&'static dyn Translator<D>>,
    pub(crate) stand_in: Option<usize>,
    description: Description,
}

/// The driver and its GPUs last as long as the process, since objects are still released from static destructors.
pub fn discover<D: Driver>(problems: &mut Vec<String>) -> Vec<(Platform<D>, Vec<Device<D>>)> {
    let Ok(api) = Api::<D>::load().map_err(|reason| problems.push(reason)) else { return Vec::new() };
    let api = &*Box::leak(Box::new(api));
    let count = api.device_count().map_err(|error| problems.push(format!("the driver cannot count its GPUs: {error}")));
    if count == Ok(0) {
        problems.push(Api::<D>::no_device());
    }
    let gpu = |ordinal| {
        let gpu = Gpu::new(api, ordinal).map_err(|error| problems.push(format!("GPU {ordinal} is left out: {error}")));
        gpu.ok().map(|gpu| &*Box::leak(Box::new(GpuState::new(Box::leak(Box::new(gpu))))))
    };
    let gpus: Vec<_> = (0..count.unwrap_or(0)).filter_map(gpu).collect();
    if gpus.is_empty() {
        return Vec::new();
    }
    let platform = |translator: Option<&'static dyn Translator<D>>| {
        let device = |&state: &&'static GpuState<D>| {
            let (gpu, own) = (state.gpu, &state.gpu.description);
            let target = translator.map_or_else(|| own.target.clone(), |translator| translator.target(gpu));
            let stand_in = translator.map(|translator| translator.stand_in(gpu));
            let description = Description { name: own.name.clone(), target, ..*own };
            Device { gpu, state, translator, stand_in, description }
        };
        let stand_in = translator.map(|translator| translator.platform_stand_in());
        (Platform { api, translator, stand_in }, gpus.iter().map(device).collect())
    };
    // The native platform goes first, so that it wins libsycl's choice where both could run the program.
    let Offer { native, translator } = D::offer(api, problems);
    native.then_some(None).into_iter().chain(translator.map(Some)).map(platform).collect()
}

impl<D: Driver> backend::Platform for Platform<D> {
    fn info(&self, query: PlatformQuery) -> Result<Answered> {
        match self.translator {
            Some(translator) => translator.platform_info(self.api, query, &|query| self.native_info(query)),
            None => self.native_info(query),
        }
    }

    /// libsycl takes the compiler's option out of a program's options, and puts this in its place.
    fn build_option(&self, compiler_option: &str) -> &'static std::ffi::CStr {
        match compiler_option {
            "-foffload-fp32-prec-div" if self.translator.is_some() => c"-cl-fp32-correctly-rounded-divide-sqrt",
            _ => c"",
        }
    }

    fn poses_as(&self) -> Option<ur_backend_t> {
        self.translator.map(|_| UR_BACKEND_OPENCL)
    }

    fn native(&self) -> Result<usize> {
        self.stand_in.ok_or_else(|| Error::unsupported(format!("{} has no platform object", D::NAME)))
    }
}

impl<D: Driver> Platform<D> {
    fn native_info(&self, query: PlatformQuery) -> Result<Answered> {
        match query {
            PlatformQuery::Name(reply) => reply.send(D::PLATFORM),
            PlatformQuery::VendorName(reply) => reply.send(D::VENDOR),
            PlatformQuery::Version(reply) => reply.send(&D::version_text(self.api.version)),
            PlatformQuery::Profile(reply) => reply.send("FULL_PROFILE"),
            PlatformQuery::Extensions(reply) => reply.send(""),
            other => other.unsupported(),
        }
    }
}

impl<D: Driver> Device<D> {
    fn native_info(&self, query: DeviceQuery) -> Result<Answered> {
        use DeviceQuery::*;
        let gpu = self.gpu;
        let limits = &gpu.limits;
        let read = |attribute| gpu.attribute(attribute);
        let has = |attribute| read(attribute).map(|value| value != 0);
        let access = UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ACCESS;
        let atomic = UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ATOMIC_ACCESS;
        let concurrent = UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_CONCURRENT_ACCESS;
        let everything = ur_device_usm_access_capability_flags_t::EVERY;
        let floating_point = UR_DEVICE_FP_CAPABILITY_FLAG_DENORM
            | UR_DEVICE_FP_CAPABILITY_FLAG_INF_NAN
            | UR_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_NEAREST
            | UR_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_ZERO
            | UR_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_INF
            | UR_DEVICE_FP_CAPABILITY_FLAG_FMA;
        match query {
            MaxWorkGroups3d(reply) => reply.send(limits.max_groups),
            MaxWorkItemSizes(reply) => reply.send(&limits.max_local),
            MaxWorkGroupSize(reply) => reply.send(limits.max_items),
            MaxWorkItemDimensions(reply) => reply.send(3),
            MaxComputeUnits(reply) | NumComputeUnits(reply) => reply.send(limits.compute_units as u32),
            MaxNumSubGroups(reply) => reply.send(limits.max_items.div_ceil(limits.sub_group) as u32),
            SubGroupSizesIntel(reply) => reply.send(&[limits.sub_group as u32]),
            MaxRegistersPerWorkGroup(reply) => reply.send(read(Attribute::RegistersPerGroup)? as u32),
            MaxParameterSize(reply) => reply.send(D::MAX_PARAMETER_BYTES),

            Vendor(reply) => reply.send(D::VENDOR),
            VendorId(reply) => reply.send(D::VENDOR_ID),
            DeviceId(reply) => reply.send(read(Attribute::PciDeviceId)? as u32),
            Uuid(reply) => reply.send(&gpu.api.uuid(gpu.device)?),
            PciAddress(reply) => reply.send(&gpu.api.pci_address(gpu.device)?),
            Profile(reply) => reply.send(D::NAME),
            DriverVersion(reply) => reply.send(&D::version_text(gpu.api.version)),
            Version(reply) | BackendRuntimeVersion(reply) => {
                reply.send(&gpu.description.target.sycl_version_string().unwrap_or_default())
            }
            MaxClockFrequency(reply) => reply.send(read(Attribute::ClockKilohertz)? as u32 / 1000),

            MemoryClockRate(reply) => reply.send(read(Attribute::MemoryClockKilohertz)? as u32 / 1000),
            MemoryBusWidth(reply) => reply.send(read(Attribute::MemoryBusBits)? as u32),
            MaxMemoryBandwidth(reply) => {
                let transfers = 2 * 1000 * read(Attribute::MemoryClockKilohertz)?;
                reply.send((transfers * read(Attribute::MemoryBusBits)? / 8) as u64)
            }
            GlobalMemCacheType(reply) => reply.send(UR_DEVICE_MEM_CACHE_TYPE_READ_WRITE_CACHE),
            GlobalMemCacheSize(reply) => reply.send(read(Attribute::CacheBytes)? as u64),
            GlobalMemCachelineSize(reply) => reply.send(128),
            MaxConstantBufferSize(reply) => reply.send(read(Attribute::ConstantMemory)? as u64),
            MaxConstantArgs(reply) => reply.send(9),
            LocalMemType(reply) => reply.send(UR_DEVICE_LOCAL_MEM_TYPE_LOCAL),
            LocalMemSize(reply) => reply.send(gpu.local_memory as u64),
            MemBaseAddrAlign(reply) => reply.send(8 * backend::ALIGNMENT as u32),
            AddressBits(reply) => reply.send(usize::BITS),
            ErrorCorrectionSupport(reply) => reply.send(has(Attribute::ErrorCorrection)?),
            HostUnifiedMemory(reply) => reply.send(has(Attribute::Integrated)?),
            UsmDeviceSupport(reply) => reply.send(everything),
            UsmHostSupport(reply) => {
                reply.send(access | atomic | concurrent | everything.when(has(Attribute::HostAtomics)?))
            }
            UsmSingleSharedSupport(reply) | UsmCrossSharedSupport(reply) => reply.send(
                (access | atomic).when(has(Attribute::ManagedMemory)?) | everything.when(gpu.migrates_on_request),
            ),
            UsmSystemSharedSupport(reply) => reply
                .send((access | concurrent | everything.when(has(Attribute::HostAtomics)?)).when(gpu.reads_pageable)),

            SingleFpConfig(reply) => {
                reply.send(floating_point | UR_DEVICE_FP_CAPABILITY_FLAG_CORRECTLY_ROUNDED_DIVIDE_SQRT)
            }
            DoubleFpConfig(reply) | HalfFpConfig(reply) => reply.send(floating_point),
            PreferredVectorWidthChar(reply)
            | PreferredVectorWidthShort(reply)
            | PreferredVectorWidthInt(reply)
            | PreferredVectorWidthLong(reply)
            | PreferredVectorWidthFloat(reply)
            | PreferredVectorWidthDouble(reply)
            | PreferredVectorWidthHalf(reply)
            | NativeVectorWidthChar(reply)
            | NativeVectorWidthShort(reply)
            | NativeVectorWidthInt(reply)
            | NativeVectorWidthLong(reply)
            | NativeVectorWidthFloat(reply)
            | NativeVectorWidthDouble(reply)
            | NativeVectorWidthHalf(reply)
            | MaxComputeQueueIndices(reply) => reply.send(1),

            QueueProperties(reply) | QueueOnHostProperties(reply) => {
                reply.send(UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE | UR_QUEUE_FLAG_PROFILING_ENABLE)
            }
            ExecutionCapabilities(reply) => reply.send(UR_DEVICE_EXEC_CAPABILITY_FLAG_KERNEL),
            KernelLaunchCapabilities(reply) => {
                let cooperates = has(Attribute::CooperativeLaunch)? && gpu.api.calls.LaunchCooperativeKernel.is_some();
                let scratch = UR_KERNEL_LAUNCH_PROPERTIES_FLAG_WORK_GROUP_MEMORY;
                let clusters = UR_KERNEL_LAUNCH_PROPERTIES_FLAG_CLUSTER_DIMENSION
                    .when(has(Attribute::ClusterLaunch).unwrap_or(false));
                reply.send(scratch | clusters | UR_KERNEL_LAUNCH_PROPERTIES_FLAG_COOPERATIVE.when(cooperates))
            }
            UsmP2pSupportExp(reply) => reply.send(true),
            VirtualMemorySupport(reply) => reply.send(gpu.api.has_virtual_memory() && has(Attribute::VirtualMemory)?),
            IpcMemorySupportExp(reply) => reply.send(gpu.api.calls.IpcOpenMemHandle.is_some()),
            MemoryExportExportableDeviceMemExp(reply) => {
                reply.send(has(Attribute::VirtualMemory)? && D::exports_memory(gpu)?)
            }
            ProfilingTimerResolution(reply) => reply.send(1000),
            PrintfBufferSize(reply) => reply.send(1 << 20),
            SupportedPartitions(reply) => reply.send(&[]),
            PartitionMaxSubDevices(reply) => reply.send(0),
            PartitionAffinityDomain(reply) => reply.send(Default::default()),
            Available(reply)
            | EndianLittle(reply)
            | CompilerAvailable(reply)
            | LinkerAvailable(reply)
            | BuildOnSubdevice(reply)
            | PreferredInteropUserSync(reply)
            | GlobalVariableSupport(reply)
            | UseNativeAssert(reply) => reply.send(true),
            ProgramSetSpecializationConstants(reply) | EsimdSupport(reply) | Bfloat16ConversionsNative(reply) => {
                reply.send(false)
            }
            other => D::device_info(gpu, other),
        }
    }
}

impl<D: Driver> backend::Device for Device<D> {
    fn describe(&self) -> &Description {
        &self.description
    }

    fn info(&self, query: DeviceQuery) -> Result<Answered> {
        match self.translator {
            Some(translator) => translator.device_info(self.gpu, query, &|query| self.native_info(query)),
            None => self.native_info(query),
        }
    }

    fn native(&self) -> Result<usize> {
        Ok(self.gpu.device as usize)
    }

    fn stand_in(&self) -> Option<usize> {
        self.stand_in
    }

    fn free_memory(&self) -> Result<u64> {
        Ok(self.gpu.bind()?.free_memory()? as u64)
    }

    fn peer_access(&self, peer: &Self) -> Result<backend::PeerAccess> {
        self.gpu.peer_access(peer.gpu)
    }

    fn set_peer_access(&self, peer: &Self, enabled: bool) -> Result<()> {
        self.gpu.set_peer_access(peer.gpu, enabled)?;
        peer.state.memory_pool.set_peer_access(self.gpu.device, enabled)
    }

    fn driver_pool(&self) -> Option<&'static dyn DriverPool> {
        Some(&self.state.memory_pool).filter(|pool| pool.is_offered()).map(|pool| pool as _)
    }

    fn timestamps(&self) -> Result<(u64, u64)> {
        self.state.clock.timestamps()
    }
}
