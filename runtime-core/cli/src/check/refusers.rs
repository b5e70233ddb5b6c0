//! Libraries whose host code is known to turn a device down, although their kernels could run on it.

use std::path::Path;

use urox_image::Device;

pub struct Refuser {
    /// How its file's name starts. Wheels add a hash to it.
    stem: &'static str,
    pub reason: &'static str,
    pub fix: &'static str,
}

/// These turn down an NVIDIA GPU that runs their SPIR-V.
const REFUSERS: [Refuser; 1] = [Refuser {
    stem: "libdnnl",
    reason: "oneDNN, as Intel builds it, turns down every GPU that is not Intel's, whatever its kernels could do.",
    fix: "Use a program that can do without it, as llama.cpp can, or a oneDNN built with DNNL_GPU_VENDOR=NVIDIA.",
}];

pub fn find(path: &Path, device: &Device) -> Option<&'static Refuser> {
    let stem = path.file_name()?.to_str()?.split(['.', '-']).next()?;
    REFUSERS.iter().find(|refuser| refuser.stem == stem && device.target.translates())
}

/// For a library that turns down only some calls.
pub fn caveat(path: &Path, device: &Device) -> Option<&'static str> {
    let name = path.file_name()?.to_str()?;
    (name.starts_with("libmkl_sycl_") && name.ends_with(".so.6") && device.target.translates()).then_some(
        "oneMKL 2026 turns down most work on a GPU that is not Intel's. Urox serves the common calls with cuBLAS, cuFFT \
         and cuSOLVER, if `urox doctor` finds them.",
    )
}
