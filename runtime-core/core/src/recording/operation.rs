//! What a recorded command does, held by value, and how it reaches a queue or a graph.

use smallvec::SmallVec;
use urox_abi::*;

use super::CommandBuffer;
use crate::backend::{Argument, Command, Graph, GraphNode, Launch, Memory, Range};
use crate::objects::{
    AnyMem, Buffer as _, Extent, Kernel, Layout, Mem, Place, Queue, Staged, Submission, TextureMem, Transfer,
    WithBuffers,
};
use crate::{Error, Object, Pointer, Result, Shared};

pub(crate) enum Operation<B: WithBuffers> {
    Launch(RecordedLaunch<B>),
    Copy {
        to: Memory,
        from: Memory,
        size: usize,
    },
    Fill {
        to: Memory,
        pattern: Vec<u8>,
        size: usize,
    },
    Transfer(Box<[(End<B>, Layout); 2]>, Extent),
    FillBuffer {
        buffer: Shared<Mem<B>>,
        pattern: Vec<u8>,
        offset: usize,
        size: usize,
    },
    Prefetch {
        memory: Memory,
        size: usize,
    },
    Advise {
        memory: Memory,
        size: usize,
        advice: ur_usm_advice_flags_t,
    },
    /// A graph that the caller filled through the driver.
    Native(Box<dyn Graph<B>>),
    Library(crate::objects::library_call::Call),
    Nothing,
}

/// The target or the source of a transfer, in that order.
pub(crate) enum End<B: WithBuffers> {
    Host(Pointer),
    Buffer(Shared<Mem<B>>),
}

pub(crate) struct RecordedLaunch<B: WithBuffers> {
    pub kernel: Shared<Kernel<B>>,
    pub range: Range,
    pub arguments: Vec<Staged<B>>,
    /// The buffers among the arguments, which hold them only weakly, each with whether it is written.
    buffers: Vec<(Shared<Mem<B>>, bool)>,
    textures: Vec<Shared<TextureMem<B>>>,
}

impl<B: WithBuffers> RecordedLaunch<B> {
    pub fn new(kernel: &Object<Kernel<B>>, range: Range, arguments: Vec<Staged<B>>) -> Self {
        Self { kernel: kernel.share(), range, arguments, buffers: Vec::new(), textures: Vec::new() }
    }

    /// Finds now what would otherwise fail on a replay, and takes hold of its buffers.
    pub fn checked(mut self, owner: &CommandBuffer<B>) -> Result<Self> {
        let (mut buffers, mut textures) = (Vec::new(), Vec::new());
        let hold = |memory: AnyMem<B>, writes| {
            owner.check_context(memory.context(), "memory object")?;
            match memory {
                AnyMem::Buffer(buffer) => buffers.push((buffer.share(), writes)),
                AnyMem::Texture(texture) => textures.push(texture.share()),
            }
            Ok(Argument::Pointer(Pointer::NULL))
        };
        let checked = self.with_launch(&owner.device.inner, hold, |launch| {
            owner.check_context(&self.kernel.context, "kernel")?;
            self.kernel.check_argument_count(launch.arguments.len())?;
            if self.is_empty() { Ok(()) } else { B::check_launch(&owner.device.inner, &launch) }
        });
        checked.map_err(|error| error.context(format_args!("cannot record kernel {}", self.kernel.name)))?;
        (self.buffers, self.textures) = (buffers, textures);
        Ok(self)
    }

    pub fn is_empty(&self) -> bool {
        self.range.global.contains(&0)
    }

    #[inline]
    fn with_launch<T>(
        &self,
        device: &B::Device,
        mut buffer: impl FnMut(AnyMem<B>, bool) -> Result<Argument<'static>>,
        body: impl FnOnce(Launch<B>) -> Result<T>,
    ) -> Result<T> {
        let mut arguments = SmallVec::<[_; 64]>::new();
        for (index, staged) in self.arguments.iter().enumerate() {
            arguments.push(staged.argument(&self.kernel, index, device, &mut buffer)?);
        }
        body(Launch::plain(self.kernel.inner(), &self.range, &arguments))
    }

    /// Gives `body` the launch as it runs on the command buffer's device.
    pub fn for_graph<T>(&self, owner: &CommandBuffer<B>, body: impl FnOnce(Launch<B>) -> Result<T>) -> Result<T> {
        self.with_launch(&owner.device.inner, |buffer, _| on_device(owner, buffer), body)
    }
}

/// A buffer's place on a device never changes. Its contents are brought there on each replay.
fn on_device<B: WithBuffers>(owner: &CommandBuffer<B>, memory: AnyMem<B>) -> Result<Argument<'static>> {
    let _pinned = owner.context.pin_buffers();
    memory.argument(owner.idle_queue()?, false)
}

fn memory_of<B: WithBuffers>(owner: &CommandBuffer<B>, buffer: &Object<Mem<B>>, offset: usize) -> Result<Memory> {
    match on_device(owner, AnyMem::Buffer(buffer))? {
        Argument::Pointer(start) => owner.context.usm.memory(start.offset(offset), 1),
        _ => Err(Error::unsupported("this buffer has no address")),
    }
}

impl<B: WithBuffers> Operation<B> {
    /// Whether a graph needs no node for it. Neither driver's graphs can hold a hint.
    pub(super) fn only_orders(&self) -> bool {
        match self {
            Self::Launch(launch) => launch.is_empty(),
            other => matches!(other, Self::Prefetch { .. } | Self::Advise { .. } | Self::Nothing),
        }
    }

    pub(super) fn take_graph(&mut self) -> Option<Box<dyn Graph<B>>> {
        if !matches!(self, Self::Native(_)) {
            return None;
        }
        if let Self::Native(graph) = std::mem::replace(self, Self::Nothing) { Some(graph) } else { None }
    }

    /// Brings its buffers to the queue's device, ahead of a graph that uses them.
    pub(super) fn fetch_buffers(&self, queue: &Queue<B>) -> Result<()> {
        let fetch = |buffer: &Mem<B>, writes| buffer.inner.argument(queue, writes).map(drop);
        match self {
            Self::Launch(launch) => {
                launch.textures.iter().try_for_each(|texture| texture.on_device(queue.device_index).map(drop))?;
                launch.buffers.iter().try_for_each(|(buffer, writes)| fetch(buffer, *writes))
            }
            Self::FillBuffer { buffer, .. } => fetch(buffer, true),
            Self::Transfer(ends, _) => ends.iter().zip([true, false]).try_for_each(|((end, _), writes)| match end {
                End::Buffer(buffer) => fetch(buffer, writes),
                End::Host(_) => Ok(()),
            }),
            _ => Ok(()),
        }
    }

    pub(super) fn push(&self, submission: &mut Submission<B>) -> Result<()> {
        match *self {
            Self::Launch(ref recorded) => {
                let queue = submission.queue();
                recorded
                    .with_launch(
                        &queue.device.inner,
                        |buffer, writes| buffer.argument(queue, writes),
                        |it| submission.launch(it),
                    )
                    .map_err(|error| error.context(format_args!("cannot launch kernel {}", recorded.kernel.name)))
            }
            Self::Copy { to, from, size } => submission.push(&Command::Copy { to, from, size }),
            Self::Fill { to, ref pattern, size } => submission.fill(to, pattern, size),
            Self::Transfer(ref ends, extent) => {
                let [to, from] = ends.each_ref().map(|(end, layout)| match end {
                    End::Host(pointer) => (Place::Host(*pointer), *layout),
                    End::Buffer(buffer) => (Place::Buffer(&buffer.inner), *layout),
                });
                B::Buffer::copy(submission, &Transfer { to, from, extent })
            }
            Self::FillBuffer { ref buffer, ref pattern, offset, size } => {
                buffer.inner.fill(submission, pattern, offset, size)
            }
            Self::Prefetch { memory, size } => submission.push(&Command::Prefetch { memory, size }),
            Self::Advise { memory, size, advice } => submission.push(&Command::Advise { memory, size, advice }),
            Self::Native(ref graph) => submission.push_with(|queue, waits, event| graph.launch(queue, waits, event)),
            Self::Library(call) => call.push(submission),
            Self::Nothing => submission.push(&Command::Marker),
        }
    }

    pub(super) fn add_to(
        &self,
        graph: &mut dyn Graph<B>,
        owner: &CommandBuffer<B>,
        after: &[GraphNode],
    ) -> Result<GraphNode> {
        let command = match *self {
            Self::Launch(ref launch) if launch.is_empty() => Command::Marker,
            Self::Launch(ref launch) => return launch.for_graph(owner, |it| graph.add(&Command::Launch(it), after)),
            Self::Native(ref child) => return graph.add_graph(&**child, after),
            Self::Library(_) => return Err(Error::unsupported("a library's call needs a stream")),
            Self::Copy { to, from, size } => Command::Copy { to, from, size },
            Self::Fill { to, ref pattern, size } => Command::Fill { to, pattern, size },
            Self::Transfer(ref ends, extent) => as_one_copy(owner, ends, extent)?,
            Self::FillBuffer { ref buffer, ref pattern, offset, size } => {
                Command::Fill { to: memory_of(owner, buffer, offset)?, pattern, size }
            }
            Self::Prefetch { .. } | Self::Advise { .. } | Self::Nothing => Command::Marker,
        };
        graph.add(&command, after)
    }
}

fn as_one_copy<B: WithBuffers>(
    owner: &CommandBuffer<B>,
    ends: &[(End<B>, Layout); 2],
    Extent { width, height, depth }: Extent,
) -> Result<Command<'static, B>> {
    if depth > 1 && ends.iter().any(|(_, layout)| layout.slice_pitch != layout.row_pitch * height) {
        return Err(Error::unsupported("slices with gaps between them take a copy each"));
    }
    let [to, from] = ends.each_ref().map(|(end, layout)| match end {
        End::Host(pointer) => owner.context.usm.memory(pointer.offset(layout.offset), width),
        End::Buffer(buffer) => memory_of(owner, buffer, layout.offset),
    });
    let (to, from, height) = (to?, from?, height * depth);
    Ok(match ends.each_ref().map(|(_, layout)| layout.row_pitch) {
        pitches if height == 1 || pitches == [width; 2] => Command::Copy { to, from, size: width * height },
        [to_pitch, from_pitch] => Command::Copy2d { to, to_pitch, from, from_pitch, width, height },
    })
}
