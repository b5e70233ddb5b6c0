//! Adapters, platforms and devices as safe objects, for code that only looks at them.
#![allow(unsafe_code)]

mod program;

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ptr;

pub use program::{Context, Program};
use urox_abi::*;

use crate::{dispatch, library};

pub type Result<T> = std::result::Result<T, ur_result_t>;

pub(crate) fn succeeded(result: ur_result_t) -> Result<()> {
    if result == UR_RESULT_SUCCESS { Ok(()) } else { Err(result) }
}

/// Whether one of Urox's adapters made the handle.
///
/// # Safety
/// The handle is null or live.
pub(crate) unsafe fn is_urox<H>(handle: *mut H) -> bool {
    // SAFETY: the caller's promise.
    unsafe { dispatch::table_of(handle) }.is_ok_and(|table| library::extensions_of(table).is_some())
}

/// A query's answer.
///
/// # Safety
/// Every bit pattern is a valid value.
pub unsafe trait Plain: Copy + Default {}

macro_rules! plain {
    ($($type:ty),*) => {
        // SAFETY: these are integers or transparent wrappers of one.
        $(unsafe impl Plain for $type {})*
    };
}
plain!(u8, u32, u64, usize, ur_backend_t, ur_device_type_t, ur_device_fp_capability_flags_t);

/// One of the `ur*GetInfo` functions, with its handle and query filled in.
trait Query: Fn(usize, *mut c_void, *mut usize) -> ur_result_t {
    fn list<T: Plain>(&self) -> Result<Vec<T>> {
        let mut size = 0;
        succeeded(self(0, ptr::null_mut(), &mut size))?;
        let mut items = vec![T::default(); size / size_of::<T>()];
        if !items.is_empty() {
            succeeded(self(size_of_val(&*items), items.as_mut_ptr().cast(), ptr::null_mut()))?;
        }
        Ok(items)
    }

    fn value<T: Plain>(&self) -> Result<T> {
        let mut value = T::default();
        succeeded(self(size_of::<T>(), (&raw mut value).cast(), ptr::null_mut())).map(|()| value)
    }

    fn text(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.list()?).trim_end_matches('\0').trim().to_owned())
    }
}

impl<F: Fn(usize, *mut c_void, *mut usize) -> ur_result_t> Query for F {}

/// Calls a function that returns handles twice: for their number, then for them.
fn handles<H>(get: impl Fn(u32, *mut *mut H, *mut u32) -> ur_result_t) -> Result<Vec<*mut H>> {
    let mut count = 0;
    succeeded(get(0, ptr::null_mut(), &mut count))?;
    let mut handles = vec![ptr::null_mut(); count as usize];
    if count > 0 {
        succeeded(get(count, handles.as_mut_ptr(), ptr::null_mut()))?;
    }
    handles.retain(|handle| !handle.is_null());
    Ok(handles)
}

/// One reference to an adapter. Its platforms and devices must not be used after the last one goes.
#[derive(PartialEq, Eq)]
pub struct Adapter(ur_adapter_handle_t);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Platform(ur_platform_handle_t);

/// One reference to a device.
#[derive(PartialEq, Eq)]
pub struct Device(ur_device_handle_t);

// SAFETY: the API lets any thread query, retain and release these objects.
unsafe impl Send for Adapter {}
// SAFETY: as above.
unsafe impl Sync for Adapter {}
// SAFETY: as above.
unsafe impl Send for Platform {}
// SAFETY: as above.
unsafe impl Send for Device {}

impl Adapter {
    /// # Safety
    /// The handle is live, and the caller gives up one reference to it.
    pub(crate) unsafe fn from_handle(handle: ur_adapter_handle_t) -> Self {
        Self(handle)
    }

    pub(crate) fn address(&self) -> usize {
        self.0.addr()
    }

    /// The handle, with a new reference for the receiver.
    pub(crate) fn hand_out(&self) -> ur_adapter_handle_t {
        // SAFETY: the handle is live.
        unsafe { dispatch::urAdapterRetain(self.0) };
        self.0
    }

    fn query(&self, name: ur_adapter_info_t) -> impl Query {
        // SAFETY: the handle is live, and `Query` passes buffers of the sizes that it states.
        move |capacity, value, size| unsafe { dispatch::urAdapterGetInfo(self.0, name, capacity, value, size) }
    }

    pub fn backend(&self) -> ur_backend_t {
        self.query(UR_ADAPTER_INFO_BACKEND).value().unwrap_or(UR_BACKEND_UNKNOWN)
    }

    pub fn is_urox(&self) -> bool {
        // SAFETY: the handle is live.
        unsafe { is_urox(self.0) }
    }

    /// Why the adapter lacks a device, if it does and can say.
    pub fn diagnosis(&self) -> Option<String> {
        let text = self.is_urox().then(|| self.query(UROX_ADAPTER_INFO_DIAGNOSIS).text().ok()).flatten();
        text.filter(|text| !text.is_empty())
    }

    pub fn platforms(&self) -> Result<Vec<Platform>> {
        // SAFETY: the handle is live, and `handles` passes an array of the length that it states.
        let found = handles(|capacity, list, count| unsafe { dispatch::urPlatformGet(self.0, capacity, list, count) });
        Ok(found?.into_iter().map(Platform).collect())
    }
}

impl Drop for Adapter {
    fn drop(&mut self) {
        // SAFETY: this object holds a reference.
        unsafe { dispatch::urAdapterRelease(self.0) };
    }
}

impl Platform {
    /// # Safety
    /// The handle is null or live.
    pub(crate) unsafe fn from_handle(handle: ur_platform_handle_t) -> Result<Self> {
        if handle.is_null() { Err(UR_RESULT_ERROR_INVALID_NULL_HANDLE) } else { Ok(Self(handle)) }
    }

    fn query(self, name: ur_platform_info_t) -> impl Query {
        // SAFETY: the handle is live, and `Query` passes buffers of the sizes that it states.
        move |capacity, value, size| unsafe { dispatch::urPlatformGetInfo(self.0, name, capacity, value, size) }
    }

    pub fn name(self) -> String {
        self.query(UR_PLATFORM_INFO_NAME).text().unwrap_or_default()
    }

    pub fn backend(self) -> ur_backend_t {
        self.query(UR_PLATFORM_INFO_BACKEND).value().unwrap_or(UR_BACKEND_UNKNOWN)
    }

    pub fn devices(self) -> Result<Vec<Device>> {
        // SAFETY: the handle is live, and `handles` passes an array of the length that it states.
        let get =
            |capacity, list, count| unsafe { dispatch::urDeviceGet(self.0, UR_DEVICE_TYPE_ALL, capacity, list, count) };
        Ok(handles(get)?.into_iter().map(Device).collect())
    }
}

impl Device {
    /// # Safety
    /// The handle is null, or live for as long as the result is used.
    pub(crate) unsafe fn borrow(handle: ur_device_handle_t) -> Result<ManuallyDrop<Self>> {
        if handle.is_null() { Err(UR_RESULT_ERROR_INVALID_NULL_HANDLE) } else { Ok(ManuallyDrop::new(Self(handle))) }
    }

    /// The handle, with a new reference for the receiver.
    pub(crate) fn hand_out(&self) -> ur_device_handle_t {
        // SAFETY: the handle is live.
        unsafe { dispatch::urDeviceRetain(self.0) };
        self.0
    }

    pub(crate) fn address(&self) -> usize {
        self.0.addr()
    }

    fn query(&self, name: ur_device_info_t) -> impl Query {
        // SAFETY: the handle is live, and `Query` passes buffers of the sizes that it states.
        move |capacity, value, size| unsafe { dispatch::urDeviceGetInfo(self.0, name, capacity, value, size) }
    }

    pub fn info<T: Plain>(&self, name: ur_device_info_t) -> Result<T> {
        self.query(name).value()
    }

    pub fn list<T: Plain>(&self, name: ur_device_info_t) -> Result<Vec<T>> {
        self.query(name).list()
    }

    pub fn text(&self, name: ur_device_info_t) -> Result<String> {
        self.query(name).text()
    }

    pub fn name(&self) -> String {
        self.text(UR_DEVICE_INFO_NAME).unwrap_or_default()
    }

    pub fn is_urox(&self) -> bool {
        // SAFETY: the handle is live.
        unsafe { is_urox(self.0) }
    }

    pub fn backend(&self) -> ur_backend_t {
        let platform = self.info(UR_DEVICE_INFO_PLATFORM).map(ptr::with_exposed_provenance_mut);
        platform.map_or(UR_BACKEND_UNKNOWN, |platform| Platform(platform).backend())
    }

    /// The next level of sub-devices; none if the device cannot be split that way.
    pub fn parts(&self) -> Vec<Device> {
        let property = ur_device_partition_property_t {
            r#type: UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN,
            value: ur_device_partition_value_t { affinity_domain: UR_DEVICE_AFFINITY_DOMAIN_FLAG_NEXT_PARTITIONABLE },
        };
        let how = ur_device_partition_properties_t {
            stype: UR_STRUCTURE_TYPE_DEVICE_PARTITION_PROPERTIES,
            pNext: ptr::null_mut(),
            pProperties: &property,
            PropCount: 1,
        };
        // SAFETY: the handle is live, and `handles` passes an array of the length that it states.
        let get = |capacity, list, count| unsafe { dispatch::urDevicePartition(self.0, &how, capacity, list, count) };
        handles(get).unwrap_or_default().into_iter().map(Device).collect()
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        // SAFETY: this object holds a reference.
        unsafe { dispatch::urDeviceRelease(self.0) };
    }
}
