//! Info queries, typed from the ABI table: an answer of the wrong type does not compile.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::marker::PhantomData;
use std::slice;

use urox_abi::*;

use crate::{Error, Result, ensure};

/// Proof that a query was answered. Only a [`Reply`] makes one.
pub struct Answered(());

/// The caller's buffer for an answer.
pub(crate) struct Sink {
    room: usize,
    value: *mut c_void,
    size: *mut usize,
}

impl Sink {
    /// # Safety
    /// `value` is null or has `room` writable bytes, and `size` is null or writable.
    pub(crate) unsafe fn new(room: usize, value: *mut c_void, size: *mut usize) -> Self {
        Self { room, value, size }
    }

    /// Checks the buffer against an answer's size, and says whether the answer itself is wanted.
    #[inline]
    fn admit(&self, size: usize) -> Result<bool> {
        if self.value.is_null() && size > 0 && (self.room > 0 || self.size.is_null()) {
            return Err(Error::null_pointer("pPropValue"));
        }
        let fits = self.value.is_null() || size <= self.room;
        ensure!(fits, UR_RESULT_ERROR_INVALID_SIZE, "the answer takes {size} bytes and propSize is {}", self.room);
        if !self.size.is_null() {
            // SAFETY: promised to `new`.
            unsafe { self.size.write_unaligned(size) }
        }
        Ok(!self.value.is_null())
    }

    #[inline]
    fn write<T: Copy>(self, items: &[T]) -> Result<Answered> {
        if self.admit(size_of_val(items))? {
            // SAFETY: `admit` found room. Copying bytes needs no alignment.
            unsafe { self.value.cast::<u8>().copy_from_nonoverlapping(items.as_ptr().cast(), size_of_val(items)) }
        }
        Ok(Answered(()))
    }
}

/// Where an answer of type `T` goes. It handles size-only calls and short or unaligned buffers.
pub struct Reply<T: ?Sized>(Sink, PhantomData<fn(&T)>);

impl<T: Copy> Reply<T> {
    #[inline]
    pub fn send(self, value: T) -> Result<Answered> {
        self.0.write(&[value])
    }

    /// Takes the answer that `ask` sends.
    pub(crate) fn capture(ask: impl FnOnce(Self) -> Result<Answered>) -> Result<T>
    where
        T: Default,
    {
        let mut value = T::default();
        ask(Self(
            Sink { room: size_of::<T>(), value: (&raw mut value).cast(), size: std::ptr::null_mut() },
            PhantomData,
        ))?;
        Ok(value)
    }
}

impl<T: Copy> Reply<[T]> {
    pub fn send(self, items: &[T]) -> Result<Answered> {
        self.0.write(items)
    }
}

impl Reply<str> {
    pub fn send(self, text: &str) -> Result<Answered> {
        self.0.write(&[text.replace('\0', " ").as_bytes(), &[0]].concat())
    }

    /// For the one `char[]` answer that is not text: a program's IL.
    pub(crate) fn send_bytes(self, bytes: &[u8]) -> Result<Answered> {
        self.0.write(bytes)
    }
}

impl Reply<[*mut u8]> {
    /// Fills the buffers that the caller listed, which it sized from an earlier query.
    pub(crate) fn scatter(self, contents: &[Vec<u8>]) -> Result<Answered> {
        if self.0.admit(contents.len() * size_of::<*mut u8>())? {
            for (index, bytes) in contents.iter().enumerate() {
                // SAFETY: the query's contract: the buffer holds a pointer for each entry, null or large enough.
                unsafe {
                    let target = self.0.value.cast::<*mut u8>().add(index).read_unaligned();
                    if !target.is_null() {
                        slice::from_raw_parts_mut(target, bytes.len()).copy_from_slice(bytes);
                    }
                }
            }
        }
        Ok(Answered(()))
    }
}

macro_rules! queries {
    ($name:ident, $id_type:ident: $($id:ident => $variant:ident($answer:ty),)*) => {
        pub enum $name {
            $($variant(Reply<$answer>),)*
        }

        impl $name {
            #[inline]
            #[allow(dead_code, reason = "some queries belong to calls that no backend has")]
            pub(crate) fn new(id: $id_type, sink: Sink) -> Result<Self> {
                match id {
                    $($id => Ok(Self::$variant(Reply(sink, PhantomData))),)*
                    _ => Err(Error::unknown_value("propName", id.0).quiet()),
                }
            }

            pub fn id(&self) -> $id_type {
                match self {
                    $(Self::$variant(_) => $id,)*
                }
            }

            /// The result of a query that has no answer on this backend or device.
            #[track_caller]
            pub fn unsupported(self) -> Result<Answered> {
                Err(Error::unsupported_query(self.id()))
            }
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/queries.rs"));
