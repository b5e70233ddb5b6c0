//! `pack`: one archive with the tests, the benchmarks and all that they need, for a machine that has only a driver.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, io};

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use crate::programs;
use crate::site::{self, Site};
use crate::workspace::{self, file_name};

/// The one folder that the archive unpacks to.
const NAME: &str = "urox-pack";
const RUN_SCRIPT: &str = r#"#!/bin/sh
UROX_PACK=$(cd "$(dirname "$0")" && pwd)
export UROX_PACK
exec "$UROX_PACK/runner" "$@"
"#;
/// What `tar` puts after the last file, when it writes blocks of 512 bytes.
const END_OF_ARCHIVE: u64 = 1024;

#[derive(clap::Args)]
pub struct Options {
    /// An adapter library to compare with. Libraries that it needs are looked for beside it, then in the toolchain
    #[arg(long, value_name = "PATH")]
    peer: Option<PathBuf>,
    #[command(flatten)]
    site: site::Options,
}

/// A path in the archive, and the file or folder that goes there.
type Entry = (PathBuf, PathBuf);

pub fn run(options: &Options) -> Result<()> {
    let site = Site::new(&options.site);
    site.build()?;
    // The other programs are still worth taking along, so this failure is reported last.
    let compiled = site.compile(&programs::names());
    let _lock = workspace::lock("pack")?;

    let into = |folder: &str, files: Vec<PathBuf>| -> Vec<Entry> {
        files.into_iter().map(|file| (Path::new(folder).join(file_name(&file)), file)).collect()
    };
    let mut programs: Vec<_> = programs::names().iter().map(|name| programs::folder().join(name)).collect();
    programs.retain(|program| program.exists());
    let mut libraries = needed_by(&site.program("demo")?, &[&site.runtime])?;
    libraries.push(site.runtime.join("libOpenCL.so.1"));
    let mut runtime = into("runtime", libraries.clone());
    if let Some(peer) = &options.peer {
        let peer = std::path::absolute(peer)?;
        ensure!(peer.is_file(), "the peer {} is not a file; give the path of an adapter library", peer.display());
        let mut needed = needed_by(&peer, &[peer.parent().context("the peer has no folder")?, &site.runtime])?;
        needed.retain(|library| !libraries.contains(library));
        runtime.extend(into("peer", needed));
        runtime.push((site::PACKED_PEER.into(), peer));
    }
    let product = vec![
        ("dist".into(), site.dist.clone()),
        ("test-drivers".into(), site.test_drivers.clone()),
        ("runner".into(), env::current_exe()?),
    ];

    // Gzip streams can be joined, so the parts that seldom change are compressed once.
    let parts = [
        cached_part("runtime", &runtime)?,
        cached_part("programs", &into("programs", programs))?,
        last_part(&product)?,
    ];
    let archive = workspace::output(&format!("{NAME}.tar.gz"));
    workspace::replace(&archive, |draft| {
        let mut joined = File::create(draft)?;
        parts.iter().try_for_each(|part| Ok(_ = io::copy(&mut File::open(part)?, &mut joined)?))
    })?;
    let mib = archive.metadata()?.len() as f64 / f64::from(1 << 20);
    eprintln!("Packed {} ({mib:.1} MiB). On the other machine:", archive.display());
    eprintln!("  tar xf {NAME}.tar.gz && {NAME}/run test && {NAME}/run bench");
    compiled.context("the archive lacks a program, or holds an old build of it")
}

/// The libraries in `folders` that `file` needs, directly or not.
fn needed_by(file: &Path, folders: &[&Path]) -> Result<Vec<PathBuf>> {
    let shell = workspace::shell()?;
    let listing = cmd!(shell, "ldd {file}").env("LD_LIBRARY_PATH", env::join_paths(folders)?).read()?;
    let found = listing.lines().filter_map(|line| Some(Path::new(line.split_once(" => ")?.1.rsplit_once(" (")?.0)));
    Ok(found.filter(|path| folders.iter().any(|folder| path.starts_with(folder))).map(PathBuf::from).collect())
}

fn part_file(name: &str) -> PathBuf {
    workspace::output("pack").join(name).with_extension("gz")
}

fn cached_part(name: &str, entries: &[Entry]) -> Result<PathBuf> {
    let mut inputs = DefaultHasher::new();
    for (destination, source) in entries {
        (destination, source, source.metadata()?.modified()?).hash(&mut inputs);
    }
    let (part, inputs) = (part_file(name), inputs.finish().to_string());
    let stamp = part.with_extension("inputs");
    if !(part.exists() && fs::read_to_string(&stamp).is_ok_and(|packed_from| packed_from == inputs)) {
        eprintln!("Compressing the {name}");
        compress(&part, entries, false)?;
        fs::write(stamp, inputs)?;
    }
    Ok(part)
}

fn last_part(entries: &[Entry]) -> Result<PathBuf> {
    let part = part_file("product");
    compress(&part, entries, true).map(|()| part)
}

fn compress(part: &Path, entries: &[Entry], is_last: bool) -> Result<()> {
    workspace::replace(part, |draft| {
        let shell = workspace::shell()?;
        shell.change_dir(draft.parent().context("a file needs a folder")?);
        for (destination, source) in entries {
            let (destination, source) = (Path::new(NAME).join(destination), fs::canonicalize(source)?);
            shell.create_dir(destination.parent().context("a file needs a folder")?)?;
            cmd!(shell, "cp -a {source} {destination}").quiet().run()?;
        }
        // Symbol names stay, for backtraces and profiles.
        let each = "{}";
        cmd!(shell, "find {NAME} -type f ( -name *.so* -o -perm -u+x ) -exec strip --strip-debug {each} +")
            .quiet()
            .run()?;
        if is_last {
            let script = shell.current_dir().join(NAME).join("run");
            fs::write(&script, RUN_SCRIPT)?;
            fs::set_permissions(&script, fs::Permissions::from_mode(0o755))?;
        }
        cmd!(shell, "tar --create --blocking-factor=1 --file=part {NAME}").quiet().run()?;
        if !is_last {
            let tar = File::options().write(true).open(shell.current_dir().join("part"))?;
            tar.set_len(tar.metadata()?.len() - END_OF_ARCHIVE)?;
        }
        let level = if is_last { "-4" } else { "-9" };
        cmd!(shell, "gzip {level} part").quiet().run()?;
        Ok(fs::rename(shell.current_dir().join("part.gz"), draft)?)
    })
}
