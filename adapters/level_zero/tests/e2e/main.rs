//! Real SYCL programs through the adapter, the real Level Zero loader with its validation layer, and the test driver.

mod broken_drivers;
mod intel_adapter;
mod programs;
mod rig;
