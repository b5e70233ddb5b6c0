//! The few libstdc++ types that cross oneMKL's interface.

use std::sync::atomic::{AtomicI32, Ordering};

/// A `std::shared_ptr`, which is all that a `sycl::queue` or `sycl::event` holds.
#[repr(C)]
pub struct Shared {
    object: usize,
    counts: *mut Counts,
}

/// `std::_Sp_counted_base`.
#[repr(C)]
struct Counts {
    /// Two destructors, then `_M_dispose` and `_M_destroy`.
    methods: *const [unsafe extern "C" fn(*mut Counts); 4],
    strong: AtomicI32,
    weak: AtomicI32,
}

// SAFETY: the counts are atomic, and SYCL's objects may be used from any thread.
unsafe impl Send for Shared {}
// SAFETY: as above.
unsafe impl Sync for Shared {}

impl Clone for Shared {
    fn clone(&self) -> Self {
        // SAFETY: this reference keeps the counts alive.
        unsafe { self.counts.as_ref() }.map(|counts| counts.strong.fetch_add(1, Ordering::Relaxed));
        Self { ..*self }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // SAFETY: these are the steps of `_M_release`.
        unsafe {
            if self.counts.is_null() || (*self.counts).strong.fetch_sub(1, Ordering::AcqRel) != 1 {
                return;
            }
            let [_, _, dispose, destroy] = *(*self.counts).methods;
            dispose(self.counts);
            if (*self.counts).weak.fetch_sub(1, Ordering::AcqRel) == 1 {
                destroy(self.counts);
            }
        }
    }
}

/// A `std::vector`: its start, its end, and the end of its room.
#[repr(C)]
pub struct Vector<T>([*mut T; 3]);

impl<T> Vector<T> {
    /// It owns the items only if they came from `operator new`.
    pub fn over(items: &mut [T]) -> Self {
        let range = items.as_mut_ptr_range();
        Self(if items.is_empty() { [std::ptr::null_mut(); 3] } else { [range.start, range.end, range.end] })
    }
}

/// A `std::string` whose text lies outside it.
#[repr(C)]
pub struct Text {
    pub start: *mut u8,
    pub length: usize,
    pub capacity: usize,
    pub unused: usize,
}
