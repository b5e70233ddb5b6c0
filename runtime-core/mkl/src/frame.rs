//! One call to oneMKL, as `urox-mkl-entry` hands it over. Both crates compile this file.

use std::ffi::c_char;

#[repr(C)]
pub struct Frame {
    /// The six registers that take integers, then `rax`, in which a variadic call counts its floats.
    pub integers: [u64; 7],
    pub floats: [u64; 8],
    /// The arguments for which there was no register.
    pub stack: *const usize,
    /// The return address.
    pub caller: usize,
    /// The mangled name, which is static.
    pub symbol: *const c_char,
    /// The address of oneMKL's own function.
    pub original: usize,
}

/// It comes back in `rax` and `rdx`.
#[repr(C)]
pub struct Answer {
    /// What a call that is served returns.
    pub value: u64,
    pub is_served: bool,
}

pub const DECLINED: Answer = Answer { value: 0, is_served: false };

/// It may throw what oneMKL would.
pub type Serve = unsafe extern "C-unwind" fn(&Frame) -> Answer;
