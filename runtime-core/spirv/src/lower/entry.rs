//! The function that the driver launches, which turns its parameters into the arguments of SPIR-V's kernel.

use spirv::{Op as SpirvOp, StorageClass};

use super::Kernel;
use super::call::{Formal, Signature};
use crate::error::{Result, malformed};
use crate::ir::types::{BOOL, I8, I32, I64, Type};
use crate::ir::{Builder, Exit, Function, Mark, Op, Passing, Role, Space, Value, Variable};
use crate::link::Symbol;
use crate::target::Register;
use crate::{Geometry, LOCAL_ALIGNMENT, Parameter};

/// The rows of the launch's description. Each has a number for each axis.
#[derive(Clone, Copy)]
pub(super) enum Row {
    Offset,
    GroupCount,
    LocalSize,
    GroupId,
}

/// Unless the geometry is plain, every function gets the launch's description as a last argument.
pub(super) fn launch_type() -> Type {
    Type::Array(I64.into(), 12)
}

impl Kernel<'_> {
    /// Gives the places of the parameters, but for those that only a specialized form takes.
    pub fn write_entry(&self, entry: Symbol, symbol: &str) -> Result<Vec<Parameter>> {
        let declarations = &self.modules[entry.module];
        let signature = Signature::of(declarations, entry.id)?;
        if signature.result != Type::Void {
            return Err(malformed("a kernel returns a value"));
        }
        let b = Builder::new(&self.unit, Function::new(Role::Kernel, &Type::Void));
        let mut places = Vec::<Parameter>::new();
        let mut parameter = |ty: &Type, passing| {
            let (size, align) = match (ty, passing) {
                (Type::Typed(held, _), Passing::Copied(align)) => (held.size(), align),
                _ => (ty.size(), ty.align()),
            };
            let end = places.last().map_or(0, |last| last.offset + last.size);
            places.push(Parameter { offset: end.next_multiple_of(align as usize), size: size as usize });
            b.parameter(ty, passing)
        };
        let kind = |formal: &Formal| declarations.module.definition(formal.type_id).map(|ty| ty.op);
        let mut given = Vec::new();
        for formal in &signature.parameters {
            self.found.image_argument.update(|found| found || kind(formal) == Ok(SpirvOp::TypeImage));
            given.push(match (&formal.copied, formal.class) {
                (Some((held, align)), _) => parameter(&held.pointer(Space::Generic), Passing::Copied(*align)),
                (_, Some(StorageClass::Workgroup)) => parameter(&I32, Passing::Plain),
                (_, Some(StorageClass::CrossWorkgroup | StorageClass::UniformConstant)) => {
                    parameter(&I8.pointer(Space::Global), formal.passing)
                }
                _ if kind(formal)? == SpirvOp::TypeSampler => parameter(&I32, Passing::Plain),
                _ if formal.ty == BOOL => parameter(&I8, Passing::Plain),
                _ => parameter(&formal.ty, Passing::Plain),
            });
        }
        let described = match self.options.geometry {
            Geometry::Plain => None,
            Geometry::Offset => Some(Type::Array(I32.into(), 3)),
            Geometry::Folded => Some(Type::Array(I64.into(), 9)),
        };
        let described = described.map(|ty| (parameter(&ty.pointer(Space::Generic), Passing::Copied(ty.align())), ty));
        for _ in self.options.assumptions.iter().flat_map(|it| it.repeated_pointers()) {
            b.parameter(&I8.pointer(Space::Global), Passing::Plain);
        }
        self.options.tactic.turns.then(|| b.parameter(&I64, Passing::Plain));

        let stated = signature.parameters.iter().filter(|formal| formal.class == Some(StorageClass::Workgroup));
        let local = Variable::dynamic_local(stated.map(|it| it.align).fold(LOCAL_ALIGNMENT.into(), u64::max)).address();
        let convert = |(index, (formal, x)): (u64, (&Formal, &Value))| match &x.ty {
            Type::Typed(_, Space::Generic) => b.cast("bitcast", x, &Type::Pointer),
            Type::Typed(..) => b.cast("addrspacecast", x, &Type::Pointer),
            _ if formal.class == Some(StorageClass::Workgroup) => {
                b.mark(&b.step(&local, &I8, x, true), Mark::Object(Space::Local, index))
            }
            _ if formal.ty == BOOL => b.is(x, "ne", 0),
            _ if formal.ty != x.ty => b.resize(x, &formal.ty, false),
            _ => x.clone(),
        };
        let mut arguments: Vec<_> = (0..).zip(signature.parameters.iter().zip(&given)).map(convert).collect();
        let mut is_in_range = Value::from(true);
        if let Some((pointer, ty)) = described {
            let numbers = b.elements_of_array(&b.load(&ty, &b.cast("bitcast", &pointer, &Type::Pointer)));
            let mut numbers: Vec<_> = numbers.iter().map(|x| b.resize(x, &I64, false)).collect();
            if self.options.geometry == Geometry::Folded {
                let (id, is_inside) = self.unfold_group(&b, &numbers[3 * Row::GroupCount as usize..]);
                numbers.extend(id);
                is_in_range = is_inside;
            }
            numbers.resize(launch_type().member_count() as usize, 0_u64.into());
            arguments.push(b.compose(&launch_type(), &numbers));
        }
        let call = || _ = b.emit(&Type::Void, Op::Call(self.reach(entry)), &arguments.iter().collect::<Vec<_>>());
        b.fall_through();
        if is_in_range.as_register().is_some() {
            b.when(&is_in_range, call)
        } else {
            call()
        }
        b.exit(Exit::Return(None));
        self.unit.functions.borrow_mut().insert(symbol.into(), b.finish());
        Ok(places)
    }

    /// The id that this work-group has in a range of `counts` groups, and whether it is one of them.
    fn unfold_group(&self, b: &Builder, counts: &[Value]) -> ([Value; 3], Value) {
        let read = |register, axis| b.resize(&self.target.register(b, register, axis), &I64, false);
        let join =
            |high: Value, axis| b.add(&b.mul(&high, &read(Register::GroupCount, axis)), &read(Register::GroupId, axis));
        let index = join(join(read(Register::GroupId, 2), 1), 0);
        let row = b.divide(&index, &counts[0]);
        let id = [b.binary("urem", &index, &counts[0]), b.binary("urem", &row, &counts[1]), b.divide(&row, &counts[1])];
        let is_inside = b.compare("ult", &id[2], &counts[2]);
        (id, is_inside)
    }
}
