//! The text of a form: the kernel's, with what is assumed of its launches written in.

use std::collections::HashMap;

use urox_tuning::{Assumptions, Place};

use super::division;
use super::kernel::{Instruction, Kernel, Type, literal};

/// The registers that have one value wherever they are read. Each is extended as a load or a conversion would.
struct Constants<'a>(HashMap<&'a str, i128>);

impl<'a> Constants<'a> {
    fn of(kernel: &'a Kernel, assumptions: &Assumptions) -> Self {
        let sizes = ["%ntid.x", "%ntid.y", "%ntid.z"].into_iter().zip((0..3).map(Place::local_size));
        let counts = ["%nctaid.x", "%nctaid.y", "%nctaid.z"].into_iter().zip((0..3).map(Place::group_count));
        let exact = |place| assumptions.known(place).exact().map(i128::from);
        let mut all = Self(sizes.chain(counts).filter_map(|(name, place)| Some((name, exact(place)?))).collect());
        let mut writes = HashMap::<_, u32>::new();
        for instruction in &kernel.instructions {
            let weight = if instruction.guard.is_empty() { 1 } else { 2 };
            instruction.results_and_sources().0.iter().for_each(|&it| *writes.entry(it).or_default() += weight);
        }
        loop {
            let count = all.0.len();
            for instruction in &kernel.instructions {
                let fields = kernel.fields(instruction).into_iter();
                let loaded = fields.filter_map(|it| Some((it.register, it.loaded_as.read(exact(it.place)?))));
                let found = loaded.chain(all.evaluate(instruction));
                all.0.extend(found.filter(|(register, _)| writes[register] == 1));
            }
            if all.0.len() == count {
                return all;
            }
        }
    }

    fn value(&self, operand: &[&str]) -> Option<i128> {
        literal(operand).or_else(|| if let [name] = operand { self.0.get(name).copied() } else { None })
    }

    /// Only what divisors are commonly made with. The assembler folds the rest.
    fn evaluate(&self, instruction: &Instruction<'a>) -> Option<(&'a str, i128)> {
        let (&[result], sources) = instruction.results_and_sources() else { return None };
        let (to, from) = (instruction.types().next()?, instruction.types().next_back()?);
        let stem = instruction.opcode.rsplitn(instruction.types().count() + 1, '.').last()?;
        let given = sources.iter().map(|it| self.value(it)).collect::<Option<Vec<_>>>()?;
        let distance = given.last().copied().filter(|it| (0..from.bits.into()).contains(it));
        let value = match (stem, &given.iter().map(|&it| from.read(it)).collect::<Vec<_>>()[..]) {
            _ if to.is_float() || from.is_float() => return None,
            ("mul.wide", &[x, y]) => return Some((result, x.wrapping_mul(y))),
            ("mov" | "cvt", &[x]) => x,
            ("add", &[x, y]) => x + y,
            ("sub", &[x, y]) => x - y,
            ("mul.lo", &[x, y]) => x.wrapping_mul(y),
            ("mad.lo", &[x, y, z]) => x.wrapping_mul(y).wrapping_add(z),
            ("div", &[x, y]) if y > 0 => x / y,
            ("and", &[x, y]) => x & y,
            ("shl", &[x, _]) => x << distance?,
            ("shr", &[x, _]) => x >> distance?,
            _ => return None,
        };
        Some((result, to.read(value)))
    }
}

/// The assembler joins neighbouring accesses if a mask shows their alignment, though it ignores a parameter's `.align`.
/// Where there are none, a mask is only one more instruction.
fn has_neighbours(kernel: &Kernel) -> bool {
    let mut addresses = kernel.instructions.iter().filter(|it| it.has(&["global"])).filter_map(Instruction::address);
    addresses.any(|address| matches!(address, [_, "+", offset @ ..] if literal(offset).is_some_and(|it| it % 16 != 0)))
}

/// What takes the place of an instruction.
fn replacement(kernel: &Kernel, it: &Instruction, constants: &Constants, assumptions: &Assumptions) -> String {
    let (guard, mut text) = (it.guard, kernel.text[it.span.clone()].to_owned());
    let mut follow = |register: &str, operation: &str, sources: &str, number: i128| {
        if let Some(bits) = kernel.width(register) {
            let number = Type { class: 'u', bits }.read(number);
            text += &format!(" {guard}{operation}.b{bits} {register}, {sources}{number:#x};");
        }
    };
    // The original stays, since a vector's other fields may need it. Otherwise the assembler drops it.
    for field in kernel.fields(it) {
        let (known, register) = (assumptions.known(field.place), field.register);
        match known.exact() {
            Some(bits) => follow(register, "mov", "", field.loaded_as.read(bits.into())),
            None if known.mask != 0 && field.place.size == 8 && (known.mask & 1 == 0 || has_neighbours(kernel)) => {
                follow(register, "and", &format!("{register}, "), known.most().into());
            }
            None => {}
        }
    }
    constants.evaluate(it).into_iter().for_each(|(register, value)| follow(register, "mov", "", value));
    let by_constant = || division::by_constant(it, constants.value(it.operands.last()?)?);
    constants.evaluate(it).is_none().then(by_constant).flatten().unwrap_or(text)
}

pub fn form(kernel: &Kernel, assumptions: &Assumptions) -> String {
    let (constants, mut copied) = (Constants::of(kernel, assumptions), kernel.head_end);
    let mut text = kernel.text[..copied].to_owned();
    if let Some([x, y, z]) = assumptions.local_size().filter(|_| !kernel.limits_group_size) {
        text += &format!(" .reqntid {x}, {y}, {z} ");
    }
    for instruction in &kernel.instructions {
        text += &kernel.text[copied..instruction.span.start];
        text += &replacement(kernel, instruction, &constants, assumptions);
        copied = instruction.span.end;
    }
    text + &kernel.text[copied..]
}
