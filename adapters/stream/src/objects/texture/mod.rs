//! Textures, which are the drivers' arrays. Kernels sample them through texture objects and write through surfaces.

mod copy;

use std::sync::OnceLock;

use urox_core::abi::*;
use urox_core::backend::{self, Argument, Sampling, TextureCopy, TextureShape, TextureSupport, TextureUse, ViewSource};
use urox_core::{Error, Result, Waits, ensure, get_or_make};

use super::context::Context;
use super::queue::{Enqueued, Queue};
use crate::driver::Handle;
use crate::driver::arrays::*;
use crate::{Device, Driver, Gpu, Streams, Translator};

pub struct Texture<D: Driver> {
    gpu: &'static Gpu<D>,
    pub(crate) array: Handle,
    shape: TextureShape,
    owned: bool,
    translator: Option<&'static dyn Translator<D>>,
    /// For a kernel that takes the texture as an argument.
    surface: OnceLock<View<D>>,
}

pub struct View<D: Driver> {
    gpu: &'static Gpu<D>,
    handle: Handle,
    is_sampled: bool,
}

/// The drivers' number for a channel type, and whether kernels read its integers as fractions.
fn channel(kind: ur_image_channel_type_t) -> Option<(u32, bool)> {
    Some(match kind {
        UR_IMAGE_CHANNEL_TYPE_UNORM_INT8 => (UNSIGNED_8, true),
        UR_IMAGE_CHANNEL_TYPE_UNORM_INT16 => (UNSIGNED_16, true),
        UR_IMAGE_CHANNEL_TYPE_SNORM_INT8 => (SIGNED_8, true),
        UR_IMAGE_CHANNEL_TYPE_SNORM_INT16 => (SIGNED_16, true),
        UR_IMAGE_CHANNEL_TYPE_UNSIGNED_INT8 => (UNSIGNED_8, false),
        UR_IMAGE_CHANNEL_TYPE_UNSIGNED_INT16 => (UNSIGNED_16, false),
        UR_IMAGE_CHANNEL_TYPE_UNSIGNED_INT32 => (UNSIGNED_32, false),
        UR_IMAGE_CHANNEL_TYPE_SIGNED_INT8 => (SIGNED_8, false),
        UR_IMAGE_CHANNEL_TYPE_SIGNED_INT16 => (SIGNED_16, false),
        UR_IMAGE_CHANNEL_TYPE_SIGNED_INT32 => (SIGNED_32, false),
        UR_IMAGE_CHANNEL_TYPE_HALF_FLOAT => (HALF, false),
        UR_IMAGE_CHANNEL_TYPE_FLOAT => (FLOAT, false),
        _ => return None,
    })
}

/// Kernels get an array's channels as they are stored, so an order that moves them is not among these.
fn format_of(format: ur_image_format_t) -> Result<(u32, bool)> {
    let ur_image_format_t { channelOrder: order, channelType: kind } = format;
    let orders = [UR_IMAGE_CHANNEL_ORDER_R, UR_IMAGE_CHANNEL_ORDER_RG, UR_IMAGE_CHANNEL_ORDER_RGBA];
    channel(kind).filter(|_| orders.contains(&order)).ok_or_else(|| {
        let message = format!("this GPU has no images of {order:?} and {kind:?}; use R, RG or RGBA, with whole bytes");
        Error::new(UR_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT, message)
    })
}

fn filtering(shape: &TextureShape, sampling: &Sampling) -> Result<Filtering> {
    let filter = |mode| if mode == UR_SAMPLER_FILTER_MODE_LINEAR { INTERPOLATED } else { NEAREST };
    let when = |condition: bool, flag| if condition { flag } else { 0 };
    let addressing = sampling.addressing.map(|mode| match mode {
        UR_SAMPLER_ADDRESSING_MODE_CLAMP => BORDER,
        UR_SAMPLER_ADDRESSING_MODE_REPEAT => WRAP,
        UR_SAMPLER_ADDRESSING_MODE_MIRRORED_REPEAT => MIRROR,
        _ => CLAMP,
    });
    Ok(Filtering {
        addressing,
        filter: filter(sampling.filter),
        flags: when(!format_of(shape.format)?.1, READS_INTEGERS)
            | when(sampling.normalized, NORMALIZED)
            | when(sampling.seamless, SEAMLESS),
        anisotropy: sampling.anisotropy as u32,
        level_filter: filter(sampling.level_filter),
        levels: sampling.levels,
        ..Filtering::default()
    })
}

impl<D: Driver> Texture<D> {
    fn wrap(gpu: &'static Gpu<D>, array: Handle, shape: &TextureShape, owned: bool) -> Self {
        Self { gpu, array, shape: *shape, owned, translator: None, surface: OnceLock::new() }
    }

    fn resource(&self) -> Resource {
        Resource {
            kind: if self.shape.levels > 1 { MIPMAP } else { ARRAY },
            source: self.array.0,
            ..Resource::default()
        }
    }
}

impl<D: Driver> View<D> {
    fn new(gpu: &'static Gpu<D>, resource: &Resource, filtering: Option<&Filtering>) -> Result<Self> {
        Ok(Self { gpu, handle: gpu.bind()?.create_view(resource, filtering)?, is_sampled: filtering.is_some() })
    }
}

impl<D: Driver> backend::Texture<Streams<D>> for Texture<D> {
    type Sampler = Sampler;
    type View = View<D>;

    fn support(device: &Device<D>) -> Result<TextureSupport> {
        let none = TextureSupport::default();
        let all = if device.gpu.api.calls.TexObjectCreate.is_some() { D::texture_support(device.gpu)? } else { none };
        if device.translator.is_none() {
            return Ok(all);
        }
        // The SPIR-V translator has the instructions for accessors and for plain bindless images alone.
        let TextureSupport { bindless, plain, writable_width, max_pitch, pitch_alignment, start_alignment, .. } = all;
        let (linear, addresses_each_axis) = ([none.linear[0], all.linear[1]], all.addresses_each_axis);
        Ok(TextureSupport {
            bound: bindless,
            arguments: all.arguments,
            samplers: all.samplers,
            bindless,
            plain,
            linear,
            writable_width,
            max_pitch,
            pitch_alignment,
            start_alignment,
            addresses_each_axis,
            ..none
        })
    }

    fn has_format(_: &Device<D>, format: ur_image_format_t) -> bool {
        format_of(format).is_ok()
    }

    fn new(_: &Context<D>, device: &Device<D>, shape: &TextureShape, purpose: TextureUse) -> Result<Self> {
        let gpu = device.gpu;
        let kind = match shape.kind {
            _ if shape.is_layered() => LAYERED,
            UR_MEM_TYPE_IMAGE_CUBEMAP_EXP => CUBEMAP,
            UR_MEM_TYPE_IMAGE_GATHER_EXP => GATHER,
            _ => 0,
        };
        let flags = kind | if matches!(purpose, TextureUse::Bindless { is_writable: false }) { 0 } else { WRITABLE };
        let translator = device.translator.filter(|_| matches!(purpose, TextureUse::Bound { .. }));
        // A translated kernel puts an argument's channels in order itself.
        let is_swapped = translator.is_some() && shape.format.channelOrder == UR_IMAGE_CHANNEL_ORDER_BGRA;
        let stored = if is_swapped {
            ur_image_format_t { channelOrder: UR_IMAGE_CHANNEL_ORDER_RGBA, ..shape.format }
        } else {
            shape.format
        };
        let array = ArrayShape {
            size: shape.stated_size(),
            format: format_of(stored)?.0,
            channels: shape.channels() as u32,
            flags,
        };
        let mut texture = Self::wrap(gpu, gpu.bind()?.create_array(&array, shape.levels)?, shape, true);
        texture.translator = translator;
        Ok(texture)
    }

    fn adopt(_: &Context<D>, device: &Device<D>, native: usize, shape: &TextureShape, owned: bool) -> Result<Self> {
        let mut texture = Self::wrap(device.gpu, Handle(native), shape, owned);
        texture.translator = device.translator;
        Ok(texture)
    }

    fn native(&self) -> usize {
        self.array.0
    }

    fn argument(&self) -> Result<Argument<'static>> {
        let surface = || get_or_make(&self.surface, || View::new(self.gpu, &self.resource(), None)).map(|it| it.handle);
        if let Some(translator) = self.translator {
            let argument = translator.image_argument(surface()?, self.shape.format, self.shape.channels());
            return argument
                .map(Argument::NativeBuffer)
                .ok_or_else(|| Error::unsupported("image accessors with this driver"));
        }
        // The compiler's library reads such an argument with surface loads, which convert nothing.
        ensure!(
            self.shape.channels() == 4
                && matches!(format_of(self.shape.format)?.0, UNSIGNED_32 | SIGNED_32 | HALF | FLOAT),
            UR_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT,
            "an image accessor on this GPU needs four channels of float, half or 32-bit integers; bindless images have \
             the other formats"
        );
        Ok(Argument::NativeBuffer(surface()?.0))
    }

    fn copy(queue: &Queue<D>, copy: &TextureCopy<Streams<D>>, waits: Waits<Streams<D>>, event: bool) -> Enqueued<D> {
        queue.copy_texture((waits, event), copy)
    }

    fn level(&self, level: u32, shape: &TextureShape) -> Result<Self> {
        Ok(Self::wrap(self.gpu, self.gpu.bind()?.mipmap_level(self.array, level)?, shape, false))
    }

    fn view(
        _: &Context<D>,
        device: &Device<D>,
        source: ViewSource<Streams<D>>,
        shape: &TextureShape,
        sampling: Option<&Sampling>,
    ) -> Result<(View<D>, usize)> {
        let resource = match source {
            ViewSource::Texture(texture) => texture.resource(),
            ViewSource::Rows(start, pitch) => {
                let (format, channels, [width, height, _]) =
                    (format_of(shape.format)?.0, shape.channels() as u32, shape.size);
                let pixels = Resource { source: start.address(), format, channels, ..Resource::default() };
                match shape.dimensions() {
                    1 => Resource { kind: LINEAR, width: pitch, ..pixels },
                    _ => Resource { kind: PITCHED, width, height, pitch, ..pixels },
                }
            }
        };
        let filtering = sampling.map(|sampling| filtering(shape, sampling)).transpose()?;
        let view = View::new(device.gpu, &resource, filtering.as_ref())?;
        let handle = view.handle.0;
        Ok((view, handle))
    }
}

impl<D: Driver> Drop for Texture<D> {
    fn drop(&mut self) {
        self.surface.take();
        if self.owned {
            _ = self.gpu.bind().and_then(|api| api.destroy_array(self.array, self.shape.levels));
        }
    }
}

impl<D: Driver> Drop for View<D> {
    fn drop(&mut self) {
        _ = self.gpu.bind().and_then(|api| api.destroy_view(self.handle, self.is_sampled));
    }
}

/// A kernel samples an argument in software, as this word says: from its lowest bit, whether coordinates
/// are normalized, the filter, and the addressing mode.
pub struct Sampler([u8; 4]);

impl<D: Driver> backend::Sampler<Streams<D>> for Sampler {
    fn new(_: &Context<D>, sampling: &Sampling) -> Result<Self> {
        Ok(Self(
            (u32::from(sampling.normalized) | sampling.filter.0 << 1 | sampling.addressing[0].0 << 2).to_ne_bytes(),
        ))
    }

    fn argument(&self, _: &Device<D>) -> Result<Argument<'_>> {
        Ok(Argument::Value(&self.0))
    }
}
