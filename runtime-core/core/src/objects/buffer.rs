//! Buffers. Their trait is here and not in [`crate::backend`], because one kind of buffer is made of core's own objects.

use urox_abi::*;

use super::{Context, Device, Queue, Submission, kind};
use crate::backend::{Argument, Backend};
use crate::{Object, Pointer, Result, Shared};

/// A backend together with its kind of buffer, which is all that an adapter needs.
pub trait WithBuffers: Backend {
    /// [`super::UsmBuffer`], unless the driver has buffer objects of its own.
    type Buffer: Buffer<Self>;
}

pub struct Mem<B: WithBuffers> {
    pub(crate) inner: B::Buffer,
    pub(crate) parent: Option<Shared<Mem<B>>>,
    pub(crate) context: Shared<Context<B>>,
    pub(crate) size: usize,
    pub(crate) flags: ur_mem_flags_t,
}

kind!(Mem<WithBuffers>, ur_mem_handle_t_, "buffer", UR_RESULT_ERROR_INVALID_MEM_OBJECT);

pub struct BufferSpec {
    pub size: usize,
    pub flags: ur_mem_flags_t,
    /// Present exactly when `flags` say to use or to copy host memory.
    pub host: Option<Pointer>,
}

/// Where a box of bytes lies in a buffer or in host memory. Pitches are never zero.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub offset: usize,
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

/// A box: bytes in a row, rows in a slice, and slices. A plain copy is one row.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub width: usize,
    pub height: usize,
    pub depth: usize,
}

pub enum Place<'a, B: WithBuffers> {
    Host(Pointer),
    Buffer(&'a B::Buffer),
}

/// A copy that is within bounds, with a buffer on at least one side.
pub struct Transfer<'a, B: WithBuffers> {
    pub to: (Place<'a, B>, Layout),
    pub from: (Place<'a, B>, Layout),
    pub extent: Extent,
}

/// A buffer may be dropped while commands that use it are pending. Commands go through the [`Submission`].
pub trait Buffer<B: WithBuffers>: Sized + Send + Sync {
    fn new(context: &Object<Context<B>>, spec: &BufferSpec) -> Result<Self>;

    /// Also returns the buffer's size.
    fn adopt(context: &Object<Context<B>>, native: usize, owned: bool) -> Result<(Self, usize)>;

    fn native(&self, device: Option<&Object<Device<B>>>) -> Result<usize>;

    fn sub_buffer(&self, flags: ur_mem_flags_t, offset: usize, size: usize) -> Result<Self>;

    /// Readies the buffer for a kernel on `queue`.
    fn argument(&self, queue: &Queue<B>, writes: bool) -> Result<Argument<'static>>;

    fn copy(submission: &mut Submission<B>, transfer: &Transfer<B>) -> Result<()>;

    fn fill(&self, submission: &mut Submission<B>, pattern: &[u8], offset: usize, size: usize) -> Result<()>;

    /// The contents are at the address once the pushed commands are done.
    fn map(&self, submission: &mut Submission<B>, flags: ur_map_flags_t, offset: usize, size: usize)
    -> Result<Pointer>;

    fn unmap(&self, submission: &mut Submission<B>, mapped: Pointer) -> Result<()>;
}
