//! Fuses multiplications with the additions that use them.
//!
//! The target's compiler is forbidden to. It would choose differently once it had unrolled a loop or dropped a branch, and
//! every form of a kernel must round alike.

use super::Kernel;
use crate::ir::{Builder, Function, Instruction, Op, Value};

pub(super) fn run(kernel: &Kernel) {
    for function in kernel.unit.functions.borrow_mut().values_mut() {
        if function.instructions().any(|it| is(it, "fmul")) {
            *function = contracted(kernel, function);
        }
    }
}

fn is(instruction: &Instruction, operation: &str) -> bool {
    matches!(&instruction.op, Op::Binary(name) if &**name == operation)
}

fn contracted(kernel: &Kernel, function: &Function) -> Function {
    let (mut products, mut uses) = (vec![None; function.registers], vec![0; function.registers]);
    for (id, block) in function.blocks.iter().enumerate() {
        for it in &block.instructions {
            products[it.result] = is(it, "fmul").then_some((id, &it.operands));
            it.operands.iter().filter_map(Value::as_register).for_each(|register| uses[register] += 1);
        }
    }
    let b = Builder::new(kernel.unit, function.clone());
    for block in 0..function.blocks.len() {
        b.rewrite(block, |it| {
            let subtracts = is(&it, "fsub") && it.operands[0] != it.operands[0].like(-0.0);
            // A product that is needed elsewhere anyway is not worth keeping its factors for.
            let product = |side: usize| {
                let register = it.operands[side].as_register()?;
                let (home, factors) = products[register]?;
                (home == block || uses[register] == 1).then_some((uses[register], side, factors))
            };
            let sides = if subtracts || is(&it, "fadd") { 0..2 } else { 0..0 };
            let Some((_, side, factors)) = sides.filter_map(product).min_by_key(|&(uses, ..)| uses) else {
                return b.push(it);
            };
            let negated = |x: &Value, is_negated| if is_negated { b.negate(x) } else { x.clone() };
            let factor = negated(&factors[0], subtracts && side == 1);
            let term = negated(&it.operands[1 - side], subtracts && side == 0);
            b.replace(&it, b.fused([&factor, &factors[1], &term]));
        });
    }
    b.finish()
}
