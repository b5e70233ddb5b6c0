//! Recognising programs that mix SYCL with native calls which wait for the whole device.
//!
//! Such a call cannot wait for a command that the driver has not been given yet, so those programs get no deferral.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use memchr::memmem;
use object::{Object, ObjectSection, ObjectSymbol};
use parking_lot::Mutex;
use urox_core::loaded;

#[rustfmt::skip]
const DEVICE_WAITS: &[&str] = &[
    "cudaDeviceSynchronize", "cudaThreadSynchronize", "cuCtxSynchronize", "cuCtxSynchronize_v2", "cuCtxRecordEvent",
    "hipDeviceSynchronize", "hipCtxSynchronize",
    // A free waits for the device too, and programs lean on that.
    "cudaFree", "cudaFreeHost", "cuMemFree_v2", "cuMemFreeHost", "hipFree", "hipHostFree",
];

/// How the names start of libraries that wait only for their own work, or when another file tells them to.
#[rustfmt::skip]
const SELF_CONTAINED: &[&str] = &[
    "libcuda.", "libcudart.", "libnvidia-", "libcublas.", "libcublasLt.", "libcudnn", "libcufft.", "libcufftw.",
    "libcufile.", "libcupti.", "libcurand.", "libcusolver.", "libcusolverMg.", "libcusparse.", "libcusparseLt.",
    "libcutensor.", "libnccl.", "libnvblas.", "libnvJitLink.", "libnvrtc.", "libnvrtc-builtins.", "libnvvm.",
    "libamdhip64.", "libhipblas.", "libhipblaslt.", "libhipfft.", "libhiprand.", "libhipsolver.", "libhipsparse.",
    "librocblas.", "librocfft.", "librocrand.", "librocsolver.", "librocsparse.", "librccl.", "libMIOpen.",
    "libmpi.", "libmpich.", "libmpi_gtl_", "libopen-pal.", "mca_", "libfabric.", "libucc_", "libucm_", "libuct_",
    "libur_adapter_", "libpocl-", "linux-vdso.",
];

struct Survey {
    loads: u64,
    seen: BTreeSet<PathBuf>,
    found: bool,
}

/// `loads` is a fresh [`loaded::loads`]. The files are looked at only if that has risen, and each only once.
pub fn program_waits_natively(loads: u64) -> bool {
    static SURVEY: Mutex<Survey> = Mutex::new(Survey { loads: 0, seen: BTreeSet::new(), found: false });
    let survey = &mut *SURVEY.lock();
    if !survey.found && loads > survey.loads {
        let culprit = loaded::files().into_iter().find(|file| survey.seen.insert(file.clone()) && may_wait(file));
        if let Some(file) = &culprit {
            tracing::debug!("no command will be deferred, since {} may wait for the whole device", file.display());
        }
        (survey.loads, survey.found) = (loads, culprit.is_some());
    }
    survey.found
}

fn may_wait(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    if SELF_CONTAINED.iter().any(|start| name.as_bytes().starts_with(start.as_bytes())) {
        return false;
    }
    // Nothing is known of a file that has been deleted since it was loaded.
    loaded::map(path).and_then(|binary| names_a_wait(&binary)).unwrap_or(true)
}

fn names_a_wait(binary: &[u8]) -> Option<bool> {
    let file = object::File::parse(binary).ok()?;
    let imports = || file.dynamic_symbols().filter(ObjectSymbol::is_undefined).filter_map(|symbol| symbol.name().ok());
    // The static CUDA runtime, which nvcc links by default, looks the driver's calls up by name.
    let looks_up = || {
        let text = file.section_by_name(".rodata").and_then(|section| section.data().ok()).unwrap_or_default();
        let end = b"Synchronize";
        let mut ends = memmem::find_iter(text, end).map(|at| at + end.len()).filter(|&at| text.get(at) == Some(&0));
        ends.any(|at| DEVICE_WAITS.iter().any(|name| text[..at].ends_with(name.as_bytes())))
    };
    Some(imports().any(|name| DEVICE_WAITS.contains(&name)) || (imports().any(|name| name == "dlsym") && looks_up()))
}
