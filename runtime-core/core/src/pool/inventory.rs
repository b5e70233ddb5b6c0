//! Every block of the process and its state. This is what the pool's lock guards, and it never calls a backend.

use std::collections::BTreeMap;
use std::sync::Arc;

use urox_abi::*;

use super::budget::Budget;
use super::heap::{Allocation, Heap, Request};
use super::named::{Named, NamedId};
use super::ordered::OnQueue;
use super::shelf::{Block, Class};
use super::timeline::{ContextId, Ticket};
use crate::{Error, Pointer, Result};

pub struct Entry {
    pub block: Block,
    pub heap: Arc<Heap>,
    /// `None` while the block is spare.
    pub live: Option<Live>,
}

/// What a block is being used for.
#[derive(Clone, Copy)]
pub struct Live {
    pub allocation: Allocation,
    pub is_reusable: bool,
    pub named: Option<NamedId>,
    waste: usize,
    /// In a heap that migrates, the last ticket before the allocation. A later one means that commands have run.
    pub since: Option<Ticket>,
}

/// An allocation that is being made.
#[derive(Clone, Copy)]
pub struct Order<'a> {
    pub heap: &'a Arc<Heap>,
    pub request: Request,
    pub named: Option<NamedId>,
    pub on: Option<OnQueue<'a>>,
    pub since: Option<Ticket>,
}

#[derive(Default)]
pub struct Inventory {
    pub blocks: BTreeMap<Pointer, Entry>,
    pub budgets: Vec<Budget>,
    pub named: BTreeMap<NamedId, Named>,
    /// How many blocks are on their way to the driver.
    pub releasing: usize,
    pub has_trimmer: bool,
}

impl Inventory {
    #[inline]
    pub fn find(&mut self, pointer: Pointer) -> Option<&mut Entry> {
        let (_, entry) = self.blocks.range_mut(..=pointer).next_back()?;
        (pointer < entry.block.base.offset(entry.block.capacity)).then_some(entry)
    }

    #[inline]
    pub fn reuse(&mut self, order: &Order) -> Option<Pointer> {
        let budget = &mut self.budgets[order.heap.budget];
        let block = budget.shelf.take_fitting(order.heap.id(), &budget.fit(&order.request))?;
        self.reserve(block, order);
        Some(self.begin(block.base, order, true))
    }

    /// Takes in a block from the driver, for `order`.
    pub fn add(&mut self, block: Block, order: &Order) -> Pointer {
        self.blocks.insert(block.base, Entry { block, heap: order.heap.clone(), live: None });
        self.budgets[block.budget].held += block.capacity;
        order.heap.trace(0, block.capacity as i64);
        self.reserve(block, order);
        self.begin(block.base, order, false)
    }

    #[inline]
    fn reserve(&mut self, block: Block, order: &Order) {
        if let Some(named) = order.named.and_then(|id| self.named.get_mut(&id)) {
            named.accounts.reserved.add(block.capacity);
        }
    }

    /// Gives the program a block that is on no shelf.
    #[inline]
    pub fn begin(&mut self, base: Pointer, order: &Order, is_reuse: bool) -> Pointer {
        let &Order { heap, request: Request { size, alignment, needed, is_reusable, .. }, named, since, .. } = order;
        let Entry { block, live, .. } = self.blocks.get_mut(&base).expect("every block is listed");
        if is_reuse && block.class == Class::OneOff {
            block.class = Class::Recurring;
        }
        let (start, waste) = (base.aligned_up(alignment.max(1)), block.capacity - needed);
        let allocation = Allocation { location: heap.location, start, size };
        *live = Some(Live { allocation, is_reusable, named, waste, since });
        let budget = &mut self.budgets[heap.budget];
        (budget.live, budget.waste) = (budget.live + block.capacity, budget.waste + waste);
        heap.trace(size as i64, 0);
        start
    }

    /// Takes a block back from the program, and leaves it on no shelf. `None` if `pointer` is in no block.
    #[inline]
    pub fn end(&mut self, pointer: Pointer, ticket: Option<Ticket>) -> Option<Result<(Block, Live)>> {
        let entry = self.find(pointer)?;
        let Some(live) = entry.live.take_if(|live| live.allocation.start == pointer) else {
            return Some(Err(not_an_allocation(pointer)));
        };
        let has_moved = live.since.zip(ticket).is_some_and(|(since, ticket)| since < ticket);
        if has_moved || !live.is_reusable {
            entry.block.class = Class::Unusable;
        }
        entry.heap.trace(-(live.allocation.size as i64), 0);
        let block = entry.block;
        let budget = &mut self.budgets[block.budget];
        (budget.live, budget.waste) = (budget.live - block.capacity, budget.waste - live.waste);
        if let Some(named) = live.named.and_then(|id| self.named.get_mut(&id)) {
            named.accounts.used.now -= live.allocation.size;
            named.accounts.reserved.now -= block.capacity;
        }
        Some(Ok((block, live)))
    }

    /// Takes a block off the list before the driver has it, since the driver may hand its address out again at once.
    pub fn check_out(&mut self, block: Block) -> Entry {
        self.releasing += 1;
        Entry { block, ..self.blocks.remove(&block.base).expect("every block is listed") }
    }

    /// Takes the spare blocks of a context off every shelf and out of every line.
    pub fn take_spare_of(&mut self, context: ContextId) -> Vec<Block> {
        let (is_own, mut blocks) = (|block: &Block| self.blocks[&block.base].heap.context == context, Vec::new());
        for budget in &mut self.budgets {
            blocks.extend(budget.shelf.take_if(is_own));
            blocks.extend(budget.pending.iter().map(|pending| pending.1).filter(is_own));
            budget.pending.retain(|(_, block)| !is_own(block));
            budget.pending_bytes = budget.pending.iter().map(|(_, block)| block.capacity).sum();
        }
        blocks
    }

    /// Forgets the allocations that a context's owner never freed. They stay with the driver.
    pub fn forget_live_of(&mut self, context: ContextId) -> Vec<Entry> {
        let leaked: Vec<_> =
            self.blocks.extract_if(.., |_, it| it.heap.context == context && it.live.is_some()).collect();
        for (_, Entry { block, live, .. }) in &leaked {
            let budget = &mut self.budgets[block.budget];
            (budget.held, budget.live) = (budget.held - block.capacity, budget.live - block.capacity);
            budget.waste -= live.map_or(0, |live| live.waste);
        }
        leaked.into_iter().map(|(_, entry)| entry).collect()
    }
}

pub fn not_an_allocation(pointer: Pointer) -> Error {
    let message = format!("{:#x} is not the start of a live USM allocation; was it freed already?", pointer.address());
    Error::new(UR_RESULT_ERROR_INVALID_VALUE, message)
}
