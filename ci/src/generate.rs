//! Keeps the committed C headers equal to what the ABI table generates.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::workspace;

fn stale_headers() -> impl Iterator<Item = (PathBuf, String)> {
    urox_abi_generator::headers()
        .into_iter()
        .map(|(name, text)| (workspace::root().join("include").join(name), text))
        .filter(|(path, text)| !fs::read_to_string(path).is_ok_and(|committed| committed == *text))
}

pub fn write() -> Result<()> {
    let shell = workspace::shell()?;
    for (path, text) in stale_headers() {
        shell.write_file(&path, text)?;
        eprintln!("Wrote {}", path.display());
    }
    Ok(())
}

pub fn check() -> Result<()> {
    let stale: Vec<_> = stale_headers().map(|(path, _)| path.display().to_string()).collect();
    ensure!(stale.is_empty(), "out of date: {}. Run `cargo xtask generate`", stale.join(", "));
    Ok(())
}
