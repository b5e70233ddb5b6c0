//! A texture's kind, format and size.

use std::fmt;

use urox_abi::*;

use crate::info::ImageQuery;
use crate::{Answered, Error, Result, ensure};

#[derive(Clone, Copy)]
pub struct TextureShape {
    pub kind: ur_mem_type_t,
    pub format: ur_image_format_t,
    /// Pixels in a row, rows, and slices, layers or faces. None is zero.
    pub size: [usize; 3],
    /// More than one makes it a mipmap.
    pub levels: u32,
}

/// The bytes from one row of pixels to the next, and from one slice to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pitches {
    pub row: usize,
    pub slice: usize,
}

impl Pitches {
    /// Checks the pitches of `rows` rows of `width` bytes. One of zero means tightly packed.
    pub(crate) fn new(row: usize, slice: usize, width: usize, rows: usize) -> Result<Self> {
        let row = if row == 0 { width } else { row };
        let least = row.saturating_mul(rows);
        let slice = if slice == 0 { least } else { slice };
        ensure!(
            row >= width && slice >= least,
            UR_RESULT_ERROR_INVALID_SIZE,
            "pitches of {row} and {slice} bytes do not hold {rows} rows of {width} bytes; pitches count bytes"
        );
        Ok(Self { row, slice })
    }

    /// The offset of byte `x` in row `y` of slice `z`. One that overflows is past any allocation.
    pub fn offset(self, [x, y, z]: [usize; 3]) -> usize {
        x.saturating_add(y.saturating_mul(self.row)).saturating_add(z.saturating_mul(self.slice))
    }
}

impl TextureShape {
    /// Reads only the sizes that the kind has, since callers put zero, one or anything in the others.
    pub(crate) fn new(format: &ur_image_format_t, description: &ur_image_desc_t) -> Result<Self> {
        let &ur_image_desc_t { r#type: kind, width, height, depth, arraySize: layers, .. } = description;
        let code = UR_RESULT_ERROR_INVALID_IMAGE_FORMAT_DESCRIPTOR;
        let size = match kind {
            UR_MEM_TYPE_IMAGE1D => [width, 1, 1],
            UR_MEM_TYPE_IMAGE2D | UR_MEM_TYPE_IMAGE_GATHER_EXP => [width, height, 1],
            UR_MEM_TYPE_IMAGE3D => [width, height, depth],
            UR_MEM_TYPE_IMAGE1D_ARRAY => [width, 1, layers],
            UR_MEM_TYPE_IMAGE2D_ARRAY => [width, height, layers],
            UR_MEM_TYPE_IMAGE_CUBEMAP_EXP => [width, height, 6],
            _ => return Err(Error::new(code, format!("{kind:?} is no kind of image"))),
        };
        let shape = Self { kind, format: *format, size, levels: description.numMipLevel.max(1) };
        pixel_bytes(format)?;
        let code = UR_RESULT_ERROR_INVALID_IMAGE_SIZE;
        ensure!(!size.contains(&0), code, "{shape} is empty");
        ensure!(kind != UR_MEM_TYPE_IMAGE_CUBEMAP_EXP || width == height, code, "the faces of {shape} are not square");
        Ok(shape)
    }

    /// How many coordinates a pixel has within its layer or face.
    pub fn dimensions(&self) -> usize {
        match self.kind {
            UR_MEM_TYPE_IMAGE1D | UR_MEM_TYPE_IMAGE1D_ARRAY => 1,
            UR_MEM_TYPE_IMAGE3D => 3,
            _ => 2,
        }
    }

    pub fn is_layered(&self) -> bool {
        [UR_MEM_TYPE_IMAGE1D_ARRAY, UR_MEM_TYPE_IMAGE2D_ARRAY].contains(&self.kind)
    }

    /// The size as CUDA gives it: zero for what the kind lacks, and layers or faces as the depth.
    pub fn stated_size(&self) -> [usize; 3] {
        let [width, height, depth] = self.size;
        let is_flat = self.dimensions() < 3 && !self.is_layered() && self.kind != UR_MEM_TYPE_IMAGE_CUBEMAP_EXP;
        [width, if self.dimensions() > 1 { height } else { 0 }, if is_flat { 0 } else { depth }]
    }

    /// To or from the coordinates of OpenCL, Level Zero and `urEnqueueMemImage*`, where a layer follows the last axis.
    pub fn with_layer_after_axes(&self, [x, y, z]: [usize; 3]) -> [usize; 3] {
        if self.kind == UR_MEM_TYPE_IMAGE1D_ARRAY { [x, z, y] } else { [x, y, z] }
    }

    pub fn channels(&self) -> usize {
        channels(self.format.channelOrder)
    }

    pub fn pixel_bytes(&self) -> usize {
        pixel_bytes(&self.format).unwrap_or(0)
    }

    pub(crate) fn packed(&self) -> Pitches {
        let row = self.size[0] * self.pixel_bytes();
        Pitches { row, slice: row * self.size[1] }
    }

    /// The pitches of host memory that holds `size` pixels of this texture.
    pub(crate) fn pitches(&self, row: usize, slice: usize, size: [usize; 3]) -> Result<Pitches> {
        let slice = if self.stated_size()[2] == 0 { 0 } else { slice };
        Pitches::new(row, slice, size[0].saturating_mul(self.pixel_bytes()), size[1])
    }

    pub(crate) fn bytes(&self) -> usize {
        self.packed().slice * self.size[2]
    }

    pub(crate) fn level(&self, level: u32) -> Self {
        Self { size: self.size.map(|pixels| (pixels >> level).max(1)), levels: 1, ..*self }
    }

    /// Where a bindless texture answers as CUDA does, one that is a memory object answers as OpenCL does.
    pub(crate) fn answer(&self, query: ImageQuery, is_bindless: bool) -> Result<Answered> {
        let [width, height, depth] = self.stated_size();
        match query {
            ImageQuery::Format(reply) => reply.send(self.format),
            ImageQuery::ElementSize(reply) => reply.send(self.pixel_bytes()),
            ImageQuery::RowPitch(reply) => reply.send(self.packed().row),
            ImageQuery::SlicePitch(reply) => reply.send(if depth == 0 { 0 } else { self.packed().slice }),
            ImageQuery::Width(reply) => reply.send(width),
            ImageQuery::Height(reply) => reply.send(height),
            ImageQuery::Depth(reply) => reply.send(if is_bindless || !self.is_layered() { depth } else { 0 }),
            ImageQuery::ArraySize(reply) => reply.send(if self.is_layered() { depth } else { 0 }),
            ImageQuery::NumMipLevels(reply) => reply.send(if is_bindless { self.levels } else { 0 }),
            ImageQuery::NumSamples(reply) => reply.send(0),
        }
    }
}

impl fmt::Display for TextureShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            _ if self.levels > 1 => "a mipmap",
            _ if self.is_layered() => "an image array",
            UR_MEM_TYPE_IMAGE_CUBEMAP_EXP => "a cubemap",
            UR_MEM_TYPE_IMAGE_GATHER_EXP => "a gather image",
            _ => "an image",
        };
        write!(f, "{kind} of {:?} pixels", self.size)
    }
}

/// An `x` in an order is not stored.
fn channels(order: ur_image_channel_order_t) -> usize {
    match order {
        UR_IMAGE_CHANNEL_ORDER_A
        | UR_IMAGE_CHANNEL_ORDER_R
        | UR_IMAGE_CHANNEL_ORDER_RX
        | UR_IMAGE_CHANNEL_ORDER_INTENSITY
        | UR_IMAGE_CHANNEL_ORDER_LUMINANCE => 1,
        UR_IMAGE_CHANNEL_ORDER_RG | UR_IMAGE_CHANNEL_ORDER_RA | UR_IMAGE_CHANNEL_ORDER_RGX => 2,
        UR_IMAGE_CHANNEL_ORDER_RGB | UR_IMAGE_CHANNEL_ORDER_RGBX => 3,
        _ => 4,
    }
}

pub(crate) fn pixel_bytes(&ur_image_format_t { channelOrder, channelType }: &ur_image_format_t) -> Result<usize> {
    ensure!(
        channelOrder.is_known() && channelType.is_known(),
        UR_RESULT_ERROR_INVALID_IMAGE_FORMAT_DESCRIPTOR,
        "ur_api.h defines no format of {channelOrder:?} and {channelType:?}"
    );
    let channel = match channelType {
        UR_IMAGE_CHANNEL_TYPE_UNORM_SHORT_565 | UR_IMAGE_CHANNEL_TYPE_UNORM_SHORT_555 => return Ok(2),
        UR_IMAGE_CHANNEL_TYPE_INT_101010 => return Ok(4),
        UR_IMAGE_CHANNEL_TYPE_SNORM_INT8
        | UR_IMAGE_CHANNEL_TYPE_UNORM_INT8
        | UR_IMAGE_CHANNEL_TYPE_SIGNED_INT8
        | UR_IMAGE_CHANNEL_TYPE_UNSIGNED_INT8 => 1,
        UR_IMAGE_CHANNEL_TYPE_SIGNED_INT32 | UR_IMAGE_CHANNEL_TYPE_UNSIGNED_INT32 | UR_IMAGE_CHANNEL_TYPE_FLOAT => 4,
        _ => 2,
    };
    Ok(channel * channels(channelOrder))
}
