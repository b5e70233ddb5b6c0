//! Images from the real compilers, met by `urox check`, by SYCL programs under `urox run` and by the C API.
//! `cargo xtask test e2e/urox-image` runs these with the toolchain, the built libraries and the test drivers.

mod c_api;
mod check;
mod formats;
mod linking;
mod programs;
mod stage;
mod sycl;
