//! Atomics and fences.

use std::cell::Cell;

use spirv::{MemorySemantics, Op, Scope, StorageClass};

use super::{Expression, Function};
use crate::error::{Result, unsupported};
use crate::ir::types::{I32, Type};
use crate::ir::{self, AtomicKind, Effect, Space, Value};
use crate::target::{Atomic, Combine, Location, Order};
use crate::words::{Id, Operands};

impl Function<'_> {
    /// At `-O0` a scope or an order is a run-time value. The strongest is then always right.
    pub fn memory_scope(&self, id: Id) -> Scope {
        self.declarations.number(id).and_then(|scope| Scope::from_u32(scope as u32)).unwrap_or(Scope::CrossDevice)
    }

    /// The order that satisfies all of the given semantics.
    pub fn order(&self, semantics: &[Id]) -> Order {
        let bits = semantics.iter().fold(0, |bits, &id| bits | self.declarations.number(id).unwrap_or(u64::MAX));
        let has = |wanted| MemorySemantics::from_bits_truncate(bits as u32).contains(wanted);
        match (has(MemorySemantics::ACQUIRE), has(MemorySemantics::RELEASE)) {
            _ if has(MemorySemantics::SEQUENTIALLY_CONSISTENT) => Order::Sequential,
            _ if has(MemorySemantics::ACQUIRE_RELEASE) => Order::AcquireRelease,
            (true, true) => Order::AcquireRelease,
            (true, false) => Order::Acquire,
            (false, true) => Order::Release,
            (false, false) => Order::Relaxed,
        }
    }

    pub fn atomic_statement(&self, op: Op, operands: Operands) -> Result<bool> {
        let value = match op {
            Op::AtomicStore => self.value(operands.get(3)?)?,
            Op::AtomicFlagClear => Value::zero(&I32),
            Op::MemoryBarrier => {
                let [scope, semantics] = operands.first()?;
                let scope = self.memory_scope(scope);
                self.target.fence(&self.b, scope, self.order(&[semantics]));
                self.kernel.found.sub_group_use.update(|found| found || scope == Scope::Subgroup);
                self.b.emit(&Type::Void, ir::Op::Fence, &[]);
                return Ok(true);
            }
            _ => return Ok(false),
        };
        self.perform(Atomic::Store(&value), &value.ty, operands, 1).map(|_| true)
    }

    pub fn atomic(&self, e: &Expression) -> Result<Option<Value>> {
        let (b, operands) = (&self.b, e.operands);
        let operand = || self.value(operands.get(3)?);
        let update = |combine, x: Value| self.perform(Atomic::Update(combine, &x), &x.ty, operands, 1);
        match e.op {
            Op::AtomicLoad => self.perform(Atomic::Load, &e.ty, operands, 1),
            Op::AtomicExchange => self.perform(Atomic::Exchange(&operand()?), &e.ty, operands, 1),
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
                let [desired, expected] = &self.values(operands.from(4))?;
                self.perform(Atomic::CompareExchange { expected, desired }, &e.ty, operands, 2)
            }
            Op::AtomicFlagTestAndSet => {
                self.perform(Atomic::Exchange(&1_u32.into()), &I32, operands, 1).map(|old| b.is(&old, "ne", 0))
            }
            Op::AtomicIIncrement => update(Combine::Add, Value::int(&e.ty, 1)),
            Op::AtomicIDecrement => update(Combine::Add, Value::int(&e.ty, -1)),
            Op::AtomicIAdd | Op::AtomicFAddEXT => update(Combine::Add, operand()?),
            Op::AtomicISub => update(Combine::Add, b.negate(&operand()?)),
            Op::AtomicSMin | Op::AtomicFMinEXT => update(Combine::Min, operand()?),
            Op::AtomicSMax | Op::AtomicFMaxEXT => update(Combine::Max, operand()?),
            Op::AtomicUMin => update(Combine::UnsignedMin, operand()?),
            Op::AtomicUMax => update(Combine::UnsignedMax, operand()?),
            Op::AtomicAnd => update(Combine::And, operand()?),
            Op::AtomicOr => update(Combine::Or, operand()?),
            Op::AtomicXor => update(Combine::Xor, operand()?),
            _ => return Ok(None),
        }
        .map(Some)
    }

    /// `operands` start with the pointer, the scope and that many `orders`.
    fn perform(&self, operation: Atomic, ty: &Type, operands: Operands, orders: usize) -> Result<Value> {
        let (b, [pointer, scope, order]) = (&self.b, operands.first()?);
        let (pointer, class, _) = &self.pointer(pointer)?;
        let space = match class {
            StorageClass::Workgroup => Space::Local,
            StorageClass::CrossWorkgroup => Space::Global,
            StorageClass::Generic => Space::Generic,
            _ => return Err(unsupported("an atomic operation on private or constant memory")),
        };
        let order = self.order(&[order, operands.get(1 + orders)?]);
        let location = Location { pointer, space, scope: self.memory_scope(scope), order };
        b.require(ty.lanes().is_none());
        let is_blind = order == Order::Relaxed && matches!(operation, Atomic::Update(..) | Atomic::Store(_));
        self.kernel.found.watchful_atomic.update(|found| found || !is_blind && space != Space::Local);
        if !matches!(operation, Atomic::Load) && !matches!(order, Order::Relaxed | Order::Acquire) {
            // One lane may publish what its whole sub-group has written.
            b.emit(&Type::Void, ir::Op::Fence, &[]);
        }
        self.kernel
            .found
            .group_atomic
            .update(|found| found || !matches!(location.scope, Scope::Device | Scope::CrossDevice));
        match operation {
            Atomic::Update(combine, x) if order == Order::Relaxed => self.update_as_one_step(combine, x, &location),
            Atomic::Update(combine, x) => self.update(combine, x, &location),
            Atomic::Exchange(x) => {
                self.native_atomic(operation, ty, &location).or_else(|_| self.exchange_until_done(None, x, &location))
            }
            _ => self.native_atomic(operation, ty, &location),
        }
    }

    /// The passes would put barriers between the accesses that an update may be made of, so they are not shown those.
    /// A generic pointer is slow here, and the target's compiler can mostly tell where one leads.
    fn update_as_one_step(&self, combine: Combine, x: &Value, location: &Location) -> Result<Value> {
        let (b, target, refusal) = (&self.b, self.target, Cell::new(None));
        let old = b.compound(Effect::Atomic(AtomicKind::Update), [location.pointer, x], |[pointer, x]| {
            let within = |space| {
                // A loop may part the lanes, which the passes take to be still together.
                let lanes = x.ty.is_float().then(|| target.lanes_here(b));
                let old = self.update(combine, &x, &Location { pointer: &pointer, space, ..*location });
                lanes.inspect(|lanes| target.regroup(b, lanes));
                old.map_err(|why| refusal.set(Some(why))).unwrap_or_else(|()| Value::undefined(&x.ty))
            };
            if location.space != Space::Generic {
                return within(location.space);
            }
            let (is_in, private) = (
                |class| target.points_into(b, &pointer, class),
                || {
                    let old = b.load(&x.ty, &pointer);
                    b.store(&self.combine(combine, &old, &x), &pointer);
                    old
                },
            );
            let not_global = || b.choose(&is_in(StorageClass::Workgroup), || within(Space::Local), private);
            b.choose(&is_in(StorageClass::CrossWorkgroup), || within(Space::Global), not_global)
        });
        refusal.take().map_or(Ok(old), Err)
    }

    fn update(&self, combine: Combine, x: &Value, location: &Location) -> Result<Value> {
        let (b, ty) = (&self.b, &x.ty);
        let native = || self.native_atomic(Atomic::Update(combine, x), ty, location);
        let emulated = || self.exchange_until_done(Some(combine), x, location);
        if combine != Combine::Add || !self.target.atomic_add_flushes(ty, location.space) {
            return native().or_else(|_| emulated());
        }
        // Beside an addend this large, a denormal rounds away, and no sum is denormal. So the hardware is exact.
        let is_large = b.is(&self.magnitude(x), "uge", 2_f64.powi(-100));
        let or_undefined = |old: Result<Value>| old.unwrap_or_else(|_| Value::undefined(ty));
        Ok(b.choose(&is_large, || or_undefined(native()), || or_undefined(emulated())))
    }

    fn native_atomic(&self, operation: Atomic, ty: &Type, location: &Location) -> Result<Value> {
        let done = self.target.atomic(&self.b, operation, ty, location);
        done.ok_or_else(|| unsupported(format!("an atomic operation on {} for this GPU", ty.noun())))
    }

    /// An update, or with no `combine` an exchange, made of compare-exchanges.
    fn exchange_until_done(&self, combine: Option<Combine>, x: &Value, location: &Location) -> Result<Value> {
        let (b, ty) = (&self.b, &x.ty);
        let seen =
            b.variable(&self.native_atomic(Atomic::Load, ty, &Location { order: Order::Relaxed, ..*location })?);
        let differ = |x: &Value, y: &Value| b.compare("ne", &b.to_bits(x), &b.to_bits(y));
        let mut outcome = Ok(());
        b.repeat(|| {
            let expected = &b.load(ty, &seen);
            let desired = &combine.map_or_else(|| x.clone(), |combine| self.combine(combine, expected, x));
            // Most minima and maxima change nothing, nor does adding zero. Unless they order memory, they need not write.
            let writes = if location.order == Order::Relaxed { differ(desired, expected) } else { true.into() };
            b.when(&writes, || match self.native_atomic(Atomic::CompareExchange { expected, desired }, ty, location) {
                Ok(old) => b.store(&old, &seen),
                Err(refusal) => outcome = Err(refusal),
            });
            differ(&b.load(ty, &seen), expected)
        });
        outcome.map(|()| b.load(ty, &seen))
    }
}
