//! Images that are memory objects: layers, pitches, bounds, and how long and where they live.

use super::image::{FORMAT, ORIGIN, counting_image, description, holds, plain, region};
use super::lifetime::counts_references;
use super::prelude::*;
use super::two_devices;

const SIZE: [usize; 3] = [16, 8, 1];
const COPIES_HOST: ur_mem_flags_t = UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER;

fn create(t: &Scope, shape: &ur_image_desc_t, pixels: &mut [u32]) -> Checked<Buffer> {
    t.needs(UR_DEVICE_INFO_IMAGE_SUPPORT)?;
    Buffer::create(|out| urMemImageCreate(*t.context, COPIES_HOST, &FORMAT, shape, pixels.as_mut_ptr().cast(), out))
}

fn read(
    queue: &Queue,
    image: &Buffer,
    [x, y, z]: [u64; 3],
    size: [usize; 3],
    pitches: [usize; 2],
    to: &mut [u32],
) -> Call {
    let (origin, [row, slice], to) = (ur_rect_offset_t { x, y, z }, pitches, to.as_mut_ptr().cast());
    urEnqueueMemImageRead(**queue, **image, true, origin, region(size), row, slice, to, 0, null(), null_mut())
}

fn copy(queue: &Queue, from: &Buffer, to: &Buffer, origin: ur_rect_offset_t, size: [usize; 3]) -> Call {
    urEnqueueMemImageCopy(**queue, **from, **to, ORIGIN, origin, region(size), 0, null(), null_mut())
}

pub fn cases(cases: &mut Group) {
    // The layer is the coordinate after an image's own.
    for (name, kind, height, origin, size) in [
        ("1d", UR_MEM_TYPE_IMAGE1D_ARRAY, 1, [0, 1, 0], [4, 2, 1]),
        ("2d", UR_MEM_TYPE_IMAGE2D_ARRAY, 2, [0, 0, 1], [4, 2, 2]),
    ] {
        cases.add(format_args!("{name}_array/gives_its_later_layers"), move |t| {
            t.needs(UR_DEVICE_INFO_IMAGE_SUPPORT)?;
            require(t.device.get::<usize>(UR_DEVICE_INFO_IMAGE_MAX_ARRAY_SIZE)? > 0, "the device has no image arrays")?;
            let shape = ur_image_desc_t { arraySize: 3, ..description(kind, [4, height, 1]) };
            let (image, mut found) = (create(t, &shape, &mut counting(0, 12 * height))?, vec![0; 8 * height]);
            image.has(UR_IMAGE_INFO_ARRAY_SIZE, 3usize)?;
            read(&t.queue()?, &image, origin, size, [0; 2], &mut found).ok()?;
            same("pixels", &found, &counting(4 * height as u32, 8 * height))
        });
    }
    cases.add("starts_from_rows_with_gaps", |t| {
        let shape = ur_image_desc_t { rowPitch: 12, slicePitch: 36, ..description(UR_MEM_TYPE_IMAGE3D, [2; 3]) };
        holds(&t.queue()?, &create(t, &shape, &mut counting(0, 18))?, [2; 3], &[0, 1, 3, 4, 9, 10, 12, 13])
    });
    cases.add("is_read_into_slices_that_are_not_whole_rows", |t| {
        let (image, mut found) = (counting_image(t, UR_MEM_TYPE_IMAGE3D, [2; 3], 1)?, [0; 14]);
        read(&t.queue()?, &image, [0; 3], [2; 3], [12, 28], &mut found).ok()?;
        same("pixels and gaps", &found, &[1, 2, 0, 3, 4, 0, 0, 5, 6, 0, 7, 8, 0, 0])
    });
    cases.add("counts_references", |t| counts_references(&plain(t)?, UR_MEM_INFO_REFERENCE_COUNT));
    cases.add("outlives_its_release_while_a_copy_is_pending", |t| {
        let (source, target, queue) = (counting_image(t, UR_MEM_TYPE_IMAGE2D, SIZE, 7)?, plain(t)?, t.queue()?);
        let mut hold = t.hold(&queue)?;
        copy(&queue, &source, &target, ORIGIN, SIZE).ok()?;
        drop(source);
        hold.release();
        holds(&queue, &target, SIZE, &counting(7, 128))
    });
    cases.add("follows_its_use_between_devices", |t| {
        let ([first, second], shape) = (two_devices::pair(t)?, description(UR_MEM_TYPE_IMAGE2D, SIZE));
        let (source, target) = (create(&first, &shape, &mut counting(7, 128))?, create(&first, &shape, &mut [0; 128])?);
        let (here, there) = (first.queue()?, second.queue()?);
        holds(&here, &target, SIZE, &[0; 128])?;
        copy(&there, &source, &target, ORIGIN, SIZE).ok()?;
        there.finish()?;
        holds(&here, &target, SIZE, &counting(7, 128))
    });
    cases.add("is_wrapped_as_libsycl_wraps_an_opencl_image", |t| {
        let (image, mut native) = (plain(t)?, 0);
        require(t.platform.get::<u32>(UR_PLATFORM_INFO_BACKEND)? == UR_BACKEND_OPENCL.0, "this is not OpenCL")?;
        urMemGetNativeHandle(*image, *t.device, &mut native).optional()?.ok()?;
        let wrapped = Buffer::create(|out| urMemBufferCreateWithNativeHandle(native, *t.context, null(), out))?;
        wrapped.has(UR_IMAGE_INFO_HEIGHT, 8usize)?;
        holds(&t.queue()?, &wrapped, SIZE, &counting(0, 128))
    });
    cases.add("refuses_a_size_over_the_limit", |t| {
        t.needs(UR_DEVICE_INFO_IMAGE_SUPPORT)?;
        let shape =
            description(UR_MEM_TYPE_IMAGE2D, [t.device.get::<usize>(UR_DEVICE_INFO_IMAGE2D_MAX_WIDTH)? + 1, 1, 1]);
        urMemImageCreate(*t.context, UR_MEM_FLAG_READ_WRITE, &FORMAT, &shape, null_mut(), &mut null_mut())
            .gives(UR_RESULT_ERROR_INVALID_IMAGE_SIZE)
    });
    cases.add("refuses_bad_regions", |t| {
        t.urox_only()?;
        let (image, queue, room) = (plain(t)?, t.queue()?, &mut [0; 256]);
        for (origin, size, row_pitch) in [
            ([1, 0, 0], SIZE, 0),
            ([0, 0, 1], SIZE, 0),
            ([u64::MAX, 0, 0], SIZE, 0),
            ([0; 3], [0, 1, 1], 0),
            ([0; 3], SIZE, 16),
        ] {
            read(&queue, &image, origin, size, [row_pitch, 0], room).gives(UR_RESULT_ERROR_INVALID_SIZE)?;
        }
        copy(&queue, &image, &image, ur_rect_offset_t { x: 1, ..ORIGIN }, [2, 1, 1])
            .gives(UR_RESULT_ERROR_OVERLAPPING_REGIONS)
    });
    cases.add("is_not_a_buffer", |t| {
        t.urox_only()?;
        let (image, buffer, queue) = (plain(t)?, t.buffer_of(&[0u32; 128])?, t.queue()?);
        copy(&queue, &buffer, &image, ORIGIN, SIZE).gives(UR_RESULT_ERROR_INVALID_MEM_OBJECT)?;
        urEnqueueMemBufferCopy(*queue, *image, *buffer, 0, 0, 4, 0, null(), null_mut())
            .gives(UR_RESULT_ERROR_INVALID_MEM_OBJECT)
    });
}
