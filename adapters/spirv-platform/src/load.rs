//! From one kernel's translation to a module of its own.

use std::ffi::CString;

use urox_core::abi::*;
use urox_core::metadata::KernelAttributes;
use urox_core::{Error, Pointer, Result};
use urox_spirv::{Attributes, GLOBALS_SYMBOL, Translation};
use urox_stream::{Code, Driver, Entry, Gpu, Loaded, Module, Needs, Packing, Variant};

use crate::{Toolchain, dump, timed};

pub fn compile<T: Toolchain>(gpu: &Gpu<T::Driver>, toolchain: &T, translation: &Translation) -> Result<Vec<u8>> {
    dump(translation, "ll", translation.ir.as_bytes());
    timed("had machine code", || toolchain.compile(gpu, translation))
}

/// `globals` is where the program's variables are, if the kernel uses any.
pub fn load<D: Driver>(
    gpu: &'static Gpu<D>,
    translation: &Translation,
    binary: &[u8],
    stated: Attributes,
    globals: Option<Pointer>,
) -> Result<Loaded> {
    let module = timed("loaded", || Module::from_binary(gpu, binary))?;
    let lost = |name: &str| Error::new(UR_RESULT_ERROR_INVALID_BINARY, format!("the compiled code lacks {name}"));
    let c_name = |name: &str| CString::new(name).unwrap_or_default();
    if let Some(globals) = globals {
        let (place, _) = module.global(&c_name(GLOBALS_SYMBOL))?.ok_or_else(|| lost(GLOBALS_SYMBOL))?;
        gpu.write(place, &globals.address().to_ne_bytes())?;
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
    Ok(Loaded { entry: Entry { parameter_sizes, translated, ..found }, module: Box::new(module) })
}
