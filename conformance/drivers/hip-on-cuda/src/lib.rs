//! A `libamdhip64.so.6` that forwards to `libcuda.so.1`, so that the HIP adapter runs real kernels on an NVIDIA GPU.
#![allow(unsafe_code)]

use std::sync::LazyLock;

use libloading::Library;
use urox_fake_gpu::config::{Vendor, visible_models};
use urox_fake_gpu::error::{Code, Result};
use urox_test_hip_front::Gpu;

// SAFETY: loading the CUDA driver runs only its own initialisers.
static CUDA: LazyLock<Option<Library>> = LazyLock::new(|| unsafe { Library::new("libcuda.so.1") }.ok());

/// # Safety
/// `F` is the function's type.
unsafe fn find<F: Copy>(name: &str) -> Result<F> {
    let library = CUDA.as_ref().ok_or(Code::NO_DEVICE.because("libcuda.so.1 did not load"))?;
    // SAFETY: the caller names the type, and the library is never closed.
    unsafe { library.get(name) }.map(|symbol| *symbol).map_err(|error| Code::NOT_SUPPORTED.because(error.to_string()))
}

macro_rules! forwarded {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {{
        use std::ffi::{c_char, c_void};
        use urox_fake_gpu::api::*;
        Gpu {
            $($name: |$($argument),*| {
                static FUNCTION: LazyLock<Result<unsafe extern "C" fn($($type),*) -> Code>> =
                    // SAFETY: the list has the signatures of `cuda.h`.
                    LazyLock::new(|| unsafe { find(stringify!($name)) });
                // SAFETY: whoever calls through the table keeps to `cuda.h`.
                let code = unsafe { FUNCTION.clone()?($($argument),*) };
                code.unless(code == Code::SUCCESS, concat!(stringify!($name), " failed"))
            },)*
            architecture,
        }
    }};
}

#[unsafe(no_mangle)]
static UROX_GPU_BEHIND_HIP: Gpu = urox_fake_gpu::for_all_entry_points!(forwarded);

/// The default has wavefronts of 32, as the GPU beneath has.
fn architecture(_ordinal: usize) -> String {
    let named = std::env::var_os("UROX_FAKE_DEVICES").and_then(|_| visible_models(Vendor::Amd).into_iter().next());
    named.map_or_else(|| "gfx1100".to_owned(), |model| model.architecture)
}
