//! What a device can do with textures. Every query and every check of a size reads this one description.

use urox_abi::*;

use super::{Sampling, TextureShape};
use crate::info::DeviceQuery;
use crate::{Answered, Error, Result, ensure};

/// Sizes are the largest [`TextureShape::size`], for one, two and three dimensions. Zeros mean no such kind.
#[derive(Clone, Copy, Debug, Default)]
pub struct TextureSupport {
    /// Whether textures can be kernel arguments.
    pub bound: bool,
    /// How many of those a kernel can read, write, and do both with.
    pub arguments: [u32; 3],
    pub samplers: u32,
    pub bindless: bool,
    pub plain: [[usize; 3]; 3],
    pub layered: [[usize; 3]; 2],
    pub mipmapped: [[usize; 3]; 3],
    pub cubemap: [usize; 3],
    pub gather: [usize; 3],
    /// Views of USM.
    pub linear: [[usize; 3]; 2],
    /// The widest texture of one dimension that kernels can write.
    pub writable_width: usize,
    /// What `UR_DEVICE_INFO_IMAGE_MAX_BUFFER_SIZE` gives.
    pub buffer_width: usize,
    pub max_pitch: usize,
    pub pitch_alignment: usize,
    /// Of the USM behind a view.
    pub start_alignment: usize,
    pub anisotropy: u32,
    /// Whether kernels can fetch a sampled texture's pixels by their integer coordinates.
    pub fetches_sampled: bool,
    pub addresses_each_axis: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Backing {
    Opaque,
    Usm,
}

impl TextureSupport {
    fn largest(&self, shape: &TextureShape, backing: Backing) -> Option<[usize; 3]> {
        let axis = shape.dimensions() - 1;
        let is_plain = [UR_MEM_TYPE_IMAGE1D, UR_MEM_TYPE_IMAGE2D, UR_MEM_TYPE_IMAGE3D].contains(&shape.kind);
        match (backing, shape.levels) {
            (Backing::Usm, 1) if is_plain => self.linear.get(axis).copied(),
            (Backing::Usm, _) => None,
            (_, 1) if is_plain => Some(self.plain[axis]),
            (_, 1) if shape.is_layered() => Some(self.layered[axis]),
            (_, 1) if shape.kind == UR_MEM_TYPE_IMAGE_CUBEMAP_EXP => Some(self.cubemap),
            (_, 1) => Some(self.gather),
            _ => is_plain.then_some(self.mipmapped[axis]),
        }
        .filter(|largest| largest[0] > 0)
    }

    pub(crate) fn check(&self, shape: &TextureShape, backing: Backing) -> Result<()> {
        let largest = self.largest(shape, backing).ok_or_else(|| match backing {
            Backing::Opaque => Error::unsupported(format!("this device cannot have {shape}, at any size")),
            Backing::Usm => Error::unsupported(format!("this device cannot have {shape} in USM; use image memory")),
        })?;
        let code = UR_RESULT_ERROR_INVALID_IMAGE_SIZE;
        let fits = shape.size.iter().zip(largest).all(|(size, most)| *size <= most);
        ensure!(fits, code, "{shape} is over the device's limit of {largest:?}");
        let (levels, most) = (shape.levels, shape.size.iter().max().map_or(0, |longest| longest.ilog2() + 1));
        ensure!(levels <= most, code, "{shape} has at most {most} levels, not {levels}");
        Ok(())
    }

    pub(crate) fn check_writable(&self, shape: &TextureShape) -> Result<()> {
        let code = UR_RESULT_ERROR_INVALID_VALUE;
        ensure!(shape.levels == 1, code, "a mipmap has unsampled handles only for its levels; pass the handle of one");
        let (code, most) = (UR_RESULT_ERROR_INVALID_IMAGE_SIZE, self.writable_width);
        ensure!(self.is_writable(shape), code, "{shape} is wider than the {most} that an unsampled image can be");
        Ok(())
    }

    /// The pitch of a view of USM, where zero means tightly packed.
    pub(crate) fn check_pitch(&self, shape: &TextureShape, pitch: usize) -> Result<usize> {
        let (row, alignment, most) = (shape.packed().row, self.pitch_alignment.max(1), self.max_pitch);
        if shape.dimensions() == 1 {
            return Ok(row);
        }
        let pitch = if pitch == 0 { row } else { pitch };
        ensure!(
            (row..=most).contains(&pitch) && pitch.is_multiple_of(alignment),
            UR_RESULT_ERROR_INVALID_IMAGE_SIZE,
            "the pitch of {shape} must be a multiple of {alignment} from {row} to {most} bytes, and is {pitch}; \
             pitched_alloc_device gives one"
        );
        Ok(pitch)
    }

    /// Leaves only what applies to `shape`: a border along an axis that it lacks, for one, would be filtered in.
    pub(crate) fn fit_sampling(&self, shape: &TextureShape, given: &Sampling) -> Result<Sampling> {
        let mut sampling = *given;
        let (used, unused) = sampling.addressing.split_at_mut(shape.dimensions());
        ensure!(
            self.addresses_each_axis || used.iter().all(|mode| *mode == used[0]),
            UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
            "this device has one addressing mode for all axes; give the sampler only one"
        );
        unused.fill(UR_SAMPLER_ADDRESSING_MODE_CLAMP_TO_EDGE);
        sampling.anisotropy = sampling.anisotropy.min(self.anisotropy as f32);
        sampling.seamless &= shape.kind == UR_MEM_TYPE_IMAGE_CUBEMAP_EXP;
        Ok(sampling)
    }

    pub(crate) fn is_writable(&self, shape: &TextureShape) -> bool {
        shape.kind != UR_MEM_TYPE_IMAGE1D || shape.size[0] <= self.writable_width
    }
}

/// Answers a query about textures, or gives it back without having called `support`.
pub(crate) fn answer_about_textures<'a>(
    query: DeviceQuery,
    support: impl FnOnce() -> Result<&'a TextureSupport>,
) -> std::result::Result<Result<Answered>, DeviceQuery> {
    use DeviceQuery::*;
    macro_rules! table {
        ($it:ident: $($($variant:ident)|+ => $value:expr,)*) => {
            match query {
                $($($variant(reply))|+ => Ok(support().and_then(|$it| reply.send($value))),)*
                other => Err(other),
            }
        };
    }
    let has = |largest: [usize; 3]| largest[0] > 0;
    table! { it:
        ImageSupport => it.bound,
        MaxReadImageArgs => it.arguments[0],
        MaxWriteImageArgs => it.arguments[1],
        MaxReadWriteImageArgs => it.arguments[2],
        MaxSamplers => it.samplers,
        Image2dMaxWidth => it.plain[1][0],
        Image2dMaxHeight => it.plain[1][1],
        Image3dMaxWidth => it.plain[2][0],
        Image3dMaxHeight => it.plain[2][1],
        Image3dMaxDepth => it.plain[2][2],
        ImageMaxBufferSize => it.buffer_width,
        ImageMaxArraySize => it.layered[1][2],
        BindlessImagesSupportExp => it.bindless,
        BindlessImages1dUsmSupportExp => has(it.linear[0]),
        BindlessImages2dUsmSupportExp | BindlessImagesSharedUsmSupportExp | BindlessSample2dUsmSupportExp => {
            has(it.linear[1])
        },
        ImagePitchAlignExp => it.pitch_alignment as u32,
        MaxImageLinearWidthExp => it.linear[1][0],
        MaxImageLinearHeightExp => it.linear[1][1],
        MaxImageLinearPitchExp => it.max_pitch,
        MipmapSupportExp | MipmapLevelReferenceSupportExp => has(it.mipmapped[1]),
        MipmapAnisotropySupportExp => it.anisotropy > 0,
        MipmapMaxAnisotropyExp => it.anisotropy,
        CubemapSupportExp | CubemapSeamlessFilteringSupportExp => has(it.cubemap),
        ImageArraySupportExp => it.bindless && has(it.layered[1]),
        BindlessImagesGatherSupportExp => has(it.gather),
        BindlessUniqueAddressingPerDimSupportExp => it.addresses_each_axis,
        BindlessSampledImageFetch1dUsmSupportExp
        | BindlessSampledImageFetch2dUsmSupportExp
        | BindlessSampledImageFetch2dSupportExp
        | BindlessSampledImageFetch3dSupportExp => it.fetches_sampled,
    }
}
