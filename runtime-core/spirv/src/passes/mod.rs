//! The passes that stand between lowering and printing, one in each file.

mod alignment;
mod approximations;
mod argument_copies;
mod assume;
mod contraction;
mod grouping;
mod halves;
mod hazards;
mod indices;
mod inline;
mod local_memory;
mod lockstep;
mod null_pointers;
mod repair;
mod undefined;
mod unrolling;
mod weaving;

use urox_tuning::{Assumptions, Grouping, Tactic, Tunable};

use crate::analysis::{Across, Facts, Graph, Provenance};
use crate::error::Result;
use crate::ir::types::Type;
use crate::ir::{Builder, Collective, Function, Op, Unit, Value};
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
    /// Only a variant with the usual geometry and registers is ever specialized.
    pub is_plain: bool,
    pub assumptions: Option<&'a Assumptions>,
    pub tactic: Tactic,
    pub has_watchful_atomic: bool,
    pub may_part: bool,
    pub least_layer: Option<u32>,
}

impl Kernel<'_> {
    fn is_woven(&self) -> bool {
        matches!(self.tactic.grouping, Grouping::Woven { .. })
    }

    fn take_entry(&self) -> Function {
        let entry = self.unit.functions.borrow_mut().remove(self.name);
        entry.unwrap_or_else(|| unreachable!("lowering writes the entry"))
    }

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
    let own_local = local_memory::own_bytes(kernel);
    let lanes_cooperate = own_local.is_some() || lanes_work_together(kernel);
    let is_tunable = kernel.is_plain && inline::is_cheap(kernel);
    let mut assumed = None;
    if kernel.contracts {
        contraction::run(kernel);
    }
    if lanes_cooperate || kernel.null_pointers != 0 || is_tunable {
        let b = Builder::new(kernel.unit, inline::run(kernel)?);
        argument_copies::run(&b);
        let provenance =
            is_tunable.then(|| Provenance::new(&b.function(), kernel.argument_sizes, kernel.has_watchful_atomic));
        let provenance = provenance.filter(|it| !it.gives_away_constants());
        outcome.tunable = provenance.as_ref().map(|it| prepare_for_forms(kernel, &b, it, lanes_cooperate, own_local));
        let mut has_early_departure = false;
        if lanes_cooperate || kernel.null_pointers != 0 {
            (outcome.touches_null, has_early_departure) = behave_as_on_intel(kernel, &b, lanes_cooperate);
        }
        if let Some((provenance, tunable)) = provenance.zip(outcome.tunable.as_mut()) {
            // What parts the generic kernel's work-items may not part a form's, so only a form is asked about that.
            if kernel.is_woven() && (has_early_departure || weaving::has_partial_barrier(&b.function())) {
                tunable.most_strands = 1;
            }
            undefined::run(kernel, &b);
            // After those, which look for the arguments that it replaces.
            assumed = kernel.assumptions.filter(|_| kernel.tactic.suits(tunable));
            assumed.inspect(|it| assume::run(kernel, &b, &provenance.reads, it));
        }
        kernel.unit.functions.borrow_mut().insert(kernel.name.into(), b.finish());
    }
    alignment::run(kernel);
    halves::run(kernel);
    outcome.reserved_local = local_memory::run(kernel)?;
    if let Some(assumptions) = assumed {
        let b = Builder::new(kernel.unit, kernel.take_entry());
        grouping::run(kernel, &b, assumptions, outcome.reserved_local, lanes_cooperate);
        kernel.tactic.turns.then(|| grouping::turn(kernel, &b));
        kernel.unit.functions.borrow_mut().insert(kernel.name.into(), b.finish());
    }
    kernel.unit.check_size().map(|()| outcome)
}

/// Says what forms the kernel can have, and makes the changes that must come before lockstep.
fn prepare_for_forms(
    kernel: &Kernel,
    b: &Builder,
    provenance: &Provenance,
    lanes_cooperate: bool,
    own_local: Option<u64>,
) -> Tunable {
    let unrolling = unrolling::plan(&b.function(), provenance);
    let tunable = {
        let function = &b.function();
        let may_reorder = !provenance.may_wait(function) && grouping::only_entry_knows_group(kernel);
        let has_layers = own_local.is_none() || kernel.least_layer.is_some();
        let may_weave = may_reorder && has_layers && !provenance.may_change_arguments();
        Tunable {
            inputs: provenance.inputs(lanes_cooperate),
            is_repeatable: provenance.is_repeatable(function),
            may_reorder,
            most_strands: if may_weave { weaving::most_strands(function) } else { 1 },
            may_part: kernel.may_part && !provenance.watches_memory(),
            may_unroll: !unrolling.is_empty(),
            least_layer: kernel.least_layer,
            own_local,
        }
    };
    for (latch, request) in unrolling.into_iter().filter(|_| kernel.tactic.unrolled_for.is_some()) {
        b.function().blocks[latch].unroll = Some(request);
    }
    approximations::run(kernel, b, provenance);
    kernel.assumptions.filter(|_| lanes_cooperate).inspect(|it| indices::run(kernel, b, &provenance.reads, it));
    tunable
}

/// Adds lockstep and drops null accesses. Says whether there were any of those, and whether some of a woven form's lanes may
/// end ahead of a collective.
fn behave_as_on_intel(kernel: &Kernel, b: &Builder, lanes_cooperate: bool) -> (bool, bool) {
    let graph = Graph::new(&b.function());
    let facts = Facts::new(&b.function(), &graph, Across::Lanes);
    if lanes_cooperate {
        hazards::run(kernel, b, &graph, &facts);
    }
    // After `hazards`, which would not see into the call that clears a copy's destination.
    let touches_null = null_pointers::run(kernel, b, &facts);
    let has_early_departure = kernel.is_woven() && facts.divergence.departs_before_collective(&b.function(), &graph);
    if lanes_cooperate {
        lockstep::run(kernel, b, &facts.divergence);
    }
    (touches_null, has_early_departure)
}

/// Whether it could matter to the kernel that lanes run together, local memory aside.
fn lanes_work_together(kernel: &Kernel) -> bool {
    let is_joint = |op: &Op| matches!(op, Op::Collective(..));
    kernel.knows_sub_group
        || kernel.unit.functions.borrow().values().any(|function| function.instructions().any(|it| is_joint(&it.op)))
}

pub(crate) fn sub_group_barrier(b: &Builder, target: &dyn Target, width: u32) {
    b.collective(Collective::SUB_GROUP_BARRIER, [], |_, []| {
        target.sub_group_barrier(b, width);
        Value::undefined(&Type::Void)
    });
}
