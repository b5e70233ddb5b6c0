//! What NVIDIA's GPUs can do with textures.

use cudarc::driver::sys::CUdevice_attribute::{self, *};
use urox_core::backend::TextureSupport;
use urox_core::{Result, settings};
use urox_stream::Gpu;

use crate::driver::Cuda;

/// From the technical specifications in the CUDA programming guide, and the range of `maxAnisotropy` in `cuda.h`.
const TEXTURES_PER_KERNEL: u32 = 128;
const SURFACES_PER_KERNEL: u32 = 32;
const MAX_ANISOTROPY: u32 = 16;

pub fn support(gpu: &Gpu<Cuda>) -> Result<TextureSupport> {
    let read =
        |attribute: CUdevice_attribute| gpu.api.raw_attribute(gpu.device, attribute as i32).map(|value| value as usize);
    // The limits for sampling and for writing, which differ little beyond one dimension.
    let both = |texture, surface| read(texture).and_then(|most| Ok(most.min(read(surface)?)));
    let solid = [
        both(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH, CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_WIDTH)?,
        both(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_HEIGHT, CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_HEIGHT)?,
        both(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH, CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_DEPTH)?,
    ];
    let flat = [
        both(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_WIDTH, CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_WIDTH)?,
        both(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_HEIGHT, CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_HEIGHT)?,
        1,
    ];
    let rows = [
        both(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LAYERED_WIDTH, CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_LAYERED_WIDTH)?,
        1,
        both(
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LAYERED_LAYERS,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_LAYERED_LAYERS,
        )?,
    ];
    let sheets = [
        both(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_WIDTH, CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_WIDTH)?,
        both(
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_HEIGHT,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_HEIGHT,
        )?,
        both(
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_LAYERS,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_LAYERS,
        )?,
    ];
    let face =
        both(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_WIDTH, CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_WIDTH)?;
    let line = |width| read(width).map(|width| [width, 1, 1]);
    let sheet = |width, height| read(width).and_then(|width| Ok([width, read(height)?, 1]));
    let writable_width =
        both(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH, CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_WIDTH)?;
    Ok(TextureSupport {
        // Image accessors work here for only some formats, so as with upstream's adapter they are claimed only on request.
        bound: settings::CUDA_IMAGE_ACCESSORS.get() == Some(true),
        arguments: [TEXTURES_PER_KERNEL, SURFACES_PER_KERNEL, SURFACES_PER_KERNEL],
        samplers: TEXTURES_PER_KERNEL,
        bindless: true,
        plain: [line(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH)?, flat, solid],
        layered: [rows, sheets],
        mipmapped: [
            line(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_MIPMAPPED_WIDTH)?,
            sheet(
                CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_MIPMAPPED_WIDTH,
                CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_MIPMAPPED_HEIGHT,
            )?,
            solid,
        ],
        cubemap: [face, face, 6],
        gather: sheet(
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_GATHER_WIDTH,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_GATHER_HEIGHT,
        )?,
        linear: [
            line(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH)?,
            sheet(
                CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH,
                CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT,
            )?,
        ],
        writable_width,
        buffer_width: writable_width,
        max_pitch: read(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH)?,
        pitch_alignment: read(CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT)?,
        start_alignment: read(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT)?,
        anisotropy: MAX_ANISOTROPY,
        fetches_sampled: true,
        addresses_each_axis: true,
    })
}
