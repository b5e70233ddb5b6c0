//! Cutting recorded commands into driver graphs, with plain commands between them where a graph will not do.
//!
//! Parts run one after another. A command that waits for events starts a part and one that signals ends it, so events
//! stay out of graphs and mean the same on every backend.

use std::ops::Range;

use smallvec::SmallVec;

use super::{CommandBuffer, Node, Operation};
use crate::backend::{Graph, GraphNode};
use crate::objects::WithBuffers;
use crate::pool::POOL;
use crate::{Error, Result};

pub struct Plan<B: WithBuffers> {
    pub parts: Vec<Part<B>>,
}

pub struct Part<B: WithBuffers> {
    pub nodes: Range<usize>,
    /// Without one, the part is a single command.
    pub graph: Option<Box<dyn Graph<B>>>,
    /// For each command in the graph, its node. One that only orders may have that of the command before it, or none.
    places: Vec<Option<Place>>,
}

#[derive(Clone, Copy)]
struct Place {
    node: GraphNode,
    does_work: bool,
}

impl<B: WithBuffers> Plan<B> {
    pub fn new(owner: &CommandBuffer<B>, nodes: &mut [Node<B>]) -> Result<Self> {
        let (mut parts, mut start) = (Vec::new(), 0);
        while start < nodes.len() {
            let (graph, places) = if B::HAS_GRAPHS { gather(owner, nodes, start)? } else { (None, Vec::new()) };
            let range = start..start + places.len().max(1);
            start = range.end;
            // One command costs less as itself, and can join a batch.
            match graph.filter(|_| places.iter().flatten().filter(|place| place.does_work).count() > 1) {
                Some(mut graph) => {
                    finish(&mut *graph)?;
                    parts.push(Part { nodes: range, graph: Some(graph), places });
                }
                None => {
                    for index in range {
                        if let Operation::Native(graph) = &mut nodes[index].operation {
                            finish(&mut **graph)?;
                        }
                        parts.push(Part { nodes: index..index + 1, graph: None, places: Vec::new() });
                    }
                }
            }
        }
        Ok(Self { parts })
    }

    /// Tells the graph that holds a launch, if any does, that it has changed. After an error the plan is out of date.
    pub fn update(&mut self, owner: &CommandBuffer<B>, index: usize, node: &Node<B>) -> Result<()> {
        let at = self.parts.partition_point(|part| part.nodes.end <= index);
        let (Part { nodes, graph: Some(graph), places }, Operation::Launch(launch)) =
            (&mut self.parts[at], &node.operation)
        else {
            return Ok(());
        };
        match places[index - nodes.start] {
            Some(Place { node, does_work: true }) if !launch.is_empty() => {
                launch.for_graph(owner, |launch| graph.update(node, &launch))
            }
            _ => Err(Error::unsupported("a launch with an empty range has no node")),
        }
    }

    /// Takes the place of a plan whose graphs could be quicker. If no new one can be made, the old one stays.
    pub fn renew_if_outdated(&mut self, owner: &CommandBuffer<B>, nodes: &mut [Node<B>]) {
        if self.parts.iter().filter_map(|part| part.graph.as_ref()).any(|graph| graph.is_outdated())
            && let Ok(new) = Self::new(owner, nodes)
        {
            owner.context.work.keep_until_done(std::mem::replace(self, new));
        }
    }

    pub fn sole_graph(&self) -> Option<usize> {
        if let [Part { graph: Some(graph), .. }] = &self.parts[..] { Some(graph.native()) } else { None }
    }

    pub fn into_graphs(self) -> impl Iterator<Item = Box<dyn Graph<B>>> {
        self.parts.into_iter().filter_map(|part| part.graph)
    }
}

/// A graph takes device memory, and pooled memory must never be why it gets none.
fn finish<B: WithBuffers>(graph: &mut dyn Graph<B>) -> Result<()> {
    POOL.retry(|| graph.finish())
}

type Gathered<B> = (Option<Box<dyn Graph<B>>>, Vec<Option<Place>>);

/// Puts as many commands from `start` on as it can into a new graph.
fn gather<B: WithBuffers>(owner: &CommandBuffer<B>, nodes: &[Node<B>], start: usize) -> Result<Gathered<B>> {
    let mut places = Vec::<Option<Place>>::new();
    let mut graph = match B::new_graph(&owner.context.inner, &owner.device.inner) {
        Err(error) if error.is_unsupported() => return Ok((None, places)),
        graph => graph?,
    };
    if !owner.description.is_updatable {
        graph.rule_out_updates();
    }
    for node in &nodes[start..] {
        if !node.waits.is_empty() && !places.is_empty() {
            break;
        }
        let inside = node.after.iter().filter_map(|&point| places[(point as usize).checked_sub(start)?]);
        let mut after: SmallVec<[_; 8]> = inside.map(|place| place.node).collect();
        after.sort_unstable();
        after.dedup();
        let does_work = !node.operation.only_orders();
        let added = match after[..] {
            [] | [_] if !does_work => after.first().copied(),
            _ => match node.operation.add_to(&mut *graph, owner, &after) {
                Err(error) if error.is_unsupported() => break,
                added => Some(added?),
            },
        };
        places.push(added.map(|node| Place { node, does_work }));
        if node.signal.is_some() {
            break;
        }
    }
    Ok((Some(graph), places))
}
