//! Textures that are memory objects, and the commands on them.

use super::host_pointer;
use super::prelude::*;
use crate::backend::{Backing, Texture as _, TextureCopy, TextureShape};

fn check_support<B: Backend>(context: &Context<B>) -> Result<()> {
    let has = |any, device: &Shared<Device<B>>| device.textures().map(|support| any || support.bound);
    ensure!(
        context.devices.iter().try_fold(false, has)?,
        UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
        "kernels on {} cannot take images as arguments; use bindless images if it has them, or buffers",
        context.devices[0].name()
    );
    Ok(())
}

fn bound_shape(format: &ur_image_format_t, description: &ur_image_desc_t) -> Result<TextureShape> {
    ensure!(
        description.r#type <= UR_MEM_TYPE_IMAGE1D_ARRAY && description.numMipLevel == 0 && description.numSamples == 0,
        UR_RESULT_ERROR_INVALID_IMAGE_FORMAT_DESCRIPTOR,
        "a memory object is a plain image or an array of them, with numMipLevel and numSamples of zero"
    );
    TextureShape::new(format, description)
}

pub unsafe fn urMemImageCreate<B: Backend>(
    context: &Object<Context<B>>,
    flags: ur_mem_flags_t,
    format: &ur_image_format_t,
    description: &ur_image_desc_t,
    host: Pointer,
    out: Out<ur_mem_handle_t>,
) -> Result<()> {
    check_support(context)?;
    let (host, &ur_image_desc_t { stype, rowPitch, slicePitch, .. }) = (host_pointer(flags, host)?, description);
    let code = UR_RESULT_ERROR_INVALID_IMAGE_FORMAT_DESCRIPTOR;
    ensure!(stype == UR_STRUCTURE_TYPE_IMAGE_DESC, code, "pImageDesc->stype is {stype:?}");
    ensure!(host.is_some() || (rowPitch, slicePitch) == (0, 0), code, "pitches describe pHost, which is null");
    let shape = bound_shape(format, description)?;
    // As in OpenCL, it is enough that one device can have it.
    let checks = context.devices.iter().map(|device| {
        let support = device.textures()?;
        support.check(&shape, Backing::Opaque).and_then(|()| support.check_writable(&shape))
    });
    checks.reduce(Result::or).transpose()?;
    let pitches = shape.pitches(rowPitch, slicePitch, shape.size).map_err(|error| error.with_code(code))?;
    let span = pitches.offset([shape.packed().row, shape.size[1] - 1, shape.size[2] - 1]);
    // SAFETY: UR requires host memory that holds the whole image.
    let host = host.as_ref().map(|host| unsafe { crate::host::bytes(host, span) }).transpose()?;
    out.give(Object::new(TextureMem::new(context, shape, flags, host.map(|bytes| (bytes, pitches)))?))
}

pub fn urMemImageCreateWithNativeHandle<B: Backend>(
    native: usize,
    context: &Object<Context<B>>,
    format: &ur_image_format_t,
    description: &ur_image_desc_t,
    properties: Option<&ur_mem_native_properties_t>,
    out: Out<ur_mem_handle_t>,
) -> Result<()> {
    check_support(context)?;
    ensure!(native != 0, UR_RESULT_ERROR_INVALID_NULL_HANDLE, "the native handle is null");
    let shape = B::Texture::describe(native)?.map_or_else(|| bound_shape(format, description), Ok)?;
    out.give(Object::new(TextureMem::adopt(context, native, shape, owned!(properties))?))
}

pub fn urMemImageGetInfo<B: Backend>(texture: &Object<TextureMem<B>>, query: ImageQuery) -> Result<Answered> {
    texture.shape.answer(query, false)
}

pub(super) fn coordinates(ur_rect_offset_t { x, y, z }: ur_rect_offset_t) -> [usize; 3] {
    [x, y, z].map(|it| it as usize)
}

pub(super) fn extent(ur_rect_region_t { width, height, depth }: ur_rect_region_t) -> [usize; 3] {
    [width, height, depth].map(|it| it as usize)
}

macro_rules! host_copy {
    (fn $name:ident<>, $command:expr, |$texture:ident, $host:ident| $ends:expr) => {
        pub fn $name<B: Backend>(
            queue: &Object<Queue<B>>,
            texture: &Object<TextureMem<B>>,
            blocking: bool,
            origin: ur_rect_offset_t,
            region: ur_rect_region_t,
            row_pitch: usize,
            slice_pitch: usize,
            host: Pointer,
            waits: WaitList<B>,
            event: EventOut,
        ) -> Result<()> {
            queue.check_context(&texture.context, "image")?;
            let shape = &texture.shape;
            let [origin, size] = [coordinates(origin), extent(region)].map(|it| shape.with_layer_after_axes(it));
            let $host = (Side::Memory(host, shape.pitches(row_pitch, slice_pitch, size)?), [0; 3]);
            Submission::run(queue, $command, blocking, waits, event, |submission| {
                let _pinned = queue.context.pin_buffers();
                let inner = texture.on_device(queue.device_index)?;
                let $texture = (Side::Texture(&*inner, shape), origin);
                TextureCopy::checked(&queue.context, $ends, size, shape.pixel_bytes())?.push(submission)
            })
        }
    };
}
host_copy!(fn urEnqueueMemImageRead<>, UR_COMMAND_MEM_IMAGE_READ, |texture, host| [host, texture]);
host_copy!(fn urEnqueueMemImageWrite<>, UR_COMMAND_MEM_IMAGE_WRITE, |texture, host| [texture, host]);

pub(super) fn same_pixels(to: usize, from: usize) -> Result<usize> {
    let code = UR_RESULT_ERROR_INVALID_IMAGE_FORMAT_DESCRIPTOR;
    ensure!(to == from, code, "a copy does not convert pixels of {from} bytes to pixels of {to}; use a kernel");
    Ok(to)
}

pub fn urEnqueueMemImageCopy<B: Backend>(
    queue: &Object<Queue<B>>,
    from: &Object<TextureMem<B>>,
    to: &Object<TextureMem<B>>,
    from_origin: ur_rect_offset_t,
    to_origin: ur_rect_offset_t,
    region: ur_rect_region_t,
    waits: WaitList<B>,
    event: EventOut,
) -> Result<()> {
    [to, from].iter().try_for_each(|texture| queue.check_context(&texture.context, "image"))?;
    let pixel_bytes = same_pixels(to.shape.pixel_bytes(), from.shape.pixel_bytes())?;
    let size = from.shape.with_layer_after_axes(extent(region));
    Submission::run(queue, UR_COMMAND_MEM_IMAGE_COPY, false, waits, event, |submission| {
        let _pinned = queue.context.pin_buffers();
        let (target, source) = (to.on_device(queue.device_index)?, from.on_device(queue.device_index)?);
        let ends =
            [(&*target, &to.shape, to_origin), (&*source, &from.shape, from_origin)].map(|(inner, shape, origin)| {
                (Side::Texture(inner, shape), shape.with_layer_after_axes(coordinates(origin)))
            });
        TextureCopy::checked(&queue.context, ends, size, pixel_bytes)?.push(submission)
    })
}
