//! What the loader prints. It is silent unless asked, or unless something that the user set cannot work.

use std::fmt::Display;
use std::sync::LazyLock;

use urox_settings::UrLog;

use crate::settings;

/// `sycl-ls --verbose` and `SYCL_UR_TRACE=1` set this to a list such as `level:info;output:stderr`.
static OPTIONS: LazyLock<UrLog> = LazyLock::new(|| UrLog::read("UR_LOG_LOADER"));

pub fn is_verbose() -> bool {
    ["info", "debug"].contains(&OPTIONS.level.as_str())
}

pub fn verbose(message: impl Display) {
    if is_verbose() {
        print(message);
    }
}

pub fn warn(message: impl Display) {
    if is_verbose() || !settings::is_silenced() {
        print(message);
    }
}

pub fn print(message: impl Display) {
    OPTIONS.write(&format!("urox: {message}\n"));
}

/// A line of the tracing layer.
pub fn trace(message: impl Display) {
    static TRACING: LazyLock<UrLog> = LazyLock::new(|| UrLog::read("UR_LOG_TRACING"));
    TRACING.write(&format!("urox: {message}\n"));
}
