//! Programs.

use std::sync::Arc;

use super::distinct;
use super::prelude::*;
use crate::backend::metadata::{Metadata, Value};
use crate::backend::{Constant, Step};

counted!(Program, fn urProgramRetain<>, fn urProgramRelease<>);

/// # Safety
/// `properties` are as UR specifies them.
unsafe fn metadata(properties: Option<&ur_program_properties_t>) -> Result<Metadata> {
    let mut metadata = Metadata::default();
    let Some(properties) = properties else { return Ok(metadata) };
    let agree = properties.count > 0 || properties.pMetadatas.is_null();
    ensure!(agree, UR_RESULT_ERROR_INVALID_SIZE, "pMetadatas is given with a count of zero");
    // SAFETY: the caller's promise; each entry's type says which member of its union is set.
    unsafe {
        for entry in borrow_array(properties.pMetadatas, properties.count as usize, "pMetadatas")? {
            let value = match entry.r#type {
                UR_PROGRAM_METADATA_TYPE_UINT32 => Value::Number(entry.value.data32.into()),
                UR_PROGRAM_METADATA_TYPE_UINT64 => Value::Number(entry.value.data64),
                _ => Value::Bytes(borrow_array(entry.value.pData.cast(), entry.size, "pData")?),
            };
            let name =
                CStr::from_ptr(entry.pName.as_ref().ok_or_else(|| Error::null_pointer("pName"))?).to_string_lossy();
            ensure!(
                metadata.add(&name, value).is_some(),
                UR_RESULT_ERROR_INVALID_VALUE,
                "the metadata {name} is malformed"
            );
        }
    }
    Ok(metadata)
}

/// # Safety
/// `start` is null or has `length` bytes.
unsafe fn copy_image(start: *const u8, length: usize) -> Result<Vec<u8>> {
    ensure!(length > 0, UR_RESULT_ERROR_INVALID_SIZE, "a device image cannot be empty");
    // SAFETY: the caller's promise.
    Ok(unsafe { borrow_array(start, length, "the image") }?.to_vec())
}

pub unsafe fn urProgramCreateWithIL<B: Backend>(
    context: &Object<Context<B>>,
    il: *const c_void,
    length: usize,
    properties: Option<&ur_program_properties_t>,
    out: Out<ur_program_handle_t>,
) -> Result<()> {
    // SAFETY: UR requires `length` bytes and valid properties.
    let (il, metadata) = unsafe { (copy_image(il.cast(), length)?, metadata(properties)?) };
    out.give(Program::new(context, context.devices.to_vec(), Source::Il(il), metadata))
}

pub unsafe fn urProgramCreateWithBinary<B: Backend>(
    context: &Object<Context<B>>,
    Objects(devices): Objects<Device<B>>,
    lengths: &[usize],
    binaries: &[*const u8],
    properties: Option<&ur_program_properties_t>,
    out: Out<ur_program_handle_t>,
) -> Result<()> {
    check_devices(context, devices)?;
    // SAFETY: UR requires binaries of those lengths and valid properties.
    let (binaries, metadata) = unsafe {
        let binaries = binaries.iter().zip(lengths).map(|(&start, &length)| copy_image(start, length).map(Into::into));
        (binaries.collect::<Result<_>>()?, metadata(properties)?)
    };
    let devices = devices.iter().map(|device| device.share()).collect();
    out.give(Program::new(context, devices, Source::Binaries(binaries), metadata))
}

fn check_devices<B: Backend>(context: &Context<B>, devices: &[&Object<Device<B>>]) -> Result<()> {
    ensure!(!devices.is_empty(), UR_RESULT_ERROR_INVALID_SIZE, "a program needs at least one device");
    devices.iter().try_for_each(|device| context.index_of(device).map(drop))
}

macro_rules! build_step {
    (fn $for_all:ident<>, fn $for_some:ident<>, $step:expr) => {
        pub fn $for_all<B: Backend>(
            _: &Object<Context<B>>,
            program: &Object<Program<B>>,
            options: &CStr,
        ) -> Result<()> {
            program.build($step, program.devices.clone(), &[], options)
        }

        pub fn $for_some<B: Backend>(
            program: &Object<Program<B>>,
            Objects(devices): Objects<Device<B>>,
            options: &CStr,
        ) -> Result<()> {
            check_devices(&program.context, devices)?;
            program.build($step, distinct(devices), &[], options)
        }
    };
}
build_step!(fn urProgramBuild<>, fn urProgramBuildExp<>, Step::Build);
build_step!(fn urProgramCompile<>, fn urProgramCompileExp<>, Step::Compile);

pub fn urProgramLink<B: Backend>(
    context: &Object<Context<B>>,
    programs: Objects<Program<B>>,
    options: &CStr,
    out: Out<ur_program_handle_t>,
) -> Result<()> {
    let built_for = |program: &Program<B>, device: &Object<Device<B>>| {
        program.state.lock().built.as_ref().is_none_or(|built| built.devices.iter().any(|own| **own == *device))
    };
    let devices = context.devices.iter().map(|device| &**device);
    let devices: Vec<_> =
        devices.filter(|device| programs.0.iter().all(|program| built_for(program, device))).collect();
    urProgramLinkExp(context, Objects(&devices), programs, options, out)
}

/// A link that fails still gives a program, which holds the log.
pub fn urProgramLinkExp<B: Backend>(
    context: &Object<Context<B>>,
    Objects(devices): Objects<Device<B>>,
    Objects(programs): Objects<Program<B>>,
    options: &CStr,
    out: Out<ur_program_handle_t>,
) -> Result<()> {
    ensure!(!programs.is_empty(), UR_RESULT_ERROR_INVALID_SIZE, "there are no programs to link");
    check_devices(context, devices)?;
    let (mut metadata, mut objects) = (Metadata::default(), Vec::new());
    for program in programs {
        ensure!(*program.context == *context, UR_RESULT_ERROR_INVALID_CONTEXT, "a program belongs to another context");
        // A binary may be an object already, which the caller need not compile.
        if matches!(program.source, Source::Binaries(_)) && program.state.lock().built.is_none() {
            program.build(Step::Compile, distinct(devices), &[], c"")?;
        }
        metadata.merge(&program.metadata);
        objects.push(program.built().map_err(|error| error.with_code(UR_RESULT_ERROR_INVALID_PROGRAM))?.0);
    }
    let linked = Program::new(context, distinct(devices), Source::Linked, metadata);
    let result =
        linked.build(Step::Build, distinct(devices), &objects.iter().map(|it| &**it).collect::<Vec<_>>(), options);
    out.give(linked).and(result)
}

pub fn urProgramGetInfo<B: Backend>(program: &Object<Program<B>>, query: ProgramQuery) -> Result<Answered> {
    match query {
        ProgramQuery::ReferenceCount(reply) => reply.send(program.references()),
        ProgramQuery::Context(reply) => reply.send(program.context.handle()),
        ProgramQuery::NumDevices(reply) => reply.send(program.devices.len() as u32),
        ProgramQuery::Devices(reply) => reply.send(&program.devices.iter().map(|it| it.handle()).collect::<Vec<_>>()),
        ProgramQuery::Il(reply) => reply.send_bytes(if let Source::Il(il) = &program.source { il } else { &[] }),
        ProgramQuery::BinarySizes(reply) => reply.send(&binaries(program)?.iter().map(Vec::len).collect::<Vec<_>>()),
        ProgramQuery::Binaries(reply) => reply.scatter(&binaries(program)?),
        ProgramQuery::NumKernels(reply) => reply.send(program.executable()?.kernel_names()?.len()),
        ProgramQuery::KernelNames(reply) => reply.send(&program.executable()?.kernel_names()?.join(";")),
    }
}

fn binaries<B: Backend>(program: &Program<B>) -> Result<Vec<Vec<u8>>> {
    let state = program.state.lock();
    let binary = |(index, device): (usize, &Shared<Device<B>>)| match (&state.built, &program.source) {
        (Some(built), _) if built.devices.contains(device) => built.inner.binary(&device.inner),
        (_, Source::Binaries(given)) => Ok(given[index].to_vec()),
        _ => Ok(Vec::new()),
    };
    program.devices.iter().enumerate().map(binary).collect()
}

pub fn urProgramGetBuildInfo<B: Backend>(
    program: &Object<Program<B>>,
    device: &Object<Device<B>>,
    query: ProgramBuildQuery,
) -> Result<Answered> {
    program.context.index_of(device)?;
    let state = program.state.lock();
    let built = state.built.as_ref().filter(|built| built.devices.iter().any(|own| **own == *device));
    let kind = built.map_or(UR_PROGRAM_BINARY_TYPE_NONE, |built| built.kind);
    match query {
        ProgramBuildQuery::Status(reply) if state.failed => reply.send(UR_PROGRAM_BUILD_STATUS_ERROR),
        ProgramBuildQuery::Status(reply) if kind == UR_PROGRAM_BINARY_TYPE_NONE => {
            reply.send(UR_PROGRAM_BUILD_STATUS_NONE)
        }
        ProgramBuildQuery::Status(reply) => reply.send(UR_PROGRAM_BUILD_STATUS_SUCCESS),
        ProgramBuildQuery::Options(reply) => reply.send(&state.options.to_string_lossy()),
        ProgramBuildQuery::Log(reply) => reply.send(&state.log),
        ProgramBuildQuery::BinaryType(reply) => reply.send(kind),
    }
}

pub unsafe fn urProgramSetSpecializationConstants<B: Backend>(
    program: &Object<Program<B>>,
    constants: &[ur_specialization_constant_info_t],
) -> Result<()> {
    ensure!(!constants.is_empty(), UR_RESULT_ERROR_INVALID_SIZE, "there are no constants to set");
    let specializes = |device: &Shared<Device<B>>| {
        Reply::capture(|reply| device.inner.info(DeviceQuery::ProgramSetSpecializationConstants(reply)))
            .unwrap_or(false)
    };
    if !program.devices.iter().all(specializes) {
        return Err(Error::unsupported("this device's driver does not specialize a program at its build"));
    }
    let declared = program.declared_constants();
    let copy = |&ur_specialization_constant_info_t { id, size, pValue }: &_| {
        let valid = size > 0 && !pValue.is_null();
        ensure!(valid, UR_RESULT_ERROR_INVALID_VALUE, "specialization constant {id} has no value");
        if let Some(wanted) = declared.map(|sizes| sizes.get(&id)) {
            let unknown = || {
                Error::new(UR_RESULT_ERROR_INVALID_SPEC_ID, format!("the program has no specialization constant {id}"))
            };
            let (wanted, code) = (*wanted.ok_or_else(unknown)?, UR_RESULT_ERROR_INVALID_VALUE);
            ensure!(size == wanted, code, "specialization constant {id} takes {wanted} bytes, not {size}");
        }
        // SAFETY: UR requires a value of that size.
        Ok(Constant { id, value: unsafe { borrow_array(pValue.cast(), size, "pValue") }?.to_vec() })
    };
    let constants = constants.iter().map(copy).collect::<Result<Vec<_>>>()?;
    let mut state = program.state.lock();
    state.constants.retain(|old| constants.iter().all(|new| new.id != old.id));
    state.constants.extend(constants);
    Ok(())
}

pub fn urProgramGetFunctionPointer<B: Backend>(
    device: &Object<Device<B>>,
    program: &Object<Program<B>>,
    name: &CStr,
    out: Out<*mut c_void>,
) -> Result<()> {
    let executable = program.executable()?;
    // Intel's CPU driver throws a C++ exception for a name that it does not know.
    if !executable.kernel_names()?.iter().any(|known| known.as_bytes() == name.to_bytes()) {
        return Err(
            Error::new(UR_RESULT_ERROR_INVALID_KERNEL_NAME, format!("the program has no kernel {name:?}")).quiet()
        );
    }
    out.put(executable.function_pointer(&device.inner, name).map_err(Error::quiet)?.raw())
}

pub fn urProgramGetGlobalVariablePointer<B: Backend>(
    device: &Object<Device<B>>,
    program: &Object<Program<B>>,
    name: &CStr,
    size: Out<usize>,
    pointer: Out<*mut c_void>,
) -> Result<()> {
    let global = program.executable()?.global(&device.inner, name, &program.metadata)?;
    pointer.put(global.0.raw()).and(size.put(global.1))
}

/// The driver has no object for a program until its build, so one that has had none gets one with no options.
pub fn urProgramGetNativeHandle<B: Backend>(program: &Object<Program<B>>, native: Out<usize>) -> Result<()> {
    if program.built().is_err() && !program.state.lock().failed {
        program.build(Step::Build, program.devices.clone(), &[], c"")?;
    }
    native.put(program.built()?.0.native()?)
}

pub fn urProgramCreateWithNativeHandle<B: Backend>(
    native: usize,
    context: &Object<Context<B>>,
    properties: Option<&ur_program_native_properties_t>,
    out: Out<ur_program_handle_t>,
) -> Result<()> {
    out.give(adopt_program(context, native, owned!(properties))?)
}

pub(super) fn adopt_program<B: Backend>(
    context: &Object<Context<B>>,
    native: usize,
    owned: bool,
) -> Result<Shared<Program<B>>> {
    let (inner, kind) = B::Program::adopt(&context.inner, native, owned)?;
    let (inner, devices) = (Arc::new(inner), context.devices.to_vec());
    let program = Program::new(context, devices.clone(), Source::Adopted(inner.clone()), Metadata::default());
    program.state.lock().built = Some(Built { inner, kind, devices });
    Ok(program)
}
