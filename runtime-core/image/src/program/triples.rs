use object::{LittleEndian as LE, read::elf::FileHeader};

use super::embedded;
use crate::read::elf::Elf;

const SECTION_PREFIX: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__sycl-";

/// The first word of each target that a linked file has images for, such as `spir64`. None for an unreadable file.
///
/// It is quick where a section is named after each target. `-flink-huge-device-code` and the new offload driver leave
/// no such names, and the images' descriptors are then searched for.
pub fn triples(file: &[u8]) -> Vec<&str> {
    let Ok(elf) = Elf::parse(file) else { return Vec::new() };
    let named = elf.header.sections(LE, file).into_iter().flat_map(|sections| {
        let names = sections.iter().filter_map(move |section| sections.section_name(LE, section).ok());
        names.filter_map(|name| str::from_utf8(name.strip_prefix(SECTION_PREFIX)?).ok()?.split('-').next())
    });
    let mut triples: Vec<_> = named.collect();
    if triples.is_empty() {
        triples.extend(embedded::images(elf, None).unwrap_or_default().iter().map(|image| image.triple));
    }
    triples.sort_unstable();
    triples.dedup();
    triples
}
