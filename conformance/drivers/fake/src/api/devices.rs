//! Initialisation, devices and contexts.

use std::ffi::c_char;

use super::{Handle, Out, answer, answer_if_asked, unless_idle, write_text};
use crate::config::{self, Model, SETTINGS, Vendor};
use crate::context::{CURRENT, Context};
use crate::driver;
use crate::error::{Code, Result};

pub const HIGHEST_PRIORITY: i32 = -5;

pub fn cuInit(flags: u32) -> Result {
    Code::INVALID_VALUE.unless(flags == 0, "the flags must be zero")?;
    driver::initialize(Vendor::Nvidia)
}

/// Stands in for `cuInit` where the devices are to be the list's AMD ones.
pub fn initialize_as_amd() -> Result {
    driver::initialize(Vendor::Amd)
}

pub fn cuDriverGetVersion(version: Out<i32>) -> Result {
    answer(version, || Ok(SETTINGS.driver_version))
}

pub fn cuGetErrorName(code: Code, name: Out<*const c_char>) -> Result {
    describe(name, code.describe().map(|(name, _)| name.as_ptr()))
}

pub fn cuGetErrorString(code: Code, text: Out<*const c_char>) -> Result {
    describe(text, code.describe().map(|(_, text)| text.as_ptr()))
}

fn describe(out: Out<*const c_char>, text: Option<*const c_char>) -> Result {
    answer(out, || Ok(text.unwrap_or_default()))?;
    Code::INVALID_VALUE.unless(text.is_some(), "the code is unknown")
}

pub fn cuDeviceGetCount(count: Out<i32>) -> Result {
    answer(count, || Ok(driver::devices()?.len() as i32))
}

pub fn cuDeviceGet(device: Out<i32>, ordinal: i32) -> Result {
    answer(device, || driver::device(ordinal).map(|_| ordinal))
}

unsafe fn name_device(buffer: *mut c_char, size: i32, device: i32, name: fn(&Model) -> String) -> Result {
    let name = name(&driver::device(device)?.model);
    Code::INVALID_VALUE.unless(!buffer.is_null() && size > 0, "there is no room for the text")?;
    // SAFETY: the caller offers `size` bytes.
    unsafe { write_text(buffer, size as usize, &name) };
    Ok(())
}

pub unsafe fn cuDeviceGetName(buffer: *mut c_char, size: i32, device: i32) -> Result {
    // SAFETY: the contract is the same.
    unsafe { name_device(buffer, size, device, |model| model.name.clone()) }
}

pub unsafe fn cuDeviceGetPCIBusId(buffer: *mut c_char, size: i32, device: i32) -> Result {
    // SAFETY: the contract is the same.
    unsafe { name_device(buffer, size, device, |model| format!("0000:{:02X}:00.0", bus(model))) }
}

fn bus(model: &Model) -> u32 {
    0x1a + u32::from(model.slot)
}

pub fn cuDeviceTotalMem_v2(bytes: Out<u64>, device: i32) -> Result {
    answer(bytes, || Ok(driver::device(device)?.model.memory))
}

pub fn cuDeviceGetUuid(uuid: Out<[u8; 16]>, device: i32) -> Result {
    let mut bytes = *b"urox fake gpu #0";
    bytes[15] = bytes[15].wrapping_add(driver::device(device)?.model.slot);
    answer(uuid, || Ok(bytes))
}

pub use cuDeviceGetUuid as cuDeviceGetUuid_v2;

pub fn cuDeviceCanAccessPeer(can: Out<i32>, device: i32, peer: i32) -> Result {
    answer(can, || Ok((driver::device(device)?.ordinal != driver::device(peer)?.ordinal).into()))
}

/// Any two devices are peers, over a link with no atomics.
pub fn cuDeviceGetP2PAttribute(value: Out<i32>, attribute: u32, device: i32, peer: i32) -> Result {
    let are_two = driver::device(device)?.ordinal != driver::device(peer)?.ordinal;
    Code::INVALID_DEVICE.unless(are_two, "a device is not its own peer")?;
    Code::INVALID_VALUE.unless((1..=4).contains(&attribute), "the attribute is unknown")?;
    answer(value, || Ok((attribute == 2).into()))
}

pub fn cuDeviceGetAttribute(value: Out<i32>, attribute: u32, device: i32) -> Result {
    let model = &driver::device(device)?.model;
    let number = match attribute {
        1 => config::THREADS_PER_BLOCK,
        2..=4 => model.max_block()[attribute as usize - 2],
        5..=7 => model.max_grid()[attribute as usize - 5],
        8 => model.default_shared(),
        9 | 12 | 82 => 64 << 10, // constant memory; registers per block and per multiprocessor
        10 => model.warp_size(),
        11 => i32::MAX as u32, // pitch
        13 => 1_980_000,       // clock, kHz
        14 | 30 => 512,        // texture and surface alignment
        16 => config::MULTIPROCESSORS,
        21..=29 | 42..=43 | 45..=49 | 52..=74 | 77 => crate::array::MAX_SIZE as u32, // texture and surface sizes
        33 => bus(model),
        36 => 2_619_000, // memory clock, kHz
        37 => 5120,      // memory bus, bits
        38 => 50 << 20,  // L2 cache
        39 => config::THREADS_PER_MULTIPROCESSOR,
        40 => 3,  // copy engines
        51 => 32, // texture pitch alignment
        75 => model.capability.0 as u32,
        76 => model.capability.1 as u32,
        81 => model.max_shared() + 1024,
        87 => 2, // single against double precision
        97 => model.max_shared(),
        106 => config::BLOCKS_PER_MULTIPROCESSOR,
        102 | 103 => 1,                          // virtual memory, and exporting it as a file descriptor
        115 => 1,                                // memory pools
        120 => (model.capability.0 >= 9).into(), // clusters
        139 => 0x2330_10de,                      // PCI device and vendor
        // Overlap, mapped memory, concurrent kernels, ECC, unified addressing, priorities, L1 caches, managed memory
        // and concurrent access to it, preemption, host pointers to registered memory, cooperative launch, registering.
        15 | 19 | 31 | 32 | 41 | 78..=80 | 83 | 89..=91 | 95 | 99 => 1,
        17..=143 => 0,
        _ => return Err(Code::INVALID_VALUE.because("the attribute is unknown")),
    };
    answer(value, || Ok(number as i32))
}

pub fn cuDevicePrimaryCtxRetain(context: Out<Handle>, device: i32) -> Result {
    answer(context, || driver::device(device).map(Context::retain))
}

pub fn cuDevicePrimaryCtxGetState(device: i32, flags: Out<u32>, active: Out<i32>) -> Result {
    let is_active = driver::device(device)?.primary.lock().is_some();
    answer(flags, || Ok(0)).and_then(|()| answer(active, || Ok(is_active.into())))
}

pub fn cuDevicePrimaryCtxRelease_v2(device: i32) -> Result {
    Context::release(driver::device(device)?)
}

pub fn cuCtxGetCurrent(context: Out<Handle>) -> Result {
    answer(context, || driver::devices().map(|_| CURRENT.get()))
}

pub fn cuCtxSetCurrent(context: Handle) -> Result {
    if context == 0 { driver::devices().map(drop) } else { Context::device_of(context).map(drop) }?;
    if CURRENT.replace(context) == 0 {
        // A thread's first parking takes the dynamic loader's lock. That is for its set-up, and not for some later launch.
        parking_lot::Condvar::new().wait_for(&mut parking_lot::Mutex::new(()).lock(), std::time::Duration::ZERO);
    }
    Ok(())
}

pub fn cuCtxGetDevice(device: Out<i32>) -> Result {
    answer(device, || Ok(Context::find(CURRENT.get())?.device.ordinal as i32))
}

pub fn cuCtxSynchronize() -> Result {
    unless_idle(|| Context::current()?.synchronize())
}

pub fn cuCtxGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>) -> Result {
    Context::current()?;
    answer_if_asked(least, 0);
    answer_if_asked(greatest, HIGHEST_PRIORITY);
    Ok(())
}

pub fn cuCtxEnablePeerAccess(peer: Handle, flags: u32) -> Result {
    let (context, peer) = (Context::current()?, Context::find(peer)?);
    Code::INVALID_VALUE.unless(flags == 0, "the flags must be zero")?;
    Code::PEER_ACCESS_UNSUPPORTED.unless(!context.is(&peer), "a device is not its own peer")?;
    Code::PEER_ACCESS_ALREADY_ENABLED.unless(context.peers.lock().insert(peer.device.ordinal), "it is a peer already")
}

pub fn cuCtxDisablePeerAccess(peer: Handle) -> Result {
    let (context, peer) = (Context::current()?, Context::find(peer)?);
    Code::PEER_ACCESS_NOT_ENABLED.unless(context.peers.lock().remove(&peer.device.ordinal), "it is not a peer")
}
