//! `package`: what users install, made from one build: the wheel and the tarball.

pub mod glibc;
pub mod licences;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::cmd;

use crate::dist::Profile;
use crate::site::{self, Site};
use crate::toolchain::Environment;
use crate::workspace;

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Templates in `ci/package`, and their folders.
const BUILD_SYSTEM_FILES: [(&str, &str); 3] = [
    ("urox.pc", "lib/pkgconfig"),
    ("UroxConfig.cmake", "lib/cmake/Urox"),
    ("UroxConfigVersion.cmake", "lib/cmake/Urox"),
];
/// Where each shell looks, under a prefix.
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/urox"),
    ("zsh", "share/zsh/site-functions/_urox"),
    ("fish", "share/fish/vendor_completions.d/urox.fish"),
];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    /// For pip
    Wheel,
    /// For C and C++ projects, and for `urox install`
    Tarball,
    /// Only the folder that both are made from
    Folder,
}

pub const SHIPPED: [Format; 2] = [Format::Wheel, Format::Tarball];

#[derive(clap::Args)]
pub struct Options {
    /// Make only these [default: wheel tarball]
    formats: Vec<Format>,
    #[command(flatten)]
    site: site::Options,
}

pub fn run(options: &Options) -> Result<()> {
    let site = Site::new(&options.site);
    site.build()?;
    let packages = make(&site, if options.formats.is_empty() { &SHIPPED } else { &options.formats })?;
    workspace::entries(&packages)?.iter().for_each(|package| eprintln!("Made {}", package.display()));
    Ok(())
}

pub fn folder(site: &Site) -> PathBuf {
    workspace::output(if site.profile == Profile::Debug { "packages-debug" } else { "packages" })
}

/// Returns the folder that holds them.
pub fn make(site: &Site, formats: &[Format]) -> Result<PathBuf> {
    let is_debug = site.profile == Profile::Debug;
    let packages = folder(site);
    let (shell, _lock) = (workspace::shell()?, workspace::lock("package")?);
    let name = format!("urox-{VERSION}");
    let folder = packages.join(&name);
    shell.remove_path(&packages)?;
    shell.create_dir(&packages)?;
    stage(&site.dist, &folder)?;
    if !is_debug && formats != [Format::Folder] {
        glibc::check(&folder)?;
    }
    if formats.contains(&Format::Tarball) {
        let tarball = packages.join(format!("{name}-linux-x86_64.tar.gz"));
        cmd!(shell, "tar -czf {tarball} --owner=0 --group=0 --sort=name -C {packages} {name}").quiet().run()?;
    }
    if formats.contains(&Format::Wheel) {
        let python = Environment::Python.install()?.join("bin/python");
        cmd!(shell, "{python} -m pip wheel --quiet --no-deps --no-build-isolation --wheel-dir {packages} .")
            .env("UROX_WHEEL_FOLDER", &folder)
            .env("UROX_WHEEL_PLATFORM", if is_debug { "linux_x86_64" } else { glibc::PLATFORM })
            .quiet()
            .run()?;
    }
    Ok(packages)
}

fn stage(dist: &Path, folder: &Path) -> Result<()> {
    let shell = workspace::shell()?;
    cmd!(shell, "cp -a {dist} {folder}").quiet().run().context("run `cargo xtask dist` first")?;
    let binaries = binaries(folder)?;
    cmd!(shell, "strip --strip-debug {binaries...}").quiet().run()?;
    for (name, place) in BUILD_SYSTEM_FILES {
        let template = shell.read_file(Path::new("ci/package").join(name))?;
        shell.write_file(folder.join(place).join(name), template.replace("@VERSION@", VERSION))?;
    }
    for (kind, file) in COMPLETIONS {
        shell.write_file(folder.join(file), cmd!(shell, "{folder}/bin/urox completions {kind}").output()?.stdout)?;
    }
    shell.copy_file("LICENSE", folder)?;
    Ok(fs::write(folder.join("THIRD-PARTY-NOTICES"), licences::notices()?)?)
}

/// The programs and libraries of a dist folder, without their second names.
fn binaries(dist: &Path) -> Result<Vec<PathBuf>> {
    let mut files = [workspace::entries(&dist.join("bin"))?, workspace::entries(&dist.join("lib"))?].concat();
    files.retain(|file| file.is_file() && !file.is_symlink());
    Ok(files)
}
