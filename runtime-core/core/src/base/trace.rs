//! What `urox run --trace` and `--stats` are told.

use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use urox_trace::{PoolChange, Record, Reporter};

static REPORTER: OnceLock<Reporter> = OnceLock::new();

/// Connects to `urox run`, if that wants to be told.
pub fn start() {
    static STARTED: LazyLock<()> = LazyLock::new(|| {
        if let Some(reporter) = std::env::var_os(urox_trace::VARIABLE).and_then(Reporter::connect) {
            let name = std::fs::read_to_string("/proc/self/comm").unwrap_or_default();
            REPORTER.get_or_init(|| reporter).send(&Record::Process { name: name.trim_end() });
        }
    });
    *STARTED
}

#[inline]
pub fn reporter() -> Option<&'static Reporter> {
    REPORTER.get()
}

/// Reports a wait for machine code, which came from the kernel cache or from a compiler.
pub fn report_compilation(is_cached: bool, time: Duration) {
    reporter().inspect(|it| it.send(&Record::Compilation { is_cached, nanoseconds: time.as_nanos() as u64 }));
}

/// Reports bytes that the program has `used` or freed, and that the driver has given (`held`) or got back.
#[cold]
pub fn pool_change(pool: &str, used: i64, held: i64) {
    reporter().inspect(|it| it.send(&Record::Pool(PoolChange { pool, time: urox_trace::now(), used, held })));
}
