//! `urLoaderConfig*`: the options that `urLoaderInit` takes.

use std::ffi::{CStr, c_char, c_void};
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use urox_abi::*;

use super::{Outcome, guard, require, send_bytes, trace};
use crate::dispatch::write_output;
use crate::{LOG, settings};

/// Urox's adapters always check their arguments, so there is nothing to turn on.
const VALIDATION_LAYER: &str = "UR_LAYER_PARAMETER_VALIDATION";
const LAYERS: [&str; 2] = [trace::LAYER, VALIDATION_LAYER];

#[derive(Default)]
struct Config {
    tracing: AtomicBool,
}

/// # Safety
/// The handle is null or live.
unsafe fn borrow(handle: ur_loader_config_handle_t) -> Result<ManuallyDrop<Arc<Config>>, ur_result_t> {
    require(!handle.is_null(), UR_RESULT_ERROR_INVALID_NULL_HANDLE)?;
    // SAFETY: a live handle came from `Arc::into_raw`, and this copy is never dropped.
    Ok(ManuallyDrop::new(unsafe { Arc::from_raw(handle.cast()) }))
}

fn check_layer(name: &str) -> Outcome {
    require(LAYERS.contains(&name), UR_RESULT_ERROR_LAYER_NOT_PRESENT).inspect_err(|_| {
        LOG.warn(format_args!(
            "this loader has no layer {name}. To use Intel's layers with Urox's adapters, run the program \
             without `urox run` and with UR_ADAPTERS_SEARCH_PATH naming Urox's lib folder."
        ));
    })
}

/// Turns on the layers that the configuration or `UR_ENABLE_LAYERS` asks for.
///
/// # Safety
/// The handle is null or live.
pub unsafe fn enable_layers(handle: ur_loader_config_handle_t) {
    let mut layers = settings::LAYERS.get().unwrap_or_default();
    layers.retain(|name| check_layer(name).is_ok());
    // SAFETY: the caller's promise.
    let configured = unsafe { borrow(handle) }.is_ok_and(|config| config.tracing.load(Ordering::Relaxed));
    if configured || layers.iter().any(|name| name == trace::LAYER) {
        trace::set(true);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn urLoaderConfigCreate(output: *mut ur_loader_config_handle_t) -> ur_result_t {
    guard(|| {
        require(!output.is_null(), UR_RESULT_ERROR_INVALID_NULL_POINTER)?;
        // SAFETY: the API requires a writable output.
        unsafe { write_output(output, Arc::into_raw(Arc::new(Config::default())).cast_mut().cast()) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn urLoaderConfigRetain(handle: ur_loader_config_handle_t) -> ur_result_t {
    // SAFETY: the API requires a null or live handle.
    guard(|| unsafe { borrow(handle) }.map(|config| std::mem::forget(Arc::clone(&config))))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn urLoaderConfigRelease(handle: ur_loader_config_handle_t) -> ur_result_t {
    // SAFETY: the API requires a null or live handle, whose reference the caller gives up.
    guard(|| unsafe { borrow(handle) }.map(|config| drop(ManuallyDrop::into_inner(config))))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn urLoaderConfigGetInfo(
    handle: ur_loader_config_handle_t,
    query: ur_loader_config_info_t,
    capacity: usize,
    value: *mut c_void,
    size: *mut usize,
) -> ur_result_t {
    // SAFETY: the API requires a null or live handle, and outputs that are null or writable.
    guard(|| unsafe {
        write_output(size, 0);
        let config = borrow(handle)?;
        let answer = match query {
            UR_LOADER_CONFIG_INFO_AVAILABLE_LAYERS => format!("{}\0", LAYERS.join(";")).into_bytes(),
            UR_LOADER_CONFIG_INFO_REFERENCE_COUNT => (Arc::strong_count(&config) as u32).to_ne_bytes().to_vec(),
            _ => return Err(UR_RESULT_ERROR_INVALID_ENUMERATION),
        };
        require(!value.is_null() || !size.is_null(), UR_RESULT_ERROR_INVALID_NULL_POINTER)?;
        send_bytes(&answer, capacity, value.cast(), size)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn urLoaderConfigEnableLayer(handle: ur_loader_config_handle_t, name: *const c_char) -> ur_result_t {
    guard(|| {
        // SAFETY: the API requires a null or live handle.
        let config = unsafe { borrow(handle) }?;
        require(!name.is_null(), UR_RESULT_ERROR_INVALID_NULL_POINTER)?;
        // SAFETY: the API requires a C string.
        let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
        check_layer(&name)?;
        config.tracing.fetch_or(name == trace::LAYER, Ordering::Relaxed);
        Ok(())
    })
}

/// The callback is for XPTI subscribers, which this loader does not notify. libsycl always sets one.
#[unsafe(no_mangle)]
extern "C" fn urLoaderConfigSetCodeLocationCallback(
    handle: ur_loader_config_handle_t,
    callback: ur_code_location_callback_t,
    _user_data: *mut c_void,
) -> ur_result_t {
    guard(|| {
        require(!handle.is_null(), UR_RESULT_ERROR_INVALID_NULL_HANDLE)?;
        require(callback.is_some(), UR_RESULT_ERROR_INVALID_NULL_POINTER)
    })
}

#[unsafe(no_mangle)]
extern "C" fn urLoaderConfigSetMockingEnabled(handle: ur_loader_config_handle_t, enable: ur_bool_t) -> ur_result_t {
    guard(|| {
        require(!handle.is_null(), UR_RESULT_ERROR_INVALID_NULL_HANDLE)?;
        require(enable == 0, UR_RESULT_ERROR_UNSUPPORTED_FEATURE)
    })
}
