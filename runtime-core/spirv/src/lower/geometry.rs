//! OpenCL.std's common and geometric instructions.

use std::f64::consts::PI;

use spirv::OpenclStd100Op as Cl;

use super::Function;
use crate::ir::Value;
use crate::target::Combine;

impl Function<'_> {
    /// `None` if the number of arguments is wrong.
    pub fn geometry(&self, op: Cl, arguments: &[Value]) -> Option<Value> {
        use Cl::*;
        let b = &self.b;
        b.require(arguments.iter().all(|x| x.ty.is_float()));
        let clamp = |x: &Value, low: &Value, high: &Value| {
            self.combine(Combine::Min, &self.combine(Combine::Max, x, low), high)
        };
        let times = |x: &Value, factor: f64| self.in_float([x], |[x]| b.mul(x, &x.like(factor)));
        Some(match (op, arguments) {
            (fclamp, [x, low, high]) => clamp(x, low, high),
            (fmin_common, [x, y]) => self.combine(Combine::Min, x, y),
            (fmax_common, [x, y]) => self.combine(Combine::Max, x, y),
            (degrees, [x]) => times(x, 180.0 / PI),
            (radians, [x]) => times(x, PI / 180.0),
            (mix, [x, y, share]) => b.map([x, y, share], |[x, y, share]| b.add(x, &b.mul(&b.sub(y, x), share))),
            (step, [edge, x]) => {
                b.map([edge, x], |[edge, x]| b.select(&b.compare("olt", x, edge), &x.like(0), &x.like(1)))
            }
            (smoothstep, [low, high, x]) => b.map([low, high, x], |[low, high, x]| {
                let t = clamp(&b.divide(&b.sub(x, low), &b.sub(high, low)), &x.like(0), &x.like(1));
                b.mul(&b.mul(&t, &t), &b.sub(&x.like(3), &b.add(&t, &t)))
            }),
            (sign, [x]) => {
                let unit = b.select(&b.is(x, "oeq", 0), x, &self.copy_sign(&x.like(1), x));
                b.select(&b.is(x, "uno", 0), &x.like(0), &unit)
            }
            (cross, [x, y]) => {
                let product = |i: u32, j: u32| b.mul(&b.extract(x, i % 3), &b.extract(y, j % 3));
                let component = |axis: u32| b.sub(&product(axis + 1, axis + 2), &product(axis + 2, axis + 1));
                (0..3).fold(Value::zero(&x.ty), |whole, axis| b.insert(&whole, axis, &component(axis)))
            }
            (length, [x]) => self.length(x),
            (distance, [x, y]) => self.length(&b.sub(x, y)),
            (fast_length, [x]) => self.exact("sqrt", &self.dot(x, x)),
            (fast_distance, [x, y]) => self.geometry(fast_length, &[b.sub(x, y)])?,
            (fast_normalize, [x]) => {
                let square = self.dot(x, x);
                let factor = self.in_float([&square], |[square]| self.target.approximate(b, "rsqrt", square));
                b.select(&b.is(&square, "oeq", 0), x, &b.map([x, &factor], |[x, factor]| b.mul(x, factor)))
            }
            (normalize, [x]) => {
                // Beside an infinity, every finite element counts as zero.
                let is_infinite = b.is(&self.magnitude(x), "oeq", f64::INFINITY);
                let directions = b.select(&is_infinite, &self.copy_sign(&x.like(1), x), &b.mul(x, &x.like(0)));
                let (scaled, _) = self.rescaled(&b.select(&self.fold(&is_infinite, |x, y| b.or(x, y)), &directions, x));
                let size = self.exact("sqrt", &self.dot(&scaled, &scaled));
                let unit = b.map([&scaled, &size], |[x, size]| b.divide(x, size));
                b.select(&b.is(&size, "oeq", 0), x, &b.resize(&unit, &x.ty, true))
            }
            _ => return None,
        })
    }

    fn length(&self, x: &Value) -> Value {
        let (scaled, factor) = self.rescaled(x);
        self.b.resize(&self.b.divide(&self.exact("sqrt", &self.dot(&scaled, &scaled)), &factor), x.ty.scalar(), true)
    }

    /// `x` times a power of two that keeps its squares from overflowing or vanishing, and that factor.
    fn rescaled(&self, x: &Value) -> (Value, Value) {
        let (b, x) = (&self.b, self.at_least_float(x));
        let (safe, shift) = if x.ty.bits() == 64 { (400, 600) } else { (40, 90) };
        let largest = self.fold(&self.magnitude(&x), |x, y| self.combine(Combine::Max, x, y));
        let power = |exponent: i32| largest.like(2_f64.powi(exponent));
        let unless_huge = b.select(&b.compare("olt", &largest, &power(-safe)), &power(shift), &power(0));
        let factor = b.select(&b.compare("ogt", &largest, &power(safe)), &power(-shift), &unless_huge);
        (b.map([&x, &factor], |[x, factor]| b.mul(x, factor)), factor)
    }
}
