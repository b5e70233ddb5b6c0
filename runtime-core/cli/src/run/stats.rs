//! `--stats`: device time by kernel and by kind of copy, the time spent compiling, specialized kernels, and the pools' peaks.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::time::Duration;

use urox_image::names::{self, printable};
use urox_trace::{CodeSource, Command, Specialization};

use super::pools::Pools;
use crate::output;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Kernel,
    Command,
    Compilation,
}

struct Row {
    count: u64,
    total: u64,
    least: u64,
    most: u64,
    bytes: u64,
}

/// As [`Specialization`] has it.
type Outcome = (String, [u64; 2]);

#[derive(Default)]
pub struct Stats {
    rows: HashMap<(Kind, String), Row>,
    /// By the kernel and its assumptions.
    forms: BTreeMap<(String, String), Option<Outcome>>,
}

/// What the other columns of the kernels' table take, with their borders.
const FIGURES_WIDTH: usize = 58;
const LEAST_NAME_WIDTH: usize = 20;

impl Stats {
    pub fn add(&mut self, command: &Command) {
        let kind = if command.is_kernel { Kind::Kernel } else { Kind::Command };
        self.count(kind, command.name, command.end.saturating_sub(command.start), command.bytes);
    }

    pub fn add_compilation(&mut self, source: CodeSource, time: u64) {
        let name = match source {
            CodeSource::Cache => "From the kernel cache",
            CodeSource::Compiler => "Compiled",
            CodeSource::BackgroundCompiler => "Compiled in the background",
        };
        self.count(Kind::Compilation, name, time, 0);
    }

    pub fn add_form(&mut self, form: &Specialization) {
        let outcome = form.outcome.map(|(tactic, times)| (tactic.to_owned(), times));
        self.forms.insert((form.kernel.to_owned(), form.assumptions.to_owned()), outcome);
    }

    fn count(&mut self, kind: Kind, name: &str, time: u64, bytes: u64) {
        let new = Row { count: 0, total: 0, least: time, most: time, bytes: 0 };
        let row = self.rows.entry((kind, name.to_owned())).or_insert(new);
        (row.count, row.total, row.bytes) = (row.count + 1, row.total + time, row.bytes + bytes);
        (row.least, row.most) = (row.least.min(time), row.most.max(time));
    }

    pub fn print(&self, pools: &Pools) {
        let mut rows: Vec<_> = self.rows.iter().collect();
        rows.sort_by_key(|((_, name), row)| (std::cmp::Reverse(row.total), name));
        let time = |nanoseconds| format!("{:.1?}", Duration::from_nanos(nanoseconds));
        let size = |bytes: i64| output::size(bytes as u64);
        let name_width = output::width_of(std::io::stderr()).saturating_sub(FIGURES_WIDTH).max(LEAST_NAME_WIDTH);
        let mut kernels = output::error_table(["Launches", "Total", "Mean", "Least", "Most", "Kernel"]);
        let mut others = output::error_table(["Commands", "Total", "Mean", "Size", "Command"]);
        let mut code = output::error_table(["Modules", "Total", "Mean", "Most", "Machine code"]);
        for ((kind, name), row) in rows {
            let (count, total, mean) = (row.count.to_string(), time(row.total), time(row.total / row.count));
            let (least, most) = (time(row.least), time(row.most));
            let bytes = if row.bytes == 0 { String::new() } else { output::size(row.bytes) };
            match kind {
                Kind::Kernel => kernels.add_row([count, total, mean, least, most, names::fitted(name, name_width)]),
                Kind::Command => others.add_row([count, total, mean, bytes, printable(name)]),
                Kind::Compilation => code.add_row([count, total, mean, most, name.clone()]),
            };
        }
        let mut forms = output::error_table(["Specialized", "Generic", "Outcome", "Kernel, and what it assumes"]);
        for ((kernel, assumptions), outcome) in &self.forms {
            let (tactic, times) = outcome.clone().unzip();
            let assumptions = printable(&format!("{assumptions}{}", tactic.unwrap_or_default()));
            let outcome = times.map_or("on trial", |[form, generic]| if form < generic { "kept" } else { "dropped" });
            let what = format!("{}\n{assumptions}", names::fitted(kernel, name_width));
            forms.add_row(times.map(|it| it.map(time)).unwrap_or_default().into_iter().chain([outcome.into(), what]));
        }
        let mut memory = output::error_table(["Peak in use", "Peak held", "Allocations", "From the driver", "Pool"]);
        for (name, it) in &pools.totals {
            let counts = [it.allocations, it.driver_allocations].map(|count| count.to_string());
            memory.add_row([size(it.peak.used), size(it.peak.held)].into_iter().chain(counts).chain([printable(name)]));
        }
        for table in [kernels, others, code, forms, memory].iter().filter(|table| !table.is_empty()) {
            // There is nowhere left to report a failure to write.
            let _ = writeln!(anstream::stderr(), "\n{}", table.trim_fmt());
        }
    }
}
