//! How work-items exchange and combine values: by shuffles within a sub-group, and through local memory between them.
//!
//! These are the insides of collectives, which every lane runs. One that takes no part brings the identity.

use super::Function;
use super::built_in::Lanes;
use super::convert::limits;
use crate::ir::types::{BOOL, F32, I32, I64, Type};
use crate::ir::{Contents, Space, Value, Variable};
use crate::target::{Atomic, Combine, Location, Order};

pub(super) const SCRATCH: &str = "urox_scratch";
const SCRATCH_BYTES: u32 = 256;
/// Each work-item reads this many sub-groups' sums sooner than they can be shuffled.
const FEW_SLOTS: u32 = 4;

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

    /// What a lane brings to a reduction or a scan.
    pub fn contribution(&self, takes_part: &Value, combine: Combine, x: &Value) -> Value {
        self.b.select(takes_part, x, &identity(combine, &x.ty))
    }

    /// The `x` of lane `source % width`.
    pub fn shuffle(&self, width: u32, x: &Value, source: &Value) -> Value {
        let (b, source) = (&self.b, self.b.resize(source, &I32, false));
        self.move_words(x, |[word]| self.target.shuffle(b, width, word, &source))
    }

    /// The `x` of lane `(own ^ flips) % width`.
    pub fn shuffle_xor(&self, width: u32, x: &Value, flips: &Value) -> Value {
        self.move_words(x, |[word]| self.target.shuffle_xor(&self.b, width, word, flips))
    }

    fn move_words(&self, x: &Value, word: impl Fn([&Value; 1]) -> Value) -> Value {
        let b = &self.b;
        match x.ty.bits() * x.ty.lanes().unwrap_or(1) {
            32 => b.reinterpret(&word([&b.reinterpret(x, &I32)]), &x.ty),
            _ => b.map([x], |[x]| {
                let bits = b.to_bits(x);
                let (carrier, words) = if x.ty.bits() > 32 { (I64, I32.vector(2)) } else { (I32, I32) };
                let moved = b.map([&b.reinterpret(&b.resize(&bits, &carrier, false), &words)], &word);
                b.reinterpret(&b.resize(&b.reinterpret(&moved, &carrier), &bits.ty, false), &x.ty)
            }),
        }
    }

    /// A bit for each lane of the sub-group for which `condition` holds.
    pub fn ballot(&self, condition: &Value) -> Value {
        self.b.require(condition.ty == BOOL);
        self.target.ballot(&self.b, self.kernel.sub_group_size, condition)
    }

    /// Reduces or scans a scalar over all of `lanes`.
    pub fn fold_lanes(&self, lanes: &Lanes, fold: Fold, combine: Combine, x: &Value) -> Value {
        let (b, inclusive) = (&self.b, || self.scan(lanes, &lanes.lane, combine, x));
        match fold {
            Fold::Inclusive => inclusive(),
            Fold::Exclusive => self.shift_up(lanes, combine, &inclusive()),
            // The two ways add in the same order.
            Fold::Reduce => self.reduce_at_once(lanes.width, combine, x).unwrap_or_else(|| {
                b.choose(
                    &self.has_whole_sub_groups(lanes.width),
                    || self.butterfly(lanes.width, &lanes.width.into(), combine, x),
                    || self.shuffle(lanes.width, &inclusive(), &b.sub(&lanes.size, &1_u32.into())),
                )
            }),
        }
    }

    fn has_whole_sub_groups(&self, width: u32) -> Value {
        self.b.is(&self.b.and(&self.local_count(), &(width - 1).into()), "eq", 0)
    }

    /// `None`, with nothing of use written, if the hardware has no instruction for it.
    fn reduce_at_once(&self, width: u32, combine: Combine, x: &Value) -> Option<Value> {
        let b = &self.b;
        if x.ty != F32 || !matches!(combine, Combine::Min | Combine::Max) {
            return self.target.reduce(b, width, combine, x);
        }
        // Floats sort as integers do once the negative ones are mirrored. A NaN becomes the identity, which mirrors to a NaN.
        let mirror = |bits: &Value| {
            let signs = b.binary("ashr", bits, &31_u32.into());
            b.binary("xor", bits, &b.binary("lshr", &signs, &1_u32.into()))
        };
        let key = b.select(&b.compare("uno", x, x), &identity(combine, &I32), &mirror(&b.to_bits(x)));
        Some(b.reinterpret(&mirror(&self.target.reduce(b, width, combine, &key)?), &F32))
    }

    /// Reduces a scalar over each aligned run of at least `run` lanes, all of which exist.
    fn butterfly(&self, width: u32, run: &Value, combine: Combine, x: &Value) -> Value {
        (0..width.ilog2()).map(|step| 1_u32 << step).fold(x.clone(), |sum, distance| {
            let step = || self.combine(combine, &sum, &self.shuffle_xor(width, &sum, &distance.into()));
            if run.as_integer().is_some_and(|run| run > distance.into()) {
                return step();
            }
            self.b.choose(&self.b.is(run, "ugt", distance), step, || sum.clone())
        })
    }

    /// Reduces a scalar over each aligned run of `cluster` lanes, which is a power of two.
    pub fn reduce_clusters(&self, lanes: &Lanes, cluster: &Value, combine: Combine, x: &Value) -> Value {
        let (b, one) = (&self.b, &Value::from(1_u32));
        let within = b.sub(cluster, one);
        let last = b.pick("ult", &b.or(&lanes.lane, &within), &b.sub(&lanes.size, one));
        self.shuffle(lanes.width, &self.scan(lanes, &b.and(&lanes.lane, &within), combine, x), &last)
    }

    /// Combines this lane's `x` with those of the `before` lanes below it. No higher lane is read, so a short sub-group
    /// needs no care.
    fn scan(&self, lanes: &Lanes, before: &Value, combine: Combine, x: &Value) -> Value {
        let b = &self.b;
        (0..lanes.width.ilog2()).map(|step| 1_u32 << step).fold(x.clone(), |sum, distance| {
            let lower = self.shuffle(lanes.width, &sum, &b.sub(&lanes.lane, &distance.into()));
            b.select(&b.is(before, "uge", distance), &self.combine(combine, &lower, &sum), &sum)
        })
    }

    /// Turns an inclusive scan into an exclusive one.
    fn shift_up(&self, lanes: &Lanes, combine: Combine, inclusive: &Value) -> Value {
        let b = &self.b;
        let lower = self.shuffle(lanes.width, inclusive, &b.sub(&lanes.lane, &1_u32.into()));
        b.select(&b.is(&lanes.lane, "eq", 0), &identity(combine, &inclusive.ty), &lower)
    }

    /// A slot of local memory for each of the widest sub-groups. Every use ends in a barrier, so one array serves all.
    fn scratch(&self, slot: &Value) -> Value {
        let ty = Type::Array(I64.into(), u64::from(SCRATCH_BYTES) / 8);
        let slots = Variable { name: SCRATCH.into(), space: Space::Local, ty, align: 8, contents: Contents::Undefined };
        self.b.step(&slots.address(), &I64, slot, true)
    }

    /// Reduces or scans a scalar over the work-group.
    pub fn fold_work_group(&self, fold: Fold, combine: Combine, x: &Value) -> Value {
        let width = self.kernel.options.layer_items().unwrap_or(self.target.widest_sub_group());
        let (b, lanes, one) = (&self.b, self.lanes(width), &Value::from(1_u32));
        let within = self.fold_lanes(&lanes, if fold == Fold::Reduce { fold } else { Fold::Inclusive }, combine, x);
        let is_last = b.compare("eq", &b.add(&lanes.lane, one), &lanes.size);
        b.when(&is_last, || b.store(&within, &self.scratch(&lanes.index)));
        self.work_group_barrier();
        let wanted = if fold == Fold::Reduce { &lanes.count } else { &lanes.index };
        let sum = self.reduce_slots(&lanes, wanted, combine, &x.ty);
        self.work_group_barrier();
        let within = match fold {
            Fold::Reduce => return sum,
            Fold::Inclusive => within,
            Fold::Exclusive => self.shift_up(&lanes, combine, &within),
        };
        b.select(&b.is(&lanes.index, "eq", 0), &within, &self.combine(combine, &sum, &within))
    }

    /// Combines the first `wanted` slots. With many of them, each lane of a sub-group takes one.
    fn reduce_slots(&self, lanes: &Lanes, wanted: &Value, combine: Combine, ty: &Type) -> Value {
        let (b, one, slot) = (&self.b, &Value::from(1_u32), |index: &Value| self.b.load(ty, &self.scratch(index)));
        let together = || {
            let spare_bits = self.count_zeros("ctlz", &b.sub(&lanes.count, one));
            let own = b.and(&lanes.lane, &b.binary("lshr", &u32::MAX.into(), &spare_bits));
            let is_wanted = b.compare("ult", &own, wanted);
            if !matches!(combine, Combine::Min | Combine::Max) {
                return self.butterfly(
                    lanes.width,
                    &lanes.count,
                    combine,
                    &self.contribution(&is_wanted, combine, &slot(&own)),
                );
            }
            // An infinity would not be the identity beside NaNs alone.
            let x = slot(&b.select(&is_wanted, &own, &0_u32.into()));
            self.reduce_at_once(lanes.width, combine, &x)
                .unwrap_or_else(|| self.butterfly(lanes.width, &lanes.count, combine, &x))
        };
        let in_turn = || {
            let sum = b.variable(&slot(&0_u32.into()));
            b.count(one, wanted, one, |other| b.store(&self.combine(combine, &b.load(ty, &sum), &slot(other)), &sum));
            b.load(ty, &sum)
        };
        b.choose(
            &b.and(&self.has_whole_sub_groups(lanes.width), &b.is(&lanes.count, "ugt", FEW_SLOTS)),
            together,
            in_turn,
        )
    }

    /// The `x` of the work-item for which `is_source` holds.
    pub fn broadcast_work_group(&self, x: &Value, is_source: &Value) -> Value {
        let b = &self.b;
        b.require(x.ty.bits() > 0);
        let slot = |index: usize| self.scratch(&(index as u32).into());
        let elements = b.elements(x);
        b.require(8 * elements.len() <= SCRATCH_BYTES as usize);
        b.when(is_source, || elements.iter().enumerate().for_each(|(index, element)| b.store(element, &slot(index))));
        self.work_group_barrier();
        let elements = (0..elements.len()).map(|index| b.load(x.ty.scalar(), &slot(index))).collect();
        self.work_group_barrier();
        b.gather(&x.ty, elements)
    }

    /// Waits for all of the launch's `groups`. What they add to a counter comes to 2^31, so its top bit flips when the
    /// last one arrives, and it is ready for the next barrier.
    pub fn wait_for_all_groups(&self, groups: &Value, is_first_group: &Value) {
        let b = &self.b;
        self.work_group_barrier();
        b.when(&b.is(&self.local_index(), "eq", 0), || {
            let (pointer, one) = (&self.target.launch_counter(b), Value::from(1_u32));
            let share = b.select(is_first_group, &b.sub(&(1_u32 << 31).into(), &b.sub(groups, &one)), &one);
            let counter =
                Location { pointer, space: Space::Global, scope: spirv::Scope::Device, order: Order::Sequential };
            let atomic = |operation| self.target.atomic(b, operation, &I32, &counter).unwrap_or_else(|| one.clone());
            let before = atomic(Atomic::Update(Combine::Add, &share));
            b.repeat(|| b.is(&b.binary("xor", &atomic(Atomic::Load), &before), "sge", 0));
        });
        self.work_group_barrier();
    }
}
