//! Devices and sub-devices.

use std::ops::Deref;
use std::sync::Arc;

use level_zero_sys::*;
use urox_core::abi::*;
use urox_core::backend::{self, Description, Partition, PeerAccess};
use urox_core::image::{Api, Aspects, Processor, Target};
use urox_core::info::DeviceQuery;
use urox_core::{Answered, Error, Result, ensure};

use crate::clock::Clock;
use crate::{device_info, platform, ze};

pub const INTEL: u32 = 0x8086;

#[derive(Clone)]
pub struct Device(Arc<Facts>);

pub struct Facts {
    pub driver: Arc<ze::Driver>,
    pub handle: ze::Device,
    pub parent: Option<Device>,
    pub properties: ze::Properties,
    pub description: Description,
    /// The ordinal of the queue group that runs kernels.
    pub compute_group: u32,
    pub has_global_offset: bool,
    pub clock: Clock,
}

impl Deref for Device {
    type Target = Facts;

    fn deref(&self) -> &Facts {
        &self.0
    }
}

impl Device {
    pub fn new(driver: &Arc<ze::Driver>, handle: ze::Device, parent: Option<&Self>) -> Result<Self> {
        let properties = handle.properties(driver)?;
        let computes = |flags| flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE != 0;
        let compute_group = properties.queue_groups.iter().position(|group| computes(group.flags));
        let compute_group = compute_group.filter(|_| properties.core.type_ == ZE_DEVICE_TYPE_GPU);
        let unusable = || Error::unsupported(format!("{} is not a GPU that runs kernels", properties.name));
        Ok(Self(Arc::new(Facts {
            driver: driver.clone(),
            handle,
            parent: parent.cloned(),
            description: describe(driver, &properties),
            compute_group: compute_group.ok_or_else(unusable)? as u32,
            has_global_offset: driver.has(ZE_GLOBAL_OFFSET_EXP_NAME),
            clock: Clock::new(handle, &properties.core),
            properties,
        })))
    }

    /// Whether a module that was built for `other` runs here.
    #[inline]
    pub fn is_within(&self, other: ze::Device) -> bool {
        self.handle == other || self.parent.as_ref().is_some_and(|parent| parent.is_within(other))
    }

    pub fn compute_queues(&self) -> &ze_command_queue_group_properties_t {
        &self.properties.queue_groups[self.compute_group as usize]
    }

    /// Intel's driver had sound in-order lists, from this build on, while it still reported API 1.6 or lower.
    pub fn has_in_order_lists(&self) -> bool {
        self.driver.api_version >= ZE_API_VERSION_1_7.0
            || (self.properties.core.vendorId == INTEL && self.driver.version & 0xffff >= 32149)
    }

    pub fn reaches(&self, peer: &Self) -> bool {
        self.is_within(peer.handle)
            || peer.is_within(self.handle)
            || self.handle.peer_flags(peer.handle) & ZE_DEVICE_P2P_PROPERTY_FLAG_ACCESS != 0
    }

    /// A driver that cannot list sub-devices has none to offer.
    pub fn sub_device_handles(&self) -> Vec<ze::Device> {
        self.handle.sub_devices().unwrap_or_default()
    }
}

pub fn aspects(properties: &ze::Properties) -> Aspects {
    let has = |flag| properties.module.flags & flag != 0;
    Aspects {
        fp16: has(ZE_DEVICE_MODULE_FLAG_FP16),
        fp64: has(ZE_DEVICE_MODULE_FLAG_FP64),
        atomic64: has(ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS),
    }
}

pub fn il_versions(properties: &ze::Properties) -> String {
    match ze::version_parts(properties.module.spirvVersionSupported) {
        (0, _) => String::new(),
        (major, newest) => (0..=newest).map(|minor| format!("SPIR-V_{major}.{minor}")).collect::<Vec<_>>().join(" "),
    }
}

fn describe(driver: &ze::Driver, properties: &ze::Properties) -> Description {
    let memory = properties.memories.iter().map(|memory| memory.totalSize).sum::<u64>();
    let limit = properties.core.maxMemAllocSize;
    let intel_ip = (properties.core.vendorId == INTEL).then(|| properties.ip_version.unwrap_or(0));
    Description {
        name: properties.name.clone(),
        kind: UR_DEVICE_TYPE_GPU,
        target: Target::spirv(Api::LevelZero, Processor::Gpu, &il_versions(properties), aspects(properties), intel_ip),
        memory: memory.max(limit),
        max_allocation: if driver.relaxes_allocation_limits() { memory.max(limit) } else { limit },
    }
}

/// A Level Zero sub-device is a tile with its own memory.
pub const AFFINITY_DOMAINS: ur_device_affinity_domain_flags_t = ur_device_affinity_domain_flags_t(
    UR_DEVICE_AFFINITY_DOMAIN_FLAG_NUMA.0 | UR_DEVICE_AFFINITY_DOMAIN_FLAG_NEXT_PARTITIONABLE.0,
);

impl backend::Device for Device {
    fn describe(&self) -> &Description {
        &self.description
    }

    fn info(&self, query: DeviceQuery) -> Result<Answered> {
        device_info::answer(self, query)
    }

    fn native(&self) -> Result<usize> {
        Ok(self.handle.native())
    }

    fn free_memory(&self) -> Result<u64> {
        self.handle.free_memory(&self.driver).ok_or_else(|| Error::unsupported_query(UR_DEVICE_INFO_GLOBAL_MEM_FREE))
    }

    fn timestamps(&self) -> Result<(u64, u64)> {
        self.clock.now()
    }

    fn adopt_part(native: usize) -> Option<(Self, usize)> {
        platform::root_devices().iter().find_map(|root| {
            let handle = root.sub_device_handles().into_iter().find(|handle| handle.native() == native)?;
            Some((Self::new(&root.driver, handle, Some(root)).ok()?, root.handle.native()))
        })
    }

    fn peer_access(&self, peer: &Self) -> Result<PeerAccess> {
        let has = |flag| self.handle.peer_flags(peer.handle) & flag != 0;
        Ok(PeerAccess {
            access: has(ZE_DEVICE_P2P_PROPERTY_FLAG_ACCESS),
            atomics: has(ZE_DEVICE_P2P_PROPERTY_FLAG_ATOMICS),
        })
    }

    /// Level Zero has no switch: where access is possible, it is always on.
    fn set_peer_access(&self, peer: &Self, _enabled: bool) -> Result<()> {
        let names = (&self.properties.name, &peer.properties.name);
        ensure!(
            self.reaches(peer),
            UR_RESULT_ERROR_INVALID_OPERATION,
            "{} cannot reach the memory of {}; copy between them instead",
            names.0,
            names.1
        );
        Ok(())
    }

    fn partition(&self, how: &Partition) -> Result<Vec<Self>> {
        let handles = self.sub_device_handles();
        let code = UR_RESULT_ERROR_UNSUPPORTED_FEATURE;
        ensure!(
            !handles.is_empty(),
            code,
            "{} has no sub-devices; tiles are listed as devices unless ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE",
            self.properties.name
        );
        let by_tile = matches!(how, Partition::ByAffinity(domain) if domain.has(AFFINITY_DOMAINS));
        ensure!(by_tile, code, "a Level Zero device splits only by the affinity domains NUMA and NEXT_PARTITIONABLE");
        handles.into_iter().map(|handle| Self::new(&self.driver, handle, Some(self))).collect()
    }
}
