//! The driver's life in a process: before `cuInit`, after exit has begun, and in a forked child.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::sync::atomic::{AtomicI32, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::config::{Model, Vendor, visible_models};
use crate::context::Context;
use crate::error::{Code, Result};
use crate::{calls, inspect};

static DEVICES: OnceLock<Vec<Device>> = OnceLock::new();
/// The code that every call fails with once the driver is beyond use.
static ENDED: AtomicI32 = AtomicI32::new(0);

thread_local! {
    pub static IN_HOST_FUNCTION: Cell<bool> = const { Cell::new(false) };
}

pub struct Device {
    pub ordinal: usize,
    pub model: Model,
    /// The primary context, and how often it is retained.
    pub primary: Mutex<Option<(Arc<Context>, u32)>>,
    pub contexts_created: AtomicU64,
    pub bytes_in_use: AtomicU64,
}

pub fn initialize(vendor: Vendor) -> Result {
    DEVICES.get_or_init(|| {
        // SAFETY: the handlers are plain functions, in a library that is never unloaded.
        unsafe {
            libc::pthread_atfork(None, None, Some(after_fork));
            libc::atexit(at_exit);
        }
        let device = |(ordinal, model)| Device {
            ordinal,
            model,
            primary: Mutex::default(),
            contexts_created: 0.into(),
            bytes_in_use: 0.into(),
        };
        visible_models(vendor).into_iter().enumerate().map(device).collect()
    });
    Code::NO_DEVICE.unless(!all_devices().is_empty(), "no device is visible")?;
    devices().map(drop)
}

extern "C" fn after_fork() {
    ENDED.store(Code::NOT_INITIALIZED.0, SeqCst);
}

extern "C" fn at_exit() {
    if ENDED.load(SeqCst) == 0 {
        inspect::write_report();
        // Only NVIDIA's driver refuses calls from exit handlers that run after its own.
        if all_devices().iter().all(|device| device.model.vendor == Vendor::Nvidia) {
            ENDED.store(Code::DEINITIALIZED.0, SeqCst);
        }
    }
}

/// The devices, whatever state the driver is in.
pub fn all_devices() -> &'static [Device] {
    DEVICES.get().map_or(&[], Vec::as_slice)
}

/// The devices, if the driver may be called now.
pub fn devices() -> Result<&'static [Device]> {
    let ended = Code(ENDED.load(SeqCst));
    ended.unless(ended == Code::SUCCESS, "the process has forked, or is exiting")?;
    Code::NOT_PERMITTED.unless(!IN_HOST_FUNCTION.get(), "a host function may not call the driver")?;
    Code::NOT_INITIALIZED.unless(!all_devices().is_empty(), "the driver has not been initialised")?;
    Ok(all_devices())
}

pub fn device(ordinal: i32) -> Result<&'static Device> {
    let device = devices()?.get(ordinal as usize).ok_or(Code::INVALID_DEVICE.because("no device has that ordinal"))?;
    calls::concerns_device(device.ordinal)?;
    Ok(device)
}
