//! The dispatch table through which an OpenCL loader calls the stand-ins.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::sync::LazyLock;

use opencl_sys::cl_icd::_cl_icd_dispatch as Dispatch;
use opencl_sys::{CL_INVALID_OPERATION, CL_SUCCESS, cl_context, cl_device_id, cl_int, cl_svm_mem_flags, cl_uint};

use super::calls;

/// A loader for a later OpenCL has more slots than [`Dispatch`].
const SLOTS: usize = 256;

#[repr(C)]
pub union Table {
    slots: [extern "C" fn() -> cl_int; SLOTS],
    named: Dispatch,
}

// SAFETY: every slot is the address of a function, though opencl-sys gives those of other systems a pointer's type.
unsafe impl Sync for Table {}
// SAFETY: as above.
unsafe impl Send for Table {}

pub static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let mut table = Table { slots: [refuse; SLOTS] };
    // SAFETY: each field is as wide as a slot and takes any function's address.
    let named = unsafe { &mut table.named };
    macro_rules! set {
        ($function:expr => $($name:ident),+) => { $(named.$name = Some($function);)+ };
    }
    set!(calls::info => clGetPlatformInfo, clGetDeviceInfo, clGetContextInfo, clGetProgramInfo, clGetKernelInfo);
    set!(calls::retain => clRetainContext, clRetainProgram, clRetainKernel);
    set!(calls::release => clReleaseContext, clReleaseProgram, clReleaseKernel);
    set!(count_root_device => clRetainDevice, clReleaseDevice);
    set!(calls::program_with_source => clCreateProgramWithSource);
    set!(calls::program_with_il => clCreateProgramWithIL);
    set!(calls::build_program => clBuildProgram);
    set!(calls::create_kernel => clCreateKernel);
    set!(no_memory => clSVMAlloc);
    // The other calls that return an object, for which an error code would be taken as one.
    set!(Maker::REFUSAL => clCreateContext, clCreateCommandQueue, clCreateCommandQueueWithProperties, clCreateBuffer,
        clCreateBufferWithProperties, clCreateImage, clCreateImage2D, clCreateImage3D, clCreateImageWithProperties,
        clCreatePipe, clCreateSampler, clCreateSamplerWithProperties, clCreateUserEvent, clCreateProgramWithBinary,
        clCreateProgramWithBuiltInKernels, clLinkProgram, clCloneKernel);
    table
});

extern "C" fn refuse() -> cl_int {
    CL_INVALID_OPERATION
}

/// OpenCL does not count references to a root device.
extern "C" fn count_root_device(_: cl_device_id) -> cl_int {
    CL_SUCCESS
}

extern "C" fn no_memory(_: cl_context, _: cl_svm_mem_flags, _: usize, _: cl_uint) -> *mut c_void {
    std::ptr::null_mut()
}

/// The type of a call that returns an object, and has its status as the last parameter.
trait Maker {
    const REFUSAL: Self;
}

/// Implements [`Maker`] for as many parameters before the status as there are names, and for each smaller number.
macro_rules! makers {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first, $($rest),*> Maker for unsafe extern "C" fn($first, $($rest,)* *mut cl_int) -> *mut c_void {
            const REFUSAL: Self = {
                unsafe extern "C" fn refuse<$first, $($rest),*>(
                    _: $first, $(_: $rest,)* status: *mut cl_int,
                ) -> *mut c_void {
                    // SAFETY: OpenCL's callers pass null or a writable status.
                    unsafe { calls::made(Err(CL_INVALID_OPERATION), status) }
                }
                refuse
            };
        }
        makers!($($rest)*);
    };
}

makers!(A B C D E F G H I);
