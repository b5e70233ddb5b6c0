//! Every case, by feature. Expectations come from the comments in `ur_api.h`.

mod adapter;
mod argument_checks;
mod async_alloc;
mod bindless_image;
mod buffer;
mod buffer_transfer;
mod burst;
mod command_buffer;
mod command_buffer_events;
mod command_buffer_native;
mod command_buffer_replay;
mod command_buffer_update;
mod commands;
mod context;
mod device;
mod device_global;
mod driver_use;
mod event;
mod fault;
mod fault_scenarios;
mod fault_sweep;
mod fold;
mod hosting;
mod image;
mod image_layout;
mod kernel;
mod launch;
mod lifetime;
mod load;
mod native;
mod one_call_launch;
mod ordering;
mod process;
mod profiling;
mod program;
mod program_damage;
mod query;
mod query_types;
mod queue;
mod random_program;
mod samples;
mod spare_memory;
mod threads;
mod two_devices;
mod unclaimed;
mod usm;
mod usm_pool;
mod usm_transfer;
mod virtual_memory;

use crate::case::{Case, Group};

/// What every file of cases uses.
mod prelude {
    pub use std::ffi::c_void;
    pub use std::ptr::{null, null_mut};

    pub use urox_abi::*;

    pub use crate::case::*;
    pub use crate::support::api::*;
    pub use crate::support::*;

    /// No enumeration has this value, and no set of flags has all these bits.
    pub const UNNAMED: u32 = 0x7fff_fff0;
}

type Register = fn(&mut Group);

const FEATURES: &[(&str, Register)] = &[
    ("adapter", adapter::adapter_cases),
    ("platform", adapter::platform_cases),
    ("device", device::cases),
    ("sub_device", device::partition_cases),
    ("context", context::cases),
    ("queue", queue::cases),
    ("usm", usm::cases),
    ("usm_copy", usm_transfer::copy_cases),
    ("usm_fill", usm_transfer::fill_cases),
    ("usm_2d", usm_transfer::two_dimensional_cases),
    ("usm_hint", usm_transfer::hint_cases),
    ("buffer", buffer::cases),
    ("buffer_map", buffer::map_cases),
    ("buffer_transfer", buffer_transfer::cases),
    ("program", program::cases),
    ("program_link", program::link_cases),
    ("damaged_image", program_damage::cases),
    ("specialization_constant", program::specialization_cases),
    ("device_global", device_global::cases),
    ("kernel", kernel::cases),
    ("launch", launch::cases),
    ("launch_property", launch::property_cases),
    ("one_call_launch", one_call_launch::cases),
    ("command", commands::cases),
    ("event", event::cases),
    ("event_callback", event::callback_cases),
    ("profiling", profiling::cases),
    ("native_handle", native::cases),
    ("native_handle_opencl", native::opencl_ownership_cases),
    ("native_command", native::command_cases),
    ("query", query::cases),
    ("argument_check", argument_checks::cases),
    ("lifetime", lifetime::cases),
    ("ordering", ordering::cases),
    ("burst", burst::cases),
    ("threads", threads::cases),
    ("random_program", random_program::cases),
    ("two_devices", two_devices::cases),
    ("usm_pool", usm_pool::cases),
    ("usm_import", usm_pool::import_cases),
    ("async_alloc", async_alloc::cases),
    ("spare_memory", spare_memory::cases),
    ("virtual_memory", virtual_memory::cases),
    ("memory_export", virtual_memory::export_cases),
    ("command_buffer", command_buffer::cases),
    ("command_buffer_events", command_buffer_events::cases),
    ("command_buffer_native", command_buffer_native::cases),
    ("command_buffer_replay", command_buffer_replay::cases),
    ("command_buffer_update", command_buffer_update::cases),
    ("image", image::cases),
    ("sampler", image::sampler_cases),
    ("bindless_image", bindless_image::cases),
    ("unclaimed", unclaimed::cases),
    ("process", process::cases),
    ("hosting", hosting::cases),
    ("load", load::cases),
    ("device_fault", fault::cases),
    ("driver_use", driver_use::cases),
    ("fault_sweep", fault_sweep::cases),
];

pub fn all() -> Vec<Case> {
    let mut cases = Vec::new();
    for &(feature, register) in FEATURES {
        register(&mut Group { feature, cases: &mut cases });
    }
    cases
}

#[test]
fn names_are_unique() {
    let mut seen = std::collections::HashSet::new();
    for case in all() {
        assert!(seen.insert(case.name.clone()), "two cases are named {}", case.name);
    }
}
