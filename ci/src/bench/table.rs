//! Gathers the measurements of both sides and prints them as Markdown tables.

use std::fmt;

use indexmap::IndexMap;

use crate::process::Finished;

#[derive(Clone, Copy, Debug)]
pub enum Side {
    Urox,
    Peer,
}

/// The samples of one quantity, for each side.
#[derive(Default)]
struct Samples([Vec<f64>; 2]);

impl Samples {
    fn median(&self, side: Side) -> Option<f64> {
        let mut sorted = self.0[side as usize].clone();
        sorted.sort_by(f64::total_cmp);
        Some((sorted.get(sorted.len() / 2)? + sorted[(sorted.len() - 1) / 2]) / 2.0)
    }

    fn cells(&self) -> String {
        [Side::Urox, Side::Peer].map(|side| format!("{:>10}", figure(self.median(side)))).join(" | ")
    }

    fn speed_up(&self) -> Option<f64> {
        Some(self.median(Side::Peer)? / self.median(Side::Urox)?)
    }
}

/// Three significant digits, or all of the whole part.
fn figure(value: Option<f64>) -> String {
    let decimals = |value: f64| (2.0 - value.log10().floor()).clamp(0.0, 4.0) as usize;
    value.map_or("-".to_owned(), |value| format!("{value:.*}", decimals(value)))
}

#[derive(Default)]
pub struct Table {
    device: Option<String>,
    microseconds: IndexMap<String, Samples>,
    /// CPU seconds and peak MiB of each program.
    usage: IndexMap<String, [Samples; 2]>,
    failures: Vec<String>,
}

impl Table {
    pub fn add(&mut self, side: Side, program: &str, finished: &Finished) {
        self.device = self.device.take().or(finished.notes("device").next().map(str::to_owned));
        for (row, value) in finished.results() {
            if let Ok(microseconds) = value.parse() {
                self.microseconds.entry(row.to_owned()).or_default().0[side as usize].push(microseconds);
            }
        }
        let [cpu, memory] = self.usage.entry(program.to_owned()).or_default();
        cpu.0[side as usize].push(finished.cpu_seconds);
        memory.0[side as usize].push(finished.peak_mib);
    }

    pub fn add_failure(&mut self, side: Side, program: &str, why: &str) {
        let unusual: Vec<_> = why.lines().filter(|line| !line.contains('\t') || line.contains("FAILED")).collect();
        self.failures.push(format!("FAILED {program} ({side:?}): {}", unusual.join("\n    ")));
    }

    pub fn is_empty(&self) -> bool {
        self.microseconds.is_empty() && self.is_sound()
    }

    pub fn is_sound(&self) -> bool {
        self.failures.is_empty()
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(device) = &self.device {
            writeln!(f, "{device}\n")?;
        }
        let width = self.microseconds.keys().map(String::len).max().unwrap_or_default();
        writeln!(f, "| {:width$} |   Urox, µs |   Peer, µs | Speed-up |\n|---|--:|--:|--:|", "Row")?;
        for (row, samples) in &self.microseconds {
            writeln!(f, "| {row:width$} | {} | {:>8} |", samples.cells(), figure(samples.speed_up()))?;
        }
        writeln!(
            f,
            "\n| Program         | Urox CPU s | Peer CPU s |   Urox MiB |   Peer MiB |\n|---|--:|--:|--:|--:|"
        )?;
        for (program, [cpu, memory]) in &self.usage {
            writeln!(f, "| {program:15} | {} | {} |", cpu.cells(), memory.cells())?;
        }
        self.failures.iter().try_for_each(|failure| writeln!(f, "\n{failure}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn speed_up_is_the_peers_median_over_ours() {
        assert_eq!(Samples([vec![9.0, 1.0, 2.0], vec![4.0, 6.0]]).speed_up(), Some(2.5));
        assert_eq!(Samples([vec![1.0], vec![]]).speed_up(), None);
    }

    #[test]
    fn figures_keep_three_digits() {
        assert_eq!([0.0312, 2.5, 21418.4].map(|value| figure(Some(value))), ["0.0312", "2.50", "21418"]);
    }
}
