//! The user's SYCL runtime: where its libsycl is, whether Urox serves that release, and what it needs in the environment.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use urox_loader::discovery;
use urox_loader::release::{self, Identity};

/// With one that Urox does not serve, so that it can say so.
const SONAMES: [&str; 3] = ["libsycl.so.9", "libsycl.so.8", "libsycl.so.7"];

pub struct SyclRuntime {
    pub library: PathBuf,
}

impl SyclRuntime {
    pub fn linked_by(program: &Path) -> Option<Self> {
        let library = crate::check::linked_libraries(program).into_iter().find(|file| release::is_libsycl(file))?;
        Some(Self { library })
    }

    /// The runtime that an interpreter or a script would most likely load: its own prefix's, or the environment's.
    pub fn likely_for(program: Option<&Path>) -> Option<Self> {
        let lib_of = |program: &Path| Some(program.parent()?.parent()?.join("lib"));
        let prefixes = ["VIRTUAL_ENV", "CONDA_PREFIX", "CMPLR_ROOT"].into_iter().filter_map(env::var_os);
        let tools =
            ["sycl-ls", "icpx"].into_iter().filter_map(|tool| lib_of(&crate::run::find_program(tool.as_ref())?));
        (program.and_then(lib_of).into_iter())
            .chain(discovery::library_path())
            .chain(prefixes.filter(|prefix| !prefix.is_empty()).map(|prefix| Path::new(&prefix).join("lib")))
            // Its OpenCL driver would be loaded, so an empty entry of `PATH` must not supply it.
            .chain(tools.filter(|folder| folder.is_absolute()))
            .chain(env::current_exe().ok().as_deref().and_then(lib_of))
            .find_map(|folder| Self::in_folder(&folder))
    }

    pub fn in_folder(folder: &Path) -> Option<Self> {
        let library = SONAMES.iter().map(|name| folder.join(name)).find(|library| library.exists())?;
        Some(Self { library: std::path::absolute(library).ok()? })
    }

    pub fn folder(&self) -> &Path {
        self.library.parent().unwrap_or(&self.library)
    }

    /// Where Intel's packages put their OpenCL driver for the CPU.
    pub fn cpu_driver(&self) -> PathBuf {
        self.folder().join("libintelocl.so")
    }

    pub fn identity(&self) -> Identity {
        release::identify(&self.library)
    }

    pub fn why_unsupported(&self) -> Option<String> {
        let Identity::Foreign(reason) = self.identity() else { return None };
        Some(release::refusal(&self.library, &reason))
    }

    /// The setting that shows the OpenCL library this runtime's drivers, unless the user has chosen drivers.
    pub fn opencl_drivers(&self) -> Option<(&'static str, OsString)> {
        let choices = ["OCL_ICD_VENDORS", "OCL_ICD_FILENAMES", "OPENCL_VENDOR_PATH"];
        if choices.into_iter().any(|name| env::var_os(name).is_some_and(|value| !value.is_empty())) {
            return None;
        }
        // conda registers drivers in its prefix. The wheels do too, but under a path that exists nowhere.
        let vendors = self.folder().parent()?.join("etc/OpenCL/vendors");
        if registered_drivers(&vendors).any(|driver| driver.exists()) {
            return Some(("OCL_ICD_VENDORS", vendors.into()));
        }
        let cpu_driver = self.cpu_driver();
        let mut system = registered_drivers(Path::new("/etc/OpenCL/vendors"));
        let is_registered = system.any(|driver| driver.file_name() == cpu_driver.file_name() && driver.exists());
        (cpu_driver.exists() && !is_registered).then(|| ("OCL_ICD_FILENAMES", cpu_driver.into()))
    }
}

fn registered_drivers(vendors: &Path) -> impl Iterator<Item = PathBuf> {
    let files = fs::read_dir(vendors).into_iter().flatten().flatten().map(|entry| entry.path());
    let files = files.filter(|file| file.extension().is_some_and(|extension| extension == "icd"));
    files.filter_map(|file| fs::read_to_string(file).ok()).map(|text| PathBuf::from(text.trim()))
}
