//! Copies and fills, which block the caller exactly when CUDA's "API synchronization behavior" page lets them.
#![allow(unsafe_code)]

use std::sync::Arc;

use crate::error::{Code, Result};
use crate::memory;
use crate::region::{Kind, Region, Span};
use crate::stream::Stream;

/// An upload from ordinary memory up to this size is read at the call, without waiting for the stream.
const INLINE_BYTES: u64 = 2 << 20;

/// One side of a copy.
pub struct Rows {
    span: Span,
    pitch: u64,
    region: Option<Arc<Region>>,
}

impl Rows {
    /// # Safety
    /// If `address` is ordinary host memory, the rows must be valid until the copy that is given them returns.
    pub unsafe fn new(address: u64, pitch: u64, [width, height]: [u64; 2]) -> Result<Self> {
        let size = pitch.saturating_mul(height - 1).saturating_add(width);
        let region = memory::find_range(address, size)?;
        // SAFETY: `copy` is done with ordinary memory before it returns.
        let span = region.as_ref().map_or(unsafe { Span::of_caller(address, size) }, |it| it.span(address, size));
        Ok(Self { span, pitch, region })
    }

    pub fn is_device_addressable(&self) -> bool {
        self.region.is_some()
    }

    pub fn is_on_device(&self) -> bool {
        self.region.as_ref().is_some_and(|region| region.is_on_device())
    }

    fn is_host(&self) -> bool {
        self.region.as_ref().is_none_or(|region| matches!(region.kind, Kind::Pinned | Kind::Registered))
    }

    fn row(&self, row: u64, width: u64) -> Span {
        self.span.part(row * self.pitch, width)
    }
}

pub fn copy_rows(to: &Rows, from: &Rows, [width, height]: [u64; 2]) {
    (0..height).for_each(|row| to.row(row, width).copy_from(from.row(row, width)));
}

pub fn copy(stream: &Arc<Stream>, to: Rows, from: Rows, [width, height]: [u64; 2]) -> Result {
    if from.region.is_none() && !to.is_host() && width.saturating_mul(height) <= INLINE_BYTES {
        let rows: Vec<_> = (0..height).map(|row| from.row(row, width).to_vec()).collect();
        let upload = move || {
            (0..).zip(rows).for_each(|(row, bytes)| to.row(row, width).write(&bytes));
            Ok(())
        };
        return stream.submit(upload).map(drop);
    }
    let blocks = from.region.is_none() || to.region.is_none() || (from.is_host() && to.is_host());
    let done = stream.submit(move || {
        copy_rows(&to, &from, [width, height]);
        Ok(())
    })?;
    if blocks {
        done.wait();
        stream.context.check_health()?;
    }
    Ok(())
}

pub fn fill<const WIDTH: usize>(stream: &Arc<Stream>, address: u64, pattern: [u8; WIDTH], count: u64) -> Result {
    Code::INVALID_VALUE.unless(address.is_multiple_of(WIDTH as u64), "the address is not aligned to the pattern")?;
    let size = count.saturating_mul(WIDTH as u64);
    if size == 0 {
        return Ok(());
    }
    let region =
        memory::find_range(address, size)?.ok_or(Code::INVALID_VALUE.because("this is ordinary host memory"))?;
    let fill = move || {
        region.span(address, size).fill(&pattern);
        Ok(())
    };
    stream.submit(fill).map(drop)
}
