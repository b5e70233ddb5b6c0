//! Modules and functions that the caller loaded through the driver.

use std::ffi::{CStr, CString};
use std::sync::Arc;

use urox_core::abi::*;
use urox_core::{Error, Pointer, Result, ensure};

use super::variant::{Geometry, Variant};
use super::{Code, Entry, Module};
use crate::driver::{Gpu, Handle, Vendor};

/// A function in a module that the driver does not name.
struct Lone(Entry);

/// Also returns the function's name. A function belongs to its module, so there is nothing here to own.
pub(crate) fn function<D: Vendor>(gpu: &'static Gpu<D>, function: Handle) -> Result<(Arc<dyn Code>, CString)> {
    ensure!(function != Handle(0), UR_RESULT_ERROR_INVALID_KERNEL, "the native kernel is null");
    let bound = gpu.bind()?;
    let (name, module) = D::describe_function(bound, function)?;
    let lone = || {
        let parameter_sizes = D::parameter_sizes(bound, function);
        Arc::new(Lone(Entry { function, parameter_sizes, translated: None, specializer: None })) as Arc<dyn Code>
    };
    Ok((module.map_or_else(lone, |module| Arc::new(Module::adopt(gpu, module, false))), name))
}

impl Code for Lone {
    fn entry(&self, _kernel: &CStr, variant: Variant) -> Result<Option<Entry>> {
        let code = UR_RESULT_ERROR_UNSUPPORTED_FEATURE;
        ensure!(
            variant.geometry == Geometry::Plain,
            code,
            "a native kernel takes no global offset here; wrap its module instead"
        );
        Ok((variant == Variant::default()).then(|| self.0.clone()))
    }

    fn global(&self, _symbol: &CStr) -> Result<Option<(Pointer, usize)>> {
        Ok(None)
    }

    fn kernel_names(&self) -> Result<Vec<String>> {
        Err(no_module())
    }

    fn binary(&self) -> Vec<u8> {
        Vec::new()
    }

    fn native(&self) -> Result<Handle> {
        Err(no_module())
    }

    fn is_foreign(&self) -> bool {
        true
    }
}

fn no_module() -> Error {
    Error::unsupported("the driver does not name a native kernel's module")
}
