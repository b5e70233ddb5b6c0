//! Has one thread do the same work-item's work for several work-groups at once, an instruction of each in turn.
//!
//! Each work-group's share is a *strand*. The strands' loads are then under way together, one barrier serves them all, and
//! whatever does not depend on the work-group is done once, even in a loop. Where their paths may part:
//!
//! - A guard that comes before anything has been written is checked to go one way for all. If it does not, the thread starts
//!   again, and runs its work-groups one after another.
//! - Any other such region is run for one strand at a time.

use std::collections::{HashMap, HashSet};

use super::{Kernel, repair};
use crate::analysis::{Across, Definitions, Facts, GLOBAL, Graph, LOCAL, Object, PRIVATE};
use crate::ir::types::{I32, Type};
use crate::ir::{Block, BlockId, Builder, Effect, Exit, Function, Instruction, Op, Register, Value};

/// About how many instructions the strands may come to.
const LARGEST_WEAVE: usize = 12_000;

pub(super) fn most_strands(function: &Function) -> u32 {
    (LARGEST_WEAVE / function.instructions().count().max(1)) as u32
}

/// Whether some of a work-group may pass a barrier by. They count as having come to it once they end, but a thread that has
/// other strands does not end.
pub(super) fn has_partial_barrier(function: &Function) -> bool {
    let graph = Graph::new(function);
    let items = Facts::new(function, &graph, Across::Items);
    graph
        .order
        .iter()
        .any(|&block| spans_work_group(&function.blocks[block]) && items.divergence.region(block).is_some())
}

fn spans_work_group(block: &Block) -> bool {
    block.has_collective(|kind| kind.spans_work_group)
}

pub(super) struct Strands {
    pub count: u32,
    /// The register that has a strand's number.
    pub number: Register,
    /// Where a thread starts again.
    pub fallback: BlockId,
    /// Whether work-items count on each other, and so must all start again or none.
    pub cooperate: bool,
}

/// Adds the woven copy of `work` to `b`, whose function has the same parameters. Gives its first block.
pub(super) fn run(kernel: &Kernel, b: &Builder, work: Function, strands: &Strands) -> BlockId {
    let graph = Graph::new(&work);
    let agreed = guards(&work, &graph, strands.cooperate);
    let facts = Facts::new(&work, &graph, Across::Groups { number: strands.number, agreed: &agreed });
    let mut region_of: HashMap<_, _> =
        graph.order.iter().filter_map(|&block| Some((block, facts.divergence.region(block)?))).collect();
    let woven = graph.order.iter().filter(|block| !region_of.contains_key(block));
    let is_shared = |it: &&Instruction| {
        let fact = facts.of_register(it.result);
        it.ty != Type::Void && !fact.varies && fact.spaces & PRIVATE == 0
    };
    let shared = woven.flat_map(|&block| &work.blocks[block].instructions).filter(is_shared).map(|it| it.result);
    let shared = shared.collect();
    let starts = HashSet::<_>::from_iter(graph.order.iter().filter_map(|&block| facts.divergence.region_after(block)));
    let mut regrouped = graph.gather(&region_of);
    regrouped
        .retain(|exit, blocks| strands.cooperate && may_need_lockstep(&work, &facts, blocks, starts.contains(exit)));
    let (regrouped, mut checked) = (regrouped.into_keys().collect(), agreed);
    checked.retain(|&block| work.blocks[block].exit.operand().is_some_and(|x| facts.of(x).varies));

    let draft = Builder::new(kernel.unit, work);
    graph.order.iter().for_each(|&block| _ = repair::demote_phis(&draft, block));
    let mut work = draft.finish();
    for &block in &graph.order {
        if let Some(exit) = facts.divergence.region_after(block) {
            region_of.insert(work.split(block, work.blocks[block].instructions.len()), exit);
        }
    }
    let first_register = b.function().registers;
    b.function().registers += work.registers * strands.count as usize;
    let graph = Graph::new(&work);
    Loom { kernel, b, work: &work, graph: &graph, strands, region_of, regrouped, shared, checked, first_register }
        .weave()
}

/// The branches that the strands are expected to agree on, and where a thread can still start again if they do not.
fn guards(function: &Function, graph: &Graph, cooperate: bool) -> HashSet<BlockId> {
    let team = if function.blocks.iter().any(spans_work_group) { Across::Items } else { Across::Lanes };
    let (items, definitions) = (Facts::new(function, graph, team), Definitions::new(function));
    let is_outside = |pointer: &Value| items.of(pointer).spaces != PRIVATE;
    let leaves_trace = |it: &Instruction| match it.op {
        Op::Store(_) | Op::CopyMemory { .. } => is_outside(&it.operands[0]),
        Op::Native(_, Effect::Opaque | Effect::Atomic(_)) | Op::Collective(..) | Op::Call(_) => true,
        _ => false,
    };
    let is_late = graph.following(function, |block| function.blocks[block].instructions.iter().any(leaves_trace));
    let is_guard = |&block: &BlockId| {
        let exit = &function.blocks[block].exit;
        let Some(condition) = exit.operand().filter(|_| !is_late[block]) else { return false };
        let is_joint = !items.of(condition).varies && items.divergence.region(block).is_none();
        // Indices mostly agree and data does not, but a guard of all that is left is worth a try.
        let is_data = |it: &Instruction| matches!(it.op, Op::Load(_)) && is_outside(&it.operands[0]);
        let reads_data = definitions.sources(condition).filter_map(|it| definitions.of(it)).any(is_data);
        let ends_kernel = exit.targets().iter().any(|&to| items.divergence.only_returns(to));
        // Any other branch in a loop is likely to differ in some round.
        let ends_loop = |header| exit.targets().iter().any(|&to| !graph.is_in_loop(to, header));
        (is_joint || !cooperate) && (!reads_data || ends_kernel) && graph.loops(block).next().is_none_or(ends_loop)
    };
    graph.order.iter().copied().filter(is_guard).collect()
}

/// Whether a region may count on the lanes that entered it being together, when one strand's copy has parted them.
/// `hazards` has allowed for the parting at a lone branch, unless the lanes share memory within its arms.
fn may_need_lockstep(work: &Function, facts: &Facts, blocks: &[BlockId], starts_outside: bool) -> bool {
    let mut accesses = Vec::new();
    for it in blocks.iter().flat_map(|&block| &work.blocks[block].instructions) {
        let writes: &[bool] = match it.op {
            Op::Load(_) => &[false],
            Op::Store(_) | Op::Native(_, Effect::Atomic(_)) => &[true],
            Op::CopyMemory { .. } => &[true, false],
            _ => &[],
        };
        accesses.extend(it.operands.iter().map(|pointer| facts.of(pointer)).zip(writes));
    }
    accesses.retain(|(pointer, _)| pointer.spaces & (LOCAL | GLOBAL) != 0);
    let is_met = |object: Object| {
        let may_meet = |other: Object| other == object || [other, object].contains(&Object::Several);
        accesses.iter().filter(|(other, _)| may_meet(other.object)).count() > 1
    };
    let branches = blocks.iter().filter(|&&block| work.blocks[block].exit.operand().is_some()).count();
    branches + usize::from(starts_outside) > 1 && !accesses.is_empty()
        || accesses.iter().any(|(it, writes)| **writes && is_met(it.object))
}

struct Loom<'a> {
    kernel: &'a Kernel<'a>,
    b: &'a Builder<'a>,
    /// One strand's. It has no phis, and each branch that starts a region is in that region.
    work: &'a Function,
    graph: &'a Graph,
    strands: &'a Strands,
    /// For a block that is run for one strand at a time, where they meet again.
    region_of: HashMap<BlockId, BlockId>,
    /// The exits of the regions whose lanes are brought together again for each strand.
    regrouped: HashSet<BlockId>,
    /// The registers that all strands have in common.
    shared: HashSet<Register>,
    /// The guards whose condition may differ.
    checked: HashSet<BlockId>,
    first_register: Register,
}

impl Loom<'_> {
    fn weave(&self) -> BlockId {
        let (b, order) = (self.b, &self.graph.order);
        let woven = Vec::from_iter(order.iter().copied().filter(|block| !self.region_of.contains_key(block)));
        let mut places: HashMap<_, _> = woven.iter().map(|&block| (block, b.new_block())).collect();
        for blocks in self.graph.gather(&self.region_of).values() {
            let entrances = self.write_region(blocks, &places);
            places.extend(entrances);
        }
        for &block in &woven {
            b.enter(places[&block]);
            for it in &self.work.blocks[block].instructions {
                let is_barrier = matches!(it.op, Op::Collective(_, kind) if !kind.exchanges);
                let copies = if is_barrier || self.shared.contains(&it.result) { 1 } else { self.strands.count };
                (0..copies).for_each(|strand| self.write(it, strand));
            }
            if let Some(condition) = self.work.blocks[block].exit.operand().filter(|_| self.checked.contains(&block)) {
                let agrees = |strand| b.compare("eq", &self.value(condition, 0), &self.value(condition, strand));
                let all_agree = (1..self.strands.count).fold(true.into(), |all, strand| b.and(&all, &agrees(strand)));
                let onward = b.new_block();
                b.exit(Exit::Branch(all_agree, [onward, self.strands.fallback]));
                b.enter(onward);
            }
            self.write_exit(block, 0, |to| places[&to]);
        }
        places[&0]
    }

    /// Writes a copy for each strand, one after another. Gives the block that stands for each way into the region.
    fn write_region(&self, blocks: &[BlockId], woven: &HashMap<BlockId, BlockId>) -> Vec<(BlockId, BlockId)> {
        let (b, target, exit) = (self.b, self.kernel.target, self.region_of[&blocks[0]]);
        let is_head =
            |&block: &BlockId| self.graph.predecessors[block].iter().any(|it| !self.region_of.contains_key(it));
        let heads = Vec::from_iter(blocks.iter().copied().filter(is_head));
        let (way, regroups) = (b.allocate(&I32, I32.align()), self.regrouped.contains(&exit));
        let starts = Vec::from_iter((0..self.strands.count).map(|_| b.new_block()));
        b.enter(starts[0]);
        let lanes = regroups.then(|| target.lanes_here(b));
        for (strand, &start) in (0..).zip(&starts) {
            let mut copies: HashMap<_, _> = blocks.iter().map(|&block| (block, b.new_block())).collect();
            copies.insert(exit, starts.get(strand as usize + 1).copied().unwrap_or(woven[&exit]));
            b.enter(start);
            lanes.iter().filter(|_| strand > 0).for_each(|lanes| target.regroup(b, lanes));
            let cases = (1..heads.len() as u32).map(Value::from).collect();
            b.exit(Exit::Switch(b.load(&I32, &way), cases, heads.iter().map(|head| copies[head]).collect()));
            for &block in blocks {
                b.enter(copies[&block]);
                self.work.blocks[block].instructions.iter().for_each(|it| self.write(it, strand));
                self.write_exit(block, strand, |to| copies.get(&to).copied().unwrap_or_else(|| woven[&to]));
            }
        }
        let entrance = |(index, head): (u32, BlockId)| {
            let entrance = b.new_block();
            b.enter(entrance);
            b.store(&index.into(), &way);
            b.exit(Exit::Jump(starts[0]));
            (head, entrance)
        };
        (0..).zip(heads).map(entrance).collect()
    }

    fn register(&self, register: Register, strand: u32) -> Register {
        let strand = if self.shared.contains(&register) { 0 } else { strand as usize };
        let is_parameter = register < self.work.parameters.len();
        if is_parameter { register } else { self.first_register + strand * self.work.registers + register }
    }

    fn value(&self, x: &Value, strand: u32) -> Value {
        x.as_register().map_or_else(|| x.clone(), |register| Value::register(&x.ty, self.register(register, strand)))
    }

    fn write(&self, it: &Instruction, strand: u32) {
        let operands = match it.result == self.strands.number {
            true => vec![strand.into()],
            false => it.operands.iter().map(|x| self.value(x, strand)).collect(),
        };
        let copy = Instruction { result: self.register(it.result, strand), operands, ..it.clone() };
        if matches!(it.op, Op::Allocate { .. }) { self.b.at_entry(|| self.b.push(copy)) } else { self.b.push(copy) }
    }

    fn write_exit(&self, block: BlockId, strand: u32, place: impl Fn(BlockId) -> BlockId) {
        let mut exit = self.work.blocks[block].exit.clone();
        exit.operand_mut().into_iter().for_each(|x| *x = self.value(x, strand));
        exit.targets_mut().iter_mut().for_each(|to| *to = place(*to));
        self.b.exit(exit);
        self.b.function().blocks[self.b.current_block()].unroll = self.work.blocks[block].unroll;
    }
}
