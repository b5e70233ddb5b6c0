//! Finds adapters, platforms and devices.

use std::ptr::null_mut;

use urox_abi::*;

use super::api::*;
use super::{Adapter, Borrowed, Device, Platform};
use crate::case::Checked;

#[derive(Clone, Copy)]
pub struct Place {
    pub adapter: Adapter,
    pub platform: Platform,
    pub device: Device,
}

/// Asks a listing call for its count, then for its handles.
#[track_caller]
pub fn listed<T>(list: impl Fn(u32, *mut *mut T, *mut u32) -> Call) -> Checked<Vec<Borrowed<T>>> {
    let mut count = 0;
    list(0, null_mut(), &mut count).ok()?;
    let mut handles = vec![null_mut(); count as usize];
    if count > 0 {
        list(count, handles.as_mut_ptr(), null_mut()).ok()?;
    }
    ensure!(!handles.contains(&null_mut()), "a listing of {count} handles holds a null one")?;
    Ok(handles.into_iter().map(Borrowed).collect())
}

pub fn adapters() -> Checked<Vec<Adapter>> {
    listed(urAdapterGet)
}

pub fn platforms(adapter: Adapter) -> Checked<Vec<Platform>> {
    listed(|size, handles, count| urPlatformGet(*adapter, size, handles, count))
}

pub fn devices(platform: Platform, kind: ur_device_type_t) -> Checked<Vec<Device>> {
    listed(|size, handles, count| urDeviceGet(*platform, kind, size, handles, count))
}

pub fn all_devices(adapters: &[Adapter]) -> Checked<Vec<Place>> {
    let mut places = Vec::new();
    for &adapter in adapters {
        for platform in platforms(adapter)? {
            places.extend(devices(platform, UR_DEVICE_TYPE_ALL)?.into_iter().map(|device| Place {
                adapter,
                platform,
                device,
            }));
        }
    }
    Ok(places)
}
