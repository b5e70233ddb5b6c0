//! A test mode, in which every kernel gets forms at once, and their results are compared with the generic kernel's.

use std::collections::BTreeSet;
use std::time::Duration;

use urox_core::abi::UR_RESULT_ERROR_UNKNOWN;
use urox_core::backend::Queue as _;
use urox_core::{Pointer, Result, Waits, ensure};
use urox_tuning::{Input, Kind, Side, Snapshot};

use super::family::{Chosen, Family, Stage};
use super::history::History;
use super::samples::Samples;
use super::{Tuner, pointer};
use crate::driver::{Arguments, Bound, Dispatch, Handle};
use crate::objects::queue::Queue;
use crate::submit::Then;
use crate::{Driver, Effort, Streams};

/// A kernel that has not ended by then may be waiting for the host. The launch is then left to the generic kernel.
const PATIENCE: Duration = Duration::from_millis(200);

/// The form to launch. A new family's forms are first compared, if the kernel can be run more than once.
#[cold]
pub(super) fn form_for<D: Driver>(
    tuner: &Tuner<D>,
    history: &mut History<D>,
    (queue, waits): (&Queue<D>, Waits<Streams<D>>),
    generic: Dispatch,
    launch: &Snapshot,
) -> Result<Option<Chosen>> {
    let families = history.families.get_or_insert_default();
    if let Some(family) = families.iter().find(|family| family.fits(launch)) {
        return Ok(family.form(family.favourite()));
    }
    let Some(kernel) = tuner.read_kernel().filter(|_| !queue.scheduler.is_exposed()) else { return Ok(None) };
    let mut samples = Samples::default();
    samples.offer(launch, 1, Some(kernel));
    let Some(mut family) = samples.candidates(tuner, kernel, families, 1.0).pop().map(Family::new) else {
        return Ok(None);
    };
    queue.flush()?;
    if !tuner.gpu.becomes_idle(PATIENCE) {
        return Ok(None);
    }
    let (assumptions, rivals) = (family.candidate.assumptions.clone(), family.candidate.rivals.clone());
    for rival in 0..rivals.len() {
        family.stages[rival] = Stage::compile(&*tuner.specializer, &family.candidate, rival, Effort::Compile)?;
    }
    (0..rivals.len()).for_each(|rival| family.load(tuner, rival));
    let forms: Vec<_> = (0..rivals.len()).map(|index| family.form(Side::Form(index))).collect();
    let favourite = family.form(family.favourite());
    families.push(family);

    let is_written = |input: &&Input| matches!(input.kind, Kind::Pointer(access) if access.is_written);
    let written = kernel.inputs.iter().filter(is_written).map(|input| launch.read(input.place)).filter(|&it| it != 0);
    // A neighbour may be spare, or be freed by another thread meanwhile.
    let (_held, mut blocks) = (urox_core::hold_blocks(), Some(BTreeSet::new()));
    for address in written {
        // It may be the end of the allocation before.
        let [own, before] = [address, address - 1].map(|address| urox_core::block_at(pointer(address)));
        blocks = blocks.zip(own).map(|(blocks, own)| blocks.into_iter().chain([own]).chain(before).collect());
    }
    let Some(blocks) = blocks.filter(|_| kernel.is_repeatable) else {
        tracing::debug!(kernel = tuner.name, "not compared, as a launch cannot be undone and run again");
        return Ok(favourite);
    };
    queue.on_stream((waits, false), |api, stream| {
        let memory = Memory { api, stream, blocks };
        let before = memory.read()?;
        let run = |dispatch: Dispatch, arguments: &Arguments| {
            api.launch(&dispatch.call(&arguments.0, &mut Vec::new()), false, stream)?;
            memory.read().and_then(|after| memory.write(&before).map(|()| after))
        };
        let expected = run(generic, &history.arguments)?;
        let loaded = forms.iter().zip(rivals).filter_map(|(it, tactic)| Some((&it.as_ref()?.form, tactic)));
        for ((form, tactic), goes_backwards) in loaded.zip([true, false].into_iter().cycle()) {
            let Some(dispatch) = form.dispatch(tuner.gpu, generic) else { continue };
            let mut arguments = Arguments(history.arguments.0.clone());
            form.write_arguments(launch, goes_backwards, &mut arguments);
            let given = run(dispatch, &arguments)?;
            let bytes = || expected.iter().flatten().zip(given.iter().flatten()).filter(|(x, y)| x != y).count();
            // Work-items that race give other bytes each time.
            ensure!(
                given == expected || run(generic, &history.arguments)? != expected,
                UR_RESULT_ERROR_UNKNOWN,
                "its form for {assumptions}{tactic} wrote {} bytes differently; set UROX_SPECIALIZE=off",
                bytes()
            );
            tracing::debug!(kernel = tuner.name, "verified{tactic}");
        }
        Ok(Then::Return)
    })?;
    Ok(favourite)
}

/// The allocations that a launch may write to.
struct Memory<D: Driver> {
    api: Bound<D>,
    stream: Handle,
    blocks: BTreeSet<(Pointer, usize)>,
}

impl<D: Driver> Memory<D> {
    fn read(&self) -> Result<Vec<Vec<u8>>> {
        let read = |&(start, size): &(Pointer, usize)| {
            let mut bytes = vec![0; size];
            self.copy(pointer(bytes.as_mut_ptr().expose_provenance() as u64), start, size).map(|()| bytes)
        };
        self.blocks.iter().map(read).collect()
    }

    fn write(&self, contents: &[Vec<u8>]) -> Result<()> {
        let mut blocks = self.blocks.iter().zip(contents);
        blocks.try_for_each(|(&(start, size), it)| {
            self.copy(start, pointer(it.as_ptr().expose_provenance() as u64), size)
        })
    }

    fn copy(&self, to: Pointer, from: Pointer, size: usize) -> Result<()> {
        D::copy(self.api, to, from, size, self.stream).and_then(|()| self.api.finish_stream(self.stream))
    }
}
