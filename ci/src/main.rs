//! `cargo xtask`: sets up, builds, tests, benchmarks and packs Urox.

mod dist;
mod generate;
mod toolchain;
mod workspace;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use clap::builder::PossibleValuesParser;

use dist::Profile;
use toolchain::Environment;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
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
        /// Build only these; test drivers go to target/test-drivers [default: all but the test drivers]
        #[arg(value_parser = PossibleValuesParser::new(dist::component_names()))]
        components: Vec<String>,
    },
}

fn perform(task: Task) -> Result<()> {
    match task {
        Task::Setup { environments } => {
            let chosen = if environments.is_empty() { &Environment::ALL[..] } else { &environments };
            chosen.iter().try_for_each(|environment| environment.install().map(drop))
        }
        Task::Generate => generate::write(),
        Task::Dist { debug, components } => {
            let profile = if debug { Profile::Debug } else { Profile::Release };
            if components.is_empty() {
                dist::build(profile, &dist::product_names())?;
            } else {
                dist::build(profile, &components)?;
            }
            eprintln!("Built {}", profile.folder().display());
            Ok(())
        }
    }
}

fn main() -> ExitCode {
    match perform(Task::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
