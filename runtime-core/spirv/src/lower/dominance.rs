//! Which blocks every path to a block passes through. libnvvm can crash on a value that is used where it may not exist.

/// Each block's range in a preorder walk of the dominator tree.
pub(super) struct Dominators(Vec<std::ops::Range<usize>>);

impl Dominators {
    /// Block 0 is the entry, and each other block's first predecessor has a lower number than itself.
    pub fn new(predecessors: &[Vec<usize>]) -> Self {
        let count = predecessors.len();
        let mut parents: Vec<_> = predecessors.iter().map(|all| all.first().copied().unwrap_or(0)).collect();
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
        let (mut ranges, mut free) = (vec![0..count; count], vec![1; count]);
        for block in 1..count {
            let start = free[parents[block]];
            free[parents[block]] += sizes[block];
            (ranges[block], free[block]) = (start..start + sizes[block], start + 1);
        }
        Self(ranges)
    }

    pub fn dominates(&self, upper: usize, lower: usize) -> bool {
        self.0[upper].contains(&self.0[lower].start)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_later_edge_can_bypass_a_block() {
        // 0 > 1 > 2 > 3 > 2, and 1 > 4 > 3.
        let tree = super::Dominators::new(&[vec![], vec![0], vec![1, 3], vec![2, 4], vec![1]]);
        let above = |block| (0..5).filter(|&upper| tree.dominates(upper, block)).collect::<Vec<_>>();
        assert_eq!([above(2), above(3), above(4)], [[0, 1, 2], [0, 1, 3], [0, 1, 4]]);
    }
}
