//! `--trace`: a file in the Trace Event Format, written as the records arrive.
//!
//! It is the format's array form, in which the closing bracket is optional, so it opens even if `urox` is killed.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::Serialize;
use serde_json::{Value, json};
use urox_trace::{Command, PoolChange};

use super::pools::Level;
use crate::output::{Tone, print_error};
use urox_image::names::demangled;

/// Above the number of any real thread.
const FIRST_TRACK: u32 = 1 << 22;
/// When this many are remembered they are forgotten, and a queue that is still in use gets a new track.
const MAX_QUEUES: usize = 4096;

#[derive(Default, Serialize)]
struct Event<'a> {
    ph: char,
    name: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    cat: &'a str,
    pid: u32,
    tid: u32,
    ts: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    dur: Option<f64>,
    #[serde(skip_serializing_if = "Value::is_null")]
    args: Value,
}

/// A track cannot hold commands that overlap, so a queue has as many as it has had commands at once.
struct Queue {
    number: u32,
    /// Each track, and when its latest command ended.
    tracks: Vec<(u32, u64)>,
}

pub struct Timeline {
    path: PathBuf,
    /// `None` once a write has failed.
    file: Option<BufWriter<File>>,
    separator: &'static str,
    origin: u64,
    queues: HashMap<(u32, u64, String), Queue>,
    queue_count: u32,
    track_count: u32,
    names: HashMap<String, String>,
}

impl Timeline {
    pub fn create(pattern: &Path) -> Result<Self> {
        let own = pattern.to_str().map(|text| text.replace("%p", &std::process::id().to_string()));
        let path = own.map_or(pattern.to_owned(), PathBuf::from);
        let cannot_write = || format!("cannot write the trace to {}", path.display());
        let mut file =
            File::options().write(true).create(true).truncate(false).open(&path).with_context(cannot_write)?;
        if file.metadata()?.is_file() {
            if let Err(TryLockError::WouldBlock) = file.try_lock() {
                bail!("another `urox run` is writing {}; put %p in the name, so that each has a file", path.display());
            }
            file.set_len(0).with_context(cannot_write)?;
        }
        file.write_all(b"[").with_context(cannot_write)?;
        let (file, (queues, names)) = (Some(BufWriter::with_capacity(1 << 18, file)), Default::default());
        let origin = urox_trace::now();
        Ok(Self { path, file, separator: "\n", origin, queues, queue_count: 0, track_count: 0, names })
    }

    fn write(&mut self, act: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) {
        if let Some(Err(error)) = self.file.as_mut().map(act) {
            self.file = None;
            print_error(Tone::Bad, format_args!("the trace in {} stops here: {error}", self.path.display()));
        }
    }

    fn add(&mut self, event: Event) {
        let separator = std::mem::replace(&mut self.separator, ",\n");
        // In one piece, so that the file never ends inside an event.
        let mut line = Vec::with_capacity(256);
        line.extend(separator.as_bytes());
        self.write(|file| {
            serde_json::to_writer(&mut line, &event)?;
            file.write_all(&line)
        });
    }

    fn microseconds(&self, time: u64) -> f64 {
        time.saturating_sub(self.origin) as f64 / 1e3
    }

    fn slice(&self, (pid, tid): (u32, u32), times: Range<u64>) -> Event<'static> {
        let dur = Some(times.end.saturating_sub(times.start) as f64 / 1e3);
        Event { ph: 'X', pid, tid, ts: self.microseconds(times.start), dur, ..Event::default() }
    }

    pub fn process(&mut self, pid: u32, name: &str) {
        self.add(Event { ph: 'M', name: "process_name", pid, args: json!({ "name": name }), ..Event::default() });
    }

    pub fn call(&mut self, thread: (u32, u32), name: &str, result: &str, times: Range<u64>) {
        let args = if result.is_empty() { Value::Null } else { json!({ "result": result }) };
        self.add(Event { name, cat: "call", args, ..self.slice(thread, times) });
    }

    pub fn command(&mut self, pid: u32, command: &Command) {
        let track = self.track(pid, command);
        let name = self.names.entry(command.name.to_owned()).or_insert_with(|| demangled(command.name)).clone();
        let cat = if command.is_kernel { "kernel" } else { "command" };
        let args = if command.bytes == 0 { Value::Null } else { json!({ "bytes": command.bytes }) };
        self.add(Event { name: &name, cat, args, ..self.slice((pid, track), command.start..command.end) });
    }

    fn track(&mut self, pid: u32, command: &Command) -> u32 {
        if self.queues.len() > MAX_QUEUES {
            self.queues.clear();
        }
        let queue = self.queues.entry((pid, command.queue, command.device.to_owned())).or_insert_with(|| {
            self.queue_count += 1;
            Queue { number: self.queue_count, tracks: Vec::new() }
        });
        if let Some((track, end)) = queue.tracks.iter_mut().find(|(_, end)| *end <= command.start) {
            *end = command.end;
            return *track;
        }
        self.track_count += 1;
        let tid = FIRST_TRACK + self.track_count;
        queue.tracks.push((tid, command.end));
        let lane = if queue.tracks.len() > 1 { format!(" ({})", queue.tracks.len()) } else { String::new() };
        let args = json!({ "name": format!("queue {}{lane} on {}", queue.number, command.device) });
        self.add(Event { ph: 'M', name: "thread_name", pid, tid, args, ..Event::default() });
        tid
    }

    pub fn pool(&mut self, pid: u32, change: &PoolChange, level: Level) {
        let (ts, args) = (self.microseconds(change.time), json!({ "in use": level.used, "held": level.held }));
        self.add(Event { ph: 'C', name: change.pool, pid, ts, args, ..Event::default() });
    }

    pub fn flush(&mut self) {
        self.write(Write::flush);
    }

    /// Returns whether the file is whole.
    pub fn finish(mut self) -> bool {
        self.write(|file| file.write_all(b"\n]\n").and_then(|()| file.flush()));
        self.file.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(fill: impl FnOnce(&mut Timeline)) -> Vec<Value> {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut timeline = Timeline::create(file.path()).unwrap();
        fill(&mut timeline);
        assert!(timeline.finish());
        serde_json::from_reader(file).unwrap()
    }

    fn kernel(name: &str, times: Range<u64>) -> Command<'_> {
        Command { name, is_kernel: true, bytes: 0, device: name, queue: 1, start: times.start, end: times.end }
    }

    #[test]
    fn names_stay_text() {
        let name = "a\"},{\\\n\u{1}é";
        let events = written(|timeline| timeline.command(1, &kernel(name, 0..1)));
        assert_eq!(events[0]["args"]["name"], format!("queue 1 on {name}"));
        assert_eq!(events[1]["name"], name.replace(['\n', '\u{1}'], "\u{fffd}"));
    }

    #[test]
    fn only_commands_that_overlap_get_another_track() {
        let events =
            written(|it| [0..10, 5..15, 10..20, 15..16].into_iter().for_each(|at| it.command(1, &kernel("k", at))));
        let tracks = events.iter().filter(|event| event["ph"] == "X").map(|event| event["tid"].as_u64().unwrap());
        assert_eq!(tracks.map(|track| track as u32 - FIRST_TRACK).collect::<Vec<_>>(), [1, 2, 1, 2]);
    }
}
