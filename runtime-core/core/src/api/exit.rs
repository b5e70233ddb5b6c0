//! What happens to pending work when the process exits.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;
use std::time::Duration;

use crate::backend::Backend;
use crate::base::trace;
use crate::pool::{POOL, Scope};
use crate::timing::Commands;
use crate::{contain, process};

/// A kernel may be waiting for a host that is now gone, so the wait at exit has an end.
const EXIT_LIMIT: Duration = Duration::from_secs(5);

/// The process that made the first context. Its children leave its work to it.
static WORK_OWNER: AtomicU32 = AtomicU32::new(0);

/// Called for each new context, by when the driver has registered its own exit handlers, which therefore run later.
pub(super) fn watch_exit<B: Backend>() {
    if WORK_OWNER.compare_exchange(0, std::process::id(), Relaxed, Relaxed).is_ok() {
        process::at_exit(finish_work::<B>);
    }
}

extern "C" fn finish_work<B: Backend>() {
    _ = contain(|| {
        let is_in_signal_handler = process::notice_exit();
        let is_owner = WORK_OWNER.load(Relaxed) == std::process::id() && !process::has_lost_driver();
        if is_owner && !is_in_signal_handler && (POOL.timeline.may_be_busy() || trace::reporter().is_some()) {
            let (done, until_done) = mpsc::channel::<()>();
            _ = process::spawn_helper(move || {
                POOL.timeline.wait(POOL.timeline.now().issued, Scope::All);
                Commands::<B>::with(Commands::sweep);
                drop(done);
            });
            _ = until_done.recv_timeout(EXIT_LIMIT);
        }
        Ok(())
    });
    process::pause_repeating();
}
