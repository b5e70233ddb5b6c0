//! The `clRetain*` functions, which libsycl looks up in this library, since Intel's adapter links them.

use std::ffi::c_void;

use opencl_sys::*;
use urox_core::contain;

macro_rules! forward {
    ($($function:ident)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $function(object: *mut c_void) -> cl_int {
            let result = contain(|| call!($function(object)));
            result.map_or_else(|error| error.native().unwrap_or(CL_INVALID_OPERATION), |()| CL_SUCCESS)
        }
    )*};
}

forward!(clRetainDevice clRetainContext clRetainCommandQueue clRetainEvent);
forward!(clRetainMemObject clRetainProgram clRetainKernel);
