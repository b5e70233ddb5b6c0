//! The meaning of a module's types and constants, worked out as they are needed.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use spirv::{CooperativeMatrixUse, Decoration, Op, StorageClass};

use crate::Program;
use crate::error::{Result, malformed, unsupported};
use crate::ir::types::{BOOL, Matrix, Type};
use crate::ir::{Value, list};
use crate::read::Module;
use crate::words::{Id, Instruction, Operands};

/// Bounds recursion, on the small stacks of other people's threads.
const MAX_DEPTH: u32 = 64;
/// Constants can name each other, so a small module could describe a huge one.
const MAX_CONSTANT_PARTS: u32 = 1 << 22;

pub(crate) struct Declarations<'a> {
    pub index: usize,
    pub module: &'a Module,
    /// How many work-items share a matrix.
    sub_group_size: u32,
    /// Each with the depth of its nesting.
    types: RefCell<HashMap<Id, (Type, u32)>>,
    depth: Cell<u32>,
    parts: Cell<u32>,
}

pub(crate) enum Constant<'a> {
    Bits(u64),
    Zero,
    Undefined,
    Members(&'a [Id]),
    /// A variable, or an `OpSpecConstantOp`.
    Computed(Instruction<'a>),
}

pub(crate) struct Chain<'a> {
    pub base: Id,
    /// What the first index goes into.
    pub ty: Type,
    pub indices: &'a [Id],
    pub in_bounds: bool,
}

impl<'a> Declarations<'a> {
    pub fn of_each_module(program: &'a Program, sub_group_size: u32) -> Vec<Self> {
        let declarations = |(index, module): (usize, &'a Module)| Self {
            index,
            module,
            sub_group_size,
            types: RefCell::default(),
            depth: Cell::new(0),
            parts: Cell::new(0),
        };
        program.linked.modules.iter().enumerate().map(declarations).collect()
    }

    /// Runs one step of a recursion over declarations.
    pub fn nested<T>(&self, step: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.depth.get() == MAX_DEPTH || self.parts.get() == MAX_CONSTANT_PARTS {
            return Err(unsupported("a type or constant that is circular, or this deep or large"));
        }
        self.parts.set(self.parts.get() + 1);
        let depth = self.depth.replace(self.depth.get() + 1);
        let result = step();
        self.depth.set(depth);
        result
    }

    pub fn ty(&self, id: Id) -> Result<Type> {
        self.type_and_depth(id).map(|(ty, _)| ty)
    }

    fn type_and_depth(&self, id: Id) -> Result<(Type, u32)> {
        if let Some(known) = self.types.borrow().get(&id) {
            return Ok(known.clone());
        }
        let deepest = Cell::new(0);
        let member = |id| match self.type_and_depth(id)? {
            (Type::Void, _) => Err(malformed("a type has a void member")),
            (_, MAX_DEPTH) => Err(unsupported("a type nested this deeply")),
            (ty, depth) => {
                deepest.set(depth.max(deepest.get()));
                Ok(ty)
            }
        };
        let found = (self.nested(|| self.make_type(id, member))?, deepest.get() + 1);
        self.types.borrow_mut().insert(id, found.clone());
        Ok(found)
    }

    fn make_type(&self, id: Id, member: impl Fn(Id) -> Result<Type>) -> Result<Type> {
        let definition = self.module.definition(id)?;
        let operands = definition.operands.from(1);
        let number = |id| self.number(id).ok_or_else(|| unsupported("a type whose size is an expression"));
        Ok(match (definition.op, operands.0) {
            (Op::TypeVoid, _) => Type::Void,
            (Op::TypeBool, _) => BOOL,
            (Op::TypeInt, &[bits @ 2..=64, _]) => Type::Int(bits),
            (Op::TypeFloat, &[bits @ (16 | 32 | 64)]) => Type::Float(bits),
            (Op::TypePointer | Op::TypeUntypedPointerKHR | Op::TypeEvent, _) => Type::Pointer,
            (Op::TypeImage | Op::TypeSampledImage | Op::TypeSampler, _) => Type::Int(64),
            (Op::TypeVector, &[element, count @ 1..=16]) => match member(element)? {
                element @ (Type::Int(_) | Type::Float(_)) => element.vector(count),
                _ => return Err(unsupported("a vector whose elements are not numbers")),
            },
            (Op::TypeArray, &[element, count]) => Type::array(member(element)?, number(count)?)?,
            (Op::TypeOpaque, _) => Type::structure(Vec::new(), false)?,
            (Op::TypeStruct, members) => {
                let members = members.iter().map(|&id| member(id)).collect::<Result<_>>()?;
                Type::structure(members, self.module.has(id, Decoration::CPacked))?
            }
            (Op::TypeCooperativeMatrixKHR, &[element, _, rows, columns, role]) => {
                let (element, role) = (member(element)?, CooperativeMatrixUse::from_u32(number(role)? as u32));
                match (&element, number(rows)?, number(columns)?, role) {
                    (Type::Int(8..) | Type::Float(_), rows @ 1..=64, columns @ 1..=64, Some(role)) => {
                        let (rows, columns, holders) = (rows as u32, columns as u32, self.sub_group_size);
                        Type::Matrix(Rc::new(Matrix { element, rows, columns, role, holders }))
                    }
                    _ => return Err(unsupported("a matrix with a side of more than 64")),
                }
            }
            _ => return Err(unsupported(format!("the type %{id}, an {}", definition.name()))),
        })
    }

    /// The storage class of a pointer type, and the type that it points to unless it is untyped.
    pub fn pointer(&self, id: Id) -> Result<(StorageClass, Option<Id>)> {
        let definition = self.module.definition(id)?;
        let (class, pointee) = match (definition.op, definition.operands.0) {
            (Op::TypePointer, &[_, class, pointee]) => (class, Some(pointee)),
            (Op::TypeUntypedPointerKHR, &[_, class]) => (class, None),
            _ => return Err(malformed("an operand that must be a pointer is not one")),
        };
        // Intel's refinements of CrossWorkgroup, for device and for host memory.
        const DEVICE_ONLY: u32 = 5936;
        const HOST_ONLY: u32 = 5937;
        use StorageClass::*;
        match if matches!(class, DEVICE_ONLY | HOST_ONLY) {
            Some(CrossWorkgroup)
        } else {
            StorageClass::from_u32(class)
        } {
            Some(
                class @ (UniformConstant | Input | Workgroup | CrossWorkgroup | Function | Generic | CodeSectionINTEL),
            ) => Ok((class, pointee)),
            _ => Err(unsupported(format!("a pointer into storage class {class}"))),
        }
    }

    fn is_pointer(&self, id: Id) -> bool {
        self.pointer(id).is_ok()
    }

    pub fn pointee(&self, pointee: Option<Id>) -> Result<Type> {
        self.ty(pointee.ok_or_else(|| malformed("a pointer that must have a type has none"))?)
    }

    /// Takes an access chain apart. Gives `None` for any other instruction.
    pub fn chain<'b>(
        &self,
        op: Op,
        operands: Operands<'b>,
        pointee_of: impl FnOnce(Id) -> Result<Option<Id>>,
    ) -> Result<Option<Chain<'b>>> {
        use Op::*;
        let (is_untyped, steps_over_base, in_bounds) = match op {
            AccessChain => (false, false, false),
            InBoundsAccessChain => (false, false, true),
            PtrAccessChain => (false, true, false),
            InBoundsPtrAccessChain => (false, true, true),
            UntypedAccessChainKHR => (true, false, false),
            UntypedInBoundsAccessChainKHR => (true, false, true),
            UntypedPtrAccessChainKHR => (true, true, false),
            UntypedInBoundsPtrAccessChainKHR => (true, true, true),
            _ => return Ok(None),
        };
        let rest = operands.from(is_untyped.into());
        let base = rest.get(0)?;
        let ty = if is_untyped { self.ty(operands.get(0)?)? } else { self.pointee(pointee_of(base)?)? };
        let ty = if steps_over_base { Type::Array(ty.into(), 0) } else { ty };
        Ok(Some(Chain { base, ty, indices: rest.from(1).0, in_bounds }))
    }

    pub fn constant(&self, id: Id) -> Result<(Id, Constant<'a>)> {
        let definition = self.module.definition(id)?;
        let rest = definition.operands.from(2);
        let constant = match definition.op {
            Op::Constant | Op::SpecConstant => Constant::Bits(rest.number()),
            Op::ConstantTrue | Op::SpecConstantTrue => Constant::Bits(1),
            Op::ConstantFalse | Op::SpecConstantFalse => Constant::Bits(0),
            Op::ConstantNull => Constant::Zero,
            Op::Undef => Constant::Undefined,
            Op::ConstantComposite | Op::SpecConstantComposite => Constant::Members(rest.0),
            Op::ConstantFunctionPointerINTEL => Constant::Bits(self.module.function_number(rest.get(0)?)),
            Op::ConstantSampler => Constant::Bits(sampler_word(rest.first()?)),
            Op::SpecConstantOp if Op::from_u32(rest.get(0)?).is_some_and(keeps_address) => {
                match self.nested(|| self.constant(rest.get(1)?))?.1 {
                    Constant::Bits(bits) if self.is_pointer(definition.operands.get(0)?) => Constant::Bits(bits),
                    _ => Constant::Computed(definition),
                }
            }
            Op::Variable | Op::UntypedVariableKHR | Op::SpecConstantOp => Constant::Computed(definition),
            _ => return Err(unsupported(format!("%{id}, an {}, as a value", definition.name()))),
        };
        Ok((definition.operands.get(0)?, constant))
    }

    /// The bits of a scalar constant, or `None` for anything else.
    pub fn number(&self, id: Id) -> Option<u64> {
        match self.constant(id).ok()? {
            (_, Constant::Bits(bits)) => Some(bits),
            (_, Constant::Zero) => Some(0),
            _ => None,
        }
    }

    /// Whether `test` holds for some part of a constant that has no members itself.
    pub fn has_leaf(&self, id: Id, test: fn(&Constant) -> bool) -> Result<bool> {
        match self.constant(id)?.1 {
            Constant::Members(members) => members
                .iter()
                .try_fold(false, |found, &member| Ok(found || self.nested(|| self.has_leaf(member, test))?)),
            leaf => Ok(test(&leaf)),
        }
    }

    /// `None` if the constant depends on an address or an expression.
    pub fn literal(&self, id: Id) -> Result<Option<Value>> {
        let (ty, constant) = self.constant(id)?;
        let ty = self.ty(ty)?;
        Ok(Some(match (constant, &ty) {
            (_, Type::Void) => return Err(malformed("a constant is void")),
            (Constant::Bits(bits), Type::Int(_) | Type::Float(_)) => Value::from_bits(&ty, bits),
            (Constant::Bits(bits), Type::Pointer) => {
                Value::literal(&ty, format!("inttoptr ({} to {ty})", Value::from(bits)))
            }
            (Constant::Bits(_), _) => return Err(malformed("a number has a type that is not one")),
            (Constant::Zero, _) => Value::zero(&ty),
            (Constant::Undefined, _) => Value::undefined(&ty),
            (Constant::Computed(_), _) => return Ok(None),
            (Constant::Members(members), _) => {
                let members = members.iter().map(|&member| self.nested(|| self.literal(member)));
                let Some(mut members) = members.collect::<Result<Option<Vec<_>>>>()? else { return Ok(None) };
                if let (Type::Matrix(matrix), [every]) = (&ty, &members[..]) {
                    members = vec![every.clone(); matrix.share() as usize];
                }
                let fits = |(index, member): (u64, &Value)| ty.member(index).is_some_and(|(ty, _)| ty == member.ty);
                if members.len() as u64 != ty.member_count() || !(0..).zip(&members).all(fits) {
                    return Err(malformed("a constant's members do not fit its type"));
                }
                let [open, close] = ty.brackets();
                Value::literal(&ty, format!("{open}{}{close}", list(&members)))
            }
        }))
    }

    /// The type, storage class and initializer of a variable, whether global or in a function.
    pub fn variable(&self, op: Op, operands: Operands) -> Result<(Type, StorageClass, Option<Id>)> {
        let (class, pointee) = self.pointer(operands.get(0)?)?;
        match self.pointee(if op == Op::UntypedVariableKHR { operands.get(3).ok() } else { pointee })? {
            Type::Void => Err(malformed("a variable is void")),
            ty => Ok((ty, class, initializer(op, operands))),
        }
    }

    pub fn global_variable(&self, id: Id) -> Result<(Type, StorageClass, Option<Id>)> {
        self.module.definition(id).and_then(|found| self.variable(found.op, found.operands))
    }

    pub fn alignment(&self, variable: Id, ty: &Type) -> u64 {
        let stated = self.module.decoration(variable, Decoration::Alignment).filter(|align| align.is_power_of_two());
        ty.align().max(stated.unwrap_or(1).into())
    }
}

/// Whether the instruction gives the same address as another type.
pub(crate) fn keeps_address(op: Op) -> bool {
    matches!(op, Op::Bitcast | Op::PtrCastToGeneric | Op::GenericCastToPtr | Op::ConvertPtrToU | Op::ConvertUToPtr)
}

/// A constant sampler, as one that is a kernel's argument: see `lower::image_argument`.
fn sampler_word([addressing, is_normalized, filter]: [u32; 3]) -> u64 {
    (is_normalized & 1 | (filter & 1) << 1 | (addressing & 7) << 2).into()
}

/// An untyped variable names its type first.
pub(crate) fn initializer(op: Op, operands: Operands) -> Option<Id> {
    operands.get(3 + usize::from(op == Op::UntypedVariableKHR)).ok()
}
