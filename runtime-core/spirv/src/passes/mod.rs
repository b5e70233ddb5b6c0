//! The passes that stand between lowering and printing, one in each file.

mod alignment;
mod approximations;
mod argument_copies;
mod assume;
mod contraction;
mod grouping;
mod halves;
mod hazards;
mod inline;
mod local_memory;
mod lockstep;
mod null_pointers;
mod repair;
mod undefined;
mod unrolling;

use urox_tuning::{Assumptions, Tactic, Tunable};

use crate::analysis::{Facts, Graph, Provenance};
use crate::error::Result;
use crate::ir::types::Type;
use crate::ir::{Builder, Collective, Function, Op, Space, Unit, Value};
use crate::target::Target;

pub(crate) struct Kernel<'a> {
    pub unit: &'a Unit,
    /// The name of its entry function.
    pub name: &'a str,
    pub target: &'a dyn Target,
    pub sub_group_size: u32,
    /// Whether it can tell which work-items share its sub-group.
    pub knows_sub_group: bool,
    pub contracts: bool,
    pub null_pointers: u64,
    /// Those of the arguments that the program gives.
    pub argument_sizes: &'a [usize],
    /// Only the form that takes the usual launches is ever specialized.
    pub is_plain: bool,
    pub assumptions: Option<&'a Assumptions>,
    pub tactic: Tactic,
    pub has_watchful_atomic: bool,
    pub may_part: bool,
    pub least_layer: Option<u32>,
}

impl Kernel<'_> {
    /// Has `rewrite` change each function of the unit. The entry is not there while it is inlined into.
    fn rewrite_functions(&self, mut rewrite: impl FnMut(&Builder)) {
        for function in self.unit.functions.borrow_mut().values_mut() {
            let b = Builder::new(self.unit, std::mem::replace(function, Function::new(function.role, &Type::Void)));
            rewrite(&b);
            *function = b.finish();
        }
    }
}

#[derive(Default)]
pub(crate) struct Outcome {
    pub reserved_local: u32,
    pub touches_null: bool,
    pub tunable: Option<Tunable>,
}

pub(crate) fn run(kernel: &Kernel) -> Result<Outcome> {
    let mut outcome = Outcome::default();
    let (lanes_cooperate, is_tunable) = (lanes_cooperate(kernel), kernel.is_plain && inline::is_cheap(kernel));
    if kernel.contracts {
        contraction::run(kernel);
    }
    if lanes_cooperate || kernel.null_pointers != 0 || is_tunable {
        let b = Builder::new(kernel.unit, inline::run(kernel)?);
        argument_copies::run(&b);
        let function = b.finish();
        let provenance =
            is_tunable.then(|| Provenance::new(&function, kernel.argument_sizes, kernel.has_watchful_atomic));
        let provenance = provenance.filter(|it| !it.gives_away_constants());
        let unrolling = provenance.as_ref().map_or_else(Vec::new, |it| unrolling::plan(&function, it));
        let tunable = |it: &Provenance| Tunable {
            inputs: it.inputs(lanes_cooperate),
            is_repeatable: it.is_repeatable(&function),
            may_take_rounds: !lanes_cooperate && it.may_run_again() && grouping::only_entry_knows_group(kernel),
            may_part: kernel.may_part && !it.watches_memory(),
            may_unroll: !unrolling.is_empty(),
            least_layer: kernel.least_layer,
        };
        outcome.tunable = provenance.as_ref().map(tunable);
        let b = Builder::new(kernel.unit, function);
        for (latch, request) in unrolling.into_iter().filter(|_| kernel.tactic.unrolled_for.is_some()) {
            b.function().blocks[latch].unroll = Some(request);
        }
        if let Some(provenance) = &provenance {
            approximations::run(kernel, &b, provenance);
        }
        if lanes_cooperate || kernel.null_pointers != 0 {
            outcome.touches_null = behave_as_on_intel(kernel, &b, lanes_cooperate);
        }
        if provenance.is_some() {
            undefined::run(kernel, &b);
        }
        // After those, so that every form has the same barriers.
        if let Some((provenance, assumptions)) = provenance.zip(kernel.assumptions) {
            assume::run(kernel, &b, &provenance.reads, assumptions);
            grouping::run(kernel, &b, assumptions);
        }
        kernel.unit.functions.borrow_mut().insert(kernel.name.into(), b.finish());
    }
    alignment::run(kernel);
    halves::run(kernel);
    outcome.reserved_local = local_memory::run(kernel)?;
    kernel.unit.check_size().map(|()| outcome)
}

/// Adds lockstep and drops null accesses. Says whether there were any of those.
fn behave_as_on_intel(kernel: &Kernel, b: &Builder, lanes_cooperate: bool) -> bool {
    let graph = Graph::new(&b.function());
    let facts = Facts::new(&b.function(), &graph);
    if lanes_cooperate {
        hazards::run(kernel, b, &graph, &facts);
    }
    // After `hazards`, which would not see into the call that clears a copy's destination.
    let touches_null = null_pointers::run(kernel, b, &facts);
    if lanes_cooperate {
        lockstep::run(kernel, b, &facts.divergence);
    }
    touches_null
}

/// Whether it could matter to the kernel that lanes run together.
fn lanes_cooperate(kernel: &Kernel) -> bool {
    let is_joint = |op: &Op| matches!(op, Op::Collective(..));
    kernel.knows_sub_group
        || kernel.unit.functions.borrow().values().any(|function| function.instructions().any(|it| is_joint(&it.op)))
        || kernel.unit.variables().iter().any(|variable| variable.space == Space::Local)
}

pub(crate) fn sub_group_barrier(b: &Builder, target: &dyn Target, width: u32) {
    b.collective(Collective::SUB_GROUP_BARRIER, [], |_, []| {
        target.sub_group_barrier(b, width);
        Value::undefined(&Type::Void)
    });
}
