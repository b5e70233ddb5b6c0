//! A linked ELF file seen by address, as it would be once loaded.

use std::cell::Cell;

use memchr::memchr;
use object::{
    LittleEndian as LE, elf,
    read::elf::{FileHeader, ProgramHeader},
};

use crate::read::{
    Fields, Flaw, Result,
    elf::{Elf, malformed},
};

/// Strings and tables are shared among a file's images, but not endlessly: a file may be read this many times over.
const MAX_PASSES: u64 = 32;
const MAX_SEGMENTS: usize = 64;

pub struct Layout<'a> {
    /// Each loaded segment's address and bytes.
    segments: Vec<(u64, &'a [u8])>,
    /// The tags and values of the dynamic section.
    pub dynamic: Vec<(u64, u64)>,
    /// Where a relocation writes a pointer, and the pointer. Some linkers leave zero in the place itself.
    relocated: Vec<(u64, u64)>,
    allowance: Cell<u64>,
}

impl<'a> Layout<'a> {
    pub fn of(elf: Elf<'a>) -> Result<Self> {
        let (mut segments, mut dynamic) = (Vec::new(), Vec::new());
        for segment in elf.header.program_headers(LE, elf.fields.bytes).map_err(malformed)?.iter().take(MAX_SEGMENTS) {
            let bytes = || elf.fields.slice(segment.p_offset(LE), segment.p_filesz(LE));
            match segment.p_type(LE) {
                elf::PT_LOAD => segments.push((segment.p_vaddr(LE), bytes()?)),
                elf::PT_DYNAMIC => {
                    dynamic = records(bytes()?).map(<(u64, u64)>::from).take_while(|&(tag, _)| tag != 0).collect()
                }
                _ => {}
            }
        }
        let allowance = Cell::new(elf.fields.bytes.len() as u64 * MAX_PASSES);
        Ok(Self { segments, dynamic, relocated: Vec::new(), allowance })
    }

    /// Makes [`Self::pointer`] right in position-independent files.
    pub fn relocate(&mut self) -> Result<()> {
        const DT_RELA: u64 = 7;
        const DT_RELASZ: u64 = 8;
        const R_X86_64_RELATIVE: u64 = 8;
        if let Some((address, size)) = self.tag(DT_RELA).zip(self.tag(DT_RELASZ)).filter(|&(_, size)| size > 0) {
            let relative = records(self.bytes(address, size)?).filter(|&[_, kind, _]| kind == R_X86_64_RELATIVE);
            self.relocated = relative.map(|[place, _, pointer]| (place, pointer)).collect();
            self.relocated.sort_unstable();
        }
        Ok(())
    }

    pub fn tag(&self, wanted: u64) -> Option<u64> {
        self.dynamic.iter().find(|&&(tag, _)| tag == wanted).map(|&(_, value)| value)
    }

    /// Everything from `address` to the end of its segment.
    fn rest(&self, address: u64) -> Result<Fields<'a>> {
        let inside =
            |&(start, bytes): &(u64, &'a [u8])| bytes.get(usize::try_from(address.checked_sub(start)?).ok()?..);
        let bytes = self.segments.iter().filter_map(inside).find(|rest| !rest.is_empty());
        let bytes =
            bytes.ok_or_else(|| Flaw::Damaged(format!("it refers to address {address:#x}, which it does not hold")))?;
        Ok(Fields { bytes, what: "ELF segment" })
    }

    fn spend(&self, bytes: u64) -> Result<()> {
        let left = self.allowance.get().checked_sub(bytes);
        self.allowance.set(left.ok_or_else(|| Flaw::damaged("its tables overlap one another"))?);
        Ok(())
    }

    pub fn bytes(&self, address: u64, length: u64) -> Result<&'a [u8]> {
        if length == 0 {
            return Ok(&[]);
        }
        let bytes = self.rest(address)?.slice(0, length)?;
        self.spend(length).map(|()| bytes)
    }

    pub fn string(&self, address: u64) -> Result<&'a [u8]> {
        let rest = self.rest(address)?.bytes;
        self.bytes(address, memchr(0, rest).unwrap_or(rest.len()) as u64)
    }

    /// The 64-bit field `index` of the record at `address`, as it stands in the file.
    pub fn field(&self, address: u64, index: u64) -> Result<u64> {
        self.spend(8)?;
        self.rest(address)?.number(index * 8, 8)
    }

    /// The same for a field that is a pointer.
    pub fn pointer(&self, address: u64, index: u64) -> Result<u64> {
        let stored = self.field(address, index)?;
        let found = self.relocated.binary_search_by_key(&address.wrapping_add(index * 8), |&(place, _)| place);
        Ok(found.map_or(stored, |at| self.relocated[at].1))
    }

    /// The addresses between the two pointers that start at field `index`.
    pub fn range(&self, address: u64, index: u64) -> Result<std::ops::Range<u64>> {
        Ok(self.pointer(address, index)?..self.pointer(address, index + 1)?)
    }
}

/// The bytes as records of `N` 64-bit numbers.
pub fn records<const N: usize>(bytes: &[u8]) -> impl Iterator<Item = [u64; N]> {
    bytes.as_chunks::<8>().0.as_chunks::<N>().0.iter().map(|record| record.map(u64::from_le_bytes))
}
