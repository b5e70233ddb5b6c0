//! The memory pool: one for the whole process, which knows drivers and queues only through three small traits.
//!
//! A *block* is one allocation from the driver. It is *live* while the program has it, and *spare* after that. Callers
//! free without waiting, so a spare block is first *pending*, until the [`timeline`] says that the work enqueued before
//! the free has finished, or *parked* with the queue that freed it. It is then on a *shelf*, ready for reuse, until its
//! [`budget`] calls it *surplus*. Some are *carved* out of a driver's own pool, as [`carving`] tells.
//!
//! The pool has three locks: the timeline's, the inventory's, and that of the retired objects. It never holds two, and
//! it never calls or drops anything of a backend's under one.

mod budget;
mod carving;
mod heap;
mod inventory;
mod named;
mod ordered;
mod release;
mod shelf;
#[cfg(test)]
mod tests;
mod timeline;
mod trimmer;

/// The tests build the timeline a second time, over loom's types of these names.
mod sync {
    pub use std::sync::atomic::AtomicBool;

    pub use parking_lot::Mutex;
}

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, LazyLock};

use budget::Budget;
pub use budget::{SMALL, Terms};
pub use heap::{Allocation, Allocator, Heap, Location, Request};
pub use inventory::not_an_allocation;
use inventory::{Inventory, Order};
pub use named::{Accounts, NamedId, Sign};
pub use ordered::OnQueue;
use parking_lot::Mutex;
use release::Waiting;
use shelf::{Block, Class};
pub use timeline::{Activity, ContextId, Fence, Owner, Queue, Scope};
use timeline::{Progress, Ticket, Timeline};

use crate::backend::MemoryKind;
use crate::base::process::host_time;
use crate::{Pointer, Result};

pub static POOL: LazyLock<Pool> = LazyLock::new(Pool::default);

/// Makes a driver call, and once more if it failed for want of memory and the pools had some to give back.
///
/// This frees only blocks that are known to be idle. Of the backend's calls it makes only frees, and the drop of a released
/// context whose last block that was. So any thread may use it, under any lock that those do not take.
#[inline]
pub fn retry_with_pools_emptied<T>(mut call: impl FnMut() -> Result<T>) -> Result<T> {
    match call() {
        Err(error) if error.is_out_of_memory() && POOL.release_shelves(0, Waiting::IfNeeded) => call(),
        result => result,
    }
}

/// The start and size of the block, live or spare, that holds an address.
#[inline]
pub fn block_at(pointer: Pointer) -> Option<(Pointer, usize)> {
    POOL.inventory.lock().find(pointer).map(|entry| (entry.block.base, entry.block.capacity))
}

/// Keeps the blocks that [`block_at`] finds from going back to the driver, until the result is dropped.
pub fn hold_blocks() -> impl Drop {
    POOL.hold()
}

/// For a context or a named pool.
pub fn unique_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Relaxed)
}

/// A program, a texture or the like, which pending commands may still be using.
type Retired = (Ticket, ContextId, Box<dyn Send>);
const MOST_RETIRED: usize = 64;

#[derive(Default)]
pub struct Pool {
    pub timeline: Timeline,
    inventory: Mutex<Inventory>,
    retired: Mutex<Vec<Retired>>,
    /// Whether [`Self::collect`] may find anything to do.
    has_chores: AtomicBool,
    holds: AtomicU64,
}

impl Pool {
    /// The budget that all heaps of this device and kind share. The first terms that are given hold.
    pub fn budget(&self, terms: Terms) -> usize {
        let budgets = &mut self.inventory.lock().budgets;
        let known = budgets.iter().position(|it| (it.terms.device, it.terms.kind) == (terms.device, terms.kind));
        known.unwrap_or_else(|| {
            budgets.push(Budget::new(terms));
            budgets.len() - 1
        })
    }

    /// The device memory that pools hold for reuse, which counts as free.
    pub fn spare_bytes(&self, device: usize) -> usize {
        self.spare_in(|_, budget| (budget.terms.device, budget.terms.kind) == (device, MemoryKind::Device))
    }

    /// The spare bytes of the chosen budgets, with those of their drivers' pools.
    fn spare_in(&self, is_chosen: impl Fn(usize, &Budget) -> bool) -> usize {
        let inventory = self.inventory.lock();
        let chosen = inventory.budgets.iter().enumerate().filter(|&(index, budget)| is_chosen(index, budget));
        let parts: Vec<_> = chosen.map(|(_, budget)| (budget.spare(), budget.driver_pool)).collect();
        drop(inventory);
        parts.into_iter().map(|(own, driver_pool)| own + driver_pool.map_or(0, |it| it.spare())).sum()
    }

    /// It waits only if the driver is out of memory, and pending work holds enough to help.
    #[inline]
    pub fn allocate(&'static self, heap: &Arc<Heap>, request: Request) -> Result<Pointer> {
        self.fulfil(&self.order(heap, request))
    }

    #[inline]
    fn order<'a>(&self, heap: &'a Arc<Heap>, request: Request) -> Order<'a> {
        Order { heap, request, named: None, on: None, since: heap.migrates.then(|| self.timeline.now().issued) }
    }

    #[inline]
    fn fulfil(&'static self, order: &Order) -> Result<Pointer> {
        let reused = self.inventory.lock().reuse(order);
        reused.map_or_else(|| self.fulfil_after_miss(order), Ok)
    }

    #[cold]
    fn fulfil_after_miss(&'static self, order: &Order) -> Result<Pointer> {
        let (&Order { heap, request, .. }, completed) = (order, self.completed_for(order.heap.budget));
        let mut inventory = self.inventory.lock();
        inventory.budgets[heap.budget].advance(completed);
        if let Some(pointer) = inventory.reuse(order) {
            return Ok(pointer);
        }
        let budget = &mut inventory.budgets[heap.budget];
        let mut capacity = budget.capacity_for(&request);
        let class = budget.note_miss(heap.id(), &request);
        let waiting = if budget.shelf.bytes > budget.ceiling() { Waiting::IfNeeded } else { Waiting::Never };
        let mut keeps_spare = class == Class::Recurring && budget.spare() <= budget.keep();
        drop(inventory);
        // Surplus that a new block can be carved from is better given back with the request for that.
        if heap.driver_pool.is_none() {
            self.release(heap.budget, completed, 0, waiting);
        }

        let attempt = || {
            let capacity = std::mem::replace(&mut capacity, request.needed);
            let base = match heap.driver_pool {
                Some(driver_pool) => self.carve(driver_pool, order, capacity, std::mem::take(&mut keeps_spare)),
                None => heap.allocator.allocate(capacity),
            }?;
            Ok(Block { base, capacity, heap: heap.id(), budget: heap.budget, class })
        };
        let could_help = || {
            let spare = self.spare_in(|index, _| index == heap.budget);
            spare > 0 && heap.allocator.free_memory().is_none_or(|free| free as usize + spare >= request.needed)
        };
        let doing = format_args!("allocating {} bytes of {:?} memory", request.size, heap.location.kind);
        let block = self.retry_while(attempt, could_help).map_err(|error| error.context(doing))?;
        Ok(self.inventory.lock().add(block, order))
    }

    /// The memory is reused only after all the work enqueued so far, in any context. `None` if it is not the pool's.
    ///
    /// If it `may_wait`, it does so when the spare blocks are over their ceiling, as the driver's own free always would.
    #[inline]
    pub fn free(&'static self, pointer: Pointer, may_wait: bool) -> Option<Result<()>> {
        let Progress { issued, completed, .. } = self.timeline.now();
        let mut inventory = self.inventory.lock();
        let block = match inventory.end(pointer, Some(issued))? {
            Ok((block, _)) => block,
            Err(error) => return Some(Err(error)),
        };
        if block.capacity > SMALL && !inventory.budgets[block.budget].is_measured(host_time()) {
            let heap = inventory.blocks[&block.base].heap.clone();
            drop(inventory);
            self.measure(&heap);
            drop(heap);
            inventory = self.inventory.lock();
        }
        let budget = &mut inventory.budgets[block.budget];
        budget.add(block, issued, completed);
        if issued > completed && block.class != Class::Small {
            self.has_chores.store(true, Relaxed);
        }
        if block.class <= Class::OneOff || budget.has_surplus() || budget.is_over_ceiling() {
            drop(inventory);
            self.release_after_free(block.budget, issued, may_wait);
            inventory = self.inventory.lock();
        }
        self.ensure_trimmer(inventory, block.budget);
        Some(Ok(()))
    }

    /// `None` if the pointer is in none of the context's blocks; `Some(None)` if its block is spare.
    #[inline]
    pub fn allocation_at(&self, context: ContextId, pointer: Pointer) -> Option<Option<Allocation>> {
        let mut inventory = self.inventory.lock();
        let entry = inventory.find(pointer).filter(|entry| entry.heap.context == context)?;
        Some(entry.live.map(|live| live.allocation))
    }

    /// The address of the handle of the named pool that an allocation came from, while that exists.
    pub fn named_at(&self, pointer: Pointer) -> Option<usize> {
        let mut inventory = self.inventory.lock();
        let id = inventory.find(pointer)?.live?.named?;
        inventory.named.get(&id).map(|named| named.handle)
    }

    /// For an allocation that has been given something that would outlast it, such as advice.
    pub fn forbid_reuse(&self, pointer: Pointer) {
        if let Some(live) = self.inventory.lock().find(pointer).and_then(|entry| entry.live.as_mut()) {
            live.is_reusable = false;
        }
    }

    pub fn forget_live(&self, context: ContextId) {
        let leaked = self.inventory.lock().forget_live_of(context);
        drop(leaked);
    }

    /// Drops an object once the work enqueued so far has finished.
    ///
    /// That can wait for the whole device, so it is left for a moment when no queue has work, unless many have piled up.
    pub fn retire(&self, context: ContextId, object: Box<dyn Send>) {
        let ticket = self.timeline.now().issued;
        self.retired.lock().push((ticket, context, object));
        let Progress { completed, is_idle, .. } = self.timeline.poll(Scope::All);
        if is_idle || self.retired.lock().len() > MOST_RETIRED {
            self.drop_retired(|ticket, _| ticket <= completed);
        }
        self.has_chores.fetch_or(self.has_retired(), Relaxed);
    }

    fn completed_for(&self, budget: usize) -> Ticket {
        let scope = self.inventory.lock().budgets[budget].scope();
        self.timeline.poll(scope).completed
    }

    fn has_retired(&self) -> bool {
        !self.retired.lock().is_empty()
    }

    fn drop_retired(&self, is_chosen: impl Fn(Ticket, ContextId) -> bool) {
        let chosen: Vec<_> = self.retired.lock().extract_if(.., |it| is_chosen(it.0, it.1)).collect();
        drop(chosen);
    }
}
