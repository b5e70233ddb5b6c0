//! Handles: a header that loaders and checks read, followed by the object.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::ops::Deref;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicU32, fence};

use urox_abi::*;

use super::release::TABLE;
use crate::{Error, Result};

/// A kind of object that C holds by handle.
pub trait Kind: Sized + Send + Sync {
    type Opaque;
    const NAME: &str;
    /// What a handle of another kind earns.
    const INVALID: ur_result_t;
    /// No two kinds share it.
    const TAG: u32 = Self::INVALID.0;

    /// Called when the caller gives up its last reference. Children may keep the object alive for longer.
    fn released(_this: Shared<Self>) -> Result<()> {
        Ok(())
    }
}

#[repr(C)]
struct Header {
    table: &'static FullTable,
    tag: u32,
    /// The caller's references, which together own one count of the `Arc`.
    references: AtomicU32,
}

/// What a handle points to. It exists only inside a [`Shared`].
#[repr(C)]
pub struct Object<T> {
    header: Header,
    value: T,
}

pub type Shared<T> = Arc<Object<T>>;

/// The memory of a former object, for the next one of its kind.
pub struct Blank<T>(Arc<MaybeUninit<Object<T>>>);

impl<T> Default for Blank<T> {
    fn default() -> Self {
        Self(Arc::new_uninit())
    }
}

impl<T: Kind> Blank<T> {
    pub fn fill(self, value: T) -> Shared<T> {
        let (table, _) = TABLE.get().expect("entry points are reached through the table");
        let header = Header { table, tag: Object::<T>::TAG, references: AtomicU32::new(0) };
        // SAFETY: a blank has one owner, and it is written before it is read.
        unsafe {
            Arc::as_ptr(&self.0).cast_mut().write(MaybeUninit::new(Object { header, value }));
            self.0.assume_init()
        }
    }
}

impl<T: Kind> Object<T> {
    const TAG: u32 = 0x5552_0000 | T::TAG;

    pub(crate) fn new(value: T) -> Shared<T> {
        Blank::default().fill(value)
    }

    /// Takes an object apart, unless someone else still owns it.
    ///
    /// # Safety
    /// No weak reference is ever made to an object of this kind. That spares the locked instruction of `Arc::get_mut`.
    pub(crate) unsafe fn recycle(this: Shared<T>) -> Option<(T, Blank<T>)> {
        if Arc::strong_count(&this) != 1 {
            return None;
        }
        fence(Acquire);
        let object = Arc::into_raw(this).cast_mut();
        // SAFETY: the value is moved out of memory that has one owner and is treated as uninitialised from here on.
        unsafe {
            (*object).header.tag = 0;
            Some((ptr::read(&raw const (*object).value), Blank(Arc::from_raw(object.cast()))))
        }
    }

    /// # Safety
    /// `handle` is null or a handle of any kind that stays live for `'a`.
    #[inline]
    pub(crate) unsafe fn from_handle<'a>(handle: *mut T::Opaque, name: &str) -> Result<&'a Self> {
        // SAFETY: the caller's promise; every handle starts with a header.
        match unsafe { handle.cast::<Header>().as_ref() } {
            // SAFETY: the tag shows that the header belongs to an object of this kind.
            Some(header) if header.tag == Self::TAG && Self::is_ours(header) => Ok(unsafe { &*handle.cast() }),
            Some(_) => Err(Self::wrong_kind(name)),
            None => Err(Error::null_handle(name)),
        }
    }

    /// Tells apart the kinds that share a type of handle.
    ///
    /// # Safety
    /// As for [`Self::from_handle`].
    #[inline]
    pub(crate) unsafe fn is_kind_of(handle: *mut T::Opaque) -> bool {
        // SAFETY: the caller's promise; every handle starts with a header.
        unsafe { handle.cast::<Header>().as_ref() }.is_some_and(|header| header.tag == Self::TAG)
    }

    fn is_ours(header: &Header) -> bool {
        TABLE.get().is_some_and(|(table, _)| ptr::eq(table, header.table))
    }

    #[cold]
    fn wrong_kind(name: &str) -> Error {
        Error::new(T::INVALID, format!("{name} is not a live {} handle of this adapter", T::NAME))
    }

    /// The handle, with no reference added.
    pub fn handle(&self) -> *mut T::Opaque {
        ptr::from_ref(self).cast_mut().cast()
    }

    /// Another owner of the object, which does not count among the caller's references.
    pub fn share(&self) -> Shared<T> {
        // SAFETY: objects are made only by `Blank::fill`, inside an `Arc`, which `self` shows to be alive.
        unsafe {
            Arc::increment_strong_count(self);
            Arc::from_raw(self)
        }
    }

    /// Gives the caller a reference.
    pub(crate) fn into_handle(self: Arc<Self>) -> *mut T::Opaque {
        let handle = self.handle();
        if self.header.references.fetch_add(1, Relaxed) == 0 {
            std::mem::forget(self);
        }
        handle
    }

    /// Gives the caller the first reference to an object that no other thread has seen.
    pub(crate) fn into_first_handle(self: Arc<Self>) -> *mut T::Opaque {
        self.header.references.store(1, Relaxed);
        Arc::into_raw(self).cast_mut().cast()
    }

    pub(crate) fn retain(&self) -> Result<()> {
        self.share().into_handle();
        Ok(())
    }

    pub(crate) fn references(&self) -> u32 {
        self.header.references.load(Relaxed)
    }

    /// Takes a raw handle, since the object may be gone on return.
    ///
    /// # Safety
    /// `handle` is live, and of this kind.
    pub(crate) unsafe fn release(handle: *mut T::Opaque) -> Result<()> {
        // SAFETY: the caller's promise.
        let references = &unsafe { &*handle.cast::<Self>() }.header.references;
        match references.fetch_update(AcqRel, Relaxed, |count| count.checked_sub(1)) {
            // SAFETY: takes back the count that `into_handle` gave up.
            Ok(1) => T::released(unsafe { Arc::from_raw(handle.cast::<Self>()) }),
            Ok(_) => Ok(()),
            Err(_) => Err(Error::new(T::INVALID, format!("this {} was released more often than retained", T::NAME))),
        }
    }
}

impl<T> Deref for Object<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> PartialEq for Object<T> {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self, other)
    }
}

/// A result that the caller may have asked for. The memory behind it is never read.
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    /// # Safety
    /// `place` is null or writable.
    pub unsafe fn new(place: *mut T) -> Self {
        Self(place)
    }

    pub fn is_wanted(&self) -> bool {
        !self.0.is_null()
    }

    pub fn put(self, value: T) -> Result<()> {
        if self.is_wanted() {
            // SAFETY: promised to `new`.
            unsafe { self.0.write_unaligned(value) }
        }
        Ok(())
    }
}

impl<Opaque> Out<*mut Opaque> {
    /// Hands the caller a reference to the object.
    pub fn give<T: Kind<Opaque = Opaque>>(self, object: Shared<T>) -> Result<()> {
        if self.is_wanted() { self.put(object.into_handle()) } else { Ok(()) }
    }
}
