//! One process at a time makes an entry. This only saves work, so whatever goes wrong, the caller makes it too.

use std::fs::{File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::thread;
use std::time::{Duration, Instant};

use crate::folder::Folder;

/// The kernel frees a dead process's lock, but not that of one which is stopped or starved.
pub const PATIENCE: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// The lock on a file beside the entry. Removing the file tells those who wait that the turn is over.
pub struct Turn {
    folder: Folder,
    name: String,
    _lock: File,
}

impl Turn {
    /// `None` once another has had its turn, whether or not it made the entry, or has taken longer than `patience`.
    pub fn wait(folder: Folder, entry: &str, patience: Duration) -> Option<Self> {
        let (name, start) = (format!("{entry}.lock"), Instant::now());
        let file = folder.open_or_create(&name).ok()?;
        loop {
            let attempt = file.try_lock();
            if file.metadata().ok()?.nlink() == 0 {
                return None;
            }
            match attempt {
                Ok(()) => return Some(Self { folder, name, _lock: file }),
                Err(TryLockError::WouldBlock) if start.elapsed() < patience => thread::sleep(POLL_INTERVAL),
                Err(TryLockError::WouldBlock) => return None,
                // The file system has no locks.
                Err(TryLockError::Error(_)) => return Some(Self { folder, name, _lock: file }),
            }
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.folder.remove_named(&self.name);
    }
}
