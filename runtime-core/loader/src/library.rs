//! Loads one adapter's file, and refuses it unless its tables have the served release's layout.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::Read;
use std::mem::ManuallyDrop;
use std::path::Path;
use std::ptr;
use std::sync::OnceLock;

use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};
use object::NativeEndian;
use object::elf::FileHeader64;
use object::read::elf::{FileHeader, ProgramHeader};
use urox_abi::*;

use crate::objects::{Adapter, succeeded};
use crate::{dispatch, settings};

type Slots = [usize; FULL_TABLE_SLOTS];

/// The table that only 2025.2 and older have.
const OLD_GETTER: &str = "urGetGlobalProcAddrTable";

/// The extensions of each Urox adapter, by the address of its dispatch table. Launches read this with no lock.
static EXTENSIONS: [OnceLock<(usize, urox_extension_table_t)>; 64] = [const { OnceLock::new() }; _];

/// `None` for an adapter that is not Urox's.
#[inline]
pub(crate) fn extensions_of(table: &ur_dditable_t) -> Option<&'static urox_extension_table_t> {
    let mut known = EXTENSIONS.iter().map_while(OnceLock::get);
    known.find(|(address, _)| *address == ptr::from_ref(table).addr()).map(|(_, extensions)| extensions)
}

pub enum Refusal {
    /// The file cannot serve as an adapter, so another of the same name may be tried.
    Unusable(String),
    /// The adapter is sound but would not start. Intel's Level Zero adapters say "no device" this way.
    Declined(ur_result_t),
}

pub(crate) fn load_adapter(path: &Path) -> Result<Adapter, Refusal> {
    let library = open(path).map_err(Refusal::Unusable)?;
    let (extensions, served) = (extensions(&library), dispatch::serve(&RELEASES[0]));
    if extensions.is_none() {
        check_exports(&library, served).map_err(Refusal::Unusable)?;
    }
    // Once its code has run, threads and exit handlers may refer to it.
    let library = ManuallyDrop::new(library);
    let table = fill_tables(&library, served).map_err(Refusal::Unusable)?;
    // SAFETY: every release starts with this table.
    let first = unsafe { table.as_ptr().cast::<AdapterTable>().read() };
    let (Some(get), Some(release)) = (first.urAdapterGet, first.urAdapterRelease) else {
        return Err(Refusal::Unusable("its table lacks urAdapterGet or urAdapterRelease".to_owned()));
    };
    let (mut handle, mut count) = (ptr::null_mut(), 0);
    // SAFETY: both outputs are writable.
    succeeded(unsafe { get(1, &mut handle, &mut count) }).map_err(Refusal::Declined)?;
    if count == 0 || handle.is_null() {
        return Err(Refusal::Declined(UR_RESULT_ERROR_DEVICE_NOT_FOUND));
    }
    // SAFETY: the handle is live, and its first word is null or points to the adapter's own table.
    unsafe {
        let own_table = *handle.cast::<*const usize>();
        if !has_same_slots(&table[..served.slots.len()], own_table) {
            release(handle);
            return Err(Refusal::Unusable(other_layout("a different release", served)));
        }
        if let Some(extensions) = extensions {
            let address = own_table.addr();
            EXTENSIONS.iter().find(|entry| entry.get_or_init(|| (address, extensions)).0 == address);
        }
        Ok(Adapter::from_handle(handle))
    }
}

fn other_layout(release: &str, served: &Release) -> String {
    format!("it was built for {release} of the Unified Runtime, whose tables differ; use an adapter of oneAPI {served}")
}

pub(crate) fn open(path: &Path) -> Result<Library, String> {
    let path = std::path::absolute(path).map_err(|error| error.to_string())?;
    check_whole(&path)?;
    let deep_bind = if settings::ADAPTERS_DEEP_BIND.get() == Some(true) { libc::RTLD_DEEPBIND } else { 0 };
    // SAFETY: running its initialisers is what loading an adapter or a driver means.
    let library = unsafe { Library::open(Some(&path), RTLD_LAZY | RTLD_LOCAL | deep_bind) };
    library.map_err(urox_loaded::linker_reason)
}

/// `dlopen` maps a file that was cut short without complaint, and the process then dies of SIGBUS.
fn check_whole(path: &Path) -> Result<(), String> {
    let metadata = path.metadata().map_err(|error| error.to_string())?;
    if !metadata.is_file() {
        return Err("it is not a regular file".to_owned());
    }
    let mut start = Vec::with_capacity(4096);
    File::open(path).and_then(|file| file.take(4096).read_to_end(&mut start)).map_err(|error| error.to_string())?;
    let header = FileHeader64::<NativeEndian>::parse(&*start).map_err(|_| "it is not a 64-bit shared library")?;
    // Headers that lie further in are left to `dlopen`.
    let segments = header.program_headers(NativeEndian, &*start).unwrap_or_default();
    let ends =
        segments.iter().map(|segment| segment.file_range(NativeEndian)).map(|(at, size)| at.saturating_add(size));
    match ends.max() {
        Some(end) if end > metadata.len() => {
            Err(format!("it is cut short, at {} bytes; copy it again", metadata.len()))
        }
        _ => Ok(()),
    }
}

fn exports(library: &Library, name: &str) -> bool {
    // SAFETY: the symbol is not used.
    unsafe { library.get::<*const ()>(name) }.is_ok()
}

fn check_exports(library: &Library, served: &Release) -> Result<(), String> {
    if exports(library, "urLoaderInit") {
        return Err("it is a loader or a client of one, not an adapter".to_owned());
    }
    if exports(library, OLD_GETTER) {
        return Err(other_layout("release 2025.2 or older", served));
    }
    let is_new = |table: &TableLayout| served.table(table.name).is_none() && exports(library, &getter(table));
    match RELEASES.iter().find(|release| release.tables.iter().any(is_new)) {
        Some(release) => Err(other_layout(&format!("release {} or newer", release.name), served)),
        None if exports(library, "urGetAdapterProcAddrTable") => Ok(()),
        None => Err("it is not an adapter: it does not export urGetAdapterProcAddrTable".to_owned()),
    }
}

fn getter(table: &TableLayout) -> String {
    format!("urGet{}ProcAddrTable", table.name)
}

fn extensions(library: &Library) -> Option<urox_extension_table_t> {
    type Getter = unsafe extern "C" fn(usize, *mut urox_extension_table_t) -> ur_result_t;
    let mut table = urox_extension_table_t::default();
    // SAFETY: this is the signature in urox.h, and the size is the table's.
    let result = unsafe { library.get::<Getter>("uroxGetExtensionTable").ok()?(size_of_val(&table), &mut table) };
    succeeded(result).ok().map(|()| table)
}

/// Asks for the tables in the order and at the distances that Intel's loader does, from which adapters tell the release.
fn fill_tables(library: &Library, served: &Release) -> Result<Slots, String> {
    type Getter = unsafe extern "C" fn(ur_api_version_t, *mut usize) -> ur_result_t;
    // With room for an adapter of another layout, which may write past the end of a table.
    let mut slots: Slots = [0; _];
    for table in served.tables {
        let name = getter(table);
        // SAFETY: this is every getter's signature, and the table is writable.
        unsafe {
            if let Ok(getter) = library.get::<Getter>(name.as_str()) {
                let result = getter(UR_API_VERSION_CURRENT, slots.as_mut_ptr().add(table.start));
                succeeded(result).map_err(|code| format!("{name} failed with {code:?}"))?;
            }
        }
    }
    Ok(slots)
}

/// Calls go through the table behind each handle. If it is laid out as ours is, it holds what the getters gave us.
///
/// # Safety
/// `own` is null or points to a dispatch table of some release.
unsafe fn has_same_slots(given: &[usize], own: *const usize) -> bool {
    // SAFETY: a shorter table differs from ours before it ends, and reading stops there.
    !own.is_null() && given.iter().enumerate().all(|(index, slot)| *slot == 0 || unsafe { *own.add(index) } == *slot)
}
