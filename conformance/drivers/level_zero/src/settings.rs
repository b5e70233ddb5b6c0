//! What the driver poses as, and how it fails, read once from `UROX_TEST_ZE_*`.

use std::env;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use level_zero_sys::*;

pub static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    Settings::read().unwrap_or_else(|problem| {
        // A mistyped setting must not let a test pass against a healthy driver.
        eprintln!("level-zero test driver: {problem}");
        std::process::abort()
    })
});

pub struct Settings {
    pub devices: usize,
    pub sub_devices: usize,
    pub memory_bytes: usize,
    pub kernel_timestamp_bits: u32,
    pub api_minor_version: u32,
    pub peers: bool,
    pub idle: bool,
    pub report: Option<PathBuf>,
    hidden: Vec<String>,
    failures: Vec<Failure>,
}

struct Failure {
    function: String,
    result: ze_result_t,
    /// Which call fails, counted from 1. Every call does if there is none.
    only_call: Option<u64>,
    calls: AtomicU64,
}

impl Settings {
    fn read() -> Result<Self, String> {
        Ok(Self {
            devices: number("DEVICES", 1)?,
            sub_devices: number("SUB_DEVICES", 0)?,
            memory_bytes: number("MEMORY_MIB", 8192usize)? << 20,
            kernel_timestamp_bits: number("TIMESTAMP_BITS", 32u32)?.clamp(8, 60),
            api_minor_version: number("API_MINOR", 11)?,
            peers: number("PEERS", 1)? != 0,
            idle: number("IDLE", 0)? != 0,
            report: env::var_os("UROX_TEST_ZE_REPORT").map(PathBuf::from),
            hidden: words("HIDE"),
            failures: words("FAIL").iter().map(|text| Failure::parse(text)).collect::<Result<_, _>>()?,
        })
    }

    /// Whether a function or an extension is left out.
    pub fn hides(&self, name: &str) -> bool {
        self.hidden.iter().any(|hidden| hidden.eq_ignore_ascii_case(name))
    }

    /// Counts a call of `function`, and gives the result that it was told to fail with.
    pub fn failure(&self, function: &str) -> Option<ze_result_t> {
        let counted = self.failures.iter().filter(|failure| failure.function.eq_ignore_ascii_case(function));
        counted.fold(None, |result, failure| {
            let call = failure.calls.fetch_add(1, Ordering::Relaxed) + 1;
            result.or(failure.only_call.is_none_or(|only| only == call).then_some(failure.result))
        })
    }
}

impl Failure {
    /// Reads `function[=RESULT][@call]`.
    fn parse(text: &str) -> Result<Self, String> {
        let problem = |what: &str| format!("UROX_TEST_ZE_FAIL has `{text}`, with {what}; write zeName=DEVICE_LOST@2");
        let (rest, call) = text.split_once('@').map_or((text, None), |(rest, call)| (rest, Some(call.trim())));
        let (function, result) = rest.split_once('=').unwrap_or((rest, "UNKNOWN"));
        let (function, result) = (function.trim(), result.trim().to_ascii_uppercase());
        if !crate::entry::FUNCTIONS.iter().any(|name| name.eq_ignore_ascii_case(function)) {
            return Err(problem("an unknown function"));
        }
        let named = |name: &str| name == result || name.strip_prefix("ZE_RESULT_ERROR_") == Some(&result);
        Ok(Self {
            function: function.to_owned(),
            result: RESULTS.iter().find(|(_, name)| named(name)).ok_or_else(|| problem("an unknown result"))?.0,
            only_call: call.map(str::parse).transpose().map_err(|_| problem("a bad call number"))?,
            calls: AtomicU64::new(0),
        })
    }
}

fn words(name: &str) -> Vec<String> {
    let text = env::var(format!("UROX_TEST_ZE_{name}")).unwrap_or_default();
    text.split(',').map(str::trim).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

fn number<T: std::str::FromStr>(name: &str, default: T) -> Result<T, String> {
    match words(name).join(",").as_str() {
        "" => Ok(default),
        text => text.parse().map_err(|_| format!("UROX_TEST_ZE_{name} is `{text}`, which is not a whole number")),
    }
}
