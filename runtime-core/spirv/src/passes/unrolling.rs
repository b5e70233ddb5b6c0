//! Asks for the inner loops that read memory to be unrolled, so that many rounds' loads are under way at once.

use crate::analysis::{Graph, Provenance};
use crate::ir::{BlockId, Function, Instruction, Op, Unroll};

/// About how many instructions a loop may grow to.
const LARGEST_BODY: usize = 3000;
const MOST_TIMES: usize = 16;

/// The block that leads back in each such loop, and what to ask of it.
pub(super) fn plan(function: &Function, provenance: &Provenance) -> Vec<(BlockId, Unroll)> {
    let graph = Graph::new(function);
    let latch = |header: BlockId| {
        let mut latches = graph.predecessors[header].iter().copied().filter(|&from| graph.leads_back(from, header));
        latches.next().filter(|_| latches.next().is_none())
    };
    let hint = |header| latch(header).and_then(|latch| function.blocks[latch].unroll);
    let request = |&header: &BlockId| {
        let (blocks, latch) = (graph.blocks_of_loop(header), latch(header)?);
        // An inner loop that the source has unrolled is as good as straight code.
        let is_loop = |&inner: &BlockId| !graph.blocks_of_loop(inner).is_empty() && hint(inner) != Some(Unroll::Yes);
        if hint(header).is_some() || blocks.get(1..)?.iter().any(is_loop) {
            return None;
        }
        let body = || blocks.iter().flat_map(|&block| &function.blocks[block].instructions);
        let is_read = |it: &Instruction| matches!(it.op, Op::Load(_)) && provenance.is_global(&it.operands[0]);
        let is_wanted = body().any(is_read) && !body().any(|it| matches!(it.op, Op::Collective(..)));
        let times = 1 << (LARGEST_BODY / body().count().max(1)).min(MOST_TIMES).checked_ilog2()?;
        (is_wanted && times > 1).then_some((latch, Unroll::Times(times)))
    };
    graph.order.iter().filter_map(request).collect()
}
