//! `ONEAPI_DEVICE_SELECTOR`: which devices a value selects, and which backends it can leave unloaded.

mod parse;
mod twins;

use std::fmt;

pub use parse::SelectorError;
use urox_abi::*;

pub const VARIABLE: &str = "ONEAPI_DEVICE_SELECTOR";

/// Holds the user's selector while `VARIABLE` holds its `widened` form. `urox run` sets both.
pub const ORIGINAL_VARIABLE: &str = "UROX_CUDA_SELECTOR";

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

/// libsycl gives SPIR-V only to OpenCL platforms, so the CUDA adapter also offers its GPUs on one. Such a twin has
/// its GPU's backend and index, and also answers to `opencl:gpu`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Native,
    /// A twin that is listed beside its GPU, which `cuda:` terms then accept alone.
    TwinBeside,
    /// A twin that is listed in place of its GPU, since the program has only SPIR-V.
    TwinInstead,
}

impl Form {
    fn possible_in(backend: ur_backend_t) -> &'static [Self] {
        if backend == UR_BACKEND_CUDA { &[Self::Native, Self::TwinInstead] } else { &[Self::Native] }
    }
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
        (as_opencl || self.backend.is_none_or(|backend| backend == device.backend))
            && self.device_type.is_none_or(|device_type| device_type == device.device_type)
            && self.path.len() <= device.path.len()
            && self.path.iter().zip(device.path).all(|(wanted, index)| wanted.is_none_or(|wanted| wanted == *index))
    }

    fn names(&self, device: Candidate) -> bool {
        let means_its_gpu = device.form == Form::TwinBeside && self.backend == Some(device.backend);
        self.path.len() == device.path.len() && self.covers(device) && !means_its_gpu
    }

    fn reaches_opencl(&self) -> bool {
        self.backend.is_none_or(|backend| backend == UR_BACKEND_OPENCL)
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
        Self::before_widening().map_or_else(|| Self::from_variable(VARIABLE), Ok)
    }

    fn from_variable(name: &str) -> Result<Self, SelectorError> {
        std::env::var_os(name).unwrap_or_default().to_string_lossy().parse()
    }

    /// The selector that `urox run` widened, unless a script has set another since.
    pub fn before_widening() -> Option<Self> {
        let original = Self::from_variable(ORIGINAL_VARIABLE).ok()?;
        [original.widened(), original.widened_to_gpus()]
            .contains(&Some(Self::from_variable(VARIABLE).ok()?))
            .then_some(original)
    }

    /// What libsycl must be given for this selector to reach twins, which it takes for OpenCL devices: one that lets
    /// every OpenCL device through, and so leaves those to the loader. `None` if the selector can stay as it is.
    pub fn widened(&self) -> Option<Self> {
        let on_opencl = |patterns: &[Pattern], test: fn(&Pattern) -> bool| {
            patterns.iter().any(|pattern| pattern.reaches_opencl() && test(pattern))
        };
        let takes_any_gpu = |p: &Pattern| p.path == [None] && p.device_type.is_none_or(|t| t == UR_DEVICE_TYPE_GPU);
        let reaches_twins =
            on_opencl(&self.accepted, takes_any_gpu) && !on_opencl(&self.discarded, |p| p.path[0].is_some());
        // Only libsycl can present a sub-device as a root device.
        let needs_libsycl = on_opencl(&self.accepted, |pattern| pattern.path.len() > 1);
        if reaches_twins
            || needs_libsycl
            || !self.could_select_as(UR_BACKEND_CUDA, UR_DEVICE_TYPE_GPU, Form::TwinInstead)
        {
            return None;
        }
        let opencl = Some(UR_BACKEND_OPENCL);
        let accepted = self.accepted.iter().filter(|pattern| pattern.backend != opencl).cloned();
        let discarded = BACKENDS.iter().filter(|(backend, _)| Some(*backend) != opencl).flat_map(|&(backend, _)| {
            let applying = self.discarded.iter().filter(move |pattern| pattern.backend.is_none_or(|b| b == backend));
            applying.map(move |pattern| Pattern { backend: Some(backend), ..pattern.clone() })
        });
        let every_opencl_device = Pattern { backend: opencl, ..Pattern::every_root_device() };
        Some(Self { accepted: accepted.chain([every_opencl_device]).collect(), discarded: discarded.collect() })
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

    /// Whether any machine could have a device of this backend and type that is selected.
    pub fn could_select(&self, backend: ur_backend_t, device_type: ur_device_type_t) -> bool {
        Form::possible_in(backend).iter().any(|form| self.could_select_as(backend, device_type, *form))
    }

    fn could_select_as(&self, backend: ur_backend_t, device_type: ur_device_type_t, form: Form) -> bool {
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
