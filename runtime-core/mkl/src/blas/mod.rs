//! BLAS on cuBLAS. A row-major matrix is the column-major form of its transpose, so a row-major call is restated as one
//! on the transposes.

mod gemm;
mod groups;
mod triangular;
mod vectors;

pub use gemm::{gemm, gemm_groups};
pub use triangular::{syrk, trsm, trsm_groups};
pub use vectors::{dot, gemv, scale};

use cudarc::cublas::sys::cublasOperation_t::{self, CUBLAS_OP_N};

/// The rows and columns in memory of an operand that has these after `operation`.
fn stored(operation: cublasOperation_t, rows: i64, columns: i64) -> (i64, i64) {
    if operation == CUBLAS_OP_N { (rows, columns) } else { (columns, rows) }
}
