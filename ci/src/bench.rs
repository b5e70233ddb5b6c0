//! `bench`: times Urox and a peer adapter in turns, in one run, so that their ratio means something.

mod chart;
mod table;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};

use crate::device::Device;
use crate::filter::Filter;
use crate::process;
use crate::site::{self, Site};
use crate::stack::Stack;
use table::{Side, Table};

#[derive(clap::Args)]
pub struct Options {
    /// Run only the rows whose names start so [default: launch queue alloc async copy fill app graph image program
    /// startup ur driver]. The others are kernel, memory, random, scale, specialized, sweep and cost
    rows: Vec<String>,
    /// The adapter library to compare with [default: the packed one, else Intel's for the device]
    #[arg(long, value_name = "PATH")]
    peer: Option<PathBuf>,
    /// Time Urox alone
    #[arg(long, conflicts_with = "peer")]
    no_peer: bool,
    /// [default: cuda where there is an NVIDIA GPU, else cpu]
    #[arg(long)]
    device: Option<Device>,
    /// Run each program this often on each side, and take the median
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Time each row this often within a run [default: 9]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    samples: Option<u32>,
    /// Give the programs one core
    #[arg(long)]
    pin_one_core: bool,
    /// End a program that runs for longer than this
    #[arg(long, value_name = "SECONDS", default_value_t = 120)]
    timeout: u64,
    /// Also write the results to this file
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Draw the main speed-ups in this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Time nothing, and draw the results that --save wrote to this file
    #[arg(long, value_name = "FILE", requires = "chart", conflicts_with_all = ["rows", "save"])]
    from: Option<PathBuf>,
    #[command(flatten)]
    site: site::Options,
}

struct Benchmark {
    program: &'static str,
    /// What the names of its rows start with.
    groups: &'static [&'static str],
    /// Processes in each round: a row that times a whole process has one sample in each.
    processes: u32,
}

const BENCHMARKS: [Benchmark; 14] = [
    Benchmark {
        program: "overheads",
        groups: &["launch.", "queue.", "alloc.", "copy.", "fill.", "app."],
        processes: 1,
    },
    Benchmark { program: "graphs", groups: &["graph."], processes: 1 },
    Benchmark { program: "programs", groups: &["program."], processes: 1 },
    Benchmark { program: "ur_launch", groups: &["ur.", "driver."], processes: 1 },
    Benchmark { program: "startup-1", groups: &["startup.one_kernel"], processes: 3 },
    Benchmark { program: "startup-1000", groups: &["startup.thousand_kernels"], processes: 3 },
    Benchmark { program: "kernels", groups: &["kernel."], processes: 1 },
    Benchmark { program: "memory", groups: &["memory.", "random."], processes: 1 },
    Benchmark { program: "beside", groups: &["beside."], processes: 1 },
    Benchmark { program: "scale", groups: &["scale."], processes: 1 },
    Benchmark { program: "specialized", groups: &["specialized."], processes: 1 },
    Benchmark { program: "sweeps", groups: &["sweep."], processes: 1 },
    Benchmark { program: "temporaries", groups: &["async."], processes: 1 },
    Benchmark { program: "textures", groups: &["image."], processes: 1 },
];

/// Returns whether every row gave a right result.
pub fn run(options: &Options) -> Result<bool> {
    let (results, is_sound) = match &options.from {
        Some(file) => (fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?, true),
        None => {
            let table = time_rows(options)?;
            print!("{table}");
            (table.to_string(), table.is_sound())
        }
    };
    let write = |file: &Path, text| fs::write(file, text).with_context(|| format!("cannot write {}", file.display()));
    if let Some(file) = &options.save {
        write(file, results.clone())?;
    }
    if let Some(file) = &options.chart {
        write(file, chart::draw(&results)?)?;
    }
    Ok(is_sound)
}

fn time_rows(options: &Options) -> Result<Table> {
    let (site, filter) = (Site::new(&options.site), Filter::new(&options.rows));
    let device = options.device.unwrap_or_else(Device::best);
    ensure!(device.why_absent(&site).is_none(), "{}", device.why_absent(&site).unwrap_or_default());
    let chosen: Vec<_> = BENCHMARKS
        .iter()
        .filter(|benchmark| benchmark.groups.iter().any(|group| filter.reaches(group)))
        .filter(|benchmark| {
            !["beside", "kernels", "memory", "scale", "specialized", "sweeps"].contains(&benchmark.program)
                || !options.rows.is_empty()
        })
        .filter(|benchmark| {
            !["beside", "memory", "ur_launch"].contains(&benchmark.program) || device.backend() == "cuda"
        })
        .collect();
    site.build()?;
    site.compile(&chosen.iter().map(|benchmark| benchmark.program).collect::<Vec<_>>())?;

    let mut sides = vec![(Side::Urox, Stack::urox(&site, device))];
    if !options.no_peer {
        sides.extend(Stack::peer(&site, device, options.peer.as_deref())?.map(|stack| (Side::Peer, stack)));
    }
    if options.pin_one_core {
        process::pin_to_one_core()?;
    }
    let mut table = Table::default();
    for _ in 0..options.rounds {
        for benchmark in &chosen {
            for _ in 0..benchmark.processes {
                for (side, stack) in &sides {
                    let command = stack.command(&site.program(benchmark.program)?)?;
                    measure(&mut table, *side, stack, benchmark.program, command, options)?;
                }
                // Whoever goes second meets a warmer machine.
                sides.reverse();
            }
        }
        if !options.rows.is_empty() {
            adapter_costs(&mut table, &site, options)?;
        }
    }
    ensure!(!table.is_empty(), "no row's name starts with {}; --help lists them", options.rows.join(" or "));
    Ok(table)
}

/// Each adapter over a driver that is told to do nothing.
fn adapter_costs(table: &mut Table, site: &Site, options: &Options) -> Result<()> {
    for device in [Device::FakeCuda, Device::FakeHip, Device::LevelZero, Device::Cpu] {
        let (group, stack) = (format!("cost.{}", device.backend()), Stack::urox(site, device));
        if !Filter::new(&options.rows).reaches(&group) || device.why_absent(site).is_some() {
            continue;
        }
        for program in ["adapter_cost", "scale"] {
            let mut command = stack.command(&site.program(program)?)?;
            command.env("UROX_FAKE_DO_NOTHING", "1").env("UROX_TEST_ZE_IDLE", "1");
            command.env_remove("UROX_FAKE_LAUNCH_NS").env_remove("ZE_ENABLE_VALIDATION_LAYER");
            if device == Device::Cpu {
                command.env("OPENCL_LAYERS", site.program("idle_opencl")?);
            }
            measure(table, Side::Urox, &stack, &group, command, options)?;
        }
    }
    Ok(())
}

fn measure(
    table: &mut Table,
    side: Side,
    stack: &Stack,
    program: &str,
    mut command: Command,
    options: &Options,
) -> Result<()> {
    command.args(options.samples.iter().flat_map(|samples| ["--samples".to_owned(), samples.to_string()]));
    command.args(Filter::new(&options.rows).prefixes());
    command.env("BENCH_STARTED_NS", SystemTime::now().duration_since(UNIX_EPOCH)?.as_nanos().to_string());
    let finished = process::run(&mut command, Duration::from_secs(options.timeout))?;
    let verified = stack.verify(&finished).map(|()| table.add(side, program, &finished));
    if let Err(error) = finished.succeeded().and(verified) {
        table.add_failure(side, program, &format!("{error:#}"));
    }
    Ok(())
}
