//! Looks through the process's own files for a closer build of the NVIDIA image that libsycl happened to pass.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::{CStr, OsStr, c_int, c_void};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use memmap2::Mmap;
use parking_lot::Mutex;
use urox_image::Target;
use urox_image::program::{Twins, may_have_closer_twin};

/// Each file is read once, and stays mapped only if it holds twins.
static FILES: Mutex<BTreeMap<PathBuf, Twins<'static>>> = Mutex::new(BTreeMap::new());

/// `image`, or the build of the same kernels that fits `target` better.
pub(super) fn closest<'a>(image: &'a [u8], target: &Target) -> &'a [u8] {
    if !may_have_closer_twin(image, target) {
        return image;
    }
    let loaded = loaded_files();
    let mut files = FILES.lock();
    let closer =
        |path| files.entry(path).or_insert_with_key(|path| twins_in(path).unwrap_or_default()).closer(image, target);
    loaded.into_iter().find_map(closer).unwrap_or(image)
}

fn twins_in(path: &Path) -> Option<Twins<'static>> {
    // SAFETY: the process is running this very file, so it already depends on nobody changing it in place.
    let file = unsafe { Mmap::map(&File::open(path).ok()?) }.ok()?;
    (!Twins::of(&file).is_empty()).then(|| Twins::of(Box::leak(Box::new(file))))
}

fn loaded_files() -> Vec<PathBuf> {
    unsafe extern "C" fn add(object: *mut libc::dl_phdr_info, _: usize, files: *mut c_void) -> c_int {
        // SAFETY: glibc passes a valid record with a NUL-terminated name, and `files` is the vector below.
        let (name, files) = unsafe { (CStr::from_ptr((*object).dlpi_name), &mut *files.cast::<Vec<PathBuf>>()) };
        // The executable has no name here.
        files.push(OsStr::from_bytes(if name.is_empty() { b"/proc/self/exe" } else { name.to_bytes() }).into());
        0
    }
    let mut files = Vec::<PathBuf>::new();
    // SAFETY: `add` uses the pointer only during the call.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut files).cast()) };
    files
}
