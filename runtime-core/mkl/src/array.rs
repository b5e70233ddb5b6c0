//! Numbers in the GPU's memory.

use cudarc::cublas::sys::cudaDataType_t::{self, *};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Element {
    I8,
    I32,
    I64,
    Half,
    BFloat16,
    F32,
    F64,
    ComplexF32,
    ComplexF64,
}

/// Each type's name in C++, its size, and its letter in the names of BLAS and LAPACK.
const FACTS: [(Element, &str, i64, cudaDataType_t, &str); 9] = [
    (Element::I8, "signed char", 1, CUDA_R_8I, ""),
    (Element::I32, "int", 4, CUDA_R_32I, ""),
    (Element::I64, "long", 8, CUDA_R_64I, ""),
    (Element::Half, "half", 2, CUDA_R_16F, ""),
    (Element::BFloat16, "bfloat16", 2, CUDA_R_16BF, ""),
    (Element::F32, "float", 4, CUDA_R_32F, "S"),
    (Element::F64, "double", 8, CUDA_R_64F, "D"),
    (Element::ComplexF32, "complex<float>", 8, CUDA_C_32F, "C"),
    (Element::ComplexF64, "complex<double>", 16, CUDA_C_64F, "Z"),
];

impl Element {
    pub fn named(name: &str) -> Option<Self> {
        FACTS.iter().find(|facts| name.rsplit("::").next() == Some(facts.1)).map(|facts| facts.0)
    }

    pub fn name(self) -> &'static str {
        FACTS[self as usize].1
    }

    pub fn size(self) -> i64 {
        FACTS[self as usize].2
    }

    pub fn cuda_type(self) -> cudaDataType_t {
        FACTS[self as usize].3
    }

    pub fn letter(self) -> &'static str {
        FACTS[self as usize].4
    }

    pub fn real(self) -> Self {
        match self {
            Self::ComplexF32 => Self::F32,
            Self::ComplexF64 => Self::F64,
            real => real,
        }
    }

    pub fn is_complex(self) -> bool {
        self.real() != self
    }

    /// The type in which sums of these are kept, and factors are given.
    pub fn sum(self) -> Self {
        if matches!(self, Self::Half | Self::BFloat16) { Self::F32 } else { self }
    }
}

/// How many elements an array has in each dimension, the fastest first.
pub type Shape = [i64; 4];

pub fn matrices(rows: i64, columns: i64, count: i64) -> Shape {
    [rows, columns, count, 1]
}

pub fn vectors(length: i64, count: i64) -> Shape {
    matrices(length, 1, count)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Array {
    /// In the workspace this is an offset, since that is allocated only when the command runs.
    pub start: usize,
    pub is_in_workspace: bool,
    pub element: Element,
    /// In elements. For matrices, these are 1, the leading dimension and the stride of the batch.
    pub strides: [i64; 4],
}

impl Array {
    pub fn at(start: usize, element: Element, strides: [i64; 4]) -> Self {
        Self { start, is_in_workspace: false, element, strides }
    }

    pub fn leading(self) -> i64 {
        self.strides[1]
    }

    pub fn batch_stride(self) -> i64 {
        self.strides[2]
    }

    pub fn offset(self, elements: i64) -> Self {
        Self { start: self.start.wrapping_add_signed((elements * self.element.size()) as isize), ..self }
    }

    pub fn member(self, index: i64) -> Self {
        self.offset(index * self.batch_stride())
    }

    pub fn transposed(mut self) -> Self {
        self.strides.swap(0, 1);
        self
    }

    pub fn is_dense(self, shape: Shape) -> bool {
        let dense = dense_strides(shape);
        (0..shape.len()).all(|axis| shape[axis] == 1 || self.strides[axis] == dense[axis])
    }
}

/// None is zero, which the libraries refuse as a leading dimension even of an empty matrix.
pub fn dense_strides(shape: Shape) -> [i64; 4] {
    let mut stride = 1_i64;
    shape.map(|extent| {
        let next = stride.saturating_mul(extent.max(1));
        std::mem::replace(&mut stride, next)
    })
}
