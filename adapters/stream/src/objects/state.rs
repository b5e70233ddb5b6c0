//! What all of a GPU's contexts and queues share. It is given back when the last context goes.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;

use crate::code::builtin::Builtins;
use crate::driver::pool::MemoryPool;
use crate::staging::bounce::BounceBuffers;
use crate::staging::ring::Staging;
use crate::submit::{Clock, Scheduler};
use crate::{Driver, Gpu};

pub struct GpuState<D: Driver> {
    pub gpu: &'static Gpu<D>,
    pub has_had_a_queue: AtomicBool,
    /// How many contexts include the GPU.
    users: Mutex<usize>,
    /// Those of released queues, with their streams and graphs, for new queues to take.
    pub idle_schedulers: Mutex<Vec<Arc<Scheduler<D>>>>,
    pub builtins: Builtins<D>,
    pub clock: Clock<D>,
    pub bounce_buffers: BounceBuffers,
    pub staging: Staging<D>,
    pub memory_pool: MemoryPool<D>,
}

impl<D: Driver> GpuState<D> {
    pub fn new(gpu: &'static Gpu<D>) -> Self {
        let (has_had_a_queue, users, idle_schedulers, builtins, bounce_buffers, staging) = Default::default();
        let (clock, memory_pool) = (Clock::new(gpu), MemoryPool::new(gpu));
        Self { gpu, has_had_a_queue, users, idle_schedulers, builtins, clock, bounce_buffers, staging, memory_pool }
    }

    /// Does what would wait for the whole device later. It is for when no kernel can be running, or a program's
    /// module is about to be loaded, which waits for the device anyway. What fails is done without.
    pub fn prepare_for_kernels(&self) {
        self.builtins.load(self.gpu);
        _ = self.clock.start();
    }

    /// Does that as part of the driver's own start, if this is it, which spares a program's first launch the time.
    pub fn prepare_if_untouched(&self) {
        if !self.gpu.is_open() && self.gpu.api.driver.is_untouched(self.gpu.device) {
            self.prepare_for_kernels();
        }
    }

    pub fn add_user(&self) {
        *self.users.lock() += 1;
    }

    pub fn remove_user(&self) {
        let mut users = self.users.lock();
        *users -= 1;
        if let Some(Ok(api)) = (*users == 0 && self.gpu.is_open()).then(|| self.gpu.bind()) {
            let schedulers = std::mem::take(&mut *self.idle_schedulers.lock());
            drop(schedulers);
            self.builtins.unload();
            self.clock.stop();
            self.gpu.destroy_side_stream();
            self.gpu.words.clear();
            self.bounce_buffers.clear(api);
            self.staging.clear();
            self.memory_pool.close();
        }
    }
}
