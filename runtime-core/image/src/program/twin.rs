//! A program built for several architectures of one vendor holds an image for each, and libsycl may hand over any of
//! them: on CUDA, and on HIP for a kernel bundle, it tells the adapter only their target name, which is the same for
//! all. This finds the others.

use std::collections::HashMap;

use super::embedded::{self, Embedded};
use crate::{
    Offer, Target,
    code::Code,
    read::{self, elf::Elf, unpack},
    rules, select,
};

/// The NVIDIA and AMD images of one file that can stand in for one another.
#[derive(Default)]
pub struct Twins<'a> {
    families: Vec<Vec<&'a [u8]>>,
}

impl<'a> Twins<'a> {
    /// Empty for a file that cannot be read.
    pub fn of(file: &'a [u8]) -> Self {
        let images =
            Elf::parse(file).and_then(|elf| embedded::images(elf, Some(&["nvptx64", "amdgcn"]))).unwrap_or_default();
        let mut families = HashMap::<_, Vec<&Embedded>>::new();
        for image in images.iter().filter(|image| !image.kernels.is_empty()) {
            families.entry(image.interface()).or_default().push(image);
        }
        let families = families.into_values().filter(|family| family.len() > 1);
        Self { families: families.map(|family| family.iter().map(|image| image.bytes).collect()).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.families.is_empty()
    }

    /// An image that fits `target` better than `image` does and has the same kernels and SYCL properties, if this file
    /// holds both.
    pub fn closer(&self, image: &[u8], target: &Target) -> Option<&'a [u8]> {
        let family = self.families.iter().find(|family| family.iter().any(|member| unpacks_to(member, image)))?;
        let triple = if matches!(target, Target::Amd(_)) { "amdgcn" } else { "nvptx64" };
        let offer = |bytes| Offer { triple, bytes: Some(bytes) };
        let offers: Vec<_> = [image].iter().chain(family).copied().map(offer).collect();
        select(&offers, target)?.checked_sub(1).map(|index| family[index])
    }
}

/// libsycl unpacks an image before it passes it on.
fn unpacks_to(stored: &[u8], image: &[u8]) -> bool {
    stored == image
        || unpack::frame_size(stored) == Some(image.len() as u64)
            && unpack::outer(stored).is_ok_and(|plain| plain == image)
}

/// Whether a search is worth its time: the image is a container, as DPC++ makes, without this device's own code.
pub fn may_have_closer_twin(image: &[u8], target: &Target) -> bool {
    let is_own = |entry: &read::Entry| match (&entry.code, target) {
        (Code::Cubin(arch), Target::Cuda(device)) => arch.sm == device.sm,
        (Code::Amd(built), Target::Amd(device)) => {
            built.gfx == device.gfx && rules::fit(&entry.code, false, target).is_ok()
        }
        _ => false,
    };
    !matches!(target, Target::Spirv(_))
        && read::contents(image).is_ok_and(|contents| !contents.bare && !contents.entries.iter().any(is_own))
}
