//! Keeps what a form knows from changing the results of arithmetic that C++ leaves undefined.
//!
//! Programs overflow in their hashes and random numbers, and the generic kernel gives them the hardware's answer. A compiler
//! that knew the operands' signs, or that a divisor is zero, would give another one or drop the code.

use super::Kernel;
use crate::analysis::Definitions;
use crate::ir::{Builder, Function, Op, Value};

pub(super) fn run(kernel: &Kernel, b: &Builder) {
    let is_data = data(&b.function());
    b.rewrite_all(|mut it| {
        if let Op::Binary(name) = &it.op {
            let name = name.split(' ').next().unwrap_or_default();
            let divides = matches!(name, "udiv" | "sdiv" | "urem" | "srem") && it.operands[1].as_register().is_some();
            if divides && kernel.assumptions.is_some() {
                it.operands[1] = b.map([&it.operands[1]], |[divisor]| {
                    let zero = b.resize(&kernel.target.unknown_zero(b), &divisor.ty, false);
                    b.select(&b.is(divisor, "eq", 0), &zero, divisor)
                });
            } else if is_data[it.result] && matches!(name, "add" | "sub" | "mul" | "shl") {
                it.op = Op::Binary(name.into());
            }
        }
        b.push(it);
    });
}

/// The registers that a result is computed from. The rest only make addresses and conditions, where the promise not to
/// overflow is what lets a compiler simplify indices and loops.
fn data(function: &Function) -> Vec<bool> {
    let (definitions, mut is_data) = (Definitions::new(function), vec![false; function.registers]);
    let sinks = function
        .instructions()
        .filter(|it| matches!(it.op, Op::Store(_) | Op::Call(_) | Op::Native(..) | Op::Collective(..)));
    let mut pending: Vec<&Value> = sinks.flat_map(|it| &it.operands).collect();
    while let Some(x) = pending.pop() {
        let Some(register) = x.as_register().filter(|&register| !is_data[register]) else { continue };
        is_data[register] = true;
        let computed = definitions.of(register).filter(|it| !matches!(it.op, Op::Step { .. } | Op::Compare(_)));
        pending.extend(computed.into_iter().flat_map(|it| &it.operands));
    }
    is_data
}
