//! Modules and kernels.

use std::ffi::CStr;
use std::ptr::null;
use std::sync::{Arc, OnceLock};

use urox_core::Pointer;
use urox_core::backend::Argument;

use super::*;

/// One input of a module.
#[derive(Clone)]
pub struct Source {
    pub code: Arc<[u8]>,
    pub is_spirv: bool,

    /// The driver takes a constant's size from the module, so each value has room for the widest type.
    pub constants: Vec<(u32, u64)>,
}

pub struct Module {
    handle: Plain<ze_module_handle_t>,
    owned: bool,
    /// Whether it has 32-bit offsets, once that is known. SPIR-V is built without them where that matters.
    pub is_narrow: OnceLock<bool>,
    _context: Arc<Context>,
}

/// Runs a call that may leave a build log, and adds that to `log`.
fn logged<T>(log: &mut String, run: impl FnOnce(*mut ze_module_build_log_handle_t) -> Result<T>) -> Result<T> {
    let mut handle = null_mut();
    let result = run(&mut handle);
    if !handle.is_null() {
        *log +=
            &text(&sized(|size, out| call!(zeModuleBuildLogGetString(handle, size, out.cast()))).unwrap_or_default());
        destroy!(zeModuleBuildLogDestroy(handle));
    }
    result
}

impl Module {
    /// Builds one source, or links several of SPIR-V through the module program extension.
    pub fn new(
        context: &Arc<Context>,
        device: Device,
        sources: &[Source],
        options: &CStr,
        log: &mut String,
    ) -> Result<Self> {
        let mut tables: Vec<(Vec<u32>, Vec<*const c_void>)> = sources
            .iter()
            .map(|source| {
                source.constants.iter().map(|(id, value)| (*id, std::ptr::from_ref(value).cast::<c_void>())).unzip()
            })
            .collect();
        let constants: Vec<_> = tables
            .iter_mut()
            .map(|(ids, values)| ze_module_constants_t {
                numConstants: ids.len() as u32,
                pConstantIds: ids.as_ptr(),
                pConstantValues: values.as_mut_ptr(),
            })
            .collect();
        let mut constants: Vec<_> = constants.iter().map(std::ptr::from_ref).collect();
        let sizes: Vec<_> = sources.iter().map(|source| source.code.len()).collect();
        let mut codes: Vec<_> = sources.iter().map(|source| source.code.as_ptr()).collect();
        // Intel's driver joins all the option strings with no space between them, so there must be only one.
        let mut all_options = vec![null(); sources.len()];
        all_options[0] = options.as_ptr();
        // The first source is given twice: the validation layer wants these fields even where they are ignored.
        let mut desc = record!(
            ze_module_desc_t,
            ZE_STRUCTURE_TYPE_MODULE_DESC,
            format: if sources[0].is_spirv { ZE_MODULE_FORMAT_IL_SPIRV } else { ZE_MODULE_FORMAT_NATIVE },
            inputSize: sizes[0],
            pInputModule: codes[0],
            pBuildFlags: if sources.len() > 1 { null() } else { options.as_ptr() },
            pConstants: if sources[0].constants.is_empty() { null() } else { constants[0] },
        );
        let mut all = record!(
            ze_module_program_exp_desc_t,
            ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC,
            count: sources.len() as u32,
            inputSizes: sizes.as_ptr(),
            pInputModules: codes.as_mut_ptr(),
            pBuildFlags: all_options.as_mut_ptr(),
            pConstants: constants.as_mut_ptr(),
        );
        desc.pNext = chain_if(sources.len() > 1, &mut all);
        let handle =
            logged(log, |log| created(|out| call!(zeModuleCreate(*context.handle, *device.0, &desc, out, log))))?;
        let is_narrow = if sources[0].is_spirv { false.into() } else { OnceLock::new() };
        Ok(Self { handle, owned: true, is_narrow, _context: context.clone() })
    }

    pub fn adopt(context: &Arc<Context>, native: usize, owned: bool) -> Self {
        Self { handle: Plain::from_native(native), owned, is_narrow: OnceLock::new(), _context: context.clone() }
    }

    pub fn native(&self) -> usize {
        self.handle.native()
    }

    /// The driver makes a module even if it has imports, in case they are linked later. This names them in `log`.
    pub fn require_linked(&self, log: &mut String) -> Result<()> {
        let blank = record!(ze_module_properties_t, ZE_STRUCTURE_TYPE_MODULE_PROPERTIES);
        let properties = filled(blank, |out| call!(zeModuleGetProperties(*self.handle, out)));
        if properties.is_ok_and(|properties| properties.flags & ZE_MODULE_PROPERTY_FLAG_IMPORTS != 0) {
            logged(log, |log| call!(zeModuleDynamicLink(1, &mut { *self.handle }, log)))?;
        }
        Ok(())
    }

    pub fn binary(&self) -> Result<Vec<u8>> {
        sized(|size, out| call!(zeModuleGetNativeBinary(*self.handle, size, out)))
    }

    pub fn kernel_names(&self) -> Result<Vec<String>> {
        let names = listed(null(), |count, out| call!(zeModuleGetKernelNames(*self.handle, count, out)))?;
        // SAFETY: the driver gave C strings that last as long as the module.
        Ok(names.into_iter().map(|name| text(unsafe { CStr::from_ptr(name) }.to_bytes())).collect())
    }

    pub fn global(&self, name: &CStr) -> Result<(Pointer, usize)> {
        let mut size = 0;
        let address = created(|out| call!(zeModuleGetGlobalPointer(*self.handle, name.as_ptr(), &mut size, out)))?;
        // SAFETY: the driver gave it.
        Ok((unsafe { Pointer::new(*address) }, size))
    }

    pub fn kernel(self: &Arc<Self>, name: &CStr) -> Result<Kernel> {
        let desc = record!(ze_kernel_desc_t, ZE_STRUCTURE_TYPE_KERNEL_DESC, pKernelName: name.as_ptr());
        let handle = created(|out| call!(zeKernelCreate(*self.handle, &desc, out)))?;
        Ok(Kernel { handle, owned: true, module: Some(self.clone()) })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        if self.owned {
            destroy!(zeModuleDestroy(*self.handle));
        }
    }
}

pub struct Kernel {
    pub(super) handle: Plain<ze_kernel_handle_t>,
    owned: bool,
    pub module: Option<Arc<Module>>,
}

impl Kernel {
    pub fn adopt(native: usize, owned: bool) -> Self {
        Self { handle: Plain::from_native(native), owned, module: None }
    }

    pub fn native(&self) -> usize {
        self.handle.native()
    }

    pub fn properties(&self) -> Result<Plain<ze_kernel_properties_t>> {
        let blank = record!(ze_kernel_properties_t, ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES);
        filled(blank, |out| call!(zeKernelGetProperties(*self.handle, out)))
    }

    pub fn name(&self) -> Result<String> {
        sized(|size, out| call!(zeKernelGetName(*self.handle, size, out.cast()))).map(|name| text(&name))
    }

    pub fn attributes(&self) -> Result<String> {
        let characters = listed(0, |size, mut out: *mut c_char| {
            call!(zeKernelGetSourceAttributes(
                *self.handle,
                size,
                if out.is_null() { null_mut() } else { &raw mut out }
            ))
        });
        characters.map(|characters| fixed_text(&characters))
    }

    #[inline]
    pub fn set_argument(&mut self, index: u32, argument: &Argument) -> Result<()> {
        let (size, value): (usize, *const c_void) = match argument {
            Argument::Value(bytes) => (bytes.len(), bytes.as_ptr().cast()),
            Argument::Pointer(Pointer::NULL) => (size_of::<usize>(), null()),
            Argument::Pointer(pointer) => {
                return call!(zeKernelSetArgumentValue(
                    *self.handle,
                    index,
                    size_of::<usize>(),
                    std::ptr::from_ref(&pointer.raw()).cast()
                ));
            }
            Argument::NativeBuffer(address) => (size_of::<usize>(), std::ptr::from_ref(address).cast()),
            Argument::Local(size) => (*size, null()),
        };
        call!(zeKernelSetArgumentValue(*self.handle, index, size, value))
    }

    #[inline]
    pub fn set_group_size(&mut self, [x, y, z]: [u32; 3]) -> Result<()> {
        call!(zeKernelSetGroupSize(*self.handle, x, y, z))
    }

    pub fn set_global_offset(&mut self, [x, y, z]: [u32; 3]) -> Result<()> {
        call!(zeKernelSetGlobalOffsetExp(*self.handle, x, y, z))
    }

    /// Makes all USM resident for each launch, since the driver cannot see the pointers inside arguments and memory.
    pub fn allow_indirect_access(&mut self) -> Result<()> {
        let flags = ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST
            | ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE
            | ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED;
        call!(zeKernelSetIndirectAccess(*self.handle, flags))
    }

    pub fn set_cache_config(&mut self, flags: ze_cache_config_flags_t) -> Result<()> {
        call!(zeKernelSetCacheConfig(*self.handle, flags))
    }

    pub fn max_cooperative_groups(&mut self, group: [u32; 3]) -> Result<u32> {
        // The answer is for the current group size, and Intel's driver aborts if there is none.
        self.set_group_size(group)?;
        filled(0, |out| call!(zeKernelSuggestMaxCooperativeGroupCount(*self.handle, out))).map(|count| *count)
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        if self.owned {
            destroy!(zeKernelDestroy(*self.handle));
        }
    }
}
