//! Cooperative matrices as tiles of the tensor cores' 16 x 8 multiplication.
//!
//! A matrix is cut into blocks of 8 lines, each 16 bytes long, where a line is a row of A or a column of B. A lane holds
//! 4 neighbouring bytes of each block. An accumulator's blocks are 8 x 8, and a lane holds two neighbours of each.

use spirv::CooperativeMatrixUse;

use super::WARP;
use super::ptx::{braced, ptx};
use crate::ir::types::{F16, F32, I8, I16, I32, Matrix, Type};
use crate::ir::{Builder, Effect, Value, list};
use crate::target::Product;

struct Blocks {
    /// The elements of a block that one lane holds.
    run: u32,
    /// How many blocks lie along a line, and across the lines.
    along: u32,
    across: u32,
    lines_are_columns: bool,
}

impl Blocks {
    fn of(matrix: &Matrix) -> Option<Self> {
        let is_sum = matrix.role == CooperativeMatrixUse::MatrixAccumulatorKHR;
        let run = if is_sum { 2 } else { 32 / matrix.element.bits() };
        let lines_are_columns = matrix.role == CooperativeMatrixUse::MatrixBKHR;
        let (lines, length) =
            if lines_are_columns { (matrix.columns, matrix.rows) } else { (matrix.rows, matrix.columns) };
        let fits = matrix.holders == WARP && run > 0 && lines % 8 == 0 && length % (4 * run) == 0;
        fits.then(|| Self { run, along: length / (4 * run), across: lines / 8, lines_are_columns })
    }

    /// Where a lane's elements of the given blocks are in its share.
    fn indices(&self, blocks: &[(u32, u32)]) -> Vec<usize> {
        let start = |&(across, along): &(u32, u32)| ((across * self.along + along) * self.run) as usize;
        blocks.iter().map(start).flat_map(|start| start..start + self.run as usize).collect()
    }
}

pub fn place(b: &Builder, matrix: &Matrix, lane: &Value, index: &Value) -> Option<[Value; 2]> {
    let Blocks { run, along, lines_are_columns, .. } = Blocks::of(matrix)?;
    let split = |x: &Value, by: u32| (b.divide(x, &by.into()), b.binary("urem", x, &by.into()));
    let join = |high: &Value, by: u32, low: &Value| b.add(&b.mul(high, &by.into()), low);
    let ((block, within), (line, quarter)) = (split(index, run), split(lane, 4));
    let (block_across, block_along) = split(&block, along);
    let (line, along) = (join(&block_across, 8, &line), join(&join(&block_along, 4, &quarter), run, &within));
    Some(if lines_are_columns { [along, line] } else { [line, along] })
}

pub fn multiply(b: &Builder, product: &Product, shares: [&Value; 3]) -> Option<Value> {
    let [a_type, _, c_type] = product.matrices;
    let [Some(a_blocks), Some(b_blocks), Some(c_blocks)] = product.matrices.map(Blocks::of) else { return None };
    // A tile is two blocks deep, except for bytes, where the one-block form takes more shapes.
    let ([a_input, b_input], deep) = match (&a_type.element, &c_type.element) {
        (&F16, &F16 | &F32) => (["f16"; 2], 2),
        (&I16, &F32) => (["bf16"; 2], 2),
        // SYCL has no product of full floats, and DPC++ does not say that these are tf32.
        (&F32, &F32) => (["tf32"; 2], 2),
        (&I8, &I32) => (product.signed.map(|signed| if signed { "s8" } else { "u8" }), 1),
        _ => return None,
    };
    if a_blocks.across % 2 != 0 || a_blocks.along % deep != 0 {
        return None;
    }
    let sum = format!("{}{}", if c_type.element.is_float() { 'f' } else { 's' }, c_type.element.bits());
    let (depth, saturate) = (deep * 4 * a_blocks.run, if product.saturates { ".satfinite" } else { "" });
    let instruction = format!("mma.sync.aligned.m16n8k{depth}.row.col{saturate}.{sum}.{a_input}.{b_input}.{sum}");

    let [a_share, b_share, mut sums] = shares.map(|share| b.elements(share));
    let take =
        |share: &[Value], indices: &[usize]| indices.iter().map(|&index| share[index].clone()).collect::<Vec<_>>();
    for row in (0..c_blocks.across).step_by(2) {
        for column in 0..c_blocks.along {
            let places = c_blocks.indices(&[(row, column), (row + 1, column)]);
            for depth in (0..a_blocks.along).step_by(deep as usize).map(|first| first..first + deep) {
                let from_a: Vec<_> = depth.clone().flat_map(|along| [(row, along), (row + 1, along)]).collect();
                let from_b: Vec<_> = depth.map(|along| (column, along)).collect();
                let tile = [
                    take(&a_share, &a_blocks.indices(&from_a)),
                    take(&b_share, &b_blocks.indices(&from_b)),
                    take(&sums, &places),
                ];
                let updated = multiply_tile(b, &instruction, tile)?;
                places.iter().zip(updated).for_each(|(&index, sum)| sums[index] = sum);
            }
        }
    }
    Some(b.compose(&shares[2].ty, &sums))
}

/// Gives the new elements of the last of the three.
fn multiply_tile(b: &Builder, instruction: &str, elements: [Vec<Value>; 3]) -> Option<Vec<Value>> {
    let packed = |element: &Type| element.clone().vector(32 / element.bits());
    let registers = elements.each_ref().map(|elements| {
        let ty = packed(&elements[0].ty);
        let pack = |part: &[Value]| b.reinterpret(&b.compose(&ty, part), &I32);
        elements.chunks(ty.member_count() as usize).map(pack).collect::<Vec<_>>()
    });
    let (result, mut numbers) = (Type::structure(vec![I32; registers[2].len()], false).ok()?, 0..);
    let operands = list([2, 0, 1, 2].map(|which| braced(numbers.by_ref().take(registers[which].len()))));
    let inputs: Vec<_> = registers.iter().flatten().collect();
    let sums = ptx(b, &format!("{instruction} {operands}"), &result, &inputs, Effect::Varying);
    let unpack = |register| b.elements(&b.reinterpret(&b.extract(&sums, register), &packed(&elements[2][0].ty)));
    Some((0..registers[2].len() as u32).flat_map(unpack).collect())
}
