//! Arithmetic, bitwise, logical and relational instructions.

use spirv::{Decoration, FPFastMathMode, FPRoundingMode, Op};

use super::{Expression, Function};
use crate::error::Result;
use crate::ir::Value;
use crate::ir::types::{BOOL, F32, I64, Type};

#[rustfmt::skip]
fn binary_name(op: Op) -> Option<&'static str> {
    use Op::*;
    Some(match op {
        IAdd => "add", ISub => "sub", IMul => "mul", UDiv => "udiv", SDiv => "sdiv", UMod => "urem", SRem => "srem",
        FAdd => "fadd", FSub => "fsub", FMul => "fmul", FDiv => "fdiv",
        ShiftLeftLogical => "shl", ShiftRightLogical => "lshr", ShiftRightArithmetic => "ashr",
        BitwiseAnd | LogicalAnd => "and", BitwiseOr | LogicalOr => "or", BitwiseXor | LogicalNotEqual => "xor",
        _ => return None,
    })
}

#[rustfmt::skip]
fn predicate(op: Op) -> Option<&'static str> {
    use Op::*;
    Some(match op {
        IEqual | LogicalEqual | PtrEqual => "eq", INotEqual | PtrNotEqual => "ne",
        SLessThan => "slt", SLessThanEqual => "sle", SGreaterThan => "sgt", SGreaterThanEqual => "sge",
        ULessThan | FUnordLessThan => "ult", ULessThanEqual | FUnordLessThanEqual => "ule",
        UGreaterThan | FUnordGreaterThan => "ugt", UGreaterThanEqual | FUnordGreaterThanEqual => "uge",
        FOrdLessThan => "olt", FOrdLessThanEqual => "ole", FOrdGreaterThan => "ogt", FOrdGreaterThanEqual => "oge",
        FOrdEqual => "oeq", FUnordEqual => "ueq", FOrdNotEqual | LessOrGreater => "one", FUnordNotEqual => "une",
        Ordered => "ord", Unordered => "uno",
        _ => return None,
    })
}

impl Function<'_> {
    pub fn arithmetic(&self, e: &Expression) -> Result<Option<Value>> {
        let b = &self.b;
        let one = || self.values(e.operands).map(|[x]| x);
        let two = || self.values::<2>(e.operands);
        if let Some(name) = binary_name(e.op) {
            return two().map(|[x, y]| Some(self.flagged(e, name, &x, &y)));
        }
        if let Some(predicate) = predicate(e.op) {
            return two().map(|[x, y]| Some(b.compare(predicate, &x, &y)));
        }
        Ok(Some(match e.op {
            Op::Not | Op::LogicalNot => b.not(&one()?),
            Op::SNegate => b.negate(&one()?),
            // The sign must flip even on a NaN, which a subtraction does not promise.
            Op::FNegate if self.module.fast_math(e.id).is_empty() => {
                let x = one()?;
                b.reinterpret(&b.binary("xor", &b.to_bits(&x), &sign_bit(&x.ty)), &x.ty)
            }
            Op::FNegate => b.negate(&one()?),
            Op::SMod => two().map(|[x, y]| self.with_sign_of(&b.binary("srem", &x, &y), &y))?,
            // LLVM's `frem` is far off for a large quotient.
            Op::FRem => two().map(|[x, y]| self.library("fmod", [&x, &y]))?,
            Op::FMod => two().map(|[x, y]| self.with_sign_of(&self.library("fmod", [&x, &y]), &y))?,
            Op::FmaKHR => self.values::<3>(e.operands).map(|xs| self.fused(xs.each_ref()))?,
            Op::VectorTimesScalar | Op::MatrixTimesScalar => b.map(two()?.each_ref(), |[x, y]| b.mul(x, y)),
            Op::Dot => two().map(|[x, y]| self.dot(&x, &y))?,
            Op::Any => self.fold(&one()?, |x, y| b.or(x, y)),
            Op::All => self.fold(&one()?, |x, y| b.and(x, y)),
            Op::IsNan => b.is(&one()?, "uno", 0),
            Op::IsInf => b.is(&self.magnitude(&one()?), "oeq", f64::INFINITY),
            Op::IsFinite => self.is_finite(&one()?),
            Op::IsNormal => one().map(|x| b.and(&self.is_finite(&x), &b.not(&self.is_below_normal(&x))))?,
            Op::SignBitSet => self.is_negative(&one()?),
            Op::Select => self.values(e.operands).map(|[condition, x, y]| b.select(&condition, &x, &y))?,
            Op::BitCount => b.resize(&b.map([&one()?], |x| b.intrinsic("ctpop", &x)), &e.ty, false),
            Op::BitReverse => b.map([&one()?], |[x]| {
                let reversed = b.intrinsic("bitreverse", &[&b.resize(x, &I64, false)]);
                b.resize(&b.binary("lshr", &reversed, &reversed.like(64 - x.ty.bits())), &x.ty, false)
            }),
            Op::IAddCarry | Op::ISubBorrow => {
                let [x, y] = two()?;
                let result = if e.op == Op::IAddCarry { b.add(&x, &y) } else { b.sub(&x, &y) };
                let wrapped =
                    if e.op == Op::IAddCarry { b.compare("ult", &result, &x) } else { b.compare("ult", &x, &y) };
                b.compose(&e.ty, &[result, b.resize(&wrapped, &x.ty, false)])
            }
            Op::UMulExtended | Op::SMulExtended => {
                let [x, y] = two()?;
                b.compose(&e.ty, &[b.mul(&x, &y), self.multiply_high(&x, &y, e.op == Op::SMulExtended)])
            }
            Op::CopyObject | Op::CopyLogical | Op::ExpectKHR => one()?,
            // Nothing is ever reassociated, so all that is left to forbid is fusing, which is set for a whole kernel.
            Op::ArithmeticFenceEXT => {
                self.kernel.found.unfused_arithmetic.set(true);
                one()?
            }
            Op::Undef => Value::undefined(&e.ty),
            _ => return Ok(None),
        }))
    }

    /// How an instruction's floating-point result is rounded, if it or the kernel says.
    pub fn rounding(&self, e: &Expression) -> Option<FPRoundingMode> {
        let stated = self.module.decoration(e.id, Decoration::FPRoundingMode).and_then(FPRoundingMode::from_u32);
        stated.or(self.kernel.attributes.rounding(e.ty.bits()))
    }

    /// Rounding twice in one direction is the same as rounding once, so halves go by way of floats.
    fn directed<const N: usize>(&self, name: &str, mode: FPRoundingMode, inputs: [&Value; N]) -> Value {
        self.b.require(inputs.iter().all(|x| x.ty == inputs[0].ty));
        self.b.map(inputs, |inputs| {
            let wide = self.target.rounded(&self.b, name, mode, &inputs.map(|x| self.at_least_float(x)).each_ref());
            self.to_float(&wide, true, &inputs[0].ty, Some(mode))
        })
    }

    pub fn fused(&self, xyz: [&Value; 3]) -> Value {
        let b = &self.b;
        b.require(xyz.iter().all(|x| x.ty == xyz[0].ty && x.ty.is_float()));
        match self.kernel.attributes.rounding(xyz[0].ty.bits()) {
            Some(mode) => self.directed("fma", mode, xyz),
            None => b.fused(xyz),
        }
    }

    /// Whether a quotient of floats may be 2 ulp off.
    fn may_divide_fast(&self, e: &Expression) -> bool {
        let floats = self.kernel.options.floats;
        match self.module.decoration(e.id, Decoration::FPMaxErrorDecorationINTEL) {
            Some(ulp) => f32::from_bits(ulp) >= 2.0,
            None if floats.precise_division => false,
            None => {
                floats.relaxed
                    || self.module.fast_math(e.id).intersects(FPFastMathMode::ALLOW_RECIP | FPFastMathMode::FAST)
            }
        }
    }

    fn flagged(&self, e: &Expression, name: &str, x: &Value, y: &Value) -> Value {
        let (b, mut op) = (&self.b, name.to_owned());
        if let Some(name) = name.strip_prefix('f') {
            self.kernel
                .found
                .unfused_arithmetic
                .update(|found| found || self.module.has(e.id, Decoration::NoContraction));
            if let Some(mode) = self.rounding(e).filter(|&mode| mode != FPRoundingMode::RTE) {
                return self.directed(name, mode, [x, y]);
            }
            if e.op == Op::FDiv && *x.ty.scalar() == F32 && self.may_divide_fast(e) {
                return b.map([x, y], |[x, y]| self.rough().fast_divide(b, x, y, !self.is_fast_math()));
            }
        }
        if matches!(name, "add" | "sub" | "mul" | "shl") {
            let flags = [(Decoration::NoUnsignedWrap, " nuw"), (Decoration::NoSignedWrap, " nsw")];
            op.extend(flags.iter().filter(|(promise, _)| self.module.has(e.id, *promise)).map(|(_, flag)| *flag));
        }
        if !matches!(name, "shl" | "lshr" | "ashr") {
            return b.binary(&op, x, y);
        }
        // Too long a shift wraps, as on Intel's GPUs. Left undefined, it would differ once its distance became a constant.
        let distance = b.resize(y, &x.ty, false);
        let wraps = y.as_register().is_some() && x.ty.bits().is_power_of_two();
        b.binary(&op, x, &if wraps { b.and(&distance, &x.like(x.ty.bits() - 1)) } else { distance })
    }

    /// Turns a remainder that has the dividend's sign into one that has the divisor's.
    fn with_sign_of(&self, remainder: &Value, divisor: &Value) -> Value {
        let b = &self.b;
        let differs = b.binary("xor", &self.is_negative(remainder), &self.is_negative(divisor));
        let nonzero = b.is(remainder, if remainder.ty.is_float() { "une" } else { "ne" }, 0);
        b.select(&b.and(&differs, &nonzero), &b.add(remainder, divisor), remainder)
    }

    /// Combines a vector's elements, from the first on.
    pub fn fold(&self, x: &Value, combine: impl Fn(&Value, &Value) -> Value) -> Value {
        self.b.elements(x).into_iter().reduce(|x, y| combine(&x, &y)).unwrap_or_else(|| Value::undefined(&BOOL))
    }

    pub fn dot(&self, x: &Value, y: &Value) -> Value {
        self.fold(&self.b.mul(x, y), |x, y| self.b.add(x, y))
    }

    /// Whether the sign bit is set.
    pub fn is_negative(&self, x: &Value) -> Value {
        self.b.is(&self.b.to_bits(x), "slt", 0)
    }

    pub fn magnitude(&self, x: &Value) -> Value {
        let b = &self.b;
        b.require(x.ty.is_float());
        if x.ty.bits() == 16 {
            return b.reinterpret(&b.and(&b.to_bits(x), &b.not(&sign_bit(&x.ty))), &x.ty);
        }
        b.map([x], |x| b.intrinsic("fabs", &x))
    }

    pub fn copy_sign(&self, x: &Value, sign: &Value) -> Value {
        let (b, bit) = (&self.b, sign_bit(&x.ty));
        b.reinterpret(&b.or(&b.and(&b.to_bits(x), &b.not(&bit)), &b.and(&b.to_bits(sign), &bit)), &x.ty)
    }

    pub fn is_finite(&self, x: &Value) -> Value {
        self.b.is(&self.magnitude(x), "olt", f64::INFINITY)
    }

    /// Whether `x` is zero or subnormal.
    pub fn is_below_normal(&self, x: &Value) -> Value {
        let least_exponent = match x.ty.bits() {
            16 => -14,
            32 => -126,
            _ => -1022,
        };
        self.b.is(&self.magnitude(x), "olt", 2_f64.powi(least_exponent))
    }
}

pub(super) fn sign_bit(ty: &Type) -> Value {
    Value::int(&ty.of(Type::Int(ty.bits())), 1_i128 << ty.bits().saturating_sub(1))
}
