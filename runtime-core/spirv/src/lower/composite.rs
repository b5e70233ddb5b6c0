//! Taking vectors, arrays and structs apart, and putting them together.

use spirv::Op;

use super::{Expression, Function};
use crate::error::{Result, malformed};
use crate::ir::types::Type;
use crate::ir::{self, Value};

impl Function<'_> {
    pub fn composite(&self, e: &Expression) -> Result<Option<Value>> {
        let (b, operands) = (&self.b, e.operands);
        Ok(Some(match e.op {
            Op::CompositeConstruct => match (&e.ty, &self.all_values(operands)?[..]) {
                (Type::Matrix(matrix), [every]) => b.compose(&e.ty, &vec![every.clone(); matrix.share() as usize]),
                (Type::Vector(..), parts) => {
                    b.compose(&e.ty, &parts.iter().flat_map(|part| b.elements(part)).collect::<Vec<_>>())
                }
                (_, members) => b.compose(&e.ty, members),
            },
            Op::CompositeExtract => {
                operands.from(1).0.iter().fold(self.value(operands.get(0)?)?, |whole, &index| b.extract(&whole, index))
            }
            Op::CompositeInsert => {
                let [member, mut whole] = self.values(operands)?;
                let mut path = Vec::new();
                for &index in operands.from(2).0 {
                    let inner = b.extract(&whole, index);
                    path.push((std::mem::replace(&mut whole, inner), index));
                }
                path.iter().rev().fold(member, |member, (whole, index)| b.insert(whole, *index, &member))
            }
            Op::VectorExtractDynamic => {
                self.values(operands).map(|[vector, index]| self.element_at(&vector, &index))?
            }
            Op::VectorInsertDynamic => {
                let [vector, element, index] = self.values(operands)?;
                b.require(vector.ty.lanes().is_some() && *vector.ty.scalar() == element.ty && index.ty.is_int());
                b.emit(&vector.ty, ir::Op::InsertAt, &[&vector, &element, &index])
            }
            Op::VectorShuffle => {
                let elements: Vec<_> =
                    self.values::<2>(operands)?.iter().flat_map(|vector| b.elements(vector)).collect();
                let pick = |&index: &u32| match index {
                    u32::MAX => Ok(Value::undefined(e.ty.scalar())),
                    _ => elements.get(index as usize).cloned().ok_or_else(|| malformed("an index is out of range")),
                };
                b.compose(&e.ty, &operands.from(2).0.iter().map(pick).collect::<Result<Vec<_>>>()?)
            }
            _ => return Ok(None),
        }))
    }

    pub fn element_at(&self, vector: &Value, index: &Value) -> Value {
        self.b.require(vector.ty.lanes().is_some() && matches!(index.ty, Type::Int(_)));
        self.b.emit(vector.ty.scalar(), ir::Op::ExtractAt, &[vector, index])
    }
}
