//! The arguments of calls on textures that the generated entry points cannot convert by their type alone.

use std::ffi::c_void;

use urox_abi::*;

use super::{Chained, FromC, Link};
use crate::backend::Sampling;
use crate::base::error::ensure_known;
use crate::info::{ImageQuery, Sink};
use crate::objects::{AnyMem, TextureMem};
use crate::{Error, Object, Result, WithBuffers};

impl<B: WithBuffers> FromC<ur_mem_handle_t> for AnyMem<'_, B> {
    #[inline]
    unsafe fn from_c(raw: ur_mem_handle_t, name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            match Object::<TextureMem<B>>::is_kind_of(raw) {
                true => Object::from_handle(raw, name).map(Self::Texture),
                false => Object::from_handle(raw, name).map(Self::Buffer),
            }
        }
    }
}

impl<B: WithBuffers> FromC<ur_mem_handle_t> for Option<AnyMem<'_, B>> {
    #[inline]
    unsafe fn from_c(raw: ur_mem_handle_t, name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise.
        (!raw.is_null()).then(|| unsafe { AnyMem::from_c(raw, name) }).transpose()
    }
}

/// An input that `ur_api.h` does not mark as constant.
pub struct CopyRegion(pub ur_exp_image_copy_region_t);

impl FromC<*mut ur_exp_image_copy_region_t> for CopyRegion {
    unsafe fn from_c(raw: *mut ur_exp_image_copy_region_t, name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { raw.as_ref() }.map(|region| Self(*region)).ok_or_else(|| Error::null_pointer(name))
    }
}

impl ImageQuery {
    /// For the one query that is not told the size of its buffer.
    ///
    /// # Safety
    /// `value` is null or has room for the answer, and `size` is null or writable.
    pub(crate) unsafe fn without_size(id: ur_image_info_t, value: *mut c_void, size: *mut usize) -> Result<Self> {
        // SAFETY: the caller's promise.
        Self::new(id, unsafe { Sink::new(if value.is_null() { 0 } else { usize::MAX }, value, size) })
    }
}

impl FromC<*const ur_sampler_desc_t> for Sampling {
    unsafe fn from_c(raw: *const ur_sampler_desc_t, name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise.
        let chain = unsafe { Chained::from_c(raw, name) }?;
        let given = chain.head().ok_or_else(|| Error::null_pointer(name))?;
        let (normalized, filter) = (given.normalizedCoords, given.filterMode);
        let mut sampling = Self { normalized, addressing: [given.addressingMode; 3], filter, ..Self::default() };
        chain.for_each_link(|link| {
            match link {
                Link::Addressing(modes) => sampling.addressing = modes.addrModes,
                Link::Mipmap(mip) => {
                    sampling.levels = [mip.minMipmapLevelClamp, mip.maxMipmapLevelClamp];
                    (sampling.level_filter, sampling.anisotropy) = (mip.mipFilterMode, mip.maxAnisotropy);
                }
                Link::Cubemap(cubemap) => {
                    sampling.seamless = cubemap.cubemapFilterMode == UR_EXP_SAMPLER_CUBEMAP_FILTER_MODE_SEAMLESS;
                }
                _ => {}
            }
            Ok(())
        })?;
        for mode in sampling.addressing {
            ensure_known!(mode, "a sampler's addressing mode");
        }
        for mode in [filter, sampling.level_filter] {
            ensure_known!(mode, "a sampler's filter mode");
        }
        Ok(sampling)
    }
}
