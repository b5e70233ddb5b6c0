//! A Level Zero driver for tests. The real loader takes it through `ZE_ENABLE_ALT_DRIVERS`.
//!
//! It poses as a discrete GPU, runs kernels on an OpenCL CPU device, and complains on stderr where a caller breaks a
//! rule of the specification that hardware would punish silently. Null pointers and enumeration ranges are left to the
//! loader's validation layer. `README.md` lists the settings.

// The whole crate is a C boundary. Each `unsafe fn ze*` has the contract that the specification gives that name.
#![allow(unsafe_code, unsafe_op_in_unsafe_fn, non_snake_case, clippy::too_many_arguments)]

mod append;
mod clock;
mod device;
mod engine;
mod entry;
mod event;
mod kernel;
mod list;
mod mapping;
mod memory;
mod module;
mod objects;
mod opencl;
mod settings;
mod spirv;
mod sweep;
#[cfg(test)]
mod tests;
mod texture;
