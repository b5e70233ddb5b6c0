//! `cargo xtask`: sets up, builds, tests, benchmarks and packs Urox.

mod bench;
mod device;
mod dist;
mod exec;
mod filter;
mod fuzz;
mod generate;
mod pack;
mod package;
mod process;
mod programs;
mod site;
mod stack;
mod test;
mod toolchain;
mod workspace;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;
use clap::builder::PossibleValuesParser;

use dist::Profile;
use toolchain::Environment;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Set up, build, and run a SYCL program on the best device present
    Demo(site::Options),
    /// Set up, lint and test everything
    Test(test::Options),
    /// Time Urox beside a peer adapter
    Bench(bench::Options),
    /// Put the tests and benchmarks in one archive, for a machine that has only a GPU driver
    Pack(pack::Options),
    /// Fuzz the parsers; needs cargo-fuzz
    Fuzz(fuzz::Options),
    /// Make the wheel and the tarball in target/packages
    Package(package::Options),
    /// Run one program on a real or simulated device
    Exec(exec::Options),
    /// Install the toolchain into target/toolchain (other tasks do so when they need it)
    Setup {
        /// Install only these [default: all]
        environments: Vec<Environment>,
    },
    /// Write include/ from the ABI table
    Generate,
    /// Build target/dist/{bin,lib,include}
    Dist {
        /// Build target/dist-debug from the dev profile
        #[arg(long)]
        debug: bool,
        /// Link with this machine's C compiler and glibc, not with conda-forge's for glibc 2.28
        #[arg(long, conflicts_with = "debug")]
        system_cc: bool,
        /// Build only these; test drivers go to target/test-drivers [default: all but the test drivers]
        #[arg(value_parser = PossibleValuesParser::new(dist::component_names()))]
        components: Vec<String>,
    },
}

/// Returns whether the task's checks passed.
fn perform(task: Task) -> Result<bool> {
    let runs_programs = matches!(task, Task::Test(_) | Task::Bench(_) | Task::Exec(_));
    ensure!(runs_programs || site::pack().is_none(), "this task needs a checkout; an archive has test, bench and exec");
    match task {
        Task::Test(options) => return test::run(&options),
        Task::Bench(options) => return bench::run(&options),
        Task::Demo(options) => exec::demo(&options)?,
        Task::Pack(options) => pack::run(&options)?,
        Task::Fuzz(options) => fuzz::run(&options)?,
        Task::Package(options) => package::run(&options)?,
        Task::Exec(options) => exec::run(&options)?,
        Task::Setup { environments } => {
            toolchain::install_all(if environments.is_empty() { &Environment::ALL } else { &environments })?;
        }
        Task::Generate => generate::write()?,
        Task::Dist { debug, system_cc, components } => {
            let profile = if system_cc { Profile::ForThisMachine } else { Profile::chosen(debug) };
            if components.is_empty() {
                dist::build(profile, &dist::product_names())?;
            } else {
                dist::build(profile, &components)?;
            }
            eprintln!("Built {}", profile.folder().display());
        }
    }
    Ok(true)
}

fn main() -> ExitCode {
    match perform(Task::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

#[test]
fn the_command_line_is_well_formed() {
    <Task as clap::CommandFactory>::command().debug_assert();
}
