//! Copies into the kernel each function that the analyses must see into.
//!
//! A function that only computes a result from its arguments stays a call, and is left to the target's compiler.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use super::Kernel;
use crate::error::{Result, unsupported};
use crate::ir::types::Type;
use crate::ir::{BlockId, Contents, Effect, Exit, Function, Instruction, Native, Op, Operand, Unit, Value};

/// The analyses can take time in the square of this.
const MAX_BLOCKS: usize = 1 << 17;

type Functions = BTreeMap<Rc<str>, Function>;

/// Whether inlining everything leaves the kernel about as large as it is, or small.
pub(super) fn is_cheap(kernel: &Kernel) -> bool {
    const SMALL: usize = 20_000;
    let (functions, mut sizes) = (kernel.unit.functions.borrow(), HashMap::<Rc<str>, usize>::new());
    for name in callees_first(&functions, kernel.name).0 {
        let called = callees(&functions[&name]).filter_map(|callee| sizes.get(&callee).copied());
        let size = called.fold(functions[&name].instructions().count(), usize::saturating_add);
        sizes.insert(name, size);
    }
    let as_it_is: usize = functions.values().map(|function| function.instructions().count()).sum();
    sizes[kernel.name] <= SMALL.max(2 * as_it_is).min(MAX_BLOCKS / 2)
}

/// Takes the kernel's entry function out of its unit.
pub(super) fn run(kernel: &Kernel) -> Result<Function> {
    let (order, recursive) = callees_first(&kernel.unit.functions.borrow(), kernel.name);
    let (mut entry, mut functions) = (kernel.take_entry(), kernel.unit.functions.borrow_mut());
    let mut self_contained = HashSet::new();
    for name in order.into_iter().filter(|name| !recursive.contains(name) && **name != *kernel.name) {
        if is_self_contained(&functions[&name], &self_contained) {
            self_contained.insert(name);
        }
    }
    let mut block = 0;
    while block < entry.blocks.len() {
        // From the end, so that each split moves few instructions.
        for at in (0..entry.blocks[block].instructions.len()).rev() {
            let call = &mut entry.blocks[block].instructions[at];
            let Op::Call(name) = call.op.clone() else { continue };
            if self_contained.contains(&name) {
                call.op = Op::Native(Native::Function(name), Effect::None);
            } else if !recursive.contains(&name) {
                expand(kernel.unit, &mut entry, block, at, &functions[&name]);
                kernel.unit.check_size()?;
            }
        }
        if entry.blocks.len() > MAX_BLOCKS {
            return Err(unsupported(format!("a kernel that comes to more than {MAX_BLOCKS} blocks")));
        }
        block += 1;
    }

    let (mut reached, mut pending) = (HashSet::new(), Vec::from_iter(callees(&entry)));
    while let Some(name) = pending.pop() {
        if let Some(function) = functions.get(&name).filter(|_| reached.insert(name.clone())) {
            if function.instructions().any(|instruction| matches!(instruction.op, Op::Collective(..))) {
                return Err(unsupported("a barrier or a group operation in a recursive function"));
            }
            pending.extend(callees(function));
        }
    }
    functions.retain(|name, _| reached.contains(name));
    Ok(entry)
}

fn callees(function: &Function) -> impl Iterator<Item = Rc<str>> {
    function.instructions().filter_map(|instruction| match &instruction.op {
        Op::Call(name) | Op::Collective(name, _) | Op::Native(Native::Function(name), _) => Some(name.clone()),
        _ => None,
    })
}

/// Also gives a set of functions that every cycle of calls passes through.
fn callees_first(functions: &Functions, root: &str) -> (Vec<Rc<str>>, HashSet<Rc<str>>) {
    let open =
        |name: Rc<str>| (Vec::from_iter(callees(&functions[&name]).filter(|it| functions.contains_key(it))), name);
    let (mut order, mut recursive, mut is_done) = (Vec::new(), HashSet::new(), HashMap::new());
    let mut path = vec![open(root.into())];
    while let Some((left, name)) = path.last_mut() {
        match left.pop() {
            Some(next) if is_done.get(&next) == Some(&false) => _ = recursive.insert(next),
            Some(next) if is_done.contains_key(&next) => {}
            Some(next) => {
                is_done.insert(next.clone(), false);
                path.push(open(next));
            }
            None => {
                is_done.insert(name.clone(), true);
                order.push(name.clone());
                path.pop();
            }
        }
    }
    (order, recursive)
}

/// Whether the function can reach no memory but its own and constants, and knows nothing of its work-item.
fn is_self_contained(function: &Function, known: &HashSet<Rc<str>>) -> bool {
    let is_number = |ty: &Type| ty.is_int() || ty.is_float();
    let is_shared =
        |x: &Value| matches!(&x.operand, Operand::Address(it, _) if !matches!(it.contents, Contents::Constant(_)));
    is_number(&function.result)
        && function.parameters.iter().all(|parameter| is_number(&parameter.ty))
        && function.instructions().all(|instruction| match &instruction.op {
            Op::Call(name) => known.contains(name),
            Op::Native(_, effect) => *effect == Effect::None,
            Op::Collective(..) | Op::Fence | Op::Cast("inttoptr") => false,
            _ => !instruction.operands.iter().any(is_shared),
        })
}

/// Replaces the call at a place in `caller` with the body of `callee`.
fn expand(unit: &Unit, caller: &mut Function, block: BlockId, at: usize, callee: &Function) {
    let rest = caller.split(block, at);
    let call = caller.blocks[rest].instructions.remove(0);
    let (first_block, first_register) = (caller.blocks.len(), caller.registers);
    caller.registers += callee.registers;
    caller.blocks[block].exit = Exit::Jump(first_block);
    let (mut sources, mut results) = (Vec::new(), Vec::new());
    for mut copy in callee.blocks.iter().cloned() {
        for x in copy.operands_mut() {
            match x.as_register() {
                Some(register) if register < callee.parameters.len() => *x = call.operands[register].clone(),
                Some(register) => x.operand = Operand::Register(first_register + register),
                None => {}
            }
        }
        for instruction in &mut copy.instructions {
            unit.count(instruction);
            instruction.result += first_register;
            if let Op::Phi(sources) = &mut instruction.op {
                sources.iter_mut().for_each(|source| *source += first_block);
            }
        }
        copy.exit.targets_mut().iter_mut().for_each(|target| *target += first_block);
        if let Exit::Return(result) = &mut copy.exit {
            sources.push(caller.blocks.len());
            results.extend(result.take());
            copy.exit = Exit::Jump(rest);
        }
        let variables = copy.instructions.extract_if(.., |instruction| matches!(instruction.op, Op::Allocate { .. }));
        caller.blocks[0].instructions.extend(variables);
        caller.blocks.push(copy);
    }
    if call.ty != Type::Void {
        let op = if results.len() > 1 { Op::Phi(sources) } else { Op::Copy(None) };
        results.resize(results.len().max(1), Value::undefined(&call.ty));
        caller.blocks[rest].instructions.insert(0, Instruction { op, operands: results, ..call });
    }
}
