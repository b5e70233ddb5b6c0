//! Reads a kernel's argument where it lies, in place of a private copy that is never changed.
//!
//! Passing a captured struct on by value makes such a copy. If it has an array that is indexed at run time, the target's
//! compiler keeps all of it, in every work-item's memory. A copy also hides its fields from specialization.

use std::collections::{HashMap, HashSet};

use crate::analysis::Definitions;
use crate::ir::types::{I8, Type};
use crate::ir::{Builder, Function, Instruction, Op, Passing, Register, Value};

/// These bound the time. A round finds the copies of what the last one has replaced.
const ROUNDS: usize = 8;
const COPIES_IN_A_ROUND: usize = 64;

/// A place in an argument that is passed by value.
#[derive(Clone, Copy)]
struct Source {
    parameter: Register,
    offset: u64,
    /// How much of the argument follows.
    bytes: u64,
    align: u64,
}

#[derive(Default)]
struct Plan {
    /// By the variable that it stands in for.
    sources: HashMap<Register, Source>,
    /// The instructions that made the copies.
    dropped: HashSet<Register>,
    /// For each instruction that read a copy, the most alignment that it can now claim.
    readers: HashMap<Register, u64>,
    /// Copies that took a variable's padding along, and the bytes that are there without it.
    shortened: HashMap<Register, u64>,
}

/// The instructions that take each register, and as which operand.
struct Users<'a>(Vec<Vec<(&'a Instruction, usize)>>);

impl<'a> Users<'a> {
    fn new(function: &'a Function) -> Self {
        let mut all = vec![Vec::new(); function.registers];
        for it in function.instructions() {
            let registers = it.operands.iter().enumerate().filter_map(|(index, x)| Some((index, x.as_register()?)));
            registers.for_each(|(index, register)| all[register].push((it, index)));
        }
        Self(all)
    }

    /// The instructions that read an object, if nothing else is done with its address but by `writer`.
    fn readers(&self, object: Register, writer: Option<Register>) -> Option<Vec<&'a Instruction>> {
        let (mut readers, mut seen, mut pending) = (Vec::new(), HashSet::new(), vec![object]);
        while let Some(pointer) = pending.pop() {
            for &(it, index) in &self.0[pointer] {
                match (&it.op, index) {
                    (Op::Step { .. }, 0) | (Op::Copy(None) | Op::Cast("bitcast") | Op::Phi(_) | Op::Select, _) => {
                        pending.extend(seen.insert(it.result).then_some(it.result))
                    }
                    (Op::Load(access), _) if !access.volatile => readers.push(it),
                    (Op::CopyMemory { volatile: false, .. }, 1) => readers.push(it),
                    (Op::CopyMemory { volatile: false, .. }, 0) if Some(it.result) == writer => {}
                    _ => return None,
                }
            }
        }
        Some(readers)
    }
}

fn plan(function: &Function) -> Plan {
    let (definitions, users) = (Definitions::new(function), Users::new(function));
    let place = |pointer: &Value| {
        let address = definitions.exact_address(pointer);
        let [(&base, 1)] = Vec::from_iter(&address.terms)[..] else { return None };
        Some((base, u64::try_from(address.constant).ok()?))
    };
    let unchanged = function.parameters.iter().enumerate().filter_map(|(register, it)| match (&it.ty, it.passing) {
        (Type::Typed(held, _), Passing::Copied(align)) => {
            users.readers(register, None).map(|_| (register, (held.size(), align)))
        }
        _ => None,
    });
    let unchanged: HashMap<_, _> = unchanged.collect();
    let candidate = |it: &Instruction| {
        let (Op::CopyMemory { .. }, [to, from, length]) = (&it.op, &it.operands[..]) else { return None };
        let ((variable, 0), (parameter, offset)) = (place(to)?, place(from)?) else { return None };
        let (Op::Allocate { ty, .. }, &(size, align)) = (&definitions.of(variable)?.op, unchanged.get(&parameter)?)
        else {
            return None;
        };
        let (length, bytes) = (u64::try_from(length.as_integer()?).ok()?, size.checked_sub(offset)?);
        // All of the variable is copied, or all but what may be padding.
        let is_whole = length <= bytes && ty.size().checked_sub(length)? < align;
        let align = 1 << (align | offset).trailing_zeros();
        is_whole.then_some((it.result, variable, Source { parameter, offset, bytes, align }))
    };
    let mut plan = Plan::default();
    for (copy, variable, source) in function.instructions().filter_map(candidate).take(COPIES_IN_A_ROUND) {
        let Some(readers) = users.readers(variable, Some(copy)) else { continue };
        for reader in readers {
            let align = plan.readers.entry(reader.result).or_insert(source.align);
            *align = source.align.min(*align);
            if let [_, from, length] = &reader.operands[..]
                && let Some((_, offset)) = place(from).filter(|it| it.0 == variable)
                && length.as_integer().is_some_and(|length| offset.saturating_add(length as u64) > source.bytes)
            {
                plan.shortened.insert(reader.result, source.bytes.saturating_sub(offset));
            }
        }
        plan.sources.insert(variable, source);
        plan.dropped.insert(copy);
    }
    plan
}

/// The builder has the kernel, with all else inlined.
pub(super) fn run(b: &Builder) {
    for _ in 0..ROUNDS {
        let plan = plan(&b.function());
        if plan.sources.is_empty() {
            return;
        }
        b.rewrite_all(|mut it| {
            if let Some(source) = plan.sources.get(&it.result) {
                let argument = Value::register(&b.function().parameters[source.parameter].ty, source.parameter);
                let start = b.cast("bitcast", &argument, &Type::Pointer);
                return b.replace(&it, b.step(&start, &I8, &source.offset.into(), true));
            }
            match (&mut it.op, plan.readers.get(&it.result)) {
                (Op::Load(access), Some(&most)) => access.align = access.align.min(most),
                (Op::CopyMemory { align: [_, align], .. }, Some(&most)) => *align = most.min(*align),
                _ => {}
            }
            if let Some(&bytes) = plan.shortened.get(&it.result) {
                it.operands[2] = bytes.into();
            }
            if !plan.dropped.contains(&it.result) {
                b.push(it);
            }
        });
    }
}
