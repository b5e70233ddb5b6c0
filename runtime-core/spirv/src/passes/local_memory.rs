//! Moves a kernel's local variables into dynamic local memory, if they are more than it may declare, or if each of
//! several work-groups in a block needs its own.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use urox_tuning::{Grouping, Place};

use super::Kernel;
use crate::LOCAL_ALIGNMENT;
use crate::error::{Result, unsupported};
use crate::ir::types::{I8, Type};
use crate::ir::{Block, BlockId, Builder, Contents, Operand, Space, Value, Variable};
use crate::target::Register;

/// About how many bytes a kernel's own variables take. `None` if it has no local memory at all.
pub(super) fn own_bytes(kernel: &Kernel) -> Option<u64> {
    let variables = kernel.unit.variables().into_iter().filter(|variable| variable.space == Space::Local);
    variables.map(|variable| variable.ty.size()).reduce(u64::saturating_add)
}

/// Gives how many bytes they take there.
pub(super) fn run(kernel: &Kernel) -> Result<u32> {
    let mut variables = kernel.unit.variables();
    variables.retain(|variable| variable.space == Space::Local);
    let align = variables.iter().map(|variable| variable.align).fold(LOCAL_ALIGNMENT.into(), u64::max);
    let worst_case = variables.iter().fold(align, |sum, it| sum.saturating_add(it.ty.size() + it.align));
    let is_stacked = matches!(kernel.tactic.grouping, Grouping::Layers(_));
    let has_layers = is_stacked || kernel.is_woven();
    if worst_case <= kernel.target.max_static_local() && !has_layers {
        return Ok(0);
    }
    // In this order no room is lost between them.
    variables.sort_by_key(|variable| std::cmp::Reverse(variable.align));
    let (mut offsets, mut end) = (HashMap::new(), 0_u64);
    for variable in variables.iter().filter(|variable| variable.contents != Contents::Dynamic) {
        let offset = end.next_multiple_of(variable.align);
        offsets.insert(&variable.name, offset);
        end = end.max(offset + variable.ty.size());
        u32::try_from(end).map_err(|_| unsupported("more than 4 GiB of local variables"))?;
    }
    let dynamic = Rc::new(Variable::dynamic_local(align));
    // In a layer, the arguments' offsets count from the end of the variables, as the generic kernel's launches have it.
    let (end, arguments) = if has_layers { (end.next_multiple_of(16), end.next_multiple_of(16)) } else { (end, 0) };
    let asked = kernel.assumptions.map_or(0, |it| it.known(Place::DYNAMIC_LOCAL).bits as u32);
    kernel.rewrite_functions(|b| {
        let offset = |x: &Value| match &x.operand {
            Operand::Address(variable, within) if variable.contents == Contents::Dynamic => Some(arguments + within),
            Operand::Address(variable, within) => Some(offsets.get(&variable.name)? + within),
            _ => None,
        };
        let address = |offset, _: &Value| {
            let address = Value { ty: Type::Pointer, operand: Operand::Address(dynamic.clone(), offset) };
            if !is_stacked {
                return address;
            }
            let layer = kernel.target.register(b, Register::LocalId, 2);
            in_layer(b, &address, &layer, Grouping::layer_bytes(end as u32, asked))
        };
        replace_addresses(b, 0, offset, address);
    });
    Ok(end as u32)
}

/// Gives each of a thread's work-groups its own `bytes` of what `run` has laid out. `start` dominates every use.
pub(super) fn share_out(b: &Builder, start: BlockId, round: &Value, bytes: u32) {
    let offset = |x: &Value| match &x.operand {
        Operand::Address(variable, offset) if variable.space == Space::Local => Some(*offset),
        _ => None,
    };
    replace_addresses(b, start, offset, |_, address| in_layer(b, address, round, bytes));
}

fn in_layer(b: &Builder, address: &Value, layer: &Value, bytes: u32) -> Value {
    b.step(address, &I8, &b.binary("mul nuw nsw", layer, &bytes.into()), true)
}

/// Replaces each operand that has an `offset`. `new` is given that and one such operand, and writes at the start of `block`.
fn replace_addresses(
    b: &Builder,
    block: BlockId,
    offset: impl Fn(&Value) -> Option<u64>,
    new: impl Fn(u64, &Value) -> Value,
) {
    let keyed = |x: &mut Value| Some((offset(x)?, x.clone()));
    let used: BTreeMap<_, _> = b.function().blocks.iter_mut().flat_map(Block::operands_mut).filter_map(keyed).collect();
    let rest = std::mem::take(&mut b.function().blocks[block].instructions);
    b.enter(block);
    let addresses: HashMap<_, _> = used.iter().map(|(&offset, x)| (offset, new(offset, x))).collect();
    let added = std::mem::replace(&mut b.function().blocks[block].instructions, rest);
    for x in b.function().blocks.iter_mut().flat_map(Block::operands_mut) {
        if let Some(offset) = offset(x) {
            *x = addresses[&offset].clone();
        }
    }
    b.function().blocks[block].instructions.splice(0..0, added);
}
