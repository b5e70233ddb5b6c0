//! Counts and prints the outcomes of test steps.

use std::ops::AddAssign;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, Once};
use std::time::{Duration, Instant};
use std::{fmt, io};

use anyhow::{Result, bail, ensure};

use super::skips::Skips;
use crate::filter::Filter;
use crate::process::{self, Finished};
use crate::site::Site;

/// Rust's harness cannot skip a test that has started, so such a test prints a line that starts so, and returns.
const SKIPPED_ITSELF: &str = "test skipped: ";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
}

impl Counts {
    /// Adds up the summary lines of Rust's test harness and of `urox-conformance`.
    pub fn reported_in(output: &str) -> Self {
        let mut total = Self::default();
        for line in output.lines().filter(|line| line.contains(" passed") && line.contains(" failed")) {
            let words: Vec<_> = line.split([' ', ',', ';']).collect();
            let before = |label: &str| words.windows(2).find(|pair| pair[1] == label)?.first()?.parse().ok();
            if let (Some(passed), Some(failed), Some(skipped)) =
                (before("passed"), before("failed"), before("skipped").or(before("ignored")))
            {
                total += Self { passed, failed, skipped };
            }
        }
        let returned_early = output.lines().filter(|line| line.starts_with(SKIPPED_ITSELF)).count().min(total.passed);
        Self { passed: total.passed - returned_early, skipped: total.skipped + returned_early, ..total }
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.passed += other.passed;
        self.failed += other.failed;
        self.skipped += other.skipped;
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} passed, {} failed, {} skipped", self.passed, self.failed, self.skipped)
    }
}

/// Runs the programs of a step.
#[derive(Clone, Copy)]
pub struct Runner {
    pub verbose: bool,
}

impl Runner {
    pub fn run(self, command: &mut Command, seconds: u64) -> Result<Finished> {
        let limit = Duration::from_secs(seconds);
        if self.verbose { process::run_showing(command, limit, io::stdout()) } else { process::run(command, limit) }
    }
}

/// How many of the slowest steps are listed at the end.
const SLOWEST: usize = 12;

/// Steps may run on several threads, so each line that is printed has its step's whole name.
pub struct Tally {
    pub filter: Filter,
    pub runner: Runner,
    /// New skips are written to the lists, and do not fail.
    pin_skips: bool,
    start: Instant,
    built: Once,
    record: Mutex<Record>,
}

#[derive(Default)]
struct Record {
    total: Counts,
    failed_steps: Vec<String>,
    times: Vec<(Duration, String)>,
    skips: Skips,
}

impl Tally {
    pub fn new(filter: Filter, verbose: bool, skips: Skips, pin_skips: bool) -> Self {
        let record = Mutex::new(Record { skips, ..Record::default() });
        Self { filter, runner: Runner { verbose }, pin_skips, start: Instant::now(), built: Once::new(), record }
    }

    fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().expect("no step panics")
    }

    /// Notes the time since `start` for the list of slow steps, and returns it as text.
    fn note_time(&self, name: &str, start: Instant) -> String {
        let time = start.elapsed();
        self.record().times.push((time, name.to_owned()));
        format!("{:.1} s", time.as_secs_f32())
    }

    /// Prints how long some work takes that is not one test.
    pub fn timed<T>(&self, name: &str, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let outcome = work();
        println!("ended   {name} ({})", self.note_time(name, start));
        outcome
    }

    /// Builds the product before the first step that needs it. Steps go on with the parts that did build.
    pub fn build(&self, site: &Site) {
        self.built.call_once(|| {
            if let Err(error) = self.timed("build", || site.build()) {
                self.fail("build", &format!("{error:#}"));
            }
        });
    }

    /// Runs a step that counts as one test, if the filter selects it.
    pub fn check(&self, name: &str, step: impl FnOnce(Runner) -> Result<()>) {
        if self.filter.selects(name) {
            let start = Instant::now();
            let outcome = step(self.runner);
            let time = self.note_time(name, start);
            match outcome {
                Ok(()) => self.pass(&format!("{name} ({time})")),
                Err(error) => self.fail(name, &format!("after {time}: {error:#}")),
            }
        }
    }

    /// Runs a step whose program counts its own tests, if the filter selects it.
    pub fn suite(&self, name: &str, step: impl FnOnce(Runner) -> Result<Finished>) {
        if !self.filter.selects(name) && self.filter.below(name).is_empty() {
            return;
        }
        println!("running {name}");
        let start = Instant::now();
        let mut counts = Counts::default();
        let outcome = step(self.runner).and_then(|finished| {
            let reported = Counts::reported_in(&finished.output);
            let new_skips = self.fail_new_skips(name, &finished.output);
            counts = Counts { skipped: reported.skipped.saturating_sub(new_skips), ..reported };
            let finished = finished.succeeded()?;
            ensure!(reported.failed == 0 && reported != Counts::default(), "{reported}, yet {}", finished.ending());
            Ok(())
        });
        let time = self.note_time(name, start);
        match outcome {
            Ok(()) => println!("ok      {name}: {counts} ({time})"),
            Err(error) => {
                self.fail(name, &format!("after {time}: {error:#}"));
                counts.failed = counts.failed.saturating_sub(1);
            }
        }
        self.record().total += counts;
    }

    /// Holds the cases that `urox-conformance --verbose` printed to the device's list. Returns how many it failed.
    fn fail_new_skips(&self, step: &str, output: &str) -> usize {
        let mut failed = 0;
        for line in output.lines() {
            if let Some((case, _)) = line.strip_prefix("pass ").and_then(|rest| rest.rsplit_once(" (")) {
                self.record().skips.note_pass(&format!("{step}/{case}"));
            } else if let Some((case, why)) = line.strip_prefix("skip ").and_then(|rest| rest.split_once(": ")) {
                failed += usize::from(!self.may_skip(&format!("{step}/{case}"), why));
            } else if let Some(why) = line.strip_prefix(SKIPPED_ITSELF) {
                println!("skipped a test of {step}: {why}");
            }
        }
        failed
    }

    /// Fails the case unless its device is expected to skip it.
    fn may_skip(&self, name: &str, why: &str) -> bool {
        let is_allowed = self.record().skips.note_skip(name) || self.pin_skips;
        if !is_allowed {
            self.fail(name, &format!("skipped: {why}\nIf the device should skip it, run again with --pin-skips"));
        }
        is_allowed
    }

    pub fn pass(&self, name: &str) {
        println!("ok      {name}");
        let mut record = self.record();
        record.skips.note_pass(name);
        record.total.passed += 1;
    }

    pub fn skip(&self, name: &str, why: &str) {
        if self.may_skip(name, why) {
            println!("skipped {name}: {why}");
            self.record().total.skipped += 1;
        }
    }

    /// Skips the steps under `group`, for want of their device.
    pub fn skip_absent(&self, group: &str, why: &str) {
        println!("skipped {group}: {why}");
        self.record().total.skipped += 1;
    }

    pub fn fail(&self, name: &str, why: &str) {
        println!("FAILED  {name}: {}", why.trim_end().replace('\n', "\n        "));
        let mut record = self.record();
        record.total.failed += 1;
        record.failed_steps.push(name.to_owned());
    }

    /// Prints the last lines, and returns whether nothing failed.
    pub fn finish(self) -> Result<bool> {
        let Record { total, failed_steps, mut times, skips } = std::mem::take(&mut *self.record());
        if total == Counts::default() {
            bail!("no step's name starts with {}; --help lists the steps", self.filter.prefixes().join(" or "));
        }
        if times.len() > SLOWEST {
            times.sort_by(|a, b| b.cmp(a));
            println!("\nThe run took {} s. Its slowest steps:", self.start.elapsed().as_secs());
            times[..SLOWEST].iter().for_each(|(time, name)| println!("{:>6} s  {name}", time.as_secs()));
        }
        if self.pin_skips {
            skips.write()?;
        } else if skips.stale() > 0 {
            println!("\n{} of the cases in conformance/skips pass now; --pin-skips takes them out", skips.stale());
        }
        if !failed_steps.is_empty() {
            println!("\nFailed: {}", failed_steps.join(" "));
        }
        println!("{total}");
        Ok(total.failed == 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome_of_suite(script: &str) -> Counts {
        let lists = tempfile::tempdir().unwrap();
        std::fs::write(lists.path().join("cpu.txt"), "suite/image/read\n").unwrap();
        let tally = Tally::new(Filter::new(&[""]), false, Skips::read(lists.path()).unwrap(), false);
        tally.suite("suite/cpu", |runner| runner.run(Command::new("sh").args(["-c", script]), 60));
        tally.record().total
    }

    #[test]
    fn summaries_of_both_harnesses_add_up() {
        let output = "test result: FAILED. 3 passed; 1 failed; 2 ignored; 0 measured\n\
                      what passed has not failed\n10 passed, 0 failed, 5 skipped\n";
        assert_eq!(Counts::reported_in(output), Counts { passed: 13, failed: 1, skipped: 7 });
    }

    #[test]
    fn a_skip_is_no_pass_and_a_new_one_fails() {
        let early = "echo 'test skipped: no disk'; echo 'ok. 4 passed; 0 failed; 0 ignored'";
        assert_eq!(outcome_of_suite(early), Counts { passed: 3, failed: 0, skipped: 1 });
        let skipping =
            |case| outcome_of_suite(&format!("echo 'skip {case}: no'; echo '4 passed, 0 failed, 1 skipped'"));
        assert_eq!(skipping("image/read"), Counts { passed: 4, failed: 0, skipped: 1 });
        assert_eq!(skipping("usm/fill"), Counts { passed: 4, failed: 1, skipped: 0 });
    }

    #[test]
    fn a_suite_that_crashes_or_runs_nothing_fails() {
        let summary = "echo '4 passed, 0 failed, 0 skipped'";
        assert_eq!(outcome_of_suite(summary), Counts { passed: 4, failed: 0, skipped: 0 });
        assert_eq!(outcome_of_suite(&format!("{summary}; exit 1")), Counts { passed: 4, failed: 1, skipped: 0 });
        assert_eq!(outcome_of_suite("echo '1 passed, 3 failed, 0 skipped'; exit 1").failed, 3);
        assert_eq!(outcome_of_suite("true").failed, 1);
    }
}
