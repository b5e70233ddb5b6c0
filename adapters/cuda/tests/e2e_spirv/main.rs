//! A spir64-only program on the fake GPU: which platform it meets, the cache, and what it is told when a part is missing.

mod linking;
mod specializing;
mod surroundings;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use tempfile::{TempDir, tempdir};

fn setting(name: &str) -> PathBuf {
    env::var_os(name).expect("run this through `cargo xtask test`").into()
}

/// Builds one of this folder's files, or with no `source` links the files among the `flags`.
fn icpx(source: Option<&str>, flags: &[&str], output: &str) -> PathBuf {
    let (tools, output) = (setting("UROX_TOOLCHAIN").join("bin"), Path::new(env!("CARGO_TARGET_TMPDIR")).join(output));
    let mut compiler = Command::new(tools.join("icpx"));
    compiler.env("ICPXCFG", tools.join("x86_64-conda-linux-gnu-icpx.cfg"));
    compiler.args(source.map(|name| Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/e2e_spirv").join(name)));
    assert!(compiler.args(flags).arg("-o").arg(&output).status().unwrap().success());
    output
}

static OBJECT: LazyLock<String> =
    LazyLock::new(|| icpx(Some("program.cpp"), &["-fsycl", "-fPIC", "-c"], "spir64.o").display().to_string());

fn link(flags: &[&str], output: &str) -> PathBuf {
    icpx(None, &[&["-fsycl", "-fsycl-device-code-split=per_kernel"], flags, &["-lOpenCL"]].concat(), output)
}

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| link(&[&OBJECT], "spir64"));

/// A cache, and a toolkit that has only the given folders of the real one's `nvvm`.
fn machine(parts: &[&str]) -> TempDir {
    let home = tempdir().unwrap();
    fs::create_dir(home.path().join("nvvm")).unwrap();
    for part in parts.iter().map(|part| Path::new("nvvm").join(part)) {
        std::os::unix::fs::symlink(setting("UROX_TOOLCHAIN").join(&part), home.path().join(part)).unwrap();
    }
    home
}

fn library_path() -> String {
    format!("{}/cuda:{}/lib", setting("UROX_TEST_DRIVERS").display(), setting("UROX_TOOLCHAIN").display())
}

/// `urox`, to be started in `home` by `wrapper`.
fn command(home: &TempDir, variables: &[(&str, &str)], wrapper: &[&str], arguments: &[&str]) -> Command {
    let mut urox = Command::new("/usr/bin/env");
    urox.args(wrapper).arg(setting("UROX_DIST").join("bin/urox")).args(arguments).current_dir(home);
    urox.env_clear().env("LD_LIBRARY_PATH", library_path()).env("OCL_ICD_VENDORS", home.path());
    urox.env("HOME", home.path()).env("CUDA_HOME", home.path()).envs(variables.iter().copied());
    urox
}

/// What that prints.
fn urox(home: &TempDir, variables: &[(&str, &str)], wrapper: &[&str], arguments: &[&str]) -> String {
    let done = command(home, variables, wrapper, arguments).output().unwrap();
    String::from_utf8_lossy(&[done.stdout, done.stderr].concat()).into_owned()
}

fn run_under(home: &TempDir, variables: &[(&str, &str)], wrapper: &[&str], steps: &[&str]) -> String {
    urox(home, variables, wrapper, &[&["run", PROGRAM.to_str().unwrap()], steps].concat())
}

fn run(home: &TempDir, variables: &[(&str, &str)], steps: &[&str]) -> String {
    run_under(home, variables, &[], steps)
}

const SMALL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../conformance/kernels/built/small.spv");
const WHOLE: &[&str] = &["lib64", "libdevice"];

#[test]
fn meets_the_gpu_once_under_any_selector_and_compiles_only_the_first_time() {
    let home = machine(WHOLE);
    let ran = "gpu on opencl\nplain gives 6\nmath gives 8\n";
    assert_eq!(run(&home, &[], &["plain", "math"]), format!("{ran}libnvvm is loaded\n"));
    for selector in ["cuda:*", "cuda:0", "opencl:gpu", "*:gpu"] {
        assert_eq!(run(&home, &[("ONEAPI_DEVICE_SELECTOR", selector)], &["plain", "math"]), ran, "{selector}");
    }
}

#[test]
fn a_newer_libnvvm_serves_the_oldest_driver_and_the_doctor_names_an_older_one() {
    let (home, driver) = (machine(WHOLE), |version| [("UROX_FAKE_DRIVER_VERSION", version)]);
    assert_eq!(run(&home, &driver("11080"), &["math"]), "gpu on opencl\nmath gives 8\nlibnvvm is loaded\n");
    let complaint = "is older than Urox supports; install NVIDIA's driver 520";
    for (version, is_too_old) in [("11070", true), ("11080", false)] {
        assert_eq!(urox(&home, &driver(version), &[], &["doctor", "--json"]).contains(complaint), is_too_old);
    }
}

/// In WSL, `libcuda.so.1` is a stub that loads `libcuda.so.1.1` from the folder that has the rest of the driver.
#[test]
fn libnvvm_is_found_beside_any_of_the_drivers_files_and_a_broken_copy_is_passed_over() {
    let home = machine(&[]);
    fs::copy(icpx(None, &["-shared", "-xc", "/dev/null"], "libempty.so"), home.path().join("libcuda.so.1.1")).unwrap();
    let real = setting("UROX_TOOLCHAIN").join("nvvm/lib64/libnvvm.so.4");
    let (own, preload) = (home.path().join("libnvidia-nvvm.so.4"), home.path().join("libcuda.so.1.1"));
    let variables = [("LD_PRELOAD", preload.to_str().unwrap()), ("UROX_CACHE_MIB", "0")];
    std::os::unix::fs::symlink(&real, &own).unwrap();
    assert_eq!(run(&home, &variables, &["plain"]), "gpu on opencl\nplain gives 6\nlibnvvm is loaded\n");

    fs::remove_file(&own).unwrap();
    fs::write(&own, "damaged").unwrap();
    let toolkit = format!("'{}'", setting("UROX_TOOLCHAIN").display());
    let output = run(&home, &[variables[0], variables[1], ("CUDA_PATH", &toolkit)], &["plain"]);
    assert_eq!(output, "gpu on opencl\nplain gives 6\nlibnvvm is loaded\n");
}

#[test]
fn the_setting_overrides_the_images() {
    let home = machine(WHOLE);
    assert_eq!(run(&home, &[("UROX_SPIRV", " OFF ")], &[]), "gpu on ext_oneapi_cuda\n");
    assert_eq!(run(&home, &[("UROX_SPIRV", "on")], &[]), "gpu on ext_oneapi_cuda\ngpu on opencl\n");
}

#[test]
fn refusals_are_exceptions_that_leave_the_gpu_usable() {
    let output = run(&machine(WHOLE), &[], &["vector_printf", "native", "plain"]);
    let expected = [
        "main::Printer: OpExtInst at word",
        "printf of a vector",
        "native throws",
        "no OpenCL objects",
        "plain gives 6",
    ];
    assert!(expected.iter().all(|part| output.contains(part)), "{output}");
}

#[test]
fn the_device_handle_is_one_that_the_opencl_loader_takes() {
    assert_eq!(run(&machine(WHOLE), &[], &["vendor"]), format!("gpu on opencl\nvendor gives {}\n", 0x10de));
}

/// libsycl needs the OpenCL adapter for these, though the selector leaves it nothing to list.
#[test]
fn native_handles_go_both_ways_under_a_cuda_selector() {
    let variables = [("ONEAPI_DEVICE_SELECTOR", "cuda:0"), ("UROX_LOG", "debug")];
    let output = run(&machine(WHOLE), &variables, &["own_kernel", "opencl_c"]);
    assert!(output.starts_with("gpu on opencl\nown_kernel gives 4\nopencl_c gives 7\n"), "{output}");
    assert_eq!(output.matches("looked for devices").count(), 1, "{output}");
}

#[test]
fn sycls_own_kernels_and_programs_have_handles_that_come_back() {
    let output = run(&machine(WHOLE), &[], &["double", "own_kernel", "own_program"]);
    assert_eq!(output, "gpu on opencl\ndouble gives 4\nown_kernel gives 4\nown_program gives 4\nlibnvvm is loaded\n");
}

#[test]
fn the_options_of_clbuildprogram_reach_the_translator() {
    let output = run(&machine(WHOLE), &[("UROX_LOG", "debug")], &["opencl_c"]);
    assert!(output.lines().any(|line| line.contains("linking SPIR-V") && line.contains("-DMORE=2")), "{output}");
}

#[test]
fn so_do_the_compile_and_link_options_that_libsycl_passes() {
    let options =
        [("SYCL_PROGRAM_COMPILE_OPTIONS", "-DONE"), ("SYCL_PROGRAM_LINK_OPTIONS", "-DTWO"), ("UROX_LOG", "debug")];
    let output = run(&machine(WHOLE), &options, &["plain"]);
    let has_all = |line: &str| ["linking SPIR-V", "-DONE", "-DTWO"].iter().all(|part| line.contains(part));
    assert!(output.lines().any(has_all), "{output}");
}

/// llama.cpp takes the platforms whose name, in lower case, has a backend that the selector names.
#[test]
fn the_platforms_name_has_both_backends_that_select_it() {
    let output = run(&machine(WHOLE), &[], &["platform"]);
    assert_eq!(output, "gpu on opencl\nUrox SPIR-V on NVIDIA GPUs (OpenCL over CUDA)\nplatform gives 2\n");
}

#[test]
fn only_gromacs_is_told_of_a_single_sub_group_size() {
    let home = machine(WHOLE);
    assert_eq!(run(&home, &[], &["sub_groups"]), "gpu on opencl\n8 16 32 sub_groups gives 2\n");
    fs::copy(&*PROGRAM, home.path().join("gmx_mpi")).unwrap();
    assert_eq!(urox(&home, &[], &[], &["run", "./gmx_mpi", "sub_groups"]), "gpu on opencl\n32 sub_groups gives 2\n");
}

#[test]
fn only_onedal_2026_is_told_of_smaller_work_groups() {
    let home = machine(WHOLE);
    for (library, size) in [("libonedal_dpc.so.3", 1024), ("libonedal_dpc.so.4", 512)] {
        let library = icpx(None, &["-shared", "-xc", "/dev/null"], library);
        let output = run(&home, &[("LD_PRELOAD", library.to_str().unwrap())], &["work_group"]);
        assert_eq!(output, format!("gpu on opencl\nwork_group gives {size}\n"));
    }
}

#[test]
fn kernels_made_with_opencl_run_as_onemkl_makes_them() {
    let output = run(&machine(WHOLE), &[("SPIRV", SMALL)], &["opencl_c", "opencl_il", "opencl_bundle", "opencl_queue"]);
    let ran = "opencl_c gives 7\nopencl_il gives 6\nopencl_bundle gives 7\nopencl_queue gives -59\n";
    assert_eq!(output, format!("gpu on opencl\n{ran}libnvvm is loaded\n"));
}

#[test]
fn faulty_opencl_c_is_explained_when_sycl_takes_it() {
    let output = run(&machine(WHOLE), &[], &["opencl_typo", "opencl_misnamed", "plain"]);
    let expected = ["typo throws", "undeclared identifier 'cel'", "misnamed throws -46", "plain gives 6"];
    assert!(expected.iter().all(|part| output.contains(part)), "{output}");
}

#[test]
fn without_intels_compiler_only_opencl_c_fails() {
    let home = machine(WHOLE);
    std::os::unix::fs::symlink(setting("UROX_TOOLCHAIN").join("lib/libsycl.so.8"), home.path().join("libsycl.so.8"))
        .unwrap();
    let libsycl = home.path().join("libsycl.so.8");
    let output = run(&home, &[("SPIRV", SMALL), ("LD_PRELOAD", libsycl.to_str().unwrap())], &["opencl_c", "opencl_il"]);
    let expected = ["opencl_c throws", "install the package intel-opencl-rt", "opencl_il gives 6"];
    assert!(expected.iter().all(|part| output.contains(part)), "{output}");
}

/// Has `cargo xtask test` count the calling test as skipped. `println!` would be captured.
fn skip(why: &str) {
    std::io::Write::write_all(&mut std::io::stdout(), format!("\ntest skipped: {why}\n").as_bytes()).unwrap();
}

#[test]
fn a_missing_part_is_named_with_its_install_command() {
    let installed = ["/usr/local/cuda", "/opt/cuda", "/usr/lib/cuda"].into_iter().find(|root| Path::new(root).exists());
    if let Some(root) = installed {
        return skip(&format!("the toolkit in {root} would be found"));
    }
    let output = run(&machine(&["lib64"]), &[], &["math", "plain"]);
    let expected = ["math throws", "__nv_powf", "pip install nvidia-cuda-nvcc-cu12", "plain gives 6"];
    assert!(expected.iter().all(|part| output.contains(part)), "{output}");
    let output = run(&machine(&[]), &[], &["plain"]);
    let advice = "since libnvvm was not found; run `pip install";
    assert!(output.starts_with("gpu on ext_oneapi_cuda\nplain throws") && output.contains(advice), "{output}");
}
