//! Keeps the target's compiler from working out an approximate function itself, or the integer for a float out of range.
//!
//! Its answer is not the hardware's, so a form of the kernel in which the operand became a constant would give other bits.
//! Any operand that might is mixed with a zero that only the GPU knows.

use super::Kernel;
use crate::analysis::{Origins, Provenance};
use crate::ir::types::Type;
use crate::ir::{Builder, Effect, Function, Instruction, Op, Value};

/// `entry` is the kernel's own function, which is not in its unit.
pub(super) fn run(kernel: &Kernel, entry: &Builder, provenance: &Provenance) {
    hide_operands(kernel, entry, Some(provenance));
    kernel.rewrite_functions(|b| hide_operands(kernel, b, None));
}

fn hide_operands(kernel: &Kernel, b: &Builder, provenance: Option<&Provenance>) {
    let unknown = Unknown::new(&b.function(), provenance);
    b.rewrite_all(|mut it| {
        let is_approximate = matches!(&it.op, Op::Native(code, _) if kernel.target.is_approximate(code));
        if is_approximate || matches!(it.op, Op::Cast("fptosi" | "fptoui")) {
            let may_fold = |x: &&mut Value| x.ty.is_float() && x.as_register().is_some() && !unknown.has(x);
            for x in it.operands.iter_mut().filter(may_fold) {
                let zero = b.resize(&kernel.target.unknown_zero(b), &Type::Int(x.ty.bits()), false);
                *x = b.map([&*x], |[x]| b.reinterpret(&b.binary("xor", &b.to_bits(x), &zero), &x.ty));
            }
        }
        b.push(it);
    });
}

/// The registers whose values no form of the kernel can know. All start as such, until a way to know them is found.
struct Unknown(Vec<bool>);

impl Unknown {
    fn new(function: &Function, provenance: Option<&Provenance>) -> Self {
        let mut unknown = Self(vec![true; function.registers]);
        // Only a kernel's own floating-point arguments are never assumed.
        for (register, parameter) in function.parameters.iter().enumerate() {
            unknown.0[register] = provenance.is_some() && parameter.ty.is_float();
        }
        // Where a value that may be known has been stored, and so may be forwarded to a load.
        let (mut stored, mut changed): (Origins, _) = (0, true);
        while std::mem::take(&mut changed) {
            for it in function.instructions() {
                let origins = provenance.zip(it.operands.first()).map_or(0, |(provenance, x)| provenance.of(x));
                let is_unknown = match it.op {
                    Op::Load(_) if Provenance::is_argument(origins) => it.ty.is_float(),
                    Op::Load(_) => Provenance::is_outside(origins) && origins & stored == 0,
                    Op::Store(_) if unknown.has(&it.operands[1]) => continue,
                    Op::Store(_) | Op::CopyMemory { .. } => {
                        changed |= origins & !stored != 0;
                        stored |= origins;
                        continue;
                    }
                    _ => unknown.has_result(it),
                };
                changed |= std::mem::replace(&mut unknown.0[it.result], is_unknown) != is_unknown;
            }
        }
        unknown
    }

    fn has(&self, x: &Value) -> bool {
        x.as_register().is_some_and(|register| self.0[register])
    }

    fn has_result(&self, it: &Instruction) -> bool {
        let all = |operands: &[Value]| operands.iter().all(|x| self.has(x));
        let any = || it.operands.iter().any(|x| self.has(x));
        match &it.op {
            Op::Phi(_) | Op::Copy(_) | Op::Cast(_) | Op::Extract(_) | Op::Insert(_) => all(&it.operands),
            Op::Select => all(&it.operands[1..]),
            Op::Binary(name) => (it.ty.is_float() || matches!(name.split(' ').next(), Some("xor" | "add"))) && any(),
            Op::FusedHalves | Op::Collective(..) | Op::Native(_, Effect::None) => it.ty.is_float() && any(),
            _ => false,
        }
    }
}
