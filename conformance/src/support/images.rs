//! The device code that the suite carries, from `kernels/`.

use urox_abi::*;

use super::{Queried, Scope};
use crate::case::{Checked, Stop, require};

/// One source file in each form that it has.
#[derive(Clone, Copy)]
pub struct Module {
    source: &'static str,
    spv: &'static [u8],
    ptx: &'static [u8],
    hipfb: &'static [u8],
}

macro_rules! built {
    ($name:literal, $extension:ident) => {
        include_bytes!(concat!("../../kernels/built/", $name, ".", stringify!($extension)))
    };
}

/// A module with SPIR-V, and with the other forms that are named.
macro_rules! module {
    ($name:literal $(, $form:ident)*) => {
        Module {
            $($form: built!($name, $form),)*
            ..Module { source: include_str!(concat!("../../kernels/", $name, ".cl")), spv: built!($name, spv), ptx: &[], hipfb: &[] }
        }
    };
}

pub const MAIN: Module = module!("main", ptx, hipfb);
pub const SMALL: Module = module!("small", ptx, hipfb);
pub const GLOBALS: Module = module!("globals", ptx, hipfb);
pub const CALLER: Module = module!("caller", ptx);
pub const CALLEE: Module = module!("callee", ptx);
pub const CONSTANTS: Module = module!("constants");

/// The form in which a device takes its code.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Spirv,
    Ptx,
    /// An offload bundle of code objects for [`AMD_TARGETS`].
    AmdBundle,
    /// For an OpenCL driver without SPIR-V. UR has no call for source, so it goes in as a native handle.
    OpenClSource,
}

const AMD_TARGETS: [&str; 2] = ["gfx90a", "gfx1100"];

impl Module {
    /// Skips the case if the module is not built in this form.
    pub fn needs(self, form: Form) -> Checked {
        require(self.image(form).len() > 1, format_args!("the suite has this code in no {form:?} form"))
    }

    pub fn image(self, form: Form) -> Vec<u8> {
        match form {
            Form::Spirv => self.spv.to_vec(),
            Form::Ptx => [self.ptx, &[0]].concat(),
            Form::AmdBundle => self.hipfb.to_vec(),
            Form::OpenClSource => [include_str!("../../kernels/prelude.h"), self.source].concat().into(),
        }
    }
}

impl Scope {
    pub fn form(&self) -> Checked<Form> {
        match self.backend {
            UR_BACKEND_CUDA => Ok(Form::Ptx),
            UR_BACKEND_HIP => {
                let target = self.device.text(UR_DEVICE_INFO_VERSION)?;
                let carried = AMD_TARGETS.iter().any(|known| target.split(':').next() == Some(known));
                require(carried, format_args!("the suite carries code for {AMD_TARGETS:?}, not for {target}"))?;
                Ok(Form::AmdBundle)
            }
            UR_BACKEND_LEVEL_ZERO => Ok(Form::Spirv),
            UR_BACKEND_OPENCL if self.device.text(UR_DEVICE_INFO_IL_VERSION)?.contains("SPIR-V") => Ok(Form::Spirv),
            UR_BACKEND_OPENCL => Ok(Form::OpenClSource),
            other => Err(Stop::Skip(format!("the suite carries no device code for {other:?}"))),
        }
    }

    pub fn needs_spirv(&self) -> Checked {
        require(self.form()? == Form::Spirv, "the device does not take SPIR-V")
    }
}
