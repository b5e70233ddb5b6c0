use std::fmt;

use super::without_prefix;
use crate::Version;

/// From here on the threads of a warp are scheduled independently.
pub const FIRST_INDEPENDENT_SCHEDULING: u32 = 70;

/// Each architecture with the first PTX version that has it. sm_101 is left out: PTX 9.0 renamed it sm_110.
const ARCHITECTURES: &[(u32, Version)] = &[
    (50, Version::new(4, 0)),
    (52, Version::new(4, 1)),
    (53, Version::new(4, 2)),
    (60, Version::new(5, 0)),
    (61, Version::new(5, 0)),
    (62, Version::new(5, 0)),
    (70, Version::new(6, 0)),
    (72, Version::new(6, 1)),
    (75, Version::new(6, 3)),
    (80, Version::new(7, 0)),
    (86, Version::new(7, 1)),
    (87, Version::new(7, 4)),
    (88, Version::new(9, 0)),
    (89, Version::new(7, 8)),
    (90, Version::new(7, 8)),
    (100, Version::new(8, 6)),
    (103, Version::new(8, 8)),
    (110, Version::new(9, 0)),
    (120, Version::new(8, 7)),
    (121, Version::new(8, 8)),
];

/// The PTX version that DPC++ 2025.3 writes. It rejects `--cuda-gpu-arch` values that came later.
const COMPILER_PTX: Version = Version::new(8, 7);

/// The first CUDA release of each PTX version, where the two do not simply keep step.
const IRREGULAR_RELEASES: &[(Version, Version)] = &[
    (Version::new(10, 0), Version::new(6, 3)),
    (Version::new(10, 1), Version::new(6, 4)),
    (Version::new(10, 2), Version::new(6, 5)),
    (Version::new(12, 6), Version::new(8, 5)),
    (Version::new(12, 7), Version::new(8, 6)),
    (Version::new(12, 8), Version::new(8, 7)),
    (Version::new(12, 9), Version::new(8, 8)),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CudaTarget {
    /// The compute capability: 86 for 8.6.
    pub sm: u32,
    /// The newest PTX that the driver compiles, if known.
    pub newest_ptx: Option<Version>,
}

impl CudaTarget {
    pub(super) fn parse(name: &str, options: &[&str]) -> Option<Self> {
        let number = without_prefix(name, &["nvidia_gpu_sm_", "compute_", "sm_", "sm-", "sm ", "sm"]);
        // A suffix describes code; the device that runs sm_90a code is sm_90.
        let sm = match Version::parse(number.trim_end_matches(['a', 'f'])) {
            Some(Version { major, minor: minor @ 0..=9 }) => sm_of(major.into(), minor.into()),
            Some(_) => return None,
            None => SmArch::from_number(number)?.sm,
        };
        let newest_ptx = match options {
            [] => None,
            [option] => Some(match option.strip_prefix("ptx") {
                Some(version) => Version::parse(version)?,
                None => newest_ptx_of_release(Version::parse(option.strip_prefix("cuda")?)?)?,
            }),
            _ => return None,
        };
        (20..1000).contains(&sm).then_some(Self { sm, newest_ptx })
    }

    pub(crate) fn is_known(&self) -> bool {
        self.sm == 101 || ARCHITECTURES.iter().any(|&(sm, _)| sm == self.sm)
    }

    /// The closest architecture that the device runs and that PTX of this version can name.
    pub(crate) fn closest_sm_in(&self, ptx: Version) -> u32 {
        let named = ARCHITECTURES.iter().rev().find(|&&(sm, since)| sm <= self.sm && since <= ptx);
        named.map_or(self.sm, |&(sm, _)| sm)
    }

    pub(super) fn compiler_sm(&self) -> u32 {
        self.closest_sm_in(COMPILER_PTX)
    }
}

impl fmt::Display for CudaTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}", self.sm)?;
        self.newest_ptx.map_or(Ok(()), |version| write!(f, ":ptx{version}"))
    }
}

pub fn sm_of(major: u32, minor: u32) -> u32 {
    major.saturating_mul(10).saturating_add(minor)
}

/// NVIDIA promises no binary compatibility between a Tegra chip and any other.
pub fn is_tegra(sm: u32) -> bool {
    matches!(sm, 32 | 53 | 62 | 72 | 87 | 101 | 110)
}

pub fn newest_ptx_of_driver(driver_version: u32) -> Option<Version> {
    newest_ptx_of_release(Version::new((driver_version / 1000).try_into().ok()?, (driver_version % 1000 / 10) as u16))
}

/// None for a release that we do not know: then the driver is left to judge.
fn newest_ptx_of_release(cuda: Version) -> Option<Version> {
    match IRREGULAR_RELEASES.iter().find(|&&(release, _)| release == cuda) {
        Some(&(_, ptx)) => Some(ptx),
        None => (11..=13).contains(&cuda.major).then(|| Version::new(cuda.major - 4, cuda.minor)),
    }
}

/// The first CUDA release that compiles this PTX.
pub fn first_release_with(ptx: Version) -> Option<Version> {
    let mut releases = (10..=13).flat_map(|major| (0..=9).map(move |minor| Version::new(major, minor)));
    // There was a 12.7 driver but no 12.7 toolkit to install.
    releases.find(|&cuda| cuda != Version::new(12, 7) && newest_ptx_of_release(cuda) >= Some(ptx))
}

/// How far beyond its own architecture a piece of code reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reach {
    Plain,
    /// The `f` suffix: later members of the same family.
    Family,
    /// The `a` suffix: this architecture alone.
    Exact,
}

/// The architecture that a cubin or PTX was built for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SmArch {
    pub sm: u32,
    pub reach: Reach,
}

impl SmArch {
    /// From what follows `sm_`: "86", "90a", "100f".
    pub fn from_number(number: &str) -> Option<Self> {
        let (digits, reach) = match (number.strip_suffix('a'), number.strip_suffix('f')) {
            (Some(digits), _) => (digits, Reach::Exact),
            (_, Some(digits)) => (digits, Reach::Family),
            _ => (number, Reach::Plain),
        };
        Some(Self { sm: digits.parse().ok()?, reach })
    }
}

impl fmt::Display for SmArch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self.reach {
            Reach::Plain => "",
            Reach::Family => "f",
            Reach::Exact => "a",
        };
        write!(f, "sm_{}{suffix}", self.sm)
    }
}
