//! Loaders and drivers that are absent, old or failing.

use std::fs;

use tempfile::TempDir;

use crate::rig::{self, DEVICE, Outcome, Run};

/// A copy of the real loader that does not export `functions`.
fn loader_without(functions: &[&str]) -> TempDir {
    let mut bytes = fs::read(rig::toolchain("envs/level-zero/lib/libze_loader.so.1")).unwrap();
    for function in functions {
        // The first match is in the dynamic string table.
        let name = format!("\0{function}\0");
        let start = bytes.windows(name.len()).position(|window| window == name.as_bytes()).unwrap();
        bytes[start + 1] = b'_';
    }
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("libze_loader.so.1"), bytes).unwrap();
    folder
}

fn through(loader: &TempDir, run: Run) -> Run {
    run.libraries(&[loader.path().into(), rig::toolchain("envs/level-zero/lib")])
}

/// Checks that the backend is silently absent, and gives what `sycl-ls --verbose` and `urox doctor` then say.
#[track_caller]
fn absence(prepare: impl Fn(Run) -> Run) -> [Outcome; 2] {
    let both = |run| prepare(run).env("ONEAPI_DEVICE_SELECTOR", "level_zero:*;opencl:*");
    let listing = both(Run::case("list")).outcome();
    assert!(listing.succeeded && !listing.stdout.contains(DEVICE), "{}", listing.stdout);
    assert!(listing.stdout.lines().count() > 1, "the OpenCL CPU is gone too");
    assert_eq!(listing.stderr, "");
    let verbose = both(Run::urox(rig::toolchain("bin/sycl-ls")).arg("--verbose"));
    let doctor = both(Run::stock(rig::dist("bin/urox")).arg("doctor").env("UROX_LEVEL_ZERO", "urox"));
    [verbose.outcome(), doctor.outcome()]
}

#[test]
fn no_loader() {
    let folder = tempfile::tempdir().unwrap();
    // An empty file hides any loader that the system has.
    fs::write(folder.path().join("libze_loader.so.1"), "").unwrap();
    absence(|run| through(&folder, run)).iter().for_each(|it| it.says(&["libze_loader.so.1", "libze1"]));
}

#[test]
fn no_driver_and_no_device() {
    let reason = ["ZE_RESULT_ERROR_UNINITIALIZED", "libze-intel-gpu1"];
    absence(|run| run.env("ZE_ENABLE_ALT_DRIVERS", "/dev/null")).iter().for_each(|it| it.says(&reason));
    absence(|run| run.with("DEVICES", "0")).iter().for_each(|it| it.says(&reason));
}

#[test]
fn a_loader_without_a_required_function() {
    let loader = loader_without(&["zeCommandListCreateImmediate"]);
    absence(|run| through(&loader, run)).iter().for_each(|it| it.says(&["zeCommandListCreateImmediate"]));
}

#[test]
fn a_driver_that_fails_to_list_or_describe() {
    for function in ["zeDeviceGet", "zeDriverGetApiVersion", "zeDeviceGetComputeProperties"] {
        let outcomes = absence(|run| run.with("FAIL", format!("{function}=DEVICE_LOST")));
        outcomes.iter().for_each(|it| it.says(&[function, "ZE_RESULT_ERROR_DEVICE_LOST", "0x70000001"]));
    }
}

#[test]
fn one_failing_device_does_not_hide_the_other() {
    let two = |case| Run::case(case).with("DEVICES", "2").with("FAIL", "zeDeviceGetComputeProperties@1");
    assert_eq!(two("list").outcome().stdout, format!("{DEVICE} 1\nok\n"));
    two("in_order").passes();
}

const OPTIONAL: [&str; 17] = [
    "zeCommandListAppendLaunchCooperativeKernel",
    "zeCommandListAppendMemAdvise",
    "zeCommandListAppendMemoryCopyRegion",
    "zeCommandListAppendMemoryFill",
    "zeCommandListAppendMemoryPrefetch",
    "zeCommandListHostSynchronize",
    "zeContextMakeMemoryResident",
    "zeDeviceGetCacheProperties",
    "zeDeviceGetGlobalTimestamps",
    "zeDeviceGetRootDevice",
    "zeDeviceGetSubDevices",
    "zeDevicePciGetPropertiesExt",
    "zeEventQueryKernelTimestamp",
    "zeInitDrivers",
    "zeKernelSetGlobalOffsetExp",
    "zeModuleDynamicLink",
    "zeModuleGetProperties",
];

#[test]
fn optional_functions_may_be_missing_from_the_loader_or_the_driver() {
    let loader = loader_without(&OPTIONAL);
    let lacking: [&dyn Fn(&str) -> Run; 2] =
        [&|case| through(&loader, Run::case(case)), &|case| Run::case(case).with("HIDE", OPTIONAL.join(","))];
    for run in lacking {
        for case in ["in_order", "barrier", "chain", "fills", "rectangles_and_hints", "brief_queues"] {
            run(case).passes();
        }
        run("offsets").outcome().says(&["zeKernelSetGlobalOffsetExp", "UNSUPPORTED_FEATURE"]);
        assert!(!run("timestamps").outcome().succeeded);
    }
}

#[test]
fn a_missing_extension_costs_only_its_feature() {
    let hidden =
        "ZE_experimental_module_program, ZE_experimental_global_offset, ZE_experimental_relaxed_allocation_limits";
    let run = |case| Run::case(case).with("HIDE", hidden);
    run("in_order").passes();
    run("linked").outcome().says(&["ZE_experimental_module_program", "update"]);
    run("offsets").outcome().says(&["ZE_experimental_global_offset", "update"]);
    run("beyond_4_gib").outcome().says(&["max_mem_alloc_size"]);
}

#[test]
fn queues_keep_order_on_a_driver_without_in_order_lists() {
    for case in ["in_order", "chain", "fills", "timestamps"] {
        Run::case(case).with("API_MINOR", "3").passes();
    }
    Run::case("in_order").with("API_MINOR", "6").passes();
}

#[test]
fn a_failing_call_gives_its_precise_code_and_leaks_nothing() {
    let failures = [
        ("zeContextCreate", "OUT_OF_HOST_MEMORY", "", "OUT_OF_HOST_MEMORY"),
        ("zeCommandListCreateImmediate", "DEVICE_REQUIRES_RESET", "", "DEVICE_REQUIRES_RESET"),
        ("zeKernelSetArgumentValue", "INVALID_KERNEL_ARGUMENT_SIZE", "@9", "INVALID_KERNEL_ARGUMENT_SIZE"),
        ("zeKernelSetGroupSize", "INVALID_KERNEL_HANDLE", "@9", "INVALID_KERNEL"),
        ("zeEventPoolCreate", "OUT_OF_HOST_MEMORY", "", "OUT_OF_HOST_MEMORY"),
        ("zeEventCreate", "OUT_OF_HOST_MEMORY", "@1", "OUT_OF_HOST_MEMORY"),
        ("zeCommandListAppendLaunchKernel", "DEVICE_LOST", "@9", "DEVICE_LOST"),
        ("zeCommandListHostSynchronize", "DEVICE_LOST", "@1", "DEVICE_LOST"),
    ];
    for (function, result, call, code) in failures {
        let run = Run::case("in_order").with("FAIL", format!("{function}={result}{call}"));
        let (outcome, _) = run.outcome_without_leaks();
        assert!(outcome.stdout.contains(&format!("UR_RESULT_ERROR_{code}")), "{function}: {}", outcome.stdout);
        outcome.says(&[&format!("{function} gave ZE_RESULT_ERROR_{result} (0x7")]);
    }
}

#[test]
fn a_kernel_that_cannot_be_made_is_named() {
    // Leaks are not counted: the context is still referenced at exit after this failure.
    let outcome = Run::case("in_order").with("FAIL", "zeKernelCreate=INVALID_MODULE_UNLINKED").outcome();
    outcome.says(&["count_to", "ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED", "UR_RESULT_ERROR_PROGRAM_UNLINKED"]);
}

#[test]
fn a_failed_build_is_told_in_the_exception() {
    let (outcome, _) =
        Run::case("in_order").with("FAIL", "zeModuleCreate=DEPENDENCY_UNAVAILABLE").outcome_without_leaks();
    assert!(outcome.stdout.contains("ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE") && outcome.stdout.contains("libigc"));
}
