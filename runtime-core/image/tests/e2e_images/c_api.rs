//! The image and matrix queries, and what a failed build leaves behind.

use std::io::Write;
use std::path::PathBuf;
use std::sync::LazyLock;

use crate::programs::*;
use crate::stage::{Printed, Run, command, dist, scratch, source};

const BUILD_FAILURE: &str = "build: 41\n";
const INVALID_BINARY: &str = "build: 7\n";

/// The program exits 0 only if the queries, reading the log and the releases all succeed.
fn build(image: &[u8], triple: &str, device: &str) -> Printed {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
        let mut cc = command("cc");
        cc.arg(source("build_image.c")).arg("-I").arg(dist("include")).arg(dist("lib/libur_loader.so.0"));
        cc.args(["-Xlinker", "--disable-new-dtags", "-Xlinker", "-rpath", "-Xlinker"]).arg(dist("lib"));
        cc.arg("-o").arg(scratch("build_image")).run().exits(0);
        scratch("build_image")
    });
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(image).unwrap();
    command(&*PROGRAM).arg(file.path()).arg(triple).on(device).run().exits(0).with_silent_stderr()
}

/// The query says no, the build fails, and both give every phrase.
#[track_caller]
fn assert_refused(printed: Printed, phrases: &[&str]) {
    let printed = printed.says(&["verdict: no", INVALID_BINARY]);
    for part in printed.out.split("\nlog: ") {
        assert!(phrases.iter().all(|phrase| part.contains(phrase)), "not all of {phrases:?} in:\n{part}");
    }
}

#[test]
fn spir64_on_nvidia_and_amd() {
    for (device, flags) in [("sm_90", NVIDIA_FLAGS), ("gfx1034", AMD_FLAGS)] {
        assert_refused(
            build(&SPIR64.image(), "spir64", device).says(&["select: 7"]),
            &["code for spir64", &format!("{flags}{device}`")],
        );
    }
}

#[test]
fn newer_nvidia_code() {
    assert_refused(
        build(&SM_80.image(), "nvptx64", "sm_60"),
        &["code for sm_80", "Posed GPU is sm_60", "--cuda-gpu-arch=sm_60"],
    );
    let clusters = build(&SM_90_CLUSTERS.image(), "nvptx64", "sm_86").says(&["verdict: no", BUILD_FAILURE]);
    assert_eq!(clusters.out.matches("%clusterid.x; }` (line").count(), 2, "{}", clusters.out);
    build(&SM_90.image(), "nvptx64", "sm_86").says(&["verdict: driver decides", "retargeted to sm_86", "build: 0"]);
    build(&SM_80.image(), "nvptx64", "sm_86").says(&["verdict: yes", "build: 0"]);
}

#[test]
fn a_neighbouring_amd_processor() {
    assert_refused(
        build(&GFX1031.image(), "amdgcn", "gfx1034"),
        &["code for gfx1031", "Posed GPU is gfx1034", "--offload-arch=gfx1034"],
    );
    build(&GFX1031.image(), "amdgcn", "gfx1031").says(&["verdict: yes", "build: 0"]);
}

#[test]
fn spir64_on_an_opencl_gpu_without_spirv() {
    assert_refused(build(&SPIR64.image(), "spir64", "no-spirv").says(&["select: 7"]), &["takes no SPIR-V"]);
}

#[test]
fn unknown_and_truncated_bytes() {
    for (program, triple, device) in [(&SM_80, "nvptx64", "sm_80"), (&GFX1031, "amdgcn", "gfx1031")] {
        assert_refused(build(b"not device code", triple, device), &["no known format", "\"not devi\""]);
        let image = program.image();
        assert_refused(build(&image[..image.len() - 12], triple, device), &["damaged", "truncated"]);
    }
}

#[test]
fn matrix_combinations_on_known_old_and_unknown_hardware() {
    for (device, count) in [("sm_90", 23), ("sm_120", 23), ("gfx90a", 7), ("sm_60", 0), ("sm_150", 0), ("gfx1034", 0)] {
        build(b"?", "spir64", device).says(&[&format!("combinations: {count}\n")]);
    }
}
