//! Singular values.

use super::{Solver, jacobi};
use crate::arguments::holds;
use crate::array::{Array, Element, matrices, vectors};
use crate::gpu::Gpu;
use crate::library::words;
use crate::work::Workspace;
use crate::{Arguments, Work};

/// LAPACK's letter for a `jobsvd`, and how many vectors it asks for. Overwriting the matrix with them is left to oneMKL.
pub fn job(flag: u8, all: i64, some: i64) -> Option<(u8, i64)> {
    [Some((b'N', 0)), Some((b'A', all)), None, Some((b'S', some))].get(usize::from(flag)).copied()?
}

pub fn gesvd(arguments: &mut Arguments, gpu: &'static Gpu) -> Option<Work> {
    let (flags, m, n) = ([arguments.flag(), arguments.flag()], arguments.size()?, arguments.size()?);
    let (a, values, u, vt) = (arguments.matrix()?, arguments.list()?, arguments.matrix()?, arguments.matrix()?);
    let ((u_job, u_columns), (vt_job, vt_rows)) = (job(flags[0], m, m.min(n))?, job(flags[1], n, m.min(n))?);
    let is_held = holds(a, m, n) && holds(u, if u_job == b'N' { 0 } else { m }, u_columns) && holds(vt, vt_rows, n);
    if m == 0 || n == 0 {
        return is_held.then(Work::nothing);
    }
    let solver = Solver::new(gpu, a.element, "gesvd").filter(|_| is_held && values.start != 0)?;
    if let work @ Some(_) = jacobi::singular_values(a, [m, n], values, [(u, u_columns), (vt.transposed(), vt_rows)]) {
        return work;
    }

    // cuSOLVER takes no wide matrix. The factors of the transpose are the transposes of the factors, in turn.
    let (is_wide, rows, columns) = (m < n, m.max(n), m.min(n));
    let turned =
        |array: Array, m, n| if is_wide { (array.transposed(), matrices(n, m, 1)) } else { (array, matrices(m, n, 1)) };
    let (mut factors, mut jobs) = ([turned(u, m, u_columns), turned(vt, vt_rows, n)], [u_job, vt_job]);
    if is_wide {
        factors.reverse();
        jobs.reverse();
    }
    let given = [turned(a, m, n), (values, vectors(columns, 1)), factors[0], factors[1]];
    let mut workspace = Workspace::default();
    let used = given.map(|(it, shape)| if is_wide { workspace.array(it.element, shape) } else { it });
    let [matrix, values, left, right] = used;
    let (info, superdiagonal) = (workspace.list(Element::I32, 1), workspace.list(values.element, columns));
    let (scratch, length) = solver.scratch(&mut workspace, words![rows, columns])?;
    let work = workspace.work(move |stream| {
        let at = |array: Array| stream.at(array);
        if is_wide {
            stream.copy(matrix, given[0].0, given[0].1)?;
        }
        // It checks the leading dimension even of a factor that is not asked for.
        let first = words![jobs[0], jobs[1], rows, columns, at(matrix), matrix.leading(), at(values)];
        let factors = words![at(left), left.leading().max(rows), at(right), right.leading().max(columns)];
        let last = words![at(scratch), length, at(superdiagonal), at(info)];
        solver.call(stream, &[&first[..], factors, last].concat())?;
        for ((to, shape), from) in given.into_iter().zip(used).skip(1).filter(|_| is_wide) {
            stream.copy(to, from, shape)?;
        }
        stream.check(info, 1)
    });
    Some(work.that_can_fail())
}
