//! `--trace` and `--stats`: collects what the adapters report while the program runs.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use urox_trace::{Collector, Record};

use super::pools::Pools;
use super::stats::Stats;
use super::timeline::Timeline;
use crate::output::{Tone, print_error};

#[derive(clap::Args)]
pub struct Options {
    /// Write a timeline of API calls, kernels and copies, for ui.perfetto.dev; %p stands for urox's process number
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    trace: Option<PathBuf>,
    /// Print each kernel's device time, the time spent compiling and the memory pools' peaks to standard error at the end
    #[arg(long)]
    stats: bool,
}

pub struct Watch {
    collector: Collector,
    timeline: Option<Timeline>,
    stats: Option<Stats>,
    pools: Pools,
    has_commands: bool,
}

impl Watch {
    /// `None` if the options ask for nothing.
    pub fn start(options: &Options, command: &mut Command) -> Result<Option<Self>> {
        if options.trace.is_none() && !options.stats {
            return Ok(None);
        }
        let timeline = options.trace.as_deref().map(Timeline::create).transpose()?;
        let collector =
            Collector::new(timeline.is_some()).context("cannot make the memory to share with the program")?;
        command.env(urox_trace::VARIABLE, collector.address());
        let stats = options.stats.then(Stats::default);
        Ok(Some(Self { collector, timeline, stats, pools: Pools::default(), has_commands: false }))
    }

    pub fn collect(&mut self) {
        // Asked first, so that all the records of those that have ended are in this batch.
        let ended = self.pools.ended();
        self.collector.collect(|process, record| match (record, &mut self.timeline) {
            (Record::Command(command), timeline) => {
                self.has_commands = true;
                self.stats.iter_mut().for_each(|stats| stats.add(&command));
                timeline.iter_mut().for_each(|timeline| timeline.command(process, &command));
            }
            (Record::Pool(change), timeline) => {
                let level = self.pools.add(process, &change);
                timeline.iter_mut().for_each(|timeline| timeline.pool(process, &change, level));
            }
            (Record::Compilation { source, nanoseconds }, _) => {
                self.stats.iter_mut().for_each(|stats| stats.add_compilation(source, nanoseconds));
            }
            (Record::Specialization(form), _) => self.stats.iter_mut().for_each(|stats| stats.add_form(&form)),
            (Record::Process { name }, Some(timeline)) => timeline.process(process, name),
            (Record::Call { function, result, thread, start, end }, Some(timeline)) => {
                timeline.call((process, thread), function, result, start..end);
            }
            (_, None) => {}
        });
        self.pools.forget(&ended);
        self.timeline.iter_mut().for_each(Timeline::flush);
    }

    /// Returns whether all that was asked for has been delivered.
    pub fn finish(mut self) -> bool {
        self.collect();
        if !self.has_commands {
            let reason = "Intel's own adapters are not traced, and `urox doctor` says which are in use";
            print_error(Tone::Warning, format_args!("no kernel or copy finished on one of Urox's adapters; {reason}"));
        }
        self.stats.inspect(|stats| stats.print(&self.pools));
        self.timeline.is_none_or(Timeline::finish)
    }
}
