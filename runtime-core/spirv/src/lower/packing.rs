//! Several small work-groups in one of the hardware's, of which a GPU can hold only so many at once.
//!
//! The launch decides, so one compiled kernel serves both ways, and its results are the same. A kernel with local memory or
//! barriers needs a specialized form for it, in which the work-groups are called layers.

use std::rc::Rc;

use urox_tuning::{Grouping, Place};

use super::{Function, Kernel};
use crate::ir::types::I32;
use crate::ir::{Builder, Mark, Op, Space, Value, Variable};
use crate::target::Register;
use crate::{Geometry, Packing, SUB_GROUP_SIZES};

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
                b.binary("add nuw nsw", &b.binary("shl nuw nsw", &own, &shift), &b.mark(&layer, Mark::GroupUniform))
            }
            _ => own,
        }
    }

    /// A layer has a part of a warp to itself, so that part's barrier is its work-group's.
    pub fn work_group_barrier(&self) {
        match self.kernel.options.layer_items() {
            Some(items) => self.target.sub_group_barrier(&self.b, items),
            None => self.target.barrier(&self.b, self.kernel.sub_group_size),
        }
    }

    /// A barrier that also tells whether `condition` holds for all work-items, or else for any.
    pub fn work_group_vote(&self, all: bool, condition: &Value) -> Value {
        let b = &self.b;
        let Some(items) = self.kernel.options.layer_items() else {
            return self.target.barrier_vote(b, self.kernel.sub_group_size, all, condition);
        };
        self.work_group_barrier();
        let exceptions = self.target.ballot(b, items, &if all { b.not(condition) } else { condition.clone() });
        b.is(&exceptions, if all { "eq" } else { "ne" }, 0)
    }
}

impl Kernel<'_> {
    /// A specialized form can stack work-groups that a launch cannot pack. Each must be made of whole sub-groups, which are
    /// narrowed to fit if the kernel cannot tell.
    pub fn least_layer(&self, knows_sub_group: bool) -> Option<u32> {
        let is_over_aligned =
            |it: &Rc<Variable>| it.space == Space::Local && it.align > Grouping::LAYER_ALIGNMENT.into();
        let may_stack = self.target.lanes_progress_alone() && !self.unit.variables().iter().any(is_over_aligned);
        may_stack.then_some(if knows_sub_group { self.sub_group_size } else { SUB_GROUP_SIZES[0] })
    }

    /// Whether it has local memory or a work-group's barrier.
    pub fn needs_whole_group(&self) -> bool {
        let spans_work_group = |op: &Op| matches!(op, Op::Collective(_, kind) if kind.spans_work_group);
        self.unit.variables().iter().any(|variable| variable.space == Space::Local)
            || self.unit.functions.borrow().values().any(|it| it.instructions().any(|it| spans_work_group(&it.op)))
    }

    /// Once all is lowered, decides whether the work-groups can be packed, and so what [`Op::Packing`] stands for.
    pub fn settle_packing(&self, knows_sub_group: bool) -> Option<Packing> {
        let needs_whole_group = self.needs_whole_group();
        let mut functions = self.unit.functions.borrow_mut();
        let has_bounds = self.attributes.required_local.or(self.attributes.max_local).is_some();
        let is_folded = self.options.geometry == Geometry::Folded;
        let packing = match (knows_sub_group, self.found.work_group_use.get()) {
            _ if needs_whole_group || has_bounds || is_folded || !self.target.lanes_progress_alone() => None,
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
                        let known = self.options.assumptions.and_then(|it| it.known(Place::DYNAMIC_LOCAL).exact());
                        let told = || self.target.dynamic_local_size(&b);
                        b.replace(&instruction, known.map_or_else(told, |shift| Value::int(&I32, shift)))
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
