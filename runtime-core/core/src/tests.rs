use std::fs;
use std::path::{Path, PathBuf};

/// In the order of the table in `lib.rs`, each with the names that `lib.rs` exports from it.
const LAYERS: [&[&str]; 9] = [
    &["base"],
    &["backend", "Waits", "geometry", "metadata"],
    &["pool", "retry_with_pools_emptied"],
    &["objects", "Submission", "UsmBuffer", "WithBuffers", "fill_steps", "library_call"],
    &["recording"],
    &["timing"],
    &["arguments"],
    &["api"],
    &["boundary", "export"],
];

fn files_in(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| files_in(entry.unwrap().path())).collect(),
        Err(_) => vec![path.with_extension("rs")],
    }
}

/// The first name of each path that starts with `crate::`.
fn used_by(code: &str) -> Vec<&str> {
    let lists = code.split("crate::").skip(1).map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    lists.flatten().filter_map(|path| path.trim().split(|it: char| !it.is_alphanumeric() && it != '_').next()).collect()
}

#[test]
fn each_module_uses_only_those_above_it() {
    for (place, names) in LAYERS.iter().enumerate() {
        for file in files_in(Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(names[0])) {
            let text = fs::read_to_string(&file).unwrap();
            let code: Vec<_> = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
            for name in used_by(&code.join("\n")) {
                assert!(!LAYERS[place + 1..].concat().contains(&name), "{} uses {name}", file.display());
            }
        }
    }
}
