//! Urox's own kernels, which fill with any pattern and let small copies and fills join a batch.
//!
//! `urox_fill(u64 body, u64 vectors, u32 head, u32 tail, u32 period, u8 pattern[272])` writes `vectors` 16-byte vectors
//! from the aligned address `body`, `head` bytes before them and `tail` bytes after. The pattern starts at the first
//! head byte, and is followed by its own first 16 bytes. Each thread works out its vector once and strides by the grid,
//! so the grid covers all the vectors or a whole number of periods.
//!
//! `urox_copy(u64 to, u64 from, u32 count, u32 unit)` copies `count` units of 1, 4 or 16 bytes, one for each thread.

use std::time::Duration;

use parking_lot::Mutex;
use urox_core::geometry::Shape;
use urox_core::{Error, Pointer};

use super::{Code, Module};
use crate::driver::{Arguments, Dispatch, Gpu, Handle, Vendor};

pub const MAX_PATTERN: usize = 256;
const VECTOR: usize = 16;
const GROUP: usize = 256;
const GROUPS_PER_UNIT: usize = 32;

#[derive(Clone, Copy)]
#[cfg_attr(test, derive(Default))]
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

pub struct Builtins<D: Vendor>(Mutex<State<D>>);

impl<D: Vendor> Default for Builtins<D> {
    fn default() -> Self {
        Self(Mutex::new(State::Unloaded))
    }
}

impl<D: Vendor> Builtins<D> {
    pub fn loaded(&self) -> Option<BuiltinKernels> {
        if let State::Loaded(kernels, _) = *self.0.lock() { Some(kernels) } else { None }
    }

    /// As [`Self::loaded`], having loaded them if the GPU has no work for that to wait for.
    pub fn get(&self, gpu: &'static Gpu<D>) -> Option<BuiltinKernels> {
        if self.is_unloaded() && gpu.becomes_idle(Duration::ZERO) {
            self.load(gpu);
        }
        self.loaded()
    }

    /// Loading a module waits for all the work on the device.
    pub fn load(&self, gpu: &'static Gpu<D>) {
        let load = |image| {
            let module = Module::load(gpu, &[image], c"", &mut String::new())?;
            let absent = || Error::unsupported("a built-in kernel is missing");
            let function =
                |name| module.entry(name, Default::default())?.map(|entry| entry.function).ok_or_else(absent);
            let (fill, copy) = (function(c"urox_fill")?, function(c"urox_copy")?);
            Ok(State::Loaded(BuiltinKernels { compute_units: gpu.limits.compute_units as u32, fill, copy }, module))
        };
        if let Some(image) = D::BUILTIN_IMAGE.filter(|_| self.is_unloaded()) {
            let made = load(image).inspect_err(|error: &Error| tracing::debug!("no built-in kernels: {error}"));
            if let state @ State::Unloaded = &mut *self.0.lock() {
                *state = made.unwrap_or(State::Unavailable);
            }
        }
    }

    fn is_unloaded(&self) -> bool {
        D::BUILTIN_IMAGE.is_some() && matches!(*self.0.lock(), State::Unloaded)
    }

    pub fn unload(&self) {
        let loaded = std::mem::replace(&mut *self.0.lock(), State::Unloaded);
        drop(loaded);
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
