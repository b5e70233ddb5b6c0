//! Makes the lanes of a sub-group go through divergent code together, wherever that code has a collective.
//!
//! Such a region is cut into segments: each collective, and the stretches of ordinary code between them. All lanes then
//! pass the segments in one order. A lane has a flag for each, which says that it is the next one on its own path. It
//! runs an ordinary segment only if that flag is set, but runs every collective, which is told of the flag. A loop goes
//! round again while any lane wants it to.
//!
//! So lanes meet again at the first place where their paths do, a collective takes exactly the lanes that have reached
//! it, and no lane ever waits for one that went another way. Branches and loops inside a segment stay as they are.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Kernel, repair};
use crate::analysis::{Divergence, Graph};
use crate::ir::types::{BOOL, Type};
use crate::ir::{Block, BlockId, Builder, Collective, Exit, Function, Op, Value};

pub(super) fn run(kernel: &Kernel, b: &Builder, divergence: &Divergence) {
    let region_of = isolate_collectives(&mut b.function(), divergence);
    if region_of.is_empty() {
        return;
    }
    let graph = Graph::new(&b.function());
    let mut bypasses = HashMap::new();
    for (exit, blocks) in graph.gather(&region_of) {
        let segments = Segments::cut(&b.function(), &graph, &blocks);
        let each = Region { kernel, b, graph: &graph, blocks: &blocks, exit, segments: &segments }.linearize();
        bypasses.extend(blocks.iter().filter_map(|block| Some((*block, each[segments.of[block]]?))));
    }
    repair::run(b, |block| bypasses.get(&block).copied().filter(|_| graph.is_reducible));
}

fn collective(block: &Block) -> Option<Collective> {
    block.instructions.iter().find_map(|it| if let Op::Collective(_, kind) = it.op { Some(kind) } else { None })
}

/// In each region that has a collective, gives every collective a block of its own, and likewise each branch that starts
/// the region. Gives the region's exit for all of its blocks.
fn isolate_collectives(function: &mut Function, divergence: &Divergence) -> HashMap<BlockId, BlockId> {
    let blocks = 0..function.blocks.len();
    let with_collective = blocks.clone().filter(|&block| collective(&function.blocks[block]).is_some());
    let exits: HashSet<_> = with_collective.filter_map(|block| divergence.region(block)).collect();
    let mut region_of = HashMap::new();
    for block in blocks {
        let length = function.blocks[block].instructions.len();
        if let Some(exit) = divergence.region_after(block).filter(|exit| exits.contains(exit)) {
            region_of.insert(function.split(block, length), exit);
        } else if let Some(exit) = divergence.region(block).filter(|exit| exits.contains(exit)) {
            region_of.insert(block, exit);
            for at in (0..length).rev() {
                if matches!(function.blocks[block].instructions[at].op, Op::Collective(..)) {
                    region_of.extend([at + 1, at].map(|at| (function.split(block, at), exit)));
                }
            }
        }
    }
    region_of
}

/// A region's segments, in order. Each is entered at its head alone.
struct Segments {
    heads: Vec<BlockId>,
    /// The segment of each block.
    of: HashMap<BlockId, usize>,
    /// The headers of the loops that have a collective.
    joint_loops: HashSet<BlockId>,
}

impl Segments {
    fn cut(function: &Function, graph: &Graph, blocks: &[BlockId]) -> Self {
        let is_collective = |block: BlockId| collective(&function.blocks[block]).is_some();
        let mut joint_loops = HashSet::new();
        for &block in blocks.iter().filter(|&&block| is_collective(block)) {
            _ = graph.loops(block).all(|header| joint_loops.insert(header));
        }
        let leaves_joint_loop = |from, to| {
            graph.loops(from).take_while(|&header| !graph.is_in_loop(to, header)).any(|it| joint_loops.contains(&it))
        };
        let must_head = |&block: &BlockId| {
            let is_after = |&from: &BlockId| is_collective(from) || leaves_joint_loop(from, block);
            is_collective(block) || joint_loops.contains(&block) || graph.predecessors[block].iter().any(is_after)
        };
        let mut forced: HashSet<_> = blocks.iter().copied().filter(must_head).collect();
        loop {
            let (mut heads, mut of) = (Vec::new(), HashMap::new());
            for &block in blocks {
                let earlier = graph.predecessors[block].iter().filter(|&&from| !graph.leads_back(from, block));
                let common = earlier.map(|from| of.get(from).copied()).reduce(|x, y| x.filter(|_| x == y)).flatten();
                let segment = common.filter(|_| !forced.contains(&block)).unwrap_or_else(|| {
                    heads.push(block);
                    heads.len() - 1
                });
                of.insert(block, segment);
            }
            // Only a loop with several entries can lead back into the middle of another segment.
            let is_entered = |block: &&BlockId| {
                heads[of[*block]] != **block
                    && graph.predecessors[**block].iter().any(|from| of.get(from) != of.get(*block))
            };
            let entered: Vec<_> = blocks.iter().filter(is_entered).collect();
            if entered.is_empty() {
                return Self { heads, of, joint_loops };
            }
            forced.extend(entered);
        }
    }
}

struct Region<'a> {
    kernel: &'a Kernel<'a>,
    b: &'a Builder<'a>,
    /// As it was before any region was changed.
    graph: &'a Graph,
    blocks: &'a [BlockId],
    exit: BlockId,
    segments: &'a Segments,
}

/// The new blocks around a segment, and its flag.
struct Stage {
    flag: Value,
    before: BlockId,
    after: BlockId,
}

impl Region<'_> {
    /// Gives, for each ordinary segment, the block that a lane runs in its place.
    fn linearize(&self) -> Vec<Option<BlockId>> {
        let (b, heads) = (self.b, &self.segments.heads);
        let stage =
            |_| Stage { flag: b.at_entry(|| b.variable(&false.into())), before: b.new_block(), after: b.new_block() };
        let stages: Vec<_> = heads.iter().map(stage).collect();
        repair::demote_phis(b, self.exit);
        let phis: Vec<_> = heads.iter().map(|&head| repair::demote_phis(b, head)).collect();
        let last_source = self.redirect_edges(&stages);

        let mut repeats = vec![Vec::new(); stages.len()];
        last_source.into_iter().rev().for_each(|(segment, source)| repeats[source].push(&stages[segment]));
        let mut bypasses = Vec::new();
        for (index, (stage, &head)) in stages.iter().zip(heads).enumerate() {
            b.enter(stage.before);
            let is_next = b.load(&BOOL, &stage.flag);
            b.store(&false.into(), &stage.flag);
            let kind = collective(&b.function().blocks[head]);
            bypasses.push(kind.is_none().then(|| b.new_block()));
            if let Some(bypass) = bypasses[index] {
                b.exit(Exit::Branch(is_next, [head, bypass]));
                b.enter(bypass);
                phis[index].iter().for_each(|slot| slot.discard(b));
            } else {
                // As on Intel's GPUs, a sub-group comes to a work-group's barrier if any of its lanes does.
                let spans_work_group = kind.is_some_and(|kind| kind.spans_work_group);
                b.exit(if spans_work_group {
                    Exit::Branch(self.any(&is_next), [head, stage.after])
                } else {
                    Exit::Jump(head)
                });
                self.run_together(head, is_next, &stages);
            }
            b.exit(Exit::Jump(stage.after));

            b.enter(stage.after);
            for earlier in &repeats[index] {
                let (again, onward) = (self.any(&b.load(&BOOL, &earlier.flag)), b.new_block());
                b.exit(Exit::Branch(again, [earlier.before, onward]));
                b.enter(onward);
            }
            b.exit(Exit::Jump(stages.get(index + 1).map_or(self.exit, |next| next.before)));
        }
        bypasses
    }

    fn any(&self, condition: &Value) -> Value {
        self.b.is(&self.kernel.target.ballot(self.b, self.kernel.sub_group_size, condition), "ne", 0)
    }

    /// Makes each edge into a segment set that segment's flag. Gives the last segment that leads back to each.
    fn redirect_edges(&self, stages: &[Stage]) -> BTreeMap<usize, usize> {
        let (b, Segments { heads, of, joint_loops }) = (self.b, self.segments);
        let redirect = |from: BlockId, to: BlockId, flag: Option<&Value>, next: BlockId| {
            let between = b.new_block();
            b.enter(between);
            flag.iter().for_each(|flag| b.store(&true.into(), flag));
            b.exit(Exit::Jump(next));
            b.function().blocks[from]
                .exit
                .targets_mut()
                .iter_mut()
                .filter(|it| **it == to)
                .for_each(|it| *it = between);
        };
        let mut last_source = BTreeMap::new();
        for (segment, (&head, stage)) in heads.iter().zip(stages).enumerate() {
            for &from in &self.graph.predecessors[head] {
                match of.get(&from) {
                    None => redirect(from, head, Some(&stage.flag), stage.before),
                    Some(&source) if source == segment && !joint_loops.contains(&head) => {}
                    Some(_) if collective(&b.function().blocks[from]).is_some() => {}
                    Some(&source) => {
                        redirect(from, head, Some(&stage.flag), stages[source].after);
                        if source >= segment {
                            last_source.insert(segment, source.max(last_source.get(&segment).copied().unwrap_or(0)));
                        }
                    }
                }
            }
        }
        for &from in self.blocks {
            if b.function().blocks[from].exit.targets().contains(&self.exit) {
                redirect(from, self.exit, None, stages[of[&from]].after);
            }
        }
        last_source
    }

    /// Tells the collective in `block` which lanes take part. They alone keep its result, in the segment that follows.
    fn run_together(&self, block: BlockId, takes_part: Value, stages: &[Stage]) {
        let (b, next) = (self.b, self.b.function().blocks[block].exit.targets()[0]);
        let mut original = None;
        b.rewrite(block, |instruction| original = Some(instruction));
        let Some(original) = original else { return };
        let operands: Vec<_> = [&takes_part].into_iter().chain(&original.operands[1..]).collect();
        let result = b.emit(&original.ty, original.op.clone(), &operands);
        b.store(&takes_part, &stages[self.segments.of[&next]].flag);
        if original.ty != Type::Void {
            b.enter(next);
            b.replace(&original, result);
            b.function().blocks[next].instructions.rotate_right(1);
            b.enter(block);
        }
    }
}
