//! Allocation, pointer queries, copies and fills.

use hip_sys::*;
use urox_fake_gpu::api::{Copy2d, CopySide, Handle, MEMORY_DEVICE, MEMORY_HOST, MEMORY_UNIFIED, Out, answer};
use urox_fake_gpu::config::SETTINGS;
use urox_fake_gpu::error::{Code, Result};

use crate::GPU;
use crate::devices::{bound, version};

#[derive(Default)]
struct Allocation {
    /// Zero for memory that the runtime does not know.
    memory_type: u32,
    is_managed: u32,
    device: i32,
    start: u64,
    size: u64,
}

fn allocation(address: u64) -> Result<Allocation> {
    let mut found = Allocation::default();
    let Allocation { memory_type, is_managed, device, start, size } = &mut found;
    let outs = [
        &raw mut *memory_type as _,
        &raw mut *is_managed as _,
        &raw mut *device as _,
        &raw mut *start as _,
        &raw mut *size as _,
    ];
    // SAFETY: each output has the type of its `CUpointer_attribute`.
    unsafe { GPU.cuPointerGetAttributes(5, [2, 8, 9, 11, 12].as_ptr(), outs.as_ptr(), address) }?;
    Ok(found)
}

fn attributes(address: u64) -> Result<hipPointerAttribute_t> {
    Code::INVALID_VALUE.unless(address != 0, "the pointer is null")?;
    let Allocation { memory_type, is_managed, device, .. } = allocation(address)?;
    let (type_, host, on_device) = match memory_type {
        0 => return Ok(hipPointerAttribute_t { type_: hipMemoryTypeUnregistered, device: -2, ..Default::default() }),
        _ if is_managed != 0 => (hipMemoryTypeManaged, address, address),
        MEMORY_HOST => (hipMemoryTypeHost, address, address),
        _ => (hipMemoryTypeDevice, 0, address),
    };
    let (hostPointer, devicePointer, isManaged) = (host as _, on_device as _, is_managed as i32);
    Ok(hipPointerAttribute_t { type_, device, devicePointer, hostPointer, isManaged, allocationFlags: 0 })
}

/// Unlike CUDA, HIP gives a null pointer for zero bytes.
fn allocate(address: Out<u64>, size: u64, call: impl FnOnce(Out<u64>) -> Result) -> Result {
    if size == 0 { answer(address, || Ok(0)) } else { call(address) }
}

/// ROCm waits for any copy that touches ordinary memory, however small.
fn copy(ends: [u64; 2], kind: hipMemcpyKind, stream: Handle, start: impl FnOnce() -> Result) -> Result {
    if SETTINGS.do_nothing {
        return Ok(());
    }
    Code(hipErrorInvalidMemcpyDirection.0 as i32).unless(kind.0 <= hipMemcpyDefault.0, "the direction is unknown")?;
    start()?;
    let is_pageable = allocation(ends[0])?.memory_type == 0 || allocation(ends[1])?.memory_type == 0;
    // SAFETY: there are no pointers.
    if is_pageable { unsafe { GPU.cuStreamSynchronize(stream) } } else { Ok(()) }
}

/// Where one side of a 2D copy starts, given whether the direction says that it is on the device.
fn start_of_rows(address: u64, kind: hipMemcpyKind, said_to_be_on_device: bool) -> Result<u64> {
    let found = allocation(address)?;
    let is_on_device = found.memory_type == MEMORY_DEVICE && found.is_managed == 0;
    if kind != hipMemcpyDefault {
        return Code::INVALID_VALUE
            .unless(is_on_device == said_to_be_on_device, "the direction is wrong")
            .map(|()| address);
    }
    // A fault of ROCm 6.0, which adapters have to avoid.
    let counts_twice = version() < 60_100_000 && found.memory_type != 0 && !is_on_device;
    Ok(if counts_twice { address + (address - found.start) } else { address })
}

export! {
    hipMemGetInfo(free: Out<u64>, total: Out<u64>) => bound()?.cuMemGetInfo_v2(free, total);
    hipMalloc(address: Out<u64>, size: u64) => allocate(address, size, |out| bound()?.cuMemAlloc_v2(out, size));
    hipHostMalloc(address: Out<u64>, size: u64, flags: u32) =>
        allocate(address, size, |out| bound()?.cuMemHostAlloc(out, size, flags & !hipHostMallocCoherent));
    hipMallocManaged(address: Out<u64>, size: u64, flags: u32) => bound()?.cuMemAllocManaged(address, size, flags);
    hipFree(address: u64) => bound()?.cuMemFree_v2(address);
    hipHostFree(address: u64) => bound()?.cuMemFreeHost(address);
    hipHostRegister(address: u64, size: u64, flags: u32) => bound()?.cuMemHostRegister_v2(address, size, flags);
    hipHostUnregister(address: u64) => bound()?.cuMemHostUnregister(address);
    hipPointerGetAttributes(out: Out<hipPointerAttribute_t>, address: u64) => answer(out, || attributes(address));
    hipMemGetAddressRange(start: Out<u64>, size: Out<u64>, address: u64) => {
        let found = allocation(address)?;
        Code::NOT_FOUND.unless(found.memory_type != 0, "the runtime does not know this pointer")?;
        answer(start, || Ok(found.start)).and(answer(size, || Ok(found.size)))
    };
    hipMemcpyAsync(to: u64, from: u64, size: u64, kind: hipMemcpyKind, stream: Handle) =>
        copy([to, from], kind, stream, || bound()?.cuMemcpyAsync(to, from, size, stream));
    hipMemcpy2DAsync(
        to: u64, to_pitch: u64, from: u64, from_pitch: u64, width: u64, height: u64, kind: hipMemcpyKind, stream: Handle
    ) => {
        Code(hipErrorInvalidPitchValue.0 as i32)
            .unless(width <= to_pitch.min(from_pitch), "a pitch is less than the width")?;
        let (to, from) = (start_of_rows(to, kind, kind.0 & 1 != 0)?, start_of_rows(from, kind, kind.0 & 2 != 0)?);
        let side = |device, pitch| CopySide { memory_type: MEMORY_UNIFIED, device, pitch, ..CopySide::default() };
        let rectangle = Copy2d { from: side(from, from_pitch), to: side(to, to_pitch), width, height };
        copy([to, from], kind, stream, || bound()?.cuMemcpy2DAsync_v2(Some(&rectangle), stream))
    };
    hipMemsetD8Async(to: u64, value: u8, count: u64, stream: Handle) =>
        bound()?.cuMemsetD8Async(to, value, count, stream);
    hipMemsetD16Async(to: u64, value: u16, count: u64, stream: Handle) =>
        bound()?.cuMemsetD16Async(to, value, count, stream);
    hipMemsetD32Async(to: u64, value: u32, count: u64, stream: Handle) =>
        bound()?.cuMemsetD32Async(to, value, count, stream);
    hipMemPrefetchAsync(address: u64, size: u64, device: i32, stream: Handle) =>
        bound()?.cuMemPrefetchAsync(address, size, device, stream);
    hipMemAdvise(address: u64, size: u64, advice: u32, device: i32) => {
        // CUDA has no coarse grain, so such advice is checked as one that changes nothing would be.
        let is_about_grain = [hipMemAdviseSetCoarseGrain.0, hipMemAdviseUnsetCoarseGrain.0].contains(&advice);
        bound()?.cuMemAdvise(address, size, if is_about_grain { hipMemAdviseUnsetReadMostly.0 } else { advice }, device)
    };
}
