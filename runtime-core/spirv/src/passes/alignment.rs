//! Lowers the alignment that an access claims, where the array that it reaches into cannot give it.
//!
//! llama.cpp reads an `int` from each of its blocks of 18 bytes. That faults on a GPU which takes the claim at its word.

use super::Kernel;
use crate::analysis::Definitions;
use crate::ir::Op;

pub(super) fn run(kernel: &Kernel) {
    for function in kernel.unit.functions.borrow_mut().values_mut() {
        let definitions = Definitions::new(function);
        let limits: Vec<_> = function
            .instructions()
            .filter(|it| matches!(it.op, Op::Load(_) | Op::Store(_)))
            .map(|it| definitions.record_alignment(&it.operands[0]))
            .collect();
        let instructions = function.blocks.iter_mut().flat_map(|block| &mut block.instructions);
        let accesses = instructions.filter_map(|it| match &mut it.op {
            Op::Load(access) | Op::Store(access) => Some(access),
            _ => None,
        });
        for (access, limit) in accesses.zip(limits) {
            access.align = access.align.min(limit.unwrap_or(u64::MAX));
        }
    }
}
