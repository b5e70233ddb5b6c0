//! The graph cache: replaying a run of launches as one graph, which costs the driver far less than launching them one by one.
//!
//! A node is cheapest to rewrite when only its arguments change, so a run that keeps coming back gets a graph of its
//! own, even if it is a single launch. Other runs share one graph of each length.

use std::hash::BuildHasher;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::{FxBuildHasher, FxHashMap};
use urox_core::Result;

use crate::driver::{self, Bound, Dispatch, Gpu, Handle, Vendor, Word};

/// Lengths are powers of two, up to this one.
pub const LONGEST: usize = 64;
/// A shorter graph saves nothing if its kernels have to be rewritten too.
const SHORTEST_SHARED: usize = 4;
/// Each takes about 110 KiB of an H100's memory.
const MOST_GRAPHS: usize = 512;
/// A run that has not come back in this many submissions is forgotten.
const MEMORY: u32 = 2048;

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
    fn replay(&mut self, run: &Run, target: &mut Target<D>) -> bool {
        self.is_recent = true;
        // Making a graph costs as much as it saves in this many launches.
        let is_due = || self.missed >> self.failures.min(16) >= 16 + 4 * run.len() as u32;
        let replayed = match &mut self.graph {
            Some(graph) => graph.replay(run, target),
            None if is_due() && target.gpu.cached_graphs.load(Relaxed) < MOST_GRAPHS => {
                CachedGraph::new(run, target).and_then(|graph| self.graph.insert(graph).replay(run, target))
            }
            None => return false,
        };
        // Launching one by one either works, or finds which launch is at fault.
        if let Err(error) = &replayed {
            tracing::debug!("a graph of {} launches was refused: {error}", run.len());
            (self.graph, self.missed, self.failures) = (None, 0, self.failures + 1);
        }
        replayed.is_ok()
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
    submissions: u32,
    unloads: u64,
}

impl<D: Vendor> Default for GraphCache<D> {
    fn default() -> Self {
        Self { entries: FxHashMap::default(), submissions: 0, unloads: 0 }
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
        if self.entries.entry(key).or_default().replay(best, target) {
            return best.len();
        }
        let sent = self.replay_substitute(best, target);
        let shared = shared_key(best.len()).filter(|_| sent < best.len());
        for key in shared.into_iter().chain([key]) {
            let entry = self.entries.entry(key).or_default();
            (entry.missed, entry.is_recent) = (entry.missed.saturating_add(sent.max(1) as u32), true);
        }
        sent
    }

    /// Uses the shared graph of the run's length, or else the longest shorter one.
    #[inline(never)]
    fn replay_substitute(&mut self, best: &Run, target: &mut Target<D>) -> usize {
        let lengths = (0..=best.len().ilog2()).rev().map(|power| 1 << power);
        let own = |length: usize| (length < best.len()).then(|| own_key(&best[..length]));
        let mut keys = lengths.flat_map(|length| own(length).into_iter().chain(shared_key(length)));
        let mut replays =
            |key: &Key| self.entries.get_mut(key).is_some_and(|entry| entry.replay(&best[..key.0], target));
        keys.find(&mut replays).map_or(0, |(length, _)| length)
    }

    #[cold]
    fn forget(&mut self, gpu: &Gpu<D>) {
        let unloads = gpu.unloads.load(Relaxed);
        let is_valid = std::mem::replace(&mut self.unloads, unloads) == unloads;
        self.entries.retain(|_, entry| std::mem::take(&mut entry.is_recent) && is_valid);
        self.submissions = 0;
    }
}
