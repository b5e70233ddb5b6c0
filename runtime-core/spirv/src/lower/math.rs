//! OpenCL.std's math instructions.
//!
//! Most are the target's library function of the same name, whose error is within OpenCL's limit. Those that are one
//! hardware instruction avoid the library, so that they work where it is not installed.

use std::f64::consts::{LN_2, LOG2_10, LOG2_E, LOG10_2, PI};

use spirv::OpenclStd100Op as Cl;

use super::Function;
use super::arithmetic::sign_bit;
use crate::ir::Value;
use crate::ir::types::{F32, F64, I32, I64, Type};
use crate::target::{Combine, Target};

impl Function<'_> {
    /// Applies a scalar operation to each element, with halves widened to float and the result narrowed again.
    pub fn in_float<const N: usize>(&self, inputs: [&Value; N], scalar: impl Fn([&Value; N]) -> Value) -> Value {
        self.in_width(32, inputs, scalar)
    }

    fn in_width<const N: usize>(&self, bits: u32, inputs: [&Value; N], scalar: impl Fn([&Value; N]) -> Value) -> Value {
        let b = &self.b;
        b.require(inputs[0].ty.is_float() && inputs.iter().all(|x| x.ty == inputs[0].ty || x.ty.is_int()));
        b.map(inputs, |inputs| {
            let wide = Type::Float(bits.max(inputs[0].ty.bits()));
            let widen = |x: &Value| if x.ty.is_float() { b.resize(x, &wide, true) } else { x.clone() };
            let result = scalar(inputs.map(widen).each_ref());
            if result.ty.is_float() { b.resize(&result, &inputs[0].ty, true) } else { result }
        })
    }

    pub fn library<const N: usize>(&self, name: &str, inputs: [&Value; N]) -> Value {
        self.in_float(inputs, |inputs| self.target.math(&self.b, name, &inputs[0].ty, &inputs))
    }

    /// Applies `ceil`, `floor`, `trunc`, `rint` or `sqrt`.
    pub fn exact(&self, name: &str, x: &Value) -> Value {
        self.in_float([x], |x| self.b.intrinsic(name, &x))
    }

    /// `None` if the number of arguments is wrong.
    pub fn math(&self, op: Cl, arguments: &[Value], result: &Type) -> Option<Value> {
        use Cl::*;
        let (b, name) = (&self.b, format!("{op:?}"));
        let name = name.as_str();
        if op >= half_cos {
            return self.relaxed(name, arguments);
        }
        if let Some(rough) = self.fast_math_function(op, arguments) {
            return Some(rough);
        }
        // Functions that are built from others are worked in double, which keeps float well within its limit.
        let over_pi = |angle: Value| b.divide(&angle, &angle.like(PI));
        Some(match (op, arguments) {
            (ceil | floor | trunc | rint | sqrt, [x]) => self.exact(name, x),
            (fabs, [x]) => self.magnitude(x),
            (copysign, [x, y]) => self.copy_sign(x, y),
            (fmin, [x, y]) => self.combine(Combine::Min, x, y),
            (fmax, [x, y]) => self.combine(Combine::Max, x, y),
            (fma | mad, [x, y, z]) => self.fused([x, y, z]),
            (rsqrt, [x]) => self.in_float([x], |[x]| self.rough().approximate(b, name, x)),
            (fdim, [x, y]) => b.select(&b.compare("ole", x, y), &x.like(0), &b.sub(x, y)),
            (round, [x]) => {
                let whole = self.exact("trunc", x);
                let is_far = b.is(&self.magnitude(&b.sub(x, &whole)), "oge", 0.5);
                b.select(&is_far, &b.add(&whole, &self.copy_sign(&x.like(1), x)), &whole)
            }
            (maxmag | minmag, [x, y]) => {
                let (wins, tie) = if op == maxmag { ("ogt", Combine::Max) } else { ("olt", Combine::Min) };
                let (size_x, size_y) = (self.magnitude(x), self.magnitude(y));
                let unless_x = b.select(&b.compare(wins, &size_y, &size_x), y, &self.combine(tie, x, y));
                b.select(&b.compare(wins, &size_x, &size_y), x, &unless_x)
            }
            (nan, [_]) => Value::float(result, f64::NAN),
            (nextafter, [x, y]) => self.next_after(x, y),
            (ilogb, [x]) => self.in_float([x], |x| self.target.math(b, name, &I32, &x)),
            (acospi | asinpi | atanpi, [x]) => self.in_width(64, [x], |x| over_pi(self.library(&name[..4], x))),
            (atan2pi, [y, x]) => self.in_width(64, [y, x], |yx| over_pi(self.library("atan2", yx))),
            (tanpi, [x]) => self.in_width(64, [x], |x| {
                // The cosine's zeros must all be positive, for the poles to have OpenCL's signs.
                let cosine = self.library("cospi", x);
                b.divide(&self.library("sinpi", x), &b.select(&b.is(&cosine, "oeq", 0), &cosine.like(0), &cosine))
            }),
            (pown, [x, n]) => self.in_float([x, n], |[x, n]| self.whole_power(x, n)),
            (powr, [x, y]) => self.power_of_positive(x, y),
            (rootn, [x, n]) => self.in_width(64, [x, n], |[x, n]| self.root(x, n)),
            (ldexp, [x, n]) => self.library(name, [x, &b.resize(n, &n.ty.of(I32), true)]),
            (atan2 | fmod | hypot | pow | remainder, [x, y]) => self.library(name, [x, y]),
            (fract | frexp | lgamma_r | modf | remquo | sincos, [inputs @ .., pointer]) => {
                let (first, second) = self.two_results(op, inputs)?;
                b.store(&second, pointer);
                first
            }
            (
                acos | acosh | asin | asinh | atan | atanh | cbrt | cos | cosh | cospi | erf | erfc | exp | exp2
                | exp10 | expm1 | lgamma | log | log2 | log10 | log1p | logb | sin | sinh | sinpi | tan | tanh | tgamma,
                [x],
            ) => self.library(name, [x]),
            _ => return None,
        })
    }

    /// The result, and what is stored through the last operand.
    fn two_results(&self, op: Cl, inputs: &[Value]) -> Option<(Value, Value)> {
        let b = &self.b;
        let is_infinite = |x: &Value| b.is(&self.magnitude(x), "oeq", f64::INFINITY);
        Some(match (op, inputs) {
            (Cl::sincos, [x]) => (self.library("sin", [x]), self.library("cos", [x])),
            (Cl::modf, [x]) => {
                let whole = self.exact("trunc", x);
                (self.copy_sign(&b.select(&is_infinite(x), &x.like(0), &b.sub(x, &whole)), x), whole)
            }
            (Cl::fract, [x]) => {
                let (whole, one) = (self.exact("floor", x), b.to_bits(&x.like(1)));
                let rest = b.pick("ult", &b.sub(x, &whole), &b.reinterpret(&b.sub(&one, &one.like(1)), &x.ty));
                (b.select(&b.or(&is_infinite(x), &b.is(x, "oeq", 0)), &self.copy_sign(&x.like(0), x), &rest), whole)
            }
            (Cl::frexp, [x]) => {
                let slot = b.allocate(&I32, 4);
                let fraction = |x: &Value| self.target.math(b, "frexp", &x.ty, &[x, &slot]);
                let exponent = |[x]: [&Value; 1]| {
                    fraction(x);
                    b.load(&I32, &slot)
                };
                (self.in_float([x], |[x]| fraction(x)), self.in_float([x], exponent))
            }
            (Cl::lgamma_r, [x]) => {
                let (whole, int) = (self.exact("floor", x), |number| Value::int(&x.ty.of(I32), number));
                let half = b.mul(&whole, &x.like(0.5));
                let is_negative = b.and(&b.is(x, "olt", 0), &b.compare("one", &half, &self.exact("floor", &half)));
                let is_pole = b.and(&b.is(x, "ole", 0), &b.compare("oeq", x, &whole));
                (self.library("lgamma", [x]), b.select(&is_pole, &int(0), &b.select(&is_negative, &int(-1), &int(1))))
            }
            // OpenCL wants seven bits of the quotient, where C libraries give three.
            (Cl::remquo, [x, y]) => {
                let quotient = |[x, y]: [&Value; 2]| {
                    let divisor = self.magnitude(y);
                    let reduced = self.library("fmod", [&self.magnitude(x), &b.mul(&divisor, &x.like(128))]);
                    let rest = self.library("remainder", [&reduced, &divisor]);
                    let whole = self.exact("rint", &b.sub(&b.divide(&reduced, &divisor), &b.divide(&rest, &divisor)));
                    let whole = b.select(&b.is(&whole, "uno", 0), &x.like(0), &whole);
                    let bits = b.and(&b.cast("fptosi", &whole, &I32), &127_u32.into());
                    b.select(&b.binary("xor", &self.is_negative(x), &self.is_negative(y)), &b.negate(&bits), &bits)
                };
                (self.library("remainder", [x, y]), self.in_float([x, y], quotient))
            }
            _ => return None,
        })
    }

    fn next_after(&self, x: &Value, y: &Value) -> Value {
        let (b, bits) = (&self.b, self.b.to_bits(x));
        let outward = b.binary("xor", &b.compare("olt", x, y), &self.is_negative(x));
        let stepped = b.reinterpret(&b.add(&bits, &b.select(&outward, &bits.like(1), &bits.like(-1))), &x.ty);
        let least = self.copy_sign(&b.reinterpret(&bits.like(1), &x.ty), y);
        let next = b.select(&b.compare("oeq", x, y), y, &b.select(&b.is(x, "oeq", 0), &least, &stepped));
        b.select(&b.compare("uno", x, y), &b.add(x, y), &next)
    }

    /// `pown` of a float or a double. Only an exponent that a float does not hold needs the slower type.
    fn whole_power(&self, x: &Value, n: &Value) -> Value {
        let b = &self.b;
        let in_type = |ty: &Type| {
            let power = self.library("pow", [&b.resize(x, ty, true), &b.cast("sitofp", n, ty)]);
            b.resize(&power, &x.ty, true)
        };
        if x.ty == F64 {
            return in_type(&F64);
        }
        let n_is_exact = b.is(&b.add(&b.resize(n, &I64, true), &(1_u64 << 24).into()), "ule", 1 << 25);
        b.choose(&n_is_exact, || in_type(&F32), || in_type(&F64))
    }

    /// `powr`, which is NaN wherever `exp(y * log(x))` is.
    fn power_of_positive(&self, x: &Value, y: &Value) -> Value {
        let b = &self.b;
        let is_extreme = b.or(&b.is(x, "oeq", 0), &b.is(x, "oeq", f64::INFINITY));
        let is_zero_times_infinity = b.or(
            &b.and(&is_extreme, &b.is(y, "oeq", 0)),
            &b.and(&b.is(x, "oeq", 1), &b.is(&self.magnitude(y), "oeq", f64::INFINITY)),
        );
        let is_undefined = b.or(&is_zero_times_infinity, &b.or(&b.is(x, "ult", 0), &b.is(y, "uno", 0)));
        b.select(&is_undefined, &x.like(f64::NAN), &self.library("pow", [&self.magnitude(x), y]))
    }

    /// `rootn` of a double. The rounding of `1 / n` would cost hundreds of ulp, so its effect is added back.
    fn root(&self, x: &Value, n: &Value) -> Value {
        let (b, size) = (&self.b, self.magnitude(x));
        let degree = b.cast("sitofp", n, &F64);
        let exponent = b.divide(&x.like(1), &degree);
        let rough = self.library("pow", [&size, &exponent]);
        let lost = b.divide(&b.intrinsic("fma", &[&b.negate(&exponent), &degree, &x.like(1)]), &degree);
        let refined = b.intrinsic("fma", &[&rough, &b.mul(&lost, &self.library("log", [&size])), &rough]);
        let root = b.select(&self.is_finite(&refined), &refined, &rough);
        let is_odd = b.is(&b.and(n, &n.like(1)), "ne", 0);
        let is_undefined = b.or(&b.is(n, "eq", 0), &b.and(&b.not(&is_odd), &b.is(x, "olt", 0)));
        b.select(&is_undefined, &x.like(f64::NAN), &b.select(&is_odd, &self.copy_sign(&root, x), &root))
    }

    pub fn is_fast_math(&self) -> bool {
        self.module.is_fast_math() || self.kernel.options.floats.relaxed
    }

    /// The target for approximations. Under fast math they take denormals for zero, which halves their length.
    pub fn rough(&self) -> &dyn Target {
        if self.is_fast_math() { self.kernel.flushing_target } else { self.target }
    }

    /// Under fast math, the `native_` form of a function of floats whose range that keeps.
    fn fast_math_function(&self, op: Cl, arguments: &[Value]) -> Option<Value> {
        use Cl::*;
        let b = &self.b;
        match (op, arguments) {
            _ if !self.is_fast_math() || *arguments.first()?.ty.scalar() != F32 => None,
            (exp | exp2 | exp10 | log | log2 | log10 | sqrt | powr, _) => {
                self.relaxed(&format!("native_{op:?}"), arguments)
            }
            (pow | pown, [x, y]) if x.ty.lanes() == y.ty.lanes() => {
                let (y, is_odd) = match y.ty.is_int() {
                    true => (b.cast("sitofp", y, &y.ty.of(F32)), b.is(&b.and(y, &y.like(1)), "ne", 0)),
                    false => {
                        let half = b.mul(y, &y.like(0.5));
                        (y.clone(), b.compare("one", &half, &self.exact("trunc", &half)))
                    }
                };
                // The floor under the logarithm makes any power of zero right.
                let logarithm = self.relaxed("native_log2", &[self.magnitude(x)])?;
                let logarithm = self.combine(Combine::Max, &logarithm, &x.like(f32::MIN));
                let size = self.relaxed("native_exp2", &[b.mul(&y, &logarithm)])?;
                let negation = b.and(&b.to_bits(x), &b.select(&is_odd, &sign_bit(&x.ty), &b.to_bits(&x.like(0))));
                Some(b.reinterpret(&b.binary("xor", &b.to_bits(&size), &negation), &x.ty))
            }
            _ => None,
        }
    }

    /// The `half_` and `native_` forms, which may be inexact.
    fn relaxed(&self, name: &str, arguments: &[Value]) -> Option<Value> {
        let (b, (family, name)) = (&self.b, name.split_once('_')?);
        // The hardware's sine is too rough near a multiple of pi for `half_sin`.
        let is_precise =
            arguments.first()?.ty.bits() == 64 || family == "half" && matches!(name, "sin" | "cos" | "tan");
        let fast = |name, x: &Value| self.rough().approximate(b, name, x);
        let scaled = |x: &Value, factor: f64| b.mul(x, &x.like(factor));
        Some(match (name, arguments) {
            ("divide", [x, y]) if is_precise => b.divide(x, y),
            ("recip", [x]) if is_precise => b.divide(&x.like(1), x),
            ("sqrt", [x]) if is_precise => self.exact(name, x),
            ("powr", [x, y]) if is_precise || family == "half" => self.power_of_positive(x, y),
            (_, [x]) if is_precise && name != "rsqrt" => self.library(name, [x]),
            // Near 1 the hardware's logarithm has a small absolute error, which is a large relative one.
            ("log" | "log2" | "log10", [x]) if family == "half" => self.library(name, [x]),
            ("divide", [x, y]) => self.in_float([x, y], |[x, y]| self.rough().fast_divide(b, x, y, family == "half")),
            ("powr", [x, y]) => self.in_float([x, y], |[x, y]| fast("exp2", &b.mul(y, &fast("log2", x)))),
            ("divide" | "powr", _) => return None,
            (_, [x]) => self.in_float([x], |[x]| match name {
                "exp" => fast("exp2", &scaled(x, LOG2_E)),
                "exp10" => fast("exp2", &scaled(x, LOG2_10)),
                "log" => scaled(&fast("log2", x), LN_2),
                "log10" => scaled(&fast("log2", x), LOG10_2),
                "tan" => self.rough().fast_divide(b, &fast("sin", x), &fast("cos", x), false),
                _ => fast(name, x),
            }),
            _ => return None,
        })
    }
}
