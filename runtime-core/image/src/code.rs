//! What a piece of device code is, and what it was built for.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::{
    AmdTarget, Aspects, Version,
    target::{cuda::SmArch, spirv::intel_gpu_name},
};

/// The form in which code goes to a driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    Cubin,
    Ptx,
    AmdCodeObject,
    Spirv,
    /// A binary of an OpenCL or Level Zero driver's own.
    Native,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cubin => "cubin",
            Self::Ptx => "PTX",
            Self::AmdCodeObject => "AMD code object",
            Self::Spirv => "SPIR-V",
            Self::Native => "native binary",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Code {
    Cubin(SmArch),
    Ptx(SmArch, Version),
    Amd(AmdTarget),
    Spirv {
        version: Version,
        needs: Aspects,
    },
    /// With `has_spirv`, the driver can rebuild it for another GPU.
    IntelGpu {
        ip: Option<u32>,
        has_spirv: bool,
    },
    IntelCpu,
    /// Compiler IR that no driver loads, by name.
    Intermediate(&'static str),
    Unknown,
}

impl Code {
    pub fn format(&self) -> Format {
        match self {
            Self::Cubin(_) => Format::Cubin,
            Self::Ptx(..) => Format::Ptx,
            Self::Amd(_) => Format::AmdCodeObject,
            Self::Spirv { .. } => Format::Spirv,
            Self::IntelGpu { .. } | Self::IntelCpu | Self::Intermediate(_) | Self::Unknown => Format::Native,
        }
    }

    pub fn architecture(&self) -> String {
        match self {
            Self::Cubin(arch) | Self::Ptx(arch, _) => arch.to_string(),
            Self::Amd(target) => target.to_string(),
            Self::Spirv { .. } => "spir64".to_owned(),
            Self::IntelGpu { ip, .. } => ip.and_then(intel_gpu_name).unwrap_or("spir64_gen").to_owned(),
            Self::IntelCpu => "spir64_x86_64".to_owned(),
            Self::Intermediate(_) | Self::Unknown => "no device".to_owned(),
        }
    }

    fn form(&self) -> String {
        match self {
            Self::Ptx(_, version) | Self::Spirv { version, .. } => format!("{} {version}", self.format()),
            Self::Intermediate(name) => (*name).to_owned(),
            Self::Unknown => "unknown format".to_owned(),
            _ => self.format().to_string(),
        }
    }
}

/// "sm_80 (cubin, PTX 8.7) and sm_90 (cubin)".
pub fn describe<'a>(codes: impl IntoIterator<Item = &'a Code>) -> String {
    let mut architectures = BTreeMap::<_, Vec<String>>::new();
    for code in BTreeSet::from_iter(codes) {
        let name = code.architecture();
        // By length first, so that sm_100 follows sm_90.
        architectures.entry((name.len(), name)).or_default().push(code.form());
    }
    let with_forms = |((_, name), mut forms): ((usize, String), Vec<String>)| {
        forms.dedup();
        format!("{name} ({})", forms.join(", "))
    };
    and_list(architectures.into_iter().map(with_forms).collect())
}

/// "a, b and c".
fn and_list(mut items: Vec<String>) -> String {
    match items.pop() {
        Some(last) if items.is_empty() => last,
        Some(last) => format!("{} and {last}", items.join(", ")),
        None => String::new(),
    }
}
