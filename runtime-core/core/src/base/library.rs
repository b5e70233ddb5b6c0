//! Loads a driver's library by name, as `dlopen` would, but from the current folder only if the user named it.
//!
//! `export LD_LIBRARY_PATH=$LD_LIBRARY_PATH:/some/where` usually leaves an empty entry, which means that folder.
#![allow(unsafe_code)]

use std::env;
use std::ffi::{CStr, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libloading::Library;
use libloading::os::unix::{self, RTLD_LAZY};
use urox_image::program::{SYSTEM_FOLDERS, system_libraries};

/// `name` is a SONAME or an absolute path. An error is the dynamic linker's reason.
///
/// # Safety
/// The library's initialisers run.
pub unsafe fn open(name: impl AsRef<Path>) -> Result<Library, String> {
    // SAFETY: the caller's promise.
    let load = |file: &Path| unsafe { Library::new(file) }.map_err(urox_loaded::linker_reason);
    let (name, folders) = (name.as_ref(), search_path());
    let chosen: Vec<_> = env::split_paths(&env::var_os("LD_LIBRARY_PATH").unwrap_or_default()).collect();
    let is_meant = |folder: &&PathBuf| *folder != Path::new(".") || chosen.contains(folder);
    if name.is_absolute() || folders.iter().all(|folder| is_meant(&folder)) {
        return load(name);
    }
    // SAFETY: this runs nothing. A second copy of a driver would not share the program's contexts.
    if let Ok(loaded) = unsafe { unix::Library::open(Some(name), RTLD_LAZY | libc::RTLD_NOLOAD) } {
        return Ok(loaded.into());
    }
    // glibc lists its default folders too, but looks in them only after its cache.
    let is_asked_for =
        |it: &&PathBuf| chosen.contains(it) || !SYSTEM_FOLDERS.iter().any(|usual| *it == Path::new(usual));
    let asked = folders.iter().filter(is_meant).filter(is_asked_for).map(|it| it.join(name));
    let mut first_failure = None;
    for file in asked.chain(system_libraries(name)).filter(|file| file.exists()) {
        match load(&file) {
            Ok(library) => return Ok(library),
            Err(reason) => _ = first_failure.get_or_insert(reason),
        }
    }
    Err(first_failure.unwrap_or_else(|| {
        format!("{}: No such file or directory (Urox skips LD_LIBRARY_PATH's empty entries)", name.display())
    }))
}

/// `Dl_serpath`. `Dl_serinfo`, which comes before an array of these, has the same shape: a size and a count.
#[repr(C)]
#[derive(Clone, Copy)]
struct Record<T> {
    first: T,
    second: u32,
}

/// The folders in which a `dlopen` from this library looks, in order. An empty entry appears as `.`.
fn search_path() -> Vec<PathBuf> {
    const RTLD_DL_LINKMAP: c_int = 2;
    // SAFETY: the steps are those of dlinfo(3), and the buffer has the size that it asks for.
    unsafe {
        let (mut about, mut this) = (std::mem::zeroed(), std::ptr::null_mut());
        let mut head = Record { first: 0_usize, second: 0 };
        if libc::dladdr1(search_path as _, &mut about, &mut this, RTLD_DL_LINKMAP) == 0
            || libc::dlinfo(this, libc::RTLD_DI_SERINFOSIZE, (&raw mut head).cast()) != 0
        {
            return Vec::new();
        }
        let mut buffer = vec![head; head.first.div_ceil(size_of_val(&head)).max(1)];
        if libc::dlinfo(this, libc::RTLD_DI_SERINFO, buffer.as_mut_ptr().cast()) != 0 {
            return Vec::new();
        }
        let paths = buffer.as_ptr().add(1).cast::<Record<*const c_char>>();
        let folder = |index| OsStr::from_bytes(CStr::from_ptr((*paths.add(index)).first).to_bytes()).into();
        (0..head.second as usize).map(folder).collect()
    }
}
