//! Contexts.

use super::prelude::*;

pub fn urContextRetain<B: Backend>(context: &Object<Context<B>>) -> Result<()> {
    context.retain()
}

pub fn urContextRelease<B: Backend>(context: GivenUp<Context<B>>) -> Result<()> {
    // libsycl never gives up the first reference to a context made from a native one.
    if context.is_adopted && context.references() == 2 {
        context.empty_pool();
    }
    context.release()
}

pub fn urContextCreate<B: Backend>(
    Objects(listed): Objects<Device<B>>,
    properties: Option<&ur_context_properties_t>,
    out: Out<ur_context_handle_t>,
) -> Result<()> {
    ensure_known!(properties.map(|it| it.flags).unwrap_or_default(), "pProperties->flags");
    ensure!(!listed.is_empty(), UR_RESULT_ERROR_INVALID_VALUE, "a context needs at least one device");
    let one_platform = listed.iter().all(|device| device.platform_index == listed[0].platform_index);
    ensure!(one_platform, UR_RESULT_ERROR_INVALID_DEVICE, "the devices of a context must share a platform");
    let devices = distinct(listed);
    let inner = B::Context::new(&devices.iter().map(|device| &device.inner).collect::<Vec<_>>())?;
    out.give(wrap(inner, devices, false))
}

fn wrap<B: Backend>(inner: B::Context, devices: Vec<Shared<Device<B>>>, is_adopted: bool) -> Shared<Context<B>> {
    crate::process::watch_forks(devices.iter().all(|device| device.inner.survives_fork()));
    super::exit::watch_exit::<B>();
    Context::new(inner, devices, is_adopted)
}

pub(super) fn distinct<B: Backend>(devices: &[&Object<Device<B>>]) -> Vec<Shared<Device<B>>> {
    let firsts = devices.iter().enumerate().filter(|(index, device)| !devices[..*index].contains(device));
    firsts.map(|(_, device)| device.share()).collect()
}

pub fn urContextGetInfo<B: Backend>(context: &Object<Context<B>>, query: ContextQuery) -> Result<Answered> {
    match query {
        ContextQuery::NumDevices(reply) => reply.send(context.devices.len() as u32),
        ContextQuery::Devices(reply) => reply.send(&context.devices.iter().map(|it| it.handle()).collect::<Vec<_>>()),
        ContextQuery::ReferenceCount(reply) => reply.send(context.references()),
        ContextQuery::UsmMemcpy2dSupport(reply) => reply.send(context.inner.copies_2d()),
        // The call works, as a chain of copies, but the kernel that libsycl uses instead is faster.
        ContextQuery::UsmFill2dSupport(reply) => reply.send(false),
    }
}

pub fn urContextGetNativeHandle<B: Backend>(context: &Object<Context<B>>, native: Out<usize>) -> Result<()> {
    native.put(context.inner.native()?)
}

pub fn urContextCreateWithNativeHandle<B: Backend>(
    native: usize,
    adapter: &Object<Adapter<B>>,
    Objects(devices): Objects<Device<B>>,
    properties: Option<&ur_context_native_properties_t>,
    out: Out<ur_context_handle_t>,
) -> Result<()> {
    let inners: Vec<_> = devices.iter().map(|device| &device.inner).collect();
    let (inner, natives) = B::Context::adopt(native, &inners, owned!(properties))?;
    let devices: Vec<_> =
        natives.into_iter().map(|native| adapter.device_with_native(native)).collect::<Result<_>>()?;
    ensure!(!devices.is_empty(), UR_RESULT_ERROR_INVALID_VALUE, "name the devices of the native context");
    out.give(wrap(inner, devices, true))
}

pub unsafe fn urContextSetExtendedDeleter<B: Backend>(
    context: &Object<Context<B>>,
    deleter: unsafe extern "C" fn(*mut c_void),
    data: Pointer,
) -> Result<()> {
    // SAFETY: the caller keeps its callback and data valid until the context is gone.
    context.deleters.lock().push(Box::new(move || unsafe { deleter(data.raw()) }));
    Ok(())
}
