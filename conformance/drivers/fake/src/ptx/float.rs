//! Floating-point instructions. Single precision is worked in double, which rounds back to the same answer.

use std::cmp::Ordering;

use super::decode::{Op, Opcode, Rounding};

pub fn compute(opcode: &Opcode, op: Op, inputs: [u64; 3]) -> Option<u64> {
    let [a, b, c] = inputs.map(|bits| read(opcode, bits));
    let (is_single, is_nearest) = (opcode.ty.bits == 32, opcode.rounding == Rounding::Nearest);
    if !is_single && !is_nearest {
        return None;
    }
    let value = match op {
        Op::Add => a + b,
        Op::Sub => a - b,
        Op::Mul => a * b,
        // The exception: a fused result that is rounded twice can differ.
        Op::Mad if is_single && is_nearest => (a as f32).mul_add(b as f32, c as f32).into(),
        Op::Mad => a.mul_add(b, c),
        Op::Div => a / b,
        Op::Abs => a.abs(),
        Op::Neg => -a,
        Op::Min => a.min(b),
        Op::Max => a.max(b),
        Op::Sqrt => a.sqrt(),
        Op::Rsqrt => a.sqrt().recip(),
        Op::Rcp => a.recip(),
        Op::Sin => a.sin(),
        Op::Cos => a.cos(),
        Op::Lg2 => a.log2(),
        Op::Ex2 => a.exp2(),
        Op::Tanh => a.tanh(),
        Op::CopySign => b.copysign(a),
        _ => return None,
    };
    Some(write(opcode, value))
}

fn flush(opcode: &Opcode, value: f32) -> f32 {
    if opcode.flush && value.is_subnormal() { 0_f32.copysign(value) } else { value }
}

pub fn read(opcode: &Opcode, bits: u64) -> f64 {
    if opcode.source.bits == 32 { flush(opcode, f32::from_bits(bits as u32)).into() } else { f64::from_bits(bits) }
}

/// A conversion's input, made whole if the conversion asks for that.
pub fn read_rounded(opcode: &Opcode, bits: u64) -> f64 {
    let value = read(opcode, bits);
    match opcode.rounding {
        _ if !opcode.to_integer => value,
        Rounding::Nearest => value.round_ties_even(),
        Rounding::Zero => value.trunc(),
        Rounding::Down => value.floor(),
        Rounding::Up => value.ceil(),
    }
}

pub fn write(opcode: &Opcode, value: f64) -> u64 {
    let value = match value {
        _ if !opcode.saturate => value,
        _ if value.is_nan() => 0.0,
        _ => value.clamp(0.0, 1.0),
    };
    if opcode.ty.bits == 64 {
        return value.to_bits();
    }
    let nearest = value as f32;
    let error = f64::from(nearest).partial_cmp(&value).unwrap_or(Ordering::Equal);
    directed(opcode, flush(opcode, nearest).to_bits().into(), value < 0.0, error)
}

pub fn from_integer(opcode: &Opcode, value: i128) -> u64 {
    let (bits, nearest) = match opcode.ty.bits {
        32 => ((value as f32).to_bits().into(), value as f32 as i128),
        _ => ((value as f64).to_bits(), value as f64 as i128),
    };
    directed(opcode, bits, value < 0, nearest.cmp(&value))
}

/// Steps the nearest value to its neighbour if it lies on the wrong side of the exact one.
fn directed(opcode: &Opcode, nearest: u64, negative: bool, error: Ordering) -> u64 {
    let too_far_out = (error == Ordering::Greater) != negative;
    let wrong_side = match opcode.rounding {
        _ if error == Ordering::Equal => false,
        Rounding::Nearest => false,
        Rounding::Zero => too_far_out,
        Rounding::Down => error == Ordering::Greater,
        Rounding::Up => error == Ordering::Less,
    };
    nearest.saturating_add_signed(i64::from(wrong_side) * if too_far_out { -1 } else { 1 })
}
