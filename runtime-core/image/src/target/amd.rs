use std::fmt;

use super::without_prefix;

/// Each generic target with its members, from LLVM's AMDGPU user guide.
const GENERICS: &[(&str, &[&str])] = &[
    ("gfx9-generic", &["gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"]),
    ("gfx9-4-generic", &["gfx940", "gfx941", "gfx942", "gfx950"]),
    ("gfx10-1-generic", &["gfx1010", "gfx1011", "gfx1012", "gfx1013"]),
    ("gfx10-3-generic", &["gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"]),
    ("gfx11-generic", &["gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153"]),
    ("gfx12-generic", &["gfx1200", "gfx1201"]),
    ("gfx12-5-generic", &["gfx1250", "gfx1251"]),
];

/// An LLVM target ID, of a device or of code. A feature that is None is "any" in code and unstated for a device.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AmdTarget {
    pub gfx: String,
    pub xnack: Option<bool>,
    pub sramecc: Option<bool>,
}

impl AmdTarget {
    pub(crate) fn from_driver(id: &str) -> Self {
        let mut words = id.trim().split(':');
        let mut target = Self::named(words.next().unwrap_or_default());
        for feature in words {
            target.set(feature);
        }
        target
    }

    pub(crate) fn parse(name: &str, features: &[&str]) -> Option<Self> {
        let mut target = Self::named(name);
        let number = target.gfx.strip_prefix("gfx")?;
        let is_processor = (3..=4).contains(&number.len())
            && number.starts_with(|c: char| c.is_ascii_digit())
            && number.bytes().all(|b| b.is_ascii_hexdigit());
        (is_processor && features.iter().all(|feature| target.set(feature))).then_some(target)
    }

    fn named(name: &str) -> Self {
        Self { gfx: without_prefix(name, &["amdgcn-amd-amdhsa--", "amd_gpu_"]).to_owned(), xnack: None, sramecc: None }
    }

    fn set(&mut self, feature: &str) -> bool {
        let slot = match feature {
            "xnack+" | "xnack-" => &mut self.xnack,
            "sramecc+" | "sramecc-" => &mut self.sramecc,
            _ => return false,
        };
        slot.replace(feature.ends_with('+')).is_none()
    }

    /// The generic target that covers this processor.
    pub(crate) fn generic(&self) -> Option<&'static str> {
        GENERICS.iter().find(|(_, members)| members.contains(&&*self.gfx)).map(|&(generic, _)| generic)
    }

    /// In the order of a canonical target ID.
    pub(crate) fn features(&self) -> [(&'static str, Option<bool>); 2] {
        [("sramecc", self.sramecc), ("xnack", self.xnack)]
    }
}

impl fmt::Display for AmdTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.gfx)?;
        for (name, setting) in self.features() {
            if let Some(on) = setting {
                write!(f, ":{name}{}", if on { '+' } else { '-' })?;
            }
        }
        Ok(())
    }
}
