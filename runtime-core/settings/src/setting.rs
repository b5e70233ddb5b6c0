//! One environment variable, and what is said when its value cannot be read.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::sync::Mutex;
use std::{env, fmt};

use crate::read;

pub struct Setting<T> {
    /// The first that is set counts.
    names: &'static [&'static str],
    read: fn(&OsStr) -> read::Outcome<T>,
}

impl<T> Setting<T> {
    pub(crate) const fn new(names: &'static [&'static str], read: fn(&OsStr) -> read::Outcome<T>) -> Self {
        Self { names, read }
    }

    pub const fn name(&self) -> &'static str {
        self.names[0]
    }

    /// `None` if it is unset or empty. The environment is read at each call, so a hot path keeps the result.
    pub fn read(&self) -> Result<Option<T>, Misread> {
        let mut values = self.names.iter().filter_map(|&name| Some((name, env::var_os(name)?)));
        let Some((name, typed)) = values.find(|(_, typed)| !read::word(typed).is_empty()) else { return Ok(None) };
        let misread = |wanted| Misread { name, typed: read::bare(&typed.to_string_lossy()).to_owned(), wanted };
        (self.read)(&typed).map(Some).map_err(misread)
    }

    /// As [`Self::read`], but a value that cannot be read is reported and counts as unset.
    pub fn get(&self) -> Option<T> {
        self.read().inspect_err(Misread::report).ok()?
    }
}

#[derive(Debug)]
pub struct Misread {
    pub name: &'static str,
    pub typed: String,
    pub wanted: &'static str,
}

impl Misread {
    /// Says on standard error, once, that the setting is ignored.
    pub fn report(&self) {
        static REPORTED: Mutex<Vec<&str>> = Mutex::new(Vec::new());
        // Never waits: after a `fork` the lock may have no owner. The worst outcome is a repeated line.
        if let Ok(mut reported) = REPORTED.try_lock() {
            if reported.contains(&self.name) {
                return;
            }
            reported.push(self.name);
        }
        if !crate::is_silenced() {
            let Self { name, typed, wanted } = self;
            _ = io::stderr().write_all(format!("urox: ignoring {name}={typed}, which should be {wanted}\n").as_bytes());
        }
    }
}

impl fmt::Display for Misread {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}={} should be {}", self.name, self.typed, self.wanted)
    }
}

impl std::error::Error for Misread {}
