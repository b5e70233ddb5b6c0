//! Adds blocks and instructions to a function.

use std::cell::{Cell, RefCell, RefMut};
use std::rc::Rc;

use super::types::{BOOL, Type};
use super::{
    Block, BlockId, Collective, Effect, Exit, Function, Instruction, Native, Op, Parameter, Passing, Register, Role,
    Unit, Value,
};

/// Methods take `&self`, so that calls nest like the expression that they stand for.
pub(crate) struct Builder<'a> {
    pub unit: &'a Unit,
    function: RefCell<Function>,
    block: Cell<BlockId>,
    ill_typed: Cell<bool>,
}

impl<'a> Builder<'a> {
    /// Starts in the entry block.
    pub fn new(unit: &'a Unit, function: Function) -> Self {
        Self { unit, function: RefCell::new(function), block: Cell::new(0), ill_typed: Cell::new(false) }
    }

    pub fn finish(self) -> Function {
        self.function.into_inner()
    }

    /// For changes that the other methods do not make. None of them may be called while it is held.
    pub fn function(&self) -> RefMut<'_, Function> {
        self.function.borrow_mut()
    }

    /// Notes a type error, which the caller picks up once per source instruction.
    pub fn require(&self, well_typed: bool) {
        self.ill_typed.set(self.ill_typed.get() || !well_typed);
    }

    pub fn is_ill_typed(&self) -> bool {
        self.ill_typed.get()
    }

    /// All parameters must be added before any instruction.
    pub fn parameter(&self, ty: &Type, passing: Passing) -> Value {
        self.function().parameters.push(Parameter { ty: ty.clone(), passing });
        Value::register(ty, self.register())
    }

    pub fn register(&self) -> Register {
        let mut function = self.function();
        function.registers += 1;
        function.registers - 1
    }

    /// Adds an instruction to the end of the current block.
    pub fn push(&self, instruction: Instruction) {
        self.unit.count(&instruction);
        self.put_back(instruction);
    }

    /// The same for one that was taken out, and has been counted toward the unit's size.
    pub fn put_back(&self, instruction: Instruction) {
        self.function().blocks[self.block.get()].instructions.push(instruction);
    }

    pub fn emit(&self, ty: &Type, op: Op, operands: &[&Value]) -> Value {
        let (result, operands) = (self.register(), operands.iter().copied().cloned().collect());
        self.push(Instruction { result, ty: ty.clone(), op, operands });
        if *ty == Type::Void { Value::undefined(ty) } else { Value::register(ty, result) }
    }

    /// Makes `x` the result of `replaced`, which has been taken out.
    pub fn replace(&self, replaced: &Instruction, x: Value) {
        self.push(Instruction {
            result: replaced.result,
            ty: replaced.ty.clone(),
            op: Op::Copy(None),
            operands: vec![x],
        });
    }

    /// Takes each instruction out of `block` and hands it to `rewrite`, which pushes it back or writes others.
    pub fn rewrite(&self, block: BlockId, rewrite: impl FnMut(Instruction)) {
        let instructions = std::mem::take(&mut self.function().blocks[block].instructions);
        self.enter(block);
        instructions.into_iter().for_each(rewrite);
    }

    /// The same for every block.
    pub fn rewrite_all(&self, mut rewrite: impl FnMut(Instruction)) {
        let blocks = self.function().blocks.len();
        (0..blocks).for_each(|block| self.rewrite(block, &mut rewrite));
    }

    pub fn new_block(&self) -> BlockId {
        let mut function = self.function();
        function.blocks.push(Block::default());
        function.blocks.len() - 1
    }

    pub fn enter(&self, block: BlockId) {
        self.block.set(block);
    }

    pub fn current_block(&self) -> BlockId {
        self.block.get()
    }

    /// Puts straight-line code where it dominates the whole function.
    pub fn at_entry<T>(&self, write: impl FnOnce() -> T) -> T {
        let before = self.block.replace(0);
        let result = write();
        self.enter(before);
        result
    }

    pub fn exit(&self, exit: Exit) {
        self.require(!matches!(&exit, Exit::Branch(condition, _) if condition.ty != BOOL));
        self.function().blocks[self.block.get()].exit = exit;
    }

    /// Ends the current block with a jump to a new one, and goes on there.
    pub fn fall_through(&self) -> BlockId {
        let next = self.new_block();
        self.exit(Exit::Jump(next));
        self.enter(next);
        next
    }

    pub fn when(&self, condition: &Value, body: impl FnOnce()) {
        let (then, done) = (self.new_block(), self.new_block());
        self.exit(Exit::Branch(condition.clone(), [then, done]));
        self.enter(then);
        body();
        self.exit(Exit::Jump(done));
        self.enter(done);
    }

    /// The value of `then` if `condition` holds, and else of `otherwise`. Only one of them runs.
    pub fn choose(&self, condition: &Value, then: impl FnOnce() -> Value, otherwise: impl FnOnce() -> Value) -> Value {
        let (arms, done) = ([self.new_block(), self.new_block()], self.new_block());
        self.exit(Exit::Branch(condition.clone(), arms));
        let leave = |x: Value| {
            self.exit(Exit::Jump(done));
            (x, self.current_block())
        };
        self.enter(arms[0]);
        let first = leave(then());
        self.enter(arms[1]);
        let second = leave(otherwise());
        self.enter(done);
        self.emit(&first.0.ty, Op::Phi(vec![first.1, second.1]), &[&first.0, &second.0])
    }

    /// Runs `body` at least once, and again while it gives true.
    pub fn repeat(&self, body: impl FnOnce() -> Value) {
        let again = self.fall_through();
        let (condition, done) = (body(), self.new_block());
        self.exit(Exit::Branch(condition, [again, done]));
        self.enter(done);
    }

    /// Runs `body` for `first`, `first + step` and so on, while that is below `end`.
    pub fn count(&self, first: &Value, end: &Value, step: &Value, body: impl FnOnce(&Value)) {
        let counter = self.variable(first);
        self.when(&self.compare("ult", first, end), || {
            self.repeat(|| {
                let index = self.load(&first.ty, &counter);
                body(&index);
                let next = self.add(&index, step);
                self.store(&next, &counter);
                self.compare("ult", &next, end)
            });
        });
    }

    /// Writes an [`Op::Collective`]. `body` is given whether the lane takes part, and the operands.
    pub fn collective<const N: usize>(
        &self,
        kind: Collective,
        operands: [&Value; N],
        body: impl FnOnce(&Value, [Value; N]) -> Value,
    ) -> Value {
        let (name, ty) = self.outline(Role::Inlined, || {
            let takes_part = self.parameter(&BOOL, Passing::Plain);
            body(&takes_part, self.parameters_like(operands))
        });
        self.emit(&ty, Op::Collective(name, kind), &[&[&true.into()], &operands[..]].concat())
    }

    /// Calls `body` as a function, for code that is too long to repeat.
    pub fn subroutine<const N: usize>(&self, operands: [&Value; N], body: impl FnOnce([Value; N]) -> Value) -> Value {
        let (name, ty) = self.outline(Role::Called, || body(self.parameters_like(operands)));
        self.emit(&ty, Op::Call(name), &operands)
    }

    /// Writes code that the passes take for one instruction with that effect.
    pub fn compound<const N: usize>(
        &self,
        effect: Effect,
        operands: [&Value; N],
        body: impl FnOnce([Value; N]) -> Value,
    ) -> Value {
        let (name, ty) = self.outline(Role::Inlined, || body(self.parameters_like(operands)));
        self.emit(&ty, Op::Native(Native::Function(name), effect), &operands)
    }

    fn parameters_like<const N: usize>(&self, operands: [&Value; N]) -> [Value; N] {
        let parameters = operands.map(|x| self.parameter(&x.ty, Passing::Plain));
        self.fall_through();
        parameters
    }

    /// Gives the name and result type of a function that `body` writes, using no register of this one. Equal bodies
    /// become one function.
    fn outline(&self, role: Role, body: impl FnOnce() -> Value) -> (Rc<str>, Type) {
        let caller = (self.function.replace(Function::new(role, &Type::Void)), self.block.replace(0));
        let result = body();
        self.exit(Exit::Return((result.ty != Type::Void).then(|| result.clone())));
        let function = Function { result: result.ty.clone(), ..self.function.replace(caller.0) };
        self.enter(caller.1);

        let mut functions = self.unit.functions.borrow_mut();
        let known = functions.iter().find(|(_, known)| **known == function).map(|(name, _)| name.clone());
        let name = known.unwrap_or_else(|| {
            format!("urox_helper_{}", self.unit.helpers.replace(self.unit.helpers.get() + 1)).into()
        });
        functions.entry(name.clone()).or_insert(function);
        (name, result.ty)
    }
}
