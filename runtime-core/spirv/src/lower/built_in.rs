//! Where a work-item is: the built-in variables, and the lanes that it works with.

use spirv::BuiltIn;
use urox_tuning::Place;

use super::Function;
use super::entry::Row;
use crate::Geometry;
use crate::error::{Result, unsupported};
use crate::ir::types::{I32, I64, Type};
use crate::ir::{Mark, Value};
use crate::target::Register;

/// A work-item's sub-group. The last one of a work-group may be short.
pub(super) struct Lanes {
    pub width: u32,
    /// This work-item's place in it.
    pub lane: Value,
    pub size: Value,
    /// Its place in the work-group, and how many there are.
    pub index: Value,
    pub count: Value,
}

impl Function<'_> {
    fn described(&self, row: Row, axis: usize) -> Value {
        self.launch.as_ref().map_or_else(|| 0_u64.into(), |launch| self.b.extract(launch, 3 * row as u32 + axis as u32))
    }

    /// A register as the program sees it, in 64 bits.
    pub fn position(&self, register: Register, axis: usize) -> Value {
        let b = &self.b;
        let read = |register, axis| b.resize(&self.unpacked(register, axis), &I64, false);
        let size = |axis| self.described(Row::LocalSize, axis);
        let value = match register {
            _ if self.kernel.options.geometry != Geometry::Folded => read(register, axis),
            Register::GroupId => self.described(Row::GroupId, axis),
            Register::GroupCount => self.described(Row::GroupCount, axis),
            Register::LocalSize => size(axis),
            Register::LocalId => {
                let rest = (0..axis).fold(read(register, 0), |rest, below| b.divide(&rest, &size(below)));
                b.binary("urem", &rest, &size(axis))
            }
        };
        let has_whole_rows = |sizes: [u32; 3]| sizes[0].is_multiple_of(self.kernel.sub_group_size);
        let is_uniform = axis > 0 && self.kernel.attributes.required_local.is_some_and(has_whole_rows);
        if is_uniform { b.mark(&value, Mark::Uniform) } else { value }
    }

    fn ids_fit_an_int(&self, axis: usize) -> bool {
        self.kernel.options.assumptions.is_some_and(|assumptions| {
            let most = |place| assumptions.known(place).most();
            let items = most(Place::group_count(axis)).saturating_mul(most(Place::local_size(axis)));
            // A size of more than this is not telling of packed work-groups, of which there are at most 128.
            let packing = assumptions.known(Place::DYNAMIC_LOCAL).exact().map_or(7, |it| if it > 7 { 0 } else { it });
            items.saturating_mul(1 << packing) <= 1 << 31
        })
    }

    /// The elements of a built-in variable.
    pub fn built_in(&self, which: u32, ty: &Type) -> Result<Vec<Value>> {
        use BuiltIn::*;
        let b = &self.b;
        let known = BuiltIn::from_u32(which);
        let is_global = matches!(known, Some(GlobalInvocationId | GlobalOffset | GlobalSize | GlobalLinearId));
        self.kernel.found.work_group_use.update(|found| found || !is_global);
        let wide = |register, axis| self.position(register, axis);
        let offset = |axis| self.described(Row::Offset, axis);
        let size = |axis| b.binary("mul nuw nsw", &wide(Register::GroupCount, axis), &wide(Register::LocalSize, axis));
        let id = |axis| {
            let part = |it| if self.ids_fit_an_int(axis) { self.unpacked(it, axis) } else { wide(it, axis) };
            let start = b.binary("mul nuw nsw", &part(Register::GroupId), &part(Register::LocalSize));
            b.resize(&b.binary("add nuw nsw", &start, &part(Register::LocalId)), &I64, false)
        };
        let fitted = |elements: Vec<Value>| {
            b.require(elements.len() as u32 == ty.lanes().unwrap_or(1));
            Ok(elements.iter().map(|x| b.resize(x, ty.scalar(), false)).collect())
        };
        let axes = |each: &dyn Fn(usize) -> Value| fitted([0, 1, 2].map(each).into());
        let value = match known {
            Some(GlobalInvocationId) => return axes(&|axis| b.add(&id(axis), &offset(axis))),
            Some(GlobalOffset) => return axes(&offset),
            Some(GlobalSize) => return axes(&size),
            Some(LocalInvocationId) => return axes(&|axis| wide(Register::LocalId, axis)),
            Some(WorkgroupSize | EnqueuedWorkgroupSize) => return axes(&|axis| wide(Register::LocalSize, axis)),
            Some(WorkgroupId) => return axes(&|axis| wide(Register::GroupId, axis)),
            Some(NumWorkgroups) => return axes(&|axis| wide(Register::GroupCount, axis)),
            Some(GlobalLinearId) => b.add(&id(0), &b.mul(&size(0), &b.add(&id(1), &b.mul(&size(1), &id(2))))),
            Some(LocalInvocationIndex) => self.local_index(),
            Some(SubgroupMaxSize) => self.sub_group().width.into(),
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
        fitted(b.elements(&value))
    }

    pub fn ballot_vector(&self, bits: &Value) -> Value {
        self.b.insert(&Value::zero(&I32.vector(4)), 0, bits)
    }

    /// A word whose lowest `count` bits are set, up to all 32.
    pub fn low_bits(&self, count: &Value) -> Value {
        let (b, one) = (&self.b, Value::from(1_u32));
        b.select(&b.is(count, "ult", u32::BITS), &b.sub(&b.binary("shl", &one, count), &one), &u32::MAX.into())
    }

    pub fn local_index(&self) -> Value {
        let (b, read) = (&self.b, |register, axis| self.unpacked(register, axis));
        let join =
            |high: Value, axis| b.add(&b.mul(&high, &read(Register::LocalSize, axis)), &read(Register::LocalId, axis));
        join(join(read(Register::LocalId, 2), 1), 0)
    }

    pub fn local_count(&self) -> Value {
        let [x, y, z] = [0, 1, 2].map(|axis| self.unpacked(Register::LocalSize, axis));
        self.b.mul(&self.b.mul(&x, &y), &z)
    }

    pub fn sub_group(&self) -> Lanes {
        self.kernel.found.sub_group_use.set(true);
        self.lanes(self.kernel.sub_group_size)
    }

    pub fn lanes(&self, width: u32) -> Lanes {
        let (b, item, items) = (&self.b, self.local_index(), self.local_count());
        let start = b.mark(&b.and(&item, &(!(width - 1)).into()), Mark::Uniform);
        Lanes {
            width,
            lane: b.and(&item, &(width - 1).into()),
            size: b.pick("ult", &b.sub(&items, &start), &width.into()),
            index: b.divide(&start, &width.into()),
            count: b.divide(&b.add(&items, &(width - 1).into()), &width.into()),
        }
    }
}
