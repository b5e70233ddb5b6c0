//! The wheel, beside Intel's own wheels and conda packages.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::outside::*;
use crate::support::*;

const TWO_GPUS: (&str, &str) = ("UROX_FAKE_DEVICES", "sm_90/1GiB/First GPU,sm_90/1GiB/Second GPU");

#[derive(Clone, Copy)]
struct Release {
    runtime: &'static str,
    dpctl: &'static str,
}

const OLD: Release = Release { runtime: "2025.3.3", dpctl: "0.21.1" };
const NEW: Release = Release { runtime: "2026.2.1", dpctl: "0.22.1" };

impl Release {
    fn wheels(self) -> Vec<PathBuf> {
        let is_wanted = |file: &PathBuf| {
            let name = file.file_name().unwrap().to_string_lossy();
            name.contains(&format!("-{}-", self.runtime))
                || name.starts_with(&format!("dpctl-{}-", self.dpctl))
                || (name.starts_with("dpnp-") && self.runtime == NEW.runtime)
        };
        entries(&toolchain("envs/releases/wheels")).filter(is_wanted).collect()
    }

    /// Quicker than pip, which unpacks a gigabyte of compilers that no test needs.
    fn copy(self, part: &str, destination: &Path) {
        fs::create_dir_all(destination).unwrap();
        let source = toolchain("envs/releases").join(self.runtime).join(part).join(".");
        Command::new("cp").arg("-a").arg(source).arg(destination).quiet_output();
    }
}

struct Python<'a> {
    home: &'a Home,
    prefix: PathBuf,
}

impl<'a> Python<'a> {
    fn venv(home: &'a Home, name: &str) -> Self {
        let prefix = home.join(name);
        Command::new(toolchain("envs/python/bin/python")).args(["-m", "venv"]).arg(&prefix).succeeded();
        Self { home, prefix }
    }

    fn conda(home: &'a Home) -> Self {
        let python = format!("python={}", python_version());
        Self { home, prefix: home.conda_environment(&[&python, "pip"]) }
    }

    /// With the developer's environment, which says how to reach the package index.
    fn pip(&self, arguments: &[&str]) -> Command {
        let mut pip = Command::new(self.prefix.join("bin/python"));
        pip.args(["-B", "-m", "pip", "--quiet"]).args(arguments).current_dir(self.home.join(""));
        pip.env("PYTHONUSERBASE", self.home.join(".local")).env_remove("PYTHONPATH");
        pip
    }

    fn install_intels(&self, release: Release) {
        self.pip(&["install", "--no-deps", "--no-compile", "numpy"]).args(release.wheels()).succeeded();
        // The rest of dpnp needs a gigabyte of oneMKL.
        _ = fs::write(site_packages(&self.prefix).join("dpnp/__init__.py"), "");
    }

    /// By a relative path and with no environment active, which gives Urox the least to go on.
    fn arrays(&self) -> Command {
        let relative = self.prefix.strip_prefix(self.home.join("")).unwrap().join("bin/python");
        let mut shell = self.home.command("env");
        shell.arg(relative).args(["-B", "-W", "ignore", "-c", include_str!("programs/arrays.py")]);
        shell.envs([TWO_GPUS]);
        shell
    }

    #[track_caller]
    fn assert_computes(&self, release: Release) {
        let computed = format!("dpctl {} computed on First GPU", release.dpctl);
        assert_mentions(&self.arrays().quiet_output(), &["NVIDIA", &computed, "offered: True"]);
    }

    #[track_caller]
    fn assert_selects(&self) {
        for (selector, gpu) in [("cuda:1", "Second"), ("opencl:gpu", "First"), (" !CUDA:0 ", "Second")] {
            let printed = self.arrays().env("ONEAPI_DEVICE_SELECTOR", selector).quiet_output();
            assert_mentions(&printed, &[&format!("computed on {gpu} GPU")]);
        }
    }
}

fn python_version() -> String {
    let mut python = Command::new(toolchain("envs/python/bin/python"));
    python.args(["-c", "import sysconfig; print(sysconfig.get_python_version(), end='')"]).quiet_output()
}

fn site_packages(prefix: &Path) -> PathBuf {
    prefix.join(format!("lib/python{}/site-packages", python_version()))
}

fn with_libdevice() -> String {
    format!("{}[libdevice]", package(".whl").display())
}

fn is_debug_build() -> bool {
    dist("").ends_with("dist-debug")
}

#[test]
fn dpctl_computes_in_a_venv_before_and_after_an_upgrade_of_intels_wheels() {
    let home = Home::new();
    let python = Python::venv(&home, "venv");
    let empty = Snapshot::of(&python.prefix);
    python.pip(&["install"]).arg(package(".whl")).succeeded();
    let with_urox = Snapshot::of(&python.prefix);
    let ours = with_urox.not_in(&empty);
    assert!(ours.contains(&"bin/urox") && ours.iter().any(|path| path.ends_with("licenses/THIRD-PARTY-NOTICES")));
    python.pip(&["install", &with_libdevice()]).succeeded();

    for release in [OLD, NEW] {
        python.install_intels(release);
        let mut replaced = with_urox.not_in(&Snapshot::of(&python.prefix));
        replaced.retain(|path| ours.contains(path));
        assert_eq!(replaced, [""; 0], "Intel's wheels have files of these names too");
        python.assert_computes(release);
        python.assert_selects();
        let mut wrapped = home.command(python.prefix.join("bin/urox"));
        wrapped.arg("run").args(python.arrays().get_args()).envs([TWO_GPUS]).env("ONEAPI_DEVICE_SELECTOR", "cuda:1");
        assert_mentions(&wrapped.quiet_output(), &["computed on Second GPU"]);
    }

    let before = Snapshot::of(&python.prefix);
    python.pip(&["uninstall", "--yes", "urox"]).succeeded();
    assert_eq!(before.not_in(&Snapshot::of(&python.prefix)), ours);
    assert!(!python.arrays().ran().out.contains("NVIDIA"));
}

#[test]
fn dpctl_computes_in_a_conda_environment_whose_allowlist_would_hide_the_gpu() {
    let home = Home::new();
    let python = Python::conda(&home);
    OLD.copy("python", &site_packages(&python.prefix));
    python.pip(&["install", "nvidia-cuda-nvcc-cu12"]).succeeded();
    let before = Snapshot::of(&python.prefix);
    python.pip(&["install"]).arg(package(".whl")).succeeded();
    assert_eq!(before.not_in(&Snapshot::of(&python.prefix)), [""; 0]);
    python.assert_computes(OLD);
    python.assert_selects();
    python.pip(&["uninstall", "--yes", "urox"]).succeeded();
    before.assert_matches(&python.prefix);

    // As on a cluster, where the environment is someone else's.
    python.pip(&["install", "--user"]).arg(package(".whl")).succeeded();
    before.assert_matches(&python.prefix);
    python.assert_computes(OLD);
    python.pip(&["uninstall", "--yes", "urox"]).succeeded();

    fs::remove_dir_all(site_packages(&python.prefix).join("dpctl")).unwrap();
    NEW.copy("python", &site_packages(&python.prefix));
    let mut pip = python.pip(&["install", "--no-deps"]);
    pip.args(NEW.wheels().iter().filter(|wheel| wheel.to_string_lossy().contains("/intel_")));
    pip.arg(package(".whl")).succeeded();
    python.assert_computes(NEW);
}

#[test]
fn dpctl_computes_when_everything_is_installed_for_one_user() {
    let home = Home::new();
    let python = Python { home: &home, prefix: home.join("python") };
    // pip refuses --user in any other venv.
    let mut venv = Command::new(toolchain("envs/python/bin/python"));
    venv.args(["-m", "venv", "--system-site-packages"]).arg(&python.prefix).succeeded();
    let user = home.join(".local");
    python.pip(&["install", "--user", &with_libdevice()]).succeeded();
    assert!(user.join("bin/urox").exists());
    for release in [OLD, NEW] {
        _ = fs::remove_dir_all(site_packages(&user).join("dpctl"));
        release.copy("lib", &user.join("lib"));
        release.copy("python", &site_packages(&user));
        python.assert_computes(release);
    }
}

#[test]
fn with_no_gpu_dpctl_is_told_how_to_get_the_cpu_and_then_finds_it() {
    let home = Home::new();
    let python = Python::venv(&home, "venv");
    OLD.copy("lib", &python.prefix.join("lib"));
    OLD.copy("python", &site_packages(&python.prefix));
    python.pip(&["install"]).arg(package(".whl")).succeeded();
    assert_mentions(&python.arrays().ran().err, &["pip install nvidia-cuda-nvcc-cu12"]);

    let refused = python.arrays().env_remove("LD_LIBRARY_PATH").ran();
    assert_mentions(&refused.err, &["dpctl found no such device", "pip install intel-opencl-rt"]);
    // That package is large, so the compiler's copy of the driver and its libraries stands in for it.
    let driver = fs::read_to_string(entries(&toolchain("etc/OpenCL/vendors")).next().unwrap()).unwrap();
    write(&python.prefix.join("etc/OpenCL/vendors/cpu.icd"), &driver);
    let libraries = std::env::join_paths(["lib/libOpenCL.so.1", "lib/libumf.so.1"].map(toolchain)).unwrap();
    let computed = python.arrays().env_remove("LD_LIBRARY_PATH").env("LD_PRELOAD", libraries).succeeded();
    assert_mentions(&computed.out, &["computed on"]);
}

/// A C++ program runs with and without `urox run`, every subcommand works, and uninstalling leaves nothing.
fn assert_serves_a_sycl_program(install: impl FnOnce(&Python)) {
    let home = Home::new();
    let python = Python::venv(&home, "my venv");
    OLD.copy("lib", &python.prefix.join("lib"));
    // The program needs its compiler's, which may be newer than the system's.
    fs::copy(toolchain("lib/libstdc++.so.6"), python.prefix.join("lib/libstdc++.so.6")).unwrap();
    write(&python.prefix.join("lib/libur_adapter_cuda.so.0"), "another vendor's");
    let before = Snapshot::of(&python.prefix);
    assert_mentions(&sycl_program(&home, &python.prefix, None).ran().err, &["No device"]);
    install(&python);
    assert_eq!(before.not_in(&Snapshot::of(&python.prefix)), [""; 0]);

    let urox = python.prefix.join("bin/urox");
    assert_eq!(sycl_program(&home, &python.prefix, None).quiet_output(), "42\n");
    assert_eq!(sycl_program(&home, &python.prefix, Some(&urox)).quiet_output(), "42\n");
    let other = home.join("other");
    OLD.copy("lib", &other.join("lib"));
    let (program, other) = (one_kernel().to_str().unwrap(), other.to_str().unwrap());
    for (arguments, expected) in [
        (&["devices"][..], "cuda:0"),
        (&["doctor"], "lib/urox/libur_loader.so.0"),
        (&["check", program], "cuda:0"),
        (&["cache"], ".cache/urox"),
        (&["completions", "bash"], "uninstall"),
        (&["install"], "pip looks after them"),
        (&["uninstall"], "pip uninstall urox"),
        (&["install", other], "Done."),
        (&["uninstall", other], "Done."),
    ] {
        let mut command = home.command(&urox);
        command.args(arguments).env("VIRTUAL_ENV", &python.prefix).env("CUDA_HOME", toolchain(""));
        assert_mentions(&command.ran().out, &[expected]);
    }
    python.pip(&["uninstall", "--yes", "urox"]).succeeded();
    before.assert_matches(&python.prefix);
}

#[test]
fn the_built_wheel_serves_a_sycl_program() {
    let wheel = package(if is_debug_build() { "-none-linux_x86_64.whl" } else { "-none-manylinux_2_28_x86_64.whl" });
    assert_serves_a_sycl_program(|python| _ = python.pip(&["install"]).arg(wheel).succeeded());
}

/// This builds the last commit, not the working tree.
#[test]
fn from_git_pip_builds_a_wheel_that_serves_a_sycl_program() {
    assert_serves_a_sycl_program(|python| {
        let mut pip = python.pip(&["install", "--no-cache-dir", &format!("git+file://{}", checkout().display())]);
        // Optimising it all again would take minutes, and the other tests run optimised code.
        pip.env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0").env("CARGO_PROFILE_RELEASE_LTO", "off");
        pip.env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "16");
        pip.env_remove("CARGO_TARGET_DIR").succeeded();
    });
}
