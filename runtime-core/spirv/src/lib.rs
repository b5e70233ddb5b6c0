//! Translates the SPIR-V that DPC++ emits into NVVM IR, one kernel at a time.
//!
//! The passes are `read`, `specialize`, `link` and `lower`, which writes through `ir`. All that is particular
//! to NVIDIA is behind `target::Target`. Optimisation and code generation are left to libnvvm.

mod declarations;
mod error;
mod globals;
mod ir;
mod link;
mod lower;
mod read;
mod specialize;
mod target;
mod types;

use std::sync::OnceLock;

pub use error::{Error, Problem};
pub use globals::{Globals, Variable};
pub use read::Attributes;
use read::Module;
pub use specialize::specialize;

/// The sizes that a kernel may require. The narrower ones are sections of a warp.
pub const SUB_GROUP_SIZES: [u32; 3] = [8, 16, 32];
/// The most local memory that work-group operations add to a kernel, in bytes.
pub const SCRATCH_BYTES: u32 = 256;
/// The 64-bit constant that must be given the address of the program's [`Globals`] once a kernel is loaded.
pub const GLOBALS_SYMBOL: &str = "urox_globals";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Options {
    /// The compute capability, as in `90`.
    pub sm: u32,
    /// Adds a last parameter of three `u32`, the global offset. Without it the offset is zero.
    pub global_offset: bool,
    /// Makes the kernel use few enough registers for work-groups of this many items.
    pub max_items: Option<u32>,
}

/// A place in the kernel's argument block. A local argument is a `u32` offset into dynamic shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub offset: usize,
    pub size: usize,
}

#[derive(Clone, Debug)]
pub struct Translation {
    /// LLVM 7 text with typed pointers.
    pub ir: String,
    /// The kernel's name in `ir`.
    pub symbol: String,
    pub parameters: Vec<Parameter>,
    /// Whether a multiplication and an addition may be fused.
    pub contracts: bool,
    /// One of the libdevice functions that the kernel calls, if it calls any.
    pub math_function: Option<String>,
    /// Whether the kernel has [`GLOBALS_SYMBOL`].
    pub uses_globals: bool,
    pub has_local_arguments: bool,
}

/// Linked modules.
pub struct Program {
    linked: link::Linked,
    globals: OnceLock<Result<Globals, Problem>>,
}

impl Program {
    pub fn link(images: &[&[u8]]) -> Result<Self, Error> {
        let modules = images.iter().map(|image| Module::read_all(image)).collect::<Result<Vec<_>, _>>()?;
        Ok(Self { linked: link::Linked::new(modules.into_iter().flatten().collect()), globals: OnceLock::new() })
    }

    /// One image that links to the same program. Only this crate reads the image of several modules.
    pub fn image(&self) -> Vec<u8> {
        Module::write_all(&self.linked.modules)
    }

    pub fn kernels(&self) -> impl Iterator<Item = &str> {
        self.linked.modules.iter().flat_map(|module| module.kernels())
    }

    /// `None` if there is no such kernel.
    pub fn attributes(&self, kernel: &str) -> Option<Attributes> {
        self.linked.kernel(kernel).map(|(_, attributes)| attributes)
    }

    /// The variables that all of the program's kernels share.
    pub fn globals(&self) -> Result<&Globals, Problem> {
        self.globals.get_or_init(|| Globals::lay_out(self)).as_ref().map_err(Problem::clone)
    }

    pub fn translate(&self, kernel: &str, options: Options) -> Result<Translation, Error> {
        lower::kernel(self, kernel, options, lower::Imports::Required)
    }
}

/// Why some of a module's kernels cannot run on compute capability `sm`. Empty if all can be translated.
///
/// Imported functions are taken on trust, since libsycl links its device libraries at run time.
pub fn untranslatable(module: &[u8], sm: u32) -> Vec<Error> {
    let program = match Program::link(&[module]) {
        Ok(program) => program,
        Err(error) => return vec![error],
    };
    let options = Options { sm, ..Options::default() };
    program.kernels().filter_map(|name| lower::kernel(&program, name, options, lower::Imports::Trusted).err()).collect()
}
