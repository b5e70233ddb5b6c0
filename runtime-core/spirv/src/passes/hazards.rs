//! Finds memory that the lanes of a sub-group may share with no barrier, and adds the barriers that lockstep would be.
//!
//! Hardware runs the lanes that are together in order. So an access can go wrong in two ways only: the lanes have come
//! apart since an earlier one that it may meet, or the compiler swaps the two, seeing that one lane's addresses differ.
//!
//! Local memory is always looked at. Global memory is looked at only in a kernel that knows its sub-group, and different
//! pointer arguments are taken not to overlap. No barrier is added where a lock may be held.

use std::collections::{HashMap, HashSet};

use super::{Kernel, sub_group_barrier};
use crate::analysis::{Address, Definitions, Fact, Facts, GLOBAL, Graph, LOCAL, Locks, Object, PRIVATE};
use crate::ir::{AtomicKind, BlockId, Builder, Effect, Function, Instruction, Op, Register, Space, Value};

/// How far one search goes back. A barrier is put where it gives up, so that the whole pass takes linear time.
const MAX_STEPS: usize = 8192;

/// Before the instruction of that number, or after the last.
type Point = (BlockId, usize);

struct Access<'a> {
    point: Point,
    instruction: &'a Instruction,
    pointer: Fact,
    address: Address,
    size: Option<i64>,
    reads: bool,
    writes: bool,
    is_atomic: bool,
    /// Compilers do not move it.
    is_pinned: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Event {
    Access(usize),
    Barrier,
    /// It brings the lanes together, but memory accesses may be moved across it.
    Exchange,
    /// These two are added here: a sub-group's barrier, and one for the compiler alone.
    NewBarrier,
    NewOrder,
}

#[derive(Clone, Copy, PartialEq)]
enum Need {
    /// The compiler must keep the two in order.
    Order,
    /// The lanes must be together.
    Convergence,
}

/// How a search has come back to where it is.
#[derive(Clone, Copy)]
struct Path {
    /// It has passed a place where lanes may arrive at different times.
    is_joined: bool,
    /// It has gone into an earlier round of a loop.
    is_carried: bool,
    /// The point on it where a barrier costs least.
    cheapest: Point,
}

enum Verdict {
    Pass,
    Stop,
    Found,
}

pub(super) fn run(kernel: &Kernel, b: &Builder, graph: &Graph, facts: &Facts) {
    let added = Search::new(&b.function(), graph, facts, kernel).run();
    for (block, events) in added.into_iter().enumerate().filter(|(_, events)| !events.is_empty()) {
        let (mut events, mut at) = (events.into_iter().peekable(), 0);
        let mut add_before = |at| {
            while let Some((_, event)) = events.next_if(|&(place, _)| place == at) {
                match event {
                    Event::NewBarrier => sub_group_barrier(b, kernel.target, kernel.sub_group_size),
                    _ => kernel.target.keep_order(b),
                }
            }
        };
        b.rewrite(block, |instruction| {
            add_before(at);
            b.push(instruction);
            at += 1;
        });
        add_before(at);
    }
}

struct Search<'a> {
    function: &'a Function,
    graph: &'a Graph,
    facts: &'a Facts,
    definitions: Definitions<'a>,
    locks: Locks,
    steering: HashSet<Register>,
    counters: HashSet<Object>,
    knows_sub_group: bool,
    width: u32,
    accesses: Vec<Access<'a>>,
    /// For each block, in order, each with the number of the instruction that it is or comes before.
    events: Vec<Vec<(usize, Event)>>,
    is_join: Vec<bool>,
}

impl<'a> Search<'a> {
    fn new(function: &'a Function, graph: &'a Graph, facts: &'a Facts, kernel: &Kernel) -> Self {
        let count = function.blocks.len();
        let is_join = (0..count).map(|block| facts.divergence.is_join(graph, block)).collect();
        let (definitions, events) = (Definitions::new(function), vec![Vec::new(); count]);
        let steering = definitions.steering(function, graph);
        let locks = Locks::new(function, graph, facts, &definitions, &steering);
        let counters = counters(function, graph, facts, &definitions);
        let (knows_sub_group, width, accesses) = (kernel.knows_sub_group, kernel.sub_group_size, Vec::new());
        Self {
            function,
            graph,
            facts,
            definitions,
            locks,
            steering,
            counters,
            knows_sub_group,
            width,
            accesses,
            events,
            is_join,
        }
    }

    fn instructions(&self) -> impl Iterator<Item = (Point, &'a Instruction)> + use<'a> {
        let blocks = &self.function.blocks;
        self.graph
            .order
            .iter()
            .flat_map(move |&id| blocks[id].instructions.iter().enumerate().map(move |(at, it)| ((id, at), it)))
    }

    /// Gives the events to add to each block.
    fn run(mut self) -> Vec<Vec<(usize, Event)>> {
        self.collect_events();
        for (point, instruction) in self.instructions() {
            if instruction.op == Op::Fence && self.knows_sub_group {
                self.converge(point);
            }
        }
        self.order_arms();
        (0..self.accesses.len()).for_each(|index| self.protect(index));
        let is_new = |(_, event): &(usize, Event)| matches!(event, Event::NewBarrier | Event::NewOrder);
        self.events.into_iter().map(|events| events.into_iter().filter(is_new).collect()).collect()
    }

    fn collect_events(&mut self) {
        let mut accesses: Vec<_> = self.instructions().flat_map(|(point, it)| self.accesses_of(point, it)).collect();
        let written: HashSet<_> =
            accesses.iter().filter(|it| it.writes).map(|it| (it.pointer.spaces, it.pointer.object)).collect();
        let vague =
            written.iter().filter(|(_, object)| *object == Object::Several).fold(0, |all, (spaces, _)| all | spaces);
        accesses.retain(|access @ Access { pointer, .. }| {
            pointer.spaces & vague != 0
                || self.is_wait(access)
                || pointer.object == Object::Several
                || written.contains(&(pointer.spaces, pointer.object))
        });
        for (index, access) in accesses.iter().enumerate() {
            self.events[access.point.0].push((access.point.1, Event::Access(index)));
        }
        for ((block, at), instruction) in self.instructions() {
            if let Op::Collective(_, kind) = instruction.op {
                self.events[block].push((at, if kind.is_barrier() { Event::Barrier } else { Event::Exchange }));
            }
        }
        self.events.iter_mut().for_each(|events| events.sort_by_key(|(at, _)| *at));
        self.accesses = accesses;
    }

    fn accesses_of(&self, point: Point, instruction: &'a Instruction) -> Vec<Access<'a>> {
        let x = &instruction.operands;
        let is_atomic = matches!(instruction.op, Op::Native(..));
        let access = |pointer: &Value, space, size: Option<i64>, [reads, writes, is_pinned]: [bool; 3]| {
            let mut fact = self.facts.of(pointer);
            fact.spaces &= if self.knows_sub_group && space != Space::Local { LOCAL | GLOBAL } else { LOCAL };
            (fact.spaces != 0).then(|| {
                let address = self.definitions.address(pointer);
                Access { point, instruction, pointer: fact, address, size, reads, writes, is_atomic, is_pinned }
            })
        };
        let all = match instruction.op {
            Op::Load(how) => {
                [access(&x[0], how.space, Some(instruction.ty.size() as i64), [true, false, how.volatile]), None]
            }
            Op::Store(how) => {
                [access(&x[0], how.space, Some(x[1].ty.size() as i64), [false, true, how.volatile]), None]
            }
            Op::CopyMemory { volatile, .. } => {
                [1, 0].map(|side| access(&x[side], Space::Generic, x[2].as_integer(), [side == 1, side == 0, volatile]))
            }
            Op::Native(_, Effect::Atomic(kind)) => {
                [access(&x[0], Space::Generic, None, [kind != AtomicKind::Store, kind != AtomicKind::Load, true]), None]
            }
            _ => [None, None],
        };
        all.into_iter().flatten().collect()
    }

    /// Whether it may be how one lane waits, on behalf of its sub-group, for another sub-group's work.
    fn is_wait(&self, access: &Access) -> bool {
        let polls = match access.instruction.op {
            Op::Native(_, Effect::Atomic(kind)) => matches!(kind, AtomicKind::Load | AtomicKind::Claim),
            _ => access.is_pinned,
        };
        polls && self.knows_sub_group && self.steering.contains(&access.instruction.result)
    }

    fn is_divergent(&self, block: BlockId) -> bool {
        self.facts.divergence.region(block).is_some()
    }

    fn add(&mut self, (block, at): Point, event: Event) {
        let index = self.events[block].partition_point(|&(place, _)| place < at);
        self.events[block].insert(index, (at, event));
    }

    /// Goes back from `start` along every path, until `judge` finds what it looks for. It is asked about each event, and
    /// with `None` about each join. The search that runs out of steps counts as having found something.
    ///
    /// From inside a lock, it finds only what lies before the lock was taken.
    fn search(&self, start: Point, mut judge: impl FnMut(Option<Event>, &Path) -> Verdict) -> Option<Path> {
        let is_held = |point| self.locks.may_be_held(point);
        let cost = |point: Point| (is_held(point), self.is_divergent(point.0), self.graph.depth(point.0));
        let (mut seen, mut steps) = (HashSet::new(), 0);
        let mut pending = vec![(start, Path { is_joined: false, is_carried: false, cheapest: start })];
        'paths: while let Some(((block, end), mut path)) = pending.pop() {
            let is_before = |&(at, event): &(usize, Event)| {
                at < end || at == end && matches!(event, Event::NewBarrier | Event::NewOrder)
            };
            let events = &self.events[block][..self.events[block].partition_point(is_before)];
            for event in events.iter().rev().map(|(_, event)| Some(*event)).chain(self.is_join[block].then_some(None)) {
                steps += 1;
                match judge(event, &path) {
                    Verdict::Stop => continue 'paths,
                    Verdict::Found if !is_held(path.cheapest) => return Some(path),
                    _ if steps < MAX_STEPS => {}
                    _ => return (!is_held(start)).then_some(Path { is_joined: true, cheapest: start, ..path }),
                }
            }
            steps += 1;
            path.is_joined |= self.is_join[block];
            for &from in &self.graph.predecessors[block] {
                let end = (from, self.function.blocks[from].instructions.len());
                let is_carried = path.is_carried || self.graph.leads_back(from, block);
                let cheapest = if cost(end) < cost(path.cheapest) { end } else { path.cheapest };
                if seen.insert((from, path.is_joined, is_carried, is_held(cheapest))) {
                    pending.push((end, Path { is_carried, cheapest, ..path }));
                }
            }
        }
        None
    }

    /// Makes sure that the lanes which come to `point` do so together.
    fn converge(&mut self, point: Point) {
        let judge = |event, _: &Path| match event {
            None => Verdict::Found,
            Some(Event::Access(_)) => Verdict::Pass,
            Some(_) => Verdict::Stop,
        };
        while let Some(path) = self.search(point, judge) {
            self.add(path.cheapest, Event::NewBarrier);
        }
    }

    /// Parts an access from each earlier one that it may meet.
    fn protect(&mut self, index: usize) {
        let later = &self.accesses[index];
        let (point, here) = (later.point, Path { is_joined: false, is_carried: false, cheapest: later.point });
        // One lane's copy may write what another's reads.
        let source = self.accesses[..index].last().filter(|source| source.point == point);
        let mut must_converge = source.is_some_and(|source| self.need(source, later, &here).is_some());
        loop {
            let found = self.search(point, |event, path| match event {
                Some(Event::Barrier | Event::NewBarrier) => Verdict::Stop,
                Some(Event::NewOrder) if !path.is_joined => Verdict::Stop,
                Some(Event::Access(earlier)) => match self.need(&self.accesses[earlier], &self.accesses[index], path) {
                    Some(Need::Convergence) if !path.is_joined => {
                        must_converge = true;
                        Verdict::Pass
                    }
                    Some(_) => Verdict::Found,
                    None => Verdict::Pass,
                },
                _ => Verdict::Pass,
            });
            match found {
                Some(Path { is_joined: false, cheapest, .. }) if self.is_divergent(cheapest.0) => {
                    self.converge(cheapest);
                    self.add(cheapest, Event::NewOrder);
                }
                Some(path) => self.add(path.cheapest, Event::NewBarrier),
                None if must_converge => return self.converge(point),
                None => return,
            }
        }
    }

    /// DPC++ turns a store by some lanes and then a load by all into a store in one arm of the branch and a load in the
    /// other. The store must come first.
    fn order_arms(&mut self) {
        let key =
            |it: &Access| Some((self.facts.divergence.region(it.point.0)?, it.pointer.object, it.address.constant));
        let mut stores = HashMap::<_, Vec<BlockId>>::new();
        for store in self.accesses.iter().filter(|it| it.writes && !it.is_atomic) {
            key(store).into_iter().for_each(|key| stores.entry((key, &store.address)).or_default().push(store.point.0));
        }
        let is_other_arm = |load: BlockId, store: BlockId| {
            let fork = self.graph.dominators.parent(load).filter(|_| self.graph.predecessors[load].len() == 1);
            fork.is_some_and(|fork| fork != store && self.graph.dominators.dominates(fork, store))
                && !self.graph.dominators.dominates(load, store)
                && self.function.blocks[load]
                    .exit
                    .targets()
                    .iter()
                    .all(|&next| !self.graph.dominators.dominates(next, store))
        };
        let is_behind = |load: &&Access| {
            let same = key(load).and_then(|key| stores.get(&(key, &load.address)));
            !load.writes
                && !self.locks.may_be_held(load.point)
                && same.is_some_and(|all| all.iter().take(16).any(|&store| is_other_arm(load.point.0, store)))
        };
        let points: Vec<_> = self.accesses.iter().filter(is_behind).map(|load| load.point).collect();
        points.into_iter().for_each(|point| self.add(point, Event::NewBarrier));
    }

    /// What must hold for one lane's `later` to come after another's `earlier`. `None` if they cannot meet.
    fn need(&self, earlier: &Access, later: &Access, path: &Path) -> Option<Need> {
        let (ours, theirs) = (earlier.pointer, later.pointer);
        if path.is_joined && self.is_wait(earlier) && !self.graph.dominators.dominates(earlier.point.0, later.point.0) {
            // The lanes that did not wait must not go ahead, whatever memory they use.
            return Some(Need::Convergence);
        }
        let may_share = ours.object == theirs.object || [ours.object, theirs.object].contains(&Object::Several);
        if !(earlier.writes || later.writes) || ours.spaces & theirs.spaces == 0 || !may_share {
            return None;
        }
        let distance = (earlier.address.terms == later.address.terms && ours.object == theirs.object)
            .then(|| later.address.constant.wrapping_sub(earlier.address.constant));
        if distance.is_some_and(|distance| !self.may_overlap(earlier, later, distance, path.is_carried)) {
            return None;
        }
        if earlier.is_atomic && later.is_atomic {
            let commute = [earlier, later].iter().all(|it| it.reads && it.writes);
            return (path.is_joined && !commute).then_some(Need::Convergence);
        }
        if !earlier.reads && !later.reads {
            // Only the last of two stores matters, which few kernels count on. They get a barrier where it is free.
            let is_free = !self.is_divergent(path.cheapest.0) && self.is_divergent(earlier.point.0);
            return (self.knows_sub_group && path.is_joined && is_free && !path.is_carried)
                .then_some(Need::Convergence);
        }
        if !earlier.reads
            && !later.is_pinned
            && !self.is_divergent(earlier.point.0)
            && (!ours.varies || distance == Some(0) && !path.is_carried)
        {
            // Each lane has written there itself. Only a volatile read is meant to find out which of them won.
            return None;
        }
        let waits_for_it = !path.is_carried
            && later.instruction.operands.iter().any(|x| self.definitions.depends(x, earlier.instruction.result));
        let is_same_place = distance == Some(0) && !(path.is_carried && self.slides(&later.address));
        let stays_in_order = is_same_place || waits_for_it || earlier.is_pinned && later.is_pinned;
        Some(if stays_in_order || earlier.is_atomic || later.is_atomic { Need::Convergence } else { Need::Order })
    }

    /// Whether a loop brings an address to where a nearby lane's has been, by a step that the compiler can see. It then
    /// unrolls the loop and does all of the loads first.
    fn slides(&self, address: &Address) -> bool {
        let (terms, steps) = self.definitions.unwind(address);
        // At `-O0` a loop's counter is in memory, and only the compiler finds its step.
        let is_hidden = |(register, _): &(Register, i64)| {
            let load = self.definitions.of(*register).filter(|it| matches!(it.op, Op::Load(_)));
            load.is_some_and(|it| self.counters.contains(&self.facts.of(&it.operands[0]).object))
        };
        let has_hidden_step = terms.iter().any(is_hidden);
        terms.iter().any(|&(register, factor)| {
            let (fact, pitch) = (self.facts.of_register(register), factor.unsigned_abs());
            let reach = pitch..pitch.saturating_mul(self.width.into());
            fact.varies
                && fact.counts_lanes
                && (has_hidden_step || steps.iter().any(|step| reach.contains(&step.unsigned_abs())))
        })
    }

    /// The two addresses differ by `distance`, and between lanes or rounds by a multiple of what their terms share.
    fn may_overlap(&self, earlier: &Access, later: &Access, distance: i64, is_carried: bool) -> bool {
        let (Some(first), Some(second)) = (earlier.size, later.size) else { return true };
        let changing = earlier.address.terms.iter().filter(|(it, _)| is_carried || self.facts.of_register(**it).varies);
        let stride = changing.fold(0, |stride, (_, factor)| greatest_common_divisor(stride, factor.unsigned_abs()));
        let (distance, first, second, stride) =
            (i128::from(distance), i128::from(first), i128::from(second), i128::from(stride));
        let nearest = distance.checked_rem_euclid(stride).map_or([distance; 2], |above| [above, above - stride]);
        nearest.iter().any(|&start| start < first && start + second > 0)
    }
}

/// The private variables that a loop adds a constant to.
fn counters(function: &Function, graph: &Graph, facts: &Facts, definitions: &Definitions) -> HashSet<Object> {
    let counts = |store: &&Instruction| {
        let (Op::Store(_), [pointer, x]) = (&store.op, &store.operands[..]) else { return false };
        let is_reloaded = |&term: &Register| {
            definitions.of(term).is_some_and(|it| matches!(it.op, Op::Load(_)) && it.operands[0] == *pointer)
        };
        facts.of(pointer).spaces == PRIVATE && {
            let sum = definitions.address(x);
            sum.constant != 0 && sum.terms.len() == 1 && sum.terms.keys().all(is_reloaded)
        }
    };
    let in_loops = graph.order.iter().filter(|&&block| graph.depth(block) > 0);
    let stores = in_loops.flat_map(|&block| &function.blocks[block].instructions).filter(counts);
    stores.map(|store| facts.of(&store.operands[0]).object).collect()
}

fn greatest_common_divisor(x: u64, y: u64) -> u64 {
    if y == 0 { x } else { greatest_common_divisor(y, x % y) }
}
