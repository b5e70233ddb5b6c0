//! Reserved addresses, physical memory, and the mappings between them.

use std::sync::Arc;

use super::check_claim;
use super::prelude::*;
use crate::backend::{Access, Span};

counted!(PhysicalMem, fn urPhysicalMemRetain<>, fn urPhysicalMemRelease<>);

fn granularity<B: Backend>(context: &Context<B>, device: &Device<B>, size: usize, recommended: bool) -> Result<usize> {
    check_claim(device, DeviceQuery::VirtualMemorySupport, "virtual memory")?;
    context.virtual_memory()?.granularity(&device.inner, size, recommended)
}

pub fn urVirtualMemGranularityGetInfo<B: Backend>(
    context: &Object<Context<B>>,
    device: Option<&Object<Device<B>>>,
    size: usize,
    query: VirtualMemGranularityQuery,
) -> Result<Answered> {
    let (reply, recommended) = match query {
        VirtualMemGranularityQuery::Minimum(reply) => (reply, false),
        VirtualMemGranularityQuery::Recommended(reply) => (reply, true),
    };
    let of = |device: &Device<B>| granularity(context, device, size, recommended);
    reply.send(match device {
        Some(device) => context.index_of(device).and_then(|_| of(device))?,
        // All are powers of two, so the largest suits every device.
        None => context.devices.iter().try_fold(1, |largest, device| of(device).map(|own| own.max(largest)))?,
    })
}

pub fn urVirtualMemReserve<B: Backend>(
    context: &Object<Context<B>>,
    near: Pointer,
    size: usize,
    out: Out<*mut c_void>,
) -> Result<()> {
    let driver = context.virtual_memory()?;
    ensure!(size > 0, UR_RESULT_ERROR_INVALID_SIZE, "a reserved range cannot be empty");
    let doing = format_args!("reserving {size} bytes of addresses, which must be a multiple of the granularity");
    out.put(driver.reserve(near, size).map_err(|error| error.context(doing))?.raw())
}

pub fn urVirtualMemFree<B: Backend>(context: &Object<Context<B>>, start: Pointer, size: usize) -> Result<()> {
    let (driver, span) = (context.virtual_memory()?, Span { start, size });
    let is_mapped = context.mapped.lock().parts(span).next().is_some();
    ensure!(!is_mapped, UR_RESULT_ERROR_INVALID_VALUE, "{} is still mapped; unmap it first", describe(span));
    driver
        .unreserve(span)
        .map_err(|error| error.context(format_args!("freeing {}, as it was reserved", describe(span))))
}

fn describe(span: Span) -> String {
    format!("the range of {} bytes at {:#x}", span.size, span.start.address())
}

fn access_of(flags: ur_virtual_mem_access_flags_t) -> Access {
    match flags {
        _ if flags.has(UR_VIRTUAL_MEM_ACCESS_FLAG_READ_WRITE) => Access::ReadWrite,
        _ if flags.has(UR_VIRTUAL_MEM_ACCESS_FLAG_READ_ONLY) => Access::Read,
        _ => Access::None,
    }
}

pub fn urVirtualMemMap<B: Backend>(
    context: &Object<Context<B>>,
    start: Pointer,
    size: usize,
    memory: &Object<PhysicalMem<B>>,
    offset: usize,
    flags: ur_virtual_mem_access_flags_t,
) -> Result<()> {
    let (driver, span, backing) = (context.virtual_memory()?, Span { start, size }, memory.backing());
    ensure!(*memory.context == *context, UR_RESULT_ERROR_INVALID_CONTEXT, "the physical memory has another context");
    ensure!(
        size > 0 && offset.saturating_add(size) <= memory.size,
        UR_RESULT_ERROR_INVALID_SIZE,
        "{size} bytes from offset {offset} do not lie in physical memory of {} bytes",
        memory.size
    );
    let mut mapped = context.mapped.lock();
    let is_mapped = mapped.parts(span).next().is_some();
    ensure!(!is_mapped, UR_RESULT_ERROR_INVALID_VALUE, "{} is mapped already; unmap it first", describe(span));
    driver.map(&backing.device.inner, span, backing.native, offset, access_of(flags)).map_err(|error| {
        error.context(format_args!("mapping {}, which must be whole granules of a reserved range", describe(span)))
    })?;
    mapped.mappings.insert(start, (size, backing.clone()));
    Ok(())
}

fn check_covered(span: Span, covered: usize, by: &str) -> Result<()> {
    ensure!(span.size > 0 && covered == span.size, UR_RESULT_ERROR_INVALID_VALUE, "{} is not {by}", describe(span));
    Ok(())
}

pub fn urVirtualMemUnmap<B: Backend>(context: &Object<Context<B>>, start: Pointer, size: usize) -> Result<()> {
    let (driver, span) = (context.virtual_memory()?, Span { start, size });
    // The driver cannot wait for launches that it has not been given yet.
    context.work.wait();
    let mut mapped = context.mapped.lock();
    let whole: Vec<_> = mapped.parts(span).filter(|part| part.1).map(|part| part.0).collect();
    check_covered(span, whole.iter().map(|part| part.size).sum(), "made of whole mappings")?;
    let unmap = |part: Span| {
        let (_, backing) = mapped.mappings.remove(&part.start).expect("it was found under this lock");
        driver.unmap(&backing.device.inner, part).and(context.let_go_of(backing))
    };
    // As with any release, a failure does not keep the rest from going.
    whole.into_iter().map(unmap).reduce(Result::and).unwrap_or(Ok(()))
}

pub fn urVirtualMemSetAccess<B: Backend>(
    context: &Object<Context<B>>,
    start: Pointer,
    size: usize,
    flags: ur_virtual_mem_access_flags_t,
) -> Result<()> {
    let (driver, span, access) = (context.virtual_memory()?, Span { start, size }, access_of(flags));
    if access != Access::ReadWrite {
        context.work.wait();
    }
    let mapped = context.mapped.lock();
    check_covered(span, mapped.parts(span).map(|part| part.0.size).sum(), "all mapped")?;
    mapped.parts(span).try_for_each(|(part, _, backing)| driver.set_access(&backing.device.inner, part, access))
}

pub fn urVirtualMemGetInfo<B: Backend>(
    context: &Object<Context<B>>,
    start: Pointer,
    size: usize,
    VirtualMemQuery::AccessMode(reply): VirtualMemQuery,
) -> Result<Answered> {
    let (driver, mapped) = (context.virtual_memory()?, context.mapped.lock());
    let first = mapped.parts(Span { start, size }).next().filter(|(part, ..)| part.start == start);
    reply.send(
        match first.map_or(Ok(Access::None), |(part, _, backing)| driver.access(&backing.device.inner, part))? {
            Access::None => UR_VIRTUAL_MEM_ACCESS_FLAG_NONE,
            Access::Read => UR_VIRTUAL_MEM_ACCESS_FLAG_READ_ONLY,
            Access::ReadWrite => UR_VIRTUAL_MEM_ACCESS_FLAG_READ_WRITE,
        },
    )
}

pub fn urPhysicalMemCreate<B: Backend>(
    context: &Object<Context<B>>,
    device: &Object<Device<B>>,
    size: usize,
    properties: Option<&ur_physical_mem_properties_t>,
    out: Out<ur_physical_mem_handle_t>,
) -> Result<()> {
    ensure_known!(properties.map(|it| it.flags).unwrap_or_default(), "pProperties->flags");
    context.index_of(device)?;
    let granule = granularity(context, device, 1, false)?;
    ensure!(
        size > 0 && size.is_multiple_of(granule),
        UR_RESULT_ERROR_INVALID_SIZE,
        "physical memory comes in multiples of {granule} bytes, which {size} is not; round it up"
    );
    let native = POOL
        .retry(|| context.virtual_memory()?.create(&device.inner, size))
        .map_err(|error| error.context(format_args!("allocating {size} bytes of physical memory")))?;
    out.give(Object::new(PhysicalMem {
        backing: Some(Arc::new(Physical { native, device: device.share() })),
        context: context.share(),
        size,
        flags: properties.map_or(ur_physical_mem_flags_t::NONE, |properties| properties.flags),
    }))
}

pub fn urPhysicalMemGetInfo<B: Backend>(memory: &Object<PhysicalMem<B>>, query: PhysicalMemQuery) -> Result<Answered> {
    match query {
        PhysicalMemQuery::Context(reply) => reply.send(memory.context.handle()),
        PhysicalMemQuery::Device(reply) => reply.send(memory.backing().device.handle()),
        PhysicalMemQuery::Size(reply) => reply.send(memory.size),
        PhysicalMemQuery::ReferenceCount(reply) => reply.send(memory.references()),
        PhysicalMemQuery::Properties(reply) => {
            let (stype, flags) = (UR_STRUCTURE_TYPE_PHYSICAL_MEM_PROPERTIES, memory.flags);
            reply.send(ur_physical_mem_properties_t { stype, flags, ..Default::default() })
        }
    }
}
