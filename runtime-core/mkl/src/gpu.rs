//! What is kept for each GPU: one handle of each library, the kernels and the plans. None is ever given back.

use std::collections::BTreeMap;
use std::sync::{Once, OnceLock};

use cudarc::cublas::sys::cublasMath_t::CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::{CUmemorytype, CUpointer_attribute::*};
use parking_lot::{Mutex, MutexGuard};
use urox_nvvm::math::{self, MathLibrary};

use crate::library::{Library, Status, words};
use crate::{dft, kernels, lapack, warn};

pub struct Gpu {
    pub driver: Library,
    context: usize,
    takes_cuda_13: bool,
    blas: Service,
    solver: Service,
    fft: Service,
    pub kernels: kernels::Kernels,
    pub plans: dft::Plans,
    pub infos: lapack::Infos,
    pub jacobi_settings: lapack::JacobiSettings,
}

/// One of NVIDIA's libraries, as far as it has been brought up.
struct Service {
    which: &'static MathLibrary,
    library: OnceLock<Option<Library>>,
    handle: OnceLock<Handle>,
    starting: Mutex<()>,
    complaint: Once,
}

/// A library's handle, which serves every stream, for one call at a time.
pub struct Handle {
    pub library: &'static Library,
    raw: Mutex<usize>,
    /// What the names of the library's functions start with.
    prefix: &'static str,
    pub set_stream: &'static str,
    /// The library's `EXECUTION_FAILED` and `INTERNAL_ERROR`.
    pub midway: [i32; 2],
}

/// Keeps a GPU's context current on this thread.
pub struct Bound<'a> {
    gpu: &'a Gpu,
    previous: usize,
}

#[derive(PartialEq)]
pub enum Residence {
    Device,
    /// Host or shared USM.
    Both,
    Host,
}

impl Gpu {
    pub fn numbered(device: i32) -> Option<&'static Self> {
        static GPUS: Mutex<BTreeMap<i32, &Gpu>> = Mutex::new(BTreeMap::new());
        let mut gpus = (device >= 0).then(|| GPUS.lock())?;
        if let Some(gpu) = gpus.get(&device) {
            return Some(gpu);
        }
        let gpu = Box::leak(Box::new(Self::new(Library::driver()?, device).ok()?));
        Some(gpus.entry(device).or_insert(gpu))
    }

    fn new(driver: Library, device: i32) -> Result<Self, Status> {
        let (mut context, mut version, mut major, mut minor) = (0_usize, 0_i32, 0_i32, 0_i32);
        // SAFETY: these are the driver's signatures.
        unsafe {
            driver.call("cuDriverGetVersion", words![&raw mut version])?;
            let attribute =
                |value: &mut i32, which| driver.call("cuDeviceGetAttribute", words![&raw mut *value, which, device]);
            attribute(&mut major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
            attribute(&mut minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
            driver.call("cuDevicePrimaryCtxRetain", words![&raw mut context, device])?;
        }
        Ok(Self {
            driver,
            context,
            takes_cuda_13: version >= 13_000 && (major, minor) >= (7, 5),
            blas: Service::new(&math::CUBLAS),
            solver: Service::new(&math::CUSOLVER),
            fft: Service::new(&math::CUFFT),
            kernels: Default::default(),
            plans: Default::default(),
            infos: Default::default(),
            jacobi_settings: Default::default(),
        })
    }

    pub fn bind(&self) -> Option<Bound<'_>> {
        let mut previous = 0_usize;
        // SAFETY: these are the driver's signatures.
        unsafe {
            self.driver.call("cuCtxGetCurrent", words![&raw mut previous]).ok()?;
            if previous != self.context {
                self.driver.call("cuCtxSetCurrent", &[self.context]).ok()?;
            }
        }
        Some(Bound { gpu: self, previous })
    }

    pub fn blas(&'static self) -> Option<&'static Handle> {
        let start = |library| {
            let handle = Handle::new(library, ["cublas", "cublasCreate_v2", "cublasSetStream_v2"], [13, 14])?;
            // Otherwise the parts of a split sum of halves may be added up in half precision.
            let mode = words![*handle.lock(), CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION];
            // SAFETY: this is the function's signature.
            unsafe { handle.library.call("cublasSetMathMode", mode) }.map(|()| handle)
        };
        self.blas.handle(self, start)
    }

    pub fn solver(&'static self) -> Option<&'static Handle> {
        // cuSOLVER needs cuBLAS, which may lie in another folder.
        self.blas()?;
        let start = |library| Handle::new(library, ["cusolverDn", "cusolverDnCreate", "cusolverDnSetStream"], [6, 7]);
        self.solver.handle(self, start)
    }

    pub fn fft(&self) -> Option<&Library> {
        self.fft.library(self)
    }

    pub fn residence(&self, address: usize) -> Residence {
        let (mut kind, mut is_managed) = (0_u32, 0_u32);
        let attributes = [CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED];
        let values = [&raw mut kind, &raw mut is_managed];
        // SAFETY: this is the driver's signature. It leaves zeros for memory that it does not know.
        _ = unsafe {
            self.driver.call("cuPointerGetAttributes", words![2, attributes.as_ptr(), values.as_ptr(), address])
        };
        match kind {
            0 => Residence::Host,
            _ if kind == CUmemorytype::CU_MEMORYTYPE_DEVICE as u32 && is_managed == 0 => Residence::Device,
            _ => Residence::Both,
        }
    }
}

impl Service {
    fn new(which: &'static MathLibrary) -> Self {
        let (library, handle, starting) = Default::default();
        Self { which, library, handle, starting, complaint: Once::new() }
    }

    fn complain(&self, why: std::fmt::Arguments) {
        let MathLibrary { title, job, .. } = self.which;
        self.complaint.call_once(|| {
            warn(format_args!("{job} are left to oneMKL, which is slow on this GPU or refuses it, since {title} {why}"))
        });
    }

    fn library(&self, gpu: &Gpu) -> Option<&Library> {
        let advise = |reason: &math::Lack| self.complain(format_args!("{reason}; {}", math::INSTALL_ADVICE));
        self.library.get_or_init(|| Library::math(self.which, gpu.takes_cuda_13).inspect_err(advise).ok()).as_ref()
    }

    /// A failure is not remembered, since its usual cause is that the GPU's memory is full for now.
    fn handle(
        &'static self,
        gpu: &Gpu,
        start: impl FnOnce(&'static Library) -> Result<Handle, Status>,
    ) -> Option<&'static Handle> {
        self.handle.get().or_else(|| {
            let (library, _turn, _bound) = (self.library(gpu)?, self.starting.lock(), gpu.bind()?);
            if self.handle.get().is_none() {
                match start(library) {
                    Ok(handle) => _ = self.handle.set(handle),
                    Err(status) => self.complain(format_args!("does not start: {status}")),
                }
            }
            self.handle.get()
        })
    }
}

impl Drop for Bound<'_> {
    fn drop(&mut self) {
        if self.previous != self.gpu.context {
            // SAFETY: this is the driver's signature.
            _ = unsafe { self.gpu.driver.call("cuCtxSetCurrent", &[self.previous]) };
        }
    }
}

impl Handle {
    fn new(
        library: &'static Library,
        [prefix, create, set_stream]: [&'static str; 3],
        midway: [i32; 2],
    ) -> Result<Self, Status> {
        let mut raw = 0_usize;
        // SAFETY: this is the function's signature.
        unsafe { library.call(create, words![&raw mut raw]) }?;
        Ok(Self { library, raw: Mutex::new(raw), prefix, set_stream, midway })
    }

    pub fn lock(&self) -> MutexGuard<'_, usize> {
        self.raw.lock()
    }

    /// Calls one of the library's functions, named without its prefix, with the handle and then these arguments.
    ///
    /// # Safety
    /// They are the function's, and `raw` is from [`Self::lock`].
    pub unsafe fn call(&self, raw: &usize, name: &str, arguments: &[usize]) -> Result<(), Status> {
        // SAFETY: the caller's promise.
        unsafe { self.library.call(&[self.prefix, name].concat(), &[&[*raw], arguments].concat()) }
    }
}
