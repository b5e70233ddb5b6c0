//! What the user of a SYCL program reads, under `urox run`.

use std::collections::BTreeSet;

use urox_image::{MatrixCombination, Target};

use crate::programs::*;
use crate::stage::{Printed, Run, scratch, toolchain, urox};

fn run(program: &Program, device: &str) -> Printed {
    urox("run").arg(program.path()).on(device).run()
}

#[test]
fn spir64_alone_is_explained_in_the_words_of_check() {
    for (device, flags) in [("sm_90", NVIDIA_FLAGS), ("gfx1034", AMD_FLAGS)] {
        let printed = run(&SPIR64, device).exits(1).says(&[
            "code for spir64",
            &format!("Posed GPU is {device}"),
            &format!("{flags}{device}`"),
        ]);
        let checked = urox("check").arg(SPIR64.path()).on(device).run().out;
        printed.says(&[checked.split_once("\n\n").unwrap().1.split_once('\n').unwrap().1]);
    }
}

/// The flags that are advised are followed by `programs`.
#[test]
fn the_setting_that_is_advised_makes_it_run() {
    let advice = run(&SPIR64, "sm_90").exits(1).err;
    let (name, rest) = advice.split_once(", set ").and_then(|(_, rest)| rest.split_once('=')).expect(&advice);
    let mut again = urox("run");
    again.arg(SPIR64.path()).on("sm_90").env(name, rest.split('.').next().unwrap()).env("CUDA_HOME", toolchain(""));
    again.run().exits(0).says(&["answer: 1\n"]).with_silent_stderr();
}

#[test]
fn after_warming_the_cache_a_run_compiles_nothing() {
    let on_gpu = |subcommand, words: &[&str]| {
        let mut urox = urox(subcommand);
        urox.args(words).arg(SPIR64.path()).on("sm_90").env_remove("UROX_SPIRV").env("CUDA_HOME", toolchain(""));
        urox.env("UROX_CACHE_DIR", scratch("warmed")).env("UROX_LOG", "debug").run().exits(0)
    };
    on_gpu("cache", &["warm"]).says(&["compiling SPIR-V", "Compiled  1\n"]).never_says("Failed");
    on_gpu("run", &[]).says(&["answer: 1\n"]).never_says("compiling SPIR-V");
}

#[test]
fn sm_80_on_sm_60_throws_the_whole_diagnosis() {
    let printed = run(&SM_80, "sm_60").exits(1);
    let exception = Printed { err: String::new(), ..printed };
    exception.says(&["exception:", "code for sm_80", "Posed GPU is sm_60", &format!("{NVIDIA_FLAGS}sm_60`")]);
}

#[test]
fn newer_ptx_is_retargeted_and_runs() {
    run(&SM_90, "sm_86").exits(0).says(&["compatible: true", "answer: 900"]).with_silent_stderr();
    run(&SM_100, "sm_90").exits(0).says(&["compatible: true", "answer: 1000"]).with_silent_stderr();
}

#[test]
fn an_instruction_that_needs_newer_hardware_is_named() {
    let (quote, log) = ("%clusterid.x; }` (line ", "Feature '%clusterid' requires");
    run(&SM_90_CLUSTERS, "sm_86").exits(1).says(&[quote, "needs sm_90 or higher", "--cuda-gpu-arch=sm_86", log]);
}

#[test]
fn an_old_driver_is_named() {
    let mut urox = urox("run");
    urox.arg(SM_80.path()).on("sm_90").env("UROX_FAKE_DRIVER_VERSION", "12020");
    urox.run().exits(1).says(&["exception:", "only up to 8.2", "CUDA 12.8 or newer"]);
}

#[test]
fn the_closest_nvidia_build_runs_in_either_order() {
    for program in &BOTH_NVIDIA {
        for (device, answer) in [("sm_80", 800), ("sm_86", 800), ("sm_90", 900), ("sm_120", 900)] {
            for mode in ["launch", "bundle"] {
                let printed = urox("run").arg(program.path()).arg(mode).on(device).run();
                printed.exits(0).says(&[&format!("answer: {answer}\n")]).with_silent_stderr();
            }
        }
    }
}

#[test]
fn gfx1031_on_gfx1034_throws_once() {
    let printed = run(&GFX1031, "gfx1034").exits(1).never_says("backend failed");
    assert_eq!(printed.out.matches("exception:").count(), 1);
    Printed { err: String::new(), ..printed }.says(&[
        "code for gfx1031",
        "Posed GPU is gfx1034",
        &format!("{AMD_FLAGS}gfx1034`"),
    ]);
}

#[test]
fn the_fitting_amd_build_loads_in_either_order() {
    for program in &BOTH_AMD {
        for (device, mode) in
            [("gfx1031", "launch"), ("gfx1034", "launch"), ("gfx1031", "bundle"), ("gfx1034", "bundle")]
        {
            // The test driver loads AMD machine code, but cannot run it.
            let mut urox = urox("run");
            urox.arg(program.path()).arg(mode).on(device).env("UROX_FAKE_DO_NOTHING", "1").env("UROX_FAKE_LOG", "1");
            urox.run().exits(0).says(&["answer:", &format!("loaded a code object for {device}")]);
        }
    }
}

#[test]
fn spir64_on_an_opencl_gpu_without_spirv_fails_at_selection() {
    run(&SPIR64, "no-spirv")
        .exits(1)
        .never_says("INVALID_OPERATION")
        .says(&["Posed GPU is an OpenCL GPU whose driver takes no SPIR-V"]);
}

fn libsycl_combinations(device: &str, architecture: &str) -> BTreeSet<String> {
    let printed = urox("run").arg(SPIR64.path()).arg("matrix").on(device).run().exits(0).with_silent_stderr();
    let printed = printed.says(&[&format!("architecture: {architecture}")]);
    printed.out.lines().filter(|line| line.starts_with("matrix")).map(str::to_owned).collect()
}

fn assert_lists_agree(device: &str, target: &str) {
    let line = |MatrixCombination { max_m, max_n, max_k, m, n, k, a, b, c, d }| {
        format!("matrix {max_m} {max_n} {max_k} {m} {n} {k} {a} {b} {c} {d}")
    };
    let ours = target.parse::<Target>().unwrap().matrix_combinations().into_iter().map(line);
    assert_eq!(libsycl_combinations(device, "known"), ours.collect(), "{target}");
}

#[test]
fn libsycl_lists_our_matrix_combinations_on_nvidia_and_amd() {
    for device in ["sm_60", "sm_70", "sm_75", "sm_86", "sm_90", "gfx90a:sramecc+:xnack-", "gfx1034"] {
        assert_lists_agree(device, device);
    }
    assert_eq!(libsycl_combinations("sm_150", "unknown"), BTreeSet::new());
}

#[test]
fn libsycl_lists_our_matrix_combinations_on_intel() {
    let gpus = [
        ("0x030f0007", "pvc"),
        ("0x030dc008", "acm_g10"),
        ("0x05004004", "bmg_g21"),
        ("0x03128004", "arl_h"),
        ("0x03000000", "tgllp"),
    ];
    for (ip, name) in gpus {
        assert_lists_agree(ip, name);
    }
}
