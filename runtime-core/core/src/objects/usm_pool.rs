//! The pools that callers name, and each device's default and current one.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use urox_abi::*;

use super::{Context, Queue, kind};
use crate::backend::{Backend, Memory};
use crate::pool::{self, Accounts, Location, NamedId, OnQueue, POOL, Request};
use crate::{Object, Pointer, Result, Shared, ensure};

const PAGE: usize = 4096;
/// How many bytes one copy clears.
const ZEROES: usize = 4 << 20;

#[derive(Clone, Copy, Default)]
pub(crate) struct Policy {
    /// The one device that it serves, as its place in the context.
    pub device: Option<usize>,
    pub zeroes: bool,
    /// Whether its allocations share no page with any other.
    pub isolates: bool,
    /// Larger allocations go back to the driver when they are freed.
    pub largest_reused: Option<usize>,
}

pub struct UsmPool<B: Backend> {
    pub(crate) id: NamedId,
    pub(crate) policy: Policy,
    /// A driver's pool could hold more than its blocks, so one with a maximum takes whole allocations.
    has_maximum: bool,
    pub(crate) context: Weak<Object<Context<B>>>,
    /// `None` for a default pool, which its context owns.
    owner: Option<Shared<Context<B>>>,
}

kind! {
    UsmPool<Backend>, ur_usm_pool_handle_t_, "pool", UR_RESULT_ERROR_INVALID_VALUE,
    const TAG: u32 = UR_STRUCTURE_TYPE_USM_POOL_DESC.0 | 0x8000;
}

impl<B: Backend> UsmPool<B> {
    pub(crate) fn new(
        context: &Object<Context<B>>,
        policy: Policy,
        limits: Accounts,
        is_default: bool,
    ) -> Shared<Self> {
        let (id, owner) = (pool::unique_id(), (!is_default).then(|| context.share()));
        let has_maximum = limits.maximum.is_some();
        let pool = Object::new(Self { id, policy, has_maximum, context: Arc::downgrade(&context.share()), owner });
        POOL.add_named(id, context.work.owner.id, pool.handle().expose_provenance(), limits);
        pool
    }

    pub(crate) fn is_default(&self) -> bool {
        self.owner.is_none()
    }

    pub(crate) fn check_serves(&self, context: &Object<Context<B>>, device: Option<usize>) -> Result<()> {
        let is_own = std::ptr::eq(self.context.as_ptr(), context);
        ensure!(is_own, UR_RESULT_ERROR_INVALID_CONTEXT, "the pool belongs to another context");
        let serves = self.policy.device.zip(device).is_none_or(|(own, asked)| own == asked);
        ensure!(serves, UR_RESULT_ERROR_INVALID_DEVICE, "the pool was made for another device");
        Ok(())
    }

    fn take(
        &self,
        context: &Context<B>,
        on: Option<OnQueue>,
        at: Location,
        size: usize,
        align: usize,
    ) -> Result<Pointer> {
        let may_carve = on.is_some() && size > pool::SMALL && !self.has_maximum;
        let heap = context.usm.carved_heap(at).filter(|_| may_carve).unwrap_or(context.usm.heap(at));
        let mut request = Request::new(heap, size, align)?;
        if self.policy.isolates {
            request = Request { size, ..Request::new(heap, size.next_multiple_of(PAGE), align.max(PAGE))? };
        }
        request.is_reusable = self.policy.largest_reused.is_none_or(|largest| size <= largest);
        POOL.allocate_in(self.id, heap, request, on)
    }

    /// Memory for any command, and for the host.
    pub(crate) fn allocate(
        &self,
        context: &Object<Context<B>>,
        at: Location,
        size: usize,
        align: usize,
    ) -> Result<Pointer> {
        self.check_serves(context, at.device)?;
        let pointer = self.take(context, None, at, size, align)?;
        let (memory, cleared) = (Memory { pointer, kind: Some(at.kind) }, if self.policy.zeroes { size } else { 0 });
        let zeroes = vec![0u8; cleared.min(ZEROES)];
        let clear = |offset| {
            context.service.write(at.device.unwrap_or(0), memory.offset(offset), &zeroes[..ZEROES.min(size - offset)])
        };
        (0..cleared).step_by(ZEROES).try_for_each(clear).inspect_err(|_| _ = context.usm.free(pointer))?;
        Ok(pointer)
    }

    /// Memory that is only for commands which follow those now on `queue`. The caller clears it.
    pub(crate) fn allocate_on(&self, queue: &Object<Queue<B>>, at: Location, size: usize) -> Result<Pointer> {
        self.take(&queue.context, Some(OnQueue { queue, is_in_order: queue.is_in_order() }), at, size, 0)
    }
}

impl<B: Backend> Drop for UsmPool<B> {
    fn drop(&mut self) {
        POOL.remove_named(self.id);
    }
}

pub(crate) struct Choice<B: Backend> {
    pub default: Shared<UsmPool<B>>,
    /// What an allocation command with no pool uses, for as long as it exists.
    pub chosen: Weak<Object<UsmPool<B>>>,
}

impl<B: Backend> Choice<B> {
    pub fn current(&mut self) -> Shared<UsmPool<B>> {
        self.chosen.upgrade().unwrap_or_else(|| self.default.clone())
    }
}

/// By the device's place in the context.
pub(crate) type DevicePools<B> = Mutex<BTreeMap<usize, Choice<B>>>;

impl<B: Backend> Object<Context<B>> {
    pub(crate) fn with_pools_of<T>(&self, device: usize, act: impl FnOnce(&mut Choice<B>) -> T) -> Result<T> {
        let mut by_device = self.device_pools.lock();
        if let Some(pools) = by_device.get_mut(&device) {
            return Ok(act(pools));
        }
        self.devices[device].check_has_pools()?;
        let default =
            UsmPool::new(self, Policy { device: Some(device), ..Policy::default() }, Accounts::default(), true);
        Ok(act(by_device.entry(device).or_insert(Choice { default, chosen: Weak::new() })))
    }
}
