//! OpenCL.std's integer instructions.

use spirv::OpenclStd100Op as Cl;

use super::Function;
use crate::ir::Value;
use crate::ir::types::{BOOL, I32, Type};

impl Function<'_> {
    /// `None` if the number of arguments is wrong.
    pub fn integer(&self, op: Cl, arguments: &[Value]) -> Option<Value> {
        use Cl::*;
        let b = &self.b;
        b.require(arguments.iter().all(|x| x.ty.is_int()));
        let signed = format!("{op:?}").starts_with("s_");
        let (less, greater, shift) = if signed { ("slt", "sgt", "ashr") } else { ("ult", "ugt", "lshr") };
        let halve = |x: &Value| b.binary(shift, x, &x.like(1));
        let widen = |x: &Value| self.widen(x, signed);
        Some(match (op, arguments) {
            (u_abs, [x]) => x.clone(),
            (s_abs, [x]) => b.pick("sgt", x, &b.negate(x)),
            (s_abs_diff | u_abs_diff, [x, y]) => b.select(&b.compare(greater, x, y), &b.sub(x, y), &b.sub(y, x)),
            (s_min | u_min, [x, y]) => b.pick(less, x, y),
            (s_max | u_max, [x, y]) => b.pick(greater, x, y),
            (s_clamp | u_clamp, [x, low, high]) => b.pick(less, &b.pick(greater, x, low), high),
            (s_hadd | u_hadd, [x, y]) => b.add(&b.and(x, y), &halve(&b.binary("xor", x, y))),
            (s_rhadd | u_rhadd, [x, y]) => b.sub(&b.or(x, y), &halve(&b.binary("xor", x, y))),
            (u_add_sat, [x, y]) => b.add(&b.pick("ult", x, &b.not(y)), y),
            (u_sub_sat, [x, y]) => b.sub(&b.pick("ugt", x, y), y),
            (s_add_sat, [x, y]) => self.saturate(&b.add(&widen(x), &widen(y)), true, &x.ty, true),
            (s_sub_sat, [x, y]) => self.saturate(&b.sub(&widen(x), &widen(y)), true, &x.ty, true),
            (s_mad_sat | u_mad_sat, [x, y, z]) => {
                self.saturate(&b.add(&b.mul(&widen(x), &widen(y)), &widen(z)), signed, &x.ty, signed)
            }
            (s_mul_hi | u_mul_hi, [x, y]) => self.multiply_high(x, y, signed),
            (s_mad_hi | u_mad_hi, [x, y, z]) => b.add(&self.multiply_high(x, y, signed), z),
            (s_mul24 | u_mul24, [x, y]) => b.mul(x, y),
            (s_mad24 | u_mad24, [x, y, z]) => b.add(&b.mul(x, y), z),
            (s_upsample | u_upsample, [high, low]) => self.join(high, low),
            (rotate, [x, by]) => self.funnel_shift(x, x, by, true),
            (clz, [x]) => self.count_zeros("ctlz", x),
            (ctz, [x]) => self.count_zeros("cttz", x),
            (popcount, [x]) => b.map([x], |x| b.intrinsic("ctpop", &x)),
            _ => return None,
        })
    }

    /// To twice the width.
    pub fn widen(&self, x: &Value, signed: bool) -> Value {
        self.b.resize(x, &x.ty.of(Type::Int(2 * x.ty.bits())), signed)
    }

    fn join(&self, high: &Value, low: &Value) -> Value {
        let wide = self.widen(high, false);
        self.b.or(&self.b.binary("shl", &wide, &wide.like(high.ty.bits())), &self.widen(low, false))
    }

    pub fn multiply_high(&self, x: &Value, y: &Value, signed: bool) -> Value {
        let (b, product) = (&self.b, self.b.mul(&self.widen(x, signed), &self.widen(y, signed)));
        b.resize(&b.binary("lshr", &product, &product.like(x.ty.bits())), &x.ty, false)
    }

    /// Shifts `high` and `low` as one number, and keeps the half that the bits move into.
    pub fn funnel_shift(&self, high: &Value, low: &Value, distance: &Value, left: bool) -> Value {
        let (b, width) = (&self.b, high.like(high.ty.bits()));
        let distance = b.binary("urem", distance, &width);
        let rest = b.sub(&width, &distance);
        let (up, down) = if left { (&distance, &rest) } else { (&rest, &distance) };
        let moved = b.or(&b.binary("shl", high, up), &b.binary("lshr", low, down));
        b.select(&b.is(&distance, "eq", 0), if left { high } else { low }, &moved)
    }

    /// `name` is `ctlz` or `cttz`. Zero gives the width.
    pub fn count_zeros(&self, name: &str, x: &Value) -> Value {
        let b = &self.b;
        b.map([x], |[x]| {
            let bits = x.ty.bits();
            if bits >= 32 {
                return b.intrinsic(name, &[x, &Value::zero(&BOOL)]);
            }
            let count = self.count_zeros(name, &b.resize(x, &I32, false));
            let count =
                if name == "ctlz" { b.sub(&count, &(32 - bits).into()) } else { b.pick("ult", &count, &bits.into()) };
            b.resize(&count, &x.ty, false)
        })
    }
}
