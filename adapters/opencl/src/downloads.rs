//! Pending copies to ordinary host memory, on NVIDIA's driver.
//!
//! That driver reads a small source in such memory during the call, and not in the command's turn. So a copy from
//! memory that a pending copy is yet to write has to wait for that one first.

use std::ops::Range;

use parking_lot::Mutex;
use urox_core::backend::Event as _;
use urox_core::{Pointer, Result, unfinished};

use crate::event::Event;

/// Addresses in ordinary host memory.
pub type Span = Range<Pointer>;

#[derive(Default)]
pub struct Downloads(Mutex<Vec<(Span, Event)>>);

impl Downloads {
    pub fn add(&self, target: Span, event: Event) {
        let mut pending = self.0.lock();
        unfinished::make_room(&mut pending, |(_, event)| event.is_over());
        pending.push((target, event));
    }

    pub fn wait_for(&self, source: &Span) -> Result<()> {
        let overlaps = |(target, _): &&(Span, Event)| target.start < source.end && source.start < target.end;
        let writers: Vec<_> = self.0.lock().iter().filter(overlaps).map(|(_, event)| event.clone()).collect();
        writers.iter().try_for_each(Event::wait)
    }
}
