//! The OpenCL.std instruction set: dispatch, and the instructions that move data.

use spirv::{FPRoundingMode, OpenclStd100Op as Cl};

use super::{Expression, Function};
use crate::error::{Problem, Result, malformed, unsupported};
use crate::ir::Value;
use crate::ir::types::{F16, F64, I32, I64, Type};
use crate::words::Operands;

impl Function<'_> {
    pub fn extended(&self, e: &Expression) -> Result<Value> {
        let [set, number] = e.operands.first()?;
        let (set, operands) = (self.instruction_set(set)?, e.operands.from(2));
        let unknown = || unsupported(format!("instruction {number} of the set {set}"));
        let op = Cl::from_u32(number).filter(|_| set == "OpenCL.std").ok_or_else(unknown)?;
        let lower = || {
            if let Some(value) = self.vector_memory(op, operands, &e.ty)? {
                return Ok(value);
            }
            let (b, arguments) = (&self.b, self.all_values(operands)?);
            let value = match (op, &arguments[..]) {
                (Cl::printf, [format, values @ ..]) => Some(self.print(format, values)?),
                (Cl::prefetch, _) => Some(Value::undefined(&e.ty)),
                (Cl::shuffle | Cl::shuffle2, [vectors @ .., mask]) => Some(self.rearrange(vectors, mask)),
                (Cl::select, [x, y, choice]) => {
                    let chosen =
                        if choice.ty.lanes().is_some() { self.is_negative(choice) } else { b.is(choice, "ne", 0) };
                    Some(b.select(&chosen, y, x))
                }
                (Cl::bitselect, [x, y, choice]) => {
                    let [low, high, choice] = [x, y, choice].map(|x| b.to_bits(x));
                    Some(b.reinterpret(&b.or(&b.and(&low, &b.not(&choice)), &b.and(&high, &choice)), &x.ty))
                }
                _ if op >= Cl::s_abs => self.integer(op, &arguments),
                _ if op >= Cl::fclamp => self.geometry(op, &arguments),
                _ => self.math(op, &arguments, &e.ty),
            };
            let value = value.ok_or_else(|| malformed("the number of operands is wrong"))?;
            self.check().map(|()| value)
        };
        lower().map_err(|problem| match problem {
            Problem::Malformed(what) => malformed(format!("in OpenCL.std {op:?}, {what}")),
            other => other,
        })
    }

    /// The `vload` and `vstore` families.
    fn vector_memory(&self, op: Cl, operands: Operands, result: &Type) -> Result<Option<Value>> {
        use Cl::*;
        if !(vloadn..=vstorea_halfn_r).contains(&op) {
            return Ok(None);
        }
        let (b, loads) = (&self.b, matches!(op, vloadn | vload_half | vload_halfn | vloada_halfn));
        let data = if loads { None } else { Some(self.value(operands.get(0)?)?) };
        let [offset, pointer] = self.values(operands.from(usize::from(!loads)))?;
        let ty = data.as_ref().map_or(result, |data| &data.ty);
        let stored = if matches!(op, vloadn | vstoren) { ty.scalar() } else { &F16 };
        let count = ty.lanes().unwrap_or(1);
        let room = if op >= vloada_halfn { count.next_power_of_two() } else { count };
        let start = b.step(&pointer, stored, &b.mul(&offset, &offset.like(room)), true);
        let place = |index: u32| b.offset(&start, u64::from(index) * stored.size());
        let convert =
            |x: &Value, to: &Type, mode| if x.ty == *to { x.clone() } else { self.to_float(x, true, to, mode) };
        let Some(data) = &data else {
            let element = |index| convert(&b.load(stored, &place(index)), ty.scalar(), None);
            return Ok(Some(b.gather(ty, (0..count).map(element).collect())));
        };
        let mode = operands.get(3).ok().and_then(FPRoundingMode::from_u32);
        (0..)
            .zip(b.elements(data))
            .for_each(|(index, element)| b.store(&convert(&element, stored, mode), &place(index)));
        Ok(Some(Value::undefined(result)))
    }

    fn rearrange(&self, vectors: &[Value], mask: &Value) -> Value {
        let b = &self.b;
        let elements: Vec<_> = vectors.iter().flat_map(|vector| b.elements(vector)).collect();
        let count = elements.len() as u32;
        let all = b.gather(&I32.vector(count), elements);
        b.map([mask], |[index]| self.element_at(&all, &b.and(index, &index.like(count.saturating_sub(1)))))
    }

    fn print(&self, format: &Value, values: &[Value]) -> Result<Value> {
        let b = &self.b;
        let promote = |x: &Value| match x.ty {
            Type::Float(_) => Ok(b.resize(x, &F64, true)),
            Type::Int(bits) => Ok(b.resize(x, if bits > 32 { &I64 } else { &I32 }, bits > 1)),
            Type::Pointer => Ok(x.clone()),
            _ => Err(unsupported("printf of a vector or a struct; print its elements")),
        };
        let values = values.iter().map(promote).collect::<Result<Vec<_>>>()?;
        let packed = Type::structure(values.iter().map(|x| x.ty.clone()).collect(), false)?;
        let buffer = if values.is_empty() { Value::zero(&Type::Pointer) } else { b.allocate(&packed, 8) };
        for (index, x) in (0..).zip(&values) {
            b.store(x, &b.offset(&buffer, packed.member(index).map_or(0, |(_, offset)| offset)));
        }
        b.require(format.ty == Type::Pointer);
        Ok(b.resize(&b.is(&self.target.print(b, format, &buffer), "slt", 0), &I32, true))
    }
}
