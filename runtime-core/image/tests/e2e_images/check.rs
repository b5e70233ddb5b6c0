//! `urox check`, for named devices and for those present.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::programs::*;
use crate::stage::{Printed, Run, command, saved, scratch, toolchain, urox};

fn check(device: &str, file: &Path) -> Printed {
    urox("check").args(["--device", device]).arg(file).run()
}

#[test]
fn spir64_alone_on_nvidia_and_amd() {
    check("sm_90", SPIR64.path()).exits(1).says(&["code for spir64", "is sm_90", &format!("{NVIDIA_FLAGS}sm_90`")]);
    check("gfx1034", SPIR64.path()).exits(1).says(&["code for spir64", "is gfx1034", &format!("{AMD_FLAGS}gfx1034`")]);
    check("opencl:cpu", SPIR64.path()).exits(0).says(&["opencl:cpu can run"]);
}

#[test]
fn newer_nvidia_code_on_older_gpus() {
    check("sm_60", SM_80.path()).exits(1).says(&["code for sm_80", "is sm_60", &format!("{NVIDIA_FLAGS}sm_60`")]);
    check("8.6", SM_90.path()).exits(0).says(&["can probably run", "retargeted to sm_86"]);
    check(" 'SM_90a' ", SM_100.path()).exits(0).says(&["PTX for sm_100", "retargeted to sm_90"]);
    check("sm_86", SM_90_CLUSTERS.path()).exits(1).says(&[
        "%clusterid.x",
        "needs sm_90 or higher",
        "--cuda-gpu-arch=sm_86",
    ]);
    check("sm_90:cuda12.2", SM_80.path()).exits(1).says(&["only up to 8.2", "Update the NVIDIA driver"]);
}

#[test]
fn one_of_several_targets_fits() {
    check("gfx1034", GFX1031.path()).exits(1).says(&[
        "code for gfx1031",
        "is gfx1034",
        &format!("{AMD_FLAGS}gfx1034`"),
    ]);
    for program in &BOTH_AMD {
        check("gfx1031,gfx1034", program.path()).exits(0).says(&["object for gfx1031 runs", "object for gfx1034 runs"]);
        check("gfx1031,gfx90a", program.path()).exits(1).says(&["gfx1031 can run", "gfx90a cannot run"]);
    }
    for program in &BOTH_NVIDIA {
        check("sm_86,sm_90", program.path()).exits(0).says(&["cubin for sm_80 runs", "cubin for sm_90 runs"]);
    }
}

#[test]
fn spir64_on_an_opencl_gpu_without_spirv() {
    check("opencl:gpu:no-spirv", SPIR64.path()).exits(1).says(&["takes no SPIR-V", "nvptx64-nvidia-cuda"]);
    urox("check")
        .arg(SPIR64.path())
        .on("no-spirv")
        .run()
        .exits(1)
        .says(&["Posed GPU is an OpenCL GPU whose driver takes no SPIR-V"]);
}

#[test]
fn the_devices_present_are_the_default() {
    urox("check").arg(SM_80.path()).on("sm_60").run().exits(1).says(&["cuda:0 cannot run", "Posed GPU is sm_60"]);
    urox("check").arg(GFX1031.path()).on("gfx1031").run().exits(0).says(&["hip:0 can run"]);
    urox("check").args(["-d", "CUDA:0"]).arg(SM_80.path()).on("sm_80").run().exits(0).says(&["runs on Posed GPU"]);
    urox("check").args(["-d", "cuda:1"]).arg(SM_80.path()).on("sm_80").run().exits(2).says(&["no device cuda:1"]);
    urox("check").arg(SM_80.path()).env("ONEAPI_DEVICE_SELECTOR", "hip:*").run().exits(2).says(&["--device sm_80"]);
}

#[test]
fn an_nvidia_gpu_needs_to_run_it_on_one_of_its_two_platforms() {
    let present = |program: &Program, device| {
        let mut urox = urox("check");
        urox.arg(program.path()).on(device).env_remove("UROX_SPIRV").env("CUDA_HOME", toolchain(""));
        urox.env("ONEAPI_DEVICE_SELECTOR", "cuda:*;opencl:gpu").run()
    };
    present(&SPIR64, "sm_90")
        .exits(0)
        .says(&["cuda:0 (SPIR-V) can run", "translates the SPIR-V for Posed GPU", "`urox run`"])
        .never_says("cannot run");
    present(&SM_90, "sm_90").exits(0).says(&["cuda:0 can run"]).never_says("cannot run");
    present(&SM_90, "sm_60").exits(1).says(&["cuda:0 cannot run", "--cuda-gpu-arch=sm_60"]);
    check("sm_90", SPIR64.path()).exits(1).says(&["run it unchanged under `urox run`"]);
    check("gfx90a", SPIR64.path()).exits(1).never_says("urox run");
}

#[test]
fn kernels_that_cannot_be_translated_are_named() {
    let compiled = |name: &str, text: &str| {
        let mut clang = command(toolchain("bin/compiler/clang"));
        clang.current_dir(scratch("")).args([
            "--target=spir64",
            "-O2",
            "-c",
            "-emit-llvm",
            "-o",
            &format!("{name}.bc"),
        ]);
        clang.arg(saved(&format!("{name}.cl"), text)).run().exits(0);
        command(toolchain("bin/compiler/llvm-spirv")).arg(scratch(&format!("{name}.bc"))).run().exits(0);
        scratch(&format!("{name}.spv"))
    };
    let image = "kernel void paint(write_only image2d_t i) { write_imagef(i, (int2)0, (float4)1); }";
    check("opencl:gpu:sm_90", &compiled("paint", image)).exits(1).says(&[
        "Kernel paint",
        "cannot translate",
        "nvptx64-nvidia-cuda",
    ]);
    let mixed = compiled("mixed", &format!("{image} kernel void plain(global int *p) {{ *p = 1; }}"));
    check("opencl:gpu:sm_90", &mixed).exits(0).says(&["can probably run", "Kernel paint", "1 of its 2 kernels"]);
}

#[test]
fn unknown_truncated_and_unreadable_files() {
    check("sm_80", &saved("notes.txt", "hello")).exits(2).says(&["notes.txt is in no known format", "\"hello\""]);
    check("sm_80", &saved("empty", "")).exits(2).says(&["it is empty"]);
    check("sm_80", &scratch("absent")).exits(2).says(&["cannot read", "No such file"]);
    check("sm_80", &scratch("")).exits(2).says(&["not a regular file"]);
    check("sm_8o", SM_80.path()).exits(2).says(&["\"sm_8o\" names no device architecture"]);
    for whole in [SM_80.image(), GFX1031.image(), SPIR64.image(), fs::read(SM_80.path()).unwrap()] {
        check("sm_80", &saved("cut", &whole[..whole.len() - 12])).exits(2).says(&["cut is damaged", "truncated"]);
    }
}

#[test]
fn bare_images_are_checked_like_programs() {
    check("sm_80", &saved("bare.fatbin", SM_80.image())).exits(0).says(&["sm_80 (cubin, PTX 8.7)"]);
    check("gfx1034", &saved("bare.hipfb", GFX1031.image())).exits(1).says(&["code for gfx1031"]);
}

#[test]
fn json_holds_the_table_and_the_verdicts() {
    let file = saved("a \"quoted\" name", fs::read(BOTH_NVIDIA[0].path()).unwrap());
    let printed =
        urox("check").args(["--json", "-d", "sm_86", "-d", "sm_60"]).arg(&file).run().exits(1).with_silent_stderr();
    let report: Value = serde_json::from_str(&printed.out).unwrap();
    assert_eq!((&report["file"], &report["runs"]), (&json!(file), &json!(false)));
    let verdicts = |devices: &Value| json!([devices[0]["verdict"], devices[1]["verdict"]]);
    assert_eq!(verdicts(&report["devices"]), json!(["yes", "no"]));
    assert_eq!(report["devices"][1]["compiler_flags"], format!("{NVIDIA_FLAGS}sm_60"));
    let rows = report["images"].as_array().unwrap();
    let row = |holds: &str| verdicts(&rows.iter().find(|row| row["holds"] == holds).unwrap()["devices"]);
    assert_eq!(row("sm_80 (cubin, PTX 8.7)"), json!(["yes", "no"]));
    assert_eq!(row("sm_90 (cubin, PTX 8.7)"), json!(["likely", "no"]));
}

#[test]
fn colour_is_for_terminals_only() {
    check("sm_60", SM_80.path()).never_says("\x1b[");
    urox("check")
        .args(["-d", "sm_60"])
        .arg(SM_80.path())
        .env("CLICOLOR_FORCE", "1")
        .run()
        .says(&["\x1b[31mcannot run"]);
}
