//! `urox run`: starts a program with Urox's loader in the place of the one that its libsycl came with.

mod pools;
mod stats;
mod supervise;
mod timeline;
mod watch;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, io};

use anyhow::{Context, Result, ensure};
use urox_loader::SONAME;
use urox_loader::release::{self, Identity};
use urox_loader::selector::{self, Selector};

use self::watch::Watch;
use crate::output::{Tone, print_error};
use crate::sycl_runtime::SyclRuntime;
use crate::{allowlist, intel_loader, present};

// The statuses of `env` and `timeout`, which programs leave free.
const UROX_FAILED: u8 = 125;
const CANNOT_EXECUTE: u8 = 126;
const NOT_FOUND: u8 = 127;

/// A second name for the loader, which no SYCL runtime's folder has.
pub const LOADER_ALIAS: &str = "liburox.so";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    watch: watch::Options,
    /// The program, then its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> ExitCode {
    let name = &args.command[0];
    let program = find_program(name).unwrap_or_else(|| name.into());
    let linked = SyclRuntime::linked_by(&program);
    let mut command = Command::new(name);
    command.args(&args.command[1..]);
    let watch = prepare(&mut command, &program, linked.as_ref()).and_then(|()| Watch::start(&args.watch, &mut command));
    let error = match watch {
        Ok(None) => command.exec(),
        Ok(Some(mut watch)) => match supervise::run(command, &mut || watch.collect()) {
            Ok(status) => {
                return if !watch.finish() && status.success() {
                    UROX_FAILED.into()
                } else {
                    supervise::end_as(status)
                };
            }
            Err(error) => error,
        },
        Err(error) => {
            print_error(Tone::Bad, format_args!("{error:#}"));
            return ExitCode::from(UROX_FAILED);
        }
    };
    print_error(Tone::Bad, format_args!("cannot run {}: {error}", name.display()));
    ExitCode::from(if error.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { CANNOT_EXECUTE })
}

/// Where a shell would find the program.
pub fn find_program(name: &OsStr) -> Option<PathBuf> {
    if name.as_bytes().contains(&b'/') {
        return std::path::absolute(name).ok();
    }
    let is_program = |file: &PathBuf| file.metadata().is_ok_and(|m| m.is_file() && m.permissions().mode() & 0o111 != 0);
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).find(is_program)
}

fn prepare(command: &mut Command, program: &Path, linked: Option<&SyclRuntime>) -> Result<()> {
    preload_loader(command)?;
    command.envs(allowlist::lifting_setting(linked));

    let likely = linked.is_none().then(|| SyclRuntime::likely_for(Some(program))).flatten();
    let runtime = linked.or(likely.as_ref());
    let identity = runtime.map(SyclRuntime::identity);
    if let (Some(runtime), Some(Identity::Foreign(reason))) = (runtime, &identity) {
        let problem = release::refusal(&runtime.library, reason);
        ensure!(linked.is_none(), problem);
        // The program may never load it.
        if !urox_settings::is_silenced() {
            print_error(Tone::Warning, problem);
        }
    }
    command.envs(runtime.and_then(SyclRuntime::opencl_drivers));

    // libsycl parses the selector too, and throws at spaces, quotes and an empty value.
    let selector = Selector::from_environment()?;
    command.env_remove(selector::VARIABLE).env_remove(selector::WIDENING_VARIABLE);
    let is_built_in = identity.is_some_and(|identity| identity.has_loader_built_in());
    if is_built_in {
        command.envs(intel_loader::selector_settings(&selector));
    } else if let Some(widened) = selector.widened(&present::translating_backends()) {
        command.env(selector::VARIABLE, widened.to_string()).envs([selector.widening_record(&widened)]);
    } else if selector != Selector::default() {
        command.env(selector::VARIABLE, selector.to_string());
    }
    // A script or an interpreter may load any runtime in the end.
    if is_built_in || linked.is_none() {
        command.envs([intel_loader::search_path(&present::library_folder()?, runtime.filter(|_| is_built_in))?]);
    }
    if runtime.is_none() {
        command.envs(intel_loader::prefilter_setting(&selector));
    }
    Ok(())
}

/// Preloading wins over RPATH, RUNPATH and `LD_LIBRARY_PATH` alike, since the loader then already has its SONAME.
fn preload_loader(command: &mut Command) -> Result<()> {
    let folder = present::library_folder()?;
    let has_any = |characters: &[u8]| folder.as_os_str().as_bytes().iter().any(|byte| characters.contains(byte));
    // LD_PRELOAD splits at spaces, and LD_LIBRARY_PATH does not.
    let by_name = has_any(b" ");
    ensure!(
        !has_any(if by_name { b":;" } else { b":" }),
        "the dynamic linker cannot load from {}, since it splits paths at `:` and `;`; move Urox to another folder",
        folder.display()
    );
    let file = folder.join(if by_name { LOADER_ALIAS } else { SONAME });
    file.metadata().with_context(|| format!("{} is missing; copy all of Urox's folder", file.display()))?;
    if by_name {
        // First, since an entry that is there already may stand for the current folder.
        command
            .env("LD_LIBRARY_PATH", joined([folder.as_os_str(), &env::var_os("LD_LIBRARY_PATH").unwrap_or_default()]));
    }
    let loader = if by_name { LOADER_ALIAS.as_ref() } else { file.as_os_str() };
    let mut preloaded = joined([&env::var_os("LD_PRELOAD").unwrap_or_default(), loader]);
    if let Some(entry) = crate::mkl::entry(&folder) {
        preloaded = joined([&preloaded, if by_name { crate::mkl::ENTRY.as_ref() } else { entry.as_os_str() }]);
    }
    command.env("LD_PRELOAD", preloaded);
    Ok(())
}

fn joined(lists: [&OsStr; 2]) -> OsString {
    lists.join(OsStr::new(if lists.iter().any(|list| list.is_empty()) { "" } else { ":" }))
}
