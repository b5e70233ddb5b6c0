//! A launch's function, shape and arguments, and the form in which the drivers take them.

use std::ffi::c_void;
use std::marker::PhantomData;

use urox_core::geometry::Shape;

use super::Handle;

/// A launch, less its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Dispatch {
    pub function: Handle,
    pub shape: Shape,
    pub local_memory: u32,
    pub cooperative: bool,
    /// Whether the caller may unload the function unseen. Another function may then get its handle, and a kept graph
    /// would go on running the old one.
    pub is_foreign: bool,
}

impl Dispatch {
    /// Whether a node of a kept graph can stand for it.
    #[inline]
    pub fn fits_a_node(&self) -> bool {
        !self.cooperative && !self.is_foreign
    }

    /// `arguments` are whole ones from an [`Arguments`], and `table` is room for their addresses.
    #[inline(always)]
    pub fn call<'a>(&self, arguments: &'a [Word], table: &'a mut Vec<usize>) -> KernelCall<'a> {
        table.clear();
        let mut rest = arguments;
        while let [length, tail @ ..] = rest {
            table.push(tail.as_ptr().expose_provenance());
            rest = &tail[length.number()..];
        }
        let &Self { function, shape: Shape { groups, local }, local_memory, .. } = self;
        let (arguments, extra) = (table.as_mut_ptr().cast(), std::ptr::null_mut());
        KernelCall { function, groups, local, local_memory, arguments, extra, borrows: PhantomData }
    }
}

/// A launch as the driver takes it. The layout is the start of CUDA's kernel node parameters.
#[repr(C)]
pub struct KernelCall<'a> {
    pub function: Handle,
    pub groups: [u32; 3],
    pub local: [u32; 3],
    pub local_memory: u32,
    arguments: *mut *mut c_void,
    extra: *mut *mut c_void,
    borrows: PhantomData<&'a [Word]>,
}

impl KernelCall<'_> {
    /// Where its two private pointers lie, for the test that compares it with `cuda.h`.
    pub const POINTER_OFFSETS: [usize; 2] = [std::mem::offset_of!(Self, arguments), std::mem::offset_of!(Self, extra)];

    /// A pointer to each argument's value, valid for as long as the call is.
    pub fn arguments(&self) -> *mut *mut c_void {
        self.arguments
    }
}

#[repr(align(8))]
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Word([u8; 8]);

impl Word {
    pub fn number(&self) -> usize {
        usize::from_ne_bytes(self.0)
    }

    pub fn bytes(&self) -> [u8; 8] {
        self.0
    }
}

/// Copies of arguments, each as its length in words followed by its value.
#[derive(Default)]
pub(crate) struct Arguments(pub Vec<Word>);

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
