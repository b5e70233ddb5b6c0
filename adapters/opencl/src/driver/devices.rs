//! Platforms, devices, and the making of contexts and queues.

use std::ptr::{null, null_mut};

use opencl_sys::*;
use opencl3::command_queue::{create_command_queue, create_command_queue_with_properties};
use opencl3::context::context;
use opencl3::device;
use opencl3::platform::platform;
use urox_core::Result;

use super::{ClContext, ClDevice, ClPlatform, ClQueue, failure};

pub(super) fn raw_devices(devices: &[&ClDevice]) -> Vec<cl_device_id> {
    devices.iter().map(|device| device.raw()).collect()
}

pub fn platforms() -> Result<Vec<ClPlatform>> {
    Ok(wrapped!(clGetPlatformIDs, platform::get_platform_ids())?.into_iter().map(ClPlatform::new).collect())
}

impl ClPlatform {
    pub fn devices(&self) -> Result<Vec<ClDevice>> {
        let found = wrapped!(clGetDeviceIDs, device::get_device_ids(self.raw(), CL_DEVICE_TYPE_ALL))?;
        if found.is_empty() {
            return Err(failure("clGetDeviceIDs", CL_DEVICE_NOT_FOUND));
        }
        found.into_iter().map(|raw| ClDevice::adopt(raw.expose_provenance(), false)).collect()
    }
}

impl ClDevice {
    pub fn retain(&self) -> Result<Self> {
        wrapped!(clRetainDevice, device::retain_device(self.raw())).map(|()| Self::new(self.raw()))
    }

    /// `how` lacks its closing zero.
    pub fn partition(&self, how: &[cl_device_partition_property]) -> Result<Vec<Self>> {
        let (how, mut count) = ([how, &[0]].concat(), 0);
        call!(clCreateSubDevices(self.raw(), how.as_ptr(), 0, null_mut(), &raw mut count))?;
        let mut parts = vec![null_mut(); count as usize];
        if count > 0 {
            call!(clCreateSubDevices(self.raw(), how.as_ptr(), count, parts.as_mut_ptr(), null_mut()))?;
        }
        Ok(parts.into_iter().map(Self::new).collect())
    }

    pub fn device_and_host_time(&self) -> Result<(u64, u64)> {
        wrapped!(clGetDeviceAndHostTimer, device::get_device_and_host_timer(self.raw())).map(Into::into)
    }
}

impl ClContext {
    pub fn create(devices: &[&ClDevice]) -> Result<Self> {
        made!(clCreateContext, context::create_context(&raw_devices(devices), null(), None, null_mut()))
    }

    /// Uses the call that drivers of every version have.
    pub fn create_queue(&self, device: &ClDevice, properties: cl_command_queue_properties) -> Result<ClQueue> {
        let (context, device) = (self.raw(), device.raw());
        if properties & CL_QUEUE_ON_DEVICE == 0 {
            return made!(clCreateCommandQueue, create_command_queue(context, device, properties));
        }
        let list = [CL_QUEUE_PROPERTIES.into(), properties, 0];
        made!(clCreateCommandQueueWithProperties, create_command_queue_with_properties(context, device, list.as_ptr()))
    }
}
