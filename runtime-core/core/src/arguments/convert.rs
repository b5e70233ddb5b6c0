//! From C arguments to the types that `api` functions take.

use std::ffi::{CStr, c_char, c_void};
use std::ops::Deref;
use std::slice;

use urox_abi::*;

use crate::backend::Backend;
use crate::base::handle::{Kind, Out};
use crate::base::host::borrow_array;
use crate::objects::WaitList;
use crate::{Error, Object, Pointer, Result, ensure};

pub trait FromC<Raw>: Sized {
    /// # Safety
    /// `raw` is what the UR specification requires of the parameter, or null.
    unsafe fn from_c(raw: Raw, name: &'static str) -> Result<Self>;
}

macro_rules! from_c {
    ($([$($generics:tt)*] $from:ty => $to:ty, |$raw:pat_param, $name:pat_param| $body:expr;)*) => {$(
        impl<$($generics)*> FromC<$from> for $to {
            #[inline(always)]
            #[allow(unused_unsafe)]
            unsafe fn from_c($raw: $from, $name: &'static str) -> Result<Self> {
                // SAFETY: the caller's promise: what is not null is valid for the length of the call.
                unsafe { $body }
            }
        }
    )*};
}

from_c! {
    [T] T => T, |raw, _| Ok(raw);
    [T] *const T => Ignored, |_, _| Ok(Ignored);
    [T] *mut T => Ignored, |_, _| Ok(Ignored);
    [] *const c_void => Pointer, |raw, _| Ok(Pointer::new(raw));
    [] *mut c_void => Pointer, |raw, _| Ok(Pointer::new(raw));
    [T] *const T => Option<&T>, |raw, _| Ok(raw.as_ref());
    [T] *const T => &T, |raw, name| raw.as_ref().ok_or_else(|| Error::null_pointer(name));
    [] *const c_char => &CStr, |raw, _| Ok(if raw.is_null() { c"" } else { CStr::from_ptr(raw) });
    [T: Kind] *mut T::Opaque => &Object<T>, |raw, name| Object::from_handle(raw, name);
    [T: Kind] *mut T::Opaque => Option<&Object<T>>, |raw, name| {
        (!raw.is_null()).then(|| Object::from_handle(raw, name)).transpose()
    };
    [T: Kind] *mut T::Opaque => GivenUp<T>, |raw, name| Object::<T>::from_handle(raw, name).map(|_| GivenUp(raw));
    [T] *mut T => Out<T>, |raw, _| Ok(Out::new(raw));
    [T] (u32, *mut T) => OutList<T>, |(room, items), _| Ok(OutList { room: room as usize, items });
    [T] (u32, *const T) => &[T], |(count, items), name| borrow_array(items, count as usize, name);
    [T] (u32, *mut T) => &[T], |(count, items), name| borrow_array(items, count as usize, name);
    [T: Kind] (u32, *const *mut T::Opaque) => Objects<'_, T>, |(count, items), name| borrow_objects(items, count, name);
    [T: Kind] (u32, *mut *mut T::Opaque) => Objects<'_, T>, |(count, items), name| borrow_objects(items, count, name);
    [B: Backend] (u32, *const ur_event_handle_t) => WaitList<'_, B>, |(count, items), name| {
        if count == 0 && items.is_null() { Ok(WaitList::NONE) } else { borrow_waits(items, count, name) }
    };
}

/// A parameter that changes nothing here.
pub struct Ignored;

/// A live handle whose reference the caller gives up. It is no borrow, since the object may be gone within the call.
pub struct GivenUp<T: Kind>(*mut T::Opaque);

impl<T: Kind> GivenUp<T> {
    #[inline]
    pub fn release(self) -> Result<()> {
        // SAFETY: the handle has been checked, and `self` stood for the caller's reference.
        unsafe { Object::<T>::release(self.0) }
    }
}

impl<T: Kind> Deref for GivenUp<T> {
    type Target = Object<T>;

    fn deref(&self) -> &Object<T> {
        // SAFETY: the handle has been checked, and the caller's reference lasts until `release`.
        unsafe { &*self.0.cast() }
    }
}

/// An array of handles.
pub struct Objects<'a, T>(pub &'a [&'a Object<T>]);

#[inline]
unsafe fn borrow_objects<'a, T: Kind>(items: *const *mut T::Opaque, count: u32, name: &str) -> Result<Objects<'a, T>> {
    // SAFETY: the caller's promise. Each handle is checked before the array is read as references.
    unsafe {
        let handles = borrow_array(items, count as usize, name)?;
        for &handle in handles {
            Object::<T>::from_handle(handle, name)?;
        }
        Ok(Objects(slice::from_raw_parts(handles.as_ptr().cast(), handles.len())))
    }
}

unsafe fn borrow_waits<'a, B: Backend>(
    items: *const ur_event_handle_t,
    count: u32,
    name: &str,
) -> Result<WaitList<'a, B>> {
    let code = UR_RESULT_ERROR_INVALID_EVENT_WAIT_LIST;
    ensure!((count == 0) == items.is_null(), code, "a wait list of {count} must be null exactly when it is empty");
    // SAFETY: the caller's promise.
    unsafe { borrow_objects(items, count, name) }
        .map(|events| WaitList(events.0))
        .map_err(|error| error.with_code(code))
}

/// A list that the caller may have made room for.
pub struct OutList<T> {
    room: usize,
    items: *mut T,
}

impl<T> OutList<T> {
    pub fn is_wanted(&self) -> bool {
        !self.items.is_null()
    }

    /// Only some calls refuse this: Intel's loader counts adapters that way.
    pub fn has_room_but_no_items(&self) -> bool {
        self.room > 0 && self.items.is_null()
    }

    /// Writes the items that fit, taking no more than those from the iterator, and reports how many there are in all.
    pub fn put(self, items: impl ExactSizeIterator<Item = T>, count: Out<u32>) -> Result<()> {
        let (total, wanted) = (items.len(), self.is_wanted());
        ensure!(!wanted || self.room > 0, UR_RESULT_ERROR_INVALID_SIZE, "a list was passed with room for no entries");
        ensure!(wanted || count.is_wanted(), UR_RESULT_ERROR_INVALID_VALUE, "pass a list, a count, or both");
        for (index, item) in items.take(if wanted { self.room } else { 0 }).enumerate() {
            // SAFETY: the caller has room for `room` items.
            unsafe { self.items.add(index).write_unaligned(item) }
        }
        count.put(total as u32)
    }
}
