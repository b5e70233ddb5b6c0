//! Copies to or from the memory of a device that the queue's own device cannot reach, such as an integrated GPU's
//! neighbour. Each device copies its own side, with host memory in between.

use std::sync::Arc;

use urox_core::abi::*;
use urox_core::backend::{Command, Context as _, Memory, MemoryKind, Queue as _};
use urox_core::{Pointer, Result, Waits};

use crate::LevelZero;
use crate::device::Device;
use crate::event::Event;
use crate::queue::Queue;
use crate::ze;

struct Staging(Arc<ze::Context>, Pointer);

impl Drop for Staging {
    fn drop(&mut self) {
        if let Err(error) = self.0.free(self.1) {
            tracing::warn!("{error}");
        }
    }
}

impl Queue {
    /// The device that holds `memory`, if this queue's cannot reach it.
    fn distant_owner(&self, memory: Memory) -> Option<&Device> {
        if self.unreachable.is_empty() {
            return None;
        }
        let owner = self.context.identify(memory.pointer)?.device?;
        self.unreachable.iter().find(|device| device.handle.native() == owner)
    }

    pub fn needs_relay(&self, to: Memory, from: Memory) -> bool {
        self.distant_owner(to).or(self.distant_owner(from)).is_some()
    }

    pub fn relay(
        &self,
        to: Memory,
        from: Memory,
        size: usize,
        waits: Waits<LevelZero>,
        want_event: bool,
    ) -> Result<Option<Event>> {
        let beside = |memory| {
            Self::new(&self.context, self.distant_owner(memory).unwrap_or(&self.device), ur_queue_flags_t::NONE)
        };
        let (reader, writer) = (beside(from)?, beside(to)?);
        let staging =
            Staging(self.context.driver_context.clone(), self.context.allocate(MemoryKind::Host, None, size)?);
        let between = Memory { pointer: staging.1, kind: Some(MemoryKind::Host) };
        let steps = || {
            let start = self.enqueue(&Command::Marker, waits, true)?;
            let read = reader.enqueue(&Command::Copy { to: between, from, size }, after(&start), true)?;
            let written = writer.enqueue(&Command::Copy { to, from: between, size }, after(&read), true)?;
            self.enqueue(&Command::Marker, after(&written), want_event)
        };
        let event = steps().inspect_err(|_| _ = (reader.finish(), writer.finish()))?;
        self.stream()?.keep_for_last_command(Box::new(staging));
        Ok(event)
    }
}

fn after(event: &Option<Event>) -> Waits<'_, LevelZero> {
    event.as_ref().map_or(Waits::NONE, Waits::after)
}
