//! Level Zero's types, constants and function pointer types, limited to what Urox uses. Nothing here links a library.
//!
//! Enumerations are integer newtypes, since a driver may return a value that these headers do not know.
#![no_std]

#[allow(unsafe_code, non_camel_case_types, non_snake_case, clippy::all, clippy::undocumented_unsafe_blocks)]
mod bindings;
mod lists;

pub use bindings::*;
pub use lists::RESULTS;

impl ze_result_t {
    /// The constant's name, if the headers have one for this value.
    pub fn name(self) -> Option<&'static str> {
        RESULTS.iter().find(|(result, _)| *result == self).map(|(_, name)| *name)
    }
}

/// The header's `ZE_MAKE_VERSION`.
pub const fn make_version(major: u32, minor: u32) -> u32 {
    major << 16 | minor
}
