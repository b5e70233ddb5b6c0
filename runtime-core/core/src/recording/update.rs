//! Changing recorded launches between replays.

use smallvec::SmallVec;
use urox_abi::*;

use super::{CommandBuffer, Node, Operation, RecordedCommand, RecordedLaunch, State};
use crate::backend::Range;
use crate::objects::{Kernel, Staged, WithBuffers};
use crate::{Error, Object, Pointer, Result, Shared, ensure};

/// What a caller wants changed in one launch.
pub(crate) trait LaunchUpdate<B: WithBuffers> {
    fn command(&self) -> Result<&Object<RecordedCommand<B>>>;

    fn kernel(&self) -> Result<Option<&Object<Kernel<B>>>>;

    /// `None` if it stays as it is.
    fn range(&self, old: &Range) -> Result<Option<Range>>;

    fn for_each_argument(&self, take: impl FnMut(u32, NewArgument<B>) -> Result<()>) -> Result<()>;
}

pub(crate) enum NewArgument<'a, B: WithBuffers> {
    Value(&'a [u8]),
    Pointer(Pointer),
    Other(Staged<B>),
}

/// What an update replaced in a command.
enum Replaced<B: WithBuffers> {
    /// An argument's index, and where its bytes start in the journal.
    Value(usize, usize),
    Pointer(usize, Pointer),
    Launch(Box<RecordedLaunch<B>>),
}

/// The changes of one call, each with its command's index.
struct Journal<B: WithBuffers> {
    entries: Vec<(usize, Replaced<B>)>,
    bytes: Vec<u8>,
}

impl<B: WithBuffers> Object<CommandBuffer<B>> {
    /// If one update is refused, none is made.
    pub(crate) fn update_launches(
        &self,
        mut updates: impl ExactSizeIterator<Item = impl LaunchUpdate<B>>,
    ) -> Result<()> {
        let state = &mut *self.lock_for_update()?;
        let mut journal =
            Journal { entries: Vec::with_capacity(updates.len()), bytes: Vec::with_capacity(8 * updates.len()) };
        let accepted = updates.try_for_each(|update| {
            let command = update.command()?;
            let Node { operation: Operation::Launch(launch), kernels, .. } = command.node_in(self, state)? else {
                let code = UR_RESULT_ERROR_INVALID_COMMAND_BUFFER_COMMAND_HANDLE_EXP;
                return Err(Error::new(code, "only a kernel launch can be updated"));
            };
            let range = update.range(&launch.range)?;
            let kernel = update.kernel()?.filter(|&kernel| *kernel != *launch.kernel);
            if kernel.is_some() || range.is_some() || !journal.change_in_place(command.index, launch, &update)? {
                let new = remade(launch, kernels, (kernel, range), &update)?.checked(self)?;
                journal.entries.push((command.index, Replaced::Launch(Box::new(std::mem::replace(launch, new)))));
            }
            Ok(())
        });
        match accepted {
            Ok(()) => state.rewrite(self, journal.entries.chunk_by(|a, b| a.0 == b.0).map(|changes| changes[0].0)),
            Err(_) => journal.undo(&mut state.nodes),
        }
        accepted
    }
}

impl<B: WithBuffers> Journal<B> {
    /// Most updates only give values and pointers new contents, which needs no new check. Says whether that was all.
    #[inline]
    fn change_in_place(
        &mut self,
        command: usize,
        launch: &mut RecordedLaunch<B>,
        update: &impl LaunchUpdate<B>,
    ) -> Result<bool> {
        let mut is_all = true;
        update.for_each_argument(
            #[inline(always)]
            |index, new| {
                let index = index as usize;
                match (launch.arguments.get_mut(index), new) {
                    (Some(Staged::Value(old)), NewArgument::Value(new)) if old.len() == new.len() => {
                        if **old != *new {
                            self.entries.push((command, Replaced::Value(index, self.bytes.len())));
                            self.bytes.extend_from_slice(old);
                            old.copy_from_slice(new);
                        }
                    }
                    (Some(Staged::Pointer(old)), NewArgument::Pointer(new)) => {
                        if *old != new {
                            self.entries.push((command, Replaced::Pointer(index, std::mem::replace(old, new))));
                        }
                    }
                    (Some(old), NewArgument::Other(new)) if old.is_same_as(&new) => {}
                    _ => is_all = false,
                }
                Ok(())
            },
        )?;
        Ok(is_all)
    }

    fn undo(self, nodes: &mut [Node<B>]) {
        for (command, old) in self.entries.into_iter().rev() {
            let Operation::Launch(launch) = &mut nodes[command].operation else { continue };
            match old {
                Replaced::Value(index, start) => {
                    if let Staged::Value(value) = &mut launch.arguments[index] {
                        let end = start + value.len();
                        value.copy_from_slice(&self.bytes[start..end]);
                    }
                }
                Replaced::Pointer(index, pointer) => launch.arguments[index] = Staged::Pointer(pointer),
                Replaced::Launch(whole) => *launch = *whole,
            }
        }
    }
}

#[inline(never)]
fn remade<B: WithBuffers>(
    old: &RecordedLaunch<B>,
    alternatives: &[Shared<Kernel<B>>],
    (kernel, range): (Option<&Object<Kernel<B>>>, Option<Range>),
    update: &impl LaunchUpdate<B>,
) -> Result<RecordedLaunch<B>> {
    let (kernel, mut arguments) = match kernel {
        None => (&*old.kernel, old.arguments.clone()),
        Some(kernel) => {
            ensure!(
                alternatives.iter().any(|alternative| **alternative == *kernel),
                UR_RESULT_ERROR_INVALID_VALUE,
                "kernel {} was not named as an alternative when the command was recorded",
                kernel.name
            );
            (kernel, kernel.staged.lock().clone())
        }
    };
    update.for_each_argument(|index, new| {
        *kernel.slot_in(&mut arguments, index)? = match new {
            NewArgument::Value(bytes) => Staged::Value(SmallVec::from_slice(bytes)),
            NewArgument::Pointer(pointer) => Staged::Pointer(pointer),
            NewArgument::Other(staged) => staged,
        };
        Ok(())
    })?;
    Ok(RecordedLaunch::new(kernel, range.unwrap_or(old.range), arguments))
}

impl<B: WithBuffers> State<B> {
    /// Brings the graphs up to date with these commands, or leaves them to be built anew by the next replay.
    fn rewrite(&mut self, owner: &CommandBuffer<B>, mut changed: impl Iterator<Item = usize>) {
        let Some(plan) = &mut self.plan else { return };
        if let Err(error) = changed.try_for_each(|index| plan.update(owner, index, &self.nodes[index])) {
            tracing::debug!("a command buffer's graphs will be built anew: {error}");
            owner.context.work.keep_until_done(self.plan.take());
        }
    }
}
