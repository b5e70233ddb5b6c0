//! Operands: registers, constants and the addresses of variables.

use std::rc::Rc;

use super::types::{F16, I8, I32, I64, Type};
use super::{Register, Space, list};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Value {
    pub ty: Type,
    pub operand: Operand,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Operand {
    Register(Register),
    /// A scalar, extended by its sign.
    Integer(i128),
    /// Any other constant, as LLVM spells it.
    Literal(Rc<str>),
    /// The generic address of a byte of a variable.
    Address(Rc<Variable>, u64),
}

/// A variable outside any function.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Variable {
    pub name: String,
    pub space: Space,
    pub ty: Type,
    pub align: u64,
    pub contents: Contents,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Contents {
    Undefined,
    Constant(Value),
    /// The host writes it once the kernel is loaded.
    FromHost,
    /// Its size is given at the launch.
    Dynamic,
}

impl Variable {
    /// The local memory whose size is given at the launch.
    pub fn dynamic_local(align: u64) -> Self {
        let ty = Type::Array(I8.into(), 0);
        Self { name: "urox_local".to_owned(), space: Space::Local, ty, align, contents: Contents::Dynamic }
    }

    pub fn address(self) -> Value {
        Value { ty: Type::Pointer, operand: Operand::Address(Rc::new(self), 0) }
    }
}

impl Value {
    pub fn register(ty: &Type, register: Register) -> Self {
        Self { ty: ty.clone(), operand: Operand::Register(register) }
    }

    pub fn literal(ty: &Type, text: impl Into<Rc<str>>) -> Self {
        Self { ty: ty.clone(), operand: Operand::Literal(text.into()) }
    }

    pub fn zero(ty: &Type) -> Self {
        if let Type::Int(_) = ty { Self::int(ty, 0) } else { Self::literal(ty, "zeroinitializer") }
    }

    pub fn undefined(ty: &Type) -> Self {
        Self::literal(ty, "undef")
    }

    pub fn from_bits(ty: &Type, bits: u64) -> Self {
        match ty {
            Type::Float(width) => {
                Self::literal(ty, format!("bitcast ({} to {ty})", Self::int(&Type::Int(*width), bits)))
            }
            _ => Self::int(ty, bits),
        }
    }

    /// The number, in every element. It is cut to the type's width.
    pub fn int(ty: &Type, number: impl Into<i128>) -> Self {
        let unused = 128 - ty.bits().clamp(1, 128);
        Self::splat(ty, Operand::Integer(number.into() << unused >> unused))
    }

    /// The nearest number of the type, in every element.
    pub fn float(ty: &Type, number: f64) -> Self {
        let double = format!("0x{:016X}", number.to_bits());
        let text = match ty.bits() {
            64 => double,
            16 => format!("bitcast (half fptrunc (double {double} to half) to {F16})"),
            _ => format!("fptrunc (double {double} to {})", ty.scalar()),
        };
        Self::splat(ty, Operand::Literal(text.into()))
    }

    fn splat(ty: &Type, operand: Operand) -> Self {
        let scalar = Self { ty: ty.scalar().clone(), operand };
        match ty.lanes() {
            Some(count) => Self::literal(ty, format!("<{}>", list((0..count).map(|_| &scalar)))),
            None => scalar,
        }
    }

    /// A constant of this value's type.
    pub fn like(&self, number: impl Into<f64>) -> Self {
        if self.ty.is_float() {
            Self::float(&self.ty, number.into())
        } else {
            Self::int(&self.ty, number.into() as i128)
        }
    }

    pub fn as_register(&self) -> Option<Register> {
        if let Operand::Register(register) = self.operand { Some(register) } else { None }
    }

    pub fn as_integer(&self) -> Option<i64> {
        if let Operand::Integer(number) = self.operand { Some(number as i64) } else { None }
    }

    /// About how many bytes it takes to print.
    pub fn spelled_size(&self) -> usize {
        self.ty.spelled_size() + if let Operand::Literal(text) = &self.operand { text.len() } else { 8 }
    }
}

impl From<u32> for Value {
    fn from(number: u32) -> Self {
        Self::int(&I32, number)
    }
}

impl From<u64> for Value {
    fn from(number: u64) -> Self {
        Self::int(&I64, number)
    }
}

impl From<bool> for Value {
    fn from(holds: bool) -> Self {
        Self::int(&Type::Int(1), holds)
    }
}
