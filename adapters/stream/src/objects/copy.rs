//! Copies, fills and memory hints: the quickest right way to do each.

use urox_core::abi::*;
use urox_core::backend::{ForeignMemory, Memory, MemoryKind, Pitches};
use urox_core::{Error, Pointer, Result};

use super::queue::{Enqueued, Order, Queue};
use crate::code::builtin::MAX_PATTERN;
use crate::driver::{Copy2d, Status};
use crate::staging::bounce::{self, BounceBuffer};
use crate::staging::ring::{Direction, HostRows};
use crate::submit::{Deferral, Op, Then};
use crate::{Driver, Gpu};

/// Up to this size a copy or fill between batched launches runs as a kernel, so that the batch stays whole.
pub const BATCHED_BYTES: usize = 256 << 10;

/// The drivers' number for the host, where advice names a device.
const HOST: i32 = -1;

impl Then {
    fn after_writing(kind: Option<MemoryKind>) -> Self {
        if kind.is_none() { Self::Finish } else { Self::Return }
    }
}

/// A pattern that repeats itself is cut to what the drivers may be able to fill with.
pub fn shortest_period(pattern: &[u8]) -> &[u8] {
    let repeats_every =
        |period: usize| pattern.len().is_multiple_of(period) && pattern[period..] == pattern[..pattern.len() - period];
    [1, 2, 4].into_iter().find(|&period| repeats_every(period)).map_or(pattern, |period| &pattern[..period])
}

/// The pattern as the drivers' own fills take it, if they do.
pub fn as_word(to: Pointer, pattern: &[u8], size: usize) -> Option<u32> {
    let fits = pattern.len() == 1 || (4 % pattern.len() == 0 && (to.address() | size).is_multiple_of(4));
    fits.then(|| u32::from_ne_bytes(std::array::from_fn(|index| pattern[index % pattern.len()])))
}

/// Makes the driver's refusal of a command's form the error on which core falls back to plainer commands.
pub fn invite_another_way(error: Error) -> Error {
    let is_refusal = [Status::INVALID_VALUE, Status::NOT_SUPPORTED].iter().any(|it| error.native() == Some(it.0));
    if is_refusal { Error::unsupported(error.to_string()) } else { error }
}

impl<D: Driver> Gpu<D> {
    /// `None` for ordinary host memory.
    pub(crate) fn kind_of(&self, memory: Memory) -> Result<Option<MemoryKind>> {
        match memory.kind {
            None => Ok(self.bind()?.driver.identify(memory.pointer).map(|found| found.kind)),
            known => Ok(known),
        }
    }

    /// Whether a kernel can fill it. The drivers also take another GPU's memory, and whatever was registered with them.
    pub(crate) fn kernels_reach(&self, memory: Memory, sole_gpu: bool) -> bool {
        let is_near = |found: ForeignMemory| found.kind == MemoryKind::Shared || found.device == Some(self.device as _);
        match memory.kind {
            Some(kind) if sole_gpu || kind != MemoryKind::Device => true,
            _ => self.api.driver.identify(memory.pointer).is_some_and(is_near),
        }
    }
}

impl<D: Driver> Queue<D> {
    fn joins_batch(&self, size: usize) -> bool {
        size <= BATCHED_BYTES && self.sole_gpu && self.scheduler.has_worker() && self.state.builtins.are_worth_loading()
    }

    /// Like the drivers, this is done with ordinary memory by the time it returns.
    pub(crate) fn copy(&self, order: Order<D>, to: Memory, from: Memory, size: usize) -> Enqueued<D> {
        let gpu = self.gpu();
        if to.kind.is_some()
            && self.joins_batch(size)
            && let Some(kernels) = self.state.builtins.get(gpu)
        {
            if from.kind.is_some() {
                return self.launch(order, Deferral::Allowed, |it| kernels.copy(to.pointer, from.pointer, size, it));
            }
            // Where no kernel can be writing ordinary memory, it is safe to read now and send as an argument.
            if size <= MAX_PATTERN && !gpu.reads_pageable && self.gpu().kind_of(from)?.is_none() {
                #[allow(unsafe_code)]
                // SAFETY: `from` is the ordinary memory that the command names.
                let bytes = unsafe { urox_core::host::bytes(&from.pointer, size) }?;
                return self.launch(order, Deferral::Allowed, |it| kernels.fill(to.pointer, bytes, size, it));
            }
        }
        if to.kind == Some(MemoryKind::Device) && from.kind.is_none() && size <= D::SMALL_WRITE {
            return self.push(order, Op::Copy { to: to.pointer, from: from.pointer, size }, Deferral::NotThisTime);
        }
        let kinds = (self.gpu().kind_of(to)?, self.gpu().kind_of(from)?);
        if (kinds.0, from.kind) == (None, Some(MemoryKind::Device))
            && size <= bounce::BYTES
            && let Some(buffer) = self.state.bounce_buffers.take(gpu)
        {
            return self.read_through(buffer, order, to.pointer, from.pointer, size);
        }
        let (to, from) = (to.pointer, from.pointer);
        if let (Some(_), Some(_)) = kinds {
            return self.push(order, Op::Copy { to, from, size }, Deferral::Allowed);
        }
        let direction = Direction::between(kinds);
        self.on_stream(order, |api, stream| {
            match direction.and_then(|direction| self.state.staging.copy(gpu, direction, to, from, size, stream)) {
                Some(staged) => staged.map(|()| Then::Finish),
                None => D::copy(api, to, from, size, stream).map(|()| Then::after_writing(kinds.0)),
            }
        })
    }

    fn read_through(
        &self,
        buffer: BounceBuffer,
        order: Order<D>,
        to: Pointer,
        from: Pointer,
        size: usize,
    ) -> Enqueued<D> {
        let (gpu, with_event) = (self.gpu(), (order.0, true));
        // A kernel follows other kernels sooner than the copy engine does, which is the quicker on an idle queue.
        let wants_kernel = self.sole_gpu && self.scheduler.may_be_busy() && self.state.builtins.are_worth_loading();
        let event = match wants_kernel.then(|| self.state.builtins.get(gpu)).flatten() {
            Some(kernels) => {
                self.launch(with_event, Deferral::Allowed, |it| kernels.copy(buffer.memory, from, size, it))?
            }
            None => self.push(with_event, Op::Copy { to: buffer.memory, from, size }, Deferral::Allowed)?,
        };
        event.iter().try_for_each(|event| event.synchronize())?;
        buffer.deliver(to, size);
        Ok(event.filter(|_| order.1))
    }

    pub(crate) fn copy_2d(
        &self,
        order: Order<D>,
        (to, to_pitch): (Memory, usize),
        (from, from_pitch): (Memory, usize),
        width: usize,
        height: usize,
    ) -> Enqueued<D> {
        if to_pitch.max(from_pitch) > i32::MAX as usize {
            return Err(Error::unsupported("the drivers take pitches below 2 GiB"));
        }
        let copy = Copy2d { to: to.pointer, to_pitch, from: from.pointer, from_pitch, width, height };
        let gpu = self.gpu();
        let kinds = (gpu.kind_of(to)?, gpu.kind_of(from)?);
        let ordinary = Direction::between(kinds).map(|direction| match direction {
            Direction::ToDevice => (direction, from.pointer, from_pitch),
            Direction::FromDevice => (direction, to.pointer, to_pitch),
        });
        self.on_stream(order, |api, stream| {
            let staged = ordinary.and_then(|(direction, start, row)| {
                let by_bus = |bytes: std::ops::Range<usize>, pinned| {
                    let (first, height) = (bytes.start / width, bytes.len() / width);
                    let mut part = Copy2d { height, ..copy };
                    match direction {
                        Direction::ToDevice => {
                            (part.from, part.from_pitch, part.to) = (pinned, width, copy.to.offset(first * to_pitch))
                        }
                        Direction::FromDevice => {
                            (part.to, part.to_pitch, part.from) = (pinned, width, copy.from.offset(first * from_pitch))
                        }
                    }
                    D::copy_2d(api, &part, stream)
                };
                let host = HostRows { start, pitches: Pitches { row, slice: row * height }, size: [width, height, 1] };
                self.state.staging.copy_rows(gpu, direction, host, stream, &by_bus)
            });
            match staged {
                Some(staged) => staged.map(|()| Then::Finish),
                None => {
                    // Within a device, CUDA may refuse pitches that it did not choose itself.
                    D::copy_2d(api, &copy, stream).map_err(invite_another_way)?;
                    Ok(Then::after_writing(kinds.0))
                }
            }
        })
    }

    pub(crate) fn fill(&self, order: Order<D>, to: Memory, pattern: &[u8], size: usize) -> Enqueued<D> {
        let gpu = self.gpu();
        if self.gpu().kind_of(to)?.is_none() {
            return Err(Error::unsupported("ordinary host memory is filled by copies"));
        }
        let (memory, to, pattern) = (to, to.pointer, shortest_period(pattern));
        let word = as_word(to, pattern, size);
        let wants_kernel = pattern.len() <= MAX_PATTERN
            && (word.is_none() || self.joins_batch(size))
            && gpu.kernels_reach(memory, self.sole_gpu);
        match (wants_kernel.then(|| self.state.builtins.get(gpu)).flatten(), word) {
            (Some(kernels), _) => self.launch(order, Deferral::Allowed, |it| kernels.fill(to, pattern, size, it)),
            (None, Some(word)) => self.push(order, Op::Set { to, word, size }, Deferral::Allowed),
            (None, None) => Err(Error::unsupported("this pattern is filled by copies")),
        }
    }

    fn migrates(&self, memory: Memory) -> Result<bool> {
        Ok(self.gpu().migrates_on_request && self.gpu().kind_of(memory)? == Some(MemoryKind::Shared))
    }

    pub(crate) fn prefetch(&self, order: Order<D>, memory: Memory, size: usize) -> Enqueued<D> {
        let gpu = self.gpu();
        if !self.migrates(memory)? || gpu.api.calls.MemPrefetchAsync.is_none() {
            return self.push(order, Op::Nothing, Deferral::Allowed);
        }
        self.on_stream(order, |api, stream| {
            api.prefetch(memory.pointer, size, gpu.device, stream).map(|()| Then::Return)
        })
    }

    pub(crate) fn advise(
        &self,
        order: Order<D>,
        memory: Memory,
        size: usize,
        advice: ur_usm_advice_flags_t,
    ) -> Enqueued<D> {
        let gpu = self.gpu();
        // The drivers' numbers: set and unset of read-mostly, of the preferred location, and of accessed-by.
        let meanings = [
            (UR_USM_ADVICE_FLAG_SET_READ_MOSTLY, 1, gpu.device),
            (UR_USM_ADVICE_FLAG_CLEAR_READ_MOSTLY | UR_USM_ADVICE_FLAG_DEFAULT, 2, gpu.device),
            (UR_USM_ADVICE_FLAG_SET_PREFERRED_LOCATION, 3, gpu.device),
            (UR_USM_ADVICE_FLAG_SET_PREFERRED_LOCATION_HOST, 3, HOST),
            (UR_USM_ADVICE_FLAG_CLEAR_PREFERRED_LOCATION | UR_USM_ADVICE_FLAG_DEFAULT, 4, gpu.device),
            (UR_USM_ADVICE_FLAG_CLEAR_PREFERRED_LOCATION_HOST, 4, HOST),
            (UR_USM_ADVICE_FLAG_SET_ACCESSED_BY_DEVICE, 5, gpu.device),
            (UR_USM_ADVICE_FLAG_SET_ACCESSED_BY_HOST, 5, HOST),
            (UR_USM_ADVICE_FLAG_CLEAR_ACCESSED_BY_DEVICE | UR_USM_ADVICE_FLAG_DEFAULT, 6, gpu.device),
            (UR_USM_ADVICE_FLAG_CLEAR_ACCESSED_BY_HOST, 6, HOST),
        ];
        let own = D::OWN_ADVICE.iter().map(|&(flags, number)| (flags, number, gpu.device));
        if self.migrates(memory)? && gpu.api.calls.MemAdvise.is_some() {
            for (_, number, device) in meanings.into_iter().chain(own).filter(|meaning| advice.has(meaning.0)) {
                gpu.bind()?.advise(memory.pointer, size, number, device)?;
            }
        }
        // The call has no wait list, so libsycl drops its dependencies; following everything keeps a chain whole.
        self.marker(order)
    }
}
