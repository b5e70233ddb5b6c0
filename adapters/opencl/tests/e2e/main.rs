//! The adapter on drivers that lack things or fail, and its native handles under libsycl.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

const INTEL: &str = "etc/OpenCL/vendors";
const POCL: &str = "envs/pocl/etc/OpenCL/vendors";

fn within(variable: &str, path: &str) -> PathBuf {
    Path::new(&env::var_os(variable).expect("run this through `cargo xtask test`")).join(path)
}

fn toolchain(path: &str) -> PathBuf {
    within("UROX_TOOLCHAIN", path)
}

fn adapter() -> PathBuf {
    within("UROX_DIST", "lib/libur_adapter_opencl.so.0")
}

fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("opencl-{name}"))
}

fn compile(source: &str, flags: &[&str]) -> PathBuf {
    let mut compiler = Command::new(toolchain("bin/icpx"));
    compiler.env("ICPXCFG", toolchain("bin/x86_64-conda-linux-gnu-icpx.cfg"));
    compiler.args(flags).arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/e2e").join(source));
    succeed(compiler.args(["-O1", "-o"]).arg(scratch(source)));
    scratch(source)
}

static LESSER_DRIVER: LazyLock<PathBuf> = LazyLock::new(|| {
    compile(
        "lesser_driver.c",
        &["-xc", "-shared", "-fPIC", "-no-intel-lib", "-I", toolchain("include").to_str().unwrap()],
    )
});

fn on_drivers(vendors: &Path, program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("timeout");
    command.arg("300").arg(program).env("OCL_ICD_VENDORS", vendors).env("LD_LIBRARY_PATH", toolchain("lib"));
    command.env("UR_ADAPTERS_FORCE_LOAD", adapter()).env_remove("ONEAPI_DEVICE_SELECTOR");
    command
}

/// Returns all that the command printed.
fn printed(command: &mut Command) -> (bool, String) {
    let output = command.output().unwrap();
    (output.status.success(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}

fn succeed(command: &mut Command) -> String {
    let (succeeded, text) = printed(command);
    assert!(succeeded, "{command:?} failed:\n{text}");
    text
}

/// Runs the conformance cases that depend on what the driver lacks, and gives each one's line.
fn conforms_with(lesser: &str, vendors: &str) -> String {
    let mut suite = on_drivers(&toolchain(vendors), within("UROX_DIST", "bin/urox-conformance"));
    suite.env("OPENCL_LAYERS", &*LESSER_DRIVER).env("LESSER", lesser).arg("--adapter").arg(adapter());
    succeed(suite.args(["-v", "usm", "kernel/", "launch/", "profiling/", "ordering/", "unclaimed/"]))
}

/// Whether allocations of device, host and shared memory were tried.
fn usm_kinds(report: &str) -> [bool; 3] {
    ["device", "host", "shared"].map(|kind| report.contains(&format!("pass usm/{kind}/")))
}

#[test]
fn coarse_grained_svm_gives_device_memory_alone() {
    assert_eq!(usm_kinds(&conforms_with("coarse", INTEL)), [true, false, false]);
}

#[test]
fn fine_grained_svm_gives_every_kind() {
    assert_eq!(usm_kinds(&conforms_with("fine", POCL)), [true; 3]);
}

#[test]
fn a_driver_without_svm_runs_kernels_on_buffers() {
    let report = conforms_with("buffers", INTEL);
    assert_eq!(usm_kinds(&report), [false; 3]);
    assert!(report.contains("pass launch/"), "{report}");
}

#[test]
fn a_command_that_a_query_finds_complete_is_still_waited_for() {
    let (headers, loader) = (within("UROX_DIST", "include"), within("UROX_DIST", "lib/libur_loader.so.0"));
    let linking = "-Wl,--no-as-needed,--allow-shlib-undefined";
    let flags = ["-std=c++20", "-I", headers.to_str().unwrap(), linking, loader.to_str().unwrap()];
    let mut program = on_drivers(&toolchain(POCL), compile("waits.cpp", &flags));
    succeed(program.env("LD_PRELOAD", &loader).env("OPENCL_LAYERS", &*LESSER_DRIVER).env("LESSER", "buffers"));
}

fn doctor(vendors: &Path) -> Command {
    let mut command = on_drivers(vendors, within("UROX_DIST", "bin/urox"));
    command.arg("doctor");
    command
}

#[test]
fn a_failing_platform_hides_no_other_and_is_explained() {
    let both = scratch("both-drivers");
    fs::create_dir_all(&both).unwrap();
    for file in [INTEL, POCL].into_iter().flat_map(|vendors| fs::read_dir(toolchain(vendors)).unwrap()) {
        let file = file.unwrap();
        fs::write(both.join(file.file_name()), fs::read(file.path()).unwrap()).unwrap();
    }
    for (lesser, devices, reason) in
        [("", 2, ""), ("broken", 1, "CL_OUT_OF_RESOURCES (-5)"), ("nameless", 1, "(-9999)")]
    {
        let variables = [("OPENCL_LAYERS", LESSER_DRIVER.as_os_str()), ("LESSER", lesser.as_ref())];
        let listed =
            succeed(on_drivers(&both, toolchain("bin/sycl-ls")).envs(variables).env("SYCL_DEVICE_ALLOWLIST", ""));
        assert_eq!((listed.matches("[opencl:cpu]").count(), listed.contains("urox:")), (devices, false), "{listed}");
        let (_, diagnosis) = printed(doctor(&both).envs(variables));
        assert!(diagnosis.contains(reason), "{diagnosis}");
    }
}

#[test]
fn a_missing_driver_or_function_is_named() {
    let empty = scratch("no-drivers");
    fs::create_dir_all(&empty).unwrap();
    let (_, diagnosis) = printed(&mut doctor(&empty));
    assert!(diagnosis.contains("no OpenCL driver is registered"), "{diagnosis}");

    // The layer is a library with none of OpenCL's functions.
    fs::copy(&*LESSER_DRIVER, empty.join("libOpenCL.so.1")).unwrap();
    let (_, diagnosis) = printed(doctor(&empty).env("LD_LIBRARY_PATH", &empty));
    assert!(diagnosis.contains("libOpenCL.so.1 lacks clGetPlatformIDs"), "{diagnosis}");
}

#[test]
fn native_handles_keep_their_reference_counts_under_both_loaders() {
    let program = compile("interop.cpp", &["-fsycl", "-Wl,--no-as-needed", "-lOpenCL"]);
    let ours = within("UROX_DIST", "lib/libur_loader.so.0");
    let (preloaded, intercepted) = (("LD_PRELOAD", ours.as_os_str()), ("UR_ENABLE_LOADER_INTERCEPT", "1".as_ref()));
    // PoCL counts a context's children among its references, so a leak shows there.
    for (vendors, (name, value)) in [(INTEL, preloaded), (INTEL, intercepted), (POCL, preloaded)] {
        let text = succeed(on_drivers(&toolchain(vendors), &program).env(name, value).env("SYCL_DEVICE_ALLOWLIST", ""));
        assert!(text.lines().all(|line| line.starts_with("test skipped")), "{text}");
        // Past the harness's capture, so that `cargo xtask test` counts the skip.
        write!(io::stdout(), "\n{text}").unwrap();
    }
}

#[test]
fn a_large_fill_ends_under_the_dynamic_loaders_lock() {
    let library = compile("constructor.cpp", &["-fsycl", "-shared", "-fPIC"]);
    let mut python = on_drivers(&toolchain(INTEL), toolchain("envs/python/bin/python"));
    succeed(python.args(["-c", "import ctypes, sys; ctypes.CDLL(sys.argv[1])"]).arg(library));
}
