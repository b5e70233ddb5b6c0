//! Drops the accesses through a pointer argument that is null. A read gives zero.
//!
//! Intel's GPUs let such an access pass, and oneDAL makes some. A kernel that compares the pointer is left alone.

use super::Kernel;
use crate::analysis::{Facts, GLOBAL, Object};
use crate::ir::types::{I8, Type};
use crate::ir::{Builder, Effect, Instruction, Op, Value};

/// Says whether there were any.
pub(super) fn run(kernel: &Kernel, b: &Builder, facts: &Facts) -> bool {
    let parameters = b.function().parameters.len().min(64);
    let bit = |x: &Value| match (facts.of(x).spaces, facts.of(x).object) {
        (GLOBAL, Object::Of(parameter)) if parameter < parameters => 1_u64 << parameter,
        _ => 0,
    };
    if kernel.null_pointers == 0 {
        return false;
    }
    let compared = {
        let function = b.function();
        let tests =
            function.instructions().filter(|it| matches!(&it.op, Op::Compare(how) if matches!(&**how, "eq" | "ne")));
        let with_constant = tests.filter(|it| it.operands.iter().any(|x| x.as_register().is_none()));
        with_constant.flat_map(|it| &it.operands).fold(0, |bits, x| bits | bit(x))
    };
    let is_null = |pointer: &Value| bit(pointer) & kernel.null_pointers & !compared != 0;
    let is_dropped = |Instruction { op, operands, .. }: &Instruction| {
        let pointers = match op {
            Op::Load(_) | Op::Store(_) | Op::Native(_, Effect::Atomic(_)) => 1,
            Op::CopyMemory { .. } => 2,
            _ => 0,
        };
        operands[..pointers].iter().any(is_null)
    };
    let (blocks, mut found) = (b.function().blocks.len(), false);
    for block in 0..blocks {
        b.rewrite(block, |instruction| {
            if !is_dropped(&instruction) {
                return b.push(instruction);
            }
            found = true;
            if instruction.ty != Type::Void {
                b.replace(&instruction, Value::zero(&instruction.ty));
            } else if let (Op::CopyMemory { .. }, [to, _, bytes]) = (&instruction.op, &instruction.operands[..])
                && !is_null(to)
            {
                b.subroutine([to, bytes], |[to, bytes]| {
                    let clear = |index: &Value| b.store(&Value::zero(&I8), &b.step(&to, &I8, index, true));
                    b.count(&0_u64.into(), &bytes, &1_u64.into(), clear);
                    Value::undefined(&Type::Void)
                });
            }
        });
    }
    found
}
