//! Floating-point instructions. All are worked in double precision, keeping the sign of what that loses, so that each
//! format and rounding mode gets the correctly rounded answer.

use super::decode::{INFINITE, NORMAL, NOT_A_NUMBER, Op, Opcode, Rounding, SUBNORMAL};
use super::program::{Class, Type};

pub fn compute(opcode: &Opcode, op: Op, inputs: [u64; 3]) -> Option<u64> {
    let [a, b, c] = inputs.map(|bits| read(opcode, bits));
    let quotient = |a: f64, b: f64| (a / b, (-a / b).mul_add(b, a) * b.signum());
    let (value, lost) = match op {
        Op::Add => fused(opcode, a, 1.0, b),
        Op::Sub => fused(opcode, a, 1.0, -b),
        Op::Mul => fused(opcode, a, b, 0_f64.copysign(a * b)),
        Op::Mad => fused(opcode, a, b, c),
        // As the hardware does, by a reciprocal that has a float's precision.
        Op::Div if opcode.is_approximate && !b.is_nan() => {
            (a * f64::from_bits(b.recip().to_bits().wrapping_add(1 << 28) & !0 << 29), 0.0)
        }
        Op::Div => quotient(a, b),
        Op::Rcp => quotient(1.0, a),
        Op::Sqrt => (a.sqrt(), (-a.sqrt()).mul_add(a.sqrt(), a)),
        Op::Classify => return Some((opcode.holds_for & kind(opcode.ty, a) != 0).into()),
        _ => (unrounded(op, a, b)?, 0.0),
    };
    Some(write(opcode, value, lost))
}

/// Operations that are exact, or that PTX only promises to approximate.
fn unrounded(op: Op, a: f64, b: f64) -> Option<f64> {
    Some(match op {
        Op::Abs => a.abs(),
        Op::Neg => -a,
        Op::Min => a.min(b),
        Op::Max => a.max(b),
        Op::Rsqrt => a.sqrt().recip(),
        Op::Sin => a.sin(),
        Op::Cos => a.cos(),
        Op::Lg2 => a.log2(),
        Op::Ex2 => a.exp2(),
        Op::Tanh => a.tanh(),
        Op::CopySign => b.copysign(a),
        _ => return None,
    })
}

/// The double nearest to `a * b + c`, and the error in it, by Boldo and Muller's method.
fn fused(opcode: &Opcode, a: f64, b: f64, c: f64) -> (f64, f64) {
    let exact_sum = |x: f64, y: f64| {
        let (large, small) = if x.abs() >= y.abs() { (x, y) } else { (y, x) };
        (x + y, small - (x + y - large))
    };
    // Terms that cancel give a negative zero when rounding down.
    let value = if opcode.rounding == Rounding::Down { -(-a).mul_add(b, -c) } else { a.mul_add(b, c) };
    if value.is_infinite() && [a, b, c].iter().all(|input| input.is_finite()) {
        return (value, -value);
    }
    let (first, first_error) = exact_sum(c, a.mul_add(b, -(a * b)));
    let (second, second_error) = exact_sum(a * b, first);
    (value, (second - value) + second_error + first_error)
}

fn kind(ty: Type, value: f64) -> u8 {
    let is_subnormal = if ty.bits == 32 { (value as f32).is_subnormal() } else { value.is_subnormal() };
    match value {
        _ if value.is_nan() => NOT_A_NUMBER,
        _ if value.is_infinite() => INFINITE,
        _ if is_subnormal => SUBNORMAL,
        _ => NORMAL,
    }
}

/// A format narrower than double precision, which fills its register from the top.
struct Format {
    fraction_bits: u32,
    least_exponent: i32,
    infinity: u64,
    padding: u32,
    sign: u64,
}

impl Format {
    #[inline]
    fn of(ty: Type) -> Self {
        let (exponent_bits, fraction_bits) = match (ty.class, ty.bits) {
            (Class::BrainFloat, _) => (8, 7),
            (Class::TensorFloat, _) => (8, 10),
            (_, 16) => (5, 10),
            _ => (8, 23),
        };
        Self {
            fraction_bits,
            least_exponent: 2 - (1 << (exponent_bits - 1)),
            infinity: ((1 << exponent_bits) - 1) << fraction_bits,
            padding: ty.bits - 1 - exponent_bits - fraction_bits,
            sign: 1 << (ty.bits - 1),
        }
    }

    fn flushed(&self, opcode: &Opcode, magnitude: u64) -> u64 {
        // In a conversion `.ftz` concerns only the single-precision side.
        let applies = opcode.flush && (opcode.op != Op::Convert || self.fraction_bits == 23);
        if applies && magnitude >> self.fraction_bits == 0 { 0 } else { magnitude }
    }
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

#[inline]
pub fn read(opcode: &Opcode, bits: u64) -> f64 {
    if opcode.source.bits == 64 {
        return f64::from_bits(bits);
    }
    let format = Format::of(opcode.source);
    let magnitude = format.flushed(opcode, (bits & (format.sign - 1)) >> format.padding);
    let binade = (magnitude >> format.fraction_bits).saturating_sub(1);
    let unit = power_of_two(format.least_exponent + binade as i32 - format.fraction_bits as i32);
    let value = match magnitude {
        _ if magnitude > format.infinity => f64::NAN,
        _ if magnitude == format.infinity => f64::INFINITY,
        _ => (magnitude - (binade << format.fraction_bits)) as f64 * unit,
    };
    if bits & format.sign == 0 { value } else { -value }
}

fn whole(rounding: Rounding, value: f64) -> f64 {
    match rounding {
        Rounding::Nearest => value.round_ties_even(),
        Rounding::NearestAway => value.round(),
        Rounding::Zero => value.trunc(),
        Rounding::Down => value.floor(),
        Rounding::Up => value.ceil(),
    }
}

/// A conversion's input, made whole if the conversion asks for that.
pub fn read_rounded(opcode: &Opcode, bits: u64) -> f64 {
    if opcode.to_integer { whole(opcode.rounding, read(opcode, bits)) } else { read(opcode, bits) }
}

pub fn from_integer(opcode: &Opcode, value: i128) -> u64 {
    write(opcode, value as f64, (value - value as f64 as i128) as f64)
}

/// Encodes `value + lost`, where `lost` is less than half of `value`'s last place.
pub fn write(opcode: &Opcode, value: f64, lost: f64) -> u64 {
    let (value, lost) = match value {
        _ if !opcode.saturate => (value, lost),
        _ if value > 0.0 => (value.min(1.0), if value < 1.0 { lost } else { 0.0 }),
        _ => (0.0, 0.0),
    };
    let neighbour = match lost {
        _ if lost > 0.0 => value.next_up(),
        _ if lost < 0.0 => value.next_down(),
        _ => value,
    };
    let away_from_zero = if value.is_sign_negative() { Rounding::Down } else { Rounding::Up };
    let is_nearest = matches!(opcode.rounding, Rounding::Nearest | Rounding::NearestAway);
    if opcode.ty.bits == 64 {
        let steps = !is_nearest && (neighbour.abs() > value.abs()) == (opcode.rounding == away_from_zero);
        return if steps { neighbour } else { value }.to_bits();
    }
    let format = Format::of(opcode.ty);
    if value.is_nan() {
        return format.sign - 1;
    }
    // Rounding first to the odd neighbour makes a second rounding harmless.
    let value = if value.to_bits() & 1 == 0 { neighbour } else { value };
    let exponent = ((value.abs().to_bits() >> 52) as i32 - 1023).clamp(format.least_exponent, 200);
    let units = whole(opcode.rounding, value * power_of_two(format.fraction_bits as i32 - exponent)).abs() as u64;
    let magnitude = units.saturating_add(((exponent - format.least_exponent) as u64) << format.fraction_bits);
    let overflows = is_nearest || opcode.rounding == away_from_zero || value.is_infinite();
    let magnitude = format.flushed(opcode, magnitude.min(format.infinity - u64::from(!overflows)));
    magnitude << format.padding | if value.is_sign_negative() { format.sign } else { 0 }
}
