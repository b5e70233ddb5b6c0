//! A kernel launch: checked at the call, run later.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use parking_lot::ReentrantMutexGuard;

use crate::config::{MULTIPROCESSORS, SETTINGS, THREADS_PER_BLOCK};
use crate::error::{Code, Result};
use crate::memory::{self, KernelView};
use crate::module::Function;
use crate::ptx::{Grid, Kernel};
use crate::region::Kind;
use crate::stream::Stream;
use crate::{clock, context::Context};

pub static KERNELS_RUN: AtomicU64 = AtomicU64::new(0);

pub struct Launch {
    pub function: Arc<Function>,
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    pub dynamic_shared: u32,
    pub parameters: Vec<u8>,
    pub cooperative: bool,
}

impl Launch {
    pub fn checked(self) -> Result<Arc<Self>> {
        let (function, invalid) = (&self.function, Code::INVALID_VALUE);
        let model = &function.context.device.model;
        let fits =
            |sizes: [u32; 3], most: [u32; 3]| sizes.iter().zip(most).all(|(size, most)| (1..=most).contains(size));
        invalid.unless(fits(self.blocks, model.max_grid()), "a grid dimension is zero or over its limit")?;
        invalid.unless(fits(self.threads, model.max_block()), "a block dimension is zero or over its limit")?;
        let threads = self.threads.iter().product();
        invalid.unless(threads <= THREADS_PER_BLOCK, "the block has more threads than the device allows")?;
        invalid.unless(threads <= function.max_threads(), "the block has more threads than the kernel allows")?;
        invalid
            .unless(function.required_block().is_none_or(|it| it == self.threads), "the kernel needs another block")?;
        let most_shared = function.max_dynamic_shared.load(SeqCst);
        invalid.unless(self.dynamic_shared <= most_shared, "dynamic shared memory is over the function's limit")?;
        if self.cooperative {
            let room = function.resident_blocks(threads, self.dynamic_shared.into()) * MULTIPROCESSORS;
            let blocks: u64 = self.blocks.map(u64::from).iter().product();
            Code::COOPERATIVE_LAUNCH_TOO_LARGE.unless(blocks <= room.into(), "the blocks cannot all be resident")?;
        }
        Ok(Arc::new(self))
    }

    pub fn submit(self: Arc<Self>, stream: &Arc<Stream>) -> Result {
        let is_at_home = |context: &Context| self.function.context.is(context);
        Code::INVALID_HANDLE.unless(is_at_home(&stream.context), "the stream is of another context than the kernel")?;
        Code::INVALID_HANDLE.unless(is_at_home(&*Context::current()?), "the kernel's context is not current")?;
        if let Some(captured) = stream.capture.lock().as_mut() {
            captured.push(self);
            return Ok(());
        }
        clock::spend(SETTINGS.launch_cost);
        stream.submit(move || self.run()).map(drop)
    }

    /// Waits for its turn on them, and keeps other kernels out if it fills them.
    pub fn take_multiprocessors(&self) -> Option<ReentrantMutexGuard<'_, ()>> {
        let &Self { ref function, blocks, threads, dynamic_shared, .. } = self;
        let fills_the_device = blocks.map(u64::from).iter().product::<u64>()
            >= (function.resident_blocks(threads.iter().product(), dynamic_shared.into()) * MULTIPROCESSORS).into();
        SETTINGS.stalls.then(|| function.context.multiprocessors.lock()).filter(|_| fills_the_device)
    }

    pub fn run(&self) -> Result {
        let (function, _held) = (&self.function, self.take_multiprocessors());
        let outcome = match &function.kernel {
            _ if function.is_unloaded.load(SeqCst) => Err(Code::INVALID_PC.because("its module has been unloaded")),
            Some(kernel) => self.run_grid(kernel),
            None => {
                Err(Code::ILLEGAL_INSTRUCTION.because("the fake GPU runs PTX, and this image has only machine code"))
            }
        };
        KERNELS_RUN.fetch_add(1, SeqCst);
        outcome.map_err(|error| error.within(format_args!("kernel {}", function.name)))
    }

    fn run_grid(&self, kernel: &Kernel) -> Result {
        let &Self { ref function, blocks, threads, dynamic_shared, ref parameters, cooperative } = self;
        let mut global = KernelView::new(&function.context);
        let region = cooperative.then(|| memory::allocate(function.context.device, Kind::Variable, 8)).transpose()?;
        let workspace = region.as_ref().map_or(Ok(0), |it| global.store(it.address, 8, 0).map(|()| it.address));
        let grid = |workspace| Grid { kernel, blocks, threads, dynamic_shared, parameters, cooperative, workspace };
        let outcome = workspace.and_then(|workspace| grid(workspace).run(global));
        region.iter().for_each(|region| memory::forget(region));
        outcome
    }
}
