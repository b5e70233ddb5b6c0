//! Kernels, and turning a launch into what the driver takes.
//!
//! DPC++ gives kernels for these GPUs two conventions: a local argument is an offset into the group's dynamic memory,
//! and a global offset needs the kernel's twin.

mod cluster;
pub mod launcher;

use std::ffi::{CStr, CString};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};

use urox_core::abi::*;
use urox_core::backend::{self, Argument, ExecInfo, Launch, Range};
use urox_core::geometry::{Limits, Shape};
use urox_core::info::{KernelGroupQuery, KernelQuery, KernelSubGroupQuery};
use urox_core::metadata::{KernelAttributes, Metadata};
use urox_core::{Answered, Error, Result, ensure};

use self::cluster::InClusters;
use self::launcher::Launcher;
use super::context::Context;
use super::program::Program;
use super::queue::{Enqueued, Order, Queue};
use crate::driver::{Dispatch, Handle};
use crate::submit::Deferral;
use crate::{Code, Device, Driver, Entry, Gpu, StandIn, Streams};

/// The drivers' numbers for a function's attributes.
const MAX_ITEMS: i32 = 0;
const STATIC_LOCAL_BYTES: i32 = 1;
const PRIVATE_BYTES: i32 = 3;
const REGISTERS: i32 = 4;

/// The widest type that a local argument can hold: sixteen doubles.
const MAX_LOCAL_ALIGNMENT: usize = 128;

pub struct Kernel<D: Driver> {
    name: CString,
    attributes: KernelAttributes,
    instances: Vec<Instance<D>>,
    /// Holds the native kernel that this one wraps.
    adopted: Option<Program<D>>,
    /// Its native handle on the SPIR-V platform.
    stand_in: Option<Box<dyn StandIn>>,
}

/// A kernel on one GPU.
struct Instance<D: Driver> {
    gpu: &'static Gpu<D>,
    code: Arc<dyn Code>,
    plain: Function,
    with_offset: OnceLock<Option<Function>>,
    /// Without and with an offset.
    for_largest_groups: [OnceLock<Option<Function>>; 2],
}

struct Function {
    entry: Entry,
    limits: Limits,
    static_local: usize,
    /// How much dynamic work-group memory the driver lets it have at present.
    allowed_local: AtomicUsize,
    /// Its first launch is never deferred, so that whatever only the driver can find is reported by that call.
    has_run: AtomicBool,
}

impl Function {
    fn new<D: Driver>(gpu: &Gpu<D>, entry: Entry, attributes: &KernelAttributes) -> Result<Self> {
        let api = gpu.bind()?;
        let read = |attribute| api.function_attribute(entry.function, attribute);
        let (device, static_local) = (gpu.limits, read(STATIC_LOCAL_BYTES)?);
        let limits = Limits {
            max_items: read(MAX_ITEMS)?.min(attributes.max_items.unwrap_or(usize::MAX)),
            max_local: attributes
                .max_local
                .map_or(device.max_local, |max| [0, 1, 2].map(|i| max[i].min(device.max_local[i]))),
            required_local: attributes.required_local,
            ..device
        };
        let allowed_local = AtomicUsize::new(gpu.local_memory_without_asking.saturating_sub(static_local));
        Ok(Self { entry, limits, static_local, allowed_local, has_run: AtomicBool::new(false) })
    }

    #[inline]
    fn make_room<D: Driver>(&self, gpu: &Gpu<D>, dynamic: usize) -> Result<()> {
        let (wanted, limit) = (dynamic.saturating_add(self.static_local), gpu.local_memory);
        ensure!(
            wanted <= limit,
            UR_RESULT_ERROR_OUT_OF_RESOURCES,
            "it needs {wanted} bytes of local memory, and a work-group can have {limit}; use smaller local accessors"
        );
        if dynamic > self.allowed_local.load(Relaxed) {
            D::allow_local_memory(gpu.bind()?, self.entry.function, limit - self.static_local)?;
            self.allowed_local.store(limit - self.static_local, Relaxed);
        }
        Ok(())
    }

    /// The driver reads each argument by its own idea of the size, so a wrong one would be a wrong value.
    /// But oneMKL gives its OpenCL kernels' `int` arguments as 64 bits, and counts on the low half being taken.
    #[inline]
    fn check_arguments<D: Driver>(&self, arguments: &[Argument], is_adopted: bool) -> Result<()> {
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

/// Places a local argument after the `used` bytes before it, aligned for any type that its size could be made of.
#[inline]
fn place_local(used: &mut usize, size: usize) -> usize {
    let alignment = size.min(MAX_LOCAL_ALIGNMENT).next_power_of_two().min(MAX_LOCAL_ALIGNMENT);
    let offset = used.checked_next_multiple_of(alignment).unwrap_or(usize::MAX);
    *used = offset.saturating_add(size);
    offset
}

impl<D: Driver> Kernel<D> {
    #[inline]
    fn on(&self, gpu: &Gpu<D>) -> Result<&Instance<D>> {
        self.instances.iter().find(|instance| std::ptr::eq(instance.gpu, gpu)).ok_or_else(|| {
            let message = format!("its program was not built for {}", gpu.description.name);
            Error::new(UR_RESULT_ERROR_INVALID_PROGRAM_EXECUTABLE, message)
        })
    }

    /// A kernel that never reads its global id has no twin, and no use for the offset.
    fn twin<'a>(&self, instance: &'a Instance<D>) -> Result<Option<&'a Function>> {
        self.variant(instance, &instance.with_offset, || instance.code.entry(&self.name, true))
    }

    fn variant<'a>(
        &self,
        instance: &Instance<D>,
        slot: &'a OnceLock<Option<Function>>,
        find: impl FnOnce() -> Result<Option<Entry>>,
    ) -> Result<Option<&'a Function>> {
        if slot.get().is_none() {
            _ = slot.set(find()?.map(|entry| Function::new(instance.gpu, entry, &self.attributes)).transpose()?);
        }
        Ok(slot.get().and_then(Option::as_ref))
    }

    /// Programs written for other devices take it that any kernel runs with the device's largest work-group. Gives
    /// `error` back unless it is only the kernel's registers that `range` does not suit, and it can be compiled anew.
    #[cold]
    fn with_fewer_registers<'a>(
        &self,
        instance: &'a Instance<D>,
        with_offset: bool,
        range: &Range,
        error: Error,
    ) -> Result<(&'a Function, Shape)> {
        let limits = Limits { max_items: instance.gpu.limits.max_items, ..instance.plain.limits };
        if limits.shape(range).is_err() {
            return Err(error);
        }
        let find = || instance.code.entry_for_largest_groups(&self.name, with_offset);
        let function =
            self.variant(instance, &instance.for_largest_groups[usize::from(with_offset)], find)?.ok_or(error)?;
        Ok((function, function.limits.shape(range)?))
    }

    #[inline]
    pub(crate) fn launch(&self, queue: &Queue<D>, order: Order<D>, launch: &Launch<Streams<D>>) -> Enqueued<D> {
        match launch.cluster {
            None => self.launch_to((queue, order), launch),
            Some(size) => self.launch_in_clusters(InClusters { queue, order, size }, launch),
        }
    }

    #[cold]
    fn launch_in_clusters(&self, launcher: InClusters<D>, launch: &Launch<Streams<D>>) -> Enqueued<D> {
        self.launch_to(launcher, launch)
    }

    #[inline]
    pub(crate) fn launch_to<L: Launcher<D>>(&self, launcher: L, launch: &Launch<Streams<D>>) -> Result<L::Outcome> {
        let (gpu, offset) = (launcher.gpu(), launch.range.offset);
        let instance = self.on(gpu)?;
        let twin = if offset == [0; 3] { None } else { self.twin(instance)? };
        let fits = twin.is_none() || offset.iter().all(|&it| it <= u32::MAX as usize);
        ensure!(
            fits,
            UR_RESULT_ERROR_INVALID_VALUE,
            "the global offset {offset:?} is over this GPU's limit of 32 bits"
        );
        let function = twin.unwrap_or(&instance.plain);
        let (function, shape) = match function.limits.shape(launch.range) {
            Ok(shape) => (function, shape),
            Err(error) => self.with_fewer_registers(instance, twin.is_some(), launch.range, error)?,
        };
        let (global, limit) = (launch.range.global, D::MAX_RANGE);
        let code = UR_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION;
        ensure!(global.iter().all(|&size| size <= limit), code, "the range {global:?} is over the limit of {limit}");
        function.check_arguments::<D>(launch.arguments, self.adopted.is_some())?;
        let mut local_memory = launch.scratch;
        for argument in launch.arguments {
            if let &Argument::Local(size) = argument {
                place_local(&mut local_memory, size);
            }
        }
        let local_memory = local_memory.max(function.entry.least_local as usize);
        function.make_room(gpu, local_memory)?;

        let (local_memory, cooperative) = (local_memory as u32, launch.cooperative);
        let is_first = !function.has_run.load(Relaxed);
        let is_foreign = is_first && instance.code.is_foreign();
        let dispatch = Dispatch { function: function.entry.function, shape, local_memory, cooperative, is_foreign };
        let deferral = if is_first || cooperative { Deferral::Never } else { Deferral::Allowed };
        let outcome = launcher.launch(dispatch, deferral, |arguments| {
            let mut used = launch.scratch;
            for argument in launch.arguments {
                match *argument {
                    Argument::Value(bytes) => arguments.push_bytes(bytes),
                    Argument::Pointer(pointer) => arguments.push_number(pointer.address()),
                    Argument::NativeBuffer(address) => arguments.push_number(address),
                    Argument::Local(size) => arguments.push_number(place_local(&mut used, size)),
                }
            }
            if twin.is_some() {
                arguments.push_bytes(offset.map(|it| (it as u32).to_ne_bytes()).as_flattened());
            }
        })?;
        if is_first && L::RUNS && !is_foreign {
            function.has_run.store(true, Relaxed);
        }
        Ok(outcome)
    }

    fn attribute(&self, instance: &Instance<D>, attribute: i32) -> Result<usize> {
        instance.gpu.bind()?.function_attribute(instance.plain.entry.function, attribute)
    }
}

impl<D: Driver> backend::Kernel<Streams<D>> for Kernel<D> {
    fn new(program: &Program<D>, name: &CStr, metadata: &Metadata) -> Result<Self> {
        let mut attributes = metadata.kernel(&name.to_string_lossy());
        let instance = |(gpu, code): (&'static Gpu<D>, &Arc<dyn Code>)| {
            let absent = || Error::new(UR_RESULT_ERROR_INVALID_KERNEL_NAME, "the program has no kernel of that name");
            let entry = code.entry(name, false)?.ok_or_else(absent)?;
            attributes = entry.attributes.unwrap_or(attributes);
            let (plain, code) = (Function::new(gpu, entry, &attributes)?, code.clone());
            Ok(Instance { gpu, code, plain, with_offset: OnceLock::new(), for_largest_groups: Default::default() })
        };
        let instances = program.loaded().map(instance).collect::<Result<_>>()?;
        Ok(Self {
            name: name.to_owned(),
            attributes,
            instances,
            adopted: None,
            stand_in: program.kernel_stand_in(name)?,
        })
    }

    fn adopt(context: &Context<D>, native: usize, owned: bool) -> Result<(Self, String)> {
        let of_function = || {
            let gpu = context.any_gpu();
            crate::code::foreign::function(gpu, Handle(native))
                .map(|(code, name)| (Program::of_code(gpu, code), Some(name)))
        };
        let (program, name) = Program::of_stand_in(context, native, owned).unwrap_or_else(of_function)?;
        let name = name.ok_or_else(|| Error::new(UR_RESULT_ERROR_INVALID_KERNEL, "the native handle is a program"))?;
        let kernel = Self::new(&program, &name, &Metadata::default())?;
        Ok((Self { adopted: Some(program), ..kernel }, name.to_string_lossy().into()))
    }

    fn native(&self) -> Result<usize> {
        Ok(self.stand_in.as_ref().map_or(self.instances[0].plain.entry.function.0, |stand_in| stand_in.handle()))
    }

    fn native_program(&self) -> Result<Option<usize>> {
        let code = &self.instances[0].code;
        Ok(code.is_foreign().then(|| code.native().ok()).flatten().map(|module| module.0))
    }

    #[inline]
    fn argument_count(&self) -> Option<usize> {
        self.instances[0].plain.entry.parameter_sizes.as_ref().map(Vec::len)
    }

    fn info(&self, query: KernelQuery) -> Result<Answered> {
        match query {
            KernelQuery::Attributes(reply) => reply.send(""),
            KernelQuery::NumRegs(reply) => reply.send(self.attribute(&self.instances[0], REGISTERS)? as u32),
            other => other.unsupported(),
        }
    }

    fn group_info(&self, device: &Device<D>, query: KernelGroupQuery) -> Result<Answered> {
        use KernelGroupQuery::*;
        let instance = self.on(device.gpu)?;
        let (limits, attributes) = (&instance.plain.limits, &self.attributes);
        match query {
            CompileWorkGroupSize(reply) => reply.send(attributes.required_local.unwrap_or_default()),
            CompileMaxWorkGroupSize(reply) => reply.send(attributes.max_local.unwrap_or_default()),
            CompileMaxLinearWorkGroupSize(reply) => reply.send(attributes.max_items.unwrap_or_default()),
            GlobalWorkSize(reply) => reply.send([0, 1, 2].map(|axis| limits.max_local[axis] * limits.max_groups[axis])),
            WorkGroupSize(reply) => reply.send(limits.max_items),
            LocalMemSize(reply) => reply.send(instance.plain.static_local),
            PreferredWorkGroupSizeMultiple(reply) => reply.send(limits.sub_group),
            PrivateMemSize(reply) => reply.send(self.attribute(instance, PRIVATE_BYTES)?),
        }
    }

    fn sub_group_info(&self, device: &Device<D>, query: KernelSubGroupQuery) -> Result<Answered> {
        let limits = &self.on(device.gpu)?.plain.limits;
        let size = self.attributes.required_sub_group.map_or(limits.sub_group, |size| size.max(1) as usize);
        match query {
            KernelSubGroupQuery::MaxSubGroupSize(reply) => reply.send(size as u32),
            KernelSubGroupQuery::MaxNumSubGroups(reply) => reply.send(limits.max_items.div_ceil(size) as u32),
            KernelSubGroupQuery::CompileNumSubGroups(reply) => reply.send(0),
            KernelSubGroupQuery::SubGroupSizeIntel(reply) => {
                reply.send(self.attributes.required_sub_group.unwrap_or(0))
            }
        }
    }

    fn suggest_local_size(&self, queue: &Queue<D>, range: &Range) -> Result<[usize; 3]> {
        Ok(self.on(queue.gpu())?.plain.limits.shape(range)?.local.map(|size| size as usize))
    }

    /// Kernels here reach all USM anyway, and the driver splits the cache by each launch's local memory.
    fn set_exec_info(&self, _: ExecInfo) -> Result<()> {
        Ok(())
    }

    fn max_cooperative_groups(&self, device: &Device<D>, items: usize, local_memory: usize) -> Result<u32> {
        let (gpu, function) = (device.gpu, &self.on(device.gpu)?.plain);
        if items > function.limits.max_items || function.make_room(gpu, local_memory).is_err() {
            return Ok(0);
        }
        let per_unit = gpu.bind()?.groups_per_unit(function.entry.function, items as i32, local_memory)?;
        Ok(per_unit as u32 * gpu.limits.compute_units as u32)
    }
}
