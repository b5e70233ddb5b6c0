//! `urox check`, for named devices and for those present.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::{Value, json};
use urox_image::{Target, Verdict};

use crate::programs::*;
use crate::stage::{Printed, Run, command, saved, scratch, toolchain, urox};

fn check(device: &str, file: &Path) -> Printed {
    urox("check").args(["--device", device]).arg(file).run()
}

#[test]
fn spir64_alone_on_nvidia_and_amd() {
    check("sm_90, H100", SPIR64.path()).exits(0).says(&[
        "sm_90 can probably run",
        "H100 can probably run",
        "--compile",
    ]);
    check("MI300X", SPIR64.path()).exits(1).says(&["is gfx942"]).never_says("UROX_SPIRV");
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
fn an_nvidia_gpu_gets_the_verdict_of_the_platform_that_a_run_would_use() {
    let with = |subcommand, program: &Program, device, settings: &[(&str, &Path)]| {
        let mut urox = urox(subcommand);
        urox.arg(program.path()).on(device).env_remove("UROX_SPIRV").env("CUDA_HOME", toolchain(""));
        urox.envs(settings.iter().copied()).run()
    };
    let off = [("UROX_SPIRV", Path::new("off"))];
    for (program, device, settings, status, words) in [
        (&SPIR64, "sm_90", &[][..], 0, "translates the SPIR-V for Posed GPU"),
        (&SPIR64, "sm_90", &off, 1, "code for spir64"),
        (&SM_90, "sm_90", &[], 0, "cuda:0 can run"),
        (&SM_90, "sm_60", &[], 1, "--cuda-gpu-arch=sm_60"),
    ] {
        let checked = with("check", program, device, settings).exits(status).says(&[words]);
        assert_eq!(checked.out.matches("\ncuda:0 ").count(), 1, "{}", checked.out);
        with("run", program, device, settings).exits(status);
    }
}

#[test]
fn only_compiling_settles_spirv() {
    let compile = |toolkit: &Path| {
        urox("check").args(["--compile", "-d", "RTX 4090"]).arg(SPIR64.path()).env("CUDA_HOME", toolkit).run()
    };
    compile(&toolchain("")).exits(0).says(&["RTX 4090 can run"]).with_silent_stderr();

    let fussy = scratch("fussy");
    fs::create_dir_all(fussy.join("bin")).unwrap();
    symlink(toolchain("nvvm"), fussy.join("nvvm")).unwrap();
    let source = saved("fussy.c", "#include <stdio.h>\nint main() { return fputs(\"line 3; error : No\", stderr); }");
    command("cc").arg(source).arg("-o").arg(fussy.join("bin/ptxas")).run().exits(0);
    compile(&fussy).exits(1).says(&["cannot run", "ptxas refuses the translated kernel: No."]);
}

#[test]
fn files_folders_and_python_environments_can_be_named_together() {
    let packages = scratch("venv/lib/site-packages");
    [&packages, &scratch("venv/bin")].iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
    saved("venv/pyvenv.cfg", "");
    saved("venv/bin/python", "");
    fs::copy(SPIR64.path(), packages.join("portable.so")).unwrap();
    fs::copy(GFX1031.path(), packages.join("amd.so")).unwrap();
    for venv in ["venv", "venv/bin/python"] {
        let words = ["H100 can probably run", "portable.so", "only if it can do without amd.so"];
        check("H100", &scratch(venv)).exits(0).says(&words).never_says("pyvenv");
    }
    check("H100", &scratch("venv/bin")).exits(1).says(&["No executable or shared library in it"]);
    saved("venv/lib/cut.so", &fs::read(SPIR64.path()).unwrap()[..20_000]);
    check("H100", &scratch("venv")).exits(2).says(&["cut.so is damaged"]);
    let both = urox("check").args(["-d", "A100"]).args([SM_80.path(), GFX1031.path()]).run();
    both.exits(1).says(&["A100 can run", "A100 cannot run"]);
}

#[test]
fn a_library_that_is_known_to_decline_the_gpu_is_a_no() {
    let library = saved("libdnnl.so.3", fs::read(SPIR64.path()).unwrap());
    check("H100,cpu", &library).exits(1).says(&["H100 cannot run", "turns down every GPU", "cpu can run"]);
    let library = saved("libmkl_sycl_blas.so.6", fs::read(SPIR64.path()).unwrap());
    check("H100", &library).exits(0).says(&["oneMKL 2026 turns down most work"]);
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
    let image = "kernel void paint(write_only image2d_array_t i) { write_imagef(i, (int4)0, (float4)1); }";
    check("sm_90", &compiled("paint", image)).exits(1).says(&["cannot translate"]).never_says("nvptx64");
    let mixed = compiled("mixed", &format!("{image} kernel void plain(global int *p) {{ *p = 1; }}"));
    let words = ["can probably run", "1 of the library's 2 kernels", "    1: Urox cannot translate", "\n      paint\n"];
    check("opencl:gpu:sm_90", &mixed).exits(0).says(&words);

    // This is what `urDeviceCheckImage` answers.
    let device = "opencl:gpu:sm_90".parse::<Target>().unwrap().into();
    let verdict = |name| urox_image::assess(&fs::read(scratch(name)).unwrap(), &device).verdict;
    assert_eq!(["paint.spv", "mixed.spv"].map(verdict), [Verdict::No, Verdict::Likely]);
}

#[test]
fn unknown_truncated_and_unreadable_files() {
    check("sm_80", &saved("notes.txt", "hello")).exits(2).says(&["notes.txt is in no known format", "\"hello\""]);
    check("sm_80", &saved("empty", "")).exits(2).says(&["it is empty"]);
    check("sm_80", &scratch("absent")).exits(2).says(&["cannot read", "No such file"]);
    check("sm_80", Path::new("/dev/null")).exits(2).says(&["not a regular file"]);
    check("sm_8o", SM_80.path()).exits(2).says(&["\"sm_8o\" names no device that Urox knows"]);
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
    let own = &report["images"][0];
    assert_eq!(json!([own["is_executable"], own["kernels"], own["devices"][0]["runnable"]]), json!([true, 1, 1]));
    assert_eq!(verdicts(&own["devices"]), json!(["yes", "no"]));
    assert_eq!(own["devices"][1]["obstacles"][0]["kernels"], json!(["Answer"]));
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
