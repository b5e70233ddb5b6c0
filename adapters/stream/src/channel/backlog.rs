//! Commands that have been accepted and not yet given to the driver.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;

use urox_core::Pointer;
use urox_core::geometry::Shape;

use super::mark::{Hold, Mark};
use crate::driver::arrays::ArrayCopy;
use crate::driver::{Driver, Handle, KernelCall};

/// A launch, less its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dispatch {
    pub function: Handle,
    pub shape: Shape,
    pub local_memory: u32,
    pub cooperative: bool,
    /// Whether the caller may unload the function unseen. A kept graph would then run it in place of its handle's heir.
    pub is_foreign: bool,
}

impl Dispatch {
    /// Whether a node of a kept graph can stand for it.
    #[inline]
    pub fn fits_a_node(&self) -> bool {
        !self.cooperative && !self.is_foreign
    }

    /// The call borrows `arguments` and `pointers`, and is valid while neither changes.
    #[inline(always)]
    pub fn call(&self, arguments: &[Word], pointers: &mut Pointers) -> KernelCall {
        pointers.clear();
        let mut rest = arguments;
        while let [length, tail @ ..] = rest {
            // SAFETY: the driver reads the arguments while they are borrowed.
            #[allow(unsafe_code)]
            pointers.push(unsafe { Pointer::new(tail.as_ptr()) });
            rest = &tail[usize::from_ne_bytes(length.0)..];
        }
        KernelCall {
            function: self.function,
            groups: self.shape.groups,
            local: self.shape.local,
            local_memory: self.local_memory,
            arguments: pointers.as_mut_ptr().cast::<*mut c_void>(),
            extra: std::ptr::null_mut(),
        }
    }
}

pub type Pointers = Vec<Pointer>;

#[repr(align(8))]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Word([u8; 8]);

/// Copies of arguments, each as its length in words followed by its value.
#[derive(Default)]
pub struct Arguments(pub Vec<Word>);

impl Arguments {
    #[inline]
    pub fn push_number(&mut self, number: usize) {
        self.0.extend([Word(1usize.to_ne_bytes()), Word(number.to_ne_bytes())]);
    }

    #[inline]
    pub fn push_bytes(&mut self, bytes: &[u8]) {
        let (whole, rest) = bytes.as_chunks();
        self.0.push(Word(bytes.len().div_ceil(8).to_ne_bytes()));
        self.0.extend(whole.iter().copied().map(Word));
        if !rest.is_empty() {
            self.0.push(Word(std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0))));
        }
    }
}

pub enum Action<D: Driver> {
    Launch {
        dispatch: Dispatch,
        arguments: Range<usize>,
    },
    Copy {
        to: Pointer,
        from: Pointer,
        size: usize,
    },
    CopyArray(Box<ArrayCopy>),
    Set {
        to: Pointer,
        word: u32,
        size: usize,
    },
    Wait(Hold<D>),
    /// The start of a profiled command.
    Start(Arc<Mark<D>>),
    Record(Arc<Mark<D>>),
    /// Stands for work that its caller put on the stream itself.
    Pass,
}

impl<D: Driver> Action<D> {
    /// The kernel that it launches.
    #[inline(always)]
    pub fn function(&self) -> Option<Handle> {
        if let Self::Launch { dispatch, .. } = self { Some(dispatch.function) } else { None }
    }
}

pub struct Step<D: Driver> {
    pub lane: usize,
    /// Rises through the channel. A record shares the position of the step before it in its lane.
    pub position: u64,
    /// `None` once taken.
    pub action: Option<Action<D>>,
}

pub struct Backlog<D: Driver> {
    pub steps: Vec<Step<D>>,
    pub arguments: Arguments,
}

impl<D: Driver> Default for Backlog<D> {
    fn default() -> Self {
        Self { steps: Vec::new(), arguments: Arguments::default() }
    }
}

impl<D: Driver> Backlog<D> {
    /// A caller that gets this far ahead of the driver waits, which keeps memory flat.
    pub fn is_full(&self) -> bool {
        self.steps.len() >= 2048 || self.arguments.0.len() >= 1 << 17
    }
}
