//! Commands that have been accepted and not yet given to the driver.

use std::ops::Range;
use std::sync::Arc;

use urox_core::Pointer;

use super::streams::MOST_STREAMS;
use super::sync_point::{SyncPoint, SyncRef};
use crate::code::builtin::{BuiltinKernels, MAX_PATTERN};
use crate::driver::arrays::ArrayCopy;
use crate::driver::{Arguments, Dispatch, Handle, Vendor};

/// What the copy engines can do.
#[derive(Clone, Copy)]
pub enum Transfer {
    Copy {
        to: Pointer,
        from: Pointer,
        size: usize,
    },
    /// Repeats `word`, whose bytes are all alike unless `to` and `size` are multiples of four.
    Set {
        to: Pointer,
        word: u32,
        size: usize,
    },
    /// At most [`MAX_PATTERN`] bytes, which are kept from this word of the list's arguments.
    Write {
        to: Pointer,
        size: usize,
        from_word: usize,
    },
}

impl Transfer {
    pub fn write(to: Pointer, bytes: &[u8], arguments: &mut Arguments) -> Self {
        let from_word = arguments.0.len() + 1;
        arguments.push_bytes(bytes);
        Self::Write { to, size: bytes.len(), from_word }
    }
}

/// What a command does.
pub enum Op<D: Vendor> {
    /// The range is in the arguments of its list.
    Launch(Dispatch, Range<usize>),
    /// With the kernels that may stand in for it, if it is small and writes nothing that the host can watch.
    Transfer(Transfer, Option<BuiltinKernels>),
    CopyArray(Box<ArrayCopy>),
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
    /// The bytes of a [`Transfer::Write`], and whatever follows them.
    pub fn kept_bytes(arguments: &Arguments, from_word: usize) -> [u8; MAX_PATTERN] {
        let mut bytes = [0; MAX_PATTERN];
        bytes.as_chunks_mut().0.iter_mut().zip(&arguments.0[from_word..]).for_each(|(part, word)| *part = word.bytes());
        bytes
    }

    /// Turns small transfers into launches, so that they do not break up a graph.
    ///
    /// A kernel needs a free multiprocessor, which the copy engines do not. So this is done only to a transfer whose end
    /// nobody can see before a launch that follows it, which needs one anyway.
    #[inline(never)]
    pub fn fuse_transfers(&mut self) {
        const { assert!(MOST_STREAMS <= 128) };
        let mut launch_follows = 0u128;
        for Command { stream, op, .. } in self.commands.iter_mut().rev() {
            match *op {
                Op::Launch(..) => launch_follows |= 1 << *stream,
                Op::Transfer(transfer, Some(kernels)) if launch_follows >> *stream & 1 == 1 => {
                    *op = Op::launch(&mut self.arguments, |it| match transfer {
                        Transfer::Copy { to, from, size } => kernels.copy(to, from, size, it),
                        Transfer::Set { to, word, size } => kernels.fill(to, &word.to_ne_bytes(), size, it),
                        Transfer::Write { to, size, from_word } => {
                            kernels.fill(to, &Self::kept_bytes(it, from_word)[..size], size, it)
                        }
                    });
                }
                Op::Start(ref point) | Op::Record(ref point) if !point.is_held() => {}
                _ => launch_follows &= !(1 << *stream),
            }
        }
    }

    pub fn ends_in_small_transfer(&self) -> bool {
        matches!(self.commands.last(), Some(Command { op: Op::Transfer(_, Some(_)), .. }))
    }

    /// A caller that gets this far ahead of the driver waits, which keeps memory flat.
    pub fn is_full(&self) -> bool {
        self.commands.len() >= 2048 || self.arguments.0.len() >= 1 << 17
    }
}
