//! Clang offload bundles.

use super::{Entry, Fields, Flaw, MAX_ENTRIES, Result, identify};
use crate::code::Code;

pub const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";

pub fn entries(bytes: &[u8]) -> Result<Vec<Entry<'_>>> {
    let fields = Fields { bytes, what: "offload bundle" };
    let count = fields.number(MAGIC.len() as u64, 8)?;
    if count > MAX_ENTRIES as u64 {
        return Err(Flaw::too_many_entries());
    }
    let mut entries = Vec::new();
    let mut at = MAGIC.len() as u64 + 8;
    let mut claimed = 0;
    for _ in 0..count {
        let payload = fields.slice(fields.number(at, 8)?, fields.number(at + 8, 8)?)?;
        let id = fields.slice(at + 24, fields.number(at + 16, 8)?)?;
        at += 24 + id.len() as u64;
        // Entries that share their bytes would let a small bundle cost the time of a large one.
        claimed += payload.len();
        if claimed > bytes.len() {
            return Err(Flaw::damaged("the entries of the offload bundle overlap"));
        }
        if id.starts_with(b"host-") || payload.is_empty() {
            continue;
        }
        // The code's own header says what it is for, and it is what the driver goes by.
        let code = if id.ends_with(b"amdgcnspirv") { Code::Intermediate("AMD's SPIR-V") } else { identify(payload)? };
        entries.push(Entry::plain(code, payload));
    }
    Ok(entries)
}
