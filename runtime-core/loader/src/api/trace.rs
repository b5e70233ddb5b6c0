//! The tracing layer, which `SYCL_UR_TRACE=2` turns on: a line as each call starts, and one as it returns.

use std::fmt::Debug;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use urox_abi::ur_result_t;
use urox_settings::UrLog;

use super::guard;

pub const LAYER: &str = "UR_LAYER_TRACING";

static TRACING: LazyLock<UrLog> = LazyLock::new(|| UrLog::read("UR_LOG_TRACING"));
static IS_ON: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub fn is_on() -> bool {
    IS_ON.load(Ordering::Relaxed)
}

pub fn set(on: bool) {
    IS_ON.store(on, Ordering::Relaxed);
}

pub fn call(name: &str, arguments: &[(&str, &dyn Debug)], body: &dyn Fn() -> ur_result_t) -> ur_result_t {
    guard(|| {
        let arguments: Vec<_> = arguments.iter().map(|(name, value)| format!("{name} = {value:?}")).collect();
        TRACING.print(format_args!("---> {name}({})", arguments.join(", ")));
        let result = body();
        TRACING.print(format_args!("<--- {name}: {result:?}"));
        Err(result)
    })
}
