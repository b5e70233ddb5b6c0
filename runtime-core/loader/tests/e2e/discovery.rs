//! Which adapter files are loaded, and what becomes of bad ones.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::stub::*;
use crate::support::*;

const VERBOSE: (&str, &str) = ("UR_LOG_LOADER", "level:info");

#[test]
fn a_sycl_program_runs_on_intels_adapter_and_on_ours() {
    for folder in [toolchain("lib"), dist("lib")] {
        let mut program = under_urox(&[], one_kernel());
        program.env("UR_ADAPTERS_FORCE_LOAD", folder.join("libur_adapter_opencl.so.0"));
        assert_eq!(program.quiet_output(), "42\n");
        let traced = program.env("SYCL_UR_TRACE", "2").succeeded().err;
        assert_mentions(
            &traced,
            &["urox: ---> urEnqueueKernelLaunch(hQueue = 0x", "<--- urEventWait: UR_RESULT_SUCCESS"],
        );
    }
}

#[test]
fn the_search_path_comes_before_the_loaders_folder() {
    let (empty, folder) = (scratch(), scratch());
    stub_adapter(folder.path(), "cuda", &[]);
    let (empty, folder) = (empty.path().display(), folder.path().display());
    for list in [format!("{empty},{folder}"), format!("{empty}:{folder}"), format!("/nowhere, \"{folder}\"\r")] {
        assert_eq!(list_devices().env("UR_ADAPTERS_SEARCH_PATH", list).quiet_output(), STUB_DEVICES);
    }
}

#[test]
fn the_current_folder_is_not_searched() {
    let folder = scratch();
    stub_adapter(folder.path(), "native_cpu", &[]);
    let mut program = list_devices();
    program.current_dir(&folder).env("LD_LIBRARY_PATH", format!(":{}:", dist("lib").display()));
    assert_eq!(program.env("UR_ADAPTERS_SEARCH_PATH", ",").quiet_output(), "");
    assert_eq!(program.env("UR_ADAPTERS_SEARCH_PATH", ".").quiet_output(), STUB_DEVICES);
}

#[test]
fn forcing_loads_those_files_once_and_nothing_else() {
    let folder = scratch();
    let file = folder.path().join("any name");
    fs::rename(stub_adapter(folder.path(), "hip", &[]), &file).unwrap();
    let mut program = list_devices();
    program.env("UR_ADAPTERS_FORCE_LOAD", format!("{0},/nowhere.so,{0}", file.display()));
    let ran = program.succeeded();
    assert_eq!(ran.out, STUB_DEVICES);
    assert_mentions(&ran.err, &["cannot use /nowhere.so: No such file"]);
    assert_eq!(program.env("UROX_LOG", "OFF").quiet_output(), STUB_DEVICES);
    assert_eq!(program.envs([VERBOSE]).succeeded().err.matches("loaded").count(), 1);
}

#[test]
fn a_bad_file_is_named_and_costs_no_other_adapter() {
    let whole = fs::read(toolchain("lib/libur_adapter_opencl.so.0")).unwrap();
    let stub =
        |macros: &'static [&'static str]| move |file: &Path| drop(stub_adapter(file.parent().unwrap(), "cuda", macros));
    type Damage<'a> = &'a dyn Fn(&Path);
    let cases: [(Damage, &str); 11] = [
        (&|file| fs::write(file, "").unwrap(), "not a 64-bit shared library"),
        (&|file| fs::write(file, &whole[..whole.len() / 8]).unwrap(), "cut short"),
        (&|file| fs::create_dir(file).unwrap(), "not a regular file"),
        (&|file| symlink("gone", file).unwrap(), "No such file"),
        (&|file| symlink(toolchain("lib/libz.so.1"), file).unwrap(), "it is not an adapter"),
        (&|file| symlink(dist("lib/libur_loader.so.0"), file).unwrap(), "it is a loader"),
        (&stub(&["FAIL_GETTER"]), "UR_RESULT_ERROR_UNSUPPORTED_VERSION"),
        (&stub(&["SHIFT=-1"]), "built for a different release"),
        (&stub(&["SHIFT=18"]), "built for a different release"),
        (&stub(&["EXTRA_GETTER=urGetGlobalProcAddrTable"]), "2025.2 or older"),
        (&stub(&["EXTRA_GETTER=urGetGraphExpProcAddrTable"]), "2026.0 or newer"),
    ];
    for (damage, reason) in cases {
        let folder = scratch();
        let file = folder.path().join("libur_adapter_cuda.so.0");
        damage(&file);
        stub_adapter(folder.path(), "hip", &[]);
        let mut program = list_devices();
        assert_eq!(program.env("UR_ADAPTERS_SEARCH_PATH", folder.path()).quiet_output(), STUB_DEVICES, "{reason}");
        let next_in_line = format!("loaded {}", dist("lib/libur_adapter_cuda.so.0").canonicalize().unwrap().display());
        let log = program.envs([VERBOSE]).succeeded().err;
        assert_mentions(&log, &[&format!("cannot use {}", file.display()), reason, &next_in_line]);
    }
}

#[test]
fn a_backend_that_cannot_match_is_not_loaded() {
    let loaded = |selector: &str, prefilter: &str| {
        let mut program = list_devices();
        program.env("ONEAPI_DEVICE_SELECTOR", selector).env("UR_LOADER_PRELOAD_FILTER", prefilter).envs([VERBOSE]);
        let log = program.succeeded().err;
        let names = log.lines().filter_map(|line| Some(line.strip_prefix("urox: ")?.split_once(": loaded /")?.0));
        names.collect::<Vec<_>>().join(" ")
    };
    assert_eq!(loaded("opencl:0,cpu", ""), "opencl");
    assert_eq!(loaded("opencl:gpu", ""), "cuda opencl");
    assert_eq!(loaded("*:cpu", ""), "level_zero opencl");
    assert_eq!(loaded("!cuda:1;!hip:gpu", ""), "cuda level_zero opencl");
    assert_eq!(loaded("opencl:cpu", "0"), "cuda hip level_zero opencl");
}

#[test]
fn intels_level_zero_adapter_stays_unless_the_user_asks() {
    let makers = |setting: &str| {
        let mut listing = under_urox(&[level_zero_loader()], toolchain("bin/sycl-ls"));
        use_level_zero_driver(&mut listing).env("UROX_LEVEL_ZERO", setting).arg("--verbose");
        let ran = listing.succeeded();
        assert_eq!(ran.out.matches("[level_zero:gpu]").count(), 1, "{ran:#?}");
        let files = ran.err.lines().filter_map(|line| line.strip_prefix("urox: level_zero: loaded "));
        let is_ours = |file: &str| Path::new(file).starts_with(dist("lib").canonicalize().unwrap());
        files.map(|file| if is_ours(file) { "urox" } else { "intel" }).collect::<Vec<_>>()
    };
    assert_eq!(makers(""), ["intel"]);
    assert_eq!(makers("intel"), ["intel"]);
    assert_eq!(makers(" Urox"), ["urox"]);

    let without_intels = |setting| list_devices().env("UROX_LEVEL_ZERO", setting).envs([VERBOSE]).succeeded().err;
    assert!(without_intels("auto").contains("level_zero: loaded"));
    assert!(!without_intels("intel").contains("level_zero: loaded"));
    assert_mentions(&without_intels("ours"), &["should be auto, urox or intel"]);
}

#[test]
fn with_no_adapter_at_all_sycl_sees_no_platform_and_no_error() {
    let mut listing = under_urox(&[], toolchain("bin/sycl-ls"));
    let ran = listing.env("UR_ADAPTERS_FORCE_LOAD", "/nowhere.so").env("UROX_LOG", "off").succeeded();
    assert_eq!((ran.out + &ran.err).trim(), "No platforms found - run with '--verbose' to get more details.");
}
