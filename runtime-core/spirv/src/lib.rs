//! Translates the SPIR-V that DPC++ emits into LLVM IR for a GPU's own compiler, one kernel at a time.
//!
//! SPIR-V in the wild was debugged on Intel's GPUs, so the contract is what works there, whether or not the
//! specification promises it. Above all, a sub-group behaves as if its lanes ran in lockstep.
//!
//! | Module | Job |
//! |---|---|
//! | `words`, `outline` | The binary format, and quick questions about a module |
//! | `read`, `specialize`, `link`, `globals` | Index modules, set their constants, join them, lay out shared variables |
//! | `lower` | Turns a kernel, and every function that it reaches, into the IR |
//! | `passes` | Rewrite the IR, in the order that `passes::run` lists |
//! | `analysis` | What the passes ask: the shape of the control flow, what varies between lanes, where pointers lead |
//! | `target` | All that is particular to a vendor |
//! | `ir` | The IR, its builder and its printer |
//!
//! Optimisation and code generation are left to the vendor's compiler. The crate has no locks and no `unsafe`.

mod analysis;
mod declarations;
mod error;
mod globals;
mod ir;
mod link;
mod lower;
mod options;
pub mod outline;
mod passes;
mod read;
mod specialize;
mod target;
mod words;

use std::sync::OnceLock;

pub use error::{Error, Problem};
pub use globals::{Globals, Variable};
pub use lower::image_argument;
pub use options::{FloatOptions, Geometry, Options};
pub use read::Attributes;
use read::Module;
pub use specialize::specialize;
pub use target::Gpu;
use urox_tuning::Tunable;
pub use words::has_magic;

/// The sizes that a kernel may require.
pub const SUB_GROUP_SIZES: [u32; 3] = [8, 16, 32];
/// How much of a GPU's local memory a program may not count on: work-group operations and alignment take it.
pub const RESERVED_LOCAL_BYTES: u32 = 1024;
/// The alignment that any local argument may need, unless a kernel states a greater one.
const LOCAL_ALIGNMENT: u32 = 128;
/// The 64-bit constant that must be given the address of the program's [`Globals`] once a kernel is loaded.
pub const GLOBALS_SYMBOL: &str = "urox_globals";

/// A place in the kernel's argument block. A local argument is a `u32` offset into dynamic local memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub offset: usize,
    pub size: usize,
}

/// How a launch can run `1 << n` work-groups that are neighbours along x as one, with no change that the kernel can see.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    /// The kernel never asks about its work-group, which can simply be made longer along x.
    Unseen,
    /// Work-groups that are flat along z, and whose size is a multiple of this, are stacked along z. The kernel has no
    /// local memory, so the size of its dynamic local memory is free to tell it `n`.
    Stacked { multiple: u32 },
}

#[derive(Clone, Debug, Default)]
pub struct Translation {
    /// LLVM 7 text with typed pointers. Its compiler must fuse no arithmetic.
    pub ir: String,
    /// The kernel's name in `ir`.
    pub symbol: String,
    pub parameters: Vec<Parameter>,
    pub flushes_denormals: bool,
    /// One of the math library's functions that the kernel calls, if it calls any.
    pub math_function: Option<String>,
    /// Whether the kernel has [`GLOBALS_SYMBOL`].
    pub uses_globals: bool,
    /// Whether it has local arguments or local variables.
    pub uses_local_memory: bool,
    /// The kernel's own variables take this much at the start of dynamic local memory, before its arguments.
    pub reserved_local: u32,
    /// The greatest alignment that a local argument may need.
    pub local_alignment: u32,
    /// Whether it has a barrier for all of its work-groups, and so must be launched cooperatively.
    pub is_cooperative: bool,
    /// `None` if each of its work-groups needs a hardware group of its own.
    pub packing: Option<Packing>,
    /// Whether it reads or writes, unchecked, through one of [`Options::null_pointers`].
    pub touches_null: bool,
    /// `None` if it cannot be specialized.
    pub tunable: Option<Tunable>,
    /// A caller sets this to have it compiled sooner, and optimised less.
    pub is_draft: bool,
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
        lower::translate(self, kernel, options, lower::Imports::Required)
    }
}

/// Why some of a module's kernels cannot run on `gpu`. Empty if all can be translated.
///
/// Imported functions are taken on trust, since libsycl links its device libraries at run time.
pub fn untranslatable(module: &[u8], gpu: Gpu) -> Vec<Error> {
    let program = match Program::link(&[module]) {
        Ok(program) => program,
        Err(error) => return vec![error],
    };
    let attempt = |name| lower::translate(&program, name, Options::new(gpu), lower::Imports::Trusted).err();
    program.kernels().filter_map(attempt).collect()
}
