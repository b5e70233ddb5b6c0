//! Recognising programs that mix SYCL with native calls which wait for the whole device.
//!
//! Such a call cannot wait for a command that the driver has not been given yet, so those programs get no deferral.

use std::path::PathBuf;

use object::{Object, ObjectSymbol};
use parking_lot::Mutex;
use urox_core::loaded;

/// A free waits for the device too, and programs lean on that.
const DEVICE_WAITS: &[&str] =
    &["cudaDeviceSynchronize", "cuCtxSynchronize", "cudaFree", "cuMemFree_v2", "hipDeviceSynchronize", "hipFree"];

pub fn program_waits_natively() -> bool {
    static LAST: Mutex<(Vec<PathBuf>, bool)> = Mutex::new((Vec::new(), false));
    let (files, mut last) = (loaded::files(), LAST.lock());
    if files != last.0 {
        let mut new_files = files.iter().filter(|file| !last.0.contains(file));
        let found = last.1 || new_files.any(|file| loaded::map(file).is_some_and(|bytes| mixes(&bytes)));
        tracing::debug!(found, "looked for native waits beside SYCL");
        *last = (files, found);
    }
    last.1
}

/// Whether one binary both submits work through us and names such a call. MPI and PyTorch alone do not count.
fn mixes(binary: &[u8]) -> bool {
    let Ok(file) = object::File::parse(binary) else { return false };
    let imports = || file.dynamic_symbols().filter(ObjectSymbol::is_undefined).filter_map(|symbol| symbol.name().ok());
    let submits = |name: &str| ["_ZN4sycl", "urEnqueue", "urKernelLaunch"].iter().any(|start| name.starts_with(start));
    // The static CUDA runtime is not imported, but leaves its names in the full symbol table.
    let linked_in = file.symbols().filter_map(|symbol| symbol.name().ok());
    imports().any(submits) && imports().chain(linked_in).any(|name| DEVICE_WAITS.contains(&name))
}
