//! How soon each kernel of a row in a graph may start.
//!
//! A kernel that starts early only takes its place on the GPU. It touches no memory until the one ahead has ended.

use smallvec::SmallVec;

use super::Dispatch;

/// Going back to ordinary edges costs about what two early ones save.
pub(crate) const SHORTEST_STRETCH: usize = 3;
/// The driver runs this many streams side by side. The kernels that wait in all of them must leave compute units free.
const HARDWARE_QUEUES: usize = 8;
/// A GPU also holds only so many launches at once, about one for each compute unit.
const LEAST_WEIGHT: usize = 2;

/// When a kernel may start, relative to the one that it follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    /// Once that has ended and its writes can be seen.
    Ordinary,
    /// Once its work-groups have all returned.
    AtEnd,
    /// Once they have all begun. This is the quickest, but holds compute units for as long as that kernel runs.
    AtStart,
}

/// A launch that can start early.
#[derive(Clone, Copy)]
pub(crate) struct Early {
    /// The room that it takes while it waits.
    pub weight: usize,
    /// Whether each work-group soon returns, whatever its arguments are.
    pub is_brief: bool,
}

pub(crate) fn weight(dispatch: &Dispatch) -> usize {
    dispatch.shape.groups.into_iter().fold(1, |all: usize, more| all.saturating_mul(more as usize)).max(LEAST_WEIGHT)
}

/// The edge into each launch of a row.
pub(crate) fn choose(launches: &[Option<Early>], compute_units: usize) -> SmallVec<[Edge; 64]> {
    let room = (compute_units / HARDWARE_QUEUES).max(LEAST_WEIGHT);
    let mut edges = SmallVec::new();
    for stretch in launches.chunk_by(|one, other| one.is_some() == other.is_some()) {
        // All that follow each other at the start can be waiting at once.
        let (mut left, mut are_brief) = (room, false);
        edges.extend(stretch.iter().map(|launch| {
            let Some(launch) = launch.filter(|_| stretch.len() >= SHORTEST_STRETCH) else { return Edge::Ordinary };
            // Behind brief kernels alone, the wait is too short for its size to matter. One that lasts would keep the
            // uneven places that it got while they ran.
            are_brief &= launch.is_brief;
            if let Some(rest) = left.checked_sub(if are_brief { LEAST_WEIGHT } else { launch.weight }) {
                left = rest;
                Edge::AtStart
            } else {
                (left, are_brief) = (room, launch.is_brief);
                Edge::AtEnd
            }
        }));
    }
    edges
}

#[cfg(test)]
mod tests {
    use super::Edge::*;
    use super::{Early, Edge};

    fn choose(weights: &[Option<usize>], compute_units: usize) -> Vec<Edge> {
        let launches: Vec<_> = weights.iter().map(|it| it.map(|weight| Early { weight, is_brief: false })).collect();
        super::choose(&launches, compute_units).into_vec()
    }

    #[test]
    fn a_large_kernel_waits_on_the_gpu_only_if_it_and_all_that_are_ahead_are_brief() {
        let [brief, long, small] =
            [(500, true), (500, false), (2, true)].map(|(weight, is_brief)| Some(Early { weight, is_brief }));
        let edges = super::choose(&[brief, brief, long, small, brief, brief], 132);
        assert_eq!(edges[..], [AtEnd, AtStart, AtEnd, AtStart, AtEnd, AtStart]);
        assert_eq!(super::choose(&[brief; 10], 132)[..], [&[AtEnd][..], &[AtStart; 8], &[AtEnd]].concat());
    }

    #[test]
    fn waiting_kernels_take_an_eighth_of_the_gpu_at_most() {
        let weights = [None, Some(8), Some(8), Some(2), Some(16), Some(17), Some(usize::MAX), Some(2)];
        assert_eq!(choose(&weights, 132)[..], [Ordinary, AtStart, AtStart, AtEnd, AtStart, AtEnd, AtEnd, AtStart]);
    }

    #[test]
    fn a_short_stretch_keeps_ordinary_edges() {
        assert_eq!(choose(&[None, Some(2), Some(2), None, Some(2)], 132)[..], [Ordinary; 5]);
    }
}
