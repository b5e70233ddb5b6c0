//! The books of a pool that a caller names: its accounts, and its spare blocks.
//!
//! A block that a command frees is parked with that command's queue. If the queue is in order, its next allocation may
//! take the block with no event and no wait. Anyone else must wait for a fence on that queue alone.

use std::ops::RangeInclusive;
use std::sync::{Arc, Weak};

use super::budget::Budget;
use super::shelf::{Block, Class, Shelf};
use super::timeline::{ContextId, Fence, Queue};

/// No two named pools of a process ever share one.
pub type NamedId = u64;

#[derive(Clone, Copy, Default)]
pub struct Gauge {
    pub now: usize,
    pub peak: usize,
}

impl Gauge {
    pub fn add(&mut self, bytes: usize) {
        self.now += bytes;
        self.peak = self.peak.max(self.now);
    }
}

#[derive(Clone, Copy, Default)]
pub struct Accounts {
    /// The bytes asked for by live allocations.
    pub used: Gauge,
    /// The capacity of all its blocks, live and spare.
    pub reserved: Gauge,
    /// How much it may go on reserving for blocks that no command uses.
    pub threshold: usize,
    pub maximum: Option<usize>,
}

/// A fence, and the stamp of the last parked block that it covers. With no fence, those blocks' commands are done.
pub type Cover = (u64, Option<Arc<dyn Fence>>);

/// Tells, with no wait, that the commands which a free had to follow are done. It may never say so if one has failed.
pub type Sign = Arc<dyn Fn() -> bool + Send + Sync>;

pub struct Parked {
    pub queue: Weak<dyn Queue>,
    pub shelf: Shelf,
    pub cover: Option<Cover>,
    /// Blocks that need not wait for the rest of an out-of-order queue, each as its place on the shelf.
    pub signs: Vec<((u64, Class), Sign)>,
}

impl Parked {
    pub fn is_empty(&self) -> bool {
        self.shelf.bytes == 0 && self.cover.is_none() && self.signs.is_empty()
    }

    pub fn is_of(&self, queue: &dyn Queue) -> bool {
        std::ptr::addr_eq(self.queue.as_ptr(), queue)
    }
}

#[derive(Default)]
pub struct Named {
    pub context: ContextId,
    /// The address of the caller's handle.
    pub handle: usize,
    pub accounts: Accounts,
    /// Blocks that no command uses.
    pub shelf: Shelf,
    /// An entry stays until its queue is gone, so that its stamps never start again.
    pub parked: Vec<Parked>,
}

impl Named {
    /// A spare block that is safe for later commands on `in_order`, or else for any command.
    #[inline]
    pub fn take(&mut self, heap: usize, fit: &RangeInclusive<usize>, in_order: Option<&dyn Queue>) -> Option<Block> {
        let own = in_order.and_then(|queue| self.parked.iter_mut().find(|parked| parked.is_of(queue)));
        own.and_then(|own| own.shelf.take_fitting(heap, fit)).or_else(|| self.shelf.take_fitting(heap, fit))
    }

    pub fn park(&mut self, queue: &Arc<dyn Queue>, block: Block, sign: Option<Sign>) {
        let place = self.parked.iter().position(|parked| parked.is_of(&**queue)).unwrap_or_else(|| {
            self.parked.retain(|old| old.queue.strong_count() > 0 || !old.is_empty());
            self.parked.push(Parked {
                queue: Arc::downgrade(queue),
                shelf: Shelf::default(),
                cover: None,
                signs: Vec::new(),
            });
            self.parked.len() - 1
        });
        let parked = &mut self.parked[place];
        parked.shelf.add(block);
        parked.signs.extend(sign.map(|sign| ((parked.shelf.clock, block.class), sign)));
        self.accounts.reserved.add(block.capacity);
    }

    pub fn has_parked(&self) -> bool {
        self.parked.iter().any(|parked| !parked.is_empty())
    }

    /// Passes blocks that no command uses on to their budgets, until no more than `keep` bytes are reserved.
    pub fn shrink(&mut self, keep: usize, budgets: &mut [Budget]) {
        while self.accounts.reserved.now > keep
            && let Some(block) = self.shelf.take_oldest(u64::MAX)
        {
            self.accounts.reserved.now -= block.capacity;
            budgets[block.budget].shelve(block);
        }
    }

    /// Every spare block, whether or not commands still use it.
    pub fn drain(&mut self) -> Vec<Block> {
        self.drain_if(|_| true, |_| true)
    }

    /// The chosen blocks that are on the shelf, or are parked with the chosen queues.
    pub fn drain_if(&mut self, is_open: impl Fn(&Parked) -> bool, is_chosen: impl Fn(&Block) -> bool) -> Vec<Block> {
        let parked = self.parked.iter_mut().filter(|parked| is_open(parked)).map(|parked| &mut parked.shelf);
        let blocks: Vec<_> = parked.chain([&mut self.shelf]).flat_map(|shelf| shelf.take_if(&is_chosen)).collect();
        self.accounts.reserved.now -= blocks.iter().map(|block| block.capacity).sum::<usize>();
        blocks
    }
}
