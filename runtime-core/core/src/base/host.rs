//! Reading and writing host memory at a [`Pointer`], as a driver would.
#![allow(unsafe_code)]

use std::arch::x86_64::{__m128i, _mm_loadu_si128, _mm_sfence, _mm_stream_si128};
use std::slice;

use urox_abi::*;

use crate::{Error, Pointer, Result, ensure};

/// # Safety
/// Both ranges are host memory of that size, they do not overlap, and nothing else is writing to either.
#[inline]
pub unsafe fn copy(to: Pointer, from: Pointer, size: usize) {
    // SAFETY: the caller's promise.
    unsafe { to.raw().copy_from_nonoverlapping(from.raw(), size) }
}

/// As [`copy`], for memory that a device reads next. It reads far slower from the cores' own caches than from memory.
///
/// # Safety
/// As for [`copy`].
pub unsafe fn copy_past_caches(to: Pointer, from: Pointer, size: usize) {
    const LINE: usize = 64;
    let head = (to.address().wrapping_neg() % LINE).min(size);
    let tail = size - (size - head) % LINE;
    // SAFETY: the caller's promise. The stores are aligned, and are fenced before anything else touches them.
    unsafe {
        copy(to, from, head);
        for at in (head..tail).step_by(size_of::<__m128i>()) {
            _mm_stream_si128(to.raw().add(at).cast(), _mm_loadu_si128(from.raw().add(at).cast()));
        }
        _mm_sfence();
        copy(to.offset(tail), from.offset(tail), size - tail);
    }
}

/// # Safety
/// The range is host memory of that size, which nothing else is using.
#[inline]
pub unsafe fn set(to: Pointer, byte: u8, size: usize) {
    // SAFETY: the caller's promise.
    unsafe { to.raw().write_bytes(byte, size) }
}

/// # Safety
/// `start` is null, or host memory of that size that nothing changes while it is borrowed.
#[inline]
pub unsafe fn bytes(start: &Pointer, size: usize) -> Result<&[u8]> {
    // SAFETY: the caller's promise.
    unsafe { borrow_array(start.raw().cast(), size, "host memory") }
}

/// # Safety
/// `items` is null or points to `count` items that outlive `'a`.
#[inline]
pub(crate) unsafe fn borrow_array<'a, T>(items: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    if items.is_null() {
        return Err(Error::null_pointer(name));
    }
    let possible = count <= (1 << 47) / size_of::<T>();
    ensure!(possible, UR_RESULT_ERROR_INVALID_SIZE, "{name} cannot hold {count} items: no address space is so large");
    // SAFETY: the caller's promise.
    Ok(unsafe { slice::from_raw_parts(items, count) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_past_the_caches_moves_just_its_bytes_at_any_alignment() {
        let source: Vec<u8> = (1..=255).collect();
        for (start, size) in (0..70).flat_map(|start| (0..200).map(move |size| (start, size))) {
            let (mut found, mut expected) = (vec![0u8; 300], vec![0u8; 300]);
            expected[start..start + size].copy_from_slice(&source[3..3 + size]);
            // SAFETY: both vectors are long enough.
            unsafe {
                copy_past_caches(Pointer::new(found[start..].as_mut_ptr()), Pointer::new(source[3..].as_ptr()), size)
            };
            assert_eq!(found, expected, "{size} bytes at {start}");
        }
    }
}
