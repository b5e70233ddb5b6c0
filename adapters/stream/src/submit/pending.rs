//! The callers' side of a scheduler: choosing a stream, and writing down what must happen on it.

use std::collections::VecDeque;
use std::sync::Arc;

use super::clock::Moment;
use super::command::{Command, CommandList, Op};
use super::policy::Policy;
use super::streams::StreamSet;
use super::sync_point::{SyncPoint, SyncRef};
use crate::driver::{Handle, Vendor};

const SPARE_POINTS: usize = 4096;
/// How many busy streams a command passes over before it takes its chance behind one.
const MOST_QUESTIONS: u32 = 3;
/// How many kernels an error can name as suspects.
pub const RECENT_KERNELS: usize = 8;

struct StreamEnd<D: Vendor> {
    /// The position of the stream's last command.
    last: u64,
    /// The sync point after that command. It is recorded only when something needs it or is about to follow it.
    tail: Option<Arc<SyncPoint<D>>>,
    /// The position of the last barrier that the stream follows.
    barrier: u64,
}

/// Where an out-of-order command should go.
pub enum Choice {
    Stream(usize),
    /// Ask the driver whether this stream has got to this position, and then choose again.
    Ask(usize, u64),
}

pub struct Pending<D: Vendor> {
    pub list: CommandList<D>,
    /// How many lists the submitter has taken.
    pub batches: u64,
    pub policy: Policy,
    /// Whether native code has the first stream too, and may use it at any time.
    pub exposed: bool,
    pub position: u64,
    /// The position at the last commit.
    pub committed: u64,
    ends: Vec<StreamEnd<D>>,
    /// The stream whose turn it is, once there can be no more of them.
    turn: usize,
    barrier: Option<SyncRef<D>>,
    spare_points: VecDeque<Arc<SyncPoint<D>>>,
    /// Distinct functions, newest last, each with the stream and position of its last launch.
    pub recent: Vec<(Handle, usize, u64)>,
}

impl<D: Vendor> Default for Pending<D> {
    fn default() -> Self {
        let (list, batches, policy, exposed, position, committed, turn, barrier, spare_points, recent) =
            Default::default();
        let ends = vec![StreamEnd { last: 0, tail: None, barrier: 0 }];
        Self { list, batches, policy, exposed, position, committed, ends, turn, barrier, spare_points, recent }
    }
}

impl<D: Vendor> Pending<D> {
    pub fn last(&self, stream: usize) -> u64 {
        self.ends[stream].last
    }

    /// The streams that may have unfinished work.
    pub fn busy_streams(&self, streams: &StreamSet<D>) -> impl Iterator<Item = usize> + use<D> {
        let is_busy = |(index, end): (usize, &StreamEnd<D>)| {
            u128::from(end.last > streams.completed(index) || streams.is_lent(index)) << index
        };
        let busy = self.ends.iter().enumerate().map(is_busy).sum::<u128>() | u128::from(self.exposed);
        (0..self.ends.len()).filter(move |stream| busy >> stream & 1 == 1)
    }

    /// For an out-of-order command: the stream that ends in a dependency or the barrier, or else one with nothing in its way.
    ///
    /// Once there can be no more streams, they take turns. The next may have a long kernel on it, so the driver is asked
    /// first if `questions`, how often it has been asked for this command, is given.
    pub fn choose_stream<'a>(
        &mut self,
        streams: &StreamSet<D>,
        mut after: impl Iterator<Item = &'a SyncRef<D>>,
        questions: Option<u32>,
    ) -> Choice {
        let is_last = |point: &&SyncRef<D>| point.position() == self.last(point.stream);
        if let Some(point) = after.find(is_last).or(self.barrier.as_ref().filter(is_last)) {
            return Choice::Stream(point.stream);
        }
        let count = self.ends.len();
        let is_free = |stream: usize| self.ends[stream].last <= streams.completed(stream) && !streams.is_lent(stream);
        if count < streams.capacity() {
            let free = (0..count).find(|&stream| is_free(stream));
            self.ends.extend(free.is_none().then_some(StreamEnd { last: 0, tail: None, barrier: 0 }));
            return Choice::Stream(free.unwrap_or(count));
        }
        // A stream that has been waited for is used again, so that its graphs are.
        let mut stream = [0, (self.turn + count - 1) % count].into_iter().find(|&it| is_free(it)).unwrap_or(self.turn);
        if questions > Some(0) && !is_free(stream) || streams.is_lent(stream) {
            stream = (stream + 1) % count;
        }
        // An exposed stream cannot be asked, since native code may be capturing it.
        stream = stream.max(self.exposed.into());
        let is_chosen = is_free(stream) || questions.is_none_or(|asked| asked == MOST_QUESTIONS);
        self.turn = (stream + usize::from(is_chosen)) % count;
        if is_chosen { Choice::Stream(stream) } else { Choice::Ask(stream, self.last(stream)) }
    }

    /// Appends a command, after the record of the stream's tail if anyone still holds that.
    #[inline(always)]
    pub fn push(&mut self, streams: &StreamSet<D>, stream: usize, op: Op<D>) {
        self.record_tail(streams, stream);
        self.position += 1;
        self.ends[stream].last = self.position;
        if let Some(function) = op.function() {
            self.note_launch(function, stream);
        }
        self.list.commands.push(Command { stream, position: self.position, op });
    }

    #[inline(always)]
    pub fn note_launch(&mut self, function: Handle, stream: usize) {
        match self.recent.iter_mut().rfind(|entry| entry.0 == function) {
            Some(entry) => *entry = (function, stream, self.position),
            None => {
                if self.recent.len() == RECENT_KERNELS {
                    self.recent.remove(0);
                }
                self.recent.push((function, stream, self.position));
            }
        }
    }

    /// Ends the stream's tail, with a record if it is held and not known to be complete.
    #[inline(always)]
    pub fn record_tail(&mut self, streams: &StreamSet<D>, stream: usize) {
        match self.ends[stream].tail.take() {
            None => {}
            Some(point) if !point.is_held() => self.spare_points.push_front(point),
            Some(point) if point.position() > streams.completed(stream) => self.push_record(point),
            Some(point) => self.keep_spare(point),
        }
    }

    /// Has `point` recorded, unless that is under way.
    pub fn record(&mut self, streams: &StreamSet<D>, point: &SyncPoint<D>) {
        if self.ends[point.stream].tail.as_deref().is_some_and(|tail| std::ptr::eq(tail, point)) {
            self.record_tail(streams, point.stream);
        }
    }

    fn push_record(&mut self, point: Arc<SyncPoint<D>>) {
        self.list.commands.push(Command { stream: point.stream, position: point.position(), op: Op::Record(point) });
    }

    /// Makes `stream` wait for a point of this scheduler.
    pub fn follow(&mut self, streams: &StreamSet<D>, stream: usize, point: &SyncRef<D>) {
        if point.stream != stream && point.position() > streams.completed(point.stream) {
            self.record(streams, point);
            self.push(streams, stream, Op::Wait(point.clone()));
        }
    }

    pub fn follow_barrier(&mut self, streams: &StreamSet<D>, stream: usize) {
        let seen = self.ends[stream].barrier;
        if let Some(barrier) = self.barrier.as_ref().filter(|barrier| barrier.position() > seen).cloned() {
            self.ends[stream].barrier = barrier.position();
            self.follow(streams, stream, &barrier);
        }
    }

    pub fn follow_all_streams(&mut self, streams: &StreamSet<D>, stream: usize) {
        for other in self.busy_streams(streams).filter(|&other| other != stream) {
            let end = self.hold_end(streams, other);
            self.follow(streams, stream, &end);
        }
    }

    /// A barrier gets a position of its own, so that it is later than any that a stream has seen.
    pub fn set_barrier(&mut self, streams: &StreamSet<D>, stream: usize) {
        self.push(streams, stream, Op::Nothing);
        self.barrier = Some(self.hold_tail(streams, stream));
        // Native work must follow it too, and comes with no call in which to arrange that.
        if self.exposed {
            self.follow_barrier(streams, 0);
        }
    }

    /// Holds the point after all that is on the stream now, with what callers have put there themselves.
    pub fn hold_end(&mut self, streams: &StreamSet<D>, stream: usize) -> SyncRef<D> {
        if self.exposed && stream == 0 || streams.is_lent(stream) {
            self.push(streams, stream, Op::Nothing);
        }
        self.hold_tail(streams, stream)
    }

    #[inline]
    pub fn hold_tail(&mut self, streams: &StreamSet<D>, stream: usize) -> SyncRef<D> {
        if let Some(tail) = &self.ends[stream].tail {
            return SyncRef::new(tail);
        }
        let point = self.fresh_point(streams, stream, None);
        point.set_position(self.last(stream));
        SyncRef::new(self.ends[stream].tail.insert(point))
    }

    pub fn start_timing(&mut self, streams: &StreamSet<D>, stream: usize, enqueued: Moment<D>) -> SyncRef<D> {
        let timing = SyncRef::new(&self.fresh_point(streams, stream, Some(enqueued)));
        self.push(streams, stream, Op::Start(timing.point()));
        timing
    }

    /// A timed point cannot wait in the tail: its record must follow its command at once.
    pub fn end_timing(&mut self, timing: &SyncRef<D>) {
        timing.set_position(self.last(timing.stream));
        self.push_record(timing.point());
    }

    #[inline(always)]
    fn fresh_point(&mut self, streams: &StreamSet<D>, stream: usize, enqueued: Option<Moment<D>>) -> Arc<SyncPoint<D>> {
        let mut spare = self.spare_points.pop_front();
        if let Some(in_use) = spare.take_if(|point| Arc::strong_count(point) > 1) {
            self.spare_points.push_back(in_use);
        }
        let mut point = spare.unwrap_or_else(|| Arc::new(SyncPoint::new(streams.gpu.api)));
        Arc::get_mut(&mut point).expect("nobody else has it").reuse(stream, enqueued);
        point
    }

    /// Takes back a point that has had its turn. It is reused once its holders have let go.
    #[inline]
    pub fn keep_spare(&mut self, point: Arc<SyncPoint<D>>) {
        if self.spare_points.len() < SPARE_POINTS {
            self.spare_points.push_back(point);
        }
    }
}
