//! Named pools at work: allocating and freeing in the order of a queue's commands.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use urox_abi::*;

use super::Pool;
use super::heap::{Heap, Request};
use super::inventory::{Inventory, Order};
use super::named::{Accounts, Cover, Named, NamedId, Parked, Sign};
use super::release::{POLL_INTERVAL, Waiting};
use super::shelf::{Block, Class};
use super::timeline::{ContextId, Queue};
use crate::{Pointer, Result, ensure};

/// The queue whose later commands are the only ones to use an allocation.
#[derive(Clone, Copy)]
pub struct OnQueue<'a> {
    pub queue: &'a dyn Queue,
    pub is_in_order: bool,
}

impl Pool {
    /// It lasts until [`Self::remove_named`].
    pub fn add_named(&self, id: NamedId, context: ContextId, handle: usize, accounts: Accounts) {
        self.inventory.lock().named.insert(id, Named { context, handle, accounts, ..Named::default() });
    }

    /// Its live allocations stay valid.
    pub fn remove_named(&'static self, id: NamedId) {
        let Some(mut named) = self.inventory.lock().named.remove(&id) else { return };
        self.add_pending(named.drain());
        self.collect();
    }

    pub fn with_accounts<T>(&self, id: NamedId, act: impl FnOnce(&mut Accounts) -> T) -> T {
        act(&mut self.inventory.lock().named.get_mut(&id).expect("its owner is alive").accounts)
    }

    /// It waits only to stay within the pool's maximum, or if its own queue has parked more than the ceiling.
    pub fn allocate_in(
        &'static self,
        id: NamedId,
        heap: &Arc<Heap>,
        request: Request,
        on: Option<OnQueue>,
    ) -> Result<Pointer> {
        let (order, size) = (Order { named: Some(id), on, ..self.order(heap, request) }, request.size);
        let mut inventory = self.inventory.lock();
        let Accounts { used, maximum, .. } = &mut inventory.named.get_mut(&id).expect("its owner is alive").accounts;
        let (before, maximum) = (used.now, maximum.unwrap_or(usize::MAX));
        ensure!(
            before + size <= maximum,
            UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
            "{size} bytes do not fit in a pool with a maximum of {maximum}, of which {before} are in use; free some, or \
             raise the maximum"
        );
        used.add(size);
        let mut is_current = false;
        loop {
            let Inventory { named, budgets, .. } = &mut *inventory;
            let (named, budget) = (named.get_mut(&id).expect("its owner is alive"), &budgets[heap.budget]);
            let (fit, in_order) = (budget.fit(&request), on.filter(|on| on.is_in_order).map(|on| on.queue));
            if let Some(block) = named.take(heap.id(), &fit, in_order) {
                return Ok(inventory.begin(block.base, &order, true));
            }
            let (allowed, worth_a_fence) = (budget.ceiling().max(named.accounts.threshold), budget.keep());
            let allowed = allowed.saturating_add(named.accounts.used.peak);
            let room = maximum.saturating_sub(*fit.end());
            named.shrink(room, budgets);
            let is_full = named.accounts.reserved.now > room;
            let is_own = |parked: &Parked| on.is_some_and(|on| parked.is_of(on.queue));
            let is_own_over =
                |it: &Parked, limit| is_own(it) && it.shelf.bytes > limit && order.carving_queue().is_none();
            let is_awaited = |it: &Parked| it.shelf.bytes > 0 && (is_full || is_own_over(it, allowed));
            if !named.has_parked() || (is_current && !named.parked.iter().any(is_awaited)) {
                break;
            }
            drop(inventory);
            if is_current {
                std::thread::sleep(POLL_INTERVAL);
            }
            // A fence would only end the batch of an in-order queue, which can take its own blocks anyway.
            let is_exempt = |it: &Parked| in_order.is_some() && is_own(it) && !is_own_over(it, worth_a_fence);
            self.advance_parked(true, |other, parked| other == id && (is_full || !is_exempt(parked)));
            (inventory, is_current) = (self.inventory.lock(), true);
        }
        drop(inventory);
        self.fulfil(&order).inspect_err(|_| self.with_accounts(id, |accounts| accounts.used.now -= size))
    }

    /// As [`Self::free`], where all use of the memory is on `queue` or is awaited by it. It never waits.
    pub fn free_on(&'static self, pointer: Pointer, queue: &Arc<dyn Queue>, sign: Option<Sign>) -> Option<Result<()>> {
        let mut inventory = self.inventory.lock();
        let (block, live) = match inventory.end(pointer, None)? {
            Ok(ended) => ended,
            Err(error) => return Some(Err(error)),
        };
        match live.named.and_then(|id| inventory.named.get_mut(&id)).filter(|_| block.class != Class::Unusable) {
            Some(named) => {
                named.park(queue, block, sign);
                self.has_chores.store(true, Relaxed);
                self.ensure_trimmer(inventory, block.budget);
            }
            None => {
                drop(inventory);
                self.add_pending(vec![if live.since.is_some() {
                    Block { class: Class::Unusable, ..block }
                } else {
                    block
                }]);
            }
        }
        Some(Ok(()))
    }

    /// Frees for general use the chosen queues' blocks whose commands are done, and fences the rest.
    ///
    /// A shared queue gets a new fence only if `fences_shared`.
    pub(super) fn advance_parked(&self, fences_shared: bool, is_chosen: impl Fn(NamedId, &Parked) -> bool) {
        let mut chosen = Vec::new();
        for (&id, named) in &self.inventory.lock().named {
            let parked = named.parked.iter().filter(|it| !it.is_empty() && is_chosen(id, it));
            chosen.extend(parked.map(|it| (id, it.queue.clone(), it.shelf.clock, it.cover.clone(), it.signs.clone())));
        }
        let is_done = |cover: &mut Cover| cover.1.as_ref().is_none_or(|fence| fence.is_complete());
        for (id, queue, clock, mut cover, signs) in chosen {
            let mut done = cover.take_if(is_done).map_or(0, |cover| cover.0);
            if cover.is_none() && done < clock {
                let queue = queue.upgrade().filter(|queue| fences_shared || !queue.activity().is_shared());
                cover = queue.map(|queue| (clock, queue.fence().map(Arc::from)));
                done = cover.take_if(is_done).map_or(done, |cover| cover.0);
            }
            let early: Vec<_> = signs.iter().filter(|(place, sign)| place.0 > done && sign()).map(|it| it.0).collect();
            self.update_parked(id, &queue, (done, &early), cover);
        }
    }

    /// Notes that the blocks up to the stamp `done` are free, with the `early` ones, and keeps the later of two covers.
    pub(super) fn update_parked(
        &self,
        id: NamedId,
        queue: &Weak<dyn Queue>,
        (done, early): (u64, &[(u64, Class)]),
        mut cover: Option<Cover>,
    ) {
        let mut inventory = self.inventory.lock();
        let Inventory { named, budgets, .. } = &mut *inventory;
        let Some(named) = named.get_mut(&id) else { return };
        let Some(parked) = named.parked.iter_mut().find(|parked| parked.queue.ptr_eq(queue)) else { return };
        if cover.as_ref().map(|new| new.0) > parked.cover.as_ref().map(|old| old.0) {
            std::mem::swap(&mut cover, &mut parked.cover);
        }
        let spent = parked.cover.take_if(|cover| cover.0 <= done);
        let signs: Vec<_> =
            parked.signs.extract_if(.., |(place, _)| place.0 <= done || early.contains(place)).collect();
        early.iter().filter_map(|&place| parked.shelf.take(place)).for_each(|block| named.shelf.add(block));
        std::iter::from_fn(|| parked.shelf.take_oldest(done)).for_each(|block| named.shelf.add(block));
        named.shrink(named.accounts.threshold, budgets);
        drop((inventory, spent, cover, signs));
    }

    /// The stamp of the last block that each of the chosen queues has parked in each pool.
    pub(super) fn parked_clocks(&self, is_chosen: impl Fn(&Parked) -> bool) -> Vec<(NamedId, Weak<dyn Queue>, u64)> {
        let inventory = self.inventory.lock();
        let all = inventory.named.iter().flat_map(|(&id, named)| named.parked.iter().map(move |parked| (id, parked)));
        all.filter(|(_, it)| !it.is_empty() && is_chosen(it))
            .map(|(id, it)| (id, it.queue.clone(), it.shelf.clock))
            .collect()
    }

    /// Later frees still have to wait for what a released queue has left pending.
    pub fn close_queue(&'static self, queue: &Arc<dyn Queue>) {
        self.timeline.close(&**queue);
        for (id, weak, clock) in self.parked_clocks(|parked| parked.is_of(&**queue)) {
            self.update_parked(id, &weak, (0, &[]), Some((clock, queue.fence().map(Arc::from))));
        }
        self.collect();
    }

    /// Gives the driver spare blocks until no more than `keep` bytes are reserved, and those of no named pool too.
    pub fn trim(&'static self, id: NamedId, keep: usize) {
        self.advance_parked(true, |other, _| other == id);
        let mut inventory = self.inventory.lock();
        let Inventory { named, budgets, .. } = &mut *inventory;
        named.get_mut(&id).expect("its owner is alive").shrink(keep, budgets);
        drop(inventory);
        self.release_all(self.timeline.catch_up().completed, u64::MAX, Waiting::IfIdle);
        self.trim_driver_pools(false);
    }
}
