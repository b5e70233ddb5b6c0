use std::borrow::Cow;

use super::{Unreadable, embedded};
use crate::read::{MAX_UNPACKED_BYTES, elf::Elf, spirv, unpack};

/// Every SPIR-V module in an executable or shared library, unpacked. A bare module gives itself.
pub fn spirv_modules(file: &[u8]) -> Result<Vec<Cow<'_, [u8]>>, Unreadable> {
    let plain = unpack::outer(file)?;
    if spirv::has_magic(&plain) {
        return Ok(vec![plain]);
    }
    let (mut modules, mut unpacked) = (Vec::new(), 0);
    for image in embedded::images(Elf::parse(file).map_err(|_| Unreadable::unknown_format(file))?, Some(&["spir64"]))? {
        unpacked += unpack::outer_size(image.bytes).unwrap_or(0).min(MAX_UNPACKED_BYTES);
        if unpacked > MAX_UNPACKED_BYTES {
            return Err(Unreadable::TooLarge(format!("its SPIR-V unpacks to more than {MAX_UNPACKED_BYTES} bytes")));
        }
        modules.extend(Some(unpack::outer(image.bytes)?).filter(|module| spirv::has_magic(module)));
    }
    Ok(modules)
}
