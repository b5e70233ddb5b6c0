//! Programs: for each GPU, an image that is waiting to be linked, or loaded code.

pub mod foreign;
pub mod translated;

use std::ffi::{CStr, CString};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use memmap2::MmapMut;
use parking_lot::Mutex;
use urox_core::abi::*;
use urox_core::backend::{self, Build, Input, Step};
use urox_core::image::{self, Choice, Refusal};
use urox_core::metadata::{KernelAttributes, Metadata};
use urox_core::{Error, Pointer, Result};

use crate::context::Context;
use crate::driver::{Driver, Handle};
use crate::{Adopted, Device, Gpu, StandIn, Streams, Translator};

/// A kernel as the driver knows it.
#[derive(Clone)]
pub struct Entry {
    pub function: Handle,
    pub parameter_sizes: Option<Vec<u32>>,
    /// Where the code itself states them, and not the program's metadata.
    pub attributes: Option<KernelAttributes>,
    /// The least dynamic local memory that a launch gets, in bytes.
    pub least_local: u32,
}

/// Code that one GPU can run.
pub trait Code: Send + Sync {
    /// A launch with a global offset runs a twin of the kernel, which takes the offset as a last parameter.
    fn entry(&self, kernel: &CStr, with_offset: bool) -> Result<Option<Entry>>;

    /// The kernel compiled anew, with few enough registers for the largest work-groups that the GPU has.
    fn entry_for_largest_groups(&self, _kernel: &CStr, _with_offset: bool) -> Result<Option<Entry>> {
        Ok(None)
    }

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
pub struct Module<D: Driver> {
    gpu: &'static Gpu<D>,
    handle: Handle,
    owned: bool,
    /// The binary and a closing zero, unless the caller loaded the module.
    image: Option<MmapMut>,
    kernels: OnceLock<Vec<image::Kernel>>,
    functions: Mutex<Vec<Handle>>,
}

fn refused(refusal: Refusal) -> Error {
    Error::new(UR_RESULT_ERROR_INVALID_BINARY, refusal.to_string())
}

/// A driver that has run out of memory or lost its device has found no fault in the programs.
fn link_failure(error: Error) -> Error {
    match error.code() {
        UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY | UR_RESULT_ERROR_DEVICE_LOST => error,
        _ => error.with_code(UR_RESULT_ERROR_PROGRAM_LINK_FAILURE).context("the programs do not link"),
    }
}

impl<D: Driver> Module<D> {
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

    fn from_choice(gpu: &'static Gpu<D>, choice: &Choice, options: &CStr, log: &mut String) -> Result<Self> {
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
        let (handle, image) = api.load_module(binary)?;
        let mut module = Self::adopt(gpu, handle, true);
        module.image = Some(image);
        Ok(module)
    }

    pub(crate) fn adopt(gpu: &'static Gpu<D>, handle: Handle, owned: bool) -> Self {
        let (image, kernels, functions) = Default::default();
        Self { gpu, handle, owned, image, kernels, functions }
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

impl<D: Driver> Code for Module<D> {
    fn entry(&self, kernel: &CStr, with_offset: bool) -> Result<Option<Entry>> {
        let name = kernel.to_string_lossy();
        let symbol = format!("{name}{}", if with_offset { OFFSET_SUFFIX } else { "" });
        let api = self.gpu.bind()?;
        let Some(function) = api.function(self.handle, &CString::new(&*symbol).unwrap_or_default())? else {
            return Ok(None);
        };
        if self.gpu.function_names.lock().insert(function, name.into_owned()).is_none() {
            self.functions.lock().push(function);
        }
        let place = || self.kernels().binary_search_by(|kernel| kernel.name.cmp(&symbol)).ok();
        let stated = || self.kernels()[place()?].parameters.as_ref();
        let sizes = api.driver.parameter_sizes(function).or_else(|| Some(stated()?.iter().map(|it| it.size).collect()));
        Ok(Some(Entry { function, parameter_sizes: sizes, attributes: None, least_local: 0 }))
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

impl<D: Driver> Drop for Module<D> {
    fn drop(&mut self) {
        let Ok(api) = self.gpu.bind() else { return };
        self.gpu.unloads.fetch_add(1, Relaxed);
        self.functions.get_mut().iter().for_each(|function| _ = self.gpu.function_names.lock().remove(function));
        if self.owned {
            api.unload_module(self.handle);
        }
    }
}

enum Unit {
    /// Compiled but not linked: the image as it was given.
    Object(Vec<u8>),
    Loaded(Arc<dyn Code>),
}

pub struct Program<D: Driver> {
    units: Vec<(&'static Gpu<D>, Unit)>,
    /// On the SPIR-V platform, where it is the native handle. An adopted kernel's program holds the kernel's.
    stand_in: Option<Box<dyn StandIn>>,
    translator: Option<&'static dyn Translator<D>>,
    /// Those of each step that made it, joined by spaces.
    options: String,
}

impl<D: Driver> Program<D> {
    /// Wraps a program or a kernel that was made with OpenCL's calls, and gives the kernel's name.
    pub(crate) fn of_stand_in(
        context: &Context<D>,
        native: usize,
        owned: bool,
    ) -> Option<Result<(Self, Option<CString>)>> {
        let translator = context.translated.as_ref()?.0;
        let adopted = translator.adopt_code(&context.gpus, native, owned);
        Some(adopted.map(|Adopted { code, kernel, stand_in }| {
            let units = context.gpus.iter().copied().zip(code.into_iter().map(Unit::Loaded)).collect();
            (Self { units, stand_in: Some(stand_in), translator: Some(translator), options: String::new() }, kernel)
        }))
    }

    pub(crate) fn of_code(gpu: &'static Gpu<D>, code: Arc<dyn Code>) -> Self {
        Self { units: vec![(gpu, Unit::Loaded(code))], stand_in: None, translator: None, options: String::new() }
    }

    /// The native handle of one of its kernels, on the SPIR-V platform.
    pub(crate) fn kernel_stand_in(&self, name: &CStr) -> Result<Option<Box<dyn StandIn>>> {
        let both = self.translator.zip(self.stand_in.as_deref());
        both.map(|(translator, program)| translator.kernel_stand_in(program, name)).transpose()
    }

    fn unit(&self, gpu: &Gpu<D>) -> Result<&Unit> {
        self.units.iter().find(|(own, _)| std::ptr::eq(*own, gpu)).map(|(_, unit)| unit).ok_or_else(|| {
            Error::new(
                UR_RESULT_ERROR_INVALID_DEVICE,
                format!("the program was not built for {}", gpu.description.name),
            )
        })
    }

    pub(crate) fn loaded(&self) -> impl Iterator<Item = (&'static Gpu<D>, &Arc<dyn Code>)> {
        self.units
            .iter()
            .filter_map(|(gpu, unit)| if let Unit::Loaded(code) = unit { Some((*gpu, code)) } else { None })
    }

    fn first(&self) -> Result<&Arc<dyn Code>> {
        self.loaded().next().map(|(_, code)| code).ok_or_else(not_linked)
    }
}

fn no_image() -> Error {
    Error::new(UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION, "the driver does not give back a native module's image")
}

fn not_linked() -> Error {
    Error::new(UR_RESULT_ERROR_INVALID_PROGRAM_EXECUTABLE, "the program is compiled but not linked; link it first")
}

impl Unit {
    fn binary(&self) -> Vec<u8> {
        match self {
            Self::Object(image) => image.clone(),
            Self::Loaded(code) => code.binary(),
        }
    }
}

impl<D: Driver> backend::Program<Streams<D>> for Program<D> {
    fn build(_: &Context<D>, build: &Build<Streams<D>>, log: &mut String) -> Result<Self> {
        let linked = if let Input::Objects(objects) = build.input { objects } else { &[] };
        let own_options = build.options.to_string_lossy();
        let options: Vec<_> = linked.iter().map(|object| &*object.options).chain([&*own_options]).collect();
        let options = options.join(" ");
        let unit = |(index, &&Device { gpu, translator, .. }): (usize, &&Device<D>)| {
            let link = |images: &[&[u8]], log: &mut String| match translator {
                Some(translator) => translator.link(gpu, images, &options),
                None => Ok(Arc::new(Module::load(gpu, images, build.options, log)?) as Arc<dyn Code>),
            };
            let unit = match (&build.input, translator, build.step) {
                (Input::Images { images, .. }, Some(translator), step) => {
                    let image = translator.specialize(&images[index].choice.code, build.constants)?;
                    if step == Step::Compile { Unit::Object(image) } else { Unit::Loaded(link(&[&image], log)?) }
                }
                (Input::Images { images, .. }, None, Step::Compile) => Unit::Object(images[index].bytes.to_vec()),
                (Input::Images { images, .. }, None, Step::Build) => {
                    Unit::Loaded(Arc::new(Module::from_choice(gpu, &images[index].choice, build.options, log)?))
                }
                (Input::Objects(objects), ..) => {
                    let images = objects.iter().map(|it| it.unit(gpu).map(Unit::binary)).collect::<Result<Vec<_>>>()?;
                    let linked = link(&images.iter().map(Vec::as_slice).collect::<Vec<_>>(), log);
                    Unit::Loaded(linked.map_err(link_failure)?)
                }
                (Input::Adopted(_), ..) => return Err(Error::unsupported("a native module cannot be built again")),
            };
            Ok((gpu, unit))
        };
        let units = build.devices.iter().enumerate().map(unit).collect::<Result<_>>()?;
        let translator = build.devices.first().and_then(|device| device.translator);
        let program = Self { units, stand_in: None, translator, options };
        let code: Vec<_> = program.loaded().map(|(gpu, code)| (gpu, code.clone())).collect();
        let stand_in = translator.filter(|_| !code.is_empty()).map(|translator| translator.program_stand_in(&code));
        Ok(Self { stand_in, ..program })
    }

    fn adopt(context: &Context<D>, native: usize, owned: bool) -> Result<(Self, ur_program_binary_type_t)> {
        let of_module = || {
            urox_core::ensure!(native != 0, UR_RESULT_ERROR_INVALID_PROGRAM, "the native program is null");
            let gpu = context.any_gpu();
            Ok((Self::of_code(gpu, Arc::new(Module::adopt(gpu, Handle(native), owned))), None))
        };
        Ok((Self::of_stand_in(context, native, owned).unwrap_or_else(of_module)?.0, UR_PROGRAM_BINARY_TYPE_EXECUTABLE))
    }

    fn native(&self) -> Result<usize> {
        self.stand_in.as_ref().map_or_else(|| Ok(self.first()?.native()?.0), |it| Ok(it.handle()))
    }

    fn binary(&self, device: &Device<D>) -> Result<Vec<u8>> {
        Some(self.unit(device.gpu)?.binary()).filter(|binary| !binary.is_empty()).ok_or_else(no_image)
    }

    fn kernel_names(&self) -> Result<Vec<String>> {
        self.first()?.kernel_names()
    }

    fn global(&self, device: &Device<D>, name: &CStr, metadata: &Metadata) -> Result<(Pointer, usize)> {
        let Unit::Loaded(code) = self.unit(device.gpu)? else { return Err(not_linked()) };
        let symbol = metadata.global_symbol(&name.to_string_lossy()).map_or(name, CString::as_c_str);
        let absent = || Error::new(UR_RESULT_ERROR_INVALID_VALUE, format!("the program has no device global {name:?}"));
        code.global(symbol)?.ok_or_else(absent)
    }
}
