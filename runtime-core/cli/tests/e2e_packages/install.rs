//! `urox install` and `urox uninstall`.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::outside::*;
use crate::support::*;

const CUDA: &str = "lib/libur_adapter_cuda.so.0";
const CONF: &str = "lib/sycl.conf";
const RECORD: &str = "lib/urox-install/record.json";
const STOCK_CONF: &str = "# Intel's\nSYCL_DEVICE_ALLOWLIST=BackendName:cuda\n";
const NOBODY: u32 = 65534;

/// A small conda environment with another vendor's CUDA adapter, and a Urox whose libraries are only text.
struct Rig {
    home: Home,
    prefix: PathBuf,
}

impl Rig {
    fn new() -> Self {
        Self::at("my env")
    }

    fn at(name: &str) -> Self {
        let home = Home::new();
        let rig = Self { prefix: home.join(name), home };
        write(&rig.prefix.join(CONF), STOCK_CONF);
        write(&rig.prefix.join(CUDA), "another vendor's");
        write(&rig.prefix.join("conda-meta/history"), "");
        // conda links each file to its package cache.
        fs::hard_link(rig.prefix.join(CONF), rig.home.join("cached.conf")).unwrap();
        for library in ["lib/libsycl.so.8", "lib/libur_loader.so.0"] {
            symlink(toolchain(library), rig.prefix.join(library)).unwrap();
        }
        rig.set_libraries("first");
        fs::create_dir(rig.home.join("urox/bin")).unwrap();
        // Copied by this process, the file could still be open in another test's child when it is run.
        let built = package(env!("CARGO_PKG_VERSION")).join("bin/urox");
        Command::new("cp").arg(built).arg(rig.home.join("urox/bin")).quiet_output();
        rig
    }

    fn set_libraries(&self, text: &str) {
        let adapters = ["cuda", "hip", "level_zero", "opencl"].map(|name| format!("libur_adapter_{name}.so.0"));
        let others = ["libur_loader.so.0", "liburox.so", "liburox_mkl.so", "liburox_mkl_cuda.so"];
        for name in adapters.iter().map(String::as_str).chain(others) {
            write(&self.home.join("urox/lib").join(name), text);
            write(&self.home.join("urox/lib/urox-gpu").join(name), text);
        }
    }

    fn urox(&self, verb: &str) -> Command {
        let mut urox = self.home.command(self.home.join("urox/bin/urox"));
        urox.arg(verb).env("CONDA_PREFIX", &self.prefix);
        urox
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.prefix.join(path)).unwrap()
    }

    /// As a package manager does.
    fn replace(&self, path: &str, text: &str) {
        fs::remove_file(self.prefix.join(path)).unwrap();
        write(&self.prefix.join(path), text);
    }

    #[track_caller]
    fn assert_refuses(&self, command: &mut Command, expected: &[&str]) {
        let before = Snapshot::of(&self.prefix);
        let ran = command.ran();
        assert_eq!(ran.status.code(), Some(2), "{ran:#?}");
        assert_mentions(&ran.err, expected);
        before.assert_matches(&self.prefix);
    }
}

#[test]
fn a_real_conda_environment_runs_a_program_with_no_wrapper_and_is_restored() {
    let home = Home::new();
    let prefix = home.conda_environment(&[]);
    let before = Snapshot::of(&prefix);
    assert_mentions(&sycl_program(&home, &prefix, None).ran().err, &["No device"]);

    let urox = home.unpack_tarball("download");
    home.command(urox.join("bin/urox")).arg("install").arg(&prefix).quiet_output();
    fs::remove_dir_all(urox).unwrap();
    assert_eq!(sycl_program(&home, &prefix, None).quiet_output(), "42\n");
    let urox = prefix.join("bin/urox");
    assert_eq!(sycl_program(&home, &prefix, Some(&urox)).quiet_output(), "42\n");

    let variables = fs::read_to_string(prefix.join("etc/conda/env_vars.d/urox.json")).unwrap();
    let variables: std::collections::BTreeMap<String, String> = serde_json::from_str(&variables).unwrap();
    let mut activated = sycl_program(&home, &prefix, None);
    assert_eq!(activated.envs(variables).env("ONEAPI_DEVICE_SELECTOR", "opencl:gpu").quiet_output(), "42\n");

    let refused = sycl_program(&home, &prefix, None).env("ONEAPI_DEVICE_SELECTOR", "cuda:0").ran();
    assert_mentions(&refused.err, &["cannot run this program's SPIR-V", "urox run", "CUDA_VISIBLE_DEVICES"]);

    home.command(&urox).arg("uninstall").arg(&prefix).quiet_output();
    before.assert_matches(&prefix);
}

#[test]
fn the_gpu_gets_past_the_allowlist_of_a_runtime_with_its_loader_built_in() {
    let (home, release) = (Home::new(), toolchain("envs/releases/2026.2.1"));
    let prefix = home.join("oneapi");
    fs::create_dir(&prefix).unwrap();
    home.command("cp").arg("-a").arg(release.join("lib")).arg(&prefix).quiet_output();
    // This release rejects the file that 2025.3 ships.
    write(&prefix.join(CONF), STOCK_CONF);
    let before = Snapshot::of(&prefix);
    home.command(dist("bin/urox")).arg("install").arg(&prefix).quiet_output();

    let mut python = home.command(toolchain("envs/python/bin/python"));
    python.args(["-B", "-c", include_str!("programs/arrays.py")]).env("PYTHONPATH", release.join("python"));
    let folders = std::env::join_paths([test_drivers("cuda"), prefix.join("lib")]).unwrap();
    python.env("LD_LIBRARY_PATH", folders).env("CUDA_HOME", toolchain(""));
    assert_mentions(&python.quiet_output(), &["computed on Fake GPU"]);
    home.command(dist("bin/urox")).arg("uninstall").arg(&prefix).quiet_output();
    before.assert_matches(&prefix);
}

#[test]
fn it_says_what_it_changes_and_a_second_run_changes_nothing() {
    let rig = Rig::new();
    let before = Snapshot::of(&rig.prefix);
    let planned = rig.urox("install").arg("--dry-run").quiet_output();
    assert_mentions(&planned, &["Would change", CONF, CUDA, "another file, which is saved", "bin/urox"]);
    before.assert_matches(&rig.prefix);

    assert_eq!(rig.urox("install").quiet_output().replace("Done.\n", ""), planned.replace("Would change", "Changing"));
    assert_eq!(fs::read_to_string(rig.home.join("cached.conf")).unwrap(), STOCK_CONF);
    let installed = Snapshot::of(&rig.prefix);
    assert_mentions(&rig.urox("install").quiet_output(), &["Nothing to change"]);
    installed.assert_matches(&rig.prefix);

    let report: serde_json::Value = serde_json::from_str(&rig.urox("uninstall").arg("--json").quiet_output()).unwrap();
    let changes = report[0]["changes"].as_array().unwrap();
    assert!(changes.iter().any(|change| change["action"] == "restore" && change["path"] == CUDA), "{report}");
    before.assert_matches(&rig.prefix);
    assert_mentions(&rig.urox("uninstall").quiet_output(), &["Nothing to change"]);
}

#[test]
fn either_command_can_be_killed_anywhere_and_followed_by_either() {
    let rig = Rig::new();
    let killer = rig.home.join("kill_at.so");
    cc(include_str!("programs/kill_at.c"), &killer, &["-shared", "-fPIC", "-ldl"]);
    let before = Snapshot::of(&rig.prefix);
    for (killed, next) in
        [("install", "uninstall"), ("install", "install"), ("uninstall", "uninstall"), ("uninstall", "install")]
    {
        let is_killed_at = |step: &u32| {
            if killed == "uninstall" {
                rig.urox("install").quiet_output();
            }
            let ran = rig.urox(killed).env("LD_PRELOAD", &killer).env("KILL_AT", step.to_string()).ran();
            assert!(ran.status.success() || ran.status.signal() == Some(libc::SIGKILL), "{ran:#?}");
            // Programs that start now find one whole version of each file.
            assert!(["another vendor's", "first"].contains(&rig.read(CUDA).as_str()));
            assert!(rig.read(CONF).ends_with("BackendName:cuda\n"));
            if next == "install" {
                rig.urox("install").quiet_output();
                assert!(rig.read(CUDA) == "first" && rig.read(CONF).matches("Urox").count() == 1);
            }
            rig.urox("uninstall").quiet_output();
            before.assert_matches(&rig.prefix);
            !ran.status.success()
        };
        let steps = (1..).take_while(is_killed_at).count();
        assert!(steps > 20, "{killed} was killed at only {steps} places");
    }
}

#[test]
fn an_upgrade_of_urox_keeps_what_was_saved() {
    let rig = Rig::new();
    let before = Snapshot::of(&rig.prefix);
    rig.urox("install").quiet_output();
    rig.set_libraries("second");
    rig.urox("install").quiet_output();
    assert_eq!(rig.read(CUDA), "second");
    rig.urox("uninstall").quiet_output();
    before.assert_matches(&rig.prefix);
}

#[test]
fn what_intels_packages_or_the_user_did_in_between_is_kept() {
    const NEWER: &str = "SYCL_DEVICE_ALLOWLIST=BackendName:hip\n";
    let edited = format!("{STOCK_CONF}SYCL_CACHE_PERSISTENT=1\n");
    type Event = fn(&Rig);
    let events: [(Event, Option<&str>); 5] = [
        (|rig| rig.replace(CONF, NEWER), Some(NEWER)),
        (|rig| write(&rig.prefix.join(CONF), NEWER), Some(NEWER)),
        (|rig| fs::remove_file(rig.prefix.join(CONF)).unwrap(), None),
        (|rig| write(&rig.prefix.join(CONF), &(rig.read(CONF) + "SYCL_CACHE_PERSISTENT=1\n")), Some(&edited)),
        (|rig| rig.replace(CONF, &(rig.read(CONF) + "SYCL_CACHE_PERSISTENT=1\n")), Some(&edited)),
    ];
    for (event, expected) in events {
        for installs_again in [false, true] {
            let rig = Rig::new();
            let before = Snapshot::of(&rig.prefix);
            rig.urox("install").quiet_output();
            event(&rig);
            rig.replace(CUDA, "a newer one");
            if installs_again {
                rig.urox("install").quiet_output();
                assert!(rig.read(CUDA) == "first" && (expected.is_none() || rig.read(CONF).contains("Urox")));
            }
            rig.urox("uninstall").quiet_output();
            assert_eq!(fs::read_to_string(rig.prefix.join(CONF)).ok().as_deref(), expected);
            assert_eq!(rig.read(CUDA), "a newer one");
            assert_eq!(before.not_in(&Snapshot::of(&rig.prefix)), [CUDA, CONF]);
            assert!(Snapshot::of(&rig.prefix).not_in(&before).iter().all(|path| [CUDA, CONF].contains(path)));
        }
    }
}

#[test]
fn a_oneapi_folder_is_restored_after_a_newer_compiler_has_become_the_latest() {
    let rig = Rig::at("oneapi/compiler/2025.3");
    let (root, latest) = (rig.home.join("oneapi"), rig.home.join("oneapi/compiler/latest"));
    fs::remove_dir_all(rig.prefix.join("conda-meta")).unwrap();
    symlink("2025.3", &latest).unwrap();
    let before = Snapshot::of(&rig.prefix);
    assert_mentions(&rig.urox("install").arg(&root).quiet_output(), &["compiler/2025.3:", "UR_LOADER_PRELOAD_FILTER"]);
    assert_eq!(rig.read(CUDA), "first");

    fs::create_dir_all(root.join("compiler/2026.0/lib")).unwrap();
    fs::remove_file(&latest).and_then(|()| symlink("2026.0", &latest)).unwrap();
    rig.urox("uninstall").arg(&root).quiet_output();
    before.assert_matches(&rig.prefix);
}

#[test]
fn a_prefix_that_will_not_do_is_refused_unchanged() {
    let rig = Rig::new();
    rig.assert_refuses(rig.urox("install").arg("nowhere"), &["cannot open nowhere"]);
    rig.assert_refuses(rig.urox("install").arg(rig.home.join("urox")), &["has no SYCL runtime"]);
    rig.assert_refuses(rig.urox("install").env_remove("CONDA_PREFIX"), &["no environment is active"]);

    // Where the checkout is closed to other users, they still find a runtime.
    for library in ["lib/libsycl.so.8", "lib/libur_loader.so.0"] {
        fs::remove_file(rig.prefix.join(library)).unwrap();
        fs::copy(toolchain(library), rig.prefix.join(library)).unwrap();
    }
    let set_mode = |folder: &Path, mode| fs::set_permissions(folder, Permissions::from_mode(mode)).unwrap();
    set_mode(&rig.home.join(""), 0o755);
    set_mode(&rig.prefix.join("lib"), 0o555);
    let mut install = rig.urox("install");
    if rig.prefix.metadata().unwrap().uid() == 0 {
        install.uid(NOBODY);
    }
    rig.assert_refuses(&mut install, &["lib is read-only", "nothing was changed", "urox run"]);
    set_mode(&rig.prefix.join("lib"), 0o755);
}

/// Installations of format 1 exist, so this test stays as it is when the format moves on.
#[test]
fn an_installation_of_format_1_is_upgraded_and_undone() {
    for is_upgraded in [false, true] {
        let rig = Rig::new();
        let before = Snapshot::of(&rig.prefix);
        install_as_the_first_release_did(&rig);
        if is_upgraded {
            rig.urox("install").quiet_output();
            assert!(
                FORMAT_1_FILES
                    .iter()
                    .all(|file| fs::read(rig.prefix.join("lib/urox-install").join(file)).unwrap() != b"old")
            );
            assert!(rig.read(CUDA) == "first" && rig.read(CONF).matches("Urox").count() == 1);
        }
        rig.urox("uninstall").quiet_output();
        before.assert_matches(&rig.prefix);
    }
}

fn install_as_the_first_release_did(rig: &Rig) {
    let store = rig.prefix.join("lib/urox-install");
    fs::create_dir_all(store.join("saved/lib")).unwrap();
    for displaced in [CUDA, CONF] {
        fs::rename(rig.prefix.join(displaced), store.join("saved").join(displaced)).unwrap();
    }
    let allowlist =
        "SYCL_DEVICE_ALLOWLIST=BackendName:opencl,DeviceVendorId:0x10de,DriverVersion:{{(Urox)?.*}}|BackendName:cuda";
    write(&store.join(CONF), &format!("# Intel's\n{allowlist}\n"));
    write(&store.join("record.json"), FORMAT_1_RECORD);
    write(&store.join("etc/conda/env_vars.d/urox.json"), "{\"UR_LOADER_PRELOAD_FILTER\": \"0\"}\n");
    FORMAT_1_FILES.iter().for_each(|file| write(&store.join(file), "old"));
    for (path, target) in FORMAT_1_LINKS {
        fs::create_dir_all(rig.prefix.join(path).parent().unwrap()).unwrap();
        symlink(target, rig.prefix.join(path)).unwrap();
    }
}

const FORMAT_1_FILES: [&str; 9] = [
    "bin/urox",
    "lib/libur_loader.so.0",
    "lib/liburox.so",
    "lib/libur_adapter_cuda.so.0",
    "lib/libur_adapter_hip.so.0",
    "lib/libur_adapter_level_zero.so.0",
    "lib/libur_adapter_opencl.so.0",
    "lib/urox-gpu/libur_adapter_cuda.so.0",
    "lib/urox-gpu/libur_adapter_hip.so.0",
];
const FORMAT_1_RECORD: &str = concat!(
    r#"{"format":1,"links":["bin/urox","lib/libur_adapter_cuda.so.0","lib/libur_adapter_hip.so.0","lib/sycl.conf","#,
    r#""etc/conda/env_vars.d/urox.json"],"folders":["bin","etc","etc/conda","etc/conda/env_vars.d"]}"#,
);
const FORMAT_1_LINKS: [(&str, &str); 5] = [
    ("bin/urox", "../lib/urox-install/bin/urox"),
    ("lib/libur_adapter_cuda.so.0", "urox-install/lib/libur_adapter_cuda.so.0"),
    ("lib/libur_adapter_hip.so.0", "urox-install/lib/libur_adapter_hip.so.0"),
    ("lib/sycl.conf", "urox-install/lib/sycl.conf"),
    ("etc/conda/env_vars.d/urox.json", "../../../lib/urox-install/etc/conda/env_vars.d/urox.json"),
];

#[test]
fn it_writes_format_1_and_touches_no_record_that_it_cannot_read() {
    let rig = Rig::new();
    rig.urox("install").quiet_output();
    assert_eq!(rig.read(RECORD).trim_end(), FORMAT_1_RECORD);
    for (path, target) in FORMAT_1_LINKS {
        assert_eq!(fs::read_link(rig.prefix.join(path)).unwrap(), Path::new(target));
    }
    for (record, expected) in [
        (r#"{"format":2}"#, "a later version of Urox"),
        (r#"{"format":1,"li"#, "is damaged"),
        (r#"{"format":1,"links":[],"folders":["../urox"]}"#, "is damaged"),
    ] {
        rig.replace(RECORD, record);
        ["install", "uninstall"].iter().for_each(|verb| rig.assert_refuses(&mut rig.urox(verb), &[expected]));
    }
    fs::remove_file(rig.prefix.join(RECORD)).unwrap();
    rig.urox("uninstall").quiet_output();
    assert_eq!([rig.read(CUDA), rig.read(CONF)], ["another vendor's", STOCK_CONF]);
}
