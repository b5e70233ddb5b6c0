//! `mma.sync` in its `m16n8` shapes, with the fragment layouts of the PTX manual.

use super::decode::Opcode;
use super::float;
use super::program::{Instruction, Type};
use super::thread::{State, Thread, World, unsupported};
use crate::error::Result;

pub fn multiply(warp: &mut [Thread], world: &World, instruction: &Instruction) -> Result<()> {
    let mut parts = instruction.name.strip_prefix("mma.sync.aligned.m16n8k").ok_or_else(unsupported)?.split('.');
    let depth: usize = parts.next().and_then(|depth| depth.parse().ok()).ok_or_else(unsupported)?;
    let types: Option<Vec<_>> = parts.skip(2).map(Type::named).collect();
    let Some(&[d, a, b, c]) = types.as_deref() else { return Err(unsupported()) };
    let registers = |ty: Type, elements: usize| elements * ty.bits as usize / 32;
    let a_start = registers(d, 4);
    let b_start = a_start + registers(a, depth / 2);
    let c_start = b_start + registers(b, depth / 4);
    if warp.len() != 32 || a.bits > 32 || instruction.operands.len() != c_start + registers(c, 4) {
        return Err(unsupported());
    }
    let element = |ty: Type, lane: usize, register: usize, place: usize| {
        let bits = warp[lane].read(world, instruction.operands[register]) >> (place as u32 * ty.bits);
        if ty.is_float() {
            float::read(&Opcode { source: ty, ..Opcode::default() }, bits)
        } else {
            ty.integer(bits) as f64
        }
    };
    // Four lanes share a row of A or a column of B, and each holds one register's worth of it at a time.
    let width = 32 / a.bits as usize;
    let product = |row: usize, column: usize, k: usize| {
        let (lane, part, place) = (k / width % 4, k / width / 4, k % width);
        element(a, row % 8 * 4 + lane, a_start + 2 * part + row / 8, place)
            * element(b, column * 4 + lane, b_start + part, place)
    };
    let result = |lane: usize, index: usize| {
        let (row, column, per_register) = (lane / 4 + index / 2 * 8, lane % 4 * 2 + index % 2, 32 / c.bits as usize);
        let addend = element(c, lane, c_start + index / per_register, index % per_register);
        let sum = (0..depth).map(|k| product(row, column, k)).sum::<f64>() + addend;
        if d.is_float() { float::write(&Opcode { ty: d, ..Opcode::default() }, sum, 0.0) } else { sum as i64 as u64 }
    };
    let results: Vec<[u64; 4]> = (0..32).map(|lane| std::array::from_fn(|index| result(lane, index))).collect();
    for (thread, values) in warp.iter_mut().zip(results) {
        for (register, values) in instruction.operands.iter().zip(values.chunks(4 / a_start)) {
            thread.write(*register, values.iter().rfold(0, |all, value| all << d.bits | value));
        }
        thread.state = State::Ready;
    }
    Ok(())
}
