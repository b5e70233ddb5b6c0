//! Image objects and samplers.

use std::ptr::null_mut;

use opencl_sys::*;
use urox_core::{Pointer, Result};

use super::commands::enqueue;
use super::handle::Ask;
use super::{ClBuffer, ClContext, ClSampler, Info, Order};

/// An image object and a pixel of it, or host memory with its row and slice pitch.
type Corner<'a> = (&'a ClBuffer, [usize; 3]);
type Rows = (Pointer, [usize; 2]);

impl ClBuffer {
    /// `host` holds the pixels as `description` lays them out, if `flags` say to use or copy them.
    pub fn create_texture(
        context: &ClContext,
        flags: cl_mem_flags,
        format: &cl_image_format,
        description: &cl_image_desc,
        host: Option<Pointer>,
    ) -> Result<Self> {
        let host = host.map_or(null_mut(), Pointer::raw);
        made!(clCreateImage, opencl3::memory::create_image(context.raw(), flags, format, description, host))
    }

    pub fn texture_info(&self, name: cl_image_info) -> Info<impl Ask> {
        Info(move |room, value, size| call!(clGetImageInfo(self.raw(), name, room, value, size)))
    }
}

impl ClSampler {
    pub fn create(
        context: &ClContext,
        normalized: bool,
        addressing: cl_addressing_mode,
        filter: cl_filter_mode,
    ) -> Result<Self> {
        made!(clCreateSampler, cl3::sampler::create_sampler(context.raw(), normalized.into(), addressing, filter))
    }
}

impl Order<'_> {
    pub fn read_texture(&mut self, (host, [row, slice]): Rows, (from, at): Corner, size: [usize; 3]) -> Result<()> {
        enqueue!(self, clEnqueueReadImage(from.raw(), CL_FALSE, at.as_ptr(), size.as_ptr(), row, slice, host.raw()))
    }

    pub fn write_texture(&mut self, (to, at): Corner, (host, [row, slice]): Rows, size: [usize; 3]) -> Result<()> {
        enqueue!(self, clEnqueueWriteImage(to.raw(), CL_FALSE, at.as_ptr(), size.as_ptr(), row, slice, host.raw()))
    }

    pub fn copy_texture(&mut self, (to, here): Corner, (from, there): Corner, size: [usize; 3]) -> Result<()> {
        enqueue!(self, clEnqueueCopyImage(from.raw(), to.raw(), there.as_ptr(), here.as_ptr(), size.as_ptr()))
    }
}
