//! One variant of a kernel on one GPU: what it may be launched with.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use urox_core::abi::*;
use urox_core::backend::Argument;
use urox_core::geometry::Limits;
use urox_core::metadata::KernelAttributes;
use urox_core::{Result, ensure};

use crate::driver::function_attribute::{MAX_ITEMS, STATIC_LOCAL_BYTES};
use crate::{Driver, Entry, Geometry, Gpu};

/// The widest type that is not over-aligned: sixteen doubles.
const NATURAL_ALIGNMENT: usize = 128;
/// Dynamic local memory follows a kernel's own at this alignment, even if the kernel asks for more.
const DYNAMIC_ALIGNMENT: usize = 16;
/// The sizes, in KiB, in which Intel's GPUs allocate local memory. Programs use what lies past their own, unawares.
const INTEL_LOCAL_SIZES: [usize; 11] = [1, 2, 4, 8, 16, 24, 32, 48, 64, 96, 128];
/// Past its allocation, an Intel GPU drops writes and reads zeros. Here the same accesses must not fault.
const LOCAL_GUARD_BYTES: usize = 512;

pub(super) struct Function {
    pub entry: Entry,
    pub geometry: Geometry,
    pub limits: Limits,
    pub static_local: usize,
    /// How much dynamic work-group memory the driver lets it have at present.
    allowed_local: AtomicUsize,
    /// Its first launch is never deferred, so that whatever only the driver can find is reported by that call.
    pub has_run: AtomicBool,
}

/// What a kernel with these attributes may be launched with, whatever its registers.
pub(super) fn limits<D: Driver>(gpu: &Gpu<D>, attributes: &KernelAttributes, geometry: Geometry) -> Limits {
    let device = if geometry == Geometry::Folded { Geometry::folded_limits(gpu.limits) } else { gpu.limits };
    let stated = attributes.max_local.unwrap_or(device.max_local);
    Limits {
        max_items: device.max_items.min(attributes.max_items.unwrap_or(usize::MAX)),
        max_local: [0, 1, 2].map(|axis| stated[axis].min(device.max_local[axis])),
        required_local: attributes.required_local,
        ..device
    }
}

impl Function {
    pub fn new<D: Driver>(
        gpu: &Gpu<D>,
        entry: Entry,
        attributes: &KernelAttributes,
        geometry: Geometry,
    ) -> Result<Self> {
        let api = gpu.bind()?;
        let read = |attribute| api.function_attribute(entry.function, attribute);
        let mut limits = limits(gpu, attributes, geometry);
        let static_local =
            read(STATIC_LOCAL_BYTES)?.next_multiple_of(if entry.translated.is_some() { DYNAMIC_ALIGNMENT } else { 1 });
        limits.max_items = limits.max_items.min(read(MAX_ITEMS)?);
        let allowed_local = AtomicUsize::new(gpu.local_memory_without_asking.saturating_sub(static_local));
        Ok(Self { entry, geometry, limits, static_local, allowed_local, has_run: AtomicBool::new(false) })
    }

    /// How much of dynamic local memory its own variables take, at the start.
    #[inline]
    pub fn reserved_local(&self) -> usize {
        self.entry.translated.map_or(0, |needs| needs.reserved_local as usize)
    }

    /// All the local memory that its own variables take.
    pub fn own_local(&self) -> usize {
        self.static_local + self.reserved_local()
    }

    /// Places a local argument after the `used` bytes before it, aligned for any type that its size could be made of.
    #[inline]
    pub fn place_local(&self, used: &mut usize, size: usize) -> usize {
        let (start, stated) =
            self.entry.translated.map_or((0, 1), |it| (self.static_local, it.local_alignment as usize));
        let alignment = size.min(stated.max(NATURAL_ALIGNMENT)).next_power_of_two();
        let offset = used.saturating_add(start).checked_next_multiple_of(alignment).map_or(usize::MAX, |at| at - start);
        *used = offset.saturating_add(size);
        offset
    }

    /// Gives the dynamic local memory of a launch that uses `dynamic` bytes of it.
    #[inline]
    pub fn make_room<D: Driver>(&self, gpu: &Gpu<D>, dynamic: usize) -> Result<usize> {
        let (mut wanted, limit) = (dynamic.saturating_add(self.static_local), gpu.local_memory);
        ensure!(
            wanted <= limit,
            UR_RESULT_ERROR_OUT_OF_RESOURCES,
            "it needs {wanted} bytes of local memory, and a work-group can have {limit}; use smaller local accessors"
        );
        if self.entry.translated.is_some_and(|needs| needs.uses_local_memory) {
            let allocated = INTEL_LOCAL_SIZES.into_iter().map(|kib| kib << 10).find(|&size| size >= wanted);
            wanted = allocated.unwrap_or(0).max(wanted + LOCAL_GUARD_BYTES).min(limit);
        }
        self.allow_local(gpu, wanted - self.static_local).map(|()| wanted - self.static_local)
    }

    /// Has the driver take launches with this much dynamic local memory.
    #[inline]
    pub fn allow_local<D: Driver>(&self, gpu: &Gpu<D>, dynamic: usize) -> Result<()> {
        if dynamic > self.allowed_local.load(Relaxed) {
            let most = gpu.local_memory - self.static_local;
            D::allow_local_memory(gpu.bind()?, self.entry.function, most)?;
            self.allowed_local.store(most, Relaxed);
        }
        Ok(())
    }

    /// The driver reads each argument by its own idea of the size, so a wrong one would be a wrong value.
    /// But oneMKL gives its OpenCL kernels' `int` arguments as 64 bits, and counts on the low half being taken.
    #[inline]
    pub fn check_arguments<D: Driver>(&self, arguments: &[Argument], is_adopted: bool) -> Result<()> {
        let code = UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
        let size_of = |argument: &Argument| if let Argument::Value(bytes) = argument { bytes.len() } else { 8 };
        let Some(sizes) = &self.entry.parameter_sizes else {
            let (total, limit) = (arguments.iter().map(size_of).sum::<usize>(), 8 * D::MAX_PARAMETER_BYTES);
            ensure!(total <= limit, code, "its arguments take {total} bytes; pass large data by pointer");
            return Ok(());
        };
        for (index, (argument, &wanted)) in arguments.iter().zip(sizes).enumerate() {
            let given = size_of(argument);
            let is_narrowed = || match argument {
                Argument::Local(_) => true,
                // Upstream's adapters take a 64-bit number for a 32-bit one. That is harmless if it fits.
                Argument::Value([_, _, _, _, 0, 0, 0, 0]) => true,
                _ => is_adopted && given == 8,
            };
            let fits = given == wanted as usize || (wanted == 4 && is_narrowed());
            ensure!(fits, code, "argument {index} takes {wanted} bytes, and was given {given}");
        }
        Ok(())
    }
}
