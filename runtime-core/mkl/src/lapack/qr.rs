//! QR factorization, and forming its Q.

use super::{Solver, holds_lists};
use crate::arguments::holds_each;
use crate::array::{Array, Element};
use crate::gpu::Gpu;
use crate::library::words;
use crate::work::Workspace;
use crate::{Arguments, Work};

pub fn geqrf(arguments: &mut Arguments, gpu: &'static Gpu) -> Option<Work> {
    let (m, n, a, tau) = (arguments.size()?, arguments.size()?, arguments.matrix()?, arguments.list()?);
    let count = arguments.count().filter(|&count| holds_each(a, m, n, count) && holds_lists(tau, m.min(n), count))?;
    let solver = Solver::new(gpu, a.element, "geqrf")?;
    on_each(solver, words![m, n].to_vec(), &[], (a, tau), if m == 0 || n == 0 { 0 } else { count })
}

pub fn orgqr(arguments: &mut Arguments, gpu: &'static Gpu) -> Option<Work> {
    let (m, n, k) = (arguments.size()?, arguments.size()?, arguments.size()?);
    let (a, tau) = (arguments.matrix()?, arguments.list()?);
    let is_valid = |&count: &i64| m >= n && n >= k && holds_each(a, m, n, count) && holds_lists(tau, k, count);
    // With no reflectors Q is the identity, which cuSOLVER does not promise to write.
    let count = arguments.count().filter(is_valid).filter(|_| k > 0 || n == 0)?;
    let solver = Solver::new(gpu, a.element, if a.element.is_complex() { "ungqr" } else { "orgqr" })?;
    on_each(solver, words![m, n, k].to_vec(), &[tau.start], (a, tau), if n == 0 { 0 } else { count })
}

/// Both routines take their sizes and then the same arguments. `asked_with` ends those of the query for scratch space.
fn on_each(
    solver: Solver,
    sizes: Vec<usize>,
    asked_with: &[usize],
    (a, tau): (Array, Array),
    count: i64,
) -> Option<Work> {
    if count == 0 {
        return Some(Work::nothing());
    }
    let mut workspace = Workspace::default();
    let info = workspace.list(Element::I32, 1);
    let (scratch, length) =
        solver.scratch(&mut workspace, &[&sizes[..], words![a.start, a.leading()], asked_with].concat())?;
    Some(workspace.work(move |stream| {
        (0..count).try_for_each(|index| {
            let [matrix, tau, scratch, info] =
                [a.member(index), tau.member(index), scratch, info].map(|it| stream.at(it));
            solver.call(stream, &[&sizes[..], words![matrix, a.leading(), tau, scratch, length, info]].concat())
        })
    }))
}
