//! The environment variables that shape the fake machine.

use std::str::FromStr;
use std::sync::LazyLock;
use std::time::Duration;

pub static SETTINGS: LazyLock<Settings> = LazyLock::new(|| Settings {
    do_nothing: number("UROX_FAKE_DO_NOTHING", 0) != 0,
    log: number("UROX_FAKE_LOG", 0) != 0,
    stalls: number("UROX_FAKE_STALLS", 0) != 0,
    load_cubins: number("UROX_FAKE_LOAD_CUBINS", 0) != 0,
    driver_version: number("UROX_FAKE_DRIVER_VERSION", 12090),
    jitter_seed: number("UROX_FAKE_JITTER", 0),
    launch_cost: Duration::from_nanos(number("UROX_FAKE_LAUNCH_NS", 0)),
});

pub struct Settings {
    pub do_nothing: bool,
    pub log: bool,
    pub stalls: bool,
    pub load_cubins: bool,
    pub driver_version: i32,
    pub jitter_seed: u64,
    pub launch_cost: Duration,
}

/// Ends the process: a test that runs with a setting ignored would pass for the wrong reason.
pub fn reject(variable: &str, value: &str) -> ! {
    eprintln!("fake GPU: cannot understand `{value}` in {variable}; see conformance/drivers/fake/README.md");
    std::process::abort()
}

pub fn number<T: FromStr>(variable: &str, default: T) -> T {
    match std::env::var(variable).as_deref().map(str::trim) {
        Ok("") | Err(_) => default,
        Ok(value) => value.parse().unwrap_or_else(|_| reject(variable, value)),
    }
}

#[derive(Clone, Copy, PartialEq, Default)]
pub enum Vendor {
    #[default]
    Nvidia,
    Amd,
}

/// One entry of `UROX_FAKE_DEVICES`.
#[derive(Clone)]
pub struct Model {
    pub vendor: Vendor,
    /// `sm_90`, or `gfx90a:sramecc+:xnack-`.
    pub architecture: String,
    pub capability: (i32, i32),
    pub memory: u64,
    pub name: String,
    /// Its place in the list, which hiding other devices does not change.
    pub slot: u8,
}

pub const MULTIPROCESSORS: u32 = 4;
pub const THREADS_PER_BLOCK: u32 = 1024;
pub const THREADS_PER_MULTIPROCESSOR: u32 = 2048;
pub const BLOCKS_PER_MULTIPROCESSOR: u32 = 32;

impl Model {
    fn parse(entry: &str, slot: u8) -> Option<Self> {
        let mut fields = entry.splitn(3, '/').map(str::trim);
        let architecture = fields.next()?.to_lowercase();
        let (vendor, capability) = match architecture.strip_prefix("sm_") {
            Some(digits) => (Vendor::Nvidia, digits.parse().ok().map(|sm: i32| (sm / 10, sm % 10))?),
            None => {
                let digits = architecture.strip_prefix("gfx")?.split(':').next()?;
                let (major, rest) = digits.split_at_checked(digits.len().checked_sub(2)?)?;
                (Vendor::Amd, (major.parse().ok()?, rest.get(..1)?.parse().ok()?))
            }
        };
        let memory = fields.next().map_or(Some(8 << 30), bytes)?;
        let name = fields.next().map_or_else(|| format!("Fake GPU {architecture}"), str::to_owned);
        Some(Self { vendor, architecture, capability, memory, name, slot })
    }

    pub fn warp_size(&self) -> u32 {
        if self.vendor == Vendor::Amd && self.capability.0 < 10 { 64 } else { 32 }
    }

    pub fn max_block(&self) -> [u32; 3] {
        [1024, 1024, if self.vendor == Vendor::Amd { 1024 } else { 64 }]
    }

    pub fn max_grid(&self) -> [u32; 3] {
        [i32::MAX as u32, 65535, 65535]
    }

    /// Shared memory for a block that has not asked for more.
    pub fn default_shared(&self) -> u32 {
        if self.vendor == Vendor::Amd { 64 << 10 } else { 48 << 10 }
    }

    pub fn max_shared(&self) -> u32 {
        let kibibytes = match self.capability {
            _ if self.vendor == Vendor::Amd => 64,
            (9 | 10, _) => 227,
            (8, 0 | 7) => 163,
            (8.., _) => 99,
            (7, 5) => 64,
            (7, _) => 96,
            _ => 48,
        };
        kibibytes << 10
    }
}

fn bytes(text: &str) -> Option<u64> {
    let text = text.to_lowercase();
    let digits = text.trim_end_matches(char::is_alphabetic);
    let unit = ["", "kib", "mib", "gib"].iter().position(|unit| *unit == &text[digits.len()..])?;
    digits.trim().parse::<u64>().ok()?.checked_mul(1 << (10 * unit))
}

/// The vendor's devices, in the order that its `*_VISIBLE_DEVICES` variable gives.
pub fn visible_models(vendor: Vendor) -> Vec<Model> {
    const VARIABLE: &str = "UROX_FAKE_DEVICES";
    let list = std::env::var(VARIABLE).unwrap_or_else(|_| "sm_90,gfx90a:sramecc+:xnack-".to_owned());
    let entries = list.split(',').filter(|entry| !entry.trim().is_empty()).zip(0..=u8::MAX);
    let models = entries.map(|(entry, slot)| Model::parse(entry, slot).unwrap_or_else(|| reject(VARIABLE, entry)));
    let models: Vec<_> = models.filter(|model| model.vendor == vendor).collect();
    let chosen = match vendor {
        Vendor::Nvidia => std::env::var("CUDA_VISIBLE_DEVICES"),
        Vendor::Amd => std::env::var("HIP_VISIBLE_DEVICES"),
    };
    let Ok(chosen) = chosen else { return models };
    // As in the real drivers, an entry that names no device hides those after it.
    chosen.split(',').map_while(|index| models.get(index.trim().parse::<usize>().ok()?).cloned()).collect()
}
