//! What a device can run, and the names by which users and adapters say it.

pub(crate) mod amd;
pub(crate) mod cuda;
mod products;
pub(crate) mod spirv;

use std::{fmt, str::FromStr};

pub use amd::AmdTarget;
pub use cuda::CudaTarget;
pub use spirv::{Api, Aspects, Processor, SpirvTarget};

use crate::Format;

/// The facts about a device that decide which images it runs. `Display` and `FromStr` round-trip.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    Cuda(CudaTarget),
    Amd(AmdTarget),
    /// An OpenCL or Level Zero device.
    Spirv(SpirvTarget),
}

/// A target and the name that messages call it by. An empty name reads "the device".
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Device {
    pub name: String,
    pub target: Target,
}

impl From<Target> for Device {
    fn from(target: Target) -> Self {
        Self { name: String::new(), target }
    }
}

impl Device {
    pub(crate) fn called(&self) -> &str {
        if self.name.is_empty() { "the device" } else { &self.name }
    }

    /// The clause that says what the device is: "Tesla P100 is sm_60".
    pub(crate) fn introduction(&self) -> String {
        let what = match &self.target {
            Target::Spirv(target) => target.description(),
            other => other.architecture(),
        };
        format!("{} is {what}", self.called())
    }
}

impl Target {
    /// `driver_version` is what `cuDriverGetVersion` gives: 12040 for CUDA 12.4.
    pub fn cuda(major: u32, minor: u32, driver_version: Option<u32>) -> Self {
        let sm = cuda::sm_of(major, minor);
        Self::Cuda(CudaTarget { sm, newest_ptx: driver_version.and_then(cuda::newest_ptx_of_driver) })
    }

    /// From HIP's `gcnArchName`, such as `gfx90a:sramecc+:xnack-`. Features that we do not know are ignored.
    pub fn amd(gcn_arch_name: &str) -> Self {
        Self::Amd(AmdTarget::from_driver(gcn_arch_name))
    }

    /// `il_versions` is `CL_DEVICE_IL_VERSION` ("SPIR-V_1.0 SPIR-V_1.2"), empty where the driver takes no SPIR-V.
    /// `intel_ip` is `UR_DEVICE_INFO_IP_VERSION`, for Intel devices only.
    pub fn spirv(api: Api, processor: Processor, il_versions: &str, aspects: Aspects, intel_ip: Option<u32>) -> Self {
        let newest_spirv = spirv::newest_listed(il_versions);
        Self::Spirv(SpirvTarget { api, processor, newest_spirv, aspects, intel_ip, translated_for: None })
    }

    /// An NVIDIA GPU on the platform that takes SPIR-V and translates it.
    pub fn spirv_on_cuda(major: u32, minor: u32) -> Self {
        Self::Spirv(SpirvTarget { translated_for: Some(cuda::sm_of(major, minor)), ..SpirvTarget::FULL_OPENCL_GPU })
    }

    /// The compute capability of an NVIDIA GPU, on either of its platforms.
    pub fn nvidia_sm(&self) -> Option<u32> {
        match self {
            Self::Cuda(target) => Some(target.sm),
            Self::Amd(_) => None,
            Self::Spirv(target) => target.translated_for,
        }
    }

    /// Whether this is an NVIDIA GPU on the platform that translates SPIR-V.
    pub fn translates(&self) -> bool {
        matches!(self, Self::Spirv(target) if target.translated_for.is_some())
    }

    /// The architecture alone, for people: `sm_90`, `gfx90a:xnack-`, `intel_gpu_pvc`, `spir64`.
    pub fn architecture(&self) -> String {
        match self {
            Self::Cuda(target) => format!("sm_{}", target.sm),
            Self::Amd(target) => target.to_string(),
            Self::Spirv(target) => target.architecture().to_owned(),
        }
    }

    /// The DPC++ flags that build for this target; empty where DPC++ makes nothing that it takes.
    pub fn compiler_flags(&self) -> String {
        match self {
            Self::Cuda(target) => format!(
                "-fsycl-targets=nvptx64-nvidia-cuda -Xsycl-target-backend --cuda-gpu-arch=sm_{}",
                target.compiler_sm()
            ),
            Self::Amd(target) => {
                format!("-fsycl-targets=amdgcn-amd-amdhsa -Xsycl-target-backend --offload-arch={}", target.gfx)
            }
            Self::Spirv(target) if target.newest_spirv.is_some() => "-fsycl-targets=spir64".to_owned(),
            Self::Spirv(_) => String::new(),
        }
    }

    /// The kinds of code that the device takes, bare or in a container.
    pub fn image_formats(&self) -> &'static [Format] {
        match self {
            Self::Cuda(_) => &[Format::Cubin, Format::Ptx],
            Self::Amd(_) => &[Format::AmdCodeObject],
            Self::Spirv(target) if target.translated_for.is_some() => &[Format::Spirv],
            Self::Spirv(target) if target.newest_spirv.is_some() => &[Format::Spirv, Format::Native],
            Self::Spirv(_) => &[Format::Native],
        }
    }

    /// What `UR_DEVICE_INFO_VERSION` must say, since libsycl finds `architecture` by an exact match on it.
    /// None for OpenCL and Level Zero, where libsycl looks at the IP version instead.
    pub fn sycl_version_string(&self) -> Option<String> {
        match self {
            Self::Cuda(target) => Some(format!("{}.{}", target.sm / 10, target.sm % 10)),
            Self::Amd(target) => Some(target.gfx.clone()),
            Self::Spirv(_) => None,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cuda(target) => target.fmt(f),
            Self::Amd(target) => target.fmt(f),
            Self::Spirv(target) => target.fmt(f),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} names no device that Urox knows; write it like H100, \"RTX 4090\", sm_86, 8.6, gfx1034, gfx90a:xnack-, intel_gpu_pvc, opencl:cpu \
     or level_zero:gpu"
)]
pub struct ParseTargetError(String);

impl FromStr for Target {
    type Err = ParseTargetError;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        let lower = urox_settings::bare(typed).to_ascii_lowercase();
        let words: Vec<&str> = lower.split(':').map(str::trim).collect();
        let (name, options) = (products::architecture_of(words[0]).unwrap_or(words[0]), &words[1..]);
        (CudaTarget::parse(name, options).map(Self::Cuda))
            .or_else(|| AmdTarget::parse(name, options).map(Self::Amd))
            .or_else(|| SpirvTarget::parse(name, options).map(Self::Spirv))
            .ok_or_else(|| ParseTargetError(typed.to_owned()))
    }
}

/// `name` without the first of `prefixes` that it has.
fn without_prefix<'a>(name: &'a str, prefixes: &[&str]) -> &'a str {
    prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name)
}
