//! Kernels: launches and queries.

use std::ffi::CStr;
use std::sync::OnceLock;

use opencl_sys::*;
use parking_lot::Mutex;
use urox_core::abi::*;
use urox_core::backend::{self, Argument, ExecInfo, Launch, Range};
use urox_core::geometry::Limits;
use urox_core::info::{KernelGroupQuery, KernelQuery, KernelSubGroupQuery};
use urox_core::metadata::{KernelAttributes, Metadata};
use urox_core::{Answered, Error, Result, ensure};

use crate::arguments::Arguments;
use crate::context::Context;
use crate::device::{Device, NVIDIA};
use crate::device_info::sub_group_sizes;
use crate::driver::{Addressing, ClKernel, Order};
use crate::program::Program;
use crate::queue::Queue;
use crate::siblings::Siblings;
use crate::{OpenCl, interop, narrow_range};

pub struct Kernel {
    handle: ClKernel,
    /// Held from the first argument until the driver has taken the launch.
    arguments: Mutex<Arguments>,
    siblings: Mutex<Siblings>,
    context: Context,
    argument_count: usize,
    attributes: KernelAttributes,
    fixed: OnceLock<Fixed>,
    /// The last range that was searched for a work-group size, and the result.
    last_narrow: Mutex<([usize; 3], Option<[usize; 3]>)>,
    /// OpenCL C 2.0 lets the last work-group be smaller than the others.
    may_be_opencl_c: bool,
}

/// What the kernel's code decides. It is read before the first launch, since the driver adds local arguments later.
#[derive(Clone, Copy)]
struct Fixed {
    required_local: Option<[usize; 3]>,
    local_memory: usize,
}

impl Kernel {
    fn wrap(handle: ClKernel, context: &Context, attributes: KernelAttributes, may_be_opencl_c: bool) -> Result<Self> {
        let argument_count = handle.info(CL_KERNEL_NUM_ARGS).value::<cl_uint>()? as usize;
        let (arguments, context, fixed) = (Mutex::default(), context.clone(), OnceLock::new());
        Ok(Self {
            handle,
            arguments,
            siblings: Mutex::default(),
            context,
            argument_count,
            attributes,
            fixed,
            last_narrow: Mutex::default(),
            may_be_opencl_c,
        })
    }

    #[inline]
    fn fixed(&self, device: &Device) -> Result<&Fixed> {
        if let Some(fixed) = self.fixed.get() {
            return Ok(fixed);
        }
        let info = |name| self.handle.group_info(&device.handle, name);
        let required_local =
            Some(info(CL_KERNEL_COMPILE_WORK_GROUP_SIZE).value()?).filter(|sizes: &[usize; 3]| !sizes.contains(&0));
        // NVIDIA's driver leaves out the padding before a local argument, whose type may be sixteen doubles.
        let alignment = if device.vendor == NVIDIA { 128 } else { 1 };
        let local_memory = info(CL_KERNEL_LOCAL_MEM_SIZE).value::<usize>()?.next_multiple_of(alignment);
        Ok(self.fixed.get_or_init(|| Fixed { required_local, local_memory }))
    }

    fn limits(&self, device: &Device) -> Result<Limits> {
        let info = |name| self.handle.group_info(&device.handle, name);
        Ok(Limits {
            max_items: info(CL_KERNEL_WORK_GROUP_SIZE).value()?,
            max_local: device.max_local,
            max_groups: [usize::MAX; 3],
            required_local: self.fixed(device)?.required_local,
            sub_group: info(CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE).value::<usize>()?.next_power_of_two(),
            compute_units: device.compute_units,
        })
    }

    #[inline]
    pub fn launch(&self, order: &mut Order, device: &Device, launch: &Launch<OpenCl>) -> Result<()> {
        if launch.scratch > 0 {
            return Err(Error::unsupported("OpenCL has no work-group scratch memory; use a local accessor"));
        }
        let fixed = self.fixed(device)?;
        // Some drivers end the process when local memory runs out.
        let local = |argument: &Argument| if let Argument::Local(size) = argument { *size } else { 0 };
        let (needed, limit) =
            (launch.arguments.iter().map(local).fold(fixed.local_memory, usize::saturating_add), device.local_memory);
        ensure!(
            needed <= limit,
            UR_RESULT_ERROR_OUT_OF_RESOURCES,
            "{needed} bytes of local memory are over the device's limit of {limit}; use smaller local accessors"
        );
        let mut range = Range { local: launch.range.local.or(fixed.required_local), ..*launch.range };
        // Given SPIR-V, Intel's CPU driver rounds such a range up and runs the extra work-items.
        let uneven =
            |local: [usize; 3]| range.global.iter().zip(local).any(|(total, size)| !total.is_multiple_of(size));
        if !self.may_be_opencl_c && range.local.is_some_and(uneven) {
            self.limits(device)?.shape(&range)?;
        }
        if launch.cooperative {
            ensure!(
                *range.local.get_or_insert(range.global) == range.global,
                UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE,
                "OpenCL promises to run only one work-group at a time, so a cooperative launch cannot have more"
            );
        }
        if (device.is_intel_cpu || device.vendor == NVIDIA) && narrow_range::may_be_narrow(&range) {
            range.local = self.narrow_local_size(device, &range)?;
        }
        let mut submit = |handle: &ClKernel, arguments: &mut Arguments| {
            arguments.set(handle, &self.context, launch.arguments)?;
            order.launch(handle, &range).map_err(|error| self.explain(error, device, &range))
        };
        if device.vendor == NVIDIA {
            let mut siblings = self.siblings.lock();
            if self.context.svm.lock().starts.is_empty() {
                siblings.drop_those_with_lists();
            }
            let sibling = siblings.taking(&self.handle, launch.arguments)?;
            return submit(&sibling.handle, &mut sibling.arguments);
        }
        submit(&self.handle, &mut self.arguments.lock())
    }

    fn narrow_local_size(&self, device: &Device, range: &Range) -> Result<Option<[usize; 3]>> {
        let mut last = self.last_narrow.lock();
        if last.0 != range.global {
            let limits = self.limits(device)?;
            let local = match device.is_intel_cpu {
                true => narrow_range::local_size(range, limits),
                false => limits.shape(range).ok().map(|shape| shape.local.map(|size| size as usize)),
            };
            *last = (range.global, local);
        }
        Ok(last.1)
    }

    /// Adds the limit that a refused range breaks.
    #[cold]
    fn explain(&self, error: Error, device: &Device, range: &Range) -> Error {
        let about_range = [CL_INVALID_WORK_GROUP_SIZE, CL_INVALID_WORK_ITEM_SIZE, CL_OUT_OF_RESOURCES];
        match self.limits(device).map(|limits| limits.shape(range)) {
            Ok(Err(broken)) if error.native().is_some_and(|native| about_range.contains(&native)) => {
                error.with_code(broken.code()).context(broken)
            }
            _ => error.context(format_args!("the range is {:?} from {:?}", range.global, range.offset)),
        }
    }
}

impl backend::Kernel<OpenCl> for Kernel {
    fn new(program: &Program, name: &CStr, metadata: &Metadata) -> Result<Self> {
        Self::wrap(
            program.handle.kernel(name)?,
            &program.context,
            metadata.kernel(&name.to_string_lossy()),
            program.is_adopted,
        )
    }

    fn adopt(context: &Context, native: usize, owned: bool) -> Result<(Self, String)> {
        let name = ClKernel::adopt(interop::shared(native), false)?.info(CL_KERNEL_FUNCTION_NAME).text()?;
        Ok((Self::wrap(ClKernel::adopt(native, owned)?, context, KernelAttributes::default(), true)?, name))
    }

    fn native(&self) -> Result<usize> {
        Ok(interop::shared(self.handle.native()))
    }

    fn native_program(&self) -> Result<Option<usize>> {
        self.handle.info(CL_KERNEL_PROGRAM).value().map(Some)
    }

    fn argument_count(&self) -> Option<usize> {
        Some(self.argument_count)
    }

    fn info(&self, query: KernelQuery) -> Result<Answered> {
        match query {
            KernelQuery::Attributes(reply) => reply.send(&self.handle.info(CL_KERNEL_ATTRIBUTES).text()?),
            other => other.unsupported(),
        }
    }

    fn group_info(&self, device: &Device, query: KernelGroupQuery) -> Result<Answered> {
        use KernelGroupQuery::*;
        let info = |name| self.handle.group_info(&device.handle, name);
        match query {
            CompileWorkGroupSize(reply) => reply.send(self.fixed(device)?.required_local.unwrap_or_default()),
            LocalMemSize(reply) => reply.send(self.fixed(device)?.local_memory),
            WorkGroupSize(reply) => reply.send(info(CL_KERNEL_WORK_GROUP_SIZE).value()?),
            PreferredWorkGroupSizeMultiple(reply) => {
                reply.send(info(CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE).value()?)
            }
            PrivateMemSize(reply) => reply.send(info(CL_KERNEL_PRIVATE_MEM_SIZE).value()?),
            CompileMaxWorkGroupSize(reply) => reply.send(self.attributes.max_local.unwrap_or_default()),
            CompileMaxLinearWorkGroupSize(reply) => reply.send(self.attributes.max_items.unwrap_or_default()),
            // OpenCL answers this only for built-in kernels.
            other @ GlobalWorkSize(_) => other.unsupported(),
        }
    }

    /// A device without sub-groups refuses these queries, and then each work-group is one sub-group.
    fn sub_group_info(&self, device: &Device, query: KernelSubGroupQuery) -> Result<Answered> {
        use KernelSubGroupQuery::*;
        let ask =
            |name, input: &[usize]| self.handle.sub_group_info(&device.handle, name, input).map(|size| size as u32);
        match query {
            MaxSubGroupSize(reply) => {
                let widest = || sub_group_sizes(device).into_iter().max().unwrap_or(1);
                let group = self.fixed(device)?.required_local.unwrap_or([device.max_local[0], 1, 1]);
                reply.send(ask(CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, &group).unwrap_or_else(|_| widest()))
            }
            MaxNumSubGroups(reply) => reply.send(ask(CL_KERNEL_MAX_NUM_SUB_GROUPS, &[]).unwrap_or(1)),
            CompileNumSubGroups(reply) => reply.send(ask(CL_KERNEL_COMPILE_NUM_SUB_GROUPS, &[]).unwrap_or(0)),
            SubGroupSizeIntel(reply) => reply.send(ask(CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL, &[]).unwrap_or(0)),
        }
    }

    fn suggest_local_size(&self, queue: &Queue, range: &Range) -> Result<[usize; 3]> {
        let _unchanging = self.arguments.lock();
        // The driver may refuse until the arguments are set, which here happens only at a launch.
        self.handle
            .suggested_local_size(queue.device.functions, &queue.handle, range)
            .or_else(|_| Ok(self.limits(&queue.device)?.shape(range)?.local.map(|size| size as usize)))
    }

    fn max_cooperative_groups(&self, device: &Device, items: usize, local_memory: usize) -> Result<u32> {
        let needed = self.fixed(device)?.local_memory.saturating_add(local_memory);
        Ok(u32::from(items <= self.limits(device)?.max_items && needed <= device.local_memory))
    }

    fn set_exec_info(&self, info: ExecInfo) -> Result<()> {
        let _unchanging = self.arguments.lock();
        // A kernel can always reach all SVM, and the cache setting is a hint.
        let indirect = match (info, self.context.addressing) {
            (_, Addressing::Svm(_)) | (ExecInfo::Cache(_), _) => return Ok(()),
            (ExecInfo::IndirectAccess(on), _) => on,
            // Intel's CPU driver takes a list of pointers and then refuses the launch. Access to all covers any list.
            (ExecInfo::Pointers(_), _) => true,
        };
        [
            CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL,
            CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL,
            CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL,
        ]
        .into_iter()
        .try_for_each(|name| self.handle.set_exec_info(name, &[cl_bool::from(indirect)]))
    }
}
