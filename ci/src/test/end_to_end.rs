//! The steps that run each crate's `tests/e2e*` targets against the built product.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use super::checkout::{BUILD_SECONDS, tool};
use super::tally::{Runner, Tally};
use crate::dist::Artifact;
use crate::site::Site;
use crate::toolchain::Environment::{self, Cluster, Hip, LevelZero, Nvvm, Pocl, Python, Releases, Sycl};
use crate::workspace::{self, Package};
use crate::{package, toolchain};

/// For one target's tests, once they are built.
const TEST_SECONDS: u64 = 900;

/// The parts of the toolchain that a target's tests use.
fn environments(package: &str, target: &str) -> &'static [Environment] {
    match (package, target) {
        ("urox", "e2e_commands") => &[Sycl, Pocl],
        ("urox", "e2e_packages") => &[Sycl, Python, Releases, Cluster],
        ("urox", "e2e_releases") => &[Sycl, Python, Releases],
        ("urox-nvvm", "e2e_releases") => &[Sycl, Nvvm],
        ("urox-abi", _) => &[Sycl, Releases],
        ("urox-adapter-opencl", _) => &[Sycl, Pocl, Python],
        ("hip-sys", _) => &[Hip],
        ("urox-adapter-hip", _) => &[Sycl, Hip],
        ("urox-adapter-level-zero" | "level-zero-sys" | "urox-loader", _) => &[Sycl, LevelZero],
        _ => &[Sycl],
    }
}

/// Builds test targets, and returns those that compiled, with what cargo printed.
fn compile(selection: &str) -> Result<(Vec<Artifact>, String)> {
    let arguments = format!("build {selection} --keep-going --quiet --message-format=json-render-diagnostics");
    // Not shown even with `-v`, since most of it is JSON.
    let output = Runner { verbose: false }.run(&mut tool("cargo", &arguments), BUILD_SECONDS)?.output;
    let (messages, diagnostics): (Vec<_>, Vec<_>) = output.lines().partition(|line| line.starts_with('{'));
    Ok((messages.iter().filter_map(|line| serde_json::from_str(line).ok()).collect(), diagnostics.join("\n")))
}

/// A test target, and its program.
pub struct Step {
    name: String,
    environments: &'static [Environment],
    folder: PathBuf,
    program: Result<PathBuf>,
}

/// Builds the product and the targets that the filter selects.
pub fn build(tally: &Tally, site: &Site) -> Result<Vec<Step>> {
    let (packages, mut chosen) = (workspace::packages()?, Vec::new());
    for package in &packages {
        for target in package.targets.iter().filter(|it| it.kind == ["test"] && it.name.starts_with("e2e")) {
            let name = format!("e2e/{}/{}", package.name, target.name);
            if tally.filter.selects(&name) || !tally.filter.below(&name).is_empty() {
                chosen.push((name, package, target.name.as_str()));
            }
        }
    }
    if chosen.is_empty() {
        return Ok(Vec::new());
    }
    tally.build(site);
    // Cargo chooses features by the packages that it is given. With all of them it reuses what `unit` has built.
    let selection = if tally.filter.selects("e2e/") {
        "--workspace --test=e2e*".to_owned()
    } else {
        chosen.iter().map(|(_, package, target)| format!("--package={} --test={target} ", package.name)).collect()
    };
    let (artifacts, diagnostics) = tally.timed("building e2e", || compile(&selection))?;
    let step = |(name, package, target): (String, &Package, &str)| {
        let built = artifacts.iter().find(|it| it.manifest_path == package.manifest_path && it.target.name == target);
        Step {
            name,
            environments: environments(&package.name, target),
            folder: package.manifest_path.with_file_name(""),
            program: built.and_then(|it| it.executable.clone()).with_context(|| format!("not built\n{diagnostics}")),
        }
    };
    Ok(chosen.into_iter().map(step).collect())
}

pub fn run(tally: &Tally, site: &Site, steps: Vec<Step>) {
    for Step { name, environments, folder, program } in steps {
        tally.suite(&name, |runner| {
            toolchain::install_all(environments)?;
            let mut tests = Command::new(program?);
            tests.arg("--quiet").args(tally.filter.below(&name)).current_dir(folder);
            tests.env("UROX_TOOLCHAIN", Sycl.prefix()).env("UROX_CACHE_DIR", site.test_cache());
            tests.env("UROX_DIST", &site.dist).env("UROX_TEST_DRIVERS", &site.test_drivers);
            if name.ends_with("/e2e_packages") {
                tests.env("UROX_PACKAGES", package::make(site, &package::SHIPPED)?);
            }
            runner.run(&mut tests, TEST_SECONDS)
        });
    }
}
