//! Streams, each run by a thread of its own, and events.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::clock;
use crate::config::SETTINGS;
use crate::context::Context;
use crate::driver;
use crate::error::{Code, Result};
use crate::handles::{Handle, Table};
use crate::launch::Launch;

pub static STREAMS: Table<Stream> = Table::new("stream", Code::INVALID_HANDLE);
pub static EVENTS: Table<Event> = Table::new("event", Code::INVALID_HANDLE);

pub const NON_BLOCKING: u32 = 1;
/// Commands that a stream holds before the caller has to wait, about as many as on a real GPU.
const DEPTH: usize = 1024;
const LONGEST_JITTER_MICROSECONDS: u64 = 400;

type Command = Box<dyn FnOnce() -> Result + Send>;

pub struct Stream {
    pub context: Arc<Context>,
    pub flags: u32,
    pub priority: i32,
    /// The launches recorded so far, while the stream is capturing a graph.
    pub capture: Mutex<Option<Vec<Arc<Launch>>>>,
    pub captures_globally: AtomicBool,
    queue: Mutex<Queue>,
    changed: Condvar,
}

#[derive(Default)]
struct Queue {
    commands: VecDeque<Command>,
    submitted: u64,
    completed: u64,
    /// How far the host has waited.
    awaited: u64,
    has_thread: bool,
    closed: bool,
}

/// A point in a stream's work.
#[derive(Clone)]
pub struct Marker {
    stream: Arc<Stream>,
    position: u64,
}

impl Marker {
    pub fn is_of(&self, stream: &Arc<Stream>) -> bool {
        Arc::ptr_eq(&self.stream, stream)
    }

    pub fn is_reached(&self) -> bool {
        self.stream.queue.lock().completed >= self.position
    }

    pub fn was_awaited(&self) -> bool {
        self.stream.queue.lock().awaited >= self.position
    }

    pub fn wait_on_host(&self) {
        self.wait();
        let awaited = &mut self.stream.queue.lock().awaited;
        *awaited = self.position.max(*awaited);
    }

    pub fn wait(&self) {
        self.stream.changed.wait_while(&mut self.stream.queue.lock(), |queue| queue.completed < self.position);
    }
}

impl Stream {
    pub fn new(context: Arc<Context>, flags: u32, priority: i32) -> Arc<Self> {
        let (capture, captures_globally, queue, changed) = Default::default();
        let stream = Arc::new(Self { context, flags, priority, capture, captures_globally, queue, changed });
        let mut streams = stream.context.streams.lock();
        streams.retain(|other| !other.queue.lock().is_finished());
        streams.push(stream.clone());
        drop(streams);
        stream
    }

    /// The stream behind a handle. Null and the two special handles mean the current context's default stream.
    pub fn find(handle: Handle) -> Result<Arc<Self>> {
        if handle <= 2 {
            let context = Context::current()?;
            return Ok(context.default_stream.lock().get_or_insert_with(|| Self::new(context.clone(), 0, 0)).clone());
        }
        let stream = driver::devices().and_then(|_| STREAMS.get(handle))?;
        stream.context.admit().map(|()| stream)
    }

    /// As `find`, for a call that also needs a current context.
    pub fn for_work(handle: Handle) -> Result<Arc<Self>> {
        Context::current().and_then(|_| Self::find(handle))
    }

    /// Lets the stream's thread end once it has run what is pending.
    pub fn close(&self) {
        self.queue.lock().closed = true;
        self.changed.notify_all();
    }

    pub fn mark(self: &Arc<Self>) -> Marker {
        Marker { stream: self.clone(), position: self.queue.lock().submitted }
    }

    /// All that a new command would wait for: the default stream and the blocking ones wait for each other.
    pub fn frontier(self: &Arc<Self>) -> Result<Vec<Marker>> {
        Code::STREAM_CAPTURE_UNSUPPORTED.unless(self.capture.lock().is_none(), "only launches can be captured")?;
        let mut markers = match self.context.default_stream.lock().as_ref().filter(|_| self.is_blocking()) {
            Some(default) if Arc::ptr_eq(default, self) => {
                self.context.streams.lock().iter().filter(|other| other.is_blocking()).map(Self::mark).collect()
            }
            Some(default) => vec![default.mark()],
            None => Vec::new(),
        };
        markers.push(self.mark());
        Ok(markers)
    }

    fn is_blocking(&self) -> bool {
        self.flags & NON_BLOCKING == 0
    }

    pub fn synchronize(self: &Arc<Self>) -> Result {
        crate::pool::wait_and_trim(&self.frontier()?);
        self.context.check_health()
    }

    pub fn submit(self: &Arc<Self>, work: impl FnOnce() -> Result + Send + 'static) -> Result<Marker> {
        let mut earlier = self.frontier()?;
        if SETTINGS.stalls && self.priority < 0 {
            // These streams share a hardware queue, in which no command starts before the one ahead of it can.
            let mut ahead = self.context.hardware_queue.lock();
            earlier.extend(ahead.drain(..).filter(|marker| !marker.is_reached()));
            ahead.clone_from(&earlier);
        }
        let mut queue = self.queue.lock();
        self.changed.wait_while(&mut queue, |queue| queue.commands.len() >= DEPTH);
        if !queue.has_thread {
            let stream = self.clone();
            let spawned = std::thread::Builder::new().name("fake-stream".to_owned()).spawn(move || stream.serve());
            spawned.map_err(|error| Code::OPERATING_SYSTEM.because(error.to_string()))?;
            queue.has_thread = true;
        }
        queue.commands.push_back(Box::new(move || {
            earlier.iter().for_each(Marker::wait);
            work()
        }));
        queue.submitted += 1;
        self.changed.notify_all();
        Ok(Marker { stream: self.clone(), position: queue.submitted })
    }

    fn serve(&self) {
        static STARTED: AtomicU64 = AtomicU64::new(0);
        let mut random = fastrand::Rng::with_seed(SETTINGS.jitter_seed ^ STARTED.fetch_add(1, SeqCst) << 32);
        loop {
            let mut queue = self.queue.lock();
            self.changed.wait_while(&mut queue, |queue| queue.commands.is_empty() && !queue.closed);
            let Some(command) = queue.commands.pop_front() else {
                queue.has_thread = false;
                return;
            };
            drop(queue);
            if SETTINGS.jitter_seed != 0 && random.u8(..8) == 0 {
                std::thread::sleep(Duration::from_micros(random.u64(..LONGEST_JITTER_MICROSECONDS)));
            }
            let run = || catch_unwind(AssertUnwindSafe(command));
            let panicked = |_| Err(Code::ILLEGAL_INSTRUCTION.because("the interpreter panicked"));
            if let Err(fault) = self.context.check_health().and_then(|()| run().unwrap_or_else(panicked)) {
                self.context.fail(fault);
            }
            self.queue.lock().completed += 1;
            self.changed.notify_all();
        }
    }
}

impl Queue {
    fn is_finished(&self) -> bool {
        self.closed && self.completed == self.submitted
    }
}

pub struct Event {
    pub context: Arc<Context>,
    pub is_timed: bool,
    latest: Mutex<Option<Record>>,
}

#[derive(Clone)]
pub struct Record {
    pub marker: Marker,
    pub time: Arc<OnceLock<u64>>,
}

impl Event {
    pub fn new(context: Arc<Context>, is_timed: bool) -> Self {
        Self { context, is_timed, latest: Mutex::default() }
    }

    pub fn find(handle: Handle) -> Result<Arc<Self>> {
        let event = driver::devices().and_then(|_| EVENTS.get(handle))?;
        event.context.admit().map(|()| event)
    }

    pub fn record(&self, stream: &Arc<Stream>) -> Result {
        Code::INVALID_HANDLE.unless(self.context.is(&stream.context), "the event is of another context")?;
        let time = Arc::new(OnceLock::new());
        let stamp = time.clone();
        let marker = stream.submit(move || {
            stamp.get_or_init(clock::now);
            Ok(())
        })?;
        *self.latest.lock() = Some(Record { marker, time });
        Ok(())
    }

    /// The latest record. Recording again later does not disturb whoever waits for this one.
    pub fn latest(&self) -> Option<Record> {
        self.latest.lock().clone()
    }
}
