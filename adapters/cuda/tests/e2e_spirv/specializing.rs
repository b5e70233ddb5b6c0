//! Compiling in the background: a hot kernel's forms, and the kernels that a program is about to need.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::LazyLock;

use tempfile::TempDir;

use super::{WHOLE, icpx, machine, urox};

static HOT: LazyLock<PathBuf> = LazyLock::new(|| icpx(Some("hot.cpp"), &["-fsycl"], "hot"));

const ASSUMED: &str = "2 groups of 32; integers 2000, 7; of 2 pointers, 2 aligned and 2 with no alias";
const IN_BACKGROUND: &str = "Compiled in the background";

/// What `hot.cpp` and `--stats` print, once it has ended well.
fn stats(home: &TempDir, variables: &[(&str, &str)], mode: &str, milliseconds: u32) -> String {
    let arguments = ["run", "--stats", HOT.to_str().unwrap(), mode, &milliseconds.to_string()];
    let wrapper = ["timeout", "120", "sh", "-c", r#""$@"; echo status $?"#, "sh"];
    let printed = urox(home, variables, &wrapper, &arguments);
    assert!(printed.starts_with("done\nstatus 0\n"), "{printed}");
    printed
}

/// The count in a row of the table of machine code.
fn modules(stats: &str, row: &str) -> usize {
    let row = stats.lines().find(|line| line.trim_end().ends_with(row));
    row.map_or(0, |row| row.split_whitespace().next().unwrap().parse().unwrap())
}

/// Runs ever longer until `is_done`, since a busy machine starves the compiler's thread.
fn patiently(run: impl Fn(u32) -> String, is_done: impl Fn(&str) -> bool) -> String {
    let mut printed = String::new();
    assert!(
        [1000, 4000, 16_000, 60_000].into_iter().any(|time| (printed = run(time), is_done(&printed)).1),
        "{printed}"
    );
    printed
}

#[test]
fn a_hot_kernel_is_specialized_unasked_and_the_next_run_compiles_nothing() {
    let home = machine(WHOLE);
    let is_decided = |it: &str| it.contains(ASSUMED) && (it.contains(" kept ") || it.contains(" dropped "));
    let first = patiently(|time| stats(&home, &[], "steady", time), is_decided);
    let next = stats(&home, &[], "steady", 0);
    assert_eq!(modules(&next, "Compiled") + modules(&next, IN_BACKGROUND), 0, "{next}");
    // The interpreter's times decide nothing that a test could know beforehand.
    assert_eq!(next.contains(ASSUMED), first.contains(" kept "), "{first}{next}");
}

#[test]
fn the_next_run_compiles_what_one_has_left_even_before_it_launches() {
    let cut_short_then_idle_then_launch = |time| {
        let home = machine(WHOLE);
        stats(&home, &[("UROX_SPECIALIZE", "off")], "steady", 0);
        let endless = home.path().join("ptxas");
        fs::write(&endless, format!("#!/bin/sh\nexec /bin/sleep {} >/dev/null 2>&1\n", 30 + time / 1000)).unwrap();
        fs::set_permissions(&endless, Permissions::from_mode(0o755)).unwrap();
        let cut_short = stats(&home, &[("UROX_FAKE_PTXAS", endless.to_str().unwrap())], "steady", time);
        assert!(!cut_short.contains(ASSUMED), "{cut_short}");
        stats(&home, &[], "idle", time) + &stats(&home, &[], "steady", 0)
    };
    let idle_run_has_compiled = |it: &str| modules(it.split("done").nth(1).unwrap(), IN_BACKGROUND) > 0;
    patiently(cut_short_then_idle_then_launch, |it| idle_run_has_compiled(it) && it.contains(ASSUMED));
}

#[test]
fn one_setting_turns_it_off() {
    let variables = [("UROX_SPECIALIZE", " Off"), ("UROX_CACHE_MIB", "0")];
    let printed = stats(&machine(WHOLE), &variables, "steady", 1000);
    assert!(modules(&printed, IN_BACKGROUND) == 0 && !printed.contains("Specialized"), "{printed}");
}

#[test]
fn an_argument_that_never_repeats_is_left_free() {
    let home = machine(WHOLE);
    let printed = patiently(|time| stats(&home, &[], "creeping", time), |it| it.contains("integers ?, 8;"));
    // Two forms each for its first launch and for the rest, and the three other kernels that DPC++ has put in its module.
    assert!(modules(&printed, IN_BACKGROUND) <= 7, "{printed}");
}

/// The other kernel ends only when the program has done its launches, and a load would wait for it.
#[test]
fn no_form_is_loaded_beside_other_work() {
    let variables = [("UROX_FAKE_STALLS", "1"), ("UROX_CACHE_MIB", "0")];
    let has_compiled = |it: &str| modules(it, IN_BACKGROUND) >= 2;
    let printed = patiently(|time| stats(&machine(WHOLE), &variables, "beside", time), has_compiled);
    assert!(!printed.contains(ASSUMED), "{printed}");
}

#[test]
fn an_exit_in_the_middle_of_a_compilation_is_clean() {
    for (mode, milliseconds) in ["steady", "exit_from_thread"].into_iter().cycle().zip((0..150).step_by(5)) {
        stats(&machine(WHOLE), &[], mode, milliseconds);
    }
}

#[test]
fn a_small_modules_other_kernels_are_compiled_ahead() {
    let home = machine(WHOLE);
    let has_cores = std::thread::available_parallelism().unwrap().get() > 1;
    let variables = [("UROX_SPECIALIZE", "off")];
    let printed = stats(&home, &variables, "steady", 3000);
    assert_eq!(modules(&printed, IN_BACKGROUND) > 0, has_cores, "{printed}");
    assert_eq!(modules(&stats(&home, &variables, "beside", 0), "Compiled"), usize::from(!has_cores));
}
