//! Contexts. Each of a context's jobs is a field with a type of its own.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use urox_abi::*;

use super::mapped::Mapped;
use super::service::ServiceQueues;
use super::usm::Usm;
use super::usm_pool::DevicePools;
use super::work::Work;
use super::{Device, kind};
use crate::backend::Backend;
use crate::pool::POOL;
use crate::{Error, Object, Result, Shared};

pub struct Context<B: Backend> {
    pub(crate) usm: Usm<B>,
    pub(crate) work: Work<B>,
    pub(crate) service: ServiceQueues<B>,
    pub(crate) device_pools: DevicePools<B>,
    pub(crate) mapped: Mutex<Mapped<B>>,
    /// The pool shares it for as long as it has blocks or fences of this context.
    pub inner: Arc<B::Context>,
    pub devices: Arc<[Shared<Device<B>>]>,
    pub(crate) is_adopted: bool,
    pub(crate) deleters: Mutex<Vec<Box<dyn FnOnce() + Send>>>,
    buffer_placement: Mutex<()>,
}

kind!(Context<Backend>, ur_context_handle_t_, "context", UR_RESULT_ERROR_INVALID_CONTEXT);

impl<B: Backend> Context<B> {
    pub(crate) fn new(inner: B::Context, devices: Vec<Shared<Device<B>>>, is_adopted: bool) -> Shared<Self> {
        let keys = devices.iter().map(|device| device.pool_key()).collect();
        let (inner, devices) = (Arc::new(inner), Arc::from(devices));
        let work = Work::new(&inner, keys);
        Object::new(Self {
            usm: Usm::new(&work, &devices),
            service: ServiceQueues::new(&inner, &devices),
            work,
            device_pools: DevicePools::default(),
            mapped: Mutex::default(),
            inner,
            devices,
            is_adopted,
            deleters: Mutex::default(),
            buffer_placement: Mutex::default(),
        })
    }

    pub(crate) fn check_native(&self) -> Result<()> {
        self.devices.iter().try_for_each(|device| device.check_native())
    }

    /// Where `device`, or the device that it was cut from, stands in `devices`.
    pub(crate) fn index_of(&self, device: &Object<Device<B>>) -> Result<usize> {
        device.lineage().find_map(|device| self.devices.iter().position(|member| **member == *device)).ok_or_else(
            || {
                let message = format!("{} is not in this context; make a context that includes it", device.name());
                Error::new(UR_RESULT_ERROR_INVALID_DEVICE, message)
            },
        )
    }

    /// Keeps other threads from moving buffers between devices until a command that uses one is enqueued.
    pub(crate) fn pin_buffers(&self) -> Option<MutexGuard<'_, ()>> {
        (self.devices.len() > 1).then(|| self.buffer_placement.lock())
    }

    /// The owner of an adopted context may destroy it next, so nothing of that is left for later.
    pub(crate) fn empty_pool(&self) {
        POOL.empty_context(self.work.owner.id, self.is_adopted);
    }
}

impl<B: Backend> Drop for Context<B> {
    fn drop(&mut self) {
        for deleter in self.deleters.get_mut().drain(..) {
            deleter();
        }
        self.empty_pool();
        POOL.forget_live(self.work.owner.id);
    }
}
