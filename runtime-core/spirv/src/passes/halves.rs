//! Replaces arithmetic on halves with the target's instructions on their bits.
//!
//! libnvvm cannot select some of what its own optimiser makes of the type `half`, so it never sees that type.

use spirv::FPRoundingMode;

use super::Kernel;
use crate::ir::types::{F16, F32, I32, I64, Type};
use crate::ir::{Builder, Instruction, Op, Value};

pub(super) fn run(kernel: &Kernel) {
    let is_half = |ty: &Type| *ty.scalar() == F16;
    let involves_halves = |it: &Instruction| is_half(&it.ty) || it.operands.first().is_some_and(|x| is_half(&x.ty));
    for function in kernel.unit.functions.borrow_mut().values_mut() {
        if !function.instructions().any(involves_halves) {
            continue;
        }
        let halves = Halves { kernel, b: Builder::new(kernel.unit, function.clone()) };
        for block in 0..function.blocks.len() {
            halves.b.rewrite(block, |it| match involves_halves(&it).then(|| halves.replacement(&it)).flatten() {
                Some(result) => halves.b.replace(&it, result),
                None => halves.b.push(it),
            });
        }
        *function = halves.b.finish();
    }
}

struct Halves<'a> {
    kernel: &'a Kernel<'a>,
    b: Builder<'a>,
}

impl Halves<'_> {
    fn replacement(&self, instruction: &Instruction) -> Option<Value> {
        let b = &self.b;
        Some(match (&instruction.op, &instruction.operands[..]) {
            (Op::Binary(name), [x, y]) => self.arithmetic(&name[1..], [x, y], |[x, y]| b.binary(name, x, y)),
            (Op::FusedHalves, [x, y, z]) => self.arithmetic("fma", [x, y, z], |xyz| b.intrinsic("fma", &xyz)),
            (Op::Compare(predicate), [x, y]) => b.compare(predicate, &self.widen(x), &self.widen(y)),
            (Op::Cast("fpext"), [x]) => b.resize(&self.widen(x), &instruction.ty, true),
            (Op::Cast("fptrunc"), [x]) => self.narrow(x, true),
            (Op::Cast(name @ ("sitofp" | "uitofp")), [x]) => {
                let (signed, word) = (*name == "sitofp", if x.ty.bits() > 32 { I64 } else { I32 });
                self.narrow(&b.resize(x, &x.ty.of(word), signed), signed)
            }
            _ => return None,
        })
    }

    fn widen(&self, x: &Value) -> Value {
        self.b.map([x], |[x]| self.kernel.target.widen_half(&self.b, x))
    }

    fn narrow(&self, x: &Value, signed: bool) -> Value {
        self.b.map([x], |[x]| self.kernel.target.round_to(&self.b, x, signed, &F16, FPRoundingMode::RTE))
    }

    /// Works on pairs where it can. What the target lacks is done by `in_float`.
    fn arithmetic<const N: usize>(
        &self,
        name: &str,
        inputs: [&Value; N],
        in_float: impl Fn([&Value; N]) -> Value,
    ) -> Value {
        let (b, pair) = (&self.b, F16.vector(2));
        let native =
            |operands: &[&Value]| (name != "div").then(|| self.kernel.target.half_arithmetic(b, name, operands))?;
        let single = |inputs: [&Value; N]| {
            native(&inputs).unwrap_or_else(|| {
                let wide = inputs.map(|x| self.widen(x));
                self.narrow(&b.resize(&in_float(wide.each_ref()), &F32, true), true)
            })
        };
        let (elements, mut results) = (inputs.map(|x| b.elements(x)), Vec::new());
        while results.len() < elements[0].len() {
            let at = results.len();
            let packed = |all: &Vec<Value>| b.reinterpret(&b.compose(&pair, &all[at..at + 2]), &I32);
            match (at + 1 < elements[0].len()).then(|| native(&elements.each_ref().map(packed).each_ref())).flatten() {
                Some(both) => results.extend(b.elements(&b.reinterpret(&both, &pair))),
                None => results.push(single(elements.each_ref().map(|all| &all[at]))),
            }
        }
        b.gather(&inputs[0].ty, results)
    }
}
