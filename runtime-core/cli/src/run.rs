//! `urox run`: starts a program with Urox's loader in the place of the one that its libsycl came with.

mod pools;
mod stats;
mod supervise;
mod timeline;
mod watch;

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};
use std::{env, io};

use anyhow::{Context, Result, ensure};
use urox_loader::release::{self, Identity};
use urox_loader::selector::{self, Selector};
use urox_loader::{SONAME, run_report};

use self::watch::Watch;
use crate::output::{Tone, print_error};
use crate::present::Machine;
use crate::sycl_runtime::SyclRuntime;
use crate::{allowlist, check, intel_loader, present};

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
    let prepared = prepare(&mut command, &program, linked.as_ref())
        .and_then(|uses_loader| Ok((uses_loader, Watch::start(&args.watch, &mut command)?)));
    let (uses_loader, mut watch) = match prepared {
        Ok(prepared) => prepared,
        Err(error) => {
            print_error(Tone::Bad, format_args!("{error:#}"));
            return ExitCode::from(UROX_FAILED);
        }
    };
    // Staying as the parent serves only to collect a trace, or to explain a failure from the program's own device code.
    let reviewed = linked.filter(|_| uses_loader && !urox_settings::is_silenced());
    let error = if reviewed.is_none() && watch.is_none() {
        command.exec()
    } else {
        let mut collect = watch.as_mut().map(|watch| || watch.collect());
        match supervise::run(command, collect.as_mut().map(|collect| collect as _)) {
            Ok((status, report)) => {
                let is_delivered = watch.is_none_or(Watch::finish);
                reviewed.zip(report).inspect(|(runtime, report)| review(&program, runtime, status, report));
                return if status.success() && !is_delivered { UROX_FAILED.into() } else { supervise::end_as(status) };
            }
            Err(error) => error,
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

/// Returns whether libsycl will call Urox's loader.
fn prepare(command: &mut Command, program: &Path, linked: Option<&SyclRuntime>) -> Result<bool> {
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
    Ok(!is_built_in)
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
    command.env("LD_PRELOAD", joined([&env::var_os("LD_PRELOAD").unwrap_or_default(), loader]));
    Ok(())
}

fn joined(lists: [&OsStr; 2]) -> OsString {
    lists.join(OsStr::new(if lists.iter().any(|list| list.is_empty()) { "" } else { ":" }))
}

fn review(program: &Path, runtime: &SyclRuntime, status: ExitStatus, report: &str) {
    // An uncaught exception aborts.
    let aborted = status.signal() == Some(libc::SIGABRT);
    if aborted && report.is_empty() {
        let advice = format!("if it found no device, `urox doctor {}` says why", program.display());
        print_error(Tone::Warning, format_args!("the program aborted before it made a queue; {advice}"));
    } else if (aborted || status.code().is_some_and(|code| code != 0))
        && let Some(explanation) = missing_code(program, runtime, report).or_else(|| late_kernels(program, report))
    {
        print_error(Tone::Bad, explanation);
    }
}

/// A program with no kernels of its own sees a GPU on both platforms, and libsycl gives SPIR-V to only one of them.
fn late_kernels(program: &Path, report: &str) -> Option<String> {
    let is_used = |name: &&str| report.lines().any(|line| line.split(' ').next() == Some(name));
    let native = present::translating_backends().into_iter().map(selector::backend_name).find(is_used)?;
    (!check::has_device_code(program)).then(|| {
        format!(
            "the program has no kernels of its own, and made a queue on a {native} device, which takes no SPIR-V; \
             if it loads plug-ins that were built for spir64, set UROX_SPIRV=only"
        )
    })
}

/// libsycl gives up without asking the adapter when a program has no code of a device's kind, so nobody else can say.
fn missing_code(program: &Path, runtime: &SyclRuntime, report: &str) -> Option<String> {
    let used: Vec<_> = report.lines().collect();
    let backends: BTreeSet<_> =
        used.iter().filter_map(|line| Some(format!("{}:*;", line.split_once(' ')?.0))).collect();
    if backends.is_empty() {
        return None;
    }
    let backends: Selector = String::from_iter(backends).parse().ok()?;
    let machine = Machine::scan(Some(runtime), Some(&backends)).ok()?;
    let roots = machine.root_devices().filter(|root| used.contains(&run_report::line_for(&root.device).as_str()));
    check::explain(program, &roots.filter_map(|root| present::Device::of(&root)).collect::<Vec<_>>())
}
