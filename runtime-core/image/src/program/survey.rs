//! Judges every image of a file, and the file as a whole, against some devices.

use std::collections::BTreeSet;

use memchr::memmem;
use object::{LittleEndian as LE, elf, read::elf::FileHeader};

use super::{
    Unreadable,
    embedded::{self, Embedded},
    judge::{Judge, group},
    summary::summarise,
};
use crate::{
    Assessment, Device, assess,
    code::{Code, describe},
    read::{self, elf::Elf},
};

/// How much of a file's device code is read in full, to find truncation and instructions that a device lacks. The rest
/// is judged by its headers, so that the time stays short for any file.
pub const FULL_READ_BYTES: u64 = 32 << 20;

/// libsycl's own helper kernels, which the compiler adds to spir64 images alone.
const SERVICE_KERNELS: &[u8] = b"__sycl_service_kernel__";

/// A file's images and verdicts. Each `Vec<Assessment>` is in the order of the devices.
#[derive(Debug)]
pub struct Survey {
    pub rows: Vec<Row>,
    /// Whether every kernel has an image that runs. Empty for a file with no kernels.
    pub overall: Vec<Assessment>,
}

/// The images of a file that were built for the same architectures.
#[derive(Debug)]
pub struct Row {
    /// "sm_80 (cubin, PTX 8.7)".
    pub holds: String,
    pub images: usize,
    /// None for a bare image, which has no table of its kernels.
    pub kernels: Option<usize>,
    pub assessments: Vec<Assessment>,
}

/// `file` is an executable, a shared library or a bare image.
pub fn survey(file: &[u8], devices: &[Device]) -> Result<Survey, Unreadable> {
    let plain = read::unpack::outer(file)?;
    let entries = read::contents(&plain)?.entries;
    if entries.iter().any(|entry| entry.code != Code::Unknown) {
        if let [only] = &entries[..] {
            only.extract()?;
        }
        let overall: Vec<_> = devices.iter().map(|device| assess(&plain, device)).collect();
        let holds = describe(entries.iter().map(|entry| &entry.code));
        return Ok(Survey {
            rows: vec![Row { holds, images: 1, kernels: None, assessments: overall.clone() }],
            overall,
        });
    }
    match Elf::parse(file) {
        Ok(elf) if elf.header.e_type(LE) == elf::ET_REL => Err(Unreadable::NotLinked),
        Ok(elf) => program(&embedded::images(elf, None)?, devices),
        Err(_) if file.starts_with(read::ARCHIVE_MAGIC) => Err(Unreadable::NotLinked),
        Err(_) => Err(Unreadable::unknown_format(file)),
    }
}

fn program(images: &[Embedded], devices: &[Device]) -> Result<Survey, Unreadable> {
    let summaries = summarise(images)?;

    let allowance = FULL_READ_BYTES / devices.len().max(1) as u64;
    let judges: Vec<_> = devices.iter().map(|device| Judge::new(images, &summaries, device, allowance)).collect();

    let by_architecture = group((0..images.len()).map(|at| {
        let architectures: BTreeSet<_> = summaries[at].codes.iter().flatten().map(Code::architecture).collect();
        ((images[at].triple, architectures), at)
    }));
    let rows = by_architecture.iter().map(|members| {
        let codes = members.iter().flat_map(|&at| summaries[at].codes.iter().flatten());
        let holds = Some(describe(codes)).filter(|holds| !holds.is_empty());
        let kernels = |&at: &usize| images[at].kernels.len();
        let outcomes = |judge: &Judge| judge.combine(members.iter().map(|at| (*at, kernels(at).max(1))).collect());
        Row {
            holds: holds.unwrap_or_else(|| format!("{} (unreadable)", images[members[0]].triple)),
            images: members.len(),
            kernels: Some(members.iter().map(kernels).sum()),
            assessments: judges.iter().map(outcomes).collect(),
        }
    });

    let names = images.iter().enumerate().flat_map(|(at, image)| image.kernels.iter().map(move |&name| (name, at)));
    let service = memmem::Finder::new(SERVICE_KERNELS);
    let mut kernels = group(names.filter(|(name, _)| service.find(name).is_none()));
    let exports = |image: &Embedded| image.properties.iter().any(|property| property.set == b"SYCL/exported symbols");
    if kernels.is_empty() && images.iter().any(exports) {
        // A library of device functions alone: one of its builds must fit.
        kernels.push((0..images.len()).collect());
    }
    let overall = judges.iter().filter(|_| !kernels.is_empty()).map(|judge| judge.overall(&kernels));
    Ok(Survey { rows: rows.collect(), overall: overall.collect() })
}
