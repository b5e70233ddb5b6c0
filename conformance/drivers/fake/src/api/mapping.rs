//! Virtual memory and IPC.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::fs::File;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use memmap2::MmapRaw;
use parking_lot::Mutex;

use super::{Handle, Out, answer, array};
use crate::context::Context;
use crate::driver::{self, Device};
use crate::error::{Code, Result};
use crate::mapping::{self, GRANULE, PHYSICAL, Physical, READ, READ_WRITE, RESERVATIONS, system};
use crate::memory;
use crate::region::{Kind, Region};

const INVALID: Code = Code::INVALID_VALUE;
const FILE_DESCRIPTOR: u32 = 1;

/// `CUmemLocation`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Location {
    kind: u32,
    device: i32,
}

/// `CUmemAllocationProp`.
#[repr(C)]
pub struct PhysicalProperties {
    kind: u32,
    handle_types: u32,
    location: Location,
    windows: usize,
}

/// `CUmemAccessDesc`.
#[repr(C)]
pub struct Grant {
    pub(super) location: Location,
    pub(super) access: u32,
}

/// `CUipcMemHandle`. Here it names a file that the exporting process has open.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C)]
pub struct IpcHandle([u8; 64]);

impl Location {
    pub(super) fn device(self) -> Result<&'static Device> {
        INVALID.unless(self.kind == 1, "the location is not a device").and_then(|()| driver::device(self.device))
    }
}

pub(super) fn checked(properties: Option<&PhysicalProperties>) -> Result<(&'static Device, bool)> {
    let &PhysicalProperties { kind, handle_types, location, windows } =
        properties.ok_or(INVALID.because("the properties are null"))?;
    INVALID.unless(kind == 1 && handle_types <= FILE_DESCRIPTOR && windows == 0, "a property is not valid")?;
    Ok((location.device()?, handle_types == FILE_DESCRIPTOR))
}

fn check_granules(address: u64, size: u64, flags: u64) -> Result {
    driver::devices()?;
    INVALID.unless(flags == 0, "the flags must be zero")?;
    let is_whole = size > 0 && size < 1 << 47 && address < 1 << 47 && (address | size).is_multiple_of(GRANULE);
    INVALID.unless(is_whole, "the range is empty, or is not whole granules")
}

pub fn cuMemGetAllocationGranularity(bytes: Out<u64>, properties: Option<&PhysicalProperties>, option: u32) -> Result {
    INVALID.unless(option <= 1, "the option is unknown")?;
    answer(bytes, || checked(properties).map(|_| GRANULE))
}

pub fn cuMemAddressReserve(address: Out<u64>, size: u64, alignment: u64, near: u64, flags: u64) -> Result {
    check_granules(near, size, flags)?;
    INVALID.unless(alignment == 0 || alignment.is_power_of_two(), "the alignment is not a power of two")?;
    answer(address, || mapping::reserve(size, alignment))
}

pub fn cuMemAddressFree(address: u64, size: u64) -> Result {
    check_granules(address, size, 0)?;
    INVALID.unless(mapping::mapped_within(address, size).is_empty(), "the range is still mapped")?;
    let mut reservations = RESERVATIONS.lock();
    let is_exact = reservations.get(&address).is_some_and(|host| host.len() as u64 == size);
    INVALID.unless(is_exact, "the range is not one whole reservation").map(|()| _ = reservations.remove(&address))
}

pub fn cuMemCreate(handle: Out<Handle>, size: u64, properties: Option<&PhysicalProperties>, flags: u64) -> Result {
    check_granules(0, size, flags)?;
    let (device, is_exportable) = checked(properties)?;
    answer(handle, || Ok(PHYSICAL.insert(Physical::new(device, size, is_exportable)?)))
}

pub fn cuMemRelease(handle: Handle) -> Result {
    driver::devices().and_then(|_| PHYSICAL.remove(handle)).map(drop)
}

pub fn cuMemMap(address: u64, size: u64, offset: u64, handle: Handle, flags: u64) -> Result {
    check_granules(address, size, flags)?;
    let physical = PHYSICAL.get(handle)?;
    Code::NOT_SUPPORTED.unless(offset == 0 && size == physical.size, "only whole physical memory can be mapped")?;
    mapping::map(address, size, physical)
}

/// Does not wait, since the real call promises no wait: a kernel that is still to run faults.
pub fn cuMemUnmap(address: u64, size: u64) -> Result {
    check_granules(address, size, 0)?;
    mapping::whole_mappings(address, size).map(|regions| regions.iter().for_each(|region| memory::forget(region)))
}

pub unsafe fn cuMemSetAccess(address: u64, size: u64, grants: *const Grant, count: usize) -> Result {
    check_granules(address, size, 0)?;
    INVALID.unless(count > 0, "there are no descriptions")?;
    for region in mapping::whole_mappings(address, size)? {
        let mut changed = region.extended_to(region.address + region.size);
        // SAFETY: the caller offers `count` descriptions.
        for &Grant { location, access } in unsafe { array(grants, count) }? {
            INVALID.unless([0, READ, READ_WRITE].contains(&access), "the access is unknown")?;
            let ordinal = location.device()?.ordinal;
            changed.mapping.iter_mut().for_each(|mapping| _ = mapping.access.insert(ordinal, access));
        }
        memory::replace(changed);
    }
    Ok(())
}

pub fn cuMemGetAccess(access: Out<u64>, location: Option<&Location>, address: u64) -> Result {
    let device = location.ok_or(INVALID.because("the location is null"))?.device()?;
    let mapping = memory::find(address).and_then(|region| region.mapping.clone());
    let mapping = mapping.ok_or(INVALID.because("the address is not mapped"))?;
    answer(access, || Ok(mapping.access.get(&device.ordinal).copied().unwrap_or(0).into()))
}

pub unsafe fn cuMemExportToShareableHandle(out: *mut c_void, handle: Handle, kind: u32, flags: u64) -> Result {
    let physical = driver::devices().and_then(|_| PHYSICAL.get(handle))?;
    INVALID.unless(!out.is_null() && flags == 0, "the output is null, or the flags are not zero")?;
    INVALID.unless(kind == FILE_DESCRIPTOR && physical.is_exportable, "the memory was not made for such a handle")?;
    // SAFETY: for a file descriptor, the output is an int.
    unsafe { out.cast::<i32>().write(system(physical.file.try_clone())?.into_raw_fd()) };
    Ok(())
}

/// Moves the allocation's bytes into a file, the first time.
pub fn cuIpcGetMemHandle(handle: Out<IpcHandle>, address: u64) -> Result {
    let context = Context::current()?;
    let region = memory::find(address).filter(|region| region.kind == Kind::Device && region.pool.is_none());
    let region = region.ok_or(INVALID.because("the address is not in memory from cuMemAlloc"))?;
    let mut exported = region.exported.lock();
    if exported.is_none() {
        context.synchronize()?;
        let file = mapping::anonymous_file(region.size)?;
        system(file.write_all_at(&region.span(region.address, region.size).to_vec(), 0))?;
        mapping::overlay(region.host().expect("device memory is mapped"), 0, region.size, &file)?;
        *exported = Some(file);
    }
    let path = format!("/proc/{}/fd/{}", std::process::id(), exported.as_ref().map_or(-1, File::as_raw_fd));
    answer(handle, || Ok(IpcHandle(std::array::from_fn(|index| path.as_bytes().get(index).copied().unwrap_or(0)))))
}

/// Each open handle's address, and how often it is open.
static OPEN: Mutex<BTreeMap<IpcHandle, (u64, u32)>> = Mutex::new(BTreeMap::new());

pub fn cuIpcOpenMemHandle_v2(address: Out<u64>, handle: IpcHandle, flags: u32) -> Result {
    let device = Context::current()?.device;
    INVALID.unless(flags == 1, "the flags must be LAZY_ENABLE_PEER_ACCESS")?;
    let numbers = str::from_utf8(&handle.0).ok().and_then(|path| {
        let (process, descriptor) = path.trim_end_matches('\0').strip_prefix("/proc/")?.split_once("/fd/")?;
        process.parse::<u32>().ok().zip(descriptor.parse::<u32>().ok())
    });
    let (process, descriptor) = numbers.ok_or(INVALID.because("these bytes are no handle"))?;
    Code::INVALID_CONTEXT.unless(process != std::process::id(), "a process cannot open its own handle")?;
    answer(address, || {
        let mut open = OPEN.lock();
        if let Some((address, count)) = open.get_mut(&handle) {
            *count += 1;
            return Ok(*address);
        }
        let file = File::options().read(true).write(true).open(format!("/proc/{process}/fd/{descriptor}"));
        let host = system(MmapRaw::map_raw(&file.map_err(|_| Code::INVALID_HANDLE.because("the memory is gone"))?))?;
        let size = host.len() as u64;
        let address = memory::fresh_addresses(size, GRANULE)?;
        memory::replace(Region::within(Kind::Opened, device, address, size, Arc::new(host), 0));
        open.insert(handle, (address, 1));
        Ok(address)
    })
}

pub fn cuIpcCloseMemHandle(address: u64) -> Result {
    Context::current()?;
    let mut open = OPEN.lock();
    let (&handle, (_, count)) =
        open.iter_mut().find(|(_, it)| it.0 == address).ok_or(INVALID.because("no handle was opened there"))?;
    *count -= 1;
    if *count == 0 {
        open.remove(&handle);
        memory::find(address).inspect(|region| memory::forget(region));
    }
    Ok(())
}
