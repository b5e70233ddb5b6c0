//! Fourier transforms on cuFFT.
//!
//! oneMKL's descriptor still holds and checks the settings. Only its `commit` is held back, and is made up for if the
//! descriptor is then used in a way that is not served.

mod plan;
mod settings;
mod transform;

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
pub use plan::Plans;
use settings::{Descriptor, Settings};

use crate::cxx::Shared;
use crate::gpu::Gpu;
use crate::{Arguments, Function, command};

struct Committed {
    settings: Settings,
    queue: Shared,
    gpu: &'static Gpu,
}

/// By the descriptor's address. An entry is dropped outside the lock, since releasing a queue may wait.
static COMMITTED: Mutex<BTreeMap<usize, Arc<Committed>>> = Mutex::new(BTreeMap::new());

fn find(descriptor: usize) -> Option<Arc<Committed>> {
    COMMITTED.lock().get(&descriptor).cloned()
}

fn replace(descriptor: usize, entry: Option<Arc<Committed>>) -> Option<Arc<Committed>> {
    let mut committed = COMMITTED.lock();
    if let Some(entry) = entry { committed.insert(descriptor, entry) } else { committed.remove(&descriptor) }
}

/// Has oneMKL commit the descriptor after all, and declines the call.
unsafe fn hand_over(function: &Function, descriptor: usize) -> Option<()> {
    // Threads may share a descriptor, and none may reach oneMKL before it is committed there.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let committed = find(descriptor)?;
    // SAFETY: the caller's promise.
    unsafe { Descriptor::new(function, descriptor).commit(&committed.queue) };
    replace(descriptor, None);
    None
}

pub unsafe fn commit(function: &'static Function, arguments: &mut Arguments) -> Option<()> {
    let (descriptor, queue) = (arguments.hidden(), arguments.word() as *const Shared);
    replace(descriptor, None);
    // SAFETY: oneMKL's caller gives a live descriptor and queue.
    let committed = unsafe {
        let gpu = function.release.gpu_of(queue).filter(|gpu| gpu.fft().is_some())?;
        Committed { settings: Descriptor::new(function, descriptor).settings()?, queue: (*queue).clone(), gpu }
    };
    replace(descriptor, Some(Arc::new(committed)));
    Some(())
}

pub unsafe fn compute(function: &'static Function, arguments: &mut Arguments) -> Option<()> {
    let parameters = &function.signature.parameters;
    // The forms that take buffers return nothing.
    let event = parameters[1].element.is_some().then(|| arguments.result());
    let descriptor = arguments.word();
    let committed = find(descriptor)?;
    let Committed { settings, queue, gpu } = &*committed;
    let is_forward = function.signature.name == "compute_forward";
    let serve = |event| {
        let (input, output) = (arguments.word(), (parameters.len() == 4).then(|| arguments.word()));
        let describe = || transform::describe(gpu, settings, is_forward, input, output);
        // SAFETY: oneMKL's caller gives the dependencies and the room for the event.
        unsafe { command::submit(function, (queue, arguments.word(), event), gpu, describe) }
    };
    // SAFETY: oneMKL's caller gives a live descriptor.
    event.and_then(serve).or_else(|| unsafe { hand_over(function, descriptor) })
}

pub unsafe fn get_value(function: &'static Function, arguments: &mut Arguments) -> Option<()> {
    let (descriptor, parameter) = (arguments.hidden(), arguments.word() as i32);
    let numbers = find(descriptor).map(|_| settings::numbers(function.release.year))?;
    if parameter == numbers.commit_status && arguments.next_parameter()?.text.ends_with("config_value*") {
        // SAFETY: oneMKL's caller gives room for the value.
        return unsafe { (arguments.word() as *mut i32).as_mut() }.map(|value| *value = numbers.committed);
    }
    let needs_commit = parameter == numbers.commit_status || numbers.workspace_sizes.contains(&parameter);
    // SAFETY: oneMKL's caller gives a live descriptor.
    needs_commit.then(|| unsafe { hand_over(function, descriptor) })?
}

pub unsafe fn set_workspace(function: &'static Function, arguments: &mut Arguments) -> Option<()> {
    // SAFETY: oneMKL's caller gives a live descriptor.
    unsafe { hand_over(function, arguments.hidden()) }
}

/// After any of these the descriptor is not committed, unless one that is has been moved into it.
pub unsafe fn change(function: &'static Function, arguments: &mut Arguments) -> Option<()> {
    let descriptor = arguments.hidden();
    let is_move = arguments.next_parameter().is_some_and(|parameter| parameter.text.ends_with("&&"));
    let source = is_move.then(|| arguments.word());
    let moved = source.and_then(|source| replace(source, None));
    replace(descriptor, None);
    // oneMKL's move may jump back here, so the entry is put in place after it.
    let (source, moved) = source.zip(moved)?;
    // SAFETY: this is the call that was made. It returns nothing, or its first argument, as a served call does.
    unsafe { std::mem::transmute::<usize, extern "C-unwind" fn(usize, usize)>(function.original)(descriptor, source) };
    replace(descriptor, Some(moved));
    Some(())
}
