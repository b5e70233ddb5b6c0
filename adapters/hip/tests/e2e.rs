//! A SYCL program with real AMD code objects, on the test drivers and on ROCm's own library.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

fn under(variable: &str, path: &str) -> PathBuf {
    Path::new(&std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} is unset; use `cargo xtask test`")))
        .join(path)
}

fn driver(name: &str) -> PathBuf {
    under("UROX_TEST_DRIVERS", name)
}

/// The test drivers run the NVIDIA code in place of AMD's, so both must keep the same arguments.
static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let flags = "-O1 -fsycl -fsycl-targets=amd_gpu_gfx90a,amd_gpu_gfx1100,nvidia_gpu_sm_80 -Xarch_amdgcn -nogpulib \
        -fno-sycl-dead-args-optimization -fno-sycl-id-queries-fit-in-int \
        -Wno-deprecated-declarations -ldl tests/programs/cases.cpp -o";
    let (program, mut icpx) =
        (Path::new(env!("CARGO_TARGET_TMPDIR")).join("hip-cases"), Command::new(under("UROX_TOOLCHAIN", "bin/icpx")));
    icpx.env("ICPXCFG", under("UROX_TOOLCHAIN", "bin/x86_64-conda-linux-gnu-icpx.cfg"));
    icpx.arg(format!("--cuda-path={}", under("UROX_TOOLCHAIN", "").display()));
    assert!(icpx.args(flags.split(' ')).arg(&program).status().unwrap().success());
    program
});

/// Runs a program of the product's with `libraries` as the place to find HIP. Gives its output and its errors.
#[track_caller]
fn run(program: &str, arguments: &[&str], libraries: &[PathBuf], settings: &[(&str, &str)]) -> (String, String) {
    let libraries = std::env::join_paths(libraries.iter().chain([&under("UROX_TOOLCHAIN", "lib")])).unwrap();
    let mut command = Command::new("timeout");
    command.arg("300").arg(under("UROX_DIST", program)).args(arguments).envs(settings.iter().copied());
    let output = command.env("LD_LIBRARY_PATH", libraries).env("ONEAPI_DEVICE_SELECTOR", "hip:*").output().unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned());
    assert!(output.status.success(), "{}\n{out}\n{errors}", output.status);
    (out, errors)
}

#[track_caller]
fn case(name: &str, libraries: &[PathBuf], settings: &[(&str, &str)]) -> (String, String) {
    run("bin/urox", &["run", "--", PROGRAM.to_str().unwrap(), name], libraries, settings)
}

#[test]
fn local_arguments_offsets_and_globals_follow_the_code_object() {
    for libraries in [vec![driver("hip")], vec![driver("hip-on-cuda"), driver("cuda")]] {
        let expected = "1214 1213 1212 1211 1213 1212 1211 1210";
        assert_eq!(case("conventions", &libraries, &[]), (expected.to_owned(), String::new()));
    }
}

#[test]
fn kernels_are_found_in_every_metadata_note() {
    assert_eq!(case("many_kernels", &[driver("hip")], &[]).0, (0..24).sum::<u32>().to_string());
}

#[test]
fn a_range_past_32_bits_is_refused_at_the_call() {
    let (out, errors) = case("long_range", &[driver("hip")], &[]);
    assert_eq!(out, "refused usable");
    assert!(errors.contains("4294967295"), "{errors}");
}

#[test]
fn a_handled_failure_leaves_no_last_error() {
    assert_eq!(case("last_error", &[driver("hip")], &[("UROX_FAKE_FAIL", "hipMalloc:2")]).0, "null 0");
}

#[test]
fn rocm_7_is_found_and_each_device_has_its_own_wavefront() {
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(driver("hip/libamdhip64.so.6"), folder.path().join("libamdhip64.so.7")).unwrap();
    let devices = [("UROX_FAKE_DEVICES", "gfx942:sramecc+:xnack-,gfx1100")];
    assert_eq!(case("list", &[folder.path().to_owned()], &devices).0, "gfx942/64 gfx1100/32");
}

#[test]
fn rocms_own_library_with_no_gpu_gives_no_device_and_no_noise() {
    let (rocm, hidden) = ([under("UROX_TOOLCHAIN", "envs/hip/lib")], ("ROCR_VISIBLE_DEVICES", ""));
    assert_eq!(case("list", &rocm, &[hidden]), Default::default());
    let (_, log) = case("list", &rocm, &[hidden, ("UR_LOG_LOADER", "level:info")]);
    assert!(log.contains("sees no GPU") || log.contains("/dev/kfd"), "{log}");
}

#[test]
fn the_conformance_suite_passes_when_hip_is_forwarded_to_cuda() {
    let adapter = under("UROX_DIST", "lib/libur_adapter_hip.so.0");
    run(
        "bin/urox-conformance",
        &["--adapter", adapter.to_str().unwrap()],
        &[driver("hip-on-cuda"), driver("cuda")],
        &[],
    );
}

#[test]
fn two_dimensional_copies_avoid_the_fault_of_rocm_6_0() {
    let adapter = under("UROX_DIST", "lib/libur_adapter_hip.so.0");
    let arguments = ["--adapter", adapter.to_str().unwrap(), "2d"];
    run("bin/urox-conformance", &arguments, &[driver("hip")], &[("UROX_FAKE_HIP_VERSION", "60032831")]);
}
