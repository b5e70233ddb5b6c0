//! Which blocks every path to a block passes through.

use std::ops::Range;

use crate::ir::BlockId;

pub(crate) struct Dominators {
    /// The blocks that can be reached, in reverse postorder. Where there is a choice, the lower number comes first.
    pub order: Vec<BlockId>,
    parents: Vec<Option<BlockId>>,
    /// Each block's range in a preorder walk of the dominator tree. It is empty if the block cannot be reached.
    ranges: Vec<Range<usize>>,
}

fn reverse_postorder(successors: &[Vec<BlockId>], root: BlockId) -> Vec<BlockId> {
    let sorted = |block: BlockId| {
        let mut targets = successors[block].clone();
        targets.sort_unstable();
        (block, targets)
    };
    let (mut seen, mut order, mut path) = (vec![false; successors.len()], Vec::new(), vec![sorted(root)]);
    seen[root] = true;
    while let Some((block, left)) = path.last_mut() {
        match left.pop() {
            Some(next) if std::mem::replace(&mut seen[next], true) => {}
            Some(next) => path.push(sorted(next)),
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

impl Dominators {
    pub fn new(successors: &[Vec<BlockId>], root: BlockId) -> Self {
        // Until the end, a block goes by its place in the order.
        let order = reverse_postorder(successors, root);
        let (count, mut place) = (order.len(), vec![0; successors.len()]);
        order.iter().enumerate().for_each(|(index, &block)| place[block] = index);
        let mut predecessors = vec![Vec::new(); count];
        for (index, &block) in order.iter().enumerate() {
            successors[block].iter().for_each(|&next| predecessors[place[next]].push(index));
        }
        let mut parents: Vec<_> = predecessors.iter().map(|all| all.first().copied().unwrap_or(0)).collect();
        parents[0] = 0;
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for block in 1..count {
                for mut other in predecessors[block].iter().copied() {
                    let mut common = parents[block];
                    while common != other {
                        if common > other { common = parents[common] } else { other = parents[other] }
                    }
                    changed |= std::mem::replace(&mut parents[block], common) != common;
                }
            }
        }
        let mut sizes = vec![1; count];
        (1..count).rev().for_each(|block| sizes[parents[block]] += sizes[block]);
        let mut tree = Self { order, parents: vec![None; successors.len()], ranges: vec![0..0; successors.len()] };
        let mut free = vec![1; count];
        tree.ranges[root] = 0..count;
        for block in 1..count {
            let start = free[parents[block]];
            free[parents[block]] += sizes[block];
            free[block] = start + 1;
            tree.ranges[tree.order[block]] = start..start + sizes[block];
            tree.parents[tree.order[block]] = Some(tree.order[parents[block]]);
        }
        tree
    }

    pub fn reaches(&self, block: BlockId) -> bool {
        !self.ranges[block].is_empty()
    }

    /// The nearest other block that dominates this one.
    pub fn parent(&self, block: BlockId) -> Option<BlockId> {
        self.parents[block]
    }

    /// As in LLVM, every block dominates one that cannot be reached.
    pub fn dominates(&self, upper: BlockId, lower: BlockId) -> bool {
        !self.reaches(lower) || self.ranges[upper].contains(&self.ranges[lower].start)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_later_edge_can_bypass_a_block() {
        let tree = super::Dominators::new(&[vec![1], vec![2, 4], vec![3], vec![2], vec![3]], 0);
        let above = |block| (0..5).filter(|&upper| tree.dominates(upper, block)).collect::<Vec<_>>();
        assert_eq!([above(2), above(3), above(4)], [[0, 1, 2], [0, 1, 3], [0, 1, 4]]);
    }
}
