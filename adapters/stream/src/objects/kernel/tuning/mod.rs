//! Giving a hot kernel's launches to forms of it that are specialized for them. `urox-tuning` has the rules.
//!
//! | Module | Thread | Job |
//! |---|---|---|
//! | This one | The caller's | Picks a form for each launch, and times a few |
//! | `history` | Any | One kernel's families and their times, under one lock that a launch only ever tries |
//! | `samples` | Any | Finds kinds of launch among those that have no form of their own |
//! | `family`, `form` | Any | The rival forms for one kind of launch, and one of them |
//! | `chores` | A watcher, compilers, and callers that find the GPU idle | Reads the times, compiles and loads |
//! | `verify` | The caller's | `UROX_SPECIALIZE=verify` |

mod chores;
mod family;
mod form;
mod history;
mod samples;
mod verify;

use std::ffi::CStr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use urox_core::settings::{SPECIALIZE, Specialize};
use urox_core::{Pointer, Result, background};
use urox_tuning::{Snapshot, Tunable};

use self::history::History;
use super::PRIVATE_BYTES;
use super::function::Function;
use crate::driver::{Arguments, Dispatch};
use crate::objects::queue::{Enqueued, Order, Queue};
use crate::submit::{Deferral, Op, Request};
use crate::{Driver, Effort, Gpu, Specializer};

/// A launch of the generic kernel. `write` appends its arguments.
pub(crate) struct Generic<W> {
    pub dispatch: Dispatch,
    pub deferral: Deferral,
    pub write: W,
}

/// Other threads share the tuner, but all that it holds of the driver's goes with this.
pub(crate) struct Tuning<D: Driver>(Arc<Tuner<D>>);

struct Tuner<D: Driver> {
    gpu: &'static Gpu<D>,
    name: String,
    specializer: Arc<dyn Specializer>,
    is_verifying: bool,
    /// Set for good once no form can help. Launches then pass it by.
    has_retired: AtomicBool,
    /// The generic kernel's. A form needs the same of the first, and gets no more of the second.
    own_local: usize,
    private_bytes: usize,
    history: Mutex<History<D>>,
}

impl<D: Driver> Tuner<D> {
    fn retire(&self) {
        if !self.has_retired.swap(true, Relaxed) {
            tracing::debug!(kernel = self.name, "its launches are no longer looked at");
        }
    }

    /// Says whether a launch's blocks are to start from the last. A small launch leaves the GPU's cache much as it was.
    #[inline]
    fn set_direction(&self, dispatch: &Dispatch, is_turned: bool) -> bool {
        let (went_backwards, shape) = (self.gpu.went_backwards.load(Relaxed), &dispatch.shape);
        let groups = || shape.groups.iter().fold(1_usize, |product, &count| product.saturating_mul(count as usize));
        if is_turned || went_backwards && groups() > self.gpu.limits.compute_units {
            self.gpu.went_backwards.store(!went_backwards, Relaxed);
        }
        is_turned && !went_backwards
    }

    /// What is known of the kernel. This reads it if need be, and retires if it cannot be specialized.
    fn read_kernel(&self) -> Option<&Tunable> {
        let kernel = self.specializer.tunable(Effort::Compile);
        kernel.is_none().then(|| self.retire());
        kernel
    }
}

#[inline]
fn block_at(address: u64) -> Option<u64> {
    Some(present_block(address)?.0)
}

/// The start and size of the allocation that holds an address.
#[inline]
fn present_block(address: u64) -> Option<(u64, usize)> {
    urox_core::block_at(pointer(address)).map(|(start, size)| (start.address() as u64, size))
}

#[allow(unsafe_code)]
fn pointer(address: u64) -> Pointer {
    // SAFETY: it is only looked up, or else its memory outlasts a copy that is waited for.
    unsafe { Pointer::from_address(address as usize) }
}

impl<D: Driver> Tuning<D> {
    pub(super) fn of(gpu: &'static Gpu<D>, name: &CStr, generic: &Function) -> Result<Option<Self>> {
        let Some(specializer) = generic.entry.specializer.clone() else { return Ok(None) };
        let setting = SPECIALIZE.get().unwrap_or_default();
        if setting == Specialize::Off {
            return Ok(None);
        }
        background::prepare_for_exit();
        Ok(Some(Self(Arc::new(Tuner {
            gpu,
            name: name.to_string_lossy().into(),
            specializer,
            is_verifying: setting == Specialize::Verify,
            has_retired: AtomicBool::new(false),
            own_local: generic.own_local(),
            private_bytes: gpu.bind()?.function_attribute(generic.entry.function, PRIVATE_BYTES)?,
            history: Mutex::default(),
        }))))
    }

    #[inline]
    pub fn has_retired(&self) -> bool {
        self.0.has_retired.load(Relaxed)
    }

    #[inline]
    pub fn launch(&self, queue: &Queue<D>, order: Order<D>, generic: Generic<impl Fn(&mut Arguments)>) -> Enqueued<D> {
        let (tuner, Generic { dispatch, deferral, write }) = (&self.0, generic);
        let Some(mut history) = tuner.history.try_lock() else {
            return queue.launch(order, deferral, |arguments| (write(arguments), dispatch).1);
        };
        history.arguments.0.clear();
        write(&mut history.arguments);
        let snapshot = snapshot(&dispatch, &history.arguments);
        let (form, subject) = match tuner.is_verifying {
            false => history.choose(tuner, &snapshot),
            true => (verify::form_for(tuner, &mut history, (queue, order.0), dispatch, &snapshot)?, None),
        };
        drop(history);
        // Native code may be capturing an exposed stream, and events that time a launch would end up in its graph.
        let (form, subject) =
            if subject.is_some() && queue.scheduler.is_exposed() { (None, None) } else { (form, subject) };
        let special = form.as_ref().and_then(|it| Some((it, it.form.dispatch(tuner.gpu, dispatch)?)));
        let goes_backwards = tuner.set_direction(&dispatch, special.is_some_and(|(it, _)| it.is_turned));
        let write = |arguments: &mut Arguments| {
            write(arguments);
            special.inspect(|(it, _)| it.form.write_arguments(&snapshot, goes_backwards, arguments));
            special.map_or(dispatch, |(_, it)| it)
        };
        let Some(subject) = subject else { return queue.launch(order, deferral, write) };
        let request = Request { is_launch: true, ..queue.request((order.0, true), true)? };
        let event = queue.scheduler.submit(request, deferral, |arguments| Op::launch(arguments, write))?;
        if let Some((event, mut history)) = event.as_ref().zip(tuner.history.try_lock()) {
            history.watch(subject, event.for_watching());
            drop(history);
            chores::watch(tuner);
        }
        Ok(event.filter(|_| order.1))
    }
}

#[inline]
fn snapshot(dispatch: &Dispatch, arguments: &Arguments) -> Snapshot {
    let mut snapshot = Snapshot::new(dispatch.shape.local, dispatch.shape.groups, dispatch.local_memory);
    let mut rest = &arguments.0[..];
    while let [length, tail @ ..] = rest {
        let value;
        (value, rest) = tail.split_at(length.number());
        snapshot.extend(value.iter().map(|word| word.number() as u64));
    }
    snapshot
}

impl<D: Driver> Drop for Tuning<D> {
    fn drop(&mut self) {
        let history = std::mem::take(&mut *self.0.history.lock());
        drop(history);
    }
}
