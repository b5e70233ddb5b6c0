//! Kernels, and the arguments that `urKernelSetArg*` collects for the next launch.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use smallvec::SmallVec;
use urox_abi::*;

use super::{Context, Mem, Program, kind};
use crate::backend::{Backend, Kernel as _};
use crate::{Object, Pointer, Result, Shared, ensure};

/// Above any driver's limit, for kernels whose driver does not tell how many arguments they take.
const MAX_ARGUMENTS: usize = 1 << 15;

pub struct Kernel<B: Backend> {
    /// Taken only on drop, to be kept until pending launches are done.
    parts: Option<Parts<B>>,
    pub(crate) staged: Mutex<Vec<Staged<B>>>,
    pub(crate) name: String,
    pub(crate) program: Option<Shared<Program<B>>>,
    pub(crate) context: Shared<Context<B>>,
}

struct Parts<B: Backend> {
    inner: B::Kernel,
    /// The build that it came from, which a rebuild of the program does not take away.
    _build: Option<Arc<B::Program>>,
}

pub(crate) enum Staged<B: Backend> {
    Unset,
    Value(SmallVec<[u8; 32]>),
    Pointer(Pointer),
    /// Weak, so that a kernel that was once given a buffer does not keep its memory.
    Buffer {
        buffer: Weak<Object<Mem<B>>>,
        writes: bool,
    },
    Local(usize),
}

kind!(Kernel, ur_kernel_handle_t_, "kernel", UR_RESULT_ERROR_INVALID_KERNEL);

impl<B: Backend> Kernel<B> {
    pub(crate) fn new(
        inner: B::Kernel,
        name: String,
        build: Option<Arc<B::Program>>,
        program: Option<&Object<Program<B>>>,
        context: &Object<Context<B>>,
    ) -> Shared<Self> {
        let (parts, program) = (Some(Parts { inner, _build: build }), program.map(Object::share));
        Object::new(Self { parts, staged: Mutex::default(), name, program, context: context.share() })
    }

    #[inline]
    pub(crate) fn inner(&self) -> &B::Kernel {
        &self.parts.as_ref().expect("present until drop").inner
    }

    #[inline]
    pub(crate) fn stage(&self, index: u32, set: impl FnOnce(&mut Staged<B>)) -> Result<()> {
        let (index, mut staged) = (index as usize, self.staged.lock());
        if index >= staged.len() {
            let count = self.inner().argument_count().unwrap_or(MAX_ARGUMENTS);
            let code = UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX;
            ensure!(index < count, code, "kernel {} has no argument {index}: it takes at most {count}", self.name);
            staged.resize_with(index + 1, || Staged::Unset);
        }
        set(&mut staged[index]);
        Ok(())
    }
}

impl<B: Backend> Drop for Kernel<B> {
    fn drop(&mut self) {
        self.context.retire(self.parts.take());
    }
}
