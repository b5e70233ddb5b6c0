//! SPIR-V modules, in either byte order.

use std::collections::{HashMap, HashSet};

use super::{Flaw, Result};
use crate::{Aspects, Version, code::Code};

const MAGIC: u32 = 0x0723_0203;
const HEADER_BYTES: usize = 20;

const OP_MEMORY_MODEL: u32 = 14;
const OP_ENTRY_POINT: u32 = 15;
const OP_CAPABILITY: u32 = 17;
const OP_TYPE_BOOL: u32 = 20;
const OP_TYPE_INT: u32 = 21;
const OP_TYPE_FLOAT: u32 = 22;
const OP_SPEC_CONSTANT_TRUE: u32 = 48;
const OP_SPEC_CONSTANT: u32 = 50;
const OP_FUNCTION: u32 = 54;
const OP_FUNCTION_END: u32 = 56;
const OP_DECORATE: u32 = 71;

const DECORATION_SPEC_ID: u32 = 1;

const CAPABILITY_FLOAT16: u32 = 9;
const CAPABILITY_FLOAT64: u32 = 10;
const CAPABILITY_INT64_ATOMICS: u32 = 12;

#[derive(Clone, Copy)]
struct Words<'a> {
    words: &'a [[u8; 4]],
    big_endian: bool,
}

impl<'a> Words<'a> {
    fn of(bytes: &'a [u8]) -> Self {
        Self { words: bytes.as_chunks().0, big_endian: bytes.starts_with(&MAGIC.to_be_bytes()) }
    }

    fn get(self, index: usize) -> Option<u32> {
        let word = *self.words.get(index)?;
        Some(if self.big_endian { u32::from_be_bytes(word) } else { u32::from_le_bytes(word) })
    }

    /// Each instruction's opcode and words, until the end or the first instruction that does not fit.
    fn instructions(self) -> impl Iterator<Item = Result<(u32, Words<'a>)>> {
        let mut rest = Self { words: self.words.get(HEADER_BYTES / 4..).unwrap_or_default(), ..self };
        std::iter::from_fn(move || {
            let first = rest.get(0)?;
            let split = rest.words.split_at_checked((first >> 16) as usize).filter(|(words, _)| !words.is_empty());
            let Some((words, after)) = split else {
                rest.words = &[];
                return Some(Err(broken("an instruction has an impossible length")));
            };
            rest.words = after;
            Some(Ok((first & 0xffff, Self { words, ..self })))
        })
    }

    fn string_from(self, start: usize) -> String {
        let bytes = (start..).map_while(|index| self.get(index)).flat_map(u32::to_le_bytes);
        String::from_utf8_lossy(&bytes.take_while(|&byte| byte != 0).collect::<Vec<_>>()).into_owned()
    }
}

fn broken(how: &str) -> Flaw {
    Flaw::Damaged(format!("the SPIR-V is truncated or corrupt ({how})"))
}

pub fn has_magic(bytes: &[u8]) -> bool {
    Words::of(bytes).get(0) == Some(MAGIC)
}

/// Needs only the start of the module: capabilities come first.
pub fn identify(bytes: &[u8]) -> Result<Code> {
    let module = Words::of(bytes);
    let word = module.get(1).filter(|_| bytes.len() >= HEADER_BYTES).ok_or_else(|| broken("it ends in its header"))?;
    let mut needs = Aspects::default();
    for (_, operands) in module.instructions().map_while(Result::ok).take_while(|&(op, _)| op == OP_CAPABILITY) {
        match operands.get(1) {
            Some(CAPABILITY_FLOAT16) => needs.fp16 = true,
            Some(CAPABILITY_FLOAT64) => needs.fp64 = true,
            Some(CAPABILITY_INT64_ATOMICS) => needs.atomic64 = true,
            _ => {}
        }
    }
    Ok(Code::Spirv { version: Version::new((word >> 16 & 0xff) as u16, (word >> 8 & 0xff) as u16), needs })
}

pub fn check_whole(bytes: &[u8]) -> Result<()> {
    if !bytes.len().is_multiple_of(4) {
        return Err(broken("its length is not a multiple of 4"));
    }
    let mut undefined_kernels = HashSet::new();
    let (mut has_memory_model, mut in_function) = (false, false);
    for instruction in Words::of(bytes).instructions() {
        match instruction? {
            (OP_MEMORY_MODEL, _) => has_memory_model = true,
            (OP_ENTRY_POINT, operands) => _ = undefined_kernels.insert(operands.get(2)),
            (OP_FUNCTION, operands) => {
                in_function = true;
                undefined_kernels.remove(&operands.get(2));
            }
            (OP_FUNCTION_END, _) => in_function = false,
            _ => {}
        }
    }
    match (has_memory_model, in_function, undefined_kernels.is_empty()) {
        (false, ..) => Err(broken("it has no memory model")),
        (_, true, _) => Err(broken("it ends inside a function")),
        (.., false) => Err(broken("a kernel that it declares has no code")),
        _ => Ok(()),
    }
}

pub fn kernel_names(bytes: &[u8]) -> Vec<String> {
    let preamble = Words::of(bytes).instructions().map_while(Result::ok).take_while(|&(op, _)| op != OP_FUNCTION);
    preamble.filter(|&(op, _)| op == OP_ENTRY_POINT).map(|(_, operands)| operands.string_from(3)).collect()
}

/// The size in bytes of each specialization constant, by its SpecId. None unless the bytes are uncompressed SPIR-V
/// that can be read up to its first function.
pub fn specialization_constants(bytes: &[u8]) -> Option<HashMap<u32, usize>> {
    let (mut spec_ids, mut type_sizes, mut sizes) = (HashMap::new(), HashMap::new(), HashMap::new());
    for instruction in has_magic(bytes).then(|| Words::of(bytes))?.instructions() {
        let (opcode, words) = instruction.ok()?;
        match opcode {
            OP_DECORATE if words.get(2)? == DECORATION_SPEC_ID => _ = spec_ids.insert(words.get(1)?, words.get(3)?),
            OP_TYPE_BOOL => _ = type_sizes.insert(words.get(1)?, 1),
            OP_TYPE_INT | OP_TYPE_FLOAT => _ = type_sizes.insert(words.get(1)?, words.get(2)?.div_ceil(8) as usize),
            OP_SPEC_CONSTANT_TRUE..=OP_SPEC_CONSTANT => {
                if let Some(&spec_id) = spec_ids.get(&words.get(2)?) {
                    sizes.insert(spec_id, *type_sizes.get(&words.get(1)?)?);
                }
            }
            OP_FUNCTION => break,
            _ => {}
        }
    }
    Some(sizes)
}
