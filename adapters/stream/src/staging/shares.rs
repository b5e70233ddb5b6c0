//! Sharing out a long `memcpy` among threads, as one of them makes more of it ready.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::host::sync::atomic::AtomicUsize;

/// Three offsets that only rise: `finished <= claimed <= opened`.
#[derive(Default)]
pub struct Shares {
    opened: AtomicUsize,
    claimed: AtomicUsize,
    finished: AtomicUsize,
}

impl Shares {
    /// Does one share of at most `most` bytes. Returns false if none was open.
    pub fn help(&self, most: usize, work: impl FnOnce(Range<usize>)) -> bool {
        let opened = self.opened.load(Acquire);
        let end_from = |start: usize| (start < opened).then(|| (start + most).min(opened));
        let Ok(start) = self.claimed.fetch_update(Relaxed, Relaxed, end_from) else { return false };
        let share = start..(start + most).min(opened);
        work(share.clone());
        self.finished.fetch_add(share.len(), Release);
        true
    }

    /// Opens the work up to `end`, and returns once it is all done. Only one thread may call this.
    pub fn complete(&self, end: usize, most: usize, work: impl Fn(Range<usize>), mut idle: impl FnMut()) {
        self.opened.store(end, Release);
        while self.help(most, &work) {}
        while self.finished.load(Acquire) < end {
            idle();
        }
    }
}

#[cfg(test)]
mod tests {
    use loom::sync::Arc;

    use super::*;

    #[test]
    fn each_byte_is_worked_on_once_between_its_opening_and_its_completion() {
        loom::model(|| {
            // Relaxed, so that only `Shares` orders the accesses.
            let state = Arc::new((Shares::default(), [(); 3].map(|()| AtomicUsize::new(0))));
            let double = |bytes: &[AtomicUsize]| bytes.iter().for_each(|it| it.store(it.load(Relaxed) * 2, Relaxed));
            let for_worker = state.clone();
            let worker = loom::thread::spawn(move || for_worker.0.help(1, |share| double(&for_worker.1[share])));
            let (shares, bytes) = &*state;
            for block in [0..2, 2..3] {
                bytes[block.clone()].iter().for_each(|byte| byte.store(1, Relaxed));
                shares.complete(block.end, 1, |share| double(&bytes[share]), loom::thread::yield_now);
                assert!(bytes[block].iter().all(|byte| byte.load(Relaxed) == 2));
            }
            worker.join().unwrap();
        });
    }
}
