//! Where a work-item is: the built-in variables, and the lanes that it works with.

use spirv::BuiltIn;

use super::Function;
use crate::error::{Result, unsupported};
use crate::ir::Value;
use crate::target::{Register, WARP};
use crate::types::{I32, I64, Type};

/// A work-item's sub-group or warp. The last one of a work-group may be short.
pub(super) struct Lanes {
    pub width: u32,
    /// This work-item's place in it.
    pub lane: Value,
    pub size: Value,
    /// Its place in the work-group, and how many there are.
    pub index: Value,
    pub count: Value,
    /// The warp's lane at which it starts.
    pub first: Value,
    /// The warp's lanes that belong to it.
    pub mask: Value,
}

impl Function<'_> {
    pub fn built_in(&self, which: u32, ty: &Type) -> Result<Value> {
        use BuiltIn::*;
        let b = &self.b;
        let known = BuiltIn::from_u32(which);
        let wide = |register, axis| b.resize(&self.target.register(b, register, axis), &I64, false);
        let offset = |axis: usize| match self.global_offset() {
            Some(offset) => b.resize(&b.extract(&offset, axis as u32), &I64, false),
            None => 0_u64.into(),
        };
        let size = |axis| b.binary("mul nuw nsw", &wide(Register::GroupCount, axis), &wide(Register::LocalSize, axis));
        let id = |axis| {
            let start = b.binary("mul nuw nsw", &wide(Register::GroupId, axis), &wide(Register::LocalSize, axis));
            b.binary("add nuw nsw", &start, &wide(Register::LocalId, axis))
        };
        let axes = |each: &dyn Fn(usize) -> Value| b.compose(&I64.vector(3), &[0, 1, 2].map(each));
        let value = match known {
            Some(GlobalInvocationId) => axes(&|axis| b.add(&id(axis), &offset(axis))),
            Some(GlobalOffset) => axes(&offset),
            Some(GlobalSize) => axes(&size),
            Some(LocalInvocationId) => axes(&|axis| wide(Register::LocalId, axis)),
            Some(WorkgroupSize | EnqueuedWorkgroupSize) => axes(&|axis| wide(Register::LocalSize, axis)),
            Some(WorkgroupId) => axes(&|axis| wide(Register::GroupId, axis)),
            Some(NumWorkgroups) => axes(&|axis| wide(Register::GroupCount, axis)),
            Some(GlobalLinearId) => b.add(&id(0), &b.mul(&size(0), &b.add(&id(1), &b.mul(&size(1), &id(2))))),
            Some(LocalInvocationIndex) => self.local_index(),
            Some(SubgroupMaxSize) => self.kernel.sub_group_size.into(),
            Some(SubgroupLocalInvocationId) => self.sub_group().lane,
            Some(SubgroupSize) => self.sub_group().size,
            Some(SubgroupId) => self.sub_group().index,
            Some(NumSubgroups | NumEnqueuedSubgroups) => self.sub_group().count,
            Some(mask @ (SubgroupEqMask | SubgroupLtMask | SubgroupLeMask | SubgroupGtMask | SubgroupGeMask)) => {
                let lanes = self.sub_group();
                let (below, up_to) = (self.low_bits(&lanes.lane), self.low_bits(&b.add(&lanes.lane, &1_u32.into())));
                let bits = match mask {
                    SubgroupEqMask => b.sub(&up_to, &below),
                    SubgroupLtMask => below,
                    SubgroupLeMask => up_to,
                    SubgroupGtMask => b.not(&up_to),
                    _ => b.not(&below),
                };
                self.ballot_vector(&b.and(&bits, &self.low_bits(&lanes.size)))
            }
            Some(other) => return Err(unsupported(format!("the built-in {other:?}"))),
            None => return Err(unsupported(format!("built-in {which}"))),
        };
        Ok(b.resize(&value, ty, false))
    }

    pub fn ballot_vector(&self, bits: &Value) -> Value {
        self.b.insert(&Value::zero(&I32.vector(4)), 0, bits)
    }

    /// A word whose lowest `count` bits are set, up to all 32.
    pub fn low_bits(&self, count: &Value) -> Value {
        let (b, one) = (&self.b, Value::from(1_u32));
        b.select(&b.is(count, "ult", WARP), &b.sub(&b.binary("shl", &one, count), &one), &u32::MAX.into())
    }

    /// The linear form of a local id.
    pub fn linear(&self, id: impl Fn(usize) -> Value) -> Value {
        let (b, size) = (&self.b, |axis| self.target.register(&self.b, Register::LocalSize, axis));
        b.add(&id(0), &b.mul(&size(0), &b.add(&id(1), &b.mul(&size(1), &id(2)))))
    }

    pub fn local_index(&self) -> Value {
        self.linear(|axis| self.target.register(&self.b, Register::LocalId, axis))
    }

    pub fn local_count(&self) -> Value {
        let [x, y, z] = [0, 1, 2].map(|axis| self.target.register(&self.b, Register::LocalSize, axis));
        self.b.mul(&self.b.mul(&x, &y), &z)
    }

    pub fn sub_group(&self) -> Lanes {
        self.lanes(self.kernel.sub_group_size)
    }

    pub fn lanes(&self, width: u32) -> Lanes {
        let (b, item, items) = (&self.b, self.local_index(), self.local_count());
        let start = b.and(&item, &(!(width - 1)).into());
        let (size, first) = (b.pick("ult", &b.sub(&items, &start), &width.into()), b.and(&start, &(WARP - 1).into()));
        Lanes {
            width,
            lane: b.and(&item, &(width - 1).into()),
            index: b.divide(&item, &width.into()),
            count: b.divide(&b.add(&items, &(width - 1).into()), &width.into()),
            mask: b.binary("shl", &self.low_bits(&size), &first),
            size,
            first,
        }
    }
}
