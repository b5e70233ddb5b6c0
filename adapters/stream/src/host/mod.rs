//! The host process, as far as it matters here. Nothing in this layer knows of a GPU.

pub mod device_waits;
pub mod sync;
pub mod workers;
