//! One enqueue call on its way to the backend, as one command or as a chain of them.

use urox_abi::*;

use super::{Event, Queue, WaitList};
use crate::backend::{Backend, Command, Event as _, Launch, Memory, MemoryKind, Queue as _, Waits};
use crate::base::handle::Out;
use crate::pool::POOL;
use crate::{Error, Object, Pointer, Result, Shared};

/// How much of a pattern is laid out on the host before device copies take over.
const FILL_SEED: usize = 64 << 10;

/// Whatever is pushed follows the call's wait list and what was pushed before, and the call's event covers it all.
pub struct Submission<'a, B: Backend> {
    queue: &'a Object<Queue<B>>,
    waits: WaitList<'a, B>,
    /// One more event for the first command to wait for.
    earlier: Option<&'a B::Event>,
    want_event: bool,
    first: Option<B::Event>,
    last: Option<B::Event>,
}

impl<'a, B: Backend> Submission<'a, B> {
    /// Runs an enqueue call: `body` pushes its commands, and the caller gets an event for all of them.
    #[inline]
    pub(crate) fn run<T>(
        queue: &'a Object<Queue<B>>,
        kind: ur_command_t,
        blocking: bool,
        waits: WaitList<'a, B>,
        event: Out<ur_event_handle_t>,
        body: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut submission = Self::open(queue, waits, None, blocking || event.is_wanted())?;
        // The caller of a blocking command may free its memory on return, even if the driver failed part-way.
        let settle = |error: &Error| _ = (blocking && error.native().is_some()).then(|| queue.inner.finish());
        let value = body(&mut submission).inspect_err(settle)?;
        if let Some(last) = submission.last {
            if blocking {
                last.wait().inspect_err(settle)?;
            }
            if event.is_wanted() {
                event.put(Event::of_command(queue, kind, submission.first, last).into_first_handle())?;
            }
        }
        Ok(value)
    }

    #[inline(always)]
    pub(crate) fn open(
        queue: &'a Object<Queue<B>>,
        waits: WaitList<'a, B>,
        earlier: Option<&'a B::Event>,
        want_event: bool,
    ) -> Result<Self> {
        let mut submission = Self { queue, waits, earlier, want_event, first: None, last: None };
        if submission.waits.0.iter().any(|event| event.is_signal()) {
            submission.follow(&[])?;
        }
        Ok(submission)
    }

    /// The event for all of its commands, if one was wanted.
    pub(crate) fn into_event(self, kind: ur_command_t) -> Option<Shared<Event<B>>> {
        self.last.map(|last| Event::of_command(self.queue, kind, self.first, last))
    }

    /// The first command follows the call's wait list, and each later one the command before it.
    #[inline(always)]
    fn next_waits(&self) -> Waits<'_, B> {
        self.waits.and(self.last.as_ref().or(self.earlier))
    }

    /// An event for the commands so far, while more may follow.
    pub(crate) fn event_so_far(&self, kind: ur_command_t) -> Result<Shared<Event<B>>> {
        let marker =
            self.queue.inner.enqueue(&Command::Marker, self.next_waits(), true)?.expect("an event was asked for");
        Ok(Event::of_command(self.queue, kind, None, marker))
    }

    /// Makes what is pushed next wait for `events` too, and for the latest run of any recorded command that is awaited.
    #[cold]
    pub(crate) fn follow(&mut self, events: &[Shared<Event<B>>]) -> Result<()> {
        self.chain();
        let all = self.waits.0.iter().copied().chain(events.iter().map(|event| &**event));
        let latest: Vec<_> = all.map(Object::latest).collect();
        let listed: Vec<_> = latest.iter().map(|event| &**event).collect();
        self.waits = WaitList::NONE;
        self.push_with(|queue, waits, want_event| {
            queue.enqueue(&Command::Marker, WaitList(&listed).and(waits.iter().next()), want_event)
        })
    }

    pub fn queue(&self) -> &'a Object<Queue<B>> {
        self.queue
    }

    /// Call this before pushing the first of several commands. Each then follows the one before.
    pub fn chain(&mut self) {
        self.want_event |= !self.queue.is_in_order();
    }

    /// Pushes a command of the backend's own, which `enqueue` issues as [`crate::backend::Queue::enqueue`] would.
    #[inline(always)]
    pub fn push_with(
        &mut self,
        enqueue: impl FnOnce(&B::Queue, Waits<B>, bool) -> Result<Option<B::Event>>,
    ) -> Result<()> {
        let event = enqueue(&self.queue.inner, self.next_waits(), self.want_event);
        // An error may be that of an earlier command, with this one on its way.
        self.queue.mark_busy();
        let event = event?;
        (self.waits, self.earlier) = (WaitList::NONE, None);
        let previous = std::mem::replace(&mut self.last, event);
        if self.first.is_none() && self.queue.flags.has(UR_QUEUE_FLAG_PROFILING_ENABLE) {
            self.first = previous;
        }
        Ok(())
    }

    /// If the driver has no device memory for the command, such as for a kernel's stack, the pools give up theirs.
    #[inline(always)]
    pub fn push(&mut self, command: &Command<B>) -> Result<()> {
        self.push_with(|queue, waits, want_event| queue.enqueue(command, waits, want_event))
            .or_else(|error| self.push_again(command, error))
    }

    #[cold]
    fn push_again(&mut self, command: &Command<B>, error: Error) -> Result<()> {
        if error.code() != UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY {
            return Err(error);
        }
        let mut first = Some(error);
        POOL.retry(|| {
            first.take().map_or_else(|| self.push_with(|queue, waits, event| queue.enqueue(command, waits, event)), Err)
        })
    }

    #[inline(always)]
    pub(crate) fn launch(&mut self, launch: Launch<B>) -> Result<()> {
        self.push(&if launch.range.global.contains(&0) { Command::Marker } else { Command::Launch(launch) })
    }

    /// Each end comes with its pitch. The rows are copied one at a time if the backend cannot do better.
    pub fn copy_2d(&mut self, to: (Memory, usize), from: (Memory, usize), width: usize, height: usize) -> Result<()> {
        let ((to, to_pitch), (from, from_pitch)) = (to, from);
        if height == 1 || (to_pitch == width && from_pitch == width) {
            return self.push(&Command::Copy { to, from, size: width * height });
        }
        match self.push(&Command::Copy2d { to, to_pitch, from, from_pitch, width, height }) {
            Err(error) if error.is_unsupported() => self.chain(),
            result => return result,
        }
        (0..height).try_for_each(|row| {
            self.push(&Command::Copy {
                to: to.offset(row * to_pitch),
                from: from.offset(row * from_pitch),
                size: width,
            })
        })
    }

    /// Fills with a pattern of any length, by copies that double in size if the backend cannot.
    pub fn fill(&mut self, to: Memory, pattern: &[u8], size: usize) -> Result<()> {
        match self.push(&Command::Fill { to, pattern, size }) {
            Err(error) if error.is_unsupported() => self.chain(),
            result => return result,
        }
        let (seed, mut steps) = fill_steps(pattern, size);
        self.with_host_copy(&seed, |this, from| this.push(&Command::Copy { to, from, size: seed.len() }))?;
        steps.try_for_each(|(done, more)| self.push(&Command::Copy { to: to.offset(done), from: to, size: more }))
    }

    pub(crate) fn fill_2d(
        &mut self,
        to: Memory,
        pitch: usize,
        pattern: &[u8],
        width: usize,
        height: usize,
    ) -> Result<()> {
        if pitch == width || height == 1 {
            return self.fill(to, pattern, width * height);
        }
        self.chain();
        if !width.is_multiple_of(pattern.len()) {
            // The pattern runs on from one row into the next, so no two neighbours are alike.
            let rows = pattern.repeat(width * height / pattern.len());
            return self.with_host_copy(&rows, |this, from| this.copy_2d((to, pitch), (from, width), width, height));
        }
        self.fill(to, pattern, width)?;
        doublings(1, height)
            .try_for_each(|(done, more)| self.copy_2d((to.offset(done * pitch), pitch), (to, pitch), width, more))
    }

    /// Lends `push` a copy of `bytes` in host USM if there is such, which lasts until its commands are done.
    #[allow(unsafe_code)]
    pub fn with_host_copy(&mut self, bytes: &[u8], push: impl FnOnce(&mut Self, Memory) -> Result<()>) -> Result<()> {
        let context = &self.queue.context;
        let pointer = match context.usm.allocate_copy(bytes) {
            Err(error) if error.is_unsupported() => {
                let copy = bytes.to_vec();
                // SAFETY: the copy is kept until the commands are done.
                let pushed = push(self, Memory::ordinary(unsafe { Pointer::new(copy.as_ptr()) }));
                context.work.keep_until_done(copy);
                return pushed;
            }
            result => result?,
        };
        let pushed = push(self, Memory { pointer, kind: Some(MemoryKind::Host) });
        pushed.and(context.usm.free_temporary(pointer))
    }
}

/// A fill made of copies: the bytes to put at its start, then each copy of the start as its offset and its size.
pub fn fill_steps(pattern: &[u8], size: usize) -> (Vec<u8>, impl Iterator<Item = (usize, usize)> + use<>) {
    let seed = pattern.repeat((FILL_SEED.min(size) / pattern.len()).max(1));
    let steps = doublings(seed.len(), size);
    (seed, steps)
}

/// The steps that grow `done` to `total`, each as the amount so far and the amount to add.
fn doublings(done: usize, total: usize) -> impl Iterator<Item = (usize, usize)> {
    let amounts = std::iter::successors(Some(done), |done| done.checked_mul(2));
    amounts.take_while(move |&done| done < total).map(move |done| (done, done.min(total - done)))
}
