//! Contexts: a set of GPUs, each used through its primary driver context.

use std::sync::atomic::Ordering::Relaxed;

use urox_core::abi::*;
use urox_core::backend::{self, ForeignMemory, MemoryKind, Sharing, VirtualMemory};
use urox_core::{Pointer, Result, ensure};

use super::state::GpuState;
use crate::{Device, Driver, Gpu, StandIn, Streams, Translator};

pub struct Context<D: Driver> {
    pub(crate) gpus: Vec<&'static Gpu<D>>,
    states: Vec<&'static GpuState<D>>,
    /// On the platform that runs SPIR-V, with the context's native handle there.
    pub(crate) translated: Option<(&'static dyn Translator<D>, Box<dyn StandIn>)>,
}

impl<D: Driver> Context<D> {
    /// For calls that any GPU can serve. One that is in use is preferred, so that no other gets a driver context.
    pub(crate) fn any_state(&self) -> &'static GpuState<D> {
        let with_queue = || self.states.iter().find(|state| state.has_had_a_queue.load(Relaxed));
        self.states.iter().find(|state| state.gpu.is_open()).or_else(with_queue).unwrap_or(&self.states[0])
    }

    pub(crate) fn any_gpu(&self) -> &'static Gpu<D> {
        self.any_state().gpu
    }

    fn gpu_of(&self, device: Option<&Device<D>>) -> &'static Gpu<D> {
        device.map_or_else(|| self.any_gpu(), |device| device.gpu)
    }
}

impl<D: Driver> backend::Context<Streams<D>> for Context<D> {
    fn new(devices: &[&Device<D>]) -> Result<Self> {
        let translator = devices.first().and_then(|device| device.translator);
        let handles = || devices.iter().filter_map(|device| device.stand_in).collect();
        Ok(Self {
            gpus: devices.iter().map(|device| device.gpu).collect(),
            states: devices.iter().map(|device| device.state).inspect(|state| state.add_user()).collect(),
            translated: translator.map(|translator| (translator, translator.context_stand_in(handles()))),
        })
    }

    fn adopt(native: usize, devices: &[&Device<D>], owned: bool) -> Result<(Self, Vec<usize>)> {
        if let Some(translator) = devices.first().and_then(|device| device.translator) {
            let mut context = Self::new(devices)?;
            context.translated = Some((translator, translator.adopt_context(native, owned)?));
            return Ok((context, devices.iter().filter_map(|device| device.stand_in).collect()));
        }
        let is_primary = |device: &&Device<D>| device.gpu.context().is_ok_and(|context| context.0 == native);
        ensure!(
            devices.iter().any(is_primary),
            UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
            "only a device's primary context can be wrapped, and that device must be named"
        );
        Ok((Self::new(devices)?, devices.iter().map(|device| device.gpu.device as usize).collect()))
    }

    fn native(&self) -> Result<usize> {
        self.translated.as_ref().map_or_else(|| Ok(self.gpus[0].context()?.0), |(_, it)| Ok(it.handle()))
    }

    fn allocate(&self, kind: MemoryKind, device: Option<&Device<D>>, size: usize) -> Result<Pointer> {
        let state = device.map_or_else(|| self.any_state(), |device| device.state);
        state.prepare_if_untouched();
        state.gpu.bind()?.allocate(kind, size).map_err(|error| match (kind, error.code()) {
            (MemoryKind::Host, UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY) => {
                error.with_code(UR_RESULT_ERROR_OUT_OF_HOST_MEMORY)
            }
            _ => error,
        })
    }

    fn free(&self, kind: MemoryKind, device: Option<&Device<D>>, pointer: Pointer) -> Result<()> {
        self.gpu_of(device).bind()?.free(kind, pointer)
    }

    fn free_without_waiting(&self, kind: MemoryKind, device: Option<&Device<D>>, pointer: Pointer) -> Result<bool> {
        let gpu = self.gpu_of(device);
        let stream =
            (gpu.api.pool_calls.is_some() && kind == MemoryKind::Device).then(|| gpu.side_stream().ok()).flatten();
        let (Some(stream), Ok(api)) = (stream, gpu.bind()) else { return Ok(false) };
        // Not every GPU has it, and a refusal frees nothing.
        if api.free_in_stream(pointer, stream).is_err() {
            return Ok(false);
        }
        api.finish_stream(stream).map(|()| true)
    }

    fn identify(&self, pointer: Pointer) -> Option<ForeignMemory> {
        self.any_gpu().api.driver.identify(pointer)
    }

    fn copies_2d(&self) -> bool {
        true
    }

    fn virtual_memory(&self) -> Option<&dyn VirtualMemory<Streams<D>>> {
        Some(self)
    }

    fn sharing(&self) -> Option<&dyn Sharing<Streams<D>>> {
        Some(self)
    }
}

impl<D: Driver> Drop for Context<D> {
    fn drop(&mut self) {
        self.states.iter().for_each(|state| state.remove_user());
    }
}
