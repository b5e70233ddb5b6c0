//! Virtual memory, and device memory that can be exported.

use std::os::fd::{BorrowedFd, IntoRawFd};

use urox_core::abi::UR_RESULT_ERROR_OUT_OF_RESOURCES;
use urox_core::backend::{Access, Span};
use urox_core::{Error, Pointer};

use super::*;

fn attribute(access: Access) -> ze_memory_access_attribute_t {
    match access {
        Access::None => ZE_MEMORY_ACCESS_ATTRIBUTE_NONE,
        Access::Read => ZE_MEMORY_ACCESS_ATTRIBUTE_READONLY,
        Access::ReadWrite => ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE,
    }
}

impl Device {
    pub fn exports_memory(self) -> Result<bool> {
        let blank =
            record!(ze_device_external_memory_properties_t, ZE_STRUCTURE_TYPE_DEVICE_EXTERNAL_MEMORY_PROPERTIES);
        filled(blank, |out| call!(zeDeviceGetExternalMemoryProperties(*self.0, out)))
            .map(|found| found.memoryAllocationExportTypes & ZE_EXTERNAL_MEMORY_TYPE_FLAG_OPAQUE_FD != 0)
    }
}

impl Context {
    pub fn page_size(&self, device: Device, size: usize) -> Result<usize> {
        Ok(*filled(0, |out| call!(zeVirtualMemQueryPageSize(*self.handle, *device.0, size, out)))?)
    }

    pub fn reserve(&self, near: Pointer, size: usize) -> Result<Pointer> {
        let start = created(|out| call!(zeVirtualMemReserve(*self.handle, near.raw(), size, out)))?;
        // SAFETY: the driver gave it.
        Ok(unsafe { Pointer::new(*start) })
    }

    pub fn unreserve(&self, span: Span) -> Result<()> {
        call!(zeVirtualMemFree(*self.handle, span.start.raw(), span.size))
    }

    pub fn create_physical(&self, device: Device, size: usize) -> Result<usize> {
        let mut desc = record!(ze_physical_mem_desc_t, ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC, size);
        Ok(created(|out| call!(zePhysicalMemCreate(*self.handle, *device.0, &mut desc, out)))?.native())
    }

    pub fn destroy_physical(&self, physical: usize) -> Result<()> {
        call!(zePhysicalMemDestroy(*self.handle, *Plain::from_native(physical)))
    }

    pub fn map(&self, Span { start, size }: Span, physical: usize, offset: usize, access: Access) -> Result<()> {
        call!(zeVirtualMemMap(
            *self.handle,
            start.raw(),
            size,
            *Plain::from_native(physical),
            offset,
            attribute(access)
        ))
    }

    pub fn unmap(&self, span: Span) -> Result<()> {
        call!(zeVirtualMemUnmap(*self.handle, span.start.raw(), span.size))
    }

    pub fn set_access(&self, span: Span, access: Access) -> Result<()> {
        call!(zeVirtualMemSetAccessAttribute(*self.handle, span.start.raw(), span.size, attribute(access)))
    }

    pub fn access(&self, Span { start, size }: Span) -> Result<Access> {
        let ask = |out| call!(zeVirtualMemGetAccessAttribute(*self.handle, start.raw(), size, out, &mut 0));
        Ok(match *filled(ZE_MEMORY_ACCESS_ATTRIBUTE_NONE, ask)? {
            ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE => Access::ReadWrite,
            ZE_MEMORY_ACCESS_ATTRIBUTE_READONLY => Access::Read,
            _ => Access::None,
        })
    }

    pub fn allocate_exportable(&self, device: Device, size: usize, alignment: usize) -> Result<Pointer> {
        let flags = ZE_EXTERNAL_MEMORY_TYPE_FLAG_OPAQUE_FD;
        let mut export =
            record!(ze_external_memory_export_desc_t, ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_DESC, flags);
        let next = chain_if(true, &mut export);
        let desc = record!(ze_device_mem_alloc_desc_t, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC, pNext: next);
        let start = created(|out| call!(zeMemAllocDevice(*self.handle, &desc, size, alignment, *device.0, out)))?;
        // SAFETY: the driver gave it.
        Ok(unsafe { Pointer::new(*start) })
    }

    /// Intel's driver gives the same descriptor each time and closes it with the memory, so this is a duplicate.
    pub fn export(&self, memory: Pointer) -> Result<i32> {
        let flags = ZE_EXTERNAL_MEMORY_TYPE_FLAG_OPAQUE_FD;
        let mut export =
            record!(ze_external_memory_export_fd_t, ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_FD, flags, fd: -1);
        let mut properties = record!(ze_memory_allocation_properties_t, ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES);
        properties.pNext = chain_if(true, &mut export);
        call!(zeMemGetAllocProperties(*self.handle, memory.raw(), &mut properties, null_mut()))?;
        let code = UR_RESULT_ERROR_OUT_OF_RESOURCES;
        urox_core::ensure!(export.fd >= 0, code, "the driver gave no file descriptor for the memory");
        // SAFETY: the descriptor is open for as long as the memory is allocated.
        let duplicate = unsafe { BorrowedFd::borrow_raw(export.fd) }.try_clone_to_owned();
        duplicate
            .map(IntoRawFd::into_raw_fd)
            .map_err(|error| Error::new(code, format!("cannot export memory: {error}")))
    }
}
