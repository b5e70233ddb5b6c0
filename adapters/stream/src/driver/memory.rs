//! The calls for virtual memory and IPC, whose structures and numbers are the same in CUDA and HIP.
#![allow(unsafe_code)]

use urox_core::backend::{Access, IpcHandle, Span};
use urox_core::{Pointer, Result};

use super::calls::call;
use super::{Api, Bound, Handle, Runtime};

pub const ALLOCATION_PINNED: i32 = 1;
pub const LOCATION_DEVICE: i32 = 1;
pub const HANDLE_FILE_DESCRIPTOR: i32 = 1;
pub const GRANULARITY_RECOMMENDED: i32 = 1;
pub const ACCESS_READ: i32 = 1;
pub const ACCESS_READ_WRITE: i32 = 3;
pub const IPC_ENABLE_PEER_ACCESS: u32 = 1;

#[repr(C)]
pub struct Location {
    pub kind: i32,
    pub device: i32,
}

#[repr(C)]
pub struct PhysicalProperties {
    pub kind: i32,
    pub handle_types: i32,
    pub location: Location,
    /// Windows' metadata, and flags.
    pub unused: [usize; 2],
}

#[repr(C)]
pub struct Grant {
    pub location: Location,
    pub access: i32,
}

/// Passed by value, which an array cannot be.
#[repr(C)]
pub struct IpcBytes(IpcHandle);

impl Default for IpcBytes {
    fn default() -> Self {
        Self([0; _])
    }
}

pub(super) fn location(device: i32) -> Location {
    Location { kind: LOCATION_DEVICE, device }
}

fn properties(device: i32, exportable: bool) -> PhysicalProperties {
    let handle_types = if exportable { HANDLE_FILE_DESCRIPTOR } else { 0 };
    PhysicalProperties { kind: ALLOCATION_PINNED, handle_types, location: location(device), unused: [0; 2] }
}

impl<D: Runtime> Api<D> {
    pub(crate) fn has_virtual_memory(&self) -> bool {
        self.calls.MemMap.is_some()
    }

    pub(crate) fn granularity(&self, device: i32, recommended: bool) -> Result<usize> {
        let (wanted, option) = (properties(device, false), if recommended { GRANULARITY_RECOMMENDED } else { 0 });
        call!(self.MemGetAllocationGranularity.ok_or_else(&mut bytes, &wanted, option) -> bytes)
    }
}

impl<D: Runtime> Bound<D> {
    pub(crate) fn reserve(&self, near: Pointer, size: usize, alignment: usize) -> Result<Pointer> {
        call!(self.MemAddressReserve.ok_or_else(&mut start, size, alignment, near.address(), 0) -> start)
            // SAFETY: the driver gave it.
            .map(|address| unsafe { Pointer::from_address(address) })
    }

    pub(crate) fn unreserve(&self, span: Span) -> Result<()> {
        call!(self.MemAddressFree.ok_or_else(span.start.address(), span.size))
    }

    pub(crate) fn create_physical(&self, device: i32, size: usize, exportable: bool) -> Result<Handle> {
        call!(self.MemCreate.ok_or_else(&mut physical, size, &properties(device, exportable), 0) -> physical)
    }

    pub(crate) fn release_physical(&self, physical: Handle) -> Result<()> {
        call!(self.MemRelease.ok_or_else(physical))
    }

    pub(crate) fn map(&self, span: Span, physical: Handle, offset: usize) -> Result<()> {
        call!(self.MemMap.ok_or_else(span.start.address(), span.size, offset, physical, 0))
    }

    pub(crate) fn unmap(&self, span: Span) -> Result<()> {
        call!(self.MemUnmap.ok_or_else(span.start.address(), span.size))
    }

    pub(crate) fn grant(&self, span: Span, devices: &[i32], access: Access) -> Result<()> {
        let access = match access {
            Access::None => 0,
            Access::Read => ACCESS_READ,
            Access::ReadWrite => ACCESS_READ_WRITE,
        };
        let grants: Vec<_> = devices.iter().map(|&device| Grant { location: location(device), access }).collect();
        call!(self.MemSetAccess.ok_or_else(span.start.address(), span.size, grants.as_ptr(), grants.len()))
    }

    pub(crate) fn granted(&self, start: Pointer, device: i32) -> Result<Access> {
        let flags: u64 = call!(self.MemGetAccess.ok_or_else(&mut flags, &location(device), start.address()) -> flags)?;
        Ok(match flags as i32 {
            ACCESS_READ_WRITE => Access::ReadWrite,
            ACCESS_READ => Access::Read,
            _ => Access::None,
        })
    }

    pub(crate) fn export(&self, physical: Handle) -> Result<i32> {
        let mut descriptor = -1i32;
        let out = (&raw mut descriptor).cast();
        call!(self.MemExportToShareableHandle.ok_or_else(out, physical, HANDLE_FILE_DESCRIPTOR, 0)).map(|()| descriptor)
    }

    pub(crate) fn ipc_handle(&self, base: Pointer) -> Result<IpcHandle> {
        call!(self.IpcGetMemHandle.ok_or_else(&mut handle, base.address()) -> handle).map(|IpcBytes(bytes)| bytes)
    }

    pub(crate) fn open_ipc(&self, handle: &IpcHandle) -> Result<Pointer> {
        call!(self.IpcOpenMemHandle.ok_or_else(&mut base, IpcBytes(*handle), IPC_ENABLE_PEER_ACCESS) -> base)
            // SAFETY: the driver gave it.
            .map(|address| unsafe { Pointer::from_address(address) })
    }

    pub(crate) fn close_ipc(&self, base: Pointer) -> Result<()> {
        call!(self.IpcCloseMemHandle.ok_or_else(base.address()))
    }
}
