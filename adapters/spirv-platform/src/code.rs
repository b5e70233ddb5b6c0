//! A SPIR-V program on one GPU. Each kernel is compiled when it is first asked for, and loaded as a module of its own.

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::sync::Arc;

use parking_lot::Mutex;
use urox_core::abi::*;
use urox_core::metadata::KernelAttributes;
use urox_core::{Error, Pointer, Result};
use urox_spirv::{Attributes, FloatOptions, GLOBALS_SYMBOL, Globals, Options, Program, Translation};
use urox_stream::driver::Handle;
use urox_stream::{Block, Code, Entry, Geometry, Gpu, Module, Needs, Packing, Variant};

use crate::{Toolchain, build_failure, dump, timed};

/// A slot for each, so that different kernels compile at the same time and the same one only once. A variant that
/// the kernel has no use for is filled with `None`.
type Kernels<T> = HashMap<(String, Variant), Arc<Mutex<Option<Option<Loaded<T>>>>>>;

pub struct Translated<T: Toolchain> {
    gpu: &'static Gpu<T::Driver>,
    toolchain: &'static T,
    program: Program,
    floats: FloatOptions,
    kernels: Mutex<Kernels<T>>,
    /// The kernel that the build translated to see that one can run, until it is loaded.
    tried: Mutex<Option<(String, Translation)>>,
    globals: Mutex<Option<Block<T::Driver>>>,
}

struct Loaded<T: Toolchain> {
    entry: Entry,
    _module: Module<T::Driver>,
}

impl<T: Toolchain> Translated<T> {
    /// `options` are those of every compile, build or link that led here, joined by spaces.
    pub fn link(gpu: &'static Gpu<T::Driver>, toolchain: &'static T, images: &[&[u8]], options: &str) -> Result<Self> {
        tracing::debug!(options, "linking SPIR-V");
        let program = Program::link(images).map_err(build_failure)?;
        let linked = Self {
            gpu,
            toolchain,
            program,
            floats: FloatOptions::parse(options),
            kernels: Mutex::default(),
            tried: Mutex::default(),
            globals: Mutex::default(),
        };
        linked.check_some_kernel_runs()?;
        Ok(linked)
    }

    /// One bad kernel must not keep the others from running. But only a build's failure reaches a SYCL program with its
    /// text, so where all are bad (and most modules have just one) they are reported here.
    fn check_some_kernel_runs(&self) -> Result<()> {
        let mut reasons = Vec::new();
        for kernel in self.program.kernels() {
            match self.translate(kernel, Variant::default()) {
                Ok(translation) => match self.toolchain.check(self.gpu, &translation) {
                    Ok(()) => {
                        *self.tried.lock() = Some((kernel.to_owned(), translation));
                        return Ok(());
                    }
                    Err(error) => reasons.push(format!("kernel {kernel}: {error}")),
                },
                Err(error) => reasons.push(error.to_string()),
            }
        }
        if reasons.is_empty() { Ok(()) } else { Err(build_failure(reasons.join("\n"))) }
    }

    fn translate(&self, kernel: &str, variant: Variant) -> std::result::Result<Translation, urox_spirv::Error> {
        let options = Options {
            gpu: T::translates_for(self.gpu),
            floats: self.floats,
            geometry: match variant.geometry {
                Geometry::Plain => urox_spirv::Geometry::Plain,
                Geometry::Offset => urox_spirv::Geometry::Offset,
                Geometry::Folded => urox_spirv::Geometry::Folded,
            },
            max_items: variant.few_registers.then(|| self.gpu.limits().max_items as u32),
            null_pointers: variant.null_pointers,
        };
        let tried = self.tried.lock().take_if(|(name, _)| name == kernel && variant == Variant::default());
        tried.map_or_else(|| timed("translated", || self.program.translate(kernel, options)), |(_, it)| Ok(it))
    }

    fn load(&self, translation: &Translation, stated: Attributes) -> Result<Loaded<T>> {
        let gpu = self.gpu;
        dump(translation, "ll", translation.ir.as_bytes());
        let binary = timed("had machine code", || self.toolchain.compile(gpu, translation))?;
        let module = timed("loaded", || Module::from_binary(gpu, &binary))?;
        let lost = |name: &str| Error::new(UR_RESULT_ERROR_INVALID_BINARY, format!("the compiled code lacks {name}"));
        let c_name = |name: &str| CString::new(name).unwrap_or_default();
        if translation.uses_globals {
            let (place, _) = module.global(&c_name(GLOBALS_SYMBOL))?.ok_or_else(|| lost(GLOBALS_SYMBOL))?;
            gpu.write(place, &self.globals_start()?.address().to_ne_bytes())?;
        }
        let found =
            module.entry(&c_name(&translation.symbol), Variant::default())?.ok_or_else(|| lost(&translation.symbol))?;
        let parameter_sizes = Some(translation.parameters.iter().map(|parameter| parameter.size as u32).collect());
        let sizes = |sizes: [u32; 3]| sizes.map(|size| size as usize);
        let attributes = KernelAttributes {
            required_local: stated.required_local.map(sizes),
            max_local: stated.max_local.map(sizes),
            max_items: None,
            required_sub_group: stated.required_sub_group,
        };
        let &Translation { uses_local_memory, reserved_local, local_alignment, is_cooperative, .. } = translation;
        let packing = translation.packing.map(|packing| match packing {
            urox_spirv::Packing::Unseen => Packing::Unseen,
            urox_spirv::Packing::Stacked { multiple } => Packing::Stacked { multiple },
        });
        let translated =
            Some(Needs { attributes, uses_local_memory, reserved_local, local_alignment, is_cooperative, packing });
        Ok(Loaded { entry: Entry { parameter_sizes, translated, ..found }, _module: module })
    }

    fn layout(&self) -> Result<&Globals> {
        self.program.globals().map_err(build_failure)
    }

    /// Makes the program's global variables, when they are first needed.
    fn globals_start(&self) -> Result<Pointer> {
        let mut globals = self.globals.lock();
        if let Some(block) = &*globals {
            return Ok(block.start);
        }
        let block = Block::new(self.gpu, self.layout()?.size as usize)?;
        let start = block.start;
        for (offset, bytes) in self.layout()?.contents(start.address() as u64) {
            self.gpu.write(start.offset(offset as usize), &bytes)?;
        }
        *globals = Some(block);
        Ok(start)
    }
}

impl<T: Toolchain> Code for Translated<T> {
    fn entry(&self, kernel: &CStr, variant: Variant) -> Result<Option<Entry>> {
        let name = kernel.to_string_lossy();
        let Some(attributes) = self.program.attributes(&name) else { return Ok(None) };
        let slot = self.kernels.lock().entry((name.to_string(), variant)).or_default().clone();
        let mut slot = slot.lock();
        if slot.is_none() {
            // The caller names the kernel.
            let unnamed = |error| build_failure(urox_spirv::Error { kernel: None, ..error });
            let translation = self.translate(&name, variant).map_err(unnamed)?;
            let is_needed = variant.null_pointers == 0 || translation.touches_null;
            *slot = Some(is_needed.then(|| self.load(&translation, attributes)).transpose()?);
        }
        Ok(slot.iter().flatten().next().map(|loaded| loaded.entry.clone()))
    }

    fn global(&self, symbol: &CStr) -> Result<Option<(Pointer, usize)>> {
        let Some(variable) = self.layout()?.find(&symbol.to_string_lossy()) else { return Ok(None) };
        Ok(Some((self.globals_start()?.offset(variable.offset as usize), variable.size as usize)))
    }

    fn kernel_names(&self) -> Result<Vec<String>> {
        Ok(self.program.kernels().map(str::to_owned).collect())
    }

    fn binary(&self) -> Vec<u8> {
        self.program.image()
    }

    fn native(&self) -> Result<Handle> {
        Err(Error::unsupported("a translated program has a module for each kernel, and no single one"))
    }
}
