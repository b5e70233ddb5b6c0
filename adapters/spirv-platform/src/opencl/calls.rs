//! The OpenCL calls that the stand-ins take.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_void};
use std::mem::ManuallyDrop;
use std::slice;

use opencl_sys::*;
use urox_core::contain;
use urox_stream::StandIn;

use super::{Device, Kind, Program, Reference, Source};

type Handle = *mut c_void;

/// # Safety
/// `status` is null or writable.
pub unsafe fn made(outcome: Result<Kind, i32>, status: *mut i32) -> Handle {
    if !status.is_null() {
        // SAFETY: the caller's promise.
        unsafe { status.write(outcome.as_ref().err().copied().unwrap_or(CL_SUCCESS)) };
    }
    std::ptr::with_exposed_provenance_mut(outcome.map_or(0, |kind| Reference::new(kind).give()))
}

pub unsafe extern "C" fn retain(handle: Handle) -> i32 {
    // SAFETY: the loader reached this table through the handle.
    unsafe { Reference::borrow(handle.expose_provenance()) }
        .map(|given| Reference::clone(&given).give())
        .map_or(CL_INVALID_VALUE, |_| CL_SUCCESS)
}

pub unsafe extern "C" fn release(handle: Handle) -> i32 {
    // SAFETY: the loader reached this table through the handle, and the caller gives up one reference.
    let release =
        || Ok(unsafe { Reference::borrow(handle.expose_provenance()) }.map(ManuallyDrop::into_inner).is_some());
    if contain(release).unwrap_or(false) { CL_SUCCESS } else { CL_INVALID_VALUE }
}

fn program(source: Source) -> Kind {
    Kind::Program(Program::new(source))
}

/// # Safety
/// As for [`Reference::borrow`].
unsafe fn program_of(handle: Handle) -> Result<ManuallyDrop<Reference>, i32> {
    // SAFETY: the caller's promise.
    let given = unsafe { Reference::borrow(handle.expose_provenance()) };
    given.filter(|given| matches!(given.kind(), Kind::Program(_))).ok_or(CL_INVALID_PROGRAM)
}

pub unsafe extern "C" fn program_with_source(
    _context: Handle,
    count: u32,
    strings: *mut *const c_char,
    lengths: *const usize,
    status: *mut i32,
) -> Handle {
    // SAFETY: OpenCL's callers pass `count` strings. One whose length is missing or zero ends in a NUL.
    unsafe {
        let part = |index: usize| {
            let start = Some(*strings.add(index)).filter(|start| !start.is_null())?;
            let length = if lengths.is_null() { 0 } else { *lengths.add(index) };
            let bytes = if length == 0 {
                CStr::from_ptr(start).to_bytes()
            } else {
                slice::from_raw_parts(start.cast(), length)
            };
            // Some callers count the NUL.
            bytes.split(|&byte| byte == 0).next()
        };
        let parts =
            (count > 0 && !strings.is_null()).then(|| (0..count as usize).map(part).collect::<Option<Vec<_>>>());
        let text = parts.flatten().and_then(|parts| CString::new(parts.concat()).ok());
        made(text.map(|text| program(Source::OpenClC(text))).ok_or(CL_INVALID_VALUE), status)
    }
}

pub unsafe extern "C" fn program_with_il(
    _context: Handle,
    il: *const c_void,
    length: usize,
    status: *mut i32,
) -> Handle {
    // SAFETY: OpenCL's callers pass `length` bytes, and null or a writable status.
    unsafe {
        let image = (!il.is_null() && length > 0).then(|| slice::from_raw_parts(il.cast::<u8>(), length).to_vec());
        made(image.map(|image| program(Source::Spirv(image))).ok_or(CL_INVALID_VALUE), status)
    }
}

pub unsafe extern "C" fn build_program(
    handle: Handle,
    _count: u32,
    _devices: *const Handle,
    options: *const c_char,
    notify: Option<unsafe extern "C" fn(Handle, *mut c_void)>,
    data: *mut c_void,
) -> i32 {
    // SAFETY: OpenCL's callers pass null or a string, and null or a callback that takes `data`.
    unsafe {
        let given = program_of(handle).ok();
        let Some(program) = given.as_ref().and_then(|given| given.program()) else { return CL_INVALID_PROGRAM };
        let options = if options.is_null() { c"" } else { CStr::from_ptr(options) };
        if **program.options.get_or_init(|| options.to_owned()) != *options {
            return CL_INVALID_OPERATION;
        }
        notify.inspect(|notify| notify(handle, data));
    }
    CL_SUCCESS
}

pub unsafe extern "C" fn create_kernel(handle: Handle, name: *const c_char, status: *mut i32) -> Handle {
    // SAFETY: OpenCL's callers pass null or a string, and null or a writable status.
    unsafe {
        let kernel =
            program_of(handle).and_then(|given| match given.program().filter(|it| it.options.get().is_some()) {
                None => Err(CL_INVALID_PROGRAM_EXECUTABLE),
                _ if name.is_null() => Err(CL_INVALID_VALUE),
                Some(program) if contain(|| Ok(program.lacks(CStr::from_ptr(name)))).unwrap_or(false) => {
                    Err(CL_INVALID_KERNEL_NAME)
                }
                _ => Ok(Kind::Kernel(Reference::clone(&given), CStr::from_ptr(name).to_owned())),
            });
        made(kernel, status)
    }
}

/// OpenCL gives each kind of object its own range of queries, so one function serves all.
pub unsafe extern "C" fn info(handle: Handle, query: u32, room: usize, out: *mut c_void, size: *mut usize) -> i32 {
    // SAFETY: the loader reached this table through the handle.
    let answer = unsafe { Reference::borrow(handle.expose_provenance()) }.and_then(|given| answer(&given, query));
    let Some(answer) = answer.filter(|answer| out.is_null() || answer.len() <= room) else { return CL_INVALID_VALUE };
    // SAFETY: OpenCL's callers pass null or `room` writable bytes, and null or a writable size.
    unsafe {
        if !out.is_null() {
            out.cast::<u8>().copy_from_nonoverlapping(answer.as_ptr(), answer.len());
        }
        if !size.is_null() {
            size.write_unaligned(answer.len());
        }
    }
    CL_SUCCESS
}

fn answer(object: &Reference, query: u32) -> Option<Vec<u8>> {
    Some(match (object.kind(), query) {
        (Kind::Platform { name, .. }, CL_PLATFORM_NAME) => [name.as_bytes(), &[0]].concat(),
        (Kind::Platform { vendor, .. }, CL_PLATFORM_VENDOR) => [vendor.as_bytes(), &[0]].concat(),
        (Kind::Device(device), _) => about_device(device, query)?,
        (Kind::Context(devices), CL_CONTEXT_DEVICES) => devices.iter().flat_map(|it| it.to_ne_bytes()).collect(),
        (Kind::Context(devices), CL_CONTEXT_NUM_DEVICES) => (devices.len() as u32).to_ne_bytes().into(),
        (Kind::Kernel(_, name), CL_KERNEL_FUNCTION_NAME) => name.as_bytes_with_nul().into(),
        (Kind::Kernel(program, _), CL_KERNEL_PROGRAM) => program.handle().to_ne_bytes().into(),
        (Kind::Context(_), CL_CONTEXT_REFERENCE_COUNT)
        | (Kind::Program(_), CL_PROGRAM_REFERENCE_COUNT)
        | (Kind::Kernel(..), CL_KERNEL_REFERENCE_COUNT) => object.count().to_ne_bytes().into(),
        _ => return None,
    })
}

fn about_device(device: &Device, query: u32) -> Option<Vec<u8>> {
    if query == CL_DEVICE_IP_VERSION_INTEL {
        super::warn_of_newer_onemkl();
    }
    Some(match query {
        CL_DEVICE_TYPE => CL_DEVICE_TYPE_GPU.to_ne_bytes().into(),
        CL_DEVICE_VENDOR_ID => device.vendor_id.to_ne_bytes().into(),
        CL_DEVICE_MAX_COMPUTE_UNITS => device.compute_units.to_ne_bytes().into(),
        CL_DEVICE_MAX_WORK_GROUP_SIZE => device.max_items.to_ne_bytes().into(),
        CL_DEVICE_NAME => [device.name.as_bytes(), &[0]].concat(),
        CL_DEVICE_PARENT_DEVICE => 0_usize.to_ne_bytes().into(),
        CL_DEVICE_PARTITION_MAX_SUB_DEVICES => 0_u32.to_ne_bytes().into(),
        _ => return None,
    })
}
