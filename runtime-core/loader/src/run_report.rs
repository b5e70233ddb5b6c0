//! Tells `urox run` which devices its program made queues on, so that it explains only failures that concern them.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};

use crate::objects::Device;
use crate::selector::backend_name;

/// Holds the `/proc` path of a file that `urox run` keeps in memory, so that the program inherits no descriptor.
pub const VARIABLE: &str = "UROX_RUN_REPORT";
pub const MEMORY_FILE: &std::ffi::CStr = c"urox-run-report";

/// How the report names a device.
pub fn line_for(device: &Device) -> String {
    format!("{} {}", backend_name(device.backend()), device.name())
}

pub(crate) fn note_queue(device: &Device) {
    static REPORT: OnceLock<Option<PathBuf>> = OnceLock::new();
    static NOTED: Mutex<Vec<usize>> = Mutex::new(Vec::new());

    let Some(report) = REPORT.get_or_init(|| std::env::var_os(VARIABLE).map(PathBuf::from)) else { return };
    // Never waits: after a `fork` the lock may have no owner. The worst outcome is a repeated line.
    if let Ok(mut noted) = NOTED.try_lock() {
        if noted.contains(&device.address()) {
            return;
        }
        noted.push(device.address());
    }
    // A program can outlive `urox run`, whose process number may then be another's.
    let expected = format!("/memfd:{}", MEMORY_FILE.to_string_lossy());
    if fs::read_link(report).is_ok_and(|target| target.to_string_lossy().starts_with(&expected)) {
        let line = line_for(device) + "\n";
        // Without the report, a failure merely goes unexplained.
        let _ = OpenOptions::new().append(true).open(report).and_then(|mut file| file.write_all(line.as_bytes()));
    }
}
