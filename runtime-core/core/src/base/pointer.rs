//! Addresses in host or device memory.
#![allow(unsafe_code)]

use std::ffi::c_void;

/// An address that a UR caller or a driver has vouched for, so that safe code may pass it to a driver.
///
/// It has no length. Core checks a command's size against its allocation where it knows one, and otherwise takes the
/// caller's word, as UR does. The host reads through it only in the unsafe functions of [`crate::host`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Pointer(usize);

impl Pointer {
    pub const NULL: Self = Self(0);

    /// # Safety
    /// `raw` came from a UR caller or from a driver, or else its memory outlasts every command that is given it.
    pub unsafe fn new<T>(raw: *const T) -> Self {
        Self(raw.expose_provenance())
    }

    /// # Safety
    /// As for [`Self::new`].
    pub const unsafe fn from_address(address: usize) -> Self {
        Self(address)
    }

    pub const fn address(self) -> usize {
        self.0
    }

    pub fn raw(self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.0)
    }

    /// A later address in the same memory. It stops at the last address there is, and null stays null.
    pub const fn offset(self, bytes: usize) -> Self {
        if self.0 == 0 { self } else { Self(self.0.saturating_add(bytes)) }
    }

    /// The first multiple of `alignment` from here on.
    pub const fn aligned_up(self, alignment: usize) -> Self {
        Self(self.0.next_multiple_of(alignment))
    }
}
