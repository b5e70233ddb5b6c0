//! The crates that go into the product: whether their licences allow that, and the notices that must ship with it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use xshell::cmd;

use crate::{dist, workspace};

/// Each asks for no more than a notice.
const ACCEPTED: [&str; 10] =
    ["0BSD", "Apache-2.0", "BSD-2-Clause", "BSD-3-Clause", "CC0-1.0", "ISC", "MIT", "MIT-0", "Unicode-3.0", "Zlib"];
const NOTICE_FILES: [&str; 6] = ["LICENSE", "LICENCE", "UNLICENSE", "COPYING", "COPYRIGHT", "NOTICE"];
const INTRODUCTION: &str = "Urox is built from the crates below, and from Rust's standard library \
(MIT OR Apache-2.0, copyright The Rust Project Contributors).\n\
A crate that ships no text of its own is under the Apache License 2.0, which is in the file LICENSE.\n";

#[derive(Deserialize)]
struct Crate {
    name: String,
    version: String,
    license: Option<String>,
    /// None for Urox's own.
    source: Option<String>,
    manifest_path: PathBuf,
}

impl Crate {
    fn label(&self) -> String {
        format!("{} v{}", self.name, self.version)
    }

    fn licence(&self) -> &str {
        self.license.as_deref().unwrap_or("no stated licence")
    }

    fn texts(&self) -> Result<Vec<String>> {
        let mut files = workspace::entries(self.manifest_path.parent().context("a manifest has a folder")?)?;
        files.retain(|file| {
            let name = workspace::file_name(file).to_uppercase();
            file.is_file() && NOTICE_FILES.iter().any(|start| name.starts_with(start))
        });
        // A crate that leaves its licence out of its package has a copy of its repository's here.
        let project = self.name.trim_end_matches("_derive");
        files
            .extend(Some(workspace::root().join(format!("ci/package/notices/{project}.txt"))).filter(|it| it.exists()));
        files.iter().map(|file| Ok(String::from_utf8_lossy(&fs::read(file)?).trim().to_owned())).collect()
    }
}

fn shipped_crates() -> Result<Vec<Crate>> {
    #[derive(Deserialize)]
    struct Metadata {
        packages: Vec<Crate>,
    }
    let shell = workspace::shell()?;
    let json = cmd!(shell, "cargo metadata --quiet --format-version 1 --filter-platform host-tuple").read()?;
    let mut crates = serde_json::from_str::<Metadata>(&json)?.packages;
    let manifests = dist::product_manifests();
    let products = crates.iter().filter(|product| manifests.contains(&product.manifest_path));
    let products: Vec<_> = products.map(|product| format!("--package={}", product.name)).collect();
    let tree = cmd!(shell, "cargo tree --quiet --edges normal --prefix none {products...}").read()?;
    let used: BTreeSet<_> = tree.lines().map(|line| line.split(" (").next().unwrap_or(line)).collect();
    crates.retain(|candidate| candidate.source.is_some() && used.contains(candidate.label().as_str()));
    ensure!(!crates.is_empty(), "cargo named no dependency of the product");
    Ok(crates)
}

fn is_met_by(expression: &str, licences: &[&str]) -> bool {
    spdx::Expression::parse_mode(expression, spdx::ParseMode::LAX).is_ok_and(|expression| {
        expression.evaluate(|wanted| wanted.license.id().is_some_and(|id| licences.contains(&id.name)))
    })
}

/// Fails if a crate's licence is not accepted, or asks for a notice that the crate lacks.
pub fn notices() -> Result<String> {
    let mut notices = format!("{INTRODUCTION}\n");
    let mut users = BTreeMap::<String, Vec<String>>::new();
    for shipped in shipped_crates()? {
        let (label, licence, texts) = (shipped.label(), shipped.licence(), shipped.texts()?);
        ensure!(is_met_by(licence, &ACCEPTED), "{label} is under {licence}; the product takes only {ACCEPTED:?}");
        ensure!(!texts.is_empty() || is_met_by(licence, &["Apache-2.0"]), "{label} has no text for {licence}");
        writeln!(notices, "{label}: {licence}")?;
        texts.into_iter().for_each(|text| users.entry(text).or_default().push(label.clone()));
    }
    for (text, labels) in users {
        write!(notices, "\n{:=<80}\n{}\n\n{text}\n", "", labels.join("\n"))?;
    }
    Ok(notices)
}

#[test]
fn a_choice_needs_one_accepted_licence_and_a_combination_all() {
    for accepted in ["MIT/Apache-2.0", "GPL-2.0-only OR MIT", "Apache-2.0 WITH LLVM-exception"] {
        assert!(is_met_by(accepted, &ACCEPTED), "{accepted}");
    }
    for refused in ["MIT AND GPL-3.0-only", "MPL-2.0", "no stated licence"] {
        assert!(!is_met_by(refused, &ACCEPTED), "{refused}");
    }
}
