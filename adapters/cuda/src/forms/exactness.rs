//! Whether a form is sure to give the generic kernel's bits.
//!
//! The assembler fuses a product and a sum as it pleases, unless one of them states its rounding. It also works out an
//! approximate instruction whose operand is a constant, and gets another value than the hardware. A constant may come from
//! a parameter, but also from a loop that is now unrolled, so each such operand must be shown to be *hidden* from it.

use std::collections::HashSet;

use urox_tuning::Input;

use super::kernel::{Instruction, Kernel};
use crate::excerpt::Freedom;

pub fn check(kernel: &Kernel, inputs: &[Input], freedom: &Freedom) -> Result<(), &'static str> {
    // An approximate quotient ends in a product.
    if freedom.adds && (freedom.multiplies || freedom.approximates) {
        return Err("the assembler may fuse its products and sums");
    }
    let hidden = if freedom.approximates { hidden(kernel, inputs) } else { return Ok(()) };
    let mut approximate = kernel.instructions.iter().filter(|it| it.has(&["approx", "full"]));
    let is_exact = approximate.all(|it| it.operands.last().is_some_and(|last| hidden.contains(last[0])));
    is_exact.then_some(()).ok_or("an approximate instruction may get a constant")
}

/// The registers whose values the assembler cannot know, whatever the inputs are.
fn hidden<'a>(kernel: &'a Kernel, inputs: &[Input]) -> HashSet<&'a str> {
    let instructions = || kernel.instructions.iter().enumerate();
    let results = instructions().flat_map(|(_, it)| it.results_and_sources().0);
    let mut hidden: HashSet<_> = results.copied().filter(|it| kernel.is_register(it)).collect();
    for field in instructions().flat_map(|(_, it)| kernel.fields(it)) {
        if inputs.iter().any(|input| input.place == field.place) {
            hidden.remove(field.register);
        }
    }
    let earliest = earliest_successors(kernel);
    loop {
        let is_hidden =
            |operand: &Vec<&str>| operand.iter().all(|token| hidden.contains(token) || ["{", ",", "}"].contains(token));
        let is_literal = |operand: &Vec<&str>| operand[0].starts_with("0f") || operand[0].starts_with("0d");
        // A load may be replaced by what an earlier store wrote.
        let is_telling = |it: &Instruction| it.name() == "st" && !it.operands.last().is_some_and(is_hidden);
        let telling: Vec<_> = instructions().filter(|(_, it)| is_telling(it)).collect();
        let hides = |(index, it): &(usize, &Instruction)| {
            let sources = it.results_and_sources().1;
            let may_read = |&(at, store): &(usize, &Instruction)| {
                earliest[at] <= *index && space(it).zip(space(store)).is_none_or(|(one, other)| one == other)
            };
            match it.name() {
                "ld" => it.has(&["param"]) || !telling.iter().any(may_read),
                "mov" | "cvt" | "shfl" => sources.first().is_some_and(is_hidden),
                "selp" => sources.iter().take(2).all(is_hidden),
                _ if !it.computes_with_floats() => false,
                "min" | "max" | "copysign" => {
                    sources.iter().any(is_hidden) && sources.iter().all(|it| is_hidden(it) || is_literal(it))
                }
                "set" | "setp" | "slct" | "testp" => false,
                // Since it may be a NaN, not even a product with zero is known.
                _ => sources.iter().any(is_hidden),
            }
        };
        let exposed = instructions().filter(|it| !hides(it)).flat_map(|(_, it)| it.results_and_sources().0);
        let exposed: Vec<_> = exposed.filter(|it| hidden.contains(*it)).collect();
        if exposed.is_empty() {
            return hidden;
        }
        exposed.into_iter().for_each(|register| _ = hidden.remove(register));
    }
}

/// `None` for a generic address.
fn space(access: &Instruction) -> Option<&'static str> {
    ["global", "shared", "local"].into_iter().find(|space| access.has(&[space]))
}

/// For each instruction, an index below which none can run after it.
fn earliest_successors(kernel: &Kernel) -> Vec<usize> {
    let mut earliest: Vec<_> = (0..kernel.instructions.len()).collect();
    let mut lowest_target = usize::MAX;
    for (index, it) in kernel.instructions.iter().enumerate().rev() {
        if ["bra", "brx"].contains(&it.name()) {
            let is_target = |label: &str| it.name() == "brx" || it.operands.iter().any(|operand| operand[0] == label);
            let targets = kernel.labels.iter().filter(|label| is_target(label.0));
            lowest_target = targets.fold(lowest_target, |lowest, label| lowest.min(label.1));
        }
        earliest[index] = lowest_target.min(index);
    }
    (0..earliest.len()).for_each(|index| earliest[index] = earliest[earliest[index]]);
    earliest
}
