//! Routines on vectors.

use cudarc::cublas::sys::cublasOperation_t::*;
use cudarc::cublas::sys::cublasPointerMode_t::*;

use super::gemm::Product;
use crate::arguments::holds;
use crate::array::{Array, vectors};
use crate::gpu::{Gpu, Handle, Residence};
use crate::library::{Status, words};
use crate::work::{Outcome, Stream, Workspace};
use crate::{Arguments, Work};

fn increment(vector: Array) -> i64 {
    vector.strides[0]
}

/// With a negative increment, BLAS's address is that of the last element.
fn from_first(vector: Array, length: i64) -> Array {
    vector.offset(-increment(vector).min(0) * (length - 1).max(0))
}

pub fn gemv(arguments: &mut Arguments, gpu: &'static Gpu) -> Option<Work> {
    let (operation, m, n) = (arguments.operation()?, arguments.size()?, arguments.size()?);
    let (alpha, a, x) = (arguments.scalar()?, arguments.matrix()?, arguments.vector()?);
    let (beta, y) = (arguments.scalar()?, arguments.vector()?);
    let is_row_major = arguments.signature.is_row_major();
    let (rows, columns) = if is_row_major { (n, m) } else { (m, n) };
    let blas = gpu.blas().filter(|_| holds(a, rows, columns) && increment(x) != 0 && increment(y) != 0)?;
    let operation = match operation {
        _ if m == 0 || n == 0 => return Some(Work::nothing()),
        _ if x.start == 0 || y.start == 0 => return None,
        _ if !is_row_major => operation,
        CUBLAS_OP_N => CUBLAS_OP_T,
        // gemv cannot conjugate without transposing. As rows, the vectors make it a product of matrices.
        CUBLAS_OP_C if a.element.is_complex() => {
            let row = |it: Array| (increment(it) > 0).then(|| Array { strides: [1, increment(it), 0, 0], ..it });
            let operations = [CUBLAS_OP_N, CUBLAS_OP_C];
            return Product { operations, m: 1, n, k: m, alpha, a: row(x)?, b: a, beta, c: row(y)?, count: 1 }
                .work(gpu, 0);
        }
        _ => CUBLAS_OP_N,
    };
    Some(Work::new(move |stream| {
        let [alpha, beta] = [alpha, beta].map(|factor| factor.encode(a.element));
        let first = words![operation, rows, columns, &raw const alpha, a.start, a.leading(), x.start, increment(x)];
        let arguments = [first, &words![&raw const beta, y.start, increment(y)][..]].concat();
        stream.call(blas, &format!("{}gemv_v2", a.element.letter()), &arguments)
    }))
}

pub fn dot(arguments: &mut Arguments, gpu: &'static Gpu) -> Option<Work> {
    let (n, given, result) = (arguments.size()?, [arguments.vector()?, arguments.vector()?], arguments.address()?);
    let is_valid = (n == 0 || given.iter().all(|it| it.start != 0)) && gpu.residence(result.start) != Residence::Host;
    let blas = gpu.blas().filter(|_| is_valid)?;
    let name = if arguments.signature.name == "dotc" { "DotcEx" } else { "DotEx" };
    // cuBLAS does not sum floats in a double.
    let mut workspace = Workspace::default();
    let [x, y] = given.map(|it| if it.element == result.element { it } else { workspace.list(result.element, n) });
    Some(workspace.work(move |stream| {
        for (wide, given) in [x, y].into_iter().zip(given).filter(|(used, _)| used.is_in_workspace) {
            stream.copy(wide, from_first(given, n), vectors(n, 1))?;
        }
        stream.dot(blas, name, n, [x, y, result], |done| stream.computed(done, blas.midway))
    }))
}

impl Stream {
    fn dot(
        &self,
        blas: &Handle,
        name: &str,
        n: i64,
        [x, y, result]: [Array; 3],
        judge: impl FnOnce(Result<(), Status>) -> Outcome,
    ) -> Outcome {
        let (kind, sum) = (x.element.cuda_type(), x.element.sum().cuda_type());
        let arguments =
            words![n, self.at(x), kind, increment(x), self.at(y), kind, increment(y), self.at(result), kind, sum];
        self.with(blas, |call| {
            self.prepared(call("SetPointerMode_v2", words![CUBLAS_POINTER_MODE_DEVICE]))?;
            judge(call(name, arguments)).and(self.prepared(call("SetPointerMode_v2", words![CUBLAS_POINTER_MODE_HOST])))
        })
    }

    /// Of a dense list of real numbers. The sum has their type, and goes to the workspace.
    pub fn add_squares(&self, blas: &Handle, list: Array, length: i64, sum: Array) -> Outcome {
        let list = Array { strides: [1, 0, 0, 0], ..list };
        self.dot(blas, "DotEx", length, [list, list, sum], |done| self.prepared(done))
    }
}

/// `scal` and `axpy`, whose arguments differ only by the vector that is added to.
pub fn scale(arguments: &mut Arguments, gpu: &'static Gpu) -> Option<Work> {
    let (name, n, alpha, x) = (&arguments.signature.name, arguments.size()?, arguments.scalar()?, arguments.vector()?);
    let y = if name == "axpy" { arguments.vector()? } else { x };
    let blas = gpu.blas().filter(|_| increment(y) > 0 && (n == 0 || (x.start != 0 && y.start != 0)))?;
    let name = format!("{}{name}_v2", x.element.letter());
    Some(Work::new(move |stream| {
        let alpha = alpha.encode(x.element);
        stream.call(blas, &name, words![n, &raw const alpha, x.start, increment(x), y.start, increment(y)])
    }))
}
