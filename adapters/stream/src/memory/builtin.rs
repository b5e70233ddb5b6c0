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

use crate::channel::Urgency;
use crate::channel::backlog::Dispatch;
use crate::driver::{Driver, Handle};
use crate::kernel::launcher::Launcher;
use crate::queue::{Enqueued, Order, Queue};
use crate::{Code, Gpu, Module};

pub const MAX_PATTERN: usize = 256;
const VECTOR: usize = 16;
const GROUP: usize = 256;
const GROUPS_PER_UNIT: usize = 32;
/// Loading the kernels may mean compiling them, which a few small copies would not repay.
const COMMANDS_BEFORE_LOADING: u32 = 128;

#[derive(Clone, Copy)]
pub struct Kernels {
    fill: Handle,
    copy: Handle,
}

enum State<D: Driver> {
    Unloaded,
    Loaded(Kernels, #[allow(dead_code, reason = "keeps the kernels loaded")] Module<D>),
    Unavailable,
}

pub struct Builtins<D: Driver> {
    state: Mutex<State<D>>,
    wishes: AtomicU32,
}

impl<D: Driver> Default for Builtins<D> {
    fn default() -> Self {
        Self { state: Mutex::new(State::Unloaded), wishes: AtomicU32::new(0) }
    }
}

impl<D: Driver> Builtins<D> {
    pub fn are_worth_loading(&self) -> bool {
        self.wishes.load(Relaxed) >= COMMANDS_BEFORE_LOADING
            || self.wishes.fetch_add(1, Relaxed) >= COMMANDS_BEFORE_LOADING
    }

    pub fn get(&self, gpu: &'static Gpu<D>) -> Option<Kernels> {
        let mut state = self.state.lock();
        if let State::Unloaded = *state {
            self.wishes.store(COMMANDS_BEFORE_LOADING, Relaxed);
            *state = Self::load(gpu).inspect_err(|error| tracing::debug!("{error}")).unwrap_or(State::Unavailable);
        }
        if let State::Loaded(kernels, _) = *state { Some(kernels) } else { None }
    }

    fn load(gpu: &'static Gpu<D>) -> Result<State<D>> {
        let absent = || Error::unsupported("this driver has no built-in kernels");
        let module = Module::load(gpu, &[D::builtin_image(gpu).ok_or_else(absent)?], c"", &mut String::new())?;
        let function = |name| module.entry(name, false)?.map(|entry| entry.function).ok_or_else(absent);
        Ok(State::Loaded(Kernels { fill: function(c"urox_fill")?, copy: function(c"urox_copy")? }, module))
    }

    pub fn unload(&self) {
        *self.state.lock() = State::Unloaded;
    }
}

fn dispatch(function: Handle, groups: usize) -> Dispatch {
    let shape = Shape { groups: [groups as u32, 1, 1], local: [GROUP as u32, 1, 1] };
    Dispatch { function, shape, local_memory: 0, cooperative: false, is_foreign: false }
}

impl Kernels {
    pub(crate) fn fill<D: Driver, L: Launcher<D>>(
        self,
        launcher: L,
        to: Pointer,
        pattern: &[u8],
        size: usize,
    ) -> Result<L::Outcome> {
        let head = (to.address().wrapping_neg() % VECTOR).min(size);
        let (vectors, tail) = ((size - head) / VECTOR, (size - head) % VECTOR);
        let period = pattern.len();
        let odd_factor = period >> period.trailing_zeros();
        let striding = (launcher.gpu().limits.compute_units * GROUPS_PER_UNIT).next_multiple_of(odd_factor);
        let mut table = [0; MAX_PATTERN + VECTOR];
        table.iter_mut().zip(pattern.iter().cycle()).take(period + VECTOR).for_each(|(byte, value)| *byte = *value);
        launcher.launch(dispatch(self.fill, vectors.div_ceil(GROUP).clamp(1, striding)), Urgency::No, |arguments| {
            [to.address() + head, vectors, head, tail, period].into_iter().for_each(|it| arguments.push_number(it));
            arguments.push_bytes(&table);
        })
    }

    /// Copies a few bytes of ordinary memory, which are read now.
    #[allow(unsafe_code)]
    pub fn store<D: Driver>(
        self,
        queue: &Queue<D>,
        order: Order<D>,
        to: Pointer,
        from: Pointer,
        size: usize,
    ) -> Enqueued<D> {
        // SAFETY: `from` is the ordinary memory that the command names.
        self.fill((queue, order), to, unsafe { urox_core::host::bytes(&from, size) }?, size)
    }

    pub(crate) fn copy<D: Driver, L: Launcher<D>>(
        self,
        launcher: L,
        to: Pointer,
        from: Pointer,
        size: usize,
    ) -> Result<L::Outcome> {
        let (to, from) = (to.address(), from.address());
        let unit = [VECTOR, 4].into_iter().find(|&unit| (to | from | size).is_multiple_of(unit)).unwrap_or(1);
        launcher.launch(dispatch(self.copy, (size / unit).div_ceil(GROUP)), Urgency::No, |arguments| {
            [to, from, size / unit, unit].into_iter().for_each(|it| arguments.push_number(it));
        })
    }
}
