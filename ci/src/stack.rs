//! The loader and adapters under a program: how to start it on them, and how to prove that it was.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

use crate::device::{Device, Settings};
use crate::dist::LOADER;
use crate::process::Finished;
use crate::site::Site;
use crate::workspace::file_name;

/// How a test driver starts a line about a call that breaks the driver's rules.
const DRIVER_COMPLAINT: &str = "test driver:";

#[derive(Clone)]
pub enum Loader {
    /// Through `urox run`, which finds the adapters beside it.
    Urox,
    /// Intel's loader with exactly these adapters.
    Intel { adapters: Vec<PathBuf>, intercept: bool },
}

#[derive(Clone)]
pub struct Stack<'a> {
    pub site: &'a Site,
    pub loader: Loader,
    /// The program runs on this device.
    pub device: Device,
    /// Their drivers are present as well.
    pub bystanders: &'a [Device],
    pub variables: &'a [(&'a str, &'a str)],
}

impl<'a> Stack<'a> {
    pub fn urox(site: &'a Site, device: Device) -> Self {
        Self { site, loader: Loader::Urox, device, bystanders: &[], variables: &[] }
    }

    /// Another project's adapter, alone under Intel's loader: `chosen`, else the packed one, else Intel's own.
    pub fn peer(site: &'a Site, device: Device, chosen: Option<&Path>) -> Result<Option<Self>> {
        let intels =
            || Some(site.runtime.join(file_name(&site.adapter(device.backend())))).filter(|file| file.exists());
        let Some(peer) = chosen.map(Path::to_owned).or_else(|| site.packed_peer()).or_else(intels) else {
            return Ok(None);
        };
        ensure!(peer.is_file(), "the peer {} is not a file; give the path of an adapter library", peer.display());
        let loader = Loader::Intel { adapters: vec![std::path::absolute(peer)?], intercept: false };
        Ok(Some(Self { loader, ..Self::urox(site, device) }))
    }

    /// Starts `program` on this stack.
    pub fn command(&self, program: &Path) -> Result<Command> {
        let Loader::Urox = self.loader else { return self.bare_command(program) };
        let mut command = self.bare_command(&self.site.dist.join("bin/urox"))?;
        command.args(["run", "--"]).arg(program);
        Ok(command)
    }

    /// Starts `program` with the drivers in reach, for one that loads Urox by itself.
    pub fn bare_command(&self, program: &Path) -> Result<Command> {
        let mut settings = Settings::default();
        for device in self.bystanders.iter().chain([&self.device]) {
            device.configure(self.site, &mut settings)?;
        }
        let mut command = Command::new(program);
        for inherited in ["UR_ADAPTERS_FORCE_LOAD", "UR_ADAPTERS_SEARCH_PATH", "UR_ENABLE_LOADER_INTERCEPT"] {
            command.env_remove(inherited);
        }
        command.envs(settings.variables).envs(self.variables.iter().copied());
        command.env("ONEAPI_DEVICE_SELECTOR", self.device.selector());
        let mut folders = settings.library_folders;
        if let Loader::Intel { adapters, intercept } = &self.loader {
            let list: Vec<_> = adapters.iter().map(|adapter| adapter.to_string_lossy()).collect();
            command.env("UR_ADAPTERS_FORCE_LOAD", list.join(","));
            command.envs(intercept.then_some(("UR_ENABLE_LOADER_INTERCEPT", "1")));
            // After the runtime, so that a loader beside an adapter never displaces Intel's.
            folders.push(self.site.runtime.clone());
            folders.extend(adapters.iter().filter_map(|adapter| Some(adapter.parent()?.to_owned())));
        } else {
            folders.push(self.site.runtime.clone());
        }
        // Some machines reach their GPU driver only this way.
        folders.extend(env::var_os("LD_LIBRARY_PATH").iter().flat_map(env::split_paths));
        command.env("LD_LIBRARY_PATH", env::join_paths(folders)?);
        Ok(command)
    }

    /// Fails unless the program listed this stack's libraries and no others, and no test driver complained.
    pub fn verify(&self, finished: &Finished) -> Result<()> {
        no_driver_complaint(finished)?;
        let resolve = |path: &Path| fs::canonicalize(path).with_context(|| format!("cannot find {}", path.display()));
        let ours = resolve(&self.site.dist.join("lib"))?;
        let mut loaded: BTreeSet<_> =
            finished.notes("library").map(|path| resolve(path.as_ref())).collect::<Result<_>>()?;
        let expected = match &self.loader {
            Loader::Urox => vec![ours.join(LOADER), self.site.adapter(self.device.backend())],
            Loader::Intel { adapters, .. } => [&[self.site.runtime.join(LOADER)], &adapters[..]].concat(),
        };
        let expected: BTreeSet<_> = expected.iter().map(|path| resolve(path)).collect::<Result<_>>()?;
        if let Loader::Urox = self.loader {
            // A selector can match more than one of our adapters.
            loaded.retain(|library| expected.contains(library) || !library.starts_with(&ours));
        }
        ensure!(loaded == expected, "the program loaded {loaded:?}, not {expected:?}");
        Ok(())
    }
}

pub fn no_driver_complaint(finished: &Finished) -> Result<()> {
    match finished.output.lines().find(|line| line.contains(DRIVER_COMPLAINT)) {
        Some(complaint) => bail!("{complaint}"),
        None => Ok(()),
    }
}
