//! LAPACK on cuSOLVER, on cuBLAS for batches of small matrices, and in `small` and `jacobi` for one of them.
//! A single problem is read as a batch of one.
//!
//! Workspaces come from the pool, and the caller's scratchpad is left alone.

mod cholesky;
mod eigen;
mod jacobi;
mod lu;
mod qr;
mod singular;
mod small;

pub use cholesky::{potrf, potrs};
pub use eigen::{JacobiSettings, syevd};
pub use lu::{gesv, getrf, getri, getrs};
pub use qr::{geqrf, orgqr};
pub use singular::gesvd;
pub use small::Infos;

use object::{Object, ObjectSymbol};

use crate::Arguments;
use crate::array::{Array, Element};
use crate::gpu::{Gpu, Handle};
use crate::library::words;
use crate::release::Year;
use crate::signature::Signature;
use crate::work::{Outcome, Stream, Workspace};

/// oneMKL 2026 throws when it is asked about a large problem on this GPU, so a call that will be served needs one element.
pub fn scratchpad_size(year: Year, arguments: &mut Arguments, gpu: &'static Gpu) -> Option<u64> {
    let is_served = match &arguments.signature.name[..5] {
        "gesvd" => (0..2).all(|_| singular::job(arguments.flag(), 0, 0).is_some()),
        "orgqr" | "ungqr" => [(); 3].map(|()| arguments.word())[2] > 0,
        _ => true,
    };
    (year == Year::Y2026 && is_served && gpu.solver().is_some()).then_some(1)
}

/// Whether this asks for a scratchpad's size from a file that calls the routine with buffers, and so needs oneMKL's answer.
pub fn may_size_a_buffer(query: &Signature, caller: usize) -> bool {
    let search = || {
        let routine = query.name.strip_suffix("_scratchpad_size")?;
        let start = format!("_ZN6oneapi3mkl6lapack{}{routine}E", routine.len());
        let bytes = urox_loaded::map(&urox_loaded::file_with_code(|_, code| code.contains(&caller))?.0)?;
        let file = object::File::parse(&*bytes).ok()?;
        let mut names = file.dynamic_symbols().filter_map(|symbol| symbol.name().ok());
        Some(names.any(|name| name.starts_with(&start) && name.contains("6buffer")))
    };
    search().unwrap_or(false)
}

/// Whether a library's batch routine is quicker than one call for each matrix.
fn is_batched(order: i64, count: i64) -> bool {
    count > 1 && order <= 64 * count
}

/// One of cuSOLVER's routines for one element type.
#[derive(Clone, Copy)]
struct Solver {
    gpu: &'static Gpu,
    handle: &'static Handle,
    element: Element,
    name: &'static str,
}

impl Solver {
    fn new(gpu: &'static Gpu, element: Element, name: &'static str) -> Option<Self> {
        Some(Self { gpu, handle: gpu.solver()?, element, name })
    }

    /// Asks its `_bufferSize` function, which takes the place for the answer between these arguments.
    fn scratch_length(self, before: &[usize], after: &[usize]) -> Option<i32> {
        let (mut length, _bound) = (0_i32, self.gpu.bind()?);
        let name = format!("{}{}_bufferSize", self.element.letter(), self.name);
        let arguments = [before, words![&raw mut length], after].concat();
        // SAFETY: each routine passes what NVIDIA's header asks for.
        unsafe { self.handle.call(&self.handle.lock(), &name, &arguments) }.ok()?;
        (length >= 0).then_some(length)
    }

    /// Reserves that much, and gives the length too.
    fn scratch(self, workspace: &mut Workspace, arguments: &[usize]) -> Option<(Array, i32)> {
        self.scratch_length(arguments, &[]).map(|length| (workspace.list(self.element, length.into()), length))
    }

    fn call(self, stream: &Stream, arguments: &[usize]) -> Outcome {
        stream.call(self.handle, &[self.element.letter(), self.name].concat(), arguments)
    }
}

/// Whether a batch of lists that are written is all that its arguments say.
fn holds_lists(list: Array, length: i64, count: i64) -> bool {
    (list.start != 0 || length * count == 0) && (count < 2 || list.batch_stride() >= length)
}
