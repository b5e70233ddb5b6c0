//! Compiling in the background: a hot kernel's forms, and the kernels that a program is about to need.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::LazyLock;

use tempfile::TempDir;

use super::{WHOLE, command, icpx, machine, urox};

static HOT: LazyLock<PathBuf> = LazyLock::new(|| icpx(Some("hot.cpp"), &["-fsycl"], "hot"));

const WRAPPER: &[&str] = &["timeout", "300", "sh", "-c", r#""$@"; echo status $?"#, "sh"];
const ENDED_WELL: &str = "done\nstatus 0\n";
const ASSUMED: &str = "2 groups of 32; integers 2000, 7; of 2 pointers, 2 aligned and 2 with no alias";
const COMPILING: &str = "compiling SPIR-V kernel=\"";
const HOT_KERNEL: &str = "_ZTS4Sums";
const IN_BACKGROUND: &str = "Compiled in the background";
/// The forms that a kind of launch gets, and the kernels that DPC++ has put in the hot one's module.
const RIVALS: usize = 2;
const OTHER_KERNELS: usize = 3;

/// What `hot.cpp` and `--stats` print, once it has ended well.
fn stats(home: &TempDir, variables: &[(&str, &str)], mode: &str, milliseconds: u32) -> String {
    let printed =
        urox(home, variables, WRAPPER, &["run", "--stats", HOT.to_str().unwrap(), mode, &milliseconds.to_string()]);
    assert!(printed.starts_with(ENDED_WELL), "{printed}");
    printed
}

/// Likewise, for a run that goes on until its log shows something. A busy machine starves the compiler, so no time would do.
fn stats_once(home: &TempDir, variables: &[(&str, &str)], mode: &str, has_happened: impl Fn(&str) -> bool) -> String {
    run_until(&HOT, home, variables, mode, has_happened).1
}

/// Gives the log too.
fn run_until(
    program: &Path,
    home: &TempDir,
    variables: &[(&str, &str)],
    mode: &str,
    has_happened: impl Fn(&str) -> bool,
) -> (String, String) {
    let mut urox = command(home, variables, WRAPPER, &["run", "--stats", program.to_str().unwrap(), mode]);
    urox.env("UROX_LOG", "debug").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (mut child, mut log, mut tables) = (urox.spawn().unwrap(), String::new(), String::new());
    for line in BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap) {
        if line.contains(" DEBUG ") { &mut log } else { &mut tables }.extend([&line, "\n"]);
        child.stdin.take_if(|_| has_happened(&log));
    }
    assert_eq!(String::from_utf8_lossy(&child.wait_with_output().unwrap().stdout), ENDED_WELL, "{log}{tables}");
    (log, tables)
}

/// Whether that many kernels whose names start so have been compiled, and no compiler is still at work.
fn has_compiled(name: &str, kernels: usize) -> impl Fn(&str) -> bool {
    move |log| {
        let count = |text: &str| log.matches(text).count();
        count(&format!("{COMPILING}{name}")) >= kernels && count("had machine code") >= count(COMPILING)
    }
}

fn has_decided(assumed: &str) -> impl Fn(&str) -> bool {
    move |log| log.lines().any(|line| line.contains(assumed) && line.contains("outcome=Some"))
}

/// The count in a row of the table of machine code.
fn modules(stats: &str, row: &str) -> usize {
    let row = stats.lines().find(|line| line.trim_end().ends_with(row));
    row.map_or(0, |row| row.split_whitespace().next().unwrap().parse().unwrap())
}

#[test]
fn a_hot_kernel_is_specialized_unasked_and_the_next_run_compiles_nothing() {
    let home = machine(WHOLE);
    let first = stats_once(&home, &[], "steady", has_decided(ASSUMED));
    assert!(first.contains(ASSUMED) && first.contains(" kept ") != first.contains(" dropped "), "{first}");
    let next = stats(&home, &[], "steady", 0);
    assert_eq!(modules(&next, "Compiled") + modules(&next, IN_BACKGROUND), 0, "{next}");
    // The interpreter's times decide nothing that a test could know beforehand.
    assert_eq!(next.contains(ASSUMED), first.contains(" kept "), "{first}{next}");
}

#[test]
fn the_next_run_compiles_what_one_has_left_even_before_it_launches() {
    // Only a form has a fixed group size. It is assembled for as long as the program lives.
    const ASSEMBLER: &str = r#"#!/bin/sh
for source; do :; done
grep -q Sums "$source" && grep -q reqntid "$source" && while kill -0 $PPID; do sleep 0.1; done
exit 0
"#;
    let home = machine(WHOLE);
    stats(&home, &[("UROX_SPECIALIZE", "off")], "steady", 0);
    let assembler = home.path().join("ptxas");
    fs::write(&assembler, ASSEMBLER).unwrap();
    fs::set_permissions(&assembler, Permissions::from_mode(0o755)).unwrap();

    let variables = [("UROX_FAKE_PTXAS", assembler.to_str().unwrap())];
    let cut_short = stats_once(&home, &variables, "steady", |log| log.contains(COMPILING));
    assert!(modules(&cut_short, IN_BACKGROUND) == 0 && !cut_short.contains(ASSUMED), "{cut_short}");
    let idle = stats_once(&home, &[], "idle", has_compiled(HOT_KERNEL, RIVALS));
    assert_eq!(modules(&idle, IN_BACKGROUND), RIVALS, "{idle}");
    let next = stats(&home, &[], "steady", 0);
    assert!(next.contains(ASSUMED), "{next}");
}

#[test]
fn only_dpctls_kernels_start_as_drafts_and_a_later_run_has_the_real_thing() {
    let dpctl = icpx(Some("hot.cpp"), &["-fsycl", "-DAS_DPCTL"], "hot-dpctl");
    let drafts = |log: &str| log.matches("is_draft=true").count();
    let has_cores = std::thread::available_parallelism().unwrap().get() > 1;
    // The generic kernel, as a draft too if a core is spare, and its forms.
    let is_over = || has_compiled("_ZTSN5dpctl4Sums", 1 + usize::from(has_cores) + RIVALS);
    let home = machine(WHOLE);
    assert_eq!(drafts(&run_until(&dpctl, &home, &[], "steady", is_over()).0), usize::from(has_cores));
    // With this setting no draft would do, so nothing is compiled only if the real thing is in the cache.
    let off = [("UROX_SPECIALIZE", "off")];
    assert_eq!(modules(&run_until(&dpctl, &home, &off, "steady", |_| true).1, "Compiled"), 0);

    let warmed = machine(WHOLE);
    let log = urox(&warmed, &[("UROX_LOG", "debug")], &[], &["cache", "warm", dpctl.to_str().unwrap()]);
    assert!(log.contains(COMPILING) && drafts(&log) == 0, "{log}");

    for (program, variables) in [(&*HOT, &[][..]), (&dpctl, &off), (&dpctl, &[("UROX_CACHE_MIB", "0")])] {
        let (log, _) = run_until(program, &machine(WHOLE), variables, "steady", |_| true);
        assert!(log.contains(COMPILING) && drafts(&log) == 0, "{variables:?} {log}");
    }
}

#[test]
fn one_setting_turns_it_off() {
    let variables = [("UROX_SPECIALIZE", " Off"), ("UROX_CACHE_MIB", "0")];
    let printed = stats(&machine(WHOLE), &variables, "steady", 1000);
    assert!(modules(&printed, IN_BACKGROUND) == 0 && !printed.contains("Specialized"), "{printed}");
}

#[test]
fn an_argument_that_never_repeats_is_left_free() {
    let printed = stats_once(&machine(WHOLE), &[], "creeping", has_decided("integers ?, 8;"));
    // Its first launch may be a kind of its own.
    assert!(modules(&printed, IN_BACKGROUND) <= 2 * RIVALS + OTHER_KERNELS, "{printed}");
}

#[test]
fn a_kind_that_a_general_form_takes_still_gets_its_own() {
    let (log, _) = run_until(&HOT, &machine(WHOLE), &[], "settling", has_decided(ASSUMED));
    assert!(log.contains("specialized for ? groups") && log.contains(ASSUMED), "{log}");
}

/// The other kernel ends only when the program has done its launches, and a load would wait for it.
#[test]
fn no_form_is_loaded_beside_other_work() {
    let variables = [("UROX_FAKE_STALLS", "1"), ("UROX_CACHE_MIB", "0")];
    let printed = stats_once(&machine(WHOLE), &variables, "beside", has_compiled(HOT_KERNEL, 1 + RIVALS));
    assert!(modules(&printed, IN_BACKGROUND) >= RIVALS && !printed.contains(ASSUMED), "{printed}");
}

/// With the generic kernel in the cache, it is the background thread that loads the compiler.
#[test]
fn an_exit_in_the_middle_of_a_compilation_is_clean() {
    for is_cached in [false, true] {
        for (mode, milliseconds) in ["steady", "exit_from_thread"].into_iter().cycle().zip((0..120).step_by(7)) {
            let home = machine(WHOLE);
            is_cached.then(|| stats(&home, &[("UROX_SPECIALIZE", "off")], "steady", 0));
            stats(&home, &[], mode, milliseconds);
        }
    }
}

/// A compiler that the exit has stopped may hold one of libnvvm's locks, above all in its first compilation.
#[test]
fn an_exit_handler_can_launch_a_kernel_that_has_yet_to_be_compiled() {
    for milliseconds in (0..80).step_by(5) {
        let home = machine(WHOLE);
        stats(&home, &[("UROX_SPECIALIZE", "off")], "steady", 0);
        let printed = stats(&home, &[], "compile_at_exit", milliseconds);
        assert_eq!(modules(&printed, "Compiled"), 1, "{printed}");
    }
}

#[test]
fn a_small_modules_other_kernels_are_compiled_ahead() {
    let (home, variables) = (machine(WHOLE), [("UROX_SPECIALIZE", "off")]);
    let has_cores = std::thread::available_parallelism().unwrap().get() > 1;
    let ahead = if has_cores { OTHER_KERNELS } else { 0 };
    let printed = stats_once(&home, &variables, "steady", has_compiled("", 1 + ahead));
    assert_eq!(modules(&printed, IN_BACKGROUND), ahead, "{printed}");
    assert_eq!(modules(&stats(&home, &variables, "beside", 0), "Compiled"), usize::from(!has_cores));
}
