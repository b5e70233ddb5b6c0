//! Contexts and their memory.

use urox_core::Pointer;
use urox_core::backend::{ALIGNMENT, ForeignMemory, MemoryKind};

use super::*;

pub struct Context {
    pub(super) handle: Plain<ze_context_handle_t>,
    owned: bool,
}

impl Context {
    /// A context spans all the devices of its driver.
    pub fn new(driver: &Driver) -> Result<Self> {
        let desc = record!(ze_context_desc_t, ZE_STRUCTURE_TYPE_CONTEXT_DESC);
        Ok(Self { handle: created(|out| call!(zeContextCreate(*driver.handle, &desc, out)))?, owned: true })
    }

    pub fn adopt(native: usize, owned: bool) -> Self {
        Self { handle: Plain::from_native(native), owned }
    }

    pub fn native(&self) -> usize {
        self.handle.native()
    }

    /// `large` lifts the device's limit on one allocation, which is 4 GiB on many.
    pub fn allocate(&self, kind: MemoryKind, device: Option<Device>, size: usize, large: bool) -> Result<Pointer> {
        let mut limits = record!(
            ze_relaxed_allocation_limits_exp_desc_t,
            ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC,
            flags: ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE,
        );
        let next = chain_if(large, &mut limits);
        let on_device = record!(ze_device_mem_alloc_desc_t, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC, pNext: next);
        let on_host = record!(ze_host_mem_alloc_desc_t, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, pNext: next);
        let (context, device) = (*self.handle, device.map_or(null_mut(), |device| *device.0));
        let memory = created(|out| match kind {
            MemoryKind::Host => call!(zeMemAllocHost(context, &on_host, size, ALIGNMENT, out)),
            MemoryKind::Device => call!(zeMemAllocDevice(context, &on_device, size, ALIGNMENT, device, out)),
            MemoryKind::Shared => call!(zeMemAllocShared(context, &on_device, &on_host, size, ALIGNMENT, device, out)),
        })?;
        // SAFETY: the driver gave it.
        Ok(unsafe { Pointer::new(*memory) })
    }

    pub fn make_resident(&self, device: Device, memory: Pointer, size: usize) -> Result<()> {
        call!(zeContextMakeMemoryResident(*self.handle, *device.0, memory.raw(), size))
    }

    pub fn free(&self, memory: Pointer) -> Result<()> {
        call!(zeMemFree(*self.handle, memory.raw()))
    }

    pub fn identify(&self, pointer: Pointer) -> Option<ForeignMemory> {
        let (context, mut device, mut base, mut size) = (*self.handle, null_mut(), null_mut(), 0);
        let blank = record!(ze_memory_allocation_properties_t, ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES);
        let found = filled(blank, |out| call!(zeMemGetAllocProperties(context, pointer.raw(), out, &mut device)));
        let kind = match found.ok()?.type_ {
            ZE_MEMORY_TYPE_HOST => MemoryKind::Host,
            ZE_MEMORY_TYPE_DEVICE => MemoryKind::Device,
            ZE_MEMORY_TYPE_SHARED => MemoryKind::Shared,
            _ => return None,
        };
        call!(zeMemGetAddressRange(context, pointer.raw(), &mut base, &mut size)).ok()?;
        let device = (!device.is_null()).then(|| Plain(device).native());
        // SAFETY: the driver gave it.
        Some(ForeignMemory { kind, base: unsafe { Pointer::new(base) }, size, device })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if self.owned {
            destroy!(zeContextDestroy(*self.handle));
        }
    }
}
