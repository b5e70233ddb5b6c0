//! Loading and linking code.

use std::ffi::c_char;

use parking_lot::Mutex;

use super::{Handle, Out, Text, answer, answer_if_asked, array, write_text};
use crate::context::Context;
use crate::error::{Code, Result};
use crate::image::{self, Contents};
use crate::module::{self, LINKS, Link, MODULES, Module};

const INFO_LOG: u32 = 3;
const ERROR_LOG: u32 = 5;

/// The addresses that a caller's JIT options give for the logs.
#[derive(Clone, Copy, Default)]
pub struct JitLog {
    info: LogBuffer,
    error: LogBuffer,
}

#[derive(Clone, Copy, Default)]
struct LogBuffer {
    start: usize,
    size: usize,
    /// The option that held the size, where the driver writes the length of the log.
    size_option: usize,
}

impl JitLog {
    unsafe fn new(count: u32, options: *const u32, values: *mut usize) -> Result<Self> {
        let mut log = Self::default();
        // SAFETY: both arrays have `count` elements.
        let (options, given) = unsafe { (array(options, count as usize)?, array(values, count as usize)?) };
        for (index, (&option, &value)) in options.iter().zip(given).enumerate() {
            Code::INVALID_VALUE.unless(option <= 33, "a JIT option is unknown")?;
            let buffer = if option < ERROR_LOG { &mut log.info } else { &mut log.error };
            if option == INFO_LOG || option == ERROR_LOG {
                buffer.start = value;
            } else if option == INFO_LOG + 1 || option == ERROR_LOG + 1 {
                (buffer.size, buffer.size_option) = (value as u32 as usize, values.wrapping_add(index) as usize);
            }
        }
        Ok(log)
    }

    /// Logs the assembler's complaint. Like the real driver, it has nothing to say about a binary that does not fit.
    unsafe fn record<T>(self, outcome: Result<T>) -> Result<T> {
        let complaint = outcome.as_ref().err().filter(|error| error.reason.starts_with("ptxas"));
        for (buffer, text) in [(self.info, ""), (self.error, complaint.map_or("", |error| &error.reason))] {
            if buffer.size_option != 0 {
                // SAFETY: the options and their buffers outlive the load or the link that they were given to.
                unsafe {
                    *(buffer.size_option as *mut usize) = write_text(buffer.start as *mut c_char, buffer.size, text)
                };
            }
        }
        outcome
    }
}

pub unsafe fn cuModuleLoadData(module: Out<Handle>, image: *const u8) -> Result {
    // SAFETY: there are no options.
    unsafe { cuModuleLoadDataEx(module, image, 0, std::ptr::null(), std::ptr::null_mut()) }
}

pub use cuModuleLoadData as cuModuleLoadFatBinary;

pub unsafe fn cuModuleLoadDataEx(
    module: Out<Handle>,
    image: *const u8,
    count: u32,
    options: *const u32,
    values: *mut usize,
) -> Result {
    let context = Context::current()?;
    context.stall()?;
    // SAFETY: the caller offers a whole image, and `count` options.
    answer(module, || unsafe {
        JitLog::new(count, options, values)?
            .record(Module::load(context, image::at(image)?))
            .map(|it| MODULES.insert(it))
    })
}

pub fn cuModuleUnload(module: Handle) -> Result {
    let module = Context::current().and_then(|_| MODULES.remove(module))?;
    module.context.synchronize()
}

pub fn cuModuleGetFunction(function: Out<Handle>, module: Handle, name: Text) -> Result {
    answer(function, || Context::current().and_then(|_| MODULES.get(module))?.function(module, name.get()?))
}

pub fn cuModuleGetGlobal_v2(address: Out<u64>, size: Out<u64>, module: Handle, name: Text) -> Result {
    let module = Context::current().and_then(|_| MODULES.get(module))?;
    let variable = module.variable(name.get()?)?;
    answer_if_asked(address, variable.address);
    answer_if_asked(size, variable.size);
    Ok(())
}

pub unsafe fn cuLinkCreate_v2(count: u32, options: *const u32, values: *mut usize, link: Out<Handle>) -> Result {
    // SAFETY: the caller offers `count` options.
    let (context, log) = (Context::current()?, unsafe { JitLog::new(count, options, values) }?);
    answer(link, || Ok(LINKS.insert(Mutex::new(Link { context, units: Vec::new(), output: Vec::new(), log }))))
}

pub unsafe fn cuLinkAddData_v2(
    link: Handle,
    kind: u32,
    data: *const u8,
    size: usize,
    _name: Text,
    _count: u32,
    _options: *const u32,
    _values: *mut usize,
) -> Result {
    let link = Context::current().and_then(|_| LINKS.get(link))?;
    // SAFETY: the caller offers `size` bytes.
    let (mut link, data) = (link.lock(), unsafe { array(data, size) }?);
    Code::INVALID_IMAGE.unless(kind == image::link_input_kind(data), "the data is not of the stated kind")?;
    match image::open(data, &link.context.device.model)? {
        Contents::Ptx(units) => link.units.extend(units),
        Contents::MachineCode { .. } => return Err(Code::NO_BINARY_FOR_GPU.because("the fake links only PTX")),
    }
    Ok(())
}

pub unsafe fn cuLinkComplete(link: Handle, cubin: Out<*const u8>, size: Out<usize>) -> Result {
    let link = Context::current().and_then(|_| LINKS.get(link))?;
    let mut link = link.lock();
    let model = &link.context.device.model;
    // SAFETY: the options given to `cuLinkCreate` are still valid.
    let program = unsafe { link.log.record(module::compile(&link.units, model)) }?;
    link.output = image::cubin_with_ptx(model, &link.units, &program.kernel_names());
    answer_if_asked(size, link.output.len());
    answer(cubin, || Ok(link.output.as_ptr()))
}

pub fn cuLinkDestroy(link: Handle) -> Result {
    crate::driver::devices().and_then(|_| LINKS.remove(link)).map(drop)
}
