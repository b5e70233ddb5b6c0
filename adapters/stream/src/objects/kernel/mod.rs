//! Kernels, and turning a launch into what the driver takes.
//!
//! DPC++ gives kernels for these GPUs two conventions: a local argument is an offset into the group's dynamic memory,
//! and a global offset needs a variant of the kernel.

mod cluster;
mod function;
pub mod launcher;
mod tuning;
mod variants;

use std::ffi::{CStr, CString};
use std::sync::atomic::Ordering::Relaxed;

use urox_core::abi::*;
use urox_core::backend::{self, Argument, ExecInfo, Launch, Range};
use urox_core::info::{KernelGroupQuery, KernelQuery, KernelSubGroupQuery};
use urox_core::metadata::Metadata;
use urox_core::{Answered, Error, Result, ensure};

use self::cluster::InClusters;
use self::launcher::Launcher;
use self::tuning::Generic;
use self::variants::Variants;
use super::context::Context;
use super::program::Program;
use super::queue::{Enqueued, Order, Queue};
use crate::code::idle_loads;
use crate::driver::function_attribute::{PRIVATE_BYTES, REGISTERS};
use crate::driver::{Arguments, Dispatch, Handle};
use crate::submit::Deferral;
use crate::{Device, Driver, Geometry, Gpu, StandIn, Streams};

pub struct Kernel<D: Driver> {
    name: CString,
    /// One for each GPU that its program was built for.
    instances: Vec<Variants<D>>,
    /// Holds the native kernel that this one wraps.
    adopted: Option<Program<D>>,
    /// Its native handle on the SPIR-V platform.
    stand_in: Option<Box<dyn StandIn>>,
}

impl<D: Driver> Kernel<D> {
    #[inline]
    fn on(&self, gpu: &Gpu<D>) -> Result<&Variants<D>> {
        self.instances.iter().find(|instance| std::ptr::eq(instance.gpu, gpu)).ok_or_else(|| {
            let message = format!("its program was not built for {}", gpu.description.name);
            Error::new(UR_RESULT_ERROR_INVALID_PROGRAM_EXECUTABLE, message)
        })
    }

    #[inline]
    pub(crate) fn launch(&self, queue: &Queue<D>, order: Order<D>, launch: &Launch<Streams<D>>) -> Enqueued<D> {
        idle_loads::load_if_idle();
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
        let (function, seen) = instance.choose(&self.name, launch.range, launch.arguments)?;
        let shape = if function.geometry == Geometry::Folded { instance.fold(seen)? } else { seen };
        let (global, limit) = (launch.range.global, D::MAX_RANGE);
        let code = UR_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION;
        ensure!(global.iter().all(|&size| size <= limit), code, "the range {global:?} is over the limit of {limit}");
        function.check_arguments::<D>(launch.arguments, self.adopted.is_some())?;
        let first_local = launch.scratch.saturating_add(function.reserved_local());
        let mut local_memory = first_local;
        for argument in launch.arguments {
            if let &Argument::Local(size) = argument {
                function.place_local(&mut local_memory, size);
            }
        }
        let local_memory = function.make_room(gpu, local_memory)? as u32;

        let cooperative = launch.cooperative || function.entry.translated.is_some_and(|needs| needs.is_cooperative);
        let (shape, local_memory) = match function.entry.translated.and_then(|needs| needs.packing) {
            None => (shape, local_memory),
            Some(_) if cooperative || launch.cluster.is_some() => (shape, 0),
            Some(packing) => packing.pack(shape, &function.limits).unwrap_or((shape, 0)),
        };
        let is_first = !function.has_run.load(Relaxed);
        let is_foreign = is_first && instance.code.is_foreign();
        let dispatch = Dispatch { function: function.entry.function, shape, local_memory, cooperative, is_foreign };
        let deferral = if is_first || cooperative { Deferral::Never } else { Deferral::Allowed };
        let write = |arguments: &mut Arguments| {
            let mut used = first_local;
            for argument in launch.arguments {
                match *argument {
                    Argument::Value(bytes) => arguments.push_bytes(bytes),
                    Argument::Pointer(pointer) => arguments.push_number(pointer.address()),
                    Argument::NativeBuffer(address) => arguments.push_number(address),
                    Argument::Local(size) => arguments.push_number(function.place_local(&mut used, size)),
                }
            }
            match function.geometry {
                Geometry::Plain => {}
                Geometry::Offset => arguments.push_bytes(offset.map(|it| (it as u32).to_ne_bytes()).as_flattened()),
                Geometry::Folded => {
                    let rows = [offset.map(|it| it as u64), seen.groups.map(u64::from), seen.local.map(u64::from)];
                    arguments.push_bytes(rows.map(|row| row.map(u64::to_ne_bytes)).as_flattened().as_flattened());
                }
            }
        };
        let outcome = match instance.tuning_of(function) {
            Some(tuning) if !tuning.has_retired() && !cooperative => {
                launcher.launch_tuned(tuning, Generic { dispatch, deferral, write })
            }
            _ => launcher.launch(dispatch, deferral, write),
        }?;
        if is_first && L::RUNS && !is_foreign {
            function.has_run.store(true, Relaxed);
        }
        Ok(outcome)
    }

    fn attribute(&self, instance: &Variants<D>, attribute: i32) -> Result<usize> {
        instance.gpu.bind()?.function_attribute(instance.plain.entry.function, attribute)
    }
}

impl<D: Driver> backend::Kernel<Streams<D>> for Kernel<D> {
    fn new(program: &Program<D>, name: &CStr, metadata: &Metadata) -> Result<Self> {
        let attributes = metadata.kernel(&name.to_string_lossy());
        let instances =
            program.loaded().map(|(gpu, code)| Variants::new(gpu, code, name, attributes)).collect::<Result<_>>()?;
        Ok(Self { name: name.to_owned(), instances, adopted: None, stand_in: program.kernel_stand_in(name)? })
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
        let module = || code.is_foreign().then(|| code.native().ok()).flatten().map(|module| module.0);
        Ok(self.adopted.as_ref().and_then(Program::program_of_stand_in).or_else(module))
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
        let (limits, attributes) = (&instance.plain.limits, &instance.attributes);
        match query {
            CompileWorkGroupSize(reply) => reply.send(attributes.required_local.unwrap_or_default()),
            CompileMaxWorkGroupSize(reply) => reply.send(attributes.max_local.unwrap_or_default()),
            CompileMaxLinearWorkGroupSize(reply) => reply.send(attributes.max_items.unwrap_or_default()),
            GlobalWorkSize(reply) => reply.send([0, 1, 2].map(|axis| limits.max_local[axis] * limits.max_groups[axis])),
            WorkGroupSize(reply) => reply.send(limits.max_items),
            LocalMemSize(reply) => reply.send(instance.plain.own_local()),
            PreferredWorkGroupSizeMultiple(reply) => reply.send(limits.sub_group),
            PrivateMemSize(reply) => reply.send(self.attribute(instance, PRIVATE_BYTES)?),
        }
    }

    fn sub_group_info(&self, device: &Device<D>, query: KernelSubGroupQuery) -> Result<Answered> {
        let Variants { plain, attributes, .. } = self.on(device.gpu)?;
        let limits = &plain.limits;
        let size = attributes.required_sub_group.map_or(limits.sub_group, |size| size.max(1) as usize);
        match query {
            KernelSubGroupQuery::MaxSubGroupSize(reply) => reply.send(size as u32),
            KernelSubGroupQuery::MaxNumSubGroups(reply) => reply.send(limits.max_items.div_ceil(size) as u32),
            KernelSubGroupQuery::CompileNumSubGroups(reply) => reply.send(0),
            KernelSubGroupQuery::SubGroupSizeIntel(reply) => reply.send(attributes.required_sub_group.unwrap_or(0)),
        }
    }

    fn suggest_local_size(&self, queue: &Queue<D>, range: &Range) -> Result<[usize; 3]> {
        let range = Range { offset: [0; 3], ..*range };
        Ok(self.on(queue.gpu())?.choose(&self.name, &range, &[])?.1.local.map(|size| size as usize))
    }

    /// Kernels here reach all USM anyway, and the driver splits the cache by each launch's local memory.
    fn set_exec_info(&self, _: ExecInfo) -> Result<()> {
        Ok(())
    }

    fn max_cooperative_groups(&self, device: &Device<D>, items: usize, local_memory: usize) -> Result<u32> {
        let (gpu, function) = (device.gpu, &self.on(device.gpu)?.plain);
        let room = function.make_room(gpu, local_memory.saturating_add(function.reserved_local()));
        let Some(local_memory) = room.ok().filter(|_| items <= function.limits.max_items) else { return Ok(0) };
        let per_unit = gpu.bind()?.groups_per_unit(function.entry.function, items as i32, local_memory)?;
        Ok(per_unit as u32 * gpu.limits.compute_units as u32)
    }
}
