//! The graph cache: a run of launches is replayed as one graph, which costs the driver far less than each launch would.
//!
//! A node is cheapest to rewrite when only its arguments change, so a run that keeps coming back gets a graph of its
//! own, even if it is a single launch. Other runs share one graph of each length.
//!
//! Making a graph is paid for out of the time that the stream's launches have saved, so a short program loses none. It
//! can also wait for all the work on the device, so it is done only when there is none.

use std::hash::BuildHasher;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rustc_hash::{FxBuildHasher, FxHashMap};
use urox_core::Result;

use crate::driver::{self, Bound, Dispatch, Gpu, Handle, Vendor, Word};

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

/// About what making a graph of `length` launches takes, in microseconds.
fn price(length: usize) -> usize {
    16 + 10 * length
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
    fn new(run: &Run, target: &mut Target<D>) -> Result<Self> {
        let (gpu, api) = (target.gpu, target.api);
        let mut graph = Self { gpu, handle: api.create_graph()?, executable: None, nodes: Vec::new() };
        gpu.cached_graphs.fetch_add(1, Relaxed);
        for &(&dispatch, arguments) in run {
            let call = dispatch.call(arguments, target.table);
            let previous = graph.nodes.last().map(|node| node.handle);
            let handle = D::add_node(api, graph.handle, previous.as_slice(), driver::Node::Launch(&call))?;
            graph.nodes.push(Node { handle, dispatch, arguments: arguments.to_vec() });
        }
        graph.executable = Some(api.instantiate(graph.handle)?);
        Ok(graph)
    }

    #[inline]
    fn replay(&mut self, run: &Run, target: &mut Target<D>) -> Result<()> {
        let (api, executable) = (target.api, self.executable.unwrap_or_default());
        for (node, &(&dispatch, arguments)) in self.nodes.iter_mut().zip(run) {
            if node.dispatch != dispatch || node.arguments != arguments {
                D::rewrite_node(api, executable, node.handle, &dispatch.call(arguments, target.table))?;
                node.dispatch = dispatch;
                arguments.clone_into(&mut node.arguments);
            }
        }
        api.launch_graph(executable, target.stream)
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
    fn replay(&mut self, run: &Run, target: &mut Target<D>, budget: &mut Budget) -> bool {
        self.is_recent = true;
        let is_due = || self.missed >> self.failures.min(16) >= 16 + 4 * run.len() as u32;
        if self.graph.is_none() && is_due() && budget.microseconds >= price(run.len()) {
            self.make(run, target, budget);
        }
        let Some(graph) = &mut self.graph else { return false };
        // Launching one by one either works, or finds which launch is at fault.
        let replayed = graph.replay(run, target).inspect_err(|error| tracing::debug!("a graph was refused: {error}"));
        if replayed.is_err() {
            (self.graph, self.missed, self.failures) = (None, 0, self.failures + 1);
            budget.graphs -= 1;
        }
        replayed.is_ok()
    }

    #[cold]
    fn make(&mut self, run: &Run, target: &mut Target<D>, budget: &mut Budget) {
        const MOST_DOUBLINGS_FOR_A_BUSY_GPU: u32 = 4;
        let (gpu, price) = (target.gpu, price(run.len()));
        (self.missed, budget.microseconds) = (0, budget.microseconds - price);
        let has_room = gpu.cached_graphs.load(Relaxed) < MOST_GRAPHS || budget.graphs < GRAPHS_FOR_EACH;
        // A GPU that stays busy for longer than this is not waiting for launches.
        let patience = Duration::from_micros(price.clamp(60, 300) as u64);
        let made = has_room.then(|| gpu.when_idle(patience, || CachedGraph::new(run, target))).flatten();
        let Some(made) = made else {
            self.failures += u32::from(self.failures < MOST_DOUBLINGS_FOR_A_BUSY_GPU);
            return;
        };
        self.graph = made.inspect_err(|error| tracing::debug!("a graph could not be made: {error}")).ok();
        if self.graph.is_some() { budget.graphs += 1 } else { self.failures += 1 }
    }
}

/// The runs that a graph serves: their length and, unless it is shared, a hash of their dispatches.
type Key = (usize, Option<u64>);

#[inline]
fn own_key(run: &Run) -> Key {
    (run.len(), Some(run.iter().fold(0, |hash, (dispatch, _)| FxBuildHasher.hash_one((hash, dispatch)))))
}

fn shared_key(length: usize) -> Option<Key> {
    (length >= SHORTEST_SHARED).then_some((length, None))
}

/// One stream's graphs. A graph's launches follow each other, so streams cannot share them.
pub struct GraphCache<D: Vendor> {
    entries: FxHashMap<Key, Entry<D>>,
    budget: Budget,
    submissions: u32,
    unloads: u64,
}

impl<D: Vendor> Default for GraphCache<D> {
    fn default() -> Self {
        Self { entries: FxHashMap::default(), budget: Budget::default(), submissions: 0, unloads: 0 }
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
        self.submissions += 1;
        if self.submissions > MEMORY || self.unloads != gpu.unloads.load(Relaxed) {
            self.forget(gpu);
        }
        let best = &run[..1 << run.len().ilog2()];
        let key = own_key(best);
        if self.entries.get_mut(&key).is_some_and(|entry| entry.replay(best, target, &mut self.budget)) {
            self.budget.microseconds += saving(best.len());
            return best.len();
        }
        let sent = self.replay_substitute(best, target);
        self.budget.microseconds += saving(sent);
        let shared = shared_key(best.len()).filter(|_| sent < best.len());
        let missed = if is_poor(sent, run.len()) { run.len() } else { sent.max(1) };
        for key in shared.into_iter().chain([key]) {
            let entry = self.entries.entry(key).or_default();
            (entry.missed, entry.is_recent) = (entry.missed.saturating_add(missed as u32), true);
        }
        sent
    }

    /// Uses the shared graph of the run's length, or else the longest shorter one.
    #[inline(never)]
    fn replay_substitute(&mut self, best: &Run, target: &mut Target<D>) -> usize {
        let lengths = (0..=best.len().ilog2()).rev().map(|power| 1 << power);
        let own = |length: usize| (length < best.len()).then(|| own_key(&best[..length]));
        let mut keys = lengths.flat_map(|length| own(length).into_iter().chain(shared_key(length)));
        let mut replays = |key: &Key| {
            self.entries.get_mut(key).is_some_and(|entry| entry.replay(&best[..key.0], target, &mut self.budget))
        };
        keys.find(&mut replays).map_or(0, |(length, _)| length)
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
