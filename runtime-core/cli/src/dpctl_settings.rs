//! `urox dpctl-settings`: the variables that the wheel's Python module sets before dpctl is imported.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use urox_loader::discovery;
use urox_loader::selector::{self, Selector};

use crate::sycl_runtime::SyclRuntime;
use crate::{allowlist, intel_loader, output, present};

#[derive(clap::Args)]
pub struct Args {
    /// The prefix that dpctl is installed in
    prefix: PathBuf,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let runtime = SyclRuntime::in_folder(&args.prefix.join("lib")).or_else(|| SyclRuntime::likely_for(None));
    let lifting = allowlist::lifting_setting(runtime.as_ref());
    let mut settings = Vec::from_iter(lifting.map(|(name, value)| (name, value.into())));
    settings.extend(runtime.as_ref().and_then(SyclRuntime::opencl_drivers));
    // `urox run` or a parent process may have seen to the selector.
    if Selector::before_widening().is_none() && std::env::var_os(selector::VARIABLE).is_some() {
        let selector = Selector::from_environment()?;
        settings.push((selector::VARIABLE, selector.to_string().into()));
        settings.extend(intel_loader::selector_settings(&selector));
    }
    if !runtime.is_some_and(|runtime| runtime.folder().join(discovery::file_name("cuda")).exists()) {
        settings.push(intel_loader::search_path(&present::library_folder()?, None)?);
    }
    let settings: BTreeMap<_, _> = settings.iter().map(|(name, value)| (name, value.to_string_lossy())).collect();
    output::print_json(&settings)?;
    Ok(ExitCode::SUCCESS)
}
