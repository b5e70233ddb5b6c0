//! Graphs of kernel launches.

use std::collections::BinaryHeap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::clock;
use crate::config::SETTINGS;
use crate::error::{Code, Result};
use crate::handles::{self, Handle, Table};
use crate::launch::Launch;
use crate::stream::{Marker, Stream};

pub static GRAPHS: Table<Mutex<Graph>> = Table::new("graph", Code::INVALID_VALUE);
pub static EXECUTABLES: Table<Mutex<Executable>> = Table::new("graph-exec", Code::INVALID_VALUE);

#[derive(Default)]
pub struct Graph {
    nodes: Vec<Node>,
}

struct Node {
    handle: Handle,
    launch: Arc<Launch>,
    followers: Vec<usize>,
    dependencies: usize,
}

impl Graph {
    pub fn add(&mut self, launch: Arc<Launch>, dependencies: &[Handle]) -> Result<Handle> {
        let find = |handle| self.nodes.binary_search_by_key(handle, |node| node.handle);
        let earlier: std::result::Result<Vec<_>, _> = dependencies.iter().map(find).collect();
        let earlier = earlier.map_err(|_| Code::INVALID_VALUE.because("a dependency is not in this graph"))?;
        let (index, handle) = (self.nodes.len(), handles::fresh());
        earlier.iter().for_each(|dependency| self.nodes[*dependency].followers.push(index));
        self.nodes.push(Node { handle, launch, followers: Vec::new(), dependencies: earlier.len() });
        Ok(handle)
    }

    /// Where dependencies allow, later nodes run first, so that a missing edge shows.
    pub fn instantiate(&self, origin: Handle) -> Executable {
        let mut unmet: Vec<_> = self.nodes.iter().map(|node| node.dependencies).collect();
        let mut ready: BinaryHeap<_> = (0..unmet.len()).filter(|index| unmet[*index] == 0).collect();
        let mut steps = Vec::new();
        while let Some(node) = ready.pop().map(|index| &self.nodes[index]) {
            steps.push((node.handle, node.launch.clone()));
            for &follower in &node.followers {
                unmet[follower] -= 1;
                ready.extend((unmet[follower] == 0).then_some(follower));
            }
        }
        Executable { origin, steps, last_run: None }
    }
}

pub struct Executable {
    origin: Handle,
    steps: Vec<(Handle, Arc<Launch>)>,
    last_run: Option<Marker>,
}

impl Executable {
    pub fn update(&mut self, node: Handle, launch: Arc<Launch>) -> Result {
        GRAPHS.get(self.origin).map_err(|error| error.within("the node went with its graph"))?;
        let step = self.steps.iter_mut().find(|(handle, _)| *handle == node);
        let (_, old) = step.ok_or(Code::INVALID_VALUE.because("the node is not in this executable graph"))?;
        let keeps_context = old.function.context.is(&launch.function.context);
        Code::INVALID_VALUE.unless(keeps_context, "a node cannot move to another context")?;
        *old = launch;
        Ok(())
    }

    /// Runs the nodes as they are now, after any earlier run of this graph.
    pub fn launch(&mut self, stream: &Arc<Stream>) -> Result {
        let (steps, previous) = (self.steps.clone(), self.last_run.clone());
        clock::spend(SETTINGS.launch_cost);
        self.last_run = Some(stream.submit(move || {
            previous.iter().for_each(Marker::wait);
            steps.iter().try_for_each(|(_, launch)| launch.run())
        })?);
        Ok(())
    }
}
