//! `urox check`: can this program run on these devices?

mod linked;
mod mapped;
mod report;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use report::Report;
use urox_image::program::{Survey, survey};
use urox_image::{Device, Verdict};

use crate::{output, present};

#[derive(clap::Args)]
pub struct Args {
    /// An architecture (sm_60, 8.6, gfx1034, intel_gpu_pvc, opencl:cpu) or a device of this machine (cuda:0); may be
    /// repeated or separated by commas [default: every device present]
    #[arg(short, long = "device", value_name = "ARCH", value_delimiter = ',')]
    devices: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// An executable, a shared library or a device image. It is read, never run
    file: PathBuf,
}

/// A device, and what the user calls it.
struct Column {
    label: String,
    device: Device,
}

impl Column {
    /// Whether one is an NVIDIA GPU of this machine, and the other the same GPU behind the SPIR-V translator.
    fn is_other_platform_of(&self, other: &Self) -> bool {
        let (own, other) = (&self.device, &other.device);
        let same_gpu = !own.name.is_empty()
            && own.name == other.name
            && own.target.nvidia_sm().is_some_and(|sm| Some(sm) == other.target.nvidia_sm());
        same_gpu && own.target != other.target
    }
}

impl From<&present::Device> for Column {
    fn from(present: &present::Device) -> Self {
        let device = Device { name: present.name.clone(), target: present.target.clone() };
        Self { label: present.selector.clone(), device }
    }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let file = mapped::open(&args.file).with_context(|| format!("cannot read {}", args.file.display()))?;
    let report = examine(&args.file, &file, columns(&args.devices)?)?;
    if args.json {
        output::print_json(&report)?;
    } else {
        report.print()?;
    }
    Ok(if report.runs { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Why the program cannot run on some of these devices, in the words of `urox check`. None if nothing is known against it.
pub fn explain(program: &Path, devices: &[present::Device]) -> Option<String> {
    let report = examine(program, &mapped::open(program).ok()?, devices.iter().map(Column::from).collect()).ok()?;
    let refused = report.devices.iter().filter(|device| device.answer.verdict == Verdict::No && report.has_kernels);
    refused.map(|device| device.diagnosis(program, |verdict| verdict.to_owned())).reduce(|all, next| all + "\n" + &next)
}

/// Whether the program, or a library that it links, has device code.
pub fn has_device_code(program: &Path) -> bool {
    let mut files = [program.to_owned()].into_iter().chain(linked_libraries(program));
    files.any(|path| mapped::open(&path).is_ok_and(|file| !urox_image::program::triples(&file).is_empty()))
}

/// The libraries that the dynamic linker would load for the program, in its order.
pub fn linked_libraries(program: &Path) -> Vec<PathBuf> {
    linked::closure(program).found
}

fn examine(path: &Path, file: &[u8], columns: Vec<Column>) -> anyhow::Result<Report> {
    let devices: Vec<_> = columns.iter().map(|column| column.device.clone()).collect();
    let read = |path: &Path, file: &[u8]| -> anyhow::Result<(PathBuf, Survey)> {
        match survey(file, &devices) {
            Ok(survey) => Ok((path.to_owned(), survey)),
            Err(unreadable) => bail!("{} {unreadable}", path.display()),
        }
    };
    let mut surveys = vec![read(path, file)?];
    let libraries = linked::closure(path);
    for library in &libraries.found {
        let file = mapped::open(library).with_context(|| format!("cannot read {}", library.display()))?;
        surveys.push(read(library, &file)?);
    }
    Ok(Report::new(path, &columns, &surveys, libraries.missing))
}

fn columns(named: &[String]) -> anyhow::Result<Vec<Column>> {
    if named.is_empty() {
        let present = present::devices()?;
        ensure!(
            !present.is_empty(),
            "this machine shows no device; name one, as in `--device sm_80`, or ask `urox doctor` why"
        );
        return Ok(present.iter().map(Column::from).collect());
    }
    named.iter().map(|name| column(name)).collect()
}

fn column(typed: &str) -> anyhow::Result<Column> {
    let name = typed.replace(|c: char| c.is_whitespace() || c == '"' || c == '\'', "").to_ascii_lowercase();
    if name.split_once(':').is_some_and(|(_, index)| index.parse::<u32>().is_ok()) {
        let present = present::devices()?;
        let device = present.iter().find(|device| device.selector == name);
        return device
            .map(Column::from)
            .with_context(|| format!("this machine has no device {name}; see `urox devices`"));
    }
    Ok(Column { device: typed.parse::<urox_image::Target>()?.into(), label: name })
}
