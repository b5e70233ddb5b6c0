//! Keeps changes to a context's SVM apart from the commands that use it, on NVIDIA's driver.
//!
//! That driver crashes if SVM changes while another thread enqueues a command. Every launch lists all of the context's SVM,
//! and OpenCL leaves undefined what happens when an enqueued command's SVM is freed, so a free waits for them too.

use parking_lot::{Mutex, RecursiveRwLock};
use urox_core::{Result, unfinished};

use crate::event::Event;

#[derive(Default)]
pub struct SvmUsers {
    /// Read while a command is given to the driver. Readers do not queue behind a writer that is held up.
    enqueuing: RecursiveRwLock<()>,
    pending: Mutex<Vec<Event>>,
}

impl SvmUsers {
    /// `enqueue` gives the driver a command, and returns its event.
    pub fn add(&self, enqueue: impl FnOnce() -> Result<Option<Event>>) -> Result<Option<Event>> {
        let _enqueuing = self.enqueuing.read();
        let event = enqueue()?;
        let mut pending = self.pending.lock();
        unfinished::make_room(&mut pending, Event::is_over);
        pending.extend(event.clone());
        Ok(event)
    }

    /// No command is enqueued until the result is dropped.
    pub fn hold_back(&self) -> impl Drop {
        self.enqueuing.write()
    }

    /// Also waits for the earlier commands to end.
    pub fn drain(&self) -> impl Drop {
        let held = self.hold_back();
        let pending = std::mem::take(&mut *self.pending.lock());
        // A command's failure is for its own queue to report.
        pending.iter().for_each(|event| _ = event.handle().wait());
        held
    }
}
