//! The least `cl_device_id` that an OpenCL loader takes, as the native handle of a device on the SPIR-V platform.
//!
//! oneMKL asks for one while it holds a lock that an exception would leave held, so refusing would make its next call
//! hang. A loader calls through the table that a handle's first word points to; all else about OpenCL stays refused.
#![allow(unsafe_code)]

use std::ffi::c_void;

use urox_stream::{Driver, Gpu};

use crate::driver::Cuda;

const SUCCESS: i32 = 0;
const INVALID_VALUE: i32 = -30;
const INVALID_OPERATION: i32 = -59;

/// Places in `cl_icd_dispatch`, and a length that no version of it reaches.
const GET_DEVICE_INFO: usize = 3;
const CREATE_CONTEXT: usize = 4;
const RETAIN_DEVICE: usize = 94;
const RELEASE_DEVICE: usize = 95;
const SLOTS: usize = 256;

#[repr(C)]
struct StandIn {
    table: Box<[*const (); SLOTS]>,
    gpu: &'static Gpu<Cuda>,
}

/// The handle lasts as long as the process.
pub fn new(gpu: &'static Gpu<Cuda>) -> usize {
    let mut table = Box::new([refuse as *const (); SLOTS]);
    table[GET_DEVICE_INFO] = device_info as *const ();
    table[CREATE_CONTEXT] = create_context as *const ();
    table[RETAIN_DEVICE] = succeed as *const ();
    table[RELEASE_DEVICE] = succeed as *const ();
    Box::into_raw(Box::new(StandIn { table, gpu })).expose_provenance()
}

extern "C" fn succeed() -> i32 {
    SUCCESS
}

extern "C" fn refuse() -> i32 {
    INVALID_OPERATION
}

extern "C" fn create_context(_: usize, _: u32, _: usize, _: usize, _: usize, status: *mut i32) -> usize {
    if !status.is_null() {
        // SAFETY: OpenCL's callers pass null or a writable status.
        unsafe { status.write(INVALID_OPERATION) };
    }
    0
}

extern "C" fn device_info(device: &StandIn, query: u32, room: usize, out: *mut c_void, size: *mut usize) -> i32 {
    const TYPE: u32 = 0x1000;
    const VENDOR_ID: u32 = 0x1001;
    const MAX_COMPUTE_UNITS: u32 = 0x1002;
    const MAX_WORK_GROUP_SIZE: u32 = 0x1004;
    const NAME: u32 = 0x102b;
    const PARENT_DEVICE: u32 = 0x1042;
    const PARTITION_MAX_SUB_DEVICES: u32 = 0x1043;
    const TYPE_GPU: u64 = 4;
    let gpu = device.gpu;
    let answer: Vec<u8> = match query {
        TYPE => TYPE_GPU.to_ne_bytes().into(),
        VENDOR_ID => Cuda::VENDOR_ID.to_ne_bytes().into(),
        MAX_COMPUTE_UNITS => (gpu.limits().compute_units as u32).to_ne_bytes().into(),
        MAX_WORK_GROUP_SIZE => gpu.limits().max_items.to_ne_bytes().into(),
        NAME => [gpu.description.name.as_bytes(), &[0]].concat(),
        PARENT_DEVICE => 0_usize.to_ne_bytes().into(),
        PARTITION_MAX_SUB_DEVICES => 0_u32.to_ne_bytes().into(),
        _ => return INVALID_VALUE,
    };
    if !out.is_null() && room < answer.len() {
        return INVALID_VALUE;
    }
    // SAFETY: OpenCL's callers pass null or `room` writable bytes, and null or a writable size.
    unsafe {
        if !out.is_null() {
            out.cast::<u8>().copy_from_nonoverlapping(answer.as_ptr(), answer.len());
        }
        if !size.is_null() {
            size.write_unaligned(answer.len());
        }
    }
    SUCCESS
}
