//! Writes into the kernel what a form assumes about its launches. The target's compiler makes use of it.

use std::collections::HashMap;

use urox_tuning::{Assumptions, Grouping, Known, Place};

use super::Kernel;
use crate::analysis::Read;
use crate::ir::types::Type;
use crate::ir::{Builder, Instruction, Op, Passing, Register, Value};
use crate::target;

/// The kernel's last parameters are its [repeated pointers](Assumptions::repeated_pointers). Only a parameter can say that
/// it is aligned or has no alias, and most pointers come in a struct.
pub(super) fn run(kernel: &Kernel, b: &Builder, reads: &[Read], assumptions: &Assumptions) {
    let formals = kernel.argument_sizes.len();
    let repeated: HashMap<_, _> = assumptions.repeated_pointers().map(|it| it.input.place).zip(formals..).collect();
    for pointer in assumptions.repeated_pointers() {
        let is_stated = |read: &Read| {
            let parameter = b.function().parameters.get(read.register).map(|it| it.passing);
            read.place == pointer.input.place && parameter == Some(Passing::RESTRICTED)
        };
        let is_restricted = pointer.is_alone || reads.iter().any(is_stated);
        b.function().parameters[repeated[&pointer.input.place]].passing =
            Passing::Pointer { is_restricted, align: pointer.alignment() };
    }
    let assumed = |read: &Read, given: Value| match (repeated.get(&read.place), assumptions.known(read.place)) {
        (Some(&register), _) => {
            let pointer = Value::register(&b.function().parameters[register].ty, register);
            if read.ty == Type::Pointer { b.cast("addrspacecast", &pointer, &read.ty) } else { pointer }
        }
        (None, known) if read.ty.is_int() || known.exact() == Some(0) => with_bits(b, given, known),
        _ => given,
    };
    // A parameter keeps its register, so its uses move to another.
    let parameters: HashMap<Register, _> =
        reads.iter().filter(|read| read.register < formals).map(|read| (read.register, (read, b.register()))).collect();
    for x in b.function().blocks.iter_mut().flat_map(|block| block.operands_mut()) {
        if let Some((_, register)) = x.as_register().and_then(|register| parameters.get(&register)) {
            *x = Value::register(&x.ty, *register);
        }
    }
    let entry = std::mem::take(&mut b.function().blocks[0].instructions);
    b.enter(0);
    for read in reads.iter().filter(|read| read.register < formals) {
        let operands = vec![assumed(read, Value::register(&read.ty, read.register))];
        b.push(Instruction { result: parameters[&read.register].1, ty: read.ty.clone(), op: Op::Copy(None), operands });
    }
    b.function().blocks[0].instructions.extend(entry);

    let fields: HashMap<_, _> = reads.iter().map(|read| (read.register, read)).collect();
    refine(kernel, b, assumptions, |it, given| Some(assumed(fields.get(&it.result)?, given())));
    kernel.rewrite_functions(|b| refine(kernel, b, assumptions, |_, _| None));
}

/// Replaces each id and size with what is known of it, and each instruction for which `other` has a value.
fn refine(
    kernel: &Kernel,
    b: &Builder,
    assumptions: &Assumptions,
    other: impl Fn(&Instruction, &dyn Fn() -> Value) -> Option<Value>,
) {
    let below = |count: Known| {
        let bits = count.most().saturating_sub(1).checked_ilog2().map_or(0, |top| top + 1);
        Known { mask: u64::MAX.checked_shl(bits).unwrap_or(0), bits: 0 }
    };
    let position = |(register, axis)| match register {
        target::Register::LocalSize => assumptions.known(Place::local_size(axis)),
        target::Register::GroupCount => assumptions.known(Place::group_count(axis)),
        target::Register::LocalId => below(assumptions.known(Place::local_size(axis))),
        // A mask would hide how far apart the accesses of the strands are.
        target::Register::GroupId if matches!(kernel.tactic.grouping, Grouping::Woven { axis: along, .. } if along == axis) => {
            Known::default()
        }
        target::Register::GroupId => below(assumptions.known(Place::group_count(axis))),
    };
    b.rewrite_all(|it| {
        let given = || b.emit(&it.ty, it.op.clone(), &Vec::from_iter(&it.operands));
        let known = kernel.target.register_read_by(&it.op).map(|it| with_bits(b, given(), position(it)));
        match known.or_else(|| other(&it, &given)) {
            Some(x) => b.replace(&it, x),
            None => b.push(it),
        }
    });
}

fn with_bits(b: &Builder, x: Value, known: Known) -> Value {
    match known.exact() {
        Some(0) => Value::zero(&x.ty),
        Some(number) => Value::int(&x.ty, number),
        None if known.mask == 0 => x,
        None => b.and(&x, &Value::int(&x.ty, known.most())),
    }
}
