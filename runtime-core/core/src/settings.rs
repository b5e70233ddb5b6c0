//! Settings from the environment.

use std::io::{self, Write};

/// A variable's value without the quotes, spaces and capitals that shells and users add. Empty counts as unset.
pub fn text(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?.trim_matches(|c: char| c.is_whitespace() || "\"'".contains(c)).to_lowercase();
    (!value.is_empty()).then_some(value)
}

pub fn number(name: &str) -> Option<usize> {
    let value = text(name)?;
    value.parse().inspect_err(|_| complain(name, &value, "a whole number")).ok()
}

pub fn complain(name: &str, value: &str, wanted: &str) {
    _ = writeln!(io::stderr(), "urox: ignoring {name}={value}, which should be {wanted}");
}
