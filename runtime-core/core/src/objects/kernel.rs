//! Kernels, and the arguments that `urKernelSetArg*` collects for the next launch.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use smallvec::SmallVec;
use urox_abi::*;

use super::{AnyMem, Context, Mem, Program, Sampler, TextureMem, WithBuffers, kind};
use crate::backend::{Argument, Kernel as _, Sampler as _};
use crate::{Error, Object, Pointer, Result, Shared, ensure};

/// Above any driver's limit, for kernels whose driver does not tell how many arguments they take.
const MAX_ARGUMENTS: usize = 1 << 15;

pub struct Kernel<B: WithBuffers> {
    /// Taken only on drop, to be kept until pending launches are done.
    parts: Option<Parts<B>>,
    pub(crate) staged: Mutex<Vec<Staged<B>>>,
    /// Held from setting arguments to using them, by the calls that do both.
    pub(crate) argument_setting: Mutex<()>,
    pub(crate) name: String,
    pub(crate) program: Option<Shared<Program<B>>>,
    pub(crate) context: Shared<Context<B>>,
}

struct Parts<B: WithBuffers> {
    inner: B::Kernel,
    /// The build that it came from, which a rebuild of the program does not take away.
    _build: Option<Arc<B::Program>>,
}

pub(crate) enum Staged<B: WithBuffers> {
    Unset,
    Value(SmallVec<[u8; 32]>),
    Pointer(Pointer),
    /// Weak, so that a kernel that was once given a buffer does not keep its memory.
    Buffer {
        buffer: Weak<Object<Mem<B>>>,
        writes: bool,
    },
    Texture(Weak<Object<TextureMem<B>>>),
    Sampler(Shared<Sampler<B>>),
    Local(usize),
}

impl<B: WithBuffers> Clone for Staged<B> {
    fn clone(&self) -> Self {
        match self {
            Self::Unset => Self::Unset,
            Self::Value(bytes) => Self::Value(SmallVec::from_slice(bytes)),
            Self::Pointer(pointer) => Self::Pointer(*pointer),
            Self::Buffer { buffer, writes } => Self::Buffer { buffer: buffer.clone(), writes: *writes },
            Self::Texture(texture) => Self::Texture(texture.clone()),
            Self::Sampler(sampler) => Self::Sampler(sampler.clone()),
            Self::Local(size) => Self::Local(*size),
        }
    }
}

impl<B: WithBuffers> Staged<B> {
    #[inline]
    pub(crate) fn memory(memory: Option<AnyMem<B>>, writes: bool) -> Self {
        match memory {
            Some(AnyMem::Buffer(buffer)) => Self::Buffer { buffer: Arc::downgrade(&buffer.share()), writes },
            Some(AnyMem::Texture(texture)) => Self::Texture(Arc::downgrade(&texture.share())),
            None => Self::Pointer(Pointer::NULL),
        }
    }

    /// Whether the two are known to give a kernel the same.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Value(ours), Self::Value(theirs)) => ours == theirs,
            (Self::Pointer(ours), Self::Pointer(theirs)) => ours == theirs,
            (Self::Local(ours), Self::Local(theirs)) => ours == theirs,
            (Self::Buffer { buffer, writes }, Self::Buffer { buffer: other, writes: other_writes }) => {
                buffer.ptr_eq(other) && writes == other_writes
            }
            _ => false,
        }
    }

    /// What a launch carries for it. `ready` is given a memory object, and whether the kernel writes to it.
    #[inline(always)]
    pub(crate) fn argument(
        &self,
        kernel: &Kernel<B>,
        index: usize,
        device: &B::Device,
        ready: impl FnOnce(AnyMem<B>, bool) -> Result<Argument<'static>>,
    ) -> Result<Argument<'_>> {
        let fault = |code, what| Error::new(code, format!("argument {index} of kernel {} {what}", kernel.name));
        Ok(match self {
            Self::Value(bytes) => Argument::Value(bytes),
            Self::Pointer(pointer) => Argument::Pointer(*pointer),
            Self::Local(size) => Argument::Local(*size),
            Self::Buffer { buffer, writes } => {
                let released = || fault(UR_RESULT_ERROR_INVALID_MEM_OBJECT, "is a buffer that was released");
                ready(AnyMem::Buffer(&*buffer.upgrade().ok_or_else(released)?), *writes)?
            }
            Self::Texture(texture) => {
                let released = || fault(UR_RESULT_ERROR_INVALID_MEM_OBJECT, "is an image that was released");
                ready(AnyMem::Texture(&*texture.upgrade().ok_or_else(released)?), true)?
            }
            Self::Sampler(sampler) => sampler.inner().argument(device)?,
            Self::Unset => return Err(fault(UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX, "was never set")),
        })
    }
}

kind!(Kernel<WithBuffers>, ur_kernel_handle_t_, "kernel", UR_RESULT_ERROR_INVALID_KERNEL);

impl<B: WithBuffers> Kernel<B> {
    pub(crate) fn new(
        inner: B::Kernel,
        name: String,
        build: Option<Arc<B::Program>>,
        program: Option<&Object<Program<B>>>,
        context: &Object<Context<B>>,
    ) -> Shared<Self> {
        let (parts, program) = (Some(Parts { inner, _build: build }), program.map(Object::share));
        Object::new(Self {
            parts,
            staged: Mutex::default(),
            argument_setting: Mutex::new(()),
            name,
            program,
            context: context.share(),
        })
    }

    #[inline]
    pub(crate) fn inner(&self) -> &B::Kernel {
        &self.parts.as_ref().expect("present until drop").inner
    }

    /// Any number passes where the driver does not tell how many the kernel takes.
    #[inline(always)]
    pub(crate) fn check_argument_count(&self, given: usize) -> Result<()> {
        let wanted = self.inner().argument_count().unwrap_or(given);
        let code = UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX;
        ensure!(given == wanted, code, "it takes {wanted} arguments, and was given {given}");
        Ok(())
    }

    #[inline]
    pub(crate) fn stage(&self, index: u32, set: impl FnOnce(&mut Staged<B>)) -> Result<()> {
        self.slot_in(&mut self.staged.lock(), index).map(set)
    }

    /// The place for an argument, in a list that grows to hold it.
    #[inline]
    pub(crate) fn slot_in<'a>(&self, staged: &'a mut Vec<Staged<B>>, index: u32) -> Result<&'a mut Staged<B>> {
        let index = index as usize;
        if index >= staged.len() {
            self.grow(staged, index)?;
        }
        Ok(&mut staged[index])
    }

    #[cold]
    fn grow(&self, staged: &mut Vec<Staged<B>>, index: usize) -> Result<()> {
        let count = self.inner().argument_count().unwrap_or(MAX_ARGUMENTS);
        let code = UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX;
        ensure!(index < count, code, "kernel {} has no argument {index}: it takes at most {count}", self.name);
        staged.resize_with(index + 1, || Staged::Unset);
        Ok(())
    }
}

impl<B: WithBuffers> Drop for Kernel<B> {
    fn drop(&mut self) {
        self.context.work.retire(self.parts.take());
    }
}
