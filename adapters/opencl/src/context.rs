//! Contexts and their USM.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use opencl_sys::*;
use parking_lot::Mutex;
use urox_core::abi::*;
use urox_core::backend::{self, ForeignMemory, MemoryKind};
use urox_core::{Error, Pointer, Result};

use crate::device::Device;
use crate::driver::{Addressing, ClContext, ClEvent, Extensions};
use crate::event::Event;
use crate::{OpenCl, interop, platform};

#[derive(Clone)]
pub struct Context(Arc<State>);

pub struct State {
    /// Stands for every command that the host has carried out itself.
    completed: OnceLock<Event>,
    pub handle: ClContext,
    pub devices: Vec<Device>,
    pub addressing: Addressing,
    /// Present where a kernel can follow a pointer only into SVM that it has been told about.
    pub svm: Option<Mutex<SvmList>>,
}

#[derive(Default)]
pub struct SvmList {
    pub addresses: BTreeSet<usize>,
    pub changes: u64,
}

impl std::ops::Deref for Context {
    type Target = State;

    fn deref(&self) -> &State {
        &self.0
    }
}

impl Context {
    fn wrap(handle: ClContext, devices: Vec<Device>) -> Self {
        let svm = |device: &Device| device.handle.info(CL_DEVICE_SVM_CAPABILITIES).value().unwrap_or(0);
        let common = devices.iter().map(svm).fold(!0, |all, one: cl_device_svm_capabilities| all & one);
        let has_usm = devices.iter().all(|device| matches!(device.addressing, Addressing::Usm(_)));
        let addressing = if has_usm { devices[0].addressing } else { Addressing::Svm(common) };
        let svm = (!has_usm && common & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM == 0).then(Mutex::default);
        Self(Arc::new(State { completed: OnceLock::new(), handle, devices, addressing, svm }))
    }

    pub fn functions(&self) -> &'static Extensions {
        self.devices[0].functions
    }

    pub fn completed_event(&self) -> Result<Event> {
        if let Some(event) = self.completed.get() {
            return Ok(event.clone());
        }
        let event = Event::complete(ClEvent::completed(&self.handle)?);
        Ok(self.completed.get_or_init(|| event).clone())
    }

    fn change_svm(&self, change: impl FnOnce(&mut BTreeSet<usize>) -> bool) {
        if let Some(mut list) = self.svm.as_ref().map(Mutex::lock) {
            list.changes += u64::from(change(&mut list.addresses));
        }
    }
}

impl backend::Context<OpenCl> for Context {
    fn new(devices: &[&Device]) -> Result<Self> {
        let handle = ClContext::create(&devices.iter().map(|device| &device.handle).collect::<Vec<_>>())?;
        Ok(Self::wrap(handle, devices.iter().copied().cloned().collect()))
    }

    fn adopt(native: usize, _: &[&Device], owned: bool) -> Result<(Self, Vec<usize>)> {
        let natives: Vec<usize> = ClContext::adopt(native, false)?.info(CL_CONTEXT_DEVICES).list()?;
        let devices: Vec<_> = natives.iter().map(|&native| platform::borrowed_device(native)).collect::<Result<_>>()?;
        if devices.is_empty() {
            return Err(Error::new(UR_RESULT_ERROR_INVALID_CONTEXT, "the native context has no device"));
        }
        Ok((Self::wrap(ClContext::adopt(interop::shared(native), owned)?, devices), natives))
    }

    fn native(&self) -> Result<usize> {
        Ok(interop::shared(self.handle.native()))
    }

    fn allocate(&self, kind: MemoryKind, device: Option<&Device>, size: usize) -> Result<Pointer> {
        let pointer = self.addressing.allocate(&self.handle, kind, device.map(|device| &device.handle), size)?;
        self.change_svm(|addresses| addresses.insert(pointer.address()));
        Ok(pointer)
    }

    fn free(&self, _: MemoryKind, _: Option<&Device>, pointer: Pointer) -> Result<()> {
        self.change_svm(|addresses| addresses.remove(&pointer.address()));
        interop::note_release();
        self.addressing.free(&self.handle, pointer)
    }

    fn identify(&self, pointer: Pointer) -> Option<ForeignMemory> {
        self.addressing.identify(&self.handle, pointer)
    }

    fn copies_2d(&self) -> bool {
        false
    }
}
