//! The Level Zero adapter. [`ze`] wraps the driver, and the other modules are safe Rust on top of it.

mod clock;
mod context;
mod device;
mod device_info;
mod event;
mod kernel;
mod large_buffers;
mod mapping;
mod platform;
mod program;
mod queue;
mod relay;
mod stream;
mod texture;
mod timing;
mod ze;

use urox_core::abi::*;
use urox_core::backend::Backend;

pub struct LevelZero;

impl urox_core::WithBuffers for LevelZero {
    type Buffer = urox_core::UsmBuffer<Self>;
}

impl Backend for LevelZero {
    const KIND: ur_backend_t = UR_BACKEND_LEVEL_ZERO;

    type Platform = platform::Platform;
    type Device = device::Device;
    type Context = context::Context;
    type Queue = queue::Queue;
    type Event = event::Event;
    type Program = program::Program;
    type Kernel = kernel::Kernel;
    type Texture = texture::Texture;

    fn discover(problems: &mut Vec<String>) -> Vec<(Self::Platform, Vec<Self::Device>)> {
        platform::discover(problems)
    }
}

urox_core::export_adapter!(LevelZero);
