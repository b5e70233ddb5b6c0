//! Tables of driver functions, resolved once.
#![allow(unsafe_code)]

use libloading::Library;

/// Declares a table of functions that return a [`super::Status`], and `load`, which resolves it.
///
/// `load` takes a function from a field's name to its symbol, and fails with the first required symbol that is missing.
#[macro_export]
macro_rules! driver_table {
    (
        $(#[$documentation:meta])*
        $visibility:vis struct $table:ident;
        required { $($required:ident($($argument:ty),*);)* }
        optional { $($optional:ident($($optional_argument:ty),*);)* }
    ) => {
        $(#[$documentation])*
        #[allow(non_snake_case, clippy::type_complexity)]
        $visibility struct $table {
            $(pub $required: unsafe extern "C" fn($($argument),*) -> $crate::driver::Status,)*
            $(pub $optional: Option<unsafe extern "C" fn($($optional_argument),*) -> $crate::driver::Status>,)*
        }

        impl $table {
            /// Each field's name, and its parameters' Rust types.
            #[allow(dead_code, reason = "for the tests that compare tables with headers")]
            pub const SIGNATURES: &[(&str, &[&str])] = &[
                $((stringify!($required), &[$(stringify!($argument)),*]),)*
                $((stringify!($optional), &[$(stringify!($optional_argument)),*]),)*
            ];

            pub fn load(
                library: &$crate::driver::Library,
                name: impl Fn(&str) -> String,
            ) -> std::result::Result<Self, String> {
                // SAFETY: each field has the signature that the driver's header gives its symbol.
                unsafe {
                    Ok(Self {
                        $($required: $crate::driver::symbol(library, name(stringify!($required)))?,)*
                        $($optional: $crate::driver::symbol(library, name(stringify!($optional))).ok(),)*
                    })
                }
            }
        }
    };
}

/// # Safety
/// `T` is the symbol's type, and the library is never unloaded.
pub unsafe fn symbol<T: Copy>(library: &Library, name: String) -> Result<T, String> {
    // SAFETY: the caller's promise.
    unsafe { library.get::<T>(name.as_str()) }.map(|symbol| *symbol).map_err(|_| name)
}
