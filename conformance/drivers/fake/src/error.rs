//! Driver result codes, and the reasons that real drivers keep to themselves.

use std::borrow::Cow;
use std::ffi::CStr;
use std::fmt::Display;

pub type Result<T = ()> = std::result::Result<T, Error>;

#[derive(Clone, Debug)]
pub struct Error {
    pub code: Code,
    pub reason: Cow<'static, str>,
}

/// A `CUresult`. HIP gives the errors that both have the same numbers.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(transparent)]
pub struct Code(pub i32);

impl Code {
    pub const SUCCESS: Self = Self(0);

    pub fn because(self, reason: impl Into<Cow<'static, str>>) -> Error {
        Error { code: self, reason: reason.into() }
    }

    /// Fails with this code unless `holds`.
    pub fn unless(self, holds: bool, reason: &'static str) -> Result {
        if holds { Ok(()) } else { Err(self.because(reason)) }
    }
}

impl Error {
    pub fn within(self, place: impl Display) -> Self {
        self.code.because(format!("{place}: {}", self.reason))
    }
}

macro_rules! codes {
    ($($name:ident = $value:literal $text:literal,)*) => {
        impl Code {
            $(pub const $name: Self = Self($value);)*

            /// CUDA's name and description for the code.
            pub fn describe(self) -> Option<(&'static CStr, &'static CStr)> {
                let (name, text) = match self.0 {
                    0 => ("CUDA_SUCCESS\0", c"no error"),
                    $($value => (concat!("CUDA_ERROR_", stringify!($name), "\0"), $text),)*
                    _ => return None,
                };
                Some((CStr::from_bytes_until_nul(name.as_bytes()).ok()?, text))
            }
        }
    };
}

codes! {
    INVALID_VALUE = 1 c"invalid argument",
    OUT_OF_MEMORY = 2 c"out of memory",
    NOT_INITIALIZED = 3 c"initialization error",
    DEINITIALIZED = 4 c"driver shutting down",
    STUB_LIBRARY = 34 c"CUDA driver is a stub library",
    DEVICE_UNAVAILABLE = 46 c"CUDA-capable device(s) is/are busy or unavailable",
    NO_DEVICE = 100 c"no CUDA-capable device is detected",
    INVALID_DEVICE = 101 c"invalid device ordinal",
    INVALID_IMAGE = 200 c"device kernel image is invalid",
    INVALID_CONTEXT = 201 c"invalid device context",
    NO_BINARY_FOR_GPU = 209 c"no kernel image is available for execution on the device",
    ECC_UNCORRECTABLE = 214 c"uncorrectable ECC error encountered",
    PEER_ACCESS_UNSUPPORTED = 217 c"peer access is not supported between these two devices",
    INVALID_PTX = 218 c"a PTX JIT compilation failed",
    JIT_COMPILER_NOT_FOUND = 221 c"PTX JIT compiler library not found",
    UNSUPPORTED_PTX_VERSION = 222 c"the provided PTX was compiled with an unsupported toolchain.",
    OPERATING_SYSTEM = 304 c"OS call failed or operation not supported on this OS",
    INVALID_HANDLE = 400 c"invalid resource handle",
    ILLEGAL_STATE = 401 c"the operation cannot be performed in the present state",
    NOT_FOUND = 500 c"named symbol not found",
    NOT_READY = 600 c"device not ready",
    ILLEGAL_ADDRESS = 700 c"an illegal memory access was encountered",
    LAUNCH_OUT_OF_RESOURCES = 701 c"too many resources requested for launch",
    LAUNCH_TIMEOUT = 702 c"the launch timed out and was terminated",
    PEER_ACCESS_ALREADY_ENABLED = 704 c"peer access is already enabled",
    PEER_ACCESS_NOT_ENABLED = 705 c"peer access has not been enabled",
    CONTEXT_IS_DESTROYED = 709 c"context is destroyed",
    ASSERT = 710 c"device-side assert triggered",
    HOST_MEMORY_ALREADY_REGISTERED = 712 c"part or all of the requested memory range is already mapped",
    HOST_MEMORY_NOT_REGISTERED = 713 c"pointer does not correspond to a registered memory region",
    HARDWARE_STACK_ERROR = 714 c"hardware stack error",
    ILLEGAL_INSTRUCTION = 715 c"an illegal instruction was encountered",
    MISALIGNED_ADDRESS = 716 c"misaligned address",
    INVALID_PC = 718 c"invalid program counter",
    LAUNCH_FAILED = 719 c"unspecified launch failure",
    COOPERATIVE_LAUNCH_TOO_LARGE = 720 c"too many blocks in cooperative launch",
    NOT_PERMITTED = 800 c"operation not permitted",
    NOT_SUPPORTED = 801 c"operation not supported",
    SYSTEM_NOT_READY = 802 c"system not yet initialized",
    SYSTEM_DRIVER_MISMATCH = 803 c"system has unsupported display driver / cuda driver combination",
    STREAM_CAPTURE_UNSUPPORTED = 900 c"operation not permitted when stream is capturing",
    STREAM_CAPTURE_INVALIDATED = 901 c"operation failed due to a previous error during capture",
    INVALID_CLUSTER_SIZE = 912 c"a kernel launch error has occurred due to cluster misconfiguration",
    UNKNOWN = 999 c"unknown error",
}
