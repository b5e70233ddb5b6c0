//! AMD code objects, as LLVM's AMDGPU user guide defines them.

use serde::Deserialize;

use super::{Flaw, Result, elf::Elf};
use crate::{AmdTarget, Kernel, Parameter};

const NOTE_METADATA: u32 = 32;
const MAX_METADATA_DEPTH: usize = 16;
const FIRST_MACHINE: u32 = 0x20;
/// The processors by `EF_AMDGPU_MACH`, eight to a line. Numbers not yet given out are empty.
#[rustfmt::skip]
const MACHINES: [&str; 64] = [
    "600", "601", "700", "701", "702", "703", "704", "",
    "801", "802", "803", "810", "900", "902", "904", "906",
    "908", "909", "90c", "1010", "1011", "1012", "1030", "1031",
    "1032", "1033", "602", "705", "805", "1035", "1034", "90a",
    "940", "1100", "1013", "1150", "1103", "1036", "1101", "1102",
    "1200", "1250", "1151", "941", "942", "", "1201", "950",
    "", "9-generic", "10-1-generic", "10-3-generic", "11-generic", "1152", "", "",
    "1153", "12-generic", "1251", "12-5-generic", "", "", "", "9-4-generic",
];

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "amdhsa.target")]
    target: Option<String>,
    #[serde(rename = "amdhsa.kernels", default)]
    kernels: Vec<KernelMetadata>,
}

#[derive(Deserialize)]
struct KernelMetadata {
    #[serde(rename = ".name")]
    name: String,
    #[serde(rename = ".args", default)]
    arguments: Vec<Argument>,
}

#[derive(Deserialize)]
struct Argument {
    #[serde(rename = ".offset")]
    offset: u32,
    #[serde(rename = ".size")]
    size: u32,
    #[serde(rename = ".value_kind")]
    kind: String,
}

pub fn target(elf: Elf) -> Result<AmdTarget> {
    let flags = elf.flags();
    let known = (flags & 0xff).checked_sub(FIRST_MACHINE).and_then(|index| MACHINES.get(index as usize));
    let Some(number) = known.filter(|number| !number.is_empty()) else {
        // A processor newer than the table still has its name in the metadata.
        let named = metadata(elf)?.target.filter(|id| id.len() < 80 && id.bytes().all(|b| b.is_ascii_graphic()));
        return named
            .map(|id| AmdTarget::from_driver(&id))
            .ok_or(Flaw::damaged("the AMD code object names no processor"));
    };
    let setting = |bits: u32| (bits & 2 != 0).then_some(bits & 1 != 0);
    let (xnack, sramecc) = match elf.abi_version() {
        // Before code object version 4 a feature had one bit, which is also clear where the processor lacks it.
        0 | 1 => ((flags & 0x100 != 0).then_some(true), (flags & 0x200 != 0).then_some(true)),
        _ => (setting(flags >> 8), setting(flags >> 10)),
    };
    Ok(AmdTarget { gfx: format!("gfx{number}"), xnack, sramecc })
}

pub fn kernels(elf: Elf) -> Result<Vec<Kernel>> {
    let explicit = |arguments: Vec<Argument>| {
        let arguments = arguments.into_iter().filter(|argument| !argument.kind.starts_with("hidden_"));
        arguments.map(|Argument { offset, size, .. }| Parameter { offset, size }).collect()
    };
    let kernels = metadata(elf)?.kernels.into_iter();
    Ok(kernels.map(|kernel| Kernel { name: kernel.name, parameters: Some(explicit(kernel.arguments)) }).collect())
}

/// A code object that was linked in several partitions has one note for each, with that partition's kernels.
fn metadata(elf: Elf) -> Result<Metadata> {
    let mut parts = elf.notes(b"AMDGPU", NOTE_METADATA)?.into_iter().map(|note| {
        let mut reader = rmp_serde::Deserializer::from_read_ref(note);
        reader.set_max_depth(MAX_METADATA_DEPTH);
        Metadata::deserialize(&mut reader)
            .map_err(|error| Flaw::Damaged(format!("the AMD code object's metadata is malformed ({error})")))
    });
    let mut whole = parts.next().ok_or(Flaw::damaged("the AMD code object has no metadata note"))??;
    for part in parts {
        whole.kernels.extend(part?.kernels);
    }
    Ok(whole)
}
