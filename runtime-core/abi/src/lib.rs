//! The Unified Runtime's types, constants and dispatch tables under their C names, generated from `table/`.
//!
//! Enumerations and flags are integer newtypes, since C may hand over any value. Those of every release are here.
//! `ur_dditable_t` and the macros over it describe the first release; [`RELEASES`] and [`Entries`] describe them all.
#![no_std]
#![allow(non_camel_case_types, non_snake_case, unsafe_code, clippy::type_complexity)]

use core::ffi::CStr;
use core::{fmt, ops};

pub mod library_call;
mod release;

pub use release::{FULL_TABLE_SLOTS, FullTable, Release, TableLayout};

macro_rules! enumeration {
    ($name:ident: $($item:ident = $value:literal,)* ; $($later:ident = $later_value:literal,)* ;
     $($number:literal => $meanings:expr,)*) => {
        #[repr(transparent)]
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        $(pub const $item: $name = $name($value);)*
        $(pub const $later: $name = $name($later_value);)*

        impl $name {
            /// Every named value of the first release.
            pub const ALL: &[(Self, &str)] = &[$(($item, stringify!($item))),*];
            const LATER: &[(Self, &str)] = &[$(($later, stringify!($later))),*];

            pub fn name(self) -> Option<&'static str> {
                Self::ALL.iter().chain(Self::LATER).find(|(value, _)| *value == self).map(|(_, name)| *name)
            }

            /// Whether any release has the value.
            #[inline]
            pub const fn is_known(self) -> bool {
                false $(|| self.0 == $value)* $(|| self.0 == $later_value)*
            }

            /// The constant that a caller of this release means by the number, if any.
            #[inline]
            #[allow(unused_variables, clippy::match_single_binding)]
            pub fn in_release(self, release: impl FnOnce() -> usize) -> Option<Self> {
                let meant = match self.0 {
                    $($number => Self($meanings[release()]),)*
                    _ => self,
                };
                meant.is_known().then_some(meant)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self.name() {
                    Some(name) => f.write_str(name),
                    None => write!(f, "{}({})", stringify!($name), self.0),
                }
            }
        }
    };
}

macro_rules! flags {
    ($name:ident, $known:tt: $($flag:ident = $bit:literal,)*) => {
        #[repr(transparent)]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub u32);

        $(pub const $flag: $name = $name(1 << $bit);)*

        impl $name {
            pub const NONE: Self = Self(0);
            /// Those of the first release.
            pub const EVERY: Self = Self($known[0]);

            /// Whether any of `flags` is set.
            pub const fn has(self, flags: Self) -> bool {
                self.0 & flags.0 != 0
            }

            /// These flags if `condition` holds, otherwise none.
            pub const fn when(self, condition: bool) -> Self {
                if condition { self } else { Self::NONE }
            }

            pub const fn is_known(self) -> bool {
                self.0 & !Self::EVERY.0 == 0
            }

            /// These flags, if this release has them all.
            #[inline]
            pub fn in_release(self, release: impl FnOnce() -> usize) -> Option<Self> {
                (self.0 == 0 || self.0 & !$known[release()] == 0).then_some(self)
            }
        }

        impl ops::BitOr for $name {
            type Output = Self;

            fn bitor(self, other: Self) -> Self {
                Self(self.0 | other.0)
            }
        }
    };
}

macro_rules! record {
    ($name:ident) => {
        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("..")
            }
        }

        impl Default for $name {
            fn default() -> Self {
                // SAFETY: records hold only numbers, raw pointers and optional callbacks, for which zero is valid.
                unsafe { core::mem::zeroed() }
            }
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/abi.rs"));
