//! Where the lanes of a sub-group may be on different paths.
//!
//! A region runs from a branch whose condition varies to the first block that all its paths share, its exit. Regions
//! that overlap count as one. Outside the regions, either all of a sub-group's lanes run a block or none does.

use super::{Dominators, Graph};
use crate::ir::{BlockId, Exit, Function};

pub(crate) struct Divergence {
    post_dominators: Option<Dominators>,
    /// For a block in a region, that region's exit.
    inside: Vec<Option<BlockId>>,
    /// Likewise for a block whose branch starts one.
    starts: Vec<Option<BlockId>>,
    is_exit: Vec<bool>,
    /// Whether the kernel ends from here with nothing more to do.
    only_returns: Vec<bool>,
    reaches_exchange: Vec<bool>,
    /// Whether lanes that end at once start no region.
    excuses_departures: bool,
    /// The blocks at whose ends they do.
    departs: Vec<bool>,
}

impl Divergence {
    /// With no region yet. `function` has one return.
    pub(super) fn new(function: &Function, graph: &Graph, excuses_departures: bool) -> Self {
        let count = function.blocks.len();
        let mut only_returns = vec![false; count];
        for &id in graph.order.iter().rev() {
            let block = &function.blocks[id];
            only_returns[id] = block.instructions.is_empty()
                && matches!(block.exit, Exit::Return(_) | Exit::Jump(_))
                && block.exit.targets().iter().all(|&next| only_returns[next]);
        }
        let reaches_exchange = graph.leading_to(|id| function.blocks[id].has_collective(|kind| kind.exchanges));
        let (post_dominators, none) = (graph.post_dominators(function), vec![None; count]);
        Self {
            post_dominators,
            inside: none.clone(),
            starts: none,
            is_exit: vec![false; count],
            only_returns,
            reaches_exchange,
            excuses_departures,
            departs: vec![false; count],
        }
    }

    /// Notes that the condition of this block's branch varies. Says whether that makes a new region.
    pub(super) fn diverge(&mut self, function: &Function, block: BlockId) -> bool {
        let Some(tree) = &self.post_dominators else { return false };
        let Some(exit) = tree.parent(block).filter(|_| self.inside[block].or(self.starts[block]).is_none()) else {
            return false;
        };
        // A path that cannot return is not taken, or ends in a fault.
        let mut pending: Vec<_> =
            function.blocks[block].exit.targets().iter().copied().filter(|&to| tree.reaches(to)).collect();
        // Lanes that end at once are waited for by nobody, so the others are as good as together. But a shuffle could
        // not read them.
        let mut going_on = pending.iter().filter(|&&to| !self.only_returns[to]);
        let is_departure = match going_on.next() {
            Some(first) => going_on.all(|other| other == first) && !self.reaches_exchange[*first],
            None => true,
        };
        if pending.iter().all(|&to| to == pending[0]) {
            return false;
        }
        if is_departure && self.excuses_departures {
            self.departs[block] = true;
            return false;
        }
        (self.starts[block], self.is_exit[exit]) = (Some(exit), true);
        while let Some(next) = pending.pop() {
            match self.inside[next] {
                _ if next == exit || !tree.reaches(next) => {}
                Some(known) if tree.dominates(exit, known) && known != exit => pending.push(known),
                Some(_) => {}
                None => {
                    self.inside[next] = Some(exit);
                    pending.extend(function.blocks[next].exit.targets());
                }
            }
        }
        true
    }

    /// Joins each region to the one that its exit lies in.
    pub(super) fn merge(&mut self) {
        // A block comes after all that post-dominate it here, so its exit has been dealt with.
        for &block in self.post_dominators.iter().flat_map(|tree| &tree.order) {
            let outermost = |exit: Option<BlockId>| exit.map(|exit| self.inside[exit].unwrap_or(exit));
            let (inside, starts) = (outermost(self.inside[block]), outermost(self.starts[block]));
            (self.inside[block], self.starts[block]) = (inside, starts.filter(|_| inside.is_none()));
        }
    }

    /// Whether some lanes may end while others go on to a collective. `function` may have been given more of those.
    pub fn departs_before_collective(&self, function: &Function, graph: &Graph) -> bool {
        let has_one_ahead = graph.leading_to(|block| function.blocks[block].has_collective(|_| true));
        let mut departures = graph.order.iter().filter(|&&block| self.departs[block]);
        departures.any(|&block| function.blocks[block].exit.targets().iter().any(|&to| has_one_ahead[to]))
    }

    pub fn only_returns(&self, block: BlockId) -> bool {
        self.only_returns[block]
    }

    /// The exit of the region that a block is in.
    pub fn region(&self, block: BlockId) -> Option<BlockId> {
        self.inside[block]
    }

    /// The exit of the region that starts at the end of a block which is in none.
    pub fn region_after(&self, block: BlockId) -> Option<BlockId> {
        self.starts[block]
    }

    /// Whether lanes may come to a block by different paths, or in different rounds of a loop.
    pub(super) fn mixes_paths(&self, block: BlockId) -> bool {
        self.is_exit[block] || self.inside[block].is_some()
    }

    /// Whether lanes that were together may reach the start of a block at different times.
    pub fn is_join(&self, graph: &Graph, block: BlockId) -> bool {
        if self.inside[block].is_none() {
            return self.is_exit[block];
        }
        let sources = &graph.predecessors[block];
        let backward = sources.iter().filter(|&&from| graph.leads_back(from, block)).count();
        let leaves_loop =
            |&from: &BlockId| graph.loops(from).next().is_some_and(|header| !graph.is_in_loop(block, header));
        backward > 1 || sources.len() - backward > 1 || sources.iter().any(leaves_loop)
    }
}
