//! A stub adapter, and a C program that lists what the loader makes of it.

use std::mem::offset_of;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use urox_abi::ur_dditable_t;

use crate::support::*;

/// What the stub's root devices are called.
pub const STUB_DEVICES: &str = "0\n1\n2\n";

/// Builds the stub as the adapter of a backend, in a folder.
pub fn stub_adapter(folder: &Path, backend: &str, macros: &[&str]) -> PathBuf {
    let layout = [
        format!("BACKEND=UR_BACKEND_{}", backend.to_uppercase()),
        format!("PLATFORM_TABLE={}", offset_of!(ur_dditable_t, Platform) / size_of::<usize>()),
        format!("DEVICE_TABLE={}", offset_of!(ur_dditable_t, Device) / size_of::<usize>()),
    ];
    let definitions = layout.iter().map(String::as_str).chain(macros.iter().copied()).map(|text| format!("-D{text}"));
    let flags: Vec<_> = definitions.chain(["-shared".to_owned(), "-fPIC".to_owned()]).collect();
    let file = folder.join(format!("libur_adapter_{backend}.so.0"));
    cc(include_str!("programs/stub_adapter.c"), &file, &flags);
    file
}

/// The C program, on Urox's loader and with no SYCL runtime in reach.
pub fn list_devices() -> Command {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
        let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("list_devices");
        cc(include_str!("programs/list_devices.c"), &program, &["-lur_loader"]);
        program
    });
    let mut program = command(&*PROGRAM);
    // Drivers that this machine really has stay out of the results.
    program.env("LD_LIBRARY_PATH", dist("lib")).env("OCL_ICD_VENDORS", "/nonexistent").env("CUDA_VISIBLE_DEVICES", "");
    program
}
