//! Turns a mnemonic such as `ld.global.v2.u32` into an operation and its modifiers.

use super::program::{Space, Special, Type};

#[rustfmt::skip]
#[derive(Clone, Copy, PartialEq, Default)]
pub enum Op {
    Add, AddCarry, Sub, SubCarry, Mul, Mad, MadCarry, Div, Rem, Abs, Neg, Min, Max,
    And, Or, Xor, Not, Shl, Shr, Funnel, Popc, Clz, Brev, Bfe, Bfi, Prmt, Bfind, Lop3, Mul24, Mad24,
    Sqrt, Rsqrt, Rcp, Sin, Cos, Lg2, Ex2, Tanh, CopySign, Classify,
    Exchange, CompareSwap, Increment, Decrement,
    Mov, Select, Compare, Set, Convert, ToGeneric, IsSpace, Load, Store, Atomic, Reduce,
    Branch, Call, Return, Exit, Trap, Fence, Sleep,
    Barrier, WarpBarrier, Shuffle, Vote, WarpReduce, ActiveMask, MatrixMultiply, Texture,
    /// Valid PTX that this interpreter lacks.
    #[default]
    Unsupported,
}

#[rustfmt::skip]
#[derive(Clone, Copy, PartialEq, Default)]
pub enum Mode {
    #[default]
    Plain,
    High, Wide, To, Left, Right, Up, Down, Butterfly, Index, All, Any, Ballot, ShiftAmount,
}

#[derive(Clone, Copy, PartialEq, Default)]
pub enum Rounding {
    #[default]
    Nearest,
    Zero,
    Down,
    Up,
    NearestAway,
}

pub const LESS: u8 = 1;
pub const EQUAL: u8 = 2;
pub const GREATER: u8 = 4;
pub const UNORDERED: u8 = 8;

pub const NORMAL: u8 = 1;
pub const SUBNORMAL: u8 = 2;
pub const INFINITE: u8 = 4;
pub const NOT_A_NUMBER: u8 = 8;

#[derive(Clone, Copy, Default)]
pub struct Opcode {
    pub op: Op,
    /// The operation that an atomic, a reduction or a comparison combines values with.
    pub combine: Op,
    pub ty: Type,
    /// The type of the inputs, which differs from `ty` only in a conversion.
    pub source: Type,
    pub space: Space,
    pub mode: Mode,
    pub rounding: Rounding,
    pub to_integer: bool,
    /// The orderings for which a comparison holds, or the kinds of number for which a test does.
    pub holds_for: u8,
    /// Whether each register holds two 16-bit values.
    pub packed: bool,
    pub saturate: bool,
    pub flush: bool,
    pub is_approximate: bool,
    pub sets_carry: bool,
}

/// Modifiers that change nothing where every access is sequentially consistent and every result exact.
const NEUTRAL: &str = "uni sync aligned cta gpu sys gl sc relaxed acquire release acq_rel volatile weak nc ca cg cs lu \
    cv wb wt v2 v4 wrap noftz wait launch_dependents";

const UNSUPPORTED: &str = "alloca applypriority bmsk brkpt clusterlaunchcontrol cnot cp createpolicy discard \
    dp2a dp4a elect fns getctarank istypep ldmatrix mapa match mbarrier movmatrix \
    multimem pmevent prefetch prefetchu sad setmaxnreg slct stackrestore stacksave stmatrix sured \
    szext tcgen05 tensormap txq vabsdiff vadd vmad vmax vmin vset vshl vshr vsub wgmma wmma";

/// The operation, and the fewest operands that it can have.
#[rustfmt::skip]
fn operation(name: &str) -> Option<(Op, usize)> {
    use Op::*;
    Some(match name {
        "add" => (Add, 3), "addc" => (AddCarry, 3), "sub" => (Sub, 3), "subc" => (SubCarry, 3), "mul" => (Mul, 3),
        "mad" | "fma" => (Mad, 4), "madc" => (MadCarry, 4), "div" => (Div, 3), "rem" => (Rem, 3), "abs" => (Abs, 2),
        "neg" => (Neg, 2), "min" => (Min, 3), "max" => (Max, 3), "and" => (And, 3), "or" => (Or, 3), "xor" => (Xor, 3),
        "not" => (Not, 2), "shl" => (Shl, 3), "shr" => (Shr, 3), "shf" => (Funnel, 4), "popc" => (Popc, 2),
        "clz" => (Clz, 2), "brev" => (Brev, 2), "bfe" => (Bfe, 4), "bfi" => (Bfi, 5), "prmt" => (Prmt, 4),
        "sqrt" => (Sqrt, 2), "rsqrt" => (Rsqrt, 2), "rcp" => (Rcp, 2), "sin" => (Sin, 2), "cos" => (Cos, 2),
        "lg2" => (Lg2, 2), "ex2" => (Ex2, 2), "tanh" => (Tanh, 2), "copysign" => (CopySign, 3),
        "mov" => (Mov, 2), "selp" => (Select, 4), "setp" => (Compare, 3), "cvt" => (Convert, 2),
        "cvta" => (ToGeneric, 2), "isspacep" => (IsSpace, 2), "ld" | "ldu" => (Load, 2), "st" => (Store, 2),
        "atom" => (Atomic, 3), "red" => (Reduce, 2), "bra" => (Branch, 1), "call" => (Call, 1), "ret" => (Return, 0),
        "exit" => (Exit, 0), "trap" => (Trap, 0), "membar" | "fence" => (Fence, 0), "nanosleep" => (Sleep, 1),
        "bar" | "barrier" => (Barrier, 1), "shfl" => (Shuffle, 5), "vote" => (Vote, 3), "redux" => (WarpReduce, 3),
        "activemask" => (ActiveMask, 1), "bfind" => (Bfind, 2), "lop3" => (Lop3, 5), "mul24" => (Mul24, 3),
        "mad24" => (Mad24, 4), "testp" => (Classify, 2), "set" => (Set, 3), "mma" => (MatrixMultiply, 4),
        "tex" | "tld4" | "suld" | "sust" | "suq" => (Texture, 2), "brx" => (Branch, 2),
        // The kernel ahead has always ended by then.
        "griddepcontrol" => (Fence, 0),
        _ if UNSUPPORTED.split(' ').any(|known| known == name) => (Unsupported, 0),
        _ => return None,
    })
}

/// The opcode and its fewest operands, or `None` if PTX has no such instruction.
pub fn decode(mnemonic: &str) -> Option<(Opcode, usize)> {
    let mut parts = mnemonic.split('.');
    let (op, operands) = operation(parts.next()?)?;
    let mut opcode = Opcode { op, ..Opcode::default() };
    // These read their shape and types from their name when they run.
    Some(if matches!(op, Op::MatrixMultiply | Op::Texture) || parts.all(|part| opcode.modify(part)) {
        (opcode, operands)
    } else {
        (Opcode::default(), 0)
    })
}

impl Opcode {
    fn modify(&mut self, part: &str) -> bool {
        if let Some(ty) = Type::named(part.trim_end_matches("x2")) {
            self.packed |= part.ends_with("x2");
            self.ty = if self.ty.bits == 0 { ty } else { self.ty };
            self.source = ty;
        } else if let Some(orderings) = orderings(part).filter(|_| matches!(self.op, Op::Compare | Op::Set)) {
            self.holds_for = orderings;
        } else if let Some(kinds) = kinds_of_number(part) {
            self.holds_for = kinds;
        } else if let Some(space) = space(part) {
            self.space = space;
        } else if let Some(mode) = mode(part) {
            self.mode = mode;
        } else if let Some(rounding) = rounding(part.trim_end_matches('i')) {
            (self.rounding, self.to_integer) = (rounding, part.ends_with('i'));
        } else if let Some(combine) = combination(part) {
            self.combine = combine;
        } else {
            match part {
                "sat" | "clamp" => self.saturate = true,
                "approx" | "full" => self.is_approximate = true,
                "ftz" => self.flush = true,
                "cc" => self.sets_carry = true,
                "warp" => self.op = Op::WarpBarrier,
                "red" => return self.op == Op::Barrier,
                "uni" if self.op == Op::Vote => return false,
                _ => return part.starts_with(['L']) || NEUTRAL.split(' ').any(|neutral| neutral == part),
            }
        }
        true
    }
}

#[rustfmt::skip]
fn orderings(name: &str) -> Option<u8> {
    Some(match name {
        "eq" => EQUAL, "ne" => LESS | GREATER, "lt" | "lo" => LESS, "le" | "ls" => LESS | EQUAL,
        "gt" | "hi" => GREATER, "ge" | "hs" => GREATER | EQUAL, "num" => LESS | EQUAL | GREATER, "nan" => UNORDERED,
        _ => orderings(name.strip_suffix('u')?)? | UNORDERED,
    })
}

fn kinds_of_number(name: &str) -> Option<u8> {
    match name {
        "normal" => Some(NORMAL),
        "subnormal" => Some(SUBNORMAL),
        "infinite" => Some(INFINITE),
        "notanumber" => Some(NOT_A_NUMBER),
        "finite" => Some(NORMAL | SUBNORMAL),
        "number" => Some(NORMAL | SUBNORMAL | INFINITE),
        _ => None,
    }
}

pub fn space(name: &str) -> Option<Space> {
    match name {
        "global" | "const" => Some(Space::Global),
        "shared" | "shared::cta" => Some(Space::Shared),
        "local" | "param" | "param::entry" | "param::func" => Some(Space::Local),
        _ => None,
    }
}

#[rustfmt::skip]
fn mode(name: &str) -> Option<Mode> {
    use Mode::*;
    Some(match name {
        "lo" => Plain, "hi" => High, "wide" => Wide, "to" => To, "l" => Left, "r" => Right, "up" => Up, "down" => Down,
        "bfly" => Butterfly, "idx" => Index, "all" => All, "any" => Any, "ballot" => Ballot,
        "shiftamt" => ShiftAmount,
        _ => return None,
    })
}

fn rounding(name: &str) -> Option<Rounding> {
    match name {
        "rn" => Some(Rounding::Nearest),
        "rna" => Some(Rounding::NearestAway),
        "rz" => Some(Rounding::Zero),
        "rm" => Some(Rounding::Down),
        "rp" => Some(Rounding::Up),
        _ => None,
    }
}

fn combination(name: &str) -> Option<Op> {
    match name {
        "exch" => Some(Op::Exchange),
        "cas" => Some(Op::CompareSwap),
        "inc" => Some(Op::Increment),
        "dec" => Some(Op::Decrement),
        "add" | "and" | "or" | "xor" | "min" | "max" | "popc" => operation(name).map(|(op, _)| op),
        _ => None,
    }
}

pub fn special(name: &str) -> Option<Special> {
    let (register, axis) = name.split_once('.').unwrap_or((name, "x"));
    let axis = ["x", "y", "z"].iter().position(|known| *known == axis)? as u8;
    Some(match register {
        "%tid" => Special::Thread(axis),
        "%ntid" => Special::BlockSize(axis),
        "%ctaid" => Special::Block(axis),
        "%nctaid" => Special::GridSize(axis),
        "%laneid" => Special::Lane,
        "%warpid" => Special::Warp,
        "%lanemask_lt" => Special::LanesBelow,
        "%clock" | "%clock64" | "%globaltimer" | "%globaltimer_lo" => Special::Clock,
        "%envreg1" => Special::Workspace(32),
        "%envreg2" => Special::Workspace(0),
        "%dynamic_smem_size" => Special::DynamicShared,
        _ => return None,
    })
}

/// Whether PTX has this special register although the interpreter does not.
pub fn is_unsupported_special(name: &str) -> bool {
    let families = "%nwarpid %smid %nsmid %gridid %lanemask_ %cluster %ncluster %is_explicit_cluster %envreg %pm \
        %clock_hi %globaltimer_hi %total_smem_size %aggr_smem_size %reserved_smem %current_graph_exec";
    families.split(' ').any(|family| name.starts_with(family))
}
