//! Variables, addresses, loads, stores and copies.

use spirv::{Decoration, MemoryAccess, Op, StorageClass};

use super::{Expression, Function, local_name};
use crate::GLOBALS_SYMBOL;
use crate::declarations::{Chain, Constant};
use crate::error::{Problem, Result, malformed, unsupported};
use crate::globals::is_shared;
use crate::ir::types::{I8, I64, Type};
use crate::ir::{Access, Contents, Mark, Space, Value, Variable};
use crate::link::Symbol;
use crate::words::{Id, Operands};

const MAX_MATRICES_IN_A_VARIABLE: u64 = 4096;

/// Reads memory operands, and gives those that follow them.
fn access<'a>(operands: Operands<'a>, ty: &Type, class: StorageClass) -> (Access, Operands<'a>) {
    let mask = MemoryAccess::from_bits_retain(operands.get(0).unwrap_or(0));
    let stated = operands.get(1).ok().filter(|align| mask.contains(MemoryAccess::ALIGNED) && align.is_power_of_two());
    // A CrossWorkgroup pointer may lead to the private copy of a built-in, so only local memory can be named.
    let space = if class == StorageClass::Workgroup { Space::Local } else { Space::Generic };
    let access =
        Access { space, align: stated.map_or(ty.align(), u64::from), volatile: mask.contains(MemoryAccess::VOLATILE) };
    let with_an_operand = mask - MemoryAccess::VOLATILE - MemoryAccess::NONTEMPORAL - MemoryAccess::NON_PRIVATE_POINTER;
    (access, operands.from(1 + with_an_operand.bits().count_ones() as usize))
}

impl Function<'_> {
    pub fn memory(&self, e: &Expression) -> Result<Option<Value>> {
        Ok(Some(match e.op {
            Op::Load => {
                let (pointer, access) = self.place(e.operands.get(0)?, &e.ty, e.operands.from(1))?;
                self.b.load_with(&e.ty, &pointer, access)
            }
            Op::PtrDiff => {
                let (b, (x, _, pointee)) = (&self.b, self.pointer(e.operands.get(0)?)?);
                let bytes = b.sub(&b.to_bits(&x), &b.to_bits(&self.value(e.operands.get(1)?)?));
                let unit = pointee.map(|id| self.declarations.ty(id)).transpose()?.map_or(1, |ty| ty.size().max(1));
                b.resize(&b.binary("sdiv", &bytes, &unit.into()), &e.ty, true)
            }
            _ => return Ok(None),
        }))
    }

    pub fn memory_statement(&self, op: Op, operands: Operands) -> Result<bool> {
        let b = &self.b;
        match op {
            Op::Variable | Op::UntypedVariableKHR => {
                let [type_id, id] = operands.first()?;
                let (ty, _, initializer) = self.declarations.variable(op, operands)?;
                self.define(id, self.private_variable(&ty, self.declarations.alignment(id, &ty))?, type_id);
                initializer.map_or(Ok(()), |value| self.store(id, value, Operands(&[])))?;
            }
            Op::Store => operands.first().and_then(|[pointer, value]| self.store(pointer, value, operands.from(2)))?,
            Op::CopyMemory | Op::CopyMemorySized => {
                let (to, class, pointee) = self.pointer(operands.get(0)?)?;
                let (from, _, source) = self.pointer(operands.get(1)?)?;
                let (ty, bytes, rest) = match op {
                    Op::CopyMemory => {
                        self.declarations.pointee(pointee.or(source)).map(|ty| (ty.clone(), ty.size().into(), 2))?
                    }
                    _ => (Type::Void, self.value(operands.get(2)?)?, 3),
                };
                let (written, rest) = access(operands.from(rest), &ty, class);
                // Before SPIR-V 1.4 the one alignment that DPC++ states is the lesser of the two.
                let read = if rest.0.is_empty() { written } else { access(rest, &ty, class).0 };
                b.copy(false, (&to, written), (&from, read), &bytes);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn store(&self, pointer: Id, value: Id, operands: Operands) -> Result<()> {
        let value = self.value(value)?;
        let (pointer, access) = self.place(pointer, &value.ty, operands)?;
        self.b.store_with(&value, &pointer, access);
        Ok(())
    }

    /// Where and how to load or store a `ty`.
    fn place(&self, pointer: Id, ty: &Type, operands: Operands) -> Result<(Value, Access)> {
        let (pointer, class, _) = self.pointer(pointer)?;
        match ty {
            Type::Matrix(_) => Ok((self.b.load(&Type::Pointer, &pointer), Access::natural(ty))),
            _ if ty.holds_matrix() => Err(unsupported("a load or store of a struct or array of matrices")),
            _ => Ok((pointer, access(operands, ty, class).0)),
        }
    }

    fn private_variable(&self, ty: &Type, align: u64) -> Result<Value> {
        let b = &self.b;
        if !ty.holds_matrix() {
            return Ok(b.allocate(ty, align));
        }
        if ty.size() > MAX_MATRICES_IN_A_VARIABLE * 8 {
            return Err(unsupported("a variable that holds this many matrices"));
        }
        let variable = b.allocate(&Type::array(Type::Pointer, ty.size().div_ceil(8))?, align);
        let mut pending = vec![(ty.clone(), 0)];
        while let Some((ty, at)) = pending.pop() {
            if let Type::Matrix(_) = ty {
                b.at_entry(|| b.store(&b.allocate(&ty, 16), &b.offset(&variable, at)));
            } else if ty.holds_matrix() {
                let members = (0..ty.member_count()).filter_map(|index| ty.member(index));
                pending.extend(members.map(|(member, offset)| (member, at + offset)));
            }
        }
        Ok(variable)
    }

    pub fn address(&self, e: &Expression) -> Result<Option<Value>> {
        let chain = self.declarations.chain(e.op, e.operands, |base| Ok(self.pointer(base)?.2))?;
        let Some(Chain { base, mut ty, indices, in_bounds }) = chain else { return Ok(None) };
        let (b, mut pointer) = (&self.b, self.pointer(base)?.0);
        for &id in indices {
            let number = self.declarations.number(id);
            if let Type::Matrix(_) = ty {
                pointer = b.load(&Type::Pointer, &pointer);
            }
            (ty, pointer) = match &ty {
                Type::Struct(_) => {
                    let member = number.and_then(|index| ty.member(index));
                    let (member, offset) = member.ok_or_else(|| malformed("a struct has no such member"))?;
                    (member, b.offset(&pointer, offset))
                }
                Type::Array(element, _) if number == Some(0) => ((**element).clone(), pointer),
                Type::Array(element, _) => {
                    ((**element).clone(), b.step(&pointer, element, &self.value(id)?, in_bounds))
                }
                _ if ty.lanes().is_some() => {
                    (ty.scalar().clone(), b.step(&pointer, ty.scalar(), &self.value(id)?, in_bounds))
                }
                _ => return Err(malformed("an index goes into a scalar")),
            };
        }
        Ok(Some(pointer))
    }

    pub fn global_variable(&self, id: Id) -> Result<Value> {
        let (b, program) = (&self.b, self.kernel.program);
        if let Some(built_in) = self.module.decoration(id, Decoration::BuiltIn) {
            let (ty, ..) = self.declarations.global_variable(id)?;
            let copy = b.allocate(&ty, self.declarations.alignment(id, &ty));
            for (index, element) in (0..).zip(self.built_in(built_in, &ty)?) {
                b.store(&element, &b.offset(&copy, index * element.ty.size()));
            }
            return Ok(b.mark(&copy, Mark::BuiltIn));
        }
        let symbol = program.linked.resolve(Symbol { id, ..self.symbol }).map_err(Problem::Undefined)?;
        let declarations = &self.kernel.modules[symbol.module];
        let (ty, class, initializer) = declarations.global_variable(symbol.id)?;
        if ty.holds_matrix() {
            return Err(unsupported("a matrix outside private memory"));
        }
        let declare = |space, contents| {
            let (name, align) = (local_name(symbol), declarations.alignment(symbol.id, &ty));
            Variable { name, space, ty: ty.clone(), align, contents }.address()
        };
        if class == StorageClass::Workgroup {
            // OpenCL has no initializers here. DPC++ still writes empty ones, which no device applies.
            let has_value = |leaf: &Constant| !matches!(leaf, Constant::Undefined | Constant::Zero);
            if initializer.map_or(Ok(false), |id| declarations.has_leaf(id, has_value))? {
                return Err(unsupported("local memory that has an initializer"));
            }
            return Ok(declare(Space::Local, Contents::Undefined));
        }
        // A constant is in the block too, if an initializer there holds its address.
        let block = if is_shared(declarations, symbol.id)? { Some(program.globals()?) } else { program.globals().ok() };
        if let Some(offset) = block.and_then(|block| block.offset(symbol)) {
            let (name, space) = (GLOBALS_SYMBOL.to_owned(), Space::Constant);
            let base = Variable { name, space, ty: I64, align: 8, contents: Contents::FromHost }.address();
            let base = b.load_with(&I64, &base, Access { space, ..Access::natural(&I64) });
            let base = b.cast("addrspacecast", &b.cast("inttoptr", &base, &I8.pointer(Space::Global)), &Type::Pointer);
            return Ok(b.mark(&b.offset(&base, offset), Mark::Object(Space::Global, offset)));
        }
        let initial =
            initializer.map(|id| declarations.literal(id)).transpose()?.flatten().filter(|value| value.ty == ty);
        Ok(declare(
            Space::Global,
            Contents::Constant(initial.ok_or_else(|| malformed("a constant has no fitting value"))?),
        ))
    }
}
