//! Every `CUresult` of CUDA 12.9, with its UR code and what it means to a user.

use urox_core::abi::*;
use urox_stream::driver::KnownError;

macro_rules! errors {
    ($($code:ident { $($($name:ident = $number:literal)|+: $meaning:literal,)+ })*) => {
        pub const ERRORS: &[KnownError] = &[$($($(KnownError {
            number: $number,
            name: concat!("CUDA_ERROR_", stringify!($name)),
            code: $code,
            meaning: $meaning,
        },)+)+)*];
    };
}

errors! {
    UR_RESULT_ERROR_INVALID_VALUE {
        INVALID_VALUE = 1: "the driver refused an argument; check pointers and sizes against their allocations",
        INVALID_HANDLE = 400: "a native handle is stale, or belongs to another context",
        NOT_FOUND = 500 | FILE_NOT_FOUND = 301: "the driver found nothing by that name",
        INVALID_RESOURCE_TYPE = 914 | INVALID_RESOURCE_CONFIGURATION = 915: "the resources asked for do not suit the call",
    }
    UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY {
        OUT_OF_MEMORY = 2: "out of memory; free some, or see with nvidia-smi what else is using the GPU",
    }
    UR_RESULT_ERROR_UNINITIALIZED {
        NOT_INITIALIZED = 3: "the driver is not started in this process; it does not survive a fork",
        DEINITIALIZED = 4: "the driver has shut down; finish with the GPU before the process exits",
        STUB_LIBRARY = 34: "libcuda.so.1 is the toolkit's stub; take its stubs folder off LD_LIBRARY_PATH",
        SYSTEM_NOT_READY = 802: "the system is not ready; start nvidia-fabricmanager",
        SYSTEM_DRIVER_MISMATCH = 803: "libcuda.so.1 and the kernel module differ in version; reboot after a driver update",
        COMPAT_NOT_SUPPORTED_ON_DEVICE = 804: "this GPU cannot use the cuda-compat libraries; use the system's own driver",
    }
    UR_RESULT_ERROR_DEVICE_NOT_FOUND {
        NO_DEVICE = 100: "the driver sees no GPU; check CUDA_VISIBLE_DEVICES and nvidia-smi",
    }
    UR_RESULT_ERROR_INVALID_DEVICE {
        INVALID_DEVICE = 101: "the driver has no such GPU; check CUDA_VISIBLE_DEVICES",
    }
    UR_RESULT_ERROR_DEVICE_NOT_AVAILABLE {
        DEVICE_UNAVAILABLE = 46: "the GPU is reserved by another process; see its compute mode in nvidia-smi",
        DEVICE_NOT_LICENSED = 102: "this virtual GPU has no licence",
        MPS_CONNECTION_FAILED = 805 | MPS_RPC_FAILURE = 806 | MPS_SERVER_NOT_READY = 807:
            "the MPS server does not answer; restart nvidia-cuda-mps-control",
    }
    UR_RESULT_ERROR_INVALID_BINARY {
        INVALID_IMAGE = 200 | INVALID_SOURCE = 300: "the driver cannot read the device code",
        NO_BINARY_FOR_GPU = 209: "the image has no code for this GPU",
        UNSUPPORTED_PTX_VERSION = 222: "the PTX is newer than the driver; update the driver",
        UNSUPPORTED_DEVSIDE_SYNC = 225: "the code calls cudaDeviceSynchronize on the device, which this driver forbids",
    }
    UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE {
        INVALID_PTX = 218: "the driver's compiler refused the PTX",
        SHARED_OBJECT_INIT_FAILED = 303: "the module's initialisation failed",
    }
    UR_RESULT_ERROR_PROGRAM_LINK_FAILURE {
        SHARED_OBJECT_SYMBOL_NOT_FOUND = 302: "the code uses a symbol that nothing defines",
    }
    UR_RESULT_ERROR_COMPILER_NOT_AVAILABLE {
        JIT_COMPILER_NOT_FOUND = 221: "libnvidia-ptxjitcompiler is missing; reinstall the driver, or build for this GPU",
        JIT_COMPILATION_DISABLED = 223: "compiling PTX is turned off; unset CUDA_DISABLE_PTX_JIT, or build for this GPU",
    }
    UR_RESULT_ERROR_INVALID_CONTEXT {
        INVALID_CONTEXT = 201 | CONTEXT_IS_DESTROYED = 709 | INVALID_GRAPHICS_CONTEXT = 219:
            "the driver's context is gone; do not call cudaDeviceReset while SYCL uses the GPU",
    }
    UR_RESULT_ERROR_HANDLE_OBJECT_IN_USE {
        CONTEXT_ALREADY_IN_USE = 216 | ARRAY_IS_MAPPED = 207 | ALREADY_ACQUIRED = 210: "the object is in use elsewhere",
    }
    UR_RESULT_ERROR_INVALID_MEM_OBJECT {
        MAP_FAILED = 205 | UNMAP_FAILED = 206 | ALREADY_MAPPED = 208 | NOT_MAPPED = 211 | NOT_MAPPED_AS_ARRAY = 212
            | NOT_MAPPED_AS_POINTER = 213: "the memory is not mapped as the call needs",
    }
    UR_RESULT_ERROR_INVALID_HOST_PTR {
        HOST_MEMORY_ALREADY_REGISTERED = 712: "the memory is registered already",
        HOST_MEMORY_NOT_REGISTERED = 713: "the memory was never registered",
    }
    UR_RESULT_ERROR_OUT_OF_RESOURCES {
        LAUNCH_OUT_OF_RESOURCES = 701: "the kernel needs more registers than a group of this size has; use smaller groups",
        COOPERATIVE_LAUNCH_TOO_LARGE = 720: "the GPU cannot hold all the groups at once; ask it for max_num_work_groups",
        TOO_MANY_PEERS = 711: "the GPU has as many peers as it can",
        MPS_MAX_CLIENTS_REACHED = 808 | MPS_MAX_CONNECTIONS_REACHED = 809: "the MPS server is full; run fewer processes",
        OPERATING_SYSTEM = 304: "a system call failed in the driver; check the limits on open files and locked memory",
    }
    UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE {
        INVALID_CLUSTER_SIZE = 912: "the cluster size does not suit the kernel",
    }
    UR_RESULT_ERROR_INVALID_KERNEL {
        FUNCTION_NOT_LOADED = 913: "the kernel is not loaded",
    }
    UR_RESULT_ERROR_DEVICE_LOST {
        ILLEGAL_ADDRESS = 700 | INVALID_ADDRESS_SPACE = 717:
            "a kernel used an invalid address, and this process cannot use the GPU again; compute-sanitizer finds the line",
        MISALIGNED_ADDRESS = 716:
            "a kernel used a misaligned address, and this process cannot use the GPU again; compute-sanitizer finds the line",
        ASSERT = 710: "an assertion failed in a kernel, and this process cannot use the GPU again; its text is on stderr",
        HARDWARE_STACK_ERROR = 714: "a kernel overran its stack, and this process cannot use the GPU again",
        ILLEGAL_INSTRUCTION = 715 | INVALID_PC = 718 | LAUNCH_FAILED = 719 | TENSOR_MEMORY_LEAK = 721:
            "a kernel trapped or crashed, and this process cannot use the GPU again; compute-sanitizer finds the line",
        LAUNCH_TIMEOUT = 702: "a kernel ran past the display's watchdog; split it, or use a GPU with no display",
        MPS_CLIENT_TERMINATED = 810: "the MPS server ended this process's work",
        CONTAINED = 226 | EXTERNAL_DEVICE = 911 | KEY_ROTATION = 916:
            "the GPU or a device that it waits for failed; restart the process, and see the kernel log",
    }
    UR_RESULT_ERROR_DEVICE_REQUIRES_RESET {
        ECC_UNCORRECTABLE = 214 | NVLINK_UNCORRECTABLE = 220: "the hardware had an uncorrectable error; reset the GPU",
    }
    UR_RESULT_ERROR_UNSUPPORTED_FEATURE {
        NOT_SUPPORTED = 801 | UNSUPPORTED_LIMIT = 215 | PEER_ACCESS_UNSUPPORTED = 217 | UNSUPPORTED_EXEC_AFFINITY = 224
            | LAUNCH_INCOMPATIBLE_TEXTURING = 703 | CDP_NOT_SUPPORTED = 811 | CDP_VERSION_MISMATCH = 812
            | LOSSY_QUERY = 402: "this GPU or driver cannot do that",
    }
    UR_RESULT_ERROR_INVALID_OPERATION {
        NOT_PERMITTED = 800: "the driver does not permit this call here, as inside a stream callback",
        ILLEGAL_STATE = 401 | CONTEXT_ALREADY_CURRENT = 202 | PRIMARY_CONTEXT_ACTIVE = 708 | GRAPH_EXEC_UPDATE_FAILURE = 910:
            "the object is not in a state that allows this",
        NOT_READY = 600 | TIMEOUT = 909: "the work has not finished",
        PEER_ACCESS_ALREADY_ENABLED = 704: "peer access is on already",
        PEER_ACCESS_NOT_ENABLED = 705: "peer access is off",
        PROFILER_DISABLED = 5 | PROFILER_NOT_INITIALIZED = 6 | PROFILER_ALREADY_STARTED = 7 | PROFILER_ALREADY_STOPPED = 8:
            "the profiler is not in a state that allows this",
        STREAM_CAPTURE_UNSUPPORTED = 900 | STREAM_CAPTURE_INVALIDATED = 901 | STREAM_CAPTURE_MERGE = 902
            | STREAM_CAPTURE_UNMATCHED = 903 | STREAM_CAPTURE_UNJOINED = 904 | STREAM_CAPTURE_ISOLATION = 905
            | STREAM_CAPTURE_IMPLICIT = 906 | CAPTURED_EVENT = 907 | STREAM_CAPTURE_WRONG_THREAD = 908:
            "a stream is being captured into a graph; end the capture first",
    }
    UR_RESULT_ERROR_UNKNOWN {
        UNKNOWN = 999: "the driver failed without saying why; see the kernel log, and try reloading nvidia_uvm",
    }
}
