//! Bindless images, through the host's calls. No kernel of the suite samples one.

use super::image::{self, FORMAT, SHAPES};
use super::prelude::*;

/// Runs the body with new image memory. Bindless descriptions give an absent dimension as zero.
fn with_image(
    t: &Session,
    kind: ur_mem_type_t,
    size: [usize; 3],
    body: impl FnOnce(usize, &ur_image_desc_t) -> Checked,
) -> Checked {
    t.needs(UR_DEVICE_INFO_BINDLESS_IMAGES_SUPPORT_EXP)?;
    let shape = image::description(kind, size.map(|pixels| if pixels == 1 { 0 } else { pixels }));
    let (shape, mut memory) = (ur_image_desc_t { arraySize: 1, numMipLevel: 1, ..shape }, 0);
    urBindlessImagesImageAllocateExp(*t.context, *t.device, &FORMAT, &shape, &mut memory).ok()?;
    body(memory, &shape).and(urBindlessImagesImageFreeExp(*t.context, *t.device, memory).ok())
}

fn round_trip(t: &Session, memory: usize, shape: &ur_image_desc_t, size: [usize; 3]) -> Checked {
    let (queue, pixels) = (t.queue()?, counting(1, size.iter().product()));
    let (image, back) =
        (std::ptr::with_exposed_provenance_mut::<c_void>(memory), t.alloc(Kind::Heap, pixels.len() * 4)?);
    let stype = UR_STRUCTURE_TYPE_EXP_IMAGE_COPY_REGION;
    let mut region = ur_exp_image_copy_region_t { stype, copyExtent: image::region(size), ..Default::default() };
    let host = ur_image_desc_t { rowPitch: size[0] * 4, ..*shape };
    for (from, to, from_shape, to_shape, direction) in [
        (pixels.as_ptr().cast(), image, &host, shape, UR_EXP_IMAGE_COPY_FLAG_HOST_TO_DEVICE),
        (image.cast_const(), back.start(), shape, &host, UR_EXP_IMAGE_COPY_FLAG_DEVICE_TO_HOST),
    ] {
        urBindlessImagesImageCopyExp(
            *queue,
            from,
            to,
            from_shape,
            to_shape,
            &FORMAT,
            &FORMAT,
            &mut region,
            direction,
            0,
            null(),
            null_mut(),
        )
        .ok()?;
    }
    queue.finish()?;
    back.holds(&pixels)
}

pub fn cases(cases: &mut Group) {
    for (name, kind, size) in SHAPES {
        cases.add(format_args!("{name}/holds_what_is_copied_in"), move |t| {
            with_image(t, kind, size, |memory, shape| {
                let mut width = 0usize;
                urBindlessImagesImageGetInfoExp(
                    *t.context,
                    memory,
                    UR_IMAGE_INFO_WIDTH,
                    (&raw mut width).cast(),
                    null_mut(),
                )
                .ok()?;
                equal("the width", width, size[0])?;
                round_trip(t, memory, shape, size)
            })
        });
        cases.add(format_args!("{name}/gives_the_handles_that_it_claims"), move |t| {
            with_image(t, kind, size, |memory, shape| handles(t, memory, shape))
        });
    }
    cases.add("pitched_memory_holds_its_rows", |t| {
        t.needs(UR_DEVICE_INFO_BINDLESS_IMAGES_2D_USM_SUPPORT_EXP)?;
        let (mut start, mut pitch) = (null_mut(), 0);
        urUSMPitchedAllocExp(*t.context, *t.device, null(), null_mut(), 100, 7, 4, &mut start, &mut pitch).ok()?;
        let memory = t.adopt(Kind::Device, start, pitch * 7)?;
        ensure!(pitch >= 100, "the pitch for rows of 100 bytes is {pitch}")?;
        memory.write(&noise(pitch * 7, 1))?;
        memory.holds(&noise(pitch * 7, 1))
    });
    cases.add("a_mipmap_level_is_half_the_size", |t| {
        t.needs(UR_DEVICE_INFO_MIPMAP_LEVEL_REFERENCE_SUPPORT_EXP)?;
        let shape =
            ur_image_desc_t { arraySize: 1, numMipLevel: 2, ..image::description(UR_MEM_TYPE_IMAGE2D, [16, 8, 0]) };
        let (mut mipmap, mut level) = (0, 0);
        urBindlessImagesImageAllocateExp(*t.context, *t.device, &FORMAT, &shape, &mut mipmap).ok()?;
        urBindlessImagesMipmapGetLevelExp(*t.context, *t.device, mipmap, 1, &mut level).ok()?;
        round_trip(t, level, &ur_image_desc_t { width: 8, height: 4, numMipLevel: 1, ..shape }, [8, 4, 1])?;
        urBindlessImagesMipmapFreeExp(*t.context, *t.device, mipmap).ok()
    });
}

fn handles(t: &Session, memory: usize, shape: &ur_image_desc_t) -> Checked {
    let (context, device, mut handle) = (*t.context, *t.device, 0);
    let claims = |query: fn(_, _, _, _, _, _) -> Call| {
        let mut supported = 0u8;
        query(
            context,
            device,
            std::ptr::from_ref(shape),
            std::ptr::from_ref(&FORMAT),
            UR_EXP_IMAGE_MEM_TYPE_OPAQUE_HANDLE,
            &raw mut supported,
        )
        .ok()
        .map(|()| supported != 0)
    };
    ensure!(
        claims(urBindlessImagesGetImageMemoryHandleTypeSupportExp)?,
        "it allocated an image that it does not claim"
    )?;
    if claims(urBindlessImagesGetImageUnsampledHandleSupportExp)? {
        urBindlessImagesUnsampledImageCreateExp(context, device, memory, &FORMAT, shape, &mut handle).ok()?;
        urBindlessImagesUnsampledImageHandleDestroyExp(context, device, handle).ok()?;
    }
    if claims(urBindlessImagesGetImageSampledHandleSupportExp)? {
        let sampling = image::sampling(UR_SAMPLER_ADDRESSING_MODE_CLAMP, UR_SAMPLER_FILTER_MODE_NEAREST);
        urBindlessImagesSampledImageCreateExp(context, device, memory, &FORMAT, shape, &sampling, &mut handle).ok()?;
        urBindlessImagesSampledImageHandleDestroyExp(context, device, handle).ok()?;
    }
    Ok(())
}
