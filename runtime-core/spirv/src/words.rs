//! The binary format: a header, and then instructions that each state their length.

use std::borrow::Cow;

use spirv::Op;

use crate::error::{Error, Problem, Result, malformed};

pub(crate) type Id = u32;

pub(crate) const HEADER_WORDS: usize = 5;

/// Whether the bytes start as SPIR-V does, in either byte order.
pub fn has_magic(bytes: &[u8]) -> bool {
    [spirv::MAGIC_NUMBER.to_le_bytes(), spirv::MAGIC_NUMBER.to_be_bytes()].iter().any(|magic| bytes.starts_with(magic))
}

/// The whole words, in this machine's byte order. They are copied only if they must be.
pub(crate) fn words(bytes: &[u8]) -> Cow<'_, [u32]> {
    let (whole, _) = bytes.as_chunks();
    if bytes.starts_with(&spirv::MAGIC_NUMBER.swap_bytes().to_ne_bytes()) {
        return whole.iter().map(|&word| u32::from_ne_bytes(word).swap_bytes()).collect();
    }
    bytemuck::try_cast_slice(whole).map_or_else(|_| bytemuck::pod_collect_to_vec(whole).into(), Cow::Borrowed)
}

pub(crate) fn decode(words: &[u32], at: usize) -> Option<Instruction<'_>> {
    let first = *words.get(at)?;
    let operands = Operands(words.get(at + 1..at + (first >> 16) as usize)?);
    let opcode = first & 0xffff;
    Some(Instruction { op: Op::from_u32(opcode).unwrap_or(Op::Nop), opcode, operands, at })
}

/// The instructions from word `start` on. One that does not fit is an error, and the last.
pub(crate) fn instructions(words: &[u32], start: usize) -> impl Iterator<Item = Result<Instruction<'_>>> {
    let read = move |at| {
        let misfit = || malformed(format!("the instruction at word {at} is empty or runs past the end"));
        (at < words.len()).then(|| decode(words, at).ok_or_else(misfit))
    };
    std::iter::successors(read(start), move |last| read(last.as_ref().ok()?.end()))
}

#[derive(Clone, Copy)]
pub(crate) struct Instruction<'a> {
    /// `OpNop` if `opcode` is not in Khronos' grammar.
    pub op: Op,
    pub opcode: u32,
    pub operands: Operands<'a>,
    pub at: usize,
}

impl Instruction<'_> {
    /// The word after it.
    pub fn end(&self) -> usize {
        self.at + 1 + self.operands.0.len()
    }

    pub fn is_known(&self) -> bool {
        self.op as u32 == self.opcode
    }

    pub fn name(&self) -> String {
        if self.is_known() { format!("Op{:?}", self.op) } else { format!("opcode {}", self.opcode) }
    }

    pub fn blame(&self, problem: Problem) -> Error {
        Error { kernel: None, instruction: Some(format!("{} at word {}", self.name(), self.at)), problem }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Operands<'a>(pub &'a [u32]);

impl<'a> Operands<'a> {
    pub fn get(self, index: usize) -> Result<u32> {
        self.0.get(index).copied().ok_or_else(|| malformed("an operand is missing"))
    }

    pub fn first<const N: usize>(self) -> Result<[u32; N]> {
        self.0.first_chunk().copied().ok_or_else(|| malformed("an operand is missing"))
    }

    pub fn from(self, index: usize) -> Self {
        Self(self.0.get(index..).unwrap_or_default())
    }

    pub fn text(self) -> String {
        let bytes: Vec<u8> = self.0.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// A literal of one or two words.
    pub fn number(self) -> u64 {
        self.0.iter().take(2).rev().fold(0, |number, &word| number << 32 | u64::from(word))
    }
}
