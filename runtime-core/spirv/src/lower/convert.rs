//! Conversions, with their rounding modes and saturation.

use spirv::{Decoration, FPRoundingMode, Op, StorageClass};

use super::{Expression, Function};
use crate::error::{Result, malformed};
use crate::ir::Value;
use crate::ir::types::{F32, I16, I32, Type};

/// The least and the greatest integer of a width.
pub(super) fn limits(bits: u32, signed: bool) -> (i128, i128) {
    let count = 1_i128 << bits.min(64);
    if signed { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
}

impl Function<'_> {
    pub fn convert(&self, e: &Expression) -> Result<Option<Value>> {
        let is_intel = matches!(e.op, Op::ConvertFToBF16INTEL | Op::ConvertBF16ToFINTEL | Op::RoundFToTF32INTEL);
        if !(Op::ConvertFToU..=Op::Bitcast).contains(&e.op) && !is_intel {
            return Ok(None);
        }
        let (b, to, [x]) = (&self.b, &e.ty, self.values(e.operands)?);
        let mode = self.module.decoration(e.id, Decoration::FPRoundingMode).and_then(FPRoundingMode::from_u32);
        let saturates = self.module.has(e.id, Decoration::SaturatedConversion);
        let signed = matches!(e.op, Op::SConvert | Op::ConvertSToF | Op::ConvertFToS);
        Ok(Some(match e.op {
            Op::UConvert | Op::SConvert if saturates => self.saturate(&x, signed, to, signed),
            Op::UConvert | Op::SConvert => b.resize(&x, to, signed),
            Op::SatConvertSToU => self.saturate(&x, true, to, false),
            Op::SatConvertUToS => self.saturate(&x, false, to, true),
            Op::FConvert | Op::ConvertSToF | Op::ConvertUToF => self.to_float(&x, signed, to, self.rounding(e)),
            Op::ConvertFToS | Op::ConvertFToU => {
                b.map([&x], |[x]| self.to_integer(x, to.scalar(), signed, mode, saturates))
            }
            Op::ConvertPtrToU => b.resize(&b.to_bits(&x), to, false),
            Op::ConvertUToPtr => b.reinterpret(&b.resize(&x, &Type::Int(64), false), to),
            Op::Bitcast | Op::PtrCastToGeneric | Op::GenericCastToPtr => b.reinterpret(&x, to),
            Op::GenericCastToPtrExplicit => {
                let class =
                    StorageClass::from_u32(e.operands.get(1)?).ok_or_else(|| malformed("no such storage class"))?;
                b.require(x.ty == Type::Pointer);
                b.select(&self.target.points_into(b, &x, class), &x, &Value::zero(to))
            }
            Op::ConvertFToBF16INTEL => self.float_to_bfloat16(&x),
            Op::ConvertBF16ToFINTEL => self.bfloat16_to_float(&x),
            // tf32 is the upper 19 bits of a float.
            Op::RoundFToTF32INTEL => b.reinterpret(&self.round_bits(&x, 13), to),
            _ => return Ok(None),
        }))
    }

    /// bfloat16 is the upper half of a float.
    pub fn float_to_bfloat16(&self, x: &Value) -> Value {
        let b = &self.b;
        let by_hand = |x: &Value| b.resize(&b.binary("lshr", &self.round_bits(x, 16), &16_u32.into()), &I16, false);
        b.require(*x.ty.scalar() == F32);
        b.map([x], |[x]| self.target.round_to_bfloat16(b, x).unwrap_or_else(|| by_hand(x)))
    }

    pub fn bfloat16_to_float(&self, x: &Value) -> Value {
        let (b, bits) = (&self.b, self.b.resize(x, &x.ty.of(I32), false));
        b.reinterpret(&b.binary("shl", &bits, &bits.like(16)), &x.ty.of(F32))
    }

    /// The bits of a float, rounded to the nearest even so that the lowest `dropped` are zero.
    fn round_bits(&self, x: &Value, dropped: u32) -> Value {
        let (b, bits) = (&self.b, self.b.to_bits(x));
        b.require(*x.ty.scalar() == F32);
        let odd = b.and(&b.binary("lshr", &bits, &bits.like(dropped)), &bits.like(1));
        let nudged = b.add(&bits, &b.add(&odd, &bits.like((1 << (dropped - 1)) - 1)));
        let kept = b.select(&b.is(x, "uno", 0), &b.or(&bits, &bits.like(0x40_0000)), &nudged);
        b.and(&kept, &bits.like(-1 << dropped))
    }

    /// Converts between integers, giving the nearest one that `to` holds.
    pub fn saturate(&self, x: &Value, from_signed: bool, to: &Type, to_signed: bool) -> Value {
        let (b, mut x) = (&self.b, x.clone());
        let (from, (least, greatest)) = (limits(x.ty.bits(), from_signed), limits(to.bits(), to_signed));
        let is_wider = x.ty.bits() > 64;
        if least > from.0 || is_wider && from_signed {
            x = b.pick("sgt", &x, &Value::int(&x.ty, least));
        }
        if greatest < from.1 || is_wider {
            x = b.pick(if from_signed { "slt" } else { "ult" }, &x, &Value::int(&x.ty, greatest));
        }
        b.resize(&x, to, from_signed)
    }

    pub fn to_float(&self, x: &Value, signed: bool, to: &Type, mode: Option<FPRoundingMode>) -> Value {
        let b = &self.b;
        b.require(to.is_float() && (x.ty.is_float() || x.ty.is_int()));
        match mode {
            _ if x.ty.is_float() && x.ty.bits() <= to.bits() => b.resize(x, to, signed),
            None | Some(FPRoundingMode::RTE) if x.ty.is_float() => b.resize(x, to, signed),
            None | Some(FPRoundingMode::RTE) => b.cast(if signed { "sitofp" } else { "uitofp" }, x, to),
            Some(mode) => b.map([x], |[x]| {
                let word = if x.ty.is_int() && x.ty.bits() < 32 { b.resize(x, &I32, signed) } else { x.clone() };
                self.target.round_to(b, &word, signed, to.scalar(), mode)
            }),
        }
    }

    fn to_integer(&self, x: &Value, to: &Type, signed: bool, mode: Option<FPRoundingMode>, saturates: bool) -> Value {
        let (b, x) = (&self.b, self.at_least_float(x));
        b.require(to.is_int());
        let x = match mode {
            None | Some(FPRoundingMode::RTZ) => x,
            Some(FPRoundingMode::RTE) => b.intrinsic("rint", &[&x]),
            Some(FPRoundingMode::RTP) => b.intrinsic("ceil", &[&x]),
            Some(FPRoundingMode::RTN) => b.intrinsic("floor", &[&x]),
        };
        // A narrow integer is cut from a word, since its register would keep the upper bits of one that is out of range.
        let word = if to.bits() < 32 { to.of(I32) } else { to.clone() };
        let whole = b.resize(&b.cast(if signed { "fptosi" } else { "fptoui" }, &x, &word), to, signed);
        if !saturates {
            return whole;
        }
        let (least, greatest) = limits(to.bits(), signed);
        let whole = b.select(&b.is(&x, "oge", (greatest + 1) as f64), &Value::int(to, greatest), &whole);
        let whole = b.select(&b.is(&x, "ole", least as f64), &Value::int(to, least), &whole);
        b.select(&b.is(&x, "uno", 0), &Value::zero(to), &whole)
    }

    /// Widens a half.
    pub fn at_least_float(&self, x: &Value) -> Value {
        self.b.require(x.ty.is_float());
        if x.ty.bits() == 16 { self.b.resize(x, &x.ty.of(F32), true) } else { x.clone() }
    }
}
