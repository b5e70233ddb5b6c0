//! Buffers, which are the driver's own.

use opencl_sys::*;
use urox_core::abi::*;
use urox_core::backend::{self, Argument, BufferSpec, Place, Transfer};
use urox_core::objects::{Context, Device, Queue};
use urox_core::{Error, Object, Pointer, Result, Submission, fill_steps};

use crate::driver::{ClBuffer, Order};
use crate::queue::driver_fills;
use crate::{OpenCl, interop};

pub struct Buffer(ClBuffer);

fn push(submission: &mut Submission<OpenCl>, command: impl FnOnce(&mut Order) -> Result<()>) -> Result<()> {
    submission.push_with(|queue, waits, want_event| queue.submit(waits, want_event, command))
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

impl backend::Buffer<OpenCl> for Buffer {
    fn new(context: &Object<Context<OpenCl>>, &BufferSpec { size, flags, host }: &BufferSpec) -> Result<Self> {
        let wanted = |flag, native| if flags.has(flag) { native } else { 0 };
        let source = match flags.has(UR_MEM_FLAG_USE_HOST_POINTER) {
            true => CL_MEM_USE_HOST_PTR,
            false => {
                wanted(UR_MEM_FLAG_ALLOC_HOST_POINTER, CL_MEM_ALLOC_HOST_PTR)
                    | wanted(UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER, CL_MEM_COPY_HOST_PTR)
            }
        };
        ClBuffer::create(&context.inner.handle, access(flags) | source, size, host).map(Self)
    }

    fn adopt(_: &Object<Context<OpenCl>>, native: usize, owned: bool) -> Result<(Self, usize)> {
        let size = ClBuffer::adopt(interop::shared(native), false)?.info(CL_MEM_SIZE).value()?;
        Ok((Self(ClBuffer::adopt(native, owned)?), size))
    }

    fn native(&self, _: Option<&Object<Device<OpenCl>>>) -> Result<usize> {
        Ok(interop::shared(self.0.native()))
    }

    fn sub_buffer(&self, flags: ur_mem_flags_t, offset: usize, size: usize) -> Result<Self> {
        self.0.part(access(flags), offset, size).map(Self).map_err(|error| match error.native() {
            Some(CL_MISALIGNED_SUB_BUFFER_OFFSET) => {
                error.context(format_args!("the offset {offset} is not a multiple of the device's mem_base_addr_align"))
            }
            _ => error,
        })
    }

    fn argument(&self, _: &Queue<OpenCl>, _writes: bool) -> Result<Argument<'static>> {
        Ok(Argument::NativeBuffer(self.0.native()))
    }

    fn copy(submission: &mut Submission<OpenCl>, Transfer { to, from, extent }: &Transfer<OpenCl>) -> Result<()> {
        let size = [extent.width, extent.height, extent.depth];
        push(submission, |order| match (&to.0, &from.0) {
            (Place::Host(host), Place::Buffer(buffer)) => order.read((*host, to.1), (&buffer.0, from.1), size),
            (Place::Buffer(buffer), Place::Host(host)) => order.write((&buffer.0, to.1), (*host, from.1), size),
            (Place::Buffer(target), Place::Buffer(source)) => {
                order.copy_box((&target.0, to.1), (&source.0, from.1), size)
            }
            (Place::Host(_), Place::Host(_)) => {
                Err(Error::new(UR_RESULT_ERROR_INVALID_VALUE, "neither side is a buffer"))
            }
        })
    }

    fn fill(&self, submission: &mut Submission<OpenCl>, pattern: &[u8], offset: usize, size: usize) -> Result<()> {
        if driver_fills(pattern, offset) {
            return push(submission, |order| order.fill_buffer(&self.0, pattern, offset, size));
        }
        let (seed, mut steps) = fill_steps(pattern, size);
        let source = ClBuffer::holding(&submission.queue().context.inner.handle, &seed)?;
        submission.chain();
        push(submission, |order| order.copy_buffer((&self.0, offset), (&source, 0), seed.len()))?;
        steps.try_for_each(|(done, more)| {
            push(submission, |order| order.copy_buffer((&self.0, offset + done), (&self.0, offset), more))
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
        let mut mapped = Pointer::NULL;
        push(submission, |order| order.map(&self.0, flags, offset, size).map(|pointer| mapped = pointer))?;
        Ok(mapped)
    }

    fn unmap(&self, submission: &mut Submission<OpenCl>, mapped: Pointer) -> Result<()> {
        push(submission, |order| order.unmap(&self.0, mapped))
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        interop::note_release();
    }
}
