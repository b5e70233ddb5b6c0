//! The steps that run other people's applications, as PyPI has them, and compare their answers with the CPU's.

use super::devices::is_present;
use super::tally::Tally;
use crate::device::Device::{CudaSpirv, FakeCudaSpirv};
use crate::site::Site;
use crate::stack::{Stack, no_driver_complaint};
use crate::toolchain::{Environment, install_all};
use crate::workspace;

const GROUP: &str = "applications/";
const STEP_SECONDS: u64 = 900;

pub fn run(tally: &Tally, site: &Site) {
    if tally.filter.reaches(GROUP) {
        tally.build(site);
    }
    for device in [CudaSpirv, FakeCudaSpirv] {
        let group = format!("{GROUP}{}/", device.name());
        if !is_present(tally, &group, site, device) {
            continue;
        }
        for application in ["llama", "sklearnex", "dpnp", "onemkl", "exchange"] {
            let name = format!("{group}{application}");
            tally.suite(&name, |runner| {
                let mut python =
                    Stack::urox(site, device).command(&Environment::Applications.install()?.join("bin/python"))?;
                if application == "onemkl" {
                    install_all(&[Environment::MklHeaders, Environment::MathHeaders])?;
                    python.env("UROX_TEST_MKL_2026", Environment::Mkl2026.install()?);
                }
                python
                    .arg("-B")
                    .arg(workspace::root().join(format!("conformance/applications/{application}_cases.py")));
                let finished = runner.run(python.args(tally.filter.below(&name)), STEP_SECONDS)?;
                no_driver_complaint(&finished)?;
                Ok(finished)
            });
        }
    }
}
