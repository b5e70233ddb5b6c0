//! The executable and the shared libraries that make up this process.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, OsStr, c_int, c_void};
use std::fs::File;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::slice;

use libc::dl_phdr_info;
use memmap2::Mmap;

/// Offers each loaded file's record to `pick`, until it gives a value. The dynamic linker's list is locked meanwhile.
fn find<T, F: FnMut(&dl_phdr_info) -> Option<T>>(pick: F) -> Option<T> {
    unsafe extern "C" fn step<T, F: FnMut(&dl_phdr_info) -> Option<T>>(
        record: *mut dl_phdr_info,
        _: usize,
        search: *mut c_void,
    ) -> c_int {
        // SAFETY: glibc passes a valid record, and `search` is the pair below.
        let (record, (pick, found)) = unsafe { (&*record, &mut *search.cast::<(F, Option<T>)>()) };
        *found = pick(record);
        found.is_some().into()
    }
    let mut search = (pick, None);
    // SAFETY: `step` uses the pointer only during the call.
    unsafe { libc::dl_iterate_phdr(Some(step::<T, F>), (&raw mut search).cast()) };
    search.1
}

/// `record` is one that [`find`] was given.
fn path_of(record: &dl_phdr_info) -> &Path {
    // SAFETY: glibc's records have a NUL-terminated name.
    let name = unsafe { CStr::from_ptr(record.dlpi_name) };
    // The executable has no name here.
    Path::new(OsStr::from_bytes(if name.is_empty() { b"/proc/self/exe" } else { name.to_bytes() }))
}

/// The addresses of the file's machine code. `record` is one that [`find`] was given.
fn code_of(record: &dl_phdr_info) -> Option<Range<usize>> {
    // SAFETY: glibc's records point to that many headers.
    let segments = unsafe { slice::from_raw_parts(record.dlpi_phdr, record.dlpi_phnum.into()) };
    let code = segments.iter().find(|it| it.p_type == libc::PT_LOAD && it.p_flags & libc::PF_X != 0)?;
    let start = record.dlpi_addr.wrapping_add(code.p_vaddr) as usize;
    Some(start..start + code.p_memsz as usize)
}

pub fn files() -> Vec<PathBuf> {
    let mut files = Vec::new();
    find(|record| {
        files.push(path_of(record).to_owned());
        None::<()>
    });
    files
}

/// How many files have ever been loaded, which is far quicker to tell than which.
pub fn loads() -> u64 {
    find(|record| Some(record.dlpi_adds)).unwrap_or(0)
}

/// The first file that `is_wanted`, with the addresses of its machine code.
pub fn file_with_code(is_wanted: impl Fn(&Path, &Range<usize>) -> bool) -> Option<(PathBuf, Range<usize>)> {
    find(|record| {
        let code = code_of(record).filter(|code| is_wanted(path_of(record), code))?;
        Some((path_of(record).to_owned(), code))
    })
}

/// What has been added to the addresses in the file that was loaded by this very path.
pub fn base_of(path: &Path) -> Option<u64> {
    find(|record| (path_of(record) == path).then_some(record.dlpi_addr))
}

/// The library or program that this code is a part of.
pub fn own_file() -> Option<PathBuf> {
    Some(file_with_code(|_, code| code.contains(&(own_file as *const ()).addr()))?.0)
}

/// The first file whose name starts so.
pub fn file_named(start: &str) -> Option<PathBuf> {
    find(|record| Some(path_of(record)).filter(|file| is_named(file, start)).map(Path::to_owned))
}

/// The addresses of the machine code of all such files.
pub fn code_of_files_named(start: &str) -> Vec<Range<usize>> {
    let mut all = Vec::new();
    find(|record| {
        all.extend(code_of(record).filter(|_| is_named(path_of(record), start)));
        None::<()>
    });
    all
}

fn is_named(file: &Path, start: &str) -> bool {
    file.file_name().is_some_and(|name| name.as_bytes().starts_with(start.as_bytes()))
}

pub fn has_libsycl() -> bool {
    file_named("libsycl").is_some()
}

/// The folder of the library whose name starts so. One that an empty search entry supplied has none.
pub fn folder_of(start: &str) -> Option<PathBuf> {
    std::path::absolute(file_named(start)?.parent()?).ok()
}

/// The folder that the library with this SONAME was loaded from, whatever the file is called.
pub fn origin_of(soname: &OsStr) -> Option<PathBuf> {
    let (soname, mut folder) = (CString::new(soname.as_bytes()).ok()?, [0u8; libc::PATH_MAX as usize + 1]);
    // SAFETY: RTLD_NOLOAD runs nothing, and a folder that was opened is shorter than PATH_MAX.
    unsafe {
        let handle = libc::dlopen(soname.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD).as_mut()?;
        libc::dlinfo(handle, libc::RTLD_DI_ORIGIN, folder.as_mut_ptr().cast());
        libc::dlclose(handle);
    }
    let folder = CStr::from_bytes_until_nul(&folder).ok().filter(|folder| !folder.is_empty())?;
    Some(PathBuf::from(OsStr::from_bytes(folder.to_bytes())))
}

/// `path` is one of [`files`], or is about to be.
pub fn map(path: &Path) -> Option<Mmap> {
    // SAFETY: the process runs this very file, so it depends anyway on nobody changing it in place.
    unsafe { Mmap::map(&File::open(path).ok()?) }.ok()
}

/// The dynamic linker's own words, which `libloading` keeps as its error's source.
pub fn linker_reason(error: impl std::error::Error) -> String {
    error.source().unwrap_or(&error).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_program_and_the_c_library_are_found() {
        assert_eq!(own_file().unwrap().canonicalize().unwrap(), std::env::current_exe().unwrap());
        assert!(loads() >= files().len() as u64);
        assert!(folder_of("libc.so").unwrap().join("libc.so.6").exists());
        assert_eq!(origin_of("libc.so.6".as_ref()), folder_of("libc.so"));
        assert_eq!((origin_of("libabsent.so".as_ref()), file_named("libabsent")), (None, None));
    }
}
