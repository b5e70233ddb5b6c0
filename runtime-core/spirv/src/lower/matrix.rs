//! Cooperative matrices, as tiles of the tensor cores' 16 x 8 multiplication.
//!
//! A matrix is cut into blocks of 8 lines, each 16 bytes long, where a line is a row of A or a column of B. A lane holds
//! 4 neighbouring bytes of each block. An accumulator's blocks are 8 x 8, and a lane holds two neighbours of each.

use spirv::{CooperativeMatrixLayout, CooperativeMatrixOperands, CooperativeMatrixUse, Op};

use super::{Expression, Function};
use crate::error::{Result, malformed, unsupported};
use crate::ir::Value;
use crate::read::{Id, Operands};
use crate::target::{Tile, WARP};
use crate::types::{F16, F32, I8, I16, I32, I64, Matrix, Type};

/// What Intel's extension adds to the multiplication's operands.
const INPUTS_ARE_BFLOAT16: u32 = 0x40;

struct Blocks {
    /// The elements of a block that one lane holds.
    run: u32,
    /// How many blocks lie along a line, and across the lines.
    along: u32,
    across: u32,
    lines_are_columns: bool,
}

impl Blocks {
    fn of(ty: &Type) -> Result<(&Matrix, Self)> {
        let Type::Matrix(matrix) = ty else { return Err(malformed("an operand is not a matrix")) };
        let is_sum = matrix.role == CooperativeMatrixUse::MatrixAccumulatorKHR;
        let run = if is_sum { 2 } else { 32 / matrix.element.bits() };
        let lines_are_columns = matrix.role == CooperativeMatrixUse::MatrixBKHR;
        let (lines, length) =
            if lines_are_columns { (matrix.columns, matrix.rows) } else { (matrix.rows, matrix.columns) };
        if run == 0 || length % (4 * run) != 0 {
            return Err(unsupported(format!("a {} x {} matrix of {}", matrix.rows, matrix.columns, matrix.element)));
        }
        Ok((matrix, Self { run, along: length / (4 * run), across: lines / 8, lines_are_columns }))
    }

    /// Where a lane's elements of the given blocks are in its share.
    fn indices(&self, blocks: &[(u32, u32)]) -> Vec<usize> {
        let start = |&(across, along): &(u32, u32)| ((across * self.along + along) * self.run) as usize;
        blocks.iter().map(start).flat_map(|start| start..start + self.run as usize).collect()
    }
}

impl Function<'_> {
    pub fn matrix_statement(&self, op: Op, operands: Operands) -> Result<bool> {
        if op != Op::CooperativeMatrixStoreKHR {
            return Ok(false);
        }
        let [pointer, matrix, layout, stride] = operands.first()?;
        let matrix = self.value(matrix)?;
        let places = self.element_places(&matrix.ty, pointer, layout, stride)?;
        self.b.elements(&matrix).iter().zip(&places).for_each(|(element, place)| self.b.store(element, place));
        Ok(true)
    }

    pub fn matrix(&self, e: &Expression) -> Result<Option<Value>> {
        Ok(Some(match e.op {
            Op::CooperativeMatrixLoadKHR => {
                let [pointer, layout, stride] = e.operands.first()?;
                let places = self.element_places(&e.ty, pointer, layout, stride)?;
                self.b.compose(&e.ty, &places.iter().map(|place| self.b.load(e.ty.scalar(), place)).collect::<Vec<_>>())
            }
            // DPC++ gives a matrix where the specification has a type.
            Op::CooperativeMatrixLengthKHR => {
                let id = e.operands.get(0)?;
                Value::int(
                    &e.ty,
                    self.value(id).map(|matrix| matrix.ty).or_else(|_| self.declarations.ty(id))?.member_count(),
                )
            }
            Op::CooperativeMatrixMulAddKHR => {
                self.multiply_add(self.values(e.operands)?, e.operands.get(3).unwrap_or(0))?
            }
            _ => return Ok(None),
        }))
    }

    /// The address of each element in this lane's share.
    fn element_places(&self, ty: &Type, pointer: Id, layout: Id, stride: Id) -> Result<Vec<Value>> {
        let (b, (matrix, blocks)) = (&self.b, Blocks::of(ty)?);
        if self.kernel.sub_group_size != WARP {
            return Err(unsupported("a matrix in a sub-group of fewer than 32"));
        }
        let is_column_major =
            match self.declarations.number(layout).map(|id| CooperativeMatrixLayout::from_u32(id as u32)) {
                Some(Some(CooperativeMatrixLayout::RowMajorKHR)) => false,
                Some(Some(CooperativeMatrixLayout::ColumnMajorKHR)) => true,
                _ => return Err(unsupported("a matrix layout other than a constant row-major or column-major")),
            };
        let (pointer, stride) = (self.value(pointer)?, b.resize(&self.value(stride)?, &I64, false));
        let lane = b.resize(&self.sub_group().lane, &I64, false);
        let line = b.divide(&lane, &lane.like(4));
        let start = b.mul(&b.and(&lane, &lane.like(3)), &lane.like(blocks.run));
        let place = |index: u32| {
            let block = index / blocks.run;
            let line = b.add(&line, &lane.like(block / blocks.along * 8));
            let along = b.add(&start, &lane.like(block % blocks.along * 4 * blocks.run + index % blocks.run));
            let (major, minor) =
                if is_column_major == blocks.lines_are_columns { (line, along) } else { (along, line) };
            b.step(&pointer, &matrix.element, &b.add(&b.mul(&major, &stride), &minor), true)
        };
        Ok((0..matrix.share()).map(place).collect())
    }

    fn multiply_add(&self, [a, b, c]: [Value; 3], flags: u32) -> Result<Value> {
        let [(a_type, a_blocks), (b_type, b_blocks), (c_type, c_blocks)] =
            [Blocks::of(&a.ty)?, Blocks::of(&b.ty)?, Blocks::of(&c.ty)?];
        let roles = [a_type.role as u32, b_type.role as u32, c_type.role as u32];
        if (a_type.rows, a_type.columns, b_type.columns, roles) != (c_type.rows, b_type.rows, c_type.columns, [0, 1, 2])
        {
            return Err(malformed("the matrices' shapes do not fit together"));
        }
        let has = |flag| CooperativeMatrixOperands::from_bits_retain(flags).contains(flag);
        let byte = |signed| if has(signed) { "s8" } else { "u8" };
        // A tile is two blocks deep, except for bytes, where the one-block form takes more shapes.
        let (inputs, deep) = match (&a_type.element, &c_type.element) {
            _ if a_type.element != b_type.element => (None, 0),
            (&F16, &F16 | &F32) => (Some(["f16"; 2]), 2),
            (&I16, &F32) if flags & INPUTS_ARE_BFLOAT16 != 0 => (Some(["bf16"; 2]), 2),
            // SYCL has no product of full floats, and DPC++ does not say that these are tf32.
            (&F32, &F32) => (Some(["tf32"; 2]), 2),
            (&I8, &I32) => {
                let a = byte(CooperativeMatrixOperands::MATRIX_A_SIGNED_COMPONENTS_KHR);
                (Some([a, byte(CooperativeMatrixOperands::MATRIX_B_SIGNED_COMPONENTS_KHR)]), 1)
            }
            _ => (None, 0),
        };
        let refusal = || {
            let (m, n, k) = (c_type.rows, c_type.columns, a_type.columns);
            unsupported(format!("a {m} x {n} x {k} product of {} into {} on this GPU", a_type.element, c_type.element))
        };
        let inputs = inputs.filter(|_| a_blocks.across % 2 == 0 && a_blocks.along % deep == 0).ok_or_else(refusal)?;
        let saturate = a_type.element == I8 && has(CooperativeMatrixOperands::SATURATING_ACCUMULATION_KHR);
        let [a_share, b_share, mut sums] = [&a, &b, &c].map(|matrix| self.b.elements(matrix));
        let take =
            |share: &[Value], indices: &[usize]| indices.iter().map(|&index| share[index].clone()).collect::<Vec<_>>();
        for row in (0..c_blocks.across).step_by(2) {
            for column in 0..c_blocks.along {
                let places = c_blocks.indices(&[(row, column), (row + 1, column)]);
                for depth in (0..a_blocks.along).step_by(deep as usize).map(|first| first..first + deep) {
                    let from_a: Vec<_> = depth.clone().flat_map(|along| [(row, along), (row + 1, along)]).collect();
                    let from_b: Vec<_> = depth.map(|along| (column, along)).collect();
                    let (a, b) =
                        (&take(&a_share, &a_blocks.indices(&from_a)), &take(&b_share, &b_blocks.indices(&from_b)));
                    let tile =
                        Tile { inputs, depth: deep * 4 * a_blocks.run, saturate, a, b, c: &take(&sums, &places) };
                    let updated = self.target.multiply_tile(&self.b, &tile).ok_or_else(refusal)?;
                    places.iter().zip(updated).for_each(|(&index, sum)| sums[index] = sum);
                }
            }
        }
        Ok(self.b.compose(&c.ty, &sums))
    }
}
