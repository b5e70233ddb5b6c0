//! `urox doctor`: why each backend's devices are or are not there, and what to do.

mod backends;
mod device_nodes;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Context, Result};
use comfy_table::Cell;
use serde::Serialize;
use urox_loader::SONAME;
use urox_loader::inventory::Listed;
use urox_loader::release::{self, Identity};
use urox_loader::selector::{self, Selector, SelectorError};

use crate::allowlist::Allowlist;
use crate::output::{self, Tone};
use crate::present::{self, Machine};
use crate::sycl_runtime::SyclRuntime;

#[derive(clap::Args)]
pub struct Args {
    /// Examine the SYCL runtime that this program would use, not the environment's
    program: Option<OsString>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    /// Something is absent or hidden, which may be just as the user wants it.
    Note,
    Problem,
}

#[derive(Serialize)]
struct Finding {
    status: Status,
    text: String,
}

impl Status {
    fn says(self, text: impl ToString) -> Finding {
        Finding { status: self, text: text.to_string() }
    }
}

#[derive(Serialize)]
struct Section {
    subject: &'static str,
    findings: Vec<Finding>,
}

#[derive(Serialize)]
struct Report {
    /// No problem was found, and a program would see a device.
    healthy: bool,
    visible_devices: Vec<String>,
    sections: Vec<Section>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let find = |name: &OsString| {
        let program = crate::run::find_program(name).filter(|program| program.exists());
        program.with_context(|| format!("there is no program {}", name.display()))
    };
    let program = args.program.as_ref().map(find).transpose()?;
    let runtime = program.as_deref().and_then(SyclRuntime::linked_by);
    let report = examine(runtime.or_else(|| SyclRuntime::likely_for(program.as_deref())).as_ref())?;
    if args.json {
        output::print_json(&report)?;
    } else {
        print(&report)?;
    }
    Ok(if report.healthy { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn examine(runtime: Option<&SyclRuntime>) -> Result<Report> {
    let machine = Machine::scan(runtime, None)?;
    let roots: Vec<_> = machine.root_devices().collect();
    let selector = Selector::from_environment();
    let mut sections = vec![
        Section { subject: "urox", findings: installation(&machine)? },
        Section { subject: "runtime", findings: sycl_runtime(runtime, &roots) },
        Section { subject: "selector", findings: device_selector(&selector, &roots) },
    ];
    let filters = backends::Filters { selector: selector.unwrap_or_default(), allowlist: Allowlist::in_force(runtime) };
    sections.extend(backends::examine(&machine, &roots, &filters));
    if roots.iter().any(|root| root.backend == urox_abi::UR_BACKEND_CUDA) {
        let finding =
            |line: Result<_, _>| line.map_or_else(|text| Status::Note.says(text), |text| Status::Ok.says(text));
        sections
            .push(Section { subject: "onemkl", findings: crate::mkl::libraries().into_iter().map(finding).collect() });
    }
    sections.retain(|section| !section.findings.is_empty());

    let visible_devices: Vec<_> = roots.into_iter().flat_map(|root| filters.visible_parts(root)).collect();
    let has_problem = sections.iter().flat_map(|section| &section.findings).any(|f| f.status == Status::Problem);
    Ok(Report { healthy: !has_problem && !visible_devices.is_empty(), visible_devices, sections })
}

fn installation(machine: &Machine) -> Result<Vec<Finding>> {
    let loader = present::library_folder()?.join(SONAME);
    let mut findings = vec![if loader.exists() {
        Status::Ok.says(format_args!("{} {}", env!("CARGO_PKG_VERSION"), loader.display()))
    } else {
        Status::Problem.says(format_args!("{} is missing; copy all of Urox's folder", loader.display()))
    }];
    if urox_settings::ADAPTERS_FORCE_LOAD.get().is_some() {
        let name = urox_settings::ADAPTERS_FORCE_LOAD.name();
        findings.push(Status::Note.says(format_args!("only the adapters in {name} are loaded; unset it for the rest")));
    }
    findings.extend(backends::failures(machine, None));
    findings.extend(urox_settings::problems().into_iter().map(|problem| Status::Problem.says(problem)));
    Ok(findings)
}

fn sycl_runtime(runtime: Option<&SyclRuntime>, roots: &[Listed]) -> Vec<Finding> {
    let Some(runtime) = runtime else {
        return vec![Status::Note.says(
            "no libsycl was found, so its OpenCL CPU device is not seen here; \
             activate its environment, or run `urox doctor PROGRAM`",
        )];
    };
    let (identity, library) = (runtime.identity(), runtime.library.display());
    let mut findings = vec![match &identity {
        Identity::Served(release) => Status::Ok.says(format_args!("oneAPI {release} {library}")),
        Identity::Foreign(reason) => Status::Problem.says(release::refusal(&runtime.library, reason)),
        Identity::Untold => Status::Note.says(format_args!(
            "the release of {library} cannot be told without Intel's {SONAME} beside it; unless it is one of oneAPI \
             {}, the adapters will offer it no device, and say so",
            urox_abi::Release::served()
        )),
    }];
    let has_cpu = roots.iter().any(|root| root.device_type == urox_abi::UR_DEVICE_TYPE_CPU);
    findings.extend((!has_cpu && !runtime.cpu_driver().exists()).then(|| {
        Status::Note
            .says("it has no CPU driver; `pip install intel-opencl-rt`, or conda's package of that name, adds it")
    }));
    findings.extend(identity.has_loader_built_in().then(|| {
        Status::Note.says(
            "it has Intel's loader and OpenCL adapter built in, so that adapter serves the OpenCL devices below, \
             and Urox the others",
        )
    }));
    findings
}

fn device_selector(selector: &Result<Selector, SelectorError>, roots: &[Listed]) -> Vec<Finding> {
    match selector {
        Err(error) => vec![Status::Problem.says(error)],
        Ok(selector) if *selector == Selector::default() => Vec::new(),
        Ok(selector) => {
            let candidates: Vec<_> = roots.iter().map(Listed::candidate).collect();
            let unmatched = selector.unmatched_terms(&candidates).into_iter();
            let notes = unmatched.map(|term| Status::Note.says(format_args!("`{term}` matches no device here")));
            [Status::Ok.says(format_args!("{}={selector}", selector::VARIABLE))].into_iter().chain(notes).collect()
        }
    }
}

fn print(report: &Report) -> std::io::Result<()> {
    let mut table = output::table(["Subject", "Status", "Finding"]);
    for section in &report.sections {
        for (index, finding) in section.findings.iter().enumerate() {
            let status = match finding.status {
                Status::Ok => Tone::Good.cell("ok"),
                Status::Note => Tone::Warning.cell("note"),
                Status::Problem => Tone::Bad.cell("problem"),
            };
            table.add_row([Cell::new(if index == 0 { section.subject } else { "" }), status, Cell::new(&finding.text)]);
        }
    }
    output::print_table(&table)?;
    output::print(match &report.visible_devices[..] {
        [] => Tone::Bad.paint("\nPrograms see no device."),
        devices => format!("\nPrograms under `urox run` see: {}", output::bold(devices.join(", "))),
    })
}
