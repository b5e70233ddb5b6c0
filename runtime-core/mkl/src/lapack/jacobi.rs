//! Eigenvalues or singular values of one small real matrix, in one launch and with no wait.
//!
//! dpnp takes a stack of matrices one call at a time, and each costs cuSOLVER many launches and a wait.

use crate::Work;
use crate::array::{Array, Element};
use crate::kernels::Form;

/// A block has a thread for each element of a square.
const LARGEST_ORDER: i64 = 32;

/// The vectors of one side, as columns, and how many are wanted.
pub type Factor = (Array, i64);

/// `None` if the kernel does not take the matrix. It has at least as many rows as columns, and of a symmetric one only the
/// lower triangle is read.
fn diagonalize(a: Array, [m, n]: [i64; 2], values: Array, factors: [Factor; 2], is_symmetric: bool) -> Option<Work> {
    let bytes = match a.element {
        _ if m > LARGEST_ORDER => return None,
        Element::F32 => "4",
        Element::F64 => "8",
        _ => return None,
    };
    let blanks = [("BYTES", bytes), ("SYMMETRIC", if is_symmetric { "1" } else { "0" })];
    let place = |it: Array| [it.start as i64, it.strides[0] * a.element.size(), it.strides[1] * a.element.size()];
    let [(u, u_wanted), (v, v_wanted)] = factors;
    let arguments =
        [&[m, n, values.start as i64][..], &place(a), &place(u), &[u_wanted], &place(v), &[v_wanted]].concat();
    Some(Work::new(move |stream| {
        let form = Form { name: c"urox_mkl_jacobi", text: include_str!("jacobi.ptx"), blanks };
        stream.launch(form, 1, [m + m % 2; 2], &arguments)
    }))
}

/// Reads the lower triangle of `lower`.
pub fn eigenvalues(lower: Array, n: i64, values: Array, vectors: Factor) -> Option<Work> {
    diagonalize(lower, [n, n], values, [(lower, 0), vectors], true)
}

pub fn singular_values(a: Array, [m, n]: [i64; 2], values: Array, [u, v]: [Factor; 2]) -> Option<Work> {
    if m < n {
        diagonalize(a.transposed(), [n, m], values, [v, u], false)
    } else {
        diagonalize(a, [m, n], values, [u, v], false)
    }
}
