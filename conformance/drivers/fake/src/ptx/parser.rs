//! Parses and links whole PTX units: headers, variables and the declarations in them.

use std::collections::HashMap;

use super::lexer::{Parsed, Tokens};
use super::program::{Definition, Pointer, Program, Space, Symbol, Type, Variable};
use super::{body, decode};
use crate::error::{Code, Result};

/// Functions that the driver supplies.
pub const PRINTF: &str = "vprintf";
pub const ASSERT: &str = "__assertfail";

const MAX_VARIABLE_BYTES: u64 = 1 << 32;

/// The newest code that the device and the driver take: 90 is `sm_90`, and 88 is PTX 8.8.
#[derive(Clone, Copy)]
pub struct Limits {
    pub target: u32,
    pub version: u32,
}

/// Links `units` into one program. An error's reason is the assembler's log.
pub fn parse<'a>(units: impl IntoIterator<Item = &'a str>, limits: Limits) -> Result<Program> {
    let invalid = |log| Code::INVALID_PTX.because(log);
    let (mut program, mut exported) = (Program::default(), HashMap::new());
    for text in units {
        let (tokens, names) = (Tokens::new(text), HashMap::new());
        let mut unit = Unit { tokens, names, exported: &mut exported, program: &mut program, version: 0 };
        unit.version(limits)?;
        unit.target(limits).and_then(|()| unit.items()).map_err(invalid)?;
    }
    let functions = (0..program.symbols.len()).filter_map(|symbol| program.function(symbol));
    for used in functions.flat_map(|function| function.symbols_used()) {
        let Symbol { name, definition, .. } = &program.symbols[used];
        if matches!(definition, Definition::Missing) && ![PRINTF, ASSERT, "malloc", "free"].contains(&name.as_str()) {
            return Err(invalid(format!("ptxas fatal   : Unresolved extern function '{name}'")));
        }
    }
    Ok(program)
}

pub struct Unit<'a, 'p> {
    pub tokens: Tokens<'a>,
    pub names: HashMap<&'a str, usize>,
    pub version: u32,
    exported: &'p mut HashMap<&'a str, usize>,
    program: &'p mut Program,
}

/// What follows a state space: `.align 8 .b8 name[16]`, or `.b32 %r<4>`.
#[derive(Clone, Copy)]
pub struct Declaration<'a> {
    pub name: &'a str,
    pub ty: Type,
    pub align: u64,
    pub size: u64,
    pub numbered: Option<u32>,
}

impl<'a> Unit<'a, '_> {
    fn version(&mut self, limits: Limits) -> Result<()> {
        let declared = self.tokens.accept(".version").then(|| self.tokens.peek().replace('.', "").parse().ok());
        let outcome = match declared.flatten() {
            None => (Code::INVALID_PTX, "Missing .version directive at start of file".to_owned()),
            Some(version) if version > limits.version => {
                let (asked, major, minor) = (self.tokens.peek(), limits.version / 10, limits.version % 10);
                (
                    Code::UNSUPPORTED_PTX_VERSION,
                    format!("Unsupported .version {asked}; current version is '{major}.{minor}'"),
                )
            }
            Some(version) => {
                self.version = version;
                return self.tokens.take().map(drop).map_err(|log| Code::INVALID_PTX.because(log));
            }
        };
        self.tokens.fail(&outcome.1).map_err(|log| outcome.0.because(log))
    }

    fn target(&mut self, limits: Limits) -> Parsed<()> {
        self.tokens.expect(".target")?;
        let name = self.tokens.peek();
        let number = name.trim_start_matches("sm_").trim_start_matches("compute_").trim_end_matches(['a', 'f']);
        let Ok(target) = number.parse::<u32>() else {
            return self.tokens.fail(&format!("Unsupported .target '{name}'"));
        };
        if target > limits.target {
            return self.tokens.fail("SM version specified by .target is higher than default SM version assumed");
        }
        if (name.ends_with('a') && target != limits.target)
            || (name.ends_with('f') && target / 10 != limits.target / 10)
        {
            return self
                .tokens
                .fail(&format!("Program with .target '{name}' cannot be compiled to future architecture"));
        }
        self.program.target = self.program.target.max(target);
        self.tokens.take()?;
        while self.tokens.accept(",") {
            self.tokens.name()?;
        }
        Ok(())
    }

    fn items(&mut self) -> Parsed<()> {
        let mut linkage = "";
        loop {
            match self.tokens.peek() {
                "" => return Ok(()),
                ".visible" | ".extern" | ".weak" | ".common" => {
                    linkage = self.tokens.take()?;
                    continue;
                }
                ".address_size" => self.tokens.take().and_then(|_| self.tokens.expect("64"))?,
                ".file" => self.tokens.skip_line(),
                ".section" => self.tokens.skip_past("}")?,
                ".pragma" => self.tokens.skip_past(";")?,
                ".entry" | ".func" => body::function(self, linkage)?,
                ".global" | ".const" | ".shared" => {
                    let (name, variable) = self.variable(linkage)?;
                    let symbol = self.declare(name, linkage);
                    self.define(symbol, linkage, variable)?;
                }
                _ => return self.tokens.unexpected(),
            }
            linkage = "";
        }
    }

    pub fn declaration(&mut self) -> Parsed<Declaration<'a>> {
        let (mut ty, mut align, mut lanes, mut is_pointer) = (None, 0, 1, false);
        while self.tokens.peek().starts_with('.') {
            match &self.tokens.take()?[1..] {
                // After `.ptr` the alignment is that of what is pointed to.
                "align" => align = Some(self.tokens.integer()?).filter(|_| !is_pointer).unwrap_or(align),
                "ptr" => is_pointer = true,
                "v2" => lanes = 2,
                "v4" => lanes = 4,
                "attribute" => self.tokens.skip_past(")")?,
                "f16x2" | "bf16x2" => ty = Type::named("b32"),
                "b128" => (ty, lanes) = (Type::named("b64"), 2),
                space if is_pointer && decode::space(space).is_some() => {}
                other => ty = Type::named(other),
            }
        }
        let Some(ty) = ty else { return self.tokens.unexpected() };
        let size = ty.bytes() * lanes;
        self.declarator(Declaration { name: "", ty, align: align.clamp(size, 1 << 16), size, numbered: None })
    }

    /// One name, with its bounds, of the type in `element`.
    pub fn declarator(&mut self, element: Declaration<'a>) -> Parsed<Declaration<'a>> {
        let mut declaration = Declaration { name: self.tokens.name()?, numbered: None, ..element };
        if self.tokens.accept("<") {
            declaration.numbered = Some(self.tokens.integer()?.min(1 << 20) as u32);
            self.tokens.expect(">")?;
        }
        while self.tokens.accept("[") {
            let length = if self.tokens.peek() == "]" { 0 } else { self.tokens.integer()? };
            declaration.size = declaration.size.saturating_mul(length);
            self.tokens.expect("]")?;
        }
        if declaration.size > MAX_VARIABLE_BYTES {
            return self.tokens.fail(&format!("Variable '{}' is too large", declaration.name));
        }
        Ok(declaration)
    }

    pub fn variable(&mut self, linkage: &str) -> Parsed<(&'a str, Definition)> {
        let space = decode::space(&self.tokens.take()?[1..]).unwrap_or_default();
        let Declaration { name, ty, align, size, .. } = self.declaration()?;
        let mut variable = Variable { space, size, align, initial: Vec::new(), pointers: Vec::new() };
        if self.tokens.accept("=") {
            self.initial_value(&mut variable, ty)?;
        }
        self.tokens.expect(";")?;
        let elsewhere = linkage == ".extern" && space != Space::Shared;
        Ok((name, if elsewhere { Definition::Missing } else { Definition::Variable(variable) }))
    }

    fn initial_value(&mut self, variable: &mut Variable, ty: Type) -> Parsed<()> {
        while self.tokens.peek() != ";" {
            if ["{", "}", ","].iter().any(|punctuation| self.tokens.accept(punctuation)) {
                continue;
            }
            let value = if self.tokens.at_name() && ty.bits == 64 && !ty.is_float() {
                let wrapped = self.tokens.accept("generic") && self.tokens.accept("(");
                let name = self.tokens.name()?;
                let Some(&symbol) = self.names.get(name) else {
                    return self.tokens.fail(&format!("Unknown symbol '{name}'"));
                };
                if wrapped {
                    self.tokens.expect(")")?;
                }
                let addend = self.tokens.displacement()?;
                variable.pointers.push(Pointer { offset: variable.initial.len(), symbol, addend });
                0
            } else {
                ty.encode(self.tokens.literal()?)
            };
            variable.initial.extend(&value.to_le_bytes()[..ty.bytes() as usize]);
        }
        variable.size = variable.size.max(variable.initial.len() as u64);
        Ok(())
    }

    pub fn new_symbol(&mut self, name: &str) -> usize {
        self.program.symbols.push(Symbol { name: name.to_owned(), weak: false, definition: Definition::Missing });
        self.program.symbols.len() - 1
    }

    pub fn declare(&mut self, name: &'a str, linkage: &str) -> usize {
        let external = !linkage.is_empty();
        let known = self.names.get(name).or(self.exported.get(name).filter(|_| external)).copied();
        let symbol = known.unwrap_or_else(|| self.new_symbol(name));
        self.names.insert(name, symbol);
        self.program.by_name.insert(name.to_owned(), symbol);
        if external {
            self.exported.insert(name, symbol);
        }
        symbol
    }

    pub fn define(&mut self, symbol: usize, linkage: &str, definition: Definition) -> Parsed<()> {
        let (symbol, weak) = (&mut self.program.symbols[symbol], !["", ".visible"].contains(&linkage));
        let is_first = matches!(symbol.definition, Definition::Missing);
        if matches!(definition, Definition::Missing) || (weak && !is_first) {
            return Ok(());
        }
        if !is_first && !symbol.weak {
            return self.tokens.fail(&format!("Multiple definition of '{}'", symbol.name));
        }
        (symbol.weak, symbol.definition) = (weak, definition);
        Ok(())
    }
}
