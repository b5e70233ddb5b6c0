//! The C boundary: the generated entry points, and the tables through which a loader reaches them.
#![allow(unsafe_code)]

mod conversions;
pub mod export;
mod handshake;
mod watched;

use std::panic::{AssertUnwindSafe, catch_unwind};

use urox_abi::*;

use crate::base::report;
use crate::{Error, Result, contain};

#[allow(non_snake_case, unused, clippy::all, clippy::undocumented_unsafe_blocks)]
mod entry_points {
    use super::*;
    use crate::arguments::*;
    use crate::base::release::release;
    use crate::info::*;
    use crate::{WithBuffers, api, process};

    include!(concat!(env!("OUT_DIR"), "/entry_points.rs"));
}

#[inline]
fn guard(function: &'static str, body: impl FnOnce() -> Result<()>) -> ur_result_t {
    contain(body).map_or_else(|error| fail(function, &error), |()| UR_RESULT_SUCCESS)
}

#[cold]
fn fail(function: &'static str, error: &Error) -> ur_result_t {
    _ = catch_unwind(AssertUnwindSafe(|| report::failure(function, error)));
    error.code()
}

/// Leaves a null handle or a zero count behind a failed call.
///
/// # Safety
/// `output` is null or writable.
unsafe fn clear<T>(output: *mut T) {
    if !output.is_null() {
        // SAFETY: the caller's promise; bytes have no alignment.
        unsafe { output.cast::<u8>().write_bytes(0, size_of::<T>()) }
    }
}
