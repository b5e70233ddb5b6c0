//! Device code in ELF form: cubins, AMD code objects and Intel's native binaries.

use object::{
    LittleEndian as LE,
    elf::{self, FileHeader64, SectionHeader64},
    read::elf::{FileHeader, NoteIterator, ProgramHeader, SectionHeader},
};

use super::{Fields, Flaw, Result, amd, intel};
use crate::{
    code::Code,
    target::cuda::{Reach, SmArch},
};

pub const MAGIC: &[u8] = b"\x7fELF";
const CLASS_AND_ORDER: &[u8] = &[2, 1];
const HEADER_SIZE: u64 = 64;
const PROCESSOR_SECTION_TYPES: u32 = 0x7000_0000;
const MAX_NOTE_SECTIONS: usize = 16;

const MACHINE_X86_64: u64 = 62;
const MACHINE_CUDA: u64 = 190;
const MACHINE_INTEL_GPU: u64 = 205;
const MACHINE_AMDGPU: u64 = 224;
const TYPE_OPENCL_EXECUTABLE: u64 = 0xff04;
const TYPE_ZEBIN_EXECUTABLE: u64 = 0xff12;

/// A 64-bit little-endian ELF file. Intel's CPU binaries leave the version fields zero, which `object`'s own parser
/// rejects.
#[derive(Clone, Copy)]
pub struct Elf<'a> {
    pub fields: Fields<'a>,
    pub header: &'a FileHeader64<LE>,
}

impl<'a> Elf<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let fields = Fields { bytes, what: "ELF file" };
        match object::pod::from_bytes(fields.slice(0, HEADER_SIZE)?) {
            Ok((header, _)) if is_elf64(bytes) => Ok(Self { fields, header }),
            _ => Err(Flaw::damaged("the code is not a 64-bit little-endian ELF file")),
        }
    }

    pub fn sections(self) -> Result<&'a [SectionHeader64<LE>]> {
        self.fields.slice(self.header.e_shoff(LE), u64::from(self.header.e_shnum(LE)) * HEADER_SIZE)?;
        self.header.section_headers(LE, self.fields.bytes).map_err(malformed)
    }

    pub fn data(self, section: &SectionHeader64<LE>) -> Result<&'a [u8]> {
        self.fields.slice(section.sh_offset(LE), section.sh_size(LE))
    }

    /// The sections whose names start with `prefix`.
    pub fn sections_named(self, prefix: &[u8]) -> Result<Vec<&'a SectionHeader64<LE>>> {
        let sections = self.sections()?;
        let index = self.header.shstrndx(LE, self.fields.bytes).ok();
        let Some(names) = index.and_then(|index| sections.get(index as usize)) else { return Ok(Vec::new()) };
        let names = self.data(names)?;
        let matches = |name: &[u8]| name.starts_with(prefix);
        Ok(sections.iter().filter(|section| names.get(section.sh_name(LE) as usize..).is_some_and(matches)).collect())
    }

    /// The contents of the notes with this owner and type.
    pub fn notes(self, owner: &[u8], kind: u32) -> Result<Vec<&'a [u8]>> {
        let mut contents = Vec::new();
        let sections = self.sections()?.iter().filter(|section| section.sh_type(LE) == elf::SHT_NOTE);
        for section in sections.take(MAX_NOTE_SECTIONS) {
            let notes = NoteIterator::<FileHeader64<LE>>::new(LE, 4, self.data(section)?).map_err(malformed)?;
            // Intel's compiler leaves one note section filled with zeros, which do not add up to whole notes.
            let wanted =
                notes.map_while(|note| note.ok()).filter(|note| note.name() == owner && note.n_type(LE).0 == kind);
            contents.extend(wanted.map(|note| note.desc()));
        }
        Ok(contents)
    }

    /// Checks that everything the headers point to lies inside the file.
    pub fn check_whole(self) -> Result<()> {
        for section in self.sections()? {
            // NVIDIA's own section types give sizes of memory that the file does not hold.
            if section.sh_type(LE) != elf::SHT_NOBITS && section.sh_type(LE).0 < PROCESSOR_SECTION_TYPES {
                self.data(section)?;
            }
        }
        let table_size = u64::from(self.header.e_phnum(LE)) * u64::from(self.header.e_phentsize(LE));
        self.fields.slice(self.header.e_phoff(LE), table_size)?;
        for segment in self.header.program_headers(LE, self.fields.bytes).map_err(malformed)? {
            self.fields.slice(segment.p_offset(LE), segment.p_filesz(LE))?;
        }
        Ok(())
    }

    pub fn abi_version(self) -> u8 {
        self.header.e_ident.abi_version
    }

    pub fn flags(self) -> u32 {
        self.header.e_flags(LE).0
    }
}

pub fn is_elf64(bytes: &[u8]) -> bool {
    bytes.strip_prefix(MAGIC).is_some_and(|rest| rest.starts_with(CLASS_AND_ORDER))
}

pub fn malformed(error: object::read::Error) -> Flaw {
    Flaw::Damaged(format!("the ELF file is malformed ({error})"))
}

pub fn identify(bytes: &[u8]) -> Result<Code> {
    if bytes.len() > 6 && !is_elf64(bytes) {
        return Ok(Code::Unknown);
    }
    let elf = Elf::parse(bytes)?;
    match (elf.fields.number(16, 2)?, elf.fields.number(18, 2)?) {
        (_, MACHINE_CUDA) => cubin_arch(elf).map(Code::Cubin),
        (_, MACHINE_AMDGPU) => amd::target(elf).map(Code::Amd),
        (TYPE_OPENCL_EXECUTABLE, MACHINE_X86_64) => Ok(Code::IntelCpu),
        (TYPE_OPENCL_EXECUTABLE, _) if !elf.sections_named(b"Intel(R) OpenCL Device Binary")?.is_empty() => {
            Ok(Code::IntelGpu { ip: None, has_spirv: false })
        }
        (TYPE_ZEBIN_EXECUTABLE, _) | (_, MACHINE_INTEL_GPU) => intel::zebin(elf),
        _ => Ok(Code::Unknown),
    }
}

/// Version 8 of NVIDIA's ELF ABI moved the architecture to the second byte of the flags, and CUDA 13 then moved the
/// mark for the `a` suffix from the flags to the first record of a section.
fn cubin_arch(elf: Elf) -> Result<SmArch> {
    const EXACT_RECORD: &[u8] = &[2, 9, 1];
    let flags = elf.flags();
    let (sm, flag) = if elf.abi_version() < 8 { (flags & 0xff, flags & 0x800) } else { (flags >> 8 & 0xff, flags & 8) };
    let records = elf.sections_named(b".nv.compat\0")?.first().map(|section| elf.data(section)).transpose()?;
    let exact = flag != 0 || records.is_some_and(|records| records.starts_with(EXACT_RECORD));
    Ok(SmArch { sm, reach: if exact { Reach::Exact } else { Reach::Plain } })
}
