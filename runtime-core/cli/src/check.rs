//! `urox check`: can this program run on these devices?

mod column;
mod compile;
mod linked;
pub mod mapped;
mod print;
mod refusers;
mod report;
mod sample;
mod subject;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use rayon::prelude::*;
use urox_image::Device;
use urox_image::program::{Inventory, Judgement, Module, Trial};

use crate::output;
use column::Column;
use report::{Examined, Report};
pub use subject::Subject;

#[derive(clap::Args)]
pub struct Args {
    /// A product (H100, "RTX 4090", MI300X), an architecture (sm_86, gfx1034, opencl:cpu) or a device of this machine
    /// (cuda:0); may be repeated or separated by commas [default: every device present]
    #[arg(short, long = "device", value_name = "NAME", value_delimiter = ',')]
    devices: Vec<String>,
    /// Compile every SPIR-V kernel for NVIDIA GPUs, on all cores. It needs libnvvm, but no GPU
    #[arg(long)]
    compile: bool,
    /// Compile only one SPIR-V module in this many
    #[arg(long, value_name = "N", requires = "compile")]
    every: Option<NonZeroUsize>,
    /// Print JSON, one object for each FILE
    #[arg(long)]
    json: bool,
    /// Executables, shared libraries, device images, folders or Python environments. They are read, never run
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let columns = column::named(&args.devices)?;
    let subjects = args.files.iter().map(|path| Subject::named(path)).collect::<Result<Vec<_>>>()?;

    // Programs share libraries, and each is read once.
    let paths = BTreeSet::from_iter(subjects.iter().flat_map(|subject| &subject.files).map(PathBuf::as_path));
    let open = |path: &Path| mapped::open(path).with_context(|| format!("cannot read {}", path.display()));
    let maps = paths.into_iter().map(|path| Ok((path, open(path)?))).collect::<Result<Vec<_>>>()?;
    let inventories = maps.par_iter().map(|(path, map)| {
        Ok((*path, Inventory::of(map).map_err(|unreadable| anyhow!("{} {unreadable}", path.display()))?))
    });
    let inventories = inventories.collect::<Vec<Result<_>>>().into_iter().collect::<Result<BTreeMap<_, _>>>()?;

    let plans: Vec<_> = subjects.iter().map(|subject| plan(subject, &columns, &inventories)).collect();
    let jobs = plans.iter().flatten().flat_map(|(path, devices)| devices.iter().map(|&device| (*path, device)));
    let jobs = Vec::from_iter(HashSet::<(&Path, &Device)>::from_iter(jobs));
    let judgements: Vec<_> = jobs.par_iter().map(|(path, device)| Judgement::new(&inventories[path], device)).collect();
    let modules = |((path, device), judgement): (&(&Path, &Device), _)| Modules {
        sets: Judgement::modules(judgement),
        functions: Judgement::function_modules(judgement),
        sm: device.target.nvidia_sm().unwrap_or_default(),
        are_programs_own: inventories[path].is_executable,
    };
    let trials = try_modules(&args, &jobs.iter().zip(&judgements).map(modules).collect::<Vec<_>>())?;
    let tallies = judgements.par_iter().zip(&trials).map(|(judgement, trials)| judgement.tally(trials));
    let tallies: HashMap<_, _> = jobs.into_par_iter().zip(tallies).collect();

    let (mut all_run, mut any_runs) = (true, false);
    for (index, (subject, rows)) in subjects.iter().zip(plans).enumerate() {
        let examined = rows.into_iter().map(|(path, devices)| Examined {
            path,
            inventory: &inventories[path],
            on_devices: devices.into_iter().map(|device| (device, &tallies[&(path, device)])).collect(),
        });
        let report = Report::new(subject, &columns, &examined.collect::<Vec<_>>(), args.compile);
        all_run &= report.runs;
        any_runs |= report.devices.iter().any(|device| device.answer.runs);
        if args.json {
            output::print_json(&report)?;
        } else {
            (index > 0).then(|| output::print("")).transpose()?;
            print::report(&report)?;
        }
    }
    (any_runs && !args.json).then(print::limits).transpose()?;
    Ok(if all_run { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Each of the subject's files that has code, with the platform that it would run on in each column.
fn plan<'a>(
    subject: &'a Subject,
    columns: &'a [Column],
    inventories: &BTreeMap<&Path, Inventory>,
) -> Vec<(&'a Path, Vec<&'a Device>)> {
    let all: Vec<_> = subject.files.iter().map(|path| &inventories[path.as_path()]).collect();
    let with_code = subject.files.iter().zip(&all).filter(|(_, file)| file.has_code());
    let row = |(path, file): (&'a PathBuf, _)| {
        let process = if subject.is_folder { std::slice::from_ref(file) } else { &all };
        (path.as_path(), columns.iter().map(|column| column.platform_for(process)).collect())
    };
    with_code.map(row).collect()
}

fn try_modules<'a>(args: &Args, work: &[Modules<'a>]) -> Result<Vec<Vec<Trial<'a>>>> {
    let mut trials = sample::translate(work);
    if args.compile {
        let compiled = compile::compile(work, args.every.map_or(1, NonZeroUsize::get))?;
        trials.iter_mut().zip(compiled).for_each(|(trials, compiled)| trials.extend(compiled));
    }
    Ok(trials)
}

/// The SPIR-V that one file would have translated for one GPU.
struct Modules<'a> {
    sets: Vec<Vec<Module<'a>>>,
    functions: Vec<Module<'a>>,
    sm: u32,
    are_programs_own: bool,
}

/// The libraries that the dynamic linker would load for the program, in its order.
pub fn linked_libraries(program: &Path) -> Vec<PathBuf> {
    linked::closure(program).found
}
