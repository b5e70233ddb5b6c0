//! How Urox's stand-in for oneMKL makes a call to a vendor's library into one command of a SYCL queue.
//!
//! It submits `queue::memcpy` from [`SOURCE`] to a [`LibraryCall`]. libsycl orders, defers and records that like any
//! copy, on either platform and in every release, and the adapter runs the call in the copy's place.

use core::ffi::{CStr, c_char, c_void};

use crate::ur_result_t;

/// No memory has this address, which is not canonical.
pub const SOURCE: usize = 0x5552_4f58_0000_0000;

/// An adapter's export, of type [`AskedDevice`].
pub const ASKED_DEVICE: &CStr = c"uroxTakeAskedDevice";

/// Gives the driver's number for the device of the queue whose reference count this thread last asked the adapter for,
/// and forgets it. It is negative if there is none. Nothing else that libsycl exports tells whose a queue is.
pub type AskedDevice = extern "C" fn() -> i32;

#[repr(C)]
pub struct LibraryCall {
    /// For traces. It outlives the call.
    pub name: *const c_char,
    pub workspace_size: usize,
    /// Puts the work on the stream, whose context is current. The workspace is null if it is empty or could not be had.
    pub run: unsafe extern "C" fn(call: *const Self, stream: usize, workspace: *mut c_void) -> ur_result_t,
    /// Follows the one run of an enqueued call. A recorded call gets none, since libsycl may record it again.
    pub release: unsafe extern "C" fn(call: *const Self),
}
