//! The C interface. Most exports are generated; the submodules hold those that the loader answers itself.
#![allow(unsafe_code, non_snake_case, clippy::too_many_arguments)]

mod config;
mod hooks;
mod images;
mod launch;
mod lifecycle;
mod trace;

use std::panic::{self, AssertUnwindSafe};
use std::{ptr, slice};

use urox_abi::*;

use crate::dispatch::write_output;

/// Where each generated export goes: straight to the adapter, unless it is named here.
mod route {
    pub use super::hooks::{urDeviceGet, urPlatformGet, urQueueCreate};
    pub use super::lifecycle::urAdapterGet;
    pub use crate::dispatch::*;
}

macro_rules! export {
    ($table:ident, $function:ident($($name:ident: $type:ty),*)) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $function($($name: $type),*) -> ur_result_t {
            #[cold]
            #[inline(never)]
            unsafe extern "C" fn traced($($name: $type),*) -> ur_result_t {
                #[allow(unused_imports)]
                use trace::{Opaque as _, Printable as _};
                trace::call(
                    stringify!($function),
                    &[$((stringify!($name), (&trace::Argument($name)).shown())),*],
                    // SAFETY: the arguments are the caller's, under the same contract.
                    &|| unsafe { route::$function($($name),*) },
                )
            }
            // SAFETY: the arguments are the caller's, under the same contract.
            unsafe { if trace::is_on() { traced($($name),*) } else { route::$function($($name),*) } }
        }
    };
}

for_each_function!(export);

/// Whether the loader exports a function of the Unified Runtime API under this name.
pub fn is_exported(name: &str) -> bool {
    macro_rules! compare {
        ($table:ident, $function:ident $parameters:tt) => {
            if name == stringify!($function) {
                return true;
            }
        };
    }
    for_each_function!(compare);
    let config_functions = ["Create", "Retain", "Release", "GetInfo", "EnableLayer"].into_iter();
    let mut config_functions = config_functions.chain(["SetCodeLocationCallback", "SetMockingEnabled"]);
    ["urLoaderInit", "urLoaderTearDown", "urDeviceGetSelected"].contains(&name)
        || name.strip_prefix("urLoaderConfig").is_some_and(|verb| config_functions.any(|known| known == verb))
}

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
