//! `urox cache warm`: has the adapter compile SPIR-V kernels ahead of a run, so that the cache holds them.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context as _, Result, anyhow, ensure};
use rayon::prelude::*;
use serde::Serialize;
use urox_image::program::{Inventory, Judgement, Module};
use urox_loader::objects::Context;
use urox_loader::target;

use crate::check::{Subject, mapped};
use crate::output;
use crate::present::Machine;

#[derive(Clone, Copy, Default, Serialize)]
pub struct Warmed {
    pub kernels: usize,
    pub failed: usize,
}

/// A library's kernels are many, and few of them are launched, so only those of the named files and folders count.
#[allow(unsafe_code)]
pub fn warm(paths: &[PathBuf]) -> Result<Warmed> {
    // Or dpctl's kernels would be cached as drafts.
    // SAFETY: no other thread runs yet.
    unsafe { std::env::set_var(urox_settings::SPECIALIZE.name(), "off") };
    let mut files = Vec::new();
    for path in paths {
        let subject = Subject::named(path)?;
        files.extend(subject.files.into_iter().filter(|file| file.starts_with(&subject.path)));
    }
    let (machine, selector) = Machine::with_both_platforms()?;
    let (mut architectures, mut gpus) = (HashSet::new(), Vec::new());
    let selected = Vec::from_iter(machine.root_devices().flat_map(|root| root.select(&selector)));
    for root in
        machine.root_devices().filter(|root| selected.iter().any(|it| it.selector_name() == root.selector_name()))
    {
        if let Some(target) = target::of(&root.device).filter(|it| it.translates() && architectures.insert(it.clone()))
        {
            let context =
                Context::new(&root.device).map_err(|code| anyhow!("cannot use {} ({code:?})", root.label()))?;
            gpus.push((context, urox_image::Device::from(target)));
        }
    }
    ensure!(!gpus.is_empty(), "there is no NVIDIA GPU here that can run SPIR-V; `urox doctor` says why");

    let (progress, mut total) = (output::kernel_progress(0), Warmed::default());
    for path in &files {
        let file = mapped::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        let inventory = Inventory::of(&file).map_err(|unreadable| anyhow!("{} {unreadable}", path.display()))?;
        for (context, device) in &gpus {
            let judgement = Judgement::new(&inventory, device);
            let (modules, functions) = (judgement.modules().concat(), judgement.function_modules());
            progress.inc_length(modules.iter().map(|module| module.kernels as u64).sum());
            let compile = |module: &Module| {
                let compiled = compile(context, module, &functions).min(module.kernels);
                progress.inc(module.kernels as u64);
                Warmed { kernels: compiled, failed: module.kernels - compiled }
            };
            for Warmed { kernels, failed } in modules.par_iter().map(compile).collect::<Vec<_>>() {
                total = Warmed { kernels: total.kernels + kernels, failed: total.failed + failed };
            }
        }
    }
    Ok(total)
}

/// Returns how many kernels the cache now has.
fn compile(context: &Context, module: &Module, functions: &[Module]) -> usize {
    let code = Vec::from_iter([module].into_iter().chain(functions).map(Module::code));
    let Ok(program) = context.build(&Vec::from_iter(code.iter().map(|it| &it[..])), module.options) else { return 0 };
    program.kernel_names().unwrap_or_default().par_iter().filter(|name| program.compile_kernel(name).is_ok()).count()
}
