//! The rules for specializing a kernel to its launches. It knows neither a compiler nor a driver.
//!
//! | Step | Who | What |
//! |---|---|---|
//! | 1 | The translator | Lists the kernel's [`Input`]s: the numbers and pointers that it reads from a launch |
//! | 2 | The adapter | Keeps a [`Snapshot`] of some launches, and times a few |
//! | 3 | [`infer`] | Finds the [`Assumptions`] that those launches share |
//! | 4 | The translator | Makes *forms* of the kernel that count on them, one for each [`Tactic`] |
//! | 5 | [`Assumptions::hold_for`] | Guards each launch of those |
//! | 6 | [`Trial`] | Compares their times with the generic kernel's |
//! | 7 | [`Candidate`] | Carries the assumptions and the trial to the next run |

mod aliasing;
mod assumptions;
mod infer;
mod snapshot;
mod tactic;
#[cfg(test)]
mod tests;
mod trial;

pub use aliasing::{Access, Blocks};
pub use assumptions::{Assumption, Assumptions, Input, Kind, Known};
pub use infer::{PARTICULAR_FORMS, infer};
use serde::{Deserialize, Serialize};
pub use snapshot::{Place, Snapshot};
pub use tactic::{Grouping, Setting, Tactic, last_axis};
pub use trial::{Side, Trial, Verdict};

/// What the translator has found out about a kernel.
#[derive(Clone, Debug, Default)]
pub struct Tunable {
    pub inputs: Vec<Input>,
    /// Whether two launches on the same memory must leave the same bytes, and only where its pointers lead.
    pub is_repeatable: bool,
    /// Whether its work-groups may start in any order.
    pub may_reorder: bool,
    /// How many work-groups can be woven together, at most. A form may turn out to take fewer.
    pub most_strands: u32,
    /// Whether the warps of a work-group have nothing to do with each other.
    pub may_part: bool,
    pub may_unroll: bool,
    /// The smallest work-groups that can be stacked, if any can and the launch does not pack them already.
    pub least_layer: Option<u32>,
    /// About how many bytes its own local variables take. `None` if it has no local memory at all.
    pub own_local: Option<u64>,
}

/// A kind of launch that has been thought worth compiling for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    pub assumptions: Assumptions,
    /// There is a form for each.
    pub rivals: Vec<Tactic>,
    pub trial: Trial,
}

impl Candidate {
    pub fn new(kernel: &Tunable, setting: Setting, assumptions: Assumptions) -> Self {
        let rivals = Tactic::rivals(kernel, &assumptions, setting);
        Self { assumptions, trial: Trial::new(&rivals), rivals }
    }

    /// Whether a rival may yet be launched.
    pub fn wants(&self, rival: usize) -> bool {
        self.trial.verdict().is_none_or(|verdict| verdict.winner().form() == Some(rival))
    }

    pub fn write_all(candidates: &[&Self]) -> Vec<u8> {
        rmp_serde::to_vec(candidates).unwrap_or_default()
    }

    /// Leaves out whatever is not about a kernel with these inputs, if they are known yet.
    pub fn read_all(record: &[u8], inputs: Option<&[Input]>) -> Vec<Self> {
        let mut all: Vec<Self> = rmp_serde::from_slice(record).unwrap_or_default();
        all.retain(|candidate| inputs.is_none_or(|inputs| candidate.assumptions.are_about(inputs)));
        all
    }
}
