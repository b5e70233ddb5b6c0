//! Compiles translated kernels to PTX with NVIDIA's libnvvm, which is loaded only for the first of them.
//!
//! A machine may have several copies: the driver's, a toolkit's, pip's. The driver's goes first, since it takes every
//! GPU that the driver does. Any other is fitted to the driver (`dialect`), and a kernel that one refuses goes to the next.

mod destructors;
mod dialect;
mod library;
pub mod math;
mod search;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use library::{Library, Refusal};
use search::Places;
use urox_spirv::Translation;

/// The package has both libnvvm and libdevice, and takes every GPU from sm_50 on.
pub const INSTALL_ADVICE: &str = "run `pip install nvidia-cuda-nvcc-cu12`, or set CUDA_HOME to a CUDA 12 toolkit";

/// The architectures that every libnvvm since CUDA 11.8 has known. The driver compiles their PTX for any newer GPU.
/// From compute_100 on, libnvvm takes another dialect of IR.
const TARGETS: [u32; 14] = [50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90];

/// For dpctl's kernels this level is quicker than the lower ones, since the assembler gets less to do.
const DRAFT_OPTION: &str = "-Ofast-compile=mid";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no libnvvm here can be used for sm_{sm} ({reasons}); {INSTALL_ADVICE}")]
    NoCompiler { sm: u32, reasons: String },
    #[error("it calls {0} from NVIDIA's libdevice, which is not installed; {INSTALL_ADVICE}")]
    NoMathLibrary(String),
    #[error("cannot read {0}: {1}")]
    Unreadable(PathBuf, std::io::Error),
    #[error("libnvvm does not compile it: {0}")]
    Refused(String),
    #[error("this libnvvm makes no drafts")]
    NoDrafts,
    #[error("{0}")]
    NotAssembled(String),
}

/// The driver that will take the PTX.
#[derive(Default)]
pub struct Driver {
    /// Where its `libcuda` files are. WSL has a stub in one folder, which loads the driver from another.
    pub folders: Vec<PathBuf>,
    /// Major and minor, if known.
    pub newest_ptx: Option<(u16, u16)>,
}

/// One libnvvm file.
struct Candidate {
    path: PathBuf,
    library: OnceLock<Result<Library, String>>,
}

/// NVIDIA's math library, which no driver brings.
pub fn find_libdevice() -> Option<PathBuf> {
    Places::from_environment().libdevice()
}

/// NVIDIA's assembler, which stands in for the driver's compiler where there is no GPU.
pub fn find_ptxas() -> Option<PathBuf> {
    Places::from_environment().existing(&["bin/ptxas"]).next()
}

pub struct Compiler {
    first: Candidate,
    /// Looked for only when the first has refused a kernel.
    others: OnceLock<Vec<Candidate>>,
    driver: Driver,
    libdevice: OnceLock<Option<PathBuf>>,
    /// Older releases do.
    refuses_drafts: AtomicBool,
}

impl Candidate {
    fn new(path: PathBuf) -> Self {
        Self { path, library: OnceLock::new() }
    }

    fn library(&self) -> &Result<Library, String> {
        // Loading takes the dynamic loader's lock, which a thread that waits for the cell may hold.
        self.library.get().unwrap_or_else(|| {
            let loaded = Library::load(&self.path);
            self.library.get_or_init(|| loaded)
        })
    }

    fn compile(&self, ir: &str, libdevice: Option<&[u8]>, options: &[String]) -> Result<Vec<u8>, Refusal> {
        let library = self.library().as_ref().map_err(|reason| Refusal::Unusable(reason.clone()))?;
        library.compile(&dialect::ir_for(ir, library.ir_major_version), libdevice, options)
    }
}

/// Best first.
fn every_copy(driver: &Driver) -> impl Iterator<Item = PathBuf> {
    let toolkits = std::iter::once_with(|| Places::from_environment().libnvvm()).flatten();
    driver.folders.iter().filter_map(|folder| search::drivers_libnvvm(folder)).chain(toolkits)
}

impl Compiler {
    /// Looks for libnvvm without loading it.
    pub fn find(driver: Option<Driver>) -> Option<Self> {
        let driver = driver.unwrap_or_default();
        let first = Candidate::new(every_copy(&driver).next()?);
        Some(Self { first, others: OnceLock::new(), driver, libdevice: OnceLock::new(), refuses_drafts: false.into() })
    }

    /// Uses these copies of libnvvm, in this order, and no other.
    pub fn among(first: PathBuf, others: Vec<PathBuf>, driver: Driver) -> Self {
        let others = Vec::from_iter(others.into_iter().map(Candidate::new)).into();
        Self { first: Candidate::new(first), others, driver, libdevice: OnceLock::new(), refuses_drafts: false.into() }
    }

    /// Loads the best copy now. The first kernel would do it otherwise, and that reports any failure.
    pub fn load(&self) {
        self.first.library();
    }

    /// What the PTX depends on, besides the IR and the driver. It is known without loading libnvvm.
    pub fn fingerprint(&self, kernel: &Translation, sm: u32) -> Result<String, Error> {
        if kernel.is_draft && self.refuses_drafts.load(Relaxed) {
            return Err(Error::NoDrafts);
        }
        let stamp =
            |path: &Path| fs::metadata(path).map(|file| (path.to_owned(), file.len(), file.modified().ok())).ok();
        Ok(format!("{:?} {:?} {:?}", options(kernel, sm), stamp(&self.first.path), self.libdevice(kernel)?.map(stamp)))
    }

    pub fn compile(&self, kernel: &Translation, sm: u32) -> Result<Vec<u8>, Error> {
        self.compile_and(kernel, sm, Ok)
    }

    /// Gives the PTX to `assemble`. If that refuses it, with a reason, it is given the next copy's.
    pub fn compile_and<T>(
        &self,
        kernel: &Translation,
        sm: u32,
        mut assemble: impl FnMut(Vec<u8>) -> Result<T, String>,
    ) -> Result<T, Error> {
        let read = |path: &Path| fs::read(path).map_err(|error| Error::Unreadable(path.to_owned(), error));
        let (libdevice, options) = (self.libdevice(kernel)?.map(read).transpose()?, options(kernel, sm));
        // The first word about the kernel itself says more than any about a copy.
        let (mut verdict, mut unusable) = (None, Vec::new());
        for copy in std::iter::once(&self.first).chain(std::iter::once_with(|| self.others()).flatten()) {
            let ptx = copy.compile(&kernel.ir, libdevice.as_deref(), &options);
            match ptx.map(|ptx| assemble(dialect::ptx_for(ptx, self.driver.newest_ptx))) {
                Ok(Ok(assembled)) => return Ok(assembled),
                Ok(Err(reason)) => _ = verdict.get_or_insert(Error::NotAssembled(reason)),
                Err(Refusal::Kernel(log)) => _ = verdict.get_or_insert(Error::Refused(log)),
                Err(Refusal::Unusable(_)) if kernel.is_draft => {
                    self.refuses_drafts.store(true, Relaxed);
                    return Err(Error::NoDrafts);
                }
                Err(Refusal::Unusable(reason)) => unusable.push(format!("{}: {reason}", copy.path.display())),
            }
        }
        Err(verdict.unwrap_or_else(|| Error::NoCompiler { sm, reasons: unusable.join("; ") }))
    }

    fn others(&self) -> &[Candidate] {
        self.others.get_or_init(|| {
            let mut seen = std::collections::HashSet::from([self.first.path.canonicalize().ok()]);
            every_copy(&self.driver).filter(|path| seen.insert(path.canonicalize().ok())).map(Candidate::new).collect()
        })
    }

    /// `None` if the kernel does not need it. Each release of libnvvm takes every other's.
    fn libdevice(&self, kernel: &Translation) -> Result<Option<&Path>, Error> {
        let find = |function: &String| {
            let found = self.libdevice.get_or_init(find_libdevice);
            found.as_deref().ok_or_else(|| Error::NoMathLibrary(function.clone()))
        };
        kernel.math_function.as_ref().map(find).transpose()
    }
}

fn options(kernel: &Translation, sm: u32) -> Vec<String> {
    let target = TARGETS.into_iter().rfind(|&target| target <= sm).unwrap_or(sm);
    let (target, denormals) =
        (format!("-arch=compute_{target}"), format!("-ftz={}", u8::from(kernel.flushes_denormals)));
    [target, "-fma=0".to_owned(), denormals]
        .into_iter()
        .chain(kernel.is_draft.then(|| DRAFT_OPTION.to_owned()))
        .collect()
}
