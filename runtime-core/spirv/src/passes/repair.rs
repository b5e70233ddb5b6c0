//! Restores SSA form after edges have been moved, by passing values through private variables.
//!
//! The target's compiler turns those back into registers.

use std::collections::BTreeMap;

use crate::analysis::Graph;
use crate::ir::types::Type;
use crate::ir::{Access, BlockId, Builder, Instruction, Op, Register, Value};

/// A private variable that stands for a register.
pub(super) struct Slot {
    pointer: Value,
    ty: Type,
}

impl Slot {
    fn new(b: &Builder, ty: &Type) -> Self {
        Self { pointer: b.allocate(ty, ty.align()), ty: ty.clone() }
    }

    /// Says that its value is not needed from here on, so that it holds no register.
    pub fn discard(&self, b: &Builder) {
        b.store(&Value::undefined(&self.ty), &self.pointer);
    }
}

/// Makes each predecessor of `block` store what its phis would take, so that other edges can be put in between.
pub(super) fn demote_phis(b: &Builder, block: BlockId) -> Vec<Slot> {
    let count = b.function().blocks[block].phi_count();
    let phis = b.function().blocks[block].instructions[..count].to_vec();
    let mut slots = Vec::new();
    for phi in &phis {
        let (slot, Op::Phi(sources)) = (Slot::new(b, &phi.ty), &phi.op) else { continue };
        for (&source, x) in sources.iter().zip(&phi.operands) {
            b.enter(source);
            b.store(x, &slot.pointer);
        }
        slots.push(slot);
    }
    let mut left = slots.iter();
    b.rewrite(block, |instruction| match left.next() {
        Some(slot) => {
            let (op, operands) = (Op::Load(Access::natural(&slot.ty)), vec![slot.pointer.clone()]);
            b.push(Instruction { op, operands, ..instruction });
            slot.discard(b);
        }
        None => b.push(instruction),
    });
    slots
}

/// Passes each register through a variable to the uses that it no longer dominates.
///
/// `bypass` gives the block that lanes run in place of a given one. A value is discarded there unless it is used after
/// the loop around that, since it would otherwise stay alive from one round to the next.
pub(super) fn run(b: &Builder, bypass: impl Fn(BlockId) -> Option<BlockId>) {
    let function = b.function().clone();
    let graph = Graph::new(&function);
    let mut defined_in = vec![0; function.registers];
    for (id, block) in function.blocks.iter().enumerate() {
        block.instructions.iter().for_each(|instruction| defined_in[instruction.result] = id);
    }
    let stray = |x: &Value, block| x.as_register().filter(|&it| !graph.dominators.dominates(defined_in[it], block));

    let mut slots = BTreeMap::<Register, (Slot, Option<BlockId>)>::new();
    for &id in &graph.order {
        let block = &function.blocks[id];
        let operands = block.instructions.iter().flat_map(|instruction| {
            let place = move |index: usize| if let Op::Phi(sources) = &instruction.op { sources[index] } else { id };
            instruction.operands.iter().enumerate().map(move |(index, x)| (x, place(index)))
        });
        for (x, used_in) in operands.chain(block.exit.operand().map(|x| (x, id))) {
            let Some(register) = stray(x, used_in) else { continue };
            let (_, discard) =
                slots.entry(register).or_insert_with(|| (Slot::new(b, &x.ty), bypass(defined_in[register])));
            discard.take_if(|at| graph.loops(*at).next().is_none_or(|header| !graph.is_in_loop(used_in, header)));
        }
    }

    let reload = |x: &mut Value, block| {
        if let Some((slot, _)) = stray(x, block).map(|register| &slots[&register]) {
            *x = b.load(&slot.ty, &slot.pointer);
        }
    };
    for &id in &graph.order {
        let (mut phis_left, mut unsaved) = (function.blocks[id].phi_count(), Vec::new());
        b.rewrite(id, |mut instruction| {
            if phis_left == 0 {
                instruction.operands.iter_mut().for_each(|x| reload(x, id));
            }
            phis_left = phis_left.saturating_sub(1);
            unsaved.extend(slots.get(&instruction.result).map(|(slot, _)| (instruction.value(), slot)));
            b.push(instruction);
            if phis_left == 0 {
                unsaved.drain(..).for_each(|(x, slot)| b.store(&x, &slot.pointer));
            }
        });
        let mut exit = function.blocks[id].exit.clone();
        exit.operand_mut().into_iter().for_each(|x| reload(x, id));
        b.exit(exit);
    }
    for &id in &graph.order {
        for (index, phi) in function.blocks[id].instructions.iter().enumerate() {
            let Op::Phi(sources) = &phi.op else { break };
            // Two edges from one block must bring the same value.
            let mut incoming: BTreeMap<_, _> = sources.iter().copied().zip(phi.operands.iter().cloned()).collect();
            for (&source, x) in &mut incoming {
                b.enter(source);
                reload(x, source);
            }
            b.function().blocks[id].instructions[index].operands =
                sources.iter().map(|it| incoming[it].clone()).collect();
        }
    }
    for (slot, at) in slots.values().filter_map(|(slot, at)| Some((slot, (*at)?))) {
        b.enter(at);
        slot.discard(b);
    }
}
