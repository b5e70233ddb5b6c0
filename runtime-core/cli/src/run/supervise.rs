//! Waits for the program while passing signals to it, and then ends the way that it ended.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Child, Command, ExitCode, ExitStatus};
use std::{io, ptr};

use libc::{SIGCHLD, SIGINT, SIGQUIT, SIGTSTP, SIGTTIN, SIGTTOU, SIGWINCH, c_int, sigset_t};

/// How often a chore is done.
const INTERVAL: libc::timespec = libc::timespec { tv_sec: 0, tv_nsec: 10_000_000 };

/// Returns how the program ended, having done `chore` now and then meanwhile.
pub fn run(mut command: Command, chore: &mut dyn FnMut()) -> io::Result<ExitStatus> {
    let inherited_mask = set_mask(&every_signal());
    // SAFETY: between fork and exec the closure only makes system calls.
    unsafe {
        // While SIGCHLD is ignored the kernel discards the exit status.
        let inherited_action = libc::signal(SIGCHLD, libc::SIG_DFL);
        command.pre_exec(move || {
            // SIGKILL cannot be passed on, so the kernel is asked to.
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            libc::signal(SIGCHLD, inherited_action);
            set_mask(&inherited_mask);
            Ok(())
        });
    }
    let status = wait_passing_signals(command.spawn()?, chore)?;
    set_mask(&inherited_mask);
    Ok(status)
}

pub fn end_as(status: ExitStatus) -> ExitCode {
    if let Some(signal) = status.signal() {
        // The only core file worth having is the program's.
        // SAFETY: these calls take plain numbers.
        unsafe {
            libc::prctl(libc::PR_SET_DUMPABLE, 0);
            libc::signal(signal, libc::SIG_DFL);
        }
        deliver_to_self(signal);
    }
    ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}

fn wait_passing_signals(mut child: Child, chore: &mut dyn FnMut()) -> io::Result<ExitStatus> {
    let pid = child.id() as libc::pid_t;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        chore();
        let mut details = MaybeUninit::zeroed();
        // SAFETY: the set is initialised, and zero is a valid `siginfo_t` should the wait be interrupted.
        let (signal, origin, sender) = unsafe {
            let signal = libc::sigtimedwait(&every_signal(), details.as_mut_ptr(), &INTERVAL);
            let details: libc::siginfo_t = details.assume_init();
            (signal, details.si_code, details.si_pid())
        };
        // A terminal signals the whole process group, as does a program that signals its own.
        let is_from_terminal =
            origin == libc::SI_KERNEL && [SIGINT, SIGQUIT, SIGTSTP, SIGTTIN, SIGTTOU, SIGWINCH].contains(&signal);
        // A trace that cannot be written raises signals here, which are no concern of the program.
        if signal > 0 && !is_from_terminal && ![pid, process::id() as libc::pid_t].contains(&sender) {
            // SAFETY: the child has not been reaped, so the number is still its own.
            unsafe { libc::kill(pid, signal) };
        }
        if [SIGTSTP, SIGTTIN, SIGTTOU].contains(&signal) {
            // The shell waits for this process to stop.
            deliver_to_self(signal);
        }
    }
}

fn every_signal() -> sigset_t {
    let mut set = MaybeUninit::zeroed();
    // SAFETY: `sigfillset` initialises the set.
    unsafe {
        libc::sigfillset(set.as_mut_ptr());
        set.assume_init()
    }
}

/// Returns the mask that was in force.
fn set_mask(mask: &sigset_t) -> sigset_t {
    let mut previous = *mask;
    // SAFETY: both sets are initialised.
    unsafe { libc::sigprocmask(libc::SIG_SETMASK, mask, &mut previous) };
    previous
}

fn deliver_to_self(signal: c_int) {
    let mut others = every_signal();
    // SAFETY: the set is initialised, and the rest are plain numbers.
    unsafe {
        libc::sigdelset(&mut others, signal);
        let previous = set_mask(&others);
        libc::raise(signal);
        libc::sigprocmask(libc::SIG_SETMASK, &previous, ptr::null_mut());
    }
}
