//! What each image of a program holds, from its headers. SPIR-V, which is the same for every device, is also
//! checked here to be whole.

use super::embedded::Embedded;
use crate::{
    SpirvTarget, Target,
    code::Code,
    read::{self, Flaw, MAX_UNPACKED_BYTES, unpack},
};

/// All of a file's images together may unpack to [`MAX_UNPACKED_BYTES`] plus this many times their stored size.
const MAX_TOTAL_RATIO: u64 = 100;

pub struct Summary {
    pub codes: Result<Vec<Code>, Flaw>,
    /// What reading all of it would unpack.
    pub size: u64,
}

pub fn summarise(images: &[Embedded]) -> Result<Vec<Summary>, Flaw> {
    let stored: u64 = images.iter().map(|image| image.bytes.len() as u64).sum();
    let sizes = images.iter().filter_map(|image| unpack::outer_size(image.bytes));
    let unpacked: u64 = sizes.map(|size| size.min(MAX_UNPACKED_BYTES)).sum();
    if unpacked > MAX_UNPACKED_BYTES + stored * MAX_TOTAL_RATIO {
        return Err(Flaw::TooLarge(format!("its {stored} bytes of device images unpack to {unpacked}")));
    }
    Ok(images.iter().map(summary).collect())
}

fn summary(image: &Embedded) -> Summary {
    let mut size = unpack::outer_size(image.bytes).unwrap_or(image.bytes.len() as u64);
    let mut list = || {
        if let Some(ip) = compile_target(image) {
            return Ok(vec![Code::IntelGpu { ip: Some(ip), has_spirv: false }]);
        }
        let plain = unpack::outer(image.bytes)?;
        let entries = read::contents(&plain)?.entries;
        for module in entries.iter().filter(|entry| matches!(entry.code, Code::Spirv { .. })) {
            module.extract()?;
        }
        size = entries.iter().map(read::Entry::unpacked_size).fold(size, u64::max);
        let named = |code| match (code, image.triple) {
            (Code::Unknown, "spir64_gen") => Ok(Code::IntelGpu { ip: None, has_spirv: false }),
            (Code::Unknown, "spir64_x86_64") => Ok(Code::IntelCpu),
            (Code::Unknown, triple @ ("spir64" | "nvptx64" | "amdgcn")) => {
                Err(Flaw::Damaged(format!("it should hold {triple} code, but is in no known format")))
            }
            (Code::Unknown, _) => Ok(Code::Intermediate("code for another backend")),
            (code, _) => Ok(code),
        };
        entries.into_iter().map(|entry| named(entry.code)).collect()
    };
    Summary { codes: list(), size }
}

/// libsycl gives an image built for a named Intel GPU to that GPU alone.
fn compile_target(image: &Embedded) -> Option<u32> {
    let property = image.properties.iter().find(|property| property.name == b"compile_target")?;
    // A byte array starts with its length in bits.
    let name = str::from_utf8(property.bytes.get(8..)?).ok().filter(|name| name.starts_with("intel_gpu_"))?;
    match name.parse() {
        Ok(Target::Spirv(SpirvTarget { intel_ip, .. })) => intel_ip,
        _ => None,
    }
}
