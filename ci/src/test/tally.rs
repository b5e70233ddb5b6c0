//! Counts and prints the outcomes of test steps.

use std::ops::AddAssign;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fmt, io};

use anyhow::{Result, bail, ensure};

use crate::filter::Filter;
use crate::process::{self, Finished};
use crate::site::Site;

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
        total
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

pub struct Tally {
    pub filter: Filter,
    pub runner: Runner,
    total: Counts,
    failed_steps: Vec<String>,
    built: bool,
}

impl Tally {
    pub fn new(filter: Filter, verbose: bool) -> Self {
        let (total, failed_steps, built) = Default::default();
        Self { filter, runner: Runner { verbose }, total, failed_steps, built }
    }

    /// Builds the product before the first step that needs it. Steps go on with the parts that did build.
    pub fn build(&mut self, site: &Site) {
        if !std::mem::replace(&mut self.built, true)
            && let Err(error) = site.build()
        {
            self.fail("build", &format!("{error:#}"));
        }
    }

    /// Runs a step that counts as one test, if the filter selects it.
    pub fn check(&mut self, name: &str, step: impl FnOnce(Runner) -> Result<()>) {
        if self.filter.selects(name) {
            let start = Instant::now();
            match step(self.runner) {
                Ok(()) => self.pass(&format!("{name} ({:.1} s)", start.elapsed().as_secs_f32())),
                Err(error) => self.fail(name, &format!("{error:#}")),
            }
        }
    }

    /// Runs a step whose program counts its own tests, if the filter selects it.
    pub fn suite(&mut self, name: &str, step: impl FnOnce(Runner) -> Result<Finished>) {
        if !self.filter.selects(name) && self.filter.below(name).is_empty() {
            return;
        }
        println!("running {name}");
        let start = Instant::now();
        let mut counts = Counts::default();
        let outcome = step(self.runner).and_then(|finished| {
            counts = Counts::reported_in(&finished.output);
            let finished = finished.succeeded()?;
            ensure!(counts.failed == 0 && counts != Counts::default(), "{counts}, yet {}", finished.ending());
            Ok(())
        });
        match outcome {
            Ok(()) => println!("ok      {name}: {counts} ({:.1} s)", start.elapsed().as_secs_f32()),
            Err(error) => {
                self.fail(name, &format!("{error:#}"));
                counts.failed = counts.failed.saturating_sub(1);
            }
        }
        self.total += counts;
    }

    pub fn pass(&mut self, name: &str) {
        println!("ok      {name}");
        self.total.passed += 1;
    }

    pub fn skip(&mut self, name: &str, why: &str) {
        println!("skipped {name}: {why}");
        self.total.skipped += 1;
    }

    pub fn fail(&mut self, name: &str, why: &str) {
        println!("FAILED  {name}: {}", why.trim_end().replace('\n', "\n        "));
        self.total.failed += 1;
        self.failed_steps.push(name.to_owned());
    }

    /// Prints the last line, and returns whether nothing failed.
    pub fn finish(self) -> Result<bool> {
        if self.total == Counts::default() {
            bail!("no step's name starts with {}; --help lists the steps", self.filter.prefixes().join(" or "));
        }
        if !self.failed_steps.is_empty() {
            println!("\nFailed: {}", self.failed_steps.join(" "));
        }
        println!("{}", self.total);
        Ok(self.total.failed == 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome_of_suite(script: &str) -> Counts {
        let mut tally = Tally::new(Filter::new(&[""]), false);
        tally.suite("suite", |runner| runner.run(Command::new("sh").args(["-c", script]), 60));
        tally.total
    }

    #[test]
    fn summaries_of_both_harnesses_add_up() {
        let output = "test result: FAILED. 3 passed; 1 failed; 2 ignored; 0 measured\n\
                      what passed has not failed\n10 passed, 0 failed, 5 skipped\n";
        assert_eq!(Counts::reported_in(output), Counts { passed: 13, failed: 1, skipped: 7 });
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
