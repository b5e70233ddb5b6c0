//! Finds the descriptors that DPC++ registers with libsycl at start-up, without running the program.

use std::collections::HashSet;

use object::{
    LittleEndian as LE, elf,
    read::elf::{FileHeader, SectionHeader},
};

use super::layout::{Layout, records};
use crate::read::{Flaw, Result, elf::Elf};

/// A descriptor opens with a 16-bit version, this kind, an 8-bit format and four bytes of padding.
const KIND_SYCL: u64 = 4;
/// The bits that vary in that word: versions up to 7 and formats up to 7.
const VERSION_AND_FORMAT: u64 = 0x0700_0007;
/// From this version on, a descriptor has no manifest fields.
const FIRST_VERSION_WITHOUT_MANIFEST: u64 = 3;
const MAX_TRIPLE_LENGTH: usize = 64;
const PROPERTY_TYPE_NUMBER: u64 = 1;
/// libsycl's own helper kernels, which the compiler adds to spir64 images alone.
const SERVICE_KERNELS: &[u8] = b"__sycl_service_kernel__";

pub struct Embedded<'a> {
    /// The name by which libsycl offers it to devices: `spir64`, `nvptx64` and so on.
    pub triple: &'a str,
    /// What libsycl passes to the driver's compiler.
    pub options: &'a str,
    pub bytes: &'a [u8],
    pub kernels: Vec<&'a [u8]>,
    /// All that libsycl is told about the code, such as which arguments each kernel has dropped.
    pub properties: Vec<Property<'a>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Property<'a> {
    pub set: &'a [u8],
    pub name: &'a [u8],
    /// The value itself for a number, else the length of `bytes`.
    pub size: u64,
    pub bytes: &'a [u8],
}

impl<'a> Embedded<'a> {
    pub fn exports(&self) -> bool {
        self.properties.iter().any(|property| property.set == b"SYCL/exported symbols")
    }

    pub fn own_kernels(&self) -> impl Iterator<Item = &'a [u8]> {
        self.kernels.iter().copied().filter(|name| memchr::memmem::find(name, SERVICE_KERNELS).is_none())
    }

    /// Images with equal interfaces are launched in exactly the same way, so one can stand in for the other.
    pub fn interface(&self) -> (&'a str, &[&'a [u8]], &[Property<'a>]) {
        (self.triple, &self.kernels, &self.properties)
    }
}

/// All of the file's images, or only those for some triples.
pub fn images<'a>(elf: Elf<'a>, only: Option<&[&str]>) -> Result<Vec<Embedded<'a>>> {
    // This section lists each image's address and size. It does not point to the descriptors, so we search for them.
    let Some(&index) = elf.sections_named(b".tgtimg\0")?.first() else { return Ok(Vec::new()) };
    let mut layout = Layout::of(elf)?;
    layout.relocate()?;
    let listed = (0..elf.data(index)?.len() as u64 / 16).map(|at| layout.pointer(index.sh_addr(LE), at * 2));
    let mut unclaimed = listed.collect::<Result<HashSet<u64>>>()?;

    let holds_images: HashSet<u64> =
        elf.sections_named(b"__CLANG_OFFLOAD_BUNDLE__")?.iter().map(|section| section.sh_addr(LE)).collect();
    // Descriptors hold pointers, so in a position-independent file they must be writable.
    let needed = if elf.header.e_type(LE) == elf::ET_DYN { elf::SHF_ALLOC | elf::SHF_WRITE } else { elf::SHF_ALLOC };
    let mut images = Vec::new();
    for section in elf.sections()? {
        let is_data =
            section.sh_type(LE) == elf::SHT_PROGBITS && section.sh_flags(LE) & (needed | elf::SHF_EXECINSTR) == needed;
        if !is_data || unclaimed.is_empty() || holds_images.contains(&section.sh_addr(LE)) {
            continue;
        }
        let start = section.sh_addr(LE);
        for (at, [word]) in records(layout.bytes(start, section.sh_size(LE))?).enumerate() {
            if word & !VERSION_AND_FORMAT != KIND_SYCL << 16 {
                continue;
            }
            let address = start.wrapping_add(at as u64 * 8);
            let code_field = if word & 0xffff < FIRST_VERSION_WITHOUT_MANIFEST { 6 } else { 4 };
            if layout.pointer(address, code_field).is_ok_and(|code| unclaimed.remove(&code)) {
                let triple = triple(&layout, address)?;
                if only.is_none_or(|only| only.contains(&triple)) {
                    images.push(descriptor(&layout, triple, address, code_field)?);
                }
            }
        }
    }
    // OpenMP lists its images in the same section, so only SYCL code without any descriptor is a fault.
    if only.is_none() && images.is_empty() && !elf.sections_named(b"__CLANG_OFFLOAD_BUNDLE__sycl")?.is_empty() {
        return Err(Flaw::damaged("it holds SYCL images, but no descriptor of a known version for them"));
    }
    Ok(images)
}

fn triple<'a>(layout: &Layout<'a>, descriptor: u64) -> Result<&'a str> {
    let name = str::from_utf8(layout.string(layout.pointer(descriptor, 1)?)?).ok();
    let name = name.filter(|name| name.len() <= MAX_TRIPLE_LENGTH && name.bytes().all(|byte| byte.is_ascii_graphic()));
    name.ok_or_else(|| Flaw::damaged("a device image has no valid target name"))
}

/// The code, the entries and the property sets are three ranges in a row, from `code_field` on.
fn descriptor<'a>(layout: &Layout<'a>, triple: &'a str, address: u64, code_field: u64) -> Result<Embedded<'a>> {
    let code = layout.range(address, code_field)?;
    let options = Some(layout.pointer(address, 2)?).filter(|&at| at != 0).and_then(|at| layout.string(at).ok());
    Ok(Embedded {
        triple,
        options: options.and_then(|text| str::from_utf8(text).ok()).unwrap_or_default(),
        bytes: layout.bytes(code.start, code.end.saturating_sub(code.start))?,
        kernels: kernels(layout, layout.range(address, code_field + 2)?)?,
        properties: properties(layout, layout.range(address, code_field + 4)?)?,
    })
}

fn kernels<'a>(layout: &Layout<'a>, entries: std::ops::Range<u64>) -> Result<Vec<&'a [u8]>> {
    if entries.is_empty() {
        return Ok(Vec::new());
    }
    // LLVM's newer entries have their name where the older ones have flags, which are zero for SYCL.
    let (size, name_field) = if layout.pointer(entries.start, 3)? == 0 { (32, 1) } else { (56, 3) };
    let mut names = entries
        .step_by(size)
        .map(|entry| layout.string(layout.pointer(entry, name_field)?))
        .collect::<Result<Vec<_>>>()?;
    names.sort_unstable();
    Ok(names)
}

fn properties<'a>(layout: &Layout<'a>, sets: std::ops::Range<u64>) -> Result<Vec<Property<'a>>> {
    let mut properties = Vec::new();
    for set_at in sets.step_by(24) {
        let set = layout.string(layout.pointer(set_at, 0)?)?;
        for at in layout.range(set_at, 1)?.step_by(32) {
            let (name, size) = (layout.string(layout.pointer(at, 0)?)?, layout.field(at, 3)?);
            let is_number = layout.field(at, 2)? & 0xffff_ffff == PROPERTY_TYPE_NUMBER;
            let bytes = if is_number { &[] } else { layout.bytes(layout.pointer(at, 1)?, size)? };
            properties.push(Property { set, name, size, bytes });
        }
    }
    properties.sort_unstable();
    Ok(properties)
}
