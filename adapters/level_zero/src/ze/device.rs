//! Drivers and devices, neither of which is ever destroyed.

use std::ffi::CStr;

use super::*;

pub struct Driver {
    pub(super) handle: Plain<ze_driver_handle_t>,
    pub api_version: u32,
    pub version: u32,
    extensions: Vec<String>,
}

impl Driver {
    /// Starts the GPU drivers. One that then fails is an error in the list, and does not hide the others.
    pub fn all() -> Result<Vec<Result<Self>>> {
        let flags = ZE_INIT_DRIVER_TYPE_FLAG_GPU;
        let desc = record!(ze_init_driver_type_desc_t, ZE_STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC, flags);
        let mut handles =
            listed(null_mut(), |count, out| call!(zeInitDrivers(count, out, &mut { desc }))).unwrap_or_default();
        if handles.is_empty() {
            // Loaders and drivers before Level Zero 1.10 have only this way.
            call!(zeInit(ZE_INIT_FLAG_GPU_ONLY))?;
            handles = listed(null_mut(), |count, out| call!(zeDriverGet(count, out)))?;
        }
        Ok(handles.into_iter().map(Self::new).collect())
    }

    fn new(handle: ze_driver_handle_t) -> Result<Self> {
        let api_version = filled(ZE_API_VERSION_1_0, |out| call!(zeDriverGetApiVersion(handle, out)))?.0.0;
        let blank = record!(ze_driver_properties_t, ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES);
        let version = filled(blank, |out| call!(zeDriverGetProperties(handle, out)))?.driverVersion;
        let extensions = listed(ze_driver_extension_properties_t::default(), |count, out| {
            call!(zeDriverGetExtensionProperties(handle, count, out))
        })?;
        let extensions = extensions.iter().map(|extension| fixed_text(&extension.name)).collect();
        Ok(Self { handle: Plain(handle), api_version, version, extensions })
    }

    pub fn native(&self) -> usize {
        self.handle.native()
    }

    pub fn has(&self, extension: &CStr) -> bool {
        self.extensions.iter().any(|name| name.as_bytes() == extension.to_bytes())
    }

    /// Whether an allocation may be larger than a device's `maxMemAllocSize`.
    pub fn relaxes_allocation_limits(&self) -> bool {
        self.has(ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME) || self.has(ZE_RELAXED_ALLOCATION_LIMITS_EXT_NAME)
    }

    pub fn devices(&self) -> Result<Vec<Device>> {
        listed(null_mut(), |count, out| call!(zeDeviceGet(*self.handle, count, out))).map(Device::wrap)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Device(pub(super) Plain<ze_device_handle_t>);

/// What a device says of itself, read once.
pub struct Properties {
    pub name: String,
    /// `timerResolution` is in ticks per second.
    pub core: Plain<ze_device_properties_t>,
    pub compute: Plain<ze_device_compute_properties_t>,
    pub module: Plain<ze_device_module_properties_t>,
    pub access: Plain<ze_device_memory_access_properties_t>,
    pub memories: Vec<Plain<ze_device_memory_properties_t>>,
    pub queue_groups: Vec<Plain<ze_command_queue_group_properties_t>>,
    pub ip_version: Option<u32>,
    pub execution_units: u32,
}

impl Device {
    fn wrap(handles: Vec<ze_device_handle_t>) -> Vec<Self> {
        handles.into_iter().map(|handle| Self(Plain(handle))).collect()
    }

    pub fn native(self) -> usize {
        self.0.native()
    }

    pub fn sub_devices(self) -> Result<Vec<Self>> {
        listed(null_mut(), |count, out| call!(zeDeviceGetSubDevices(*self.0, count, out))).map(Self::wrap)
    }

    fn core(self, stype: ze_structure_type_t, next: *mut c_void) -> Result<Plain<ze_device_properties_t>> {
        filled(record!(ze_device_properties_t, stype, pNext: next), |out| call!(zeDeviceGetProperties(*self.0, out)))
    }

    /// Fills in an extension's structure, if the driver has the extension.
    fn extended<T>(self, driver: &Driver, extension: &CStr, mut record: T) -> Option<T> {
        let next = chain_if(true, &mut record);
        (driver.has(extension) && self.core(ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, next).is_ok()).then_some(record)
    }

    pub fn properties(self, driver: &Driver) -> Result<Properties> {
        let handle = *self.0;
        // Only the newer structure type gives the timer's rate exactly. The older rounds to whole nanoseconds.
        let exact = driver.api_version >= ZE_API_VERSION_1_2.0;
        let stype = if exact { ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2 } else { ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES };
        let mut core = self.core(stype, null_mut())?;
        if !exact {
            core.0.timerResolution = 1_000_000_000 / core.timerResolution.max(1);
        }
        let ip = record!(ze_device_ip_version_ext_t, ZE_STRUCTURE_TYPE_DEVICE_IP_VERSION_EXT);
        let units = record!(ze_eu_count_ext_t, ZE_STRUCTURE_TYPE_EU_COUNT_EXT);
        let units = self.extended(driver, ZE_EU_COUNT_EXT_NAME, units).map(|units| units.numTotalEUs);
        let compute = record!(ze_device_compute_properties_t, ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES);
        let module = record!(ze_device_module_properties_t, ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES);
        let access = record!(ze_device_memory_access_properties_t, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES);
        let memory = record!(ze_device_memory_properties_t, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES);
        let group = record!(ze_command_queue_group_properties_t, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES);
        Ok(Properties {
            name: fixed_text(&core.name),
            core,
            compute: filled(compute, |out| call!(zeDeviceGetComputeProperties(handle, out)))?,
            module: filled(module, |out| call!(zeDeviceGetModuleProperties(handle, out)))?,
            access: filled(access, |out| call!(zeDeviceGetMemoryAccessProperties(handle, out)))?,
            memories: listed(Plain(memory), |count, out| {
                call!(zeDeviceGetMemoryProperties(handle, count, out.cast()))
            })?,
            queue_groups: listed(Plain(group), |count, out| {
                call!(zeDeviceGetCommandQueueGroupProperties(handle, count, out.cast()))
            })?,
            ip_version: self.extended(driver, ZE_DEVICE_IP_VERSION_EXT_NAME, ip).map(|ip| ip.ipVersion),
            // The product counts units that are fused off too.
            execution_units: units.unwrap_or(core.numSlices * core.numSubslicesPerSlice * core.numEUsPerSubslice),
        })
    }

    pub fn free_memory(self, driver: &Driver) -> Option<u64> {
        let stype = ZE_STRUCTURE_TYPE_DEVICE_USABLEMEM_SIZE_EXT_PROPERTIES;
        let usable = record!(ze_device_usablemem_size_ext_properties_t, stype);
        Some(self.extended(driver, ZE_DEVICE_USABLEMEM_SIZE_PROPERTIES_EXT_NAME, usable)?.currUsableMemSize)
    }

    pub fn largest_cache(self) -> Option<usize> {
        let blank = record!(ze_device_cache_properties_t, ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES);
        let caches = listed(blank, |count, out| call!(zeDeviceGetCacheProperties(*self.0, count, out))).ok()?;
        caches.iter().map(|cache| cache.cacheSize).max()
    }

    pub fn pci_address(self) -> Option<ze_pci_address_ext_t> {
        let blank = record!(ze_pci_ext_properties_t, ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES);
        Some(filled(blank, |out| call!(zeDevicePciGetPropertiesExt(*self.0, out))).ok()?.address)
    }

    /// What this device's kernels can do with the memory of `peer`. A driver that cannot tell is taken to say nothing.
    pub fn peer_flags(self, peer: Self) -> ze_device_p2p_property_flags_t {
        let reachable = filled(0, |out| call!(zeDeviceCanAccessPeer(*self.0, *peer.0, out))).is_ok_and(|yes| *yes != 0);
        let blank = record!(ze_device_p2p_properties_t, ZE_STRUCTURE_TYPE_DEVICE_P2P_PROPERTIES);
        let properties = filled(blank, |out| call!(zeDeviceGetP2PProperties(*self.0, *peer.0, out)));
        properties.ok().filter(|_| reachable).map_or(0, |properties| properties.flags)
    }

    /// The host's clock in nanoseconds and the device's timer in ticks, read together.
    pub fn timestamps(self) -> Result<(u64, u64)> {
        let (mut host, mut device) = (0, 0);
        call!(zeDeviceGetGlobalTimestamps(*self.0, &mut host, &mut device)).map(|()| (host, device))
    }
}
