//! Finds the pieces of code in an image. Listing reads headers only; [`Entry::extract`] unpacks and checks one piece.

pub mod amd;
mod bundle;
pub mod elf;
mod fatbin;
mod intel;
pub mod ptx;
pub mod spirv;
pub mod unpack;

use std::borrow::Cow;

use crate::code::Code;
pub use intel::ARCHIVE_MAGIC;
use unpack::Packing;

/// The most that an image, or one entry of it, may unpack to.
pub const MAX_UNPACKED_BYTES: u64 = 1 << 30;
/// The most entries that a fat binary, bundle or archive may hold.
pub const MAX_ENTRIES: usize = 1024;

/// Why bytes cannot be read. The text completes "the image is damaged: ..." or "the image is too large: ...".
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Flaw {
    Damaged(String),
    TooLarge(String),
}

pub type Result<T> = std::result::Result<T, Flaw>;

impl Flaw {
    pub fn damaged(text: impl Into<String>) -> Self {
        Self::Damaged(text.into())
    }

    fn too_many_entries() -> Self {
        Self::TooLarge(format!("it holds more than {MAX_ENTRIES} entries"))
    }
}

/// Bytes of a named structure, read with bounds checks that report truncation.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    pub bytes: &'a [u8],
    pub what: &'static str,
}

impl<'a> Fields<'a> {
    pub fn slice(self, at: u64, length: u64) -> Result<&'a [u8]> {
        let (end, have) = (at.saturating_add(length), self.bytes.len());
        if end > have as u64 {
            return Err(Flaw::Damaged(format!("the {} is truncated, with {have} bytes of at least {end}", self.what)));
        }
        Ok(&self.bytes[at as usize..end as usize])
    }

    /// A little-endian number of `width` bytes.
    pub fn number(self, at: u64, width: u64) -> Result<u64> {
        Ok(self.slice(at, width)?.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }
}

pub struct Entry<'a> {
    pub code: Code,
    bytes: &'a [u8],
    packing: Packing,
}

impl<'a> Entry<'a> {
    fn plain(code: Code, bytes: &'a [u8]) -> Self {
        Self { code, bytes, packing: Packing::None }
    }

    /// The code itself, checked to be whole: drivers take it without a length and would read past its end.
    pub fn extract(&self) -> Result<Cow<'a, [u8]>> {
        let mut bytes = self.packing.unpack(self.bytes)?;
        match self.code {
            Code::Cubin(_) | Code::Amd(_) => elf::Elf::parse(&bytes)?.check_whole()?,
            Code::IntelGpu { .. } | Code::IntelCpu if bytes.starts_with(elf::MAGIC) => {
                elf::Elf::parse(&bytes)?.check_whole()?;
            }
            Code::Spirv { .. } => spirv::check_whole(&bytes)?,
            Code::Ptx(..) => {
                let length = ptx::check_whole(&bytes)?;
                match &mut bytes {
                    Cow::Borrowed(text) => *text = &text[..length],
                    Cow::Owned(text) => text.truncate(length),
                }
            }
            _ => {}
        }
        Ok(bytes)
    }

    pub fn unpacked_size(&self) -> u64 {
        self.packing.size().unwrap_or(self.bytes.len() as u64)
    }
}

/// What an image holds: never empty.
pub struct Contents<'a> {
    pub entries: Vec<Entry<'a>>,
    /// Whether the image is the code itself, with no container around it.
    pub bare: bool,
}

/// Lists an image whose outer compression is already off ([`unpack::outer`]).
pub fn contents(bytes: &[u8]) -> Result<Contents<'_>> {
    let entries = if bytes.starts_with(fatbin::MAGIC) {
        fatbin::entries(bytes)?
    } else if bytes.starts_with(bundle::MAGIC) {
        bundle::entries(bytes)?
    } else if bytes.starts_with(ARCHIVE_MAGIC) {
        intel::archive_entries(bytes)?
    } else {
        return Ok(Contents { entries: vec![Entry::plain(identify(bytes)?, bytes)], bare: true });
    };
    if entries.is_empty() {
        return Err(Flaw::damaged("it holds no device code"));
    }
    Ok(Contents { entries, bare: false })
}

fn identify(bytes: &[u8]) -> Result<Code> {
    if bytes.is_empty() {
        Err(Flaw::damaged("it is empty"))
    } else if bytes.starts_with(elf::MAGIC) {
        elf::identify(bytes)
    } else if spirv::has_magic(bytes) {
        spirv::identify(bytes)
    } else if bytes.starts_with(b"BC\xc0\xde") || bytes.starts_with(b"\xde\xc0\x17\x0b") {
        Ok(Code::Intermediate("LLVM bitcode"))
    } else if bytes.len() >= 4 && bundle::MAGIC.starts_with(bytes) {
        Err(Flaw::damaged("the offload bundle is truncated"))
    } else {
        Ok(ptx::header(bytes)?.map_or(Code::Unknown, |header| Code::Ptx(header.arch, header.version)))
    }
}
