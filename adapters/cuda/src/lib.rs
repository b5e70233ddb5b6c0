//! The adapter for NVIDIA GPUs: what `urox-stream` needs to know about the CUDA driver.
//!
//! Types and constants are cudarc's. The calls go through a table of our own, and return integers: cudarc panics on a
//! missing symbol, and a result that a newer driver adds would be undefined behaviour in its enum.

mod cluster;
mod device;
mod driver;
mod errors;
mod excerpt;
mod forms;
mod graph;
mod jit;
mod overlap;
mod printf;
mod sensors;
mod textures;
mod toolchain;

urox_core::export_adapter!(urox_stream::Streams<crate::driver::Cuda>);
