//! A GPU in software, for testing adapters on machines that have none. See the README beside this crate.
//!
//! [`api`] has the shape of the CUDA driver API, which HIP follows too. The libraries in the neighbouring folders
//! export it under each vendor's names.

pub mod api;
mod array;
pub mod calls;
pub mod config;
pub mod error;
pub mod image;
pub mod inspect;

mod capture;
mod clock;
mod context;
mod driver;
mod graph;
mod handles;
mod launch;
mod mapping;
mod memory;
mod module;
mod pool;
mod ptx;
mod region;
mod stream;
mod sweep;
mod transfer;
