//! The C interface. Most exports are generated; the submodules hold those that the loader answers itself.
#![allow(unsafe_code, non_snake_case, clippy::too_many_arguments)]

mod config;
mod hooks;
mod images;
mod kernel_copies;
mod launch;
mod lifecycle;
mod second_form;
mod trace;

use std::panic::{self, AssertUnwindSafe};
use std::{ptr, slice};

use urox_abi::*;

pub(crate) use self::second_form::loaded_libsycl;
use crate::dispatch::write_output;

/// Where each generated export goes: straight to the adapter, unless it is named here.
mod route {
    pub use super::hooks::{urDeviceGet, urPlatformGet, urQueueCreate};
    pub use super::kernel_copies::urKernelRelease;
    pub use super::lifecycle::urAdapterGet;
    pub use crate::dispatch::*;
}

macro_rules! export {
    (own $($rest:tt)*) => { export!(#[unsafe(no_mangle)] $($rest)*); };
    (shared $($rest:tt)*) => { export!(#[inline(never)] $($rest)*); };
    (never $($rest:tt)*) => {};
    (#[$linkage:meta] $function:ident($($name:ident: $type:ty = $shape:ident $count:tt),*)) => {
        #[$linkage]
        unsafe extern "C" fn $function($($name: $type),*) -> ur_result_t {
            #[cold]
            #[inline(never)]
            unsafe extern "C" fn traced($($name: $type),*) -> ur_result_t {
                trace::call(
                    Entry::FUNCTIONS[Entry::$function as usize],
                    &[$((stringify!($name), &$name)),*],
                    // SAFETY: the arguments are the caller's, under the same contract.
                    &|| unsafe { route::$function($($name),*) },
                )
            }
            // SAFETY: the arguments are the caller's, under the same contract.
            unsafe { if trace::is_on() { traced($($name),*) } else { route::$function($($name),*) } }
        }
    };
}

for_each_entry!(export);

type Outcome = Result<(), ur_result_t>;

/// Runs the body of an export. A panic has printed its text by the time it becomes an error here.
fn guard(body: impl FnOnce() -> Outcome) -> ur_result_t {
    match panic::catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => UR_RESULT_SUCCESS,
        Ok(Err(code)) => code,
        Err(_) => UR_RESULT_ERROR_UNKNOWN,
    }
}

fn require(condition: bool, otherwise: ur_result_t) -> Outcome {
    if condition { Ok(()) } else { Err(otherwise) }
}

/// An input array, which may be null only if it is empty.
///
/// # Safety
/// A pointer that is not null leads to `count` items, which outlive the call.
unsafe fn input_list<'a, T>(items: *const T, count: usize) -> Result<&'a [T], ur_result_t> {
    if count == 0 {
        return Ok(&[]);
    }
    require(!items.is_null(), UR_RESULT_ERROR_INVALID_NULL_POINTER)?;
    require(count <= isize::MAX as usize / size_of::<T>(), UR_RESULT_ERROR_INVALID_SIZE)?;
    // SAFETY: the caller's promise.
    Ok(unsafe { slice::from_raw_parts(items, count) })
}

/// The three arguments with which the API returns a list: a capacity, an array and a place for the total.
struct OutputList<T> {
    capacity: usize,
    items: *mut T,
    total: *mut u32,
}

impl<T> OutputList<T> {
    /// Checks the arguments, and leaves the total at zero in case the call fails. Asking for nothing at all is
    /// valid: libsycl does so to fill an empty list.
    ///
    /// # Safety
    /// `items` is null or has room for `capacity`; `total` is null or writable.
    unsafe fn new(capacity: u32, items: *mut T, total: *mut u32) -> Result<Self, ur_result_t> {
        // SAFETY: the caller's promise.
        unsafe { write_output(total, 0) };
        require(capacity > 0 || items.is_null(), UR_RESULT_ERROR_INVALID_SIZE)?;
        require(capacity == 0 || !items.is_null(), UR_RESULT_ERROR_INVALID_NULL_POINTER)?;
        Ok(Self { capacity: capacity as usize, items, total })
    }

    /// Converts only the items that fit, since handing one out may take a reference.
    fn send<Item>(self, list: &[Item], hand_out: impl Fn(&Item) -> T) {
        for (index, item) in list.iter().take(self.capacity).enumerate() {
            // SAFETY: the index is below the capacity given to `new`.
            unsafe { self.items.add(index).write_unaligned(hand_out(item)) };
        }
        // SAFETY: promised to `new`.
        unsafe { write_output(self.total, list.len() as u32) };
    }
}

/// Answers a query with `bytes`.
///
/// # Safety
/// `value` is null or has room for `capacity` bytes; `size` is null or writable.
unsafe fn send_bytes(bytes: &[u8], capacity: usize, value: *mut u8, size: *mut usize) -> Outcome {
    // SAFETY: the caller's promise.
    unsafe { write_output(size, bytes.len()) };
    if value.is_null() {
        return require(capacity == 0, UR_RESULT_ERROR_INVALID_NULL_POINTER);
    }
    require(capacity >= bytes.len(), UR_RESULT_ERROR_INVALID_SIZE)?;
    // SAFETY: the caller's promise, and the check above.
    unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), value, bytes.len()) };
    Ok(())
}
