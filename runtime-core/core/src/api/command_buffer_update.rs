//! Changing recorded commands between replays.

use super::prelude::*;
use super::{local_size, read_range, value_bytes};
use crate::arguments::FromC;
use crate::backend::Range;
use crate::recording::{CommandBuffer, LaunchUpdate, NewArgument, RecordedCommand};

type Update = ur_exp_command_buffer_update_kernel_launch_desc_t;

pub unsafe fn urCommandBufferUpdateKernelLaunchExp<B: WithBuffers>(
    commands: &Object<CommandBuffer<B>>,
    updates: &[Update],
) -> Result<()> {
    ensure!(!updates.is_empty(), UR_RESULT_ERROR_INVALID_SIZE, "there are no updates to make");
    if updates.iter().any(|update| update.hCommand.is_null()) {
        return Err(Error::null_handle("pUpdateKernelLaunch->hCommand"));
    }
    commands.update_launches(updates.iter().map(Vouched))
}

/// An update whose handles are live and whose arrays are as long as it says, which UR requires of the caller.
struct Vouched<'a>(&'a Update);

impl<B: WithBuffers> LaunchUpdate<B> for Vouched<'_> {
    #[inline]
    fn command(&self) -> Result<&Object<RecordedCommand<B>>> {
        // SAFETY: see the type.
        unsafe { Object::from_handle(self.0.hCommand, "hCommand") }
    }

    #[inline]
    fn kernel(&self) -> Result<Option<&Object<Kernel<B>>>> {
        // SAFETY: see the type.
        unsafe { FromC::from_c(self.0.hNewKernel, "hNewKernel") }
    }

    #[inline]
    fn range(&self, old: &Range) -> Result<Option<Range>> {
        // SAFETY: see the type.
        unsafe { if keeps_range(self.0, old) { Ok(None) } else { changed_range(self.0, old).map(Some) } }
    }

    #[inline]
    fn for_each_argument(&self, mut take: impl FnMut(u32, NewArgument<B>) -> Result<()>) -> Result<()> {
        let update = self.0;
        // SAFETY: see the type. Unlike `urKernelSetArgPointer`, an update passes the address of its pointer.
        unsafe {
            let pointers =
                borrow_array(update.pNewPointerArgList, update.numNewPointerArgs as usize, "pNewPointerArgList");
            for new in pointers? {
                let place = new.pNewPointerArg.cast::<Pointer>();
                let pointer = if place.is_null() { Pointer::NULL } else { place.read_unaligned() };
                take(new.argIndex, NewArgument::Pointer(pointer))?;
            }
            for new in borrow_array(update.pNewMemObjArgList, update.numNewMemObjArgs as usize, "pNewMemObjArgList")? {
                let memory: Option<AnyMem<B>> = FromC::from_c(new.hNewMemObjArg, "hNewMemObjArg")?;
                let writes = new.pProperties.as_ref().is_none_or(|it| it.memoryAccess != UR_MEM_FLAG_READ_ONLY);
                take(new.argIndex, NewArgument::Other(Staged::memory(memory, writes)))?;
            }
            for new in borrow_array(update.pNewValueArgList, update.numNewValueArgs as usize, "pNewValueArgList")? {
                match new.pNewValueArg.is_null() {
                    true => take(new.argIndex, NewArgument::Other(Staged::Local(local_size(new.argSize)?))),
                    false => take(new.argIndex, NewArgument::Value(value_bytes(new.pNewValueArg, new.argSize)?)),
                }?;
            }
        }
        Ok(())
    }
}

/// libsycl repeats the range in every update.
///
/// # Safety
/// As for [`changed_range`].
#[inline]
unsafe fn keeps_range(update: &Update, old: &Range) -> bool {
    let (global, local) = (update.pNewGlobalWorkSize, update.pNewLocalWorkSize);
    let keeps = |new: *mut usize, sizes: &[usize; 3]| {
        // SAFETY: the caller's promise, and this is called only if the dimensions are the old ones.
        new.is_null() || (0..old.dimensions).zip(sizes).all(|(axis, &size)| unsafe { new.add(axis).read() } == size)
    };
    update.newWorkDim as usize == old.dimensions
        && keeps(update.pNewGlobalWorkOffset, &old.offset)
        && keeps(global, &old.global)
        && old.local.as_ref().map_or(local.is_null(), |old| keeps(local, old) && (global.is_null() || !local.is_null()))
}

/// # Safety
/// Each of the update's sizes is null or has `newWorkDim` items.
unsafe fn changed_range(update: &Update, old: &Range) -> Result<Range> {
    let (offset, global) = (update.pNewGlobalWorkOffset.cast_const(), update.pNewGlobalWorkSize.cast_const());
    let or_old = |new: *const usize, old: &[usize; 3]| if new.is_null() { old.as_ptr() } else { new };
    // A new global size with no group size leaves that choice to the backend.
    let kept_local = old.local.as_ref().filter(|_| global.is_null());
    let local = kept_local.map_or(update.pNewLocalWorkSize.cast_const(), |old| or_old(update.pNewLocalWorkSize, old));
    // SAFETY: the caller's promise, and the old sizes have three items.
    let new =
        unsafe { read_range(update.newWorkDim, or_old(offset, &old.offset), or_old(global, &old.global), local) }?;
    ensure!(
        new.dimensions == old.dimensions || !(offset.is_null() || global.is_null()),
        UR_RESULT_ERROR_INVALID_VALUE,
        "an update that changes the number of dimensions needs a new global size and a new offset"
    );
    Ok(new)
}

pub fn urCommandBufferUpdateSignalEventExp<B: WithBuffers>(
    command: &Object<RecordedCommand<B>>,
    event: EventOut,
) -> Result<()> {
    let absent = || Error::new(UR_RESULT_ERROR_INVALID_OPERATION, "the command was recorded without an event");
    event.give(command.update(|node| node.signal.as_ref().ok_or_else(absent)?.event())?)
}

pub fn urCommandBufferUpdateWaitEventsExp<B: WithBuffers>(
    command: &Object<RecordedCommand<B>>,
    waits: WaitList<B>,
) -> Result<()> {
    command.update(|node| {
        let (new, code) = (waits.to_vec(), UR_RESULT_ERROR_INVALID_EVENT_WAIT_LIST);
        let (given, wanted) = (new.len(), node.waits.len());
        ensure!(given == wanted, code, "the command waits for {wanted} events, and cannot wait for {given}");
        node.waits = new;
        Ok(())
    })
}
