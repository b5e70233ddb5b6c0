//! Launches in clusters, which go straight to the driver: a batch has no place for their attributes.

use urox_core::abi::*;
use urox_core::ensure;

use super::launcher::Launcher;
use crate::driver::{Arguments, Dispatch};
use crate::objects::queue::{Enqueued, Order, Queue};
use crate::submit::{Deferral, Event, Then};
use crate::{Driver, Gpu};

pub(crate) struct InClusters<'a, 'b, D: Driver> {
    pub queue: &'a Queue<D>,
    pub order: Order<'b, D>,
    /// In work-groups.
    pub size: [u32; 3],
}

impl<D: Driver> Launcher<D> for InClusters<'_, '_, D> {
    type Outcome = Option<Event<D>>;
    /// The kernel's first plain launch is still to be checked by the driver.
    const RUNS: bool = false;

    fn gpu(&self) -> &'static Gpu<D> {
        self.queue.gpu()
    }

    #[cold]
    fn launch(self, dispatch: Dispatch, _: Deferral, write: impl FnOnce(&mut Arguments)) -> Enqueued<D> {
        let (Self { queue, order, size }, groups) = (self, dispatch.shape.groups);
        ensure!(
            groups.iter().zip(size).all(|(groups, size)| groups.is_multiple_of(size)),
            UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE,
            "{groups:?} work-groups do not divide into clusters of {size:?}"
        );
        let (mut arguments, mut table) = (Arguments::default(), Vec::new());
        write(&mut arguments);
        let call = dispatch.call(&arguments.0, &mut table);
        queue.on_stream(order, |api, stream| {
            D::launch_in_clusters(api, &call, size, dispatch.cooperative, stream).map(|()| Then::Return)
        })
    }
}
