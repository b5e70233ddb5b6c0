//! Which optional features a device has: all that core decides, and which answers it leaves to the backend.

use super::prelude::*;
use crate::backend::answer_about_textures;

/// A query that is about no feature goes to the backend.
pub(super) fn answer_about_features<B: Backend>(device: &Device<B>, query: DeviceQuery) -> Result<Answered> {
    use DeviceQuery::*;
    let is_native = || device.check_native().is_ok();
    match query {
        // Core makes these out of what every backend has.
        UsmContextMemcpySupportExp(reply)
        | MultiDeviceCompileSupportExp(reply)
        | TimestampRecordingSupportExp(reply)
        | CommandBufferSupportExp(reply)
        | CommandBufferEventSupportExp(reply) => reply.send(true),
        CommandBufferUpdateCapabilitiesExp(reply) => {
            reply.send(ur_device_command_buffer_update_capability_flags_t::EVERY)
        }
        EnqueueNativeCommandSupportExp(reply) => reply.send(is_native()),
        CommandBufferSubgraphSupportExp(reply) => reply.send(B::HAS_GRAPHS && is_native()),
        UsmPoolSupport(reply) | AsyncUsmAllocationsSupportExp(reply) => reply.send(device.has_pools()?),

        // A backend claims these by answering the query.
        VirtualMemorySupport(reply) => reply.send(claims(device, VirtualMemorySupport)?),
        MemoryExportExportableDeviceMemExp(reply) => reply.send(claims(device, MemoryExportExportableDeviceMemExp)?),
        IpcMemorySupportExp(reply) => reply.send(claims(device, IpcMemorySupportExp)?),
        UsmP2pSupportExp(reply) => reply.send(claims(device, UsmP2pSupportExp)?),
        QueueOnDeviceProperties(reply) => reply.send(on_device_queue_flags(device)),
        // Serializing is only ever allowed, never required, so every backend honours that property.
        KernelLaunchCapabilities(reply) => {
            reply.send(launch_capabilities(device) | UR_KERNEL_LAUNCH_PROPERTIES_FLAG_OPPORTUNISTIC_QUEUE_SERIALIZE)
        }

        other => answer_about_textures(other, || device.textures())
            .or_else(absent_feature)
            .unwrap_or_else(|other| super::later_device_query(device, other)),
    }
}

/// Answers for the features that core has no entry points for, or gives the query back.
fn absent_feature(query: DeviceQuery) -> std::result::Result<Result<Answered>, DeviceQuery> {
    use DeviceQuery::*;
    Ok(match query {
        ImageSrgb(reply)
        | KernelSetSpecializationConstants(reply)
        | MemChannelSupport(reply)
        | HostPipeReadWriteSupport(reply)
        | ExternalMemoryImportSupportExp(reply)
        | ExternalSemaphoreImportSupportExp(reply)
        | BindlessSampledImageFetch1dSupportExp(reply)
        | BindlessSample1dUsmSupportExp(reply)
        | LowPowerEventsSupportExp(reply)
        | IpcPhysicalMemorySupportExp(reply)
        | IpcEventSupportExp(reply)
        | ClockSubGroupSupportExp(reply)
        | ClockWorkGroupSupportExp(reply)
        | ClockDeviceSupportExp(reply)
        | GraphRecordAndReplaySupportExp(reply)
        | DeviceWaitSupportExp(reply)
        | DynamicLinkSupportExp(reply)
        | EnqueueHostTaskSupportExp(reply)
        | ReusableEventsSupportExp(reply)
        | UsmHostAllocRegisterSupportExp(reply)
        | PerEventProfilingSupportExp(reply) => reply.send(false),
        Has2dBlockArrayCapabilitiesExp(reply) => reply.send(Default::default()),
        BuiltInKernels(reply) => reply.send(""),
        other => return Err(other),
    })
}

/// The backend's answer about an optional feature. One that has never heard of the feature lacks it.
fn claims<B: Backend>(device: &Device<B>, query: fn(Reply<bool>) -> DeviceQuery) -> Result<bool> {
    match Reply::capture(|reply| device.inner.info(query(reply))) {
        Err(error) if error.is_unsupported() || error.code() == UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION => Ok(false),
        answer => answer,
    }
}

/// Fails unless the device answers yes to `query`.
pub(super) fn check_claim<B: Backend>(
    device: &Device<B>,
    query: fn(Reply<bool>) -> DeviceQuery,
    feature: &str,
) -> Result<()> {
    let code = UR_RESULT_ERROR_UNSUPPORTED_FEATURE;
    ensure!(claims(device, query)?, code, "{} has no {feature} with this driver", device.name());
    Ok(())
}

/// The flags that a queue on the device can have: none, unless the backend has such queues.
pub(super) fn on_device_queue_flags<B: Backend>(device: &Device<B>) -> ur_queue_flags_t {
    Reply::capture(|reply| device.inner.info(DeviceQuery::QueueOnDeviceProperties(reply))).unwrap_or_default()
}

pub(super) fn launch_capabilities<B: Backend>(device: &Device<B>) -> ur_kernel_launch_properties_flags_t {
    Reply::capture(|reply| device.inner.info(DeviceQuery::KernelLaunchCapabilities(reply))).unwrap_or_default()
}
