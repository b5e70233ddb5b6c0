//! The steps that need the sources: linters, headers and unit tests.

use std::ffi::OsStr;
use std::process::Command;

use anyhow::Result;

use super::tally::{Runner, Tally};
use crate::dist::Profile;
use crate::site::Site;
use crate::toolchain::Environment;
use crate::{generate, package, workspace};

/// For a step that compiles Rust from nothing on two cores.
pub const BUILD_SECONDS: u64 = 1800;
/// For all unit tests, once they are built.
const UNIT_SECONDS: u64 = 600;

pub fn tool(program: impl AsRef<OsStr>, arguments: &str) -> Command {
    let mut command = Command::new(program);
    command.args(arguments.split_whitespace()).current_dir(workspace::root());
    command
}

fn succeeds(runner: Runner, command: &mut Command) -> Result<()> {
    runner.run(command, BUILD_SECONDS)?.succeeded().map(drop)
}

pub fn run(tally: &Tally, site: &Site) {
    lint(tally);
    headers(tally);
    let tests = tally.filter.below("unit");
    tally.suite("unit", |runner| {
        succeeds(runner, &mut tool("cargo", "test --workspace --no-run --quiet"))?;
        runner.run(tool("cargo", "test --workspace --no-fail-fast --quiet --").args(tests), UNIT_SECONDS)
    });
    old_glibc(tally, site);
}

fn old_glibc(tally: &Tally, site: &Site) {
    if !tally.filter.selects("glibc") {
        return;
    }
    if site.profile == Profile::Debug {
        tally.skip("glibc", "only release builds are linked against glibc 2.28");
    } else {
        tally.build(site);
        tally.check("glibc", |_| package::glibc::check(&site.dist));
    }
}

fn lint(tally: &Tally) {
    let python_tool = |name: &str, arguments: &str| {
        Environment::Python.install().map(|prefix| tool(prefix.join("bin").join(name), arguments))
    };
    tally.check("lint/rustfmt", |runner| succeeds(runner, &mut tool("cargo", "fmt --all --check -- --color=never")));
    tally.check("lint/clippy", |runner| {
        // `--all-targets` leaves out the end-to-end tests, which set `test = false`, and overrides `--test`.
        ["--all-targets", "--test=e2e*"].iter().try_for_each(|targets| {
            succeeds(
                runner,
                &mut tool("cargo", &format!("clippy --workspace {targets} --keep-going -q -- -D warnings")),
            )
        })
    });
    tally.check("lint/licences", |_| package::licences::notices().map(drop));
    tally.check("lint/ruff", |runner| {
        succeeds(runner, &mut python_tool("ruff", "check")?)?;
        succeeds(runner, &mut python_tool("ruff", "format --check")?)
    });
    tally.check("lint/mypy", |runner| {
        // One at a time: these are separate scripts, and some share a name.
        let scripts = runner.run(&mut python_tool("ruff", "check --show-files")?, BUILD_SECONDS)?.succeeded()?.output;
        scripts.lines().filter(|file| file.ends_with(".py")).try_for_each(|script| {
            succeeds(runner, python_tool("mypy", "--strict --cache-dir target/mypy")?.arg(script))
        })
    });
}

fn headers(tally: &Tally) {
    tally.check("headers/current", |_| generate::check());
    for (language, standard) in [("c", "c11"), ("c++", "c++17")] {
        tally.check(&format!("headers/{standard}"), |runner| {
            let gcc = Environment::Sycl.install()?.join("bin/x86_64-conda-linux-gnu-gcc");
            let mut compiler =
                tool(gcc, &format!("-std={standard} -Wall -Wextra -pedantic -Werror -fsyntax-only -x {language}"));
            succeeds(runner, compiler.args(workspace::entries(&workspace::root().join("include"))?))
        });
    }
}
