//! `urox devices` and `urox doctor`.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

fn with_two_gpus(arguments: &[&str]) -> Command {
    let mut urox = urox_with(&[test_drivers("cuda")], arguments);
    urox.env("UROX_FAKE_DEVICES", "sm_60/16GiB/Tesla \"P100\",sm_90/80GiB/NVIDIA H100");
    urox
}

fn parsed(command: &mut Command) -> Value {
    serde_json::from_str(&command.arg("--json").ran().out).unwrap()
}

/// The doctor's findings on one subject, a line each, after their status.
fn findings(doctor: &mut Command, subject: &str) -> String {
    let report = parsed(doctor);
    let section = report["sections"].as_array().unwrap().iter().find(|section| section["subject"] == subject).unwrap();
    let line =
        |finding: &Value| format!("{}: {}\n", finding["status"].as_str().unwrap(), finding["text"].as_str().unwrap());
    section["findings"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn devices_are_described_in_json() {
    let devices = parsed(&mut with_two_gpus(&["devices"]));
    let [old, new, cpu] = &devices.as_array().unwrap()[..] else { panic!("{devices:#}") };
    let summary =
        |device: &Value| json!([device["selector"], device["name"], device["architecture"], device["memory_bytes"]]);
    assert_eq!(summary(old), json!(["cuda:0", "Tesla \"P100\"", "sm_60", 16u64 << 30]));
    assert_eq!(summary(new), json!(["cuda:1", "NVIDIA H100", "sm_90", 80u64 << 30]));
    assert_eq!(old["matrix_combinations"], json!([]));
    assert!(old["matrix_note"].is_string());
    assert_eq!(new["matrix_combinations"].as_array().unwrap().len(), 23);
    assert_eq!(new["limits"]["work_group_size"], 1024);
    assert_eq!(json!([cpu["selector"], cpu["compiler_flags"]]), json!(["opencl:0", "-fsycl-targets=spir64"]));
}

#[test]
fn a_selector_name_from_the_table_selects_that_device_in_sycl() {
    for device in parsed(&mut with_two_gpus(&["devices"])).as_array().unwrap() {
        let mut listing = with_two_gpus(&["run"]);
        listing.arg(toolchain("bin/sycl-ls")).env("ONEAPI_DEVICE_SELECTOR", device["selector"].as_str().unwrap());
        let listing = listing.succeeded().out;
        assert_eq!(listing.lines().count(), 1, "{listing}");
        assert_mentions(&listing, &[device["name"].as_str().unwrap()]);
    }
}

#[test]
fn tables_have_colour_only_when_it_is_wanted() {
    let plain = with_two_gpus(&["devices"]).env("ONEAPI_DEVICE_SELECTOR", "cuda:1").quiet_output();
    assert_mentions(&plain, &["cuda:1", "80 GiB", "--cuda-gpu-arch=sm_90", "fp16 * fp16 + fp32 -> fp32: ", "16x16x16"]);
    assert!(!plain.contains(['\x1b', '│']) && !plain.contains("cuda:0"), "{plain}");
    assert!(with_two_gpus(&["doctor"]).env("CLICOLOR_FORCE", "1").ran().out.contains('\x1b'));
}

#[test]
fn with_no_device_both_commands_fail_and_say_where_to_look() {
    let ran = with_two_gpus(&["devices", "--json"]).env("ONEAPI_DEVICE_SELECTOR", "cuda:7").ran();
    assert_eq!((ran.status.code(), ran.out.as_str()), (Some(1), "[]\n"));
    assert_mentions(&ran.err, &["urox doctor"]);
    let ran = with_two_gpus(&["doctor"]).env("ONEAPI_DEVICE_SELECTOR", "cuda:7").ran();
    assert_eq!(ran.status.code(), Some(1));
    assert_mentions(&ran.out, &["`cuda:7` matches no device", "Programs see no device"]);
}

#[test]
fn the_doctor_passes_a_healthy_machine() {
    assert_mentions(&with_two_gpus(&["doctor"]).quiet_output(), &["oneAPI 2025.3", "see: cuda:0, cuda:1, opencl:0"]);
}

#[test]
fn the_doctor_names_what_hides_a_device() {
    for (setting, subject, expected) in [
        (("ONEAPI_DEVICE_SELECTOR", "!cuda:1"), "cuda", "note: cuda:1 NVIDIA H100 is hidden: ONEAPI_DEVICE_SELECTOR"),
        (("ONEAPI_DEVICE_SELECTOR", "cuda"), "selector", "problem: ONEAPI_DEVICE_SELECTOR is malformed"),
        (("CUDA_VISIBLE_DEVICES", ""), "cuda", "CUDA_VISIBLE_DEVICES"),
        (("UROX_FAKE_FAIL", "cuInit:803"), "cuda", "803"),
        (("SYCL_DEVICE_ALLOWLIST", "BackendName:opencl"), "cuda", "hidden: the allowlist in SYCL_DEVICE_ALLOWLIST"),
        (("UR_ADAPTERS_FORCE_LOAD", "/nowhere.so"), "urox", "problem: cannot use /nowhere.so"),
    ] {
        assert_mentions(&findings(with_two_gpus(&["doctor"]).envs([setting]), subject), &[expected]);
    }
    let mut doctor = with_two_gpus(&["doctor"]);
    doctor.env("OCL_ICD_VENDORS", toolchain("envs/pocl/etc/OpenCL/vendors")).env("HOME", env!("CARGO_TARGET_TMPDIR"));
    assert_mentions(&findings(&mut doctor, "opencl"), &["sycl.conf, except from programs started by `urox run`"]);
}

#[test]
fn the_doctor_names_a_missing_function_a_broken_adapter_and_a_wrong_runtime() {
    let folder = scratch();
    copy_with_symbol_renamed(&test_drivers("cuda/libcuda.so.1"), "cuLaunchKernel", folder.path());
    copy_with_symbol_renamed(&toolchain("lib/libsycl.so.8"), "urQueueFlush", folder.path());
    fs::write(folder.path().join("libur_adapter_hip.so.0"), "").unwrap();
    let doctor = || {
        let mut doctor = urox_with(&[folder.path().to_owned()], &["doctor"]);
        doctor.env("UR_ADAPTERS_SEARCH_PATH", folder.path());
        doctor
    };
    assert_mentions(&findings(&mut doctor(), "cuda"), &["cuLaunchKernel"]);
    assert_mentions(&findings(&mut doctor(), "hip"), &["problem: cannot use", "ok: Urox's adapter"]);
    assert_mentions(&findings(&mut doctor(), "runtime"), &["problem: ", "is not from oneAPI 2025.3"]);
    assert_mentions(&findings(doctor().arg(toolchain("bin/sycl-ls")), "runtime"), &["ok: oneAPI 2025.3"]);
    assert_eq!(doctor().ran().status.code(), Some(1));
}

#[test]
fn the_doctor_passes_only_math_libraries_that_load() {
    let folder = scratch();
    let [damaged, sound] = ["libcublas.so.13", "libcufft.so.12"].map(|name| folder.path().join(name));
    fs::write(&damaged, "").unwrap();
    fs::copy(toolchain("lib/libgcc_s.so.1"), &sound).unwrap();
    let said = findings(&mut urox_with(&[test_drivers("cuda"), folder.path().to_owned()], &["doctor"]), "onemkl");
    assert_mentions(&said, &[&format!("ok: transforms: {}", sound.display())]);
    assert!(!said.contains(&format!("ok: products: {}", damaged.display())), "{said}");
    // This machine may have a copy to fall back on.
    if !said.contains("ok: products") {
        assert_mentions(&said, &[&format!("cuBLAS does not load ({}", damaged.display()), "pip install"]);
    }
}

#[test]
fn the_doctor_says_which_level_zero_adapter_is_in_use() {
    for (choice, maker) in [("", "Intel's"), ("urox", "Urox's")] {
        let mut doctor = urox_with(&[level_zero_loader()], &["doctor"]);
        let found = findings(use_level_zero_driver(&mut doctor).env("UROX_LEVEL_ZERO", choice), "level_zero");
        assert_mentions(&found, &[&format!("{maker} adapter is in use"), "ok: level_zero:0 "]);
    }
}
