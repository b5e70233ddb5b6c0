//! What integer instructions, comparisons and conversions compute. `None` means that the form is not supported.

use std::cmp::Ordering;

use super::decode::{EQUAL, GREATER, LESS, Mode, Op, Opcode, UNORDERED};
use super::float;
use super::program::{Class, Type};

#[inline]
pub fn compute(opcode: &Opcode, op: Op, inputs: [u64; 4], carry: &mut bool) -> Option<u64> {
    let ([a, b, c, _], ty) = (inputs, opcode.ty);
    match op {
        Op::Select => Some(if c & 1 == 1 { a } else { b }),
        Op::Exchange => Some(b),
        Op::CompareSwap => Some(if ty.extend(a) == ty.extend(b) { c } else { a }),
        _ if opcode.packed => pairwise(opcode, op, inputs),
        Op::Convert => Some(convert(opcode, a)),
        Op::Set if !combine(opcode, compare(opcode, a, b), c) => Some(0),
        Op::Set => Some(if ty.is_float() { float::from_integer(opcode, 1) } else { u64::MAX }),
        _ if ty.is_float() => float::compute(opcode, op, [a, b, c]),
        _ => integer(opcode, op, inputs, carry),
    }
}

fn pairwise(opcode: &Opcode, op: Op, inputs: [u64; 4]) -> Option<u64> {
    let single = Opcode { packed: false, ..*opcode };
    // A conversion makes its pair from two operands, the upper half first.
    let halves = if op == Op::Convert { [[inputs[1]; 4], inputs] } else { [inputs, inputs.map(|pair| pair >> 16)] };
    let [low, high] = halves.map(|half| compute(&single, op, half, &mut false).map(|value| value & 0xffff));
    Some(high? << 16 | low?)
}

#[inline]
fn integer(opcode: &Opcode, op: Op, [a, b, c, d]: [u64; 4], carry: &mut bool) -> Option<u64> {
    let (ty, bits) = (opcode.ty, opcode.ty.bits);
    let (x, y) = (ty.integer(a), ty.integer(b));
    let unsigned = Type { class: Class::Unsigned, bits };
    let product = || (x.wrapping_mul(y) >> if opcode.mode == Mode::High { bits } else { 0 }) as u64;
    let mut sum = |left: u64, right: u64, sign: i128| {
        let carried = i128::from(*carry && matches!(op, Op::AddCarry | Op::SubCarry | Op::MadCarry));
        if opcode.sets_carry {
            *carry = (unsigned.integer(left) + sign * (unsigned.integer(right) + carried)) >> bits != 0;
        }
        if opcode.saturate {
            return saturate(ty, ty.integer(left) + sign * ty.integer(right));
        }
        (i128::from(left) + sign * (i128::from(right) + carried)) as u64
    };
    Some(match op {
        Op::Add | Op::AddCarry => sum(a, b, 1),
        Op::Sub | Op::SubCarry => sum(a, b, -1),
        Op::Mul => product(),
        Op::Mad | Op::MadCarry => sum(product(), c, 1),
        Op::Div => x.checked_div(y).unwrap_or(-1) as u64,
        Op::Rem => x.checked_rem(y).unwrap_or(-1) as u64,
        Op::Abs => x.unsigned_abs() as u64,
        Op::Neg => a.wrapping_neg(),
        Op::Min => x.min(y) as u64,
        Op::Max => x.max(y) as u64,
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Not => !a,
        Op::Shl => (x << (b as u32).min(64)) as u64,
        Op::Shr => (x >> (b as u32).min(64)) as u64,
        Op::Funnel => {
            let (joined, by) =
                (b << 32 | ty.extend(a), if opcode.saturate { (c as u32).min(32) } else { c as u32 & 31 });
            if opcode.mode == Mode::Left { joined << by >> 32 } else { joined >> by }
        }
        Op::Popc => ty.extend(a).count_ones().into(),
        Op::Clz => (ty.extend(a).leading_zeros() + bits - 64).into(),
        Op::Brev => a.reverse_bits() >> ((64 - bits) & 63),
        Op::Bfe => match (c as u8).min(64) {
            0 => 0,
            length => Type { bits: length.into(), ..ty }.extend((x >> (b as u8).min(64)) as u64),
        },
        Op::Bfi => {
            let (start, length) = ((c as u8).min(64), (d as u8).min(64));
            let field = (((1_u128 << length) - 1) << start) as u64;
            b & !field | (u128::from(a) << start) as u64 & field
        }
        Op::Prmt => permute(b << 32 | ty.extend(a), c),
        Op::Mul24 | Op::Mad24 => {
            let [x, y] = [a, b].map(|value| Type { bits: 24, ..ty }.integer(value));
            sum(((x * y) >> if opcode.mode == Mode::High { 16 } else { 0 }) as u64, c, 1)
        }
        Op::Bfind => match (if x < 0 { !x } else { x }).checked_ilog2() {
            None => u64::MAX,
            Some(place) if opcode.mode == Mode::ShiftAmount => (bits - 1 - place).into(),
            Some(place) => place.into(),
        },
        Op::Lop3 => (0..32).map(|at| (d >> ((a >> at & 1) << 2 | (b >> at & 1) << 1 | c >> at & 1) & 1) << at).sum(),
        Op::Increment => (if x >= y { 0 } else { x + 1 }) as u64,
        Op::Decrement => (if x == 0 || x > y { y } else { x - 1 }) as u64,
        _ => return None,
    })
}

fn permute(bytes: u64, selectors: u64) -> u64 {
    let pick = |place: usize| {
        let selector = selectors >> (4 * place);
        let byte = bytes.to_le_bytes()[selector as usize & 7];
        if selector & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }
    };
    u32::from_le_bytes(std::array::from_fn(pick)).into()
}

fn saturate(ty: Type, value: i128) -> u64 {
    let (least, span) = (if ty.class == Class::Signed { -(1_i128 << ty.bits) / 2 } else { 0 }, 1_i128 << ty.bits);
    value.clamp(least, least + span - 1) as u64
}

#[inline]
pub fn compare(opcode: &Opcode, a: u64, b: u64) -> bool {
    let ty = opcode.source;
    let ordering = match ty.is_float() {
        true => float::read(opcode, a).partial_cmp(&float::read(opcode, b)),
        false => Some(ty.integer(a).cmp(&ty.integer(b))),
    };
    let found = match ordering {
        Some(Ordering::Less) => LESS,
        Some(Ordering::Equal) => EQUAL,
        Some(Ordering::Greater) => GREATER,
        None => UNORDERED,
    };
    opcode.holds_for & found != 0
}

/// Applies a comparison's `.and`, `.or` or `.xor`.
#[inline]
pub fn combine(opcode: &Opcode, holds: bool, predicate: u64) -> bool {
    match (opcode.combine, predicate & 1 == 1) {
        (Op::And, other) => holds & other,
        (Op::Or, other) => holds | other,
        (Op::Xor, other) => holds ^ other,
        _ => holds,
    }
}

fn convert(opcode: &Opcode, value: u64) -> u64 {
    let (to, from) = (opcode.ty, opcode.source);
    match (from.is_float(), to.is_float()) {
        (true, true) => float::write(opcode, float::read_rounded(opcode, value), 0.0),
        (true, false) => saturate(to, float::read_rounded(opcode, value) as i128),
        (false, true) => float::from_integer(opcode, from.integer(value)),
        _ if opcode.saturate => saturate(to, from.integer(value)),
        _ => to.extend(from.extend(value)),
    }
}
