//! Allocation, pointer queries, copies and fills.

use std::ffi::c_void;
use std::sync::atomic::Ordering::SeqCst;

use super::{Handle, Out, answer, answer_if_asked, array, unless_idle};
use crate::context::Context;
use crate::error::{Code, Result};
use crate::region::{Kind, Region, Span};
use crate::stream::Stream;
use crate::transfer::{self, Rows};
use crate::{driver, memory};

pub const MEMORY_HOST: u32 = 1;
pub const MEMORY_DEVICE: u32 = 2;
pub const MEMORY_UNIFIED: u32 = 4;
const CPU: i32 = -1;

/// `CUDA_MEMCPY2D`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Copy2d {
    pub from: CopySide,
    pub to: CopySide,
    pub width: u64,
    pub height: u64,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct CopySide {
    pub x: u64,
    pub y: u64,
    pub memory_type: u32,
    pub host: u64,
    pub device: u64,
    pub array: Handle,
    pub pitch: u64,
}

impl CopySide {
    pub(super) unsafe fn rows(self, shape @ [width, height]: [u64; 2]) -> Result<Rows> {
        let invalid = Code::INVALID_VALUE;
        let holds_a_row = self.pitch >= width.saturating_add(self.x) || (self.pitch == 0 && height == 1);
        invalid.unless(holds_a_row && self.pitch <= i32::MAX as u64, "a pitch is too small or too large")?;
        let base = if self.memory_type == MEMORY_HOST { self.host } else { self.device };
        let start = base.saturating_add(self.y.saturating_mul(self.pitch)).saturating_add(self.x);
        // SAFETY: the caller offers these rows.
        let rows = unsafe { Rows::new(start, self.pitch, shape) }?;
        let is_as_said = match self.memory_type {
            MEMORY_HOST => !rows.is_on_device(),
            MEMORY_DEVICE => rows.is_device_addressable(),
            other => other == MEMORY_UNIFIED,
        };
        invalid.unless(is_as_said, "the memory is not of the stated type").map(|()| rows)
    }
}

pub fn cuMemGetInfo_v2(free: Out<u64>, total: Out<u64>) -> Result {
    let device = Context::current()?.device;
    answer_if_asked(free, device.model.memory - device.bytes_in_use.load(SeqCst));
    answer_if_asked(total, device.model.memory);
    Ok(())
}

fn allocate(address: Out<u64>, kind: Kind, size: u64) -> Result {
    answer(address, || Ok(memory::allocate(Context::current()?.device, kind, size)?.address))
}

fn free(address: u64, kinds: &[Kind]) -> Result {
    Context::current()?;
    if address == 0 { Ok(()) } else { memory::free(address, kinds, Code::INVALID_VALUE) }
}

pub fn cuMemAlloc_v2(address: Out<u64>, size: u64) -> Result {
    allocate(address, Kind::Device, size)
}

pub fn cuMemHostAlloc(address: Out<u64>, size: u64, flags: u32) -> Result {
    Code::INVALID_VALUE.unless(flags < 8, "a flag is unknown")?;
    allocate(address, Kind::Pinned, size)
}

pub fn cuMemAllocHost_v2(address: Out<u64>, size: u64) -> Result {
    allocate(address, Kind::Pinned, size)
}

pub fn cuMemAllocManaged(address: Out<u64>, size: u64, flags: u32) -> Result {
    Code::INVALID_VALUE.unless(flags == 1 || flags == 2, "the flags must be ATTACH_GLOBAL or ATTACH_HOST")?;
    allocate(address, Kind::Managed, size)
}

pub fn cuMemFree_v2(address: u64) -> Result {
    free(address, &[Kind::Device, Kind::Managed])
}

pub fn cuMemFreeAsync(address: u64, stream: Handle) -> Result {
    let (stream, region) = (Stream::for_work(stream)?, memory::find(address).filter(|it| it.address == address));
    let region = region.ok_or(Code::INVALID_VALUE.because("no allocation starts there"))?;
    Code::NOT_SUPPORTED.unless(region.kind == Kind::Device, "only device memory is freed in a stream")?;
    let freed = region.clone();
    let free = move || {
        memory::forget(&freed);
        Ok(())
    };
    let done = if crate::config::SETTINGS.do_nothing { free().map(|()| None) } else { stream.submit(free).map(Some) }?;
    region.pool.as_ref().inspect(|pool| pool.note_free(&region, done));
    Ok(())
}

pub fn cuMemFreeHost(address: u64) -> Result {
    free(address, &[Kind::Pinned])
}

pub unsafe fn cuMemHostRegister_v2(address: u64, size: u64, flags: u32) -> Result {
    let device = Context::current()?.device;
    let is_host = address != 0 && !memory::DEVICE_ADDRESSES.contains(&address);
    Code::INVALID_VALUE.unless(is_host && size > 0 && flags < 16, "the range or the flags are not valid")?;
    // SAFETY: the caller keeps the range valid until it is unregistered, which waits for work that uses it.
    memory::register(Region::registered(device, unsafe { Span::of_caller(address, size) }))
}

pub fn cuMemHostUnregister(address: u64) -> Result {
    Context::current()?;
    memory::free(address, &[Kind::Registered], Code::HOST_MEMORY_NOT_REGISTERED)
}

pub unsafe fn cuPointerGetAttributes(count: u32, names: *const u32, outs: *const *mut c_void, address: u64) -> Result {
    driver::devices()?;
    let region = memory::find(address);
    // SAFETY: both arrays have `count` elements.
    let (names, outs) = unsafe { (array(names, count as usize)?, array(outs, count as usize)?) };
    for (name, out) in names.iter().zip(outs) {
        let (size, value): (usize, &dyn Fn(&Region) -> u64) = match name {
            1 => (8, &|region| Context::handle_of(region.device) as u64),
            2 => (4, &|it| {
                if it.is_on_device() || it.kind == Kind::Managed { MEMORY_DEVICE } else { MEMORY_HOST }.into()
            }),
            3 => (8, &|_| address),
            4 => (8, &|region| if region.is_on_device() { 0 } else { address }),
            7 | 11 => (8, &|region| region.address), // buffer id; range start
            8 => (4, &|region| (region.kind == Kind::Managed).into()),
            9 => (4, &|region| region.device.ordinal as u64),
            12 => (8, &|region| region.size),
            _ => return Err(Code::INVALID_VALUE.because("the fake does not know this pointer attribute")),
        };
        Code::INVALID_VALUE.unless(!out.is_null(), "an output pointer is null")?;
        let invalid_device = -2_i64 as u64;
        let value = region.as_deref().map_or(if *name == 9 { invalid_device } else { 0 }, value);
        // SAFETY: the output has the attribute's type.
        unsafe { Span::of_caller(*out as u64, size as u64) }.write(&value.to_le_bytes());
    }
    Ok(())
}

pub unsafe fn cuPointerGetAttribute(out: *mut c_void, name: u32, address: u64) -> Result {
    driver::devices()?;
    Code::INVALID_VALUE.unless(memory::find(address).is_some(), "the driver does not know this pointer")?;
    // SAFETY: these are arrays of one.
    unsafe { cuPointerGetAttributes(1, &name, &out, address) }
}

pub unsafe fn cuMemcpyAsync(to: u64, from: u64, size: u64, stream: Handle) -> Result {
    unless_idle(|| {
        let (stream, shape) = (Stream::for_work(stream)?, [size, 1]);
        if size == 0 {
            return Ok(());
        }
        // SAFETY: the caller offers `size` bytes on each side.
        let (to, from) = unsafe { (Rows::new(to, size, shape)?, Rows::new(from, size, shape)?) };
        transfer::copy(&stream, to, from, shape)
    })
}

pub unsafe fn cuMemcpy(to: u64, from: u64, size: u64) -> Result {
    // SAFETY: the contract is the same.
    unsafe { cuMemcpyAsync(to, from, size, 0) }.and_then(|()| super::cuStreamSynchronize(0))
}

pub use {cuMemcpy as cuMemcpyDtoH_v2, cuMemcpy as cuMemcpyHtoD_v2};
pub use {
    cuMemcpyAsync as cuMemcpyDtoDAsync_v2, cuMemcpyAsync as cuMemcpyDtoHAsync_v2, cuMemcpyAsync as cuMemcpyHtoDAsync_v2,
};

pub unsafe fn cuMemcpy2DAsync_v2(copy: Option<&Copy2d>, stream: Handle) -> Result {
    unless_idle(|| {
        let (stream, invalid) = (Stream::for_work(stream)?, Code::INVALID_VALUE);
        let copy = copy.ok_or(invalid.because("the description is null"))?;
        let shape = [copy.width, copy.height];
        if shape.contains(&0) {
            return Ok(());
        }
        // SAFETY: the caller offers these rows.
        let (to, from) = unsafe { (copy.to.rows(shape)?, copy.from.rows(shape)?) };
        transfer::copy(&stream, to, from, shape)
    })
}

pub fn cuMemsetD8Async(address: u64, value: u8, count: u64, stream: Handle) -> Result {
    unless_idle(|| transfer::fill(&Stream::for_work(stream)?, address, [value], count))
}

pub fn cuMemsetD16Async(address: u64, value: u16, count: u64, stream: Handle) -> Result {
    unless_idle(|| transfer::fill(&Stream::for_work(stream)?, address, value.to_le_bytes(), count))
}

pub fn cuMemsetD32Async(address: u64, value: u32, count: u64, stream: Handle) -> Result {
    unless_idle(|| transfer::fill(&Stream::for_work(stream)?, address, value.to_le_bytes(), count))
}

fn check_managed(address: u64, size: u64) -> Result {
    let is_managed = memory::find_range(address, size)?.is_some_and(|region| region.kind == Kind::Managed);
    Code::INVALID_VALUE.unless(is_managed && size > 0, "the range is empty, or is not managed memory")
}

fn check_location(device: i32) -> Result {
    if device == CPU { Ok(()) } else { driver::device(device).map(drop) }
}

pub fn cuMemPrefetchAsync(address: u64, size: u64, device: i32, stream: Handle) -> Result {
    Stream::for_work(stream).and_then(|_| check_managed(address, size)).and_then(|()| check_location(device))
}

pub fn cuMemAdvise(address: u64, size: u64, advice: u32, device: i32) -> Result {
    Context::current().and_then(|_| check_managed(address, size))?;
    match advice {
        1 | 2 | 4 => Ok(()),
        3 | 5 | 6 => check_location(device),
        _ => Err(Code::INVALID_VALUE.because("the advice is unknown")),
    }
}
