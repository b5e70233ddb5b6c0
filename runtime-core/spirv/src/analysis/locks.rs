//! Where one lane may hold a lock that another spins on. A barrier there would make each wait for the other.

use std::collections::HashSet;

use super::{Address, Definitions, Facts, Graph, Object};
use crate::ir::{AtomicKind, BlockId, Effect, Exit, Function, Instruction, Op, Register};

/// After looking at this many blocks and pairs, a lock is taken to be held everywhere.
const MAX_STEPS: usize = 1 << 24;
/// How many of the blocks that dominate a lock's operation are searched for a leader's arm.
const MAX_DEPTH: usize = 8;

/// For each block, before how many of its first instructions a lock may be held.
pub(crate) struct Locks(Vec<usize>);

/// An atomic operation or a store.
struct Site<'a> {
    block: BlockId,
    at: usize,
    instruction: &'a Instruction,
    kind: Option<AtomicKind>,
    object: Object,
    address: Address,
}

impl Site<'_> {
    /// Whether it may let go a lane that spins on `wait`.
    fn releases(&self, wait: &Site) -> bool {
        use AtomicKind::*;
        let may_be_same = self.object == wait.object || [self.object, wait.object].contains(&Object::Several);
        let is_same = self.object == wait.object && self.address == wait.address;
        match (wait.kind, self.kind) {
            _ if std::ptr::eq(self, wait) => false,
            // A compare-exchange of a computed value is most often an update, which waits for nobody.
            (_, Some(Load | CompareExchange)) | (Some(CompareExchange), Some(Update) | None) => false,
            (Some(Claim | CompareExchange), Some(_)) => may_be_same,
            (Some(Claim), None) if matches!(self.instruction.op, Op::Store(how) if how.volatile) => may_be_same,
            _ => is_same,
        }
    }
}

impl Locks {
    /// `steering` is from [`Definitions::steering`].
    pub fn new(
        function: &Function,
        graph: &Graph,
        facts: &Facts,
        definitions: &Definitions,
        steering: &HashSet<Register>,
    ) -> Self {
        let count = function.blocks.len();
        if !function.instructions().any(|it| matches!(it.op, Op::Native(_, Effect::Atomic(_)))) {
            return Self(vec![0; count]);
        }
        let (mut sites, mut first_collective) = (Vec::new(), vec![usize::MAX; count]);
        for &block in &graph.order {
            for (at, instruction) in function.blocks[block].instructions.iter().enumerate().rev() {
                let kind = match instruction.op {
                    Op::Native(_, Effect::Atomic(kind)) => Some(kind),
                    Op::Store(_) => None,
                    Op::Collective(..) => {
                        first_collective[block] = at;
                        continue;
                    }
                    _ => continue,
                };
                let pointer = &instruction.operands[0];
                let (object, address) = (facts.of(pointer).object, definitions.address(pointer));
                sites.push(Site { block, at, instruction, kind, object, address });
            }
        }

        let (mut held, mut steps) = (vec![0; count], 0);
        for wait in sites.iter().filter(|site| site.kind.is_some_and(|kind| kind != AtomicKind::Store)) {
            let Some(header) = graph.loops(wait.block).next() else { continue };
            let body = graph.blocks_of_loop(header);
            steps += sites.len();
            // At `-O0` the result of a claim reaches the loop's condition through memory.
            let spins = matches!(wait.kind, Some(AtomicKind::Claim | AtomicKind::CompareExchange))
                || steering.contains(&wait.instruction.result);
            for release in sites.iter().filter(|site| spins && site.releases(wait)) {
                let arms = |block| leader_arms(function, graph, definitions, block);
                let is_for_all = |(test, arm)| arms(release.block).any(|other| other.0 == test && other.1 != arm);
                if arms(header).any(is_for_all) {
                    continue;
                }
                // A lock that is held across a collective is not one that the lanes compete for.
                let before = blocks_before(graph, release, header, &first_collective);
                if before.contains(&wait.block) || wait.block == release.block && wait.at < release.at {
                    before.iter().chain(body).for_each(|&block| held[block] = usize::MAX);
                    held[release.block] = held[release.block].max(release.at + 1);
                }
                steps += before.len() + body.len();
                if steps > MAX_STEPS {
                    break;
                }
            }
            if steps > MAX_STEPS {
                return Self(vec![usize::MAX; count]);
            }
        }
        Self(held)
    }

    /// Whether one may be held, or spun on, just before that instruction of a block.
    pub fn may_be_held(&self, (block, at): (BlockId, usize)) -> bool {
        at < self.0[block]
    }
}

/// The nearest arms that `block` is in and that a test for equality leads to, as in `if (lane == 0)`, each with its test.
///
/// A lock that is taken in one such arm and freed in another is held for the lanes that skip both.
fn leader_arms(
    function: &Function,
    graph: &Graph,
    definitions: &Definitions,
    block: BlockId,
) -> impl Iterator<Item = (Register, BlockId)> {
    std::iter::successors(Some(block), |&it| graph.dominators.parent(it)).take(MAX_DEPTH).filter_map(|arm| {
        let [fork] = graph.predecessors[arm][..] else { return None };
        let Exit::Branch(condition, [then, _]) = &function.blocks[fork].exit else { return None };
        let test = definitions.of(condition.as_register()?)?;
        let equal = if arm == *then { "eq" } else { "ne" };
        matches!(&test.op, Op::Compare(how) if &**how == equal).then_some((test.result, arm))
    })
}

/// The blocks that lead to `release` with no collective, from where the paths to it and to the loop at `header` part.
fn blocks_before(graph: &Graph, release: &Site, header: BlockId, first_collective: &[usize]) -> HashSet<BlockId> {
    let is_above =
        |block| block != header && [header, release.block].iter().all(|&it| graph.dominators.dominates(block, it));
    let (mut before, mut pending) = (HashSet::new(), Vec::new());
    if !is_above(release.block) && first_collective[release.block] > release.at {
        pending.extend(&graph.predecessors[release.block]);
    }
    while let Some(&block) = pending.pop() {
        if !is_above(block) && first_collective[block] == usize::MAX && before.insert(block) {
            pending.extend(&graph.predecessors[block]);
        }
    }
    before
}
