//! Buffers, and memory that kernels reach by address.

use std::ptr::null;

use opencl_sys::*;
use opencl3::kernel::set_kernel_arg_svm_pointer;
use opencl3::memory;
use urox_core::abi::*;
use urox_core::backend::{ALIGNMENT, ForeignMemory, MemoryKind};
use urox_core::{Error, Pointer, Result};

use super::commands::enqueue;
use super::status::check_made;
use super::{ClBuffer, ClContext, ClDevice, ClKernel, Extensions, Info, Order};

impl ClBuffer {
    /// `host` has `size` bytes if `flags` say to use or copy them.
    pub fn create(context: &ClContext, flags: cl_mem_flags, size: usize, host: Option<Pointer>) -> Result<Self> {
        made!(clCreateBuffer, memory::create_buffer(context.raw(), flags, size, host.unwrap_or(Pointer::NULL).raw()))
    }

    pub fn holding(context: &ClContext, bytes: &[u8]) -> Result<Self> {
        // SAFETY: the driver copies the bytes during the call.
        let start = unsafe { Pointer::new(bytes.as_ptr()) };
        Self::create(context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, bytes.len(), Some(start))
    }

    pub fn part(&self, flags: cl_mem_flags, origin: usize, size: usize) -> Result<Self> {
        let region = cl_buffer_region { origin, size };
        let region = (&raw const region).cast();
        made!(clCreateSubBuffer, memory::create_sub_buffer(self.raw(), flags, CL_BUFFER_CREATE_TYPE_REGION, region))
    }
}

/// Which family of calls provides USM.
#[derive(Clone, Copy)]
pub enum Addressing {
    Usm(&'static Extensions),
    /// With the capabilities that all of the devices have, which may be none.
    Svm(cl_device_svm_capabilities),
}

impl Addressing {
    pub fn allocate(
        self,
        context: &ClContext,
        kind: MemoryKind,
        device: Option<&ClDevice>,
        size: usize,
    ) -> Result<Pointer> {
        let (context, align) = (context.raw(), ALIGNMENT as cl_uint);
        let device = device.map_or(std::ptr::null_mut(), ClDevice::raw);
        let made = match (self, kind) {
            (Self::Usm(usm), MemoryKind::Host) => create!(usm => clHostMemAllocINTEL(context, null(), size, align)),
            (Self::Usm(usm), MemoryKind::Device) => {
                create!(usm => clDeviceMemAllocINTEL(context, device, null(), size, align))
            }
            (Self::Usm(usm), MemoryKind::Shared) => {
                create!(usm => clSharedMemAllocINTEL(context, device, null(), size, align))
            }
            (Self::Svm(capabilities), _) => {
                let flags = svm_flags(capabilities, kind).ok_or_else(|| {
                    Error::unsupported("the OpenCL driver has neither USM nor a kind of SVM that can stand in for it")
                })?;
                // An alignment above the largest data type's may be refused, so the caller has to see to it.
                check_made("clSVMAlloc", CL_SUCCESS, raw_call!(clSVMAlloc(context, flags, size, 0))?)
            }
        };
        // SAFETY: the driver gave it.
        made.map(|raw| unsafe { Pointer::new(raw) }).map_err(|error| match (error.native(), kind) {
            (Some(CL_INVALID_BUFFER_SIZE), _) => error.with_code(UR_RESULT_ERROR_INVALID_USM_SIZE),
            (Some(CL_OUT_OF_RESOURCES), MemoryKind::Host) => error.with_code(UR_RESULT_ERROR_OUT_OF_HOST_MEMORY),
            (Some(CL_OUT_OF_RESOURCES), _) => error.with_code(UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY),
            _ => error,
        })
    }

    pub fn free(self, context: &ClContext, pointer: Pointer) -> Result<()> {
        match self {
            Self::Usm(usm) => call!(usm => clMemFreeINTEL(context.raw(), pointer.raw())),
            Self::Svm(_) => wrapped!(clSVMFree, memory::svm_free(context.raw(), pointer.raw())),
        }
    }

    /// SVM has no such query.
    pub fn identify(self, context: &ClContext, pointer: Pointer) -> Option<ForeignMemory> {
        let Self::Usm(usm) = self else { return None };
        let about = |name| {
            let (context, at) = (context.raw(), pointer.raw());
            Info(move |room, value, size| call!(usm => clGetMemAllocInfoINTEL(context, at, name, room, value, size)))
        };
        let kind = match about(CL_MEM_ALLOC_TYPE_INTEL).value().ok()? {
            CL_MEM_TYPE_HOST_INTEL => MemoryKind::Host,
            CL_MEM_TYPE_DEVICE_INTEL => MemoryKind::Device,
            CL_MEM_TYPE_SHARED_INTEL => MemoryKind::Shared,
            _ => return None,
        };
        Some(ForeignMemory {
            kind,
            // SAFETY: the driver gave it.
            base: unsafe { Pointer::from_address(about(CL_MEM_ALLOC_BASE_PTR_INTEL).value().ok()?) },
            size: about(CL_MEM_ALLOC_SIZE_INTEL).value().ok()?,
            device: about(CL_MEM_ALLOC_DEVICE_INTEL).value().ok().filter(|&device| device != 0),
        })
    }

    pub fn copy(self, order: &mut Order, to: Pointer, from: Pointer, size: usize) -> Result<()> {
        match self {
            Self::Usm(usm) => enqueue!(order, clEnqueueMemcpyINTEL(CL_FALSE, to.raw(), from.raw(), size) of usm),
            Self::Svm(_) => enqueue!(order, clEnqueueSVMMemcpy(CL_FALSE, to.raw(), from.raw(), size)),
        }
    }

    pub fn fill(self, order: &mut Order, to: Pointer, pattern: &[u8], size: usize) -> Result<()> {
        let (bytes, length) = (pattern.as_ptr().cast(), pattern.len());
        match self {
            Self::Usm(usm) => enqueue!(order, clEnqueueMemFillINTEL(to.raw(), bytes, length, size) of usm),
            Self::Svm(_) => enqueue!(order, clEnqueueSVMMemFill(to.raw(), bytes, length, size)),
        }
    }

    /// Moves shared memory to the queue's device. As that is only a hint, a marker stands in where it cannot be done.
    pub fn prefetch(self, order: &mut Order, start: Pointer, size: usize) -> Result<()> {
        let Self::Usm(usm) = self else { return order.marker() };
        enqueue!(order, clEnqueueMigrateMemINTEL(start.raw(), size, 0) of usm).or_else(|_| order.marker())
    }

    #[inline]
    pub fn set_argument(self, kernel: &ClKernel, index: cl_uint, pointer: Pointer) -> Result<()> {
        match self {
            _ if pointer == Pointer::NULL => kernel.set_value(index, &0usize.to_ne_bytes()),
            Self::Usm(usm) => call!(usm => clSetKernelArgMemPointerINTEL(kernel.raw(), index, pointer.raw())),
            Self::Svm(_) => {
                wrapped!(clSetKernelArgSVMPointer, set_kernel_arg_svm_pointer(kernel.raw(), index, pointer.raw()))
            }
        }
    }

    /// What kernels on a device with SVM may do with memory of a kind.
    pub fn svm_access(
        capabilities: cl_device_svm_capabilities,
        kind: MemoryKind,
    ) -> ur_device_usm_access_capability_flags_t {
        let flags = svm_flags(capabilities, kind);
        let has = |flag| flags.is_some_and(|flags| flags & flag != 0);
        (UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ACCESS | UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ATOMIC_ACCESS)
            .when(flags.is_some())
            | UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_CONCURRENT_ACCESS.when(has(CL_MEM_SVM_FINE_GRAIN_BUFFER))
            | UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ATOMIC_CONCURRENT_ACCESS.when(has(CL_MEM_SVM_ATOMICS))
    }
}

/// The host may touch coarse-grained SVM only between a map and an unmap, so that serves as device memory alone.
fn svm_flags(capabilities: cl_device_svm_capabilities, kind: MemoryKind) -> Option<cl_svm_mem_flags> {
    let has = |capability| capabilities & capability != 0;
    let atomics = if has(CL_DEVICE_SVM_ATOMICS) { CL_MEM_SVM_ATOMICS } else { 0 };
    match kind {
        MemoryKind::Device => has(CL_DEVICE_SVM_COARSE_GRAIN_BUFFER).then_some(CL_MEM_READ_WRITE),
        _ => has(CL_DEVICE_SVM_FINE_GRAIN_BUFFER).then_some(CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER | atomics),
    }
}
