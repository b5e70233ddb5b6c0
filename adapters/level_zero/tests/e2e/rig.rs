//! Building the test programs, and running them on the test driver.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

pub const DEVICE: &str = "Urox Level Zero test device";

fn folder(variable: &str) -> PathBuf {
    env::var_os(variable).unwrap_or_else(|| panic!("{variable} is unset; run this through `cargo xtask test`")).into()
}

pub fn toolchain(path: &str) -> PathBuf {
    folder("UROX_TOOLCHAIN").join(path)
}

pub fn dist(path: &str) -> PathBuf {
    folder("UROX_DIST").join(path)
}

pub fn build(name: &str, flags: &[&str]) -> PathBuf {
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("level-zero-{name}"));
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/programs/{name}.cpp"));
    let mut compiler = Command::new(toolchain("bin/icpx"));
    compiler.env("ICPXCFG", toolchain("bin/x86_64-conda-linux-gnu-icpx.cfg"));
    assert!(compiler.arg("-O1").arg(source).args(flags).arg("-o").arg(&program).status().unwrap().success());
    program
}

pub static CASES: LazyLock<PathBuf> = LazyLock::new(|| {
    build("cases", &["-fsycl", "-fsycl-device-code-split=per_kernel", "-Wno-deprecated-declarations"])
});

pub struct Run(Command);

pub struct Outcome {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    /// With Intel's loader and adapters.
    pub fn stock(program: impl AsRef<OsStr>) -> Self {
        let mut command = Command::new("timeout");
        command.arg("120").arg(program).env_clear().env("PATH", env::var_os("PATH").unwrap());
        let driver = folder("UROX_TEST_DRIVERS").join("level_zero/liburox_test_level_zero.so");
        Self(command)
            .libraries(&[toolchain("envs/level-zero/lib")])
            .env("OCL_ICD_VENDORS", toolchain("etc/OpenCL/vendors"))
            .env("ZE_ENABLE_ALT_DRIVERS", driver)
            .env("ZE_ENABLE_VALIDATION_LAYER", "1")
            .env("ZE_ENABLE_PARAMETER_VALIDATION", "1")
            .env("ONEAPI_DEVICE_SELECTOR", "level_zero:*")
    }

    /// With Intel's loader and our adapter.
    pub fn adapter(program: impl AsRef<OsStr>) -> Self {
        Self::stock(program).env("UR_ADAPTERS_FORCE_LOAD", dist("lib/libur_adapter_level_zero.so.0"))
    }

    /// With our loader and our adapter.
    pub fn urox(program: impl AsRef<OsStr>) -> Self {
        Self::stock(program).env("LD_PRELOAD", dist("lib/libur_loader.so.0")).env("UROX_LEVEL_ZERO", "urox")
    }

    pub fn case(name: &str) -> Self {
        Self::urox(&*CASES).arg(name)
    }

    /// Where the Level Zero loader is looked for.
    pub fn libraries(self, folders: &[PathBuf]) -> Self {
        self.env("LD_LIBRARY_PATH", env::join_paths(folders.iter().chain([&toolchain("lib")])).unwrap())
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.0.arg(argument);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    /// Gives the test driver a setting.
    pub fn with(self, setting: &str, value: impl AsRef<OsStr>) -> Self {
        self.env(&format!("UROX_TEST_ZE_{setting}"), value)
    }

    /// Runs the program, which must neither crash, hang, nor break one of the driver's rules.
    #[track_caller]
    pub fn outcome(mut self) -> Outcome {
        let output = self.0.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let orderly = matches!(output.status.code(), Some(0 | 1)) && !stderr.contains("level-zero test driver:");
        assert!(orderly, "{}\n{stdout}\n{stderr}", output.status);
        Outcome { succeeded: output.status.success(), stdout, stderr }
    }

    /// Also returns the driver's count of the most objects alive at once, after checking that none is left.
    #[track_caller]
    pub fn outcome_without_leaks(self) -> (Outcome, BTreeMap<String, u64>) {
        let report = tempfile::NamedTempFile::new().unwrap();
        let outcome = self.with("REPORT", report.path()).outcome();
        let peak = |line: &str| {
            let (kind, counts) = line.split_once(':').unwrap();
            let counts: Vec<u64> = counts.split(' ').filter_map(|word| word.parse().ok()).collect();
            assert_eq!(counts[0], counts[1], "{line}\n{}\n{}", outcome.stdout, outcome.stderr);
            (kind.to_owned(), counts[2])
        };
        let peaks = fs::read_to_string(report.path()).unwrap().lines().map(peak).collect();
        (outcome, peaks)
    }

    /// The case must pass in silence, and destroy all that it created.
    #[track_caller]
    pub fn passes(self) -> BTreeMap<String, u64> {
        let (outcome, peaks) = self.outcome_without_leaks();
        assert_eq!((&*outcome.stdout, &*outcome.stderr), ("ok\n", ""));
        assert!(peaks.contains_key("context"), "the test driver was not used");
        peaks
    }
}

impl Outcome {
    #[track_caller]
    pub fn says(&self, parts: &[&str]) {
        let text = format!("{}{}", self.stdout, self.stderr);
        for part in parts {
            assert!(text.contains(part), "no `{part}` in:\n{text}");
        }
    }
}
