//! Programs: for each GPU, an image that is waiting to be linked, or loaded code.

use std::ffi::{CStr, CString};
use std::sync::Arc;

use urox_core::abi::*;
use urox_core::backend::{self, Build, Input, Step};
use urox_core::metadata::Metadata;
use urox_core::{Error, Pointer, Result};

use super::context::Context;
use crate::code::no_image;
use crate::code::origin::Origin;
use crate::driver::Handle;
use crate::{Adopted, Code, Device, Driver, Gpu, Module, StandIn, Streams, Translator};

/// A driver that has run out of memory or lost its device has found no fault in the programs.
fn link_failure(error: Error) -> Error {
    match error.code() {
        UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY | UR_RESULT_ERROR_DEVICE_LOST => error,
        _ => error.with_code(UR_RESULT_ERROR_PROGRAM_LINK_FAILURE).context("the programs do not link"),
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

    /// If it wraps a kernel that was made with OpenCL's calls, the handle of that kernel's program.
    pub(crate) fn program_of_stand_in(&self) -> Option<usize> {
        self.stand_in.as_ref()?.program_handle()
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
        let unit = |(index, &&Device { gpu, state, translator, .. }): (usize, &&Device<D>)| {
            if build.step != Step::Compile {
                state.prepare_for_kernels();
            }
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
                    let mut module = Module::from_choice(gpu, &images[index].choice, build.options, log)?;
                    module.origin = images[index].kept.as_ref().and_then(|it| Origin::new(it, build.options));
                    module.specializers = module.origin.as_ref().and_then(|origin| D::specializers(gpu, origin));
                    Unit::Loaded(Arc::new(module))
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
