//! What `urox run --trace` and `--stats` are told.

use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use urox_trace::{CodeSource, PoolChange, Record, Reporter, Specialization};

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

/// Reports the time taken to get machine code, which came from the kernel cache or from a compiler.
pub fn report_compilation(is_cached: bool, time: Duration) {
    let source = match is_cached {
        true => CodeSource::Cache,
        false if super::background::is_this_thread() => CodeSource::BackgroundCompiler,
        false => CodeSource::Compiler,
    };
    reporter().inspect(|it| it.send(&Record::Compilation { source, nanoseconds: time.as_nanos() as u64 }));
}

/// Reports what a kernel has been specialized for, with the outcome of its trial once there is one.
pub fn report_specialization(kernel: &str, assumptions: &str, outcome: Option<(&str, [u64; 2])>) {
    tracing::debug!(kernel, ?outcome, "specialized for {assumptions}");
    reporter().inspect(|it| it.send(&Record::Specialization(Specialization { kernel, assumptions, outcome })));
}

/// Reports bytes that the program has `used` or freed, and that the driver has given (`held`) or got back.
#[cold]
pub fn pool_change(pool: &str, used: i64, held: i64) {
    reporter().inspect(|it| it.send(&Record::Pool(PoolChange { pool, time: urox_trace::now(), used, held })));
}
