//! `urox run`.

use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use crate::support::*;

/// The shell in the place of `urox`, and as its child while it writes a trace.
fn shells() -> [Command; 2] {
    [&["run", "sh", "-c"][..], &["run", "--trace", "/dev/null", "sh", "-c"]].map(|words| urox_with(&[], words))
}

/// So no signal can come twice, by way of a parent and through the process group.
#[test]
fn the_program_takes_the_place_of_urox() {
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("pid_with_libsycl");
    let source = "#include <stdio.h>\n#include <unistd.h>\nint main() { printf(\"%d\", getpid()); }";
    let libsycl = toolchain("lib/libsycl.so.8");
    cc(source, &program, &["-Wl,--no-as-needed,--allow-shlib-undefined".as_ref(), libsycl.as_os_str()]);
    let child = under_urox(&[], &program).stdout(Stdio::piped()).spawn().unwrap();
    assert_eq!(child.id().to_string().into_bytes(), child.wait_with_output().unwrap().stdout);
}

#[test]
fn arguments_arrive_untouched() {
    for mut shell in shells() {
        shell
            .args([r#"printf '[%s]' "$@""#, "sh", "", "a b", "--help", "--", "$HOME;*"])
            .arg(OsStr::from_bytes(b"\xff"));
        assert_eq!(shell.output().unwrap().stdout, b"[][a b][--help][--][$HOME;*][\xff]");
    }
    assert_eq!(urox_with(&[], &["run", "echo", "--json", "-x"]).quiet_output(), "--json -x\n");
}

#[test]
fn it_ends_as_the_program_ends() {
    for (script, code, signal) in [
        ("exit 0", Some(0), None),
        ("exit 42", Some(42), None),
        ("kill -TERM $$", None, Some(libc::SIGTERM)),
        ("kill -KILL $$", None, Some(libc::SIGKILL)),
        ("kill -PIPE $$", None, Some(libc::SIGPIPE)),
        ("ulimit -c 0; kill -SEGV $$", None, Some(libc::SIGSEGV)),
    ] {
        for mut shell in shells() {
            let ran = shell.arg(script).ran();
            assert_eq!((ran.status.code(), ran.status.signal()), (code, signal), "{script}");
            assert!(ran.err.lines().all(|line| line.contains("no kernel or copy finished")), "{ran:#?}");
        }
    }
}

/// Starts a script that waits on its input, and returns once it is running. It is ended after two minutes.
#[allow(unsafe_code)]
fn waiting(mut shell: Command, setup: &str) -> (Child, BufReader<ChildStdout>) {
    // SAFETY: both calls are async-signal-safe.
    unsafe {
        shell.pre_exec(|| {
            // A shell cannot trap a signal that it was started with ignored, as under `nohup`.
            libc::signal(libc::SIGHUP, libc::SIG_DFL);
            libc::alarm(120);
            Ok(())
        })
    };
    let script = format!("{setup}\necho ready; read line");
    let mut child = shell.arg(script).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap());
    output.read_line(&mut String::new()).unwrap();
    (child, output)
}

#[test]
fn signals_reach_the_program() {
    for signal in ["TERM", "HUP", "USR1", "TSTP"] {
        for shell in shells() {
            let (mut child, mut output) = waiting(shell, &format!("trap 'echo caught; exit 9' {signal}"));
            let _input = child.stdin.take();
            let send = |signal| Command::new("sh").arg("-c").arg(format!("kill -{signal} {}", child.id())).succeeded();
            send(signal);
            let mut line = String::new();
            output.read_line(&mut line).unwrap();
            assert_eq!(line, "caught\n");
            // `urox` itself stops at TSTP, a moment after passing it on.
            while child.try_wait().unwrap().is_none() {
                Command::new("sh").arg("-c").arg(format!("kill -CONT {}", child.id())).succeeded();
            }
            assert_eq!(child.wait().unwrap().code(), Some(9), "{signal}");
        }
    }
}

#[test]
fn killing_urox_leaves_no_program_behind() {
    for shell in shells() {
        let (mut child, mut output) = waiting(shell, "");
        let _input = child.stdin.take();
        child.kill().unwrap();
        child.wait().unwrap();
        // The pipe closes only when the program has gone, and its input is still open.
        assert_eq!(output.read_to_end(&mut Vec::new()).unwrap(), 0);
    }
}

#[test]
fn a_program_that_cannot_start_is_named() {
    for (program, status) in [("no-such-program", 127), ("/etc/passwd", 126), ("/", 126)] {
        let ran = under_urox(&[], program).ran();
        assert_eq!(ran.status.code(), Some(status));
        assert_mentions(&ran.err, &[&format!("urox: cannot run {program}: ")]);
    }
}

#[test]
fn a_malformed_selector_is_pointed_at_before_the_program_starts() {
    let ran = under_urox(&[], "echo").env("ONEAPI_DEVICE_SELECTOR", "opencl:cpu;nvidia:0").ran();
    assert_eq!((ran.status.code(), ran.out.as_str()), (Some(125), ""));
    assert_mentions(include_str!("../../../../docs/running.md"), &[&ran.err]);
}

fn copy_of_dist(parent: &Path, name: &str) -> PathBuf {
    let copy = parent.join(name);
    Command::new("cp").arg("-R").arg(dist(".")).arg(&copy).succeeded();
    copy
}

/// sycl-ls has an RPATH to Intel's loader, as has conda's libsycl, and here is started by a script.
#[test]
fn a_copied_installation_wins_over_an_rpath() {
    let folder = scratch();
    for name in ["plain", "with two spaces"] {
        let copy = copy_of_dist(folder.path(), name).canonicalize().unwrap();
        let mut urox = command(copy.join("bin/urox"));
        let ran = urox.args(["run", "sh", "-c", "cd / && \"$0\" --verbose"]).arg(toolchain("bin/sycl-ls")).succeeded();
        assert_mentions(&ran.err, &[&format!("opencl: loaded {}/lib/", copy.display())]);
        assert_mentions(&ran.out, &["[opencl:cpu]"]);
    }
    let ran = command(copy_of_dist(folder.path(), "a:b").join("bin/urox")).args(["run", "true"]).ran();
    assert_eq!(ran.status.code(), Some(125));
    assert_mentions(&ran.err, &["move Urox to another folder"]);
}

#[test]
fn the_users_own_settings_are_kept() {
    let mut shell = under_urox(&[], "sh");
    shell.args(["-c", "echo $LD_PRELOAD $OCL_ICD_VENDORS $SYCL_DEVICE_ALLOWLIST"]).env("LD_PRELOAD", "libm.so.6");
    let output = shell.env("OCL_ICD_VENDORS", "/mine").env("SYCL_DEVICE_ALLOWLIST", "DeviceType:cpu").quiet_output();
    assert!(output.starts_with("libm.so.6:") && output.ends_with(" /mine DeviceType:cpu\n"), "{output}");
}

/// The wheels register their CPU driver under a path that exists nowhere.
#[test]
fn an_interpreter_in_a_virtual_environment_gets_its_opencl_driver() {
    let prefix = scratch();
    let at = |path: &str| prefix.path().join(path);
    ["bin", "lib", "etc/OpenCL/vendors"].iter().for_each(|folder| fs::create_dir_all(at(folder)).unwrap());
    symlink("/bin/sh", at("bin/python")).unwrap();
    symlink(toolchain("lib/libsycl.so.8"), at("lib/libsycl.so.8")).unwrap();
    fs::write(at("lib/libintelocl.so"), "").unwrap();
    fs::write(at("etc/OpenCL/vendors/cpu.icd"), "/opt/anaconda1anaconda2anaconda3/lib/libintelocl.so").unwrap();
    let output = under_urox(&[], at("bin/python")).args(["-c", "printf %s \"$OCL_ICD_FILENAMES\""]).quiet_output();
    assert_eq!(Path::new(&output), at("lib/libintelocl.so"));
}

#[test]
fn sycl_conf_hides_no_device() {
    let mut listing = under_urox(&[], toolchain("bin/sycl-ls"));
    listing.env("OCL_ICD_VENDORS", toolchain("envs/pocl/etc/OpenCL/vendors")).env("HOME", env!("CARGO_TARGET_TMPDIR"));
    assert_mentions(&listing.quiet_output(), &["Portable Computing Language"]);
    let with_stock_file = listing.env("SYCL_CONFIG_FILE_NAME", toolchain("lib/sycl.conf")).succeeded().out;
    assert!(!with_stock_file.contains("Portable Computing Language"), "{with_stock_file}");
}

#[test]
fn a_libsycl_of_another_release_is_refused_with_the_reason() {
    let folder = scratch();
    let other = [folder.path().to_owned()];
    copy_with_symbol_renamed(&toolchain("lib/libsycl.so.8"), "urQueueFlush", folder.path());
    let ran = under_urox(&other, one_kernel()).ran();
    assert_eq!(ran.status.code(), Some(125));
    assert_mentions(&ran.err, &["libsycl.so.8 is not from oneAPI 2025.3", "urQueueFlusX", "pip install"]);
    assert_mentions(&under_urox(&other, "true").succeeded().err, &["is not from oneAPI 2025.3"]);
}

#[test]
fn a_failure_for_want_of_device_code_is_explained_and_no_other_is() {
    let cuda = [test_drivers("cuda")];
    let ran = under_urox(&cuda, one_kernel()).arg("gpu").env("UROX_FAKE_DEVICES", "sm_86").ran();
    assert_eq!(ran.status.signal(), Some(libc::SIGABRT));
    assert_mentions(
        &ran.err,
        &[
            "cannot run kernel main::{lambda()#1} of /",
            "spir64",
            "-fsycl-targets=nvptx64-nvidia-cuda",
            "--cuda-gpu-arch=sm_86",
        ],
    );

    // This one runs on the CPU, so the GPU that it has no code for is beside the point.
    let ran = under_urox(&cuda, one_kernel()).arg("fail").ran();
    assert_eq!((ran.status.code(), ran.out.as_str(), ran.err.as_str()), (Some(3), "42\n", ""));
}

#[test]
fn a_program_that_finds_no_device_is_sent_to_the_doctor() {
    let ran = under_urox(&[], one_kernel()).env("ONEAPI_DEVICE_SELECTOR", "*:fpga").ran();
    assert_mentions(&ran.err, &["No device of requested type", "`urox doctor /"]);
}

#[test]
fn a_spirv_program_lands_on_the_device_that_the_selector_names() {
    for (selector, device) in [("cuda:1", "Second"), ("!cuda:0", "Second"), ("!opencl:0", "First"), ("opencl:0", "")] {
        let mut program = under_urox(&[test_drivers("cuda")], one_kernel());
        program.env_remove("UROX_SPIRV").env("CUDA_HOME", toolchain("")).env("SYCL_UR_TRACE", "1");
        program.env("UROX_FAKE_DEVICES", "sm_80/1GiB/First GPU,sm_90/1GiB/Second GPU");
        let output = program.env("ONEAPI_DEVICE_SELECTOR", selector).succeeded().out;
        let (_, chosen) = output.split_once("Selected device").expect(&output);
        let gpu = ["First", "Second"].into_iter().find(|name| chosen.contains(&format!("{name} GPU")));
        assert_eq!((gpu.unwrap_or_default(), output.ends_with("42\n")), (device, true), "{selector}: {output}");
    }
}
