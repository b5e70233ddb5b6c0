//! Samplers that are kernel arguments.

use super::prelude::*;
use crate::backend::{Sampler as _, Sampling};

counted!(Sampler, fn urSamplerRetain<>, fn urSamplerRelease<>);

pub fn urSamplerCreate<B: Backend>(
    context: &Object<Context<B>>,
    sampling: Sampling,
    out: Out<ur_sampler_handle_t>,
) -> Result<()> {
    out.give(Sampler::new(context, NativeSampler::<B>::new(&context.inner, &sampling)?, sampling))
}

pub fn urSamplerGetInfo<B: Backend>(sampler: &Object<Sampler<B>>, query: SamplerQuery) -> Result<Answered> {
    match query {
        SamplerQuery::ReferenceCount(reply) => reply.send(sampler.references()),
        SamplerQuery::Context(reply) => reply.send(sampler.context.handle()),
        SamplerQuery::NormalizedCoords(reply) => reply.send(sampler.sampling.normalized),
        SamplerQuery::AddressingMode(reply) => reply.send(sampler.sampling.addressing[0]),
        SamplerQuery::FilterMode(reply) => reply.send(sampler.sampling.filter),
    }
}

pub fn urSamplerGetNativeHandle<B: Backend>(sampler: &Object<Sampler<B>>, native: Out<usize>) -> Result<()> {
    native.put(sampler.inner().native()?)
}

pub fn urSamplerCreateWithNativeHandle<B: Backend>(
    native: usize,
    context: &Object<Context<B>>,
    properties: Option<&ur_sampler_native_properties_t>,
    out: Out<ur_sampler_handle_t>,
) -> Result<()> {
    let (inner, sampling) = NativeSampler::<B>::adopt(native, owned!(properties))?;
    out.give(Sampler::new(context, inner, sampling))
}

pub fn urKernelSetArgSampler<B: WithBuffers>(
    kernel: &Object<Kernel<B>>,
    index: u32,
    _: Ignored,
    sampler: &Object<Sampler<B>>,
) -> Result<()> {
    let code = UR_RESULT_ERROR_INVALID_CONTEXT;
    ensure!(*kernel.context == *sampler.context, code, "the sampler and the kernel belong to different contexts");
    kernel.stage(index, |slot| *slot = Staged::Sampler(sampler.share()))
}
