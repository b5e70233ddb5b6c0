//! Every `hipError_t` of ROCm 6 and 7, with its UR code and what it means to a user.

use hip_sys::*;
use urox_core::abi::*;
use urox_stream::driver::KnownError;

macro_rules! errors {
    ($($code:ident: $($error:ident)|+ => $meaning:literal;)*) => {
        pub const ERRORS: &[KnownError] =
            &[$($(KnownError {
                number: $error.0 as i32, name: stringify!($error), code: $code, meaning: $meaning
            },)+)*];
    };
}

errors! {
    UR_RESULT_ERROR_INVALID_VALUE: hipErrorInvalidValue | hipErrorInvalidDevicePointer | hipErrorInvalidMemcpyDirection
        => "HIP refused an argument; check pointers and sizes against their allocations";
    UR_RESULT_ERROR_INVALID_VALUE: hipErrorInvalidHandle => "a native handle is stale, or is for another device";
    UR_RESULT_ERROR_INVALID_VALUE: hipErrorNotFound | hipErrorFileNotFound | hipErrorInvalidSymbol
        => "HIP found nothing by that name";
    UR_RESULT_ERROR_INVALID_SIZE: hipErrorInvalidPitchValue
        => "a pitch is less than the width, or over the GPU's limit";
    UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY: hipErrorOutOfMemory
        => "out of memory; free some, or see with rocm-smi what else is using the GPU";
    UR_RESULT_ERROR_OUT_OF_HOST_MEMORY: hipErrorRuntimeMemory => "the HSA runtime ran out of memory; free some";
    UR_RESULT_ERROR_UNINITIALIZED: hipErrorNotInitialized
        => "HIP is not started in this process; it does not survive a fork";
    UR_RESULT_ERROR_UNINITIALIZED: hipErrorDeinitialized
        => "HIP has shut down; finish with the GPU before the process exits";
    UR_RESULT_ERROR_UNINITIALIZED: hipErrorInsufficientDriver
        => "the amdgpu kernel module is older than ROCm; update it";
    UR_RESULT_ERROR_DEVICE_NOT_FOUND: hipErrorNoDevice => "HIP sees no GPU; check HIP_VISIBLE_DEVICES and rocminfo";
    UR_RESULT_ERROR_INVALID_DEVICE: hipErrorInvalidDevice
        => "HIP has no such GPU; check HIP_VISIBLE_DEVICES, and that you may open /dev/kfd (the render group)";
    UR_RESULT_ERROR_INVALID_BINARY: hipErrorInvalidImage | hipErrorInvalidSource | hipErrorInvalidKernelFile
        => "HIP cannot read the code object; it may be of a newer version than this ROCm takes";
    UR_RESULT_ERROR_INVALID_BINARY: hipErrorNoBinaryForGpu => "the image has no code for this GPU";
    UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE: hipErrorSharedObjectInitFailed
        => "the code object did not load; AMD_LOG_LEVEL=1 prints why";
    UR_RESULT_ERROR_PROGRAM_LINK_FAILURE: hipErrorSharedObjectSymbolNotFound
        => "the code uses a symbol that nothing defines";
    UR_RESULT_ERROR_INVALID_KERNEL: hipErrorInvalidDeviceFunction => "the kernel is not loaded for this GPU";
    UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE: hipErrorInvalidConfiguration | hipErrorMissingConfiguration
        => "the GPU cannot run this range with these work-groups; keep each dimension below 2^32";
    UR_RESULT_ERROR_INVALID_CONTEXT: hipErrorInvalidContext | hipErrorContextIsDestroyed | hipErrorInvalidGraphicsContext
        => "the stream or its device is gone; do not call hipDeviceReset while SYCL uses the GPU";
    UR_RESULT_ERROR_HANDLE_OBJECT_IN_USE: hipErrorContextAlreadyInUse | hipErrorArrayIsMapped | hipErrorAlreadyAcquired
        => "something else holds the object";
    UR_RESULT_ERROR_INVALID_MEM_OBJECT: hipErrorMapFailed | hipErrorUnmapFailed | hipErrorAlreadyMapped | hipErrorNotMapped
        | hipErrorNotMappedAsArray | hipErrorNotMappedAsPointer | hipErrorInvalidTexture
        => "the memory is not mapped or bound as the call needs";
    UR_RESULT_ERROR_INVALID_IMAGE_FORMAT_DESCRIPTOR: hipErrorInvalidChannelDescriptor
        => "HIP has no such channel format";
    UR_RESULT_ERROR_INVALID_HOST_PTR: hipErrorHostMemoryAlreadyRegistered => "the range overlaps registered memory";
    UR_RESULT_ERROR_INVALID_HOST_PTR: hipErrorHostMemoryNotRegistered => "the range is not registered";
    UR_RESULT_ERROR_OUT_OF_RESOURCES: hipErrorLaunchOutOfResources
        => "a group of this size needs more registers or scratch memory than there is; use smaller groups";
    UR_RESULT_ERROR_OUT_OF_RESOURCES: hipErrorCooperativeLaunchTooLarge
        => "not all of the groups can be resident; ask the kernel for max_num_work_groups";
    UR_RESULT_ERROR_OUT_OF_RESOURCES: hipErrorOperatingSystem
        => "a system call failed in HIP; check the limits on open files and locked memory";
    UR_RESULT_ERROR_DEVICE_LOST: hipErrorIllegalAddress
        => "a kernel used an invalid address, and this process cannot use the GPU again; rocgdb finds the line";
    UR_RESULT_ERROR_DEVICE_LOST: hipErrorAssert
        => "an assertion failed in a kernel, and this process cannot use the GPU again; its text is on stderr";
    UR_RESULT_ERROR_DEVICE_LOST: hipErrorLaunchFailure | hipErrorPriorLaunchFailure
        => "a kernel trapped, crashed or could not be dispatched; AMD_LOG_LEVEL=1 prints why";
    UR_RESULT_ERROR_DEVICE_LOST: hipErrorLaunchTimeOut => "a kernel ran past the watchdog; split it into shorter ones";
    UR_RESULT_ERROR_DEVICE_REQUIRES_RESET: hipErrorECCNotCorrectable
        => "the memory had an uncorrectable error; reset the GPU";
    UR_RESULT_ERROR_UNSUPPORTED_FEATURE: hipErrorNotSupported | hipErrorUnsupportedLimit | hipErrorPeerAccessUnsupported
        => "this GPU or ROCm release cannot do that";
    UR_RESULT_ERROR_INVALID_OPERATION: hipErrorIllegalState | hipErrorContextAlreadyCurrent | hipErrorSetOnActiveProcess
        | hipErrorGraphExecUpdateFailure | hipErrorProfilerDisabled | hipErrorProfilerNotInitialized
        | hipErrorProfilerAlreadyStarted | hipErrorProfilerAlreadyStopped | hipErrorPeerAccessAlreadyEnabled
        | hipErrorPeerAccessNotEnabled | hipErrorNotReady => "HIP is not in a state that allows this";
    UR_RESULT_ERROR_INVALID_OPERATION: hipErrorStreamCaptureUnsupported | hipErrorStreamCaptureInvalidated
        | hipErrorStreamCaptureMerge | hipErrorStreamCaptureUnmatched | hipErrorStreamCaptureUnjoined
        | hipErrorStreamCaptureIsolation | hipErrorStreamCaptureImplicit | hipErrorCapturedEvent
        | hipErrorStreamCaptureWrongThread => "a stream is being captured into a graph; end the capture first";
    UR_RESULT_ERROR_UNKNOWN: hipErrorUnknown | hipErrorRuntimeOther | hipErrorTbd
        => "HIP failed without saying why; run with AMD_LOG_LEVEL=1, and see the kernel log";
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_code_in_the_header_is_mapped_once() {
        for (error, name) in hip_sys::ERRORS.iter().filter(|(error, _)| *error != hip_sys::hipSuccess) {
            assert_eq!(super::ERRORS.iter().filter(|known| known.number == error.0 as i32).count(), 1, "{name:?}");
        }
    }
}
