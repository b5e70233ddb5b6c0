//! The adapter's half of [`urox_abi::library_call`].
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::CStr;

use urox_abi::library_call::{LibraryCall, SOURCE};
use urox_abi::*;

use super::{Queue, Submission};
use crate::backend::{Backend, Device as _, MemoryKind, Queue as _, Waits};
use crate::pool::Location;
use crate::{Pointer, Result, ensure};

thread_local! {
    static ASKED_DEVICE: Cell<i32> = const { Cell::new(-1) };
}

pub(crate) fn note_asked<B: Backend>(queue: &Queue<B>) {
    ASKED_DEVICE.set(queue.device.inner.native().map_or(-1, |device| device as i32));
}

pub fn take_asked_device() -> i32 {
    ASKED_DEVICE.replace(-1)
}

/// A live [`LibraryCall`].
#[derive(Clone, Copy)]
pub(crate) struct Call(Pointer);

impl Call {
    /// The call that a copy stands for, if it is no real copy.
    #[inline]
    pub fn of_copy(to: Pointer, from: Pointer) -> Option<Self> {
        (from.address() == SOURCE).then_some(Self(to))
    }

    fn raw(self) -> *const LibraryCall {
        self.0.raw().cast()
    }

    pub fn name(self) -> &'static CStr {
        // SAFETY: the call is live, and its name outlives it.
        unsafe { CStr::from_ptr((*self.raw()).name) }
    }

    #[cold]
    pub fn push<B: Backend>(self, submission: &mut Submission<B>) -> Result<()> {
        let queue = submission.queue();
        // SAFETY: the call is live.
        let LibraryCall { workspace_size, run, .. } = unsafe { self.raw().read() };
        let (context, device) = (&queue.context, queue.device_index);
        let location = Location::new(MemoryKind::Device, device);
        let allocate =
            || context.with_pools_of(device, |it| it.current())?.allocate_on(queue, location, workspace_size);
        // The call reports a workspace that it lacks, in its own caller's terms.
        let workspace = (workspace_size > 0).then(allocate).and_then(Result::ok);
        let pushed = submission.push_with(|queue, waits, want_event| {
            queue.run_on_stream(waits, want_event, &mut |stream| {
                // SAFETY: the call is live, and gets what it asked for.
                let code = unsafe { run(self.raw(), stream, workspace.unwrap_or(Pointer::NULL).raw()) };
                ensure!(code == UR_RESULT_SUCCESS, code, "{} failed", self.name().to_string_lossy());
                Ok(())
            })
        });
        pushed.and(workspace.map_or(Ok(()), |workspace| queue.free_in_order(workspace, Waits::NONE)))
    }

    pub fn release(self) {
        // SAFETY: the call is live, and is not used again.
        unsafe { ((*self.raw()).release)(self.raw()) }
    }
}
