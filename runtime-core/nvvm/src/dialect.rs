//! The version numbers by which releases of libnvvm and of the driver refuse each other's text.
//!
//! Each checks only that the stated version is its own or older, and then judges every instruction for itself. So
//! stating the reader's version can turn a refusal into a result, and never changes what the code means.

use std::borrow::Cow;

/// How the translator's `!nvvmir.version` node ends, and the same for CUDA 11, whose IR is version 1.
const IR_2: &str = "= !{i32 2, i32 0}";
const IR_1: &str = "= !{i32 1, i32 5}";

pub fn ir_for(ir: &str, major_version: i32) -> Cow<'_, str> {
    match ir.rsplit_once(IR_2).filter(|_| major_version == 1) {
        Some((before, after)) => [before, IR_1, after].concat().into(),
        None => ir.into(),
    }
}

/// libnvvm states its own release's PTX version, whatever instructions it has used. `newest` is the driver's.
pub fn ptx_for(mut ptx: Vec<u8>, newest: Option<(u16, u16)>) -> Vec<u8> {
    const DIRECTIVE: &[u8] = b"\n.version ";
    let stated = || {
        let start = ptx.windows(DIRECTIVE.len()).position(|window| window == DIRECTIVE)? + DIRECTIVE.len();
        let text = str::from_utf8(ptx[start..].split(u8::is_ascii_whitespace).next()?).ok()?;
        let (major, minor) = text.split_once('.')?;
        Some((start..start + text.len(), (major.parse().ok()?, minor.parse().ok()?)))
    };
    if let Some(((place, version), (major, minor))) = stated().zip(newest)
        && version > (major, minor)
    {
        ptx.splice(place, format!("{major}.{minor}").into_bytes());
    }
    ptx
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ptx_version_is_lowered_and_never_raised() {
        let ptx = |version: &str| format!("// NVVM\n\n.version {version}\n.target sm_90\n").into_bytes();
        for (newest, expected) in [(Some((8, 2)), "8.2"), (Some((8, 10)), "8.8"), (Some((9, 0)), "8.8"), (None, "8.8")]
        {
            assert_eq!(ptx_for(ptx("8.8"), newest), ptx(expected));
        }
    }
}
