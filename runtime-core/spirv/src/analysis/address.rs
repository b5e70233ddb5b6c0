//! Addresses as sums, to tell whether two lanes' accesses can meet.

use std::collections::{BTreeMap, HashSet};

use super::Graph;
use crate::ir::types::Type;
use crate::ir::{Function, Instruction, Op, Operand, Register, Value};

/// How many instructions one question may look at.
const BUDGET: usize = 64;

/// The instruction behind each register.
pub(crate) struct Definitions<'a>(Vec<Option<&'a Instruction>>);

/// A constant plus a multiple of each of some registers. Widening and narrowing are taken to keep a number.
#[derive(Default, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    pub terms: BTreeMap<Register, i64>,
    pub constant: i64,
}

impl<'a> Definitions<'a> {
    pub fn new(function: &'a Function) -> Self {
        let mut all = vec![None; function.registers];
        function.instructions().for_each(|instruction| all[instruction.result] = Some(instruction));
        Self(all)
    }

    pub fn of(&self, register: Register) -> Option<&'a Instruction> {
        self.0[register]
    }

    /// This takes no integer to wrap as it changes its width, and so is a guess.
    pub fn address(&self, pointer: &Value) -> Address {
        self.sum(pointer, |_| true)
    }

    pub fn exact_address(&self, pointer: &Value) -> Address {
        self.sum(pointer, |it| !matches!(it.op, Op::Cast("zext" | "trunc")) && !matches!(it.ty, Type::Int(..32)))
    }

    /// The one register that `pointer` lies a constant number of bytes from, if there is one, and that number.
    pub fn base_and_offset(&self, pointer: &Value) -> Option<(Register, i64)> {
        let Address { terms, constant } = self.exact_address(pointer);
        let (&base, _) = terms.first_key_value().filter(|&(_, &times)| terms.len() == 1 && times == 1)?;
        Some((base, constant))
    }

    fn sum(&self, pointer: &Value, follows: impl Fn(&Instruction) -> bool) -> Address {
        let (mut address, mut pending, mut budget) = (Address::default(), vec![(pointer, 1_i64)], BUDGET);
        while let Some((x, factor)) = pending.pop() {
            let mut add = |number: i64| address.constant = address.constant.wrapping_add(number.wrapping_mul(factor));
            let register = match x.operand {
                Operand::Register(register) => register,
                Operand::Address(_, offset) => {
                    add(offset as i64);
                    continue;
                }
                _ => {
                    add(x.as_integer().unwrap_or(0));
                    continue;
                }
            };
            budget = budget.saturating_sub(1);
            match self.0[register].filter(|it| budget > 0 && follows(it)).and_then(parts) {
                Some(parts) => pending.extend(parts.into_iter().map(|(x, times)| (x, factor.wrapping_mul(times)))),
                None => {
                    *address.terms.entry(register).or_default() =
                        address.terms.get(&register).unwrap_or(&0).wrapping_add(factor)
                }
            }
        }
        address
    }

    /// Gives the terms of `address` with each loop's counter at its start, and how far a round of each loop moves it.
    pub fn unwind(&self, address: &Address) -> (Vec<(Register, i64)>, Vec<i64>) {
        let (mut terms, mut steps) = (Vec::new(), Vec::new());
        let mut pending = Vec::from_iter(address.terms.clone());
        while let Some((register, factor)) = pending.pop().filter(|_| terms.len() + steps.len() < BUDGET) {
            let phi = self.0[register].filter(|it| matches!(it.op, Op::Phi(_)));
            let sources = phi.iter().flat_map(|it| &it.operands).take(BUDGET).map(|x| self.address(x));
            let (rounds, starts): (Vec<_>, Vec<_>) = sources.partition(|it| it.terms.iter().eq([(&register, &1)]));
            if rounds.is_empty() {
                terms.push((register, factor));
                continue;
            }
            steps.extend(rounds.iter().map(|round| round.constant.wrapping_mul(factor)));
            pending.extend(starts.iter().flat_map(|it| &it.terms).map(|(it, times)| (*it, times.wrapping_mul(factor))));
        }
        (terms, steps)
    }

    /// The most alignment that `pointer` can have in every element of the arrays of records that it is derived from.
    /// Arrays of scalars do not count, since programs pick the aligned elements of those on purpose.
    pub fn record_alignment(&self, pointer: &Value) -> Option<u64> {
        let definition = |x: &Value| self.0[x.as_register()?];
        let moves = |it: &&Instruction| matches!(it.op, Op::Step { .. } | Op::Copy(_) | Op::Cast(_));
        let chain =
            std::iter::successors(definition(pointer).filter(moves), |it| definition(&it.operands[0]).filter(moves));
        let sizes = chain.take(BUDGET).filter_map(|it| match &it.op {
            Op::Step { stride: stride @ (Type::Struct(_) | Type::Array(..)), .. }
                if it.operands[1].as_register().is_some() =>
            {
                Some(stride.size())
            }
            _ => None,
        });
        // Wrappers such as `sycl::half` are records of one scalar, and so have a scalar's size.
        sizes.filter(|size| *size != 0 && !size.is_power_of_two()).map(|size| 1 << size.trailing_zeros()).min()
    }

    /// Whether `x` cannot be worked out before `source` has been, in the same round of any loop.
    pub fn depends(&self, x: &Value, source: Register) -> bool {
        self.sources(x).any(|register| register == source)
    }

    /// The registers that decide, in each round, whether the loop that they are worked out in goes on.
    pub fn steering(&self, function: &Function, graph: &Graph) -> HashSet<Register> {
        let mut block_of = vec![0; function.registers];
        for (id, block) in function.blocks.iter().enumerate() {
            block.instructions.iter().for_each(|instruction| block_of[instruction.result] = id);
        }
        let mut all = HashSet::new();
        for &block in graph.order.iter().filter(|&&block| graph.depth(block) > 0) {
            let exit = &function.blocks[block].exit;
            let leaves = |header| {
                graph.is_in_loop(block, header) && exit.targets().iter().any(|&to| !graph.is_in_loop(to, header))
            };
            let sources = exit.operand().into_iter().flat_map(|condition| self.sources(condition));
            all.extend(sources.filter(|&it| graph.loops(block_of[it]).next().is_some_and(leaves)));
        }
        all
    }

    /// `x` itself, and the nearest registers that it is worked out from.
    pub fn sources(&self, x: &Value) -> impl Iterator<Item = Register> {
        let (mut seen, mut pending) = (HashSet::new(), Vec::from_iter(x.as_register()));
        std::iter::from_fn(move || {
            let register = pending.pop().filter(|_| seen.len() < BUDGET)?;
            let instruction = self.0[register].filter(|it| !matches!(it.op, Op::Phi(_)) && seen.insert(register));
            pending.extend(instruction.iter().flat_map(|it| &it.operands).filter_map(Value::as_register));
            Some(register)
        })
    }
}

/// The operands whose sum an instruction is, each with its factor.
fn parts(instruction: &Instruction) -> Option<Vec<(&Value, i64)>> {
    Some(match (&instruction.op, &instruction.operands[..]) {
        (Op::Cast(_) | Op::Copy(None), [x]) if !x.ty.is_float() && x.ty.lanes().is_none() => vec![(x, 1)],
        (Op::Step { stride, .. }, [base, index]) => vec![(base, 1), (index, stride.size() as i64)],
        (Op::Binary(name), [x, y]) => match name.split(' ').next()? {
            "add" => vec![(x, 1), (y, 1)],
            "sub" => vec![(x, 1), (y, -1)],
            "mul" => vec![(x, y.as_integer()?)],
            "shl" => vec![(x, 1_i64.checked_shl(y.as_integer()?.try_into().ok()?)?)],
            _ => return None,
        },
        _ => return None,
    })
}
