//! Eigenvalues of symmetric and Hermitian matrices.
//!
//! cuSOLVER's `syevd` can give wrong results with an `info` of zero. Release 12.0.4 does for many matrices of exactly low
//! rank, and for tiny ones. So its results are checked by their norms, and a matrix that fails goes to Jacobi's method, which
//! is slower. The values' norm hardly shows a small one's error, so vectors are computed even if the caller wants none.

use std::sync::OnceLock;

use cudarc::cublas::sys::cublasFillMode_t::CUBLAS_FILL_MODE_LOWER;

use super::Solver;
use crate::arguments::holds;
use crate::array::{Array, Element, matrices, vectors};
use crate::gpu::Gpu;
use crate::library::words;
use crate::work::{Workspace, judge};
use crate::{Arguments, Work};

/// As oneMKL's `job` and as a `cusolverEigMode_t`. Zero asks for values alone.
const VECTORS: u8 = 1;

/// cuSOLVER's `syevjInfo_t`, with its defaults. The handle's lock covers it.
#[derive(Default)]
pub struct JacobiSettings(OnceLock<usize>);

impl JacobiSettings {
    fn get(&self, solver: Solver) -> Option<usize> {
        self.0.get().copied().or_else(|| {
            let mut made = 0_usize;
            // SAFETY: this is the function's signature.
            unsafe { solver.handle.library.call("cusolverDnCreateSyevjInfo", words![&raw mut made]) }.ok()?;
            Some(*self.0.get_or_init(|| made))
        })
    }
}

/// The sums of squares that a decomposition must keep.
struct Squares {
    matrix: f64,
    values: f64,
    vectors: f64,
}

impl Squares {
    fn are_kept(&self, order: i64, real: Element) -> bool {
        let (epsilon, least) = match real {
            Element::F32 => (f32::EPSILON.into(), f32::MIN_POSITIVE.into()),
            _ => (f64::EPSILON, f64::MIN_POSITIVE),
        };
        let (order, tolerance) = (order as f64, 16.0 * (order as f64 + 2.0) * epsilon);
        // No method does better with a NaN. A sum that has overflowed or lost its digits shows nothing.
        self.matrix.is_nan()
            || self.matrix >= least / epsilon
                && (self.values / self.matrix - 1.0).abs() <= tolerance
                && (self.vectors - order).abs() <= tolerance
    }
}

pub fn syevd(arguments: &mut Arguments, gpu: &'static Gpu) -> Option<Work> {
    let (job, triangle, n) = (arguments.flag(), arguments.triangle()?, arguments.size()?);
    let (a, values) = (arguments.matrix()?, arguments.list()?);
    let (real, is_complex) = (a.element.real(), a.element.is_complex());
    let parts = (n * n) << u8::from(is_complex);
    if job > VECTORS || !holds(a, n, n) || (values.start == 0 && n > 0) || parts > i32::MAX.into() {
        return None;
    }
    if n == 0 {
        return Some(Work::nothing());
    }
    let [usual, jacobi] = if is_complex { ["heevd", "heevj"] } else { ["syevd", "syevj"] };
    let (usual, jacobi) = (Solver::new(gpu, a.element, usual)?, Solver::new(gpu, a.element, jacobi)?);
    let lower = if triangle == CUBLAS_FILL_MODE_LOWER { a } else { a.transposed() };
    if let work @ Some(_) = super::jacobi::eigenvalues(lower, n, values, (a, if job == VECTORS { n } else { 0 })) {
        return work;
    }
    let (blas, settings) = (gpu.blas()?, gpu.jacobi_settings.get(jacobi)?);
    let problem = *words![VECTORS, triangle, n, a.start, n, values.start];
    let length = usual.scratch_length(&problem, &[])?.max(jacobi.scratch_length(&problem, &[settings])?);

    let (mut workspace, shape) = (Workspace::default(), matrices(n, n, 1));
    let (matrix, scratch) = (workspace.array(a.element, shape), workspace.list(a.element, length.into()));
    // The three sums and `info`, each at the start of a word, so that one copy reads them.
    let report = workspace.list(Element::I64, 4);
    let work = workspace.work(move |stream| {
        let add_squares = |list: Array, length, word| {
            stream.add_squares(blas, Array { element: real, ..list }, length, report.offset(word))
        };
        let info = report.offset(3);
        let call = words![
            VECTORS,
            triangle,
            n,
            stream.at(matrix),
            n,
            values.start,
            stream.at(scratch),
            length,
            stream.at(info)
        ];
        let fetch = || {
            // The mirror image is there for the sum alone.
            [matrix.transposed(), matrix]
                .into_iter()
                .try_for_each(|to| stream.copy_triangle(to, a, shape, triangle))?;
            // LAPACK ignores the diagonal's imaginary parts, and so must the sum.
            let diagonal = Array { strides: [n + 1, 0, 0, 0], ..matrix };
            let real_parts = Array::at(a.start, real, [2 * (a.leading() + 1), 0, 0, 0]);
            if is_complex { stream.copy(diagonal, real_parts, vectors(n, 1)) } else { Ok(()) }
        };
        fetch()?;
        add_squares(matrix, parts, 0)?;
        usual.call(stream, call)?;
        add_squares(values, n, 1)?;
        add_squares(matrix, parts, 2)?;

        let words = stream.read::<u64>(report, 4)?;
        let sum = |at: usize| {
            if real == Element::F32 { f32::from_bits(words[at] as u32).into() } else { f64::from_bits(words[at]) }
        };
        if (Squares { matrix: sum(0), values: sum(1), vectors: sum(2) }).are_kept(n, real) {
            judge(vec![words[3] as i32])?;
        } else {
            fetch()?;
            jacobi.call(stream, &[&call[..], &[settings]].concat())?;
            stream.check(info, 1)?;
        }
        // With no vectors to write, LAPACK leaves the other triangle alone.
        if job == VECTORS { stream.copy(a, matrix, shape) } else { Ok(()) }
    });
    Some(work.that_can_fail())
}

#[cfg(test)]
mod tests {
    use super::{Element, Squares};

    #[test]
    fn rounding_passes_and_a_lost_norm_or_a_sum_that_shows_nothing_does_not() {
        let are_kept = |matrix, values, vectors| Squares { matrix, values, vectors }.are_kept(25, Element::F32);
        assert!(are_kept(625.0, 625.001, 25.00001));
        assert!(are_kept(f64::NAN, 0.0, 25.0));
        assert!(!are_kept(625.0, 625.0, 24.999));
        assert!(!are_kept(625.0, 624.0, 25.0));
        assert!(!are_kept(625.0, f64::NAN, 25.0));
        assert!(!are_kept(1e-35, 1e-35, 25.0));
        assert!(!are_kept(f64::INFINITY, f64::INFINITY, 25.0));
    }
}
