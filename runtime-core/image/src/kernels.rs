//! The kernels that a piece of code defines.

use object::{
    LittleEndian as LE, elf,
    read::elf::{FileHeader, Sym},
};

use crate::{
    Choice, Format,
    read::{self, Flaw, elf::Elf, elf::malformed},
};

/// Set in `st_other` of a cubin's symbols for functions that the host can launch.
const CUDA_ENTRY: u8 = 0x10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    pub name: String,
    /// The explicit parameters, in order. Only AMD code objects state them.
    pub parameters: Option<Vec<Parameter>>,
}

/// A place in a kernel's argument block, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub offset: u32,
    pub size: u32,
}

pub(crate) fn of(choice: &Choice) -> Result<Vec<Kernel>, Flaw> {
    let names = match choice.format {
        Format::AmdCodeObject => return read::amd::kernels(Elf::parse(&choice.code)?),
        Format::Cubin => cubin_kernel_names(&choice.code)?,
        Format::Ptx => read::ptx::kernel_names(&choice.code),
        Format::Spirv => read::spirv::kernel_names(&choice.code),
        Format::Native => Vec::new(),
    };
    Ok(names.into_iter().map(|name| Kernel { name, parameters: None }).collect())
}

fn cubin_kernel_names(cubin: &[u8]) -> Result<Vec<String>, Flaw> {
    let sections = Elf::parse(cubin)?.header.sections(LE, cubin).map_err(malformed)?;
    let symbols = sections.symbols(LE, cubin, elf::SHT_SYMTAB).map_err(malformed)?;
    let mut names = Vec::new();
    let mut total = 0;
    for symbol in
        symbols.iter().filter(|symbol| symbol.st_type() == elf::STT_FUNC && symbol.st_other().0 & CUDA_ENTRY != 0)
    {
        let name = symbols.symbol_name(LE, symbol).map_err(malformed)?;
        total += name.len();
        if total > cubin.len() {
            return Err(Flaw::damaged("the cubin's kernels share their names"));
        }
        names.push(String::from_utf8_lossy(name).into_owned());
    }
    Ok(names)
}
