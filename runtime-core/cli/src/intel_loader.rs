//! The environment in which Intel's loader, as a library or inside libsycl, finds what Urox's own would.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use urox_loader::discovery;
use urox_loader::selector::{self, Selector};
use urox_settings::{ADAPTERS_SEARCH_PATH, LevelZero};

use crate::sycl_runtime::SyclRuntime;
use crate::{allowlist, present};

/// Under the folder of libraries: the adapters that displace none of Intel's.
pub const GPU_ADAPTERS: &str = "urox-gpu";

pub type Setting = (&'static str, OsString);

/// An allowlist that admits no OpenCL GPU but the translated ones, and hides nothing else.
fn no_other_opencl_gpu() -> String {
    let vendors = present::spirv_platforms().into_iter().map(|platform| platform.vendor_id);
    let translated: String = vendors.map(|id| format!("BackendName:opencl,DeviceVendorId:{id:#x}|")).collect();
    translated
        + "BackendName:opencl,DeviceType:cpu|BackendName:cuda|BackendName:hip|BackendName:level_zero|BackendName:native_cpu"
}

/// The variables that give `selector` its meaning under Intel's loader. They do no harm under Urox's.
pub fn selector_settings(selector: &Selector) -> Vec<Setting> {
    let widened = selector.widened_to_gpus(&present::translating_backends());
    let given = widened.as_ref().unwrap_or(selector);
    let mut settings = Vec::from_iter(prefilter_setting(given));
    if *given != Selector::default() {
        settings.push((selector::VARIABLE, given.to_string().into()));
    }
    if widened.is_some() {
        let (name, record) = selector.widening_record(given);
        settings.push((name, record.into()));
    }
    if given.takes_opencl_gpus() && !selector.takes_opencl_gpus() && !allowlist::is_chosen_by_user() {
        settings.push((allowlist::VARIABLE, no_other_opencl_gpu().into()));
    }
    settings
}

pub fn prefilter_setting(given: &Selector) -> Option<Setting> {
    given
        .misleads_intels_prefilter(&present::translating_backends())
        .then(|| (urox_settings::PRELOAD_FILTER.name(), "0".into()))
}

/// The user's search path, then Urox's adapters. Intel's loader takes whatever it finds there before its own.
pub fn search_path(libraries: &Path, runtime: Option<&SyclRuntime>) -> Result<Setting> {
    let lacks_intels = |runtime: &SyclRuntime| {
        let mut folders = discovery::library_path().into_iter().chain([runtime.folder().to_owned()]);
        !folders.any(|folder| folder != libraries && folder.join(discovery::file_name("level_zero")).exists())
    };
    let has_level_zero = match urox_settings::LEVEL_ZERO.get() {
        Some(LevelZero::Urox) => runtime.is_some(),
        Some(LevelZero::Intel) => false,
        _ => runtime.is_some_and(lacks_intels),
    };
    let ours = if has_level_zero { libraries.to_owned() } else { libraries.join(GPU_ADAPTERS) };
    ensure!(
        runtime.is_none() || !ours.as_os_str().as_bytes().contains(&b','),
        "this SYCL runtime cannot load from {}, since it splits paths at `,`; move Urox to another folder",
        ours.display()
    );
    let mut folders = ADAPTERS_SEARCH_PATH.get().unwrap_or_default();
    folders.push(ours);
    let folders: Vec<_> = folders.into_iter().map(PathBuf::into_os_string).collect();
    Ok((ADAPTERS_SEARCH_PATH.name(), folders.join(",".as_ref())))
}
