//! `urox cache`: shows, fills or empties the cache of compiled kernels.

mod warm;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use urox_cache::Cache;

use crate::output::{self, size};

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_enum, default_value_t = Action::Show, ignore_case = true)]
    action: Action,
    /// For `warm`: executables, shared libraries, folders or Python environments
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Action {
    /// Show the folder, the entries and the limit
    Show,
    /// Remove every entry
    Clear,
    /// Compile the SPIR-V kernels of each FILE for the NVIDIA GPUs of this machine
    Warm,
}

pub fn run(args: Args) -> Result<ExitCode> {
    // Falling back to the defaults would show or clear a cache that was not meant.
    urox_settings::CACHE_DIR.read()?;
    urox_settings::CACHE_SIZE.read()?;
    let cache = Cache::from_environment()?;
    let folder = cache.folder().display().to_string();
    ensure!(
        args.files.is_empty() != (args.action == Action::Warm),
        "`urox cache warm` needs files, and the others take none"
    );
    ensure!(args.files.is_empty() || cache.limit() > 0, "UROX_CACHE_MIB has turned the cache off");
    let warmed = (args.action == Action::Warm).then(|| warm::warm(&args.files)).transpose()?;
    let removed = (args.action == Action::Clear).then(|| cache.clear()).transpose();
    let removed = removed.with_context(|| format!("cannot clear {folder}"))?;
    let usage = cache.usage().with_context(|| format!("cannot read {folder}"))?;

    if args.json {
        let mut report = json!({
            "folder": folder,
            "entries": usage.entries,
            "bytes": usage.bytes,
            "limit_bytes": cache.limit(),
            "removed": removed.map(|removed| json!({ "entries": removed.entries, "bytes": removed.bytes })),
        });
        warmed.inspect(|warmed| report["warmed"] = json!(warmed));
        output::print_json(&report)?;
    } else {
        let limit = if cache.limit() == 0 { "0, so the cache is off".to_owned() } else { size(cache.limit()) };
        let mut table = output::table::<&str>([]);
        table.add_row(["Folder", &folder]);
        table.add_rows(removed.map(|gone| ["Removed".to_owned(), format!("{} ({})", gone.entries, size(gone.bytes))]));
        table.add_rows(warmed.map(|it| ["Compiled".to_owned(), it.kernels.to_string()]));
        let failed = warmed.map(|it| it.failed).filter(|&failed| failed > 0);
        table.add_rows(failed.map(|it| ["Failed".to_owned(), format!("{it}; `urox check --compile` says why")]));
        table.add_row(["Entries", &format!("{} ({})", usage.entries, size(usage.bytes))]).add_row(["Limit", &limit]);
        output::print_table(&table)?;
    }
    Ok(ExitCode::SUCCESS)
}
