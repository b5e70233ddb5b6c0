//! Programs on a healthy driver.

use crate::rig::{self, CASES, Run};

macro_rules! plain_cases {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            Run::case(stringify!($name)).passes();
        }
    )*};
}
plain_cases! {
    in_order barrier chain fills rectangles_and_hints specialization linked offsets native_handles
    native_command_queue
}

#[test]
fn intels_loader_can_load_the_adapter() {
    Run::adapter(&*CASES).arg("chain").passes();
}

#[test]
fn events_are_reused() {
    // Of 20,000 events, the program holds 100 at a time on each of two queues.
    let peaks = Run::case("stream").passes();
    assert!(peaks["event"] <= 400, "{peaks:?}");
}

#[test]
fn lists_are_reused() {
    assert!(Run::case("brief_queues").passes()["command list"] <= 2);
}

#[test]
fn memory_beyond_4_gib() {
    let (outcome, _) = Run::case("beyond_4_gib").outcome_without_leaks();
    assert_eq!(outcome.stdout, "ok\n");
    outcome.says(&["ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY"]);
}

#[test]
fn a_binary_gets_memory_beyond_4_gib_only_if_it_was_built_for_that() {
    // libsycl's cache carries the driver's binary from one run to the next.
    let run = |cache: &tempfile::TempDir, mebibytes| {
        let run = Run::case("half_the_memory").with("MEMORY_MIB", mebibytes);
        run.env("SYCL_CACHE_PERSISTENT", "1").env("SYCL_CACHE_DIR", cache.path())
    };
    let [narrow, wide] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    run(&narrow, "2048").passes();
    run(&narrow, "9000").outcome().says(&["32-bit offsets", "-ze-opt-greater-than-4GB-buffer-required"]);
    run(&wide, "9000").passes();
    run(&wide, "9000").passes();
}

#[test]
fn timestamps_survive_counters_that_wrap() {
    // Both counters wrap early on. With 24 bits, kernel timestamps wrap again every 0.9 s.
    for bits in ["24", "32"] {
        Run::case("timestamps").with("TIMESTAMP_BITS", bits).passes();
    }
}

#[test]
fn a_command_may_run_or_wait_for_longer_than_the_counters_period() {
    Run::case("long_commands").with("TIMESTAMP_BITS", "25").passes();
}

#[test]
fn frees_hints_and_waits_hold_up_no_independent_command() {
    Run::case("independent_work").passes();
}

#[test]
fn copies_may_use_the_copy_engines_where_the_driver_takes_that_hint() {
    let offloading = |minor| Run::case("in_order").with("API_MINOR", minor).passes().get("offloading list").copied();
    assert_eq!([offloading("13").unwrap_or(0), offloading("14").unwrap_or(0)], [0, 1]);
}

#[test]
fn sub_devices() {
    Run::case("sub_devices").with("SUB_DEVICES", "2").passes();
}

#[test]
fn memory_moves_between_devices_with_and_without_peer_access() {
    for peers in ["1", "0"] {
        Run::case("two_devices").with("DEVICES", "2").with("PEERS", peers).passes();
    }
}

#[test]
fn objects_may_outlive_main() {
    let outcome = Run::case("outlive_main").outcome();
    assert_eq!((&*outcome.stdout, &*outcome.stderr), ("ok\n", ""));
}

#[test]
fn a_launch_allocates_nothing_but_its_profile() {
    let module = concat!(env!("CARGO_MANIFEST_DIR"), "/../../conformance/kernels/built/small.spv");
    let include = format!("-I{}", rig::toolchain("include").display());
    let program = rig::build("launch_allocations", &[&include, "-l:libur_loader.so.0"]);
    // The validation layer allocates, and so does the driver unless it is idle.
    let run = Run::adapter(program).arg(module).arg("triple").with("IDLE", "1").env("ZE_ENABLE_VALIDATION_LAYER", "0");
    assert_eq!(run.outcome().stdout, "set-up: some\nlaunches: 0\nlaunches: 0\nlaunches: 1\n");
}
