//! The built loader, under Intel's libsycl and under C programs.

mod c_api;
mod discovery;
mod exports;
mod field_cases;
mod stub;
mod support;
