//! Has a block of the hardware's stand for several work-groups, or for a part of one, as [`Grouping`] says.

use urox_tuning::{Assumptions, Grouping, Place, last_axis};

use super::Kernel;
use crate::ir::types::I32;
use crate::ir::{Builder, Exit, Instruction, Op, Unroll, Value};
use crate::target::Register;

/// A round's number is in a register of the entry function, which no other can see.
pub(super) fn only_entry_knows_group(kernel: &Kernel) -> bool {
    let functions = kernel.unit.functions.borrow();
    !functions.values().any(|function| function.instructions().any(|it| is_group_id(kernel, it)))
}

fn is_group_id(kernel: &Kernel, instruction: &Instruction) -> bool {
    matches!(kernel.target.register_read_by(&instruction.op), Some((Register::GroupId, 0)))
}

/// `b` has the entry function. The sizes and counts are constants by now, so only the ids are left to change.
pub(super) fn run(kernel: &Kernel, b: &Builder, assumptions: &Assumptions) {
    match kernel.tactic.grouping {
        Grouping::Same => {}
        Grouping::Parts(count) => part(kernel, b, count, assumptions.local_size().unwrap_or_default()),
        Grouping::Rounds(count) | Grouping::Layers(count) => {
            merge(kernel, b, count, assumptions.known(Place::group_count(0)).bits as u32);
        }
    }
}

fn part(kernel: &Kernel, b: &Builder, count: u32, size: [u32; 3]) {
    let renumber = |b: &Builder| {
        let block = |operation| b.binary(operation, &kernel.target.register(b, Register::GroupId, 0), &count.into());
        b.rewrite_all(|it| match kernel.target.register_read_by(&it.op) {
            Some((Register::GroupId, 0)) => b.replace(&it, block("udiv")),
            Some((Register::LocalId, axis)) if axis == last_axis(size) => {
                let start = b.binary("mul nuw nsw", &block("urem"), &(size[axis] / count).into());
                b.replace(&it, b.binary("add nuw nsw", &start, &kernel.target.register(b, Register::LocalId, axis)));
            }
            _ => b.push(it),
        });
    };
    renumber(b);
    kernel.rewrite_functions(renumber);
}

/// The entry function's first block only prepares its arguments, and all the rest is a work-item's work.
fn merge(kernel: &Kernel, b: &Builder, count: u32, groups: u32) {
    let round = b.register();
    let group = |b: &Builder| {
        let within = match kernel.tactic.grouping {
            Grouping::Rounds(_) => Value::register(&I32, round),
            _ => kernel.target.register(b, Register::LocalId, 2),
        };
        let own = kernel.target.register(b, Register::GroupId, 0);
        let own = b.and(&own, &(groups.div_ceil(count).next_power_of_two() - 1).into());
        b.binary("add nuw nsw", &b.binary("mul nuw nsw", &own, &count.into()), &within)
    };
    let renumber = |b: &Builder| {
        b.rewrite_all(|it| if is_group_id(kernel, &it) { b.replace(&it, group(b)) } else { b.push(it) });
    };
    renumber(b);
    kernel.rewrite_functions(renumber);

    let end_of_first = b.function().blocks[0].instructions.len();
    let body = b.function().split(0, end_of_first);
    let (start, next) = (b.new_block(), b.new_block());
    for block in b.function().blocks.iter_mut().filter(|block| matches!(block.exit, Exit::Return(_))) {
        block.exit = Exit::Jump(next);
    }
    b.enter(0);
    b.exit(Exit::Jump(start));
    b.enter(next);
    if let Grouping::Rounds(_) = kernel.tactic.grouping {
        let (following, done) = (b.binary("add nuw nsw", &Value::register(&I32, round), &1_u32.into()), b.new_block());
        b.exit(Exit::Branch(b.is(&following, "ult", count), [start, done]));
        b.function().blocks[next].unroll = Some(Unroll::Yes);
        b.enter(start);
        b.push(Instruction {
            result: round,
            ty: I32,
            op: Op::Phi(vec![0, next]),
            operands: vec![0_u32.into(), following],
        });
        b.enter(done);
    }
    b.exit(Exit::Return(None));
    b.enter(start);
    let exists = if groups.is_multiple_of(count) { true.into() } else { b.is(&group(b), "ult", groups) };
    b.exit(Exit::Branch(exists, [body, next]));
}
