//! Decompression, within [`MAX_UNPACKED_BYTES`].

use std::{borrow::Cow, fmt::Display, io::Read};

use super::{Fields, Flaw, MAX_UNPACKED_BYTES, Result};

pub const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";
const COMPRESSED_BUNDLE_MAGIC: &[u8] = b"CCOB";
/// No LZ4 or deflate stream grows by more than this, so a larger claim is refused before it is allocated.
const MAX_RATIO: u64 = 1032;

/// How bytes are compressed, and the size that they claim to unpack to.
#[derive(Clone, Copy)]
pub enum Packing {
    None,
    Lz4(u64),
    Zlib(u64),
    Zstd(Option<u64>),
}

impl Packing {
    pub fn size(self) -> Option<u64> {
        match self {
            Self::None => None,
            Self::Lz4(size) | Self::Zlib(size) => Some(size),
            Self::Zstd(size) => size,
        }
    }

    pub fn unpack(self, bytes: &[u8]) -> Result<Cow<'_, [u8]>> {
        check_limit(self.size().unwrap_or(0))?;
        let unpacked = match self {
            Self::None => return Ok(Cow::Borrowed(bytes)),
            Self::Lz4(size) | Self::Zlib(size) if size > bytes.len() as u64 * MAX_RATIO => {
                return Err(corrupt(format_args!("{} bytes cannot unpack to {size}", bytes.len())));
            }
            Self::Lz4(size) => lz4_flex::block::decompress(bytes, size as usize).map_err(corrupt)?,
            Self::Zlib(size) => {
                miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(bytes, size as usize).map_err(corrupt)?
            }
            Self::Zstd(size) => zstd_prefix(bytes, size.unwrap_or(MAX_UNPACKED_BYTES) + 1)?,
        };
        check_limit(unpacked.len() as u64)?;
        match self.size() {
            Some(size) if size != unpacked.len() as u64 => {
                Err(corrupt(format_args!("it should unpack to {size} bytes")))
            }
            _ => Ok(Cow::Owned(unpacked)),
        }
    }
}

/// Takes off the compression around a whole image: DPC++'s `--offload-compress`, then a compressed offload bundle.
pub fn outer(bytes: &[u8]) -> Result<Cow<'_, [u8]>> {
    if !bytes.starts_with(ZSTD_MAGIC) {
        return bundle(bytes);
    }
    let image = Packing::Zstd(frame_size(bytes)).unpack(bytes)?;
    Ok(if image.starts_with(COMPRESSED_BUNDLE_MAGIC) { Cow::Owned(bundle(&image)?.into_owned()) } else { image })
}

fn bundle(bytes: &[u8]) -> Result<Cow<'_, [u8]>> {
    if !bytes.starts_with(COMPRESSED_BUNDLE_MAGIC) {
        return Ok(Cow::Borrowed(bytes));
    }
    let (packing, packed) = bundle_header(bytes)?;
    packing.unpack(packed)
}

fn bundle_header(bytes: &[u8]) -> Result<(Packing, &[u8])> {
    let fields = Fields { bytes, what: "compressed offload bundle" };
    let (total, size, header) = match fields.number(4, 2)? {
        1 => (bytes.len() as u64, fields.number(8, 4)?, 20),
        2 => (fields.number(8, 4)?, fields.number(12, 4)?, 24),
        3 => (fields.number(8, 8)?, fields.number(16, 8)?, 32),
        version => return Err(Flaw::Damaged(format!("compressed offload bundles have no known version {version}"))),
    };
    let packing = match fields.number(6, 2)? {
        0 => Packing::Zlib(size),
        1 => Packing::Zstd(Some(size)),
        method => return Err(corrupt(format_args!("method {method} is unknown"))),
    };
    Ok((packing, fields.slice(header, total.saturating_sub(header))?))
}

/// At most `length` bytes from the start of one zstd frame. Memory follows what comes out, not what is claimed.
fn zstd_prefix(frame: &[u8], length: u64) -> Result<Vec<u8>> {
    let mut unpacked = Vec::new();
    let decoder = zstd::Decoder::with_buffer(frame).map_err(corrupt)?;
    decoder.single_frame().take(length).read_to_end(&mut unpacked).map_err(corrupt)?;
    Ok(unpacked)
}

fn check_limit(size: u64) -> Result<()> {
    if size > MAX_UNPACKED_BYTES {
        return Err(Flaw::TooLarge(format!(
            "it unpacks to {size} bytes or more, and the limit is {MAX_UNPACKED_BYTES}"
        )));
    }
    Ok(())
}

fn corrupt(cause: impl Display) -> Flaw {
    Flaw::Damaged(format!("its compressed data is truncated or corrupt ({cause})"))
}

/// The size that a zstd frame says it unpacks to.
pub fn frame_size(bytes: &[u8]) -> Option<u64> {
    zstd::zstd_safe::get_frame_content_size(bytes).ok()?
}

/// How much [`outer`] would unpack at first; None for an image that is not compressed.
pub fn outer_size(bytes: &[u8]) -> Option<u64> {
    match bytes.get(..4)? {
        ZSTD_MAGIC => Some(frame_size(bytes).unwrap_or(MAX_UNPACKED_BYTES)),
        COMPRESSED_BUNDLE_MAGIC => bundle_header(bytes).ok()?.0.size(),
        _ => None,
    }
}
