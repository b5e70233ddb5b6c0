//! The Unified Runtime's types, constants and dispatch tables under their C names, generated from `table/`.
//!
//! Enumerations and flags are integer newtypes, since C may hand over any value.
#![no_std]
#![allow(non_camel_case_types, non_snake_case, unsafe_code, clippy::type_complexity)]

use core::ffi::CStr;
use core::{fmt, ops};

macro_rules! enumeration {
    ($name:ident: $($item:ident = $value:literal,)*) => {
        #[repr(transparent)]
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        $(pub const $item: $name = $name($value);)*

        impl $name {
            /// Every named value.
            pub const ALL: &[(Self, &str)] = &[$(($item, stringify!($item))),*];

            pub fn name(self) -> Option<&'static str> {
                Self::ALL.iter().find(|(value, _)| *value == self).map(|(_, name)| *name)
            }

            pub fn is_known(self) -> bool {
                self.name().is_some()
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
    ($name:ident, $known:literal: $($flag:ident = $bit:literal,)*) => {
        #[repr(transparent)]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub u32);

        $(pub const $flag: $name = $name(1 << $bit);)*

        impl $name {
            pub const NONE: Self = Self(0);
            pub const EVERY: Self = Self($known);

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
        }

        impl ops::BitOr for $name {
            type Output = Self;

            fn bitor(self, other: Self) -> Self {
                Self(self.0 | other.0)
            }
        }
    };
}

macro_rules! zero_default {
    ($name:ident) => {
        impl Default for $name {
            fn default() -> Self {
                // SAFETY: records hold only numbers, raw pointers and optional callbacks, for which zero is valid.
                unsafe { core::mem::zeroed() }
            }
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/abi.rs"));
