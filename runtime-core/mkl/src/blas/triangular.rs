//! Routines on one triangle of a matrix.

use cudarc::cublas::sys::cublasDiagType_t::{self, *};
use cudarc::cublas::sys::cublasFillMode_t::{self, *};
use cudarc::cublas::sys::cublasOperation_t::{self, *};
use cudarc::cublas::sys::cublasSideMode_t::{self, *};

use super::groups::{List, Operand, groups};
use super::stored;
use crate::arguments::{Scalar, holds, holds_each, operation, triangle};
use crate::array::{Array, Element};
use crate::gpu::{Gpu, Handle};
use crate::library::words;
use crate::work::{Outcome, Stream, Workspace};
use crate::{Arguments, Work};

fn opposite(triangle: cublasFillMode_t) -> cublasFillMode_t {
    if triangle == CUBLAS_FILL_MODE_UPPER { CUBLAS_FILL_MODE_LOWER } else { CUBLAS_FILL_MODE_UPPER }
}

pub fn syrk(arguments: &mut Arguments, gpu: &'static Gpu) -> Option<Work> {
    let (triangle, operation, n, k) =
        (arguments.triangle()?, arguments.operation()?, arguments.size()?, arguments.size()?);
    let (alpha, a, beta, c) = (arguments.scalar()?, arguments.matrix()?, arguments.scalar()?, arguments.matrix()?);
    let is_row_major = arguments.signature.is_row_major();
    let triangle = if is_row_major { opposite(triangle) } else { triangle };
    let is_allowed = operation != CUBLAS_OP_C || !a.element.is_complex();
    let operation = if (operation == CUBLAS_OP_N) == is_row_major { CUBLAS_OP_T } else { CUBLAS_OP_N };
    let (rows, columns) = stored(operation, n, k);
    let blas = gpu.blas().filter(|_| is_allowed && holds(a, rows, columns) && holds(c, n, n))?;
    Some(Work::new(move |stream| {
        let [alpha, beta] = [alpha, beta].map(|factor| factor.encode(c.element));
        let arguments = words![
            triangle,
            operation,
            n,
            k,
            &raw const alpha,
            a.start,
            a.leading(),
            &raw const beta,
            c.start,
            c.leading()
        ];
        stream.call(blas, &format!("{}syrk_v2", c.element.letter()), arguments)
    }))
}

/// `b = alpha * inverse(op(a)) * b`, or the same from the right.
#[derive(Clone, Copy)]
struct Solve {
    side: cublasSideMode_t,
    triangle: cublasFillMode_t,
    operation: cublasOperation_t,
    diagonal: cublasDiagType_t,
    m: i64,
    n: i64,
    alpha: Scalar,
    a: Array,
    b: Array,
    count: i64,
}

impl Solve {
    /// In column-major terms, if it is a valid one.
    fn new(
        [side, part, transposition, diagonal]: [u8; 4],
        [m, n, count]: [i64; 3],
        (alpha, a, b): (Scalar, Array, Array),
        is_row_major: bool,
    ) -> Option<Self> {
        let side = *[CUBLAS_SIDE_LEFT, CUBLAS_SIDE_RIGHT].get(usize::from(side ^ u8::from(is_row_major)))?;
        let diagonal = *[CUBLAS_DIAG_NON_UNIT, CUBLAS_DIAG_UNIT].get(usize::from(diagonal))?;
        let (part, operation) = (triangle(part)?, operation(transposition)?);
        let (triangle, m, n) = if is_row_major { (opposite(part), n, m) } else { (part, m, n) };
        let order = if side == CUBLAS_SIDE_LEFT { m } else { n };
        (holds(a, order, order * count) && holds(b, m, n * count)).then_some(Self {
            side,
            triangle,
            operation,
            diagonal,
            m,
            n,
            alpha,
            a,
            b,
            count,
        })
    }

    /// The two addresses are of matrices or of tables, as the function takes them.
    fn issue(&self, stream: &Stream, blas: &Handle, name: &str, [a, b]: [usize; 2]) -> Outcome {
        let Self { side, triangle, operation, diagonal, m, n, count, .. } = *self;
        if m == 0 || n == 0 || count == 0 {
            return Ok(());
        }
        let (alpha, lda, ldb) = (self.alpha.encode(self.b.element), self.a.leading(), self.b.leading());
        let arguments = words![side, triangle, operation, diagonal, m, n, &raw const alpha, a, lda, b, ldb, count];
        stream.call(blas, &[self.b.element.letter(), name].concat(), arguments)
    }
}

pub fn trsm(arguments: &mut Arguments, gpu: &'static Gpu) -> Option<Work> {
    let (flags, m, n) = (std::array::from_fn(|_| arguments.flag()), arguments.size()?, arguments.size()?);
    let operands = (arguments.scalar()?, arguments.matrix()?, arguments.matrix()?);
    let solve = Solve::new(flags, [m, n, arguments.count()?], operands, arguments.signature.is_row_major())?;
    let Solve { m, n, a, b, count, .. } = solve;
    let blas = gpu.blas().filter(|_| holds_each(b, m, n, count))?;
    if count == 1 {
        return Some(Work::new(move |stream| solve.issue(stream, blas, "trsm_v2", [a.start, b.start])));
    }
    let mut workspace = Workspace::default();
    let tables = [(); 2].map(|()| workspace.list(Element::I64, count));
    Some(workspace.work(move |stream| {
        let tables = [stream.tabulate(tables[0], a, count)?, stream.tabulate(tables[1], b, count)?];
        solve.issue(stream, blas, "trsmBatched", tables)
    }))
}

pub fn trsm_groups(arguments: &mut Arguments, gpu: &'static Gpu) -> Option<Work> {
    let mut list = || List::next(arguments, gpu);
    let (flags, m, n, alpha) = ([list()?, list()?, list()?, list()?], list()?, list()?, list()?);
    let (a, b) = (Operand::next(arguments, gpu)?, Operand::next(arguments, gpu)?);
    let solves = groups(arguments, gpu)?.into_iter().map(|group| {
        let sizes = [m.size(group.index)?, n.size(group.index)?, group.count];
        let operands = (alpha.scalar(group.index)?, a.of(group)?, b.of(group)?);
        Solve::new(flags.map(|flags| flags.flag(group.index)), sizes, operands, arguments.signature.is_row_major())
    });
    let solves: Vec<_> = solves.collect::<Option<_>>()?;
    let blas = gpu.blas()?;
    Some(Work::new(move |stream| {
        solves.iter().try_for_each(|solve| solve.issue(stream, blas, "trsmBatched", [solve.a.start, solve.b.start]))
    }))
}
