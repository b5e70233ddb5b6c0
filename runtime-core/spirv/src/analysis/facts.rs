//! The uniformity analysis: which values may differ [`Across`] some work-items, and where pointers lead.
//!
//! The two are found together, since values pass through private memory. Everything starts as uniform and as pointing
//! nowhere, and is widened until nothing changes.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::{Divergence, Graph};
use crate::ir::types::Type;
use crate::ir::{BlockId, Contents, Effect, Function, Instruction, Mark, Op, Operand, Passing, Register, Space, Value};

pub(crate) const PRIVATE: u8 = 1;
pub(crate) const LOCAL: u8 = 2;
pub(crate) const GLOBAL: u8 = 4;
const CONSTANT: u8 = 8;

/// Real kernels settle in a few rounds. After this many, everything is taken to be unknown.
const MAX_ROUNDS: usize = 48;
const MAX_CELLS: usize = 4096;

#[derive(Clone, Copy)]
pub(crate) enum Across<'a> {
    /// Those of a sub-group.
    Lanes,
    /// Those of a work-group.
    Items,
    /// One work-item's namesakes in the work-groups that `number` tells apart. All take one way out of the `agreed` blocks.
    Groups { number: Register, agreed: &'a HashSet<BlockId> },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Object {
    #[default]
    None,
    /// A private variable, or what one of the kernel's parameters points to.
    Of(Register),
    /// What a pointer at this offset of a parameter points to.
    Field(Register, u64),
    Marked(u8, u64),
    Variable(u64),
    Several,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Fact {
    pub varies: bool,
    /// It may be a work-item's id, with something added or cut off, and so differ by one from lane to lane.
    pub counts_lanes: bool,
    /// The kinds of memory that it may point into.
    pub spaces: u8,
    pub object: Object,
    /// How far into the object, if that is known.
    offset: Option<i64>,
}

impl Fact {
    const UNKNOWN: Self = Self { varies: true, ..Self::anywhere_in(PRIVATE | LOCAL | GLOBAL) };

    const fn anywhere_in(spaces: u8) -> Self {
        Self { varies: false, counts_lanes: false, spaces, object: Object::Several, offset: None }
    }

    fn start_of(spaces: u8, object: Object) -> Self {
        Self { spaces, object, offset: Some(0), ..Self::default() }
    }

    fn number(varies: bool) -> Self {
        Self { varies, ..Self::default() }
    }

    fn varying_if(self, varies: bool) -> Self {
        Self { varies: self.varies || varies, ..self }
    }

    /// What is left of it in a value of `ty`.
    fn held_in(self, ty: &Type) -> Self {
        let number = Self { counts_lanes: self.counts_lanes, ..Self::number(self.varies) };
        if ty.is_float() || ty.scalar().size() < 8 { number } else { self }
    }

    fn private_object(self) -> Option<Register> {
        if let (PRIVATE, Object::Of(register)) = (self.spaces, self.object) { Some(register) } else { None }
    }
}

/// What a private variable may hold.
#[derive(Default)]
struct Memory {
    /// By offset and size.
    cells: BTreeMap<(i64, i64), Fact>,
    widest: i64,
    /// What has been stored at an unknown offset.
    anywhere: Fact,
    /// Its address has gone where it cannot be followed.
    escaped: bool,
}

impl Memory {
    fn overlapping(&self, start: Option<i64>, size: i64) -> Vec<((i64, i64), Fact)> {
        let (start, end) = start.map_or((i64::MIN, i64::MAX), |start| (start, start.saturating_add(size.max(1))));
        let near = self.cells.range((start.saturating_sub(self.widest), 0)..(end, 0));
        near.filter(|((at, size), _)| at.saturating_add(*size) > start).map(|(place, fact)| (*place, *fact)).collect()
    }
}

pub(crate) struct Facts {
    pub divergence: Divergence,
    registers: Vec<Fact>,
    private: HashMap<Register, Memory>,
    changed: bool,
    has_given_up: bool,
}

fn space_bit(space: Space) -> u8 {
    if space == Space::Local { LOCAL } else { GLOBAL }
}

impl Facts {
    /// `function` is the kernel.
    pub fn new(function: &Function, graph: &Graph, across: Across) -> Self {
        let divergence = Divergence::new(function, graph, matches!(across, Across::Lanes));
        let registers = vec![Fact::default(); function.registers];
        let mut facts = Self { divergence, registers, private: HashMap::new(), changed: true, has_given_up: false };
        for (register, parameter) in function.parameters.iter().enumerate() {
            facts.registers[register] = match (&parameter.ty, parameter.passing) {
                (Type::Typed(held, _), Passing::Copied(_)) => {
                    let copy = Fact::start_of(PRIVATE, Object::Of(register));
                    for at in (0..held.size()).step_by(8).take(MAX_CELLS + 1) {
                        let field = Fact::start_of(GLOBAL, Object::Field(register, at));
                        facts.store(Fact { offset: Some(at as i64), ..copy }, 8, field);
                    }
                    copy
                }
                (Type::Typed(..) | Type::Pointer, _) => Fact::start_of(GLOBAL, Object::Of(register)),
                _ => Fact::default(),
            };
        }
        let mut rounds = 0;
        while std::mem::take(&mut facts.changed) && !facts.has_given_up {
            rounds += 1;
            facts.has_given_up = rounds > MAX_ROUNDS;
            graph.order.iter().for_each(|&block| facts.visit(function, block, across));
        }
        facts.divergence.merge();
        facts
    }

    pub fn of(&self, x: &Value) -> Fact {
        match &x.operand {
            Operand::Register(register) => self.of_register(*register),
            Operand::Address(variable, offset) => {
                let mut name = DefaultHasher::new();
                variable.name.hash(&mut name);
                let is_constant = matches!(variable.contents, Contents::Constant(_) | Contents::FromHost);
                let start = Fact::start_of(if is_constant { CONSTANT } else { LOCAL }, Object::Variable(name.finish()));
                Fact { offset: Some(*offset as i64), ..start }
            }
            _ => Fact::default(),
        }
    }

    pub fn of_register(&self, register: Register) -> Fact {
        if self.has_given_up { Fact::UNKNOWN } else { self.registers[register] }
    }

    fn visit(&mut self, function: &Function, block: BlockId, across: Across) {
        for instruction in &function.blocks[block].instructions {
            let found = self.evaluate(instruction, block, across).held_in(&instruction.ty);
            let known = self.registers[instruction.result];
            self.registers[instruction.result] = self.join(known, found);
            self.changed |= self.registers[instruction.result] != known;
        }
        let is_agreed = matches!(across, Across::Groups { agreed, .. } if agreed.contains(&block));
        if !is_agreed && function.blocks[block].exit.operand().is_some_and(|condition| self.of(condition).varies) {
            self.changed |= self.divergence.diverge(function, block);
        }
    }

    fn evaluate(&mut self, instruction: &Instruction, block: BlockId, across: Across) -> Fact {
        let x: Vec<_> = instruction.operands.iter().map(|x| self.of(x)).collect();
        let (varies, is_divergent) = (x.iter().any(|x| x.varies), self.divergence.region(block).is_some());
        match &instruction.op {
            _ if matches!(across, Across::Groups { number, .. } if number == instruction.result) => Fact::number(true),
            Op::Allocate { .. } => Fact::start_of(PRIVATE, Object::Of(instruction.result)),
            Op::Copy(Some(Mark::Uniform)) if matches!(across, Across::Lanes) => Fact::number(false),
            Op::Copy(Some(Mark::GroupUniform)) => Fact::number(false),
            Op::Copy(Some(Mark::Object(space, id))) => {
                Fact::start_of(space_bit(*space), Object::Marked(space_bit(*space), *id)).varying_if(varies)
            }
            Op::Cast("inttoptr") if x[0].spaces == 0 => Fact::anywhere_in(GLOBAL).varying_if(varies),
            Op::Step { stride, .. } => {
                let bytes =
                    instruction.operands[1].as_integer().and_then(|index| index.checked_mul(stride.size() as i64));
                let offset = x[0].offset.zip(bytes).and_then(|(start, bytes)| start.checked_add(bytes));
                Fact { offset, varies, ..x[0] }
            }
            // A parameter's field is taken for a pointer only where nothing else is one.
            Op::Binary(name) => {
                let scales = name.starts_with("mul") || name.starts_with("shl");
                let counts_lanes = !scales && x.iter().any(|x| x.counts_lanes);
                match x.iter().filter(|x| !matches!(x.object, Object::None | Object::Field(..))).collect::<Vec<_>>()[..]
                {
                    [&pointer] => Fact { offset: None, varies, counts_lanes, ..pointer },
                    _ => Fact { offset: None, counts_lanes, ..self.join_all(&x) },
                }
            }
            Op::Phi(_) => self.join_all(&x).varying_if(self.divergence.mixes_paths(block)),
            Op::Load(access) => {
                let is_shared = x[0].spaces & (LOCAL | GLOBAL) != 0;
                self.load(x[0], &instruction.ty).varying_if(access.volatile || is_shared && is_divergent)
            }
            Op::Store(_) => {
                let ty = &instruction.operands[1].ty;
                self.store(x[0], ty.size() as i64, x[1].varying_if(is_divergent));
                Fact::default()
            }
            Op::CopyMemory { .. } => {
                self.copy(x[0], x[1], instruction.operands[2].as_integer(), varies || is_divergent);
                Fact::default()
            }
            Op::Native(_, Effect::None) | Op::Compare(_) => Fact::number(varies),
            Op::Native(_, Effect::Varying) if x.is_empty() => {
                Fact { counts_lanes: true, ..Fact::number(!matches!(across, Across::Groups { .. })) }
            }
            Op::Collective(_, kind) => {
                let source_varies = kind.names_source && x.last().is_some_and(|source| source.varies);
                let spans_all = match across {
                    Across::Lanes => true,
                    Across::Items => kind.spans_work_group,
                    Across::Groups { .. } => false,
                };
                Fact {
                    varies: !(kind.is_uniform && spans_all) || source_varies || is_divergent,
                    offset: None,
                    ..self.join_all(&x)
                }
            }
            Op::Native(_, Effect::Atomic(_)) => {
                x[1..].iter().for_each(|&stored| self.escape(stored));
                Fact::anywhere_in(GLOBAL).varying_if(true)
            }
            // The calls that are left after inlining are self-contained, or else recursive.
            Op::Call(_) | Op::Native(..) => {
                x.iter().for_each(|&given| self.escape(given));
                if instruction.ty.is_int() { Fact::number(true) } else { Fact::UNKNOWN }
            }
            _ => self.join_all(&x),
        }
    }

    fn join_all(&mut self, all: &[Fact]) -> Fact {
        all.iter().fold(Fact::default(), |so_far, &next| self.join(so_far, next))
    }

    fn join(&mut self, x: Fact, y: Fact) -> Fact {
        let joined = match (x.object, y.object) {
            (Object::None, _) => y,
            (_, Object::None) => x,
            (ours, theirs) if ours == theirs => {
                Fact { spaces: x.spaces | y.spaces, offset: x.offset.filter(|_| x.offset == y.offset), ..x }
            }
            _ => {
                [x, y].into_iter().for_each(|pointer| self.escape(pointer));
                Fact::anywhere_in(x.spaces | y.spaces)
            }
        };
        Fact { varies: x.varies || y.varies, counts_lanes: x.counts_lanes || y.counts_lanes, ..joined }
    }

    fn escape(&mut self, pointer: Fact) {
        let mut pending = vec![pointer];
        while let Some(pointer) = pending.pop() {
            let Some(memory) = pointer.private_object().map(|it| self.private.entry(it).or_default()) else { continue };
            if !std::mem::replace(&mut memory.escaped, true) {
                self.changed = true;
                pending.extend(memory.cells.values().chain([&memory.anywhere]));
            }
        }
    }

    /// What is known of a private variable, unless it has escaped.
    fn memory(&mut self, pointer: Fact) -> Option<&mut Memory> {
        Some(self.private.entry(pointer.private_object()?).or_default()).filter(|memory| !memory.escaped)
    }

    fn load(&mut self, pointer: Fact, ty: &Type) -> Fact {
        let found = match self.memory(pointer) {
            Some(memory) => {
                let cells = memory.overlapping(pointer.offset, ty.size() as i64).into_iter().map(|(_, fact)| fact);
                let all: Vec<_> = cells.chain([memory.anywhere]).map(|fact| fact.held_in(ty)).collect();
                self.join_all(&all)
            }
            None if pointer.spaces & PRIVATE != 0 => Fact::UNKNOWN,
            None if pointer.spaces == 0 => Fact::default(),
            None => Fact::anywhere_in(GLOBAL | pointer.spaces & LOCAL),
        };
        found.varying_if(pointer.varies)
    }

    fn store(&mut self, pointer: Fact, size: i64, value: Fact) {
        let Some(memory) = self.memory(pointer) else { return self.escape(value) };
        let place = pointer
            .offset
            .map(|at| (at, size))
            .filter(|at| memory.cells.len() < MAX_CELLS || memory.cells.contains_key(at));
        let known = place.map_or(memory.anywhere, |place| memory.cells.get(&place).copied().unwrap_or_default());
        let joined = self.join(known, value.varying_if(pointer.varies));
        self.changed |= joined != known;
        match (self.memory(pointer), place) {
            (Some(memory), Some(place)) => {
                (_, memory.widest) = (memory.cells.insert(place, joined), memory.widest.max(size))
            }
            (Some(memory), None) => memory.anywhere = joined,
            (None, _) => self.escape(joined),
        }
    }

    fn copy(&mut self, to: Fact, from: Fact, size: Option<i64>, varies: bool) {
        let size = size.filter(|size| *size > 0);
        let to = Fact { offset: to.offset.filter(|_| size.is_some()), ..to };
        let (Some(memory), Some(start), Some(size)) = (self.memory(from), from.offset, size) else {
            let all = self.load(Fact { offset: None, ..from }, &Type::Pointer);
            return self.store(to, size.unwrap_or(0), all.varying_if(varies));
        };
        let mut cells = memory.overlapping(Some(start), size);
        cells.push(((start, size), memory.anywhere));
        for ((at, length), fact) in cells {
            let (first, end) = (at.max(start), at.saturating_add(length).min(start.saturating_add(size)));
            let offset = to.offset.and_then(|base| base.checked_add(first.checked_sub(start)?));
            self.store(Fact { offset, ..to }, end.saturating_sub(first), fact.varying_if(varies));
        }
    }
}
