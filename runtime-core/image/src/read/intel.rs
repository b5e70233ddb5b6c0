//! Intel's GPU binaries: one zebin, or the archive of several that `ocloc` writes for several devices.

use super::{Entry, Fields, Flaw, MAX_ENTRIES, Result, elf, identify};
use crate::code::Code;

pub const ARCHIVE_MAGIC: &[u8] = b"!<arch>\n";
const MEMBER_HEADER: u64 = 60;
const NOTE_PRODUCT_CONFIG: u32 = 6;

pub fn zebin(elf: elf::Elf) -> Result<Code> {
    let note = elf.notes(b"IntelGT", NOTE_PRODUCT_CONFIG)?.pop();
    let ip = note.and_then(|note| note.first_chunk().copied().map(u32::from_le_bytes)).filter(|&ip| ip != 0);
    Ok(Code::IntelGpu { ip, has_spirv: !elf.sections_named(b".spv\0")?.is_empty() })
}

/// Every entry stands for the whole archive, since the driver picks the member for its stepping itself.
pub fn archive_entries(bytes: &[u8]) -> Result<Vec<Entry<'_>>> {
    let fields = Fields { bytes, what: "archive" };
    let mut members = Vec::new();
    let mut at = ARCHIVE_MAGIC.len() as u64;
    while at < bytes.len() as u64 {
        if members.len() == MAX_ENTRIES {
            return Err(Flaw::too_many_entries());
        }
        let size =
            str::from_utf8(&fields.slice(at, MEMBER_HEADER)?[48..58]).ok().and_then(|size| size.trim().parse().ok());
        let size: u64 = size.ok_or(Flaw::damaged("a member of the archive has no valid size"))?;
        let member = fields.slice(at + MEMBER_HEADER, size)?;
        members.push(if member.is_empty() { Code::Unknown } else { identify(member)? });
        at += MEMBER_HEADER + size.next_multiple_of(2);
    }
    let shared_spirv = members.iter().any(|code| matches!(code, Code::Spirv { .. }));
    let entries: Vec<_> = (members.into_iter())
        .filter_map(|code| match code {
            Code::IntelGpu { ip, has_spirv } => Some(Code::IntelGpu { ip, has_spirv: has_spirv || shared_spirv }),
            _ => None,
        })
        .map(|code| Entry::plain(code, bytes))
        .collect();
    Ok(if entries.is_empty() { vec![Entry::plain(Code::Unknown, bytes)] } else { entries })
}
