//! `urox check`.

use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> anyhow::Result<ExitCode> {
    anyhow::bail!("this build has no `check` command")
}

pub fn explain(_: &std::path::Path, _: &[crate::present::Device]) -> Option<String> {
    None
}

pub fn linked_libraries(_: &std::path::Path) -> Vec<std::path::PathBuf> {
    Vec::new()
}
