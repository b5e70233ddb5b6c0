//! Programs and kernels.

use std::ffi::CStr;
use std::ptr::{null, null_mut};

use bytemuck::Pod;
use opencl_sys::*;
use opencl3::{kernel, program};
use urox_core::backend::Range;
use urox_core::{Pointer, Result};

use super::devices::raw_devices;
use super::handle::Ask;
use super::status::check;
use super::{ClContext, ClDevice, ClKernel, ClProgram, ClQueue, Extensions, Info};

impl ClProgram {
    /// Drivers before OpenCL 2.1 have only the extension's call.
    pub fn from_il(context: &ClContext, extensions: &Extensions, il: &[u8]) -> Result<Self> {
        match extensions.clCreateProgramWithILKHR {
            Some(_) => create!(extensions => clCreateProgramWithILKHR(context.raw(), il.as_ptr().cast(), il.len()))
                .map(Self::new),
            None => made!(clCreateProgramWithIL, program::create_program_with_il(context.raw(), il)),
        }
    }

    /// opencl3 passes its slices' fat pointers as the binaries, which is wrong from the second device on.
    pub fn from_binaries(context: &ClContext, devices: &[&ClDevice], binaries: &[&[u8]]) -> Result<Self> {
        assert_eq!(devices.len(), binaries.len());
        let (devices, count) = (raw_devices(devices), devices.len() as cl_uint);
        let (starts, sizes): (Vec<_>, Vec<_>) = binaries.iter().map(|bytes| (bytes.as_ptr(), bytes.len())).unzip();
        let (devices, sizes, starts) = (devices.as_ptr(), sizes.as_ptr(), starts.as_ptr());
        create!(clCreateProgramWithBinary(context.raw(), count, devices, sizes, starts, null_mut())).map(Self::new)
    }

    pub fn retain(&self) -> Result<Self> {
        wrapped!(clRetainProgram, program::retain_program(self.raw())).map(|()| Self::new(self.raw()))
    }

    pub fn specialize(&self, id: cl_uint, value: &[u8]) -> Result<()> {
        wrapped!(
            clSetProgramSpecializationConstant,
            program::set_program_specialization_constant(self.raw(), id, value.len(), value.as_ptr().cast())
        )
    }

    pub fn build(&self, devices: &[&ClDevice], options: &CStr) -> Result<()> {
        wrapped!(clBuildProgram, program::build_program(self.raw(), &raw_devices(devices), options, None, null_mut()))
    }

    pub fn compile(&self, devices: &[&ClDevice], options: &CStr) -> Result<()> {
        let devices = raw_devices(devices);
        wrapped!(clCompileProgram, program::compile_program(self.raw(), &devices, options, &[], &[], None, null_mut()))
    }

    /// A link that fails may still give a program, which holds the log.
    pub fn link(
        context: &ClContext,
        devices: &[&ClDevice],
        objects: &[&Self],
        options: &CStr,
    ) -> (Option<Self>, Result<()>) {
        let (devices, objects): (_, Vec<_>) = (raw_devices(devices), objects.iter().map(|it| it.raw()).collect());
        let (device_count, object_count, mut status) = (devices.len() as cl_uint, objects.len() as cl_uint, 0);
        let linked = raw_call!(clLinkProgram(
            context.raw(),
            device_count,
            devices.as_ptr(),
            options.as_ptr(),
            object_count,
            objects.as_ptr(),
            None,
            null_mut(),
            &raw mut status
        ));
        match linked {
            Ok(raw) => ((!raw.is_null()).then(|| Self::new(raw)), check("clLinkProgram", status)),
            Err(error) => (None, Err(error)),
        }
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
        made!(clCreateKernel, kernel::create_kernel(self.raw(), name))
    }
}

/// The setters are not thread-safe on one kernel, so their callers hold its lock.
impl ClKernel {
    #[inline]
    pub fn set_value(&self, index: cl_uint, bytes: &[u8]) -> Result<()> {
        wrapped!(clSetKernelArg, kernel::set_kernel_arg(self.raw(), index, bytes.len(), bytes.as_ptr().cast()))
    }

    pub fn set_local(&self, index: cl_uint, size: usize) -> Result<()> {
        wrapped!(clSetKernelArg, kernel::set_kernel_arg(self.raw(), index, size, null()))
    }

    pub fn set_exec_info<T: Pod>(&self, name: cl_kernel_exec_info, value: &[T]) -> Result<()> {
        let (size, value) = (size_of_val(value), value.as_ptr().cast());
        wrapped!(clSetKernelExecInfo, kernel::set_kernel_exec_info(self.raw(), name, size, value))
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
