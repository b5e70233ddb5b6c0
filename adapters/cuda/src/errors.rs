//! Every `CUresult` of CUDA 12.9, with its UR code and what it means to a user.

use cudarc::driver::sys::CUresult;
use urox_core::abi::*;
use urox_stream::driver::KnownError;

macro_rules! errors {
    ($($code:ident { $($($name:ident)|+: $meaning:literal,)+ })*) => {
        pub const ERRORS: &[KnownError] = &[$($($(KnownError {
            number: CUresult::$name as i32,
            name: stringify!($name),
            code: $code,
            meaning: $meaning,
        },)+)+)*];

        /// This does not compile if a result is left out or listed twice.
        const _: fn(CUresult) = |result| match result {
            CUresult::CUDA_SUCCESS $($($(| CUresult::$name)+)+)* => {}
        };
    };
}

errors! {
    UR_RESULT_ERROR_INVALID_VALUE {
        CUDA_ERROR_INVALID_VALUE: "the driver refused an argument; check pointers and sizes against their allocations",
        CUDA_ERROR_INVALID_HANDLE: "a native handle is stale, or belongs to another context",
        CUDA_ERROR_NOT_FOUND | CUDA_ERROR_FILE_NOT_FOUND: "the driver found nothing by that name",
        CUDA_ERROR_INVALID_RESOURCE_TYPE | CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION:
            "the resources asked for do not suit the call",
    }
    UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY {
        CUDA_ERROR_OUT_OF_MEMORY: "out of memory; free some, or see with nvidia-smi what else is using the GPU",
    }
    UR_RESULT_ERROR_UNINITIALIZED {
        CUDA_ERROR_NOT_INITIALIZED: "the driver is not started in this process; it does not survive a fork",
        CUDA_ERROR_DEINITIALIZED: "the driver has shut down; finish with the GPU before the process exits",
        CUDA_ERROR_STUB_LIBRARY: "libcuda.so.1 is the toolkit's stub; take its stubs folder off LD_LIBRARY_PATH",
        CUDA_ERROR_SYSTEM_NOT_READY: "the system is not ready; start nvidia-fabricmanager",
        CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
            "libcuda.so.1 and the kernel module differ in version; reboot after a driver update",
        CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE:
            "this GPU cannot use the cuda-compat libraries; use the system's own driver",
    }
    UR_RESULT_ERROR_DEVICE_NOT_FOUND {
        CUDA_ERROR_NO_DEVICE: "the driver sees no GPU; check CUDA_VISIBLE_DEVICES and nvidia-smi",
    }
    UR_RESULT_ERROR_INVALID_DEVICE {
        CUDA_ERROR_INVALID_DEVICE: "the driver has no such GPU; check CUDA_VISIBLE_DEVICES",
    }
    UR_RESULT_ERROR_DEVICE_NOT_AVAILABLE {
        CUDA_ERROR_DEVICE_UNAVAILABLE: "the GPU is reserved by another process; see its compute mode in nvidia-smi",
        CUDA_ERROR_DEVICE_NOT_LICENSED: "this virtual GPU has no licence",
        CUDA_ERROR_MPS_CONNECTION_FAILED | CUDA_ERROR_MPS_RPC_FAILURE | CUDA_ERROR_MPS_SERVER_NOT_READY:
            "the MPS server does not answer; restart nvidia-cuda-mps-control",
    }
    UR_RESULT_ERROR_INVALID_BINARY {
        CUDA_ERROR_INVALID_IMAGE | CUDA_ERROR_INVALID_SOURCE: "the driver cannot read the device code",
        CUDA_ERROR_NO_BINARY_FOR_GPU: "the image has no code for this GPU",
        CUDA_ERROR_UNSUPPORTED_PTX_VERSION: "the PTX is newer than the driver; update the driver",
        CUDA_ERROR_UNSUPPORTED_DEVSIDE_SYNC:
            "the code calls cudaDeviceSynchronize on the device, which this driver forbids",
    }
    UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE {
        CUDA_ERROR_INVALID_PTX: "the driver's compiler refused the PTX",
        CUDA_ERROR_SHARED_OBJECT_INIT_FAILED: "the module's initialisation failed",
    }
    UR_RESULT_ERROR_PROGRAM_LINK_FAILURE {
        CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND: "the code uses a symbol that nothing defines",
    }
    UR_RESULT_ERROR_COMPILER_NOT_AVAILABLE {
        CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
            "libnvidia-ptxjitcompiler is missing; reinstall the driver, or build for this GPU",
        CUDA_ERROR_JIT_COMPILATION_DISABLED:
            "compiling PTX is turned off; unset CUDA_DISABLE_PTX_JIT, or build for this GPU",
    }
    UR_RESULT_ERROR_INVALID_CONTEXT {
        CUDA_ERROR_INVALID_CONTEXT | CUDA_ERROR_CONTEXT_IS_DESTROYED | CUDA_ERROR_INVALID_GRAPHICS_CONTEXT:
            "the driver's context is gone; do not call cudaDeviceReset while SYCL uses the GPU",
    }
    UR_RESULT_ERROR_HANDLE_OBJECT_IN_USE {
        CUDA_ERROR_CONTEXT_ALREADY_IN_USE | CUDA_ERROR_ARRAY_IS_MAPPED | CUDA_ERROR_ALREADY_ACQUIRED:
            "the object is in use elsewhere",
    }
    UR_RESULT_ERROR_INVALID_MEM_OBJECT {
        CUDA_ERROR_MAP_FAILED | CUDA_ERROR_UNMAP_FAILED | CUDA_ERROR_ALREADY_MAPPED | CUDA_ERROR_NOT_MAPPED
            | CUDA_ERROR_NOT_MAPPED_AS_ARRAY
            | CUDA_ERROR_NOT_MAPPED_AS_POINTER: "the memory is not mapped as the call needs",
    }
    UR_RESULT_ERROR_INVALID_HOST_PTR {
        CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED: "the memory is registered already",
        CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED: "the memory was never registered",
    }
    UR_RESULT_ERROR_OUT_OF_RESOURCES {
        CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES:
            "the kernel needs more registers than a group of this size has; use smaller groups",
        CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE:
            "the GPU cannot hold all the groups at once; ask it for max_num_work_groups",
        CUDA_ERROR_TOO_MANY_PEERS: "the GPU has as many peers as it can",
        CUDA_ERROR_MPS_MAX_CLIENTS_REACHED | CUDA_ERROR_MPS_MAX_CONNECTIONS_REACHED:
            "the MPS server is full; run fewer processes",
        CUDA_ERROR_OPERATING_SYSTEM:
            "a system call failed in the driver; check the limits on open files and locked memory",
    }
    UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE {
        CUDA_ERROR_INVALID_CLUSTER_SIZE: "the cluster size does not suit the kernel",
    }
    UR_RESULT_ERROR_INVALID_KERNEL {
        CUDA_ERROR_FUNCTION_NOT_LOADED: "the kernel is not loaded",
    }
    UR_RESULT_ERROR_DEVICE_LOST {
        CUDA_ERROR_ILLEGAL_ADDRESS | CUDA_ERROR_INVALID_ADDRESS_SPACE:
            "a kernel used an invalid address, and this process cannot use the GPU again; compute-sanitizer finds the line",
        CUDA_ERROR_MISALIGNED_ADDRESS:
            "a kernel used a misaligned address, and this process cannot use the GPU again; compute-sanitizer finds the line",
        CUDA_ERROR_ASSERT:
            "an assertion failed in a kernel, and this process cannot use the GPU again; its text is on stderr",
        CUDA_ERROR_HARDWARE_STACK_ERROR: "a kernel overran its stack, and this process cannot use the GPU again",
        CUDA_ERROR_ILLEGAL_INSTRUCTION | CUDA_ERROR_INVALID_PC | CUDA_ERROR_LAUNCH_FAILED
            | CUDA_ERROR_TENSOR_MEMORY_LEAK:
            "a kernel trapped or crashed, and this process cannot use the GPU again; compute-sanitizer finds the line",
        CUDA_ERROR_LAUNCH_TIMEOUT: "a kernel ran past the display's watchdog; split it, or use a GPU with no display",
        CUDA_ERROR_MPS_CLIENT_TERMINATED: "the MPS server ended this process's work",
        CUDA_ERROR_CONTAINED | CUDA_ERROR_EXTERNAL_DEVICE | CUDA_ERROR_KEY_ROTATION:
            "the GPU or a device that it waits for failed; restart the process, and see the kernel log",
    }
    UR_RESULT_ERROR_DEVICE_REQUIRES_RESET {
        CUDA_ERROR_ECC_UNCORRECTABLE | CUDA_ERROR_NVLINK_UNCORRECTABLE:
            "the hardware had an uncorrectable error; reset the GPU",
    }
    UR_RESULT_ERROR_UNSUPPORTED_FEATURE {
        CUDA_ERROR_NOT_SUPPORTED | CUDA_ERROR_UNSUPPORTED_LIMIT | CUDA_ERROR_PEER_ACCESS_UNSUPPORTED
            | CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY
            | CUDA_ERROR_LAUNCH_INCOMPATIBLE_TEXTURING | CUDA_ERROR_CDP_NOT_SUPPORTED | CUDA_ERROR_CDP_VERSION_MISMATCH
            | CUDA_ERROR_LOSSY_QUERY: "this GPU or driver cannot do that",
    }
    UR_RESULT_ERROR_INVALID_OPERATION {
        CUDA_ERROR_NOT_PERMITTED: "the driver does not permit this call here, as inside a stream callback",
        CUDA_ERROR_ILLEGAL_STATE | CUDA_ERROR_CONTEXT_ALREADY_CURRENT | CUDA_ERROR_PRIMARY_CONTEXT_ACTIVE
            | CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE:
            "the object is not in a state that allows this",
        CUDA_ERROR_NOT_READY | CUDA_ERROR_TIMEOUT: "the work has not finished",
        CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED: "peer access is on already",
        CUDA_ERROR_PEER_ACCESS_NOT_ENABLED: "peer access is off",
        CUDA_ERROR_PROFILER_DISABLED | CUDA_ERROR_PROFILER_NOT_INITIALIZED | CUDA_ERROR_PROFILER_ALREADY_STARTED
            | CUDA_ERROR_PROFILER_ALREADY_STOPPED:
            "the profiler is not in a state that allows this",
        CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED | CUDA_ERROR_STREAM_CAPTURE_INVALIDATED | CUDA_ERROR_STREAM_CAPTURE_MERGE
            | CUDA_ERROR_STREAM_CAPTURE_UNMATCHED | CUDA_ERROR_STREAM_CAPTURE_UNJOINED
            | CUDA_ERROR_STREAM_CAPTURE_ISOLATION
            | CUDA_ERROR_STREAM_CAPTURE_IMPLICIT | CUDA_ERROR_CAPTURED_EVENT | CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD:
            "a stream is being captured into a graph; end the capture first",
    }
    UR_RESULT_ERROR_UNKNOWN {
        CUDA_ERROR_UNKNOWN: "the driver failed without saying why; see the kernel log, and try reloading nvidia_uvm",
    }
}
