//! What a plain walk tells about a module. It is much quicker than reading one for translation.

use std::collections::{HashMap, HashSet};

use spirv::{Capability, Decoration, Op};

use crate::error::{Problem, Result, malformed};
use crate::words::{HEADER_WORDS, Instruction, has_magic, instructions, words};

/// The start of a module.
#[derive(Clone, Copy, Debug, Default)]
pub struct Head {
    /// Major and minor.
    pub version: (u16, u16),
    pub needs_fp16: bool,
    pub needs_fp64: bool,
    pub needs_atomic64: bool,
}

/// The module may be cut short after its capabilities.
pub fn head(module: &[u8]) -> Result<Head, Problem> {
    // Room for each capability that there is.
    const ENOUGH_BYTES: usize = 8 << 10;
    let words = words(&module[..module.len().min(ENOUGH_BYTES)]);
    let [_, version, ..] = *words.first_chunk::<HEADER_WORDS>().ok_or_else(|| malformed("it ends in its header"))?;
    let has = |wanted: Capability| {
        let all = instructions(&words, HEADER_WORDS).map_while(Result::ok);
        all.take_while(|it| it.op == Op::Capability).any(|it| it.operands.0 == [wanted as u32])
    };
    Ok(Head {
        version: ((version >> 16 & 0xff) as u16, (version >> 8 & 0xff) as u16),
        needs_fp16: has(Capability::Float16),
        needs_fp64: has(Capability::Float64),
        needs_atomic64: has(Capability::Int64Atomics),
    })
}

/// Finds the damage that cutting a module short does.
pub fn check_whole(module: &[u8]) -> Result<(), Problem> {
    if !module.len().is_multiple_of(4) {
        return Err(malformed("its length is not a multiple of 4"));
    }
    let (mut undefined_kernels, mut has_memory_model, mut in_function) = (HashSet::new(), false, false);
    for instruction in instructions(&words(module), HEADER_WORDS) {
        let Instruction { op, operands, .. } = instruction?;
        match op {
            Op::MemoryModel => has_memory_model = true,
            Op::EntryPoint => _ = undefined_kernels.insert(operands.get(1)?),
            Op::Function => (in_function, _) = (true, undefined_kernels.remove(&operands.get(1)?)),
            Op::FunctionEnd => in_function = false,
            _ => {}
        }
    }
    match (has_memory_model, in_function, undefined_kernels.is_empty()) {
        (false, ..) => Err(malformed("it has no memory model")),
        (_, true, _) => Err(malformed("it ends inside a function")),
        (.., false) => Err(malformed("a kernel that it declares has no code")),
        _ => Ok(()),
    }
}

pub fn kernel_names(module: &[u8]) -> Vec<String> {
    let words = words(module);
    let preamble = instructions(&words, HEADER_WORDS).map_while(Result::ok).take_while(|it| it.op != Op::Function);
    preamble.filter(|it| it.op == Op::EntryPoint).map(|it| it.operands.from(2).text()).collect()
}

/// The size in bytes of each specialization constant, by its `SpecId`. `None` unless the bytes are SPIR-V that can be
/// read up to its first function.
pub fn specialization_constants(module: &[u8]) -> Option<HashMap<u32, usize>> {
    let (mut spec_ids, mut type_sizes, mut sizes) = (HashMap::new(), HashMap::new(), HashMap::new());
    for instruction in instructions(&has_magic(module).then(|| words(module))?, HEADER_WORDS) {
        let Instruction { op, operands, .. } = instruction.ok()?;
        match (op, operands.0) {
            (Op::Decorate, &[id, kind, number]) if kind == Decoration::SpecId as u32 => _ = spec_ids.insert(id, number),
            (Op::TypeBool, &[id]) => _ = type_sizes.insert(id, 1),
            (Op::TypeInt | Op::TypeFloat, &[id, bits, ..]) => _ = type_sizes.insert(id, bits.div_ceil(8) as usize),
            (Op::SpecConstantTrue | Op::SpecConstantFalse | Op::SpecConstant, &[ty, id, ..]) => {
                if let Some(&number) = spec_ids.get(&id) {
                    sizes.insert(number, *type_sizes.get(&ty)?);
                }
            }
            (Op::Function, _) => break,
            _ => {}
        }
    }
    Some(sizes)
}
