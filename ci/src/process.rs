//! Runs a program to its end or its time limit, and keeps what it printed and what it used.
#![allow(unsafe_code)]

use std::io::{self, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{mem, thread};

use anyhow::{Context, Result, bail, ensure};

const WATCH_INTERVAL: Duration = Duration::from_millis(500);

pub struct Finished {
    /// Standard output and standard error, in the order written.
    pub output: String,
    pub status: ExitStatus,
    pub timed_out: bool,
    pub cpu_seconds: f64,
    pub peak_mib: f64,
}

impl Finished {
    /// How the process ended, with the last of its output.
    pub fn ending(&self) -> String {
        let timed_out = self.timed_out || self.status.signal() == Some(libc::SIGALRM);
        let how = if timed_out { "ran out of time".to_owned() } else { self.status.to_string() };
        let is_routine =
            |line: &str| ["# ", "pass ", "skip "].iter().any(|start| line.starts_with(start)) || line.ends_with("\tok");
        let lines: Vec<_> = self.output.lines().filter(|line| !is_routine(line)).collect();
        format!("{how}\n{}", lines[lines.len().saturating_sub(60)..].join("\n"))
    }

    pub fn succeeded(self) -> Result<Self> {
        if !self.status.success() {
            bail!(self.ending());
        }
        Ok(self)
    }

    /// The lines of the form `NAME<TAB>VALUE`, in which tests and benchmarks give their results.
    pub fn results(&self) -> impl Iterator<Item = (&str, &str)> {
        self.output.lines().filter_map(|line| line.split_once('\t')).filter(|(name, _)| !name.is_empty())
    }

    /// The values of the lines `# KEY VALUE`.
    pub fn notes(&self, key: &str) -> impl Iterator<Item = &str> {
        self.output.lines().filter_map(move |line| line.strip_prefix("# ")?.strip_prefix(key)?.strip_prefix(' '))
    }
}

pub fn run(command: &mut Command, limit: Duration) -> Result<Finished> {
    run_showing(command, limit, io::sink())
}

/// Also copies the output to `screen` as it comes.
pub fn run_showing(
    command: &mut Command,
    limit: Duration,
    mut screen: impl Write + Send + 'static,
) -> Result<Finished> {
    // A file, unlike a pipe, cannot be held open against us by a process that the program left behind.
    let log = tempfile::NamedTempFile::new()?;
    let (writer, mut reader) = (log.reopen()?, log.into_file());
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).process_group(0);
    // SAFETY: `prctl` is async-signal-safe. Outside our process group, the child would otherwise survive Ctrl-C.
    unsafe { command.pre_exec(|| Ok(_ = libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM))) };
    let pid = command.spawn().with_context(|| format!("cannot run {}", command.get_program().display()))?.id() as i32;

    let (ended, end) = mpsc::channel::<()>();
    let deadline = Instant::now() + limit;
    let watcher = thread::spawn(move || {
        let (mut output, mut timed_out) = (Vec::new(), false);
        loop {
            let running = end.recv_timeout(WATCH_INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout);
            let shown = output.len();
            // A closed screen must not stop the watch over the time limit.
            _ = reader.read_to_end(&mut output).and_then(|_| screen.write_all(&output[shown..]));
            if !running {
                return (output, timed_out);
            }
            if Instant::now() > deadline {
                timed_out = true;
                // SAFETY: `kill` takes no pointers, and the group is the child's own.
                unsafe { libc::kill(-pid, libc::SIGKILL) };
            }
        }
    });
    // SAFETY: `rusage` is plain integers.
    let (mut status, mut usage) = (0, unsafe { mem::zeroed::<libc::rusage>() });
    // SAFETY: both pointers are to live locals.
    let waited = unsafe { libc::wait4(pid, &mut status, 0, &mut usage) };
    ensure!(waited == pid, io::Error::last_os_error());
    drop(ended);

    let (output, timed_out) = watcher.join().expect("the watcher does not panic");
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Ok(Finished {
        output: String::from_utf8_lossy(&output).into_owned(),
        status: ExitStatus::from_raw(status),
        timed_out,
        cpu_seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        peak_mib: usage.ru_maxrss as f64 / 1024.0,
    })
}

/// Gives this thread, and so every thread and program that it starts, the lowest priority.
pub fn use_only_idle_time() {
    // SAFETY: it takes no pointers. On Linux it sets the calling thread's priority, and lowering that cannot fail.
    unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, 19) };
}

/// Confines this thread, and so every program that it starts, to the core that it is on.
pub fn pin_to_one_core() -> Result<()> {
    // SAFETY: an all-zero `cpu_set_t` is the empty set, and the size passed is its own.
    let outcome = unsafe {
        let mut cores = mem::zeroed::<libc::cpu_set_t>();
        libc::CPU_SET(libc::sched_getcpu().max(0) as usize, &mut cores);
        libc::sched_setaffinity(0, size_of_val(&cores), &cores)
    };
    ensure!(outcome == 0, "cannot pin to one core: {}", io::Error::last_os_error());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str, limit: Duration) -> Finished {
        run(Command::new("sh").args(["-c", script]), limit).unwrap()
    }

    #[test]
    fn a_hung_program_is_ended_and_keeps_its_output() {
        let finished = shell("echo started; sleep 600; echo ended", Duration::from_secs(2));
        assert_eq!(finished.ending(), "ran out of time\nstarted");
        assert!(finished.succeeded().is_err());
    }

    #[test]
    fn results_and_notes_are_told_apart() {
        let finished = shell(r"printf '# device A B\nrow\t1.5\n'; echo noise >&2", Duration::from_secs(60));
        assert_eq!(finished.results().collect::<Vec<_>>(), [("row", "1.5")]);
        assert_eq!(finished.notes("device").collect::<Vec<_>>(), ["A B"]);
    }
}
