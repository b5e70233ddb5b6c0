//! The few OpenCL objects that oneMKL and dpctl need to bring kernels of their own: devices, contexts, programs, kernels.
//!
//! `clBuildProgram` only keeps its options, since oneMKL builds a program just to see which Intel GPU it is on. A program
//! that does not compile fails when SYCL wraps it or one of its kernels, where the failure can be explained.

mod calls;
mod front_end;
mod object;
mod table;

use std::ffi::{CStr, CString};
use std::sync::{Arc, Once, OnceLock};

pub use object::Reference;
use parking_lot::Mutex;
use urox_core::abi::*;
use urox_core::{Error, Result, loaded};
use urox_stream::Code;

pub enum Kind {
    Platform {
        name: String,
        vendor: &'static str,
    },
    Device(Device),
    /// With its devices' handles.
    Context(Vec<usize>),
    Program(Program),
    /// With its program.
    Kernel(Reference, CString),
}

/// What `clGetDeviceInfo` tells.
pub struct Device {
    pub name: String,
    pub vendor_id: u32,
    pub compute_units: u32,
    pub max_items: usize,
}

/// oneMKL is asking which Intel GPU this is. Since 2026 it then throws, with a text that names no remedy.
fn warn_of_newer_onemkl() {
    static WARNED: Once = Once::new();
    let is_loaded = |name: &str| loaded::folder_of(name).is_some();
    let is_newer =
        |part| is_loaded(&format!("libmkl_sycl_{part}.so")) && !is_loaded(&format!("libmkl_sycl_{part}.so.5"));
    if ["blas", "dft"].into_iter().any(is_newer) {
        WARNED.call_once(|| {
            urox_core::warn(
                "oneMKL 2026 refuses matrix products and FFT on a GPU that is not Intel's, and this call was not served by \
                 NVIDIA's libraries; `urox doctor` says whether they are there. oneMKL 2025.3 runs it slowly",
            );
        });
    }
}

enum Source {
    Spirv(Vec<u8>),
    OpenClC(CString),
    /// SYCL built it, and it has all the code that it will ever have.
    Built,
}

/// A number that stands for a GPU, and the code for it.
type Linked = (usize, Arc<dyn Code>);

pub struct Program {
    source: Source,
    /// Set by `clBuildProgram`.
    options: OnceLock<CString>,
    compiled: OnceLock<Result<Vec<u8>>>,
    /// All kernels of a program share its variables, so each GPU links it once.
    linked: Mutex<Vec<Linked>>,
}

impl Program {
    fn new(source: Source) -> Self {
        Self { source, options: OnceLock::new(), compiled: OnceLock::new(), linked: Mutex::default() }
    }

    /// Stands for a program that SYCL has built.
    pub fn built(code: Vec<Linked>) -> Self {
        Self { options: CString::default().into(), linked: code.into(), ..Self::new(Source::Built) }
    }

    fn spirv(&self) -> Result<&[u8]> {
        let unbuilt = || Error::new(UR_RESULT_ERROR_INVALID_PROGRAM_EXECUTABLE, "call clBuildProgram on it first");
        let options = self.options.get().ok_or_else(unbuilt)?;
        match &self.source {
            Source::Spirv(image) => Ok(image),
            Source::Built => Err(Error::new(
                UR_RESULT_ERROR_INVALID_DEVICE,
                "the program was not built for every device of this context; build its bundle for all of them",
            )),
            Source::OpenClC(text) => {
                self.compiled.get_or_init(|| front_end::compile(text, options)).as_deref().map_err(Error::clone)
            }
        }
    }

    /// False for a program that is faulty in another way.
    fn lacks(&self, kernel: &CStr) -> bool {
        let kernel = kernel.to_string_lossy();
        if let Some((_, code)) = self.linked.lock().first() {
            return code.kernel_names().is_ok_and(|names| !names.iter().any(|name| *name == kernel));
        }
        let read = self.spirv().ok().and_then(|image| urox_spirv::Program::link(&[image]).ok());
        read.is_some_and(|program| program.attributes(&kernel).is_none())
    }

    /// The code for a GPU. On the first call `link` makes it, from the SPIR-V and `clBuildProgram`'s options.
    pub fn code(&self, gpu: usize, link: impl FnOnce(&[u8], &str) -> Result<Arc<dyn Code>>) -> Result<Arc<dyn Code>> {
        let mut linked = self.linked.lock();
        if let Some((_, code)) = linked.iter().find(|(own, _)| *own == gpu) {
            return Ok(code.clone());
        }
        let options = self.options.get().map(|options| options.to_string_lossy()).unwrap_or_default();
        let code = link(self.spirv()?, &options)?;
        linked.push((gpu, code.clone()));
        Ok(code)
    }
}
