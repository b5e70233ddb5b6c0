//! Discovery failures that users of SYCL runtimes have reported, each tried as a whole kind.

use std::path::PathBuf;
use std::process::Command;

use crate::stub::stub_adapter;
use crate::support::*;

const CPU: &str = "opencl:cpu";
const NVIDIA: &str = "cuda:gpu";
const AMD: &str = "hip:gpu";
const INTEL: &str = "level_zero:gpu";

/// A program on a machine with the CPU, two NVIDIA GPUs, one from AMD and one from Intel. `first` overrides drivers.
fn on_every_backend(first: &[PathBuf], program: impl Into<PathBuf>) -> Command {
    let drivers = [test_drivers("cuda"), test_drivers("hip"), level_zero_loader()];
    let mut command = under_urox(&[first, &drivers].concat(), program.into());
    use_level_zero_driver(&mut command).env("UROX_LEVEL_ZERO", "urox").env("UROX_FAKE_DEVICES", "sm_80,sm_90,gfx90a");
    command
}

fn sycl_ls(first: &[PathBuf]) -> Command {
    on_every_backend(first, toolchain("bin/sycl-ls"))
}

/// Each device's `backend:type`.
fn kinds(listing: &str) -> Vec<&str> {
    listing.lines().filter_map(|line| Some(line.strip_prefix('[')?.split_once(']')?.0)).collect()
}

#[test]
fn a_discard_removes_only_what_it_names() {
    for (selector, expected) in [
        ("!*:cpu", &[NVIDIA, NVIDIA, AMD, INTEL][..]),
        ("!opencl:gpu", &[NVIDIA, NVIDIA, AMD, INTEL, CPU]),
        ("*:*;!opencl:gpu", &[NVIDIA, NVIDIA, AMD, INTEL, CPU]),
        ("!cuda:1", &[NVIDIA, AMD, INTEL, CPU]),
        ("!*:0", &[NVIDIA]),
        ("*:gpu;!cuda:*;!hip:1", &[AMD, INTEL]),
        ("cuda:1;opencl:cpu,gpu", &[NVIDIA, CPU]),
        ("\" CUDA : 0 ; OpenCL:CPU \"\r", &[NVIDIA, CPU]),
        ("", &[NVIDIA, NVIDIA, AMD, INTEL, CPU]),
    ] {
        let mut listing = sycl_ls(&[]);
        let prefiltered = listing.env("ONEAPI_DEVICE_SELECTOR", selector).succeeded().out;
        assert_eq!(kinds(&prefiltered), expected, "{selector}");
        assert_eq!(prefiltered, listing.env("UR_LOADER_PRELOAD_FILTER", "0").succeeded().out, "{selector}");
    }
}

#[test]
fn a_failing_driver_hides_no_healthy_device() {
    for (setting, expected) in [
        (("CUDA_VISIBLE_DEVICES", ""), &[AMD, INTEL, CPU][..]),
        (("UROX_FAKE_FAIL", "cuInit:999"), &[AMD, INTEL, CPU]),
        (("UROX_FAKE_FAIL", "cuDeviceGetCount:999"), &[AMD, INTEL, CPU]),
        (("UROX_FAKE_FAIL", "cuDeviceGetAttribute:999:device=1"), &[NVIDIA, AMD, INTEL, CPU]),
        (("UROX_FAKE_FAIL", "hipInit:999"), &[NVIDIA, NVIDIA, INTEL, CPU]),
        (("UROX_FAKE_FAIL", "hipGetDeviceCount:999"), &[NVIDIA, NVIDIA, INTEL, CPU]),
        (("UROX_TEST_ZE_FAIL", "zeInit,zeInitDrivers"), &[NVIDIA, NVIDIA, AMD, CPU]),
        (("UROX_TEST_ZE_FAIL", "zeDeviceGet"), &[NVIDIA, NVIDIA, AMD, CPU]),
    ] {
        assert_eq!(kinds(&sycl_ls(&[]).envs([setting]).quiet_output()), expected, "{setting:?}");
        let mut program = on_every_backend(&[], one_kernel());
        assert_eq!(program.envs([setting]).arg("cpu").quiet_output(), "42\n", "{setting:?}");
    }
}

#[test]
fn someone_elses_failing_adapter_hides_no_healthy_device() {
    for fault in ["FAIL_PLATFORMS", "FAIL_DEVICES"] {
        let folder = scratch();
        stub_adapter(folder.path(), "cuda", &[fault]);
        let listing = sycl_ls(&[]).env("UR_ADAPTERS_SEARCH_PATH", folder.path()).quiet_output();
        assert_eq!(kinds(&listing), [AMD, INTEL, CPU], "{fault}");
    }
}

fn driver_of(kind: &str) -> PathBuf {
    match kind {
        NVIDIA => test_drivers("cuda/libcuda.so.1"),
        AMD => test_drivers("hip/libamdhip64.so.6"),
        INTEL => level_zero_loader().join("libze_loader.so.1"),
        _ => toolchain("lib/libOpenCL.so.1"),
    }
}

#[test]
fn an_older_driver_without_an_optional_function_keeps_its_devices() {
    for (kind, function) in [
        (INTEL, "zeDeviceGetRootDevice"),
        (INTEL, "zeDeviceSynchronize"),
        (NVIDIA, "cuGraphLaunch"),
        (AMD, "hipMemAdvise"),
        (CPU, "clSetProgramReleaseCallback"),
    ] {
        let folder = scratch();
        copy_with_symbol_renamed(&driver_of(kind), function, folder.path());
        let older = [folder.path().to_owned()];
        assert_eq!(kinds(&sycl_ls(&older).quiet_output()), [NVIDIA, NVIDIA, AMD, INTEL, CPU], "{function}");
        if [INTEL, CPU].contains(&kind) {
            let output = on_every_backend(&older, one_kernel()).env("ONEAPI_DEVICE_SELECTOR", kind).quiet_output();
            assert_eq!(output, "42\n", "{function}");
        }
    }
}

#[test]
fn a_verbose_listing_names_the_function_that_a_backend_cannot_do_without() {
    for (kind, function) in
        [(NVIDIA, "cuLaunchKernel"), (AMD, "hipModuleGetFunction"), (INTEL, "zeKernelCreate"), (CPU, "clCreateKernel")]
    {
        let folder = scratch();
        copy_with_symbol_renamed(&driver_of(kind), function, folder.path());
        let mut listing = sycl_ls(&[folder.path().to_owned()]);
        // The Level Zero test driver is built on OpenCL, so each backend is looked at alone.
        assert_eq!(kinds(&listing.env("ONEAPI_DEVICE_SELECTOR", kind).succeeded().out), [""; 0], "{function}");
        assert_mentions(&listing.arg("--verbose").succeeded().err, &[function]);
    }
}

#[test]
fn a_verbose_listing_names_the_library_that_a_backend_cannot_load() {
    // An empty file stands for an absent one, and shadows any driver that this machine really has.
    let folder = scratch();
    let libraries = ["libcuda.so.1", "libamdhip64.so.6", "libamdhip64.so.7", "libze_loader.so.1"];
    libraries.iter().for_each(|name| std::fs::write(folder.path().join(name), "").unwrap());
    let mut listing = sycl_ls(&[folder.path().to_owned()]);
    assert_eq!(kinds(&listing.quiet_output()), [CPU]);
    assert_mentions(
        &listing.arg("--verbose").succeeded().err,
        &["libcuda.so.1", "libamdhip64.so", "libze_loader.so.1"],
    );
}
