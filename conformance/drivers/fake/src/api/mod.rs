//! The driver's entry points, named and typed as in `cuda.h` 12.9 but returning the reason with each error.
//!
//! # Safety
//! An `unsafe` function here has the contract that `cuda.h` gives its pointer arguments.
#![allow(unsafe_code, non_snake_case, clippy::missing_safety_doc, clippy::too_many_arguments)]

mod arrays;
mod clusters;
mod devices;
mod graphs;
mod kernels;
mod list;
mod mapping;
mod memory;
mod modules;
mod pools;
mod streams;

use std::ffi::{CStr, c_char};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

pub use self::{
    arrays::*, clusters::*, devices::*, graphs::*, kernels::*, mapping::*, memory::*, modules::*, pools::*, streams::*,
};
use crate::error::{Code, Result};
pub use crate::handles::Handle;

/// A pointer to an output, which may be null.
pub type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

/// Writes what `make` gives, without running it if there is nowhere to write.
pub fn answer<T>(out: Out<T>, make: impl FnOnce() -> Result<T>) -> Result {
    let out = out.ok_or(Code::INVALID_VALUE.because("an output pointer is null"))?;
    out.write(make()?);
    Ok(())
}

fn answer_if_asked<T>(out: Out<T>, value: T) {
    if let Some(out) = out {
        out.write(value);
    }
}

/// A C string from the caller, which may be null.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text<'a>(*const c_char, PhantomData<&'a CStr>);

impl<'a> Text<'a> {
    pub fn get(self) -> Result<&'a str> {
        Code::INVALID_VALUE.unless(!self.0.is_null(), "a string is null")?;
        // SAFETY: a `Text` comes from a `CStr`, or from a C caller who promises one.
        unsafe { CStr::from_ptr(self.0) }.to_str().map_err(|_| Code::INVALID_VALUE.because("a string is not UTF-8"))
    }
}

impl<'a> From<&'a CStr> for Text<'a> {
    fn from(text: &'a CStr) -> Self {
        Self(text.as_ptr(), PhantomData)
    }
}

/// Copies as much of `text` as fits with a NUL after it, and returns that length.
pub unsafe fn write_text(buffer: *mut c_char, size: usize, text: &str) -> usize {
    let Some(room) = size.checked_sub(1).filter(|_| !buffer.is_null()) else { return 0 };
    let length = text.len().min(room);
    // SAFETY: the caller offers `size` bytes, which is more than `length`.
    unsafe {
        buffer.copy_from(text.as_ptr().cast(), length);
        buffer.add(length).write(0);
    }
    length
}

unsafe fn array<'a, T>(start: *const T, count: usize) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    Code::INVALID_VALUE.unless(!start.is_null(), "an array is null")?;
    // SAFETY: the caller offers `count` elements.
    Ok(unsafe { std::slice::from_raw_parts(start, count) })
}

/// Skips a call that only queues or awaits work, when the driver is there just to time its caller.
#[inline]
fn unless_idle(body: impl FnOnce() -> Result) -> Result {
    if crate::config::SETTINGS.do_nothing { Ok(()) } else { body() }
}
