use std::fmt;

use super::without_prefix;
use crate::Version;

/// What a typed name such as `opencl:gpu` is taken to accept.
const NEWEST_SPIRV: Version = Version::new(1, 6);

/// An Intel GPU's IP version holds its architecture from bit 22, its release from bit 14 and its stepping below.
const RELEASE_SHIFT: u32 = 14;

/// Name, IP architecture, IP release, and whether it has fp64.
const INTEL_GPUS: &[(&str, u32, u32, bool)] = &[
    ("intel_gpu_tgllp", 12, 0, false),
    ("intel_gpu_rkl", 12, 1, false),
    ("intel_gpu_adl_s", 12, 2, false),
    ("intel_gpu_adl_p", 12, 3, false),
    ("intel_gpu_adl_n", 12, 4, false),
    ("intel_gpu_dg1", 12, 10, false),
    ("intel_gpu_acm_g10", 12, 55, false),
    ("intel_gpu_acm_g11", 12, 56, false),
    ("intel_gpu_acm_g12", 12, 57, false),
    ("intel_gpu_pvc", 12, 60, true),
    ("intel_gpu_pvc_vg", 12, 61, true),
    ("intel_gpu_mtl_u", 12, 70, true),
    ("intel_gpu_mtl_h", 12, 71, true),
    ("intel_gpu_arl_h", 12, 74, true),
    ("intel_gpu_bmg_g21", 20, 1, true),
    ("intel_gpu_lnl_m", 20, 4, true),
    ("intel_gpu_ptl_h", 30, 0, true),
    ("intel_gpu_ptl_u", 30, 1, true),
];

const INTEL_CPUS: &[(&str, u32)] = &[("intel_cpu_spr", 8), ("intel_cpu_gnr", 9), ("intel_cpu_dmr", 10)];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Api {
    OpenCl,
    LevelZero,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Processor {
    Cpu,
    Gpu,
    Accelerator,
}

/// The optional kernel features that a device has, or that code needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Aspects {
    pub fp16: bool,
    pub fp64: bool,
    pub atomic64: bool,
}

impl Aspects {
    pub const ALL: Self = Self { fp16: true, fp64: true, atomic64: true };

    /// The names of those that `device` does not have.
    pub(crate) fn missing_from(self, device: Self) -> Vec<&'static str> {
        [
            ("fp16", self.fp16, device.fp16),
            ("fp64", self.fp64, device.fp64),
            ("atomic64", self.atomic64, device.atomic64),
        ]
        .into_iter()
        .filter_map(|(name, needed, present)| (needed && !present).then_some(name))
        .collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SpirvTarget {
    pub api: Api,
    pub processor: Processor,
    /// None where the driver takes no SPIR-V.
    pub newest_spirv: Option<Version>,
    pub aspects: Aspects,
    /// `UR_DEVICE_INFO_IP_VERSION`, for Intel devices.
    pub intel_ip: Option<u32>,
    /// The compute capability, where this is an NVIDIA GPU for which Urox translates the SPIR-V.
    pub translated_for: Option<u32>,
}

impl SpirvTarget {
    pub(super) const FULL_OPENCL_GPU: Self = Self {
        api: Api::OpenCl,
        processor: Processor::Gpu,
        newest_spirv: Some(NEWEST_SPIRV),
        aspects: Aspects::ALL,
        intel_ip: None,
        translated_for: None,
    };

    pub(super) fn parse(name: &str, options: &[&str]) -> Option<Self> {
        let mut target = Self::FULL_OPENCL_GPU;
        match name {
            "opencl" | "spir64" | "spirv" | "spir-v" => {}
            "level_zero" | "level-zero" => target.api = Api::LevelZero,
            "cpu" | "x86_64" | "spir64_x86_64" => target.processor = Processor::Cpu,
            _ => target.become_intel(name)?,
        }
        options.iter().try_for_each(|option| target.set(option))?;
        Some(target)
    }

    fn become_intel(&mut self, name: &str) -> Option<()> {
        let short =
            |name: &str| without_prefix(name, &["intel_gpu_", "intel_cpu_"]).replace('-', "_").replace("dg2", "acm");
        if let Some(&(_, ip)) = INTEL_CPUS.iter().find(|cpu| short(cpu.0) == short(name)) {
            (self.processor, self.intel_ip) = (Processor::Cpu, Some(ip));
            return Some(());
        }
        let &(_, architecture, release, fp64) = INTEL_GPUS.iter().find(|gpu| short(gpu.0) == short(name))?;
        (self.api, self.aspects.fp64) = (Api::LevelZero, fp64);
        self.intel_ip = Some(ip_of(architecture, release));
        Some(())
    }

    fn set(&mut self, option: &str) -> Option<()> {
        match option {
            "cpu" => self.processor = Processor::Cpu,
            "gpu" => self.processor = Processor::Gpu,
            "accelerator" => self.processor = Processor::Accelerator,
            "no-spirv" => self.newest_spirv = None,
            "no-fp16" => self.aspects.fp16 = false,
            "no-fp64" => self.aspects.fp64 = false,
            "no-atomic64" => self.aspects.atomic64 = false,
            _ if option.starts_with("sm_") => self.translated_for = Some(option["sm_".len()..].parse().ok()?),
            _ => match option.strip_prefix("ip0x") {
                Some(hex) => self.intel_ip = Some(u32::from_str_radix(hex, 16).ok()?),
                None => self.newest_spirv = Some(Version::parse(option.strip_prefix("spirv")?)?),
            },
        }
        Some(())
    }

    /// The name that SYCL's `architecture` gives it, for the Intel devices that we know.
    pub(crate) fn intel_name(&self) -> Option<&'static str> {
        let ip = self.intel_ip?;
        match self.processor {
            Processor::Cpu => INTEL_CPUS.iter().find(|cpu| cpu.1 == ip).map(|cpu| cpu.0),
            Processor::Gpu => intel_gpu_name(ip),
            Processor::Accelerator => None,
        }
    }

    pub(super) fn architecture(&self) -> &'static str {
        self.intel_name().unwrap_or(if self.newest_spirv.is_some() { "spir64" } else { "no SPIR-V" })
    }

    pub(super) fn description(&self) -> String {
        if let Some(sm) = self.translated_for {
            return format!("sm_{sm}, reached here through Urox's SPIR-V translator");
        }
        let api = match self.api {
            Api::OpenCl => "an OpenCL",
            Api::LevelZero => "a Level Zero",
        };
        let processor = match self.processor {
            Processor::Cpu => "CPU",
            Processor::Gpu => "GPU",
            Processor::Accelerator => "accelerator",
        };
        match (self.newest_spirv, self.intel_name()) {
            (None, _) => format!("{api} {processor} whose driver takes no SPIR-V"),
            (_, Some(name)) => format!("{api} {processor} ({name})"),
            _ => format!("{api} {processor}"),
        }
    }
}

impl fmt::Display for SpirvTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.api == Api::OpenCl { "opencl" } else { "level_zero" })?;
        f.write_str(match self.processor {
            Processor::Cpu => ":cpu",
            Processor::Gpu => ":gpu",
            Processor::Accelerator => ":accelerator",
        })?;
        match self.newest_spirv {
            None => f.write_str(":no-spirv")?,
            Some(NEWEST_SPIRV) => {}
            Some(version) => write!(f, ":spirv{version}")?,
        }
        for aspect in Aspects::ALL.missing_from(self.aspects) {
            write!(f, ":no-{aspect}")?;
        }
        self.translated_for.map_or(Ok(()), |sm| write!(f, ":sm_{sm}"))?;
        self.intel_ip.map_or(Ok(()), |ip| write!(f, ":ip{ip:#x}"))
    }
}

/// The newest version in a list such as "SPIR-V_1.0 SPIR-V_1.2".
pub fn newest_listed(il_versions: &str) -> Option<Version> {
    il_versions.split_whitespace().filter_map(|word| Version::parse(word.strip_prefix("SPIR-V_")?)).max()
}

fn ip_of(architecture: u32, release: u32) -> u32 {
    (architecture << 8 | release) << RELEASE_SHIFT
}

/// Whether two IP versions differ in their stepping at most.
pub fn same_intel_gpu(one: u32, other: u32) -> bool {
    one >> RELEASE_SHIFT == other >> RELEASE_SHIFT
}

pub fn intel_gpu_name(ip: u32) -> Option<&'static str> {
    INTEL_GPUS.iter().find(|gpu| same_intel_gpu(ip_of(gpu.1, gpu.2), ip)).map(|gpu| gpu.0)
}
