//! The checkout: its folders, what cargo knows of it, and how files are put in place.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use xshell::{Shell, cmd};

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the xtask crate lies inside the workspace")
}

/// A path under `target/`, where everything that the xtask makes goes.
pub fn output(name: &str) -> PathBuf {
    root().join("target").join(name)
}

pub fn shell() -> Result<Shell> {
    let shell = Shell::new()?;
    shell.change_dir(root());
    Ok(shell)
}

#[derive(Deserialize)]
pub struct Package {
    pub name: String,
    pub manifest_path: PathBuf,
    pub targets: Vec<Target>,
}

#[derive(Deserialize)]
pub struct Target {
    pub name: String,
    pub kind: Vec<String>,
}

pub fn packages() -> Result<Vec<Package>> {
    #[derive(Deserialize)]
    struct Metadata {
        packages: Vec<Package>,
    }
    let shell = shell()?;
    let json = cmd!(shell, "cargo metadata --no-deps --format-version 1").read()?;
    Ok(serde_json::from_str::<Metadata>(&json)?.packages)
}

/// Makes `destination` with `write`, then renames it into place: an interruption leaves no half-written file, and
/// a program that has the old one mapped keeps running.
pub fn replace(destination: &Path, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let folder = destination.parent().context("a file needs a folder")?;
    fs::create_dir_all(folder)?;
    let scratch = tempfile::tempdir_in(folder)?;
    let draft = scratch.path().join(destination.file_name().context("a file needs a name")?);
    write(&draft)?;
    fs::rename(&draft, destination).with_context(|| format!("cannot replace {}", destination.display()))
}

pub fn copy(source: &Path, destination: &Path) -> Result<()> {
    replace(destination, |draft| {
        fs::copy(source, draft).map(drop).with_context(|| format!("cannot copy {}", source.display()))
    })
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The entries of `folder`, sorted.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    Ok(Shell::new()?.read_dir(folder)?)
}

/// Keeps other xtask processes out of the job `name` until the file is dropped.
pub fn lock(name: &str) -> Result<File> {
    fs::create_dir_all(output("locks"))?;
    let file = File::create(output("locks").join(name))?;
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => {
            eprintln!("Waiting for another task to finish with {name}");
            file.lock()?;
        }
        Err(TryLockError::Error(error)) => return Err(error.into()),
    }
    Ok(file)
}
