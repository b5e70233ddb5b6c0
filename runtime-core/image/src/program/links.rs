use super::layout::Layout;
use crate::read::elf::Elf;

const DT_NEEDED: u64 = 1;
const DT_STRTAB: u64 = 5;
const DT_SONAME: u64 = 14;
const DT_RPATH: u64 = 15;
const DT_RUNPATH: u64 = 29;
const MAX_NEEDED: usize = 4096;

/// What a file tells the dynamic linker about the libraries that it needs.
#[derive(Debug)]
pub struct Links<'a> {
    pub machine: u16,
    pub soname: Option<&'a [u8]>,
    pub needed: Vec<&'a [u8]>,
    pub rpath: Option<&'a [u8]>,
    pub runpath: Option<&'a [u8]>,
}

/// None unless the file is a readable 64-bit ELF file.
pub fn links(file: &[u8]) -> Option<Links<'_>> {
    let elf = Elf::parse(file).ok()?;
    let layout = Layout::of(elf).ok()?;
    let strings = layout.tag(DT_STRTAB);
    let string = |offset: u64| layout.string(strings?.checked_add(offset)?).ok();
    let needed = layout.dynamic.iter().filter(|&&(tag, _)| tag == DT_NEEDED).take(MAX_NEEDED);
    Some(Links {
        machine: elf.fields.number(18, 2).ok()? as u16,
        soname: layout.tag(DT_SONAME).and_then(string),
        needed: needed.filter_map(|&(_, offset)| string(offset)).collect(),
        rpath: layout.tag(DT_RPATH).and_then(string),
        runpath: layout.tag(DT_RUNPATH).and_then(string),
    })
}
