//! `urox cache`: shows or empties the cache of compiled kernels.

use std::process::ExitCode;

use anyhow::{Context, Result};
use serde_json::json;
use urox_cache::Cache;

use crate::output::{self, size};

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_enum, default_value_t = Action::Show, ignore_case = true)]
    action: Action,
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
}

pub fn run(args: Args) -> Result<ExitCode> {
    // Falling back to the defaults would show or clear a cache that was not meant.
    urox_settings::CACHE_DIR.read()?;
    urox_settings::CACHE_SIZE.read()?;
    let cache = Cache::from_environment()?;
    let folder = cache.folder().display().to_string();
    let removed = (args.action == Action::Clear).then(|| cache.clear()).transpose();
    let removed = removed.with_context(|| format!("cannot clear {folder}"))?;
    let usage = cache.usage().with_context(|| format!("cannot read {folder}"))?;

    if args.json {
        output::print_json(&json!({
            "folder": folder,
            "entries": usage.entries,
            "bytes": usage.bytes,
            "limit_bytes": cache.limit(),
            "removed": removed.map(|removed| json!({ "entries": removed.entries, "bytes": removed.bytes })),
        }))?;
    } else {
        let limit = if cache.limit() == 0 { "0, so the cache is off".to_owned() } else { size(cache.limit()) };
        let mut table = output::table::<&str>([]);
        table.add_row(["Folder", &folder]);
        table.add_rows(removed.map(|gone| ["Removed".to_owned(), format!("{} ({})", gone.entries, size(gone.bytes))]));
        table.add_row(["Entries", &format!("{} ({})", usage.entries, size(usage.bytes))]).add_row(["Limit", &limit]);
        output::print_table(&table)?;
    }
    Ok(ExitCode::SUCCESS)
}
