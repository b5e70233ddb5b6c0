//! The driver's side of a scheduler: turning a batch of commands into driver calls.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};

use smallvec::SmallVec;
use urox_core::{Error, Result, retry_with_pools_emptied};

use super::command::{Command, CommandList, Op, Transfer};
use super::graph_cache::{GraphCache, LONGEST, Target, is_poor};
use super::pending::Pending;
use super::streams::{BUSIEST_STREAMS, StreamSet};
use super::sync_point::SyncPoint;
use crate::driver::pinned::Pinned;
use crate::driver::{Bound, Handle, Vendor};

/// How far ahead to look for launches on the same stream.
const WINDOW: usize = 512;
/// The driver's buffer for `printf` is emptied after this many launches, which is too seldom to slow them much.
const LAUNCHES_BETWEEN_FLUSHES: usize = 1024;

pub struct Submitter<D: Vendor> {
    batch: CommandList<D>,
    /// The batch's number, and its first command that is still to be submitted.
    number: u64,
    next: usize,
    /// For each stream.
    caches: Vec<GraphCache<D>>,
    /// Native code may be capturing an exposed stream, and a graph cannot be launched then.
    is_exposed: bool,
    /// How many launches are left of a run that the cache had no good graph for, and which is not looked at again.
    singly: usize,
    launches_since_flush: usize,
    table: Vec<usize>,
    spent_points: Vec<Arc<SyncPoint<D>>>,
}

impl<D: Vendor> Default for Submitter<D> {
    fn default() -> Self {
        let (batch, number, next, caches, is_exposed, singly, launches_since_flush, table, spent_points) =
            Default::default();
        Self { batch, number, next, caches, is_exposed, singly, launches_since_flush, table, spent_points }
    }
}

#[inline]
fn cache_of<D: Vendor>(caches: &mut Vec<GraphCache<D>>, stream: usize) -> &mut GraphCache<D> {
    if caches.len() <= stream {
        caches.resize_with(stream + 1, GraphCache::default);
    }
    &mut caches[stream]
}

impl<D: Vendor> Submitter<D> {
    #[inline]
    pub fn is_drained(&self) -> bool {
        self.next == self.batch.commands.len()
    }

    /// Trades the drained batch for the list that has been filling, if that has anything. Returns its length.
    #[inline(always)]
    pub fn take(&mut self, pending: &mut Pending<D>) -> usize {
        if pending.list.commands.is_empty() {
            return 0;
        }
        self.batch.commands.clear();
        self.batch.arguments.0.clear();
        std::mem::swap(&mut self.batch, &mut pending.list);
        pending.batches += 1;
        (self.number, self.next, self.singly, self.is_exposed) = (pending.batches, 0, 0, pending.exposed);
        if !self.spent_points.is_empty() {
            self.spent_points.drain(..).for_each(|point| pending.keep_spare(point));
        }
        self.batch.commands.len()
    }

    /// Submits the next command, or a graph that starts with it. The batch must not be drained.
    #[inline(always)]
    pub fn step(&mut self, streams: &StreamSet<D>) {
        if self.launches_since_flush >= LAUNCHES_BETWEEN_FLUSHES {
            self.flush_printf(streams);
        }
        let api = streams.gpu.bind();
        let commands = &self.batch.commands[self.next..];
        let Command { stream, position, ref op } = commands[0];
        let is_replayed = match (&api, op) {
            (Err(_), _) => false,
            _ if self.is_exposed => false,
            // The usual direct launch, for which there is no run to look for.
            (&Ok(api), Op::Launch(dispatch, arguments)) if commands.len() == 1 || self.singly > 0 => {
                self.singly = self.singly.saturating_sub(1);
                let run = [(dispatch, &self.batch.arguments.0[arguments.clone()])];
                let target =
                    &mut Target { gpu: streams.gpu, api, stream: streams.handle(stream), table: &mut self.table };
                let may_replay = dispatch.fits_a_node() && stream < BUSIEST_STREAMS;
                let is_replayed = may_replay && {
                    let cache = cache_of(&mut self.caches, stream);
                    let signal = streams.signal(stream).filter(|_| commands.len() == 1);
                    signal.is_some_and(|signal| cache.submit_with_signal(&run, target, signal, position))
                        || cache.submit(&run, target) == 1
                };
                if is_replayed {
                    (self.next, self.launches_since_flush) = (self.next + 1, self.launches_since_flush + 1);
                    streams.note_submitted(stream, position);
                }
                is_replayed
            }
            (&Ok(api), _) => commands.len() > 1 && self.submit_run(streams, api),
        };
        if !is_replayed {
            self.submit_one(streams, api);
        }
        while self.batch.commands.get(self.next).is_some_and(|command| matches!(command.op, Op::Submitted)) {
            self.next += 1;
        }
        if self.is_drained() {
            streams.batches.0.store(self.number, Release);
        }
    }

    #[cold]
    fn flush_printf(&mut self, streams: &StreamSet<D>) {
        let Command { stream, op, .. } = &self.batch.commands[self.next];
        if op.function().is_some() {
            self.launches_since_flush = 0;
            if streams.gpu.prints.load(Relaxed) && !self.is_exposed {
                _ = streams.gpu.bind().and_then(|api| D::flush_printf(api, streams.handle(*stream)));
            }
        }
    }

    /// Submits the launches that come next on one stream as a graph, if the cache has one for them.
    #[inline(never)]
    fn submit_run(&mut self, streams: &StreamSet<D>, api: Bound<D>) -> bool {
        if self.next == 0 {
            self.batch.fuse_transfers();
        }
        let (commands, words) = (&mut self.batch.commands[self.next..], &self.batch.arguments.0);
        let (gpu, stream) = (streams.gpu, commands[0].stream);
        if commands.len() < gpu.shortest_graph || commands[0].op.function().is_none() {
            return false;
        }
        if stream >= BUSIEST_STREAMS && commands[1].stream != stream {
            return false;
        }
        let mut run = SmallVec::<[_; LONGEST]>::new();
        // Commands on other streams can be overtaken: whatever this stream needs of them is a wait on this stream.
        for command in commands.iter().take(WINDOW).filter(|command| command.stream == stream) {
            match &command.op {
                Op::Launch(dispatch, arguments) if dispatch.fits_a_node() && run.len() < LONGEST => {
                    run.push((dispatch, &words[arguments.clone()]));
                }
                Op::Start(point) | Op::Record(point) if !point.is_held() => {}
                _ => break,
            }
        }
        if run.len() > 1 {
            // Nothing says that one node's writes reach the host before the next node's, as they do between graphs.
            let pinned = Pinned::read();
            run.truncate(1 + run[1..].iter().take_while(|(_, arguments)| !pinned.is_named_in(arguments)).count());
        }
        let target = &mut Target { gpu, api, stream: streams.handle(stream), table: &mut self.table };
        let mut left = cache_of(&mut self.caches, stream).submit(&run, target);
        self.singly = if is_poor(left, run.len()) { run.len() - left.max(1) } else { 0 };
        drop(run);
        if left == 0 {
            return false;
        }
        self.launches_since_flush += left;
        for command in commands.iter_mut().filter(|command| command.stream == stream) {
            match std::mem::replace(&mut command.op, Op::Submitted) {
                Op::Launch(..) if left == 1 => {
                    streams.note_submitted(stream, command.position);
                    break;
                }
                Op::Launch(..) => left -= 1,
                Op::Record(point) => self.spent_points.push(point),
                _ => {}
            }
        }
        true
    }

    #[inline(never)]
    fn submit_one(&mut self, streams: &StreamSet<D>, api: Result<Bound<D>>) {
        let Command { stream, position, ref mut op } = self.batch.commands[self.next];
        let op = std::mem::replace(op, Op::Submitted);
        if let Err(error) = api.and_then(|api| self.issue(api, streams.handle(stream), &op)) {
            match &op {
                Op::Record(point) => Self::do_without_record(streams, point, error),
                op => streams.fail(error, Some(position), op.function()),
            }
        }
        if let Op::Record(point) = op {
            self.spent_points.push(point);
        }
        streams.note_submitted(stream, position);
    }

    #[inline(always)]
    fn issue(&mut self, api: Bound<D>, stream: Handle, op: &Op<D>) -> Result<()> {
        match op {
            Op::Launch(dispatch, arguments) => {
                let call = dispatch.call(&self.batch.arguments.0[arguments.clone()], &mut self.table);
                self.launches_since_flush += 1;
                // The driver may need memory for the kernel's stack.
                retry_with_pools_emptied(|| api.launch(&call, dispatch.cooperative, stream))
            }
            &Op::Transfer(Transfer::Copy { to, from, size }, _) => D::copy(api, to, from, size, stream),
            &Op::Transfer(Transfer::Set { to, word, size }, _) => api.set(to, word, size, stream),
            &Op::Transfer(Transfer::Write { to, size, from_word }, _) => {
                api.write_small(to, &CommandList::<D>::kept_bytes(&self.batch.arguments, from_word)[..size], stream)
            }
            Op::CopyArray(copy) => D::copy_3d(api, copy, stream),
            // A point that is waited for is recorded by now, or else complete.
            Op::Wait(point) if point.is_recorded() => api.stream_wait(stream, point.event(api)?),
            Op::Start(point) if point.is_held() => api.record(point.start.get(api)?, stream),
            Op::Record(point) if point.is_held() => {
                api.record(point.event(api)?, stream).map(|()| point.set_recorded())
            }
            Op::Wait(_) | Op::Start(_) | Op::Record(_) | Op::Nothing | Op::Submitted => Ok(()),
        }
    }

    /// An event that was never recorded reads as complete, so this waits until that is true. Only its time is lost.
    #[cold]
    fn do_without_record(streams: &StreamSet<D>, point: &SyncPoint<D>, error: Error) {
        if streams.finish(point.stream, point.position()).is_err() || point.enqueued.is_some() {
            streams.fail(error, None, None);
            // So that nobody waits for its record for ever.
            point.set_recorded();
        }
    }
}
