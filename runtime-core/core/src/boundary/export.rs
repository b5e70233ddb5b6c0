//! The symbols that an adapter library exports.

use std::sync::OnceLock;

use urox_abi::*;

use super::entry_points;
use crate::backend::Backend;

/// One library holds one backend, so one table serves all of its handles.
pub(super) static TABLE: OnceLock<ur_dditable_t> = OnceLock::new();

/// Exports the `urGet*ProcAddrTable` functions and `uroxGetExtensionTable` for a [`Backend`].
#[macro_export]
macro_rules! export_adapter {
    ($backend:ty) => {
        type ExportedBackend = $backend;

        #[allow(non_snake_case, unsafe_code)]
        mod exports {
            use $crate::abi::*;
            use $crate::export_table;

            for_each_table!(export_table);

            #[unsafe(no_mangle)]
            unsafe extern "C" fn uroxGetExtensionTable(size: usize, table: *mut urox_extension_table_t) -> ur_result_t {
                // SAFETY: the caller passes `size` writable bytes.
                unsafe { $crate::export::fill_extensions::<super::ExportedBackend>(size, table) }
            }
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! export_table {
    ($name:ident, $table:ident, $getter:ident) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $getter(version: ur_api_version_t, table: *mut $table) -> ur_result_t {
            // SAFETY: the loader passes a writable table of this kind.
            unsafe { $crate::export::fill::<super::ExportedBackend, _>(version, table, |all| all.$name) }
        }
    };
}

/// # Safety
/// `table` is null or writable.
pub unsafe fn fill<B: Backend, T>(
    version: ur_api_version_t,
    table: *mut T,
    part: fn(&ur_dditable_t) -> T,
) -> ur_result_t {
    if table.is_null() {
        return UR_RESULT_ERROR_INVALID_NULL_POINTER;
    }
    if version != UR_API_VERSION_CURRENT {
        return UR_RESULT_ERROR_UNSUPPORTED_VERSION;
    }
    // SAFETY: the caller's promise.
    unsafe { table.write(part(TABLE.get_or_init(entry_points::dispatch_table::<B>))) };
    UR_RESULT_SUCCESS
}

/// # Safety
/// `table` is null or has `size` writable bytes.
pub unsafe fn fill_extensions<B: Backend>(size: usize, table: *mut urox_extension_table_t) -> ur_result_t {
    if table.is_null() {
        return UR_RESULT_ERROR_INVALID_NULL_POINTER;
    }
    let ours = urox_extension_table_t { urKernelLaunch: Some(entry_points::urKernelLaunch::<B>) };
    // SAFETY: both writes stay within `size` bytes. Slots that only a newer loader knows stay null.
    unsafe {
        table.cast::<u8>().write_bytes(0, size);
        table.cast::<u8>().copy_from((&raw const ours).cast(), size.min(size_of_val(&ours)));
    }
    UR_RESULT_SUCCESS
}
