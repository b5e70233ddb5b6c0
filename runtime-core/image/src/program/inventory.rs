//! What a file holds: its images, and which of them has each kernel. No device comes into it.

use std::borrow::Cow;
use std::collections::HashMap;

use object::read::elf::{FileHeader, ProgramHeader};
use object::{LittleEndian as LE, elf};

use super::Unreadable;
use super::embedded::{self, Embedded};
use super::summary::{Summary, summarise};
use crate::code::{Code, describe};
use crate::read::{self, elf::Elf};

pub struct Inventory<'a> {
    pub(super) images: Vec<Embedded<'a>>,
    pub(super) summaries: Vec<Summary>,
    pub(super) kernels: Vec<KernelImages<'a>>,
    /// The file is one image, with no host code around it.
    pub(super) is_bare: bool,
    /// Its kernels are a program's own. A library's are there for whoever wants them.
    pub is_executable: bool,
}

pub(super) struct KernelImages<'a> {
    /// Empty where this stands for all the code of a file that lists no kernels.
    pub name: Cow<'a, str>,
    pub images: Vec<usize>,
}

/// The values with equal keys, in the order in which the keys first come.
pub(super) fn group<K: Clone + Eq + std::hash::Hash, V>(pairs: impl Iterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let (mut places, mut groups) = (HashMap::new(), Vec::<(K, Vec<V>)>::new());
    for (key, value) in pairs {
        let place = *places.entry(key).or_insert_with_key(|key| {
            groups.push((key.clone(), Vec::new()));
            groups.len() - 1
        });
        groups[place].1.push(value);
    }
    groups
}

/// Whether the file is an executable or a shared library with device images. It is quick for any other file.
pub fn has_images(file: &[u8]) -> Result<bool, Unreadable> {
    let linked = Elf::parse(file).ok().filter(|elf| [elf::ET_EXEC, elf::ET_DYN].contains(&elf.header.e_type(LE)));
    linked.map_or(Ok(false), |elf| Ok(!embedded::images(elf, None)?.is_empty()))
}

impl<'a> Inventory<'a> {
    /// `file` is an executable, a shared library or a bare image.
    pub fn of(file: &'a [u8]) -> Result<Self, Unreadable> {
        let plain = read::unpack::outer(file)?;
        let entries = read::contents(&plain)?.entries;
        if entries.iter().any(|entry| entry.code != Code::Unknown) {
            if let [only] = &entries[..] {
                only.extract()?;
            }
            return Ok(Self::of_image(file, &plain, entries.into_iter().map(|entry| entry.code).collect()));
        }
        match Elf::parse(file) {
            Ok(elf) if elf.header.e_type(LE) == elf::ET_REL => Err(Unreadable::NotLinked),
            Ok(elf) => {
                let segments = elf.header.program_headers(LE, file).unwrap_or_default();
                let is_executable = segments.iter().any(|segment| segment.p_type(LE) == elf::PT_INTERP);
                Ok(Self { is_executable, ..Self::of_embedded(embedded::images(elf, None)?)? })
            }
            Err(_) if file.starts_with(read::ARCHIVE_MAGIC) => Err(Unreadable::NotLinked),
            Err(_) => Err(Unreadable::unknown_format(file)),
        }
    }

    fn of_image(bytes: &'a [u8], plain: &[u8], codes: Vec<Code>) -> Self {
        let is_spirv = read::spirv::has_magic(plain);
        let mut names = if is_spirv { read::spirv::kernel_names(plain) } else { Vec::new() };
        names.resize(names.len().max(1), String::new());
        let triple = if is_spirv { "spir64" } else { "" };
        Self {
            images: vec![Embedded { triple, options: "", bytes, kernels: Vec::new(), properties: Vec::new() }],
            summaries: vec![Summary { codes: Ok(codes), size: plain.len() as u64 }],
            kernels: names.into_iter().map(|name| KernelImages { name: name.into(), images: vec![0] }).collect(),
            is_bare: true,
            is_executable: false,
        }
    }

    fn of_embedded(images: Vec<Embedded<'a>>) -> Result<Self, Unreadable> {
        let names = images.iter().enumerate().flat_map(|(at, image)| image.own_kernels().map(move |name| (name, at)));
        let named = |(name, images)| KernelImages { name: String::from_utf8_lossy(name), images };
        let mut kernels: Vec<_> = group(names).into_iter().map(named).collect();
        if kernels.is_empty() && images.iter().any(Embedded::exports) {
            // A library of device functions alone: one of its builds must fit.
            kernels.push(KernelImages { name: "".into(), images: (0..images.len()).collect() });
        }
        Ok(Self { summaries: summarise(&images)?, images, kernels, is_bare: false, is_executable: false })
    }

    /// Whether there is anything for a device to run.
    pub fn has_code(&self) -> bool {
        !self.kernels.is_empty()
    }

    /// Whether an image has this target name, such as `nvptx64`.
    pub fn has_triple(&self, triple: &str) -> bool {
        self.images.iter().any(|image| image.triple == triple)
    }

    pub fn image_count(&self) -> usize {
        self.images.len()
    }

    /// `None` for a file that lists no kernels.
    pub fn kernel_count(&self) -> Option<usize> {
        Some(self.kernels.len()).filter(|_| self.kernels.iter().all(|kernel| !kernel.name.is_empty()))
    }

    /// "sm_80 (cubin, PTX 8.7) and spir64 (SPIR-V 1.4)".
    pub fn holds(&self) -> String {
        let holds = describe(self.summaries.iter().flat_map(|summary| summary.codes.iter().flatten()));
        if holds.is_empty() { "unreadable images".to_owned() } else { holds }
    }
}
