//! The `urox` command.

mod allowlist;
mod cache;
mod check;
mod completions;
mod devices;
mod doctor;
mod dpctl_settings;
mod install;
mod intel_loader;
mod mkl;
mod output;
mod present;
mod run;
mod sycl_runtime;

use std::io;
use std::process::ExitCode;

use clap::Parser;
use output::Tone;

#[derive(Parser)]
#[command(version, about)]
enum Command {
    /// Run a program on Urox
    Run(run::Args),
    /// List the devices, what code they take and how to build for them
    Devices(devices::Args),
    /// Say why each backend's devices are or are not there, and what to do
    Doctor(doctor::Args),
    /// Say whether a program's device code can run on each device, and how to rebuild it if not
    Check(check::Args),
    /// Show, fill or empty the cache of compiled kernels
    Cache(cache::Args),
    /// Put Urox's CUDA and HIP adapters in a conda environment or a oneAPI folder, so that programs need no `urox run`
    Install(install::Args),
    /// Put a conda environment or a oneAPI folder back as it was before `urox install`
    Uninstall(install::Args),
    /// Print the script with which a shell completes this command
    Completions(completions::Args),
    #[command(hide = true)]
    DpctlSettings(dpctl_settings::Args),
}

/// The exit status for a bad call or an unreadable file, as clap has it for bad arguments.
const BAD_CALL: u8 = 2;

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Run(args) => Ok(run::run(args)),
        Command::Devices(args) => devices::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Check(args) => check::run(args),
        Command::Cache(args) => cache::run(args),
        Command::Install(args) => install::install(args),
        Command::Uninstall(args) => install::uninstall(args),
        Command::Completions(args) => completions::run(args),
        Command::DpctlSettings(args) => dpctl_settings::run(args),
    };
    outcome.unwrap_or_else(|error| {
        let reader_left = error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe);
        if !reader_left {
            output::print_error(Tone::Bad, format_args!("{error:#}"));
        }
        ExitCode::from(BAD_CALL)
    })
}
