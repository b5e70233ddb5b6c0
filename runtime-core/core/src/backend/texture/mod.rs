//! Textures: what UR and SYCL call images. The other name keeps them apart from images of device code.

mod sampling;
mod shape;
mod support;

use urox_abi::*;

pub use sampling::Sampling;
pub(crate) use shape::pixel_bytes;
pub use shape::{Pitches, TextureShape};
pub use support::TextureSupport;
pub(crate) use support::{Backing, answer_about_textures};

use super::{Argument, Backend, Memory, Waits};
use crate::{Error, Pointer, Result};

/// What a texture is made for.
#[derive(Clone, Copy)]
pub enum TextureUse {
    /// A kernel argument. `host` is present only on a backend whose textures [span a context](Texture::SPANS_CONTEXT).
    Bound { flags: ur_mem_flags_t, host: Option<(Pointer, Pitches)> },
    /// Views, whose handles kernels get as plain data.
    Bindless { is_writable: bool },
}

pub enum TextureEnd<'a, B: Backend> {
    /// From the first pixel that is copied.
    Memory(Memory, Pitches),
    /// From this pixel. A layer or a face is always the third coordinate.
    Texture(&'a B::Texture, [usize; 3]),
}

impl<B: Backend> Clone for TextureEnd<'_, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B: Backend> Copy for TextureEnd<'_, B> {}

/// A copy that is within bounds and not empty, with a texture at one end or both.
pub struct TextureCopy<'a, B: Backend> {
    pub to: TextureEnd<'a, B>,
    pub from: TextureEnd<'a, B>,
    /// In pixels.
    pub size: [usize; 3],
    pub pixel_bytes: usize,
}

pub enum ViewSource<'a, B: Backend> {
    Texture(&'a B::Texture),
    /// Aligned USM, and the bytes from one row to the next.
    Rows(Pointer, usize),
}

/// Core drops a texture, a view or a sampler only once no pending command can be using it.
pub trait Texture<B: Backend>: Sized + Send + Sync + 'static {
    /// Whether one texture serves all of a context's devices. If not, core moves the pixels between one on each.
    const SPANS_CONTEXT: bool = false;

    type Sampler: Sampler<B>;
    type View: Send + Sync + 'static;

    /// Asked once for each device.
    fn support(device: &B::Device) -> Result<TextureSupport>;

    /// Whether a bindless texture can have this format.
    fn has_format(_device: &B::Device, _format: ur_image_format_t) -> bool {
        false
    }

    fn new(context: &B::Context, device: &B::Device, shape: &TextureShape, purpose: TextureUse) -> Result<Self>;

    /// The shape of a native memory object, if it is a texture and the driver tells.
    fn describe(_native: usize) -> Result<Option<TextureShape>> {
        Ok(None)
    }

    fn adopt(
        context: &B::Context,
        device: &B::Device,
        native: usize,
        shape: &TextureShape,
        owned: bool,
    ) -> Result<Self>;

    /// Also the UR handle of a bindless texture, so it must not be a possible address of the caller's memory.
    fn native(&self) -> usize;

    fn argument(&self) -> Result<Argument<'static>>;

    /// As [`super::Queue::enqueue`]. If the pitches are refused as unsupported, core copies slices, and then rows.
    fn copy(queue: &B::Queue, copy: &TextureCopy<B>, waits: Waits<B>, want_event: bool) -> Result<Option<B::Event>>;

    /// One level of a mipmap, which core keeps alive for it.
    fn level(&self, _level: u32, _shape: &TextureShape) -> Result<Self> {
        Err(Error::unsupported("this backend has no mipmaps"))
    }

    /// Also returns the handle that kernels take. Without `sampling` they can write through it.
    fn view(
        _context: &B::Context,
        _device: &B::Device,
        _source: ViewSource<B>,
        _shape: &TextureShape,
        _sampling: Option<&Sampling>,
    ) -> Result<(Self::View, usize)> {
        Err(Error::unsupported("this backend has no bindless images"))
    }
}

/// A sampler that is a kernel argument.
pub trait Sampler<B: Backend>: Sized + Send + Sync + 'static {
    fn new(context: &B::Context, sampling: &Sampling) -> Result<Self>;

    fn adopt(_native: usize, _owned: bool) -> Result<(Self, Sampling)> {
        Err(Error::unsupported("this backend cannot wrap a native sampler"))
    }

    fn native(&self) -> Result<usize> {
        Err(Error::unsupported("this backend has no native sampler object"))
    }

    fn argument(&self, device: &B::Device) -> Result<Argument<'_>>;
}
