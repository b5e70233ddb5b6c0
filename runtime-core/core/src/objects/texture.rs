//! Textures and samplers that are kernel arguments.

use std::sync::Arc;

use parking_lot::Mutex;
use urox_abi::*;

use super::{Buffer as _, Context, Mem, Queue, WithBuffers, kind};
use crate::backend::{
    Argument, Backend, Memory, Pitches, Queue as _, Sampling, Texture, TextureCopy, TextureEnd, TextureShape,
    TextureUse, Waits,
};
use crate::pool::POOL;
use crate::{Object, Pointer, Result, Shared};

/// What `urMemImageCreate` makes. It has a buffer's type of handle and another tag.
pub struct TextureMem<B: Backend> {
    state: Mutex<State<B>>,
    pub(crate) shape: TextureShape,
    flags: ur_mem_flags_t,
    is_borrowed: bool,
    pub(crate) context: Shared<Context<B>>,
}

/// In a context of several devices the pixels follow their use, by way of the host.
struct State<B: Backend> {
    /// One for each device, or a single one that serves them all.
    replicas: Vec<Option<Arc<B::Texture>>>,
    /// The replica that has the pixels.
    current: Option<usize>,
    /// The pixels, while no replica has them.
    in_transit: Option<(Vec<u8>, Pitches)>,
}

kind! {
    TextureMem<Backend>, ur_mem_handle_t_, "image", UR_RESULT_ERROR_INVALID_MEM_OBJECT,
    const TAG: u32 = UR_RESULT_ERROR_INVALID_IMAGE_SIZE.0;
}

#[allow(unsafe_code)]
impl<B: Backend> TextureMem<B> {
    fn empty(context: &Object<Context<B>>, shape: TextureShape, flags: ur_mem_flags_t) -> Self {
        let replicas = vec![None; if B::Texture::SPANS_CONTEXT { 1 } else { context.devices.len() }];
        let state = Mutex::new(State { replicas, current: None, in_transit: None });
        Self { state, shape, flags, is_borrowed: false, context: context.share() }
    }

    pub(crate) fn new(
        context: &Object<Context<B>>,
        shape: TextureShape,
        flags: ur_mem_flags_t,
        host: Option<(&[u8], Pitches)>,
    ) -> Result<Self> {
        let this = Self::empty(context, shape, flags);
        let mut state = this.state.lock();
        // SAFETY: the bytes are the caller's, and any copy from them is over on return.
        let start = host.map(|(bytes, pitches)| (unsafe { Pointer::new(bytes.as_ptr()) }, pitches));
        if state.replicas.len() > 1 {
            // Which device will use it is not known yet, and the others must not be touched.
            state.in_transit = host.map(|(bytes, pitches)| (bytes.to_vec(), pitches));
        } else if B::Texture::SPANS_CONTEXT {
            state.replicas[0] =
                Some(Arc::new(context.new_texture(0, &shape, TextureUse::Bound { flags, host: start })?));
            state.current = Some(0);
        } else {
            this.settle(&mut state, 0, start)?;
        }
        drop(state);
        Ok(this)
    }

    /// A native texture is taken to be on the context's first device.
    pub(crate) fn adopt(context: &Object<Context<B>>, native: usize, shape: TextureShape, owned: bool) -> Result<Self> {
        let texture = B::Texture::adopt(&context.inner, &context.devices[0].inner, native, &shape, owned)?;
        let mut this = Self::empty(context, shape, UR_MEM_FLAG_READ_WRITE);
        let state = this.state.get_mut();
        (state.replicas[0], state.current) = (Some(Arc::new(texture)), Some(0));
        this.is_borrowed = !owned;
        Ok(this)
    }

    /// The texture that `device` uses, brought up to date.
    pub(crate) fn on_device(&self, device: usize) -> Result<Arc<B::Texture>> {
        let mut state = self.state.lock();
        let device = device.min(state.replicas.len() - 1);
        if let Some((holder, texture)) = state.current.and_then(|at| Some((at, state.replicas[at].clone()?))) {
            if holder == device {
                return Ok(texture);
            }
            let (mut bytes, pitches) = (vec![0; self.shape.bytes()], self.shape.packed());
            self.context.work.wait();
            // SAFETY: the copy is over in the next line.
            let host = on_host(unsafe { Pointer::new(bytes.as_mut_ptr()) }, pitches);
            self.copy_now(holder, host, TextureEnd::Texture(&*texture, [0; 3]))?;
            (state.current, state.in_transit) = (None, Some((bytes, pitches)));
        }
        // SAFETY: the bytes are dropped only after the copy from them.
        let pixels =
            state.in_transit.as_ref().map(|(bytes, pitches)| (unsafe { Pointer::new(bytes.as_ptr()) }, *pitches));
        self.settle(&mut state, device, pixels)
    }

    /// Makes `device` the one that has the pixels.
    fn settle(
        &self,
        state: &mut State<B>,
        device: usize,
        pixels: Option<(Pointer, Pitches)>,
    ) -> Result<Arc<B::Texture>> {
        let purpose = TextureUse::Bound { flags: self.flags, host: None };
        let make = || self.context.new_texture(device, &self.shape, purpose).map(Arc::new);
        let texture = state.replicas[device].clone().map_or_else(make, Ok)?;
        state.replicas[device] = Some(texture.clone());
        if let Some((start, pitches)) = pixels {
            self.copy_now(device, TextureEnd::Texture(&*texture, [0; 3]), on_host(start, pitches))?;
        }
        (state.current, state.in_transit) = (Some(device), None);
        Ok(texture)
    }

    fn copy_now(&self, device: usize, to: TextureEnd<B>, from: TextureEnd<B>) -> Result<()> {
        let queue = self.context.service.of(device)?;
        let copy = TextureCopy { to, from, size: self.shape.size, pixel_bytes: self.shape.pixel_bytes() };
        let issued = copy.in_parts(&mut |part| B::Texture::copy(queue, part, Waits::NONE, false).map(drop));
        issued.and(queue.finish())
    }
}

fn on_host<'a, B: Backend>(pointer: Pointer, pitches: Pitches) -> TextureEnd<'a, B> {
    TextureEnd::Memory(Memory::ordinary(pointer), pitches)
}

impl<B: Backend> Drop for TextureMem<B> {
    fn drop(&mut self) {
        // The owner of a borrowed texture may destroy it as soon as this is gone.
        if self.is_borrowed && !B::DRIVER_RETAINS_OBJECTS {
            self.context.work.wait();
        }
        self.context.work.retire(Some(std::mem::take(&mut self.state.get_mut().replicas)));
    }
}

impl<B: Backend> Context<B> {
    /// Pooled memory, and textures that wait to be dropped, must never be why there is no room.
    pub(crate) fn new_texture(&self, device: usize, shape: &TextureShape, purpose: TextureUse) -> Result<B::Texture> {
        let attempt = || B::Texture::new(&self.inner, &self.devices[device].inner, shape, purpose);
        POOL.retry(attempt).map_err(|error| error.context(format_args!("cannot make {shape}")))
    }
}

pub type NativeSampler<B> = <<B as Backend>::Texture as Texture<B>>::Sampler;

pub struct Sampler<B: Backend> {
    /// Taken only on drop, to be kept until pending launches are done.
    inner: Option<NativeSampler<B>>,
    pub(crate) sampling: Sampling,
    pub(crate) context: Shared<Context<B>>,
}

kind!(Sampler<Backend>, ur_sampler_handle_t_, "sampler", UR_RESULT_ERROR_INVALID_SAMPLER);

impl<B: Backend> Sampler<B> {
    pub(crate) fn new(context: &Object<Context<B>>, inner: NativeSampler<B>, sampling: Sampling) -> Shared<Self> {
        Object::new(Self { inner: Some(inner), sampling, context: context.share() })
    }

    pub(crate) fn inner(&self) -> &NativeSampler<B> {
        self.inner.as_ref().expect("present until drop")
    }
}

impl<B: Backend> Drop for Sampler<B> {
    fn drop(&mut self) {
        self.context.work.retire(self.inner.take());
    }
}

/// What a `ur_mem_handle_t` stands for.
pub enum AnyMem<'a, B: WithBuffers> {
    Buffer(&'a Object<Mem<B>>),
    Texture(&'a Object<TextureMem<B>>),
}

impl<B: WithBuffers> AnyMem<'_, B> {
    #[inline]
    pub(crate) fn context(&self) -> &Object<Context<B>> {
        match self {
            Self::Buffer(buffer) => &buffer.context,
            Self::Texture(texture) => &texture.context,
        }
    }

    /// Readies it for a kernel on `queue`.
    #[inline]
    pub(crate) fn argument(&self, queue: &Queue<B>, writes: bool) -> Result<Argument<'static>> {
        match self {
            Self::Buffer(buffer) => buffer.inner.argument(queue, writes),
            Self::Texture(texture) => texture.on_device(queue.device_index)?.argument(),
        }
    }
}
