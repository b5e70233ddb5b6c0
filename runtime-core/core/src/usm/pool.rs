//! What has been freed, from the free until it is reused or goes back to the driver.
//!
//! Callers free without waiting. So each free takes a fence over the work enqueued since the last one, and joins a
//! line. Nothing leaves the line before its own fence, and all those ahead of it, have completed.

use std::collections::VecDeque;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, MutexGuard};
use urox_abi::*;

use super::busy::BusyList;
use super::directory::Directory;
use super::mapped::Mapped;
use super::shelf::Shelf;
use super::{Block, Home, Registry};
use crate::Object;
use crate::backend::{Backend, Context as _, Event as _, MemoryKind, Queue as _};
use crate::objects::{Context, Queue};
use crate::settings;

/// The line is checked once it is this long, even if nothing is being allocated.
const LONG_LINE: usize = 64;

pub(crate) struct Pool<B: Backend> {
    pub(super) registry: Mutex<Registry<B>>,
    pub(crate) busy_queues: BusyList<Weak<Object<Queue<B>>>>,
    state: Mutex<State<B>>,
    pub(super) limit: usize,
    pub(super) named: Directory<B>,
    pub(crate) mapped: Mutex<Mapped<B>>,
}

pub(super) struct State<B: Backend> {
    line: VecDeque<Waiting<B>>,
    /// How many entries have ever left the line.
    served: u64,
    shelf: Shelf,
    /// The capacity of the blocks in the line and on the shelf.
    bytes: usize,
}

struct Waiting<B: Backend> {
    fence: Option<Arc<[B::Event]>>,
    item: Item,
}

enum Item {
    Nothing,
    Block(Block),
    Object(#[allow(dead_code, reason = "held only to be dropped")] Box<dyn Send>),
}

impl<B: Backend> Pool<B> {
    /// Other libraries and processes share the device, so the pool keeps only a small part of its memory.
    pub fn new(device_memory: u64) -> Self {
        let limit = settings::POOL_SIZE.get().unwrap_or((device_memory / 32).min(2 << 30)) as usize;
        let (busy_queues, state, named, mapped) = Default::default();
        Self { registry: Mutex::new(Registry(Default::default())), busy_queues, state, limit, named, mapped }
    }

    /// Puts `item` in line behind all the work enqueued so far.
    fn line_up(&self, item: Item) -> MutexGuard<'_, State<B>> {
        let mut state = self.state.lock();
        let mut events = Vec::new();
        self.busy_queues.sweep(|queue| queue.upgrade().is_some_and(|queue| fence_queue(&queue, &mut events)));
        state.join(events, item);
        state
    }
}

/// Adds a queue's fence to `events`, and says whether the queue stays listed as busy.
fn fence_queue<B: Backend>(queue: &Queue<B>, events: &mut Vec<B::Event>) -> bool {
    let stays = queue.native_shared.load(Relaxed);
    queue.busy.set(stays);
    if queue.inner.fence(events).is_err() {
        _ = queue.inner.finish();
    }
    stays
}

impl<B: Backend> Default for State<B> {
    fn default() -> Self {
        Self { line: VecDeque::new(), served: 0, shelf: Shelf::default(), bytes: 0 }
    }
}

impl<B: Backend> State<B> {
    pub fn add_blocks(&mut self, mut fence: Vec<B::Event>, blocks: impl Iterator<Item = Block>) {
        blocks.for_each(|block| self.join(std::mem::take(&mut fence), Item::Block(block)));
    }

    #[inline]
    pub fn take_fitting(&mut self, home: Home, capacity: usize) -> Option<Block> {
        self.shelf.take_fitting(home, capacity).or_else(|| {
            self.advance();
            self.shelf.take_fitting(home, capacity)
        })
    }

    /// Of the blocks that no command uses.
    pub fn take_oldest(&mut self) -> Option<Block> {
        self.advance();
        self.shelf.take_oldest()
    }

    /// Every block, whether or not commands still use it.
    pub fn drain(&mut self) -> Vec<Block> {
        (0..self.line.len()).for_each(|_| self.serve_front());
        std::iter::from_fn(|| self.shelf.take_oldest()).collect()
    }

    fn join(&mut self, events: Vec<B::Event>, item: Item) {
        match item {
            Item::Nothing if events.is_empty() => {}
            Item::Block(block) if events.is_empty() && self.line.is_empty() => self.shelf.add(block),
            item => self.line.push_back(Waiting { fence: (!events.is_empty()).then(|| events.into()), item }),
        }
    }

    /// Moves the line on as far as it can go without waiting.
    fn advance(&mut self) {
        // A failed command uses nothing any more. But it may be only the query that failed, which a wait rules out.
        let is_over = |event: &B::Event| match event.status() {
            Ok(status) => [UR_EVENT_STATUS_COMPLETE, UR_EVENT_STATUS_ERROR].contains(&status),
            Err(_) => {
                _ = event.wait();
                true
            }
        };
        while self.line.front().is_some_and(|front| front.fence.iter().flat_map(|fence| fence.iter()).all(is_over)) {
            self.serve_front();
        }
    }

    fn serve_front(&mut self) {
        self.served += 1;
        if let Some(Waiting { item: Item::Block(block), .. }) = self.line.pop_front() {
            self.shelf.add(block);
        }
    }

    /// Waits for the front of the line, leaving the pool to other threads meanwhile.
    pub fn wait_for_front(state: &mut MutexGuard<Self>) {
        let turn = state.served;
        if let Some(fence) = state.line.front().and_then(|front| front.fence.clone()) {
            MutexGuard::unlocked(state, || fence.iter().for_each(|event| _ = event.wait()));
        }
        if state.served == turn {
            state.serve_front();
        }
    }

    fn wait_for_line(state: &mut MutexGuard<Self>) {
        let end = state.served + state.line.len() as u64;
        while state.served < end {
            Self::wait_for_front(state);
        }
    }
}

impl<B: Backend> Context<B> {
    pub(super) fn reuse_block(&self, home: Home, capacity: usize) -> Option<Block> {
        let mut state = self.pool.state.lock();
        let block = state.take_fitting(home, capacity)?;
        self.uncount(&mut state, block);
        Some(block)
    }

    pub(super) fn return_block(&self, block: Block, reusable: bool) {
        if !reusable || block.capacity > self.pool.limit {
            self.wait_for_all_work();
            return self.give_to_driver(block);
        }
        let mut state = self.pool.line_up(Item::Block(block));
        self.count(&mut state, block);
        if state.line.len() >= LONG_LINE {
            state.advance();
        }
        self.shrink(state, self.pool.limit);
    }

    /// Takes a block that no command uses.
    pub(super) fn shelve(&self, block: Block) {
        if block.capacity > self.pool.limit {
            return self.give_to_driver(block);
        }
        let mut state = self.pool.state.lock();
        state.shelf.add(block);
        self.count(&mut state, block);
        self.shrink(state, self.pool.limit);
    }

    /// Gives the driver every block that no command uses.
    pub(super) fn clear_shelf(&self) {
        let mut state = self.pool.state.lock();
        while let Some(block) = state.take_oldest() {
            self.uncount(&mut state, block);
            MutexGuard::unlocked(&mut state, || self.give_to_driver(block));
        }
    }

    /// Where a spare block counts as free memory, if it is a device's.
    #[inline]
    pub(super) fn pooled_bytes(&self, block: Block) -> Option<&AtomicUsize> {
        block.home.device.filter(|_| block.home.kind == MemoryKind::Device).map(|device| &self.devices[device].pooled)
    }

    fn count(&self, state: &mut State<B>, block: Block) {
        state.bytes += block.capacity;
        self.pooled_bytes(block).inspect(|bytes| _ = bytes.fetch_add(block.capacity, Relaxed));
    }

    fn uncount(&self, state: &mut State<B>, block: Block) {
        state.bytes -= block.capacity;
        self.pooled_bytes(block).inspect(|bytes| _ = bytes.fetch_sub(block.capacity, Relaxed));
    }

    fn shrink(&self, mut state: MutexGuard<State<B>>, limit: usize) {
        while state.bytes > limit {
            match state.shelf.take_oldest() {
                Some(block) => {
                    self.uncount(&mut state, block);
                    MutexGuard::unlocked(&mut state, || self.give_to_driver(block));
                }
                None => State::wait_for_front(&mut state),
            }
        }
    }

    pub(super) fn give_to_driver(&self, block: Block) {
        self.pool.registry.lock().0.remove(&block.base);
        self.note_pool(block.home, 0, -(block.capacity as i64));
        let device = block.home.device.map(|index| &self.devices[index].inner);
        if let Err(error) = self.inner.free(block.home.kind, device, block.base) {
            tracing::warn!("{error}");
        }
    }

    pub(crate) fn empty_pool(&self) {
        self.pool.named.living().iter().for_each(|pool| pool.empty(self));
        let mut state = self.pool.state.lock();
        State::wait_for_line(&mut state);
        self.shrink(state, 0);
    }

    pub(crate) fn wait_for_all_work(&self) {
        State::wait_for_line(&mut self.pool.line_up(Item::Nothing));
    }

    /// Drops a backend object once the work enqueued so far has finished.
    pub(crate) fn retire(&self, object: Option<impl Send + 'static>) {
        if let Some(object) = object.filter(|_| !B::DRIVER_RETAINS_OBJECTS) {
            self.keep_until_done(object);
        }
    }

    pub(crate) fn keep_until_done(&self, object: impl Send + 'static) {
        self.pool.line_up(Item::Object(Box::new(object))).advance();
    }

    /// Lets go of whatever was waiting only for work that has finished.
    pub(crate) fn collect(&self) {
        if let Some(mut state) = self.pool.state.try_lock() {
            state.advance();
        }
    }

    /// Later frees still have to wait for what a released queue left pending.
    pub(crate) fn fence_closed_queue(&self, queue: &Object<Queue<B>>) {
        self.settle_named_pools(queue);
        let mut state = self.pool.state.lock();
        let mut events = Vec::new();
        let is_other = |listed: &Weak<_>| !std::ptr::eq(listed.as_ptr(), queue);
        self.pool.busy_queues.sweep(|listed| is_other(listed) || fence_queue(queue, &mut events));
        state.join(events, Item::Nothing);
        state.advance();
    }
}
