//! Copies, fills and memory hints: the quickest right way to do each.

use urox_core::abi::*;
use urox_core::backend::{ForeignMemory, Memory, MemoryKind, Pitches};
use urox_core::{Error, Pointer, Result};

use super::queue::{Enqueued, Order, Queue};
use crate::code::builtin::{BuiltinKernels, MAX_PATTERN};
use crate::driver::{Copy2d, Status};
use crate::staging::bounce::{self, BounceBuffer};
use crate::staging::ring::{Direction, HostRows};
use crate::submit::{Deferral, Op, Then, Transfer};
use crate::{Driver, Gpu};

/// Up to this size a copy or fill between batched launches may run as a kernel, so that the batch stays whole.
const BATCHED_BYTES: usize = 256 << 10;
/// A kernel reads host memory more slowly than the copy engines do.
const BATCHED_HOST_BYTES: usize = 4 << 10;

/// The drivers' number for the host, where advice names a device.
const HOST: i32 = -1;

impl Then {
    fn after_writing(kind: Option<MemoryKind>) -> Self {
        if kind.is_none() { Self::Finish } else { Self::Return }
    }
}

/// Whether a kernel can stand in for a transfer between memory of these kinds. A fill has `Device` for its source.
///
/// The host may be watching host memory, and must not see a kernel's writes there late or out of order.
pub fn suits_a_kernel(to: Option<MemoryKind>, from: Option<MemoryKind>, size: usize) -> bool {
    let most = if from == Some(MemoryKind::Host) { BATCHED_HOST_BYTES } else { BATCHED_BYTES };
    matches!(to, Some(MemoryKind::Device | MemoryKind::Shared)) && from.is_some() && size <= most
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
    /// The kernels through which a transfer may join a batch.
    fn stand_ins(&self, to: Memory, from: Option<MemoryKind>, size: usize) -> Option<BuiltinKernels> {
        let may_join = suits_a_kernel(to.kind, from, size) && self.sole_gpu && self.scheduler.has_worker();
        may_join.then(|| self.state.builtins.loaded())?
    }

    /// Like the drivers, this is done with ordinary memory by the time it returns.
    pub(crate) fn copy(&self, order: Order<D>, to: Memory, from: Memory, size: usize) -> Enqueued<D> {
        let gpu = self.gpu();
        let copy = Transfer::Copy { to: to.pointer, from: from.pointer, size };
        if to.kind == Some(MemoryKind::Device) && from.kind.is_none() && size <= D::SMALL_WRITE {
            // Where no kernel can be writing ordinary memory, it is safe to read now and keep with the command.
            if size <= MAX_PATTERN
                && !gpu.reads_pageable
                && let kernels @ Some(_) = self.stand_ins(to, to.kind, size)
                && gpu.kind_of(from)?.is_none()
            {
                #[allow(unsafe_code)]
                // SAFETY: `from` is the ordinary memory that the command names.
                let bytes = unsafe { urox_core::host::bytes(&from.pointer, size) }?;
                let write = |arguments: &mut _| Op::Transfer(Transfer::write(to.pointer, bytes, arguments), kernels);
                return self.scheduler.submit(self.request(order, self.profiled)?, Deferral::Allowed, write);
            }
            return self.push(order, Op::Transfer(copy, None), Deferral::NotThisTime);
        }
        let kinds = (self.gpu().kind_of(to)?, self.gpu().kind_of(from)?);
        let is_small_read = (kinds.0, from.kind) == (None, Some(MemoryKind::Device)) && size <= bounce::BYTES;
        if is_small_read && let Some(buffer) = self.state.bounce_buffers.take() {
            return self.read_through(buffer, order, to.pointer, from.pointer, size);
        }
        if let (Some(_), Some(_)) = kinds {
            return self.push(order, Op::Transfer(copy, self.stand_ins(to, from.kind, size)), Deferral::Allowed);
        }
        let (to, from) = (to.pointer, from.pointer);
        let direction = Direction::between(kinds);
        self.on_stream(order, |api, stream| {
            match direction.and_then(|direction| self.state.staging.copy(gpu, direction, to, from, size, stream)) {
                Some(staged) => staged.map(|()| Then::Finish),
                None => D::copy(api, to, from, size, stream).map(|()| Then::after_writing(kinds.0)),
            }
        })
        .inspect(|_| _ = is_small_read.then(|| self.state.bounce_buffers.note_missed(gpu)))
    }

    fn read_through(
        &self,
        buffer: BounceBuffer,
        order: Order<D>,
        to: Pointer,
        from: Pointer,
        size: usize,
    ) -> Enqueued<D> {
        let read = Op::Transfer(Transfer::Copy { to: buffer.memory, from, size }, None);
        let event = self.push((order.0, true), read, Deferral::NotThisTime)?;
        event.iter().try_for_each(|event| event.synchronize())?;
        #[allow(unsafe_code)]
        // SAFETY: `to` is the ordinary memory that the command names.
        unsafe {
            buffer.deliver(to, size)
        };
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
        if let Some(word) = as_word(to, pattern, size) {
            let kernels = self.stand_ins(memory, Some(MemoryKind::Device), size);
            return self.push(order, Op::Transfer(Transfer::Set { to, word, size }, kernels), Deferral::Allowed);
        }
        let suits = pattern.len() <= MAX_PATTERN && gpu.kernels_reach(memory, self.sole_gpu);
        let kernels = suits.then(|| self.state.builtins.get(gpu)).flatten();
        let kernels = kernels.ok_or_else(|| Error::unsupported("this pattern is filled by copies"))?;
        self.launch(order, Deferral::Allowed, |it| kernels.fill(to, pattern, size, it))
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
