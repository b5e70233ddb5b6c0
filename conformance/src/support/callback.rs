//! Passes a closure to a C call that runs it before returning.
#![allow(unsafe_code)]

use std::ffi::c_void;

use urox_abi::*;

use crate::case::{Checked, failure};

/// Gives `call` a native command's callback and its data. The callback must have run when `call` returns.
pub fn with_queue_callback<T>(
    body: impl Fn(ur_queue_handle_t) -> Checked,
    call: impl FnOnce(ur_exp_enqueue_native_command_function_t, *mut c_void) -> Checked<T>,
) -> Checked<T> {
    unsafe extern "C" fn run(queue: ur_queue_handle_t, data: *mut c_void) {
        // SAFETY: `data` is the closure below, which lives until the call that was given it returns.
        unsafe { (*data.cast::<&mut dyn FnMut(ur_queue_handle_t)>())(queue) }
    }
    let mut verdict = Err(failure("the callback had not run when the call returned"));
    let mut closure: &mut dyn FnMut(ur_queue_handle_t) = &mut |queue| verdict = body(queue);
    let made = call(Some(run), (&raw mut closure).cast())?;
    verdict.map(|()| made)
}
