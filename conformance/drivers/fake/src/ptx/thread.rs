//! Runs one GPU thread until it ends or has to wait for others.

use std::sync::atomic::{Ordering, fence};

use super::arithmetic::{combine, compare, compute};
use super::decode::{Mode, Op, Opcode};
use super::grid::{FUNCTION_BASE, Grid};
use super::parser::{ASSERT, PRINTF};
use super::print;
use super::program::{Class, Function, Instruction, Operand, Slot, Space, Special, Type};
use crate::clock;
use crate::error::{Code, Error, Result};
use crate::memory::KernelView;

/// Local addresses below this are the kernel's parameters.
const STACK_BASE: u64 = 1 << 16;
const STACK_LIMIT: u64 = 512 << 10;
/// Where the shared and local spaces appear among generic addresses.
const SHARED_WINDOW: u64 = 0x7e << 56;
const LOCAL_WINDOW: u64 = 0x7f << 56;
const WINDOW_MASK: u64 = 0xff << 56;
/// Branches taken before other threads get a turn, since this one may be spinning on their work.
const BRANCHES_PER_TURN: u32 = 4096;

#[derive(Clone, Copy)]
pub enum State<'a> {
    Ready,
    AtBarrier(&'a Instruction),
    AtWarpOperation(&'a Instruction),
    Done,
}

#[derive(Clone, Copy)]
struct Frame<'a> {
    function: &'a Function,
    next: usize,
    registers: usize,
    stack: u64,
}

/// What a thread reaches beyond its own state.
pub struct World<'a, 'w> {
    pub grid: &'a Grid<'a>,
    pub block: [u32; 3],
    pub shared: &'w mut [u8],
    pub global: &'w mut KernelView<'a>,
}

pub struct Thread<'a> {
    pub state: State<'a>,
    pub id: [u32; 3],
    rank: u32,
    frame: Frame<'a>,
    callers: Vec<Frame<'a>>,
    registers: Vec<u64>,
    stack: Vec<u8>,
    carry: bool,
}

impl<'a> Thread<'a> {
    pub fn new(entry: &'a Function, rank: u32, [x, y, _]: [u32; 3]) -> Self {
        Self {
            state: State::Ready,
            id: [rank % x, rank / x % y, rank / x / y],
            rank,
            frame: Frame { function: entry, next: 0, registers: 0, stack: 0 },
            callers: Vec::new(),
            registers: vec![0; entry.registers as usize],
            stack: vec![0; entry.frame_bytes.min(STACK_LIMIT) as usize],
            carry: false,
        }
    }

    /// Readies a finished thread for the next block.
    pub fn restart(&mut self) {
        self.frame = Frame { next: 0, ..*self.callers.first().unwrap_or(&self.frame) };
        self.callers.clear();
        self.state = State::Ready;
    }

    #[inline]
    pub fn read(&self, world: &World, operand: Operand) -> u64 {
        match operand {
            Operand::Register(index) => self.registers[self.frame.registers + index as usize],
            Operand::Constant(value) => value,
            Operand::Negated(index) => !self.registers[self.frame.registers + index as usize] & 1,
            Operand::Frame(offset) => STACK_BASE + self.frame.stack + offset,
            Operand::Symbol(symbol) => world.grid.kernel.addresses[symbol],
            Operand::Special(special) => self.special(world, special),
            Operand::Sink => 0,
        }
    }

    fn special(&self, world: &World, special: Special) -> u64 {
        u64::from(match special {
            Special::Thread(axis) => self.id[axis as usize],
            Special::BlockSize(axis) => world.grid.threads[axis as usize],
            Special::Block(axis) => world.block[axis as usize],
            Special::GridSize(axis) => world.grid.blocks[axis as usize],
            Special::Lane => self.rank % 32,
            Special::Warp => self.rank / 32,
            Special::LanesBelow => (1 << (self.rank % 32)) - 1,
            Special::DynamicShared => world.grid.dynamic_shared,
            Special::Workspace(shift) => (world.grid.workspace >> shift) as u32,
            Special::Clock => return clock::now(),
        })
    }

    #[inline]
    pub fn write(&mut self, operand: Operand, value: u64) {
        if let Operand::Register(index) = operand {
            self.registers[self.frame.registers + index as usize] = value;
        }
    }

    /// Says whether it has paused at a store. Lanes pause before and after each one, so those that are together stay in
    /// step as far as memory can tell. Those that have branched apart fall out of step, until they wait for each other.
    pub fn run(&mut self, world: &mut World<'a, '_>) -> Result<bool> {
        let (mut branches, mut has_begun) = (0, false);
        while matches!(self.state, State::Ready) && branches < BRANCHES_PER_TURN {
            let Some(instruction) = self.frame.function.code.get(self.frame.next) else {
                self.leave(world)?;
                continue;
            };
            let opcode = &instruction.opcode;
            let is_store = matches!(opcode.op, Op::Store | Op::Atomic | Op::Reduce) && opcode.space != Space::Local;
            if std::mem::replace(&mut has_begun, true) && is_store {
                return Ok(true);
            }
            self.frame.next += 1;
            if instruction.guard.is_none_or(|guard| self.read(world, guard) & 1 == 1) {
                branches += u32::from(instruction.opcode.op == Op::Branch);
                self.execute(world, instruction).map_err(|error| {
                    let (Instruction { name, line, .. }, block, thread) = (instruction, world.block, self.id);
                    error.within(format_args!("`{name}` on line {line}, block {block:?}, thread {thread:?}"))
                })?;
            }
            if is_store {
                return Ok(true);
            }
        }
        Ok(false)
    }

    #[inline]
    fn execute(&mut self, world: &mut World<'a, '_>, instruction: &'a Instruction) -> Result<()> {
        let Instruction { opcode, operands, leading, displacement, .. } = instruction;
        let (results, sources) = operands.split_at(*leading);
        let input = |index: usize| sources.get(index).map_or(0, |operand| self.read(world, *operand));
        let (ty, space) = (opcode.ty, opcode.space);
        let value = match opcode.op {
            Op::Mov if results.len() > 1 || sources.len() > 1 => {
                self.repack(world, ty, results, sources);
                return Ok(());
            }
            Op::Mov => input(0).wrapping_add(*displacement),
            Op::Compare => {
                let (a, b, other) = (input(0), input(1), input(2));
                let holds = compare(opcode, a, b);
                let second = if opcode.packed { compare(opcode, a >> 16, b >> 16) } else { !holds };
                for (result, outcome) in results.iter().zip([holds, second]) {
                    self.write(*result, combine(opcode, outcome, other).into());
                }
                return Ok(());
            }
            Op::ToGeneric if opcode.mode == Mode::To => input(0).wrapping_sub(window(space)),
            Op::ToGeneric => input(0).wrapping_add(*displacement).wrapping_add(window(space)),
            Op::IsSpace => u64::from(locate(Space::Generic, input(0)).0 == space),
            Op::Load => {
                let address = aligned(input(0).wrapping_add(*displacement), ty.bytes() * results.len() as u64)?;
                for (lane, result) in (0..).zip(results) {
                    let value = self.load(world, space, address + lane * ty.bytes(), ty.bytes())?;
                    self.write(*result, ty.extend(value));
                }
                return Ok(());
            }
            Op::Store => {
                let address = self.read(world, results[0]).wrapping_add(*displacement);
                let address = aligned(address, ty.bytes() * sources.len() as u64)?;
                return (0..).zip(sources).try_for_each(|(lane, source)| {
                    let value = self.read(world, *source);
                    self.store(world, space, address + lane * ty.bytes(), ty.bytes(), value)
                });
            }
            Op::Texture => return super::texture::execute(self, world, instruction),
            Op::Atomic => self.atomic(world, instruction, sources)?,
            Op::Reduce => return self.atomic(world, instruction, operands).map(drop),
            Op::Branch
            | Op::Call
            | Op::Return
            | Op::Exit
            | Op::Trap
            | Op::Fence
            | Op::Sleep
            | Op::Barrier
            | Op::WarpBarrier
            | Op::Shuffle
            | Op::Vote
            | Op::WarpReduce
            | Op::ActiveMask
            | Op::MatrixMultiply
            | Op::Unsupported => return self.control(world, instruction),
            op => {
                let inputs = [input(0), input(1), input(2), input(3)];
                compute(opcode, op, inputs, &mut self.carry).ok_or_else(unsupported)?
            }
        };
        self.write(operands[0], value);
        Ok(())
    }

    fn control(&mut self, world: &mut World<'a, '_>, instruction: &'a Instruction) -> Result<()> {
        let Instruction { opcode, operands, .. } = instruction;
        match opcode.op {
            Op::Branch if opcode.mode == Mode::Index => {
                self.frame.next =
                    self.read(world, operands[1]) as usize + 1 + self.read(world, operands[0]) as u32 as usize;
            }
            Op::Branch => self.frame.next = self.read(world, operands[0]) as usize,
            Op::Call => self.call(world, instruction)?,
            Op::Return => self.leave(world)?,
            Op::Exit => self.state = State::Done,
            Op::Trap => return Err(Code::LAUNCH_FAILED.because("the kernel trapped")),
            Op::Fence => fence(Ordering::SeqCst),
            Op::Sleep => std::thread::yield_now(),
            // A thread count would make it a barrier for part of the block.
            Op::Barrier if operands.len() == 1 || (opcode.ty.bits > 0 && operands.len() == 3) => {
                self.state = State::AtBarrier(instruction);
            }
            Op::Barrier | Op::Unsupported => return Err(unsupported()),
            _ => self.state = State::AtWarpOperation(instruction),
        }
        Ok(())
    }

    /// Splits one value over several registers, or joins several into one.
    fn repack(&mut self, world: &World, ty: Type, results: &[Operand], sources: &[Operand]) {
        let part = Type { class: Class::Unsigned, bits: ty.bits / sources.len() as u32 };
        let parts =
            (0..).zip(sources).map(|(lane, source)| part.extend(self.read(world, *source)) << (lane * part.bits));
        let whole: u64 = parts.sum();
        for (lane, result) in (0..).zip(results) {
            self.write(*result, whole >> (lane * ty.bits / results.len() as u32));
        }
    }

    fn atomic(&mut self, world: &mut World, instruction: &Instruction, operands: &[Operand]) -> Result<u64> {
        let (opcode, size) =
            (&instruction.opcode, instruction.opcode.ty.bytes() << u8::from(instruction.opcode.packed));
        let [address, b, c] =
            [0, 1, 2].map(|index| operands.get(index).map_or(0, |operand| self.read(world, *operand)));
        let (space, address) = locate(opcode.space, aligned(address.wrapping_add(instruction.displacement), size)?);
        // In global memory, the hardware's addition of floats takes denormals for zero.
        let opcode = &Opcode { flush: space == Space::Global && opcode.ty.bits == 32, ..*opcode };
        loop {
            let old = self.load(world, space, address, size)?;
            let new = compute(opcode, opcode.combine, [old, b, c, 0], &mut false).ok_or_else(unsupported)?;
            if space != Space::Global {
                return self.store(world, space, address, size, new).map(|()| old);
            }
            if world.global.replace(address, size, old, new)? {
                return Ok(old);
            }
        }
    }

    #[inline]
    pub fn load(&self, world: &mut World, space: Space, address: u64, size: u64) -> Result<u64> {
        let (bytes, start) = match locate(space, address) {
            (Space::Shared, address) => (&*world.shared, address),
            (Space::Local, address @ ..STACK_BASE) => (world.grid.parameters, address),
            (Space::Local, address) => (&*self.stack, address - STACK_BASE),
            _ => return world.global.load(address, size),
        };
        let bytes = bytes.get(start as usize..).and_then(|tail| tail.get(..size as usize));
        Ok(bytes.ok_or_else(|| outside(address))?.iter().rfold(0, |value, byte| value << 8 | u64::from(*byte)))
    }

    #[inline]
    fn store(&mut self, world: &mut World, space: Space, address: u64, size: u64, value: u64) -> Result<()> {
        let (bytes, start) = match locate(space, address) {
            (Space::Shared, address) => (&mut *world.shared, address),
            (Space::Local, address) => (&mut *self.stack, address.wrapping_sub(STACK_BASE)),
            _ => return world.global.store(address, size, value),
        };
        let bytes = bytes.get_mut(start as usize..).and_then(|tail| tail.get_mut(..size as usize));
        bytes.ok_or_else(|| outside(address))?.copy_from_slice(&value.to_le_bytes()[..size as usize]);
        Ok(())
    }

    /// The bytes of an argument or a result, from a register or from the frame.
    fn fetch(&self, world: &mut World, Slot { place, size }: Slot) -> Result<Vec<u8>> {
        let value = self.read(world, place);
        match place {
            Operand::Frame(_) => (0..size).map(|at| Ok(self.load(world, Space::Local, value + at, 1)? as u8)).collect(),
            _ => Ok(value.to_le_bytes().into()),
        }
    }

    fn deliver(&mut self, world: &mut World, Slot { place, size }: Slot, bytes: &[u8]) -> Result<()> {
        if !matches!(place, Operand::Frame(_)) {
            self.write(place, bytes.iter().rfold(0, |value, byte| value << 8 | u64::from(*byte)));
            return Ok(());
        }
        let address = self.read(world, place);
        (0..size).zip(bytes).try_for_each(|(at, byte)| self.store(world, Space::Local, address + at, 1, (*byte).into()))
    }

    fn call(&mut self, world: &mut World<'a, '_>, instruction: &Instruction) -> Result<()> {
        let (program, operands) = (&*world.grid.kernel.program, &instruction.operands[instruction.leading..]);
        let symbol = self.read(world, operands[0]).wrapping_sub(FUNCTION_BASE) as usize;
        let Some(function) = program.function(symbol) else {
            return match program.symbols.get(symbol).map(|symbol| symbol.name.as_str()) {
                Some(PRINTF) => print::printf(self, world, &operands[1..]),
                Some(ASSERT) => print::fail_assertion(self, world, &operands[1..]),
                Some(name) => Err(unsupported().within(name)),
                None => Err(Code::INVALID_PC.because("no function has that address")),
            };
        };
        let given = function.parameters.iter().zip(&operands[1..]);
        let arguments: Vec<_> = given.map(|(slot, &place)| self.fetch(world, Slot { place, ..*slot })).collect();
        let caller = self.frame;
        let registers = caller.registers + caller.function.registers as usize;
        let stack = (caller.stack + caller.function.frame_bytes + 1).next_multiple_of(64);
        if stack + function.frame_bytes > STACK_LIMIT {
            return Err(Code::HARDWARE_STACK_ERROR.because("the stack overflowed"));
        }
        self.registers.resize(registers + function.registers as usize, 0);
        self.stack.resize((stack + function.frame_bytes) as usize, 0);
        self.callers.push(caller);
        self.frame = Frame { function, next: 0, registers, stack };
        function.parameters.iter().zip(arguments).try_for_each(|(slot, bytes)| self.deliver(world, *slot, &bytes?))
    }

    fn leave(&mut self, world: &mut World) -> Result<()> {
        let Some(caller) = self.callers.pop() else {
            self.state = State::Done;
            return Ok(());
        };
        let results = &self.frame.function.results;
        let values: Vec<_> = results.iter().map(|slot| self.fetch(world, *slot)).collect();
        self.frame = caller;
        let call = &caller.function.code[caller.next - 1];
        let mut returned = call.operands[..call.leading].iter().zip(results).zip(values);
        returned.try_for_each(|((&place, slot), bytes)| self.deliver(world, Slot { place, ..*slot }, &bytes?))
    }
}

fn window(space: Space) -> u64 {
    match space {
        Space::Shared => SHARED_WINDOW,
        Space::Local => LOCAL_WINDOW,
        Space::Generic | Space::Global => 0,
    }
}

#[inline]
fn locate(space: Space, address: u64) -> (Space, u64) {
    match (space, address & WINDOW_MASK) {
        (Space::Generic, SHARED_WINDOW) => (Space::Shared, address - SHARED_WINDOW),
        (Space::Generic, LOCAL_WINDOW) => (Space::Local, address - LOCAL_WINDOW),
        (Space::Generic, _) => (Space::Global, address),
        // Shared addresses may be held in 32-bit registers, whose upper half here is not kept clean.
        (Space::Shared, _) => (space, address & u64::from(u32::MAX)),
        _ => (space, address),
    }
}

#[inline]
fn aligned(address: u64, size: u64) -> Result<u64> {
    if address & size.wrapping_sub(1) == 0 {
        return Ok(address);
    }
    Err(Code::MISALIGNED_ADDRESS.because(format!("{address:#x} is not aligned to {size} bytes")))
}

#[cold]
fn outside(address: u64) -> Error {
    Code::ILLEGAL_ADDRESS.because(format!("{address:#x} is outside the kernel's parameters, stack and shared memory"))
}

#[cold]
pub fn unsupported() -> Error {
    Code::ILLEGAL_INSTRUCTION.because("the fake GPU's interpreter does not support this")
}
