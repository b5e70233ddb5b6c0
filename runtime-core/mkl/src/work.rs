//! What a routine wants done, and what it has at hand when that is put on a stream.

use std::cell::Cell;

use cudarc::driver::sys::cudaError_enum::CUDA_ERROR_NOT_READY;

use crate::array::{Array, Element, Shape, dense_strides};
use crate::gpu::{Gpu, Handle};
use crate::library::{Status, words};

/// That of `cudaMalloc`, which the libraries may count on.
const ALIGNMENT: usize = 256;

pub enum Failure {
    NoWorkspace,
    /// A library would not take the job, and nothing of the caller's has been written.
    Refused(Status),
    Broken(Status),
    /// LAPACK's `info` for each problem, of which some is positive.
    Numerical(Vec<i32>),
}

pub type Outcome = Result<(), Failure>;

pub struct Work {
    pub workspace_size: usize,
    /// Whether the numbers can make it fail, as a singular matrix does.
    pub can_fail: bool,
    /// A recorded command runs any number of times.
    pub issue: Box<dyn Fn(&Stream) -> Outcome + Send + Sync>,
}

/// Lays out a workspace.
#[derive(Default)]
pub struct Workspace(usize);

impl Workspace {
    pub fn array(&mut self, element: Element, shape: Shape) -> Array {
        let array = Array { start: self.0, is_in_workspace: true, element, strides: dense_strides(shape) };
        let size = shape.iter().fold(element.size(), |size, extent| size.saturating_mul(*extent.max(&1)));
        self.0 = self.0.saturating_add((size as usize).next_multiple_of(ALIGNMENT));
        array
    }

    pub fn list(&mut self, element: Element, length: i64) -> Array {
        self.array(element, [length, 1, 1, 1])
    }

    pub fn work(self, issue: impl Fn(&Stream) -> Outcome + Send + Sync + 'static) -> Work {
        Work { workspace_size: self.0, can_fail: false, issue: Box::new(issue) }
    }
}

impl Work {
    pub fn new(issue: impl Fn(&Stream) -> Outcome + Send + Sync + 'static) -> Self {
        Workspace::default().work(issue)
    }

    /// It still follows its dependencies.
    pub fn nothing() -> Self {
        Self::new(|_| Ok(()))
    }

    pub fn that_can_fail(self) -> Self {
        Self { can_fail: true, ..self }
    }
}

pub struct Stream {
    pub gpu: &'static Gpu,
    pub raw: usize,
    workspace: usize,
    /// Until a library has taken a job, routines write only to the workspace.
    has_begun: Cell<bool>,
}

impl Stream {
    pub fn new(gpu: &'static Gpu, raw: usize, workspace: usize) -> Self {
        Self { gpu, raw, workspace, has_begun: Cell::new(false) }
    }

    pub fn at(&self, array: Array) -> usize {
        array.start + if array.is_in_workspace { self.workspace } else { 0 }
    }

    /// Judges a call that prepares, or that writes only to the workspace.
    pub fn prepared(&self, result: Result<(), Status>) -> Outcome {
        result.map_err(if self.has_begun.get() { Failure::Broken } else { Failure::Refused })
    }

    /// Judges a call that computes. `midway` are its library's statuses for a job that it may have started.
    pub fn computed(&self, result: Result<(), Status>, midway: [i32; 2]) -> Outcome {
        let outcome = match result {
            Err(status) if midway.contains(&status.1) => Err(Failure::Broken(status)),
            result => self.prepared(result),
        };
        self.begin();
        outcome
    }

    /// Notes that the caller's arrays may have been written, so that the call can no longer be left to oneMKL.
    pub fn begin(&self) {
        self.has_begun.set(true);
    }

    /// Lends `issue` a way to call the library on this stream, with its handle to itself.
    pub fn with(
        &self,
        handle: &Handle,
        issue: impl FnOnce(&dyn Fn(&str, &[usize]) -> Result<(), Status>) -> Outcome,
    ) -> Outcome {
        let raw = handle.lock();
        // SAFETY: this is the function's signature.
        self.prepared(unsafe { handle.library.call(handle.set_stream, &[*raw, self.raw]) })?;
        // SAFETY: each routine passes what NVIDIA's header asks for, with the addresses that oneMKL's caller vouches for.
        issue(&|name, arguments| unsafe { handle.call(&raw, name, arguments) })
    }

    /// One computation of cuBLAS's or cuSOLVER's, named without the library's prefix.
    pub fn call(&self, handle: &Handle, name: &str, arguments: &[usize]) -> Outcome {
        self.with(handle, |call| self.computed(call(name, arguments), handle.midway))
    }

    /// Waits for the stream, and gives a list of integers.
    pub fn read<T: Copy + From<u8>>(&self, list: Array, count: i64) -> Result<Vec<T>, Failure> {
        let mut values = vec![T::from(0); count as usize];
        let copy = words![values.as_mut_ptr(), self.at(list), size_of_val(&values[..]), self.raw];
        // SAFETY: this is the driver's signature, and the copy is over before `values` is used.
        self.prepared(unsafe { self.gpu.driver.call("cuMemcpyDtoHAsync_v2", copy) })?;
        self.wait().map(|()| values)
    }

    /// Waits for the stream, and fails if any of these `info` values says so.
    pub fn check(&self, infos: Array, count: i64) -> Outcome {
        judge(self.read(infos, count)?)
    }

    pub fn wait(&self) -> Outcome {
        // SAFETY: this is the driver's signature.
        self.prepared(unsafe { self.gpu.driver.call("cuStreamSynchronize", &[self.raw]) })
    }

    pub fn is_idle(&self) -> Result<bool, Failure> {
        // SAFETY: this is the driver's signature.
        match unsafe { self.gpu.driver.call("cuStreamQuery", &[self.raw]) } {
            Err(Status(_, code)) if code == CUDA_ERROR_NOT_READY as i32 => Ok(false),
            result => self.prepared(result).map(|()| true),
        }
    }
}

pub fn judge(infos: Vec<i32>) -> Outcome {
    if infos.iter().all(|info| *info == 0) { Ok(()) } else { Err(Failure::Numerical(infos)) }
}
