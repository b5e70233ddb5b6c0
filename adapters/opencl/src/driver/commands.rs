//! Queues, events, and commands other than those on USM. No command blocks.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use opencl_sys::*;
use opencl3::{command_queue, event};
use smallvec::SmallVec;
use urox_core::backend::Range;
use urox_core::objects::Layout;
use urox_core::{Pointer, Result, contain};

use super::handle::Ask;
use super::{ClBuffer, ClContext, ClEvent, ClKernel, ClQueue, Info};

/// Where one command goes: its queue, the events that it waits for, and the event that it gives.
pub struct Order<'a> {
    queue: &'a ClQueue,
    waits: SmallVec<[cl_event; 16]>,
    event: Option<cl_event>,
}

/// Makes a `clEnqueue*` call, given the arguments between the queue and the wait list.
macro_rules! enqueue {
    ($order:ident, $function:ident($($argument:expr),*) $(of $table:expr)?) => {{
        let (queue, count, waits, event) = $order.parts();
        call!($($table =>)? $function(queue, $($argument,)* count, waits, event))
    }};
}
pub(super) use enqueue;

/// Bytes in a row, rows in a slice, and slices.
type Box3 = [usize; 3];

/// Drivers check each coordinate against the pitches, so the offset is spread over them.
fn origin(layout: Layout) -> Box3 {
    let within_slice = layout.offset % layout.slice_pitch;
    [within_slice % layout.row_pitch, within_slice / layout.row_pitch, layout.offset / layout.slice_pitch]
}

impl<'a> Order<'a> {
    #[inline]
    pub fn new<'e: 'a>(queue: &'a ClQueue, waits: impl Iterator<Item = &'e ClEvent>, want_event: bool) -> Self {
        Self { queue, waits: waits.map(ClEvent::raw).collect(), event: want_event.then(null_mut) }
    }

    pub fn into_event(self) -> Option<ClEvent> {
        self.event.filter(|raw| !raw.is_null()).map(ClEvent::new)
    }

    #[inline]
    pub(super) fn parts(&mut self) -> (cl_command_queue, cl_uint, *const cl_event, *mut cl_event) {
        let waits = if self.waits.is_empty() { null() } else { self.waits.as_ptr() };
        (self.queue.raw(), self.waits.len() as cl_uint, waits, self.event.as_mut().map_or(null_mut(), |event| event))
    }

    pub fn marker(&mut self) -> Result<()> {
        enqueue!(self, clEnqueueMarkerWithWaitList())
    }

    pub fn barrier(&mut self, also_after: Option<&ClEvent>) -> Result<()> {
        self.waits.extend(also_after.map(ClEvent::raw));
        enqueue!(self, clEnqueueBarrierWithWaitList())
    }

    #[inline]
    pub fn launch(&mut self, kernel: &ClKernel, range: &Range) -> Result<()> {
        let offset = if range.offset == [0; 3] { null() } else { range.offset.as_ptr() };
        let local = range.local.as_ref().map_or(null(), |local| local.as_ptr());
        let dimensions = range.dimensions as cl_uint;
        enqueue!(self, clEnqueueNDRangeKernel(kernel.raw(), dimensions, offset, range.global.as_ptr(), local))
    }

    /// Runs `work` in its turn, on one of the driver's threads.
    pub fn host_function<F: FnOnce() + Send + 'static>(&mut self, work: F) -> Result<()> {
        unsafe extern "C" fn run<F: FnOnce()>(arguments: *mut c_void) {
            // SAFETY: the driver passes its copy of the box's address, once.
            let work = unsafe { Box::from_raw(arguments.cast::<*mut F>().read_unaligned()) };
            _ = contain(|| {
                work();
                Ok(())
            });
        }
        let mut work = Box::into_raw(Box::new(work));
        let (arguments, size) = ((&raw mut work).cast(), size_of_val(&work));
        let result = enqueue!(self, clEnqueueNativeKernel(Some(run::<F>), arguments, size, 0, null(), null_mut()));
        // SAFETY: a command that was refused never runs.
        result.inspect_err(|_| drop(unsafe { Box::from_raw(work) }))
    }

    pub fn read(&mut self, to: (Pointer, Layout), from: (&ClBuffer, Layout), size: Box3) -> Result<()> {
        let (host, buffer, ((_, to), (_, from))) = (to.0.offset(to.1.offset).raw(), from.0.raw(), (to, from));
        if let [width, 1, 1] = size {
            return enqueue!(self, clEnqueueReadBuffer(buffer, CL_FALSE, from.offset, width, host));
        }
        let (start, zero) = (origin(from), [0; 3]);
        enqueue!(
            self,
            clEnqueueReadBufferRect(
                buffer,
                CL_FALSE,
                start.as_ptr(),
                zero.as_ptr(),
                size.as_ptr(),
                from.row_pitch,
                from.slice_pitch,
                to.row_pitch,
                to.slice_pitch,
                host
            )
        )
    }

    pub fn write(&mut self, to: (&ClBuffer, Layout), from: (Pointer, Layout), size: Box3) -> Result<()> {
        let (buffer, host, ((_, to), (_, from))) = (to.0.raw(), from.0.offset(from.1.offset).raw(), (to, from));
        if let [width, 1, 1] = size {
            return enqueue!(self, clEnqueueWriteBuffer(buffer, CL_FALSE, to.offset, width, host));
        }
        let (start, zero) = (origin(to), [0; 3]);
        enqueue!(
            self,
            clEnqueueWriteBufferRect(
                buffer,
                CL_FALSE,
                start.as_ptr(),
                zero.as_ptr(),
                size.as_ptr(),
                to.row_pitch,
                to.slice_pitch,
                from.row_pitch,
                from.slice_pitch,
                host
            )
        )
    }

    pub fn copy_box(&mut self, to: (&ClBuffer, Layout), from: (&ClBuffer, Layout), size: Box3) -> Result<()> {
        if let [width, 1, 1] = size {
            return self.copy_buffer((to.0, to.1.offset), (from.0, from.1.offset), width);
        }
        let (source, target) = (origin(from.1), origin(to.1));
        enqueue!(
            self,
            clEnqueueCopyBufferRect(
                from.0.raw(),
                to.0.raw(),
                source.as_ptr(),
                target.as_ptr(),
                size.as_ptr(),
                from.1.row_pitch,
                from.1.slice_pitch,
                to.1.row_pitch,
                to.1.slice_pitch
            )
        )
    }

    pub fn copy_buffer(&mut self, to: (&ClBuffer, usize), from: (&ClBuffer, usize), size: usize) -> Result<()> {
        enqueue!(self, clEnqueueCopyBuffer(from.0.raw(), to.0.raw(), from.1, to.1, size))
    }

    pub fn fill_buffer(&mut self, buffer: &ClBuffer, pattern: &[u8], offset: usize, size: usize) -> Result<()> {
        enqueue!(self, clEnqueueFillBuffer(buffer.raw(), pattern.as_ptr().cast(), pattern.len(), offset, size))
    }

    pub fn map(&mut self, buffer: &ClBuffer, flags: cl_map_flags, offset: usize, size: usize) -> Result<Pointer> {
        let (queue, count, waits, event) = self.parts();
        create!(clEnqueueMapBuffer(queue, buffer.raw(), CL_FALSE, flags, offset, size, count, waits, event))
            // SAFETY: the driver gave it.
            .map(|raw| unsafe { Pointer::new(raw) })
    }

    pub fn unmap(&mut self, buffer: &ClBuffer, mapped: Pointer) -> Result<()> {
        enqueue!(self, clEnqueueUnmapMemObject(buffer.raw(), mapped.raw()))
    }
}

impl ClQueue {
    pub fn retain(&self) -> Result<Self> {
        wrapped!(clRetainCommandQueue, command_queue::retain_command_queue(self.raw())).map(|()| Self::new(self.raw()))
    }

    #[inline]
    pub fn flush(&self) -> Result<()> {
        wrapped!(clFlush, command_queue::flush(self.raw()))
    }

    pub fn finish(&self) -> Result<()> {
        wrapped!(clFinish, command_queue::finish(self.raw()))
    }
}

impl ClEvent {
    pub fn completed(context: &ClContext) -> Result<Self> {
        let made: Self = made!(clCreateUserEvent, event::create_user_event(context.raw()))?;
        wrapped!(clSetUserEventStatus, event::set_user_event_status(made.raw(), CL_COMPLETE))?;
        Ok(made)
    }

    pub fn wait(&self) -> Result<()> {
        wrapped!(clWaitForEvents, event::wait_for_events(&[self.raw()]))
    }

    pub fn profile(&self, name: cl_profiling_info) -> Info<impl Ask> {
        Info(move |room, value, size| call!(clGetEventProfilingInfo(self.raw(), name, room, value, size)))
    }
}
