//! The `uroxFake*` functions, through which tests watch and steer the driver.
#![allow(unsafe_code)]

use std::ffi::c_char;
use std::sync::atomic::Ordering::SeqCst;

use crate::api::{Text, write_text};
use crate::array::{ARRAYS, MIPMAPS, SURFACES, TEXTURES};
use crate::graph::{EDGES_AT_START, EXECUTABLES, GRAPHS};
use crate::launch::KERNELS_RUN;
use crate::mapping::{PHYSICAL, RESERVATIONS};
use crate::module::{LINKS, MODULES};
use crate::pool::POOLS;
use crate::region::Kind;
use crate::stream::{EVENTS, STREAMS};
use crate::{calls, clock, driver, memory};

pub(crate) fn live_objects() -> Vec<(&'static str, u64)> {
    let regions = memory::regions();
    let of_kind = |kind| regions.iter().filter(|region| region.kind == kind).count() as u64;
    vec![
        ("context", driver::all_devices().iter().filter(|device| device.primary.lock().is_some()).count() as u64),
        (STREAMS.kind, STREAMS.count()),
        (EVENTS.kind, EVENTS.count()),
        (MODULES.kind, MODULES.count()),
        (LINKS.kind, LINKS.count()),
        (GRAPHS.kind, GRAPHS.count()),
        (EXECUTABLES.kind, EXECUTABLES.count()),
        (POOLS.kind, POOLS.count()),
        (PHYSICAL.kind, PHYSICAL.count()),
        ("reservation", RESERVATIONS.lock().len() as u64),
        ("mapping", of_kind(Kind::Mapped)),
        ("opened-memory", of_kind(Kind::Opened)),
        (ARRAYS.kind, ARRAYS.count()),
        (MIPMAPS.kind, MIPMAPS.count()),
        (TEXTURES.kind, TEXTURES.count()),
        (SURFACES.kind, SURFACES.count()),
        ("device-memory", of_kind(Kind::Device)),
        ("host-memory", of_kind(Kind::Pinned)),
        ("managed-memory", of_kind(Kind::Managed)),
        ("registered-memory", of_kind(Kind::Registered)),
    ]
}

/// Writes every count to the file that `UROX_FAKE_REPORT` names, for programs that cannot call these functions.
pub(crate) fn write_report() {
    let Some(path) = std::env::var_os("UROX_FAKE_REPORT") else { return };
    let mut lines = vec![format!("kernels run {}\n", uroxFakeKernelsRun())];
    lines.extend(calls::counts().iter().map(|(name, count)| format!("calls {name} {count}\n")));
    lines.extend(live_objects().iter().map(|(kind, count)| format!("live {kind} {count}\n")));
    for device in 0..driver::all_devices().len() as i32 {
        lines.push(format!("contexts {device} {}\n", uroxFakeContextsCreated(device)));
        lines.push(format!("bytes {device} {}\n", uroxFakeDeviceBytes(device)));
    }
    if let Err(error) = std::fs::write(&path, lines.concat()) {
        eprintln!("fake GPU: cannot write {}: {error}", path.display());
    }
}

#[unsafe(no_mangle)]
extern "C" fn uroxFakeCalls(name: Text) -> u64 {
    name.get().map_or(u64::MAX, calls::count)
}

#[unsafe(no_mangle)]
extern "C" fn uroxFakeLiveObjects(kind: Text) -> u64 {
    live_objects().iter().find(|(known, _)| kind.get().ok() == Some(known)).map_or(u64::MAX, |(_, count)| *count)
}

#[unsafe(no_mangle)]
extern "C" fn uroxFakeContextsCreated(device: i32) -> u64 {
    driver::all_devices().get(device as usize).map_or(0, |device| device.contexts_created.load(SeqCst))
}

#[unsafe(no_mangle)]
extern "C" fn uroxFakeDeviceBytes(device: i32) -> u64 {
    driver::all_devices().get(device as usize).map_or(0, |device| device.bytes_in_use.load(SeqCst))
}

#[unsafe(no_mangle)]
extern "C" fn uroxFakePinnedBytes() -> u64 {
    memory::regions().iter().filter(|region| region.kind == Kind::Pinned).map(|region| region.size).sum()
}

#[unsafe(no_mangle)]
extern "C" fn uroxFakeKernelsRun() -> u64 {
    KERNELS_RUN.load(SeqCst)
}

#[unsafe(no_mangle)]
extern "C" fn uroxFakeEdgesAtStart() -> u64 {
    EDGES_AT_START.load(SeqCst)
}

#[unsafe(no_mangle)]
extern "C" fn uroxFakeAdvanceClock(nanoseconds: u64) {
    clock::advance(nanoseconds);
}

#[unsafe(no_mangle)]
extern "C" fn uroxFakeFail(rules: Text) -> bool {
    rules.get().is_ok_and(calls::set_rules)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn uroxFakeLastProblem(buffer: *mut c_char, size: usize) -> usize {
    // SAFETY: the caller offers `size` bytes.
    unsafe { write_text(buffer, size, &calls::LAST_PROBLEM.lock()) }
}
