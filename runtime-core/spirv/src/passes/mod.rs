//! The passes that stand between lowering and printing, one in each file.

mod alignment;
mod halves;
mod hazards;
mod inline;
mod local_memory;
mod lockstep;
mod null_pointers;
mod repair;

use crate::analysis::{Facts, Graph};
use crate::error::Result;
use crate::ir::types::Type;
use crate::ir::{Builder, Collective, Op, Space, Unit, Value};
use crate::target::Target;

pub(crate) struct Kernel<'a> {
    pub unit: &'a Unit,
    /// The name of its entry function.
    pub name: &'a str,
    pub target: &'a dyn Target,
    pub sub_group_size: u32,
    /// Whether it can tell which work-items share its sub-group.
    pub knows_sub_group: bool,
    pub contracts: bool,
    pub null_pointers: u64,
}

#[derive(Default)]
pub(crate) struct Outcome {
    pub reserved_local: u32,
    pub touches_null: bool,
}

pub(crate) fn run(kernel: &Kernel) -> Result<Outcome> {
    let mut outcome = Outcome::default();
    let lanes_cooperate = lanes_cooperate(kernel);
    if lanes_cooperate || kernel.null_pointers != 0 {
        let function = inline::run(kernel)?;
        let graph = Graph::new(&function);
        let facts = Facts::new(&function, &graph);
        let b = Builder::new(kernel.unit, function);
        if lanes_cooperate {
            hazards::run(kernel, &b, &graph, &facts);
        }
        // After `hazards`, which would not see into the call that clears a copy's destination.
        outcome.touches_null = null_pointers::run(kernel, &b, &facts);
        if lanes_cooperate {
            lockstep::run(kernel, &b, &facts.divergence);
        }
        kernel.unit.functions.borrow_mut().insert(kernel.name.into(), b.finish());
    }
    alignment::run(kernel);
    halves::run(kernel);
    outcome.reserved_local = local_memory::run(kernel)?;
    kernel.unit.check_size().map(|()| outcome)
}

/// Whether it could matter to the kernel that lanes run together.
fn lanes_cooperate(kernel: &Kernel) -> bool {
    let is_joint = |op: &Op| matches!(op, Op::Collective(..));
    kernel.knows_sub_group
        || kernel.unit.functions.borrow().values().any(|function| function.instructions().any(|it| is_joint(&it.op)))
        || kernel.unit.variables().iter().any(|variable| variable.space == Space::Local)
}

pub(crate) fn sub_group_barrier(b: &Builder, target: &dyn Target, width: u32) {
    b.collective(Collective::SUB_GROUP_BARRIER, [], |_, []| {
        target.sub_group_barrier(b, width);
        Value::undefined(&Type::Void)
    });
}
