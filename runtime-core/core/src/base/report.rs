//! Where a failure goes besides its return code: the thread's last error, stderr, and the caller's logger.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::sync::Arc;

use parking_lot::Mutex;
use urox_abi::*;

use super::error::{Cause, Error};
use super::logging;

thread_local! {
    static LAST_ERROR: RefCell<(CString, i32)> = RefCell::default();
}

pub struct Logger {
    pub level: ur_logger_level_t,
    pub write: Option<Arc<WriteLog>>,
}

type WriteLog = dyn Fn(ur_logger_level_t, &CStr) + Send + Sync;

pub static LOGGER: Mutex<Logger> = Mutex::new(Logger { level: UR_LOGGER_LEVEL_QUIET, write: None });

#[cold]
pub fn failure(function: &'static str, error: &Error) {
    static PRINTED: Mutex<Vec<(&str, Cause)>> = Mutex::new(Vec::new());

    tracing::debug!(function, code = ?error.code(), "{error}");
    let text = CString::new(error.to_string().replace('\0', " ")).unwrap_or_default();
    if let Some(cause) = error.printable_cause() {
        let write =
            Some(&*LOGGER.lock()).filter(|it| it.level <= UR_LOGGER_LEVEL_ERROR).and_then(|it| it.write.clone());
        if let Some(write) = write {
            write(UR_LOGGER_LEVEL_ERROR, &text);
        }
        // libsycl shows a bare number, so the sentence has to reach the user some other way.
        let mut printed = PRINTED.lock();
        if !printed.contains(&(function, cause)) {
            printed.push((function, cause));
            logging::warn(format_args!("{error} [{function}: {:?}]", error.code()));
        }
    }
    if error.native().is_some() && error.printable_cause().is_some() && logging::aborts_on_driver_error() {
        std::process::abort();
    }
    // The thread's storage is already gone when a static destructor calls in.
    _ = LAST_ERROR.try_with(|last| last.replace((text, error.native().unwrap_or(error.code().0 as i32))));
}

/// The text stays valid until this thread's next failure.
pub fn last_error() -> (*const c_char, i32) {
    LAST_ERROR.try_with(|last| (last.borrow().0.as_ptr(), last.borrow().1)).unwrap_or((c"".as_ptr(), 0))
}
