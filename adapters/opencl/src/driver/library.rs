//! Finding OpenCL's functions at run time.

use std::ffi::{CStr, c_void};
use std::mem::{self, transmute_copy};

use opencl_sys::*;
use urox_core::Error;

use super::ClPlatform;

const NAME: &str = "libOpenCL.so.1";

#[inline]
pub(super) fn table() -> &'static cl3::OpenCl {
    cl3::load_library().as_ref().expect("no object exists before the library is loaded")
}

#[cold]
pub(super) fn absent(function: &str) -> Error {
    Error::unsupported(format!("the OpenCL driver or {NAME} has no {function}; a newer one may have it"))
}

/// Loads the library for good, or says why that cannot be done.
pub fn load() -> Result<(), String> {
    let unloadable =
        |cause| format!("{NAME} cannot be loaded ({cause}); install an OpenCL loader, such as ocl-icd, and a driver");
    // Our search skips the current folder, and cl3's `dlopen` then finds this copy. Static destructors release objects
    // after the adapter's last call, so it is never closed.
    // SAFETY: the library's initialisers are those of any program that links OpenCL.
    mem::forget(unsafe { urox_core::library::open(NAME) }.map_err(unloadable)?);
    let table = cl3::load_library().as_ref().map_err(|error| unloadable(error.to_string()))?;
    macro_rules! missing {
        ($($has:ident)*) => { [$((!table.$has()).then(|| &stringify!($has)["has_".len()..])),*] };
    }
    let missing = missing! {
        has_clGetPlatformIDs has_clGetPlatformInfo has_clGetDeviceIDs has_clGetDeviceInfo has_clCreateContext
        has_clReleaseContext has_clCreateCommandQueue has_clReleaseCommandQueue has_clFlush has_clFinish
        has_clWaitForEvents has_clGetEventInfo has_clReleaseEvent has_clEnqueueMarkerWithWaitList has_clBuildProgram
        has_clGetProgramInfo has_clGetProgramBuildInfo has_clReleaseProgram has_clCreateKernel has_clGetKernelInfo
        has_clGetKernelWorkGroupInfo has_clSetKernelArg has_clReleaseKernel has_clEnqueueNDRangeKernel
    };
    let missing: Vec<_> = missing.into_iter().flatten().collect();
    if !missing.is_empty() {
        return Err(format!("{NAME} lacks {}; install a loader for OpenCL 1.2 or later", missing.join(", ")));
    }
    Ok(())
}

type GlobalPointer =
    Option<unsafe extern "C" fn(cl_device_id, cl_program, *const i8, *mut usize, *mut *mut c_void) -> cl_int>;
type FunctionPointer = Option<unsafe extern "C" fn(cl_device_id, cl_program, *const i8, *mut cl_ulong) -> cl_int>;

macro_rules! extensions {
    ($($name:ident: $signature:ty,)*) => {
        /// The functions that one platform adds.
        #[allow(non_snake_case)]
        pub struct Extensions {
            $(pub(super) $name: $signature,)*
        }

        impl Extensions {
            pub fn of(platform: &ClPlatform) -> Self {
                let address = |name: &str| {
                    let name = CStr::from_bytes_with_nul(name.as_bytes()).expect("a literal that ends in NUL");
                    let found = table().clGetExtensionFunctionAddressForPlatform(platform.raw(), name.as_ptr());
                    found.unwrap_or_default()
                };
                // SAFETY: each type is the extension's signature for that name, and null becomes `None`.
                unsafe { Self { $($name: transmute_copy(&address(concat!(stringify!($name), "\0"))),)* } }
            }
        }
    };
}

extensions! {
    clHostMemAllocINTEL: clHostMemAllocINTEL_t,
    clDeviceMemAllocINTEL: clDeviceMemAllocINTEL_t,
    clSharedMemAllocINTEL: clSharedMemAllocINTEL_t,
    clMemFreeINTEL: clMemFreeINTEL_t,
    clGetMemAllocInfoINTEL: clGetMemAllocInfoINTEL_t,
    clSetKernelArgMemPointerINTEL: clSetKernelArgMemPointerINTEL_t,
    clEnqueueMemFillINTEL: clEnqueueMemFillINTEL_t,
    clEnqueueMemcpyINTEL: clEnqueueMemcpyINTEL_t,
    clEnqueueMigrateMemINTEL: clEnqueueMigrateMemINTEL_t,
    clCreateProgramWithILKHR: clCreateProgramWithILKHR_t,
    clGetKernelSuggestedLocalWorkSizeKHR: clGetKernelSuggestedLocalWorkSizeKHR_t,
    clCreateCommandBufferKHR: clCreateCommandBufferKHR_t,
    clFinalizeCommandBufferKHR: clFinalizeCommandBufferKHR_t,
    clEnqueueCommandBufferKHR: clEnqueueCommandBufferKHR_t,
    clReleaseCommandBufferKHR: clReleaseCommandBufferKHR_t,
    clGetDeviceGlobalVariablePointerINTEL: GlobalPointer,
    clGetDeviceFunctionPointerINTEL: FunctionPointer,
}

impl Extensions {
    pub fn has_usm(&self) -> bool {
        self.clDeviceMemAllocINTEL.is_some()
    }

    pub fn has_globals(&self) -> bool {
        self.clGetDeviceGlobalVariablePointerINTEL.is_some()
    }
}
