//! The graph cache: a run of launches is replayed as one graph, which costs the driver far less than each launch would.
//!
//! A node is cheapest to rewrite when only its arguments change, so a run that keeps coming back gets a graph of its
//! own, even if it is a single launch. Other runs share one graph of each length.
//!
//! A graph's launches start early where `driver/edges.rs` lets them, and a lone launch's graph may give a [`Signal`].
//!
//! Making a graph is paid for out of the time that the stream's launches have saved, so a short program loses none. It
//! can also wait for all the work on the device, so it is done only when there is none.

use std::hash::BuildHasher;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use urox_core::{Error, Result};

use super::signal::{Forecast, Signal};
use crate::driver::edges::{self, Early, SHORTEST_STRETCH};
use crate::driver::followers::{Follower, Row};
use crate::driver::words::SET;
use crate::driver::{self, Bound, Dispatch, Edge, Gpu, Handle, Vendor, Word};

/// Lengths are powers of two, up to this one.
pub const LONGEST: usize = 64;
/// A shorter graph saves nothing if its kernels have to be rewritten too.
const SHORTEST_SHARED: usize = 4;
/// Each takes about 110 KiB of an H100's memory.
const MOST_GRAPHS: usize = 512;
/// A stream may have this many even so.
const GRAPHS_FOR_EACH: usize = 8;
/// A run that has not come back in this many submissions is forgotten.
const MEMORY: u32 = 2048;
/// About what pinning the words for signals takes, in microseconds.
const PINNING: usize = 1000;

/// About what making a graph takes, in microseconds.
fn price<D: Vendor>(order: &Order<D>, gpu: &Gpu<D>) -> usize {
    let pins = order.signal.is_some() && !gpu.words.are_pinned();
    16 + 10 * (order.run.len() + usize::from(order.signal.is_some())) + if pins { PINNING } else { 0 }
}

/// About the microseconds that a submission saves, against a plain launch with an event for each kernel.
fn saving(launches_in_graph: usize) -> usize {
    (3 * launches_in_graph).saturating_sub(1).max(1)
}

/// Whether a graph took so little of a run that the rest is better submitted one by one than offered again.
pub fn is_poor(sent: usize, length: usize) -> bool {
    8 * sent.max(1) <= length
}

pub type Run<'a> = [(&'a Dispatch, &'a [Word])];

/// Where a run is to go.
pub struct Target<'a, D: Vendor> {
    pub gpu: &'static Gpu<D>,
    pub api: Bound<D>,
    pub stream: Handle,
    /// Room for the addresses of a launch's arguments.
    pub table: &'a mut Vec<usize>,
}

/// A run, and what its graph does besides.
struct Order<'a, D: 'static> {
    run: &'a Run<'a>,
    /// One for each launch but the first, or none if no launch is to start early.
    followers: &'a [Follower],
    is_shared: bool,
    /// The signal that the graph gives when it ends, and the position of its launch.
    signal: Option<(&'a Signal<D>, u64)>,
}

/// The runs that a graph serves.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    length: usize,
    /// Of their dispatches, unless it is shared.
    hash: Option<u64>,
    /// A bit for each launch that has a follower.
    followers: u64,
    are_brief: bool,
    signals: bool,
}

impl<'a, D> Order<'a, D> {
    fn own(run: &'a Run<'a>, followers: &'a [Follower]) -> Self {
        Self { run, followers: &followers[..followers.len().min(run.len() - 1)], is_shared: false, signal: None }
    }

    /// Runs of one length share three graphs: for launches that can all start early, are all brief too, or neither.
    fn shared(run: &'a Run<'a>, followers: &'a [Follower]) -> Option<Self> {
        let own = Self::own(run, followers);
        let followers = if own.followers.iter().all(|it| it.function().is_some()) { own.followers } else { &[] };
        (run.len() >= SHORTEST_SHARED).then_some(Self { followers, is_shared: true, ..own })
    }

    fn are_brief(&self) -> bool {
        self.followers.iter().all(|it| it.is_brief())
    }

    #[inline]
    fn key(&self) -> Key {
        let hash = || self.run.iter().fold(0, |hash, (dispatch, _)| FxBuildHasher.hash_one((hash, dispatch)));
        Key {
            length: self.run.len(),
            hash: (!self.is_shared).then(hash),
            followers: self.followers.iter().fold(0, |bits, it| bits << 1 | u64::from(it.function().is_some())),
            are_brief: self.are_brief(),
            signals: self.signal.is_some(),
        }
    }

    /// What the node for the launch at `index` is given.
    #[inline]
    fn dispatch(&self, index: usize) -> Dispatch {
        let dispatch = *self.run[index].0;
        let follower = self.followers.get(index.wrapping_sub(1)).and_then(|it| it.function());
        Dispatch { function: follower.unwrap_or(dispatch.function), ..dispatch }
    }

    /// The edge into each launch but the first. A shared graph may be given launches of any size.
    fn edges(&self, compute_units: usize) -> impl Iterator<Item = Edge> + use<D> {
        let any = Early { weight: usize::MAX, is_brief: self.are_brief() };
        let early = |(launch, follower): (&(&Dispatch, _), &Follower)| {
            follower.early(edges::weight(launch.0)).map(|own| if self.is_shared { any } else { own })
        };
        let launches: SmallVec<[_; LONGEST]> = self.run[1..].iter().zip(self.followers).map(early).collect();
        edges::choose(&launches, compute_units).into_iter()
    }
}

struct Node {
    handle: Handle,
    dispatch: Dispatch,
    arguments: Vec<Word>,
}

/// Kernel nodes in a row, kept and rewritten for each run.
struct CachedGraph<D: Vendor> {
    gpu: &'static Gpu<D>,
    handle: Handle,
    executable: Option<Handle>,
    nodes: Vec<Node>,
}

impl<D: Vendor> CachedGraph<D> {
    #[cold]
    fn new(order: &Order<D>, target: &mut Target<D>) -> Result<Self> {
        let (gpu, api) = (target.gpu, target.api);
        let mut graph = Self { gpu, handle: api.create_graph()?, executable: None, nodes: Vec::new() };
        gpu.cached_graphs.fetch_add(1, Relaxed);
        let mut edges = order.edges(gpu.limits.compute_units);
        for (index, &(_, arguments)) in order.run.iter().enumerate() {
            let (dispatch, previous) = (order.dispatch(index), graph.nodes.last().map(|node| node.handle));
            let early = previous.and_then(|from| Some((from, edges.next().filter(|&edge| edge != Edge::Ordinary)?)));
            let (after, call) = (previous.filter(|_| early.is_none()), dispatch.call(arguments, target.table));
            let handle = D::add_node(api, graph.handle, after.as_slice(), driver::Node::Launch(&call))?;
            early.map_or(Ok(()), |(from, edge)| D::add_edge(api, graph.handle, from, handle, edge))?;
            graph.nodes.push(Node { handle, dispatch, arguments: arguments.to_vec() });
        }
        if let Some(((signal, _), last)) = order.signal.zip(graph.nodes.last()) {
            let word = signal.word(gpu).ok_or_else(|| Error::unsupported("no word is left for a signal"))?;
            D::add_host_write(api, graph.handle, last.handle, word, SET)?;
        }
        graph.executable = Some(api.instantiate(graph.handle)?);
        Ok(graph)
    }

    #[inline]
    fn replay(&mut self, order: &Order<D>, target: &mut Target<D>) -> Result<()> {
        let (api, executable) = (target.api, self.executable.unwrap_or_default());
        for (index, (node, &(_, arguments))) in self.nodes.iter_mut().zip(order.run).enumerate() {
            let dispatch = order.dispatch(index);
            if node.dispatch != dispatch || node.arguments != arguments {
                D::rewrite_node(api, executable, node.handle, &dispatch.call(arguments, target.table))?;
                node.dispatch = dispatch;
                arguments.clone_into(&mut node.arguments);
            }
        }
        let launch = || api.launch_graph(executable, target.stream);
        order.signal.map_or_else(launch, |(signal, position)| signal.arm(position, launch))
    }
}

impl<D: Vendor> Drop for CachedGraph<D> {
    fn drop(&mut self) {
        self.gpu.cached_graphs.fetch_sub(1, Relaxed);
        _ = self.gpu.api.destroy_graph(self.handle, self.executable);
    }
}

/// What a stream has to spend on graphs.
#[derive(Default)]
struct Budget {
    microseconds: usize,
    graphs: usize,
}

struct Entry<D: Vendor> {
    graph: Option<CachedGraph<D>>,
    /// Launches that it would have carried.
    missed: u32,
    /// Each failure doubles the wait before the next try.
    failures: u32,
    is_recent: bool,
}

impl<D: Vendor> Default for Entry<D> {
    fn default() -> Self {
        Self { graph: None, missed: 0, failures: 0, is_recent: false }
    }
}

impl<D: Vendor> Entry<D> {
    /// Returns whether the run was submitted.
    #[inline]
    fn replay(&mut self, order: &Order<D>, target: &mut Target<D>, budget: &mut Budget) -> bool {
        self.is_recent = true;
        let is_due = || self.missed >> self.failures.min(16) >= 16 + 4 * order.run.len() as u32;
        if self.graph.is_none() && is_due() && budget.microseconds >= price(order, target.gpu) {
            self.make(order, target, budget);
        }
        let Some(graph) = &mut self.graph else { return false };
        // Launching one by one either works, or finds which launch is at fault.
        let replayed = graph.replay(order, target).inspect_err(|error| tracing::debug!("a graph was refused: {error}"));
        if replayed.is_err() {
            (self.graph, self.missed, self.failures) = (None, 0, self.failures + 1);
            budget.graphs -= 1;
        }
        replayed.is_ok()
    }

    #[cold]
    fn make(&mut self, order: &Order<D>, target: &mut Target<D>, budget: &mut Budget) {
        const MOST_DOUBLINGS_FOR_A_BUSY_GPU: u32 = 4;
        let (gpu, price) = (target.gpu, price(order, target.gpu));
        (self.missed, budget.microseconds) = (0, budget.microseconds - price);
        let has_room = gpu.cached_graphs.load(Relaxed) < MOST_GRAPHS || budget.graphs < GRAPHS_FOR_EACH;
        // A GPU that stays busy for longer than this is not waiting for launches.
        let patience = Duration::from_micros(price.clamp(60, 300) as u64);
        let made = has_room.then(|| gpu.when_idle(patience, || CachedGraph::new(order, target))).flatten();
        let Some(made) = made else {
            self.failures += u32::from(self.failures < MOST_DOUBLINGS_FOR_A_BUSY_GPU);
            return;
        };
        self.graph = made.inspect_err(|error| tracing::debug!("a graph could not be made: {error}")).ok();
        if self.graph.is_some() { budget.graphs += 1 } else { self.failures += 1 }
    }
}

/// The follower of each launch but the first, or none if the run is too short for any to start early.
#[inline]
fn followers<D: Vendor>(run: &Run, gpu: &Gpu<D>) -> Row {
    if run.len() <= SHORTEST_STRETCH || !gpu.overlaps_kernels {
        return Row::new();
    }
    gpu.followers.of(run[1..].iter().map(|(dispatch, _)| dispatch.function))
}

/// One stream's graphs. A graph's launches follow each other, so streams cannot share them.
pub struct GraphCache<D: Vendor> {
    entries: FxHashMap<Key, Entry<D>>,
    budget: Budget,
    submissions: u32,
    unloads: u64,
    forecast: Forecast,
}

impl<D: Vendor> Default for GraphCache<D> {
    fn default() -> Self {
        let (entries, budget, submissions, unloads, forecast) = Default::default();
        Self { entries, budget, submissions, unloads, forecast }
    }
}

impl<D: Vendor> GraphCache<D> {
    /// Submits as much of the start of `run` as one graph takes, and says how many launches that was. It may be none.
    #[inline]
    pub fn submit(&mut self, run: &Run, target: &mut Target<D>) -> usize {
        let gpu = target.gpu;
        if run.len() < gpu.shortest_graph {
            return 0;
        }
        self.age(gpu);
        let best = &run[..1 << run.len().ilog2()];
        let followers = followers(best, gpu);
        let own = Order::own(best, &followers);
        let is_replayed = self.replay(&own, target);
        let sent = if is_replayed { best.len() } else { self.replay_substitute(best, &followers, target) };
        self.budget.microseconds += saving(sent);
        if !is_replayed {
            let missed = if is_poor(sent, run.len()) { run.len() } else { sent.max(1) };
            let shared = Order::shared(best, &followers).filter(|_| sent < best.len());
            shared.iter().chain([&own]).for_each(|order| self.note_missed(order, missed));
        }
        if sent > SHORTEST_STRETCH && followers.contains(&Follower::Later) {
            let row: SmallVec<[_; LONGEST]> = run[1..sent].iter().map(|it| it.0.function).zip(followers).collect();
            gpu.followers.note_missed(&row, 1);
        }
        sent
    }

    /// Submits a lone launch as a graph that signals its end, if a wait is expected next. Says whether it did.
    #[inline]
    pub fn submit_with_signal(&mut self, run: &Run, target: &mut Target<D>, signal: &Signal<D>, position: u64) -> bool {
        if target.gpu.shortest_graph > 1 || !self.forecast.expects_wait(signal, position) || !signal.is_free() {
            return false;
        }
        self.age(target.gpu);
        let order = Order { signal: Some((signal, position)), ..Order::own(run, &[]) };
        let is_replayed = self.replay(&order, target);
        if is_replayed {
            self.budget.microseconds += saving(1)
        } else {
            self.note_missed(&order, 1)
        }
        is_replayed
    }

    #[inline]
    fn replay(&mut self, order: &Order<D>, target: &mut Target<D>) -> bool {
        self.entries.get_mut(&order.key()).is_some_and(|entry| entry.replay(order, target, &mut self.budget))
    }

    fn note_missed(&mut self, order: &Order<D>, launches: usize) {
        let entry = self.entries.entry(order.key()).or_default();
        (entry.missed, entry.is_recent) = (entry.missed.saturating_add(launches as u32), true);
    }

    /// Uses the shared graph of the run's length, or else the longest shorter one.
    #[inline(never)]
    fn replay_substitute(&mut self, best: &Run, followers: &[Follower], target: &mut Target<D>) -> usize {
        let starts = (0..=best.len().ilog2()).rev().map(|power| &best[..1 << power]);
        let own = |run| Some(Order::own(run, followers)).filter(|order| order.run.len() < best.len());
        let mut orders = starts.flat_map(|run| own(run).into_iter().chain(Order::shared(run, followers)));
        orders.find(|order| self.replay(order, target)).map_or(0, |order| order.run.len())
    }

    #[inline]
    fn age(&mut self, gpu: &Gpu<D>) {
        self.submissions += 1;
        if self.submissions > MEMORY || self.unloads != gpu.unloads.load(Relaxed) {
            self.forget(gpu);
        }
    }

    #[cold]
    fn forget(&mut self, gpu: &Gpu<D>) {
        let unloads = gpu.unloads.load(Relaxed);
        let is_valid = std::mem::replace(&mut self.unloads, unloads) == unloads;
        self.entries.retain(|_, entry| std::mem::take(&mut entry.is_recent) && is_valid);
        self.budget.graphs = self.entries.values().filter(|entry| entry.graph.is_some()).count();
        self.submissions = 0;
    }
}

#[cfg(test)]
mod tests {
    use urox_core::geometry::Shape;

    use super::{Dispatch, Edge, Follower, Handle, Order};

    #[test]
    fn a_run_with_a_lasting_kernel_shares_no_graph_with_brief_ones() {
        let (function, shape) = (Handle(1), Shape { groups: [1; 3], local: [1; 3] });
        let dispatch = Dispatch { function, shape, local_memory: 0, cooperative: false, is_foreign: false };
        let run = [(&dispatch, &[][..]); 4];
        let followers =
            [[true; 3], [true, true, false]].map(|row| row.map(|is_brief| Follower::Ready { function, is_brief }));
        let [brief, mixed] = followers.each_ref().map(|it| Order::<()>::shared(&run, it).unwrap());
        assert!(brief.key() != mixed.key());
        assert!(brief.edges(132).eq([Edge::AtEnd, Edge::AtStart, Edge::AtStart]));
        assert!(mixed.edges(132).eq([Edge::AtEnd; 3]));
    }
}
