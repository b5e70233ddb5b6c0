//! Programs and kernels.

use std::ffi::CStr;
use std::ptr::{null, null_mut};

use bytemuck::Pod;
use opencl_sys::*;
use urox_core::backend::Range;
use urox_core::{Pointer, Result};

use super::devices::raw_devices;
use super::handle::Ask;
use super::library::{absent, table};
use super::status::check;
use super::{ClContext, ClDevice, ClKernel, ClProgram, ClQueue, Extensions, Info};

impl ClProgram {
    /// Drivers before OpenCL 2.1 have only the extension's call.
    pub fn from_il(context: &ClContext, extensions: &Extensions, il: &[u8]) -> Result<Self> {
        let (context, start) = (context.raw(), il.as_ptr().cast());
        match extensions.clCreateProgramWithILKHR {
            Some(_) => create!(extensions => clCreateProgramWithILKHR(context, start, il.len())),
            None => create!(clCreateProgramWithIL(context, start, il.len())),
        }
        .map(Self::new)
    }

    pub fn from_binaries(context: &ClContext, devices: &[&ClDevice], binaries: &[&[u8]]) -> Result<Self> {
        assert_eq!(devices.len(), binaries.len());
        let (devices, count) = (raw_devices(devices), devices.len() as cl_uint);
        let (mut starts, sizes): (Vec<_>, Vec<_>) = binaries.iter().map(|bytes| (bytes.as_ptr(), bytes.len())).unzip();
        create!(clCreateProgramWithBinary(
            context.raw(),
            count,
            devices.as_ptr(),
            sizes.as_ptr(),
            starts.as_mut_ptr(),
            null_mut()
        ))
        .map(Self::new)
    }

    pub fn retain(&self) -> Result<Self> {
        call!(clRetainProgram(self.raw())).map(|()| Self::new(self.raw()))
    }

    pub fn specialize(&self, id: cl_uint, value: &[u8]) -> Result<()> {
        call!(clSetProgramSpecializationConstant(self.raw(), id, value.len(), value.as_ptr().cast()))
    }

    pub fn build(&self, devices: &[&ClDevice], options: &CStr) -> Result<()> {
        let (devices, count) = (raw_devices(devices), devices.len() as cl_uint);
        call!(clBuildProgram(self.raw(), count, devices.as_ptr(), options.as_ptr(), None, null_mut()))
    }

    pub fn compile(&self, devices: &[&ClDevice], options: &CStr) -> Result<()> {
        let (devices, count) = (raw_devices(devices), devices.len() as cl_uint);
        call!(clCompileProgram(
            self.raw(),
            count,
            devices.as_ptr(),
            options.as_ptr(),
            0,
            null(),
            null_mut(),
            None,
            null_mut()
        ))
    }

    /// A link that fails may still give a program, which holds the log.
    pub fn link(
        context: &ClContext,
        devices: &[&ClDevice],
        objects: &[&Self],
        options: &CStr,
    ) -> (Option<Self>, Result<()>) {
        let Some(link) = table().clLinkProgram else { return (None, Err(absent("clLinkProgram"))) };
        let (devices, objects): (_, Vec<_>) = (raw_devices(devices), objects.iter().map(|it| it.raw()).collect());
        let (device_count, object_count, mut status) = (devices.len() as cl_uint, objects.len() as cl_uint, 0);
        // SAFETY: the handles are live, and each count is its list's length.
        let raw = unsafe {
            let (context, options, status) = (context.raw(), options.as_ptr(), &raw mut status);
            link(
                context,
                device_count,
                devices.as_ptr(),
                options,
                object_count,
                objects.as_ptr(),
                None,
                null_mut(),
                status,
            )
        };
        ((!raw.is_null()).then(|| Self::new(raw)), check("clLinkProgram", status))
    }

    pub fn build_info(&self, device: &ClDevice, name: cl_program_build_info) -> Info<impl Ask> {
        Info(move |room, value, size| call!(clGetProgramBuildInfo(self.raw(), device.raw(), name, room, value, size)))
    }

    /// One for each of `CL_PROGRAM_DEVICES`.
    pub fn binaries(&self) -> Result<Vec<Vec<u8>>> {
        let mut binaries: Vec<_> =
            self.info(CL_PROGRAM_BINARY_SIZES).list()?.into_iter().map(|size| vec![0; size]).collect();
        let mut starts: Vec<*mut u8> = binaries.iter_mut().map(Vec::as_mut_ptr).collect();
        let room = size_of_val(&starts[..]);
        call!(clGetProgramInfo(self.raw(), CL_PROGRAM_BINARIES, room, starts.as_mut_ptr().cast(), null_mut()))?;
        Ok(binaries)
    }

    pub fn global(&self, extensions: &Extensions, device: &ClDevice, name: &CStr) -> Result<(Pointer, usize)> {
        let (mut start, mut size) = (null_mut(), 0);
        let (device, program, name) = (device.raw(), self.raw(), name.as_ptr());
        call!(extensions => clGetDeviceGlobalVariablePointerINTEL(device, program, name, &mut size, &mut start))?;
        // SAFETY: the driver gave it.
        Ok((unsafe { Pointer::new(start) }, size))
    }

    pub fn function(&self, extensions: &Extensions, device: &ClDevice, name: &CStr) -> Result<Pointer> {
        let mut address = 0;
        call!(extensions => clGetDeviceFunctionPointerINTEL(device.raw(), self.raw(), name.as_ptr(), &mut address))?;
        // SAFETY: the driver gave it.
        Ok(unsafe { Pointer::from_address(address as usize) })
    }

    pub fn kernel(&self, name: &CStr) -> Result<ClKernel> {
        create!(clCreateKernel(self.raw(), name.as_ptr())).map(ClKernel::new)
    }
}

/// The setters are not thread-safe on one kernel, so their callers hold its lock.
impl ClKernel {
    #[inline]
    pub fn set_value(&self, index: cl_uint, bytes: &[u8]) -> Result<()> {
        call!(clSetKernelArg(self.raw(), index, bytes.len(), bytes.as_ptr().cast()))
    }

    pub fn set_local(&self, index: cl_uint, size: usize) -> Result<()> {
        call!(clSetKernelArg(self.raw(), index, size, null()))
    }

    pub fn set_exec_info<T: Pod>(&self, name: cl_kernel_exec_info, value: &[T]) -> Result<()> {
        call!(clSetKernelExecInfo(self.raw(), name, size_of_val(value), value.as_ptr().cast()))
    }

    pub fn group_info(&self, device: &ClDevice, name: cl_kernel_work_group_info) -> Info<impl Ask> {
        Info(move |room, value, size| {
            call!(clGetKernelWorkGroupInfo(self.raw(), device.raw(), name, room, value, size))
        })
    }

    pub fn sub_group_info(&self, device: &ClDevice, name: cl_kernel_sub_group_info, input: &[usize]) -> Result<usize> {
        let (length, input) = (size_of_val(input), if input.is_empty() { null() } else { input.as_ptr().cast() });
        Info(|room, value, size| {
            call!(clGetKernelSubGroupInfo(self.raw(), device.raw(), name, length, input, room, value, size))
        })
        .value()
    }

    pub fn suggested_local_size(&self, extensions: &Extensions, queue: &ClQueue, range: &Range) -> Result<[usize; 3]> {
        let (mut local, dimensions) = ([1; 3], range.dimensions as cl_uint);
        let (queue, kernel, out) = (queue.raw(), self.raw(), local.as_mut_ptr());
        let (offset, global) = (range.offset.as_ptr(), range.global.as_ptr());
        call!(extensions => clGetKernelSuggestedLocalWorkSizeKHR(queue, kernel, dimensions, offset, global, out))?;
        Ok(local)
    }
}
