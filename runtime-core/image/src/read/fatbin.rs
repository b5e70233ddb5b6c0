//! CUDA fat binaries. NVIDIA does not document the layout; the offsets are those that its `fatbinary` tool writes.

use super::{Entry, Fields, Flaw, MAX_ENTRIES, Result, unpack::Packing};
use crate::{
    Version,
    code::Code,
    target::cuda::{Reach, SmArch},
};

pub const MAGIC: &[u8] = b"\x50\xed\x55\xba";
const MIN_ENTRY_HEADER: u64 = 64;

const KIND_PTX: u64 = 1;
const KIND_CUBIN: u64 = 2;
const KIND_LTO_IR: u64 = 8;

const FLAG_LZ4: u64 = 0x2000;
const FLAG_ZSTD: u64 = 0x8000;
const FLAG_EXACT: u64 = 0x10_0000;
const FLAG_FAMILY: u64 = 0x20_0000;

pub fn entries(bytes: &[u8]) -> Result<Vec<Entry<'_>>> {
    let whole = Fields { bytes, what: "CUDA fat binary" };
    let mut rest = whole.slice(whole.number(6, 2)?, whole.number(8, 8)?)?;
    let mut entries = Vec::new();
    while !rest.is_empty() {
        if entries.len() == MAX_ENTRIES {
            return Err(Flaw::too_many_entries());
        }
        let fields = Fields { bytes: rest, what: "fat binary's entry" };
        let header_size = fields.number(4, 4)?;
        if header_size < MIN_ENTRY_HEADER {
            return Err(Flaw::damaged("an entry of the CUDA fat binary has no valid header"));
        }
        let payload = fields.slice(header_size, fields.number(8, 8)?)?;
        entries.push(entry(fields, payload)?);
        rest = &rest[header_size as usize + payload.len()..];
    }
    Ok(entries)
}

fn entry<'a>(header: Fields<'a>, payload: &'a [u8]) -> Result<Entry<'a>> {
    let flags = header.number(40, 8)?;
    let reach = match flags & (FLAG_EXACT | FLAG_FAMILY) {
        0 => Reach::Plain,
        FLAG_FAMILY => Reach::Family,
        _ => Reach::Exact,
    };
    let arch = SmArch { sm: header.number(28, 4)? as u32, reach };
    let code = match header.number(0, 2)? {
        KIND_PTX => Code::Ptx(arch, Version::new(header.number(26, 2)? as u16, header.number(24, 2)? as u16)),
        KIND_CUBIN => Code::Cubin(arch),
        KIND_LTO_IR => Code::Intermediate("LTO IR"),
        _ => Code::Intermediate("a fat binary entry of unknown kind"),
    };
    let size = header.number(56, 8)?;
    let packing = match flags & (FLAG_LZ4 | FLAG_ZSTD) {
        0 => return Ok(Entry::plain(code, payload)),
        FLAG_LZ4 => Packing::Lz4(size),
        _ => Packing::Zstd(Some(size)),
    };
    Ok(Entry { code, bytes: Fields { bytes: payload, ..header }.slice(0, header.number(16, 4)?)?, packing })
}
