//! Loaded modules, their variables and their kernels.

use std::collections::HashMap;
use std::ffi::{CString, OsStr};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use parking_lot::Mutex;

use crate::config::{
    BLOCKS_PER_MULTIPROCESSOR, Model, SETTINGS, THREADS_PER_BLOCK, THREADS_PER_MULTIPROCESSOR, Vendor,
};
use crate::context::Context;
use crate::error::{Code, Result};
use crate::handles::{Handle, Table};
use crate::image::{self, Contents};
use crate::memory;
use crate::ptx::{self, Definition, Kernel, Program, Space};
use crate::region::{Kind, Region};

pub static MODULES: Table<Module> = Table::new("module", Code::INVALID_HANDLE);
pub static FUNCTIONS: Table<Function> = Table::new("function", Code::INVALID_HANDLE);
/// The PTX units that each link has been given.
pub static LINKS: Table<Mutex<Link>> = Table::new("link", Code::INVALID_HANDLE);

pub struct Link {
    pub context: Arc<Context>,
    pub units: Vec<String>,
    pub output: Vec<u8>,
    pub log: crate::api::JitLog,
}

pub struct Module {
    pub context: Arc<Context>,
    /// `None` for machine code, which loads but cannot run.
    program: Option<Arc<Program>>,
    /// The kernels in machine code, or `None` if any name will do.
    native_kernels: Option<Vec<String>>,
    addresses: Vec<u64>,
    variables: HashMap<usize, Arc<Region>>,
    functions: Mutex<HashMap<String, Handle>>,
}

pub struct Function {
    pub context: Arc<Context>,
    pub name: String,
    pub c_name: CString,
    pub module: Handle,
    pub kernel: Option<Kernel>,
    /// The offset and size of each parameter.
    pub parameters: Vec<(usize, usize)>,
    pub max_dynamic_shared: AtomicU32,
    pub allows_large_clusters: AtomicBool,
    pub is_unloaded: AtomicBool,
}

/// Assembles and links PTX as the device's compiler would.
pub fn compile(units: &[String], model: &Model) -> Result<Program> {
    let (major, minor) = (SETTINGS.driver_version as u32 / 1000, SETTINGS.driver_version as u32 % 1000 / 10);
    let limits = match model.vendor {
        // CUDA 12.x takes PTX 8.x, except that 12.6 to 12.9 lag by one.
        Vendor::Nvidia => ptx::Limits {
            target: (model.capability.0 * 10 + model.capability.1) as u32,
            version: major.saturating_sub(4) * 10 + minor - u32::from(major == 12 && minor >= 6),
        },
        Vendor::Amd => ptx::Limits { target: u32::MAX, version: u32::MAX },
    };
    let program = ptx::parse(units.iter().map(String::as_str), limits)?;
    if let (Some(assembler), [unit]) = (std::env::var_os("UROX_FAKE_PTXAS"), units) {
        check_with(&assembler, unit, model)?;
    }
    Ok(program)
}

/// Has NVIDIA's own assembler judge the text, since only it knows which instructions each architecture has.
fn check_with(assembler: &OsStr, unit: &str, model: &Model) -> Result {
    let run = || {
        let source = tempfile::Builder::new().suffix(".ptx").tempfile()?;
        std::fs::write(&source, unit)?;
        Command::new(assembler)
            .args(["-O0", "-o", "/dev/null", "-arch", &model.architecture])
            .arg(source.path())
            .output()
    };
    let output = run().map_err(|error| Code::JIT_COMPILER_NOT_FOUND.because(error.to_string()))?;
    let log = String::from_utf8_lossy(&output.stderr).into_owned();
    if output.status.success() { Ok(()) } else { Err(Code::INVALID_PTX.because(log)) }
}

impl Module {
    pub fn load(context: Arc<Context>, image: &[u8]) -> Result<Self> {
        let model = &context.device.model;
        let loaded = image::open(image, model).and_then(|contents| match contents {
            Contents::Ptx(units) => Ok((Some(Arc::new(compile(&units, model)?)), None)),
            Contents::MachineCode { kernels } => Ok((None, Some(kernels))),
        });
        let (program, native_kernels) =
            if SETTINGS.do_nothing { (loaded.ok().and_then(|it| it.0), None) } else { loaded? };
        let addresses = program.as_deref().map(Kernel::function_addresses).unwrap_or_default();
        let (variables, functions) = Default::default();
        let mut module = Self { context, program, native_kernels, addresses, variables, functions };
        module.place_variables()?;
        Ok(module)
    }

    fn place_variables(&mut self) -> Result {
        let symbols = self.program.iter().flat_map(|program| program.symbols.iter().enumerate());
        let variables = symbols.filter_map(|(index, symbol)| match &symbol.definition {
            Definition::Variable(variable) if variable.space == Space::Global => Some((index, variable)),
            _ => None,
        });
        for (index, variable) in variables.clone() {
            let region = memory::allocate(self.context.device, Kind::Variable, variable.size.max(1))?;
            self.addresses[index] = region.address;
            self.variables.insert(index, region);
        }
        for (index, variable) in variables {
            let region = &self.variables[&index];
            let bytes = region.span(region.address, region.size);
            bytes.fill(&[0]);
            bytes.write(&variable.initial);
            for pointer in &variable.pointers {
                let target = self.addresses[pointer.symbol].wrapping_add(pointer.addend);
                bytes.part(pointer.offset as u64, 8).write(&target.to_le_bytes());
            }
        }
        Ok(())
    }

    pub fn variable(&self, name: &str) -> Result<&Region> {
        let region = self.program.as_ref().and_then(|program| self.variables.get(program.by_name.get(name)?));
        region.map(Arc::as_ref).ok_or_else(|| Code::NOT_FOUND.because(format!("the module has no variable `{name}`")))
    }

    /// `module` is this one's handle.
    pub fn function(&self, module: Handle, name: &str) -> Result<Handle> {
        let mut functions = self.functions.lock();
        if let Some(handle) = functions.get(name) {
            return Ok(*handle);
        }
        let kernel = self.program.as_ref().and_then(|program| Kernel::new(program, name, &self.addresses));
        let is_native = self.native_kernels.iter().flatten().any(|kernel| kernel == name);
        if kernel.is_none() && !is_native && !SETTINGS.do_nothing {
            return Err(Code::NOT_FOUND.because(format!("the module has no kernel `{name}`")));
        }
        let static_shared = kernel.as_ref().map_or(0, |kernel| kernel.static_shared);
        let handle = FUNCTIONS.insert(Function {
            context: self.context.clone(),
            name: name.to_owned(),
            c_name: CString::new(name).unwrap_or_default(),
            module,
            parameters: kernel.as_ref().map(Kernel::parameters).unwrap_or_default(),
            kernel,
            max_dynamic_shared: self.context.device.model.default_shared().saturating_sub(static_shared).into(),
            allows_large_clusters: false.into(),
            is_unloaded: false.into(),
        });
        functions.insert(name.to_owned(), handle);
        Ok(handle)
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        self.variables.values().for_each(|region| memory::forget(region));
        for function in self.functions.get_mut().values().filter_map(|handle| FUNCTIONS.remove(*handle).ok()) {
            function.is_unloaded.store(true, SeqCst);
        }
    }
}

impl Function {
    pub fn find(handle: Handle) -> Result<Arc<Self>> {
        Context::current().and_then(|_| FUNCTIONS.get(handle))
    }

    pub fn static_shared(&self) -> u32 {
        self.kernel.as_ref().map_or(0, |kernel| kernel.static_shared)
    }

    pub fn required_block(&self) -> Option<[u32; 3]> {
        self.kernel.as_ref()?.entry().required_block
    }

    pub fn begins_with_wait(&self) -> bool {
        let first = self.kernel.as_ref().and_then(|kernel| kernel.entry().code.first());
        first.is_some_and(|first| &*first.name == "griddepcontrol.wait" && first.guard.is_none())
    }

    pub fn max_threads(&self) -> u32 {
        let required = self.required_block().map(|sizes| sizes.iter().product());
        let declared = self.kernel.as_ref().and_then(|kernel| kernel.entry().max_threads);
        declared.or(required).unwrap_or(THREADS_PER_BLOCK).min(THREADS_PER_BLOCK)
    }

    /// How many blocks of this shape one multiprocessor holds at once.
    pub fn resident_blocks(&self, threads: u32, dynamic_shared: u64) -> u32 {
        if threads == 0 || threads > self.max_threads() || dynamic_shared > self.max_dynamic_shared.load(SeqCst).into()
        {
            return 0;
        }
        let model = &self.context.device.model;
        let by_threads = THREADS_PER_MULTIPROCESSOR / threads.next_multiple_of(model.warp_size());
        let by_memory = model.max_shared().checked_div(self.static_shared() + dynamic_shared as u32);
        by_threads.min(by_memory.unwrap_or(u32::MAX)).min(BLOCKS_PER_MULTIPROCESSOR)
    }
}
