//! Schedules a launch's threads, and carries out what they do together: barriers and warp operations.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::arithmetic::compute;
use super::decode::{Mode, Op};
use super::matrix;
use super::program::{Definition, Function, Instruction, Operand, Program, Space};
use super::thread::{State, Thread, World, unsupported};
use crate::error::{Code, Result};
use crate::memory::KernelView;

/// A function's address is this plus its symbol's index.
pub const FUNCTION_BASE: u64 = 0x7d << 56;
/// What shared memory holds before it is written, and what a shuffle reads from a lane that takes no part.
const POISON: u8 = 0xcd;
/// How often a warp may pause at stores before the next has a turn, since it may be spinning on that one's work.
const PAUSES_PER_TURN: usize = 512;

/// An entry point, with an address for every symbol.
pub struct Kernel {
    pub program: Arc<Program>,
    pub addresses: Vec<u64>,
    pub static_shared: u32,
    symbol: usize,
}

impl Kernel {
    /// `addresses` has those of the module's global variables. Shared ones take room only if the kernel reaches them.
    pub fn new(program: &Arc<Program>, name: &str, addresses: &[u64]) -> Option<Self> {
        let symbol = *program.by_name.get(name)?;
        program.function(symbol).filter(|function| function.is_entry)?;
        let (mut reached, mut pending) = (BTreeSet::new(), vec![symbol]);
        while let Some(next) = pending.pop() {
            pending.extend(
                program
                    .function(next)
                    .into_iter()
                    .flat_map(Function::symbols_used)
                    .filter(|&used| reached.insert(used)),
            );
        }
        let shared = reached.iter().filter_map(|&symbol| match &program.symbols[symbol].definition {
            Definition::Variable(variable) if variable.space == Space::Shared => Some((symbol, variable)),
            _ => None,
        });
        let (dynamic, fixed): (Vec<_>, Vec<_>) = shared.partition(|(_, variable)| variable.size == 0);
        let (mut addresses, mut used) = (addresses.to_vec(), 0_u64);
        for (symbol, variable) in fixed {
            addresses[symbol] = used.next_multiple_of(variable.align);
            used = addresses[symbol] + variable.size;
        }
        // The driver's linker gives it no more, whatever it asks for.
        if !dynamic.is_empty() {
            used = used.next_multiple_of(16);
        }
        dynamic.iter().for_each(|(symbol, _)| addresses[*symbol] = used);
        Some(Self { program: program.clone(), addresses, static_shared: used.try_into().ok()?, symbol })
    }

    /// The address of each of `program`'s symbols, before variables are given theirs.
    pub fn function_addresses(program: &Program) -> Vec<u64> {
        (FUNCTION_BASE..).take(program.symbols.len()).collect()
    }

    pub fn entry(&self) -> &Function {
        self.program.function(self.symbol).expect("checked when the kernel was made")
    }

    /// The offset and size of each parameter.
    pub fn parameters(&self) -> Vec<(usize, usize)> {
        let offset = |place| if let Operand::Constant(offset) = place { offset as usize } else { 0 };
        self.entry().parameters.iter().map(|slot| (offset(slot.place), slot.size as usize)).collect()
    }
}

pub struct Grid<'a> {
    pub kernel: &'a Kernel,
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    pub dynamic_shared: u32,
    pub parameters: &'a [u8],
    /// Whether all blocks run at once. Otherwise each ends before the next begins.
    pub cooperative: bool,
    /// The address of eight zeroed bytes in a cooperative launch, and otherwise null.
    pub workspace: u64,
}

struct Block<'a> {
    id: [u32; 3],
    threads: Vec<Thread<'a>>,
    shared: Vec<u8>,
}

impl<'a> Grid<'a> {
    pub fn run(&'a self, mut global: KernelView<'a>) -> Result<()> {
        let [width, height, depth] = self.blocks;
        let mut waiting = (0..depth).flat_map(|z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z])));
        let resident = if self.cooperative { usize::MAX } else { 1 };
        let mut blocks: Vec<_> = waiting.by_ref().take(resident).map(|id| self.block(id)).collect();
        let mut turn = 0;
        while !blocks.is_empty() {
            global.context().check_health()?;
            turn = (turn + 1) % blocks.len();
            let Block { id, threads, shared } = &mut blocks[turn];
            if advance(threads, &mut World { grid: self, block: *id, shared, global: &mut global })? {
                continue;
            }
            match waiting.next() {
                Some(next) => {
                    *id = next;
                    threads.iter_mut().for_each(Thread::restart);
                }
                None => drop(blocks.swap_remove(turn)),
            }
        }
        Ok(())
    }

    fn block(&self, id: [u32; 3]) -> Block<'a> {
        let ranks = 0..self.threads.iter().product();
        let threads = ranks.map(|rank| Thread::new(self.kernel.entry(), rank, self.threads)).collect();
        Block { id, threads, shared: vec![POISON; (self.kernel.static_shared + self.dynamic_shared) as usize] }
    }
}

/// Gives each thread a turn, and says whether the block has more to do.
fn advance<'a>(threads: &mut [Thread<'a>], world: &mut World<'a, '_>) -> Result<bool> {
    for warp in threads.chunks_mut(32) {
        for _ in 0..PAUSES_PER_TURN {
            if !warp.iter_mut().try_fold(false, |paused, thread| thread.run(world).map(|it| it || paused))? {
                break;
            }
        }
    }
    if threads.iter().all(|thread| matches!(thread.state, State::Done)) {
        return Ok(false);
    }
    if threads.iter().any(|thread| matches!(thread.state, State::Ready)) {
        // It may be spinning on the host or on another stream, which need the core.
        std::thread::yield_now();
    }
    threads.chunks_mut(32).try_for_each(|warp| release_warp(warp, world))?;
    if threads.iter().all(|thread| matches!(thread.state, State::AtBarrier(_) | State::Done)) {
        release_barrier(threads, world);
    }
    if !threads.iter().any(|thread| matches!(thread.state, State::Ready)) {
        return Err(Code::LAUNCH_TIMEOUT.because("the block's threads wait for each other at different places"));
    }
    Ok(true)
}

fn release_barrier(threads: &mut [Thread], world: &World) {
    let vote = |thread: &Thread| match thread.state {
        State::AtBarrier(barrier) => Some(thread.read(world, *barrier.operands.get(2)?) & 1),
        _ => None,
    };
    let (voters, ayes) = threads.iter().filter_map(vote).fold((0, 0), |(voters, ayes), aye| (voters + 1, ayes + aye));
    for thread in threads {
        if let State::AtBarrier(barrier) = thread.state {
            match barrier.opcode.combine {
                Op::Popc => thread.write(barrier.operands[0], ayes),
                Op::And => thread.write(barrier.operands[0], u64::from(ayes == voters)),
                Op::Or => thread.write(barrier.operands[0], u64::from(ayes > 0)),
                _ => {}
            }
            thread.state = State::Ready;
        }
    }
}

fn lanes(warp: &[Thread], include: impl Fn(&Thread) -> bool) -> u32 {
    warp.iter().enumerate().map(|(lane, thread)| u32::from(include(thread)) << lane).sum()
}

fn release_warp(warp: &mut [Thread], world: &World) -> Result<()> {
    for lane in 0..warp.len() {
        let State::AtWarpOperation(operation) = warp[lane].state else { continue };
        let op = operation.opcode.op;
        let waits_at = |thread: &Thread, same: &dyn Fn(&Instruction) -> bool| match thread.state {
            State::AtWarpOperation(other) => same(other),
            _ => false,
        };
        let mask_at = |thread: &Thread, at: &Instruction| {
            let mask = at.operands.last().filter(|_| !matches!(op, Op::MatrixMultiply | Op::ActiveMask))?;
            Some(thread.read(world, *mask) as u32)
        };
        let mask = mask_at(&warp[lane], operation);
        let members = match mask {
            None if op == Op::MatrixMultiply => lanes(warp, |_| true),
            Some(mask) => {
                Code::ILLEGAL_INSTRUCTION.unless(mask >> lane & 1 == 1, "a lane is not in its own mask")?;
                mask & lanes(warp, |thread| !matches!(thread.state, State::Done))
            }
            None => lanes(warp, |thread| waits_at(thread, &|other| std::ptr::eq(other, operation))),
        };
        // A lane that names another mask is meeting other lanes, and has not arrived here.
        let has_arrived =
            |thread: &Thread| waits_at(thread, &|other| other.opcode.op == op && mask_at(thread, other) == mask);
        if members & !lanes(warp, has_arrived) == 0 {
            match op {
                Op::MatrixMultiply => matrix::multiply(warp, world, operation),
                _ => exchange(warp, world, members),
            }
            .map_err(|error| error.within(&operation.name))?;
        }
    }
    Ok(())
}

/// Completes the warp operation that every lane in `members` waits at.
fn exchange(warp: &mut [Thread], world: &World, members: u32) -> Result<()> {
    let mut waiting = Vec::new();
    let mut offered = [u64::from_ne_bytes([POISON; 8]); 32];
    for (lane, thread) in warp.iter().enumerate().filter(|(lane, _)| members >> lane & 1 == 1) {
        if let State::AtWarpOperation(operation) = thread.state {
            offered[lane] = operation.operands.get(operation.leading).map_or(0, |input| thread.read(world, *input));
            waiting.push((lane, operation));
        }
    }
    let ballot: u64 = waiting.iter().map(|(lane, _)| (offered[*lane] & 1) << lane).sum();
    for &(lane, Instruction { opcode, operands, leading, .. }) in &waiting {
        let (thread, (results, sources)) = (&mut warp[lane], operands.split_at(*leading));
        thread.state = State::Ready;
        let values = match (opcode.op, opcode.mode) {
            (Op::WarpBarrier, _) => continue,
            (Op::ActiveMask, _) => [members.into(), 0],
            (Op::Vote, Mode::Ballot) => [ballot, 0],
            (Op::Vote, Mode::All) => [u64::from(ballot == members.into()), 0],
            (Op::Vote, Mode::Any) => [u64::from(ballot != 0), 0],
            (Op::Shuffle, mode) => {
                let [step, control] = [1, 2].map(|index| thread.read(world, sources[index]) as i32);
                let source = shuffle_source(mode, lane as i32, step & 31, control);
                [offered[source.unwrap_or(lane)], source.is_some().into()]
            }
            _ => {
                let mut all = waiting.iter().map(|(lane, _)| offered[*lane]);
                let first = all.next().unwrap_or(0);
                let total = all.try_fold(first, |a, b| compute(opcode, opcode.combine, [a, b, 0, 0], &mut false));
                [total.ok_or_else(unsupported)?, 0]
            }
        };
        results.iter().zip(values).for_each(|(result, value)| thread.write(*result, value));
    }
    Ok(())
}

fn shuffle_source(mode: Mode, lane: i32, step: i32, control: i32) -> Option<usize> {
    let segment = control >> 8 & 31;
    let bound = lane & segment | control & 31 & !segment;
    let source = match mode {
        Mode::Up => lane - step,
        Mode::Down => lane + step,
        Mode::Butterfly => lane ^ step,
        _ => lane & segment | step & !segment,
    };
    (if mode == Mode::Up { source >= bound } else { source <= bound }).then_some(source as usize)
}
