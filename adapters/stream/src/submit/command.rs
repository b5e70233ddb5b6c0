//! Commands that have been accepted and not yet given to the driver.

use std::ops::Range;
use std::sync::Arc;

use urox_core::Pointer;

use super::sync_point::{SyncPoint, SyncRef};
use crate::driver::arrays::ArrayCopy;
use crate::driver::{Arguments, Dispatch, Handle, Vendor};

/// What a command does.
pub enum Op<D: Vendor> {
    /// The range is in the arguments of its list.
    Launch(Dispatch, Range<usize>),
    Copy {
        to: Pointer,
        from: Pointer,
        size: usize,
    },
    CopyArray(Box<ArrayCopy>),
    Set {
        to: Pointer,
        word: u32,
        size: usize,
    },
    Wait(SyncRef<D>),
    /// Records the start of a profiled command.
    Start(Arc<SyncPoint<D>>),
    Record(Arc<SyncPoint<D>>),
    /// Takes a position and calls nothing. It stands for work that its caller puts on the stream itself.
    Nothing,
    /// What is left of a command that has been given to the driver.
    Submitted,
}

impl<D: Vendor> Op<D> {
    /// `write` appends the launch's arguments, and returns the rest of it.
    #[inline(always)]
    pub fn launch(arguments: &mut Arguments, write: impl FnOnce(&mut Arguments) -> Dispatch) -> Self {
        let start = arguments.0.len();
        Self::Launch(write(arguments), start..arguments.0.len())
    }

    /// The kernel that it launches.
    #[inline(always)]
    pub fn function(&self) -> Option<Handle> {
        if let Self::Launch(dispatch, _) = self { Some(dispatch.function) } else { None }
    }
}

pub struct Command<D: Vendor> {
    pub stream: usize,
    /// A record shares the position of the command before it on its stream.
    pub position: u64,
    pub op: Op<D>,
}

pub struct CommandList<D: Vendor> {
    pub commands: Vec<Command<D>>,
    pub arguments: Arguments,
}

impl<D: Vendor> Default for CommandList<D> {
    fn default() -> Self {
        Self { commands: Vec::new(), arguments: Arguments::default() }
    }
}

impl<D: Vendor> CommandList<D> {
    /// A caller that gets this far ahead of the driver waits, which keeps memory flat.
    pub fn is_full(&self) -> bool {
        self.commands.len() >= 2048 || self.arguments.0.len() >= 1 << 17
    }
}
