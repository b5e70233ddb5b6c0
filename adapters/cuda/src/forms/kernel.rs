//! A module with one kernel, as instructions. Whatever is not known to be harmless makes the reading fail.

use std::collections::HashMap;
use std::ops::Range;

use urox_core::image::ptx::Tokens;
use urox_tuning::Place;

/// Left out are calls, matrix and texture instructions, asynchronous copies, and `activemask`, whose result depends on
/// how the assembler has laid out branches.
const INSTRUCTIONS: &str = "abs add addc and atom bar barrier bfe bfi bfind bmsk bra brev brx clz cnot copysign cos cvt \
    cvta div dp2a dp4a ex2 exit fence fma isspacep ld lg2 lop3 mad mad24 madc match max membar min mov mul mul24 neg not \
    or popc prmt rcp red redux rem ret rsqrt sad selp set setp shf shfl shl shr sin slct sqrt st sub subc tanh testp \
    trap vote xor";
/// The special registers that do not tell of when or where a kernel runs, by the starts of their names.
const SPECIAL_REGISTERS: [&str; 6] = ["%tid.", "%ntid.", "%ctaid.", "%nctaid.", "%laneid", "%lanemask_"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Type {
    /// `b`, `u`, `s`, or `f` for any kind of floating point.
    pub class: char,
    pub bits: u32,
}

impl Type {
    fn parse(name: &str) -> Option<Self> {
        let name = name.strip_prefix("bf16").map_or(name, |rest| if rest.is_empty() { "f16" } else { "f32" });
        let (class, bits) = if name == "f16x2" { ("f", "32") } else { name.split_at_checked(1)? };
        let bits = bits.parse().ok().filter(|bits| [8, 16, 32, 64].contains(bits))?;
        Some(Self { class: class.parse().ok().filter(|&class| "busf".contains(class))?, bits })
    }

    pub fn is_float(self) -> bool {
        self.class == 'f'
    }

    /// The number that the low bits of a register stand for.
    pub fn read(self, register: i128) -> i128 {
        let unused = 128 - self.bits;
        if self.class == 's' { register << unused >> unused } else { ((register as u128) << unused >> unused) as i128 }
    }
}

pub struct Instruction<'a> {
    /// From the guard to the semicolon.
    pub span: Range<usize>,
    /// As it is written, or empty.
    pub guard: &'a str,
    pub opcode: &'a str,
    /// Each one's tokens.
    pub operands: Vec<Vec<&'a str>>,
}

impl<'a> Instruction<'a> {
    pub fn name(&self) -> &'a str {
        self.opcode.split('.').next().unwrap_or_default()
    }

    pub fn has(&self, modifiers: &[&str]) -> bool {
        self.opcode.split('.').skip(1).any(|part| modifiers.contains(&part))
    }

    /// The first is the result's, and the last the sources'.
    pub fn types(&self) -> impl DoubleEndedIterator<Item = Type> {
        self.opcode.split('.').filter_map(Type::parse)
    }

    pub fn computes_with_floats(&self) -> bool {
        !["ld", "st", "mov", "selp"].contains(&self.name()) && self.types().next_back().is_some_and(Type::is_float)
    }

    /// The tokens of the operand that it writes, and the other operands.
    pub fn results_and_sources(&self) -> (&[&'a str], &[Vec<&'a str>]) {
        match &self.operands[..] {
            [first, rest @ ..] if !["st", "red", "bra", "brx"].contains(&self.name()) => (first, rest),
            all => (&[], all),
        }
    }

    /// What stands between the brackets.
    pub fn address(&self) -> Option<&[&'a str]> {
        self.operands.iter().find_map(|operand| operand.strip_prefix(&["["])?.strip_suffix(&["]"]))
    }
}

pub struct Parameter<'a> {
    name: &'a str,
    size: usize,
    pub is_pointer: bool,
    pub is_float: bool,
}

/// A number that is loaded from a parameter.
pub struct Field<'a> {
    pub register: &'a str,
    pub loaded_as: Type,
    pub place: Place,
    pub parameter: &'a Parameter<'a>,
}

#[derive(Default)]
pub struct Kernel<'a> {
    pub text: &'a str,
    parameters: Vec<Parameter<'a>>,
    /// Where its list of parameters ends.
    pub head_end: usize,
    pub limits_group_size: bool,
    /// By name, or by the start of a numbered family's names. A predicate has no type.
    registers: HashMap<&'a str, Option<Type>>,
    /// The index of the instruction that follows each.
    pub labels: Vec<(&'a str, usize)>,
    pub instructions: Vec<Instruction<'a>>,
}

/// Decimal or hexadecimal. A zero ahead of other digits would make it octal.
pub fn literal(operand: &[&str]) -> Option<i128> {
    match *operand {
        ["-", digits] => literal(&[digits]).map(|number| -number),
        [digits] if digits == "0" || !digits.starts_with('0') => digits.parse::<u64>().ok().map(i128::from),
        [digits] => u64::from_str_radix(digits.strip_prefix("0x")?, 16).ok().map(i128::from),
        _ => None,
    }
}

/// Splits at the commas that are not within a vector.
fn split<'a>(tokens: &[&'a str]) -> Vec<Vec<&'a str>> {
    let mut is_in_vector = false;
    let parts = tokens.split(|&token| {
        is_in_vector = token == "{" || is_in_vector && token != "}";
        token == "," && !is_in_vector
    });
    parts.filter(|part| !part.is_empty()).map(<[_]>::to_vec).collect()
}

impl<'a> Parameter<'a> {
    fn parse(tokens: &[&'a str]) -> Option<Self> {
        let (&name, attributes, count) = match tokens {
            [".param", attributes @ .., name, "[", count, "]"] => (name, attributes, literal(&[count])?),
            [".param", attributes @ .., name] => (name, attributes, 1),
            _ => return None,
        };
        let element = attributes.iter().find_map(|word| Type::parse(word.strip_prefix('.')?))?;
        let size = usize::from(u16::try_from(count).ok()?) * element.bits as usize / 8;
        Some(Self { name, size, is_pointer: attributes.contains(&".ptr"), is_float: element.is_float() })
    }
}

impl<'a> Kernel<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let (mut reader, mut tokens, mut starts) = (Tokens::new(text.as_bytes()), Vec::new(), Vec::new());
        while let Some(token) = reader.next() {
            starts.push(reader.offset() - token.len());
            tokens.push(str::from_utf8(token).ok()?);
        }
        let find = |from: usize, wanted| Some(from + tokens[from..].iter().position(|&token| token == wanted)?);
        let open = find(find(0, ".entry")?, "(")?;
        let (close, body) = (find(open, ")")?, find(open, "{")?);
        let directives = tokens.get(close + 1..body)?;
        let is_known = |word: &&str| [".maxntid", ".reqntid", ".minnctapersm", ".maxnreg"].contains(word);
        directives.iter().filter(|word| word.starts_with('.')).all(is_known).then_some(())?;
        let mut kernel = Self {
            text,
            parameters: split(&tokens[open + 1..close]).iter().map(|it| Parameter::parse(it)).collect::<Option<_>>()?,
            head_end: starts[close] + 1,
            limits_group_size: directives.iter().any(|word| word.ends_with("ntid")),
            ..Self::default()
        };
        let (mut at, mut depth) = (body + 1, 1);
        while depth > 0 {
            match tokens[at..] {
                ["{", ..] => depth += 1,
                ["}", ..] => depth -= 1,
                [label, ":", ..] => {
                    kernel.labels.push((label, kernel.instructions.len()));
                    at += 1;
                }
                _ => {
                    let end = find(at, ";")?;
                    let opcode = at + if tokens[at] == "@" { 2 + usize::from(tokens[at + 1] == "!") } else { 0 };
                    let (&first, rest) = tokens.get(opcode..end)?.split_first()?;
                    let (span, guard) = (starts[at]..starts[end] + 1, &text[starts[at]..starts[opcode]]);
                    kernel.add(Instruction { span, guard, opcode: first, operands: split(rest) })?;
                    at = end;
                }
            }
            at += 1;
        }
        Some(kernel)
    }

    fn add(&mut self, statement: Instruction<'a>) -> Option<()> {
        match statement.opcode {
            ".local" | ".shared" | ".pragma" | ".branchtargets" => {}
            ".reg" => {
                let (&word, first) = statement.operands.first()?.split_first()?;
                let kind = if word == ".pred" { None } else { Some(Type::parse(word.strip_prefix('.')?)?) };
                for names in [first].into_iter().chain(statement.operands[1..].iter().map(Vec::as_slice)) {
                    // Scopes are not told apart, so a name must have the same type in each.
                    (*self.registers.entry(names.first()?).or_insert(kind) == kind).then_some(())?;
                }
            }
            _ => {
                let is_known = |token: &&str| {
                    !token.starts_with('%')
                        || self.is_register(token)
                        || SPECIAL_REGISTERS.iter().any(|start| token.starts_with(start))
                };
                let is_listed = INSTRUCTIONS.split(' ').any(|name| name == statement.name());
                (is_listed && statement.operands.iter().flatten().all(is_known)).then_some(())?;
                self.instructions.push(statement);
            }
        }
        Some(())
    }

    fn declaration(&self, name: &str) -> Option<Option<Type>> {
        let family = || self.registers.get(name.trim_end_matches(|character: char| character.is_ascii_digit()));
        self.registers.get(name).or_else(family).copied()
    }

    pub fn is_register(&self, name: &str) -> bool {
        self.declaration(name).is_some()
    }

    /// `None` unless it is a register for integers.
    pub fn width(&self, register: &str) -> Option<u32> {
        self.declaration(register)?.filter(|it| !it.is_float() && it.bits > 8).map(|it| it.bits)
    }

    /// What the instruction loads into such registers from a parameter that it names.
    pub fn fields(&self, load: &Instruction<'a>) -> Vec<Field<'_>> {
        let read = || {
            let (name, offset) = match *load.address().filter(|_| load.opcode.starts_with("ld.param."))? {
                [name] => (name, 0),
                [name, "+", offset] => (name, usize::from(u16::try_from(literal(&[offset])?).ok()?)),
                _ => return None,
            };
            let index = self.parameters.iter().position(|it| it.name == name)?;
            let (parameter, loaded_as) = (&self.parameters[index], load.types().next().filter(|it| !it.is_float())?);
            let field = |(position, &register): (usize, &&'a str)| {
                let (size, earlier) = (loaded_as.bits as usize / 8, self.parameters[..index].iter().map(|it| it.size));
                let offset = Some(offset + position * size).filter(|offset| offset + size <= parameter.size)?;
                self.width(register)?;
                Some(Field { register, loaded_as, place: Place::in_argument(earlier, offset, size)?, parameter })
            };
            let registers = load.operands[0].iter().filter(|token| !["{", ",", "}"].contains(token));
            Some(registers.enumerate().filter_map(field).collect())
        };
        read().unwrap_or_default()
    }
}
