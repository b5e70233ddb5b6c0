//! Reads a kernel's argument where it lies, in place of a private copy that is never changed.
//!
//! Passing a captured struct on by value makes such a copy. If it has an array that is indexed at run time, the target's
//! compiler keeps all of it, in every work-item's memory. A copy also hides its fields from specialization.

use std::collections::{HashMap, HashSet};

use crate::analysis::Definitions;
use crate::ir::types::{I8, Type};
use crate::ir::{Builder, Function, Instruction, Op, Passing, Register, Value};

/// A round finds the copies of what the last one has replaced.
const ROUNDS: usize = 8;

/// A place in an argument that is passed by value.
#[derive(Clone, Copy)]
struct Source {
    parameter: Register,
    offset: u64,
}

#[derive(Default)]
struct Plan {
    /// By the variable that it stands in for.
    sources: HashMap<Register, Source>,
    /// The instructions that made the copies.
    dropped: HashSet<Register>,
    /// For each instruction that read a copy, the most alignment that it can now claim.
    readers: HashMap<Register, u64>,
    /// Copies that would read padding from past the argument's end, and how many bytes they can have.
    shortened: HashMap<Register, u64>,
}

struct Users<'a> {
    /// The instructions that take each register, and as which operand.
    of: Vec<Vec<(&'a Instruction, usize)>>,
    /// No pointer is followed twice, which bounds the time.
    followed: HashSet<Register>,
}

impl<'a> Users<'a> {
    fn new(function: &'a Function) -> Self {
        let mut of = vec![Vec::new(); function.registers];
        for it in function.instructions() {
            let registers = it.operands.iter().enumerate().filter_map(|(index, x)| Some((index, x.as_register()?)));
            registers.for_each(|(index, register)| of[register].push((it, index)));
        }
        Self { of, followed: HashSet::new() }
    }

    /// The instructions that read an object, if nothing else is done with its address but by `writer`.
    fn readers(&mut self, object: Register, writer: Option<Register>) -> Option<Vec<&'a Instruction>> {
        let (mut readers, mut pending) = (Vec::new(), vec![object]);
        // For each phi and select, how many of its pointers have not been reached.
        let mut merges = HashMap::new();
        while let Some(pointer) = pending.pop() {
            if !self.followed.insert(pointer) {
                return None;
            }
            for &(it, index) in &self.of[pointer] {
                match (&it.op, index) {
                    (Op::Step { .. }, 0) | (Op::Copy(None) | Op::Cast("bitcast"), _) => pending.push(it.result),
                    (Op::Phi(_) | Op::Select, _) => {
                        *merges.entry(it.result).or_insert_with(|| {
                            pending.push(it.result);
                            it.operands.len() - usize::from(matches!(it.op, Op::Select))
                        }) -= 1
                    }
                    (Op::Load(access), _) if !access.volatile => readers.push(it),
                    (Op::CopyMemory { volatile: false, .. }, 1) => readers.push(it),
                    (Op::CopyMemory { volatile: false, .. }, 0) if Some(it.result) == writer => {}
                    _ => return None,
                }
            }
        }
        // An argument that may be taken for another object is no longer uniform, and some compilers copy all of it.
        merges.values().all(|&others| others == 0).then_some(readers)
    }
}

fn plan(function: &Function) -> Plan {
    let (definitions, mut users) = (Definitions::new(function), Users::new(function));
    let place = |pointer: &Value| {
        let address = definitions.exact_address(pointer);
        let [(&base, 1)] = Vec::from_iter(&address.terms)[..] else { return None };
        Some((base, u64::try_from(address.constant).ok()?))
    };
    let constant = |length: &Value| u64::try_from(length.as_integer()?).ok();
    let unchanged = function.parameters.iter().enumerate().filter_map(|(register, it)| match (&it.ty, it.passing) {
        (Type::Typed(held, _), Passing::Copied(align)) => {
            users.readers(register, None).map(|_| (register, (held.size(), align)))
        }
        _ => None,
    });
    let unchanged: HashMap<_, _> = unchanged.collect();
    let mut plan = Plan::default();
    let mut add = |copy: &Instruction| {
        let (Op::CopyMemory { .. }, [to, from, length]) = (&copy.op, &copy.operands[..]) else { return None };
        let ((variable, 0), (parameter, offset)) = (place(to)?, place(from)?) else { return None };
        let (Op::Allocate { ty, .. }, &(size, align)) = (&definitions.of(variable)?.op, unchanged.get(&parameter)?)
        else {
            return None;
        };
        let (length, bytes) = (constant(length)?, size.checked_sub(offset)?);
        // All of the variable is copied, or all but what may be padding.
        if length > bytes || ty.size().checked_sub(length)? >= align {
            return None;
        }
        let readers = users.readers(variable, Some(copy.result))?;
        let mut shortened = Vec::new();
        // That padding may lie past the argument's end, where nothing must read.
        for reader in readers.iter().filter(|_| ty.size() > bytes) {
            let (from, length) = match &reader.operands[..] {
                [_, from, length] => (from, constant(length)?),
                operands => (operands.first()?, reader.ty.size()),
            };
            let room = bytes.saturating_sub(place(from).filter(|it| it.0 == variable)?.1);
            match reader.op {
                _ if length <= room => {}
                Op::CopyMemory { .. } => shortened.push((reader.result, room)),
                _ => return None,
            }
        }
        let align = 1 << (align | offset).trailing_zeros();
        plan.readers.extend(readers.iter().map(|it| (it.result, align)));
        plan.shortened.extend(shortened);
        plan.sources.insert(variable, Source { parameter, offset });
        Some(plan.dropped.insert(copy.result))
    };
    function.instructions().for_each(|it| _ = add(it));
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
                b.put_back(it);
            }
        });
    }
}
