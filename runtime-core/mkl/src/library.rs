//! Loads NVIDIA's libraries, and calls them.

use std::fmt;

use libloading::os::unix::Library as Loaded;
use urox_nvvm::math::{Lack, MathLibrary};

use crate::release::already_loaded;

/// More than any function takes.
const WORDS: usize = 24;

pub struct Library(Loaded);

/// A function's name, and the status other than success that it gave.
#[derive(Debug)]
pub struct Status(pub String, pub i32);

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} gave status {}", self.0, self.1)
    }
}

/// The arguments of a call. Every one that these functions take is an integer or an address, and so fills one word.
macro_rules! words {
    ($($argument:expr),* $(,)?) => {
        &[$($argument as usize),*]
    };
}
pub(crate) use words;

impl Library {
    pub fn driver() -> Option<Self> {
        already_loaded("libcuda.so.1".as_ref()).map(Self)
    }

    /// The copy that the process has, as one that uses CuPy or PyTorch may, or else the best that loads.
    pub fn math(library: &MathLibrary, takes_cuda_13: bool) -> Result<Self, Lack> {
        if let Some(loaded) = library.names(takes_cuda_13).iter().find_map(|name| already_loaded(name.as_ref())) {
            return Ok(Self(loaded));
        }
        library.load(takes_cuda_13).map(|(_, loaded)| Self(loaded.into()))
    }

    /// # Safety
    /// The words are the function's arguments.
    pub unsafe fn call(&self, name: &str, arguments: &[usize]) -> Result<(), Status> {
        type W = usize;
        type Function = unsafe extern "C" fn(W, W, W, W, W, W, [W; WORDS - 6]) -> i32;
        let mut words = [0; WORDS];
        words[..arguments.len()].copy_from_slice(arguments);
        let [a, b, c, d, e, f, on_stack @ ..] = words;
        // SAFETY: the caller's promise. A large array is passed as its items would be, and spare words are harmless.
        let status =
            unsafe { self.0.get::<Function>(name).map_or(-1, |function| function(a, b, c, d, e, f, on_stack)) };
        if status == 0 { Ok(()) } else { Err(Status(name.to_owned(), status)) }
    }
}
