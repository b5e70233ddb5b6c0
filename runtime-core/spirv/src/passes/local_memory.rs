//! Moves a kernel's local variables into dynamic local memory, if they are more than it may declare.

use std::collections::HashMap;
use std::rc::Rc;

use super::Kernel;
use crate::LOCAL_ALIGNMENT;
use crate::error::{Result, unsupported};
use crate::ir::{Contents, Operand, Space, Variable};

/// Gives how many bytes they take there.
pub(super) fn run(kernel: &Kernel) -> Result<u32> {
    let mut variables = kernel.unit.variables();
    variables.retain(|variable| variable.space == Space::Local);
    let align = variables.iter().map(|variable| variable.align).fold(LOCAL_ALIGNMENT.into(), u64::max);
    let worst_case = variables.iter().fold(align, |sum, it| sum.saturating_add(it.ty.size() + it.align));
    if worst_case <= kernel.target.max_static_local() {
        return Ok(0);
    }
    // In this order no room is lost between them.
    variables.sort_by_key(|variable| std::cmp::Reverse(variable.align));
    let (mut offsets, mut end) = (HashMap::new(), 0_u64);
    for variable in &variables {
        let offset = if variable.contents == Contents::Dynamic { 0 } else { end.next_multiple_of(variable.align) };
        offsets.insert(&variable.name, offset);
        end = end.max(offset + variable.ty.size());
        u32::try_from(end).map_err(|_| unsupported("more than 4 GiB of local variables"))?;
    }
    let dynamic = Rc::new(Variable::dynamic_local(align));
    for block in kernel.unit.functions.borrow_mut().values_mut().flat_map(|function| &mut function.blocks) {
        for x in block.operands_mut() {
            if let Operand::Address(variable, within) = &x.operand
                && let Some(offset) = offsets.get(&variable.name)
            {
                x.operand = Operand::Address(dynamic.clone(), offset + within);
            }
        }
    }
    Ok(end as u32)
}
