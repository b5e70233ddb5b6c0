//! Types and their layout in memory, which is OpenCL's. `Display` gives LLVM's spelling.

use std::fmt;
use std::rc::Rc;

use super::{Space, list};
use crate::error::{Result, unsupported};

/// Far above any real object, and low enough that sums and products of sizes cannot overflow.
const MAX_BYTES: u64 = 1 << 40;
/// Types are spelled out in full, so nesting must not be able to make the text explode.
const MAX_NODES: u64 = 1 << 18;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    Void,
    /// A bool is one bit wide.
    Int(u32),
    /// A half is printed as an `i16`: see the pass `halves`.
    Float(u32),
    /// Always generic, as in CUDA C: the compiler works out the address spaces.
    Pointer,
    /// A pointer as a kernel's parameters and the target's own code have it.
    Typed(Rc<Type>, Space),
    Vector(Rc<Type>, u32),
    Array(Rc<Type>, u64),
    Struct(Rc<Struct>),
    Matrix(Rc<Matrix>),
}

pub(crate) const BOOL: Type = Type::Int(1);
pub(crate) const I8: Type = Type::Int(8);
pub(crate) const I16: Type = Type::Int(16);
pub(crate) const I32: Type = Type::Int(32);
pub(crate) const I64: Type = Type::Int(64);
pub(crate) const F16: Type = Type::Float(16);
pub(crate) const F32: Type = Type::Float(32);
pub(crate) const F64: Type = Type::Float(64);

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Struct {
    /// Each with its offset.
    pub fields: Vec<(Type, u64)>,
    packed: bool,
    size: u64,
    align: u64,
    nodes: u64,
}

/// A cooperative matrix. Its value is one work-item's share of the elements.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Matrix {
    pub element: Type,
    pub rows: u32,
    pub columns: u32,
    pub role: spirv::CooperativeMatrixUse,
    /// How many work-items share it.
    pub holders: u32,
}

impl Matrix {
    pub fn share(&self) -> u32 {
        (self.rows * self.columns).div_ceil(self.holders)
    }
}

impl Type {
    pub fn structure(members: Vec<Type>, packed: bool) -> Result<Self> {
        let mut layout = Struct { fields: Vec::new(), packed, size: 0, align: 1, nodes: 1 };
        for member in members {
            let align = if packed { 1 } else { member.align() };
            let offset = layout.size.next_multiple_of(align);
            (layout.size, layout.align) = (offset + member.size(), layout.align.max(align));
            layout.nodes += member.nodes();
            layout.fields.push((member, offset));
        }
        if layout.size > MAX_BYTES || layout.nodes > MAX_NODES {
            return Err(unsupported("a struct this large"));
        }
        layout.size = layout.size.next_multiple_of(layout.align);
        Ok(Self::Struct(Rc::new(layout)))
    }

    pub fn array(element: Type, count: u64) -> Result<Self> {
        if count > MAX_BYTES || element.size().saturating_mul(count) > MAX_BYTES {
            return Err(unsupported("an array of more than a terabyte"));
        }
        Ok(Self::Array(Rc::new(element), count))
    }

    pub fn vector(self, count: u32) -> Self {
        Self::Vector(Rc::new(self), count)
    }

    pub fn pointer(&self, space: Space) -> Self {
        Self::Typed(Rc::new(self.clone()), space)
    }

    /// A matrix in memory is a pointer to its elements, since that is the room that DPC++ has left for it.
    pub fn size(&self) -> u64 {
        match self {
            Self::Void => 0,
            Self::Int(bits) | Self::Float(bits) => bits.div_ceil(8).next_power_of_two().into(),
            Self::Pointer | Self::Typed(..) | Self::Matrix(_) => 8,
            Self::Vector(element, count) => (element.bits() * count).div_ceil(8).next_power_of_two().into(),
            Self::Array(element, count) => element.size() * count,
            Self::Struct(layout) => layout.size,
        }
    }

    pub fn align(&self) -> u64 {
        match self {
            Self::Array(element, _) => element.align(),
            Self::Struct(layout) => layout.align,
            _ => self.size().max(1),
        }
    }

    fn nodes(&self) -> u64 {
        match self {
            Self::Array(element, _) => 1 + element.nodes(),
            Self::Struct(layout) => layout.nodes,
            _ => 1,
        }
    }

    /// About how many bytes it takes to print.
    pub fn spelled_size(&self) -> usize {
        8 * self.nodes() as usize
    }

    /// The type and offset of a member.
    pub fn member(&self, index: u64) -> Option<(Type, u64)> {
        let (element, count) = match self {
            Self::Struct(layout) => return layout.fields.get(index as usize).cloned(),
            Self::Array(element, count) => (&**element, *count),
            Self::Vector(element, count) => (&**element, u64::from(*count)),
            Self::Matrix(matrix) => (&matrix.element, matrix.share().into()),
            _ => return None,
        };
        (index < count).then(|| (element.clone(), index * element.size()))
    }

    pub fn member_count(&self) -> u64 {
        match self {
            Self::Struct(layout) => layout.fields.len() as u64,
            Self::Array(_, count) => *count,
            _ => self.lanes().unwrap_or(0).into(),
        }
    }

    pub fn holds_matrix(&self) -> bool {
        match self {
            Self::Array(element, _) => element.holds_matrix(),
            Self::Struct(layout) => layout.fields.iter().any(|(field, _)| field.holds_matrix()),
            _ => matches!(self, Self::Matrix(_)),
        }
    }

    /// The number of elements, for what LLVM holds as a vector.
    pub fn lanes(&self) -> Option<u32> {
        match self {
            Self::Vector(_, count) => Some(*count),
            Self::Matrix(matrix) => Some(matrix.share()),
            _ => None,
        }
    }

    pub fn scalar(&self) -> &Type {
        match self {
            Self::Vector(element, _) => element,
            Self::Matrix(matrix) => &matrix.element,
            _ => self,
        }
    }

    /// As many of `scalar` as this type has elements.
    pub fn of(&self, scalar: Type) -> Type {
        match self.lanes() {
            Some(count) => scalar.vector(count),
            None => scalar,
        }
    }

    /// The width of one element; zero for an aggregate.
    pub fn bits(&self) -> u32 {
        match self.scalar() {
            Self::Int(bits) | Self::Float(bits) => *bits,
            Self::Pointer => 64,
            _ => 0,
        }
    }

    pub fn is_int(&self) -> bool {
        matches!(self.scalar(), Self::Int(_))
    }

    pub fn is_float(&self) -> bool {
        matches!(self.scalar(), Self::Float(_))
    }

    /// What a message calls a number of this type.
    pub fn noun(&self) -> String {
        format!("{}-bit {}", self.bits(), if self.is_float() { "floating point" } else { "integers" })
    }

    /// What goes around the members in a constant of this type.
    pub fn brackets(&self) -> [&'static str; 2] {
        match self {
            Self::Struct(layout) if layout.packed => ["<{", "}>"],
            Self::Struct(_) => ["{", "}"],
            Self::Array(..) => ["[", "]"],
            _ => ["<", ">"],
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Void => f.write_str("void"),
            Self::Int(bits) => write!(f, "i{bits}"),
            Self::Float(16) => f.write_str("i16"),
            Self::Float(32) => f.write_str("float"),
            Self::Float(_) => f.write_str("double"),
            Self::Pointer => f.write_str("i8*"),
            Self::Typed(pointee, space) => write!(f, "{pointee} addrspace({})*", *space as u32),
            Self::Vector(element, count) => write!(f, "<{count} x {element}>"),
            Self::Matrix(matrix) => write!(f, "<{} x {}>", matrix.share(), matrix.element),
            Self::Array(element, count) => write!(f, "[{count} x {element}]"),
            Self::Struct(layout) => {
                let [open, close] = self.brackets();
                write!(f, "{open}{}{close}", list(layout.fields.iter().map(|(field, _)| field)))
            }
        }
    }
}
