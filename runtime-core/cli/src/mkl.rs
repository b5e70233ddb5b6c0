//! The two libraries that serve oneMKL's calls with NVIDIA's.

use std::path::{Path, PathBuf};

use urox_nvvm::math::{self, Lack};

/// It bears oneMKL's symbols, and so is preloaded.
pub const ENTRY: &str = "liburox_mkl.so";
/// The first loads it from its own folder.
pub const SERVER: &str = "liburox_mkl_cuda.so";

pub fn entry(library_folder: &Path) -> Option<PathBuf> {
    let is_wanted = urox_settings::MKL.get() != Some(false) && library_folder.join(SERVER).exists();
    Some(library_folder.join(ENTRY)).filter(|entry| is_wanted && entry.exists())
}

/// Which of NVIDIA's libraries a program would get, unless it loads its own first. `Err` says what it would lack.
pub fn libraries() -> Vec<Result<String, String>> {
    if urox_settings::MKL.get() == Some(false) {
        return vec![Err(format!("{} is off, so oneMKL runs its own kernels", urox_settings::MKL.name()))];
    }
    let (mut lines, mut absent) = (Vec::new(), Vec::new());
    for library in [math::CUBLAS, math::CUFFT, math::CUSOLVER] {
        // It stays loaded, since the best copy for older drivers is often the same one.
        let (file, _loaded) = match library.load(true) {
            Ok(best) => best,
            Err(lack) => {
                lines.extend(matches!(lack, Lack::Broken(_)).then(|| Err(format!("{} {lack}", library.title))));
                absent.push(library.title);
                continue;
            }
        };
        let condition = match library.load(false).ok().map(|(older, _)| older) {
            Some(older) if older == file => String::new(),
            Some(older) => format!(", or before driver 580 or sm_75 {}", older.display()),
            None => ", from driver 580 and sm_75 on".to_owned(),
        };
        lines.push(Ok(format!("{}: {}{condition}", library.job, file.display())));
    }
    let lack = || {
        format!(
            "oneMKL is slow on NVIDIA GPUs, or refuses them, without {}; {}",
            absent.join(", "),
            math::INSTALL_ADVICE
        )
    };
    lines.extend((!absent.is_empty()).then(|| Err(lack())));
    lines
}
