//! The intermediate representation: functions of blocks in SSA form, close to LLVM's.
//!
//! Lowering writes it through a [`Builder`], the passes rewrite it, and `print` spells it as LLVM 7 text.

mod builder;
mod operations;
mod print;
pub(crate) mod types;
mod value;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

pub(crate) use builder::Builder;
pub(crate) use print::list;
use types::Type;
pub(crate) use value::{Contents, Operand, Value, Variable};

pub(crate) type BlockId = usize;
pub(crate) type Register = usize;

/// The address spaces, which NVPTX and AMDGPU number alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Generic = 0,
    Global = 1,
    Local = 3,
    Constant = 4,
}

/// How a load or store touches memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Access {
    pub space: Space,
    pub align: u64,
    pub volatile: bool,
}

impl Access {
    pub fn natural(ty: &Type) -> Self {
        Self { space: Space::Generic, align: ty.align(), volatile: false }
    }
}

/// Code that the target's compiler provides.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Native {
    Function(Rc<str>),
    Assembly { text: Rc<str>, constraints: Rc<str> },
}

/// What the passes must know about [`Native`] code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    /// The result depends only on the operands and the work-group.
    None,
    /// The result depends on the work-item or on the time.
    Varying,
    /// It does something, perhaps through the pointers that it is given.
    Opaque,
    /// It ends the launch, after reading through the pointers that it is given.
    Fault,
    /// An atomic operation on the first operand.
    Atomic(AtomicKind),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AtomicKind {
    Load,
    Store,
    Update,
    CompareExchange,
    /// An exchange, or a compare-exchange that writes a constant. In a loop, that is how a lock is taken.
    Claim,
}

/// What the work-items of a group do together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Collective {
    pub spans_work_group: bool,
    /// Whether values pass between lanes.
    pub exchanges: bool,
    /// Whether every lane of a sub-group gets the same result.
    pub is_uniform: bool,
    /// Whether its last operand names the lane to read, which must be uniform for the result to be.
    pub names_source: bool,
}

impl Collective {
    pub const SUB_GROUP_BARRIER: Self =
        Self { spans_work_group: false, exchanges: false, is_uniform: true, names_source: false };
    pub const WORK_GROUP_BARRIER: Self = Self { spans_work_group: true, ..Self::SUB_GROUP_BARRIER };

    /// Whether memory accesses stay on their side of it. A shuffle is no barrier.
    pub fn is_barrier(self) -> bool {
        self.spans_work_group || !self.exchanges
    }
}

/// What lowering knows about a value, and the analyses could not work out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    /// It is the same in every lane of a sub-group.
    Uniform,
    /// It is the same in a whole work-group.
    GroupUniform,
    /// It is the start of an object. Objects with different numbers do not overlap.
    Object(Space, u64),
    /// It points to the private copy of a built-in variable, which is never written again.
    BuiltIn,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Op {
    /// LLVM's name for it, and any flags.
    Binary(Rc<str>),
    /// A fused multiply-add, which the pass `halves` replaces.
    FusedHalves,
    Compare(Rc<str>),
    Cast(&'static str),
    Select,
    Extract(u32),
    Insert(u32),
    /// These two take a vector's index as their last operand.
    ExtractAt,
    InsertAt,
    /// The block that each operand comes from.
    Phi(Vec<BlockId>),
    /// Gives its operand.
    Copy(Option<Mark>),
    Allocate {
        ty: Type,
        align: u64,
    },
    Load(Access),
    /// Takes the pointer, then the value.
    Store(Access),
    /// Moves a pointer by a number of `stride`s.
    Step {
        stride: Type,
        in_bounds: bool,
    },
    /// Takes the destination, the source and the number of bytes.
    CopyMemory {
        may_overlap: bool,
        align: [u64; 2],
        volatile: bool,
    },
    /// A function of this unit.
    Call(Rc<str>),
    Native(Native, Effect),
    /// Calls a function of this unit that every lane of the sub-group must run together. Its first operand says whether
    /// this lane takes part.
    Collective(Rc<str>, Collective),
    /// The logarithm of how many work-groups are packed into one of the hardware's. Lowering replaces it at its end.
    Packing,
    /// Stands beside the target's fence or release. DPC++ makes the barrier of a part of a sub-group out of a fence alone.
    Fence,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Instruction {
    /// Unused if `ty` is void.
    pub result: Register,
    pub ty: Type,
    pub op: Op,
    pub operands: Vec<Value>,
}

impl Instruction {
    pub fn value(&self) -> Value {
        Value::register(&self.ty, self.result)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Exit {
    #[default]
    Unreachable,
    Return(Option<Value>),
    Jump(BlockId),
    /// Goes to the first block if the condition holds.
    Branch(Value, [BlockId; 2]),
    /// The first block is the default, and each later one belongs to a case.
    Switch(Value, Vec<Value>, Vec<BlockId>),
}

impl Exit {
    pub fn targets(&self) -> &[BlockId] {
        match self {
            Self::Unreachable | Self::Return(_) => &[],
            Self::Jump(target) => std::slice::from_ref(target),
            Self::Branch(_, targets) => targets,
            Self::Switch(_, _, targets) => targets,
        }
    }

    pub fn targets_mut(&mut self) -> &mut [BlockId] {
        match self {
            Self::Unreachable | Self::Return(_) => &mut [],
            Self::Jump(target) => std::slice::from_mut(target),
            Self::Branch(_, targets) => targets,
            Self::Switch(_, _, targets) => targets,
        }
    }

    pub fn operand(&self) -> Option<&Value> {
        match self {
            Self::Return(Some(x)) | Self::Branch(x, _) | Self::Switch(x, ..) => Some(x),
            _ => None,
        }
    }

    pub fn operand_mut(&mut self) -> Option<&mut Value> {
        match self {
            Self::Return(Some(x)) | Self::Branch(x, _) | Self::Switch(x, ..) => Some(x),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Block {
    /// Phis come first.
    pub instructions: Vec<Instruction>,
    pub exit: Exit,
    /// For the one block that leads back to a loop's header: what the source asked of that loop.
    pub unroll: Option<Unroll>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unroll {
    Yes,
    No,
    Times(u32),
}

impl Block {
    pub fn operands_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.instructions.iter_mut().flat_map(|instruction| &mut instruction.operands).chain(self.exit.operand_mut())
    }

    pub fn has_collective(&self, counts: impl Fn(Collective) -> bool) -> bool {
        self.instructions.iter().any(|it| matches!(it.op, Op::Collective(_, kind) if counts(kind)))
    }

    pub fn phi_count(&self) -> usize {
        self.instructions.iter().take_while(|instruction| matches!(instruction.op, Op::Phi(_))).count()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Parameter {
    pub ty: Type,
    pub passing: Passing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Passing {
    Plain,
    /// If it is restricted, nothing else points to that memory.
    Pointer {
        is_restricted: bool,
        align: u64,
    },
    /// A pointer to a copy, with this alignment.
    Copied(u64),
}

impl Passing {
    pub const RESTRICTED: Self = Self::Pointer { is_restricted: true, align: 1 };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Kernel,
    Called,
    /// The body of what the passes take for one instruction, such as an [`Op::Collective`].
    Inlined,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Function {
    pub role: Role,
    pub result: Type,
    /// They are the first registers.
    pub parameters: Vec<Parameter>,
    /// The first is the entry. It holds every [`Op::Allocate`], and no block leads to it.
    pub blocks: Vec<Block>,
    pub registers: usize,
}

impl Function {
    pub fn new(role: Role, result: &Type) -> Self {
        Self { role, result: result.clone(), parameters: Vec::new(), blocks: vec![Block::default()], registers: 0 }
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }

    /// Moves the instructions from `at` on, and the exit, to a new block that `block` jumps to.
    pub fn split(&mut self, block: BlockId, at: usize) -> BlockId {
        let rest = self.blocks.len();
        let instructions = self.blocks[block].instructions.split_off(at);
        let exit = std::mem::replace(&mut self.blocks[block].exit, Exit::Jump(rest));
        for &target in exit.targets() {
            for instruction in &mut self.blocks[target].instructions {
                let Op::Phi(sources) = &mut instruction.op else { break };
                sources.iter_mut().filter(|source| **source == block).for_each(|source| *source = rest);
            }
        }
        let unroll = self.blocks[block].unroll.take();
        self.blocks.push(Block { instructions, exit, unroll });
        rest
    }
}

/// One kernel and all that it reaches.
#[derive(Default)]
pub(crate) struct Unit {
    pub functions: RefCell<BTreeMap<Rc<str>, Function>>,
    /// The text that declares or defines each [`Native::Function`].
    natives: RefCell<BTreeMap<String, String>>,
    /// How many functions have been made that SPIR-V did not have.
    helpers: Cell<usize>,
    /// About how many bytes the instructions take to print.
    size: Cell<usize>,
}

impl Unit {
    /// Far more than any compiler takes in a bearable time.
    const MAX_SIZE: usize = 1 << 27;

    pub fn declare(&self, name: &str, declaration: impl FnOnce() -> String) {
        if !self.natives.borrow().contains_key(name) {
            self.natives.borrow_mut().insert(name.to_owned(), declaration());
        }
    }

    /// The first declared name that starts with `prefix`.
    pub fn declared(&self, prefix: &str) -> Option<String> {
        self.natives.borrow().keys().find(|name| name.starts_with(prefix)).cloned()
    }

    /// Accounts for an instruction that has been made or copied.
    pub fn count(&self, instruction: &Instruction) {
        let operands = instruction.operands.iter().map(Value::spelled_size);
        self.size
            .set(self.size.get().saturating_add(operands.fold(instruction.ty.spelled_size(), usize::saturating_add)));
    }

    pub fn check_size(&self) -> crate::error::Result<()> {
        match self.size.get() > Self::MAX_SIZE {
            true => Err(crate::error::unsupported("a kernel that comes to more than 128 MiB of IR")),
            false => Ok(()),
        }
    }

    /// The variables that the functions use.
    pub fn variables(&self) -> Vec<Rc<Variable>> {
        let functions = self.functions.borrow();
        let mut found = BTreeMap::new();
        for block in functions.values().flat_map(|function| &function.blocks) {
            for x in block.instructions.iter().flat_map(|it| &it.operands).chain(block.exit.operand()) {
                if let Operand::Address(variable, _) = &x.operand {
                    found.entry(&variable.name).or_insert(variable);
                }
            }
        }
        found.into_values().cloned().collect()
    }
}
