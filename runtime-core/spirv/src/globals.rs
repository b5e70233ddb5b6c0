//! Lays out the variables that all kernels of a program must see one copy of.
//!
//! Kernels are compiled and loaded one by one, so these live in one block that the caller allocates. A constant that
//! holds no address and that the host cannot name is not here: each kernel has its own copy.

use std::collections::HashMap;

use spirv::{Decoration, Op, StorageClass};

use crate::Program;
use crate::declarations::{Constant, Declarations, initializer, keeps_address};
use crate::error::{Problem, Result, malformed, unsupported};
use crate::ir::types::Type;
use crate::link::Symbol;
use crate::words::{Id, Instruction};

/// `HostAccessINTEL`, under the number that DPC++ uses and under the registered one.
const HOST_ACCESS: [u32; 2] = [6147, 6188];
const MAX_INITIALIZED_BYTES: u64 = 1 << 28;

#[derive(Clone, Debug)]
pub struct Variable {
    pub offset: u64,
    pub size: u64,
    /// What libsycl calls it, and what other modules do.
    names: Vec<String>,
    /// Empty if it starts as zeros.
    initial: Vec<u8>,
    addresses: Vec<Address>,
}

/// A pointer in an initializer.
#[derive(Clone, Debug)]
struct Address {
    at: usize,
    target: Symbol,
    offset: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Globals {
    /// The size of the block, which must be aligned to 256 bytes.
    pub size: u64,
    variables: Vec<Variable>,
    by_symbol: HashMap<Symbol, usize>,
}

impl Globals {
    pub fn find(&self, name: &str) -> Option<&Variable> {
        self.variables.iter().find(|variable| variable.names.iter().any(|known| known == name))
    }

    /// What to write at which offset of a zeroed block at address `base`.
    pub fn contents(&self, base: u64) -> impl Iterator<Item = (u64, Vec<u8>)> {
        self.variables.iter().filter(|variable| !variable.initial.is_empty()).map(move |variable| {
            let mut bytes = variable.initial.clone();
            for Address { at, target, offset } in &variable.addresses {
                let address = base.wrapping_add(self.variables[self.by_symbol[target]].offset).wrapping_add(*offset);
                bytes[*at..at + 8].copy_from_slice(&address.to_le_bytes());
            }
            (variable.offset, bytes)
        })
    }

    pub(crate) fn offset(&self, symbol: Symbol) -> Option<u64> {
        self.by_symbol.get(&symbol).map(|&index| self.variables[index].offset)
    }

    pub(crate) fn lay_out(program: &Program) -> Result<Self> {
        let modules = Declarations::of_each_module(program, 1);
        let mut pending = Vec::new();
        for declarations in &modules {
            for &id in &declarations.module.variables {
                let symbol = Symbol { module: declarations.index, id };
                if program.linked.resolve(symbol) == Ok(symbol) && is_shared(declarations, id)? {
                    pending.push(symbol);
                }
            }
        }
        let (mut globals, mut initialized) = (Self::default(), 0);
        while let Some(symbol) = pending.pop() {
            if globals.by_symbol.contains_key(&symbol) {
                continue;
            }
            let declarations = &modules[symbol.module];
            let module = declarations.module;
            let (ty, class, initializer) = declarations.global_variable(symbol.id)?;
            if class == StorageClass::Workgroup {
                return Err(unsupported("an initializer that holds the address of local memory"));
            }
            let mut variable = Variable {
                offset: globals.size.next_multiple_of(declarations.alignment(symbol.id, &ty)),
                size: ty.size(),
                names: host_name(declarations, symbol.id).into_iter().collect(),
                initial: Vec::new(),
                addresses: Vec::new(),
            };
            variable.names.extend(module.linkage(symbol.id).map(|(name, _)| name));
            if let Some(id) = initializer.filter(|&id| declarations.number(id) != Some(0)) {
                initialized += variable.size;
                if initialized > MAX_INITIALIZED_BYTES {
                    return Err(unsupported("more than 256 MiB of initialized global variables"));
                }
                variable.initial = vec![0; variable.size as usize];
                variable.write(program, declarations, id, &ty, 0)?;
            }
            pending.extend(variable.addresses.iter().map(|address| address.target));
            globals.size = variable.offset + variable.size.max(1);
            if globals.size > 1 << 48 {
                return Err(unsupported("global variables that are larger than any device's memory"));
            }
            globals.by_symbol.insert(symbol, globals.variables.len());
            globals.variables.push(variable);
        }
        Ok(globals)
    }
}

impl Variable {
    fn write(&mut self, program: &Program, declarations: &Declarations, id: Id, ty: &Type, at: usize) -> Result<()> {
        let misfit = || malformed("an initializer does not fit its variable");
        match (declarations.constant(id)?.1, ty) {
            (Constant::Zero | Constant::Undefined, _) => {}
            (Constant::Bits(bits), Type::Int(_) | Type::Float(_) | Type::Pointer) => {
                let size = ty.size() as usize;
                self.initial[at..at + size].copy_from_slice(&bits.to_le_bytes()[..size]);
            }
            (Constant::Members(members), _) if ty.bits() != 1 && !ty.holds_matrix() => {
                for (index, &member) in (0..).zip(members) {
                    let (ty, offset) = ty.member(index).ok_or_else(misfit)?;
                    declarations.nested(|| self.write(program, declarations, member, &ty, at + offset as usize))?;
                }
            }
            (Constant::Computed(_), Type::Pointer | Type::Int(64)) => {
                let (id, offset) = address(declarations, id)?;
                let target = program.linked.resolve(Symbol { module: declarations.index, id });
                self.addresses.push(Address { at, target: target.map_err(Problem::Undefined)?, offset });
            }
            (Constant::Computed(_), _) => return Err(unsupported("an initializer that is an expression")),
            _ => return Err(misfit()),
        }
        Ok(())
    }
}

/// The variable that a constant pointer points into, and how far.
fn address(declarations: &Declarations, id: Id) -> Result<(Id, u64)> {
    let definition = declarations.module.definition(id)?;
    let too_hard = || unsupported("an initializer whose address is not a variable plus a constant");
    match definition.op {
        Op::Variable | Op::UntypedVariableKHR => return Ok((id, 0)),
        Op::SpecConstantOp => {}
        _ => return Err(too_hard()),
    }
    let (op, operands) = (Op::from_u32(definition.operands.get(2)?).ok_or_else(too_hard)?, definition.operands.from(3));
    if keeps_address(op) {
        return declarations.nested(|| address(declarations, operands.get(0)?));
    }
    let pointee_of = |base| Ok(declarations.pointer(declarations.constant(base)?.0)?.1);
    let chain = declarations.chain(op, operands, pointee_of)?.ok_or_else(too_hard)?;
    // Intel's converter writes a step in bytes here, but gives the variable's own type as the unit.
    let is_untyped = matches!(op, Op::UntypedPtrAccessChainKHR | Op::UntypedInBoundsPtrAccessChainKHR);
    if is_untyped && chain.indices.first().is_some_and(|&step| declarations.number(step) != Some(0)) {
        return Err(unsupported("an initializer that points into the middle of a variable, with an untyped pointer"));
    }
    let ((variable, mut offset), mut ty) = (declarations.nested(|| address(declarations, chain.base))?, chain.ty);
    for &id in chain.indices {
        let index = declarations.number(id).ok_or_else(too_hard)?;
        let (member, step) = match &ty {
            Type::Array(element, _) => ((**element).clone(), index.wrapping_mul(element.size())),
            _ => ty.member(index).ok_or_else(too_hard)?,
        };
        (ty, offset) = (member, offset.wrapping_add(step));
    }
    Ok((variable, offset))
}

fn host_name(declarations: &Declarations, id: Id) -> Option<String> {
    let mut found = HOST_ACCESS.iter().flat_map(|&kind| declarations.module.decorations(id, kind));
    found.next().map(|operands| operands.from(1).text())
}

/// Whether a global variable belongs in the block.
pub(crate) fn is_shared(declarations: &Declarations, id: Id) -> Result<bool> {
    let module = declarations.module;
    let Instruction { op, operands, .. } = module.definition(id)?;
    let (class, _) = declarations.pointer(operands.get(0)?)?;
    if class == StorageClass::Workgroup || module.has(id, Decoration::BuiltIn) {
        return Ok(false);
    }
    let is_constant = class == StorageClass::UniformConstant || module.has(id, Decoration::Constant);
    Ok(match initializer(op, operands) {
        Some(initializer) if is_constant && host_name(declarations, id).is_none() => {
            declarations.has_leaf(initializer, |leaf| matches!(leaf, Constant::Computed(_)))?
        }
        _ => true,
    })
}
