//! The loader's own copies of kernels on others' adapters.
//!
//! Such a kernel holds its arguments. `urKernelLaunch` sets them on a copy, so it neither races with the program's own
//! `urKernelSetArg*` calls nor undoes them.

use std::collections::BTreeMap;
use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};

use urox_abi::*;

use crate::dispatch;
use crate::objects::succeeded;

/// By the address of the program's kernel.
static COPIES: Mutex<BTreeMap<usize, Arc<Mutex<KernelCopy>>>> = Mutex::new(BTreeMap::new());
static HAS_COPIES: AtomicBool = AtomicBool::new(false);

struct KernelCopy(ur_kernel_handle_t);

// SAFETY: any thread may use a handle.
unsafe impl Send for KernelCopy {}

impl Drop for KernelCopy {
    fn drop(&mut self) {
        // SAFETY: it holds a reference.
        unsafe { dispatch::urKernelRelease(self.0) };
    }
}

/// # Safety
/// `kernel` is live.
unsafe fn make_copy(kernel: ur_kernel_handle_t) -> Result<KernelCopy, ur_result_t> {
    let (mut program, mut length, mut copy): (ur_program_handle_t, _, _) = (ptr::null_mut(), 0, ptr::null_mut());
    // SAFETY: the caller's promise, and each buffer has the size that is given for it.
    unsafe {
        let ask = |name, size, value: *mut u8, needed| {
            succeeded(dispatch::urKernelGetInfo(kernel, name, size, value.cast(), needed))
        };
        ask(UR_KERNEL_INFO_PROGRAM, size_of_val(&program), (&raw mut program).cast(), ptr::null_mut())?;
        ask(UR_KERNEL_INFO_FUNCTION_NAME, 0, ptr::null_mut(), &raw mut length)?;
        let mut name = vec![0u8; length + 1];
        ask(UR_KERNEL_INFO_FUNCTION_NAME, length, name.as_mut_ptr(), ptr::null_mut())?;
        succeeded(dispatch::urKernelCreate(program, name.as_ptr().cast(), &mut copy))?;
        // No call reads back what the program has allowed its kernel, so the copy may follow any pointer.
        let name = UR_KERNEL_EXEC_INFO_USM_INDIRECT_ACCESS;
        dispatch::urKernelSetExecInfo(copy, name, size_of::<bool>(), ptr::null(), ptr::from_ref(&true).cast());
    }
    Ok(KernelCopy(copy))
}

/// Lends `launch` a copy of `kernel` that no other thread is using.
///
/// # Safety
/// `kernel` is live.
pub unsafe fn with_copy(
    kernel: ur_kernel_handle_t,
    launch: impl FnOnce(ur_kernel_handle_t) -> super::Outcome,
) -> super::Outcome {
    let copies = || COPIES.lock().unwrap_or_else(PoisonError::into_inner);
    let known = copies().get(&kernel.addr()).cloned();
    let copy = match known {
        Some(copy) => copy,
        None => {
            // SAFETY: the caller's promise. A kernel that came from a native one with no program has to serve itself.
            let made = unsafe {
                make_copy(kernel).or_else(|_| succeeded(dispatch::urKernelRetain(kernel)).map(|()| KernelCopy(kernel)))
            };
            let made = Arc::new(Mutex::new(made?));
            HAS_COPIES.store(true, Relaxed);
            copies().entry(kernel.addr()).or_insert(made).clone()
        }
    };
    launch(copy.lock().unwrap_or_else(PoisonError::into_inner).0)
}

/// Any release may be the last, so each takes the copy with it.
pub unsafe fn urKernelRelease(kernel: ur_kernel_handle_t) -> ur_result_t {
    if HAS_COPIES.load(Relaxed) {
        let copy = COPIES.lock().unwrap_or_else(PoisonError::into_inner).remove(&kernel.addr());
        drop(copy);
    }
    // SAFETY: the argument is the caller's, under the same contract.
    unsafe { dispatch::urKernelRelease(kernel) }
}
