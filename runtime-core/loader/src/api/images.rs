//! `urDeviceCheckImage` and `urDeviceGetMatrixCombinations`, which work for any adapter's devices.

use std::ffi::{c_char, c_void};

use urox_abi::*;
use urox_image::{MatrixCombination, MatrixType, Verdict};

use super::{OutputList, guard, input_list, require, send_bytes};
use crate::dispatch::write_output;
use crate::objects::Device;
use crate::target;

/// # Safety
/// The handle is null or live.
unsafe fn describe(handle: ur_device_handle_t) -> Result<Option<urox_image::Device>, ur_result_t> {
    // SAFETY: the caller's promise.
    let device = unsafe { Device::borrow(handle) }?;
    let name = device.text(UR_DEVICE_INFO_NAME)?;
    Ok(target::of(&device).map(|target| urox_image::Device { name, target }))
}

/// A reason longer than the buffer is cut at a character; `reason_size` tells how much there is.
#[unsafe(no_mangle)]
unsafe extern "C" fn urDeviceCheckImage(
    device: ur_device_handle_t,
    image: *const c_void,
    image_size: usize,
    verdict: *mut urox_image_verdict_t,
    reason_capacity: usize,
    reason: *mut c_char,
    reason_size: *mut usize,
) -> ur_result_t {
    // SAFETY: the API requires a null or live handle, and buffers that are null or of the stated sizes.
    guard(|| unsafe {
        write_output(verdict, UROX_IMAGE_VERDICT_NO);
        write_output(reason_size, 0);
        if reason_capacity > 0 {
            write_output(reason, 0);
        }
        let device = describe(device)?;
        require(!verdict.is_null() && !image.is_null(), UR_RESULT_ERROR_INVALID_NULL_POINTER)?;
        require(reason_capacity == 0 || !reason.is_null(), UR_RESULT_ERROR_INVALID_NULL_POINTER)?;
        let image = input_list(image.cast::<u8>(), image_size)?;

        let (answer, text) = match device.map(|device| urox_image::assess(image, &device)) {
            Some(assessment) => (assessment.verdict, assessment.to_string()),
            None => (Verdict::Unknown, "Urox does not know what code this device takes.".to_owned()),
        };
        write_output(verdict, c_verdict(answer));
        write_output(reason_size, text.len() + 1);
        let Some(room) = reason_capacity.checked_sub(1) else { return Ok(()) };
        let shown = format!("{}\0", &text[..text.floor_char_boundary(room)]);
        send_bytes(shown.as_bytes(), reason_capacity, reason.cast(), std::ptr::null_mut())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn urDeviceGetMatrixCombinations(
    device: ur_device_handle_t,
    capacity: u32,
    combinations: *mut urox_matrix_combination_t,
    total: *mut u32,
) -> ur_result_t {
    guard(|| {
        // SAFETY: the API requires a null or live handle, and outputs that are null or writable.
        let (output, device) = unsafe { (OutputList::new(capacity, combinations, total), describe(device)?) };
        let list = device.map(|device| device.target.matrix_combinations()).unwrap_or_default();
        output?.send(&list, c_combination);
        Ok(())
    })
}

fn c_verdict(verdict: Verdict) -> urox_image_verdict_t {
    match verdict {
        Verdict::No => UROX_IMAGE_VERDICT_NO,
        Verdict::Unknown | Verdict::Likely => UROX_IMAGE_VERDICT_DRIVER_DECIDES,
        Verdict::Yes => UROX_IMAGE_VERDICT_YES,
    }
}

fn c_combination(combination: &MatrixCombination) -> urox_matrix_combination_t {
    let &MatrixCombination { max_m, max_n, max_k, m, n, k, a, b, c, d } = combination;
    let [aType, bType, cType, dType] = [a, b, c, d].map(|element| match element {
        MatrixType::Fp16 => UROX_MATRIX_TYPE_FP16,
        MatrixType::Bf16 => UROX_MATRIX_TYPE_BF16,
        MatrixType::Tf32 => UROX_MATRIX_TYPE_TF32,
        MatrixType::Fp32 => UROX_MATRIX_TYPE_FP32,
        MatrixType::Fp64 => UROX_MATRIX_TYPE_FP64,
        MatrixType::Sint8 => UROX_MATRIX_TYPE_SINT8,
        MatrixType::Uint8 => UROX_MATRIX_TYPE_UINT8,
        MatrixType::Sint32 => UROX_MATRIX_TYPE_SINT32,
    });
    urox_matrix_combination_t { m, n, k, maxM: max_m, maxN: max_n, maxK: max_k, aType, bType, cType, dType }
}
