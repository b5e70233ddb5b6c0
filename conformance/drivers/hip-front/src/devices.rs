//! Devices. HIP has no contexts to manage: each thread has a current device, at first the one numbered zero.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_char;
use std::sync::LazyLock;

use hip_sys::{hipDeviceProp_tR0600, hipUUID};
use parking_lot::Mutex;
use urox_fake_gpu::api::{Handle, Out, answer, write_text};
use urox_fake_gpu::config::number;
use urox_fake_gpu::error::{Code, Result};

use crate::{GPU, ask};

pub const LOCAL_MEMORY: usize = 64 << 10;

thread_local! {
    pub static CURRENT: Cell<i32> = const { Cell::new(0) };
}

/// Any HIP call initialises the runtime.
#[inline]
pub fn initialize() -> Result {
    // SAFETY: there are no pointers.
    static OUTCOME: LazyLock<Result> = LazyLock::new(|| unsafe { GPU.cuInit(0) });
    OUTCOME.clone()
}

fn context_of(device: i32) -> Result<Handle> {
    static RETAINED: Mutex<BTreeMap<i32, Handle>> = Mutex::new(BTreeMap::new());
    let mut retained = RETAINED.lock();
    if let Some(context) = retained.get(&device) {
        return Ok(*context);
    }
    // SAFETY: there is only an output.
    let context = ask(|out| unsafe { GPU.cuDevicePrimaryCtxRetain(out, device) })?;
    retained.insert(device, context);
    Ok(context)
}

/// The GPU with the current device's context current, which is made now if this is its first use.
pub fn bound() -> Result<&'static crate::Gpu> {
    // SAFETY: there are no pointers.
    unsafe { GPU.cuCtxSetCurrent(context_of(CURRENT.get())?) }.map(|()| &GPU)
}

fn properties(device: i32) -> Result<hipDeviceProp_tR0600> {
    // SAFETY: there is only an output.
    let attribute = |name| ask(|out| unsafe { GPU.cuDeviceGetAttribute(out, name, device) });
    let mut properties = hipDeviceProp_tR0600 {
        // SAFETY: as above.
        totalGlobalMem: ask(|out| unsafe { GPU.cuDeviceTotalMem_v2(out, device) })? as usize,
        // SAFETY: as above.
        uuid: hipUUID { bytes: ask(|out| unsafe { GPU.cuDeviceGetUuid(out, device) })?.map(|byte| byte as c_char) },
        sharedMemPerBlock: LOCAL_MEMORY,
        sharedMemPerBlockOptin: LOCAL_MEMORY,
        maxSharedMemoryPerMultiProcessor: LOCAL_MEMORY,
        totalConstMem: i32::MAX as usize,
        memPitch: i32::MAX as usize,
        maxThreadsPerBlock: attribute(1)?,
        maxThreadsDim: [attribute(2)?, attribute(3)?, attribute(4)?],
        maxGridSize: [attribute(5)?, attribute(6)?, attribute(7)?],
        warpSize: attribute(10)?,
        regsPerBlock: attribute(12)?,
        clockRate: attribute(13)?,
        multiProcessorCount: attribute(16)?,
        ECCEnabled: attribute(32)?,
        pciBusID: attribute(33)?,
        pciDeviceID: attribute(34)?,
        memoryClockRate: attribute(36)?,
        memoryBusWidth: attribute(37)?,
        l2CacheSize: attribute(38)?,
        maxThreadsPerMultiProcessor: attribute(39)?,
        pciDomainID: attribute(50)?,
        major: attribute(75)?,
        minor: attribute(76)?,
        managedMemory: attribute(83)?,
        concurrentManagedAccess: attribute(89)?,
        cooperativeLaunch: attribute(95)?,
        canMapHostMemory: 1,
        concurrentKernels: 1,
        hostRegisterSupported: 1,
        streamPrioritiesSupported: 1,
        ..Default::default()
    };
    let hipDeviceProp_tR0600 { name, gcnArchName: architecture, .. } = &mut properties;
    // SAFETY: each length is that of its array.
    unsafe {
        GPU.cuDeviceGetName(name.as_mut_ptr(), name.len() as i32, device)?;
        write_text(architecture.as_mut_ptr(), architecture.len(), &(GPU.architecture)(device as usize));
    }
    Ok(properties)
}

export! {
    hipInit(flags: u32) => Code::INVALID_VALUE.unless(flags == 0, "the flags must be zero");
    hipRuntimeGetVersion(version: Out<i32>) => answer(version, || Ok(number("UROX_FAKE_HIP_VERSION", 60_342_134)));
    hipGetDeviceCount(count: Out<i32>) => GPU.cuDeviceGetCount(count);
    hipGetDevicePropertiesR0600(out: Out<hipDeviceProp_tR0600>, device: i32) => answer(out, || properties(device));
    hipGetDevice(device: Out<i32>) => answer(device, || Ok(CURRENT.get()));
    hipSetDevice(device: i32) => ask(|out| GPU.cuDeviceGet(out, device)).map(|device| CURRENT.set(device));
    hipDeviceSynchronize() => bound()?.cuCtxSynchronize();
    hipDeviceCanAccessPeer(can: Out<i32>, device: i32, peer: i32) => GPU.cuDeviceCanAccessPeer(can, device, peer);
    hipDeviceEnablePeerAccess(peer: i32, flags: u32) => {
        Code::INVALID_DEVICE.unless(peer != CURRENT.get(), "a device is not its own peer")?;
        bound()?.cuCtxEnablePeerAccess(context_of(peer)?, flags)
    };
    hipDeviceDisablePeerAccess(peer: i32) => bound()?.cuCtxDisablePeerAccess(context_of(peer)?);
}
