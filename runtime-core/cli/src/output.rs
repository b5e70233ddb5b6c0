//! Tables, colour and JSON. Colour appears only on a terminal, and follows `NO_COLOR` and `CLICOLOR_FORCE`.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;

use anstyle::{AnsiColor, Style};
use comfy_table::{Attribute, Cell, Color, ContentArrangement, Table, presets};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Good,
    Warning,
    Bad,
}

impl Tone {
    pub fn cell(self, text: impl ToString) -> Cell {
        Cell::new(text).fg(self.colours().0)
    }

    /// The text in colour, for `print` or `print_error`.
    pub fn paint(self, text: impl Display) -> String {
        let style = self.colours().1.on_default().bold();
        format!("{style}{text}{style:#}")
    }

    fn colours(self) -> (Color, AnsiColor) {
        match self {
            Self::Good => (Color::DarkGreen, AnsiColor::Green),
            Self::Warning => (Color::DarkYellow, AnsiColor::Yellow),
            Self::Bad => (Color::DarkRed, AnsiColor::Red),
        }
    }
}

pub fn bold(text: impl Display) -> String {
    let style = Style::new().bold();
    format!("{style}{text}{style:#}")
}

/// How many characters fit on a line, which in a pipe is any number.
pub fn width_of(stream: impl AsFd) -> usize {
    terminal_size::terminal_size_of(stream).map_or(usize::MAX, |(width, _)| width.0.into())
}

/// An empty table with this header, if any. On a terminal it has borders and wraps; in a pipe, neither.
pub fn table<T: ToString>(header: impl IntoIterator<Item = T>) -> Table {
    table_on(io::stdout(), header)
}

/// The same for standard error.
pub fn error_table<T: ToString>(header: impl IntoIterator<Item = T>) -> Table {
    let mut table = table_on(io::stderr(), header);
    table.use_stderr();
    table
}

fn table_on<T: ToString>(stream: impl IsTerminal, header: impl IntoIterator<Item = T>) -> Table {
    let mut table = Table::new();
    table.enforce_styling();
    if stream.is_terminal() {
        table.load_style(presets::UTF8_FULL_CONDENSED).set_content_arrangement(ContentArrangement::Dynamic);
    } else {
        table.load_style(presets::NOTHING).style_text_only();
    }
    let header: Vec<_> = header.into_iter().map(|title| Cell::new(title).add_attribute(Attribute::Bold)).collect();
    if !header.is_empty() {
        table.set_header(header);
    }
    table
}

pub fn print_table(table: &Table) -> io::Result<()> {
    print(table.trim_fmt())
}

/// Writes a line to standard output.
pub fn print(line: impl Display) -> io::Result<()> {
    writeln!(anstream::stdout(), "{line}")
}

pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string_pretty(value)?)
}

/// Writes `urox: message` to standard error.
pub fn print_error(tone: Tone, message: impl Display) {
    // There is nowhere left to report a failure to write.
    let _ = writeln!(anstream::stderr(), "{} {message}", tone.paint("urox:"));
}

/// A bar on standard error, if that is a terminal.
pub fn kernel_progress(kernels: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("Compiling {wide_bar} {human_pos} of {human_len} kernels, {eta} left");
    ProgressBar::new(kernels as u64).with_style(style.expect("the template is well formed"))
}

/// A size in the largest binary unit that it fills.
pub fn size(bytes: u64) -> String {
    const UNITS: [&str; 5] = ["B", "KiB", "MiB", "GiB", "TiB"];
    let power = (bytes.max(1).ilog(1024) as usize).min(UNITS.len() - 1);
    let amount = format!("{:.1}", bytes as f64 / 1024f64.powi(power as i32));
    format!("{} {}", amount.trim_end_matches(".0"), UNITS[power])
}
