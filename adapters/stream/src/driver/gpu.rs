//! One GPU: its facts and its driver context.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use parking_lot::Mutex;
use urox_core::abi::*;
use urox_core::backend::Description;
use urox_core::geometry::Limits;
use urox_core::{Result, process, settings};

use super::activity::Activity;
use super::followers::Followers;
use super::words::HostWords;
use super::{Api, Attribute, Handle, Vendor};

/// Proof that a GPU has been made current on this thread, which it cannot leave. It gives the calls that need that.
///
/// Binding another GPU outdates it, so it is not kept beyond the call that made it.
pub struct Bound<D: 'static>(&'static Api<D>, PhantomData<*const ()>);

impl<D> Clone for Bound<D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<D> Copy for Bound<D> {}

impl<D> std::ops::Deref for Bound<D> {
    type Target = Api<D>;

    fn deref(&self) -> &Api<D> {
        self.0
    }
}

/// It lasts as long as the process.
pub struct Gpu<D: 'static> {
    pub api: &'static Api<D>,
    /// The driver's own handle for it.
    pub device: i32,
    pub description: Description,
    pub(crate) limits: Limits,
    pub(crate) local_memory: usize,
    pub(crate) local_memory_without_asking: usize,
    /// Whether kernels can use ordinary host memory.
    pub(crate) reads_pageable: bool,
    pub(crate) migrates_on_request: bool,
    pub(crate) may_defer: bool,
    /// Fewer launches than this are never replayed as a graph.
    pub(crate) shortest_graph: usize,
    /// How many graphs its streams' caches hold.
    pub(crate) cached_graphs: AtomicUsize,
    pub overlaps_kernels: bool,
    pub(crate) followers: Followers,
    /// Whether a wait may watch one of `words` in place of asking the driver.
    pub(crate) has_signals: bool,
    pub(crate) words: HostWords<D>,
    context: OnceLock<Handle>,
    pub(crate) activity: Activity,
    side_stream: Mutex<Option<Handle>>,
    /// Whether a module that may call `printf` has been loaded.
    pub(crate) prints: AtomicBool,
    /// Whether the last large launch had its blocks start from the last.
    pub(crate) went_backwards: AtomicBool,
    /// For errors that surface long after a launch.
    pub(crate) function_names: Mutex<HashMap<Handle, String>>,
    /// Graphs made before the last unload may name functions that are gone.
    pub(crate) unloads: AtomicU64,
}

impl<D: Vendor> Gpu<D> {
    /// Reads the device's facts, which takes no driver context.
    pub(crate) fn new(api: &'static Api<D>, ordinal: i32) -> Result<Self> {
        use Attribute::*;
        let device = api.device(ordinal)?;
        let read = |attribute| api.attribute(device, attribute);
        let (name, target) = (api.device_name(device)?, D::target(api, device)?);
        let memory = api.total_memory(device)? as u64;
        let local_memory = read(LocalMemoryOnRequest)?.max(read(LocalMemory)?);
        // The drivers' own variables make a launch return only once it has run, which a deferred one would not.
        let blocks = [settings::CUDA_LAUNCH_BLOCKING, settings::HIP_LAUNCH_BLOCKING].map(|it| it.get());
        let may_defer = settings::BATCH.get() != Some(false) && !blocks.contains(&Some(true));
        Ok(Self {
            api,
            device,
            description: Description {
                // ROCm has no name for a board that is missing from the system's list.
                name: if name.is_empty() { target.architecture() } else { name },
                kind: UR_DEVICE_TYPE_GPU,
                target,
                memory,
                max_allocation: memory,
            },
            limits: Limits {
                max_items: read(MaxItems)?,
                max_local: [read(MaxLocalX)?, read(MaxLocalY)?, read(MaxLocalZ)?],
                max_groups: [read(MaxGroupsX)?, read(MaxGroupsY)?, read(MaxGroupsZ)?],
                required_local: None,
                sub_group: read(SubGroupSize)?,
                compute_units: read(ComputeUnits)?,
            },
            local_memory: D::LOCAL_MEMORY_CAP.get().map_or(local_memory, |cap| local_memory.min(cap as usize)),
            local_memory_without_asking: read(LocalMemory)?,
            reads_pageable: read(PageableAccess)? != 0,
            migrates_on_request: read(ConcurrentManagedAccess)? != 0,
            may_defer,
            shortest_graph: D::shortest_graph(api, device).filter(|_| may_defer).unwrap_or(usize::MAX),
            cached_graphs: AtomicUsize::new(0),
            overlaps_kernels: may_defer && D::overlaps_kernels(api, device),
            followers: Followers::default(),
            // Without concurrent access, only the driver's own wait gives shared memory back to the host.
            has_signals: D::has_host_writes(api) && read(ConcurrentManagedAccess)? != 0,
            words: HostWords::default(),
            context: OnceLock::new(),
            activity: Activity::default(),
            side_stream: Mutex::default(),
            prints: AtomicBool::new(false),
            went_backwards: AtomicBool::new(false),
            function_names: Mutex::default(),
            unloads: AtomicU64::new(0),
        })
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// The most bytes of local memory that a work-group can have.
    pub fn local_memory(&self) -> usize {
        self.local_memory
    }

    pub fn attribute(&self, attribute: Attribute) -> Result<usize> {
        self.api.attribute(self.device, attribute)
    }

    /// Makes the GPU current on this thread. The first call creates the driver's context.
    #[inline]
    pub fn bind(&self) -> Result<Bound<D>> {
        // The boundary lets device queries through in a forked child.
        if process::has_lost_driver() {
            return Err(process::lost_driver());
        }
        self.api.driver.bind(self.device, self.context()?)?;
        Ok(Bound(self.api, PhantomData))
    }

    #[inline]
    pub(crate) fn context(&self) -> Result<Handle> {
        match self.context.get() {
            Some(&context) => Ok(context),
            None => self.api.driver.open(self.device).map(|context| *self.context.get_or_init(|| context)),
        }
    }

    /// Whether the program has had the driver make its context.
    pub fn is_open(&self) -> bool {
        self.context.get().is_some()
    }

    /// A stream for Urox's own errands, which never has a kernel on it.
    pub(crate) fn side_stream(&self) -> Result<Handle> {
        if let Some(stream) = *self.side_stream.lock() {
            return Ok(stream);
        }
        let api = self.bind()?;
        let made = api.create_stream(false, api.priorities()?.1)?;
        let kept = *self.side_stream.lock().get_or_insert(made);
        (kept != made).then(|| api.destroy_stream(made));
        Ok(kept)
    }

    pub(crate) fn destroy_side_stream(&self) {
        self.side_stream.lock().take().inspect(|&stream| self.api.destroy_stream(stream));
    }

    pub(crate) fn function_name(&self, function: Handle) -> String {
        self.function_names.lock().get(&function).cloned().unwrap_or_else(|| "(since released)".to_owned())
    }
}
