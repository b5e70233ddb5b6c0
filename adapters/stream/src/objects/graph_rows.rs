//! The rows of launches in a command buffer's graph, whose edges are chosen once each row is whole.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use rustc_hash::FxHashMap;
use urox_core::Result;

use crate::driver::edges::{self, Edge};
use crate::driver::followers::Follower;
use crate::driver::pinned::Pinned;
use crate::driver::{Dispatch, Gpu, Handle, Vendor, Word};

/// Missing followers are looked for once in this many replays.
const REPLAYS_BETWEEN_LOOKS: usize = 16;
/// A graph is made anew only once it has run for some twenty times as long as that takes.
const REPLAYS_BEFORE_RENEWAL: usize = 256;

/// A launch that follows only the launch before it.
struct Link {
    from: Handle,
    node: Handle,
    function: Handle,
    follower: Follower,
    weight: usize,
    /// `None` until the driver has it.
    edge: Option<Edge>,
}

#[derive(Default)]
pub(super) struct Rows {
    rows: Vec<Vec<Link>>,
    /// The row that each node is the last of.
    ends: FxHashMap<Handle, usize>,
    lacks_followers: bool,
    replays: AtomicUsize,
    has_found_followers: AtomicBool,
}

/// The host must see this launch's writes after those of the one before, so one that names host memory has none.
fn follower<D: Vendor>(gpu: &Gpu<D>, dispatch: &Dispatch, arguments: &[Word]) -> Follower {
    let may_follow = dispatch.fits_a_node() && !Pinned::read().is_named_in(arguments);
    if may_follow { gpu.followers.of([dispatch.function])[0] } else { Follower::Never }
}

impl Rows {
    /// Adds a launch through `add`, which takes the function to run and the nodes to follow.
    pub fn add<D: Vendor>(
        &mut self,
        gpu: &Gpu<D>,
        (dispatch, arguments): (&Dispatch, &[Word]),
        after: &[Handle],
        add: impl FnOnce(Handle, &[Handle]) -> Result<Handle>,
    ) -> Result<Handle> {
        let function = dispatch.function;
        let Some(&row) = (if let [only] = after { self.ends.get(only) } else { None }) else {
            let node = add(function, after)?;
            self.ends.insert(node, self.rows.len());
            self.rows.push(Vec::new());
            return Ok(node);
        };
        let follower = follower(gpu, dispatch, arguments);
        let (node, edge) = match follower {
            Follower::Ready { function, .. } => (add(function, &[])?, None),
            _ => (add(function, after)?, Some(Edge::Ordinary)),
        };
        self.rows[row].push(Link { from: after[0], node, function, follower, weight: edges::weight(dispatch), edge });
        self.ends.remove(&after[0]);
        self.ends.insert(node, row);
        self.lacks_followers |= follower == Follower::Later;
        Ok(node)
    }

    /// Gives the driver the edges that were left out.
    pub fn join<D: Vendor>(&mut self, gpu: &Gpu<D>, graph: Handle) -> Result<()> {
        for row in &mut self.rows {
            let launches: Vec<_> = row.iter().map(|link| link.follower.early(link.weight)).collect();
            for (link, edge) in row.iter_mut().zip(edges::choose(&launches, gpu.limits.compute_units)) {
                if link.edge.is_none() {
                    D::add_edge(gpu.bind()?, graph, link.from, link.node, edge)?;
                    link.edge = Some(edge);
                }
            }
        }
        Ok(())
    }

    /// Counts a replay. Says whether the followers that were missing have come, and a new graph could be made now.
    #[inline]
    pub fn are_outdated<D: Vendor>(&self, gpu: &Gpu<D>) -> bool {
        self.lacks_followers && {
            let replays = self.replays.fetch_add(1, Relaxed) + 1;
            if replays.is_multiple_of(REPLAYS_BETWEEN_LOOKS) {
                self.has_found_followers.store(self.look_for_followers(gpu), Relaxed);
            }
            replays >= REPLAYS_BEFORE_RENEWAL
                && self.has_found_followers.load(Relaxed)
                && gpu.becomes_idle(Duration::ZERO)
        }
    }

    /// Whether any row would now have more early edges.
    #[cold]
    fn look_for_followers<D: Vendor>(&self, gpu: &Gpu<D>) -> bool {
        let gains = |row: &Vec<Link>| {
            let found = row.iter().zip(gpu.followers.of(row.iter().map(|link| link.function)));
            let now = |(link, found): (&Link, _)| if link.follower == Follower::Later { found } else { link.follower };
            let followers: Vec<_> = found.map(|pair| (pair.0.function, now(pair))).collect();
            gpu.followers.note_missed(&followers, REPLAYS_BETWEEN_LOOKS);
            let launches: Vec<_> = followers.iter().map(|it| it.1.early(usize::MAX)).collect();
            let mut edges = row.iter().zip(edges::choose(&launches, 0));
            edges.any(|(link, edge)| link.edge == Some(Edge::Ordinary) && edge != Edge::Ordinary)
        };
        self.rows.iter().filter(|row| gains(row)).count() > 0
    }
}
