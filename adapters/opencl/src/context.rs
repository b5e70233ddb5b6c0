//! Contexts and their USM.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use opencl_sys::*;
use parking_lot::Mutex;
use urox_core::abi::*;
use urox_core::backend::{self, ALIGNMENT, ForeignMemory, MemoryKind};
use urox_core::{Error, Pointer, Result, ensure};

use crate::device::{Device, NVIDIA};
use crate::downloads::Downloads;
use crate::driver::{Addressing, ClContext, Extensions};
use crate::svm_users::SvmUsers;
use crate::{OpenCl, interop, platform};

#[derive(Clone)]
pub struct Context(Arc<State>);

pub struct State {
    pub serial: u64,
    pub handle: ClContext,
    pub devices: Vec<Device>,
    pub addressing: Addressing,
    pub svm: Mutex<SvmList>,
    pub svm_users: Option<SvmUsers>,
    pub downloads: Option<Downloads>,
}

#[derive(Default)]
pub struct SvmList {
    /// Each allocation's start and its bytes on a device, by the aligned address in it that core was given.
    pub starts: BTreeMap<Pointer, (Pointer, usize)>,
    bytes: usize,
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
        static MADE: AtomicU64 = AtomicU64::new(0);
        let svm = |device: &Device| device.handle.info(CL_DEVICE_SVM_CAPABILITIES).value().unwrap_or(0);
        let common = devices.iter().map(svm).fold(!0, |all, one: cl_device_svm_capabilities| all & one);
        let has_usm = devices.iter().all(|device| matches!(device.addressing, Addressing::Usm(_)));
        let addressing = if has_usm { devices[0].addressing } else { Addressing::Svm(common) };
        let is_nvidias = devices[0].vendor == NVIDIA;
        let (svm, downloads) = (Mutex::default(), is_nvidias.then(Downloads::default));
        let (serial, svm_users) = (MADE.fetch_add(1, Relaxed), is_nvidias.then(SvmUsers::default));
        Self(Arc::new(State { serial, handle, devices, addressing, svm, svm_users, downloads }))
    }

    pub fn functions(&self) -> &'static Extensions {
        self.devices[0].functions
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
        let allocate = |size| self.addressing.allocate(&self.handle, kind, device.map(|device| &device.handle), size);
        if let Addressing::Usm(_) = self.addressing {
            return allocate(size);
        }
        // A driver may hand out SVM without end, and fail only when it is first used.
        let (used, memory) = (self.svm.lock().bytes, self.devices.iter().map(|it| it.description.memory).sum::<u64>());
        ensure!(
            kind == MemoryKind::Host || (used + size) as u64 <= memory,
            UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
            "{used} of the device's {memory} bytes are in use"
        );
        let _changing = self.svm_users.as_ref().map(SvmUsers::hold_back);
        let mut start = allocate(size)?;
        if !start.address().is_multiple_of(ALIGNMENT) {
            self.addressing.free(&self.handle, start)?;
            start = allocate(size + ALIGNMENT)?;
        }
        let aligned = start.aligned_up(ALIGNMENT);
        let mut svm = self.svm.lock();
        let counted = if kind == MemoryKind::Host { 0 } else { size };
        svm.starts.insert(aligned, (start, counted));
        svm.bytes += counted;
        svm.changes += 1;
        Ok(aligned)
    }

    fn free(&self, _: MemoryKind, _: Option<&Device>, pointer: Pointer) -> Result<()> {
        let _changing = self.svm_users.as_ref().map(SvmUsers::drain);
        let start = {
            let mut svm = self.svm.lock();
            svm.changes += 1;
            let (start, counted) = svm.starts.remove(&pointer).unwrap_or((pointer, 0));
            svm.bytes -= counted;
            start
        };
        interop::note_release();
        self.addressing.free(&self.handle, start)
    }

    fn identify(&self, pointer: Pointer) -> Option<ForeignMemory> {
        self.addressing.identify(&self.handle, pointer)
    }

    fn copies_2d(&self) -> bool {
        false
    }
}
