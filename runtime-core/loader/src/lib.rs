//! `libur_loader.so.0`: finds adapters, applies the device selector and dispatches calls.

pub mod selector;
pub mod settings;
