//! SPIR-V modules, as `urox_spirv` reads them.

pub use urox_spirv::has_magic;
pub use urox_spirv::outline::{kernel_names, specialization_constants};
use urox_spirv::{Problem, outline};

use super::{Flaw, Result};
use crate::{Aspects, Version, code::Code};

fn broken(problem: Problem) -> Flaw {
    let (Problem::Malformed(how) | Problem::Unsupported(how) | Problem::Undefined(how)) = problem;
    Flaw::Damaged(format!("the SPIR-V is truncated or corrupt ({how})"))
}

/// Needs only the start of the module.
pub fn identify(bytes: &[u8]) -> Result<Code> {
    let head = outline::head(bytes).map_err(broken)?;
    let needs = Aspects { fp16: head.needs_fp16, fp64: head.needs_fp64, atomic64: head.needs_atomic64 };
    Ok(Code::Spirv { version: Version::new(head.version.0, head.version.1), needs })
}

pub fn check_whole(bytes: &[u8]) -> Result<()> {
    outline::check_whole(bytes).map_err(broken)
}
