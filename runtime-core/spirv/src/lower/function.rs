//! One function: its values, and the dispatch of its instructions.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};

use spirv::{Op, StorageClass};

use super::call::Signature;
use super::entry::launch_type;
use super::{Kernel, local_name};
use crate::Geometry;
use crate::declarations::{Constant, Declarations};
use crate::error::{Error, Result, malformed, unsupported};
use crate::ir::types::Type;
use crate::ir::{self, Builder, Passing, Role, Value};
use crate::link::Symbol;
use crate::read::Module;
use crate::target::Target;
use crate::words::{Id, Instruction, Operands};

/// An instruction that has a result.
pub(super) struct Expression<'a> {
    pub op: Op,
    pub ty: Type,
    pub id: Id,
    pub operands: Operands<'a>,
}

pub(super) struct Function<'a> {
    pub kernel: &'a Kernel<'a>,
    pub target: &'a dyn Target,
    pub declarations: &'a Declarations<'a>,
    pub module: &'a Module,
    pub symbol: Symbol,
    pub b: Builder<'a>,
    /// Each with its SPIR-V type, which alone knows what a pointer points to, and its block.
    values: RefCell<HashMap<Id, (Value, Id, usize)>>,
    /// The block being lowered, counted in that order. Parameters and constants are in block 0.
    pub block: Cell<usize>,
    /// For the instruction being lowered: the block of each value that it has used, and the block of that use.
    pub uses: RefCell<Vec<(usize, usize)>>,
    /// The parameters that are already copies, if all that the function does is pass them on.
    pub forwarded: Vec<Id>,
    /// The launch's description, unless its geometry is plain.
    pub launch: Option<Value>,
    /// The images that have been made from bindless handles.
    pub bindless: RefCell<HashSet<Id>>,
}

impl<'a> Function<'a> {
    pub fn new(kernel: &'a Kernel<'a>, symbol: Symbol) -> Result<Self, Error> {
        let declarations = &kernel.modules[symbol.module];
        let Signature { result, parameters } = Signature::of(declarations, symbol.id)?;
        let b = Builder::new(&kernel.unit, ir::Function::new(Role::Called, &result));
        let values = parameters.iter().map(|it| (it.id, (b.parameter(&it.ty, it.passing), it.type_id, 0))).collect();
        Ok(Self {
            kernel,
            target: kernel.target,
            declarations,
            module: declarations.module,
            symbol,
            values: RefCell::new(values),
            block: Cell::new(0),
            uses: RefCell::default(),
            forwarded: parameters.iter().filter(|formal| formal.copied.is_some()).map(|formal| formal.id).collect(),
            launch: (kernel.options.geometry != Geometry::Plain).then(|| b.parameter(&launch_type(), Passing::Plain)),
            bindless: RefCell::default(),
            b,
        })
    }

    pub fn lower(mut self) -> Result<(), Error> {
        let mut body: Vec<_> = self.module.body(self.symbol.id)?.skip_while(|found| found.op != Op::Label).collect();
        body.retain(|instruction| !self.is_hint(instruction));
        if !matches!(&body[..], [_, call, _] if call.op == Op::FunctionCall) {
            self.forwarded.clear();
        }
        self.lower_blocks(&body)?;
        self.kernel.unit.functions.borrow_mut().insert(local_name(self.symbol).into(), self.b.finish());
        Ok(())
    }

    /// Whether the instruction can be left out.
    fn is_hint(&self, instruction: &Instruction) -> bool {
        use Op::*;
        const MATRIX_PREFETCH_INTEL: u32 = 6449;
        match instruction.op {
            Nop => matches!(instruction.opcode, 0 | MATRIX_PREFETCH_INTEL),
            Line | NoLine | SelectionMerge | LifetimeStart | LifetimeStop => true,
            AssumeTrueKHR | SubgroupBlockPrefetchINTEL | UntypedPrefetchKHR => true,
            AliasDomainDeclINTEL | AliasScopeDeclINTEL | AliasScopeListDeclINTEL => true,
            ExtInst | ExtInstWithForwardRefsKHR => {
                let set = instruction.operands.get(2).and_then(|id| self.instruction_set(id));
                set.is_ok_and(|set| {
                    set.starts_with("NonSemantic.") || set.contains("DebugInfo") || set == "SPIRV.debug"
                })
            }
            _ => false,
        }
    }

    pub fn instruction_set(&self, id: Id) -> Result<String> {
        const WORDS_THAT_TELL: usize = 16;
        let name = self.module.definition(id)?.operands.from(1).0;
        Ok(Operands(&name[..name.len().min(WORDS_THAT_TELL)]).text())
    }

    pub fn define(&self, id: Id, value: Value, type_id: Id) {
        self.values.borrow_mut().insert(id, (value, type_id, self.block.get()));
    }

    pub fn value(&self, id: Id) -> Result<Value> {
        Ok(self.value_and_type(id)?.0)
    }

    pub fn values<const N: usize>(&self, operands: Operands) -> Result<[Value; N]> {
        let values = operands.first::<N>()?.into_iter().map(|id| self.value(id)).collect::<Result<Vec<_>>>()?;
        values.try_into().map_err(|_| malformed("an operand is missing"))
    }

    pub fn all_values(&self, operands: Operands) -> Result<Vec<Value>> {
        operands.0.iter().map(|&id| self.value(id)).collect()
    }

    /// A pointer, with its storage class and the type that it points to.
    pub fn pointer(&self, id: Id) -> Result<(Value, StorageClass, Option<Id>)> {
        let (value, type_id) = self.value_and_type(id)?;
        let (class, pointee) = self.declarations.pointer(type_id)?;
        Ok((value, class, pointee))
    }

    pub fn value_and_type(&self, id: Id) -> Result<(Value, Id)> {
        if let Some((value, type_id, block)) = self.values.borrow().get(&id) {
            if ![0, self.block.get()].contains(block) {
                self.uses.borrow_mut().push((*block, self.block.get()));
            }
            return Ok((value.clone(), *type_id));
        }
        let (type_id, constant) = self.declarations.constant(id)?;
        let block = self.block.replace(0);
        let value = match self.declarations.literal(id)? {
            Some(literal) => literal,
            None => self.declarations.nested(|| self.b.at_entry(|| self.compute_constant(id, type_id, constant)))?,
        };
        self.define(id, value.clone(), type_id);
        self.block.set(block);
        Ok((value, type_id))
    }

    fn compute_constant(&self, id: Id, type_id: Id, constant: Constant) -> Result<Value> {
        let ty = self.declarations.ty(type_id)?;
        match constant {
            Constant::Members(members) => Ok(self.b.compose(&ty, &self.all_values(Operands(members))?)),
            Constant::Computed(Instruction { op: Op::SpecConstantOp, operands, .. }) => {
                let op = Op::from_u32(operands.get(2)?).unwrap_or(Op::Nop);
                let value = self.pure_expression(&Expression { op, ty, id, operands: operands.from(3) })?;
                value.ok_or_else(|| unsupported(format!("Op{op:?} in a constant")))
            }
            _ => self.global_variable(id),
        }
    }

    /// Lowers any instruction but a label, a phi or a terminator.
    pub fn instruction(&self, instruction: &Instruction) -> Result<()> {
        let Instruction { op, operands, .. } = *instruction;
        if self.memory_statement(op, operands)?
            || self.atomic_statement(op, operands)?
            || self.group_statement(op, operands)?
            || self.matrix_statement(*instruction)?
            || self.image_statement(op, operands)?
        {
            return self.check();
        }
        let unknown = || unsupported("this instruction");
        let [type_id, id] = operands.first().map_err(|_| unknown())?;
        self.module.definition(type_id).map_err(|_| unknown())?;
        let e = Expression { op, ty: self.declarations.ty(type_id)?, id, operands: operands.from(2) };
        let families =
            [Self::pure_expression, Self::memory, Self::call, Self::atomic, Self::group, Self::matrix, Self::image];
        let value = families.iter().find_map(|family| family(self, &e).transpose()).ok_or_else(unknown)??;
        self.b.require(value.ty == e.ty || value.ty.lanes().is_some() && value.ty == e.ty.of(e.ty.scalar().clone()));
        self.define(id, Value { ty: e.ty, ..value }, type_id);
        self.check()
    }

    pub fn check(&self) -> Result<()> {
        if self.b.is_ill_typed() {
            return Err(malformed("the operands' types do not fit the instruction"));
        }
        self.b.unit.check_size()
    }

    /// What needs no control flow and no memory, and so may also be part of a constant.
    fn pure_expression(&self, e: &Expression) -> Result<Option<Value>> {
        let families = [Self::arithmetic, Self::convert, Self::address, Self::composite];
        families.iter().find_map(|family| family(self, e).transpose()).transpose()
    }
}
