//! A reader for each kind of value.

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The error completes "which should be".
pub type Outcome<T> = Result<T, &'static str>;

const ON: [&str; 8] = ["1", "on", "true", "yes", "y", "t", "enable", "enabled"];
const OFF: [&str; 10] = ["0", "off", "false", "no", "n", "f", "disable", "disabled", "none", "never"];

/// The text without the spaces, line ends and quotes that job scripts and `.env` files leave around it.
pub fn bare(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || "\"'‘’“”".contains(c))
}

/// As [`bare`], for a path, in which a quote that has no partner is part of the name.
fn unquoted(typed: &OsStr) -> &OsStr {
    let Some(text) = typed.to_str().map(str::trim) else { return typed };
    let inside =
        |[open, close]: [char; 2]| text.strip_prefix(open)?.strip_suffix(close).filter(|it| !it.contains(close));
    let pairs = [['"', '"'], ['\'', '\''], ['‘', '’'], ['“', '”']];
    pairs.into_iter().find_map(inside).map_or(text.as_ref(), |inner| unquoted(inner.as_ref()))
}

pub(crate) fn word(typed: &OsStr) -> String {
    bare(&typed.to_string_lossy()).to_lowercase()
}

pub(crate) fn choice<T, const N: usize>(typed: &OsStr, choices: [(&str, T); N]) -> Option<T> {
    let word = word(typed);
    choices.into_iter().find(|(name, _)| *name == word).map(|(_, value)| value)
}

pub(crate) fn switch(typed: &OsStr) -> Outcome<bool> {
    let on = choice(typed, ON.map(|name| (name, true)));
    on.or_else(|| choice(typed, OFF.map(|name| (name, false)))).ok_or("on or off")
}

/// A switch that upstream takes to be on whatever its value is.
pub(crate) fn presence(typed: &OsStr) -> Outcome<bool> {
    Ok(switch(typed).unwrap_or(true))
}

pub(crate) fn log_filter(typed: &OsStr) -> Outcome<String> {
    let switched = switch(typed).map(|is_on| if is_on { "debug" } else { "off" }.to_owned());
    Ok(switched.unwrap_or_else(|_| word(typed).replace("warning", "warn")))
}

pub(crate) fn names(typed: &OsStr) -> Outcome<Vec<String>> {
    Ok(word(typed).split([';', ',']).map(bare).filter(|name| !name.is_empty()).map(str::to_uppercase).collect())
}

pub(crate) fn bytes(typed: &OsStr) -> Outcome<u64> {
    size(typed, 1).ok_or("a number of bytes, or a size such as 48K")
}

pub(crate) fn mebibytes(typed: &OsStr) -> Outcome<u64> {
    let zero = (switch(typed) == Ok(false)).then_some(0);
    zero.or_else(|| size(typed, 1 << 20)).ok_or("off, a number of MiB, or a size such as 512M or 1.5GiB")
}

/// As for memory elsewhere, every unit is a power of 1024.
fn size(typed: &OsStr, plain_unit: u64) -> Option<u64> {
    parse_size::Config::new().with_binary().with_default_factor(plain_unit).parse_size(word(typed)).ok()
}

/// One path, with the home folder in the place of a `~` or `$HOME` that no shell has replaced.
pub fn path(typed: &OsStr) -> Outcome<PathBuf> {
    if crate::is_privileged() {
        return Err("unset for a program that has more privileges than its user");
    }
    let path = Path::new(unquoted(typed));
    if let Some(rest) = ["~", "$HOME", "${HOME}"].iter().find_map(|home| path.strip_prefix(home).ok()) {
        let home = env::home_dir().filter(|home| home.is_absolute());
        return Ok(home
            .ok_or("a full path, since there is no home folder")?
            .components()
            .chain(rest.components())
            .collect());
    }
    let has_variable = path.iter().any(|part| part.as_bytes().starts_with(b"$"));
    if (has_variable || path.as_os_str().as_bytes().starts_with(b"~")) && !path.exists() {
        return Err("a path that is written out, with no `$NAME` or `~NAME`");
    }
    Ok(path.to_owned())
}

/// It is made absolute, since the program may change its current folder.
pub(crate) fn folder(typed: &OsStr) -> Outcome<PathBuf> {
    const WANTED: &str = "the path of a folder";
    if switch(typed).is_ok() && !path(typed)?.is_dir() {
        return Err(WANTED);
    }
    std::path::absolute(path(typed)?).or(Err(WANTED))
}

/// Unified Runtime separates paths with commas, and habit with colons: both work.
pub(crate) fn paths(list: &OsStr) -> Outcome<Vec<PathBuf>> {
    let one = |bytes| path(OsStr::from_bytes(bytes));
    let mut paths = Vec::new();
    for entry in unquoted(list).as_bytes().split(|byte| *byte == b',') {
        match one(entry) {
            Ok(whole) if whole.exists() => paths.push(Ok(whole)),
            _ => paths.extend(entry.split(|byte| *byte == b':').map(one)),
        }
    }
    // An empty entry would mean the current folder.
    paths.into_iter().filter(|path| !path.as_ref().is_ok_and(|path| path.as_os_str().is_empty())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_outside_is_trimmed() {
        for typed in ["a 'b", " \"a 'b\"\r\n", "' a 'b '", "“a 'b”"] {
            assert_eq!(bare(typed), "a 'b");
        }
    }

    #[test]
    fn switches_take_any_spelling() {
        let read = |typed: &str| switch(typed.as_ref()).ok();
        assert_eq!(["ON", "'True'", "1\r", "Enabled"].map(read), [Some(true); 4]);
        assert_eq!(["Off", "\"no\"", " 0", "disable"].map(read), [Some(false); 4]);
        assert_eq!(["of", "2", "-1"].map(read), [None; 3]);
    }

    #[test]
    fn sizes_take_units() {
        let read = |typed: &str| mebibytes(typed.as_ref()).ok();
        for typed in ["1024", "1G", "1 GiB", "\"1gb\"\r\n", "1024M", "1048576k", "1073741824B", "1.0Gi"] {
            assert_eq!(read(typed), Some(1 << 30), "{typed}");
        }
        assert_eq!(["1.5G", "0.5", "off", "0"].map(read), [3 << 29, 1 << 19, 0, 0].map(Some));
        for typed in ["-1", "1,5G", "1,024", "G", "1X", "on", "50%", "99999999999T"] {
            assert_eq!(read(typed), None, "{typed}");
        }
        assert_eq!(["49152", "48K"].map(|typed| bytes(typed.as_ref())), [Ok(48 << 10); 2]);
    }

    #[test]
    fn a_folder_is_never_named_after_a_quote_a_variable_or_a_switch() {
        let (read, home) = (|typed: &str| folder(typed.as_ref()).ok(), env::home_dir().unwrap());
        for typed in ["~/a b", "\"~/a b\"\r\n", " '$HOME/a b'", "${HOME}/a b"] {
            assert_eq!(read(typed), Some(home.join("a b")), "{typed}");
        }
        assert_eq!(read("~/James'"), Some(home.join("James'")));
        assert_eq!(read("~"), Some(home));
        assert_eq!(read("./off"), Some(env::current_dir().unwrap().join("off")));
        for typed in ["~nobody/cache", "$SCRATCH/cache", "/scratch/$USER", "off", "1"] {
            assert_eq!(read(typed), None, "{typed}");
        }
    }

    #[test]
    fn path_lists_take_commas_colons_quotes_and_spaces() {
        let expected = [PathBuf::from("/a b"), env::home_dir().unwrap().join("c")];
        for list in ["/a b,~/c", "/a b:~/c", " \"/a b\" , '~/c'\r\n", ",/a b::~/c,", "'/a b,~/c'", "'/a b','~/c'"] {
            assert_eq!(paths(list.as_ref()).unwrap(), expected, "{list:?}");
        }
    }

    #[test]
    fn a_colon_in_an_existing_path_is_kept() {
        let folder = tempfile::Builder::new().prefix("a:b").tempdir().unwrap();
        assert_eq!(paths(folder.path().as_os_str()).unwrap(), [folder.path()]);
    }
}
