//! Barriers, and the instructions that a work-group or a sub-group carries out together.

use spirv::{GroupOperation, Op, Scope};

use super::collective::Fold;
use super::{Expression, Function};
use crate::error::{Result, unsupported};
use crate::ir::types::{BOOL, I32, I64, Type};
use crate::ir::{Collective, Value};
use crate::passes;
use crate::target::{Combine, Register};
use crate::words::{Id, Operands};

fn combination(op: Op) -> Option<Combine> {
    use Op::*;
    Some(match op {
        GroupIAdd | GroupFAdd | GroupNonUniformIAdd | GroupNonUniformFAdd => Combine::Add,
        GroupIMulKHR | GroupFMulKHR | GroupNonUniformIMul | GroupNonUniformFMul => Combine::Multiply,
        GroupSMin | GroupFMin | GroupNonUniformSMin | GroupNonUniformFMin => Combine::Min,
        GroupSMax | GroupFMax | GroupNonUniformSMax | GroupNonUniformFMax => Combine::Max,
        GroupUMin | GroupNonUniformUMin => Combine::UnsignedMin,
        GroupUMax | GroupNonUniformUMax => Combine::UnsignedMax,
        GroupBitwiseAndKHR | GroupLogicalAndKHR | GroupNonUniformBitwiseAnd | GroupNonUniformLogicalAnd => Combine::And,
        GroupBitwiseOrKHR | GroupLogicalOrKHR | GroupNonUniformBitwiseOr | GroupNonUniformLogicalOr => Combine::Or,
        GroupBitwiseXorKHR | GroupLogicalXorKHR | GroupNonUniformBitwiseXor | GroupNonUniformLogicalXor => Combine::Xor,
        _ => return None,
    })
}

impl Function<'_> {
    /// Whether an execution scope is the work-group. If not, it is the sub-group.
    fn is_work_group(&self, scope: Id) -> Result<bool> {
        match self.declarations.number(scope).map(|scope| Scope::from_u32(scope as u32)) {
            Some(Some(Scope::Workgroup)) => Ok(true),
            Some(Some(Scope::Subgroup)) => Ok(false),
            Some(_) => Err(unsupported("an operation on a group other than the work-group or sub-group")),
            None => Err(unsupported("a group operation whose scope is not a constant")),
        }
    }

    fn barrier(&self, scope: Id) -> Result<()> {
        let (b, done) = (&self.b, Value::undefined(&Type::Void));
        if self.declarations.number(scope) == Some(Scope::Device as u64) {
            self.kernel.found.root_barrier.set(true);
            let all = |register| [0, 1, 2].map(|axis| b.resize(&self.position(register, axis), &I32, false));
            let ([x, y, z], [width, height, depth]) = (all(Register::GroupId), all(Register::GroupCount));
            let operands = [b.mul(&b.mul(&width, &height), &depth), b.is(&b.or(&b.or(&x, &y), &z), "eq", 0)];
            b.collective(Collective::WORK_GROUP_BARRIER, operands.each_ref(), |_, [groups, is_first]| {
                self.wait_for_all_groups(&groups, &is_first);
                done
            });
        } else if self.is_work_group(scope)? {
            b.collective(Collective::WORK_GROUP_BARRIER, [], |_, []| {
                self.work_group_barrier();
                done
            });
        } else {
            self.kernel.found.sub_group_use.set(true);
            passes::sub_group_barrier(b, self.target, self.kernel.sub_group_size);
        }
        Ok(())
    }

    /// Writes a collective through which values pass.
    fn exchange<const N: usize>(
        &self,
        spans_work_group: bool,
        is_uniform: bool,
        operands: [&Value; N],
        body: impl FnOnce(&Value, [Value; N]) -> Value,
    ) -> Value {
        self.kernel.found.sub_group_use.update(|found| found || !spans_work_group);
        let kind = Collective { spans_work_group, exchanges: true, is_uniform, names_source: false };
        self.b.collective(kind, operands, body)
    }

    /// The `x` of lane `source`. As on Intel's GPUs, that lane need not take part.
    fn read_lane(&self, x: &Value, source: &Value, is_uniform: bool) -> Value {
        self.kernel.found.sub_group_use.set(true);
        let kind = Collective { spans_work_group: false, exchanges: true, is_uniform, names_source: true };
        self.b.collective(kind, [x, source], |_, [x, source]| self.shuffle(self.kernel.sub_group_size, &x, &source))
    }

    /// Likewise, of the lane whose number differs from this one's in the bits of `flips`.
    fn read_partner(&self, x: &Value, flips: &Value) -> Value {
        self.exchange(false, false, [x, flips], |_, [x, flips]| {
            self.shuffle_xor(self.kernel.sub_group_size, &x, &flips)
        })
    }

    /// A bit for each lane that takes part and for which `condition` holds.
    fn poll(&self, condition: &Value) -> Value {
        self.exchange(false, true, [condition], |takes_part, [holds]| self.ballot(&self.b.and(takes_part, &holds)))
    }

    pub fn group_statement(&self, op: Op, operands: Operands) -> Result<bool> {
        match op {
            // Arriving only has to release memory, so waiting can be a whole barrier.
            Op::ControlBarrier | Op::ControlBarrierArriveINTEL | Op::ControlBarrierWaitINTEL => {
                let [execution, memory, semantics] = operands.first()?;
                let scope = self.memory_scope(memory);
                if matches!(scope, Scope::CrossDevice | Scope::Device) {
                    self.target.fence(&self.b, scope, self.order(&[semantics]));
                }
                if op != Op::ControlBarrierArriveINTEL {
                    self.barrier(execution)?;
                }
            }
            Op::GroupWaitEvents => self.barrier(operands.get(0)?)?,
            Op::SubgroupBlockWriteINTEL => {
                let [pointer, data] = self.values(operands)?;
                for (row, element) in (0..).zip(self.b.elements(&data)) {
                    self.b.store(&element, &self.block_element(&pointer, &element.ty, row));
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn block_element(&self, pointer: &Value, ty: &Type, row: u32) -> Value {
        let lanes = self.sub_group();
        self.b.step(pointer, ty, &self.b.add(&lanes.lane, &(row * lanes.width).into()), true)
    }

    pub fn group(&self, e: &Expression) -> Result<Option<Value>> {
        let (b, operands) = (&self.b, e.operands);
        if let Some(combine) = combination(e.op) {
            return self.fold_group(e, combine).map(Some);
        }
        let word = |index| Ok(b.resize(&self.value(operands.get(index)?)?, &I32, false));
        Ok(Some(match e.op {
            Op::GroupAll | Op::GroupAny => {
                let (all, [_, condition]) = (e.op == Op::GroupAll, self.values(operands)?);
                if !self.is_work_group(operands.get(0)?)? {
                    return Ok(Some(self.vote(all, &condition)));
                }
                self.exchange(true, true, [&condition], |takes_part, [holds]| {
                    let vote = b.select(takes_part, &holds, &all.into());
                    self.work_group_vote(all, &vote)
                })
            }
            Op::GroupBroadcast => {
                let [_, x, id] = self.values(operands)?;
                if !self.is_work_group(operands.get(0)?)? {
                    return Ok(Some(self.read_lane(&x, &id, true)));
                }
                let id = b.elements(&b.resize(&id, &id.ty.of(I64), false));
                let is_source = match &id[..] {
                    [linear] => b.compare("eq", linear, &b.resize(&self.local_index(), &I64, false)),
                    _ => id.iter().take(3).enumerate().fold(true.into(), |so_far, (axis, id)| {
                        b.and(&so_far, &b.compare("eq", id, &self.position(Register::LocalId, axis)))
                    }),
                };
                self.exchange(true, true, [&x, &is_source], |takes_part, [x, is_source]| {
                    self.broadcast_work_group(&x, &b.and(takes_part, &is_source))
                })
            }
            Op::SubgroupShuffleINTEL => self.read_lane(&self.value(operands.get(0)?)?, &word(1)?, false),
            Op::SubgroupShuffleXorINTEL => self.read_partner(&self.value(operands.get(0)?)?, &word(1)?),
            // These read from two values laid end to end.
            Op::SubgroupShuffleDownINTEL | Op::SubgroupShuffleUpINTEL => {
                let (lanes, [low, high]) = (self.sub_group(), self.values(operands)?);
                let source = match e.op {
                    Op::SubgroupShuffleDownINTEL => b.add(&lanes.lane, &word(2)?),
                    _ => b.sub(&b.add(&lanes.lane, &lanes.width.into()), &word(2)?),
                };
                let from_low = self.read_lane(&low, &source, false);
                if low == high {
                    return Ok(Some(from_low));
                }
                b.select(&b.is(&source, "ult", lanes.width), &from_low, &self.read_lane(&high, &source, false))
            }
            Op::SubgroupBlockReadINTEL => {
                let ([pointer], ty) = (self.values(operands)?, e.ty.scalar());
                let rows = 0..e.ty.lanes().unwrap_or(1);
                b.gather(&e.ty, rows.map(|row| b.load(ty, &self.block_element(&pointer, ty, row))).collect())
            }
            Op::GroupAsyncCopy => self.copy_together(operands)?,
            Op::ReadClockKHR => b.reinterpret(&self.target.clock(b, self.memory_scope(operands.get(0)?)), &e.ty),
            op if (Op::GroupNonUniformElect..=Op::GroupNonUniformShuffleDown).contains(&op) => self.non_uniform(e)?,
            Op::GroupNonUniformRotateKHR => self.non_uniform(e)?,
            _ => return Ok(None),
        }))
    }

    fn vote(&self, all: bool, condition: &Value) -> Value {
        match all {
            true => self.b.is(&self.poll(&self.b.not(condition)), "eq", 0),
            false => self.b.is(&self.poll(condition), "ne", 0),
        }
    }

    fn fold_kind(operation: u32) -> Result<Fold> {
        match GroupOperation::from_u32(operation) {
            Some(GroupOperation::Reduce | GroupOperation::ClusteredReduce) => Ok(Fold::Reduce),
            Some(GroupOperation::InclusiveScan) => Ok(Fold::Inclusive),
            Some(GroupOperation::ExclusiveScan) => Ok(Fold::Exclusive),
            _ => Err(unsupported(format!("group operation {operation}"))),
        }
    }

    fn fold_group(&self, e: &Expression, combine: Combine) -> Result<Value> {
        let (b, [scope, operation, x]) = (&self.b, e.operands.first()?);
        let (fold, x) = (Self::fold_kind(operation)?, self.value(x)?);
        b.require(x.ty.is_int() || x.ty.is_float());
        self.check()?;
        if operation == GroupOperation::ClusteredReduce as u32 {
            let cluster = b.resize(&self.value(e.operands.get(3)?)?, &I32, false);
            return Ok(self.exchange(false, false, [&x, &cluster], |takes_part, [x, cluster]| {
                let (lanes, x) = (self.sub_group(), self.contribution(takes_part, combine, &x));
                b.map([&x], |[x]| self.reduce_clusters(&lanes, &cluster, combine, x))
            }));
        }
        let is_work_group = self.is_work_group(scope)?;
        Ok(self.exchange(is_work_group, fold == Fold::Reduce, [&x], |takes_part, [x]| {
            b.map([&self.contribution(takes_part, combine, &x)], |[x]| match is_work_group {
                true => self.fold_work_group(fold, combine, x),
                false => self.fold_lanes(&self.sub_group(), fold, combine, x),
            })
        }))
    }

    fn non_uniform(&self, e: &Expression) -> Result<Value> {
        use Op::*;
        let (b, operands) = (&self.b, e.operands);
        if self.is_work_group(operands.get(0)?)? {
            return Err(unsupported("a non-uniform operation on a whole work-group"));
        }
        let lanes = self.sub_group();
        let x = || self.value(operands.get(1)?);
        let word = |index| Ok(b.resize(&self.value(operands.get(index)?)?, &I32, false));
        let bits = |index| Ok(b.and(&b.extract(&self.value(operands.get(index)?)?, 0), &self.low_bits(&lanes.size)));
        let bit = |bits: Value, index: &Value| b.resize(&b.binary("lshr", &bits, index), &BOOL, false);
        let leader = || self.count_zeros("cttz", &self.poll(&true.into()));
        let from = |source: Value| Ok(self.read_lane(&x()?, &source, false));
        match e.op {
            GroupNonUniformElect => Ok(b.compare("eq", &lanes.lane, &leader())),
            GroupNonUniformAll | GroupNonUniformAny => Ok(self.vote(e.op == GroupNonUniformAll, &x()?)),
            GroupNonUniformAllEqual => {
                let same = b.compare(if x()?.ty.is_float() { "oeq" } else { "eq" }, &x()?, &from(leader())?);
                Ok(self.vote(true, &self.fold(&same, |x, y| b.and(x, y))))
            }
            GroupNonUniformBroadcast | GroupNonUniformShuffle => from(word(2)?),
            GroupNonUniformBroadcastFirst => from(leader()),
            GroupNonUniformShuffleXor => Ok(self.read_partner(&x()?, &word(2)?)),
            GroupNonUniformShuffleUp => from(b.sub(&lanes.lane, &word(2)?)),
            GroupNonUniformShuffleDown => from(b.add(&lanes.lane, &word(2)?)),
            GroupNonUniformRotateKHR => {
                let within = b.sub(&if operands.0.len() > 3 { word(3)? } else { lanes.width.into() }, &1_u32.into());
                from(b.or(&b.and(&b.add(&lanes.lane, &word(2)?), &within), &b.and(&lanes.lane, &b.not(&within))))
            }
            GroupNonUniformBallot => Ok(self.ballot_vector(&self.poll(&x()?))),
            GroupNonUniformInverseBallot => Ok(bit(bits(1)?, &lanes.lane)),
            GroupNonUniformBallotBitExtract => Ok(bit(bits(1)?, &word(2)?)),
            GroupNonUniformBallotBitCount => {
                let counted = match Self::fold_kind(operands.get(1)?)? {
                    Fold::Reduce => lanes.size.clone(),
                    Fold::Inclusive => b.add(&lanes.lane, &1_u32.into()),
                    Fold::Exclusive => lanes.lane.clone(),
                };
                Ok(b.resize(&b.intrinsic("ctpop", &[&b.and(&bits(2)?, &self.low_bits(&counted))]), &e.ty, false))
            }
            GroupNonUniformBallotFindLSB => Ok(b.resize(&self.count_zeros("cttz", &bits(1)?), &e.ty, false)),
            _ => Ok(b.resize(&b.sub(&31_u32.into(), &self.count_zeros("ctlz", &bits(1)?)), &e.ty, false)),
        }
    }

    /// The work-items share out the copy, and do it at once. Waiting for it is then only a barrier.
    fn copy_together(&self, operands: Operands) -> Result<Value> {
        let (b, [_, _, from, count, stride, event]) = (&self.b, self.values(operands)?);
        let (to, class, pointee) = self.pointer(operands.get(1)?)?;
        let (first, step) = match self.is_work_group(operands.get(0)?)? {
            true => (self.local_index(), self.local_count()),
            false => (self.sub_group().lane, self.sub_group().size),
        };
        let [first, count, step, stride] = [first, count, step, stride].map(|x| b.resize(&x, &I64, false));
        let ty = self.declarations.pointee(pointee)?;
        b.count(&first, &count, &step, |index| {
            // The stride is on the side of global memory.
            let spread = &b.mul(index, &stride);
            let (read, written) =
                if class == spirv::StorageClass::Workgroup { (spread, index) } else { (index, spread) };
            b.store(&b.load(&ty, &b.step(&from, &ty, read, true)), &b.step(&to, &ty, written, true));
        });
        Ok(event)
    }
}
