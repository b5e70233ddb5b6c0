//! Bindless textures: their memory, the views through which kernels use them, and copies.

use std::sync::Arc;

use super::prelude::*;
use super::{coordinates, extent, same_pixels, urUSMDeviceAlloc};
use crate::arguments::CopyRegion;
use crate::backend::{
    Backing, Pitches, Sampling, Texture as _, TextureCopy, TextureShape, TextureSupport, TextureUse, ViewSource,
    pixel_bytes,
};

fn support<B: Backend>(device: &Device<B>) -> Result<&TextureSupport> {
    let (support, code) = (device.textures()?, UR_RESULT_ERROR_UNSUPPORTED_FEATURE);
    ensure!(
        support.bindless,
        code,
        "{} has no bindless images here; check aspect::ext_oneapi_bindless_images",
        device.name()
    );
    Ok(support)
}

/// The device that has the textures of `device`, which for a sub-device may be its parent.
fn holder<'a, B: Backend>(context: &'a Context<B>, device: &Object<Device<B>>) -> Result<&'a Device<B>> {
    support(device)?;
    Ok(&context.devices[context.index_of(device)?])
}

fn checked_shape<B: Backend>(
    device: &Device<B>,
    format: &ur_image_format_t,
    description: &ur_image_desc_t,
    backing: Backing,
) -> Result<TextureShape> {
    let shape = TextureShape::new(format, description)?;
    support(device)?.check(&shape, backing)?;
    ensure!(
        B::Texture::has_format(&device.inner, *format),
        UR_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT,
        "{} has no images of {:?} and {:?}; use one, two or four channels of 8, 16 or 32 bits",
        device.name(),
        format.channelOrder,
        format.channelType
    );
    Ok(shape)
}

pub fn urUSMPitchedAllocExp<B: Backend>(
    context: &Object<Context<B>>,
    device: &Object<Device<B>>,
    description: Option<&ur_usm_desc_t>,
    pool: Option<&Object<UsmPool<B>>>,
    width: usize,
    height: usize,
    _element_size: usize,
    out: Out<*mut c_void>,
    pitch_out: Out<usize>,
) -> Result<()> {
    // Every row is aligned as a start is, so that a view can begin at any of them.
    let alignment = support(device).map(|it| it.start_alignment.max(it.pitch_alignment).max(1))?;
    let pitch = width.checked_next_multiple_of(alignment).unwrap_or(usize::MAX);
    let mut description = description.copied().unwrap_or_default();
    if description.align == 0 || description.align.is_power_of_two() {
        description.align = description.align.max(alignment.next_power_of_two() as u32);
    }
    urUSMDeviceAlloc(context, device, Some(&description), pool, pitch.saturating_mul(height), out)?;
    pitch_out.put(pitch)
}

pub fn urBindlessImagesImageAllocateExp<B: Backend>(
    context: &Object<Context<B>>,
    device: &Object<Device<B>>,
    format: &ur_image_format_t,
    description: &ur_image_desc_t,
    out: Out<usize>,
) -> Result<()> {
    let holder = holder(context, device)?;
    let shape = checked_shape(holder, format, description, Backing::Opaque)?;
    let purpose = TextureUse::Bindless { is_writable: support(holder)?.is_writable(&shape) };
    let inner = context.new_texture(context.index_of(device)?, &shape, purpose)?;
    out.put(Bindless::live().add(context, Stored { inner, shape, device: holder.inner.native()?, parent: None }))
}

pub fn urBindlessImagesImageFreeExp<B: Backend>(
    context: &Object<Context<B>>,
    device: &Object<Device<B>>,
    memory: usize,
) -> Result<()> {
    holder(context, device)?;
    Bindless::<B>::live().free(memory)
}

pub fn urBindlessImagesMipmapFreeExp<B: Backend>(
    context: &Object<Context<B>>,
    device: &Object<Device<B>>,
    memory: usize,
) -> Result<()> {
    urBindlessImagesImageFreeExp(context, device, memory)
}

pub fn urBindlessImagesMipmapGetLevelExp<B: Backend>(
    context: &Object<Context<B>>,
    device: &Object<Device<B>>,
    memory: usize,
    level: u32,
    out: Out<usize>,
) -> Result<()> {
    holder(context, device)?;
    out.put(Bindless::<B>::live().level(memory, level)?)
}

pub unsafe fn urBindlessImagesImageGetInfoExp<B: Backend>(
    context: &Object<Context<B>>,
    memory: usize,
    id: ur_image_info_t,
    value: *mut c_void,
    size: *mut usize,
) -> Result<Answered> {
    context.devices.iter().map(|device| support(device)).reduce(Result::or).transpose()?;
    // SAFETY: UR requires room for the answer.
    let query = unsafe { ImageQuery::without_size(id, value, size) }?;
    Bindless::<B>::live().get(memory)?.shape.answer(query, true)
}

/// Checks that `shape`, from `start`, is all in USM that the device can sample. Returns its pitch.
fn check_rows<B: Backend>(
    context: &Context<B>,
    support: &TextureSupport,
    start: Pointer,
    shape: &TextureShape,
    pitch: usize,
) -> Result<usize> {
    let (pitch, alignment) = (support.check_pitch(shape, pitch)?, support.start_alignment.max(1));
    context.usm.memory(start, pitch * (shape.size[1] - 1) + shape.packed().row)?;
    ensure!(
        start.address().is_multiple_of(alignment),
        UR_RESULT_ERROR_INVALID_VALUE,
        "an image in USM must start at a multiple of {alignment} bytes, and this one is at {:#x}",
        start.address()
    );
    Ok(pitch)
}

fn check_is_usm<B: Backend>(context: &Context<B>, pointer: Pointer) -> Result<()> {
    let is_usm =
        context.usm.allocation_at(pointer).map_or_else(|| context.inner.identify(pointer).is_some(), |it| it.is_some());
    ensure!(
        is_usm,
        UR_RESULT_ERROR_INVALID_VALUE,
        "{:#x} is neither image memory nor USM; was it freed already?",
        pointer.address()
    );
    Ok(())
}

fn check_is_on<B: Backend>(texture: &Stored<B>, device: &Device<B>) -> Result<()> {
    let code = UR_RESULT_ERROR_INVALID_DEVICE;
    ensure!(
        texture.device == device.inner.native()?,
        code,
        "the image memory is on another device than {}",
        device.name()
    );
    Ok(())
}

fn create_view<B: Backend>(
    (context, device): (&Object<Context<B>>, &Object<Device<B>>),
    memory: usize,
    (format, description): (&ur_image_format_t, &ur_image_desc_t),
    sampling: Option<&Sampling>,
) -> Result<usize> {
    let (device, stored) = (holder(context, device)?, Bindless::<B>::live().find(memory));
    let (source, shape) = match &stored {
        Some(stored) => {
            check_is_on(stored, device)?;
            same_pixels(pixel_bytes(format)?, stored.shape.pixel_bytes())?;
            if sampling.is_none() {
                support(device)?.check_writable(&stored.shape)?;
            }
            // The format may differ in whether integers are read as fractions.
            (ViewSource::Texture(&stored.inner), TextureShape { format: *format, ..stored.shape })
        }
        None => {
            // SAFETY: it is the caller's.
            let start = unsafe { Pointer::from_address(memory) };
            check_is_usm(context, start)?;
            let code = UR_RESULT_ERROR_UNSUPPORTED_FEATURE;
            ensure!(sampling.is_some(), code, "USM has only sampled handles; kernels write it through its pointer");
            let shape = checked_shape(device, format, description, Backing::Usm)?;
            (
                ViewSource::Rows(start, check_rows(context, device.textures()?, start, &shape, description.rowPitch)?),
                shape,
            )
        }
    };
    let sampling = sampling.map(|sampling| support(device)?.fit_sampling(&shape, sampling)).transpose()?;
    let (view, handle) = B::Texture::view(&context.inner, &device.inner, source, &shape, sampling.as_ref())
        .map_err(|error| error.context(format_args!("cannot make a handle for {shape}")))?;
    Bindless::live().add_view(context, (device.inner.native()?, handle, sampling.is_some()), (view, stored));
    Ok(handle)
}

pub fn urBindlessImagesUnsampledImageCreateExp<B: Backend>(
    context: &Object<Context<B>>,
    device: &Object<Device<B>>,
    memory: usize,
    format: &ur_image_format_t,
    description: &ur_image_desc_t,
    out: Out<usize>,
) -> Result<()> {
    out.put(create_view((context, device), memory, (format, description), None)?)
}

pub fn urBindlessImagesSampledImageCreateExp<B: Backend>(
    context: &Object<Context<B>>,
    device: &Object<Device<B>>,
    memory: usize,
    format: &ur_image_format_t,
    description: &ur_image_desc_t,
    sampling: Sampling,
    out: Out<usize>,
) -> Result<()> {
    out.put(create_view((context, device), memory, (format, description), Some(&sampling))?)
}

macro_rules! destroy_view {
    (fn $name:ident<>, $sampled:literal) => {
        pub fn $name<B: Backend>(context: &Object<Context<B>>, device: &Object<Device<B>>, view: usize) -> Result<()> {
            Bindless::<B>::live().destroy_view((holder(context, device)?.inner.native()?, view, $sampled))
        }
    };
}
destroy_view!(fn urBindlessImagesUnsampledImageHandleDestroyExp<>, false);
destroy_view!(fn urBindlessImagesSampledImageHandleDestroyExp<>, true);

/// Each runs the checks of the call that it speaks for.
macro_rules! support_query {
    (fn $name:ident<>, writes: $writes:literal) => {
        pub fn $name<B: Backend>(
            context: &Object<Context<B>>,
            device: &Object<Device<B>>,
            description: &ur_image_desc_t,
            format: &ur_image_format_t,
            memory: ur_exp_image_mem_type_t,
            out: Out<ur_bool_t>,
        ) -> Result<()> {
            context.index_of(device)?;
            let backing = if memory == UR_EXP_IMAGE_MEM_TYPE_USM_POINTER { Backing::Usm } else { Backing::Opaque };
            let is_possible = checked_shape(device, format, description, backing).is_ok_and(|shape| match backing {
                // SYCL asks before there is memory, and so with no pitch.
                Backing::Usm => {
                    let pitch = description.rowPitch;
                    !$writes && (pitch == 0 || device.textures().and_then(|it| it.check_pitch(&shape, pitch)).is_ok())
                }
                Backing::Opaque => !$writes || support(device).and_then(|it| it.check_writable(&shape)).is_ok(),
            });
            out.put(is_possible.into())
        }
    };
}
support_query!(fn urBindlessImagesGetImageMemoryHandleTypeSupportExp<>, writes: false);
support_query!(fn urBindlessImagesGetImageSampledHandleSupportExp<>, writes: false);
support_query!(fn urBindlessImagesGetImageUnsampledHandleSupportExp<>, writes: true);

pub fn urBindlessImagesSupportsImportingHandleTypeExp<B: Backend>(
    _: &Object<Device<B>>,
    _: ur_exp_external_mem_type_t,
    out: Out<ur_bool_t>,
) -> Result<()> {
    out.put(false.into())
}

/// One end of a copy as the caller describes it.
struct End<'a, B: Backend> {
    address: Pointer,
    texture: Option<Arc<Stored<B>>>,
    description: &'a ur_image_desc_t,
    origin: [usize; 3],
}

impl<'a, B: Backend> End<'a, B> {
    fn new(address: Pointer, description: &'a ur_image_desc_t, origin: ur_rect_offset_t) -> Result<Self> {
        let (kind, code) = (description.r#type, UR_RESULT_ERROR_INVALID_IMAGE_FORMAT_DESCRIPTOR);
        ensure!(kind.is_known(), code, "{kind:?} is no kind of image");
        Ok(Self {
            address,
            texture: Bindless::live().find(address.address()),
            description,
            origin: coordinates(origin),
        })
    }

    fn side(
        &self,
        queue: &Queue<B>,
        on_device: bool,
        size: [usize; 3],
        pixel: usize,
    ) -> Result<(Side<'_, B>, [usize; 3])> {
        if let Some(texture) = &self.texture {
            same_pixels(texture.shape.pixel_bytes(), pixel)?;
            return Ok((Side::Texture(&texture.inner, &texture.shape), self.origin));
        }
        if on_device {
            check_is_usm(&queue.context, self.address)?;
        }
        let &ur_image_desc_t { width, height, rowPitch, slicePitch, .. } = self.description;
        let [right, bottom, back] = std::array::from_fn(|axis| self.origin[axis].saturating_add(size[axis]));

        let row = if rowPitch == 0 { width.saturating_mul(pixel) } else { rowPitch };
        let slice = if slicePitch == 0 { row.saturating_mul(height.max(1)) } else { slicePitch };
        // A pitch that no step is taken along need not be right.
        let (row, slice) = (if (bottom, back) == (1, 1) { 0 } else { row }, if back == 1 { 0 } else { slice });

        Ok((Side::Memory(self.address, Pitches::new(row, slice, right.saturating_mul(pixel), bottom)?), self.origin))
    }
}

pub fn urBindlessImagesImageCopyExp<B: Backend>(
    queue: &Object<Queue<B>>,
    from: Pointer,
    to: Pointer,
    from_description: &ur_image_desc_t,
    to_description: &ur_image_desc_t,
    from_format: &ur_image_format_t,
    to_format: &ur_image_format_t,
    CopyRegion(region): CopyRegion,
    direction: ur_exp_image_copy_flags_t,
    waits: WaitList<B>,
    event: EventOut,
) -> Result<()> {
    support(&queue.device)?;
    let code = UR_RESULT_ERROR_INVALID_VALUE;
    ensure!(direction.0.is_power_of_two(), code, "imageCopyFlags must name one direction, and is {:#x}", direction.0);
    let pixel = same_pixels(pixel_bytes(to_format)?, pixel_bytes(from_format)?)?;
    // libsycl gives an axis that the image lacks as zero.
    let [width, height, depth] = extent(region.copyExtent);
    let size = [width, height.max(1), depth.max(1)];
    let to = End::new(to, to_description, region.dstOffset)?;
    let from = End::new(from, from_description, region.srcOffset)?;
    let on_device = |other| direction.has(UR_EXP_IMAGE_COPY_FLAG_DEVICE_TO_DEVICE | other);
    let ends = [
        to.side(queue, on_device(UR_EXP_IMAGE_COPY_FLAG_HOST_TO_DEVICE), size, pixel)?,
        from.side(queue, on_device(UR_EXP_IMAGE_COPY_FLAG_DEVICE_TO_HOST), size, pixel)?,
    ];
    let copy = TextureCopy::checked(&queue.context, ends, size, pixel)?;
    Submission::run(queue, UR_COMMAND_MEM_IMAGE_COPY, false, waits, event, |submission| copy.push(submission))
}
