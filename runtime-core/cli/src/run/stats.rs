//! `--stats`: device time by kernel and by kind of copy, and the pools' peaks.

use std::collections::HashMap;
use std::io::Write;
use std::time::Duration;

use urox_image::names::{self, printable};
use urox_trace::Command;

use super::pools::Pools;
use crate::output;

struct Row {
    is_kernel: bool,
    count: u64,
    total: u64,
    least: u64,
    most: u64,
    bytes: u64,
}

#[derive(Default)]
pub struct Stats(HashMap<String, Row>);

/// What the other columns of the kernels' table take, with their borders.
const FIGURES_WIDTH: usize = 58;
const LEAST_NAME_WIDTH: usize = 20;

impl Stats {
    pub fn add(&mut self, command: &Command) {
        let (time, is_kernel) = (command.end.saturating_sub(command.start), command.is_kernel);
        let new = Row { is_kernel, count: 0, total: 0, least: time, most: time, bytes: 0 };
        let row = self.0.entry(command.name.to_owned()).or_insert(new);
        (row.count, row.total, row.bytes) = (row.count + 1, row.total + time, row.bytes + command.bytes);
        (row.least, row.most) = (row.least.min(time), row.most.max(time));
    }

    pub fn print(&self, pools: &Pools) {
        let mut rows: Vec<_> = self.0.iter().collect();
        rows.sort_by_key(|(name, row)| (std::cmp::Reverse(row.total), *name));
        let time = |nanoseconds| format!("{:.1?}", Duration::from_nanos(nanoseconds));
        let size = |bytes: i64| output::size(bytes as u64);
        let name_width = output::width_of(std::io::stderr()).saturating_sub(FIGURES_WIDTH).max(LEAST_NAME_WIDTH);
        let mut kernels = output::error_table(["Launches", "Total", "Mean", "Least", "Most", "Kernel"]);
        let mut others = output::error_table(["Commands", "Total", "Mean", "Size", "Command"]);
        for (name, row) in rows {
            let (count, total, mean) = (row.count.to_string(), time(row.total), time(row.total / row.count));
            if row.is_kernel {
                kernels.add_row([count, total, mean, time(row.least), time(row.most), names::fitted(name, name_width)]);
            } else {
                let bytes = if row.bytes == 0 { String::new() } else { output::size(row.bytes) };
                others.add_row([count, total, mean, bytes, printable(name)]);
            }
        }
        let mut memory = output::error_table(["Peak in use", "Peak held", "Allocations", "From the driver", "Pool"]);
        for (name, it) in &pools.totals {
            let counts = [it.allocations, it.driver_allocations].map(|count| count.to_string());
            memory.add_row([size(it.peak.used), size(it.peak.held)].into_iter().chain(counts).chain([printable(name)]));
        }
        for table in [kernels, others, memory].iter().filter(|table| !table.is_empty()) {
            // There is nowhere left to report a failure to write.
            let _ = writeln!(anstream::stderr(), "\n{}", table.trim_fmt());
        }
    }
}
