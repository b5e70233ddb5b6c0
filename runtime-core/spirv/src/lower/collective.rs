//! How work-items exchange and combine values: by shuffles within a warp, and through local memory between warps.

use super::Function;
use super::built_in::Lanes;
use super::convert::limits;
use crate::SCRATCH_BYTES;
use crate::ir::{Space, Value};
use crate::target::{Combine, WARP};
use crate::types::{BOOL, I32, I64, Type};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fold {
    Reduce,
    Inclusive,
    Exclusive,
}

fn identity(combine: Combine, ty: &Type) -> Value {
    let (least, greatest) = limits(ty.bits(), true);
    match combine {
        Combine::Add | Combine::Or | Combine::Xor | Combine::UnsignedMax => Value::zero(ty),
        Combine::Multiply => Value::zero(ty).like(1),
        Combine::And | Combine::UnsignedMin => Value::int(ty, -1),
        Combine::Min if ty.is_float() => Value::float(ty, f64::INFINITY),
        Combine::Max if ty.is_float() => Value::float(ty, f64::NEG_INFINITY),
        Combine::Min => Value::int(ty, greatest),
        Combine::Max => Value::int(ty, least),
    }
}

impl Function<'_> {
    pub fn combine(&self, combine: Combine, x: &Value, y: &Value) -> Value {
        let b = &self.b;
        match combine {
            Combine::Add => b.add(x, y),
            Combine::Multiply => b.mul(x, y),
            Combine::Min if x.ty.is_float() => self.in_float([x, y], |xy| b.intrinsic("minnum", &xy)),
            Combine::Max if x.ty.is_float() => self.in_float([x, y], |xy| b.intrinsic("maxnum", &xy)),
            Combine::Min => b.pick("slt", x, y),
            Combine::Max => b.pick("sgt", x, y),
            Combine::UnsignedMin => b.pick("ult", x, y),
            Combine::UnsignedMax => b.pick("ugt", x, y),
            Combine::And => b.and(x, y),
            Combine::Or => b.or(x, y),
            Combine::Xor => b.binary("xor", x, y),
        }
    }

    /// The `x` of lane `source % lanes.width`.
    pub fn shuffle(&self, lanes: &Lanes, x: &Value, source: &Value) -> Value {
        let (b, source) = (&self.b, self.b.resize(source, &I32, false));
        b.map([x], |[x]| {
            let bits = b.to_bits(x);
            let (carrier, words) = if x.ty.bits() > 32 { (I64, I32.vector(2)) } else { (I32, I32) };
            let words = b.reinterpret(&b.resize(&bits, &carrier, false), &words);
            let moved = b.map([&words], |[word]| self.target.shuffle(b, &lanes.mask, word, &source, lanes.width));
            b.reinterpret(&b.resize(&b.reinterpret(&moved, &carrier), &bits.ty, false), &x.ty)
        })
    }

    /// A bit for each lane for which `condition` holds, counted from the first of `lanes`.
    pub fn ballot(&self, lanes: &Lanes, condition: &Value) -> Value {
        let b = &self.b;
        b.require(condition.ty == BOOL);
        b.binary("lshr", &b.and(&self.target.ballot(b, &lanes.mask, condition), &lanes.mask), &lanes.first)
    }

    /// Reduces or scans a scalar over lanes that are all here.
    pub fn fold_lanes(&self, lanes: &Lanes, fold: Fold, combine: Combine, x: &Value) -> Value {
        let (b, one) = (&self.b, &Value::from(1_u32));
        if fold == Fold::Reduce
            && let Some(total) = self.target.reduce(b, &lanes.mask, combine, x)
        {
            return total;
        }
        // Only lower lanes are read, so a short warp needs no care.
        let inclusive = (0..lanes.width.ilog2()).map(|step| 1_u32 << step).fold(x.clone(), |sum, distance| {
            let is_inside = b.is(&lanes.lane, "uge", distance);
            let source = b.select(&is_inside, &b.sub(&lanes.lane, &distance.into()), &lanes.lane);
            b.select(&is_inside, &self.combine(combine, &self.shuffle(lanes, &sum, &source), &sum), &sum)
        });
        match fold {
            Fold::Inclusive => inclusive,
            Fold::Reduce => self.shuffle(lanes, &inclusive, &b.sub(&lanes.size, one)),
            Fold::Exclusive => self.shift_up(lanes, combine, &inclusive),
        }
    }

    /// Turns an inclusive scan into an exclusive one.
    fn shift_up(&self, lanes: &Lanes, combine: Combine, inclusive: &Value) -> Value {
        let (b, is_first) = (&self.b, self.b.is(&lanes.lane, "eq", 0));
        let source = b.select(&is_first, &lanes.lane, &b.sub(&lanes.lane, &1_u32.into()));
        b.select(&is_first, &identity(combine, &inclusive.ty), &self.shuffle(lanes, inclusive, &source))
    }

    /// Reduces or scans a scalar over whichever lanes `lanes.mask` has, in clusters of `cluster`.
    pub fn fold_active(&self, lanes: &Lanes, fold: Fold, cluster: &Value, combine: Combine, x: &Value) -> Value {
        let b = &self.b;
        let (sum, left) =
            (b.variable(&identity(combine, &x.ty)), b.variable(&b.binary("lshr", &lanes.mask, &lanes.first)));
        b.repeat(|| {
            let bits = b.load(&I32, &left);
            let source = self.count_zeros("cttz", &bits);
            let counts = match fold {
                Fold::Reduce => b.compare("ult", &b.binary("xor", &source, &lanes.lane), cluster),
                Fold::Inclusive => b.compare("ule", &source, &lanes.lane),
                Fold::Exclusive => b.compare("ult", &source, &lanes.lane),
            };
            let before = b.load(&x.ty, &sum);
            b.store(
                &b.select(&counts, &self.combine(combine, &before, &self.shuffle(lanes, x, &source)), &before),
                &sum,
            );
            let bits = b.and(&bits, &b.sub(&bits, &1_u32.into()));
            b.store(&bits, &left);
            b.is(&bits, "ne", 0)
        });
        b.load(&x.ty, &sum)
    }

    /// A slot of local memory for each warp. Every use ends in a barrier, so one array serves them all.
    fn scratch(&self, warp: &Value) -> Value {
        let slots = Type::Array(I64.into(), u64::from(SCRATCH_BYTES) / 8);
        let scratch = self.b.unit.variable("urox_scratch", Space::Local, ["internal", "global"], &slots, "undef", 8);
        self.b.step(&scratch, &I64, warp, true)
    }

    /// Reduces or scans a scalar over the work-group.
    pub fn fold_work_group(&self, fold: Fold, combine: Combine, x: &Value) -> Value {
        let (b, warp, one) = (&self.b, self.lanes(WARP), &Value::from(1_u32));
        let within = self.fold_lanes(&warp, if fold == Fold::Reduce { fold } else { Fold::Inclusive }, combine, x);
        b.when(&b.compare("eq", &b.add(&warp.lane, one), &warp.size), || b.store(&within, &self.scratch(&warp.index)));
        self.target.barrier(b);
        let sum = b.variable(&b.load(&x.ty, &self.scratch(&0_u32.into())));
        b.count(one, if fold == Fold::Reduce { &warp.count } else { &warp.index }, one, |other| {
            b.store(&self.combine(combine, &b.load(&x.ty, &sum), &b.load(&x.ty, &self.scratch(other))), &sum);
        });
        self.target.barrier(b);
        let sum = b.load(&x.ty, &sum);
        let within = match fold {
            Fold::Reduce => return sum,
            Fold::Inclusive => within,
            Fold::Exclusive => self.shift_up(&warp, combine, &within),
        };
        b.select(&b.is(&warp.index, "eq", 0), &within, &self.combine(combine, &sum, &within))
    }

    /// The `x` of the work-item whose linear local id is `source`.
    pub fn broadcast_work_group(&self, x: &Value, source: &Value) -> Value {
        let b = &self.b;
        b.require(x.ty.bits() > 0);
        let slot = |index: usize| self.scratch(&(index as u32).into());
        let elements = b.elements(x);
        b.require(elements.len() <= WARP as usize);
        b.when(&b.compare("eq", &self.local_index(), source), || {
            elements.iter().enumerate().for_each(|(index, element)| b.store(element, &slot(index)));
        });
        self.target.barrier(b);
        let elements = (0..elements.len()).map(|index| b.load(x.ty.scalar(), &slot(index))).collect();
        self.target.barrier(b);
        b.gather(&x.ty, elements)
    }
}
