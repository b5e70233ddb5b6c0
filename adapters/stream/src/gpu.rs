//! One GPU: its facts, its driver context, and what all of its queues share.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use urox_core::abi::*;
use urox_core::backend::Description;
use urox_core::geometry::Limits;
use urox_core::{Result, process, settings};

use crate::channel::Channel;
use crate::clock::Clock;
use crate::driver::{Api, Attribute, Driver, Handle};
use crate::memory::builtin::Builtins;
use crate::memory::mailbox::Mailboxes;
use crate::memory::staging::Staging;

pub struct Gpu<D: Driver> {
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
    pub(crate) shortest_chain: usize,
    /// How many such graphs its queues keep.
    pub(crate) chains: AtomicUsize,
    pub(crate) has_had_a_queue: AtomicBool,
    context: OnceLock<Handle>,
    /// How many UR contexts include it.
    users: Mutex<usize>,
    pub(crate) idle_channels: Mutex<Vec<Arc<Channel<D>>>>,
    pub(crate) builtins: Builtins<D>,
    pub(crate) clock: Clock<D>,
    pub(crate) mailboxes: Mailboxes,
    pub(crate) staging: Staging<D>,
    /// For errors that surface long after a launch.
    pub(crate) function_names: Mutex<HashMap<Handle, String>>,
    /// Graphs made before the last unload may name functions that are gone.
    pub(crate) unloads: AtomicU64,
}

impl<D: Driver> Gpu<D> {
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
            shortest_chain: D::shortest_chain(api, device).filter(|_| may_defer).unwrap_or(usize::MAX),
            chains: AtomicUsize::new(0),
            has_had_a_queue: AtomicBool::new(false),
            context: OnceLock::new(),
            users: Mutex::new(0),
            idle_channels: Mutex::default(),
            builtins: Builtins::default(),
            clock: Clock::default(),
            mailboxes: Mailboxes::default(),
            staging: Staging::default(),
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

    /// Readies this thread for driver calls on the GPU. The first call creates the driver's context.
    #[inline]
    pub fn bind(&self) -> Result<&'static Api<D>> {
        // The boundary lets device queries through in a forked child.
        if process::has_lost_driver() {
            return Err(process::lost_driver());
        }
        self.api.driver.bind(self.device, self.context()?)?;
        Ok(self.api)
    }

    #[inline]
    pub(crate) fn context(&self) -> Result<Handle> {
        match self.context.get() {
            Some(&context) => Ok(context),
            None => self.api.driver.open(self.device).map(|context| *self.context.get_or_init(|| context)),
        }
    }

    pub(crate) fn is_open(&self) -> bool {
        self.context.get().is_some()
    }

    pub(crate) fn add_user(&self) {
        *self.users.lock() += 1;
    }

    /// The last user takes the pools with it.
    pub(crate) fn remove_user(&self) {
        let mut users = self.users.lock();
        *users -= 1;
        if *users == 0 && self.is_open() && self.bind().is_ok() {
            self.idle_channels.lock().clear();
            self.builtins.unload();
            self.clock.stop(self.api);
            self.mailboxes.clear(self.api);
            self.staging.clear();
        }
    }

    pub(crate) fn function_name(&self, function: Handle) -> String {
        self.function_names.lock().get(&function).cloned().unwrap_or_else(|| "(since released)".to_owned())
    }

    pub(crate) fn unloads(&self) -> u64 {
        self.unloads.load(Relaxed)
    }
}
