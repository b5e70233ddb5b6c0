//! The steps that run programs on a device. An unpacked archive runs these alone.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::tally::{Runner, Tally};
use super::{cases, conformance, side_by_side};
use crate::device::Device::{self, Cpu, Cuda, CudaSpirv, FakeCuda, FakeCudaSpirv, FakeHip, HipOnCuda, LevelZero, Pocl};
use crate::process::Finished;
use crate::programs::{CASES_PREFIX, HIP_PREFIX, LOCAL_GPU, NVPTX64_SPECIALIZED, SINGLE_IMAGES, SPIR64_PREFIX};
use crate::site::{self, Site};
use crate::stack::{Loader, Stack};

const PROGRAM_SECONDS: u64 = 300;
/// PoCL lacks device globals and many of Intel's SPIR-V extensions.
const CASES_FOR_POCL: [&str; 10] =
    ["buffers", "bundles", "graphs", "kernels", "lifetimes", "queues", "random", "usm", "pools", "textures"];
const PROBES: [&str; 8] =
    ["overheads", "programs", "graphs", "temporaries", "textures", "sweeps", "image_mismatch", "demo"];
const GROUPS: [&str; 7] = ["conformance/", "sycl/", "specialized/", "probes/", "intel-loader/", "images/", "relocated"];

pub fn run(tally: &Tally, site: &Site) -> Result<()> {
    if GROUPS.iter().any(|group| tally.filter.reaches(group)) {
        tally.build(site);
    }
    if tally.filter.selects("sycl/") {
        tally.timed("compiling programs", || compile_programs(site));
    }
    let steps = |device| {
        conformance::run(tally, site, device);
        if device == Device::NvidiaOpencl { Ok(()) } else { sycl_programs(tally, &Stack::urox(site, device)) }
    };
    [Cuda, CudaSpirv, HipOnCuda, Device::NvidiaOpencl].into_iter().try_for_each(steps)?;
    // A kernel that holds a CPU device spins on a core, so those devices take turns. The halves take about as long.
    let (first, second) = side_by_side(
        || [Cpu, Pocl, LevelZero, FakeCuda].into_iter().try_for_each(steps),
        || [FakeCudaSpirv, FakeHip].into_iter().try_for_each(steps),
    );
    first.and(second)?;
    for device in [Cuda, FakeCuda] {
        let name = format!("probes/{}/ur_launch", device.name());
        if is_present(tally, &name, site, device) {
            tally.check(&name, |runner| benchmark(runner, &Stack::urox(site, device), "ur_launch", &[], 7));
        }
    }
    under_intels_loader(tally, site);
    if is_present(tally, "images/", site, Cuda) {
        for image in SINGLE_IMAGES {
            tally.check(&format!("images/{image}"), |runner| single_image(runner, &Stack::urox(site, Cuda), image));
        }
    }
    tally.check("relocated", |runner| relocated(runner, site));
    Ok(())
}

/// Compiles the SYCL programs on every core. Each step reports its own program's errors.
pub fn compile_programs(site: &Site) {
    let prefixes = [CASES_PREFIX, HIP_PREFIX, SPIR64_PREFIX, NVPTX64_SPECIALIZED];
    let mut names = PROBES.map(String::from).to_vec();
    names.extend(prefixes.iter().flat_map(|prefix| site.programs_named(prefix).unwrap_or_default()));
    _ = site.compile(&names);
}

pub fn run_on_peer(tally: &Tally, site: &Site, peer: Option<&Path>) -> Result<()> {
    let given = peer.is_some() || site.is_packed();
    for &device in if given { &[Cuda][..] } else { &[Cpu, LevelZero] } {
        if let Some(stack) = Stack::peer(site, device, peer)? {
            sycl_programs(tally, &stack)?;
        }
    }
    Ok(())
}

/// Whether the steps under `group` can run. An archive is made for a GPU, so there it is quiet about the rest.
pub fn is_present(tally: &Tally, group: &str, site: &Site, device: Device) -> bool {
    let wanted = device.is_real_gpu()
        || !site.is_packed()
        || tally.filter.prefixes().iter().any(|prefix| prefix.contains(&device.name()));
    let absence = device.why_absent(site);
    if wanted && tally.filter.reaches(group) {
        absence.inspect(|why| tally.skip_absent(group.trim_end_matches('/'), why));
    }
    wanted && absence.is_none()
}

fn sycl_cases(tally: &Tally, step: &str, stack: &Stack) -> Result<()> {
    let group = format!("{step}/{}/", stack.device.name());
    if is_present(tally, &group, stack.site, stack.device) {
        let prefix = format!("{}{CASES_PREFIX}", stack.device.program_prefix());
        for program in stack.site.programs_named(&prefix)? {
            let file = &program[prefix.len()..];
            if stack.device != Pocl || CASES_FOR_POCL.contains(&file) {
                cases::run(tally, &format!("{group}{file}"), stack, &program);
            }
        }
        if [CudaSpirv, FakeCudaSpirv].contains(&stack.device) {
            for program in stack.site.programs_named(SPIR64_PREFIX)? {
                cases::run(tally, &format!("{group}{program}"), stack, &program);
            }
        } else if step == "specialized" {
            cases::run(tally, &format!("{group}{NVPTX64_SPECIALIZED}"), stack, NVPTX64_SPECIALIZED);
        }
    }
    Ok(())
}

fn sycl_programs(tally: &Tally, stack: &Stack) -> Result<()> {
    let device = stack.device.name();
    sycl_cases(tally, "sycl", stack)?;
    if [Cuda, CudaSpirv, FakeCuda, FakeCudaSpirv].contains(&stack.device) {
        let variables = &[("UROX_SPECIALIZE", "verify")];
        sycl_cases(tally, "specialized", &Stack { variables, ..Stack::urox(stack.site, stack.device) })?;
    }
    if is_present(tally, &format!("probes/{device}/"), stack.site, stack.device) {
        tally.check(&format!("probes/{device}/overheads"), |runner| overheads(runner, stack));
        // The Level Zero test driver poses as a GPU, so it would get a GPU's sizes.
        if [Cuda, CudaSpirv, Cpu].contains(&stack.device) {
            tally.check(&format!("probes/{device}/programs"), |runner| benchmark(runner, stack, "programs", &[], 11));
        }
        if [Cuda, Cpu, FakeCuda].contains(&stack.device) {
            let rows = if stack.device == Cpu { 7 } else { 8 };
            tally.check(&format!("probes/{device}/graphs"), |runner| benchmark(runner, stack, "graphs", &[], rows));
        }
        if stack.device == Cuda || stack.device == FakeCuda {
            tally.check(&format!("probes/{device}/temporaries"), |runner| {
                benchmark(runner, stack, "temporaries", &[], 5)
            });
        }
        if [Cuda, Cpu, FakeCuda].contains(&stack.device) {
            let rows = if stack.device == Cpu { 1 } else { 12 };
            tally.check(&format!("probes/{device}/textures"), |runner| benchmark(runner, stack, "textures", &[], rows));
        }
        if stack.device == FakeCudaSpirv {
            let name = format!("probes/{device}/specialized");
            tally.check(&name, |runner| benchmark(runner, stack, "specialized", &[], 7));
        }
        if stack.device == Cpu {
            tally.check("probes/cpu/sweeps", |runner| benchmark(runner, stack, "sweeps", &[], 56));
        }
        if stack.device.backend() != "hip" {
            tally.check(&format!("probes/{device}/image_mismatch"), |runner| {
                let finished = proven(runner, stack, &mut stack.command(&stack.site.program("image_mismatch")?)?)?;
                ensure!(finished.output.contains("ran: true"), finished.ending());
                Ok(())
            });
        }
    }
    Ok(())
}

/// Runs a program that must succeed on `stack` and on nothing else.
fn proven(runner: Runner, stack: &Stack, command: &mut Command) -> Result<Finished> {
    let finished = runner.run(command, PROGRAM_SECONDS)?.succeeded()?;
    stack.verify(&finished)?;
    Ok(finished)
}

fn overheads(runner: Runner, stack: &Stack) -> Result<()> {
    let program = format!("{}overheads", stack.device.program_prefix());
    if stack.device.is_simulated() {
        benchmark(runner, stack, &program, &["launch.", "queue.", "alloc."], 13)
    } else {
        benchmark(runner, stack, &program, &[], 23)
    }
}

/// Benchmarks check their results, so one sample of each row is a test.
fn benchmark(runner: Runner, stack: &Stack, program: &str, prefixes: &[&str], rows: usize) -> Result<()> {
    let mut command = stack.command(&stack.site.program(program)?)?;
    let finished = proven(runner, stack, command.args(["--samples", "1"]).args(prefixes))?;
    let timed = finished.results().filter(|(_, value)| value.parse::<f64>().is_ok()).count();
    ensure!(timed == rows, "{timed} rows, not {rows}: {}", finished.ending());
    Ok(())
}

/// Intel's loader calls a lone adapter directly, and goes through each handle's table with several or when told to.
fn under_intels_loader(tally: &Tally, site: &Site) {
    let all = ["cuda", "hip", "level_zero", "opencl"];
    for (mode, intercept) in [("direct", false), ("intercept", true)] {
        let stack = |device, backends: &[&str], bystanders| {
            let adapters = backends.iter().map(|backend| site.adapter(backend)).collect();
            Stack { loader: Loader::Intel { adapters, intercept }, bystanders, ..Stack::urox(site, device) }
        };
        let check = |name: String, stack: Stack| {
            if is_present(tally, &name, site, stack.device) {
                tally.check(&name, |runner| overheads(runner, &stack));
            }
        };
        for device in [Cuda, Cpu, LevelZero, FakeCuda, FakeHip] {
            check(format!("intel-loader/{}/{mode}", device.name()), stack(device, &[device.backend()], &[]));
        }
        check(format!("intel-loader/all-four/{mode}"), stack(Cpu, &all, &[FakeCuda, FakeHip, LevelZero]));
    }
}

/// A program with one image either runs, or is told of both architectures, or is known not to be compatible.
fn single_image(runner: Runner, stack: &Stack, image: &str) -> Result<()> {
    let program = stack.site.program(&format!("image_mismatch-{image}"))?;
    let finished = runner.run(&mut stack.command(&program)?, PROGRAM_SECONDS)?;
    stack.verify(&finished)?;
    let explanation = finished.output.split_once("exception").map_or("", |(_, rest)| rest);
    let gpu = LOCAL_GPU.unwrap_or_default();
    let acceptable = match image.strip_prefix("sm_").and_then(|number| number.parse::<u32>().ok()) {
        None => finished.status.success(),
        Some(built_for) => {
            let explained =
                built_for > gpu && explanation.contains(image) && explanation.contains(&format!("sm_{gpu}"));
            explained || finished.output.contains("ran: true")
        }
    };
    ensure!(acceptable, finished.ending());
    Ok(())
}

fn relocated(runner: Runner, site: &Site) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let copy = scratch.path().join("a copy of urox");
    runner.run(Command::new("cp").arg("-a").arg(&site.dist).arg(&copy), PROGRAM_SECONDS)?.succeeded()?;
    let mut moved = Site::new(&site::Options::default());
    (moved.dist, moved.runtime) = (copy, site.runtime.clone());
    let stack = Stack::urox(&moved, Device::best());
    proven(runner, &stack, &mut stack.command(&site.program("demo")?)?).map(drop)
}
