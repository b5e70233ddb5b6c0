//! What the loader prints. It is silent unless asked, or unless something that the user set cannot work.

use std::fmt::Display;
use std::io::{self, Write};

use crate::settings;

/// `sycl-ls --verbose` and `SYCL_UR_TRACE=1` set this to a list such as `level:info;output:stderr`.
const VERBOSITY: &str = "UR_LOG_LOADER";

pub fn is_verbose() -> bool {
    let options = settings::word(VERBOSITY);
    let mut levels = options.split(';').filter_map(|option| option.split_once(':'));
    levels.any(|(key, level)| key.trim() == "level" && ["info", "debug"].contains(&level.trim()))
}

pub fn verbose(message: impl Display) {
    if is_verbose() {
        print(message);
    }
}

pub fn warn(message: impl Display) {
    if is_verbose() || !settings::is_off("UROX_LOG") {
        print(message);
    }
}

pub fn print(message: impl Display) {
    // One write keeps lines whole among threads, and a closed stderr must not panic.
    let _ = io::stderr().write_all(format!("urox: {message}\n").as_bytes());
}
