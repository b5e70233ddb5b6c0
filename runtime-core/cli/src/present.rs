//! The devices of this machine, found as a program under `urox run` would find them.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};
use urox_abi::ur_backend_t;
use urox_loader::discovery::{Discovery, Folders};
use urox_loader::inventory::{self, Listed};
use urox_loader::release::Identity;
use urox_loader::selector::Selector;
use urox_loader::spirv_platform::SpirvPlatform;

use crate::sycl_runtime::SyclRuntime;

pub fn map_selected<T>(describe: impl Fn(&Listed) -> T) -> Result<Vec<T>> {
    let selector = Selector::from_environment()?;
    let machine = Machine::scan(SyclRuntime::likely_for(None).as_ref(), Some(&selector))?;
    Ok(machine.root_devices().flat_map(|root| root.select(&selector)).map(|listed| describe(&listed)).collect())
}

/// Where the wheel keeps the libraries, since `lib` has Intel's files of the same names.
pub const WHEEL_LIBRARIES: &str = "lib/urox";

/// The `lib` folder beside the `bin` folder that holds this program, or the wheel's folder in it.
pub fn library_folder() -> Result<PathBuf> {
    let program = env::current_exe().context("cannot tell where urox is installed")?;
    let prefix = program.ancestors().nth(2).context("urox must be in the bin folder of its installation")?;
    Ok(prefix.join(if prefix.join(WHEEL_LIBRARIES).is_dir() { WHEEL_LIBRARIES } else { "lib" }))
}

/// Those of the adapters that a program under `urox run` could load.
pub fn spirv_platforms() -> Vec<SpirvPlatform> {
    Folders { urox: library_folder().ok(), runtime: None }.spirv_platforms()
}

/// The backends that have one of those.
pub fn translating_backends() -> Vec<ur_backend_t> {
    spirv_platforms().iter().map(|platform| platform.backend).collect()
}

pub struct Machine {
    pub discovery: Discovery,
}

impl Machine {
    /// Call this before any thread starts, since it may set an environment variable.
    #[allow(unsafe_code)]
    pub fn scan(runtime: Option<&SyclRuntime>, prefilter: Option<&Selector>) -> Result<Self> {
        if let Some((name, value)) = runtime.and_then(SyclRuntime::opencl_drivers) {
            // SAFETY: no other thread runs yet.
            unsafe { env::set_var(name, value) };
        }
        if let Some(Identity::Served(release)) = runtime.map(SyclRuntime::identity) {
            // Intel's adapters beside it have its layout.
            urox_loader::serve(release);
        }
        let runtime = runtime.map(|runtime| runtime.folder().to_owned());
        Ok(Self { discovery: Discovery::run(&Folders { urox: Some(library_folder()?), runtime }, prefilter) })
    }

    /// Lists an NVIDIA GPU on each platform that a program's images could choose, unless `UROX_SPIRV` has chosen.
    /// Call this before any thread starts.
    #[allow(unsafe_code)]
    pub fn with_both_platforms() -> Result<(Self, Selector)> {
        if urox_settings::SPIRV.get().unwrap_or_default() == urox_settings::Spirv::Auto {
            // SAFETY: no other thread runs yet.
            unsafe { env::set_var(urox_settings::SPIRV.name(), "on") };
        }
        let selector = Selector::from_environment()?;
        Ok((Self::scan(SyclRuntime::likely_for(None).as_ref(), Some(&selector))?, selector))
    }

    pub fn root_devices(&self) -> impl Iterator<Item = Listed> {
        self.discovery.adapters.iter().flat_map(|found| inventory::root_devices(&found.adapter))
    }
}
