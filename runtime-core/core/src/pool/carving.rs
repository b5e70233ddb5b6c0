//! Blocks that are carved out of a driver's own pool, which is far quicker than whole allocations when sizes keep changing.
//!
//! They are freed, parked and reused as any others, with no call to the driver. Only when none fits do the spare ones go
//! back, for the new block to be made of. An in-order queue does that in its own stream, so its work need not have ended.

use std::sync::atomic::Ordering::Relaxed;

use super::Pool;
use super::budget::Budget;
use super::inventory::{Inventory, Order};
use super::ordered::OnQueue;
use super::shelf::Block;
use super::trimmer::IDLE_TICKS;
use crate::backend::DriverPool;
use crate::{Pointer, Result};

impl<'a> Order<'a> {
    /// The queue in whose stream the block would be carved. The owner of a shared one may be capturing that.
    pub fn carving_queue(&self) -> Option<OnQueue<'a>> {
        self.on.filter(|on| self.heap.driver_pool.is_some() && on.is_in_order && !on.queue.activity().is_shared())
    }
}

impl Inventory {
    /// The spare blocks of an order's heap that the new block can be made of.
    fn take_material(&mut self, order: &Order) -> Vec<Block> {
        let is_of_heap = |block: &Block| block.heap == order.heap.id();
        let mut blocks = Vec::new();
        if let Some(named) = order.named.and_then(|id| self.named.get_mut(&id)) {
            blocks =
                named.drain_if(|parked| order.carving_queue().is_some_and(|on| parked.is_of(on.queue)), is_of_heap);
        }
        blocks.extend(self.budgets[order.heap.budget].shelf.take_if(is_of_heap));
        blocks
    }
}

impl Pool {
    /// Unless it `keeps_spare`, the spare blocks go back first.
    pub(super) fn carve(
        &'static self,
        driver_pool: &'static dyn DriverPool,
        order: &Order,
        capacity: usize,
        keeps_spare: bool,
    ) -> Result<Pointer> {
        let mut inventory = self.inventory.lock();
        // These are chosen before the stream is asked for, so that it has every command that uses them.
        let mut material = if keeps_spare { Vec::new() } else { inventory.take_material(order) };
        let keep = order.named.and_then(|id| inventory.named.get(&id)).map_or(0, |named| named.accounts.threshold);
        let budget = &mut inventory.budgets[order.heap.budget];
        (budget.driver_pool, budget.ticks_to_trim) = (Some(driver_pool), Some(IDLE_TICKS));
        self.has_chores.store(true, Relaxed);
        self.ensure_trimmer(inventory, order.heap.budget);

        let mut made = None;
        let mut exchange = |stream| {
            for block in material.drain(..) {
                let entry = self.inventory.lock().check_out(block);
                self.wait_for_holds();
                _ = driver_pool.free(block.base, stream).inspect_err(|error| tracing::warn!("{error}"));
                self.note_gone(&entry);
            }
            driver_pool.allocate(capacity, keep, stream).map(|base| made = Some((base, stream)))
        };
        let outcome = match order.carving_queue() {
            Some(on) => on.queue.on_stream(&mut |stream| exchange(Some(stream))),
            None => exchange(None),
        };
        // The queue may have told of an earlier command's failure, before the exchange or after it.
        if !material.is_empty() {
            self.add_pending(material);
        }
        let undo = |_: &_| _ = made.map(|(base, stream)| driver_pool.free(base, stream));
        outcome.inspect_err(undo).map(|()| made.expect("the exchange has succeeded").0)
    }

    /// Says whether the drivers' pools had any spare memory. `keeps` is as in [`DriverPool::trim`].
    pub(super) fn trim_driver_pools(&self, keeps: bool) -> bool {
        let pool_of = |budget: &Budget| budget.driver_pool.filter(|_| !keeps || budget.ticks_to_trim.is_some());
        let mut pools: Vec<_> = self.inventory.lock().budgets.iter().filter_map(pool_of).collect();
        pools.retain(|pool| pool.spare() > 0);
        pools.iter().for_each(|pool| pool.trim(keeps));
        !pools.is_empty()
    }

    /// One of the trimmer's ticks. A wait trims a driver's pool too, so this is for a program that makes none.
    pub(super) fn trim_driver_pool_if_idle(&self, index: usize) {
        let mut inventory = self.inventory.lock();
        let budget = &mut inventory.budgets[index];
        budget.ticks_to_trim = budget.ticks_to_trim.map(|ticks| ticks.saturating_sub(1));
        let Some(driver_pool) = budget.driver_pool.filter(|_| budget.ticks_to_trim == Some(0)) else { return };
        drop(inventory);
        let is_idle = !self.timeline.has_shared_queues() && self.timeline.catch_up().is_idle;
        driver_pool.trim(false);
        if is_idle || driver_pool.spare() == 0 {
            self.inventory.lock().budgets[index].ticks_to_trim.take_if(|ticks| *ticks == 0);
        }
    }
}
