//! The thread that shrinks the pool while the program makes no calls. It exists only while it has blocks to free.

use std::time::Duration;

use parking_lot::MutexGuard;

use super::Pool;
use super::budget::{Budget, SMALL};
use super::inventory::Inventory;
use super::release::Waiting;
use crate::base::process;

const TICK: Duration = Duration::from_millis(100);
/// A block goes once it has been on its shelf for this many ticks.
pub const IDLE_TICKS: usize = 5;

/// For each budget, its shelf's clock at each of the last ticks, with the latest first.
pub type History = Vec<[u64; IDLE_TICKS]>;

/// Whether the trimmer could free a part of it that is worth a thread.
fn is_worth_trimming(budget: &Budget) -> bool {
    budget.ticks_to_trim.is_some()
        || (budget.spare() > SMALL && !(budget.free_waits && budget.terms.free_stalls_other_threads))
}

impl Pool {
    #[inline]
    pub(super) fn ensure_trimmer(&'static self, mut inventory: MutexGuard<Inventory>, budget: usize) {
        if !inventory.has_trimmer && is_worth_trimming(&inventory.budgets[budget]) {
            inventory.has_trimmer = true;
            drop(inventory);
            let mut history = History::new();
            let started = process::repeat(TICK, move || self.tick(&mut history));
            _ = started.inspect_err(|error| tracing::warn!("cannot start the thread that trims the pool: {error}"));
        }
    }

    /// Says whether there is more to do.
    pub(super) fn tick(&self, history: &mut History) -> bool {
        // The owner of a shared queue may be capturing it into a graph, which a fence would spoil.
        self.advance_parked(false, |_, _| true);
        history.resize(self.inventory.lock().budgets.len(), [0; IDLE_TICKS]);
        for (index, clocks) in history.iter_mut().enumerate() {
            self.trim_driver_pool_if_idle(index);
            let inventory = self.inventory.lock();
            let budget = &inventory.budgets[index];
            let Some(block) = budget.any_block() else { continue };
            let (heap, clock) = (inventory.blocks[&block.base].heap.clone(), budget.shelf.clock);
            let may_wait = budget.free_waits && !budget.terms.free_stalls_other_threads;
            drop(inventory);
            self.measure(&heap);
            let may_wait = may_wait && !self.timeline.has_shared_queues() && self.timeline.catch_up().is_idle;
            let waiting = if may_wait { Waiting::IfIdle } else { Waiting::Never };
            self.release(index, self.completed_for(index), clocks[IDLE_TICKS - 1], waiting);
            clocks.rotate_right(1);
            clocks[0] = clock;
        }
        let mut inventory = self.inventory.lock();
        let has_work = |it: &Budget| is_worth_trimming(it) && (it.any_block().is_some() || it.ticks_to_trim.is_some());
        inventory.has_trimmer =
            inventory.budgets.iter().any(has_work) || inventory.named.values().any(|named| named.has_parked());
        inventory.has_trimmer
    }
}
