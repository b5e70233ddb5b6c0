//! Where cuBLAS, cuFFT and cuSOLVER are. They lie where libnvvm does.

use std::env;
use std::path::{Path, PathBuf};

use libloading::Library;

use crate::search::Places;

pub struct MathLibrary {
    pub title: &'static str,
    /// What it does in oneMKL's place.
    pub job: &'static str,
    package: &'static str,
    /// The numbers in its SONAME under CUDA 13 and CUDA 12.
    versions: [u32; 2],
}

pub const CUBLAS: MathLibrary = MathLibrary { title: "cuBLAS", job: "products", package: "cublas", versions: [13, 12] };
pub const CUFFT: MathLibrary = MathLibrary { title: "cuFFT", job: "transforms", package: "cufft", versions: [12, 11] };
pub const CUSOLVER: MathLibrary =
    MathLibrary { title: "cuSOLVER", job: "factorizations", package: "cusolver", versions: [12, 11] };

/// CUDA 12's libraries run on more drivers and GPUs than CUDA 13's.
pub const INSTALL_ADVICE: &str = "run `pip install nvidia-cublas-cu12 nvidia-cufft-cu12 nvidia-cusolver-cu12`";

/// Its text follows the library's title.
#[derive(Debug, thiserror::Error)]
pub enum Lack {
    #[error("is not installed")]
    Absent,
    /// With the reason for the best copy.
    #[error("does not load ({0})")]
    Broken(String),
}

impl MathLibrary {
    pub fn names(&self, takes_cuda_13: bool) -> Vec<String> {
        let versions = self.versions.iter().skip(usize::from(!takes_cuda_13));
        versions.map(|version| format!("lib{}.so.{version}", self.package)).collect()
    }

    /// The best copy that loads.
    #[allow(unsafe_code)]
    pub fn load(&self, takes_cuda_13: bool) -> Result<(PathBuf, Library), Lack> {
        let mut failure = None;
        for file in self.files(takes_cuda_13) {
            // SAFETY: it is NVIDIA's library.
            match unsafe { Library::new(&file) } {
                Ok(loaded) => return Ok((file, loaded)),
                Err(error) => _ = failure.get_or_insert_with(|| urox_loaded::linker_reason(error)),
            }
        }
        Err(failure.map_or(Lack::Absent, Lack::Broken))
    }

    /// Those that exist, best first. pip's come before a toolkit's, since PyTorch will get whichever is loaded first.
    fn files(&self, takes_cuda_13: bool) -> Vec<PathBuf> {
        let Places(roots) = Places::from_environment();
        let is_from_pip = |root: &PathBuf| root.parent().is_some_and(|parent| parent.ends_with("nvidia"));
        let (from_pip, toolkits): (Vec<_>, Vec<_>) = roots.into_iter().partition(is_from_pip);
        let listed = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let folders = (env::split_paths(&listed).flat_map(std::path::absolute))
            .chain(from_pip.iter().flat_map(|root| [root.join("lib"), root.with_file_name(self.package).join("lib")]))
            .chain(toolkits.iter().flat_map(|root| [root.join("lib64"), root.join("lib")]))
            .chain(["/usr/lib/x86_64-linux-gnu", "/usr/lib64"].map(|folder| Path::new(folder).to_owned()));
        let names = self.names(takes_cuda_13);
        let files = folders.flat_map(|folder| names.iter().map(move |name| folder.join(name)));
        files.filter(|file| file.is_file()).collect()
    }
}
