//! What the current folder and the cache's disk can and cannot do to a run.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::{WHOLE, library_path, machine, run, run_under, urox};

const PLANTED: &str = "a planted library is running";
const RAN: &str = "gpu on opencl\nmath gives 8\nlibnvvm is loaded\n";

/// A machine whose home, which is the current folder, has a library that announces itself under each of these names.
fn with_planted(names: &[&str]) -> TempDir {
    let home = machine(WHOLE);
    let source = format!("#include <stdio.h>\n__attribute__((constructor)) void run(void) {{ puts(\"{PLANTED}\"); }}");
    fs::write(home.path().join("planted.c"), source).unwrap();
    let mut cc = Command::new("cc");
    assert!(cc.args(["-shared", "-fPIC", "planted.c", "-o", "planted"]).current_dir(&home).status().unwrap().success());
    for file in names.iter().map(|name| home.path().join(name)) {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::copy(home.path().join("planted"), file).unwrap();
    }
    home
}

#[test]
fn no_driver_or_adapter_comes_from_the_current_folder_unless_it_is_named() {
    let drivers = ["libcuda.so.1", "libamdhip64.so.6", "libze_loader.so.1", "libOpenCL.so.1"];
    for name in drivers.into_iter().chain(["libur_adapter_native_cpu.so.0"]) {
        let home = with_planted(&[name, &format!("lib/{name}"), &format!("glibc-hwcaps/x86-64-v2/{name}")]);
        let devices = |first: &str| {
            // The HIP adapter looks for a driver only if it sees one that needs no AMD GPU.
            let path = format!("{first}:{}:{}/hip", library_path(), crate::setting("UROX_TEST_DRIVERS").display());
            urox(&home, &[("LD_LIBRARY_PATH", &path), ("UROX_LEVEL_ZERO", "urox")], &[], &["devices"])
        };
        for entry in [".", "lib"] {
            assert!(devices(entry).contains(PLANTED), "{name} is not loaded from {entry}, which was named");
        }
        for entries in ["", "/nowhere::/nor/here"] {
            let output = devices(entries);
            assert!(!output.contains(PLANTED) && output.contains("Fake GPU sm_90"), "{name}, {entries:?}: {output}");
        }
    }
}

#[test]
fn no_compiler_comes_from_the_current_folder() {
    let parts = ["nvvm/lib64/libnvvm.so.4", "nvvm/libdevice/libdevice.10.bc"];
    let files = ["", ".local/", "nvidia/cuda_nvcc/"].map(|root| parts.map(|part| format!("here/{root}{part}")));
    let mut files: Vec<_> = files.as_flattened().iter().map(String::as_str).collect();
    files.extend(["here/python3", "here/libnvidia-nvvm.so.4"]);
    let home = with_planted(&files);
    // The real toolkit is beside a Python, which is looked at after the variables below.
    fs::create_dir(home.path().join("bin")).unwrap();
    fs::write(home.path().join("bin/python3"), "").unwrap();
    let (path, libraries) = (format!(":{}/bin", home.path().display()), format!(":{}", library_path()));
    let names = ["CUDA_HOME", "CUDA_PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH"];
    let math = |named: Option<&str>| {
        let mut variables = vec![("PATH", &*path), ("LD_LIBRARY_PATH", &libraries), ("UROX_CACHE_MIB", "0")];
        variables.extend(names.map(|name| (name, if Some(name) == named { "." } else { "" })));
        run_under(&home, &variables, &["--chdir=here"], &["math"])
    };
    assert_eq!(math(None), RAN);
    names.into_iter().for_each(|name| assert_ne!(math(Some(name)), RAN, "{name}=. has no effect"));
}

#[test]
fn a_kernel_is_dumped_even_if_it_is_cached() {
    let home = machine(WHOLE);
    assert_eq!(run(&home, &[], &["math"]), RAN);
    assert_eq!(run(&home, &[("UROX_DUMP_DIR", "~/dump/here")], &["math"]), RAN);
    let files = fs::read_dir(home.path().join("dump/here")).unwrap().map(|entry| entry.unwrap().path());
    let dumps: Vec<_> = files.map(|file| (fs::read_to_string(&file).unwrap(), file)).collect();
    for (extension, sign) in [("ll", "define void @_Z"), ("ptx", ".entry _Z")] {
        assert!(dumps.iter().any(|(text, file)| file.extension().unwrap() == extension && text.contains(sign)));
    }
}

#[test]
fn the_default_cache_is_never_under_the_current_folder() {
    let home = machine(WHOLE);
    assert_eq!(run(&home, &[("XDG_CACHE_HOME", "here")], &["math"]), RAN);
    assert!(!home.path().join("here").exists() && home.path().join(".cache/urox").exists());
}

#[test]
fn a_cache_that_cannot_be_written_costs_only_time() {
    let home = machine(WHOLE);
    assert_eq!(run(&home, &[("UROX_CACHE_DIR", "/dev/null/cache")], &["math"]), RAN);
    assert_eq!(run_under(&home, &[], &["sh", "-c", "ulimit -f 0; exec \"$@\"", "sh"], &["math"]), RAN);
    assert_eq!(fs::read_dir(home.path().join(".cache/urox")).unwrap().count(), 0);
}

#[test]
fn a_full_or_read_only_disk_costs_only_time() {
    let home = machine(WHOLE);
    fs::create_dir(home.path().join(".cache")).unwrap();
    let mount = "mount -t tmpfs -o size=64k,mode=700 disk .cache";
    if !Command::new("unshare")
        .args(["-rm", "sh", "-c", mount])
        .current_dir(&home)
        .output()
        .is_ok_and(|it| it.status.success())
    {
        return crate::skip("this user cannot mount a disk in a namespace of its own");
    }
    let on_disk = |steps: &str| {
        let script = format!("{mount} && {steps}; find .cache -name '*.urox' | wc -l");
        run_under(&home, &[], &["unshare", "-rm", "sh", "-c", &script, "sh"], &["math"])
    };
    assert_eq!(on_disk("head -c 64k /dev/zero > .cache/filler && \"$@\""), format!("{RAN}0\n"));
    assert_eq!(on_disk("mount -o remount,ro .cache && \"$@\""), format!("{RAN}0\n"));
    // What was stored before is still used: the kernel, and Urox's own.
    let again = on_disk("\"$@\" && mount -o remount,ro .cache && \"$@\"");
    assert_eq!(again, format!("{RAN}gpu on opencl\nmath gives 8\n2\n"));
}
