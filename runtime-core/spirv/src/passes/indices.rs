//! Works out what a form's launches say about its indices, ahead of the passes that make lanes keep together.
//!
//! A guard such as `id < count` may always hold, and `id / 32` may be the same in a whole sub-group. Neither then parts the
//! lanes, so no lockstep is needed behind it.

use std::collections::HashMap;

use urox_tuning::{Assumptions, Place};

use super::Kernel;
use crate::analysis::{Definitions, Graph, Read};
use crate::ir::types::Type;
use crate::ir::{Builder, Function, Instruction, Mark, Op, Register, Value};
use crate::target;

/// How a number differs within a sub-group.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Spread {
    None,
    /// Only in the bits that number the lanes.
    Lanes,
    Any,
}

/// A number that is not negative, whether its type is taken as signed or not.
#[derive(Clone, Copy)]
struct Index {
    least: u64,
    most: u64,
    /// How many of its lowest bits are zero.
    zeros: u32,
    spread: Spread,
}

impl Index {
    fn exactly(number: u64) -> Self {
        Self { least: number, most: number, zeros: number.trailing_zeros(), spread: Spread::None }
    }

    fn below(count: u64, spread: Spread) -> Self {
        if count <= 1 { Self::exactly(0) } else { Self { least: 0, most: count - 1, zeros: 0, spread } }
    }

    fn exact(self) -> Option<u64> {
        (self.least == self.most).then_some(self.most)
    }

    fn fitting(self, ty: &Type) -> Option<Self> {
        matches!(ty, Type::Int(bits @ 8..=64) if self.most >> (bits - 1) == 0).then_some(self)
    }
}

pub(super) fn run(kernel: &Kernel, b: &Builder, reads: &[Read], assumptions: &Assumptions) {
    let function = b.function().clone();
    let (lane_bits, definitions) = (kernel.sub_group_size.ilog2(), Definitions::new(&function));
    let mut indices = Indices { lane_bits, definitions, registers: HashMap::new(), built_ins: HashMap::new() };
    for read in reads {
        let index = assumptions.known(read.place).exact().and_then(|number| Index::exactly(number).fitting(&read.ty));
        indices.registers.extend(index.map(|index| (read.register, index)));
    }
    indices.find(kernel, &function, assumptions);
    b.rewrite_all(|it| {
        let (outcome, is_uniform) = indices.judge(&it);
        let copy = || b.emit(&it.ty, it.op.clone(), &Vec::from_iter(&it.operands));
        match outcome {
            Some(holds) => b.replace(&it, holds.into()),
            None if is_uniform => b.replace(&it, b.mark(&copy(), Mark::Uniform)),
            None => b.put_back(it),
        }
    });
}

struct Indices<'a> {
    lane_bits: u32,
    definitions: Definitions<'a>,
    registers: HashMap<Register, Index>,
    /// What has been stored at each offset of a private variable. It is asked only about those that are built-ins.
    built_ins: HashMap<(Register, i64), Index>,
}

impl Indices<'_> {
    fn of(&self, x: &Value) -> Option<Index> {
        match x.as_register() {
            Some(register) => self.registers.get(&register).copied(),
            None => Some(Index::exactly(x.as_integer()?.try_into().ok()?)),
        }
    }

    fn find(&mut self, kernel: &Kernel, function: &Function, assumptions: &Assumptions) {
        let has_whole_rows = assumptions.local_size().is_some_and(|size| size[0].trailing_zeros() >= self.lane_bits);
        let position = |(register, axis)| {
            let [size, count] = [Place::local_size, Place::group_count].map(|it| assumptions.known(it(axis)).exact());
            Some(match register {
                target::Register::LocalSize => Index::exactly(size?),
                target::Register::GroupCount => Index::exactly(count?),
                target::Register::GroupId => Index::below(count?, Spread::None),
                target::Register::LocalId if !has_whole_rows => Index::below(size?, Spread::Any),
                target::Register::LocalId => Index::below(size?, if axis == 0 { Spread::Lanes } else { Spread::None }),
            })
        };
        for it in Graph::new(function).order.iter().flat_map(|&block| &function.blocks[block].instructions) {
            if let (Op::Store(_), [pointer, x]) = (&it.op, &it.operands[..]) {
                self.built_ins.extend(self.definitions.base_and_offset(pointer).zip(self.of(x)));
            }
            let index = kernel.target.register_read_by(&it.op).map_or_else(|| self.result(it), position);
            self.registers.extend(index.and_then(|index| index.fitting(&it.ty)).map(|index| (it.result, index)));
        }
    }

    /// What `load` reads `offset` bytes into its result, if that is an element of a built-in.
    fn built_in(&self, load: &Instruction, offset: u64) -> Option<Index> {
        let (base, at) =
            self.definitions.base_and_offset(load.operands.first().filter(|_| matches!(load.op, Op::Load(_)))?)?;
        let mark = self.definitions.of(base).filter(|it| it.op == Op::Copy(Some(Mark::BuiltIn)))?;
        self.built_ins.get(&(mark.operands[0].as_register()?, at.checked_add_unsigned(offset)?)).copied()
    }

    fn result(&self, it: &Instruction) -> Option<Index> {
        match (&it.op, &it.operands[..]) {
            (Op::Load(_), _) => self.built_in(it, 0),
            (&Op::Extract(lane), [whole]) if whole.ty.lanes().is_some() => {
                self.built_in(self.definitions.of(whole.as_register()?)?, u64::from(lane) * it.ty.size())
            }
            (Op::Copy(Some(Mark::Uniform | Mark::GroupUniform)), [x]) => {
                Some(Index { spread: Spread::None, ..self.of(x)? })
            }
            (Op::Copy(None) | Op::Cast("zext" | "trunc"), [x]) => self.of(x),
            (Op::Cast("sext"), [x]) => self.of(x)?.fitting(&x.ty),
            (Op::Binary(name), [x, y]) => self.binary(name.split(' ').next()?, self.of(x)?, self.of(y)?),
            _ => None,
        }
    }

    fn binary(&self, name: &str, x: Index, y: Index) -> Option<Index> {
        let (spread, zeros) = (x.spread.max(y.spread), x.zeros.min(y.zeros));
        let scattered = if spread == Spread::None { spread } else { Spread::Any };
        let is_aligned = |it: Index| it.spread == Spread::None && it.zeros >= self.lane_bits;
        let power = || Some(Index::exactly(1_u64.checked_shl(y.exact()?.try_into().ok()?)?));
        let (least, most, zeros, spread) = match name {
            "add" => {
                let spread = if is_aligned(x) || is_aligned(y) { spread } else { scattered };
                (x.least + y.least, x.most + y.most, zeros, spread)
            }
            "sub" => {
                (x.least.checked_sub(y.most)?, x.most - y.least, zeros, if is_aligned(y) { spread } else { scattered })
            }
            "mul" if y.exact() == Some(1) => return Some(x),
            "mul" => (x.least.checked_mul(y.least)?, x.most.checked_mul(y.most)?, x.zeros + y.zeros, scattered),
            "shl" => return self.binary("mul", x, power()?),
            "lshr" | "ashr" => return self.binary("udiv", x, power()?),
            "udiv" | "sdiv" if y.exact() == Some(1) => return Some(x),
            "udiv" | "sdiv" => {
                let spread = if x.spread == Spread::Lanes && is_aligned(y) { Spread::None } else { scattered };
                (x.least / y.most.max(1), x.most.checked_div(y.least)?, 0, spread)
            }
            "urem" | "srem" if y.least > 0 => {
                (0, x.most.min(y.most - 1), zeros, if is_aligned(y) { spread } else { scattered })
            }
            "and" if y.exact().is_some_and(|mask| x.most <= mask && (mask + 1).is_power_of_two()) => return Some(x),
            "and" => {
                let spread = if spread == Spread::Lanes && is_aligned(y) { Spread::None } else { spread };
                (0, x.most.min(y.most), x.zeros.max(y.zeros), spread)
            }
            "or" => (x.least.max(y.least), x.most + y.most, zeros, spread),
            _ => return None,
        };
        Some(if least == most { Index::exactly(most) } else { Index { least, most, zeros: zeros.min(64), spread } })
    }

    /// A comparison's outcome, if that is fixed. Also whether the result is uniform though that is not plain to see.
    fn judge(&self, it: &Instruction) -> (Option<bool>, bool) {
        let operands = it.operands.first().and_then(|x| self.of(x)).zip(it.operands.get(1).and_then(|y| self.of(y)));
        let (Op::Compare(how), Some((x, y))) = (&it.op, operands) else {
            let is_news = matches!(it.op, Op::Native(..)) || operands.is_some_and(|(x, _)| x.spread != Spread::None);
            return (None, is_news && self.registers.get(&it.result).is_some_and(|it| it.spread == Spread::None));
        };
        let (low, high, holds) = match &how[how.len() - 2..] {
            "lt" => (x, y, true),
            "ge" => (x, y, false),
            "gt" => (y, x, true),
            "le" => (y, x, false),
            _ => return (None, false),
        };
        let outcome = (low.most < high.least || low.least >= high.most).then_some(holds == (low.most < high.least));
        // The least number that passes, or fails, must start a sub-group.
        let threshold = match (low.spread, high.spread) {
            (Spread::Lanes, Spread::None) => Some(high),
            (Spread::None, Spread::Lanes) => low.exact().map(|most| Index::exactly(most + 1)),
            _ => None,
        };
        (outcome, threshold.is_some_and(|it| it.zeros >= self.lane_bits))
    }
}
