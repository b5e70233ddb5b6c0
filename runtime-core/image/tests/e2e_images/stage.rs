//! The tools, the posed devices, and what a command printed.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

const SECONDS_ALLOWED: &str = "300";

fn folder(variable: &str) -> PathBuf {
    env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set; run `cargo xtask test`")).into()
}

pub fn toolchain(file: &str) -> PathBuf {
    folder("UROX_TOOLCHAIN").join(file)
}

pub fn dist(file: &str) -> PathBuf {
    folder("UROX_DIST").join(file)
}

pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/e2e_images/sources").join(name)
}

/// A path in a folder that is emptied for each run.
pub fn scratch(name: &str) -> PathBuf {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("e2e_images");
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(&folder).unwrap();
        folder
    });
    FOLDER.join(name)
}

pub fn saved(name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
    fs::write(scratch(name), bytes).unwrap();
    scratch(name)
}

/// Runs with a time limit, and with none of the caller's settings.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("timeout");
    command.arg(SECONDS_ALLOWED).arg(program).env_clear().env("PATH", env::var_os("PATH").unwrap());
    command.env("UROX_CACHE_DIR", scratch("cache"));
    command
}

pub fn urox(subcommand: &str) -> Command {
    let mut urox = command(dist("bin/urox"));
    urox.arg(subcommand).env("LD_LIBRARY_PATH", toolchain("lib"));
    urox
}

pub struct Printed {
    pub status: Option<i32>,
    pub out: String,
    pub err: String,
}

pub trait Run {
    fn run(&mut self) -> Printed;
    /// Makes one test device the only one: `sm_60`, `gfx1034`, `no-spirv`, or an Intel GPU's IP version in hex.
    fn on(&mut self, device: &str) -> &mut Self;
}

impl Run for Command {
    fn run(&mut self) -> Printed {
        let output = self.output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Printed { status: output.status.code(), out, err }
    }

    fn on(&mut self, device: &str) -> &mut Self {
        static LAYER: LazyLock<PathBuf> = LazyLock::new(|| {
            let mut cc = command("cc");
            cc.args(["-shared", "-fPIC", "-idirafter"]).arg(toolchain("include")).arg(source("posing_layer.c"));
            cc.arg("-o").arg(scratch("posing_layer.so")).run().exits(0);
            scratch("posing_layer.so")
        });
        let backend = match &device[..2] {
            "sm" => "cuda",
            "gf" => "hip",
            _ => "opencl",
        };
        if backend == "opencl" {
            self.env("OPENCL_LAYERS", &*LAYER).env("OCL_ICD_VENDORS", toolchain("etc/OpenCL/vendors"));
            self.envs(device.starts_with("0x").then_some(("POSE_INTEL_IP", device)));
        } else {
            self.env("UROX_FAKE_DEVICES", format!("{device}/1GiB/Posed GPU"));
            self.envs((backend == "cuda").then(|| ("UROX_FAKE_PTXAS", toolchain("bin/ptxas"))));
        }
        let libraries = env::join_paths([folder("UROX_TEST_DRIVERS").join(backend), toolchain("lib")]).unwrap();
        // These tests are about code that is not translated from SPIR-V.
        self.env("UROX_SPIRV", "off");
        self.env("LD_LIBRARY_PATH", libraries).env("ONEAPI_DEVICE_SELECTOR", format!("{backend}:*"))
    }
}

impl Printed {
    fn all(&self) -> String {
        format!("{}{}", self.out, self.err)
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}", self.all());
        self
    }

    #[track_caller]
    pub fn says(self, phrases: &[&str]) -> Self {
        let all = self.all();
        let missing = phrases.iter().find(|&phrase| !all.contains(phrase));
        assert!(missing.is_none(), "no {missing:?} in:\n{all}");
        self
    }

    #[track_caller]
    pub fn never_says(self, phrase: &str) -> Self {
        assert!(!self.all().contains(phrase), "{phrase:?} in:\n{}", self.all());
        self
    }

    #[track_caller]
    pub fn with_silent_stderr(self) -> Self {
        assert_eq!(self.err, "", "{}", self.out);
        self
    }
}
