//! Runs the named cases of a program from `conformance/sycl/cases`.

use std::collections::VecDeque;

use anyhow::Result;

use super::tally::Tally;
use crate::stack::Stack;

/// The program limits each case by itself; this is for one that cannot even take a signal.
const PROGRAM_SECONDS: u64 = 900;

/// Runs the cases that the filter selects under the name `group`.
pub fn run(tally: &Tally, group: &str, stack: &Stack, program: &str) {
    if tally.filter.reaches(&format!("{group}/"))
        && let Err(error) = tally.timed(group, || run_selected(tally, group, stack, program))
    {
        tally.fail(group, &format!("{error:#}"));
    }
}

/// Starting a GPU takes longer than most cases, so they share a process, and a new one starts only after a crash.
fn run_selected(tally: &Tally, group: &str, stack: &Stack, program: &str) -> Result<()> {
    let program = stack.site.program(program)?;
    let listing = tally.runner.run(stack.bare_command(&program)?.arg("--list"), 60)?.succeeded()?.output;
    let asked_for_soak = tally.filter.prefixes().iter().any(|prefix| prefix.contains("/soak"));
    let selected =
        |case: &&str| tally.filter.selects(&format!("{group}/{case}")) && (asked_for_soak || !case.starts_with("soak"));
    let mut pending: VecDeque<_> = listing.lines().filter(selected).collect();

    while !pending.is_empty() {
        let finished = tally.runner.run(stack.command(&program)?.args(&pending), PROGRAM_SECONDS)?;
        if finished.notes("device").next().is_none() {
            anyhow::bail!("no queue could be made: {}", finished.ending());
        }
        let mut all_well = true;
        for (case, outcome) in finished.results() {
            if pending.pop_front_if(|next| *next == case).is_none() {
                continue;
            }
            let name = format!("{group}/{case}");
            match outcome.strip_prefix("skipped: ") {
                Some(why) => tally.skip(&name, why),
                None if outcome == "ok" => tally.pass(&name),
                None => {
                    all_well = false;
                    tally.fail(&name, outcome.trim_start_matches("FAILED: "));
                }
            }
        }
        if let Some(case) = pending.pop_front() {
            tally.fail(&format!("{group}/{case}"), &finished.ending());
        } else if all_well && !finished.status.success() {
            tally.fail(group, &format!("after its last case: {}", finished.ending()));
        }
        if let Err(error) = stack.verify(&finished) {
            tally.fail(group, &format!("{error:#}"));
        }
    }
    Ok(())
}
