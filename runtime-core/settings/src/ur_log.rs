//! Upstream's `UR_LOG_*` variables, whose values look like `level:info;output:file,/tmp/log`.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};

use crate::{bare, read};

#[derive(Default)]
pub struct UrLog {
    /// In lower case; empty if none is given.
    pub level: String,
    file: Option<File>,
}

impl UrLog {
    pub fn read(name: &str) -> Self {
        let value = std::env::var(name).unwrap_or_default();
        let option = |wanted: &str| {
            let mut options = bare(&value).split(';').filter_map(|option| option.split_once(':'));
            options.find(|(key, _)| key.trim().eq_ignore_ascii_case(wanted)).map(|(_, value)| bare(value))
        };
        let path = option("output").and_then(|output| output.split_once(',')).map(|(_, path)| bare(path));
        // Every adapter and every rank may be given the same file.
        let file = path.and_then(|typed| {
            let path = read::path(typed.as_ref()).map_err(|wanted| io::Error::other(format!("it should be {wanted}")));
            let complain =
                |error: &io::Error| _ = writeln!(io::stderr(), "urox: {name}: cannot write {typed}: {error}");
            path.and_then(|path| File::options().create(true).append(true).open(path)).inspect_err(complain).ok()
        });
        Self { level: option("level").unwrap_or_default().to_lowercase(), file }
    }

    pub fn is_verbose(&self) -> bool {
        ["info", "debug"].contains(&self.level.as_str())
    }

    /// A line for a user who has asked for details.
    pub fn info(&self, message: impl Display) {
        if self.is_verbose() {
            self.print(message);
        }
    }

    /// A line that the user needs, unless they have asked for none.
    pub fn warn(&self, message: impl Display) {
        if self.is_verbose() || !crate::is_silenced() {
            self.print(message);
        }
    }

    pub fn print(&self, message: impl Display) {
        self.write(&format!("urox: {message}\n"));
    }

    /// To its file, or else to standard error. One write keeps lines whole among threads.
    pub fn write(&self, line: &str) {
        _ = match self.file.as_ref() {
            Some(mut file) => file.write_all(line.as_bytes()),
            None => io::stderr().write_all(line.as_bytes()),
        };
    }
}
