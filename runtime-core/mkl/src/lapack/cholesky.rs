//! Cholesky factorization, and solving with it.

use super::{Solver, is_batched};
use crate::arguments::{holds, holds_each};
use crate::array::{Element, matrices};
use crate::gpu::Gpu;
use crate::library::words;
use crate::work::Workspace;
use crate::{Arguments, Work};

pub fn potrf(arguments: &mut Arguments, gpu: &'static Gpu) -> Option<Work> {
    let (triangle, n, a) = (arguments.triangle()?, arguments.size()?, arguments.matrix()?);
    let count = arguments.count().filter(|&count| holds_each(a, n, n, count))?;
    if n == 0 || count == 0 {
        return Some(Work::nothing());
    }
    let (solver, mut workspace) = (Solver::new(gpu, a.element, "potrf")?, Workspace::default());
    let infos = workspace.list(Element::I32, count);
    let work = if is_batched(n, count) {
        // This routine destroys the other triangle, which LAPACK leaves alone.
        let (solver, shape) = (Solver { name: "potrfBatched", ..solver }, matrices(n, n, count));
        let (copy, table) = (workspace.array(a.element, shape), workspace.list(Element::I64, count));
        workspace.work(move |stream| {
            stream.copy(copy, a, shape)?;
            solver
                .call(stream, words![triangle, n, stream.tabulate(table, copy, count)?, n, stream.at(infos), count])?;
            stream.copy_triangle(a, copy, shape, triangle)?;
            stream.check(infos, count)
        })
    } else {
        let (scratch, length) = solver.scratch(&mut workspace, words![triangle, n, a.start, a.leading()])?;
        workspace.work(move |stream| {
            for index in 0..count {
                let [matrix, scratch, info] = [a.member(index), scratch, infos.offset(index)].map(|it| stream.at(it));
                solver.call(stream, words![triangle, n, matrix, a.leading(), scratch, length, info])?;
            }
            stream.check(infos, count)
        })
    };
    Some(work.that_can_fail())
}

pub fn potrs(arguments: &mut Arguments, gpu: &'static Gpu) -> Option<Work> {
    let (triangle, n, columns) = (arguments.triangle()?, arguments.size()?, arguments.size()?);
    let (a, b) = (arguments.matrix()?, arguments.matrix()?);
    let count = arguments.count().filter(|&count| holds(a, n, n * count) && holds_each(b, n, columns, count))?;
    if n == 0 || columns == 0 {
        return Some(Work::nothing());
    }
    let (solver, mut workspace) = (Solver::new(gpu, a.element, "potrs")?, Workspace::default());
    let info = workspace.list(Element::I32, 1);
    Some(workspace.work(move |stream| {
        (0..count).try_for_each(|index| {
            let [matrix, sides, info] = [a.member(index), b.member(index), info].map(|it| stream.at(it));
            solver.call(stream, words![triangle, n, columns, matrix, a.leading(), sides, b.leading(), info])
        })
    }))
}
