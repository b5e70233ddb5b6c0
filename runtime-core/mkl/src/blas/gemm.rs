//! Products of matrices: one, a strided batch, or groups.

use cudarc::cublas::sys::cublasComputeType_t::{self, *};
use cudarc::cublas::sys::cublasGemmAlgo_t::CUBLAS_GEMM_DFALT;
use cudarc::cublas::sys::cublasOperation_t;

use super::groups::{List, Operand, groups};
use super::stored;
use crate::arguments::{Scalar, holds, holds_each, operation};
use crate::array::{Array, Element, Shape, matrices};
use crate::gpu::{Gpu, Handle};
use crate::library::words;
use crate::work::{Outcome, Stream, Workspace};
use crate::{Arguments, Work};

/// `compute_mode::float_to_bf16` and `float_to_tf32`. TF32 is as precise as either.
const ALLOWS_TF32: usize = 0x1 | 0x10;

/// `c = alpha * op(a) * op(b) + beta * c`, `count` times.
#[derive(Clone, Copy)]
pub struct Product {
    pub operations: [cublasOperation_t; 2],
    pub m: i64,
    pub n: i64,
    pub k: i64,
    pub alpha: Scalar,
    pub a: Array,
    pub b: Array,
    pub beta: Scalar,
    pub c: Array,
    pub count: i64,
}

impl Product {
    /// In column-major terms, if it is a valid one.
    fn checked(self, is_row_major: bool) -> Option<Self> {
        let Self { operations: [first, second], m, n, a, b, .. } = self;
        let this =
            if is_row_major { Self { operations: [second, first], m: n, n: m, a: b, b: a, ..self } } else { self };
        let is_held = |(array, [rows, columns, ..]): (Array, Shape)| holds(array, rows, columns * this.count);
        this.operands().into_iter().all(is_held).then_some(this)
    }

    fn operands(&self) -> [(Array, Shape); 3] {
        let Self { operations: [first, second], m, n, k, .. } = *self;
        [(self.a, stored(first, m, k)), (self.b, stored(second, k, n)), (self.c, (m, n))]
            .map(|(array, (rows, columns))| (array, matrices(rows, columns, self.count)))
    }

    fn is_empty(&self) -> bool {
        self.m == 0 || self.n == 0 || self.count == 0
    }

    fn compute_type(&self, mode: usize) -> cublasComputeType_t {
        match self.a.element.real() {
            Element::F64 => CUBLAS_COMPUTE_64F,
            Element::F32 if mode & ALLOWS_TF32 != 0 => CUBLAS_COMPUTE_32F_FAST_TF32,
            _ => CUBLAS_COMPUTE_32F,
        }
    }

    /// cuBLAS's three functions differ only in their strides and their count.
    fn issue(&self, stream: &Stream, blas: &Handle, name: &str, compute: cublasComputeType_t) -> Outcome {
        let Self { operations: [first, second], m, n, k, count, .. } = *self;
        let [alpha, beta] = [self.alpha, self.beta].map(|factor| factor.encode(self.c.element.sum()));
        let [a, b, c] = [self.a, self.b, self.c]
            .map(|it| *words![stream.at(it), it.element.cuda_type(), it.leading(), it.batch_stride()]);
        let (each, counted) = (if name == STRIDED { 4 } else { 3 }, usize::from(name != SINGLE));
        let head = words![first, second, m, n, k, &raw const alpha];
        let tail = [&words![count][..counted], words![compute, CUBLAS_GEMM_DFALT]].concat();
        stream.call(blas, name, &[head, &a[..each], &b[..each], words![&raw const beta], &c[..each], &tail].concat())
    }

    pub fn work(self, gpu: &'static Gpu, mode: usize) -> Option<Work> {
        let blas = gpu.blas()?;
        let name = if self.count == 1 { SINGLE } else { STRIDED };
        if self.is_empty() {
            return Some(Work::nothing());
        }
        if self.a.element != Element::I8 {
            return Some(Work::new(move |stream| self.issue(stream, blas, name, self.compute_type(mode))));
        }
        // cuBLAS takes bytes only in some layouts, and with integer factors. In doubles every sum is exact.
        let mut workspace = Workspace::default();
        let given = self.operands();
        let [a, b, c] = given.map(|(_, shape)| workspace.array(Element::F64, shape));
        Some(workspace.work(move |stream| {
            let read = if self.beta.is_zero() { 2 } else { 3 };
            [a, b, c]
                .into_iter()
                .zip(given)
                .take(read)
                .try_for_each(|(to, (from, shape))| stream.copy(to, from, shape))?;
            Self { a, b, c, ..self }.issue(stream, blas, name, CUBLAS_COMPUTE_64F)?;
            stream.copy(self.c, c, given[2].1)
        }))
    }
}

const SINGLE: &str = "GemmEx";
const STRIDED: &str = "GemmStridedBatchedEx";
const TABLED: &str = "GemmBatchedEx";

pub fn gemm(arguments: &mut Arguments, gpu: &'static Gpu) -> Option<Work> {
    let product = Product {
        operations: [arguments.operation()?, arguments.operation()?],
        m: arguments.size()?,
        n: arguments.size()?,
        k: arguments.size()?,
        alpha: arguments.scalar()?,
        a: arguments.matrix()?,
        b: arguments.matrix()?,
        beta: arguments.scalar()?,
        c: arguments.matrix()?,
        count: arguments.count()?,
    };
    let product = product.checked(arguments.signature.is_row_major());
    product.filter(|it| holds_each(it.c, it.m, it.n, it.count))?.work(gpu, arguments.word())
}

pub fn gemm_groups(arguments: &mut Arguments, gpu: &'static Gpu) -> Option<Work> {
    let mut list = || List::next(arguments, gpu);
    let (operations, m, n, k, alpha) = ([list()?, list()?], list()?, list()?, list()?, list()?);
    let (a, b) = (Operand::next(arguments, gpu)?, Operand::next(arguments, gpu)?);
    let (beta, c) = (List::next(arguments, gpu)?, Operand::next(arguments, gpu)?);
    let products = groups(arguments, gpu)?.into_iter().map(|group| {
        let index = group.index;
        let product = Product {
            operations: [operation(operations[0].flag(index))?, operation(operations[1].flag(index))?],
            m: m.size(index)?,
            n: n.size(index)?,
            k: k.size(index)?,
            alpha: alpha.scalar(index)?,
            a: a.of(group)?,
            b: b.of(group)?,
            beta: beta.scalar(index)?,
            c: c.of(group)?,
            count: group.count,
        };
        product.checked(arguments.signature.is_row_major())
    });
    let products: Vec<_> = products.collect::<Option<_>>()?;
    let blas = gpu.blas()?;
    Some(Work::new(move |stream| {
        products.iter().filter(|product| !product.is_empty()).try_for_each(|product| {
            // Tensor cores need addresses that are aligned, and those in a table cannot be seen from here.
            let is_narrow = product.a.element.size() == 2;
            product.issue(
                stream,
                blas,
                TABLED,
                if is_narrow { CUBLAS_COMPUTE_32F_PEDANTIC } else { product.compute_type(0) },
            )
        })
    }))
}
