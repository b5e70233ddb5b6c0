//! Command buffers: their life, and their replays.

use super::prelude::*;
use crate::recording::{CommandBuffer, Description};

counted!(CommandBuffer, fn urCommandBufferRetainExp<>, fn urCommandBufferReleaseExp<>);

pub fn urCommandBufferCreateExp<B: WithBuffers>(
    context: &Object<Context<B>>,
    device: &Object<Device<B>>,
    given: &ur_exp_command_buffer_desc_t,
    out: Out<ur_exp_command_buffer_handle_t>,
) -> Result<()> {
    context.index_of(device)?;
    let description = Description {
        is_updatable: given.isUpdatable != 0,
        is_in_order: given.isInOrder != 0,
        profiles: given.enableProfiling != 0,
    };
    out.give(CommandBuffer::new(context, device, description))
}

pub fn urCommandBufferFinalizeExp<B: WithBuffers>(commands: &Object<CommandBuffer<B>>) -> Result<()> {
    commands.finalize()
}

pub fn urCommandBufferGetInfoExp<B: WithBuffers>(
    commands: &Object<CommandBuffer<B>>,
    query: ExpCommandBufferQuery,
) -> Result<Answered> {
    let Description { is_updatable, is_in_order, profiles } = commands.description;
    match query {
        ExpCommandBufferQuery::ReferenceCount(reply) => reply.send(commands.references()),
        ExpCommandBufferQuery::Descriptor(reply) => {
            // Callers compare answers byte by byte, and the structure has padding.
            // SAFETY: zero is a value of every field.
            let mut answer: ur_exp_command_buffer_desc_t = unsafe { std::mem::zeroed() };
            answer.stype = UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_DESC;
            (answer.isUpdatable, answer.isInOrder) = (is_updatable.into(), is_in_order.into());
            answer.enableProfiling = profiles.into();
            reply.send(answer)
        }
    }
}

pub fn urCommandBufferGetNativeHandleExp<B: WithBuffers>(
    commands: &Object<CommandBuffer<B>>,
    native: Out<usize>,
) -> Result<()> {
    native.put(commands.native()?)
}

pub fn urEnqueueCommandBufferExp<B: WithBuffers>(
    queue: &Object<Queue<B>>,
    commands: &Object<CommandBuffer<B>>,
    waits: WaitList<B>,
    event: EventOut,
) -> Result<()> {
    commands.replay(queue, waits, event.is_wanted())?.map_or(Ok(()), |whole| event.give(whole))
}
