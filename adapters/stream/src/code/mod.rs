//! Code that a GPU can run.

pub mod builtin;
pub mod foreign;
pub mod idle_loads;
pub mod origin;
pub mod specializer;
pub mod translated;
pub mod twin;
pub mod variant;

use std::ffi::{CStr, CString};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use memmap2::MmapMut;
use parking_lot::Mutex;
use urox_core::abi::*;
use urox_core::image::{self, Choice, Refusal};
use urox_core::metadata::KernelAttributes;
use urox_core::{Error, Pointer, Result};

use self::origin::Origin;
use self::specializer::{Specializer, Specializers};
use self::twin::Twin;
use self::variant::{Geometry, Packing, Variant};
use crate::driver::followers::Follower;
use crate::driver::{Gpu, Handle, Vendor};

/// A kernel as the driver knows it.
#[derive(Clone)]
pub struct Entry {
    pub function: Handle,
    pub parameter_sizes: Option<Vec<u32>>,
    pub translated: Option<Needs>,
    pub specializer: Option<Arc<dyn Specializer>>,
}

/// What a kernel that was translated from SPIR-V needs of its launches.
#[derive(Clone, Copy)]
pub struct Needs {
    /// SPIR-V states these itself, in place of the program's metadata.
    pub attributes: KernelAttributes,
    pub uses_local_memory: bool,
    /// Its own variables take this much at the start of dynamic local memory.
    pub reserved_local: u32,
    pub local_alignment: u32,
    pub is_cooperative: bool,
    pub packing: Option<Packing>,
}

/// Code that one GPU can run.
pub trait Code: Send + Sync {
    /// `None` if there is no such kernel, or if it has no use for that variant, or cannot be compiled so.
    fn entry(&self, kernel: &CStr, variant: Variant) -> Result<Option<Entry>>;

    fn global(&self, symbol: &CStr) -> Result<Option<(Pointer, usize)>>;

    fn kernel_names(&self) -> Result<Vec<String>>;

    fn binary(&self) -> Vec<u8>;

    fn native(&self) -> Result<Handle>;

    /// Whether the caller may unload it. Its launches are then never deferred, so that the driver knows of them.
    fn is_foreign(&self) -> bool {
        false
    }
}

const OFFSET_SUFFIX: &str = "_with_offset";

/// An image that the driver has loaded.
pub struct Module<D: Vendor> {
    gpu: &'static Gpu<D>,
    handle: Handle,
    owned: bool,
    /// The binary and a closing zero, unless the caller loaded the module.
    image: Option<MmapMut>,
    /// Where its kernels may get copies that can start early.
    pub(crate) origin: Option<Arc<Origin>>,
    pub(crate) specializers: Option<Specializers>,
    kernels: OnceLock<Vec<image::Kernel>>,
    functions: Mutex<Vec<Handle>>,
}

fn refused(refusal: Refusal) -> Error {
    Error::new(UR_RESULT_ERROR_INVALID_BINARY, refusal.to_string())
}

impl<D: Vendor> Module<D> {
    /// Loads the closest code in an image, or links that of several.
    pub fn load(gpu: &'static Gpu<D>, images: &[&[u8]], options: &CStr, log: &mut String) -> Result<Self> {
        let device = gpu.description.image_device();
        let choose = |image| image::choose(image, &device).map_err(refused);
        let choices = images.iter().copied().map(choose).collect::<Result<Vec<_>>>()?;
        if let [only] = &choices[..] {
            return Self::from_choice(gpu, only, options, log);
        }
        // Finished binaries cannot be linked, but the portable code beside them can.
        let choices: Vec<_> = choices.into_iter().map(|choice| choice.fallback(&device).unwrap_or(choice)).collect();
        Self::attempt(gpu, &choices.iter().collect::<Vec<_>>(), options, log)
    }

    pub(crate) fn from_choice(gpu: &'static Gpu<D>, choice: &Choice, options: &CStr, log: &mut String) -> Result<Self> {
        let device = gpu.description.image_device();
        let is_about_the_image = |error: &Error| {
            [UR_RESULT_ERROR_INVALID_BINARY, UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE].contains(&error.code())
        };
        match Self::attempt(gpu, &[choice], options, log) {
            Err(error) if is_about_the_image(&error) => match choice.fallback(&device) {
                Some(portable) => Self::from_choice(gpu, &portable, options, log),
                None => {
                    let diagnosis = choice.explain_failure(&device, format!("{error}\n{log}").trim());
                    Err(Error::new(error.code(), diagnosis).with_native(error.native().unwrap_or(0)))
                }
            },
            loaded => loaded,
        }
    }

    fn attempt(gpu: &'static Gpu<D>, choices: &[&Choice], options: &CStr, log: &mut String) -> Result<Self> {
        gpu.bind()?;
        Self::from_binary(gpu, D::compile(gpu, choices, options, log)?.as_deref().unwrap_or(&choices[0].code))
    }

    pub fn from_binary(gpu: &'static Gpu<D>, binary: &[u8]) -> Result<Self> {
        let api = gpu.bind()?;
        gpu.prints.fetch_or(D::prepare_for_printf(api, binary), Relaxed);
        let (handle, image) = api.load_module(binary)?;
        Ok(Self::new(gpu, handle, true, Some(image)))
    }

    pub(crate) fn adopt(gpu: &'static Gpu<D>, handle: Handle, owned: bool) -> Self {
        // There is no image to tell by.
        gpu.prints.store(true, Relaxed);
        Self::new(gpu, handle, owned, None)
    }

    fn new(gpu: &'static Gpu<D>, handle: Handle, owned: bool, image: Option<MmapMut>) -> Self {
        let (kernels, functions) = Default::default();
        Self { gpu, handle, owned, image, origin: None, specializers: None, kernels, functions }
    }

    fn bytes(&self) -> &[u8] {
        self.image.as_ref().map_or(&[], |image| &image[..image.len() - 1])
    }

    /// Read only when the driver cannot answer, so that a program pays nothing for kernels that it never uses.
    /// They are sorted by name.
    fn kernels(&self) -> &[image::Kernel] {
        let device = self.gpu.description.image_device();
        let read = || image::choose(self.bytes(), &device).and_then(|choice| choice.kernels(&device));
        self.kernels.get_or_init(|| {
            let mut kernels = read().unwrap_or_default();
            kernels.sort_unstable_by(|one, other| one.name.cmp(&other.name));
            kernels
        })
    }
}

impl<D: Vendor> Code for Module<D> {
    fn entry(&self, kernel: &CStr, variant: Variant) -> Result<Option<Entry>> {
        let name = kernel.to_string_lossy();
        let symbol = match variant {
            Variant { geometry: Geometry::Plain, few_registers: false, null_pointers: 0 } => name.to_string(),
            Variant { geometry: Geometry::Offset, few_registers: false, null_pointers: 0 } => {
                format!("{name}{OFFSET_SUFFIX}")
            }
            _ => return Ok(None),
        };
        let api = self.gpu.bind()?;
        let c_symbol = CString::new(&*symbol).unwrap_or_default();
        let Some(function) = api.function(self.handle, &c_symbol)? else {
            return Ok(None);
        };
        let specializer = self.specializers.as_ref().map(|of| of(&c_symbol));
        if self.gpu.function_names.lock().insert(function, name.into_owned()).is_none() {
            self.functions.lock().push(function);
            if self.gpu.overlaps_kernels && D::kernels_wait(self.bytes()) {
                let is_brief = D::is_brief(self.bytes(), &c_symbol);
                self.gpu.followers.add(function, Arc::new(Follower::Ready { function, is_brief }));
            } else if let Some(twin) = self.origin.as_ref().and_then(|it| Twin::of(self.gpu, it, c_symbol, function)) {
                self.gpu.followers.add(function, twin);
            }
        }
        let place = || self.kernels().binary_search_by(|kernel| kernel.name.cmp(&symbol)).ok();
        let stated = || self.kernels()[place()?].parameters.as_ref();
        let sizes = D::parameter_sizes(api, function).or_else(|| Some(stated()?.iter().map(|it| it.size).collect()));
        // A guard finds an argument by the sizes of those before it, which are checked only if they are known.
        let specializer = specializer.filter(|_| sizes.is_some());
        Ok(Some(Entry { function, parameter_sizes: sizes, translated: None, specializer }))
    }

    fn global(&self, symbol: &CStr) -> Result<Option<(Pointer, usize)>> {
        self.gpu.bind()?.global(self.handle, symbol)
    }

    fn kernel_names(&self) -> Result<Vec<String>> {
        if self.image.is_none() {
            return Err(no_image());
        }
        Ok(self
            .kernels()
            .iter()
            .map(|kernel| kernel.name.clone())
            .filter(|name| !name.ends_with(OFFSET_SUFFIX))
            .collect())
    }

    fn binary(&self) -> Vec<u8> {
        self.bytes().to_vec()
    }

    fn native(&self) -> Result<Handle> {
        Ok(self.handle)
    }

    fn is_foreign(&self) -> bool {
        !self.owned
    }
}

impl<D: Vendor> Drop for Module<D> {
    fn drop(&mut self) {
        let Ok(api) = self.gpu.bind() else { return };
        self.gpu.unloads.fetch_add(1, Relaxed);
        for &function in self.functions.get_mut().iter() {
            self.gpu.function_names.lock().remove(&function);
            self.gpu.followers.remove(function);
        }
        if self.owned {
            api.unload_module(self.handle);
        }
    }
}

pub(crate) fn no_image() -> Error {
    Error::new(UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION, "the driver does not give back a native module's image")
}
