//! One specialized form of a kernel, once it has been loaded.

use urox_core::abi::UR_RESULT_ERROR_OUT_OF_RESOURCES;
use urox_core::metadata::KernelAttributes;
use urox_core::{Result, ensure};
use urox_tuning::{Assumptions, Grouping, Place, Snapshot, Tactic};

use super::Tuner;
use crate::driver::{Arguments, Dispatch};
use crate::objects::kernel::PRIVATE_BYTES;
use crate::objects::kernel::function::Function;
use crate::{Code, Compiled, Driver, Geometry, Gpu, Loaded};

/// A form may have this much private memory even if the generic kernel has less. For more, the driver would wait for the
/// whole device to enlarge its stacks.
const FREE_PRIVATE_BYTES: usize = 512;

pub(super) struct Form {
    function: Function,
    tactic: Tactic,
    /// Only a form from SPIR-V takes these.
    repeated_pointers: Vec<Place>,
    _module: Box<dyn Code>,
}

impl Form {
    /// Waits for the whole device.
    pub fn load<D: Driver>(
        tuner: &Tuner<D>,
        code: Compiled,
        assumptions: &Assumptions,
        tactic: Tactic,
    ) -> Result<Self> {
        let (gpu, Loaded { entry, module }) = (tuner.gpu, code()?);
        let private_bytes = gpu.bind()?.function_attribute(entry.function, PRIVATE_BYTES)?;
        let function = Function::new(gpu, entry, &KernelAttributes::default(), Geometry::Plain)?;
        let code = UR_RESULT_ERROR_OUT_OF_RESOURCES;
        ensure!(function.own_local() == tuner.own_local, code, "its local memory is laid out differently");
        ensure!(private_bytes <= tuner.private_bytes.max(FREE_PRIVATE_BYTES), code, "it spills its registers");
        let is_translated = function.entry.translated.is_some();
        let repeated = assumptions.repeated_pointers().filter(|_| is_translated);
        let repeated_pointers = repeated.map(|it| it.input.place).collect();
        Ok(Self { function, tactic, repeated_pointers, _module: module })
    }

    /// The launch that stands for this one of the generic kernel, unless the form cannot take it.
    #[inline]
    pub fn dispatch<D: Driver>(&self, gpu: &Gpu<D>, generic: Dispatch) -> Option<Dispatch> {
        let mut dispatch = Dispatch { function: self.function.entry.function, ..generic };
        dispatch.shape.groups = self.tactic.grouping.blocks(generic.shape.groups);
        dispatch.shape.local = self.tactic.grouping.block(generic.shape.local);
        if let Grouping::Layers(count) | Grouping::Woven { count, .. } = self.tactic.grouping
            && self.function.entry.translated.is_some_and(|it| it.uses_local_memory || it.reserved_local > 0)
        {
            dispatch.local_memory =
                count * Grouping::layer_bytes(self.function.reserved_local() as u32, generic.local_memory);
        }
        let fits = dispatch.shape.local.iter().product::<u32>() as usize <= self.function.limits.max_items
            && dispatch.local_memory as usize + self.function.static_local <= gpu.local_memory;
        (fits && self.function.allow_local(gpu, dispatch.local_memory as usize).is_ok()).then_some(dispatch)
    }

    /// Appends those that it takes after the generic kernel's.
    #[inline]
    pub fn write_arguments(&self, launch: &Snapshot, goes_backwards: bool, arguments: &mut Arguments) {
        self.repeated_pointers.iter().for_each(|&place| arguments.push_number(launch.read(place) as usize));
        if self.tactic.turns {
            arguments.push_number(if goes_backwards { usize::MAX } else { 0 });
        }
    }
}
