//! Runs parts of the suite under unusual settings, and checks that the embedded kernels are current.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn folder(variable: &str) -> PathBuf {
    env::var_os(variable).unwrap_or_else(|| panic!("{variable} is unset; run this through `cargo xtask test`")).into()
}

/// Runs some cases on the fake GPU. Each must pass, since a skip would check nothing.
fn passes(arguments: &[&str], variables: &[(&str, &str)]) {
    let output = Command::new(folder("UROX_DIST").join("bin/urox-conformance"))
        .arg("--adapter")
        .arg(folder("UROX_DIST").join("lib/libur_adapter_cuda.so.0"))
        .args(["--device", "cuda:0", "--forbid-output", "test driver:"])
        .args(arguments)
        .env("LD_LIBRARY_PATH", folder("UROX_TEST_DRIVERS").join("cuda"))
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && text.contains(" 0 failed, 0 skipped"), "{}: {text}", output.status);
}

#[test]
fn cuda_keeps_order_on_streams_that_stall_at_random() {
    // A launch takes as long as on a real driver, so that the adapter batches.
    let variables = [("UROX_FAKE_DEVICES", "sm_90,sm_90"), ("UROX_FAKE_LAUNCH_NS", "3500"), ("UROX_FAKE_JITTER", "1")];
    passes(&["ordering/", "random_program/", "two_devices/", "threads/"], &variables);
}

#[test]
fn cuda_keeps_to_a_cap_on_local_memory() {
    passes(&["kernel/local/"], &[("UR_CUDA_MAX_LOCAL_MEM_SIZE", "100000")]);
}

#[test]
fn cuda_survives_a_thousand_reloads_of_the_loader() {
    let loader = folder("UROX_DIST").join("lib/libur_loader.so.0");
    let arguments = [
        "--adapter",
        loader.to_str().unwrap(),
        "hosting/a_thousand_reloads",
        "hosting/fork_before",
        "hosting/fork_after",
    ];
    passes(&arguments, &[("ONEAPI_DEVICE_SELECTOR", "cuda:*")]);
}

#[test]
fn the_built_kernels_match_their_sources() {
    let (kernels, fresh) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("kernels"), tempfile::tempdir().unwrap());
    let status =
        Command::new(kernels.join("build.sh")).arg(folder("UROX_TOOLCHAIN")).arg(fresh.path()).status().unwrap();
    assert!(status.success());
    for file in fs::read_dir(kernels.join("built")).unwrap().map(Result::unwrap) {
        let current = fs::read(file.path()).unwrap() == fs::read(fresh.path().join(file.file_name())).unwrap();
        assert!(current, "{} is stale; run conformance/kernels/build.sh", file.path().display());
    }
}
