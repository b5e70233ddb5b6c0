//! How a texture is sampled.

use urox_abi::*;

#[derive(Clone, Copy, Debug, Default)]
pub struct Sampling {
    pub normalized: bool,
    /// For each axis.
    pub addressing: [ur_sampler_addressing_mode_t; 3],
    pub filter: ur_sampler_filter_mode_t,
    /// Between the levels of a mipmap.
    pub level_filter: ur_sampler_filter_mode_t,
    /// The least and the greatest level to sample.
    pub levels: [f32; 2],
    pub anisotropy: f32,
    /// Whether filtering reaches across the edges of a cubemap's faces.
    pub seamless: bool,
}
