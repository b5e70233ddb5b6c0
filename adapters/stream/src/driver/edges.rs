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

/// The room that a launch takes while it waits.
pub(crate) fn weight(dispatch: &Dispatch) -> usize {
    dispatch.shape.groups.into_iter().fold(1, |all: usize, more| all.saturating_mul(more as usize)).max(LEAST_WEIGHT)
}

/// The edge into each launch of a row. One that can start early has its [`weight`], and any other `None`.
pub(crate) fn choose(weights: &[Option<usize>], compute_units: usize) -> SmallVec<[Edge; 64]> {
    let room = (compute_units / HARDWARE_QUEUES).max(LEAST_WEIGHT);
    let mut edges = SmallVec::new();
    for stretch in weights.chunk_by(|one, other| one.is_some() == other.is_some()) {
        // All that follow each other at the start can be waiting at once.
        let mut left = room;
        edges.extend(stretch.iter().map(|weight| {
            let Some(weight) = weight.filter(|_| stretch.len() >= SHORTEST_STRETCH) else { return Edge::Ordinary };
            let rest = left.checked_sub(weight);
            left = rest.unwrap_or(room);
            if rest.is_some() { Edge::AtStart } else { Edge::AtEnd }
        }));
    }
    edges
}

#[cfg(test)]
mod tests {
    use super::Edge::*;
    use super::choose;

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
