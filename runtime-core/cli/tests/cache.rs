//! `urox cache`.

use std::path::Path;
use std::process::{Command, Output};

use serde_json::{Value, json};
use urox_cache::{Cache, Key};

fn urox_cache(folder: &Path, arguments: &[&str]) -> Output {
    let mut urox = Command::new(env!("CARGO_BIN_EXE_urox"));
    urox.arg("cache").args(arguments).env("UROX_CACHE_DIR", folder).env("UROX_CACHE_MIB", "3").output().unwrap()
}

#[test]
fn shows_and_clears_what_the_adapters_stored() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("a \"cache\"");
    let report = |action| serde_json::from_slice::<Value>(&urox_cache(&folder, &[action, "--json"]).stdout).unwrap();
    assert_eq!(
        report("show"),
        json!({"folder": folder, "entries": 0, "bytes": 0, "limit_bytes": 3 << 20, "removed": null})
    );

    let (cache, key) = (Cache::new(folder.clone(), 1 << 20), Key::new([&b"kernel"[..]]));
    cache.put(&key, &[0; 2048]).unwrap();
    let table = String::from_utf8(urox_cache(&folder, &[]).stdout).unwrap();
    assert!(table.contains("1 (2 KiB)") && table.contains("3 MiB"), "{table}");

    let cleared = report("clear");
    assert_eq!(json!([cleared["removed"]["entries"], cleared["entries"]]), json!([1, 0]));
    assert_eq!(cache.get(&key), None);
}

#[test]
fn a_folder_that_cannot_be_read_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let output = urox_cache(file.path(), &[]);
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains(&format!("cannot read {}", file.path().display())));
}

#[test]
fn settings_are_read_as_people_type_them_or_named() {
    let home = tempfile::tempdir().unwrap();
    let show = |folder, size| {
        let mut urox = Command::new(env!("CARGO_BIN_EXE_urox"));
        urox.args(["cache", "--json"]).env("HOME", home.path());
        urox.env("UROX_CACHE_DIR", folder).env("UROX_CACHE_MIB", size).output().unwrap()
    };
    let report: Value = serde_json::from_slice(&show("\"~/kernels\"\r", "2G").stdout).unwrap();
    assert_eq!(json!([report["folder"], report["limit_bytes"]]), json!([home.path().join("kernels"), 2u64 << 30]));
    assert!(String::from_utf8_lossy(&show("", "Lots").stderr).contains("UROX_CACHE_MIB=Lots should be off, a number"));
}
