//! The objects behind core's handles. Each implements the trait of its name in `urox_core::backend`.

mod context;
mod copy;
mod device;
mod event;
mod graph;
mod graph_rows;
mod kernel;
mod mapping;
mod program;
mod queue;
mod state;
mod texture;

use std::marker::PhantomData;

pub use device::{Device, Platform};
use urox_core::abi::ur_backend_t;
use urox_core::backend::{Backend, Graph, Launch};
use urox_core::{Result, UsmBuffer};

use crate::Driver;

/// The backend over a driver, for `export_adapter!`.
pub struct Streams<D>(PhantomData<D>);

impl<D: Driver> urox_core::WithBuffers for Streams<D> {
    type Buffer = UsmBuffer<Self>;
}

impl<D: Driver> Backend for Streams<D> {
    const FREE_STALLS_OTHER_THREADS: bool = D::FREE_STALLS_OTHER_THREADS;
    const KIND: ur_backend_t = D::KIND;
    const HAS_GRAPHS: bool = true;
    const LENDS_STREAMS: bool = true;

    type Platform = Platform<D>;
    type Device = Device<D>;
    type Context = context::Context<D>;
    type Queue = queue::Queue<D>;
    type Event = crate::submit::Event<D>;
    type Program = program::Program<D>;
    type Kernel = kernel::Kernel<D>;
    type Texture = texture::Texture<D>;

    fn discover(problems: &mut Vec<String>) -> Vec<(Platform<D>, Vec<Device<D>>)> {
        device::discover(problems)
    }

    fn new_graph(context: &Self::Context, device: &Device<D>) -> Result<Box<dyn Graph<Self>>> {
        Ok(Box::new(graph::Graph::new(context, device.state)?))
    }

    fn check_launch(device: &Device<D>, launch: &Launch<Self>) -> Result<()> {
        launch.kernel.launch_to(kernel::launcher::Recorder(device.gpu, None), launch).map(drop)
    }
}
