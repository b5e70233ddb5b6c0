//! The few forwarded functions where the loader also does something.

use std::panic::catch_unwind;

use urox_abi::*;

use super::{OutputList, guard, lifecycle};
use crate::objects::{Device, Platform, is_urox};
use crate::{LOG, dispatch, explain};

/// libsycl throws out of `get_platforms` when a count fails, which would hide every other adapter's devices.
/// Urox's adapters fail a count only for bad arguments, so their codes stand.
unsafe fn count_failure_as_none<H>(what: &str, parent: *mut H, total: *mut u32, result: ur_result_t) -> ur_result_t {
    // SAFETY: the API requires a null or live handle.
    let is_foreign = !parent.is_null() && !unsafe { is_urox(parent) };
    if result == UR_RESULT_SUCCESS || !is_foreign || total.is_null() {
        return result;
    }
    guard(|| {
        LOG.info(format_args!("an adapter failed to count its {what} ({result:?}), so it offers none"));
        // SAFETY: the API requires a writable output.
        unsafe { dispatch::write_output(total, 0) };
        Ok(())
    })
}

pub unsafe fn urPlatformGet(
    adapter: ur_adapter_handle_t,
    capacity: u32,
    platforms: *mut ur_platform_handle_t,
    total: *mut u32,
) -> ur_result_t {
    // SAFETY: the arguments are the caller's, under the same contract.
    unsafe {
        if lifecycle::is_idle(adapter) {
            return guard(|| OutputList::new(capacity, platforms, total).map(drop));
        }
        let result = dispatch::urPlatformGet(adapter, capacity, platforms, total);
        let is_count = capacity == 0 && platforms.is_null();
        if is_count { count_failure_as_none("platforms", adapter, total, result) } else { result }
    }
}

pub unsafe fn urDeviceGet(
    platform: ur_platform_handle_t,
    device_type: ur_device_type_t,
    capacity: u32,
    devices: *mut ur_device_handle_t,
    total: *mut u32,
) -> ur_result_t {
    // SAFETY: the arguments are the caller's, under the same contract.
    unsafe {
        let is_filtered = |platform| catch_unwind(|| lifecycle::applies_selector_to(platform)).unwrap_or(false);
        if Platform::from_handle(platform).is_ok_and(is_filtered) {
            return lifecycle::urDeviceGetSelected(platform, device_type, capacity, devices, total);
        }
        let result = dispatch::urDeviceGet(platform, device_type, capacity, devices, total);
        let is_count = capacity == 0 && devices.is_null() && device_type.is_known();
        if is_count { count_failure_as_none("devices", platform, total, result) } else { result }
    }
}

pub unsafe fn urQueueCreate(
    context: ur_context_handle_t,
    device: ur_device_handle_t,
    properties: *const ur_queue_properties_t,
    queue: *mut ur_queue_handle_t,
) -> ur_result_t {
    // SAFETY: the arguments are the caller's, under the same contract.
    let result = unsafe { dispatch::urQueueCreate(context, device, properties, queue) };
    if result == UR_RESULT_SUCCESS {
        guard(|| {
            // SAFETY: the adapter has just accepted the handle.
            explain::note_queue(&*unsafe { Device::borrow(device) }?);
            Ok(())
        });
    }
    result
}
