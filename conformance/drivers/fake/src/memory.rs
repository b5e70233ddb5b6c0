//! The unified address space: what is allocated where, and who may reach it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use parking_lot::RwLock;

use crate::context::Context;
use crate::driver::{self, Device};
use crate::error::{Code, Result};
use crate::mapping::{self, READ, READ_WRITE};
use crate::pool::Pool;
use crate::region::{Kind, Region, Span};

static REGIONS: RwLock<BTreeMap<u64, Arc<Region>>> = RwLock::new(BTreeMap::new());

/// Linux maps nothing here, so the host crashes if it touches device memory, as it would with a real GPU.
pub const DEVICE_ADDRESSES: Range<u64> = 0x1000 << 32..0x5000 << 32;
const ALIGNMENT: u64 = 512;

/// Addresses are not reused and have gaps between them, so that stale and overrunning pointers fault.
pub fn fresh_addresses(size: u64, alignment: u64) -> Result<u64> {
    static NEXT: AtomicU64 = AtomicU64::new(DEVICE_ADDRESSES.start);
    let address = NEXT.fetch_add((size + alignment).next_multiple_of(ALIGNMENT), SeqCst).next_multiple_of(alignment);
    Code::OUT_OF_MEMORY.unless(address + size < DEVICE_ADDRESSES.end, "addresses have run out").map(|()| address)
}

pub fn replace(region: Region) {
    REGIONS.write().insert(region.address, Arc::new(region));
}

pub fn allocate(device: &'static Device, kind: Kind, size: u64) -> Result<Arc<Region>> {
    add(device, kind, size, size, None)
}

/// `growth` is how much the pool has to take from the device for it.
pub fn allocate_in_pool(pool: &Arc<Pool>, size: u64, growth: u64) -> Result<Arc<Region>> {
    add(pool.device, Kind::Device, size, growth, Some(pool.clone()))
}

fn add(device: &'static Device, kind: Kind, size: u64, growth: u64, pool: Option<Arc<Pool>>) -> Result<Arc<Region>> {
    Code::INVALID_VALUE.unless(size > 0, "the size is zero")?;
    let mut regions = REGIONS.write();
    let on_device = matches!(kind, Kind::Device | Kind::Variable);
    let room = if on_device { device.model.memory - device.bytes_in_use.load(SeqCst) } else { 64 << 30 };
    Code::OUT_OF_MEMORY.unless(growth <= room, "there is not that much free memory")?;
    let address = on_device.then(|| fresh_addresses(size, ALIGNMENT)).transpose()?;
    let mut region = Region::map(kind, device, address, size)?;
    region.pool = pool;
    let region = Arc::new(region);
    device.bytes_in_use.fetch_add(if on_device { growth } else { 0 }, SeqCst);
    regions.insert(region.address, region.clone());
    Ok(region)
}

pub fn register(region: Region) -> Result {
    let mut regions = REGIONS.write();
    let before_end = regions.range(..region.address.saturating_add(region.size)).next_back();
    let overlaps = before_end.is_some_and(|(_, other)| other.address + other.size > region.address);
    Code::HOST_MEMORY_ALREADY_REGISTERED.unless(!overlaps, "the range overlaps memory that the driver knows")?;
    regions.insert(region.address, Arc::new(region));
    Ok(())
}

/// Frees the allocation that starts at `address`, once work that could be using it has ended.
pub fn free(address: u64, kinds: &[Kind], refusal: Code) -> Result {
    let region = find(address).filter(|region| region.address == address && kinds.contains(&region.kind));
    let region = region.ok_or_else(|| refusal.because(format!("no allocation of that kind starts at {address:#x}")))?;
    let users =
        driver::all_devices().iter().filter(|user| !region.is_on_device() || user.ordinal == region.device.ordinal);
    for context in users.filter_map(|device| Context::find(Context::handle_of(device)).ok()) {
        let _ = context.synchronize();
    }
    forget(&region);
    region.pool.as_ref().inspect(|pool| pool.note_free(&region, None));
    Context::current().map(drop)
}

pub fn forget(region: &Region) {
    let holds_bytes = matches!(region.kind, Kind::Device | Kind::Variable) && region.pool.is_none();
    if REGIONS.write().remove(&region.address).is_some() && holds_bytes {
        region.device.bytes_in_use.fetch_sub(region.size, SeqCst);
    }
}

pub fn free_all(device: &Device) {
    regions().iter().filter(|region| region.device.ordinal == device.ordinal).for_each(|region| forget(region));
}

pub fn regions() -> Vec<Arc<Region>> {
    REGIONS.read().values().cloned().collect()
}

pub fn find(address: u64) -> Option<Arc<Region>> {
    REGIONS.read().range(..=address).next_back().map(|(_, region)| region.clone()).filter(|it| it.holds(address, 1))
}

/// The region that holds the whole range, or `None` for ordinary host memory.
pub fn find_range(address: u64, size: u64) -> Result<Option<Arc<Region>>> {
    let region = find(address)
        .and_then(|first| if first.mapping.is_some() { mapping::joined(&first, address, size) } else { Some(first) });
    let is_valid = match &region {
        Some(region) => region.holds(address, size),
        None => address != 0 && !DEVICE_ADDRESSES.contains(&address) && address.checked_add(size).is_some(),
    };
    if is_valid { Ok(region) } else { Err(Code::INVALID_VALUE.because(unallocated(address, size))) }
}

fn unallocated(address: u64, size: u64) -> String {
    format!("the {size} bytes at {address:#x} are not inside one live allocation")
}

/// Global memory as one running kernel sees it.
pub struct KernelView<'a> {
    context: &'a Context,
    reached: Vec<Arc<Region>>,
}

impl<'a> KernelView<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self { context, reached: Vec::new() }
    }

    pub fn context(&self) -> &Context {
        self.context
    }

    #[inline]
    fn span(&mut self, address: u64, size: u64, needed: u32) -> Result<Span> {
        match self.reached.iter().find(|region| region.holds(address, size)) {
            Some(region) => Ok(region.span(address, size)),
            None => self.reach(address, size, needed),
        }
    }

    #[cold]
    fn reach(&mut self, address: u64, size: u64, needed: u32) -> Result<Span> {
        let region = find(address).filter(|region| region.holds(address, size));
        let region = region.ok_or_else(|| Code::ILLEGAL_ADDRESS.because(unallocated(address, size)))?;
        let owner = region.device.ordinal;
        let granted = region.mapping.as_ref().map(|it| it.access.get(&self.context.device.ordinal).map_or(0, |it| *it));
        Code::ILLEGAL_ADDRESS
            .unless(granted.is_none_or(|it| it >= needed), "the mapping does not allow that access")?;
        let is_peer = || match &region.pool {
            Some(pool) => pool.books.lock().peers.contains(&self.context.device.ordinal),
            None => self.context.peers.lock().contains(&owner),
        };
        let is_mapped = granted.is_some() || owner == self.context.device.ordinal || is_peer();
        Code::ILLEGAL_ADDRESS
            .unless(is_mapped || !region.is_on_device(), "the memory is on a device that is no peer")?;
        let span = region.span(address, size);
        if granted != Some(READ) {
            self.reached.truncate(15);
            self.reached.insert(0, region);
        }
        Ok(span)
    }

    #[inline]
    pub fn load(&mut self, address: u64, size: u64) -> Result<u64> {
        self.span(address, size, READ).map(Span::load)
    }

    #[inline]
    pub fn store(&mut self, address: u64, size: u64, value: u64) -> Result {
        self.span(address, size, READ_WRITE).map(|span| span.store(value))
    }

    pub fn replace(&mut self, address: u64, size: u64, old: u64, new: u64) -> Result<bool> {
        self.span(address, size, READ_WRITE).map(|span| span.replace(old, new))
    }
}
