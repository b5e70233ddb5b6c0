//! Parsed PTX: symbols, functions and instructions.

use std::collections::HashMap;

use super::decode::Opcode;
use super::lexer::Literal;

#[derive(Default)]
pub struct Program {
    pub symbols: Vec<Symbol>,
    pub by_name: HashMap<String, usize>,
    /// The newest `.target` among the units, as 90 for `sm_90`.
    pub target: u32,
}

pub struct Symbol {
    pub name: String,
    pub weak: bool,
    pub definition: Definition,
}

pub enum Definition {
    Missing,
    Variable(Variable),
    Function(Function),
}

pub struct Variable {
    pub space: Space,
    /// Zero for a shared array whose size is given at the launch.
    pub size: u64,
    pub align: u64,
    pub initial: Vec<u8>,
    pub pointers: Vec<Pointer>,
}

/// A place in a variable's initial value that holds another symbol's address.
pub struct Pointer {
    pub offset: usize,
    pub symbol: usize,
    pub addend: u64,
}

#[derive(Default)]
pub struct Function {
    pub is_entry: bool,
    pub parameters: Vec<Slot>,
    pub results: Vec<Slot>,
    pub parameter_bytes: u64,
    pub frame_bytes: u64,
    pub registers: u32,
    pub max_threads: Option<u32>,
    pub required_block: Option<[u32; 3]>,
    pub code: Vec<Instruction>,
}

/// Where a parameter or a result lives.
#[derive(Clone, Copy)]
pub struct Slot {
    pub place: Operand,
    pub size: u64,
}

pub struct Instruction {
    pub opcode: Opcode,
    pub guard: Option<Operand>,
    /// Every operand in written order, with vectors and lists flattened.
    pub operands: Box<[Operand]>,
    /// How many of `operands` the first written operand accounts for.
    pub leading: usize,
    /// The constant added to the address operand.
    pub displacement: u64,
    pub name: Box<str>,
    pub line: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operand {
    Register(u32),
    Negated(u32),
    Constant(u64),
    /// An address within the running function's frame.
    Frame(u64),
    Symbol(usize),
    Special(Special),
    Sink,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Special {
    Thread(u8),
    BlockSize(u8),
    Block(u8),
    GridSize(u8),
    Lane,
    Warp,
    LanesBelow,
    Clock,
    DynamicShared,
    /// The address of a cooperative launch's workspace, from this bit on.
    Workspace(u8),
}

/// Constants live in global memory. Parameters share the local space: a kernel's lie below every frame.
#[derive(Clone, Copy, PartialEq, Default)]
pub enum Space {
    #[default]
    Generic,
    Global,
    Shared,
    Local,
}

#[derive(Clone, Copy, PartialEq, Default)]
pub enum Class {
    #[default]
    Unsigned,
    Signed,
    Float,
    /// `bf16`.
    BrainFloat,
    /// `tf32`.
    TensorFloat,
}

#[derive(Clone, Copy, PartialEq, Default)]
pub struct Type {
    pub class: Class,
    pub bits: u32,
}

impl Type {
    pub fn named(name: &str) -> Option<Self> {
        let (class, bits) = match name.split_at_checked(1)? {
            ("p", "red") => return Some(Self { class: Class::Unsigned, bits: 1 }),
            ("b", "f16") => (Class::BrainFloat, "16"),
            ("t", "f32") => (Class::TensorFloat, "32"),
            ("b" | "u", bits) => (Class::Unsigned, bits),
            ("s", bits) => (Class::Signed, bits),
            ("f", bits @ ("16" | "32" | "64")) => (Class::Float, bits),
            _ => return None,
        };
        Some(Self { class, bits: bits.parse().ok().filter(|bits| [8, 16, 32, 64].contains(bits))? })
    }

    #[inline]
    pub fn is_float(self) -> bool {
        !matches!(self.class, Class::Unsigned | Class::Signed)
    }

    pub fn bytes(self) -> u64 {
        u64::from(self.bits.div_ceil(8))
    }

    /// The register's low bits, extended to 64 as this type's sign requires.
    #[inline]
    pub fn extend(self, value: u64) -> u64 {
        let spare = (64 - self.bits) & 63;
        if self.class == Class::Signed { ((value << spare) as i64 >> spare) as u64 } else { value << spare >> spare }
    }

    #[inline]
    pub fn integer(self, value: u64) -> i128 {
        let value = self.extend(value);
        if self.class == Class::Signed { i128::from(value as i64) } else { i128::from(value) }
    }

    pub fn encode(self, literal: Literal) -> u64 {
        match literal {
            Literal::Bits(bits) => bits,
            Literal::Float(value) if self.bits == 32 => u64::from((value as f32).to_bits()),
            Literal::Float(value) => value.to_bits(),
        }
    }
}

impl Program {
    pub fn kernel_names(&self) -> Vec<&str> {
        let is_entry = |symbol: &&Symbol| matches!(&symbol.definition, Definition::Function(it) if it.is_entry);
        self.symbols.iter().filter(is_entry).map(|symbol| symbol.name.as_str()).collect()
    }

    pub fn function(&self, symbol: usize) -> Option<&Function> {
        match &self.symbols.get(symbol)?.definition {
            Definition::Function(function) => Some(function),
            _ => None,
        }
    }
}

impl Function {
    pub fn symbols_used(&self) -> impl Iterator<Item = usize> {
        self.code.iter().flat_map(|instruction| &instruction.operands).filter_map(|operand| match operand {
            Operand::Symbol(symbol) => Some(*symbol),
            _ => None,
        })
    }
}
