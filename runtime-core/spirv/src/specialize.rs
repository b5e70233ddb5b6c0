//! Writes the caller's specialization constants into a module, in place of their defaults.

use spirv::{Decoration, Op};

use crate::error::{Error, Result, malformed};
use crate::read::Module;
use crate::words::Instruction;

/// `constants` are little-endian values by `SpecId`. An id that the module lacks is passed over.
pub fn specialize(image: &[u8], constants: &[(u32, &[u8])]) -> Result<Vec<u8>, Error> {
    if constants.is_empty() {
        return Ok(image.to_vec());
    }
    let constants: std::collections::HashMap<_, _> = constants.iter().copied().collect();
    let mut modules = Module::read_all(image)?;
    for module in &mut modules {
        let mut changes = Vec::new();
        for (id, definition) in module.definitions() {
            if let Some(value) = module.decoration(id, Decoration::SpecId).and_then(|number| constants.get(&number)) {
                changes.extend(rewrite(definition, value).map_err(|problem| definition.blame(problem))?);
            }
        }
        changes.into_iter().for_each(|(at, word)| module.words[at] = word);
    }
    Ok(Module::write_all(&modules))
}

/// The words to replace, each with its place.
fn rewrite(definition: Instruction, value: &[u8]) -> Result<Vec<(usize, u32)>> {
    const BEFORE_THE_LITERAL: usize = 3;
    let length = 1 + definition.operands.0.len();
    if matches!(definition.op, Op::SpecConstantTrue | Op::SpecConstantFalse) {
        let op = if value.iter().any(|&byte| byte != 0) { Op::SpecConstantTrue } else { Op::SpecConstantFalse };
        return Ok(vec![(definition.at, (length as u32) << 16 | op as u32)]);
    }
    if definition.op != Op::SpecConstant || BEFORE_THE_LITERAL + value.len().div_ceil(4) != length {
        return Err(malformed(format!(
            "the {} bytes given for this specialization constant do not fit it",
            value.len()
        )));
    }
    let words = value.chunks(4).map(|bytes| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte)));
    Ok((definition.at + BEFORE_THE_LITERAL..).zip(words).collect())
}
