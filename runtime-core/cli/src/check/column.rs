//! The devices to check against. An NVIDIA GPU is one device here, although it has two platforms.

use anyhow::{Context, Result, ensure};
use urox_image::program::Inventory;
use urox_image::{Device, Target};
use urox_loader::{inventory, target};
use urox_settings::Spirv;

use crate::present::Machine;

#[derive(Clone)]
pub struct Column {
    /// What the user calls it.
    pub label: String,
    pub device: Device,
    /// The same GPU behind the SPIR-V translator, where a program may be given either.
    translated: Option<Device>,
    /// Why this machine cannot translate SPIR-V for it.
    pub lacks_compiler: Option<String>,
    pub lacks_math_library: bool,
}

impl Column {
    /// The platform that a process made of these files is given.
    pub fn platform_for(&self, files: &[&Inventory]) -> &Device {
        let has = |triple| files.iter().any(|file| file.has_triple(triple));
        self.translated.as_ref().filter(|_| has("spir64") && !has("nvptx64")).unwrap_or(&self.device)
    }

    fn new(label: String, device: Device, may_translate: bool) -> Self {
        let translated = match &device.target {
            Target::Cuda(gpu) if may_translate => Some(Target::spirv_on_cuda(gpu.sm / 10, gpu.sm % 10)),
            _ => None,
        };
        let translated = translated.map(|target| Device { name: device.name.clone(), target });
        Self { label, device, translated, lacks_compiler: None, lacks_math_library: false }
    }
}

/// With no names, the devices of this machine. Call this before any thread starts.
pub fn named(names: &[String]) -> Result<Vec<Column>> {
    let names = Vec::from_iter(names.iter().filter(|name| !urox_settings::bare(name).is_empty()));
    let selector_term = |typed: &str| {
        let term = urox_settings::bare(typed).replace(char::is_whitespace, "").to_ascii_lowercase();
        term.split_once(':').is_some_and(|(_, index)| index.parse::<u32>().is_ok()).then_some(term)
    };
    let needs_machine = names.is_empty() || names.iter().any(|name| selector_term(name).is_some());
    let present = if needs_machine { present()? } else { Vec::new() };
    if names.is_empty() {
        ensure!(
            !present.is_empty(),
            "this machine shows no device; name one, as in `--device sm_80`, or ask `urox doctor` why"
        );
        return Ok(present);
    }
    let column = |typed: &String| match selector_term(typed) {
        Some(term) => (present.iter().find(|column| column.label == term).cloned())
            .with_context(|| format!("this machine has no device {term}; see `urox devices`")),
        None => Ok(Column::new(urox_settings::bare(typed).to_owned(), typed.parse::<Target>()?.into(), true)),
    };
    names.into_iter().map(column).collect()
}

fn present() -> Result<Vec<Column>> {
    let setting = urox_settings::SPIRV.get();
    let (machine, selector) = Machine::with_both_platforms()?;
    let lacks_math_library = urox_nvvm::find_libdevice().is_none();
    let mut columns = Vec::<Column>::new();
    for found in &machine.discovery.adapters {
        let roots = inventory::root_devices(&found.adapter);
        let can_translate = roots.iter().filter_map(|root| target::of(&root.device)).any(|it| it.translates());
        for listed in roots.into_iter().flat_map(|root| root.select(&selector)) {
            let Some(target) = target::of(&listed.device) else { continue };
            let (label, name) = (listed.selector_name(), listed.device.name());
            // The native platform is listed first, and stands for both.
            if columns.iter().all(|column| column.label != label) {
                let column = Column::new(label, Device { name, target }, setting != Some(Spirv::Off));
                columns.push(Column {
                    lacks_compiler: found.adapter.diagnosis().filter(|_| !can_translate),
                    lacks_math_library,
                    ..column
                });
            }
        }
    }
    Ok(columns)
}
