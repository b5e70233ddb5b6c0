//! Picks one of several images, for `urDeviceSelectBinary`.

use crate::{Processor, Target, read, rules};

/// An image as the SYCL runtime offers it: always by target name, and on HIP with its bytes too.
#[derive(Clone, Copy, Debug)]
pub struct Offer<'a> {
    /// `spir64`, `spir64_x86_64`, `spir64_gen`, `nvptx64` or `amdgcn`.
    pub triple: &'a str,
    pub bytes: Option<&'a [u8]>,
}

/// The index of the closest offer, the first among equals; None if none is for this kind of device.
///
/// An image for the right vendor and the wrong architecture is still picked when there is no other, because only its
/// build log can carry the diagnosis to a SYCL user.
pub fn select(offers: &[Offer], target: &Target) -> Option<usize> {
    let fit = |bytes| {
        let plain = read::unpack::outer(bytes).ok()?;
        let contents = read::contents(&plain).ok()?;
        let (_, fit) = rules::closest(contents.entries.iter().map(|entry| &entry.code), contents.bare, target).ok()?;
        Some(fit.rank())
    };
    let named = offers.iter().enumerate().filter_map(|(index, offer)| Some((index, preference(offer.triple, target)?)));
    named
        .rev()
        .max_by_key(|&(index, preference)| (preference, offers[index].bytes.and_then(fit)))
        .map(|(index, _)| index)
}

/// How well a target name suits the device: code compiled ahead of time comes before SPIR-V.
pub(crate) fn preference(triple: &str, target: &Target) -> Option<u8> {
    match (triple, target) {
        ("nvptx64", Target::Cuda(_)) | ("amdgcn", Target::Amd(_)) => Some(1),
        // A driver that takes no SPIR-V is not Intel's, so Intel's binaries are of no use to it either.
        (_, Target::Spirv(device)) if device.newest_spirv.is_some() => match (triple, device.processor) {
            ("spir64", _) => Some(1),
            _ if device.translated_for.is_some() => None,
            ("spir64_x86_64", Processor::Cpu)
            | ("spir64_gen", Processor::Gpu)
            | ("spir64_fpga", Processor::Accelerator) => Some(if device.intel_ip.is_some() { 2 } else { 0 }),
            _ => None,
        },
        _ => None,
    }
}
