//! The driver's objects, and their info queries.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr::null_mut;

use bytemuck::Pod;
use opencl_sys::*;
use opencl3::context::context;
use opencl3::{command_queue, device, event, kernel, memory, program};
use urox_core::abi::*;
use urox_core::{Pointer, Result, ensure};

pub trait Kind {
    fn release(raw: *mut c_void) -> Result<()>;
    fn query(raw: *mut c_void, name: cl_uint, room: usize, value: *mut c_void, size: *mut usize) -> Result<()>;
}

/// A live object of the driver's, with one reference to it if `owned`.
pub struct Handle<K: Kind> {
    raw: Pointer,
    owned: bool,
    kind: PhantomData<K>,
}

macro_rules! kinds {
    ($($handle:ident, $kind:ident: $query:ident $(, $release:ident by $wrapper:path)?;)*) => {$(
        pub enum $kind {}
        pub type $handle = Handle<$kind>;

        impl Kind for $kind {
            fn release(_raw: *mut c_void) -> Result<()> {
                $(wrapped!($release, $wrapper(_raw))?;)?
                Ok(())
            }

            fn query(raw: *mut c_void, name: cl_uint, room: usize, value: *mut c_void, size: *mut usize) -> Result<()> {
                call!($query(raw, name, room, value, size))
            }
        }
    )*};
}

kinds! {
    ClPlatform, Platform: clGetPlatformInfo;
    ClDevice, Device: clGetDeviceInfo, clReleaseDevice by device::release_device;
    ClContext, Context: clGetContextInfo, clReleaseContext by context::release_context;
    ClQueue, Queue: clGetCommandQueueInfo, clReleaseCommandQueue by command_queue::release_command_queue;
    ClEvent, Event: clGetEventInfo, clReleaseEvent by event::release_event;
    ClBuffer, Buffer: clGetMemObjectInfo, clReleaseMemObject by memory::release_mem_object;
    ClProgram, Program: clGetProgramInfo, clReleaseProgram by program::release_program;
    ClKernel, Kernel: clGetKernelInfo, clReleaseKernel by kernel::release_kernel;
    ClSampler, Sampler: clGetSamplerInfo, clReleaseSampler by cl3::sampler::release_sampler;
}

impl<K: Kind> Handle<K> {
    pub(super) fn new(raw: *mut c_void) -> Self {
        // SAFETY: the driver gave it.
        Self { raw: unsafe { Pointer::new(raw) }, owned: true, kind: PhantomData }
    }

    /// `native` came from the driver, or from a caller who vouches for it.
    pub fn adopt(native: usize, owned: bool) -> Result<Self> {
        ensure!(native != 0, UR_RESULT_ERROR_INVALID_NULL_HANDLE, "the native handle is null");
        // SAFETY: the driver or the caller gave it.
        Ok(Self { raw: unsafe { Pointer::from_address(native) }, owned, kind: PhantomData })
    }

    /// Moves this handle's reference to a new one.
    pub fn hand_over(&mut self) -> Self {
        Self { raw: self.raw, owned: std::mem::take(&mut self.owned), kind: PhantomData }
    }

    pub fn native(&self) -> usize {
        self.raw.address()
    }

    pub(super) fn raw(&self) -> *mut c_void {
        self.raw.raw()
    }

    pub fn info(&self, name: cl_uint) -> Info<impl Ask> {
        Info(move |room, value, size| K::query(self.raw(), name, room, value, size))
    }
}

impl<K: Kind> Drop for Handle<K> {
    fn drop(&mut self) {
        if self.owned {
            _ = K::release(self.raw());
        }
    }
}

/// The last three parameters of every `clGet*Info`.
pub trait Ask: Fn(usize, *mut c_void, *mut usize) -> Result<()> {}

impl<F: Fn(usize, *mut c_void, *mut usize) -> Result<()>> Ask for F {}

/// A query that is yet to be made.
pub struct Info<F>(pub(super) F);

impl<F: Ask> Info<F> {
    #[inline]
    pub fn value<T: Pod>(self) -> Result<T> {
        let mut value = T::zeroed();
        self.0(size_of::<T>(), (&raw mut value).cast(), null_mut())?;
        Ok(value)
    }

    pub fn flag(self) -> Result<bool> {
        Ok(self.value::<cl_bool>()? != CL_FALSE)
    }

    pub fn list<T: Pod>(self) -> Result<Vec<T>> {
        let mut size = 0;
        self.0(0, null_mut(), &raw mut size)?;
        let mut items = vec![T::zeroed(); size.div_ceil(size_of::<T>())];
        if size > 0 {
            self.0(size, items.as_mut_ptr().cast(), null_mut())?;
        }
        Ok(items)
    }

    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.list()?).trim_end_matches('\0').to_owned())
    }
}
