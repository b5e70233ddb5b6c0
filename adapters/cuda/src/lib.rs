//! The adapter for NVIDIA GPUs: what `urox-stream` needs to know about the CUDA driver.

mod cluster;
mod constants;
mod device;
mod driver;
mod errors;
mod graph;
mod jit;
mod launch_config;
mod node_parameters;
mod sensors;
mod textures;
mod toolchain;

urox_core::export_adapter!(urox_stream::Streams<crate::driver::Cuda>);
