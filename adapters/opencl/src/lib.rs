//! The OpenCL adapter. `driver` wraps the C calls; the other modules implement `urox-core`'s backend traits on it.

mod arguments;
mod buffer;
mod context;
mod device;
mod device_info;
mod downloads;
mod driver;
mod event;
mod graph;
mod host_commands;
mod interop;
mod kernel;
mod narrow_range;
mod platform;
mod program;
mod queue;
mod siblings;
mod spare_queues;
mod svm_users;
mod texture;
mod threads;
mod turns;

use urox_core::Result;
use urox_core::abi::*;
use urox_core::backend::{Backend, Graph};

struct OpenCl;

impl urox_core::WithBuffers for OpenCl {
    type Buffer = buffer::Buffer;
}

impl Backend for OpenCl {
    const KIND: ur_backend_t = UR_BACKEND_OPENCL;
    const DRIVER_RETAINS_OBJECTS: bool = true;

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

    fn new_graph(context: &Self::Context, device: &Self::Device) -> Result<Box<dyn Graph<Self>>> {
        Ok(Box::new(graph::Graph::new(context, device)?))
    }
}

urox_core::export_adapter!(OpenCl);
