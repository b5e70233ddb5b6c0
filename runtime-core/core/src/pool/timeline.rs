//! Tells when the work that was enqueued before some moment has finished, on any queue of the process.
//!
//! A queue lists itself as busy after a command. Whoever asks for the present [`Progress`] takes a fence on each listed
//! queue, under a new ticket. A ticket is complete once its fences and all earlier ones are.
//!
//! A command is enqueued and then the flag is read, while the flag is cleared and then the fence is taken. Both go
//! through the queue's own lock in between, so either the fence covers the command or the queue is listed again.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::sync::{AtomicBool, Mutex};
use crate::Result;

/// A shared queue's fence is a command even if the queue is idle, and this is ample for one.
const EMPTY_FENCE_TIME: Duration = Duration::from_micros(100);

pub type Ticket = u64;

/// No two contexts of a process ever share one.
pub type ContextId = u64;

/// Whose work is meant.
#[derive(Clone, Copy)]
pub enum Scope {
    All,
    Context(ContextId),
    /// That of every context which has this device.
    Device(usize),
}

/// A context, with its devices as [`super::Terms`] names them.
pub struct Owner {
    pub id: ContextId,
    pub devices: Vec<usize>,
}

/// A point in one queue's work. Work that has failed counts as complete.
pub trait Fence: Send + Sync {
    fn is_complete(&self) -> bool;

    fn wait(&self);
}

pub trait Queue: Send + Sync {
    fn activity(&self) -> &Activity;

    /// Covers all the work so far, or is `None` if that is known to be complete. It does not wait.
    fn fence(&self) -> Option<Box<dyn Fence>>;

    /// Runs `issue` as a command, with the driver's stream that has all the earlier ones. Only carving asks for this.
    fn on_stream(&self, issue: &mut dyn FnMut(usize) -> Result<()>) -> Result<()>;
}

/// What the timeline keeps in each queue. The flags are written only under its lock.
pub struct Activity {
    owner: Arc<Owner>,
    is_busy: AtomicBool,
    is_shared: AtomicBool,
}

impl Activity {
    pub fn new(owner: Arc<Owner>) -> Self {
        Self { owner, is_busy: AtomicBool::new(false), is_shared: AtomicBool::new(false) }
    }

    #[inline(always)]
    pub fn is_busy(&self) -> bool {
        self.is_busy.load(Relaxed)
    }

    /// Whether the caller has the native queue, and so can put work on it without our knowledge.
    pub fn is_shared(&self) -> bool {
        self.is_shared.load(Relaxed)
    }
}

#[derive(Clone, Copy)]
pub struct Progress {
    pub issued: Ticket,
    pub completed: Ticket,
    /// Whether no queue has work, as far as Urox can know.
    pub is_idle: bool,
}

/// It is put in line under the lock, and gets its fence outside.
struct Slot {
    ticket: Ticket,
    owner: Arc<Owner>,
    fence: OnceLock<Option<Box<dyn Fence>>>,
}

impl Slot {
    fn is_in(&self, scope: Scope) -> bool {
        match scope {
            Scope::All => true,
            Scope::Context(id) => self.owner.id == id,
            Scope::Device(device) => self.owner.devices.contains(&device),
        }
    }
}

#[derive(Default)]
struct State {
    busy: Vec<Weak<dyn Queue>>,
    shared: Vec<Weak<dyn Queue>>,
    slots: VecDeque<Arc<Slot>>,
    issued: Ticket,
}

impl State {
    fn progress(&self) -> Progress {
        let completed = self.slots.front().map_or(self.issued, |slot| slot.ticket - 1);
        Progress { issued: self.issued, completed, is_idle: self.slots.is_empty() && self.busy.is_empty() }
    }
}

#[derive(Default)]
pub struct Timeline(Mutex<State>);

impl Timeline {
    /// Called after each command, unless the queue [is listed](Activity::is_busy) already.
    pub fn mark_busy(&self, activity: &Activity, queue: Weak<dyn Queue>) {
        self.list(&activity.is_busy, |state| &mut state.busy, queue);
    }

    pub fn mark_shared(&self, activity: &Activity, queue: Weak<dyn Queue>) {
        self.list(&activity.is_shared, |state| &mut state.shared, queue);
    }

    fn list(&self, flag: &AtomicBool, list: fn(&mut State) -> &mut Vec<Weak<dyn Queue>>, queue: Weak<dyn Queue>) {
        let mut state = self.0.lock();
        if !flag.swap(true, Relaxed) {
            list(&mut state).push(queue);
        }
    }

    /// Its `issued` ticket covers all the work enqueued so far.
    #[inline]
    pub fn now(&self) -> Progress {
        let state = self.0.lock();
        if state.busy.is_empty() && state.shared.is_empty() {
            return state.progress();
        }
        drop(state);
        self.fence_queues(|_| true)
    }

    /// Takes the last fence of a queue that the caller has released.
    pub fn close(&self, queue: &dyn Queue) {
        self.fence_queues(|listed| std::ptr::addr_eq(listed.as_ptr(), queue));
        let mut state = self.0.lock();
        queue.activity().is_shared.store(false, Relaxed);
        state.shared.retain(|listed| !std::ptr::addr_eq(listed.as_ptr(), queue));
    }

    fn fence_queues(&self, is_chosen: impl Fn(&Weak<dyn Queue>) -> bool) -> Progress {
        // The last reference to a queue may be among these, so they go only once every slot is filled.
        let mut queues = SmallVec::<[Arc<dyn Queue>; 4]>::new();
        let mut state = self.0.lock();
        state.shared.retain(|queue| queue.strong_count() > 0);
        let is_unlisted = |queue: &&Weak<_>| !state.busy.iter().any(|busy| busy.ptr_eq(queue));
        queues.extend(state.shared.iter().filter(|it| is_chosen(it)).filter(is_unlisted).filter_map(Weak::upgrade));
        queues.extend(state.busy.extract_if(.., |queue| is_chosen(queue)).filter_map(|queue| queue.upgrade()));
        state.issued += 1;
        let (ticket, mut slots) = (state.issued, SmallVec::<[Arc<Slot>; 4]>::new());
        for activity in queues.iter().map(|queue| queue.activity()) {
            activity.is_busy.store(false, Relaxed);
            slots.push(Arc::new(Slot { ticket, owner: activity.owner.clone(), fence: OnceLock::new() }));
        }
        state.slots.extend(slots.iter().cloned());
        drop(state);
        slots.iter().zip(&queues).for_each(|(slot, queue)| _ = slot.fence.set(queue.fence()));
        // Looking at two for each one that is added keeps the line short, even if nobody else looks.
        let looks = if self.0.lock().slots.len() > 64 { 2 * slots.len() } else { 0 };
        Progress { issued: ticket, ..self.advance(Scope::All, looks) }
    }

    /// Finds how far the work has come, with no new fence and no wait.
    pub fn poll(&self, scope: Scope) -> Progress {
        self.advance(scope, usize::MAX)
    }

    /// Asks the backend about no more than `looks` fences.
    fn advance(&self, scope: Scope, mut looks: usize) -> Progress {
        loop {
            let state = self.0.lock();
            let front = state.slots.iter().find(|slot| slot.is_in(scope)).cloned();
            let completed = front.as_ref().map_or(state.issued, |slot| slot.ticket - 1);
            let progress = Progress { completed, ..state.progress() };
            drop(state);
            let Some(slot) = front else { return progress };
            match slot.fence.get() {
                Some(None) => {}
                Some(Some(fence)) if looks > 0 && fence.is_complete() => looks -= 1,
                _ => return progress,
            }
            let slots = &mut self.0.lock().slots;
            slots.iter().position(|other| Arc::ptr_eq(other, &slot)).inspect(|&place| _ = slots.remove(place));
        }
    }

    /// As [`Self::poll`], but it also finds out whether the queues that are listed as busy still are.
    pub fn catch_up(&self) -> Progress {
        let (progress, start) = (self.poll(Scope::All), Instant::now());
        if progress.completed < progress.issued && !self.has_shared_queues() {
            return progress;
        }
        let ticket = self.now().issued;
        while self.poll(Scope::All).completed < ticket && self.has_shared_queues() && start.elapsed() < EMPTY_FENCE_TIME
        {
            std::thread::yield_now();
        }
        self.poll(Scope::All)
    }

    /// Takes no fence, and does not wait for the lock.
    pub fn may_be_busy(&self) -> bool {
        self.0.try_lock().is_none_or(|state| !state.progress().is_idle || !state.shared.is_empty())
    }

    /// As [`Progress::is_idle`], from what is known already.
    pub fn is_idle(&self) -> bool {
        self.0.lock().progress().is_idle
    }

    pub fn has_shared_queues(&self) -> bool {
        !self.0.lock().shared.is_empty()
    }

    pub fn wait(&self, ticket: Ticket, scope: Scope) -> Progress {
        let is_awaited = |slot: &&Arc<Slot>| slot.ticket <= ticket && slot.is_in(scope);
        let slots: Vec<_> = self.0.lock().slots.iter().filter(is_awaited).cloned().collect();
        slots.iter().filter_map(|slot| slot.fence.wait().as_ref()).for_each(|fence| fence.wait());
        self.0.lock().slots.retain(|slot| !is_awaited(&slot));
        drop(slots);
        self.poll(scope)
    }
}
