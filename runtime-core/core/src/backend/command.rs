//! What a queue is asked to do.

use urox_abi::*;

use super::{Backend, MemoryKind};
use crate::Pointer;

/// An address, with its kind if core allocated it. Otherwise it is ordinary host memory or foreign USM.
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    pub pointer: Pointer,
    pub kind: Option<MemoryKind>,
}

impl Memory {
    /// Memory that core did not allocate.
    pub fn ordinary(pointer: Pointer) -> Self {
        Self { pointer, kind: None }
    }

    pub fn offset(self, bytes: usize) -> Self {
        Self { pointer: self.pointer.offset(bytes), ..self }
    }
}

/// No size is zero. A backend may refuse `Fill` and `Copy2d` as unsupported, and core then makes them out of copies.
pub enum Command<'a, B: Backend> {
    Launch(Launch<'a, B>),
    Copy {
        to: Memory,
        from: Memory,
        size: usize,
    },
    Copy2d {
        to: Memory,
        to_pitch: usize,
        from: Memory,
        from_pitch: usize,
        width: usize,
        height: usize,
    },
    /// `size` is a multiple of the pattern's length, which may be any.
    Fill {
        to: Memory,
        pattern: &'a [u8],
        size: usize,
    },
    /// A hint: where it does not apply, it still orders and completes as a command.
    Prefetch {
        memory: Memory,
        size: usize,
    },
    /// A hint too.
    Advise {
        memory: Memory,
        size: usize,
        advice: ur_usm_advice_flags_t,
    },
    /// Does nothing, after its wait list or, if that is empty, after all earlier commands.
    Marker,
    /// A marker that all later commands wait for.
    Barrier,
}

/// A kernel's launch. It has as many arguments as the kernel takes, where the driver tells how many that is.
pub struct Launch<'a, B: Backend> {
    pub kernel: &'a B::Kernel,
    pub range: &'a Range,
    pub arguments: &'a [Argument<'a>],
    /// Whether all work-groups must be resident at once.
    pub cooperative: bool,
    /// Work-group memory beyond the local arguments, which it precedes.
    pub scratch: usize,
    /// Work-groups in a cluster, in the order of `range`. Only a device that claims clusters is given this.
    pub cluster: Option<[u32; 3]>,
}

impl<'a, B: Backend> Launch<'a, B> {
    /// One with no launch properties.
    #[inline]
    pub fn plain(kernel: &'a B::Kernel, range: &'a Range, arguments: &'a [Argument<'a>]) -> Self {
        Self { kernel, range, arguments, cooperative: false, scratch: 0, cluster: None }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Argument<'a> {
    Value(&'a [u8]),
    Pointer(Pointer),
    /// What [`crate::objects::Buffer::argument`] gives on a backend with buffer objects of its own.
    NativeBuffer(usize),
    /// Bytes of work-group memory.
    Local(usize),
}

/// The work-items of a launch. Sizes are never zero, and are one past `dimensions`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub dimensions: usize,
    pub offset: [usize; 3],
    pub global: [usize; 3],
    pub local: Option<[usize; 3]>,
}
