//! `urKernelLaunch`: one call for Urox's adapters, and a row of standard calls for anyone else's.

use std::ptr;

use urox_abi::*;

use super::{Outcome, guard, input_list, kernel_copies, require};
use crate::objects::succeeded;
use crate::{dispatch, library};

#[unsafe(no_mangle)]
unsafe extern "C" fn urKernelLaunch(
    queue: ur_queue_handle_t,
    kernel: ur_kernel_handle_t,
    range: *const urox_range_t,
    argument_count: u32,
    arguments: *const urox_argument_t,
    wait_count: u32,
    wait_list: *const ur_event_handle_t,
    event: *mut ur_event_handle_t,
) -> ur_result_t {
    // SAFETY: the API requires null or live handles, arrays of the stated lengths, and a null or writable output.
    unsafe {
        let table = dispatch::table_of(queue);
        if let Some(launch) = table.ok().and_then(library::extensions_of).and_then(|own| own.urKernelLaunch) {
            return launch(queue, kernel, range, argument_count, arguments, wait_count, wait_list, event);
        }
        // The output may be an item of the wait list, so it is written last.
        let mut made = ptr::null_mut();
        let made_if_wanted = if event.is_null() { event } else { &raw mut made };
        let result = guard(|| {
            let table = table?;
            require(ptr::eq(table, dispatch::table_of(kernel)?), UR_RESULT_ERROR_INVALID_KERNEL)?;
            let range = range.as_ref().ok_or(UR_RESULT_ERROR_INVALID_NULL_POINTER)?;
            let arguments = input_list(arguments, argument_count as usize)?;
            require((wait_count == 0) == wait_list.is_null(), UR_RESULT_ERROR_INVALID_EVENT_WAIT_LIST)?;
            let is_adapters = |event: &ur_event_handle_t| dispatch::table_of(*event).is_ok_and(|t| ptr::eq(t, table));
            let waits = input_list(wait_list, wait_count as usize)?;
            require(waits.iter().all(is_adapters), UR_RESULT_ERROR_INVALID_EVENT_WAIT_LIST)?;
            let local = local_size(range)?;

            kernel_copies::with_copy(kernel, |kernel| {
                for (index, argument) in (0..).zip(arguments) {
                    set_argument(kernel, index, argument)?;
                }
                succeeded(dispatch::urEnqueueKernelLaunch(
                    queue,
                    kernel,
                    range.dimensions,
                    range.offset.as_ptr(),
                    range.global.as_ptr(),
                    local,
                    0,
                    ptr::null(),
                    wait_count,
                    wait_list,
                    made_if_wanted,
                ))
            })
        });
        dispatch::write_output(event, made);
        result
    }
}

/// The work-group size, or null to have the adapter choose.
fn local_size(range: &urox_range_t) -> Result<*const usize, ur_result_t> {
    require((1..=3).contains(&range.dimensions), UR_RESULT_ERROR_INVALID_WORK_DIMENSION)?;
    let local = &range.local[..range.dimensions as usize];
    if local.iter().all(|size| *size == 0) {
        return Ok(ptr::null());
    }
    require(!local.contains(&0), UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE)?;
    Ok(local.as_ptr())
}

/// # Safety
/// The kernel is live, and the argument's data is what its kind says.
unsafe fn set_argument(kernel: ur_kernel_handle_t, index: u32, argument: &urox_argument_t) -> Outcome {
    let urox_argument_t { kind, size, data } = *argument;
    // SAFETY: the caller's promise.
    succeeded(unsafe {
        match kind {
            UROX_ARGUMENT_VALUE if data.is_null() => UR_RESULT_ERROR_INVALID_NULL_POINTER,
            UROX_ARGUMENT_VALUE => dispatch::urKernelSetArgValue(kernel, index, size, ptr::null(), data),
            UROX_ARGUMENT_POINTER => dispatch::urKernelSetArgPointer(kernel, index, ptr::null(), data),
            UROX_ARGUMENT_BUFFER => dispatch::urKernelSetArgMemObj(kernel, index, ptr::null(), data.cast_mut().cast()),
            UROX_ARGUMENT_LOCAL => dispatch::urKernelSetArgLocal(kernel, index, size, ptr::null()),
            _ => UR_RESULT_ERROR_INVALID_ENUMERATION,
        }
    })
}
