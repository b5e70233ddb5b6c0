//! The findings for each backend: its adapter, its devices, and whatever hides one.

use std::env;
use std::path::Path;

use urox_abi::*;
use urox_loader::discovery::{self, Found};
use urox_loader::inventory::{self, Listed};
use urox_loader::library::Refusal;
use urox_loader::selector::{self, Selector, backend_name, device_type_name};

use super::{Finding, Section, Status, device_nodes};
use crate::allowlist::Allowlist;
use crate::present::Machine;

/// The backends that Urox has adapters for, with the variables by which their drivers hide devices.
const UROX_BACKENDS: [(ur_backend_t, &[&str]); 4] = [
    (UR_BACKEND_CUDA, &["CUDA_VISIBLE_DEVICES"]),
    (UR_BACKEND_HIP, &["HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"]),
    (UR_BACKEND_LEVEL_ZERO, &["ZE_AFFINITY_MASK"]),
    (UR_BACKEND_OPENCL, &[]),
];

/// What stands between the devices that adapters offer and a SYCL program.
pub struct Filters {
    pub selector: Selector,
    pub allowlist: Option<Allowlist>,
}

impl Filters {
    fn allowlist_against(&self, root: &Listed) -> Option<&Allowlist> {
        let vendor = root.device.info(UR_DEVICE_INFO_VENDOR_ID).unwrap_or(0);
        let hides = |list: &&Allowlist| {
            list.hides(backend_name(root.platform.backend()), device_type_name(root.device_type), vendor)
        };
        self.allowlist.as_ref().filter(hides)
    }

    fn why_hidden(&self, root: &Listed) -> Option<String> {
        if inventory::is_dropped_by_sycl(root.platform) {
            Some("libsycl ignores this vendor's OpenCL platform; use the GPU through cuda or hip".to_owned())
        } else if let Some(list) = self.allowlist_against(root).filter(|list| !list.is_lifted_by_run) {
            Some(format!("the allowlist in {} leaves it out; set SYCL_DEVICE_ALLOWLIST to nothing", list.source))
        } else if !self.selector.selects(root.candidate()) && !self.selector.looks_inside(root.candidate()) {
            Some(format!("{} leaves it out; unset that, or make it accept this device", selector::VARIABLE))
        } else {
            None
        }
    }

    pub fn visible_parts(&self, root: Listed) -> Vec<String> {
        if self.why_hidden(&root).is_some() {
            return Vec::new();
        }
        root.select(&self.selector).iter().map(Listed::label).collect()
    }

    fn finding(&self, root: &Listed) -> Finding {
        let device = format!("{} {}", root.label(), root.device.name());
        match (self.why_hidden(root), self.allowlist_against(root)) {
            (Some(reason), _) => Status::Note.says(format_args!("{device} is hidden: {reason}")),
            (None, Some(list)) => Status::Note.says(format_args!(
                "{device} is hidden by the allowlist in {}, except from programs started by `urox run`",
                list.source
            )),
            (None, None) => {
                let driver =
                    root.device.text(UR_DEVICE_INFO_DRIVER_VERSION).map(|version| format!(", driver {version}"));
                Status::Ok.says(device + &driver.unwrap_or_default())
            }
        }
    }
}

pub fn examine(machine: &Machine, roots: &[Listed], filters: &Filters) -> Vec<Section> {
    let section = |(backend, subject): (ur_backend_t, &'static str)| {
        let hiding_variables = UROX_BACKENDS.iter().find(|(known, _)| *known == backend).map(|(_, names)| *names);
        let adapters = machine.discovery.adapters.iter().filter(|found| found.adapter.backend() == backend);
        let mut findings: Vec<_> = adapters.flat_map(adapter).chain(failures(machine, Some(backend))).collect();
        if findings.is_empty() && hiding_variables.is_some() && urox_settings::ADAPTERS_FORCE_LOAD.get().is_none() {
            findings.push(Status::Note.says(format_args!("{} is not installed", discovery::file_name(subject))));
        }
        if backend == UR_BACKEND_LEVEL_ZERO {
            findings.extend(level_zero_in_use(machine));
        }
        findings.extend(roots.iter().filter(|root| root.backend == backend).map(|root| filters.finding(root)));
        for name in hiding_variables.unwrap_or_default() {
            let note = |value| format!("{name} is {value:?}, so the driver shows only those devices; unset it for all");
            findings.extend(env::var_os(name).map(|value| Status::Note.says(note(value))));
        }
        findings.extend(device_nodes::examine(backend, Path::new("/")));
        Section { subject, findings }
    };
    selector::BACKENDS.map(section).into()
}

fn adapter(Found { adapter, path }: &Found) -> Vec<Finding> {
    let maker = if adapter.is_urox() { "Urox's adapter" } else { "adapter" };
    let shortfall = match (adapter.diagnosis(), adapter.platforms()) {
        (Some(diagnosis), _) => Some(diagnosis),
        (None, Err(code)) => Some(format!("the adapter fails to list its platforms: {code:?}")),
        (None, Ok(platforms)) => platforms.is_empty().then(|| "the adapter finds no driver or device".to_owned()),
    };
    let loaded = Status::Ok.says(format_args!("{maker} {}", path.display()));
    [loaded].into_iter().chain(shortfall.map(|text| Status::Note.says(text))).collect()
}

pub fn failures(machine: &Machine, backend: Option<ur_backend_t>) -> impl Iterator<Item = Finding> {
    let failures = machine.discovery.failures.iter().filter(move |failure| failure.backend == backend);
    failures.map(|failure| match failure.refusal {
        Refusal::Unusable(_) => Status::Problem.says(failure),
        Refusal::Declined(_) => Status::Note.says(failure),
    })
}

fn level_zero_in_use(machine: &Machine) -> Option<Finding> {
    let discovery = &machine.discovery;
    let loaded = discovery.adapters.iter().find(|found| found.adapter.backend() == UR_BACKEND_LEVEL_ZERO);
    let mut declined = discovery.failures.iter().filter(|failure| matches!(failure.refusal, Refusal::Declined(_)));
    let is_urox = match loaded {
        Some(found) => found.adapter.is_urox(),
        None => declined.find(|failure| failure.backend == Some(UR_BACKEND_LEVEL_ZERO)).map(|_| false)?,
    };
    Some(Status::Ok.says(if is_urox {
        "Urox's adapter is in use; UROX_LEVEL_ZERO=intel picks Intel's, where it is installed".to_owned()
    } else {
        "Intel's adapter is in use; UROX_LEVEL_ZERO=urox picks Urox's, which also names what is missing".to_owned()
    }))
}
