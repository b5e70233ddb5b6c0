//! What an image holds, and whether the device takes it.
//!
//! `urox-image` only unwraps containers here. Bare code, which is what adapters hand over, is judged afresh.
#![allow(unsafe_code)]

use object::read::elf::{ElfFile64, FileHeader};
use object::{LittleEndian as LE, Object, ObjectSection, ObjectSymbol, SymbolKind};
use urox_image::{Format, RefusalKind, Target};

use crate::config::{Model, SETTINGS};
use crate::error::{Code, Result};

/// An ELF image may carry PTX in this section, as units with a NUL between them, to be run in place of its own code.
pub const PTX_SECTION: &str = ".urox.ptx";
pub const FAT_BINARY: &[u8] = b"\x50\xed\x55\xba";
const ELF: &[u8] = b"\x7fELF";
const BUNDLE: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const MACHINE_CUDA: u16 = 190;

pub(crate) enum Contents {
    Ptx(Vec<String>),
    MachineCode { kernels: Vec<String> },
}

/// The image at `start`, whose length the driver has to learn from the image itself.
///
/// # Safety
/// `start` is null, or begins a whole image or a string with a NUL at its end.
pub unsafe fn at<'a>(start: *const u8) -> Result<&'a [u8]> {
    Code::INVALID_VALUE.unless(!start.is_null(), "the image is null")?;
    // SAFETY: only fields of a whole image are read, and a magic number is read no further than it matches.
    let number =
        |at: usize, width| (0..width).rfold(0, |sum, index| sum << 8 | usize::from(unsafe { *start.add(at + index) }));
    let begins = |magic: &[u8]| magic.iter().enumerate().all(|(at, byte)| number(at, 1) == usize::from(*byte));
    let length = if begins(FAT_BINARY) {
        number(6, 2) + number(8, 8)
    } else if begins(ELF) {
        let (segments, sections, count) = (number(32, 8), number(40, 8), number(60, 2));
        let stored =
            (0..count).map(|index| sections + 64 * index).filter(|header| (1..8).contains(&number(header + 4, 4)));
        let ends = stored.map(|header| number(header + 24, 8) + number(header + 32, 8));
        ends.chain([sections + 64 * count, segments + 56 * number(56, 2)]).fold(64, usize::max)
    } else if begins(BUNDLE) {
        let entry =
            |(at, end): (usize, usize), _| (at + 24 + number(at + 16, 8), end.max(number(at, 8) + number(at + 8, 8)));
        let (table_end, end) = (0..number(BUNDLE.len(), 8)).fold((BUNDLE.len() + 8, 0), entry);
        end.max(table_end)
    } else {
        (0..).take_while(|at| number(*at, 1) != 0).count()
    };
    // SAFETY: the image is that long.
    Ok(unsafe { std::slice::from_raw_parts(start, length) })
}

/// The `CUjitInputType` that fits.
pub(crate) fn link_input_kind(image: &[u8]) -> u32 {
    if image.starts_with(ELF) { 0 } else { 1 + u32::from(image.starts_with(FAT_BINARY)) }
}

fn units(text: &[u8]) -> Vec<String> {
    text.split(|byte| *byte == 0)
        .filter(|unit| !unit.is_empty())
        .map(|unit| String::from_utf8_lossy(unit).into())
        .collect()
}

pub fn carried_ptx(image: &[u8]) -> Option<&[u8]> {
    ElfFile64::<LE>::parse(image).ok()?.section_by_name(PTX_SECTION)?.data().ok()
}

/// The PTX that a device of this capability would compile from a fat binary, even if a cubin there fits.
pub fn ptx_in(fat_binary: &[u8], (major, minor): (i32, i32)) -> Option<Vec<u8>> {
    let device = Target::cuda(major as u32, minor as u32, None).into();
    let choice = urox_image::choose(fat_binary, &device).ok()?;
    let choice = choice.fallback(&device).unwrap_or(choice);
    (choice.format == Format::Ptx && !choice.retargeted).then(|| choice.code.into_owned())
}

pub(crate) fn open(image: &[u8], model: &Model) -> Result<Contents> {
    if image.starts_with(ELF) {
        return open_cubin(image, model);
    }
    if image.starts_with(FAT_BINARY) {
        if let Some(text) = ptx_in(image, model.capability) {
            return Ok(Contents::Ptx(units(&text)));
        }
        let device = Target::cuda(model.capability.0 as u32, model.capability.1 as u32, None).into();
        return match urox_image::choose(image, &device) {
            Ok(choice) if choice.format == Format::Cubin => open_cubin(&choice.code, model),
            Err(refusal) if refusal.kind == RefusalKind::Damaged => Err(Code::INVALID_IMAGE.because(refusal.cause)),
            _ => Err(Code::NO_BINARY_FOR_GPU.because("nothing in the fat binary is for this device")),
        };
    }
    let is_ptx = String::from_utf8_lossy(image).contains(".version");
    Code::INVALID_IMAGE.unless(is_ptx, "the image is not PTX, a cubin or a fat binary")?;
    Ok(Contents::Ptx(units(image)))
}

fn open_cubin(image: &[u8], model: &Model) -> Result<Contents> {
    let elf = ElfFile64::<LE>::parse(image).map_err(|error| Code::INVALID_IMAGE.because(error.to_string()))?;
    let header = elf.elf_header();
    Code::INVALID_IMAGE.unless(header.e_machine(LE).0 == MACHINE_CUDA, "the ELF file is not a cubin")?;
    let flags = header.e_flags(LE).0;
    let sm = i32::from((if header.e_ident.abi_version < 8 { flags } else { flags >> 8 }) as u8);
    let (major, minor) = model.capability;
    Code::NO_BINARY_FOR_GPU.unless(sm / 10 == major && sm % 10 <= minor, "the cubin is for another architecture")?;
    if let Some(text) = carried_ptx(image) {
        return Ok(Contents::Ptx(units(text)));
    }
    Code::NO_BINARY_FOR_GPU
        .unless(SETTINGS.load_cubins, "the fake cannot run machine code, and asks for PTX instead")?;
    let functions = elf.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text);
    Ok(Contents::MachineCode { kernels: functions.filter_map(|symbol| Some(symbol.name().ok()?.to_owned())).collect() })
}

/// Little-endian fields, each a value and its width.
fn record(fields: &[(usize, usize)]) -> Vec<u8> {
    fields.iter().flat_map(|(value, width)| value.to_le_bytes().into_iter().take(*width)).collect()
}

/// What the fake's linker puts out: a well-formed cubin for the device, which lists its kernels and holds their PTX.
pub(crate) fn cubin_with_ptx(model: &Model, units: &[String], kernels: &[&str]) -> Vec<u8> {
    const GLOBAL_FUNCTION: usize = 0x12;
    const CUDA_ENTRY: usize = 0x10;
    let (mut names, mut symbols) = (format!("\0.strtab\0.symtab\0{PTX_SECTION}\0"), vec![0; 24]);
    for kernel in kernels {
        symbols.extend(record(&[(names.len(), 4), (GLOBAL_FUNCTION, 1), (CUDA_ENTRY, 1), (3, 2), (0, 8), (0, 8)]));
        names.extend([kernel, "\0"]);
    }
    let (mut body, mut table) = (Vec::new(), vec![0; 64]);
    // Each section's name, type, linked section and entry size.
    for (bytes, name, kind, link, entry) in
        [(names.into(), 1, 3, 0, 0), (symbols, 9, 2, 1, 24), (units.join("\0").into(), 17, 1, 0, 0)]
    {
        table.extend(record(&[(name, 4), (kind, 4), (0, 8), (0, 8), (64 + body.len(), 8), (bytes.len(), 8)]));
        table.extend(record(&[(link, 4), (link, 4), (8, 8), (entry, 8)]));
        body.extend(bytes);
        body.resize(body.len().next_multiple_of(8), 0);
    }
    let sm = (model.capability.0 * 10 + model.capability.1) as usize;
    let identity = b"\x7fELF\x02\x01\x01\x33\x07\0\0\0\0\0\0\0".into();
    let kind = record(&[(2, 2), (MACHINE_CUDA.into(), 2), (1, 4), (0, 8), (0, 8), (64 + body.len(), 8)]);
    let sizes = record(&[(sm << 16 | 0x500 | sm, 4), (64, 2), (56, 2), (0, 2), (64, 2), (4, 2), (1, 2)]);
    [identity, kind, sizes, body, table].concat()
}
