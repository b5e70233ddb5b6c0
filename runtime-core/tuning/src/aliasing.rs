//! Telling that a kernel's pointers lead to different allocations.
//!
//! C++ lets no arithmetic take a pointer out of its allocation, except to just past the end. That address may also be the
//! start of the next allocation, so a pointer that the kernel may step back from counts as leading to both. Code that
//! counts from one breaks the rule, so a pointer that lies shortly before another's allocation may lead there too.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{Assumptions, Kind, Snapshot};

/// How far ahead of its array a pointer is looked for: a row of a large matrix.
const MOST_AHEAD: u64 = 64 << 10;

/// What a kernel does with one of its pointers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Access {
    pub is_written: bool,
    /// Whether it may be given a negative index, even if no integer argument is negative.
    pub may_step_back: bool,
    /// Whether the kernel would stay right if its compiler were told that the pointer has no alias.
    pub may_be_restricted: bool,
}

/// Gives the start of the allocation that holds an address. All memory that it does not know is one allocation.
pub trait Blocks: Fn(u64) -> Option<u64> {}

impl<F: Fn(u64) -> Option<u64>> Blocks for F {}

/// The allocations that the input with this index may lead to.
pub(crate) struct Reach {
    index: usize,
    is_written: bool,
    address: u64,
    own: Option<u64>,
    /// The one that it may be the end of, or else its own again.
    before: Option<u64>,
}

impl Reach {
    #[inline]
    fn may_lead_to(&self, other: &Self) -> bool {
        let is_ahead = |start: u64| self.address < other.address && start.saturating_sub(self.address) <= MOST_AHEAD;
        self.own == other.own
            || self.before == other.own
            || self.own != Some(self.address) && other.own.is_some_and(is_ahead)
    }
}

#[inline]
pub(crate) fn reaches(assumptions: &Assumptions, launch: &Snapshot, blocks: &impl Blocks) -> SmallVec<[Reach; 8]> {
    let has_no_signs = assumptions.0.iter().all(|it| matches!(it.input.kind, Kind::Pointer(_)) || it.has_no_sign());
    let reach = |(index, it): (usize, &crate::Assumption)| {
        let (Kind::Pointer(access), address @ 1..) = (it.input.kind, launch.read(it.input.place)) else { return None };
        let own = blocks(address);
        let may_be_an_end = (access.may_step_back || !has_no_signs) && own.is_none_or(|start| start == address);
        let before = if may_be_an_end { blocks(address - 1) } else { own };
        Some(Reach { index, is_written: access.is_written, address, own, before })
    };
    assumptions.0.iter().enumerate().filter_map(reach).collect()
}

/// A null pointer leads nowhere, and so is alone.
#[inline]
pub(crate) fn is_alone(reaches: &[Reach], index: usize) -> bool {
    reaches.iter().find(|it| it.index == index).is_none_or(|ours| {
        let mut rivals = reaches.iter().filter(|it| it.index != index && (it.is_written || ours.is_written));
        rivals.all(|theirs| !ours.may_lead_to(theirs) && !theirs.may_lead_to(ours))
    })
}
