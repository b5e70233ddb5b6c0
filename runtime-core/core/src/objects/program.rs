//! Programs: the caller's bytes, and what building them gave.

use std::collections::{HashMap, HashSet};
use std::ffi::{CStr, CString};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use urox_abi::*;
use urox_image::RefusalKind;

use super::{Context, Device, kind};
use crate::backend::metadata::Metadata;
use crate::backend::{Backend, Build, Constant, Device as _, Image, Input, KeptBytes, Program as _, Step};
use crate::pool::POOL;
use crate::{Error, Object, Result, Shared, ensure};

pub struct Program<B: Backend> {
    pub(crate) state: Mutex<State<B>>,
    pub(crate) source: Source<B>,
    pub(crate) metadata: Metadata,
    declared_constants: OnceLock<Option<HashMap<u32, usize>>>,
    pub(crate) devices: Vec<Shared<Device<B>>>,
    pub(crate) context: Shared<Context<B>>,
}

pub(crate) enum Source<B: Backend> {
    Il(Vec<u8>),
    /// One for each of the program's devices.
    Binaries(Vec<Arc<Vec<u8>>>),
    Adopted(Arc<B::Program>),
    Linked,
}

pub(crate) struct State<B: Backend> {
    pub built: Option<Built<B>>,
    pub constants: Vec<Constant>,
    pub options: CString,
    pub log: String,
    pub failed: bool,
    /// The device globals that have been given a pointer, or as many bytes as one has.
    pub pointed_globals: HashSet<CString>,
}

pub(crate) struct Built<B: Backend> {
    pub inner: Arc<B::Program>,
    pub kind: ur_program_binary_type_t,
    pub devices: Vec<Shared<Device<B>>>,
}

kind!(Program<Backend>, ur_program_handle_t_, "program", UR_RESULT_ERROR_INVALID_PROGRAM);

impl<B: Backend> Program<B> {
    pub(crate) fn new(
        context: &Object<Context<B>>,
        devices: Vec<Shared<Device<B>>>,
        source: Source<B>,
        metadata: Metadata,
    ) -> Shared<Self> {
        let state = State {
            built: None,
            constants: Vec::new(),
            options: CString::default(),
            log: String::new(),
            failed: false,
            pointed_globals: HashSet::new(),
        };
        Object::new(Self {
            state: Mutex::new(state),
            source,
            metadata,
            declared_constants: OnceLock::new(),
            devices,
            context: context.share(),
        })
    }

    /// Compiles or builds the program's source, or links `objects`. Every failure is told in the build log.
    pub(crate) fn build(
        &self,
        step: Step,
        mut devices: Vec<Shared<Device<B>>>,
        objects: &[&B::Program],
        options: &CStr,
    ) -> Result<()> {
        let kind = match step {
            Step::Compile => UR_PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
            Step::Build => UR_PROGRAM_BINARY_TYPE_EXECUTABLE,
        };
        let mut state = self.state.lock();
        if let Some(built) = state.built.as_ref().filter(|built| built.kind == kind) {
            let unchanged = *state.options == *options && state.constants.is_empty();
            let has_no_source = matches!(self.source, Source::Linked);
            if (unchanged || has_no_source) && devices.iter().all(|device| built.devices.contains(device)) {
                return Ok(());
            }
            devices.retain(|device| !built.devices.contains(device));
            devices.splice(0..0, built.devices.iter().cloned());
        }
        let mut log = String::new();
        let result = self.images(&devices).and_then(|images| {
            let input = match &self.source {
                Source::Adopted(program) => Input::Adopted(&**program),
                Source::Linked if objects.is_empty() => {
                    return Err(Error::new(
                        UR_RESULT_ERROR_INVALID_OPERATION,
                        "a linked program has no source to build",
                    ));
                }
                Source::Linked => Input::Objects(objects),
                source => Input::Images { images: &images, is_il: matches!(source, Source::Il(_)) },
            };
            let devices: Vec<_> = devices.iter().map(|device| &device.inner).collect();
            let (constants, metadata) = (&state.constants[..], &self.metadata);
            let build = Build { step, devices: &devices, input, options, constants, metadata };
            POOL.retry(|| {
                log.clear();
                B::Program::build(&self.context.inner, &build, &mut log)
            })
        });
        log.retain(|character| character != '\0');
        (state.options, state.failed) = (options.to_owned(), result.is_err());
        state.log = match &result {
            Ok(_) => log,
            Err(error) if error.to_string().contains(&*urox_image::names::readable(log.trim())) => error.to_string(),
            Err(error) => format!("{error}\nThe driver's log:\n{log}"),
        };
        let built = Built { inner: Arc::new(result.map_err(Error::quiet)?), kind, devices };
        self.context.work.retire(state.built.replace(built));
        Ok(())
    }

    /// For each device, the code in the caller's bytes that it can run.
    fn images(&self, devices: &[Shared<Device<B>>]) -> Result<Vec<Image<'_>>> {
        let mut images = Vec::new();
        for device in devices {
            let Some(bytes) = self.source_for(device)? else { break };
            let closer = super::closest_image::closer(bytes, &device.inner.describe().target);
            let given = self.binary_for(device).map(|it| it.clone() as KeptBytes);
            let (bytes, kept) = closer.map_or((bytes, given), |closer| (closer, Some(Arc::new(closer))));
            let choice = urox_image::choose(bytes, &device.inner.describe().image_device()).map_err(|refusal| {
                let code = match refusal.kind {
                    RefusalKind::TooLarge => UR_RESULT_ERROR_UNSUPPORTED_SIZE,
                    _ => UR_RESULT_ERROR_INVALID_BINARY,
                };
                Error::new(code, refusal.to_string())
            })?;
            images.push(Image { bytes, kept, choice });
        }
        Ok(images)
    }

    fn binary_for(&self, device: &Object<Device<B>>) -> Option<&Arc<Vec<u8>>> {
        let Source::Binaries(binaries) = &self.source else { return None };
        binaries.get(self.devices.iter().position(|own| **own == *device)?)
    }

    pub(crate) fn source_for(&self, device: &Object<Device<B>>) -> Result<Option<&[u8]>> {
        self.context.index_of(device)?;
        match &self.source {
            Source::Il(bytes) => Ok(Some(bytes)),
            Source::Binaries(_) => match self.binary_for(device) {
                Some(binary) => Ok(Some(binary)),
                None => {
                    let message = format!("the program was given no binary for {}", device.name());
                    Err(Error::new(UR_RESULT_ERROR_INVALID_DEVICE, message))
                }
            },
            Source::Adopted(_) | Source::Linked => Ok(None),
        }
    }

    /// The size of each specialization constant, by its id, if the source tells.
    pub(crate) fn declared_constants(&self) -> Option<&HashMap<u32, usize>> {
        let Source::Il(il) = &self.source else { return None };
        self.declared_constants.get_or_init(|| urox_image::specialization_constants(il)).as_ref()
    }

    pub(crate) fn executable(&self) -> Result<Arc<B::Program>> {
        let (inner, kind) = self.built()?;
        let code = UR_RESULT_ERROR_INVALID_PROGRAM_EXECUTABLE;
        ensure!(kind == UR_PROGRAM_BINARY_TYPE_EXECUTABLE, code, "the program is not executable yet; build or link it");
        Ok(inner)
    }

    pub(crate) fn built(&self) -> Result<(Arc<B::Program>, ur_program_binary_type_t)> {
        let state = self.state.lock();
        state.built.as_ref().map(|built| (built.inner.clone(), built.kind)).ok_or_else(|| {
            let message = match state.failed {
                true => format!("the program's build failed: {}", state.log),
                false => "the program has not been built; call urProgramBuild first".to_owned(),
            };
            Error::new(UR_RESULT_ERROR_INVALID_PROGRAM_EXECUTABLE, message)
        })
    }
}

impl<B: Backend> Drop for Program<B> {
    fn drop(&mut self) {
        self.context.work.retire(self.state.get_mut().built.take());
    }
}
