//! A device in the test's own process. Its work ends only when the test says so, or when something waits for it.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use urox_abi::*;

use crate::backend::{DriverPool, MemoryKind};
use crate::pool::{
    self, Accounts, Activity, Allocator, ContextId, Heap, Location, NamedId, OnQueue, Owner, Pool, Request, Terms,
    unique_id,
};
use crate::{Pointer, Result, ensure};

pub const MIB: usize = 1 << 20;
pub const MEMORY: usize = 16384 * MIB;
pub const CAP: usize = 512 * MIB;
/// Asking this often about one fence counts as waiting for it.
const POLLS_IN_A_WAIT: usize = 60;

#[derive(Default)]
pub struct State {
    /// The size of each block, and the commands that were given it: each a queue and a place in that.
    blocks: BTreeMap<usize, (usize, Vec<(usize, u64)>)>,
    /// For each queue, how many commands have been enqueued, and how many are done.
    queues: Vec<(u64, u64)>,
    /// What the driver's pool holds for no block, with the commands that it is waiting for.
    offcuts: Vec<(usize, Vec<(usize, u64)>)>,
    pub taken_by_others: usize,
    pub allocations: usize,
    pub fences: usize,
    /// How often a call has waited for pending work.
    pub waits: usize,
    /// As HIP.
    pub has_only_waiting_free: bool,
}

impl State {
    pub fn held(&self) -> usize {
        self.blocks.values().chain(&self.offcuts).map(|block| block.0).sum()
    }

    fn check_unused(&self, block: usize, unless_on: Option<usize>) {
        assert!(self.are_done(&self.blocks[&block].1, unless_on), "a command still uses {block:#x}");
    }

    fn are_done(&self, commands: &[(usize, u64)], unless_on: Option<usize>) -> bool {
        commands.iter().all(|&(queue, command)| self.queues[queue].1 >= command || unless_on == Some(queue))
    }

    fn finish(&mut self, queue: usize, until: u64) {
        self.waits += usize::from(self.queues[queue].1 < until);
        self.queues[queue].1 = self.queues[queue].1.max(until);
    }
}

#[derive(Clone, Copy)]
pub struct Device {
    pub pool: &'static Pool,
    state: &'static Mutex<State>,
    /// Set by a check that failed where the pool would have caught the panic.
    fault: &'static Mutex<bool>,
}

impl Device {
    /// The test calls the trimmer's ticks itself.
    pub fn new() -> Self {
        let pool: &Pool = Box::leak(Box::default());
        pool.inventory.lock().has_trimmer = true;
        Self { pool, state: Box::leak(Box::default()), fault: Box::leak(Box::default()) }
    }

    pub fn state(&self) -> parking_lot::MutexGuard<'static, State> {
        assert!(!*self.fault.lock(), "a block went to the driver while in use, or twice, or under a lock");
        self.state.lock()
    }

    /// What every call of the backend starts with.
    fn enter(&self) -> parking_lot::MutexGuard<'static, State> {
        let is_unlocked = self.pool.inventory.try_lock().is_some() && self.pool.retired.try_lock().is_some();
        *self.fault.lock() |= !is_unlocked;
        self.state()
    }

    pub fn context(&self) -> Context {
        self.context_of(MemoryKind::Device)
    }

    pub fn context_of(&self, kind: MemoryKind) -> Context {
        self.context_over(kind, None)
    }

    /// Its blocks come from the driver's pool.
    pub fn carving_context(&self) -> Context {
        self.context_over(MemoryKind::Device, Some(Box::leak(Box::new(*self))))
    }

    fn context_over(&self, kind: MemoryKind, driver_pool: Option<&'static dyn DriverPool>) -> Context {
        let (memory, cap) = (MEMORY as u64, CAP as u64);
        let heap = Heap {
            allocator: Box::new(*self),
            driver_pool,
            context: unique_id(),
            location: Location::new(kind, 0),
            budget: self.pool.budget(Terms { device: 0, kind, memory, cap, free_stalls_other_threads: false }),
            max_allocation: memory,
            migrates: kind == MemoryKind::Shared,
            label: None,
        };
        Context { device: *self, id: heap.context, heap: Arc::new(heap) }
    }

    pub fn idle_for(&self, ticks: usize) {
        let mut history = Vec::new();
        (0..ticks).for_each(|_| _ = self.pool.tick(&mut history));
        self.pool.inventory.lock().has_trimmer = true;
    }

    fn remove(&self, base: Pointer) {
        let mut state = self.enter();
        *self.fault.lock() = true;
        state.check_unused(base.address(), None);
        state.blocks.remove(&base.address());
        *self.fault.lock() = false;
    }
}

impl Allocator for Device {
    fn allocate(&self, size: usize) -> Result<Pointer> {
        let mut state = self.enter();
        ensure!(state.held() + state.taken_by_others + size <= MEMORY, UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, "full");
        state.allocations += 1;
        let address = state.allocations * MEMORY;
        state.blocks.insert(address, (size, Vec::new()));
        // SAFETY: nothing reads through it.
        Ok(unsafe { Pointer::from_address(address) })
    }

    fn free(&self, base: Pointer) -> Result<()> {
        self.remove(base);
        let mut state = self.state();
        for (queue, (enqueued, _)) in state.queues.clone().into_iter().enumerate() {
            state.finish(queue, enqueued);
        }
        Ok(())
    }

    fn free_without_waiting(&self, base: Pointer) -> Result<bool> {
        let is_possible = !self.enter().has_only_waiting_free;
        Ok(is_possible.then(|| self.remove(base)).is_some())
    }

    fn free_memory(&self) -> Option<u64> {
        let state = self.enter();
        Some((MEMORY - state.held() - state.taken_by_others) as u64)
    }
}

impl DriverPool for Device {
    fn allocate(&self, size: usize, _: usize, stream: Option<usize>) -> Result<Pointer> {
        let (mut state, mut wanted) = (self.enter(), size);
        let (before, mut inherited) = (state.offcuts.clone(), Vec::new());
        for (index, (bytes, commands)) in before.iter().enumerate() {
            if wanted > 0 && state.are_done(commands, stream) {
                state.offcuts[index].0 -= wanted.min(*bytes);
                wanted = wanted.saturating_sub(*bytes);
                inherited.extend(commands);
            }
        }
        drop(state);
        let base = Allocator::allocate(self, size).inspect_err(|_| self.state().offcuts = before)?;
        let mut state = self.state();
        state.offcuts.retain(|offcut| offcut.0 > 0);
        state.blocks.insert(base.address(), (size, inherited));
        Ok(base)
    }

    fn free(&self, base: Pointer, stream: Option<usize>) -> Result<()> {
        let mut state = self.enter();
        *self.fault.lock() = true;
        state.check_unused(base.address(), stream);
        let offcut = state.blocks.remove(&base.address());
        state.offcuts.extend(offcut);
        *self.fault.lock() = false;
        Ok(())
    }

    fn spare(&self) -> usize {
        self.enter().offcuts.iter().map(|offcut| offcut.0).sum()
    }

    fn trim(&self, _: bool) {
        let mut state = self.enter();
        state.offcuts = state.offcuts.iter().filter(|offcut| !state.are_done(&offcut.1, None)).cloned().collect();
    }
}

pub struct Context {
    device: Device,
    pub id: ContextId,
    heap: Arc<Heap>,
}

impl Context {
    pub fn try_allocate(&self, size: usize) -> Result<Pointer> {
        let pointer = self.device.pool.allocate(&self.heap, Request::new(&self.heap, size, 0)?)?;
        self.device.state().check_unused(pointer.address(), None);
        Ok(pointer)
    }

    pub fn allocate(&self, size: usize) -> Pointer {
        self.try_allocate(size).unwrap()
    }

    pub fn free(&self, pointer: Pointer) {
        self.device.pool.free(pointer, true).unwrap().unwrap();
    }

    /// Leaves a block of that size on the shelf, by asking for it twice.
    pub fn stock(&self, size: usize) {
        (0..2).for_each(|_| self.free(self.allocate(size)));
    }

    pub fn named(&self, accounts: Accounts) -> NamedId {
        let id = unique_id();
        self.device.pool.add_named(id, self.id, 0, accounts);
        id
    }

    pub fn queue(&self, is_in_order: bool) -> Arc<Queue> {
        self.queue_on(0, is_in_order)
    }

    /// The blocks are all on device 0.
    pub fn queue_on(&self, device: usize, is_in_order: bool) -> Arc<Queue> {
        let mut state = self.device.state();
        state.queues.push((0, 0));
        let (index, activity) =
            (state.queues.len() - 1, Activity::new(Arc::new(Owner { id: self.id, devices: vec![device] })));
        Arc::new(Queue { device: self.device, heap: self.heap.clone(), index, is_in_order, activity })
    }
}

pub struct Queue {
    device: Device,
    heap: Arc<Heap>,
    index: usize,
    is_in_order: bool,
    pub activity: Activity,
}

impl Queue {
    /// A command that Urox does not see.
    pub fn launch_natively(&self, uses: &[Pointer]) {
        let mut state = self.device.state();
        state.queues[self.index].0 += 1;
        let command = (self.index, state.queues[self.index].0);
        uses.iter().for_each(|block| state.blocks.get_mut(&block.address()).unwrap().1.push(command));
    }

    pub fn launch(self: &Arc<Self>, uses: &[Pointer]) {
        self.launch_natively(uses);
        self.device.pool.timeline.mark_busy(&self.activity, Arc::downgrade(self) as _);
    }

    /// Its work ends, and nobody is told.
    pub fn drain(&self) {
        let queue = &mut self.device.state().queues[self.index];
        queue.1 = queue.0;
    }

    pub fn finish(&self) {
        self.drain();
        self.device.pool.collect();
    }

    pub fn allocate(&self, named: NamedId, size: usize) -> Result<Pointer> {
        let (request, on) =
            (Request::new(&self.heap, size, 0)?, OnQueue { queue: self, is_in_order: self.is_in_order });
        let pointer = self.device.pool.allocate_in(named, &self.heap, request, Some(on))?;
        self.device.state().check_unused(pointer.address(), self.is_in_order.then_some(self.index));
        Ok(pointer)
    }

    pub fn free(self: &Arc<Self>, pointer: Pointer) {
        self.device.pool.free_on(pointer, &(self.clone() as _), None).unwrap().unwrap();
    }

    /// Allocates, launches and frees.
    pub fn use_temporary(self: &Arc<Self>, named: NamedId, size: usize) -> Pointer {
        let pointer = self.allocate(named, size).unwrap();
        self.launch(&[pointer]);
        self.free(pointer);
        pointer
    }
}

impl pool::Queue for Queue {
    fn activity(&self) -> &Activity {
        &self.activity
    }

    fn fence(&self) -> Option<Box<dyn pool::Fence>> {
        let mut state = self.device.enter();
        let (until, done) = state.queues[self.index];
        state.fences += 1;
        (done < until).then(|| Box::new(Fence { device: self.device, queue: self.index, until, polls: 0.into() }) as _)
    }

    fn on_stream(&self, issue: &mut dyn FnMut(usize) -> Result<()>) -> Result<()> {
        issue(self.index)
    }
}

struct Fence {
    device: Device,
    queue: usize,
    until: u64,
    polls: AtomicUsize,
}

impl pool::Fence for Fence {
    fn is_complete(&self) -> bool {
        let mut state = self.device.enter();
        if self.polls.fetch_add(1, Relaxed) == POLLS_IN_A_WAIT {
            state.finish(self.queue, self.until);
        }
        state.queues[self.queue].1 >= self.until
    }

    fn wait(&self) {
        self.device.enter().finish(self.queue, self.until);
    }
}

impl Drop for Fence {
    fn drop(&mut self) {
        *self.device.fault.lock() |= self.device.pool.inventory.is_locked();
    }
}
