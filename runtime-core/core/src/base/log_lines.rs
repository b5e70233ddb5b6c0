//! Writes `tracing` events as lines. It keeps nothing per thread, since exit handlers log after that is destroyed.

use std::fmt::{Debug, Write};
use std::time::Instant;

use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};
use tracing_subscriber::filter::Targets;

pub struct LogLines {
    pub filter: Targets,
    pub start: Instant,
    pub write: fn(&str),
}

/// Urox makes no spans.
impl Subscriber for LogLines {
    fn enabled(&self, about: &Metadata) -> bool {
        about.is_event() && self.filter.would_enable(about.target(), about.level())
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        self.filter.iter().map(|(_, level)| level).chain(self.filter.default_level()).max()
    }

    fn event(&self, event: &Event) {
        let (seconds, about) = (self.start.elapsed().as_secs_f64(), event.metadata());
        let mut line = format!("{seconds:.6} {} {}:", about.level(), about.target());
        event.record(&mut |field: &Field, value: &dyn Debug| {
            _ = match field.name() {
                "message" => write!(line, " {value:?}"),
                name => write!(line, " {name}={value:?}"),
            }
        });
        (self.write)(&(line + "\n"));
    }

    fn new_span(&self, _: &Attributes) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}

#[cfg(test)]
mod tests {
    use parking_lot::Mutex;

    use super::*;

    #[test]
    fn logs_while_a_threads_storage_is_destroyed() {
        static WRITTEN: Mutex<String> = Mutex::new(String::new());
        struct LogsOnDrop;
        impl Drop for LogsOnDrop {
            fn drop(&mut self) {
                tracing::debug!(target: "exit", code = 3, "late");
            }
        }
        thread_local!(static FIRST_MADE: LogsOnDrop = const { LogsOnDrop });

        let (filter, write) = ("exit=debug".parse().unwrap(), |line: &str| WRITTEN.lock().push_str(line));
        tracing::subscriber::set_global_default(LogLines { filter, start: Instant::now(), write }).unwrap();
        let thread = std::thread::spawn(|| {
            FIRST_MADE.with(|_| ());
            tracing::debug!(target: "exit", "early");
            tracing::trace!(target: "exit", "filtered");
        });
        thread.join().unwrap();
        let written = WRITTEN.lock();
        let lines: Vec<_> = written.lines().map(|line| line.split_once(' ').unwrap().1).collect();
        assert_eq!(lines, ["DEBUG exit: early", "DEBUG exit: late code=3"]);
    }
}
