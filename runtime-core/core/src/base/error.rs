//! The one error value: a precise UR code, the driver's own code, and a sentence with the cause and the fix.

use std::borrow::Cow;
use std::fmt;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::sync::OnceLock;

use urox_abi::*;

pub type Result<T> = std::result::Result<T, Error>;

/// Boxed so that a `Result` costs the successful path one word.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    code: ur_result_t,
    message: Cow<'static, str>,
    native: Option<i32>,
    origin: &'static Location<'static>,
    quiet: bool,
    belated: bool,
}

/// Returns an error with the given code and formatted message unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $code:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::Error::new($code, format!($($message)+)));
        }
    };
}

/// Returns an error unless a value that the caller put in a structure is one that its type defines.
macro_rules! ensure_known {
    ($value:expr, $name:literal) => {
        if !$value.is_known() {
            return Err($crate::Error::unknown_value($name, $value.0));
        }
    };
}
pub(crate) use ensure_known;

/// Fills `cell` on first success. A failure is not kept, since its cause may pass.
#[inline]
pub fn get_or_make<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get().map_or_else(|| make().map(|made| cell.get_or_init(|| made)), Ok)
}

/// Runs code that C called, or that a worker thread runs, and turns a panic into an error that keeps its text.
#[inline]
pub fn contain<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        let message = format!("a fault in Urox itself, which is worth reporting: {}", text.unwrap_or("no details"));
        Err(Error::new(UR_RESULT_ERROR_UNKNOWN, message))
    })
}

impl Error {
    /// `message` gives the cause and, where there is one, the fix. Each place that makes one is printed once at most.
    #[cold]
    #[track_caller]
    pub fn new(code: ur_result_t, message: impl Into<Cow<'static, str>>) -> Self {
        let origin = Location::caller();
        Self(Box::new(Details { code, message: message.into(), native: None, origin, quiet: false, belated: false }))
    }

    #[track_caller]
    pub fn unsupported(message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(UR_RESULT_ERROR_UNSUPPORTED_FEATURE, message)
    }

    #[track_caller]
    pub fn unsupported_query(id: impl fmt::Debug) -> Self {
        Self::new(UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION, format!("{id:?} has no answer here")).quiet()
    }

    #[cold]
    pub(crate) fn null_handle(name: &str) -> Self {
        Self::new(UR_RESULT_ERROR_INVALID_NULL_HANDLE, format!("{name} is null; pass a live handle"))
    }

    #[cold]
    pub(crate) fn null_pointer(name: &str) -> Self {
        Self::new(UR_RESULT_ERROR_INVALID_NULL_POINTER, format!("{name} is null, which this call does not allow"))
    }

    #[cold]
    pub(crate) fn unknown_value(name: &str, value: u32) -> Self {
        Self::new(UR_RESULT_ERROR_INVALID_ENUMERATION, format!("{name} is {value:#x}, which ur_api.h does not define"))
    }

    /// Keeps the driver's own error number, for `urAdapterGetLastError`.
    pub fn with_native(mut self, number: i32) -> Self {
        self.0.native = Some(number);
        self
    }

    pub fn with_code(mut self, code: ur_result_t) -> Self {
        self.0.code = code;
        self
    }

    /// Says what was being done, in front of the cause.
    pub fn context(mut self, doing: impl fmt::Display) -> Self {
        self.0.message = format!("{doing}: {}", self.0.message).into();
        self
    }

    /// Keeps the error off stderr, because callers expect it or show it themselves.
    pub fn quiet(mut self) -> Self {
        self.0.quiet = true;
        self
    }

    /// Marks the failure of something other than the command being enqueued. That command may be on its way, so it
    /// must not be tried again or in another manner.
    pub fn belated(mut self) -> Self {
        self.0.belated = true;
        self
    }

    pub fn is_belated(&self) -> bool {
        self.0.belated
    }

    pub fn code(&self) -> ur_result_t {
        self.0.code
    }

    /// The driver's own error number, if the error is the driver's.
    pub fn native(&self) -> Option<i32> {
        self.0.native
    }

    /// Whether the command was refused untouched, so that it may be made in another way.
    pub fn is_unsupported(&self) -> bool {
        self.code() == UR_RESULT_ERROR_UNSUPPORTED_FEATURE && !self.0.belated
    }

    /// Whether the same call may succeed once memory has been freed.
    pub(crate) fn is_out_of_memory(&self) -> bool {
        [
            UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
            UR_RESULT_ERROR_OUT_OF_HOST_MEMORY,
            UR_RESULT_ERROR_OUT_OF_RESOURCES,
            UR_RESULT_ERROR_MEM_OBJECT_ALLOCATION_FAILURE,
        ]
        .contains(&self.code())
            && !self.0.belated
    }

    /// What tells this error's cause from another's, or `None` if it is not to be printed.
    pub(crate) fn printable_cause(&self) -> Option<Cause> {
        (!self.0.quiet).then_some((self.0.origin, self.0.code, self.0.native))
    }
}

pub(crate) type Cause = (&'static Location<'static>, ur_result_t, Option<i32>);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&urox_image::names::readable(&self.0.message))
    }
}

impl std::error::Error for Error {}
