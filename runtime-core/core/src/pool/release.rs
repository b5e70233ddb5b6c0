//! Giving blocks back to the driver: after a free, after a wait, when a context ends and when memory runs out.
//!
//! The usual free of CUDA and HIP waits for the whole device. So the pool makes that call only while the device is idle,
//! or where the program would otherwise be short of memory.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use super::Pool;
use super::heap::Heap;
use super::inventory::{Entry, Inventory};
use super::shelf::{Block, Class};
use super::timeline::{ContextId, Progress, Scope, Ticket};
use crate::Result;
use crate::base::process::host_time;

/// How long a call waits for blocks that another thread is freeing.
const RELEASE_PATIENCE: Duration = Duration::from_secs(2);
/// The holder may itself be waiting for the thread that releases.
const HOLD_PATIENCE: Duration = Duration::from_secs(30);
/// A call that is short of memory polls, since it cannot know which work will be the first to leave it some.
pub const POLL_INTERVAL: Duration = Duration::from_micros(50);

/// When the driver's free that waits for the device may be used. The other one, where there is one, is always allowed.
#[derive(Clone, Copy, PartialEq)]
pub enum Waiting {
    Never,
    /// For memory that has no other free, while no queue has work.
    IfIdle,
    /// For memory that has no other free.
    IfNeeded,
    /// For any memory, while no queue has work. This is for a free that the program asked for, and spares it the start-up
    /// of the other call.
    Preferred,
    Always,
}

impl Pool {
    /// Gives the driver a budget's surplus, and the blocks that were shelved no later than `until`.
    pub(super) fn release(&self, budget: usize, completed: Ticket, until: u64, waiting: Waiting) {
        let next = || {
            let mut inventory = self.inventory.lock();
            inventory.budgets[budget].advance(completed);
            inventory.budgets[budget].take_surplus(until).map(|block| inventory.check_out(block))
        };
        while next().is_some_and(|entry| self.give_to_driver(entry, waiting)) {}
    }

    pub(super) fn release_all(&self, completed: Ticket, until: u64, waiting: Waiting) {
        let budgets = self.inventory.lock().budgets.len();
        (0..budgets).for_each(|budget| self.release(budget, completed, until, waiting));
    }

    /// Says whether the block is gone. If not, it is back on its shelf.
    fn give_to_driver(&self, entry: Entry, waiting: Waiting) -> bool {
        self.wait_for_holds();
        let (block, allocator, is_idle) = (entry.block, &entry.heap.allocator, self.timeline.is_idle());
        let may_wait = matches!(waiting, Waiting::IfNeeded | Waiting::Always) || (waiting != Waiting::Never && is_idle);
        let tries_other = !may_wait || matches!(waiting, Waiting::IfIdle | Waiting::IfNeeded);
        let mut free_waits = false;
        let freed = crate::contain(|| {
            if let Some(driver_pool) = entry.heap.driver_pool {
                return driver_pool.free(block.base, None).map(|()| driver_pool.trim(false));
            }
            free_waits = tries_other && !allocator.free_without_waiting(block.base)?;
            if may_wait && (free_waits || !tries_other) { allocator.free(block.base) } else { Ok(()) }
        });
        _ = freed.inspect_err(|error| tracing::warn!("{error}"));
        let is_gone = may_wait || !free_waits;
        let mut inventory = self.inventory.lock();
        let budget = &mut inventory.budgets[block.budget];
        budget.free_waits = free_waits || (budget.free_waits && !tries_other);
        if is_gone {
            drop(inventory);
            self.note_gone(&entry);
        } else {
            budget.shelve(block);
            inventory.releasing -= 1;
            inventory.blocks.insert(block.base, entry);
            self.has_chores.store(true, Relaxed);
        }
        is_gone
    }

    /// Until the result is dropped, the release of any block that can still be looked up waits.
    pub fn hold(&self) -> impl Drop {
        struct Hold<'a>(&'a Pool);
        impl Drop for Hold<'_> {
            fn drop(&mut self) {
                self.0.holds.fetch_sub(1, SeqCst);
            }
        }
        self.holds.fetch_add(1, SeqCst);
        Hold(self)
    }

    /// Called between checking a block out and giving it to the driver.
    pub(super) fn wait_for_holds(&self) {
        let mut start = None;
        while self.holds.load(SeqCst) > 0 && start.get_or_insert_with(Instant::now).elapsed() < HOLD_PATIENCE {
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    /// The driver has taken a block that was checked out.
    pub(super) fn note_gone(&self, Entry { block, heap, .. }: &Entry) {
        let mut inventory = self.inventory.lock();
        inventory.releasing -= 1;
        inventory.budgets[block.budget].held -= block.capacity;
        drop(inventory);
        heap.trace(0, -(block.capacity as i64));
    }

    pub(super) fn measure(&self, heap: &Heap) {
        let free_memory = heap.allocator.free_memory();
        self.inventory.lock().budgets[heap.budget].measure(free_memory, host_time());
    }

    /// Brings a budget within its limits, after a free whose work ends with `ticket`.
    #[cold]
    pub(super) fn release_after_free(&self, budget: usize, ticket: Ticket, may_wait: bool) {
        let waiting = if may_wait { Waiting::Preferred } else { Waiting::Never };
        self.timeline.catch_up();
        self.release(budget, self.completed_for(budget), 0, waiting);
        let oldest_over_ceiling = || {
            let inventory = self.inventory.lock();
            let budget = Some(&inventory.budgets[budget]).filter(|budget| may_wait && budget.is_over_ceiling())?;
            Some((budget.pending.front().map_or(0, |pending| pending.0), budget.scope())).filter(|it| it.0 <= ticket)
        };
        while let Some((oldest, scope)) = oldest_over_ceiling() {
            self.release(budget, self.timeline.wait(oldest, scope).completed, 0, Waiting::IfNeeded);
        }
    }

    /// Takes blocks that any command enqueued so far may be using.
    pub(super) fn add_pending(&'static self, blocks: Vec<Block>) {
        let Progress { issued, completed, .. } = self.timeline.now();
        for block in blocks {
            let mut inventory = self.inventory.lock();
            inventory.budgets[block.budget].add(block, issued, completed);
            self.has_chores.store(true, Relaxed);
            self.ensure_trimmer(inventory, block.budget);
        }
    }

    /// Lets go of whatever was waiting only for work that has finished. Called after the program has waited.
    #[inline]
    pub fn collect(&'static self) {
        if self.has_chores.load(Relaxed) {
            self.do_chores();
        }
    }

    #[cold]
    fn do_chores(&'static self) {
        self.has_chores.store(false, Relaxed);
        self.advance_parked(true, |_, _| true);
        let is_left = |inventory: &Inventory| {
            inventory.budgets.iter().any(|budget| budget.has_surplus() || budget.pending_bytes > super::budget::SMALL)
        };
        if is_left(&self.inventory.lock()) || self.has_retired() {
            let progress = self.timeline.catch_up();
            self.release_all(progress.completed, 0, Waiting::IfIdle);
            // Unloading a program waits for the device too.
            self.drop_retired(|ticket, _| progress.is_idle && ticket <= progress.completed);
        }
        self.trim_driver_pools(true);
        let (has_retired, inventory) = (self.has_retired(), self.inventory.lock());
        if has_retired || is_left(&inventory) || inventory.named.values().any(|named| named.has_parked()) {
            self.has_chores.store(true, Relaxed);
        }
    }

    /// Waits for a context's work, and lets go of all that it has freed or retired.
    ///
    /// Unless `at_once`, its blocks are left for later if freeing them now would wait for another context's work.
    pub fn empty_context(&'static self, context: ContextId, at_once: bool) {
        self.timeline.wait(self.timeline.now().issued, Scope::Context(context));
        let progress = self.timeline.poll(Scope::All);
        self.drop_retired(|_, owner| owner == context);
        let mut inventory = self.inventory.lock();
        let mut blocks = inventory.take_spare_of(context);
        blocks.extend(inventory.named.values_mut().filter(|it| it.context == context).flat_map(|it| it.drain()));
        if at_once || progress.is_idle {
            let entries: Vec<_> = blocks.into_iter().map(|block| inventory.check_out(block)).collect();
            drop(inventory);
            entries.into_iter().for_each(|entry| _ = self.give_to_driver(entry, Waiting::Always));
            return self.wait_for_releases();
        }
        drop(inventory);
        self.add_pending(blocks.into_iter().map(|block| Block { class: Class::Unusable, ..block }).collect());
    }

    /// Gives the driver every block that is known to be free. It asks nothing of any queue or event.
    ///
    /// Says whether there was any.
    pub fn release_shelves(&self, completed: Ticket, waiting: Waiting) -> bool {
        let mut inventory = self.inventory.lock();
        let Inventory { named, budgets, releasing, .. } = &mut *inventory;
        named.values_mut().for_each(|named| named.shrink(0, budgets));
        let had_any = *releasing > 0 || budgets.iter().any(|budget| budget.shelf.bytes > 0);
        drop(inventory);
        self.release_all(completed, u64::MAX, waiting);
        self.wait_for_releases();
        self.trim_driver_pools(false) || had_any
    }

    fn wait_for_releases(&self) {
        let start = Instant::now();
        while self.inventory.lock().releasing > 0 && start.elapsed() < RELEASE_PATIENCE {
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    /// Makes a call, and again with the pools empty if it fails for want of memory. The caller holds no backend's lock.
    pub fn retry<T>(&self, call: impl FnMut() -> Result<T>) -> Result<T> {
        self.retry_while(call, || self.spare_in(|_, _| true) > 0)
    }

    /// It goes on trying, as pending work ends, for as long as the spare blocks `could_help`.
    pub(super) fn retry_while<T>(
        &self,
        mut call: impl FnMut() -> Result<T>,
        could_help: impl Fn() -> bool,
    ) -> Result<T> {
        let is_short = |result: &Result<T>| result.as_ref().is_err_and(|error| error.is_out_of_memory());
        let result = call();
        if !is_short(&result) {
            return result;
        }
        // The ticket covers all that was freed before now, whatever other threads go on to free.
        let (clocks, ticket) = (self.parked_clocks(|_| true), self.timeline.now().issued);
        loop {
            let completed = self.timeline.poll(Scope::All).completed;
            let budgets = self.inventory.lock().budgets.len();
            (0..budgets).for_each(|budget| self.release(budget, self.completed_for(budget), 0, Waiting::Never));
            let is_last = completed >= ticket;
            self.advance_parked(true, |_, _| true);
            for (id, queue, clock) in clocks.iter().filter(|_| is_last) {
                self.update_parked(*id, queue, (*clock, &[]), None);
            }
            self.drop_retired(|ticket, _| ticket <= completed);
            self.release_shelves(completed, if is_last { Waiting::IfNeeded } else { Waiting::Never });
            let (goes_on, result) = (!is_last && (self.has_retired() || could_help()), call());
            if !goes_on || !is_short(&result) {
                return result;
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}
