//! Where the things to run are: in a checkout, which builds them on demand, or in an unpacked archive.

use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::{Result, ensure};

use crate::dist::{self, Profile};
use crate::toolchain::Environment;
use crate::{programs, workspace};

pub const PACKED_PEER: &str = "peer/libur_adapter_peer.so";

/// The folder of the unpacked archive, if its `run` script started this program.
pub fn pack() -> Option<PathBuf> {
    std::env::var_os("UROX_PACK").map(PathBuf::from)
}

/// Options of every task that runs the product.
#[derive(clap::Args, Default)]
#[group(skip)]
pub struct Options {
    /// Use target/dist-debug, from the dev profile
    #[arg(long)]
    debug: bool,
    /// Use Urox and the test drivers as `dist` last left them
    #[arg(long)]
    no_build: bool,
}

pub struct Site {
    pack: Option<PathBuf>,
    pub profile: Profile,
    pub dist: PathBuf,
    pub test_drivers: PathBuf,
    /// Intel's libsycl and loader, and what they need.
    pub runtime: PathBuf,
    build_failure: OnceLock<Option<String>>,
}

impl Site {
    pub fn new(options: &Options) -> Self {
        let profile = Profile::chosen(options.debug);
        let pack = pack();
        let [dist, test_drivers, runtime] = match &pack {
            Some(pack) => ["dist", "test-drivers", "runtime"].map(|folder| pack.join(folder)),
            None => [profile.folder(), dist::test_drivers(), Environment::Sycl.prefix().join("lib")],
        };
        let build_failure = if options.no_build || pack.is_some() { None.into() } else { OnceLock::new() };
        Self { pack, profile, dist, test_drivers, runtime, build_failure }
    }

    /// What a test driver compiles must stay out of the user's own kernel cache.
    pub fn test_cache(&self) -> PathBuf {
        self.test_drivers.join("kernel-cache")
    }

    pub fn is_packed(&self) -> bool {
        self.pack.is_some()
    }

    /// Builds Urox and the test drivers, the first time that it is called.
    pub fn build(&self) -> Result<()> {
        let build = || dist::build(self.profile, &dist::component_names()).err().map(|error| format!("{error:#}"));
        self.build_failure.get_or_init(build).as_ref().map_or(Ok(()), |failure| anyhow::bail!("{failure}"))
    }

    pub fn adapter(&self, backend: &str) -> PathBuf {
        self.dist.join(format!("lib/libur_adapter_{backend}.so.0"))
    }

    /// The peer adapter that was packed, if one was.
    pub fn packed_peer(&self) -> Option<PathBuf> {
        Some(self.pack.as_ref()?.join(PACKED_PEER)).filter(|file| file.exists())
    }

    pub fn programs_named(&self, prefix: &str) -> Result<Vec<String>> {
        let mut names = match &self.pack {
            Some(pack) => {
                workspace::entries(&pack.join("programs"))?.iter().map(|file| workspace::file_name(file)).collect()
            }
            None => programs::names(),
        };
        names.retain(|name| name.starts_with(prefix));
        Ok(names)
    }

    /// Compiles several programs side by side.
    pub fn compile(&self, names: &[impl AsRef<str>]) -> Result<()> {
        if self.is_packed() { Ok(()) } else { programs::build(names, &self.dist) }
    }

    pub fn program(&self, name: &str) -> Result<PathBuf> {
        self.compile(&[name])?;
        let file = self.pack.as_ref().map_or_else(programs::folder, |pack| pack.join("programs")).join(name);
        ensure!(file.exists(), "there is no program {}", file.display());
        Ok(file)
    }
}
