//! Building SPIR-V on a device, for code that wants only the cache entries which that leaves.

use std::ffi::CString;
use std::ptr;

use urox_abi::*;

use super::{Device, Query, Result, succeeded};
use crate::dispatch;

pub struct Context(ur_context_handle_t);

pub struct Program(ur_program_handle_t);

// SAFETY: the API lets any thread make programs in a context.
unsafe impl Sync for Context {}
// SAFETY: the API lets any thread make kernels from a program.
unsafe impl Sync for Program {}

impl Context {
    pub fn new(device: &Device) -> Result<Self> {
        let mut context = ptr::null_mut();
        // SAFETY: the handle is live, and the output is writable.
        succeeded(unsafe { dispatch::urContextCreate(1, &device.0, ptr::null(), &mut context) }).map(|()| Self(context))
    }

    /// Compiles the modules and links them, as libsycl does.
    pub fn build(&self, modules: &[&[u8]], options: &str) -> Result<Program> {
        let options = CString::new(options).or(Err(UR_RESULT_ERROR_INVALID_VALUE))?;
        // SAFETY: the handles are live, each slice is passed with its length, and a `Program` takes one reference.
        unsafe {
            let compile = |module: &&[u8]| {
                let (code, mut made) = (module.as_ptr().cast(), ptr::null_mut());
                succeeded(dispatch::urProgramCreateWithIL(self.0, code, module.len(), ptr::null(), &mut made))?;
                let object = Program(made);
                succeeded(dispatch::urProgramCompile(self.0, object.0, options.as_ptr())).map(|()| object)
            };
            let objects = modules.iter().map(compile).collect::<Result<Vec<_>>>()?;
            let (handles, mut made) = (Vec::from_iter(objects.iter().map(|object| object.0)), ptr::null_mut());
            let result =
                dispatch::urProgramLink(self.0, handles.len() as u32, handles.as_ptr(), c"".as_ptr(), &mut made);
            // A link that fails may still give a program, which holds the log.
            let linked = (!made.is_null()).then(|| Program(made));
            succeeded(result).and(linked.ok_or(UR_RESULT_ERROR_PROGRAM_LINK_FAILURE))
        }
    }
}

impl Program {
    pub fn kernel_names(&self) -> Result<Vec<String>> {
        // SAFETY: the handle is live, and `Query` passes buffers of the sizes that it states.
        let query = |capacity, value, size| unsafe {
            dispatch::urProgramGetInfo(self.0, UR_PROGRAM_INFO_KERNEL_NAMES, capacity, value, size)
        };
        Ok(query.text()?.split_terminator(';').map(str::to_owned).collect())
    }

    /// Makes the kernel, which compiles it, and lets it go.
    pub fn compile_kernel(&self, name: &str) -> Result<()> {
        let (name, mut kernel) = (CString::new(name).or(Err(UR_RESULT_ERROR_INVALID_KERNEL_NAME))?, ptr::null_mut());
        // SAFETY: the handle is live, and the kernel is released only if it was made.
        unsafe {
            succeeded(dispatch::urKernelCreate(self.0, name.as_ptr(), &mut kernel))?;
            succeeded(dispatch::urKernelRelease(kernel))
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: this object holds a reference.
        unsafe { dispatch::urContextRelease(self.0) };
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: this object holds a reference.
        unsafe { dispatch::urProgramRelease(self.0) };
    }
}
