//! Writes LLVM IR as text, in the typed-pointer syntax of LLVM 7.

mod operations;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt::{self, Display, Write};
use std::rc::Rc;

pub(crate) use operations::Access;

use crate::types::{BOOL, I32, I64, Type};

/// An operand. `Display` puts its type in front.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Value {
    pub ty: Type,
    pub name: Rc<str>,
}

impl Value {
    pub fn new(ty: &Type, name: impl Into<Rc<str>>) -> Self {
        Self { ty: ty.clone(), name: name.into() }
    }

    pub fn zero(ty: &Type) -> Self {
        Self::new(ty, "zeroinitializer")
    }

    pub fn undefined(ty: &Type) -> Self {
        Self::new(ty, "undef")
    }

    pub fn from_bits(ty: &Type, bits: u64) -> Self {
        match ty {
            Type::Float(width) => Self::new(ty, format!("bitcast ({} to {ty})", Self::int(&Type::Int(*width), bits))),
            _ => Self::int(ty, bits),
        }
    }

    /// The number, in every element. It is cut to the type's width.
    pub fn int(ty: &Type, number: impl Into<i128>) -> Self {
        let unused = 128 - ty.bits().clamp(1, 128);
        Self::splat(ty, (number.into() << unused >> unused).to_string())
    }

    /// The nearest number of the type, in every element.
    pub fn float(ty: &Type, number: f64) -> Self {
        let double = format!("0x{:016X}", number.to_bits());
        Self::splat(ty, if ty.bits() == 64 { double } else { format!("fptrunc (double {double} to {})", ty.scalar()) })
    }

    fn splat(ty: &Type, scalar: String) -> Self {
        let scalar = Self::new(ty.scalar(), scalar);
        match ty.lanes() {
            Some(count) => Self::new(ty, format!("<{}>", list((0..count).map(|_| &scalar)))),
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

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.name)
    }
}

pub(crate) fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut text = String::new();
    for item in items {
        let separator = if text.is_empty() { "" } else { ", " };
        let _ = write!(text, "{separator}{item}");
    }
    text
}

/// The address spaces, which NVPTX and AMDGPU number alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Generic = 0,
    Global = 1,
    Local = 3,
    Constant = 4,
}

/// The module being written.
#[derive(Default)]
pub(crate) struct Unit {
    /// Variables and external functions, by name.
    declarations: RefCell<BTreeMap<String, String>>,
    functions: RefCell<String>,
    written: Cell<usize>,
}

impl Unit {
    pub fn declare(&self, name: &str, declaration: impl FnOnce() -> String) {
        if !self.declarations.borrow().contains_key(name) {
            self.declarations.borrow_mut().insert(name.to_owned(), declaration());
        }
    }

    /// The first declared name that starts with `prefix`.
    pub fn declared(&self, prefix: &str) -> Option<String> {
        self.declarations.borrow().keys().find(|name| name.starts_with(prefix)).cloned()
    }

    /// Declares a variable, and gives its generic address.
    pub fn variable(&self, name: &str, space: Space, kind: [&str; 2], ty: &Type, initial: &str, align: u64) -> Value {
        let ([linkage, kind], space) = (kind, space as u32);
        self.declare(name, || format!("@{name} = {linkage} addrspace({space}) {kind} {ty} {initial}, align {align}"));
        let bytes = format!("bitcast ({ty} addrspace({space})* @{name} to i8 addrspace({space})*)");
        Value::new(&Type::Pointer, format!("addrspacecast (i8 addrspace({space})* {bytes} to i8*)"))
    }

    /// How many bytes of instructions there are so far.
    pub fn written(&self) -> usize {
        self.written.get()
    }

    pub fn text(&self) -> String {
        let declarations = self.declarations.borrow();
        declarations.values().flat_map(|line| [line, "\n"]).chain([self.functions.borrow().as_str()]).collect()
    }
}

/// The function being written. Methods take `&self`, so that calls nest like the expression that they stand for.
pub(crate) struct Builder<'a> {
    pub unit: &'a Unit,
    prologue: RefCell<String>,
    in_prologue: Cell<bool>,
    code: RefCell<String>,
    label: RefCell<String>,
    names: Cell<u32>,
    ill_typed: Cell<bool>,
}

impl<'a> Builder<'a> {
    pub fn new(unit: &'a Unit) -> Self {
        Self {
            unit,
            prologue: RefCell::default(),
            in_prologue: Cell::new(false),
            code: RefCell::default(),
            label: RefCell::new("entry".to_owned()),
            names: Cell::new(0),
            ill_typed: Cell::new(false),
        }
    }

    /// Notes a type error, which the caller picks up once per source instruction.
    pub fn require(&self, well_typed: bool) {
        self.ill_typed.set(self.ill_typed.get() || !well_typed);
    }

    pub fn is_ill_typed(&self) -> bool {
        self.ill_typed.get()
    }

    pub fn line(&self, instruction: impl Display) {
        let mut code = if self.in_prologue.get() { &self.prologue } else { &self.code }.borrow_mut();
        let before = code.len();
        let _ = writeln!(code, "  {instruction}");
        self.unit.written.set(self.unit.written() + code.len() - before);
    }

    pub fn fresh(&self, prefix: &str) -> String {
        format!("{prefix}{}", self.names.replace(self.names.get() + 1))
    }

    /// Writes an instruction whose result has a type that [`Type`] cannot spell, and gives the result's name.
    pub fn raw(&self, instruction: impl Display) -> String {
        let name = self.fresh("%t");
        self.line(format_args!("{name} = {instruction}"));
        name
    }

    pub fn emit(&self, ty: &Type, instruction: impl Display) -> Value {
        if *ty == Type::Void {
            self.line(instruction);
            return Value::undefined(ty);
        }
        Value::new(ty, self.raw(instruction))
    }

    /// Puts straight-line code where it dominates the whole function.
    pub fn at_entry<T>(&self, write: impl FnOnce() -> T) -> T {
        let before = self.in_prologue.replace(true);
        let result = write();
        self.in_prologue.set(before);
        result
    }

    pub fn start_block(&self, label: &str) {
        let _ = writeln!(self.code.borrow_mut(), "{label}:");
        label.clone_into(&mut self.label.borrow_mut());
    }

    pub fn current_block(&self) -> String {
        self.label.borrow().clone()
    }

    /// The place of the next instruction, for [`Self::insert_lines`].
    pub fn position(&self) -> usize {
        self.code.borrow().len()
    }

    /// Adds instructions at earlier positions, which must be in ascending order.
    pub fn insert_lines(&self, lines: Vec<(usize, String)>) {
        let (old, mut copied) = (self.code.take(), 0);
        let mut code = self.code.borrow_mut();
        for (position, line) in lines {
            code.extend([&old[copied..position], "  ", &line, "\n"]);
            copied = position;
        }
        code.push_str(&old[copied..]);
    }

    pub fn branch(&self, condition: &Value, then: &str, otherwise: &str) {
        self.require(condition.ty == BOOL);
        self.line(format_args!("br {condition}, label %{then}, label %{otherwise}"));
    }

    pub fn when(&self, condition: &Value, body: impl FnOnce()) {
        let (then, done) = (self.fresh("then"), self.fresh("done"));
        self.branch(condition, &then, &done);
        self.start_block(&then);
        body();
        self.line(format_args!("br label %{done}"));
        self.start_block(&done);
    }

    /// Runs `body` at least once, and again while it gives true.
    pub fn repeat(&self, body: impl FnOnce() -> Value) {
        let (again, done) = (self.fresh("again"), self.fresh("done"));
        self.line(format_args!("br label %{again}"));
        self.start_block(&again);
        self.branch(&body(), &again, &done);
        self.start_block(&done);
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

    /// `signature` is everything between `define` and the body.
    pub fn finish(self, signature: impl Display) {
        let (prologue, code) = (self.prologue.into_inner(), self.code.into_inner());
        let _ = write!(self.unit.functions.borrow_mut(), "\ndefine {signature} {{\nentry:\n{prologue}{code}}}\n");
    }
}
