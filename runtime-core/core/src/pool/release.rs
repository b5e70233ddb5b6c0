//! Giving blocks back to the driver: after a free, after a wait, when a context ends and when memory runs out.
//!
//! The usual free of CUDA and HIP waits for the whole device. So the pool makes that call only while the device is idle,
//! or where the program would otherwise be short of memory.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::Pool;
use super::heap::Heap;
use super::inventory::{Entry, Inventory};
use super::shelf::{Block, Class};
use super::timeline::{ContextId, Position, Ticket};
use crate::Result;
use crate::base::process::host_time;

/// How long a call that is out of memory waits for blocks that another thread is freeing.
const RELEASE_PATIENCE: Duration = Duration::from_secs(2);

/// Whether the driver's free that waits for the device may be used.
#[derive(Clone, Copy, PartialEq)]
pub enum Waiting {
    Never,
    /// For memory that has no other free.
    IfNeeded,
    /// Where the program itself asked for a free, and the device is idle. The other call is slow the first time.
    Always,
}

impl Waiting {
    pub fn if_idle(position: Position) -> Self {
        if position.is_idle { Self::IfNeeded } else { Self::Never }
    }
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
        let (block, allocator) = (entry.block, &entry.heap.allocator);
        let at_once =
            (waiting != Waiting::Always).then(|| crate::contain(|| allocator.free_without_waiting(block.base)));
        let free_waits = at_once.as_ref().map(|freed| matches!(freed, Ok(false)));
        let freed = match at_once {
            None | Some(Ok(false)) if waiting != Waiting::Never => {
                crate::contain(|| allocator.free(block.base)).map(|()| true)
            }
            freed => freed.unwrap_or(Ok(false)),
        };
        let is_gone = freed.inspect_err(|error| tracing::warn!("{error}")).unwrap_or(true);
        let mut inventory = self.inventory.lock();
        inventory.releasing -= 1;
        let budget = &mut inventory.budgets[block.budget];
        budget.free_waits = free_waits.unwrap_or(budget.free_waits);
        if is_gone {
            budget.held -= block.capacity;
            drop(inventory);
            entry.heap.trace(0, -(block.capacity as i64));
        } else {
            budget.shelve(block);
            inventory.blocks.insert(block.base, entry);
            self.has_chores.store(true, Relaxed);
        }
        is_gone
    }

    pub(super) fn measure(&self, heap: &Heap) {
        let free_memory = heap.allocator.free_memory();
        self.inventory.lock().budgets[heap.budget].measure(free_memory, host_time());
    }

    /// Brings a budget within its limits, after a free whose work ends with `ticket`.
    #[cold]
    pub(super) fn release_after_free(&self, budget: usize, ticket: Ticket, may_wait: bool) {
        let position = self.timeline.catch_up();
        let waiting = if may_wait && position.is_idle { Waiting::Always } else { Waiting::Never };
        self.release(budget, position.completed, 0, waiting);
        let oldest_over_ceiling = || {
            let inventory = self.inventory.lock();
            let budget = Some(&inventory.budgets[budget]).filter(|budget| may_wait && budget.is_over_ceiling())?;
            Some(budget.pending.front().map_or(0, |pending| pending.0)).filter(|&oldest| oldest <= ticket)
        };
        while let Some(oldest) = oldest_over_ceiling() {
            self.release(budget, self.timeline.wait(oldest, None).completed, 0, Waiting::IfNeeded);
        }
    }

    /// Takes blocks that any command enqueued so far may be using.
    pub(super) fn defer(&'static self, blocks: Vec<Block>) {
        let Position { issued, completed, .. } = self.timeline.now();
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
            let position = self.timeline.catch_up();
            self.release_all(position.completed, 0, Waiting::if_idle(position));
            // Unloading a program waits for the device too.
            self.drop_retired(|ticket, _| position.is_idle && ticket <= position.completed);
        }
        let (has_retired, inventory) = (self.has_retired(), self.inventory.lock());
        if has_retired || is_left(&inventory) || inventory.named.values().any(|named| named.has_parked()) {
            self.has_chores.store(true, Relaxed);
        }
    }

    /// Waits for a context's work, and lets go of all that it has freed or retired.
    ///
    /// Unless `at_once`, its blocks are left for later if freeing them now would wait for another context's work.
    pub fn empty_context(&'static self, context: ContextId, at_once: bool) {
        let position = self.timeline.wait(self.timeline.now().issued, Some(context));
        self.drop_retired(|_, owner| owner == context);
        let mut inventory = self.inventory.lock();
        let mut blocks = inventory.take_spare_of(context);
        blocks.extend(inventory.named.values_mut().filter(|it| it.context == context).flat_map(|it| it.drain()));
        if at_once || position.is_idle {
            let entries: Vec<_> = blocks.into_iter().map(|block| inventory.check_out(block)).collect();
            drop(inventory);
            return entries.into_iter().for_each(|entry| _ = self.give_to_driver(entry, Waiting::Always));
        }
        drop(inventory);
        self.defer(blocks.into_iter().map(|block| Block { class: Class::Unusable, ..block }).collect());
    }

    /// Gives the driver every block that is known to be free. It asks nothing of any queue or event.
    ///
    /// Says whether there was any.
    pub fn release_shelves(&self, completed: Ticket, waiting: Waiting) -> bool {
        let mut inventory = self.inventory.lock();
        let Inventory { named, budgets, releasing, .. } = &mut *inventory;
        named.values_mut().for_each(|named| named.shrink(0, budgets));
        budgets.iter_mut().for_each(|budget| budget.advance(completed));
        let had_any = *releasing > 0 || budgets.iter().any(|budget| budget.shelf.bytes > 0);
        drop(inventory);
        self.release_all(completed, u64::MAX, waiting);
        let start = Instant::now();
        while self.inventory.lock().releasing > 0 && start.elapsed() < RELEASE_PATIENCE {
            std::thread::sleep(Duration::from_micros(100));
        }
        had_any
    }

    /// Makes a call, and again with the pools empty if it fails for want of memory. The caller holds no backend's lock.
    pub fn retry<T>(&self, call: impl FnMut() -> Result<T>) -> Result<T> {
        self.retry_unless(call, || false)
    }

    /// It first frees what it can without waiting. `is_hopeless` says that what is left would not be enough either.
    pub(super) fn retry_unless<T>(
        &self,
        mut call: impl FnMut() -> Result<T>,
        is_hopeless: impl FnOnce() -> bool,
    ) -> Result<T> {
        let is_short = |result: &Result<T>| result.as_ref().is_err_and(|error| error.is_out_of_memory());
        let result = call();
        if !is_short(&result) {
            return result;
        }
        self.advance_parked(true, |_, _| true);
        let position = self.timeline.catch_up();
        self.release_shelves(position.completed, Waiting::if_idle(position));
        let result = call();
        let has_spare = || self.inventory.lock().budgets.iter().any(|budget| budget.held > budget.live);
        if !is_short(&result) || !(self.has_retired() || (has_spare() && !is_hopeless())) {
            return result;
        }
        // The first round's fences may be older than some of the parked blocks.
        (0..3).for_each(|_| self.advance_parked(true, |_, _| true).iter().for_each(|fence| fence.wait()));
        let last_block = self.inventory.lock().budgets.iter().flat_map(|it| &it.pending).map(|it| it.0).max();
        let last = last_block.max(self.retired.lock().iter().map(|retired| retired.0).max());
        let completed = self.timeline.wait(last.unwrap_or(0), None).completed;
        self.drop_retired(|ticket, _| ticket <= completed);
        self.release_shelves(completed, Waiting::IfNeeded);
        call()
    }
}
