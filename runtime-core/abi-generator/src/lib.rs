//! Turns the ABI table (`runtime-core/abi/table`) into Rust types, entry points and C headers.

/// Appends a formatted line to a `String`.
macro_rules! emit {
    ($out:expr, $($format:tt)*) => {{
        $out.push_str(&format!($($format)*));
        $out.push('\n');
    }};
}

mod boundary;
mod c_header;
mod layout_check;
mod rust_types;
mod table;

pub use boundary::{entry_points, info_queries};
pub use c_header::headers;
pub use layout_check::layout_assertions;
pub use rust_types::rust_types;

/// Every symbol that the loader exports.
pub fn loader_exports() -> Vec<String> {
    let table = table::Table::merged();
    table.functions.keys().filter(|name| !table.adapter_exports.contains(name)).cloned().collect()
}
