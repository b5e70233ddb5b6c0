//! What must change, judged from what the prefix holds now: so a second run, or one after an upgrade, does the rest.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result};
use urox_loader::SONAME;
use urox_loader::discovery::file_name;

use super::change::{Action, Change};
use super::prefix::Prefix;
use super::record::{self, RECORD, Record, STORE, is_our_link};
use super::sycl_conf;
use crate::intel_loader::GPU_ADAPTERS;
use crate::present::{self, WHEEL_LIBRARIES};
use crate::run::LOADER_ALIAS;

const COMMAND: &str = "bin/urox";
/// Intel ships no files of these names, and its loader looks for them beside itself.
const LINKED_ADAPTERS: [&str; 2] = ["lib/libur_adapter_cuda.so.0", "lib/libur_adapter_hip.so.0"];
const CONDA_VARIABLES: &str = "etc/conda/env_vars.d/urox.json";
/// Intel's loader would otherwise leave the CUDA adapter out under `opencl:gpu` or `!cuda:1`.
const NO_PREFILTER: &str = "{\"UR_LOADER_PRELOAD_FILTER\": \"0\"}\n";
const EXECUTABLE: u32 = 0o755;
const READABLE: u32 = 0o644;

#[derive(Default)]
pub struct Plan {
    pub changes: Vec<Change>,
    pub notes: Vec<&'static str>,
}

impl Plan {
    fn write(&mut self, prefix: &Prefix, path: PathBuf, bytes: Vec<u8>, mode: u32) {
        if !fs::read(prefix.join(&path)).is_ok_and(|present| present == bytes) {
            self.changes.push(Action::Write { bytes, mode }.at(path, ""));
        }
    }

    fn link(&mut self, prefix: &Prefix, path: &str, detail: &'static str) {
        if !is_our_link(prefix, path.as_ref()) {
            let detail = if exists(prefix, path) { "in place of another file, which is saved" } else { detail };
            self.changes.push(Action::Link.at(path, detail));
        }
    }
}

fn exists(prefix: &Prefix, path: impl AsRef<Path>) -> bool {
    prefix.join(path).symlink_metadata().is_ok()
}

pub fn install(prefix: &Prefix) -> Result<Plan> {
    let (mut plan, recorded) = (Plan::default(), Record::read(prefix)?);
    if prefix.join(WHEEL_LIBRARIES).join(SONAME).exists() {
        plan.notes.push("The adapters and the urox command there are the wheel's, so pip looks after them.");
    } else {
        add_urox(&mut plan, prefix)?;
    }
    admit_spirv_devices(&mut plan, prefix)?;
    if exists(prefix, "conda-meta") {
        plan.write(prefix, record::stored(CONDA_VARIABLES.as_ref()), NO_PREFILTER.into(), READABLE);
        plan.link(prefix, CONDA_VARIABLES, "sets UR_LOADER_PRELOAD_FILTER=0 from the next activation on");
    } else {
        plan.notes.push("To use ONEAPI_DEVICE_SELECTOR=opencl:gpu or !cuda:N, also set UR_LOADER_PRELOAD_FILTER=0.");
    }

    let mut record = recorded.clone().unwrap_or_else(|| Record::with_links(links_present(prefix)));
    for change in plan.changes.iter().filter(|change| matches!(change.action, Action::Link)) {
        let absent = change.path.ancestors().skip(1).take_while(|folder| !exists(prefix, folder));
        let folders: Vec<_> = absent.filter(|folder| !record.folders.iter().any(|known| known == folder)).collect();
        record.folders.extend(folders.into_iter().rev().map(Path::to_owned));
        if !record.links.contains(&change.path) {
            record.links.push(change.path.clone());
        }
    }
    if !record.links.is_empty() && Some(&record) != recorded.as_ref() {
        let write = Action::Write { bytes: record.to_bytes()?, mode: READABLE };
        plan.changes.insert(0, write.at(RECORD, "lists the changes, for `urox uninstall`"));
    }
    Ok(plan)
}

/// The store gets a whole Urox, so the prefix outlives the folder that it was installed from.
fn add_urox(plan: &mut Plan, prefix: &Prefix) -> Result<()> {
    let folder = present::library_folder()?;
    let adapters = ["cuda", "hip", "level_zero", "opencl"].map(file_name);
    let second_names = ["cuda", "hip"].map(|backend| format!("{GPU_ADAPTERS}/{}", file_name(backend)));
    let libraries = adapters.iter().chain(&second_names).map(String::as_str).chain([SONAME, LOADER_ALIAS]);
    let libraries = libraries.chain([crate::mkl::ENTRY, crate::mkl::SERVER]);
    let libraries = libraries.map(|name| (folder.join(name), Path::new("lib").join(name)));
    for (source, path) in libraries.chain([(env::current_exe()?, COMMAND.into())]) {
        let bytes = fs::read(&source)
            .with_context(|| format!("cannot read {}; copy all of Urox's folder", source.display()))?;
        plan.write(prefix, record::stored(&path), bytes, EXECUTABLE);
    }
    // First in and so last out: an interrupted run leaves the command that finishes it.
    plan.link(prefix, COMMAND, "");
    LINKED_ADAPTERS.iter().for_each(|adapter| plan.link(prefix, adapter, "for Intel's loader to find"));
    Ok(())
}

fn admit_spirv_devices(plan: &mut Plan, prefix: &Prefix) -> Result<()> {
    let Some((text, mode)) = read_sycl_conf(prefix)? else { return Ok(()) };
    let edited = sycl_conf::with_entry(&text)?;
    if edited == text {
        return Ok(());
    }
    if is_our_link(prefix, sycl_conf::PATH.as_ref()) {
        // Something has written through the link, so this text is now the one to save.
        plan.changes.push(Action::Write { bytes: text.into(), mode }.at(sycl_conf::PATH, "keeps its new text"));
    }
    plan.write(prefix, record::stored(sycl_conf::PATH.as_ref()), edited.into(), mode);
    let detail = "to a copy whose allowlist admits NVIDIA GPUs for SPIR-V; the original is saved";
    plan.changes.push(Action::Link.at(sycl_conf::PATH, detail));
    Ok(())
}

fn read_sycl_conf(prefix: &Prefix) -> Result<Option<(String, u32)>> {
    let file = prefix.join(sycl_conf::PATH);
    match file.metadata().and_then(|about| Ok((fs::read_to_string(&file)?, about.permissions().mode()))) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).with_context(|| format!("cannot read {}", file.display())),
    }
}

/// Stands in for a record that has been deleted.
fn links_present(prefix: &Prefix) -> Vec<PathBuf> {
    let known = [COMMAND].into_iter().chain(LINKED_ADAPTERS).chain([sycl_conf::PATH, CONDA_VARIABLES]);
    known.map(PathBuf::from).filter(|path| is_our_link(prefix, path)).collect()
}

pub fn uninstall(prefix: &Prefix) -> Result<Plan> {
    let mut plan = Plan::default();
    if prefix.join(WHEEL_LIBRARIES).join(SONAME).exists() {
        plan.notes.push("Urox's wheel is installed there; `pip uninstall urox` removes it.");
    }
    if !exists(prefix, STORE) {
        return Ok(plan);
    }
    let record = Record::read(prefix)?.unwrap_or_else(|| Record::with_links(links_present(prefix)));
    for path in record.links.iter().rev() {
        let change = if path == sycl_conf::PATH { undo_sycl_conf(prefix)? } else { undo_link(prefix, path) };
        plan.changes.extend(change);
    }
    let folders = record.folders.iter().rev().filter(|folder| exists(prefix, folder));
    plan.changes.extend(folders.map(|folder| Action::RemoveEmptyFolder.at(folder, "if it is empty")));
    plan.changes.push(Action::RemoveStore.at(STORE, ""));
    Ok(plan)
}

/// A file that has taken the link's place would have taken the original's too, so it stays.
fn undo_link(prefix: &Prefix, path: &Path) -> Option<Change> {
    let is_ours = is_our_link(prefix, path);
    if exists(prefix, record::saved(path)) && (is_ours || !exists(prefix, path)) {
        return Some(Action::Restore.at(path, ""));
    }
    is_ours.then(|| Action::RemoveLink.at(path, ""))
}

/// Edits made since are kept, and a file that has gone with its package stays away.
fn undo_sycl_conf(prefix: &Prefix) -> Result<Option<Change>> {
    let path = Path::new(sycl_conf::PATH);
    let is_ours = is_our_link(prefix, path);
    let Some((text, mode)) = read_sycl_conf(prefix)? else { return Ok(undo_link(prefix, path).filter(|_| is_ours)) };
    let (plain, saved) = (sycl_conf::without_entry(&text), prefix.join(record::saved(path)));
    let original = fs::read_link(&saved).map_or(saved, |target| prefix.join("lib").join(target));
    Ok(if is_ours && fs::read_to_string(original).is_ok_and(|original| original == plain) {
        Some(Action::Restore.at(path, ""))
    } else {
        let needs_writing = is_ours || plain != text;
        needs_writing
            .then(|| Action::Write { bytes: plain.into(), mode }.at(path, "as edited since, less Urox's entry"))
    })
}
