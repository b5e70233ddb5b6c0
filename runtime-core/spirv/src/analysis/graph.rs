//! The shape of a function's control flow: an order for its blocks, and its loops.

use std::collections::{BTreeMap, HashMap};

use super::Dominators;
use crate::ir::{BlockId, Exit, Function};

pub(crate) struct Graph {
    /// One for each edge, from blocks that can be reached.
    pub predecessors: Vec<Vec<BlockId>>,
    pub dominators: Dominators,
    /// The blocks that can be reached. Only a loop's edges lead backwards, and its blocks stand together.
    pub order: Vec<BlockId>,
    /// Each block's place in `order`.
    pub place: Vec<usize>,
    /// Whether every loop is entered at its header alone.
    pub is_reducible: bool,
    /// The header of the innermost loop that a block is in, other than one that it heads.
    outer: Vec<Option<BlockId>>,
    /// For a header, the place after its loop.
    loop_end: Vec<Option<usize>>,
    depth: Vec<u32>,
}

impl Graph {
    pub fn new(function: &Function) -> Self {
        let count = function.blocks.len();
        let successors: Vec<_> = function.blocks.iter().map(|block| block.exit.targets().to_vec()).collect();
        let dominators = Dominators::new(&successors, 0);
        let (mut predecessors, mut place) = (vec![Vec::new(); count], vec![0; count]);
        for (index, &block) in dominators.order.iter().enumerate() {
            place[block] = index;
            successors[block].iter().for_each(|&next| predecessors[next].push(block));
        }
        let (outer, loop_end, depth) = (vec![None; count], vec![None; count], vec![0; count]);
        let mut graph =
            Self { predecessors, dominators, order: Vec::new(), place, is_reducible: true, outer, loop_end, depth };
        graph.find_loops();
        graph.gather_loops();
        graph
    }

    /// Inner loops are found first. Each is then one block to the search for those around it.
    fn find_loops(&mut self) {
        let mut outermost: Vec<_> = (0..self.place.len()).collect();
        for &header in self.dominators.order.iter().rev() {
            let is_later = |block: &&BlockId| self.place[**block] >= self.place[header];
            let mut pending: Vec<_> = self.predecessors[header].iter().filter(is_later).copied().collect();
            self.is_reducible &= pending.iter().all(|&latch| self.dominators.dominates(header, latch));
            self.loop_end[header] = (!pending.is_empty()).then_some(0);
            while let Some(mut block) = pending.pop() {
                while outermost[block] != block {
                    outermost[block] = outermost[outermost[block]];
                    block = outermost[block];
                }
                if block != header {
                    (outermost[block], self.outer[block]) = (header, Some(header));
                    pending.extend(self.predecessors[block].iter().filter(is_later));
                }
            }
        }
    }

    fn gather_loops(&mut self) {
        let (mut members, mut pending) = (vec![Vec::new(); self.place.len()], Vec::new());
        for &block in self.dominators.order.iter().rev() {
            self.outer[block].map_or(&mut pending, |header| &mut members[header]).push(block);
        }
        while let Some(block) = pending.pop() {
            self.place[block] = self.order.len();
            self.order.push(block);
            let around = self.outer[block].map_or(0, |header| self.depth[header]);
            self.depth[block] = around + u32::from(self.loop_end[block].is_some());
            pending.append(&mut members[block]);
        }
        for &block in self.order.iter().rev() {
            let end = self.loop_end[block].unwrap_or(0).max(self.place[block] + 1);
            for header in self.outer[block].into_iter().chain([block]) {
                self.loop_end[header] = self.loop_end[header].map(|known| known.max(end));
            }
        }
    }

    /// The headers of the loops that a block is in, from the innermost out.
    pub fn loops(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        let innermost = self.loop_end[block].map(|_| block).or(self.outer[block]);
        std::iter::successors(innermost, |&header| self.outer[header])
    }

    pub fn depth(&self, block: BlockId) -> u32 {
        self.depth[block]
    }

    pub fn blocks_of_loop(&self, header: BlockId) -> &[BlockId] {
        self.loop_end[header].map_or(&[], |end| &self.order[self.place[header]..end])
    }

    pub fn is_in_loop(&self, block: BlockId, header: BlockId) -> bool {
        (self.place[header]..self.loop_end[header].unwrap_or(0)).contains(&self.place[block])
    }

    pub fn leads_back(&self, from: BlockId, to: BlockId) -> bool {
        self.place[to] <= self.place[from]
    }

    /// The blocks of each region, in order.
    pub fn gather(&self, region_of: &HashMap<BlockId, BlockId>) -> BTreeMap<BlockId, Vec<BlockId>> {
        let mut regions = BTreeMap::<_, Vec<_>>::new();
        for block in &self.order {
            region_of.get(block).into_iter().for_each(|&region| regions.entry(region).or_default().push(*block));
        }
        regions
    }

    /// For each block, whether it is a goal or has a path to one.
    pub fn leading_to(&self, is_goal: impl Fn(BlockId) -> bool) -> Vec<bool> {
        self.spread(is_goal, |block| &self.predecessors[block])
    }

    /// For each block, whether it is a start or lies on a path from one.
    pub fn following(&self, function: &Function, is_start: impl Fn(BlockId) -> bool) -> Vec<bool> {
        self.spread(is_start, |block| function.blocks[block].exit.targets())
    }

    fn spread<'a>(&self, is_seed: impl Fn(BlockId) -> bool, next: impl Fn(BlockId) -> &'a [BlockId]) -> Vec<bool> {
        let mut pending = Vec::from_iter(self.order.iter().copied().filter(|&block| is_seed(block)));
        let mut is_reached = vec![false; self.place.len()];
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut is_reached[block], true) {
                pending.extend(next(block));
            }
        }
        is_reached
    }

    /// The dominators of the reversed graph, from the function's return. `None` if it never returns.
    pub fn post_dominators(&self, function: &Function) -> Option<Dominators> {
        let last = self.order.iter().find(|&&block| matches!(function.blocks[block].exit, Exit::Return(_)))?;
        Some(Dominators::new(&self.predecessors, *last))
    }
}
