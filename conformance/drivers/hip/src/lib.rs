//! Exports the fake GPU as `libamdhip64.so.6`. See `conformance/drivers/fake/README.md`.
#![allow(unsafe_code)]

use urox_fake_gpu::api;
use urox_fake_gpu::config::{Vendor, visible_models};
use urox_test_hip_front::Gpu;

macro_rules! in_process {
    ($($name:ident $parameters:tt;)*) => {
        Gpu { $($name: api::$name,)* architecture }
    };
}

#[unsafe(no_mangle)]
static UROX_GPU_BEHIND_HIP: Gpu =
    Gpu { cuInit: |_| api::initialize_as_amd(), ..urox_fake_gpu::for_all_entry_points!(in_process) };

fn architecture(ordinal: usize) -> String {
    visible_models(Vendor::Amd).swap_remove(ordinal).architecture
}
