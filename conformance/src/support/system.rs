//! What the cases need from the operating system.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{self, ExitStatus};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::eventually;
use crate::case::{Checked, failure};

/// A hung worker must not outlive an interrupted runner.
pub fn die_with_parent() {
    // SAFETY: this only sets a signal number.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
}

/// Runs the body in a forked child, which then calls `exit` with the number that the body returns.
pub fn in_forked_child(body: impl FnOnce() -> i32) -> Checked<ExitStatus> {
    // SAFETY: whether the child of a process with threads survives is what the caller checks.
    let child = unsafe { libc::fork() };
    ensure!(child >= 0, "fork failed: {}", io::Error::last_os_error())?;
    if child == 0 {
        die_with_parent();
        process::exit(body());
    }
    let mut status = 0;
    // SAFETY: the child is ours, and `status` is writable.
    let ended =
        eventually("the forked child ends", || Ok(unsafe { libc::waitpid(child, &mut status, libc::WNOHANG) } != 0));
    ended.map(|()| ExitStatus::from_raw(status))
}

/// Gives what the body returns in a forked child, which must then exit cleanly.
pub fn from_forked_child<T: Serialize + DeserializeOwned>(body: impl FnOnce() -> T) -> Checked<T> {
    let file = tempfile::NamedTempFile::new().map_err(failure)?;
    let status = in_forked_child(|| i32::from(serde_json::to_writer(file.as_file(), &body()).is_err()))?;
    ensure!(status.success(), "the forked child ended with {status}")?;
    serde_json::from_slice(&fs::read(&file).map_err(failure)?).map_err(failure)
}

/// Maps a file for good, so that what is written there outlives the process.
pub fn map_file(path: &Path, size: usize) -> Checked<*mut c_void> {
    let opened =
        File::options().read(true).write(true).open(path).and_then(|file| file.set_len(size as u64).map(|()| file));
    let file = opened.map_err(|error| failure(format!("cannot open {}: {error}", path.display())))?;
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: a new mapping, at an address that the kernel picks, disturbs nothing.
    let address = unsafe { libc::mmap(std::ptr::null_mut(), size, access, libc::MAP_SHARED, file.as_raw_fd(), 0) };
    ensure!(address != libc::MAP_FAILED, "mmap failed: {}", io::Error::last_os_error())?;
    Ok(address)
}

/// The processor time of all the threads of this process.
pub fn cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

pub fn resident_bytes() -> Checked<usize> {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kibibytes =
        status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim_end_matches("kB").trim().parse().ok());
    kibibytes.map(|kibibytes: usize| kibibytes << 10).ok_or_else(|| failure("/proc/self/status has no VmRSS"))
}

/// What the CUDA or HIP driver says is free on the thread's current device.
pub fn free_device_memory(is_hip: bool) -> Checked<usize> {
    type Ask = unsafe extern "C" fn(*mut usize, *mut usize) -> i32;
    let (file, name) = if is_hip { ("libamdhip64.so.6", "hipMemGetInfo") } else { ("libcuda.so.1", "cuMemGetInfo_v2") };
    let (mut free, mut total) = (0, 0);
    // SAFETY: the adapter has loaded this library already, and the function has this signature.
    let status =
        unsafe { libloading::Library::new(file).and_then(|it| Ok(it.get::<Ask>(name)?(&mut free, &mut total))) };
    match status {
        Ok(0) => Ok(free),
        other => Err(failure(format!("{name} gave {other:?}"))),
    }
}
