//! A second copy of a cubin's kernel, made from the image's PTX, that can start before the kernel ahead of it has ended.

use std::ffi::CString;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use urox_core::{Result, background, image};

use super::idle_loads::{self, Load};
use super::origin::Origin;
use super::{Code, Module};
use crate::driver::followers::{Follower, Source};
use crate::driver::{Gpu, Handle, Vendor, function_attribute};

/// A copy saves each launch a fifth of a microsecond, so this many would have repaid its loading several times over.
const LAUNCHES_BEFORE_COMPILING: usize = 4096;
/// A compute unit hands out a work-item's registers in this many at a time.
const REGISTER_STEP: usize = 8;
/// Fewer than this let no more work-items run at once.
const FREE_REGISTERS: usize = 32;

/// What a function takes of the GPU.
struct Footprint {
    max_items: usize,
    static_local: usize,
    private_bytes: usize,
    register_steps: usize,
}

impl Footprint {
    fn of<D: Vendor>(gpu: &Gpu<D>, function: Handle) -> Result<Self> {
        use function_attribute::*;
        let api = gpu.bind()?;
        let read = |attribute| api.function_attribute(function, attribute);
        Ok(Self {
            max_items: read(MAX_ITEMS)?,
            static_local: read(STATIC_LOCAL_BYTES)?,
            private_bytes: read(PRIVATE_BYTES)?,
            register_steps: read(REGISTERS)?.max(FREE_REGISTERS).div_ceil(REGISTER_STEP),
        })
    }

    /// Whether it takes every launch that the other does, with as many work-groups at once.
    fn fits_in(&self, other: &Self) -> bool {
        self.max_items >= other.max_items
            && self.static_local == other.static_local
            && self.private_bytes <= other.private_bytes
            && self.register_steps <= other.register_steps
    }
}

pub(super) struct Twin<D: Vendor> {
    this: Weak<Self>,
    gpu: &'static Gpu<D>,
    origin: Arc<Origin>,
    symbol: CString,
    original: Footprint,
    missed: AtomicUsize,
    compiled: Mutex<Option<Vec<u8>>>,
    /// `None` if there can be no copy.
    loaded: OnceLock<Option<(Follower, Module<D>)>>,
}

impl<D: Vendor> Twin<D> {
    pub fn of(gpu: &'static Gpu<D>, origin: &Arc<Origin>, symbol: CString, function: Handle) -> Option<Arc<Self>> {
        gpu.overlaps_kernels.then(background::prepare_for_exit)?;
        let (origin, original) = (origin.clone(), Footprint::of(gpu, function).ok()?);
        let (missed, compiled, loaded) = Default::default();
        Some(Arc::new_cyclic(|this| Self {
            this: this.clone(),
            gpu,
            origin,
            symbol,
            original,
            missed,
            compiled,
            loaded,
        }))
    }

    fn compile(&self) -> Option<Vec<u8>> {
        let device = self.gpu.description.image_device();
        let portable = image::choose(self.origin.image(), &device).ok()?.fallback(&device)?;
        D::compile_follower(self.gpu, &portable, &self.symbol, &self.origin.options)
    }

    fn load_binary(&self, binary: &[u8]) -> Option<(Follower, Module<D>)> {
        let module = Module::from_binary(self.gpu, binary).ok()?;
        let function = module.entry(&self.symbol, Default::default()).ok()??.function;
        let footprint = Footprint::of(self.gpu, function).ok().filter(|it| it.fits_in(&self.original))?;
        let most_local = self.gpu.local_memory.saturating_sub(footprint.static_local);
        D::allow_local_memory(self.gpu.bind().ok()?, function, most_local).ok()?;
        Some((self.gpu.followers.of([function])[0], module))
    }

    fn settle(&self, outcome: Option<(Follower, Module<D>)>) {
        tracing::debug!(kernel = ?self.symbol, is_made = outcome.is_some(), "a copy that can start early");
        _ = self.loaded.set(outcome);
    }
}

impl<D: Vendor> Source for Twin<D> {
    fn follower(&self) -> Follower {
        self.loaded.get().map_or(Follower::Later, |it| it.as_ref().map_or(Follower::Never, |it| it.0))
    }

    fn note_missed(&self, launches: usize) {
        let before = self.missed.fetch_add(launches, Relaxed);
        if before < LAUNCHES_BEFORE_COMPILING && before + launches >= LAUNCHES_BEFORE_COMPILING {
            let this = self.this.clone();
            background::AT_LEISURE.run(move || {
                let Some(twin) = this.upgrade() else { return };
                let Some(binary) = twin.compile() else { return twin.settle(None) };
                *twin.compiled.lock() = Some(binary);
                idle_loads::add(this);
            });
        }
    }
}

impl<D: Vendor> Load for Twin<D> {
    fn load(&self) -> bool {
        let load = || self.compiled.lock().take().inspect(|binary| self.settle(self.load_binary(binary)));
        self.gpu.when_idle(Duration::ZERO, load).is_none()
    }
}
