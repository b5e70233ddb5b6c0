//! What `urox-stream` asks of the platform: the queries that differ there, its native handles, and its programs.

use std::ffi::CStr;
use std::sync::Arc;

use urox_core::abi::*;
use urox_core::backend::Constant;
use urox_core::image::Target;
use urox_core::info::{DeviceQuery, PlatformQuery};
use urox_core::{Answered, Error, Result};
use urox_spirv::{RESERVED_LOCAL_BYTES, SUB_GROUP_SIZES};
use urox_stream::driver::{Api, Devices, Handle, Runtime};
use urox_stream::{Adopted, Code, Driver, Geometry, Gpu, StandIn, Translator};

use crate::code::Translated;
use crate::opencl::{Device, Kind, Program, Reference};
use crate::{Toolchain, applications, build_failure, unfinished};

/// libsycl and its users read OpenCL's version from the start of these strings.
const OPENCL_VERSION: &str = "3.0";
const IL_VERSIONS: &str = "SPIR-V_1.0 SPIR-V_1.1 SPIR-V_1.2 SPIR-V_1.3 SPIR-V_1.4 SPIR-V_1.5 SPIR-V_1.6";
const EXTENSIONS: &str = "cl_khr_il_program cl_khr_fp64 cl_khr_int64_base_atomics cl_khr_int64_extended_atomics \
    cl_khr_subgroups cl_intel_subgroups cl_intel_required_subgroup_size";
/// Programs take the count for Intel's execution units. llama.cpp divides by a sixteenth of it.
const FEWEST_COMPUTE_UNITS: u32 = 16;

pub struct Platform<T>(pub T);

/// llama.cpp looks here for each backend that the selector names. libsycl drops a name with "NVIDIA CUDA" in it.
fn name<T: Toolchain>() -> String {
    format!("Urox SPIR-V on {} GPUs (OpenCL over {})", T::BRAND, T::Driver::NAME)
}

/// Tells GPUs apart in objects that do not know the driver's type.
fn key<D: Driver>(gpu: &Gpu<D>) -> usize {
    std::ptr::from_ref(gpu).addr()
}

fn foreign(code: ur_result_t) -> Error {
    Error::new(
        code,
        "the OpenCL object is of another kind or another driver; make it from this context's native handle",
    )
}

impl<T: Toolchain> Translator<T::Driver> for Platform<T> {
    fn target(&self, gpu: &Gpu<T::Driver>) -> Target {
        T::target(gpu)
    }

    fn stand_in(&'static self, gpu: &'static Gpu<T::Driver>) -> usize {
        unfinished::resume(gpu, &self.0);
        let (name, limits) = (gpu.description.name.clone(), gpu.limits());
        let (compute_units, max_items) = (limits.compute_units as u32, limits.max_items);
        Reference::new(Kind::Device(Device { name, vendor_id: T::Driver::VENDOR_ID, compute_units, max_items })).give()
    }

    fn platform_stand_in(&self) -> usize {
        Reference::new(Kind::Platform { name: name::<T>(), vendor: T::Driver::VENDOR }).give()
    }

    fn context_stand_in(&self, devices: Vec<usize>) -> Box<dyn StandIn> {
        Box::new(Reference::new(Kind::Context(devices)))
    }

    fn program_stand_in(&self, code: &[(&'static Gpu<T::Driver>, Arc<dyn Code>)]) -> Box<dyn StandIn> {
        let code = code.iter().map(|(gpu, code)| (key(gpu), code.clone())).collect();
        Box::new(Reference::new(Kind::Program(Program::built(code))))
    }

    fn kernel_stand_in(&self, program: &dyn StandIn, name: &CStr) -> Result<Box<dyn StandIn>> {
        let object = Reference::adopt(program.handle(), false, |_| true);
        let object = object.ok_or_else(|| foreign(UR_RESULT_ERROR_INVALID_PROGRAM))?;
        let is_kernel = matches!(object.kind(), Kind::Kernel(..));
        Ok(Box::new(if is_kernel { object } else { Reference::new(Kind::Kernel(object, name.to_owned())) }))
    }

    fn adopt_context(&self, native: usize, owned: bool) -> Result<Box<dyn StandIn>> {
        let context = Reference::adopt(native, owned, |kind| matches!(kind, Kind::Context(_)));
        Ok(Box::new(context.ok_or_else(|| foreign(UR_RESULT_ERROR_INVALID_CONTEXT))?))
    }

    fn adopt_code(&'static self, gpus: &[&'static Gpu<T::Driver>], native: usize, owned: bool) -> Result<Adopted> {
        // The caller keeps its reference if this fails.
        let object = Reference::adopt(native, false, |_| true).ok_or_else(|| foreign(UR_RESULT_ERROR_INVALID_VALUE))?;
        let program = object.program().ok_or_else(|| foreign(UR_RESULT_ERROR_INVALID_VALUE))?;
        let kernel = if let Kind::Kernel(_, name) = object.kind() { Some(name.clone()) } else { None };
        let code = gpus.iter().map(|&gpu| program.code(key(gpu), |image, options| self.link(gpu, &[image], options)));
        let code = code.collect::<Result<Vec<_>>>()?;
        if let Some(name) = &kernel {
            let compiled = code.iter().try_for_each(|code| code.entry(name, Default::default()).map(drop));
            compiled.map_err(|error| error.context(format_args!("kernel {name:?}")))?;
        }
        Ok(Adopted { code, kernel, stand_in: Box::new(Reference::adopt(native, owned, |_| true).unwrap_or(object)) })
    }

    fn platform_info(
        &self,
        api: &Api<T::Driver>,
        query: PlatformQuery,
        native: &dyn Fn(PlatformQuery) -> Result<Answered>,
    ) -> Result<Answered> {
        match query {
            PlatformQuery::Name(reply) => reply.send(&name::<T>()),
            PlatformQuery::Version(reply) => {
                reply.send(&format!("OpenCL {OPENCL_VERSION} {}", T::Driver::version_text(api.version)))
            }
            other => native(other),
        }
    }

    fn device_info(
        &self,
        gpu: &Gpu<T::Driver>,
        query: DeviceQuery,
        native: &dyn Fn(DeviceQuery) -> Result<Answered>,
    ) -> Result<Answered> {
        use DeviceQuery::*;
        let sub_group_sizes = applications::sub_group_sizes(&SUB_GROUP_SIZES);
        match query {
            Profile(reply) => reply.send("FULL_PROFILE"),
            Version(reply) => reply.send(&format!("OpenCL {OPENCL_VERSION} {}", gpu.description.target.architecture())),
            BackendRuntimeVersion(reply) => reply.send(OPENCL_VERSION),
            IlVersion(reply) => reply.send(IL_VERSIONS),
            Extensions(reply) => {
                reply.send(&format!("{EXTENSIONS}{}", if T::has_fp16(gpu) { " cl_khr_fp16" } else { "" }))
            }
            MaxComputeUnits(reply) => reply.send(FEWEST_COMPUTE_UNITS.max(gpu.limits().compute_units as u32)),
            SubGroupSizesIntel(reply) => reply.send(sub_group_sizes),
            MaxNumSubGroups(reply) => reply.send(gpu.limits().max_items as u32 / sub_group_sizes[0]),
            MaxWorkGroupSize(reply) => reply.send(applications::max_work_group_size(gpu.limits().max_items)),
            MaxWorkItemSizes(reply) => reply.send(&Geometry::folded_limits(*gpu.limits()).max_local),
            MaxWorkGroups3d(reply) => reply.send(Geometry::folded_limits(*gpu.limits()).max_groups),
            LocalMemSize(reply) => reply.send((gpu.local_memory() as u64).saturating_sub(RESERVED_LOCAL_BYTES.into())),
            ProgramSetSpecializationConstants(reply) | Bfloat16ConversionsNative(reply) => reply.send(true),
            // Only native code has the built-ins for it.
            AsyncBarrier(reply) => reply.send(false),
            other => native(other),
        }
    }

    fn image_argument(&self, surface: Handle, format: ur_image_format_t, channels: usize) -> Option<usize> {
        let is_blue_first = format.channelOrder == UR_IMAGE_CHANNEL_ORDER_BGRA;
        urox_spirv::image_argument(surface.0 as u64, format.channelType.0, channels as u32, is_blue_first)
            .map(|it| it as usize)
    }

    fn specialize(&self, image: &[u8], constants: &[Constant]) -> Result<Vec<u8>> {
        let constants: Vec<_> = constants.iter().map(|constant| (constant.id, &constant.value[..])).collect();
        urox_spirv::specialize(image, &constants).map_err(build_failure)
    }

    fn link(&'static self, gpu: &'static Gpu<T::Driver>, images: &[&[u8]], options: &str) -> Result<Arc<dyn Code>> {
        Ok(Arc::new(Translated::link(gpu, &self.0, images, options)?))
    }
}
