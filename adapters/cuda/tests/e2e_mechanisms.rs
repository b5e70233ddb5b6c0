//! Runs each case of `mechanisms.cpp` on the fake driver. They need two cores, and take turns with them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex};
use std::{env, fs};

fn path(variable: &str, rest: &str) -> PathBuf {
    Path::new(&env::var_os(variable).expect("run this through `cargo xtask test`")).join(rest)
}

fn compile(source: &str, output: &str, flags: &[&str]) -> PathBuf {
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join(output);
    let mut compiler = Command::new(path("UROX_TOOLCHAIN", "bin/x86_64-conda-linux-gnu-g++"));
    compiler.args(["-std=c++20", "-O1", "-pthread", "-Wl,--allow-shlib-undefined,--no-as-needed", "-ldl"]);
    compiler.args(flags).arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(source)).arg("-o").arg(&program);
    compiler.arg("-I").arg(path("UROX_DIST", "include")).arg(path("UROX_DIST", "lib/libur_loader.so.0"));
    assert!(compiler.arg(path("UROX_TEST_DRIVERS", "cuda/libcuda.so.1")).status().unwrap().success());
    program
}

fn build(variant: &str) -> PathBuf {
    compile("mechanisms.cpp", &format!("mechanisms-{variant}"), &[&format!("-D{variant}")])
}

static PLAIN: LazyLock<PathBuf> = LazyLock::new(|| build("PLAIN"));

#[track_caller]
fn run(program: &Path, case: &str, settings: &[(&str, &str)]) -> String {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock().unwrap();
    let libraries = env::join_paths([path("UROX_DIST", "lib"), path("UROX_TEST_DRIVERS", "cuda")]).unwrap();
    let mut command = Command::new("timeout");
    command.arg("200").arg(program).arg(case).env("LD_LIBRARY_PATH", libraries);
    command.env("UR_ADAPTERS_FORCE_LOAD", path("UROX_DIST", "lib/libur_adapter_cuda.so.0"));
    // Any kernel is slow enough here to be timed and specialized, which would upset counts of calls.
    command.env("UROX_SPECIALIZE", "off");
    let usual = [("UROX_FAKE_LAUNCH_NS", "3500"), ("UROX_SPIRV", "off"), ("UROX_CACHE_MIB", "0")];
    let output = command.envs(usual).envs(settings.iter().copied()).output().unwrap();
    drop(turn);
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success() && text.ends_with("ok\n"), "{text}{}", String::from_utf8_lossy(&output.stderr));
    text
}

macro_rules! cases {
    ($($test:ident: $case:literal $(with $($name:literal = $value:literal)&+)?,)*) => {$(
        #[test]
        fn $test() {
            run(&PLAIN, $case, &[$($(($name, $value)),+)?]);
        }
    )*};
}

cases! {
    sparse_launches_are_direct: "sparseLaunchesAreDirect",
    a_repeated_launch_gets_a_graph_until_it_is_forgotten: "aRepeatedLaunchGetsAGraphUntilItIsForgotten"
        with "UROX_FAKE_DO_NOTHING" = "1",
    an_old_driver_gets_no_graph_for_one_launch: "aRepeatedLaunchGetsNoGraph" with "UROX_FAKE_DRIVER_VERSION" = "12040",
    a_borrowed_function_gets_no_graph: "aBorrowedFunctionGetsNoGraph",
    rows_whose_pitch_is_refused_are_copied_one_by_one: "rowsWhosePitchIsRefusedAreCopiedOneByOne",
    bursts_become_graphs_and_leave_nothing_behind: "burstsBecomeGraphsAndLeaveNothingBehind",
    small_copies_and_fills_join_the_batch: "smallCopiesAndFillsJoinTheBatch",
    a_refused_graph_falls_back_to_launches: "aRefusedGraphFallsBackToLaunches",
    a_deferred_failure_reaches_the_next_wait: "aDeferredFailureReachesTheNextWait",
    an_exposed_stream_gets_each_command_at_once: "anExposedStreamGetsEachCommandAtOnce",
    one_core_gets_no_helper: "oneCoreGetsNoHelper",
    a_launch_does_not_allocate: "aLaunchDoesNotAllocate"
        with "UROX_SPECIALIZE" = "on" & "UROX_FAKE_DO_NOTHING" = "1" & "UROX_FAKE_LAUNCH_NS" = "0" & "UROX_BATCH" = "0",
    only_the_gpu_in_use_gets_a_context: "onlyTheGpuInUseGetsAContext" with "UROX_FAKE_DEVICES" = "sm_90,sm_90",
    another_gpus_memory_is_not_filled_by_a_kernel: "anotherGpusMemoryIsNotFilledByAKernel"
        with "UROX_FAKE_DEVICES" = "sm_90,sm_90",
    the_pool_is_reused_capped_and_given_back: "thePoolIsReusedCappedAndGivenBack" with "UROX_FAKE_DEVICES" = "sm_90/1GiB",
    large_copies_are_staged_in_little_memory: "largeCopiesAreStagedInLittleMemory",
    a_command_buffer_is_one_graph_and_needs_no_event: "aCommandBufferIsOneGraphAndNeedsNoEvent",
    a_command_buffer_leaves_a_refused_copy_to_the_queue: "aCopyThatAGraphRefusesRunsBetweenTwo",
    times_stay_fine_in_an_old_process: "timesStayFineInAnOldProcess",
}

// `independence.hpp` has these.
cases! {
    a_first_fill_does_not_wait_for_another_kernel: "aFirstFillWaitsForNothing" with "UROX_FAKE_STALLS" = "1",
    reads_need_no_multiprocessor: "readsNeedNoMultiprocessor" with "UROX_FAKE_STALLS" = "1",
    a_profiled_launch_does_not_wait_for_the_clock: "aProfiledLaunchWaitsForNothing" with "UROX_FAKE_STALLS" = "1",
    the_clock_is_renewed_by_reads_and_not_by_launches: "theClockIsRenewedByReadsAndNotByLaunches",
    no_graph_is_made_beside_a_kernel: "aBurstWaitsForNothing" with "UROX_FAKE_STALLS" = "1",
    a_barrier_waits_only_for_its_list: "aBarrierWaitsOnlyForItsList",
    independent_kernels_do_not_queue_behind_a_long_one: "independentKernelsWaitForNothing",
    an_upload_behind_a_kernel_returns_at_once: "anUploadBehindAKernelReturns",
    nothing_is_pinned_beside_a_kernel: "nothingIsPinnedBesideAKernel",
    another_librarys_capture_survives: "anotherLibrarysCaptureSurvives" with "UROX_SPECIALIZE" = "on",
    host_memory_is_written_in_order: "hostMemoryIsWrittenInOrder",
    a_new_queue_gets_graphs_when_others_have_taken_all: "aNewQueueStillGetsGraphs" with "UROX_FAKE_DO_NOTHING" = "1",
    an_exit_from_a_signal_handler_ends_the_process: "anExitFromAHandlerEnds",
    printed_lines_are_flushed_in_a_burst: "printedLinesAreFlushed",
    a_native_command_keeps_the_batching: "aNativeCommandKeepsTheBatching",
    a_new_stream_gets_the_pools_memory: "aNewStreamGetsThePoolsMemory",
    a_large_pinned_upload_is_no_kernel: "aLargePinnedUploadIsNoKernel",
    a_worker_on_its_callers_core_stays_away: "aWorkerOnItsCallersCoreStaysAway",
}

// `reuse.hpp` has these.
cases! {
    new_sizes_are_carved_out_of_freed_ones_with_no_wait: "newSizesAreCarvedOutOfFreedOnes",
    carving_joins_no_queues: "carvingJoinsNoQueues",
    the_drivers_pool_is_trimmed_in_a_process_that_never_waits: "theDriversPoolIsTrimmedWithNoWait",
    a_peer_reaches_carved_blocks: "aPeerReachesCarvedBlocks" with "UROX_FAKE_DEVICES" = "sm_90,sm_90",
    shared_memory_is_not_reused_after_a_kernel: "sharedMemoryIsNotReusedAfterAKernel",
}

// `gaps.hpp` has these.
cases! {
    a_lone_wait_watches_a_word_and_leaves_nothing_behind: "aLoneWaitWatchesAWord",
    a_fault_reaches_a_wait_that_watches_a_word: "aFaultReachesASignalledWait",
    a_wait_that_watches_a_word_outlasts_a_long_kernel: "aSignalledWaitOutlastsALongKernel",
    a_program_that_prints_waits_through_the_driver: "aProgramThatPrintsWaitsThroughTheDriver",
    a_refused_signal_leaves_waits_to_the_driver: "aRefusedSignalLeavesWaitsToTheDriver",
    a_wait_after_a_query_calls_no_driver_unless_kernels_print: "aWaitAfterAQueryCallsNoDriver",
    a_burst_of_large_brief_kernels_starts_early: "aBurstOfLargeBriefKernelsStartsEarly",
    only_kernels_that_wait_start_early: "onlyKernelsThatWaitStartEarly",
    an_older_gpu_starts_no_kernel_early: "noKernelStartsEarly" with "UROX_FAKE_DEVICES" = "sm_89",
    an_older_driver_starts_no_kernel_early: "noKernelStartsEarly" with "UROX_FAKE_DRIVER_VERSION" = "12020",
    a_command_buffer_starts_kernels_early_unless_it_is_updatable: "aFixedCommandBufferStartsKernelsEarly",
    a_kernel_that_starts_early_keeps_no_other_out: "anEarlyKernelKeepsNoOtherOut" with "UROX_FAKE_STALLS" = "1",
    a_hot_cubin_gets_a_copy_that_starts_early: "aHotCubinGetsACopyThatStartsEarly" with "UROX_SPECIALIZE" = "on",
    a_command_buffer_takes_up_such_a_copy: "aCommandBufferTakesUpACopy" with "UROX_SPECIALIZE" = "on",
    no_copy_is_loaded_beside_a_kernel: "noCopyIsLoadedBesideAKernel"
        with "UROX_SPECIALIZE" = "on" & "UROX_FAKE_STALLS" = "1",
    a_kernel_with_state_gets_no_copy: "aKernelWithStateGetsNoCopy" with "UROX_SPECIALIZE" = "on",
}

// `forms.hpp` has these.
cases! {
    a_short_kernel_is_left_alone: "aShortKernelIsLeftAlone"
        with "UROX_SPECIALIZE" = "on" & "UROX_FAKE_DO_NOTHING" = "1" & "UROX_FAKE_LAUNCH_NS" = "0" & "UROX_BATCH" = "0",
    a_kernel_that_is_refused_is_left_alone: "aKernelThatIsRefusedIsLeftAlone"
        with "UROX_SPECIALIZE" = "on" & "UROX_BATCH" = "0",
    no_launch_is_timed_on_an_exposed_stream: "noLaunchIsTimedOnAnExposedStream" with "UROX_SPECIALIZE" = "on",
}

#[test]
fn a_hot_cubin_gets_a_form_that_its_next_load_starts_with() {
    let folder = tempfile::tempdir().unwrap();
    let cache = ("UROX_CACHE_DIR", folder.path().to_str().unwrap());
    run(
        &PLAIN,
        "aHotCubinGetsAFormThatItsNextLoadStartsWith",
        &[cache, ("UROX_CACHE_MIB", "10"), ("UROX_SPECIALIZE", "on")],
    );
}

#[test]
fn a_static_constructor_can_launch_bursts() {
    let library = library("constructs.so", "CONSTRUCTS");
    let library = ("NATIVE_LIBRARY", library.to_str().unwrap());
    run(&PLAIN, "aStaticConstructorCanLaunch", &[library]);
    // Here the driver has set the worker up already, so it takes commands.
    run(&PLAIN, "aStaticConstructorCanLaunch", &[library, ("BURSTS_FIRST", "1")]);
}

#[test]
fn a_device_wait_that_only_a_script_names_covers_every_launch() {
    run_beside_library("aLibrarysDeviceWaitCoversEveryLaunch", "interpreter.so", "INTERPRETS");
}

#[test]
fn a_native_device_wait_covers_every_launch() {
    run(&build("MIXED"), "aNativeDeviceWaitCoversEveryLaunch", &[]);
}

fn library(name: &str, variant: &str) -> PathBuf {
    compile("native_library.cpp", name, &["-shared", "-fPIC", "-s", &format!("-D{variant}")])
}

fn run_beside_library(case: &str, name: &str, variant: &str) {
    let library = library(name, variant);
    run(&PLAIN, case, &[("NATIVE_LIBRARY", library.to_str().unwrap()), ("SCRIPT", "cuCtxSynchronize")]);
}

#[test]
fn a_device_wait_in_a_library_without_sycl_covers_every_launch() {
    run_beside_library("aLibrarysDeviceWaitCoversEveryLaunch", "libcuda_kernels.so", "IMPORTS");
}

#[test]
fn a_device_wait_that_is_looked_up_by_name_covers_every_launch() {
    run_beside_library("aLibrarysDeviceWaitCoversEveryLaunch", "libcublas_wrapper.so", "LOOKS_UP");
}

#[test]
fn a_library_that_is_loaded_later_ends_the_batching() {
    run_beside_library("aLibraryThatIsLoadedLaterEndsTheBatching", "plugin.so", "IMPORTS");
}

#[test]
fn cublas_keeps_the_batching() {
    run_beside_library("aLibraryThatOnlyWaitsForItselfKeepsTheBatching", "libcublas.so.12", "LOOKS_UP");
}

#[test]
fn compiled_code_is_cached_and_a_damaged_entry_is_a_miss() {
    let folder = tempfile::tempdir().unwrap();
    let settings = [("UROX_CACHE_DIR", folder.path().to_str().unwrap()), ("UROX_CACHE_MIB", "10")];
    let compiles = || run(&PLAIN, "printCompilations", &settings).contains("compiled some");
    assert_eq!([compiles(), compiles()], [true, false]);
    for entry in fs::read_dir(folder.path()).unwrap() {
        fs::write(entry.unwrap().path(), [0; 100]).unwrap();
    }
    assert_eq!([compiles(), compiles()], [true, false]);
}
