//! Why libsycl found no code for a device. It gives up without asking the adapter, and says only "No kernel named".

use super::embedded::{self, Embedded};
use super::judgement::Outcome;
use super::summary::summarise;
use crate::read::elf::Elf;
use crate::{Assessment, Device, Verdict, select};

/// `files` make up a process. With no `kernel`, there is an answer only if none of their kernels has code of the
/// device's kind. The number is that of a file which holds the kernel.
pub fn missing_code(files: &[&[u8]], kernel: Option<&str>, device: &Device) -> Option<(usize, Assessment)> {
    let is_meant = |image: &Embedded| image.own_kernels().any(|name| kernel.is_none_or(|it| it.as_bytes() == name));
    let mut first = None;
    for (index, file) in files.iter().enumerate() {
        let mut images = Elf::parse(file).and_then(|elf| embedded::images(elf, None)).unwrap_or_default();
        images.retain(is_meant);
        if kernel.is_none() && images.iter().any(|image| select::preference(image.triple, &device.target).is_some()) {
            return None;
        }
        first = first.or((!images.is_empty()).then_some((index, images)));
    }
    let (index, images) = first?;
    let summaries = summarise(&images).ok()?;
    let codes: Vec<_> = summaries.iter().flat_map(|summary| summary.codes.iter().flatten()).collect();
    let assessment = Outcome::of(&codes, device).assessment;
    (assessment.verdict == Verdict::No && !codes.is_empty()).then_some((index, assessment))
}
