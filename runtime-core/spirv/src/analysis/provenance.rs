//! Which of a kernel's arguments each pointer is derived from, and what is done through it.
//!
//! Specialized code counts on this, so it errs on the safe side where `facts` guesses: a pointer that has been through
//! memory or an integer may lead anywhere.

use std::collections::HashSet;

use urox_tuning::{Access, Input, Kind, Place};

use super::{Definitions, Graph};
use crate::ir::types::Type;
use crate::ir::{Effect, Function, Instruction, Mark, Op, Operand, Passing, Register, Space, Value};

/// A set of origins. Each of the lower bits is one of the kernel's pointers.
pub(crate) type Origins = u64;

const UNKNOWN: Origins = 1 << 63;
const PRIVATE: Origins = 1 << 62;
const CONSTANT: Origins = 1 << 61;
const LOCAL: Origins = 1 << 60;
/// The arguments that are passed by value.
const STRUCTS: Origins = 1 << 59;
const BUILT_IN: Origins = 1 << 58;
const POINTERS: Origins = BUILT_IN - 1;

/// A register that is given a part of the launch.
pub(crate) struct Read {
    pub register: Register,
    pub place: Place,
    pub ty: Type,
}

impl Read {
    fn is_pointer(&self) -> bool {
        !self.ty.is_int()
    }
}

pub(crate) struct Provenance {
    pub reads: Vec<Read>,
    /// In the order of their bits.
    pointers: Vec<Place>,
    origins: Vec<Origins>,
    /// For a pointer, whether it may lie before its origin. The kernel's integers are taken not to be negative.
    may_be_negative: Vec<bool>,
    uses: Uses,
}

#[derive(Default)]
struct Uses {
    read: Origins,
    written: Origins,
    stepped_back: Origins,
    /// Those whose addresses are stored, or become integers.
    escaped: Origins,
    /// Whether it may put such an address anywhere but in its private memory.
    stores_addresses: bool,
    /// Whether it may wait for something outside the kernel, and then read what that wrote.
    watches_memory: bool,
}

impl Provenance {
    /// `function` is the kernel, with all else inlined. The program gives it arguments of these sizes.
    pub fn new(function: &Function, sizes: &[usize], has_watchful_atomic: bool) -> Self {
        let mut found = Self::with_reads(function, reads(function, sizes));
        if found.may_change_arguments() {
            found.reads.retain(|read| read.register < sizes.len());
            found = Self::with_reads(function, found.reads);
        }
        found.uses.watches_memory |= has_watchful_atomic;
        found
    }

    pub fn may_change_arguments(&self) -> bool {
        (self.uses.written | self.uses.escaped) & STRUCTS != 0
    }

    pub fn watches_memory(&self) -> bool {
        self.uses.watches_memory
    }

    /// Whether one work-group may wait for another. Adding zero in a loop is a way to do that, as much as a load is.
    pub fn may_wait(&self, function: &Function) -> bool {
        let is_atomic =
            |it: &&Instruction| matches!(it.op, Op::Native(_, Effect::Atomic(_))) && self.is_global(&it.operands[0]);
        self.uses.watches_memory
            || function.instructions().any(|it| is_atomic(&it)) && {
                let graph = Graph::new(function);
                let in_loops = graph.order.iter().filter(|&&block| graph.depth(block) > 0);
                let atomics = in_loops.flat_map(|&block| &function.blocks[block].instructions).filter(is_atomic);
                let results: HashSet<_> = atomics.map(|it| it.result).collect();
                let conditions = function.blocks.iter().filter_map(|block| block.exit.operand());
                let mut used = function.instructions().flat_map(|it| &it.operands).chain(conditions);
                used.any(|x| x.as_register().is_some_and(|register| results.contains(&register)))
            }
    }

    fn with_reads(function: &Function, mut reads: Vec<Read>) -> Self {
        let (mut pointers, mut origins) = (Vec::new(), vec![0; function.registers]);
        for read in reads.iter().filter(|read| read.is_pointer()) {
            let bit = pointers.iter().position(|&place| place == read.place).unwrap_or(pointers.len());
            origins[read.register] = if bit < POINTERS.count_ones() as usize { 1 << bit } else { UNKNOWN };
            pointers.extend((bit == pointers.len() && origins[read.register] != UNKNOWN).then_some(read.place));
        }
        reads.retain(|read| read.is_pointer() == pointers.contains(&read.place));
        for (parameter, origin) in function.parameters.iter().zip(&mut origins).filter(|(_, origin)| **origin == 0) {
            *origin = if matches!(parameter.passing, Passing::Copied(_)) { STRUCTS } else { UNKNOWN };
        }
        let given: HashSet<_> = reads.iter().map(|read| read.register).collect();
        let may_be_negative = vec![false; function.registers];
        let mut found = Self { reads, pointers, origins, may_be_negative, uses: Uses::default() };
        let (definitions, mut changed) = (Definitions::new(function), true);
        while std::mem::take(&mut changed) {
            for it in function.instructions().filter(|it| !given.contains(&it.result)) {
                let known = (found.origins[it.result], found.may_be_negative[it.result]);
                let may_be_negative = dividend(&definitions, it)
                    .map_or_else(|| found.result_may_be_negative(it), |x| found.is_negative(x));
                let now = (found.origins_of_result(it), may_be_negative);
                (found.origins[it.result], found.may_be_negative[it.result]) = now;
                changed |= now != known;
            }
        }
        found.uses = found.find_uses(function);
        found
    }

    pub fn of(&self, x: &Value) -> Origins {
        match &x.operand {
            _ if !matches!(x.ty, Type::Pointer | Type::Typed(..)) => 0,
            Operand::Register(register) => self.origins[*register],
            Operand::Address(variable, _) if variable.space == Space::Local => LOCAL,
            Operand::Address(..) => CONSTANT,
            Operand::Literal(text) if matches!(&**text, "null" | "zeroinitializer" | "undef") => 0,
            _ => UNKNOWN,
        }
    }

    /// Whether a load from there gives what no compiler can know, unless the kernel has stored it.
    pub fn is_outside(origins: Origins) -> bool {
        origins != 0 && origins & !(POINTERS | LOCAL) == 0
    }

    pub fn is_global(&self, pointer: &Value) -> bool {
        self.of(pointer) & (POINTERS | UNKNOWN) != 0
    }

    pub fn is_argument(origins: Origins) -> bool {
        origins == STRUCTS
    }

    fn origins_of_result(&self, it: &Instruction) -> Origins {
        match it.op {
            Op::Allocate { .. } => PRIVATE,
            Op::Copy(Some(Mark::BuiltIn)) => BUILT_IN,
            Op::Step { .. } | Op::Copy(_) | Op::Phi(_) | Op::Select | Op::Cast("bitcast" | "addrspacecast") => {
                it.operands.iter().fold(0, |origins, x| origins | self.of(x))
            }
            _ => UNKNOWN,
        }
    }

    fn is_negative(&self, x: &Value) -> bool {
        match x.operand {
            Operand::Register(register) => self.may_be_negative[register],
            Operand::Integer(number) => number < 0,
            _ => x.ty.is_int(),
        }
    }

    /// An index that overflows is out of bounds anyway, so sums and products keep their sign.
    fn result_may_be_negative(&self, it: &Instruction) -> bool {
        let any = |operands: &[Value]| operands.iter().any(|x| self.is_negative(x));
        match &it.op {
            Op::Allocate { .. } | Op::Cast("zext") => false,
            // The ids and sizes.
            Op::Native(_, Effect::None | Effect::Varying) => !it.operands.is_empty(),
            Op::Load(_) => self.of(&it.operands[0]) & !BUILT_IN != 0,
            Op::Extract(_) => any(&it.operands),
            Op::Cast("trunc") => it.ty.bits() < 32 || any(&it.operands),
            Op::Step { .. } | Op::Copy(_) | Op::Phi(_) | Op::Cast("sext" | "addrspacecast") => any(&it.operands),
            Op::Cast("bitcast") => it.ty.is_int() || any(&it.operands),
            Op::Select => any(&it.operands[1..]),
            Op::Binary(name) => match name.split(' ').next() {
                Some("and") => it.operands.iter().all(|x| self.is_negative(x)),
                Some("add" | "mul" | "shl" | "lshr" | "ashr" | "udiv" | "sdiv" | "urem" | "srem" | "or") => {
                    any(&it.operands)
                }
                _ => true,
            },
            _ => true,
        }
    }

    fn find_uses(&self, function: &Function) -> Uses {
        let mut uses = Uses::default();
        for it in function.instructions() {
            let is_shared = |x: &Value| self.is_global(x);
            // How many of the first operands it reads through, and how many it writes through.
            let (reads, writes, watches) = match &it.op {
                Op::Load(access) => (1, 0, access.volatile && is_shared(&it.operands[0])),
                Op::Store(_) => (0, 1, false),
                Op::CopyMemory { volatile, .. } => (2, 1, *volatile),
                Op::Native(_, Effect::Atomic(_)) => (1, 1, false),
                Op::Native(_, Effect::Fault) => (it.operands.len(), 0, false),
                Op::Collective(..) => (it.operands.len(), it.operands.len(), false),
                Op::Call(_) | Op::Native(_, Effect::Opaque) | Op::Fence => (it.operands.len(), it.operands.len(), true),
                Op::Step { .. } | Op::Copy(_) | Op::Phi(_) | Op::Select | Op::Compare(_) => continue,
                Op::Cast("bitcast" | "addrspacecast") => continue,
                _ => (0, 0, false),
            };
            uses.watches_memory |= watches;
            let is_wide = |x: &Value| !x.ty.is_float() && x.ty.size() >= 8;
            uses.stores_addresses |=
                writes > 0 && it.operands.first().is_some_and(is_shared) && it.operands[1..].iter().any(is_wide);
            for (index, x) in it.operands.iter().enumerate() {
                let (origins, is_followed) = (self.of(x), index < reads.max(writes));
                uses.read |= if index < reads { origins } else { 0 };
                uses.written |= if index < writes { origins } else { 0 };
                uses.escaped |= if is_followed { 0 } else { origins };
                uses.stepped_back |= if is_followed && self.is_negative(x) { origins } else { 0 };
            }
        }
        uses
    }

    /// A compiler takes a barrier to leave alone what a restricted pointer leads to. So where work-items `cooperate`, only
    /// what none of them writes can be restricted.
    pub fn inputs(&self, cooperate: bool) -> Vec<Input> {
        let Uses { read, written, stepped_back, watches_memory, .. } = self.uses;
        let pointers = self.pointers.iter().enumerate().map(|(bit, &place)| {
            let is_in = |origins: Origins| origins >> bit & 1 == 1;
            let may_be_restricted = is_in(read | written)
                && !watches_memory
                && written & UNKNOWN == 0
                && !(is_in(written) && (cooperate || read & UNKNOWN != 0));
            let access = Access { is_written: is_in(written), may_step_back: is_in(stepped_back), may_be_restricted };
            Input { place, kind: Kind::Pointer(access) }
        });
        let mut seen = HashSet::new();
        let integers = self.reads.iter().filter(|read| !read.is_pointer() && seen.insert(read.place));
        Input::geometry().chain(pointers).chain(integers.map(|read| Input::integer(read.place))).collect()
    }

    /// Whether the address of one of its constants may outlast a launch. Each form has its own copy of those.
    pub fn gives_away_constants(&self) -> bool {
        self.uses.escaped & CONSTANT != 0 && self.uses.stores_addresses
    }

    /// Whether two launches on the same memory must leave the same bytes, and only where its pointers lead.
    pub fn is_repeatable(&self, function: &Function) -> bool {
        let is_atomic = |it: &Instruction| matches!(it.op, Op::Native(_, Effect::Atomic(_)));
        !self.uses.watches_memory && self.uses.written & UNKNOWN == 0 && !function.instructions().any(is_atomic)
    }
}

/// If the instruction is `x - x / y * y`, as LLVM writes a remainder beside a quotient, its `x`.
fn dividend<'a>(definitions: &Definitions<'a>, instruction: &'a Instruction) -> Option<&'a Value> {
    let operands = |it: &'a Instruction, names: &[&str]| match (&it.op, &it.operands[..]) {
        (Op::Binary(name), [x, y]) if names.contains(&name.split(' ').next()?) => Some([x, y]),
        _ => None,
    };
    let source = |x: &Value, names| operands(definitions.of(x.as_register()?)?, names);
    let [x, product] = operands(instruction, &["sub"])?;
    let [one, other] = source(product, &["mul"])?;
    let is_quotient = |(quotient, y)| source(quotient, &["udiv", "sdiv"]) == Some([x, y]);
    [(one, other), (other, one)].into_iter().any(is_quotient).then_some(x)
}

/// The parameters that are integers or pointers, and the loads of such fields from those that are structs.
fn reads(function: &Function, sizes: &[usize]) -> Vec<Read> {
    let read = |register, ty: &Type, index: usize, offset: usize| {
        let size = ty.size() as usize;
        let is_input = matches!(ty, Type::Int(8..=64) | Type::Pointer | Type::Typed(_, Space::Global));
        let is_inside = offset.checked_add(size)? <= *sizes.get(index)?;
        let place = Place::in_argument(sizes[..index].iter().copied(), offset, size)?;
        (is_input && is_inside).then(|| Read { register, place, ty: ty.clone() })
    };
    let definitions = Definitions::new(function);
    let field = |it: &Instruction| {
        // DPC++ reads the pointers of a kernel whose range it has rounded as integers.
        let load =
            if matches!(it.op, Op::Cast("inttoptr")) { definitions.of(it.operands[0].as_register()?)? } else { it };
        let is_whole = matches!(load.op, Op::Load(_)) && load.ty.size() == it.ty.size();
        let (index, offset) = is_whole.then(|| definitions.base_and_offset(&load.operands[0]))??;
        let is_struct = matches!(function.parameters.get(index)?.passing, Passing::Copied(_));
        read(it.result, &it.ty, index, offset.try_into().ok().filter(|_| is_struct)?)
    };
    let parameters = function.parameters.iter().enumerate().filter_map(|(index, it)| read(index, &it.ty, index, 0));
    parameters.chain(function.instructions().filter_map(field)).collect()
}
