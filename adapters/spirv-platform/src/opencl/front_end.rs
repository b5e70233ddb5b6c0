//! OpenCL C to SPIR-V, with the opencl-clang that comes with Intel's CPU driver. oneMKL's FFT is written in OpenCL C.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char};
use std::path::PathBuf;
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use urox_core::{Result, library, loaded};

use crate::build_failure;

/// Where pip and oneAPI, and then conda, put it, from libsycl's folder.
const PLACES: [&str; 2] = ["libcommon_clang.so", "intel-ocl-cpu/libcommon_clang.so"];
/// The library adds an output option that clashes with `-emit-spirv`, unless an earlier word starts with `-emit`.
/// The name of the source file is the only such word that a caller can supply.
const SOURCE_NAME: &[u8] = b" -s OpenCL-C/-emit";
const DEVICE_OPTIONS: &CStr = c"-emit-spirv -cl-ext=-all,+cl_khr_fp16,+cl_khr_fp64,+__opencl_c_fp64,+cl_khr_subgroups,\
    +__opencl_c_subgroups,+cl_intel_subgroups,+cl_intel_required_subgroup_size,+cl_khr_int64_base_atomics,\
    +cl_khr_int64_extended_atomics";

type Text = *const c_char;
/// `Compile` of `opencl_clang.h`.
type Compile =
    unsafe extern "C" fn(Text, *const Text, u32, *const Text, Text, usize, Text, Text, Text, *mut Outcome) -> i32;
type Outcome = *mut &'static Methods;

/// The virtual functions of `IOCLFEBinaryResult`.
#[repr(C)]
struct Methods {
    size: unsafe extern "C" fn(Outcome) -> usize,
    code: unsafe extern "C" fn(Outcome) -> *const u8,
    _name_and_type: [usize; 2],
    log: unsafe extern "C" fn(Outcome) -> Text,
    release: unsafe extern "C" fn(Outcome),
}

fn find() -> Option<PathBuf> {
    let folder = loaded::folder_of("libsycl")?;
    PLACES.iter().map(|place| folder.join(place)).find(|file| file.is_file())
}

fn load() -> std::result::Result<Compile, String> {
    let path = find().ok_or("libcommon_clang.so is not beside libsycl")?;
    // SAFETY: the SYCL runtime's own compiler, which is never unloaded; the type is that of its header.
    unsafe {
        let library = Box::leak(Box::new(library::open(path)?));
        Ok(*library.get::<Compile>("Compile").map_err(|_| "libcommon_clang.so has no function Compile")?)
    }
}

pub fn compile(source: &CStr, options: &CStr) -> Result<Vec<u8>> {
    static COMPILE: LazyLock<std::result::Result<Compile, String>> = LazyLock::new(load);
    let compile = COMPILE.as_ref().map_err(|why| {
        build_failure(format!(
            "OpenCL C, which oneMKL's FFT is written in, needs the compiler of Intel's CPU driver, and {why}; \
             install the package intel-opencl-rt, of the SYCL runtime's version"
        ))
    })?;
    let options = CString::new([options.to_bytes(), SOURCE_NAME].concat()).unwrap_or_default();
    let [source, options, device, version] = [source, &options, DEVICE_OPTIONS, c"300"].map(CStr::as_ptr);
    let mut outcome = null_mut();
    // SAFETY: the strings outlive the call, and what the outcome lends is copied before it is released.
    unsafe {
        let status = compile(source, null(), 0, null(), null(), 0, options, device, version, &mut outcome);
        let Some(&methods) = outcome.as_ref() else {
            return Err(build_failure(format!("the OpenCL C compiler failed with error {status}")));
        };
        let (code, log) = ((methods.code)(outcome), (methods.log)(outcome));
        let result = if status == 0 && !code.is_null() {
            Ok(std::slice::from_raw_parts(code, (methods.size)(outcome)).to_vec())
        } else {
            let log = if log.is_null() { c"" } else { CStr::from_ptr(log) };
            Err(build_failure(format!("the OpenCL C does not compile:\n{}", log.to_string_lossy().trim_end())))
        };
        (methods.release)(outcome);
        result
    }
}
