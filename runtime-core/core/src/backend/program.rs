//! Programs and kernels.

use std::ffi::CStr;

use urox_abi::*;
use urox_image::Choice;

use super::metadata::Metadata;
use super::{Backend, Range};
use crate::info::{KernelGroupQuery, KernelQuery, KernelSubGroupQuery};
use crate::{Answered, Error, Pointer, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Compile,
    Build,
}

/// A specialization constant.
#[derive(Clone)]
pub struct Constant {
    pub id: u32,
    pub value: Vec<u8>,
}

pub type KeptBytes = std::sync::Arc<dyn AsRef<[u8]> + Send + Sync>;

/// What the caller gave for one device, and the code in it that the device can run.
pub struct Image<'a> {
    pub bytes: &'a [u8],
    /// The same bytes, for a backend that needs them after the build. Only a binary has them.
    pub kept: Option<KeptBytes>,
    pub choice: Choice<'a>,
}

pub enum Input<'a, B: Backend> {
    /// One image for each device. They are all the same if `is_il`.
    Images { images: &'a [Image<'a>], is_il: bool },
    /// A program that came from [`Program::adopt`].
    Adopted(&'a B::Program),
    /// Compiled programs, to be linked.
    Objects(&'a [&'a B::Program]),
}

/// One compile, build or link, for all of `devices`.
pub struct Build<'a, B: Backend> {
    pub step: Step,
    pub devices: &'a [&'a B::Device],
    pub input: Input<'a, B>,
    pub options: &'a CStr,
    pub constants: &'a [Constant],
    pub metadata: &'a Metadata,
}

/// The result of a compile, build or link. Until then core holds the bytes, so that every fault reaches a build log.
pub trait Program<B: Backend>: Sized + Send + Sync {
    /// The driver's own log goes in `log`, whatever the result. Core puts the error's sentence in front of it.
    fn build(context: &B::Context, build: &Build<B>, log: &mut String) -> Result<Self>;

    /// Also returns how far it has been built.
    fn adopt(_context: &B::Context, _native: usize, _owned: bool) -> Result<(Self, ur_program_binary_type_t)> {
        Err(Error::unsupported("this backend cannot wrap a native program"))
    }

    fn native(&self) -> Result<usize>;

    /// What `urProgramCreateWithBinary` can make the program from again.
    fn binary(&self, device: &B::Device) -> Result<Vec<u8>>;

    fn kernel_names(&self) -> Result<Vec<String>>;

    /// The address and size of a device global. `name` is as libsycl gives it.
    fn global(&self, device: &B::Device, name: &CStr, metadata: &Metadata) -> Result<(Pointer, usize)>;

    /// `name` is one of [`Self::kernel_names`].
    fn function_pointer(&self, _device: &B::Device, _name: &CStr) -> Result<Pointer> {
        Err(Error::new(UR_RESULT_ERROR_FUNCTION_ADDRESS_NOT_AVAILABLE, "this backend has no device function pointers"))
    }
}

pub enum ExecInfo<'a> {
    IndirectAccess(bool),
    Pointers(&'a [Pointer]),
    Cache(ur_kernel_cache_config_t),
}

/// A kernel holds no arguments: each launch carries its own, and many threads may launch it at once.
pub trait Kernel<B: Backend>: Sized + Send + Sync {
    fn new(program: &B::Program, name: &CStr, metadata: &Metadata) -> Result<Self>;

    /// Also returns the kernel's name.
    fn adopt(_context: &B::Context, _native: usize, _owned: bool) -> Result<(Self, String)> {
        Err(Error::unsupported("this backend cannot wrap a native kernel"))
    }

    fn native(&self) -> Result<usize>;

    /// The native program of an adopted kernel, where the driver tells.
    fn native_program(&self) -> Result<Option<usize>> {
        Ok(None)
    }

    /// The number of arguments, where the driver tells.
    fn argument_count(&self) -> Option<usize>;

    /// Core answers the name, handles and the number of arguments.
    fn info(&self, query: KernelQuery) -> Result<Answered>;

    /// libsycl asks for `CompileWorkGroupSize` on every range launch.
    fn group_info(&self, device: &B::Device, query: KernelGroupQuery) -> Result<Answered>;

    fn sub_group_info(&self, device: &B::Device, query: KernelSubGroupQuery) -> Result<Answered>;

    fn suggest_local_size(&self, queue: &B::Queue, range: &Range) -> Result<[usize; 3]>;

    fn set_exec_info(&self, info: ExecInfo) -> Result<()>;

    /// How many work-groups can be resident at once.
    fn max_cooperative_groups(&self, _device: &B::Device, _items: usize, _local_memory: usize) -> Result<u32> {
        Err(Error::unsupported("this backend has no cooperative launches"))
    }
}
