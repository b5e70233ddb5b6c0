//! What the passes ask about a function. An analysis changes nothing, and is stale once the blocks change.

mod address;
mod divergence;
mod dominance;
mod facts;
mod graph;
mod locks;
mod provenance;

pub(crate) use address::{Address, Definitions};
pub(crate) use divergence::Divergence;
pub(crate) use dominance::Dominators;
pub(crate) use facts::{Across, Fact, Facts, GLOBAL, LOCAL, Object, PRIVATE};
pub(crate) use graph::Graph;
pub(crate) use locks::Locks;
pub(crate) use provenance::{Origins, Provenance, Read};
