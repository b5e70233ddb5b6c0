//! Several small work-groups in one of the hardware's, of which a GPU can hold only so many at once.
//!
//! The launch decides, so one compiled kernel serves both ways, and its results are the same.

use super::{Function, Kernel};
use crate::ir::types::I32;
use crate::ir::{Builder, Mark, Op, Space, Value};
use crate::target::Register;
use crate::{Geometry, Packing};

impl Function<'_> {
    /// A register as it would be if the work-group were alone.
    pub fn unpacked(&self, register: Register, axis: usize) -> Value {
        let b = &self.b;
        let (own, shift) = (self.target.register(b, register, axis), || b.emit(&I32, Op::Packing, &[]));
        match (register, axis) {
            (Register::LocalId | Register::LocalSize, 2) => b.binary("lshr", &own, &shift()),
            (Register::GroupCount, 0) => b.binary("shl nuw nsw", &own, &shift()),
            (Register::GroupId, 0) => {
                let (shift, one) = (shift(), Value::from(1_u32));
                let layer = self.target.register(b, Register::LocalId, 2);
                let layer = b.and(&layer, &b.sub(&b.binary("shl", &one, &shift), &one));
                b.binary("add nuw nsw", &b.binary("shl nuw nsw", &own, &shift), &b.mark(&layer, Mark::Uniform))
            }
            _ => own,
        }
    }
}

impl Kernel<'_> {
    /// Once all is lowered, decides whether the work-groups can be packed, and so what [`Op::Packing`] stands for.
    pub fn settle_packing(&self, knows_sub_group: bool) -> Option<Packing> {
        let has_local_memory = self.unit.variables().iter().any(|variable| variable.space == Space::Local);
        let mut functions = self.unit.functions.borrow_mut();
        let spans_work_group = |op: &Op| matches!(op, Op::Collective(_, kind) if kind.spans_work_group);
        let has_barrier = functions.values().any(|function| function.instructions().any(|it| spans_work_group(&it.op)));
        let has_bounds = self.attributes.required_local.or(self.attributes.max_local).is_some();
        let is_folded = self.options.geometry == Geometry::Folded;
        let packing = match (knows_sub_group, self.found.work_group_use.get()) {
            _ if has_local_memory || has_barrier || has_bounds || is_folded || !self.target.lanes_progress_alone() => {
                None
            }
            (false, false) => Some(Packing::Unseen),
            (false, true) => Some(Packing::Stacked { multiple: 1 }),
            (true, _) => Some(Packing::Stacked { multiple: self.sub_group_size }),
        };
        for function in functions.values_mut().filter(|function| function.instructions().any(|it| it.op == Op::Packing))
        {
            let (blocks, empty) = (function.blocks.len(), crate::ir::Function::new(function.role, &function.result));
            let b = Builder::new(&self.unit, std::mem::replace(function, empty));
            for block in 0..blocks {
                b.rewrite(block, |instruction| match (&instruction.op, packing) {
                    (Op::Packing, Some(Packing::Stacked { .. })) => {
                        b.replace(&instruction, self.target.dynamic_local_size(&b))
                    }
                    (Op::Packing, _) => b.replace(&instruction, 0_u32.into()),
                    _ => b.push(instruction),
                });
            }
            *function = b.finish();
        }
        packing
    }
}
