//! Buffers, which are the driver's own.

use opencl_sys::*;
use urox_core::abi::*;
use urox_core::backend::Argument;
use urox_core::objects::{self, BufferSpec, Context, Device, Layout, Place, Queue, Transfer};
use urox_core::{Error, Object, Pointer, Result, Submission, fill_steps};

use crate::driver::{ClBuffer, Order};
use crate::queue::driver_fills;
use crate::{OpenCl, interop};

pub struct Buffer {
    handle: ClBuffer,
    /// Intel's CPU driver refuses transfers on a sub-buffer of host memory that is not aligned as the device likes.
    /// So they name the parent, which core keeps alive, and the sub-buffer's offset in it.
    parent: Option<(ClBuffer, usize)>,
    is_on_intel_cpu: bool,
}

impl Buffer {
    fn whole(context: &Context<OpenCl>, handle: ClBuffer) -> Self {
        Self { handle, parent: None, is_on_intel_cpu: context.inner.devices[0].is_intel_cpu }
    }

    /// The buffer and offset that a transfer names.
    fn at(&self, offset: usize) -> (&ClBuffer, usize) {
        self.parent.as_ref().map_or((&self.handle, offset), |(parent, origin)| (parent, origin + offset))
    }

    fn within(&self, layout: Layout) -> (&ClBuffer, Layout) {
        let (buffer, offset) = self.at(layout.offset);
        (buffer, Layout { offset, ..layout })
    }
}

fn push(submission: &mut Submission<OpenCl>, command: impl FnOnce(&mut Order) -> Result<()>) -> Result<()> {
    submission.push_with(|queue, waits, want_event| queue.submit(waits, want_event, command))
}

/// OpenCL copies a box within one buffer only if both ends have the same pitches.
fn copy_by_way_of_another(
    submission: &mut Submission<OpenCl>,
    to: (&ClBuffer, Layout),
    from: (&ClBuffer, Layout),
    size @ [width, height, depth]: [usize; 3],
) -> Result<()> {
    let packed = Layout { offset: 0, row_pitch: width, slice_pitch: width * height };
    let context = &submission.queue().context.inner.handle;
    let other = ClBuffer::create(context, CL_MEM_READ_WRITE, packed.slice_pitch * depth, None)?;
    submission.chain();
    push(submission, |order| order.copy_box((&other, packed), from, size))?;
    push(submission, |order| order.copy_box(to, (&other, packed), size))
}

fn access(flags: ur_mem_flags_t) -> cl_mem_flags {
    [
        (UR_MEM_FLAG_READ_WRITE, CL_MEM_READ_WRITE),
        (UR_MEM_FLAG_WRITE_ONLY, CL_MEM_WRITE_ONLY),
        (UR_MEM_FLAG_READ_ONLY, CL_MEM_READ_ONLY),
    ]
    .into_iter()
    .find_map(|(flag, native)| flags.has(flag).then_some(native))
    .unwrap_or(0)
}

pub fn creation_flags(flags: ur_mem_flags_t) -> cl_mem_flags {
    let wanted = |flag, native| if flags.has(flag) { native } else { 0 };
    let source = match flags.has(UR_MEM_FLAG_USE_HOST_POINTER) {
        true => CL_MEM_USE_HOST_PTR,
        false => {
            wanted(UR_MEM_FLAG_ALLOC_HOST_POINTER, CL_MEM_ALLOC_HOST_PTR)
                | wanted(UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER, CL_MEM_COPY_HOST_PTR)
        }
    };
    access(flags) | source
}

impl objects::Buffer<OpenCl> for Buffer {
    fn new(context: &Object<Context<OpenCl>>, &BufferSpec { size, flags, host }: &BufferSpec) -> Result<Self> {
        ClBuffer::create(&context.inner.handle, creation_flags(flags), size, host).map(|it| Self::whole(context, it))
    }

    fn adopt(context: &Object<Context<OpenCl>>, native: usize, owned: bool) -> Result<(Self, usize)> {
        let size = ClBuffer::adopt(interop::shared(native), false)?.info(CL_MEM_SIZE).value()?;
        Ok((Self::whole(context, ClBuffer::adopt(native, owned)?), size))
    }

    fn native(&self, _: Option<&Object<Device<OpenCl>>>) -> Result<usize> {
        Ok(interop::shared(self.handle.native()))
    }

    fn sub_buffer(&self, flags: ur_mem_flags_t, offset: usize, size: usize) -> Result<Self> {
        let handle = self.handle.part(access(flags), offset, size).map_err(|error| match error.native() {
            Some(CL_MISALIGNED_SUB_BUFFER_OFFSET) => {
                error.context(format_args!("the offset {offset} is not a multiple of the device's mem_base_addr_align"))
            }
            _ => error,
        })?;
        let parent = self.is_on_intel_cpu.then_some((ClBuffer::adopt(self.handle.native(), false)?, offset));
        Ok(Self { handle, parent, is_on_intel_cpu: self.is_on_intel_cpu })
    }

    fn argument(&self, _: &Queue<OpenCl>, _writes: bool) -> Result<Argument<'static>> {
        Ok(Argument::NativeBuffer(self.handle.native()))
    }

    fn copy(submission: &mut Submission<OpenCl>, Transfer { to, from, extent }: &Transfer<OpenCl>) -> Result<()> {
        let size = [extent.width, extent.height, extent.depth];
        if let (Place::Buffer(target), Place::Buffer(source)) = (&to.0, &from.0)
            && target.at(0).0.native() == source.at(0).0.native()
            && (to.1.row_pitch, to.1.slice_pitch) != (from.1.row_pitch, from.1.slice_pitch)
        {
            return copy_by_way_of_another(submission, target.within(to.1), source.within(from.1), size);
        }
        let ordinary = [to, from].map(|(place, layout)| {
            let Place::Host(host) = place else { return None };
            let length =
                (extent.depth - 1) * layout.slice_pitch + (extent.height - 1) * layout.row_pitch + extent.width;
            Some(host.offset(layout.offset)..host.offset(layout.offset + length))
        });
        let copy = |order: &mut Order| match (&to.0, &from.0) {
            (Place::Host(host), Place::Buffer(buffer)) => order.read((*host, to.1), buffer.within(from.1), size),
            (Place::Buffer(buffer), Place::Host(host)) => order.write(buffer.within(to.1), (*host, from.1), size),
            (Place::Buffer(target), Place::Buffer(source)) => {
                order.copy_box(target.within(to.1), source.within(from.1), size)
            }
            (Place::Host(_), Place::Host(_)) => {
                Err(Error::new(UR_RESULT_ERROR_INVALID_VALUE, "neither side is a buffer"))
            }
        };
        submission.push_with(|queue, waits, want_event| queue.submit_copy(ordinary, waits, want_event, copy))
    }

    fn fill(&self, submission: &mut Submission<OpenCl>, pattern: &[u8], offset: usize, size: usize) -> Result<()> {
        let (buffer, offset) = self.at(offset);
        if driver_fills(pattern, offset) {
            return push(submission, |order| order.fill_buffer(buffer, pattern, offset, size));
        }
        let (seed, mut steps) = fill_steps(pattern, size);
        let source = ClBuffer::holding(&submission.queue().context.inner.handle, &seed)?;
        submission.chain();
        push(submission, |order| order.copy_buffer((buffer, offset), (&source, 0), seed.len()))?;
        steps.try_for_each(|(done, more)| {
            push(submission, |order| order.copy_buffer((buffer, offset + done), (buffer, offset), more))
        })
    }

    fn map(
        &self,
        submission: &mut Submission<OpenCl>,
        flags: ur_map_flags_t,
        offset: usize,
        size: usize,
    ) -> Result<Pointer> {
        let flags = match flags {
            UR_MAP_FLAG_WRITE_INVALIDATE_REGION => CL_MAP_WRITE_INVALIDATE_REGION,
            UR_MAP_FLAG_READ => CL_MAP_READ,
            _ => CL_MAP_READ | CL_MAP_WRITE,
        };
        let ((buffer, offset), mut mapped) = (self.at(offset), Pointer::NULL);
        push(submission, |order| order.map(buffer, flags, offset, size).map(|pointer| mapped = pointer))?;
        Ok(mapped)
    }

    fn unmap(&self, submission: &mut Submission<OpenCl>, mapped: Pointer) -> Result<()> {
        push(submission, |order| order.unmap(self.at(0).0, mapped))
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        interop::note_release();
    }
}
