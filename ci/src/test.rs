//! `test`: every check of the project, as named steps. One failure never stops the rest.

mod applications;
mod cases;
mod checkout;
mod conformance;
mod devices;
mod end_to_end;
mod readme;
mod reliability;
mod skips;
mod tally;

use std::path::PathBuf;
use std::thread;

use anyhow::Result;

use crate::filter::Filter;
use crate::site::{self, Site};
use crate::toolchain::{self, Environment};
use crate::{process, workspace};
use skips::Skips;
use tally::Tally;

#[derive(clap::Args)]
pub struct Options {
    /// Run only the steps whose names start so: lint, headers, unit, e2e, faults, valgrind, python, applications, conformance, sycl, probes, intel-loader,
    /// images, readme, relocated; or more of a name, such as sycl/cpu/usm
    steps: Vec<String>,
    /// Run the sycl and probes steps on another project's adapters, to tell a fault of Urox from a test's: the CUDA
    /// adapter given or packed, else Intel's OpenCL and Level Zero adapters
    #[arg(long, value_name = "PATH", require_equals = true)]
    peer: Option<Option<PathBuf>>,
    /// Write the cases that are skipped in this run to conformance/skips, and take out those that pass
    #[arg(long, conflicts_with = "peer")]
    pin_skips: bool,
    /// Print what the programs print
    #[arg(long, short)]
    verbose: bool,
    #[command(flatten)]
    site: site::Options,
}

/// Returns whether no step failed.
pub fn run(options: &Options) -> Result<bool> {
    let site = Site::new(&options.site);
    // The lists are of Urox's skips, and an archive has none.
    let has_lists = options.peer.is_none() && !site.is_packed();
    let skips = if has_lists { Skips::read(&workspace::root().join("conformance/skips"))? } else { Skips::default() };
    let tally = Tally::new(Filter::new(&options.steps), options.verbose, skips, options.pin_skips);
    if let Some(peer) = &options.peer {
        devices::run_on_peer(&tally, &site, peer.as_deref())?;
        return tally.finish();
    }
    if !site.is_packed() {
        run_in_checkout(&tally, &site)?;
    }
    devices::run(&tally, &site)?;
    tally.finish()
}

/// A run of everything gets ready for its later steps meanwhile. A step reports what could not be made ready for it.
fn run_in_checkout(tally: &Tally, site: &Site) -> Result<()> {
    let is_everything = tally.filter.prefixes().is_empty();
    let (steps, _) = side_by_side(
        || {
            checkout::run(tally, site);
            end_to_end::build(tally, site)
        },
        || is_everything.then(|| tally.timed("installing", || toolchain::install_all(&Environment::ALL))),
    );
    let steps = steps?;
    side_by_side(
        || {
            end_to_end::run(tally, site, steps);
            reliability::run(tally, site);
            side_by_side(|| applications::run(tally, site), || readme::run(tally, site));
        },
        || {
            if is_everything {
                // These tests often leave a core idle.
                process::use_only_idle_time();
                devices::compile_programs(site);
            }
        },
    );
    Ok(())
}

/// Runs `second` on a thread of its own.
fn side_by_side<A, B: Send>(first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    thread::scope(|scope| {
        let second = scope.spawn(second);
        (first(), second.join().expect("no step panics"))
    })
}
