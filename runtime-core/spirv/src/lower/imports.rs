//! Functions that are known by name: LLVM intrinsics, which DPC++ leaves as imports with no body, and `assert`.

use spirv::OpenclStd100Op as Cl;

use super::Function;
use crate::error::{Result, malformed};
use crate::ir::types::{BOOL, I8, I32, I64, Type};
use crate::ir::{Access, Value};

/// The intrinsics that are an OpenCL.std integer instruction by another name.
#[rustfmt::skip]
const INTEGER: [(&str, Cl, usize); 12] = [
    ("usub.sat", Cl::u_sub_sat, 2), ("uadd.sat", Cl::u_add_sat, 2), ("ssub.sat", Cl::s_sub_sat, 2),
    ("sadd.sat", Cl::s_add_sat, 2), ("smin", Cl::s_min, 2), ("smax", Cl::s_max, 2), ("umin", Cl::u_min, 2),
    ("umax", Cl::u_max, 2), ("abs", Cl::s_abs, 1), ("ctlz", Cl::clz, 1), ("cttz", Cl::ctz, 1), ("ctpop", Cl::popcount, 1),
];

impl Function<'_> {
    /// `None` if the function is an ordinary one.
    pub fn provided(&self, name: &str, arguments: &[Value], result: &Type) -> Result<Option<Value>> {
        let (b, done) = (&self.b, Value::undefined(result));
        // The module's own body only leaves a note for a host that polls for it.
        if let ("__assert_fail" | "__devicelib_assert_fail", [text, file, line, function, ..]) = (name, arguments) {
            b.require([text, file, function].iter().all(|x| x.ty == Type::Pointer));
            self.target.fail_assertion(b, [text, file, &b.resize(line, &I32, false), function]);
            return Ok(Some(done));
        }
        let Some(name) = name.strip_prefix("llvm.") else { return Ok(None) };
        // What follows the name spells the types: `usub.sat.i32`.
        let words: Vec<_> = name.split('.').take_while(|word| !word.contains(|c: char| c.is_ascii_digit())).collect();
        let name = words.join(".");
        if let Some(&(_, op, count)) = INTEGER.iter().find(|(known, ..)| *known == name) {
            return Ok(arguments.get(..count).and_then(|arguments| self.integer(op, arguments)));
        }
        Ok(Some(match (name.as_str(), arguments) {
            ("assume" | "donothing" | "experimental.noalias.scope.decl", _) => done,
            ("fshl" | "fshr", [high, low, distance]) => self.funnel_shift(high, low, distance, name == "fshl"),
            ("bswap", [x]) => b.map([x], |[x]| {
                let bytes = I8.vector(x.ty.bits() / 8);
                let reversed: Vec<_> = b.elements(&b.reinterpret(x, &bytes)).into_iter().rev().collect();
                b.reinterpret(&b.compose(&bytes, &reversed), &x.ty)
            }),
            ("scmp" | "ucmp", [x, y]) => {
                let holds = |relation| b.resize(&b.compare(&format!("{}{relation}", &name[..1]), x, y), result, false);
                b.sub(&holds("gt"), &holds("lt"))
            }
            ("memcpy" | "memmove", [to, from, bytes, ..]) => {
                let access = Access::natural(&I8);
                b.copy(name == "memmove", (to, access), (from, access), bytes);
                done
            }
            ("memset", [to, byte, bytes, ..]) => {
                let (zero, one) = (0_u64.into(), 1_u64.into());
                b.count(&zero, &b.resize(bytes, &I64, false), &one, |index| {
                    b.store(byte, &b.step(to, &I8, index, true))
                });
                done
            }
            ("is.fpclass", [x, classes]) => self.is_in_class(
                x,
                classes.as_integer().ok_or_else(|| malformed("the classes are not a constant"))? as u32,
            ),
            (_, [x, y])
                if name.ends_with(".with.overflow") && matches!(name.get(1..4), Some("add" | "sub" | "mul")) =>
            {
                let signed = name.starts_with('s');
                let exact = b.binary(&name[1..4], &self.widen(x, signed), &self.widen(y, signed));
                let kept = b.resize(&exact, &x.ty, signed);
                let overflows = b.compare("ne", &exact, &self.widen(&kept, signed));
                b.compose(result, &[kept, overflows])
            }
            _ => return Ok(None),
        }))
    }

    /// The bits of `classes` are: signalling NaN, quiet NaN, then from minus infinity up to plus infinity.
    fn is_in_class(&self, x: &Value, classes: u32) -> Value {
        let b = &self.b;
        let (is_nan, is_zero, is_small) = (b.is(x, "uno", 0), b.is(x, "oeq", 0), self.is_below_normal(x));
        let by_size = [
            b.is(&self.magnitude(x), "oeq", f64::INFINITY),
            b.and(&self.is_finite(x), &b.not(&is_small)),
            b.and(&is_small, &b.not(&is_zero)),
            is_zero,
        ];
        // A default NaN has just the exponent and the quiet bit set.
        let (quiet, is_negative) = (b.to_bits(&x.like(f64::NAN)), self.is_negative(x));
        let is_quiet = b.compare("eq", &b.and(&b.to_bits(x), &quiet), &quiet);
        let tests = [b.and(&is_nan, &b.not(&is_quiet)), is_quiet]
            .into_iter()
            .chain(by_size.iter().map(|size| b.and(size, &is_negative)))
            .chain(by_size.iter().rev().map(|size| b.and(size, &b.not(&is_negative))));
        let wanted = tests.enumerate().filter(|(bit, _)| classes >> bit & 1 == 1);
        wanted.fold(Value::zero(&x.ty.of(BOOL)), |any, (_, test)| b.or(&any, &test))
    }
}
