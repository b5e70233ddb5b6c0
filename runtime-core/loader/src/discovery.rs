//! Which adapter files are loaded, and from where.

use std::path::{Path, PathBuf};
use std::{env, fmt};

use urox_abi::*;
use urox_loaded::origin_of;
use urox_settings::LevelZero;

use crate::inventory::is_translated;
use crate::library::{self, Refusal};
use crate::objects::Adapter;
use crate::selector::{self, Form, Selector};
use crate::spirv_platform::SpirvPlatform;
use crate::{LOG, SONAME, settings};

const OPENCL_LIBRARY: &str = "libOpenCL.so.1";

const GPUS: &[ur_device_type_t] = &[UR_DEVICE_TYPE_GPU];
/// MCA stands for the types that a selector has no word for.
const ANY_TYPE: &[ur_device_type_t] =
    &[UR_DEVICE_TYPE_GPU, UR_DEVICE_TYPE_CPU, UR_DEVICE_TYPE_FPGA, UR_DEVICE_TYPE_MCA];

/// The backends in the order of Intel's loader, which breaks ties between devices, with what each can offer.
const BACKENDS: [(ur_backend_t, &[ur_device_type_t]); 6] = [
    (UR_BACKEND_CUDA, GPUS),
    (UR_BACKEND_HIP, GPUS),
    (UR_BACKEND_LEVEL_ZERO, ANY_TYPE),
    (UR_BACKEND_NATIVE_CPU, &[UR_DEVICE_TYPE_CPU]),
    (UR_BACKEND_OFFLOAD, ANY_TYPE),
    (UR_BACKEND_OPENCL, ANY_TYPE),
];

pub fn file_name(adapter: &str) -> String {
    format!("libur_adapter_{adapter}.so.0")
}

/// The two folders that the environment does not name.
pub struct Folders {
    pub urox: Option<PathBuf>,
    /// Where libsycl is, and with it Intel's adapters.
    pub runtime: Option<PathBuf>,
}

impl Folders {
    pub(crate) fn of_this_process() -> Self {
        // If the loader is reached through a link, its adapters are beside the real file.
        let loader = origin_of(SONAME.as_ref()).map(|folder| folder.join(SONAME));
        let urox = loader.and_then(|file| Some(file.canonicalize().unwrap_or(file).parent()?.to_owned()));
        let libsycl = crate::api::loaded_libsycl();
        Self { urox, runtime: libsycl.and_then(|(file, _)| origin_of(file.file_name()?)) }
    }

    /// The SPIR-V platforms of the adapter files that could be loaded. None is loaded to tell.
    pub fn spirv_platforms(&self) -> Vec<SpirvPlatform> {
        let folders = self.searched();
        let names = BACKENDS.map(|(backend, _)| file_name(selector::backend_name(backend)));
        let found = folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
        let files = settings::ADAPTERS_FORCE_LOAD.get().unwrap_or_default().into_iter().chain(found);
        let mut platforms: Vec<_> = files.filter_map(|file| SpirvPlatform::declared_in(&file)).collect();
        platforms.sort_by_key(|platform| platform.backend.0);
        platforms.dedup();
        platforms
    }

    /// All that are searched for adapters, in order.
    fn searched(&self) -> Vec<PathBuf> {
        let asked = settings::ADAPTERS_SEARCH_PATH.get().unwrap_or_default();
        [asked, Vec::from_iter(self.urox.clone()), self.others()].concat()
    }

    /// Where others' adapters may be installed.
    fn others(&self) -> Vec<PathBuf> {
        let is_urox = |folder: &PathBuf| folder.canonicalize().ok() == self.urox;
        self.runtime.iter().cloned().chain(library_path()).filter(|folder| !is_urox(folder)).collect()
    }
}

/// The folders of `LD_LIBRARY_PATH`, without the empty entries by which it so often includes the current folder.
pub fn library_path() -> Vec<PathBuf> {
    let list = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    env::split_paths(&list).filter(|folder| !folder.as_os_str().is_empty()).collect()
}

pub struct Found {
    pub adapter: Adapter,
    pub path: PathBuf,
}

pub struct Failure {
    /// Unknown for a file named in `UR_ADAPTERS_FORCE_LOAD`.
    pub backend: Option<ur_backend_t>,
    pub path: PathBuf,
    pub refusal: Refusal,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.refusal {
            Refusal::Unusable(reason) => write!(f, "cannot use {}: {reason}", self.path.display()),
            Refusal::Declined(code) => write!(f, "{} found no driver or device for it ({code:?})", self.path.display()),
        }
    }
}

#[derive(Default)]
pub struct Discovery {
    pub adapters: Vec<Found>,
    pub failures: Vec<Failure>,
}

impl Discovery {
    /// Loads the adapters. Given a selector, it leaves out the backends in which that could select nothing.
    pub fn run(folders: &Folders, prefilter: Option<&Selector>) -> Self {
        let mut discovery = Self::default();
        let forced = settings::ADAPTERS_FORCE_LOAD.get().unwrap_or_default();
        if !forced.is_empty() {
            if forced.iter().any(|file| file.file_name().is_some_and(|name| name.to_string_lossy().contains("opencl")))
            {
                load_opencl_library(folders);
            }
            for file in forced {
                discovery.try_file(None, file);
            }
            return discovery;
        }
        let prefilter = prefilter.filter(|_| settings::PRELOAD_FILTER.get() != Some(false));
        let searched = folders.searched();
        for (backend, device_types) in BACKENDS {
            let name = selector::backend_name(backend);
            let translates =
                || searched.iter().any(|it| SpirvPlatform::declared_in(&it.join(file_name(name))).is_some());
            let is_wanted = |selector: &Selector| {
                device_types.iter().any(|kind| selector.could_select(backend, *kind, Form::Native))
                    || (selector.could_select(backend, UR_DEVICE_TYPE_GPU, Form::TranslatedInstead) && translates())
            };
            if !prefilter.is_none_or(is_wanted) {
                LOG.info(format_args!("{name}: not loaded, since {} excludes it", selector::VARIABLE));
                continue;
            }
            if backend == UR_BACKEND_OPENCL {
                load_opencl_library(folders);
            }
            if backend == UR_BACKEND_LEVEL_ZERO {
                discovery.load_level_zero(folders);
            } else if !discovery.load_first(backend, name, &searched) {
                LOG.info(format_args!("{name}: there is no usable {}", file_name(name)));
            }
        }
        discovery
    }

    /// libsycl goes through the OpenCL adapter whenever it gives or takes a native handle of an OpenCL platform, as
    /// oneMKL makes it do. This loads that adapter if there is a SPIR-V platform and the selector has left it out.
    pub(crate) fn load_opencl_for_spirv(&mut self, folders: &Folders) -> Option<&Adapter> {
        let adapters = || self.adapters.iter().map(|found| &found.adapter);
        let translates = |adapter: &Adapter| {
            adapter.is_urox() && adapter.platforms().is_ok_and(|all| all.iter().any(|it| is_translated(adapter, *it)))
        };
        let is_missing = settings::ADAPTERS_FORCE_LOAD.get().is_none_or(|forced| forced.is_empty())
            && adapters().all(|adapter| adapter.backend() != UR_BACKEND_OPENCL)
            && adapters().any(translates);
        is_missing.then(|| load_opencl_library(folders))?;
        let count = self.adapters.len();
        self.load_first(UR_BACKEND_OPENCL, "opencl", &folders.searched());
        Some(&self.adapters.get(count)?.adapter)
    }

    /// Intel's adapter is two files, which decide between them which one serves the hardware. Urox's replaces both.
    fn load_level_zero(&mut self, folders: &Folders) {
        let (urox, others) = (folders.urox.as_slice(), folders.others());
        let choice = settings::LEVEL_ZERO.get().unwrap_or_default();
        let folders = match choice {
            LevelZero::Auto => [settings::ADAPTERS_SEARCH_PATH.get().unwrap_or_default(), others].concat(),
            LevelZero::Intel => others,
            LevelZero::Urox => Vec::new(),
        };
        let mut is_served = self.load_first(UR_BACKEND_LEVEL_ZERO, "level_zero", &folders);
        let is_ours = |found: &Found| found.adapter.is_urox() && found.adapter.backend() == UR_BACKEND_LEVEL_ZERO;
        if !self.adapters.iter().any(is_ours) {
            is_served |= self.load_first(UR_BACKEND_LEVEL_ZERO, "level_zero_v2", &folders);
        }
        if !is_served && choice != LevelZero::Intel {
            self.load_first(UR_BACKEND_LEVEL_ZERO, "level_zero", urox);
        }
    }

    fn load_first(&mut self, backend: ur_backend_t, name: &str, folders: &[PathBuf]) -> bool {
        let files = folders.iter().map(|folder| folder.join(file_name(name)));
        files.filter(|file| file.symlink_metadata().is_ok()).any(|file| self.try_file(Some(backend), file))
    }

    /// Whether the file is a sound adapter, even one with nothing to offer.
    fn try_file(&mut self, backend: Option<ur_backend_t>, path: PathBuf) -> bool {
        if self.failures.iter().any(|failure| failure.path == path) {
            return false;
        }
        match library::load_adapter(&path) {
            Ok(adapter) if self.adapters.iter().any(|found| found.adapter == adapter) => true,
            Ok(adapter) => {
                self.adapters.push(Found { adapter, path });
                true
            }
            Err(refusal) => {
                let is_sound = matches!(refusal, Refusal::Declined(_));
                self.failures.push(Failure { backend, path, refusal });
                is_sound
            }
        }
    }

    /// A failure is printed unasked only if the user named that file, or if it leaves the program with nothing.
    pub(crate) fn log(&self) {
        for failure in &self.failures {
            let is_broken = matches!(failure.refusal, Refusal::Unusable(_));
            if is_broken && (failure.backend.is_none() || self.adapters.is_empty()) {
                LOG.warn(failure);
            } else {
                LOG.info(failure);
            }
        }
        if LOG.is_verbose() {
            for Found { adapter, path } in &self.adapters {
                let name = selector::backend_name(adapter.backend());
                LOG.print(format_args!("{name}: loaded {}", path.display()));
                adapter.diagnosis().inspect(|diagnosis| LOG.print(format_args!("{name}: {diagnosis}")));
            }
        }
    }
}

/// A SYCL runtime ships an OpenCL library that knows where its CPU driver is. Loading it first makes an adapter's
/// `dlopen` by name find it. One on `LD_LIBRARY_PATH` is the user's choice, and comes before it.
fn load_opencl_library(folders: &Folders) {
    if origin_of(OPENCL_LIBRARY.as_ref()).is_some() {
        return;
    }
    let files = library_path().into_iter().chain(folders.runtime.clone()).map(|folder| folder.join(OPENCL_LIBRARY));
    let opens = |file: &Path| {
        let opened = library::open(file).map(std::mem::forget);
        opened.inspect_err(|reason| LOG.info(format_args!("cannot use {}: {reason}", file.display()))).is_ok()
    };
    files.filter(|file| file.exists()).any(|file| opens(&file));
}
