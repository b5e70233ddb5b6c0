//! The backend for GPUs that are driven through streams: everything that CUDA and HIP have in common.
//!
//! An adapter implements [`Driver`] and exports [`Streams`] of it.

mod channel;
mod clock;
mod context;
mod crew;
mod device;
pub mod driver;
mod event;
mod gpu;
mod graph;
mod kernel;
mod memory;
mod mixed;
mod program;
mod queue;
mod texture;

use std::marker::PhantomData;

pub use device::{Device, Platform};
pub use driver::Driver;
pub use gpu::Gpu;
pub use program::translated::{Adopted, Block, Offer, StandIn, Translator};
pub use program::{Code, Entry, Module};
use urox_core::abi::ur_backend_t;
use urox_core::backend::{Backend, Graph, Launch};
use urox_core::{Result, UsmBuffer};

pub struct Streams<D>(PhantomData<D>);

impl<D: Driver> urox_core::WithBuffers for Streams<D> {
    type Buffer = UsmBuffer<Self>;
}

impl<D: Driver> Backend for Streams<D> {
    const KIND: ur_backend_t = D::KIND;
    const FREE_STALLS_OTHER_THREADS: bool = D::FREE_STALLS_OTHER_THREADS;
    const HAS_GRAPHS: bool = true;

    type Platform = Platform<D>;
    type Device = Device<D>;
    type Context = context::Context<D>;
    type Queue = queue::Queue<D>;
    type Event = event::Event<D>;
    type Program = program::Program<D>;
    type Kernel = kernel::Kernel<D>;
    type Texture = texture::Texture<D>;

    fn discover(problems: &mut Vec<String>) -> Vec<(Platform<D>, Vec<Device<D>>)> {
        device::discover(problems)
    }

    fn new_graph(context: &Self::Context, device: &Device<D>) -> Result<Box<dyn Graph<Self>>> {
        Ok(Box::new(graph::Graph::new(context, device.gpu)?))
    }

    fn check_launch(device: &Device<D>, launch: &Launch<Self>) -> Result<()> {
        launch.kernel.launch_to(kernel::launcher::Notes(device.gpu, None), launch).map(drop)
    }
}
