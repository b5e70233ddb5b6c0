//! The files that one argument stands for.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use urox_image::program::{has_images, links};
use walkdir::WalkDir;

use super::{linked, mapped};

const SYCL_RUNTIME: &[u8] = b"libsycl.so";

pub struct Subject {
    pub path: PathBuf,
    /// A folder's files are not taken to run in one process.
    pub is_folder: bool,
    /// A program and then the libraries that it links, or the files of a folder that hold device code and theirs.
    pub files: Vec<PathBuf>,
    pub missing_libraries: Vec<String>,
    /// The parts of a folder that could not be read, each with the reason.
    pub unread: Vec<String>,
}

impl Subject {
    pub fn named(path: &Path) -> Result<Self> {
        let is_folder = path.metadata().with_context(|| format!("cannot read {}", path.display()))?.is_dir();
        if let Some(folder) = is_folder.then(|| path.to_owned()).or_else(|| python_environment(path)) {
            return Ok(Self::folder(folder));
        }
        let linked::Libraries { found, missing } = linked::closure(path);
        let files = [path.to_owned()].into_iter().chain(found).collect();
        Ok(Self { path: path.to_owned(), is_folder, files, missing_libraries: missing, unread: Vec::new() })
    }

    fn folder(path: PathBuf) -> Self {
        let (mut files, mut unread, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        let mut is_new_code = |path: &Path, unread: &mut Vec<_>| {
            let mut complain = |why: String| unread.push(format!("{}: {why}", path.display()));
            let Ok(file) = mapped::open(path).map_err(|why| complain(why.to_string())) else { return false };
            // Wheels hold a copy of a library under each of its names.
            let name =
                || links(&file).and_then(|it| it.soname).map(<[u8]>::to_vec).ok_or_else(|| path.canonicalize().ok());
            let is_code = match has_images(&file) {
                // Damage to a SYCL file counts wherever in it that lies, and reading the file will report it.
                Err(_) if file.windows(SYCL_RUNTIME.len()).any(|text| text == SYCL_RUNTIME) => true,
                outcome => outcome.map_err(|why| complain(format!("it {why}"))) == Ok(true),
            };
            is_code && seen.insert((name(), file.len()))
        };
        let mut names = HashSet::new();
        for entry in WalkDir::new(&path).sort_by_file_name() {
            names.extend(entry.as_ref().map(|entry| entry.file_name().to_owned()));
            match entry {
                Ok(entry) if entry.file_type().is_file() && is_new_code(entry.path(), &mut unread) => {
                    files.push(entry.into_path())
                }
                Ok(_) => {}
                Err(error) => unread.push(error.to_string()),
            }
        }
        let (mut linked, mut missing_libraries) = (Vec::new(), Vec::new());
        for libraries in files.iter().map(|file| linked::closure(file)) {
            linked.extend(libraries.found);
            missing_libraries.extend(libraries.missing);
        }
        linked.sort();
        linked.dedup();
        files.extend(linked.into_iter().filter(|library| is_new_code(library, &mut unread)));
        // A library of the folder itself is checked, whether or not the linker would find it.
        missing_libraries.sort();
        missing_libraries.dedup();
        missing_libraries.retain(|name| !names.contains(OsStr::new(name)));
        Self { path, is_folder: true, files, missing_libraries, unread }
    }
}

/// The prefix of a virtual or conda environment, given its `bin/python`.
fn python_environment(program: &Path) -> Option<PathBuf> {
    let is_python = program.file_name()?.as_encoded_bytes().starts_with(b"python");
    let prefix = std::path::absolute(program).ok()?.ancestors().nth(2)?.to_owned();
    (is_python && ["pyvenv.cfg", "conda-meta"].iter().any(|mark| prefix.join(mark).exists())).then_some(prefix)
}
