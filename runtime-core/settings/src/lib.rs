//! Every setting that Urox takes from the environment, read the way people type it.
//!
//! A setting is one constant below: its names, and the reader in [`read`] for its kind of value. A new one also goes
//! in [`problems`], so that `urox doctor` looks at it.

pub mod read;
mod setting;
mod ur_log;

use std::path::PathBuf;

pub use read::bare;
pub use setting::{Misread, Setting};
pub use ur_log::UrLog;

/// `off`, or a filter, which the adapters parse.
pub const LOG: Setting<String> = Setting::new(&["UROX_LOG"], read::log_filter);
pub const BATCH: Setting<bool> = Setting::new(&["UROX_BATCH"], read::switch);
/// In bytes, as all sizes are once they are read.
pub const POOL_SIZE: Setting<u64> = Setting::new(&["UROX_POOL_MIB"], read::mebibytes);
pub const CACHE_SIZE: Setting<u64> = Setting::new(&["UROX_CACHE_MIB"], read::mebibytes);
pub const CACHE_DIR: Setting<PathBuf> = Setting::new(&["UROX_CACHE_DIR"], read::folder);
/// Where the IR and the PTX of each translated kernel are written.
pub const DUMP_DIR: Setting<PathBuf> = Setting::new(&["UROX_DUMP_DIR"], read::folder);
/// Whether NVIDIA's libraries serve oneMKL's calls.
pub const MKL: Setting<bool> = Setting::new(&["UROX_MKL"], read::switch);
pub const SPIRV: Setting<Spirv> = Setting::new(&["UROX_SPIRV"], Spirv::read);
pub const SPECIALIZE: Setting<Specialize> = Setting::new(&["UROX_SPECIALIZE"], Specialize::read);
pub const LEVEL_ZERO: Setting<LevelZero> = Setting::new(&["UROX_LEVEL_ZERO"], LevelZero::read);

// Upstream's settings.
pub const ADAPTERS_FORCE_LOAD: Setting<Vec<PathBuf>> = Setting::new(&["UR_ADAPTERS_FORCE_LOAD"], read::paths);
pub const ADAPTERS_SEARCH_PATH: Setting<Vec<PathBuf>> = Setting::new(&["UR_ADAPTERS_SEARCH_PATH"], read::paths);
pub const ADAPTERS_DEEP_BIND: Setting<bool> = Setting::new(&["UR_ADAPTERS_DEEP_BIND"], read::switch);
pub const PRELOAD_FILTER: Setting<bool> = Setting::new(&["UR_LOADER_PRELOAD_FILTER"], read::switch);
pub const LAYERS: Setting<Vec<String>> = Setting::new(&["UR_ENABLE_LAYERS"], read::names);
pub const SUPPRESS_ERRORS: Setting<bool> =
    Setting::new(&["UR_SUPPRESS_ERROR_MESSAGE", "SYCL_PI_SUPPRESS_ERROR_MESSAGE"], read::presence);
pub const CUDA_ABORT: Setting<bool> = Setting::new(&["UR_CUDA_ABORT", "PI_CUDA_ABORT"], read::presence);
pub const HIP_ABORT: Setting<bool> = Setting::new(&["UR_HIP_ABORT", "PI_HIP_ABORT"], read::presence);
pub const CUDA_IMAGE_ACCESSORS: Setting<bool> = Setting::new(&["SYCL_UR_CUDA_ENABLE_IMAGE_SUPPORT"], read::presence);
pub const CUDA_LOCAL_MEMORY: Setting<u64> =
    Setting::new(&["UR_CUDA_MAX_LOCAL_MEM_SIZE", "SYCL_PI_CUDA_MAX_LOCAL_MEM_SIZE"], read::bytes);
pub const HIP_LOCAL_MEMORY: Setting<u64> =
    Setting::new(&["UR_HIP_MAX_LOCAL_MEM_SIZE", "SYCL_PI_HIP_MAX_LOCAL_MEM_SIZE"], read::bytes);

// The drivers' settings.
pub const CUDA_LAUNCH_BLOCKING: Setting<bool> = Setting::new(&["CUDA_LAUNCH_BLOCKING"], read::switch);
pub const HIP_LAUNCH_BLOCKING: Setting<bool> = Setting::new(&["HIP_LAUNCH_BLOCKING"], read::switch);

/// The settings whose values cannot be read.
pub fn problems() -> Vec<Misread> {
    let switches = [BATCH, MKL, ADAPTERS_DEEP_BIND, PRELOAD_FILTER, CUDA_LAUNCH_BLOCKING, HIP_LAUNCH_BLOCKING];
    let sizes = [POOL_SIZE, CACHE_SIZE, CUDA_LOCAL_MEMORY, HIP_LOCAL_MEMORY];
    let problems = (switches.map(|it| it.read().err()).into_iter())
        .chain(sizes.map(|it| it.read().err()))
        .chain([CACHE_DIR, DUMP_DIR].map(|it| it.read().err()))
        .chain([ADAPTERS_FORCE_LOAD, ADAPTERS_SEARCH_PATH].map(|it| it.read().err()))
        .chain([SPIRV.read().err(), SPECIALIZE.read().err(), LEVEL_ZERO.read().err()]);
    problems.flatten().collect()
}

/// Whether an NVIDIA GPU is offered as a device that runs SPIR-V.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Spirv {
    #[default]
    Auto,
    On,
    Off,
    Only,
}

impl Spirv {
    fn read(typed: &std::ffi::OsStr) -> read::Outcome<Self> {
        let switched = read::switch(typed).map(|is_on| if is_on { Self::On } else { Self::Off });
        let named = read::choice(typed, [("auto", Self::Auto), ("only", Self::Only)]);
        named.or(switched.ok()).ok_or("auto, on, off or only")
    }
}

/// Whether hot kernels are compiled again for their launches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Specialize {
    #[default]
    On,
    Off,
    /// Every kernel is, at once, and its results are compared with the generic kernel's.
    Verify,
}

impl Specialize {
    fn read(typed: &std::ffi::OsStr) -> read::Outcome<Self> {
        let switched = read::switch(typed).map(|is_on| if is_on { Self::On } else { Self::Off });
        read::choice(typed, [("verify", Self::Verify)]).or(switched.ok()).ok_or("on, off or verify")
    }
}

/// Whose Level Zero adapter is used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LevelZero {
    /// Intel's where it is installed, since Urox's has not run on Intel's hardware.
    #[default]
    Auto,
    Urox,
    Intel,
}

impl LevelZero {
    fn read(typed: &std::ffi::OsStr) -> read::Outcome<Self> {
        read::choice(typed, [("auto", Self::Auto), ("urox", Self::Urox), ("intel", Self::Intel)])
            .ok_or("auto, urox or intel")
    }
}

/// Whether the user has asked Urox to print nothing.
pub fn is_silenced() -> bool {
    LOG.read().is_ok_and(|filter| filter.is_some_and(|filter| filter == "off"))
}

/// The bare value, in lower case, of a variable that has a parser of its own.
pub fn text(name: &str) -> Option<String> {
    Some(read::word(&std::env::var_os(name)?)).filter(|text| !text.is_empty())
}

/// Whether the process has privileges that its user lacks, so that the environment must not choose its code or files.
#[allow(unsafe_code)]
pub fn is_privileged() -> bool {
    // SAFETY: no precondition.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}
