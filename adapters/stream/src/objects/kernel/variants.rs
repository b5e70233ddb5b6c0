//! A kernel on one GPU: the table of its variants, and which of them a launch needs.

use std::ffi::CStr;
use std::sync::{Arc, OnceLock};

use urox_core::abi::*;
use urox_core::backend::{Argument, Range};
use urox_core::geometry::Shape;
use urox_core::metadata::KernelAttributes;
use urox_core::{Error, Result, ensure};

use super::function::{Function, limits};
use super::tuning::Tuning;
use crate::{Code, Driver, Geometry, Gpu, Variant};

pub(super) struct Variants<D: Driver> {
    pub gpu: &'static Gpu<D>,
    pub code: Arc<dyn Code>,
    pub attributes: KernelAttributes,
    pub plain: Function,
    /// Specializes `plain`.
    tuning: Option<Tuning<D>>,
    others: Link<D>,
}

/// The table only grows, so launches read it with no lock.
type Link<D> = OnceLock<Box<Row<D>>>;

struct Row<D: Driver> {
    variant: Variant,
    /// `None` if the code has no such variant.
    function: Option<Function>,
    tuning: Option<Tuning<D>>,
    next: Link<D>,
}

impl<D: Driver> Variants<D> {
    /// `attributes` are the program's, for code that states none itself.
    pub fn new(gpu: &'static Gpu<D>, code: &Arc<dyn Code>, name: &CStr, attributes: KernelAttributes) -> Result<Self> {
        let absent = || Error::new(UR_RESULT_ERROR_INVALID_KERNEL_NAME, "the program has no kernel of that name");
        let entry = code.entry(name, Variant::default())?.ok_or_else(absent)?;
        let attributes = entry.translated.map_or(attributes, |needs| needs.attributes);
        let plain = Function::new(gpu, entry, &attributes, Geometry::Plain)?;
        let tuning = Tuning::of(gpu, name, &plain)?;
        Ok(Self { gpu, code: code.clone(), attributes, plain, tuning, others: Link::new() })
    }

    fn get(&self, name: &CStr, variant: Variant) -> Result<Option<&Function>> {
        if variant == Variant::default() {
            return Ok(Some(&self.plain));
        }
        let mut link = &self.others;
        loop {
            match link.get() {
                Some(row) if row.variant == variant => return Ok(row.function.as_ref()),
                Some(row) => link = &row.next,
                None => {
                    let load = |entry| Function::new(self.gpu, entry, &self.attributes, variant.geometry);
                    let function = self.code.entry(name, variant)?.map(load).transpose()?;
                    let tunable =
                        function.as_ref().filter(|_| Variant { null_pointers: 0, ..variant } == Variant::default());
                    let tuning = tunable.map(|it| Tuning::of(self.gpu, name, it)).transpose()?.flatten();
                    _ = link.set(Box::new(Row { variant, function, tuning, next: Link::new() }));
                }
            }
        }
    }

    /// What specializes one of the functions.
    #[inline]
    pub fn tuning_of(&self, function: &Function) -> Option<&Tuning<D>> {
        if std::ptr::eq(function, &self.plain) {
            return self.tuning.as_ref();
        }
        let mut rows = std::iter::successors(self.others.get(), |row| row.next.get());
        rows.find(|row| row.function.as_ref().is_some_and(|it| std::ptr::eq(it, function)))?.tuning.as_ref()
    }

    /// The function to launch, and the range's work-groups as the program sees them.
    #[inline]
    pub fn choose(&self, name: &CStr, range: &Range, arguments: &[Argument]) -> Result<(&Function, Shape)> {
        let mut null_pointers = 0;
        if self.plain.entry.translated.is_some() {
            for (index, argument) in arguments.iter().enumerate().take(u64::BITS as usize) {
                null_pointers |= u64::from(matches!(argument, Argument::Pointer(it) if it.address() == 0)) << index;
            }
        }
        match self.plain.limits.shape(range) {
            Ok(shape) if range.offset == [0; 3] && null_pointers == 0 => Ok((&self.plain, shape)),
            _ => self.choose_another(name, range, null_pointers),
        }
    }

    #[cold]
    fn choose_another(&self, name: &CStr, range: &Range, null_pointers: u64) -> Result<(&Function, Shape)> {
        let is_translated = self.plain.entry.translated.is_some();
        let fits = |geometry| limits(self.gpu, &self.attributes, geometry).shape(range);
        let has_small_offset = range.offset.iter().all(|&offset| offset <= u32::MAX as usize);
        let geometry = match fits(Geometry::Plain) {
            Ok(_) if range.offset == [0; 3] => Geometry::Plain,
            Ok(_) if has_small_offset || !is_translated => Geometry::Offset,
            _ if is_translated => fits(Geometry::Folded).map(|_| Geometry::Folded)?,
            misfit => return misfit.and(self.plain.limits.shape(range)).map(|shape| (&self.plain, shape)),
        };
        // Code leaves out a variant that the kernel has no use for.
        let find = |few_registers| {
            let variant = Variant { geometry, few_registers, null_pointers };
            let guarded = self.get(name, variant)?;
            guarded.map_or_else(|| self.get(name, Variant { null_pointers: 0, ..variant }), |found| Ok(Some(found)))
        };
        let function = find(false)?.unwrap_or(&self.plain);
        ensure!(
            has_small_offset || function.geometry != Geometry::Offset,
            UR_RESULT_ERROR_INVALID_VALUE,
            "the global offset {:?} is over this GPU's limit of 32 bits",
            range.offset
        );
        match function.limits.shape(range) {
            Ok(shape) => Ok((function, shape)),
            // Programs written for other devices take it that any kernel runs with the device's largest work-group.
            Err(error) => find(true)?.ok_or(error).and_then(|lean| Ok((lean, lean.limits.shape(range)?))),
        }
    }

    /// The launch that stands for a [`Geometry::Folded`] one of that shape.
    #[cold]
    pub fn fold(&self, shape: Shape) -> Result<Shape> {
        let [row, rows, _] = self.gpu.limits.max_groups.map(|most| most as u128);
        let groups: u128 = shape.groups.into_iter().map(u128::from).product();
        let code = UR_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION;
        ensure!(groups <= row * rows, code, "{groups} work-groups are over the limit of {}", row * rows);
        let height = groups.div_ceil(row).max(1);
        Ok(Shape {
            groups: [groups.div_ceil(height) as u32, height as u32, 1],
            local: [shape.local.iter().product(), 1, 1],
        })
    }
}
