//! Atomics and fences.

use spirv::{MemorySemantics, Op, Scope, StorageClass};

use super::{Expression, Function};
use crate::error::{Result, unsupported};
use crate::ir::{Space, Value};
use crate::read::{Id, Operands};
use crate::target::{Atomic, Combine, Location, Order};
use crate::types::{I32, Type};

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
                self.target.fence(&self.b, self.memory_scope(scope), self.order(&[semantics]));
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
        let attempt = |operation, location: &Location| {
            let done = ty.lanes().is_none().then(|| self.target.atomic(b, operation, ty, location));
            done.flatten().ok_or_else(|| unsupported(format!("an atomic operation on {ty} for this GPU")))
        };
        let (combine, x) = match (attempt(operation, &location), operation) {
            (Err(_), Atomic::Update(combine, x)) => (Some(combine), x),
            (Err(_), Atomic::Exchange(x)) => (None, x),
            (native, _) => return native,
        };
        let seen = b.variable(&attempt(Atomic::Load, &Location { order: Order::Relaxed, ..location })?);
        let mut outcome = Ok(());
        b.repeat(|| {
            let expected = &b.load(ty, &seen);
            let desired = &combine.map_or_else(|| x.clone(), |combine| self.combine(combine, expected, x));
            let old = self.target.atomic(b, Atomic::CompareExchange { expected, desired }, ty, &location);
            let old = old.unwrap_or_else(|| {
                outcome = Err(unsupported(format!("an atomic operation on {ty} for this GPU")));
                expected.clone()
            });
            b.store(&old, &seen);
            b.compare("ne", &b.to_bits(&old), &b.to_bits(expected))
        });
        outcome.map(|()| b.load(ty, &seen))
    }
}
