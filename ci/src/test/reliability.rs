//! The steps that make drivers fail, run the suite under valgrind, and host a SYCL library in Python.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::side_by_side;
use super::tally::Tally;
use crate::device::Device::{self, Cpu, FakeCuda, FakeHip, LevelZero, Pocl};
use crate::programs::HIP_ARCHITECTURE;
use crate::site::Site;
use crate::stack::Stack;
use crate::toolchain::Environment;
use crate::workspace;

pub const GROUPS: [&str; 3] = ["faults/", "valgrind", "python/"];
const STEP_SECONDS: u64 = 900;
const WHOLE_SUITE_SECONDS: u64 = 4 * 3600;

/// What valgrind has time for in every run: the cases about who frees what, and when.
const UNDER_VALGRIND: [&str; 7] =
    ["lifetime/", "threads/each_step", "buffer", "async_alloc/", "virtual_memory/", "command_buffer/", "process/"];
const NOT_UNDER_VALGRIND: [&str; 11] = [
    // These judge the process's size, or are too large for valgrind.
    "load/",
    "a_thousand_reloads",
    "spends_nothing",
    "exhaustion",
    "beyond_4_gib",
    "2_to_the_31",
    // These lose memory by design. A forked child loses what other threads held.
    "usm_still_allocated",
    "fork_after",
    "fork_while",
    // These need a test driver to be named.
    "fault_sweep/",
    "driver_use/",
];

pub fn run(tally: &Tally, site: &Site) {
    if GROUPS.iter().any(|group| tally.filter.reaches(group)) {
        tally.build(site);
    }
    side_by_side(|| faults(tally, site), || valgrind(tally, site));
    python(tally, site);
}

fn faults(tally: &Tally, site: &Site) {
    for device in [FakeCuda, FakeHip, LevelZero, Pocl, Cpu] {
        let name = format!("faults/{}", device.name());
        let cases = tally.filter.below(&name);
        tally.suite(&name, |runner| runner.run(&mut sweep(site, device, &cases)?, STEP_SECONDS));
    }
}

fn valgrind(tally: &Tally, site: &Site) {
    for device in [FakeCuda, FakeHip, LevelZero, Pocl] {
        let name = format!("valgrind/{}", device.name());
        let (is_named, mut cases) =
            (tally.filter.prefixes().iter().any(|it| it.starts_with("valgrind")), tally.filter.below(&name));
        if !is_named {
            cases = UNDER_VALGRIND.map(String::from).to_vec();
        }
        if is_named || device == FakeCuda {
            let limit = if is_named { WHOLE_SUITE_SECONDS } else { STEP_SECONDS };
            tally.suite(&name, |runner| runner.run(under_valgrind(site, device)?.args(cases), limit));
        }
    }
}

fn python(tally: &Tally, site: &Site) {
    for device in [Cpu, LevelZero, FakeCuda] {
        tally.suite(&format!("python/{}", device.name()), |runner| {
            let mut python = Stack::urox(site, device).command(&Environment::Python.install()?.join("bin/python"))?;
            python.arg(workspace::root().join("conformance/sycl/hosts.py")).arg(site.program("plugin")?);
            runner.run(&mut python, STEP_SECONDS)
        });
    }
}

/// Adds the suite and its arguments to `launcher`, or else starts it alone, with two devices where a driver has them.
fn suite(site: &Site, device: Device, launcher: Option<(PathBuf, &[String])>) -> Result<Command> {
    let (stack, suite) = (Stack::urox(site, device), site.dist.join("bin/urox-conformance"));
    let mut command = stack.bare_command(launcher.as_ref().map_or(&suite, |(program, _)| program))?;
    if let Some((_, arguments)) = launcher {
        command.args(arguments).arg(suite);
    }
    command.arg("--adapter").arg(site.adapter(device.backend()));
    command.args(["--device", &format!("{}:0", device.backend())]);
    command.env("UROX_FAKE_DEVICES", format!("sm_90,sm_90,{HIP_ARCHITECTURE},{HIP_ARCHITECTURE}"));
    command.env("UROX_TEST_ZE_DEVICES", "2");
    Ok(command)
}

fn sweep(site: &Site, device: Device, cases: &[String]) -> Result<Command> {
    let mut command = suite(site, device, None)?;
    let driver = match device {
        FakeCuda => site.test_drivers.join("cuda/libcuda.so.1"),
        FakeHip => site.test_drivers.join("hip/libamdhip64.so.6"),
        LevelZero => site.test_drivers.join("level_zero/liburox_test_level_zero.so"),
        _ => site.program("failing_opencl").inspect(|layer| _ = command.env("OPENCL_LAYERS", layer))?,
    };
    command.args(["--verbose", "--timeout", "300", "--forbid-output", "test driver:", "--test-driver"]).arg(driver);
    // PoCL starts quickly, so it takes all but what it lacks or compiles anew for each run.
    let on_intels_driver = ["fault_sweep/program_link", "fault_sweep/device_global"];
    match device {
        _ if !cases.is_empty() => command.args(cases),
        Cpu => command.args(on_intels_driver),
        Pocl => {
            command.args(["fault_sweep/", "driver_use/"]).args(on_intels_driver.map(|it| format!("--exclude={it}")))
        }
        _ => command.args(["fault_sweep/", "driver_use/"]),
    };
    Ok(command)
}

fn under_valgrind(site: &Site, device: Device) -> Result<Command> {
    let options = "--quiet --trace-children=yes --trace-children-skip=*/ld*,*/clang*,*/llvm-spirv --fair-sched=yes \
        --leak-check=full --show-leak-kinds=definite --errors-for-leak-kinds=definite --error-exitcode=9 \
        --child-silent-after-fork=yes --num-callers=30";
    let mut options: Vec<_> = options.split_whitespace().map(String::from).collect();
    options.push(format!("--suppressions={}", workspace::root().join("conformance/drivers/valgrind.supp").display()));
    let mut command = suite(site, device, Some((Environment::Valgrind.install()?.join("bin/valgrind"), &options)))?;
    command.args(["--timeout", "900"]).args(NOT_UNDER_VALGRIND.map(|it| format!("--exclude={it}")));
    Ok(command)
}
