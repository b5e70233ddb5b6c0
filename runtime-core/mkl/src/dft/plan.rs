//! cuFFT's plans, of which each GPU keeps those last used.

use std::collections::VecDeque;
use std::sync::Arc;

use cudarc::cufft::sys::cufftResult_t::{CUFFT_EXEC_FAILED, CUFFT_INTERNAL_ERROR};
use cudarc::cufft::sys::cufftType_t::{self, *};
use parking_lot::Mutex;

use crate::array::Element;
use crate::gpu::Gpu;
use crate::library::{Library, words};
use crate::work::{Outcome, Stream};

/// They hold their tables and no workspace.
const KEPT: usize = 32;

#[derive(Clone, PartialEq)]
pub struct Problem {
    /// Of the input and the output.
    pub elements: [Element; 2],
    /// The slowest first.
    pub lengths: Vec<i64>,
    pub count: i64,
    /// The stride and the distance of the input and of the output, for a transform of one dimension that is not dense.
    pub spacing: Option<[[i64; 2]; 2]>,
}

impl Problem {
    fn kind(&self) -> (cufftType_t, &'static str) {
        match self.elements {
            [Element::F32, _] => (CUFFT_R2C, "cufftExecR2C"),
            [_, Element::F32] => (CUFFT_C2R, "cufftExecC2R"),
            [Element::F64, _] => (CUFFT_D2Z, "cufftExecD2Z"),
            [_, Element::F64] => (CUFFT_Z2D, "cufftExecZ2D"),
            [Element::ComplexF32, _] => (CUFFT_C2C, "cufftExecC2C"),
            _ => (CUFFT_Z2Z, "cufftExecZ2Z"),
        }
    }
}

pub struct Plan {
    gpu: &'static Gpu,
    library: &'static Library,
    problem: Problem,
    raw: Mutex<i32>,
    pub scratch_size: usize,
}

/// The latest first.
#[derive(Default)]
pub struct Plans(Mutex<VecDeque<Arc<Plan>>>);

impl Plan {
    pub fn of(gpu: &'static Gpu, problem: Problem) -> Option<Arc<Self>> {
        let mut plans = gpu.plans.0.lock();
        let plan = match plans.iter().position(|plan| plan.problem == problem) {
            Some(index) => plans.remove(index)?,
            None => Arc::new(Self::new(gpu, problem)?),
        };
        plans.push_front(plan.clone());
        plans.truncate(KEPT);
        Some(plan)
    }

    fn new(gpu: &'static Gpu, problem: Problem) -> Option<Self> {
        let (library, _bound) = (gpu.fft()?, gpu.bind()?);
        let (mut raw, mut lengths, (kind, _)) = (0_i32, problem.lengths.clone(), problem.kind());
        let (rank, count, lengths) = (lengths.len(), problem.count, lengths.as_mut_ptr());
        // With no embedding, the data is dense.
        let embedding = if problem.spacing.is_some() { lengths } else { std::ptr::null_mut() };
        let [[in_stride, in_distance], [out_stride, out_distance]] = problem.spacing.unwrap_or([[1, 0]; 2]);
        // SAFETY: these are cuFFT's signatures.
        unsafe {
            library.call("cufftCreate", words![&raw mut raw]).ok()?;
            let mut plan = Self { gpu, library, problem, raw: Mutex::new(raw), scratch_size: 0 };
            library.call("cufftSetAutoAllocation", words![raw, false]).ok()?;
            let layout = words![embedding, in_stride, in_distance, embedding, out_stride, out_distance];
            let arguments = [&words![raw, rank, lengths][..], layout, words![kind, count, &raw mut plan.scratch_size]];
            library.call("cufftMakePlanMany64", &arguments.concat()).ok().map(|()| plan)
        }
    }

    pub fn run(&self, stream: &Stream, [input, output, scratch]: [usize; 3], is_forward: bool) -> Outcome {
        let (raw, library) = (self.raw.lock(), self.library);
        // SAFETY: these are cuFFT's signatures. Only complex transforms read the direction.
        unsafe {
            stream.prepared(library.call("cufftSetStream", words![*raw, stream.raw]))?;
            if self.scratch_size > 0 {
                stream.prepared(library.call("cufftSetWorkArea", words![*raw, scratch]))?;
            }
            let result =
                library.call(self.problem.kind().1, words![*raw, input, output, if is_forward { -1_i32 } else { 1 }]);
            stream.computed(result, [CUFFT_EXEC_FAILED as i32, CUFFT_INTERNAL_ERROR as i32])
        }
    }
}

impl Drop for Plan {
    fn drop(&mut self) {
        let _bound = self.gpu.bind();
        // SAFETY: this is cuFFT's signature. Freeing the plan's tables waits for the transforms that read them.
        _ = unsafe { self.library.call("cufftDestroy", words![*self.raw.get_mut()]) };
    }
}
