//! Has a block of the hardware's stand for several work-groups, or for a part of one, as [`Grouping`] says.

use urox_tuning::{Assumptions, Grouping, Place, last_axis};

use super::weaving::{self, Strands};
use super::{Kernel, local_memory, repair, sub_group_barrier};
use crate::ir::types::I32;
use crate::ir::{Block, BlockId, Builder, Effect, Exit, Instruction, Op, Unroll, Value};
use crate::target::Register;

/// A round's number is in a register of the entry function, which no other can see.
pub(super) fn only_entry_knows_group(kernel: &Kernel) -> bool {
    let is_group_id = |it: &Instruction| matches!(kernel.target.register_read_by(&it.op), Some((Register::GroupId, _)));
    !kernel.unit.functions.borrow().values().any(|function| function.instructions().any(is_group_id))
}

/// `b` has the entry function. The sizes and counts are constants by now, so only the ids are left to change.
/// A work-group's own variables take `reserved_local` bytes.
pub(super) fn run(kernel: &Kernel, b: &Builder, assumptions: &Assumptions, reserved_local: u32, cooperate: bool) {
    match kernel.tactic.grouping {
        Grouping::Same => {}
        Grouping::Parts(count) => part(kernel, b, count, assumptions.local_size().unwrap_or_default()),
        Grouping::Layers(count) => {
            merge(kernel, b, assumptions, (count, 0), |b| kernel.target.register(b, Register::LocalId, 2));
        }
        Grouping::Woven { count, axis } => {
            let number = b.register();
            let round = Value::register(&I32, number);
            let work = merge(kernel, b, assumptions, (count, axis), |_| round.clone());
            let asked = assumptions.known(Place::DYNAMIC_LOCAL).bits as u32;
            local_memory::share_out(b, work.start, &round, Grouping::layer_bytes(reserved_local, asked));
            let mut strand = b.function().clone();
            let unknown = Instruction { result: number, ty: I32, op: Op::Copy(None), operands: vec![0_u32.into()] };
            strand.blocks[work.start].instructions.insert(0, unknown);
            let regroup = || _ = cooperate.then(|| sub_group_barrier(b, kernel.target, kernel.sub_group_size));
            let fallback = repeat(b, work, &round, count, regroup);
            let woven = weaving::run(kernel, b, strand, &Strands { count, number, fallback, cooperate });
            b.enter(0);
            b.exit(Exit::Jump(woven));
            repair::run(b, |_| None);
        }
    }
}

/// Has the blocks take their places from the last to the first, if the kernel's last parameter is all ones.
pub(super) fn turn(kernel: &Kernel, b: &Builder) {
    let last = b.function().parameters.len() - 1;
    let backwards = Value::register(&b.function().parameters[last].ty, last);
    b.rewrite_all(|it| match kernel.target.register_read_by(&it.op) {
        Some((Register::GroupId, axis)) => {
            let [id, count] = [Register::GroupId, Register::GroupCount].map(|it| kernel.target.register(b, it, axis));
            let backwards = b.resize(&backwards, &I32, false);
            b.replace(&it, b.add(&b.binary("xor", &id, &backwards), &b.and(&count, &backwards)));
        }
        _ => b.put_back(it),
    });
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

/// The first and last blocks of one work-item's work. No instruction in them is a phi.
#[derive(Clone, Copy)]
struct Work {
    start: BlockId,
    end: BlockId,
}

/// Gives a block `count` work-groups along `axis`, of which `within` says which one a thread is in. The last block may
/// have fewer. The function's first block keeps only the private variables.
fn merge(
    kernel: &Kernel,
    b: &Builder,
    assumptions: &Assumptions,
    (count, axis): (u32, usize),
    within: impl Fn(&Builder) -> Value,
) -> Work {
    let groups = assumptions.known(Place::group_count(axis)).bits as u32;
    let group = |b: &Builder| {
        let own = kernel.target.register(b, Register::GroupId, axis);
        let own = b.and(&own, &(groups.div_ceil(count).next_power_of_two() - 1).into());
        b.binary("add nuw nsw", &b.binary("mul nuw nsw", &own, &count.into()), &within(b))
    };
    let renumber = |b: &Builder| {
        b.rewrite_all(|it| match kernel.target.register_read_by(&it.op) {
            Some((Register::GroupId, along)) if along == axis => b.replace(&it, group(b)),
            _ => b.push(it),
        });
    };
    renumber(b);
    kernel.rewrite_functions(renumber);

    let is_variable = |it: &Instruction| matches!(it.op, Op::Allocate { .. });
    b.function().blocks[0].instructions.sort_by_key(|it| !is_variable(it));
    let variables = b.function().blocks[0].instructions.partition_point(is_variable);
    let body = b.function().split(0, variables);
    let work = Work { start: b.new_block(), end: b.new_block() };
    // A path that never returns is taken for one that is never run, but each work-group's assertions must be.
    let may_fault = b.function().instructions().any(|it| matches!(it.op, Op::Native(_, Effect::Fault)));
    let ends =
        |block: &&mut Block| matches!(block.exit, Exit::Return(_)) || may_fault && block.exit == Exit::Unreachable;
    for block in b.function().blocks.iter_mut().filter(ends) {
        block.exit = Exit::Jump(work.end);
    }
    b.enter(0);
    b.exit(Exit::Jump(work.start));
    b.enter(work.end);
    b.exit(Exit::Return(None));
    b.enter(work.start);
    let exists = if groups.is_multiple_of(count) { true.into() } else { b.is(&group(b), "ult", groups) };
    b.exit(Exit::Branch(exists, [body, work.end]));
    work
}

/// Has the work done for each `round` below `count`, with `between` after each. Gives the block that starts it all.
fn repeat(b: &Builder, work: Work, round: &Value, count: u32, between: impl Fn()) -> BlockId {
    b.enter(work.end);
    between();
    let (following, done) = (b.binary("add nuw nsw", round, &1_u32.into()), b.new_block());
    b.exit(Exit::Branch(b.is(&following, "ult", count), [work.start, done]));
    b.function().blocks[work.end].unroll = Some(Unroll::No);
    b.enter(done);
    b.exit(Exit::Return(None));
    b.enter(0);
    let first = b.fall_through();
    b.exit(Exit::Jump(work.start));
    let (result, op) = (round.as_register().unwrap_or_default(), Op::Phi(vec![first, work.end]));
    let phi = Instruction { result, ty: I32, op, operands: vec![0_u32.into(), following] };
    b.function().blocks[work.start].instructions.insert(0, phi);
    first
}
