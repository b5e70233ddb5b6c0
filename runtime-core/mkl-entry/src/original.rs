//! Finds the function that a call would have reached without Urox.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::{PoisonError, RwLock};

/// By symbol and return address, since two libraries of one process may each bring a oneMKL of their own.
static FOUND: RwLock<BTreeMap<(usize, usize), usize>> = RwLock::new(BTreeMap::new());

/// # Safety
/// `symbol` is a static C string.
pub unsafe fn find(symbol: *const c_char, caller: usize) -> usize {
    let key = (symbol.addr(), caller);
    if let Some(&found) = FOUND.read().unwrap_or_else(PoisonError::into_inner).get(&key) {
        return found;
    }
    // SAFETY: the caller's promise.
    let symbol = unsafe { CStr::from_ptr(symbol) };
    let Some(found) = search(symbol, caller) else {
        // As the dynamic linker would have ended it.
        eprintln!("urox: the program calls {}, but has loaded no oneMKL that has it", symbol.to_string_lossy());
        std::process::exit(127)
    };
    FOUND.write().unwrap_or_else(PoisonError::into_inner).insert(key, found);
    found
}

/// `RTLD_NEXT` misses what Python loads, which is local to each extension. A tail call hides the real caller.
fn search(symbol: &CStr, caller: usize) -> Option<usize> {
    let own_file = file_at(search as *const () as usize);
    let look_in = |scope: *mut c_void| {
        // SAFETY: the scope is a library's handle, or `RTLD_NEXT`.
        let address = unsafe { libc::dlsym(scope, symbol.as_ptr()) }.addr();
        (address != 0 && file_at(address) != own_file).then_some(address)
    };
    let look_under = |file: &CStr| {
        let scope = open_loaded(file)?;
        let found = look_in(scope).inspect(|&address| _ = file_at(address).and_then(open_loaded));
        // SAFETY: it was opened above. The library that defines the symbol now stays loaded, as `FOUND` needs.
        unsafe { libc::dlclose(scope) };
        found
    };
    look_in(libc::RTLD_NEXT)
        .or_else(|| look_under(file_at(caller)?))
        .or_else(|| loaded_files().iter().find_map(|file| look_under(file)))
}

fn open_loaded(file: &CStr) -> Option<*mut c_void> {
    // SAFETY: this loads and runs nothing.
    Some(unsafe { libc::dlopen(file.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }).filter(|it| !it.is_null())
}

pub fn file_at(address: usize) -> Option<&'static CStr> {
    // SAFETY: `dladdr` takes any address. The name lasts as long as the code there, which is running or about to.
    unsafe {
        let mut about: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address as _, &mut about) != 0).then(|| CStr::from_ptr(about.dli_fname))
    }
}

fn loaded_files() -> Vec<CString> {
    unsafe extern "C" fn add(file: *mut libc::dl_phdr_info, _: usize, files: *mut c_void) -> c_int {
        // SAFETY: the dynamic linker describes a file, and passes on the list from below.
        unsafe { (*files.cast::<Vec<CString>>()).push(CStr::from_ptr((*file).dlpi_name).into()) };
        0
    }
    let mut files = Vec::new();
    // SAFETY: `add` gets the list that it expects.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut files).cast()) };
    files
}
