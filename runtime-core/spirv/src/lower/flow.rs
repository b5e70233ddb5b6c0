//! Blocks, branches and phis.

use std::collections::{BTreeMap, HashMap};

use spirv::{LoopControl, Op};

use super::Function;
use crate::analysis::{Dominators, Graph};
use crate::error::{Error, Result, malformed, unsupported};
use crate::ir::types::Type;
use crate::ir::{self, BlockId, Exit, Unroll, Value};
use crate::words::{Id, Instruction, Operands};

/// Finding dominators can take time in the square of this.
const MAX_BLOCKS: usize = 1 << 16;

/// A phi gets its operands last, when the values and blocks that it names all exist.
struct Phi<'a> {
    instruction: Instruction<'a>,
    block: Id,
    ty: Type,
    /// Its block in the IR, and its place there.
    position: (BlockId, usize),
}

/// A way into a block.
struct Edge {
    /// The SPIR-V block that it leaves, that block's number, and the last IR block that it became.
    parent: Id,
    number: usize,
    last: BlockId,
}

fn unroll_request(instruction: &Instruction) -> Option<Unroll> {
    let operands = instruction.operands.from(if instruction.op == Op::LoopMerge { 2 } else { 0 });
    let control = LoopControl::from_bits_retain(operands.get(0).ok()?);
    if control.contains(LoopControl::PARTIAL_COUNT) {
        // Each bit from `DEPENDENCY_LENGTH` up has an operand.
        let earlier = control.bits() & (LoopControl::PARTIAL_COUNT.bits() - LoopControl::DEPENDENCY_LENGTH.bits());
        return operands.get(1 + earlier.count_ones() as usize).ok().map(|count| Unroll::Times(count.clamp(1, 1024)));
    }
    let unless_forbidden = control.contains(LoopControl::UNROLL).then_some(Unroll::Yes);
    control.contains(LoopControl::DONT_UNROLL).then_some(Unroll::No).or(unless_forbidden)
}

impl Function<'_> {
    pub fn lower_blocks<'i>(&self, body: &[Instruction<'i>]) -> Result<(), Error> {
        let blocks: Vec<_> = body.chunk_by(|_, next| next.op != Op::Label).collect();
        if blocks.len() > MAX_BLOCKS {
            return Err(unsupported(format!("a function of more than {MAX_BLOCKS} blocks")).into());
        }
        let mut by_label = HashMap::new();
        for &block in &blocks {
            by_label.insert(block[0].operands.get(0)?, (block, self.b.new_block()));
        }
        let entry = blocks.first().ok_or_else(|| malformed("a function that is not imported has no body"))?;
        let entry = entry[0].operands.get(0)?;
        self.b.exit(Exit::Jump(by_label[&entry].1));
        let block_of =
            |label| by_label.get(&label).map(|found| found.1).ok_or_else(|| malformed("it leads to no block"));

        let (mut phis, mut edges) = (Vec::new(), HashMap::<Id, Vec<Edge>>::new());
        edges.insert(entry, vec![Edge { parent: 0, number: 0, last: 0 }]);
        let (mut order, mut uses, mut unrolled) = (Vec::new(), Vec::new(), Vec::new());
        let mut note_uses =
            |instruction: &Instruction<'i>| uses.extend(self.uses.take().into_iter().map(|used| (used, *instruction)));
        // A block is taken only after one that branches to it, and so after all that dominate it. DPC++ does not always
        // put them in such an order. Among those that are ready, the module's order is kept.
        let mut ready = BTreeMap::from([(0, entry)]);
        while let Some((_, label)) = ready.pop_first() {
            let ([_, instructions @ .., terminator], block) = by_label[&label] else {
                return Err(malformed("a block is empty").into());
            };
            order.push(label);
            self.block.set(order.len());
            self.b.enter(block);
            // DPC++ may put a loop's control among the phis.
            let (first, others): (Vec<&Instruction>, Vec<_>) = instructions.iter().partition(|it| it.op == Op::Phi);
            for (index, instruction) in first.into_iter().chain(others).enumerate() {
                match instruction.op {
                    Op::Phi => self.open_phi(*instruction, label, (block, index)).map(|phi| phis.push(phi)),
                    Op::LoopMerge | Op::LoopControlINTEL => {
                        unrolled.extend(unroll_request(instruction).map(|unroll| (block, unroll)));
                        Ok(())
                    }
                    _ => self.instruction(instruction),
                }
                .map_err(|problem| instruction.blame(problem))?;
                note_uses(instruction);
            }
            for next in self.terminate(terminator, block_of).map_err(|problem| terminator.blame(problem))? {
                if !edges.contains_key(&next) {
                    ready.insert(by_label[&next].0[0].at, next);
                }
                let edge = Edge { parent: label, number: order.len(), last: self.b.current_block() };
                edges.entry(next).or_default().push(edge);
            }
            note_uses(terminator);
        }
        for phi in &phis {
            self.close_phi(phi, &edges[&phi.block]).map_err(|problem| phi.instruction.blame(problem))?;
            note_uses(&phi.instruction);
        }

        self.mark_latches(&unrolled);

        let mut successors = vec![Vec::new(); order.len() + 1];
        for (index, label) in order.iter().enumerate() {
            edges[label].iter().for_each(|edge| successors[edge.number].push(index + 1));
        }
        let dominators = Dominators::new(&successors, 0);
        match uses.iter().find(|((defined, used), _)| !dominators.dominates(*defined, *used)) {
            Some((_, instruction)) => {
                Err(instruction.blame(malformed("it can be reached before its operand is defined")))
            }
            None => Ok(()),
        }
    }

    /// Puts each request where LLVM looks for it. DPC++ leaves the unrolling itself to the device's compiler.
    fn mark_latches(&self, requests: &[(BlockId, Unroll)]) {
        let mut function = self.b.function();
        let Some(graph) = (!requests.is_empty()).then(|| Graph::new(&function)) else { return };
        for &(block, unroll) in requests {
            let Some(header) = graph.loops(block).next() else { continue };
            let latches = graph.predecessors[header].iter().filter(|&&from| graph.leads_back(from, header));
            if let [&latch] = latches.collect::<Vec<_>>()[..] {
                function.blocks[latch].unroll = Some(unroll);
            }
        }
    }

    /// Gives the block at the end of each edge.
    fn terminate(&self, terminator: &Instruction, block_of: impl Fn(Id) -> Result<BlockId>) -> Result<Vec<Id>> {
        let (b, operands, result) = (&self.b, terminator.operands, self.b.function().result.clone());
        let mut successors = Vec::new();
        let mut edge = |label: Id| {
            successors.push(label);
            block_of(label)
        };
        b.exit(match terminator.op {
            Op::Branch => Exit::Jump(edge(operands.get(0)?)?),
            Op::BranchConditional => {
                let [condition, then, otherwise] = operands.first()?;
                Exit::Branch(self.value(condition)?, [edge(then)?, edge(otherwise)?])
            }
            Op::Switch => {
                let [selector] = self.values(operands)?;
                b.require(matches!(selector.ty, Type::Int(_)));
                let (mut cases, mut targets) = (Vec::new(), vec![edge(operands.get(1)?)?]);
                for case in operands.from(2).0.chunks(if selector.ty.bits() > 32 { 3 } else { 2 }) {
                    let (&label, literal) = case.split_last().ok_or_else(|| malformed("a case is empty"))?;
                    cases.push(Value::int(&selector.ty, Operands(literal).number()));
                    targets.push(edge(label)?);
                }
                Exit::Switch(selector, cases, targets)
            }
            Op::Return => {
                b.require(result == Type::Void);
                Exit::Return(None)
            }
            Op::ReturnValue => {
                let [value] = self.values(operands)?;
                b.require(value.ty == result && result != Type::Void);
                Exit::Return(Some(value))
            }
            Op::Unreachable => Exit::Unreachable,
            _ => return Err(malformed("a block does not end in a branch or a return")),
        });
        self.check().map(|()| successors)
    }

    fn open_phi<'i>(&self, instruction: Instruction<'i>, block: Id, position: (BlockId, usize)) -> Result<Phi<'i>> {
        let [type_id, id] = instruction.operands.first()?;
        let ty = self.declarations.ty(type_id)?;
        self.b.require(ty != Type::Void);
        self.define(id, self.b.emit(&ty, ir::Op::Phi(Vec::new()), &[]), type_id);
        Ok(Phi { instruction, block, ty, position })
    }

    fn close_phi(&self, phi: &Phi, edges: &[Edge]) -> Result<()> {
        let pairs = phi.instruction.operands.from(2).0.as_chunks().0;
        let by_parent: HashMap<Id, Id> = pairs.iter().map(|&[value, parent]| (parent, value)).collect();
        let incoming = |Edge { parent, number, .. }: &Edge| {
            self.block.set(*number);
            let value = self.value(*by_parent.get(parent).ok_or_else(|| malformed("a phi lacks a predecessor"))?)?;
            self.b.require(value.ty == phi.ty);
            Ok(value)
        };
        let operands = edges.iter().map(incoming).collect::<Result<Vec<_>>>()?;
        {
            let instruction = &mut self.b.function().blocks[phi.position.0].instructions[phi.position.1];
            (instruction.op, instruction.operands) =
                (ir::Op::Phi(edges.iter().map(|edge| edge.last).collect()), operands);
            self.b.unit.count(instruction);
        }
        self.check()
    }
}
