//! LU factorization, and what uses it. oneMKL's pivots are `long` and NVIDIA's are `int`; both count from 1.

use cudarc::cublas::sys::cublasOperation_t::{self, CUBLAS_OP_N};

use super::{Solver, holds_lists, is_batched, small};
use crate::arguments::{holds, holds_each};
use crate::array::{Array, Element, matrices, vectors};
use crate::gpu::Gpu;
use crate::library::words;
use crate::work::{Outcome, Stream, Workspace};
use crate::{Arguments, Work};

/// Factors matrices, and gives the list in which that leaves NVIDIA's pivots.
fn factor(
    gpu: &'static Gpu,
    workspace: &mut Workspace,
    [m, n, count]: [i64; 3],
    (a, pivots): (Array, Array),
) -> Option<(Array, impl Fn(&Stream) -> Outcome + use<>)> {
    let (blas, solver) = (gpu.blas()?, Solver::new(gpu, a.element, "getrf")?);
    let shape = vectors(m.min(n), count);
    let (narrow, infos) = (workspace.array(Element::I32, shape), workspace.list(Element::I32, count));
    let table = workspace.list(Element::I64, count);
    let (scratch, _) = solver.scratch(workspace, words![m, n, a.start, a.leading()])?;
    let issue = move |stream: &Stream| {
        if m == n && is_batched(n, count) {
            let arguments =
                words![n, stream.tabulate(table, a, count)?, a.leading(), stream.at(narrow), stream.at(infos), count];
            stream.call(blas, &format!("{}getrfBatched", a.element.letter()), arguments)?;
        } else {
            for index in 0..count {
                let [matrix, pivots, info] =
                    [a.member(index), narrow.member(index), infos.offset(index)].map(|it| stream.at(it));
                solver.call(stream, words![m, n, matrix, a.leading(), stream.at(scratch), pivots, info])?;
            }
        }
        stream.copy(pivots, narrow, shape)?;
        stream.check(infos, count)
    };
    Some((narrow, issue))
}

/// Solves with factors and NVIDIA's pivots.
fn substitute(
    gpu: &'static Gpu,
    workspace: &mut Workspace,
    (operation, [n, columns, count]): (cublasOperation_t, [i64; 3]),
    [a, pivots, b]: [Array; 3],
) -> Option<impl Fn(&Stream) -> Outcome + use<>> {
    let (blas, solver) = (gpu.blas()?, Solver::new(gpu, a.element, "getrs")?);
    let (info, tables) = (workspace.list(Element::I32, 1), [(); 2].map(|()| workspace.list(Element::I64, count)));
    Some(move |stream: &Stream| {
        let with = |[matrix, pivots, sides, info]: [usize; 4]| {
            *words![operation, n, columns, matrix, a.leading(), pivots, sides, b.leading(), info, count]
        };
        if columns == 0 {
            Ok(())
        } else if is_batched(n, count) {
            let (matrices, sides) = (stream.tabulate(tables[0], a, count)?, stream.tabulate(tables[1], b, count)?);
            let mut on_host = 0_i32;
            let arguments = with([matrices, stream.at(pivots), sides, (&raw mut on_host).expose_provenance()]);
            stream.call(blas, &format!("{}getrsBatched", a.element.letter()), &arguments)
        } else {
            let member = |index| [a.member(index), pivots.member(index), b.member(index), info].map(|it| stream.at(it));
            (0..count).try_for_each(|index| solver.call(stream, &with(member(index))))
        }
    })
}

pub fn getrf(arguments: &mut Arguments, gpu: &'static Gpu) -> Option<Work> {
    let (m, n, a, pivots) = (arguments.size()?, arguments.size()?, arguments.matrix()?, arguments.list()?);
    let count =
        arguments.count().filter(|&count| holds_each(a, m, n, count) && holds_lists(pivots, m.min(n), count))?;
    if m == 0 || n == 0 || count == 0 {
        return Some(Work::nothing());
    }
    if let Some(work) = (m == n && count == 1).then(|| small::lu(gpu, [n, 0], [a, pivots, a])).flatten() {
        return Some(work);
    }
    let mut workspace = Workspace::default();
    let (_, factor) = factor(gpu, &mut workspace, [m, n, count], (a, pivots))?;
    Some(workspace.work(factor).that_can_fail())
}

pub fn getrs(arguments: &mut Arguments, gpu: &'static Gpu) -> Option<Work> {
    let (operation, n, columns) = (arguments.operation()?, arguments.size()?, arguments.size()?);
    let (a, pivots, b) = (arguments.matrix()?, arguments.list()?, arguments.matrix()?);
    let is_valid =
        |&count: &i64| holds(a, n, n * count) && holds_lists(pivots, n, count) && holds_each(b, n, columns, count);
    let count = arguments.count().filter(is_valid)?;
    if n == 0 || count == 0 {
        return Some(Work::nothing());
    }
    let mut workspace = Workspace::default();
    let narrow = workspace.array(Element::I32, vectors(n, count));
    let substitute = substitute(gpu, &mut workspace, (operation, [n, columns, count]), [a, narrow, b])?;
    Some(workspace.work(move |stream| stream.copy(narrow, pivots, vectors(n, count)).and_then(|()| substitute(stream))))
}

pub fn gesv(arguments: &mut Arguments, gpu: &'static Gpu) -> Option<Work> {
    let (n, columns) = (arguments.size()?, arguments.size()?);
    let (a, pivots, b) = (arguments.matrix()?, arguments.list()?, arguments.matrix()?);
    if !(holds(a, n, n) && holds_lists(pivots, n, 1) && holds(b, n, columns)) {
        return None;
    }
    if n == 0 || columns == 0 {
        return Some(Work::nothing());
    }
    if let Some(work) = small::lu(gpu, [n, columns], [a, pivots, b]) {
        return Some(work);
    }
    let mut workspace = Workspace::default();
    let (narrow, factor) = factor(gpu, &mut workspace, [n, n, 1], (a, pivots))?;
    let substitute = substitute(gpu, &mut workspace, (CUBLAS_OP_N, [n, columns, 1]), [a, narrow, b])?;
    Some(workspace.work(move |stream| factor(stream).and_then(|()| substitute(stream))).that_can_fail())
}

/// Only a batch comes here: cuSOLVER has no inverse.
pub fn getri(arguments: &mut Arguments, gpu: &'static Gpu) -> Option<Work> {
    let (n, a, pivots) = (arguments.size()?, arguments.matrix()?, arguments.list()?);
    let count = arguments.count().filter(|&count| holds_each(a, n, n, count) && holds_lists(pivots, n, count))?;
    if n == 0 || count == 0 {
        return Some(Work::nothing());
    }
    let (blas, mut workspace) = (gpu.blas()?, Workspace::default());
    let (narrow, infos) = (workspace.array(Element::I32, vectors(n, count)), workspace.list(Element::I32, count));
    let inverses = workspace.array(a.element, matrices(n, n, count));
    let tables = [(); 2].map(|()| workspace.list(Element::I64, count));
    let work = workspace.work(move |stream| {
        stream.copy(narrow, pivots, vectors(n, count))?;
        let (from, to) = (stream.tabulate(tables[0], a, count)?, stream.tabulate(tables[1], inverses, count)?);
        let arguments = words![n, from, a.leading(), stream.at(narrow), to, n, stream.at(infos), count];
        stream.call(blas, &format!("{}getriBatched", a.element.letter()), arguments)?;
        stream.copy(a, inverses, matrices(n, n, count))?;
        stream.check(infos, count)
    });
    Some(work.that_can_fail())
}
