//! From Level Zero's results to UR's codes and a sentence.

use level_zero_sys::*;
use urox_core::abi::*;
use urox_core::{Error, Result};

#[inline]
#[track_caller]
pub fn check(function: &'static str, result: ze_result_t) -> Result<()> {
    if result == ZE_RESULT_SUCCESS { Ok(()) } else { Err(failure(function, result)) }
}

#[cold]
#[track_caller]
fn failure(function: &'static str, result: ze_result_t) -> Error {
    let (code, advice) = meaning(result);
    let name = result.name().unwrap_or("a result that Urox does not know");
    Error::new(code, format!("{function} gave {name} ({:#x}): {advice}", result.0)).with_native(result.0 as i32)
}

const UPDATE: &str = "the Level Zero loader or driver cannot do this; a newer one may";
const REFUSED: &str =
    "the driver refused an argument; ZE_ENABLE_VALIDATION_LAYER=1 ZE_ENABLE_PARAMETER_VALIDATION=1 checks more";

fn meaning(result: ze_result_t) -> (ur_result_t, &'static str) {
    match result {
        ZE_RESULT_ERROR_DEVICE_LOST => (
            UR_RESULT_ERROR_DEVICE_LOST,
            "the GPU hung or was reset, as after a stray access or a very long kernel; see dmesg, and run again",
        ),
        ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET => (UR_RESULT_ERROR_DEVICE_REQUIRES_RESET, "reset the GPU or reboot"),
        ZE_RESULT_ERROR_DEVICE_IN_LOW_POWER_STATE => {
            (UR_RESULT_ERROR_DEVICE_IN_LOW_POWER_STATE, "the GPU is asleep; try again, or turn off its power saving")
        }
        ZE_RESULT_ERROR_SURVIVABILITY_MODE_DETECTED => {
            (UR_RESULT_ERROR_DEVICE_NOT_AVAILABLE, "update the GPU's firmware")
        }
        ZE_RESULT_ERROR_NOT_AVAILABLE => {
            (UR_RESULT_ERROR_DEVICE_NOT_AVAILABLE, "the GPU is in use or was removed; try again later")
        }
        ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS => (
            UR_RESULT_ERROR_DEVICE_NOT_AVAILABLE,
            "this user may not open /dev/dri/renderD*; join the group that owns it",
        ),
        ZE_RESULT_ERROR_UNINITIALIZED => (
            UR_RESULT_ERROR_UNINITIALIZED,
            "no driver is running; it needs an Intel GPU, libze-intel-gpu1 and access to /dev/dri/renderD*",
        ),
        ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE => (
            UR_RESULT_ERROR_COMPILER_NOT_AVAILABLE,
            "the driver lacks a library, usually Intel's graphics compiler (libigc); install it",
        ),
        ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY => {
            (UR_RESULT_ERROR_OUT_OF_HOST_MEMORY, "free some host memory, or ask for less")
        }
        ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY => {
            (UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, "free some device memory, or ask for less")
        }
        ZE_RESULT_ERROR_MODULE_BUILD_FAILURE => {
            (UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE, "the driver's compiler refused the code")
        }
        ZE_RESULT_ERROR_MODULE_LINK_FAILURE => {
            (UR_RESULT_ERROR_PROGRAM_LINK_FAILURE, "the driver could not link the code")
        }
        ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED => {
            (UR_RESULT_ERROR_PROGRAM_UNLINKED, "link the program with the ones that define its imports")
        }
        // libsycl rebuilds from SPIR-V on INVALID_BINARY, and the other adapters give that code too.
        ZE_RESULT_ERROR_INVALID_NATIVE_BINARY => {
            (UR_RESULT_ERROR_INVALID_BINARY, "the binary is not for this GPU; build for it, or for spir64")
        }
        ZE_RESULT_ERROR_INVALID_GLOBAL_NAME => {
            (UR_RESULT_ERROR_INVALID_GLOBAL_NAME, "the program has no such global variable")
        }
        ZE_RESULT_ERROR_INVALID_KERNEL_NAME => (UR_RESULT_ERROR_INVALID_KERNEL_NAME, "the program has no such kernel"),
        ZE_RESULT_ERROR_INVALID_FUNCTION_NAME => {
            (UR_RESULT_ERROR_FUNCTION_ADDRESS_NOT_AVAILABLE, "the program has no such function")
        }
        ZE_RESULT_ERROR_INVALID_KERNEL_HANDLE => (UR_RESULT_ERROR_INVALID_KERNEL, "the kernel cannot be used here"),
        ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION => (
            UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE,
            "the kernel cannot have work-groups of this size; use smaller ones",
        ),
        ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION => {
            (UR_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION, "the range is too large; split it")
        }
        ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX => {
            (UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX, "the kernel has fewer parameters")
        }
        ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE => {
            (UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE, "the kernel's parameter has another size or kind")
        }
        ZE_RESULT_ERROR_INVALID_KERNEL_ATTRIBUTE_VALUE => {
            (UR_RESULT_ERROR_INVALID_KERNEL_ATTRIBUTE_VALUE, "this GPU cannot meet one of the kernel's attributes")
        }
        ZE_RESULT_ERROR_OVERLAPPING_REGIONS => (UR_RESULT_ERROR_OVERLAPPING_REGIONS, "copy through a second buffer"),
        ZE_RESULT_ERROR_ADDRESS_NOT_FOUND => {
            (UR_RESULT_ERROR_INVALID_MEM_OBJECT, "the pointer is not USM of this context")
        }
        ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE => {
            (UR_RESULT_ERROR_INVALID_QUEUE, "the native queue must be of the device's compute group")
        }
        ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE => {
            (UR_RESULT_ERROR_HANDLE_OBJECT_IN_USE, "wait for the work that uses the object")
        }
        ZE_RESULT_ERROR_UNSUPPORTED_SIZE => {
            (UR_RESULT_ERROR_UNSUPPORTED_SIZE, "the size is past the device's limit; ask for less")
        }
        ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT => (UR_RESULT_ERROR_UNSUPPORTED_ALIGNMENT, "ask for a smaller alignment"),
        ZE_RESULT_ERROR_UNSUPPORTED_VERSION => (UR_RESULT_ERROR_UNSUPPORTED_VERSION, UPDATE),
        ZE_RESULT_ERROR_UNSUPPORTED_FEATURE | ZE_RESULT_ERROR_GRAPH_CAPTURE_UNSUPPORTED => {
            (UR_RESULT_ERROR_UNSUPPORTED_FEATURE, UPDATE)
        }
        ZE_RESULT_ERROR_UNSUPPORTED_ENUMERATION => (UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION, UPDATE),
        ZE_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT => (UR_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT, UPDATE),
        ZE_RESULT_ERROR_INVALID_ARGUMENT
        | ZE_RESULT_EXP_ERROR_OPERANDS_INCOMPATIBLE
        | ZE_RESULT_EXT_ERROR_OPERANDS_INCOMPATIBLE => (UR_RESULT_ERROR_INVALID_ARGUMENT, REFUSED),
        ZE_RESULT_ERROR_INVALID_NULL_HANDLE => {
            (UR_RESULT_ERROR_INVALID_NULL_HANDLE, "a native handle is null, or was destroyed")
        }
        ZE_RESULT_ERROR_INVALID_NULL_POINTER => (UR_RESULT_ERROR_INVALID_NULL_POINTER, REFUSED),
        ZE_RESULT_ERROR_INVALID_SIZE => (UR_RESULT_ERROR_INVALID_SIZE, REFUSED),
        ZE_RESULT_ERROR_INVALID_ENUMERATION => (UR_RESULT_ERROR_INVALID_ENUMERATION, REFUSED),
        ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT => {
            (UR_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT, "a native event must come from a host-visible pool")
        }
        ZE_RESULT_EXP_ERROR_DEVICE_IS_NOT_VERTEX
        | ZE_RESULT_EXP_ERROR_VERTEX_IS_NOT_DEVICE
        | ZE_RESULT_EXP_ERROR_REMOTE_DEVICE => (UR_RESULT_ERROR_INVALID_DEVICE, "use a device of this machine"),
        ZE_RESULT_ERROR_INVALID_GRAPH
        | ZE_RESULT_ERROR_GRAPH_CAPTURE_INVALIDATED
        | ZE_RESULT_ERROR_GRAPH_CAPTURE_MERGE_ATTEMPT
        | ZE_RESULT_ERROR_COMMAND_LIST_NOT_CAPTURING
        | ZE_RESULT_ERROR_GRAPH_UNJOINED_FORKS
        | ZE_RESULT_ERROR_GRAPH_INTERNAL_EVENT => {
            (UR_RESULT_ERROR_INVALID_OPERATION, "end the graph capture on the native list first")
        }
        ZE_RESULT_NOT_READY => (UR_RESULT_ERROR_INVALID_OPERATION, "wait for the work first"),
        _ => (UR_RESULT_ERROR_UNKNOWN, "the driver gives no cause; see dmesg"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_error_in_the_header_has_a_code_of_its_own_kind() {
        let errors = RESULTS.iter().filter(|(_, name)| name.contains("_ERROR_"));
        let unknown: Vec<_> = errors.filter(|(result, _)| meaning(*result).0 == UR_RESULT_ERROR_UNKNOWN).collect();
        assert_eq!(unknown, [&(ZE_RESULT_ERROR_UNKNOWN, "ZE_RESULT_ERROR_UNKNOWN")]);
    }

    #[test]
    fn a_result_from_a_newer_driver_keeps_its_number() {
        let error = check("zeInit", _ze_result_t(0x7800_0fff)).unwrap_err();
        assert_eq!(error.native(), Some(0x7800_0fff));
        assert!(error.to_string().starts_with("zeInit gave a result that Urox does not know (0x78000fff)"));
    }
}
