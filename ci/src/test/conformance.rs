//! The steps that run the whole of `urox-conformance` on a device.

use std::process::Command;

use anyhow::Result;

use super::devices::is_present;
use super::tally::Tally;
use crate::device::Device::{self, CudaSpirv, FakeCudaSpirv, FakeHip};
use crate::site::Site;
use crate::stack::{Stack, no_driver_complaint};

const SUITE_SECONDS: u64 = 900;

pub fn run(tally: &Tally, site: &Site, device: Device) {
    let name = format!("conformance/{}", device.name());
    if is_present(tally, &name, site, device) {
        tally.suite(&name, |runner| {
            let finished = runner.run(command(site, device)?.args(tally.filter.below(&name)), SUITE_SECONDS)?;
            no_driver_complaint(&finished)?;
            Ok(finished)
        });
    }
}

fn command(site: &Site, device: Device) -> Result<Command> {
    let mut suite = Stack::urox(site, device).bare_command(&site.dist.join("bin/urox-conformance"))?;
    suite.arg("--adapter").arg(site.adapter(device.backend())).args(["--verbose", "--forbid-output", "test driver:"]);
    if [CudaSpirv, FakeCudaSpirv].contains(&device) {
        suite.args(["--device", "opencl:0"]).env("UROX_SPIRV", "only");
    } else {
        suite.args(["--device", &format!("{}:0", device.backend())]);
    }
    if device.is_real_gpu() {
        suite.args(["--timeout", "30"]);
    } else {
        // Two devices where a driver can have them.
        suite.env("UROX_FAKE_DEVICES", if device == FakeHip { "gfx90a,gfx90a" } else { "sm_90,sm_90" });
        suite.env("UROX_FAKE_LAUNCH_NS", "3500").env("UROX_TEST_ZE_DEVICES", "2");
    }
    Ok(suite)
}
