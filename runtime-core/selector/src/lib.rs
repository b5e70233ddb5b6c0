//! `ONEAPI_DEVICE_SELECTOR`: which devices a value selects, and which backends it can leave unloaded.

mod parse;
mod widen;

use std::fmt;

pub use parse::SelectorError;
use urox_abi::*;
pub use widen::WIDENING_VARIABLE;

pub const VARIABLE: &str = "ONEAPI_DEVICE_SELECTOR";

pub const BACKENDS: [(ur_backend_t, &str); 6] = [
    (UR_BACKEND_CUDA, "cuda"),
    (UR_BACKEND_HIP, "hip"),
    (UR_BACKEND_LEVEL_ZERO, "level_zero"),
    (UR_BACKEND_OPENCL, "opencl"),
    (UR_BACKEND_NATIVE_CPU, "native_cpu"),
    (UR_BACKEND_OFFLOAD, "offload"),
];

const DEVICE_TYPES: [(ur_device_type_t, &str); 3] =
    [(UR_DEVICE_TYPE_CPU, "cpu"), (UR_DEVICE_TYPE_GPU, "gpu"), (UR_DEVICE_TYPE_FPGA, "fpga")];

/// Larger than any index that parses, so it stands for a device that no term names by number.
const UNNAMED_INDEX: u32 = u32::MAX;

pub fn backend_name(backend: ur_backend_t) -> &'static str {
    BACKENDS.iter().find(|(known, _)| *known == backend).map_or("unknown", |(_, name)| name)
}

pub fn device_type_name(device_type: ur_device_type_t) -> &'static str {
    DEVICE_TYPES.iter().find(|(known, _)| *known == device_type).map_or("other", |(_, name)| name)
}

/// A device as the selector sees it.
#[derive(Clone, Copy, Debug)]
pub struct Candidate<'a> {
    pub backend: ur_backend_t,
    pub device_type: ur_device_type_t,
    /// The root device's index in its backend, then the index of the sub-device and sub-sub-device, if it is one.
    pub path: &'a [u32],
    pub form: Form,
}

/// libsycl gives SPIR-V only to OpenCL platforms, so an adapter may also list its GPUs on one, its SPIR-V platform.
/// Such a translated device has its GPU's backend and index, and also answers to `opencl:gpu`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Native,
    /// It is listed beside the native device, which terms with the GPU's backend then accept alone.
    TranslatedBeside,
    /// It is listed in place of the native device, since the program has only SPIR-V.
    TranslatedInstead,
}

/// One device of one term, such as `opencl:0.*`. `None` is a wildcard.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Pattern {
    backend: Option<ur_backend_t>,
    device_type: Option<ur_device_type_t>,
    path: Vec<Option<u32>>,
}

impl Pattern {
    fn every_root_device() -> Self {
        Self { backend: None, device_type: None, path: vec![None] }
    }

    /// Whether the pattern names the device or one that it is a part of.
    fn covers(&self, device: Candidate) -> bool {
        let as_opencl = device.form != Form::Native && self.backend == Some(UR_BACKEND_OPENCL) && self.path == [None];
        (as_opencl || self.reaches(device.backend))
            && self.device_type.is_none_or(|device_type| device_type == device.device_type)
            && self.path.len() <= device.path.len()
            && self.path.iter().zip(device.path).all(|(wanted, index)| wanted.is_none_or(|wanted| wanted == *index))
    }

    fn names(&self, device: Candidate) -> bool {
        let means_its_gpu = device.form == Form::TranslatedBeside && self.backend == Some(device.backend);
        self.path.len() == device.path.len() && self.covers(device) && !means_its_gpu
    }

    fn reaches(&self, backend: ur_backend_t) -> bool {
        self.backend.is_none_or(|own| own == backend)
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let step = |index: &Option<u32>| index.map_or("*".to_owned(), |index| index.to_string());
        let device = match self.device_type {
            Some(device_type) => device_type_name(device_type).to_owned(),
            None => self.path.iter().map(step).collect::<Vec<_>>().join("."),
        };
        write!(f, "{}:{device}", self.backend.map_or("*", backend_name))
    }
}

/// A parsed selector. It prints in the one spelling that libsycl's own, stricter parser accepts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selector {
    accepted: Vec<Pattern>,
    discarded: Vec<Pattern>,
}

impl Default for Selector {
    fn default() -> Self {
        Self { accepted: vec![Pattern::every_root_device()], discarded: Vec::new() }
    }
}

impl Selector {
    /// The selector in the environment. An unset or blank variable selects every root device.
    pub fn from_environment() -> Result<Self, SelectorError> {
        Self::before_widening().map_or_else(Self::from_variable, Ok)
    }

    fn from_variable() -> Result<Self, SelectorError> {
        std::env::var_os(VARIABLE).unwrap_or_default().to_string_lossy().parse()
    }

    /// Whether an accepting term starts with this backend, or with `*` if that is `None`.
    pub fn has_term_for(&self, backend: Option<ur_backend_t>) -> bool {
        self.accepted.iter().any(|pattern| pattern.backend == backend)
    }

    /// Discarding a device also discards its sub-devices.
    pub fn selects(&self, device: Candidate) -> bool {
        self.accepted.iter().any(|pattern| pattern.names(device))
            && !self.discarded.iter().any(|pattern| pattern.covers(device))
    }

    /// Whether some part of the device is asked for, so that it has to be partitioned.
    pub fn looks_inside(&self, device: Candidate) -> bool {
        self.accepted.iter().filter(|pattern| pattern.path.len() > device.path.len()).any(|pattern| {
            let ancestor = Pattern { path: pattern.path[..device.path.len()].to_vec(), ..*pattern };
            ancestor.names(device)
        })
    }

    /// Whether any machine could have a device of this backend, type and form that is selected.
    pub fn could_select(&self, backend: ur_backend_t, device_type: ur_device_type_t, form: Form) -> bool {
        // Of the devices that a pattern accepts, the one with unnamed indices is the hardest to discard.
        self.accepted.iter().any(|pattern| {
            let path: Vec<_> = pattern.path.iter().map(|index| index.unwrap_or(UNNAMED_INDEX)).collect();
            self.selects(Candidate { backend, device_type, path: &path, form })
        })
    }

    /// The accepting terms that name none of these devices, nor a part of one.
    pub fn unmatched_terms(&self, roots: &[Candidate]) -> Vec<String> {
        let reaches = |pattern: &Pattern| {
            let root = Pattern { path: pattern.path[..1].to_vec(), ..*pattern };
            roots.iter().any(|device| root.names(*device))
        };
        self.accepted.iter().filter(|pattern| !reaches(pattern)).map(Pattern::to_string).collect()
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let accepted = self.accepted.iter().map(Pattern::to_string);
        let discarded = self.discarded.iter().map(|pattern| format!("!{pattern}"));
        f.write_str(&accepted.chain(discarded).collect::<Vec<_>>().join(";"))
    }
}
