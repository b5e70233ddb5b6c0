//! The calls of `nvvm.h`.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_void};
use std::path::Path;

use urox_loaded::linker_reason;

use crate::destructors;

type Program = *mut c_void;
type Add = unsafe extern "C" fn(Program, *const u8, usize, *const c_char) -> i32;
/// A text's size, and the text.
type Output = (unsafe extern "C" fn(Program, *mut usize) -> i32, unsafe extern "C" fn(Program, *mut u8) -> i32);

/// The results that say nothing about the kernel.
const IR_VERSION_MISMATCH: i32 = 3;
const INVALID_OPTION: i32 = 7;

pub enum Refusal {
    /// This copy does not load, or does not know the architecture or the version of IR.
    Unusable(String),
    /// With the compiler's log.
    Kernel(String),
}

pub struct Library {
    pub ir_major_version: i32,
    create: unsafe extern "C" fn(*mut Program) -> i32,
    destroy: unsafe extern "C" fn(*mut Program) -> i32,
    add: Add,
    add_lazily: Add,
    compile: unsafe extern "C" fn(Program, i32, *const *const c_char) -> i32,
    result: Output,
    log: Output,
}

impl Library {
    pub fn load(path: &Path) -> Result<Self, String> {
        // SAFETY: libnvvm's initialisers are harmless, each type is that of `nvvm.h`, and the library is never unloaded.
        unsafe {
            let library = Box::leak(Box::new(destructors::load_without(path).map_err(linker_reason)?));
            macro_rules! symbol {
                ($name:literal) => {
                    *library.get($name).map_err(linker_reason)?
                };
            }
            let ir_version: unsafe extern "C" fn(*mut i32, *mut i32, *mut i32, *mut i32) -> i32 =
                symbol!("nvvmIRVersion");
            let mut ir_major_version = 0;
            ir_version(&mut ir_major_version, &mut 0, &mut 0, &mut 0);
            Ok(Self {
                ir_major_version,
                create: symbol!("nvvmCreateProgram"),
                destroy: symbol!("nvvmDestroyProgram"),
                add: symbol!("nvvmAddModuleToProgram"),
                add_lazily: symbol!("nvvmLazyAddModuleToProgram"),
                compile: symbol!("nvvmCompileProgram"),
                result: (symbol!("nvvmGetCompiledResultSize"), symbol!("nvvmGetCompiledResult")),
                log: (symbol!("nvvmGetProgramLogSize"), symbol!("nvvmGetProgramLog")),
            })
        }
    }

    /// Gives PTX.
    pub fn compile(&self, ir: &str, libdevice: Option<&[u8]>, options: &[String]) -> Result<Vec<u8>, Refusal> {
        let options: Vec<_> = options.iter().filter_map(|option| CString::new(option.as_str()).ok()).collect();
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let check = |status| if status == 0 { Ok(()) } else { Err(status) };
        let mut program = std::ptr::null_mut();
        // SAFETY: the program lives until it is destroyed below, each input comes with its length, and each output
        // buffer has the size that the library asked for.
        unsafe {
            check((self.create)(&mut program))
                .map_err(|status| Refusal::Unusable(format!("nvvmCreateProgram gave {status}")))?;
            let add = |add: Add, module: &[u8], name: &CStr| {
                check(add(program, module.as_ptr(), module.len(), name.as_ptr()))
            };
            let read = |(size_of, get): Output| {
                let mut size = 0;
                check(size_of(program, &mut size))?;
                let mut text = vec![0; size];
                check(get(program, text.as_mut_ptr()))?;
                text.pop();
                Ok(text)
            };
            let ptx = add(self.add, ir.as_bytes(), c"kernel")
                .and_then(|()| libdevice.map_or(Ok(()), |bitcode| add(self.add_lazily, bitcode, c"libdevice")))
                .and_then(|()| check((self.compile)(program, options.len() as i32, options.as_ptr())))
                .and_then(|()| read(self.result));
            let log = || String::from_utf8_lossy(&read(self.log).unwrap_or_default()).trim().to_owned();
            let ptx = ptx.map_err(|status| match status {
                IR_VERSION_MISMATCH | INVALID_OPTION => Refusal::Unusable(log()),
                _ => Refusal::Kernel(format!("{} (error {status})", log())),
            });
            (self.destroy)(&mut program);
            ptx
        }
    }
}
