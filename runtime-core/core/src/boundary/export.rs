//! The symbols that an adapter library exports.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use urox_abi::*;

use super::{entry_points, handshake, watched};
use crate::WithBuffers;
use crate::base::release::{HAS_GIVEN_EXTENSIONS, TABLE};

/// Exports the `urGet*ProcAddrTable` functions and `uroxGetExtensionTable` for a backend.
#[macro_export]
macro_rules! export_adapter {
    ($backend:ty) => {
        type ExportedBackend = $backend;

        #[allow(non_snake_case, unsafe_code)]
        mod exports {
            use $crate::abi::*;
            use $crate::export_table;

            for_each_getter!(export_table);
            // 2025.2 and older start with this one.
            export_table!(Global, urGetGlobalProcAddrTable);

            #[unsafe(no_mangle)]
            unsafe extern "C" fn uroxGetExtensionTable(size: usize, table: *mut urox_extension_table_t) -> ur_result_t {
                // SAFETY: the caller passes `size` writable bytes.
                unsafe { $crate::export::fill_extensions::<super::ExportedBackend>(size, table) }
            }

            #[unsafe(no_mangle)]
            extern "C" fn uroxTakeAskedDevice() -> i32 {
                $crate::library_call::take_asked_device()
            }
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! export_table {
    ($name:ident, $getter:ident) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $getter(version: ur_api_version_t, table: *mut usize) -> ur_result_t {
            // SAFETY: the loader passes a writable table of this kind.
            unsafe { $crate::export::fill::<super::ExportedBackend>(stringify!($name), version, table) }
        }
    };
}

fn entries<B: WithBuffers>() -> &'static (Entries, watched::Launch) {
    static CHOSEN: OnceLock<(Entries, watched::Launch)> = OnceLock::new();
    CHOSEN.get_or_init(|| {
        crate::base::logging::start(B::KIND);
        let plain = Entries { urAdapterGet: adapter_get::<B>, ..entry_points::entries::<B>() };
        watched::choose::<B>(plain, entry_points::urKernelLaunch::<B>)
    })
}

fn slots_of(release: &Release, entries: Entries) -> [usize; FULL_TABLE_SLOTS] {
    // SAFETY: `Entries` is one function pointer for each `Entry`, in order.
    let entries = unsafe { std::mem::transmute::<Entries, [usize; Entry::COUNT]>(entries) };
    std::array::from_fn(|slot| release.slots.get(slot).copied().flatten().map_or(0, |entry| entries[entry as usize]))
}

/// A loader that got no further than this is refused by reporting no adapter, which every release takes quietly.
unsafe extern "C" fn adapter_get<B: WithBuffers>(
    room: u32,
    list: *mut ur_adapter_handle_t,
    count: *mut u32,
) -> ur_result_t {
    // SAFETY: the arguments are the caller's, under the same contract.
    unsafe {
        if handshake::is_complete(B::KIND) {
            return entry_points::urAdapterGet::<B>(room, list, count);
        }
        super::clear(count);
        if room > 0 {
            super::clear(list);
        }
    }
    UR_RESULT_SUCCESS
}

/// Each table is written during its own call, since a loader with one adapter copies it on return.
///
/// # Safety
/// `table` is null, or the table of this name in some release's `ur_dditable_t`.
pub unsafe fn fill<B: WithBuffers>(name: &str, version: ur_api_version_t, table: *mut usize) -> ur_result_t {
    if table.is_null() {
        return UR_RESULT_ERROR_INVALID_NULL_POINTER;
    }
    let (entries, _) = *entries::<B>();
    if version != UR_API_VERSION_CURRENT {
        handshake::refuse_version(B::KIND, version);
        return UR_RESULT_ERROR_UNSUPPORTED_VERSION;
    }
    let settle = |release: &Release| {
        let full = || FullTable { slots: slots_of(release, entries), entries };
        &RELEASES[TABLE.get_or_init(|| (full(), release.index())).1]
    };
    if let Some((release, TableLayout { start, length, .. })) = handshake::request(name, table.addr(), settle) {
        // SAFETY: the table is where this release has it, so it has this release's length.
        unsafe { table.copy_from(slots_of(release, entries)[*start..].as_ptr(), *length) };
    }
    UR_RESULT_SUCCESS
}

/// # Safety
/// `table` is null or has `size` writable bytes.
pub unsafe fn fill_extensions<B: WithBuffers>(size: usize, table: *mut urox_extension_table_t) -> ur_result_t {
    if table.is_null() {
        return UR_RESULT_ERROR_INVALID_NULL_POINTER;
    }
    HAS_GIVEN_EXTENSIONS.store(true, Relaxed);
    let ours = urox_extension_table_t { urKernelLaunch: Some(entries::<B>().1) };
    // SAFETY: both writes stay within `size` bytes. Slots that only a newer loader knows stay null.
    unsafe {
        table.cast::<u8>().write_bytes(0, size);
        table.cast::<u8>().copy_from((&raw const ours).cast(), size.min(size_of_val(&ours)));
    }
    UR_RESULT_SUCCESS
}
