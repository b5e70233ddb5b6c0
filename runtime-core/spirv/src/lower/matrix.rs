//! Cooperative matrices. A value is one lane's share of the elements.
//!
//! Where the matrix hardware takes all of a kernel's matrices, the target says which elements a lane holds. Otherwise
//! they are dealt out to the lanes row by row, and a product is made of shuffles.

use spirv::{CooperativeMatrixLayout, CooperativeMatrixOperands, Op};

use super::{Expression, Function};
use crate::error::{Result, malformed, unsupported};
use crate::ir::types::{F32, I16, I32, I64, Matrix, Type};
use crate::ir::{Collective, Value};
use crate::target::Product;
use crate::words::{Id, Instruction, Operands};

/// From `SPV_INTEL_joint_matrix`: an operand of the multiplication, a layout, and an instruction.
const INPUTS_ARE_BFLOAT16: u32 = 0x40;
const PACKED_LAYOUT: u64 = 2;
const GET_ELEMENT_COORDINATES: u32 = 6440;

fn matrix(ty: &Type) -> Result<&Matrix> {
    if let Type::Matrix(matrix) = ty { Ok(matrix) } else { Err(malformed("an operand is not a matrix")) }
}

impl Function<'_> {
    pub fn matrix_statement(&self, Instruction { op, opcode, operands, .. }: Instruction) -> Result<bool> {
        let b = &self.b;
        if opcode == GET_ELEMENT_COORDINATES {
            let ([type_id, id], [whole, index]) = (operands.first()?, self.values(operands.from(2))?);
            let (ty, place) =
                (self.declarations.ty(type_id)?, self.place_of(matrix(&whole.ty)?, &b.resize(&index, &I32, false)));
            self.define(id, b.compose(&ty, &place.map(|x| b.resize(&x, ty.scalar(), false))), type_id);
        } else if op == Op::CooperativeMatrixStoreKHR {
            let [pointer, whole, layout, stride] = operands.first()?;
            let whole = self.value(whole)?;
            let addresses = self.element_addresses(matrix(&whole.ty)?, pointer, layout, stride)?;
            b.elements(&whole).iter().zip(&addresses).for_each(|(element, address)| b.store(element, address));
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    pub fn matrix(&self, e: &Expression) -> Result<Option<Value>> {
        Ok(Some(match e.op {
            Op::CooperativeMatrixLoadKHR => {
                let [pointer, layout, stride] = e.operands.first()?;
                let addresses = self.element_addresses(matrix(&e.ty)?, pointer, layout, stride)?;
                self.b.compose(&e.ty, &addresses.iter().map(|at| self.b.load(e.ty.scalar(), at)).collect::<Vec<_>>())
            }
            // DPC++ gives a matrix where the specification has a type.
            Op::CooperativeMatrixLengthKHR => {
                let id = e.operands.get(0)?;
                let ty = self.value(id).map(|matrix| matrix.ty).or_else(|_| self.declarations.ty(id))?;
                Value::int(&e.ty, ty.member_count())
            }
            Op::CooperativeMatrixMulAddKHR => self.multiply_add(e.operands)?,
            _ => return Ok(None),
        }))
    }

    /// The row and column of this lane's element `index`.
    fn place_of(&self, matrix: &Matrix, index: &Value) -> [Value; 2] {
        let (b, lane) = (&self.b, self.sub_group().lane);
        let tiled = self.kernel.tiles_matrices.then(|| self.target.matrix_place(b, matrix, &lane, index));
        tiled.flatten().unwrap_or_else(|| {
            self.kernel.found.odd_matrix.set(true);
            // Lanes past the end of a small matrix hold its first elements again.
            let dealt = b.add(&b.mul(index, &matrix.holders.into()), &lane);
            let (number, columns) =
                (b.binary("urem", &dealt, &(matrix.rows * matrix.columns).into()), matrix.columns.into());
            [b.divide(&number, &columns), b.binary("urem", &number, &columns)]
        })
    }

    /// The address of each element in this lane's share.
    fn element_addresses(&self, matrix: &Matrix, pointer: Id, layout: Id, stride: Id) -> Result<Vec<Value>> {
        let b = &self.b;
        let (pointer, stride) = (self.value(pointer)?, b.resize(&self.value(stride)?, &I64, false));
        // At `-O0` the layout is a run-time value.
        let layout = b.resize(&self.value(layout)?, &I64, false);
        let is_column_major = b.compare("eq", &layout, &(CooperativeMatrixLayout::ColumnMajorKHR as u64).into());
        // A packed matrix has the elements of neighbouring rows side by side, in words of 32 bits.
        let per_word = u64::from((32 / matrix.element.bits()).max(1));
        let rows_together = b.select(&b.compare("eq", &layout, &PACKED_LAYOUT.into()), &per_word.into(), &1_u64.into());
        let address = |index: u32| {
            let [row, column] = self.place_of(matrix, &index.into()).map(|x| b.resize(&x, &I64, false));
            let (major, minor) = (b.select(&is_column_major, &column, &row), b.select(&is_column_major, &row, &column));
            let line = b.mul(&b.divide(&major, &rows_together), &stride);
            let within = b.add(&b.mul(&minor, &rows_together), &b.binary("urem", &major, &rows_together));
            b.step(&pointer, &matrix.element, &b.add(&line, &within), true)
        };
        Ok((0..matrix.share()).map(address).collect())
    }

    fn multiply_add(&self, operands: Operands) -> Result<Value> {
        let (shares, flags) = (self.values::<3>(operands)?, operands.get(3).unwrap_or(0));
        let matrices @ [a, b, c] = [matrix(&shares[0].ty)?, matrix(&shares[1].ty)?, matrix(&shares[2].ty)?];
        let roles = matrices.map(|matrix| matrix.role as u32);
        if (a.rows, a.columns, b.columns, roles) != (c.rows, b.rows, c.columns, [0, 1, 2]) {
            return Err(malformed("the matrices' shapes do not fit together"));
        }
        let is_real = a.element.is_float() || a.element == I16 && flags & INPUTS_ARE_BFLOAT16 != 0;
        if a.element != b.element || is_real != (c.element.is_float() || is_real && c.element == I16) {
            return Err(unsupported(format!("a matrix product of {} into {}", a.element.noun(), c.element.noun())));
        }
        let has = |flag| CooperativeMatrixOperands::from_bits_retain(flags).contains(flag);
        let signed = [
            CooperativeMatrixOperands::MATRIX_A_SIGNED_COMPONENTS_KHR,
            CooperativeMatrixOperands::MATRIX_B_SIGNED_COMPONENTS_KHR,
        ];
        let saturates = !is_real && has(CooperativeMatrixOperands::SATURATING_ACCUMULATION_KHR);
        let product = Product { matrices, signed: signed.map(has), saturates };
        let kind = Collective { spans_work_group: false, exchanges: true, is_uniform: false, names_source: false };
        Ok(self.b.collective(kind, shares.each_ref(), |_, shares| {
            let tiled =
                self.kernel.tiles_matrices.then(|| self.target.multiply_matrices(&self.b, &product, shares.each_ref()));
            tiled.flatten().unwrap_or_else(|| {
                self.kernel.found.odd_matrix.set(true);
                self.multiply_by_shuffles(&product, is_real, &shares)
            })
        }))
    }

    /// Each lane fetches all of A and B, and works out its own elements of the result.
    fn multiply_by_shuffles(&self, product: &Product, is_real: bool, shares: &[Value; 3]) -> Value {
        let (b, [left, right, sum]) = (&self.b, product.matrices);
        let wide = if is_real { Type::Float(sum.element.bits().max(32)) } else { I64 };
        let widen = |x: &Value, signed| match is_real && x.ty == I16 {
            true => b.resize(&self.bfloat16_to_float(x), &wide, true),
            false => b.resize(x, &wide, signed),
        };
        let each = |count: u32, body: &dyn Fn(&Value)| b.count(&0_u32.into(), &count.into(), &1_u32.into(), body);
        let [whole_left, whole_right] = [0, 1].map(|side| {
            let (matrix, share) = (product.matrices[side], b.variable(&shares[side]));
            let count = matrix.rows * matrix.columns;
            let (whole, holders) = (b.allocate(&Type::Array(wide.clone().into(), count.into()), 8), matrix.holders);
            each(count, &|number| {
                let mine =
                    b.load(&matrix.element, &b.step(&share, &matrix.element, &b.divide(number, &holders.into()), true));
                let element = widen(&self.shuffle(holders, &mine, number), product.signed[side]);
                b.store(&element, &b.step(&whole, &wide, number, true));
            });
            whole
        });
        let element = |whole: &Value, matrix: &Matrix, row: &Value, column: &Value| {
            b.load(&wide, &b.step(whole, &wide, &b.add(&b.mul(row, &matrix.columns.into()), column), true))
        };
        let result = b.variable(&shares[2]);
        each(sum.share(), &|index| {
            let ([row, column], place) = (self.place_of(sum, index), b.step(&result, &sum.element, index, true));
            let total = b.variable(&widen(&b.load(&sum.element, &place), true));
            each(left.columns, &|k| {
                let term = b.mul(&element(&whole_left, left, &row, k), &element(&whole_right, right, k, &column));
                b.store(&b.add(&b.load(&wide, &total), &term), &total);
            });
            let total = b.load(&wide, &total);
            let narrowed = match &sum.element {
                &I16 if wide == F32 => self.float_to_bfloat16(&total),
                ty if product.saturates => self.saturate(&total, true, ty, true),
                ty => b.resize(&total, ty, true),
            };
            b.store(&narrowed, &place);
        });
        b.load(&shares[2].ty, &result)
    }
}
