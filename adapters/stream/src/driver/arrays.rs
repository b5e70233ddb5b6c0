//! The calls on arrays, which hold textures, and on the objects through which kernels use them.
//!
//! CUDA's structures and numbers are HIP's too, except where a function takes the difference as a parameter.
#![allow(unsafe_code)]

use std::mem::offset_of;

use urox_core::Result;
use urox_core::backend::{Memory, MemoryKind, Pitches};

use super::calls::call;
use super::{Bound, Handle, Runtime};

macro_rules! numbers {
    ($($name:ident = $value:literal, $cuda:literal, $hip:literal;)*) => {
        $(pub const $name: u32 = $value;)*

        /// Each number with CUDA's name for it and HIP's, if HIP has one. Tests compare them with the headers.
        pub const NUMBERS: &[(u32, &str, &str)] = &[$(($name, $cuda, $hip)),*];
    };
}

numbers! {
    UNSIGNED_8 = 0x01, "CU_AD_FORMAT_UNSIGNED_INT8", "HIP_AD_FORMAT_UNSIGNED_INT8";
    UNSIGNED_16 = 0x02, "CU_AD_FORMAT_UNSIGNED_INT16", "HIP_AD_FORMAT_UNSIGNED_INT16";
    UNSIGNED_32 = 0x03, "CU_AD_FORMAT_UNSIGNED_INT32", "HIP_AD_FORMAT_UNSIGNED_INT32";
    SIGNED_8 = 0x08, "CU_AD_FORMAT_SIGNED_INT8", "HIP_AD_FORMAT_SIGNED_INT8";
    SIGNED_16 = 0x09, "CU_AD_FORMAT_SIGNED_INT16", "HIP_AD_FORMAT_SIGNED_INT16";
    SIGNED_32 = 0x0a, "CU_AD_FORMAT_SIGNED_INT32", "HIP_AD_FORMAT_SIGNED_INT32";
    HALF = 0x10, "CU_AD_FORMAT_HALF", "HIP_AD_FORMAT_HALF";
    FLOAT = 0x20, "CU_AD_FORMAT_FLOAT", "HIP_AD_FORMAT_FLOAT";
    LAYERED = 0x01, "CUDA_ARRAY3D_LAYERED", "hipArrayLayered";
    WRITABLE = 0x02, "CUDA_ARRAY3D_SURFACE_LDST", "hipArraySurfaceLoadStore";
    CUBEMAP = 0x04, "CUDA_ARRAY3D_CUBEMAP", "hipArrayCubemap";
    GATHER = 0x08, "CUDA_ARRAY3D_TEXTURE_GATHER", "hipArrayTextureGather";
    ARRAY = 0, "CU_RESOURCE_TYPE_ARRAY", "HIP_RESOURCE_TYPE_ARRAY";
    MIPMAP = 1, "CU_RESOURCE_TYPE_MIPMAPPED_ARRAY", "HIP_RESOURCE_TYPE_MIPMAPPED_ARRAY";
    LINEAR = 2, "CU_RESOURCE_TYPE_LINEAR", "HIP_RESOURCE_TYPE_LINEAR";
    PITCHED = 3, "CU_RESOURCE_TYPE_PITCH2D", "HIP_RESOURCE_TYPE_PITCH2D";
    WRAP = 0, "CU_TR_ADDRESS_MODE_WRAP", "HIP_TR_ADDRESS_MODE_WRAP";
    CLAMP = 1, "CU_TR_ADDRESS_MODE_CLAMP", "HIP_TR_ADDRESS_MODE_CLAMP";
    MIRROR = 2, "CU_TR_ADDRESS_MODE_MIRROR", "HIP_TR_ADDRESS_MODE_MIRROR";
    BORDER = 3, "CU_TR_ADDRESS_MODE_BORDER", "HIP_TR_ADDRESS_MODE_BORDER";
    NEAREST = 0, "CU_TR_FILTER_MODE_POINT", "HIP_TR_FILTER_MODE_POINT";
    INTERPOLATED = 1, "CU_TR_FILTER_MODE_LINEAR", "HIP_TR_FILTER_MODE_LINEAR";
    READS_INTEGERS = 0x01, "CU_TRSF_READ_AS_INTEGER", "HIP_TRSF_READ_AS_INTEGER";
    NORMALIZED = 0x02, "CU_TRSF_NORMALIZED_COORDINATES", "HIP_TRSF_NORMALIZED_COORDINATES";
    SEAMLESS = 0x40, "CU_TRSF_SEAMLESS_CUBEMAP", "";
}

/// `CUDA_ARRAY3D_DESCRIPTOR`.
#[repr(C)]
pub struct ArrayShape {
    pub size: [usize; 3],
    pub format: u32,
    pub channels: u32,
    pub flags: u32,
}

/// `CUDA_RESOURCE_DESC`. Each member of its union is a prefix of these fields, and the rest must be zero.
#[repr(C)]
#[derive(Default)]
pub struct Resource {
    pub kind: u32,
    /// An array, a mipmap or an address.
    pub source: usize,
    pub format: u32,
    pub channels: u32,
    /// In pixels, or for [`LINEAR`] in bytes.
    pub width: usize,
    pub height: usize,
    pub pitch: usize,
    pub unused: [u32; 22],
    pub flags: u32,
}

/// `CUDA_TEXTURE_DESC`.
#[repr(C)]
#[derive(Default)]
pub struct Filtering {
    pub addressing: [u32; 3],
    pub filter: u32,
    pub flags: u32,
    pub anisotropy: u32,
    pub level_filter: u32,
    pub level_bias: f32,
    pub levels: [f32; 2],
    pub border: [f32; 4],
    pub unused: [u32; 12],
}

/// Structures without their `CUDA_` or `HIP_`, with a field and its offset here. Tests compare them with the headers.
pub const LAYOUTS: &[(&str, &str, usize)] = &[
    ("ARRAY3D_DESCRIPTOR", "Format", offset_of!(ArrayShape, format)),
    ("ARRAY3D_DESCRIPTOR", "NumChannels", offset_of!(ArrayShape, channels)),
    ("ARRAY3D_DESCRIPTOR", "Flags", offset_of!(ArrayShape, flags)),
    ("RESOURCE_DESC", "res.array.hArray", offset_of!(Resource, source)),
    ("RESOURCE_DESC", "res.linear.sizeInBytes", offset_of!(Resource, width)),
    ("RESOURCE_DESC", "res.pitch2D.format", offset_of!(Resource, format)),
    ("RESOURCE_DESC", "res.pitch2D.numChannels", offset_of!(Resource, channels)),
    ("RESOURCE_DESC", "res.pitch2D.height", offset_of!(Resource, height)),
    ("RESOURCE_DESC", "res.pitch2D.pitchInBytes", offset_of!(Resource, pitch)),
    ("RESOURCE_DESC", "flags", offset_of!(Resource, flags)),
    ("TEXTURE_DESC", "filterMode", offset_of!(Filtering, filter)),
    ("TEXTURE_DESC", "flags", offset_of!(Filtering, flags)),
    ("TEXTURE_DESC", "maxAnisotropy", offset_of!(Filtering, anisotropy)),
    ("TEXTURE_DESC", "mipmapFilterMode", offset_of!(Filtering, level_filter)),
    ("TEXTURE_DESC", "minMipmapLevelClamp", offset_of!(Filtering, levels)),
    ("TEXTURE_DESC", "reserved", offset_of!(Filtering, unused)),
];

#[derive(Clone, Copy)]
pub enum ArrayEnd {
    /// From this byte of this row of this slice.
    Array(Handle, [usize; 3]),
    /// The slice pitch is a multiple of the row pitch. A kind of `None` is ordinary memory.
    Memory(Memory, Pitches),
}

pub struct ArrayCopy {
    pub to: ArrayEnd,
    pub from: ArrayEnd,
    /// Bytes in a row, rows and slices.
    pub size: [usize; 3],
}

/// One end of a `CUDA_MEMCPY3D`, whose `Gap` is a word that `HIP_MEMCPY3D` lacks.
#[repr(C)]
#[derive(Default)]
pub struct End3d<Gap> {
    pub origin: [usize; 3],
    pub level: usize,
    pub memory_type: u32,
    pub host: usize,
    pub address: usize,
    pub array: Handle,
    pub gap: Gap,
    pub pitch: usize,
    pub rows: usize,
}

#[repr(C)]
pub struct Memcpy3d<Gap> {
    pub from: End3d<Gap>,
    pub to: End3d<Gap>,
    pub size: [usize; 3],
}

/// A driver's numbers for the kinds of end that a copy has.
pub struct MemoryTypes {
    pub host: u32,
    pub device: u32,
    pub array: u32,
    /// For memory that Urox did not allocate.
    pub unknown: u32,
}

impl<D: Runtime> Bound<D> {
    /// For [`super::Transfers::copy_3d`].
    pub fn copy_3d<Gap: Default>(&self, copy: &ArrayCopy, types: MemoryTypes, stream: Handle) -> Result<()> {
        let end = |end| match end {
            ArrayEnd::Array(array, origin) => End3d { memory_type: types.array, array, origin, ..End3d::default() },
            ArrayEnd::Memory(Memory { pointer, kind }, Pitches { row: pitch, slice }) => {
                let (at, rows) = (pointer.address(), slice / pitch);
                let memory_type = match kind {
                    None => types.unknown,
                    Some(MemoryKind::Host) => types.host,
                    Some(_) => types.device,
                };
                let (host, address) = if memory_type == types.host { (at, 0) } else { (0, at) };
                End3d { memory_type, host, address, pitch, rows, ..End3d::default() }
            }
        };
        let copy = Memcpy3d::<Gap> { from: end(copy.from), to: end(copy.to), size: copy.size };
        call!(self.Memcpy3DAsync.ok_or_else((&raw const copy).cast(), stream))
    }

    pub(crate) fn create_array(&self, shape: &ArrayShape, levels: u32) -> Result<Handle> {
        match levels {
            1 => call!(self.Array3DCreate.ok_or_else(&mut array, shape) -> array),
            _ => call!(self.MipmappedArrayCreate.ok_or_else(&mut mipmap, shape, levels) -> mipmap),
        }
    }

    pub(crate) fn destroy_array(&self, array: Handle, levels: u32) -> Result<()> {
        match levels {
            1 => call!(self.ArrayDestroy.ok_or_else(array)),
            _ => call!(self.MipmappedArrayDestroy.ok_or_else(array)),
        }
    }

    pub(crate) fn mipmap_level(&self, mipmap: Handle, level: u32) -> Result<Handle> {
        call!(self.MipmappedArrayGetLevel.ok_or_else(&mut array, mipmap, level) -> array)
    }

    /// A texture object or, without `filtering`, a surface object.
    pub(crate) fn create_view(&self, resource: &Resource, filtering: Option<&Filtering>) -> Result<Handle> {
        match filtering {
            Some(filtering) => call!(self.TexObjectCreate.ok_or_else(&mut view, resource, filtering, 0) -> view),
            None => call!(self.SurfObjectCreate.ok_or_else(&mut view, resource) -> view),
        }
    }

    pub(crate) fn destroy_view(&self, view: Handle, is_sampled: bool) -> Result<()> {
        match is_sampled {
            true => call!(self.TexObjectDestroy.ok_or_else(view)),
            false => call!(self.SurfObjectDestroy.ok_or_else(view)),
        }
    }
}
