//! Signatures and calls, direct and through pointers.

use std::rc::Rc;

use spirv::{Decoration, FunctionParameterAttribute, Op, StorageClass};

use super::{Expression, Function, Imports};
use crate::declarations::Declarations;
use crate::error::{Problem, Result, malformed, unsupported};
use crate::ir::types::Type;
use crate::ir::{self, Access, Exit, Passing, Value};
use crate::link::Symbol;
use crate::words::{Id, Instruction, Operands};

pub(super) struct Formal {
    pub id: Id,
    pub type_id: Id,
    pub ty: Type,
    pub class: Option<StorageClass>,
    /// What it points to, if the function must get a copy of that, and the copy's alignment.
    pub copied: Option<(Type, u64)>,
    /// The alignment that is stated for what it points to.
    pub align: u64,
    pub passing: Passing,
}

pub(super) struct Signature {
    pub result: Type,
    pub parameters: Vec<Formal>,
}

impl Signature {
    pub fn of(declarations: &Declarations, function: Id) -> Result<Self> {
        let module = declarations.module;
        let formal = |instruction: Instruction| {
            let [type_id, id] = instruction.operands.first()?;
            let has = |wanted: FunctionParameterAttribute| {
                module.decorations(id, Decoration::FuncParamAttr as u32).any(|found| found.0 == [wanted as u32])
            };
            let (ty, pointer) = (declarations.ty(type_id)?, declarations.pointer(type_id).ok());
            let copied = pointer.filter(|_| has(FunctionParameterAttribute::ByVal));
            let copied = copied.map(|(_, pointee)| declarations.pointee(pointee)).transpose()?;
            if [Some(&ty), copied.as_ref()].contains(&Some(&Type::Void)) {
                return Err(malformed("a parameter is void"));
            }
            let is_restricted = pointer.is_some() && has(FunctionParameterAttribute::NoAlias);
            let passing = if is_restricted { Passing::RESTRICTED } else { Passing::Plain };
            let align = declarations.alignment(id, copied.as_ref().unwrap_or(&Type::Void));
            let (class, copied) = (pointer.map(|(class, _)| class), copied.map(|ty| (ty, align)));
            Ok(Formal { id, type_id, ty, class, copied, align, passing })
        };
        let head = module.body(function)?.take_while(|instruction| instruction.op != Op::Label);
        let parameters = head.filter(|instruction| instruction.op == Op::FunctionParameter).map(formal);
        let parameters = parameters.collect::<Result<_>>()?;
        Ok(Self { result: declarations.ty(module.definition(function)?.operands.get(0)?)?, parameters })
    }

    fn takes(&self, arguments: &[Value]) -> bool {
        self.parameters.iter().map(|formal| &formal.ty).eq(arguments.iter().map(|argument| &argument.ty))
    }
}

/// What a call needs to know. It is kept, so that a call costs the same however long the function's name or head is.
pub(super) struct Callee {
    name: Option<String>,
    /// Or else the name that no module defines.
    definition: Result<(Symbol, Result<Signature>), String>,
}

impl Function<'_> {
    fn callee(&self, symbol: Symbol) -> Rc<Callee> {
        let kernel = self.kernel;
        let describe = || {
            let with_signature = |found: Symbol| (found, Signature::of(&kernel.modules[found.module], found.id));
            let definition = kernel.program.linked.resolve(symbol).map(with_signature);
            Rc::new(Callee { name: kernel.modules[symbol.module].module.name(symbol.id), definition })
        };
        kernel.callees.borrow_mut().entry(symbol).or_insert_with(describe).clone()
    }

    pub fn call(&self, e: &Expression) -> Result<Option<Value>> {
        match e.op {
            Op::ExtInst => self.extended(e),
            Op::FunctionCall => self.call_by_name(e),
            Op::FunctionPointerCallINTEL => self.call_through_pointer(e),
            _ => return Ok(None),
        }
        .map(Some)
    }

    fn call_by_name(&self, e: &Expression) -> Result<Value> {
        let (callee, given) = (self.callee(Symbol { id: e.operands.get(0)?, ..self.symbol }), e.operands.from(1));
        let arguments = self.all_values(given)?;
        if let Some(name) = &callee.name
            && let Some(result) = self.provided(name, &arguments, &e.ty)?
        {
            return Ok(result);
        }
        match &callee.definition {
            Ok((symbol, signature)) => {
                let signature = signature.as_ref().map_err(Problem::clone)?;
                self.b.require(signature.takes(&arguments));
                Ok(self.invoke(*symbol, signature, given, arguments))
            }
            Err(name) if name.starts_with("llvm.") || name.contains("__spirv_") => Err(unsupported(name.clone())),
            Err(_) if self.kernel.imports == Imports::Trusted => Ok(Value::undefined(&e.ty)),
            Err(name) => Err(Problem::Undefined(name.clone())),
        }
    }

    /// A function's address is a number, so this chooses among the functions that have the call's type.
    fn call_through_pointer(&self, e: &Expression) -> Result<Value> {
        let (b, given) = (&self.b, e.operands.from(1));
        let (number, arguments) = (b.to_bits(&self.value(e.operands.get(0)?)?), self.all_values(given)?);
        let (start, unknown, done) = (b.current_block(), b.new_block(), b.new_block());
        let result = (e.ty != Type::Void).then(|| b.allocate(&e.ty, e.ty.align()));
        let (mut cases, mut targets) = (Vec::new(), vec![unknown]);
        let candidates = self.kernel.called_indirectly.get_or_init(|| self.kernel.program.linked.called_indirectly());
        for (&case, &symbol) in candidates {
            let callee = self.callee(symbol);
            let Ok((symbol, Ok(signature))) = &callee.definition else { continue };
            if signature.result == e.ty && signature.takes(&arguments) {
                cases.push(Value::int(&number.ty, case));
                targets.push(b.new_block());
                b.enter(targets[cases.len()]);
                let returned = self.invoke(*symbol, signature, given, arguments.clone());
                result.iter().for_each(|place| b.store(&returned, place));
                b.exit(Exit::Jump(done));
            }
        }
        b.enter(start);
        b.exit(Exit::Switch(number, cases, targets));
        b.enter(unknown);
        self.target.trap(b);
        b.enter(done);
        Ok(result.map_or_else(|| Value::undefined(&e.ty), |place| b.load(&e.ty, &place)))
    }

    fn invoke(&self, callee: Symbol, signature: &Signature, given: Operands, mut arguments: Vec<Value>) -> Value {
        let b = &self.b;
        for ((formal, argument), id) in signature.parameters.iter().zip(&mut arguments).zip(given.0) {
            if let Some((ty, align)) = formal.copied.as_ref().filter(|_| !self.forwarded.contains(id)) {
                let (copy, access) = (b.allocate(ty, *align), Access { align: *align, ..Access::natural(ty) });
                b.copy(false, (&copy, access), (argument, access), &ty.size().into());
                *argument = copy;
            }
        }
        arguments.extend(self.launch.clone());
        b.emit(&signature.result, ir::Op::Call(self.kernel.reach(callee)), &arguments.iter().collect::<Vec<_>>())
    }
}
