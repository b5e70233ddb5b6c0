//! Urox's own kernels, which fill with any pattern and let small copies and fills join a batch.
//!
//! `urox_fill(u64 body, u64 vectors, u32 head, u32 tail, u32 period, u8 pattern[272])` writes `vectors` 16-byte vectors
//! from the aligned address `body`, `head` bytes before them and `tail` bytes after. The pattern starts at the first
//! head byte, and is followed by its own first 16 bytes. Each thread works out its vector once and strides by the grid,
//! so the grid covers all the vectors or a whole number of periods.
//!
//! `urox_copy(u64 to, u64 from, u32 count, u32 unit)` copies `count` units of 1, 4 or 16 bytes, one for each thread.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use urox_core::geometry::Shape;
use urox_core::{Error, Pointer, Result};

use super::{Code, Module};
use crate::driver::{Arguments, Dispatch, Gpu, Handle, Vendor};

pub const MAX_PATTERN: usize = 256;
const VECTOR: usize = 16;
const GROUP: usize = 256;
const GROUPS_PER_UNIT: usize = 32;
/// Loading the kernels may mean compiling them, which a few small copies would not repay.
const COMMANDS_BEFORE_LOADING: u32 = 128;

#[derive(Clone, Copy)]
pub struct BuiltinKernels {
    compute_units: u32,
    fill: Handle,
    copy: Handle,
}

enum State<D: Vendor> {
    Unloaded,
    Loaded(BuiltinKernels, #[allow(dead_code, reason = "keeps the kernels loaded")] Module<D>),
    Unavailable,
}

pub struct Builtins<D: Vendor> {
    state: Mutex<State<D>>,
    wishes: AtomicU32,
}

impl<D: Vendor> Default for Builtins<D> {
    fn default() -> Self {
        Self { state: Mutex::new(State::Unloaded), wishes: AtomicU32::new(0) }
    }
}

impl<D: Vendor> Builtins<D> {
    pub fn are_worth_loading(&self) -> bool {
        self.wishes.load(Relaxed) >= COMMANDS_BEFORE_LOADING
            || self.wishes.fetch_add(1, Relaxed) >= COMMANDS_BEFORE_LOADING
    }

    pub fn get(&self, gpu: &'static Gpu<D>) -> Option<BuiltinKernels> {
        let mut state = self.state.lock();
        if let State::Unloaded = *state {
            self.wishes.store(COMMANDS_BEFORE_LOADING, Relaxed);
            *state = Self::load(gpu).inspect_err(|error| tracing::debug!("{error}")).unwrap_or(State::Unavailable);
        }
        if let State::Loaded(kernels, _) = *state { Some(kernels) } else { None }
    }

    fn load(gpu: &'static Gpu<D>) -> Result<State<D>> {
        let absent = || Error::unsupported("this driver has no built-in kernels");
        let module = Module::load(gpu, &[D::BUILTIN_IMAGE.ok_or_else(absent)?], c"", &mut String::new())?;
        let function = |name| module.entry(name, Default::default())?.map(|entry| entry.function).ok_or_else(absent);
        let (fill, copy) = (function(c"urox_fill")?, function(c"urox_copy")?);
        Ok(State::Loaded(BuiltinKernels { compute_units: gpu.limits.compute_units as u32, fill, copy }, module))
    }

    pub fn unload(&self) {
        *self.state.lock() = State::Unloaded;
    }
}

fn dispatch(function: Handle, groups: usize) -> Dispatch {
    let shape = Shape { groups: [groups as u32, 1, 1], local: [GROUP as u32, 1, 1] };
    Dispatch { function, shape, local_memory: 0, cooperative: false, is_foreign: false }
}

/// Each method appends a launch's arguments, and returns the rest of it.
impl BuiltinKernels {
    pub fn fill(self, to: Pointer, pattern: &[u8], size: usize, arguments: &mut Arguments) -> Dispatch {
        let head = (to.address().wrapping_neg() % VECTOR).min(size);
        let (vectors, tail) = ((size - head) / VECTOR, (size - head) % VECTOR);
        let period = pattern.len();
        let odd_factor = period >> period.trailing_zeros();
        let striding = (self.compute_units as usize * GROUPS_PER_UNIT).next_multiple_of(odd_factor);
        let mut table = [0; MAX_PATTERN + VECTOR];
        table.iter_mut().zip(pattern.iter().cycle()).take(period + VECTOR).for_each(|(byte, value)| *byte = *value);
        [to.address() + head, vectors, head, tail, period].into_iter().for_each(|it| arguments.push_number(it));
        arguments.push_bytes(&table);
        dispatch(self.fill, vectors.div_ceil(GROUP).clamp(1, striding))
    }

    pub fn copy(self, to: Pointer, from: Pointer, size: usize, arguments: &mut Arguments) -> Dispatch {
        let (to, from) = (to.address(), from.address());
        let unit = [VECTOR, 4].into_iter().find(|&unit| (to | from | size).is_multiple_of(unit)).unwrap_or(1);
        [to, from, size / unit, unit].into_iter().for_each(|it| arguments.push_number(it));
        dispatch(self.copy, (size / unit).div_ceil(GROUP))
    }
}
