//! Devices.

use urox_image::Offer;
use urox_selector::{Candidate, Form, Selector};

use super::prelude::*;
use crate::backend::Partition;

pub fn urDeviceGet<B: Backend>(
    platform: &Object<Platform<B>>,
    kind: ur_device_type_t,
    list: OutList<ur_device_handle_t>,
    count: Out<u32>,
) -> Result<()> {
    if list.has_room_but_no_items() {
        return Err(Error::null_pointer("phDevices"));
    }
    let wanted = |(index, device): &(usize, &Shared<Device<B>>)| match kind {
        UR_DEVICE_TYPE_ALL => true,
        UR_DEVICE_TYPE_DEFAULT => *index == 0,
        _ => device.inner.describe().kind == kind,
    };
    let handles: Vec<_> = platform
        .devices
        .iter()
        .enumerate()
        .filter(wanted)
        .filter(|(index, _)| is_selected(platform, *index))
        .map(|(_, it)| it.handle())
        .collect();
    list.put(handles.into_iter(), count)
}

/// `urox run` lets every translated device past libsycl's selector. Urox's loader then applies the user's selector, and
/// under Intel's loader this does.
fn is_selected<B: Backend>(platform: &Platform<B>, index: usize) -> bool {
    let is_ours_to_apply = platform.inner.poses_as().is_some() && !crate::base::release::is_loader_ours();
    is_ours_to_apply.then(Selector::before_widening).flatten().is_none_or(|selector| {
        let has_native = Adapter::<B>::get().found().platforms.iter().any(|it| it.inner.poses_as().is_none());
        let form = if has_native { Form::TranslatedBeside } else { Form::TranslatedInstead };
        selector.selects(Candidate { backend: B::KIND, device_type: UR_DEVICE_TYPE_GPU, path: &[index as u32], form })
    })
}

/// Root devices are not counted: libsycl releases them more often than it retains them.
pub fn urDeviceRetain<B: Backend>(device: &Object<Device<B>>) -> Result<()> {
    if device.origin.is_some() { device.retain() } else { Ok(()) }
}

pub fn urDeviceRelease<B: Backend>(device: GivenUp<Device<B>>) -> Result<()> {
    if device.origin.is_some() { device.release() } else { Ok(()) }
}

pub fn urDeviceGetInfo<B: Backend>(device: &Object<Device<B>>, query: DeviceQuery) -> Result<Answered> {
    use DeviceQuery::*;
    let description = device.inner.describe();
    match query {
        Type(reply) => reply.send(description.kind),
        Name(reply) => reply.send(&description.name),
        Target(reply) => reply.send(&description.target.to_string()),
        GlobalMemSize(reply) => reply.send(description.memory),
        MaxMemAllocSize(reply) => reply.send(description.max_allocation),
        GlobalMemFree(reply) => reply.send(device.inner.free_memory()? + POOL.spare_bytes(device.pool_key()) as u64),
        Platform(reply) => reply.send(device.platform().handle()),
        ReferenceCount(reply) => reply.send(device.references().max(1)),
        ParentDevice(reply) => reply.send(device.origin.as_ref().map_or(std::ptr::null_mut(), |it| it.0.handle())),
        PartitionType(reply) => reply.send(device.origin.as_ref().map_or(&[], |it| &it.1)),
        other => super::answer_about_features(device, other),
    }
    .map_err(Error::quiet)
}

pub unsafe fn urDevicePartition<B: Backend>(
    device: &Object<Device<B>>,
    properties: &ur_device_partition_properties_t,
    list: OutList<ur_device_handle_t>,
    count: Out<u32>,
) -> Result<()> {
    // SAFETY: the caller passes `PropCount` properties.
    let properties = unsafe { borrow_array(properties.pProperties, properties.PropCount, "pProperties") }?;
    // SAFETY: every member of the union is 32 bits of plain data.
    let value = |property: &ur_device_partition_property_t| unsafe { property.value.count };
    let how = match (properties.first().map(|first| first.r#type), properties) {
        (Some(UR_DEVICE_PARTITION_EQUALLY), [only]) => Partition::Equally(value(only)),
        (Some(UR_DEVICE_PARTITION_BY_COUNTS), all) => Partition::ByCounts(all.iter().map(value).collect()),
        (Some(UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN), [only]) => {
            Partition::ByAffinity(ur_device_affinity_domain_flags_t(value(only)))
        }
        (Some(UR_DEVICE_PARTITION_BY_CSLICE), _) => Partition::ByComputeSlice,
        _ => return Err(Error::new(UR_RESULT_ERROR_INVALID_VALUE, "the properties name no way to partition a device")),
    };
    let wrap = |inner| Adapter::get().add_sub_device(inner, device.share(), properties.to_vec()).into_handle();
    let parts = device.inner.partition(&how).map_err(Error::quiet)?;
    // Unlike the other listing calls, this one may ask for nothing.
    if list.is_wanted() || count.is_wanted() { list.put(parts.into_iter().map(wrap), count) } else { Ok(()) }
}

pub unsafe fn urDeviceSelectBinary<B: Backend>(
    device: &Object<Device<B>>,
    binaries: &[ur_device_binary_t],
    selected: Out<u32>,
) -> Result<()> {
    ensure!(!binaries.is_empty(), UR_RESULT_ERROR_INVALID_SIZE, "there are no binaries to select from");
    let description = device.inner.describe();
    let offer = |binary: &ur_device_binary_t| {
        // SAFETY: a target name is a C string. On HIP, `pNext` is null or the image's address and size.
        unsafe {
            let triple = binary.pDeviceTargetSpec.as_ref().and_then(|name| CStr::from_ptr(name).to_str().ok());
            let image = (B::KIND == UR_BACKEND_HIP).then(|| binary.pNext.cast::<[usize; 2]>().as_ref()).flatten();
            let bytes =
                image.and_then(|&[at, size]| borrow_array(Pointer::from_address(at).raw().cast(), size, "").ok());
            Offer { triple: triple.unwrap_or_default(), bytes }
        }
    };
    let offers: Vec<_> = binaries.iter().map(offer).collect();
    if let Some(index) = urox_image::select(&offers, &description.target) {
        return selected.put(index as u32);
    }
    let offered: Vec<_> = offers.iter().map(|offer| offer.triple).collect();
    let message = format!(
        "{} cannot run device code for {}; rebuild with {}",
        description.name,
        offered.join(" or "),
        description.target.compiler_flags()
    );
    // libsycl ignores the result and looks only at the index.
    selected.put(u32::MAX).and(Err(Error::new(UR_RESULT_ERROR_INVALID_BINARY, message).quiet()))
}

pub fn urDeviceGetNativeHandle<B: Backend>(device: &Object<Device<B>>, native: Out<usize>) -> Result<()> {
    native.put(device.native()?)
}

pub fn urDeviceCreateWithNativeHandle<B: Backend>(
    native: usize,
    adapter: &Object<Adapter<B>>,
    _: Ignored,
    out: Out<ur_device_handle_t>,
) -> Result<()> {
    let device = adapter.device_with_native(native)?;
    if device.origin.is_some() { out.give(device) } else { out.put(device.handle()) }
}

pub fn urDeviceGetGlobalTimestamps<B: Backend>(
    device: &Object<Device<B>>,
    device_time: Out<u64>,
    host_time: Out<u64>,
) -> Result<()> {
    let times = device.inner.timestamps()?;
    device_time.put(times.0).and(host_time.put(times.1))
}

pub fn urUsmP2PEnablePeerAccessExp<B: Backend>(device: &Object<Device<B>>, peer: &Object<Device<B>>) -> Result<()> {
    device.inner.set_peer_access(&peer.inner, true)
}

pub fn urUsmP2PDisablePeerAccessExp<B: Backend>(device: &Object<Device<B>>, peer: &Object<Device<B>>) -> Result<()> {
    device.inner.set_peer_access(&peer.inner, false)
}

pub fn urUsmP2PPeerAccessGetInfoExp<B: Backend>(
    device: &Object<Device<B>>,
    peer: &Object<Device<B>>,
    query: ExpPeerQuery,
) -> Result<Answered> {
    let found = device.inner.peer_access(&peer.inner)?;
    match query {
        ExpPeerQuery::UrPeerAccessSupport(reply) => reply.send(found.access.into()),
        ExpPeerQuery::UrPeerAtomicsSupport(reply) => reply.send(found.atomics.into()),
    }
}
