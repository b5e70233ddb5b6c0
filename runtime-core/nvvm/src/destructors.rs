//! Loading a library so that it registers no destructors.
//!
//! libnvvm's constructors register some three thousand. If any thread calls `exit` meanwhile, those run at once, ahead of
//! every handler that could stop the loading thread, and the process crashes. So its link to `__cxa_atexit` is cut first.
//!
//! The only code that runs between a library's linking and its constructors is the resolver of an indirect function. So
//! an *opener* is made here: a library that needs libnvvm, refers to one such function, and has nothing else in it.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ffi::c_int;
use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use libloading::Library;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSymbol, RelocationTarget};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Resource, getrlimit};

thread_local! {
    /// The library that this thread is loading, and where in it the address of `__cxa_atexit` is kept.
    static LOADING: RefCell<(PathBuf, u64)> = RefCell::default();
}

/// Where there is no `/proc` or no file may be written, the library keeps its destructors.
///
/// # Safety
/// The library's constructors are harmless, and it is never unloaded.
pub unsafe fn load_without(path: &Path) -> Result<Library, libloading::Error> {
    let opener = opener_of(path);
    // A debugger would take `self` to mean itself.
    let name = opener
        .as_ref()
        .and_then(|file| Some(fs::canonicalize("/proc/self/fd").ok()?.join(file.as_raw_fd().to_string())));
    // SAFETY: as the caller says. The opener is closed only once the library is held by its own name.
    unsafe {
        let _open = name.map(|name| Library::new(name));
        Library::new(path)
    }
}

fn opener_of(path: &Path) -> Option<File> {
    let bytes = urox_loaded::map(path)?;
    let library = ElfFile64::<LittleEndian>::parse(&*bytes).ok()?;
    let symbol = library.dynamic_symbols().find(|symbol| symbol.name() == Ok("__cxa_atexit"))?.index();
    let (slot, _) = library.dynamic_relocations()?.find(|(_, it)| it.target() == RelocationTarget::Symbol(symbol))?;
    LOADING.set((path.to_owned(), slot));
    // Writing past `ulimit -f` would kill the process.
    let fits = |opener: &Vec<u8>| getrlimit(Resource::Fsize).current.is_none_or(|limit| opener.len() as u64 <= limit);
    let opener = Some(opener(path, cut_link)).filter(fits)?;
    let mut file = File::from(memfd_create("urox", MemfdFlags::CLOEXEC).ok()?);
    file.write_all(&opener).ok().map(|()| file)
}

extern "C" fn cut_link() {
    extern "C" fn forget() -> c_int {
        0
    }
    let (path, slot) = LOADING.take();
    // This file writes even to pages that the linker has made read-only.
    if let Some((base, memory)) =
        urox_loaded::base_of(&path).zip(File::options().write(true).open("/proc/self/mem").ok())
    {
        _ = memory.write_all_at(&(forget as *const ()).addr().to_ne_bytes(), base + slot);
    }
}

/// A shared object for x86-64, as 64-bit words and then its one string.
fn opener(needed: &Path, resolver: extern "C" fn()) -> Vec<u8> {
    const PT_LOAD: u64 = 1;
    const PT_DYNAMIC: u64 = 2;
    /// Without it, the process's stacks would be made executable.
    const PT_GNU_STACK: u64 = 0x6474_e551;
    const READ_WRITE: u64 = 6 << 32;
    const DT_NEEDED: u64 = 1;
    const DT_STRTAB: u64 = 5;
    const DT_SYMTAB: u64 = 6;
    const DT_RELA: u64 = 7;
    const DT_RELASZ: u64 = 8;
    const DT_RELAENT: u64 = 9;
    const R_X86_64_64: u64 = 1;
    const STT_GNU_IFUNC: u64 = 10 << 32;
    const SHN_ABS: u64 = 0xfff1 << 48;

    let name = needed.as_os_str().as_bytes();
    let (dynamic, dynamic_size) = (64 + 3 * 56, 7 * 16);
    let relocation = dynamic + dynamic_size;
    let (symbols, result, strings) = (relocation + 24, relocation + 72, relocation + 80);
    let end = strings + name.len() as u64 + 1;
    let segment = |kind, start, size| [kind | READ_WRITE, start, start, start, size, size, 4096];
    let (identity, kind) = (u64::from_le_bytes(*b"\x7fELF\x02\x01\x01\0"), 3 | 62 << 16 | 1 << 32);
    let parts: [&[u64]; _] = [
        &[identity, 0, kind, 0, 64, 0, 64 << 32 | 56 << 48, 3],
        &segment(PT_LOAD, 0, end),
        &segment(PT_DYNAMIC, dynamic, dynamic_size),
        &segment(PT_GNU_STACK, 0, 0),
        &[DT_NEEDED, 0, DT_STRTAB, strings, DT_SYMTAB, symbols],
        &[DT_RELA, relocation, DT_RELASZ, 24, DT_RELAENT, 24, 0, 0],
        &[result, 1 << 32 | R_X86_64_64, 0],
        &[0, 0, 0, STT_GNU_IFUNC | SHN_ABS, resolver as usize as u64, 0],
        &[0],
    ];
    parts.concat().into_iter().flat_map(u64::to_le_bytes).chain(name.iter().copied()).chain([0]).collect()
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    const SOURCE: &str = r"
        extern void *__dso_handle;
        int __cxa_atexit(void (*)(void *), void *, void *);
        void __cxa_finalize(void *);
        static int alive;
        static void destroy(void *unused) { alive--; }
        __attribute__((constructor)) static void make(void) { alive++; __cxa_atexit(destroy, 0, &__dso_handle); }
        int alive_after_exit(void) { make(); __cxa_finalize(&__dso_handle); return alive; }";

    #[test]
    fn neither_constructors_nor_later_calls_register_any() {
        let folder = tempfile::Builder::new().prefix("a folder").tempdir().unwrap();
        let source = folder.path().join("source.c");
        fs::write(&source, SOURCE).unwrap();
        for (binding, has_destructors) in [("lazy", true), ("lazy", false), ("now", false)] {
            let path = folder.path().join(format!("lib{binding}-{has_destructors}.so"));
            let flags = ["-shared", "-fPIC", "-z", "relro", "-z", binding, "-o"];
            assert!(Command::new("cc").args(flags).args([&path, &source]).status().unwrap().success());
            // SAFETY: the library is the one above, and none of its code is left to run when it is closed.
            let alive = unsafe {
                let library = if has_destructors { Library::new(&path) } else { load_without(&path) }.unwrap();
                library.get::<extern "C" fn() -> c_int>("alive_after_exit").unwrap()()
            };
            assert_eq!(alive, if has_destructors { 0 } else { 2 }, "{binding}");
        }
        let maps = fs::read_to_string("/proc/self/maps").unwrap();
        assert!(!maps.contains("memfd:urox") && !maps.contains(" rwxp "), "{maps}");
    }
}
