//! A SPIR-V program on one GPU. Each kernel is compiled when it is first asked for, and loaded as a module of its own.

use std::collections::HashMap;
use std::ffi::CStr;
use std::sync::{Arc, Once};

use parking_lot::Mutex;
use urox_cache::Cache;
use urox_core::settings::Specialize;
use urox_core::{Error, Pointer, Result, background, process, settings};
use urox_spirv::{Attributes, FloatOptions, Globals, Options, Program, Translation};
use urox_stream::driver::Handle;
use urox_stream::{Block, Code, Entry, Geometry, Gpu, Loaded, Variant};

use crate::forms::{Forms, Source};
use crate::load::{compile, load};
use crate::{Toolchain, applications, build_failure, timed, unfinished};

/// A slot for each, so that different kernels compile at the same time and the same one only once. A variant that
/// the kernel has no use for is filled with `None`.
type Kernels = HashMap<(String, Variant), Arc<Mutex<Option<Option<Loaded>>>>>;

pub struct Translated<T: Toolchain> {
    gpu: &'static Gpu<T::Driver>,
    toolchain: &'static T,
    program: Arc<Program>,
    floats: FloatOptions,
    kernels: Mutex<Kernels>,
    /// The kernel that the build translated to see that one can run, until it is loaded.
    tried: Mutex<Option<(String, Translation)>>,
    globals: Mutex<Option<Block<T::Driver>>>,
    looked_ahead: Once,
}

/// Whether there is a spare core, and a cache that keeps what it makes.
fn can_compile_for_the_cache() -> bool {
    let has_room = Cache::shared().is_some_and(|cache| cache.limit() > 0) && settings::DUMP_DIR.get().is_none();
    has_room && process::usable_cores() > 1
}

impl<T: Toolchain> Translated<T> {
    /// `options` are those of every compile, build or link that led here, joined by spaces.
    pub fn link(gpu: &'static Gpu<T::Driver>, toolchain: &'static T, images: &[&[u8]], options: &str) -> Result<Self> {
        tracing::debug!(options, "linking SPIR-V");
        let program = Arc::new(Program::link(images).map_err(build_failure)?);
        let linked = Self {
            gpu,
            toolchain,
            program,
            floats: FloatOptions::parse(options),
            kernels: Mutex::default(),
            tried: Mutex::default(),
            globals: Mutex::default(),
            looked_ahead: Once::new(),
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
            floats: self.floats,
            geometry: match variant.geometry {
                Geometry::Plain => urox_spirv::Geometry::Plain,
                Geometry::Offset => urox_spirv::Geometry::Offset,
                Geometry::Folded => urox_spirv::Geometry::Folded,
            },
            max_items: variant.few_registers.then(|| self.gpu.limits().max_items as u32),
            null_pointers: variant.null_pointers,
            ..Options::new(T::translates_for(self.gpu))
        };
        let tried = self.tried.lock().take_if(|(name, _)| name == kernel && variant == Variant::default());
        tried.map_or_else(|| timed("translated", || self.program.translate(kernel, options)), |(_, it)| Ok(it))
    }

    /// Machine code for a kernel that is not in the cache. If that is a draft, the translation is marked so.
    fn compile_missing(&self, kernel: &str, variant: Variant, translation: &mut Translation) -> Result<Vec<u8>> {
        let &Self { gpu, toolchain, .. } = self;
        self.looked_ahead.call_once(|| self.compile_ahead(kernel));
        // A draft that gets hot gives way to specialized forms, and a later run has the real thing.
        let is_tuned = variant == Variant::default()
            && translation.tunable.is_some()
            && settings::SPECIALIZE.get() != Some(Specialize::Off);
        if is_tuned && applications::may_start_as_draft(kernel) && can_compile_for_the_cache() {
            let draft = Translation { is_draft: true, ..translation.clone() };
            if let Ok(binary) = compile(gpu, toolchain, &draft) {
                let whole = std::mem::replace(translation, draft);
                unfinished::compile_on(&background::FOR_LATER_RUNS, gpu, toolchain, whole);
                return Ok(binary);
            }
        }
        compile(gpu, toolchain, translation)
    }

    fn load(&self, kernel: &str, variant: Variant, mut translation: Translation, stated: Attributes) -> Result<Loaded> {
        let &Self { gpu, toolchain, floats, .. } = self;
        let cached = toolchain.look_up(gpu, &translation);
        let binary = cached.map_or_else(|| self.compile_missing(kernel, variant, &mut translation), Ok)?;
        let globals = translation.uses_globals.then(|| self.globals_start()).transpose()?;
        let mut loaded = load(gpu, &translation, &binary, stated, globals)?;
        let source = Source {
            gpu,
            toolchain,
            program: self.program.clone(),
            floats,
            null_pointers: variant.null_pointers,
            stated,
            globals,
        };
        loaded.entry.specializer = Forms::of(source, kernel, translation).map(|it| Arc::new(it) as _);
        Ok(loaded)
    }

    /// A program that needs one kernel of a small module compiled will soon need the others. Spare cores put those in the
    /// kernel cache meanwhile.
    fn compile_ahead(&self, first: &str) {
        const MOST_KERNELS: usize = 32;
        if !can_compile_for_the_cache() || self.program.kernels().nth(MOST_KERNELS).is_some() {
            return;
        }
        background::prepare_for_exit();
        for kernel in self.program.kernels().filter(|&kernel| kernel != first).map(str::to_owned) {
            let (&Self { gpu, toolchain, floats, .. }, program) = (self, Arc::downgrade(&self.program));
            let job = move || {
                let options = Options { floats, ..Options::new(T::translates_for(gpu)) };
                if let Some(Ok(translation)) = program.upgrade().map(|program| program.translate(&kernel, options)) {
                    _ = compile(gpu, toolchain, &translation);
                }
            };
            background::AHEAD.run_after(|| toolchain.load(), job);
        }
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
            *slot = Some(is_needed.then(|| self.load(&name, variant, translation, attributes)).transpose()?);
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
