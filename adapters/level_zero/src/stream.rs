//! A driver's list or queue, with the record of what its unfinished commands still need.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use urox_core::Result;

use crate::event::{Signal, Stock};
use crate::ze::{self, List, Sync};

/// With more finished events than this, a stream stops waiting for a caller to release the oldest.
const MAX_USED: usize = 64;

/// Intel's driver keeps each fill's pattern until the list is synchronised, and older ones until it is destroyed.
const MAX_FILLS: usize = 256;

/// With about this many independent commands pending, a fence is a barrier and not a list of their events.
const MAX_UNORDERED: usize = 256;

const FOR_EVER: Duration = Duration::from_nanos(u64::MAX);

pub enum Engine {
    Immediate(List),
    Queue(ze::CommandQueue),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Any,
    /// The list was made in order.
    ByDriver,
    /// A barrier goes before each command: the driver is too old for in-order lists, or the list is not ours.
    ByBarriers,
}

/// The event that a caller wants of a command.
#[derive(Clone, Copy)]
pub enum Want<'a> {
    Nothing,
    Signal,
    /// A signal of another kind than the stream's own.
    From(&'a Arc<Stock>),
}

enum Held {
    /// An event that the next `Signals` command waits for.
    Awaited(#[allow(dead_code, reason = "kept from reuse")] Arc<Signal>),
    /// The event of a command. Once it is signalled, this entry and the ones before it can go.
    Signals(Arc<Signal>),
    /// A recorded list or staging memory. It follows its command's entry, since a queue may read a list for a moment
    /// past its last event.
    Kept(#[allow(dead_code, reason = "kept for its drop")] Box<dyn Send>),
}

pub struct Stream {
    id: u64,
    engine: Engine,
    order: Order,
    stock: Arc<Stock>,
    held: VecDeque<Held>,
    /// Out of order, the signals of the unfinished commands that no other waits for. Waiting for these, and not for a
    /// barrier, leaves later commands free to overtake a long one.
    unordered: Vec<Arc<Signal>>,
    /// Whether [`Self::last_signals`] complete only after all work so far. With none, that means idle.
    covered: bool,
    /// Whether the caller has the native handle, and so may add commands unseen.
    shared: bool,
    /// Signals of this stream's finished commands, oldest first. Each is reused once nothing else holds it.
    used: VecDeque<Arc<Signal>>,
    wait_list: Vec<ze::RawEvent>,
    fills: usize,
}

impl Stream {
    pub fn new(engine: Engine, order: Order, stock: &Arc<Stock>) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            engine,
            order,
            stock: stock.clone(),
            held: VecDeque::new(),
            unordered: Vec::new(),
            covered: true,
            shared: false,
            used: VecDeque::new(),
            wait_list: Vec::new(),
            fills: 0,
        }
    }

    /// The native handle, and whether it is an immediate list.
    pub fn share(&mut self) -> (usize, bool) {
        self.shared = true;
        match &self.engine {
            Engine::Immediate(list) => (list.native(), true),
            Engine::Queue(queue) => (queue.native(), false),
        }
    }

    pub fn is_in_order(&self) -> bool {
        self.order != Order::Any
    }

    /// Readies an idle stream for a new queue.
    pub fn renewed(mut self) -> Self {
        self.shared = false;
        self
    }

    /// Appends one command, which `append` must give the [`Sync`].
    #[inline]
    pub fn submit<'a>(
        &mut self,
        waits: impl Iterator<Item = &'a Arc<Signal>>,
        want: Want,
        append: impl FnOnce(&mut List, Sync) -> Result<()>,
    ) -> Result<Option<Arc<Signal>>> {
        self.wait_list.clear();
        for wait in waits {
            if !wait.is_known_done() && (self.order == Order::Any || wait.stream != self.id) {
                self.wait_list.push(wait.event.raw());
                self.held.push_back(Held::Awaited(wait.clone()));
            }
        }
        // Only a command's own event can tell when its wait list, or its recorded list, is free again.
        let want_signal = !matches!(want, Want::Nothing);
        let needs_signal = want_signal || !self.wait_list.is_empty() || matches!(self.engine, Engine::Queue(_));
        let needs_signal = needs_signal || !self.is_in_order();
        let signal = match want {
            Want::From(stock) => {
                // Asking for one of our own is what clears finished commands out of `held`.
                let own = self.unused_signal()?;
                self.used.push_front(own);
                Some(stock.take(self.id)?)
            }
            _ if needs_signal => Some(self.unused_signal()?),
            _ => None,
        };
        let sync = Sync { signal: signal.as_ref().map(|signal| signal.event.raw()), waits: &self.wait_list };
        let ordered = |list: &mut List| {
            if self.order == Order::ByBarriers {
                list.barrier(Sync::default())?;
            }
            append(list, sync)
        };
        let was_covered = std::mem::take(&mut self.covered);
        let recorded = match &mut self.engine {
            Engine::Immediate(list) => ordered(list).map(|()| None)?,
            Engine::Queue(queue) => Some(queue.execute(ordered)?),
        };
        let Some(signal) = signal else { return Ok(None) };
        self.covered = self.is_in_order() || (was_covered && self.add_unordered(&signal));
        let given = want_signal.then(|| signal.clone());
        self.held.push_back(Held::Signals(signal));
        if let Some(list) = recorded {
            self.keep_for_last_command(Box::new(list));
        }
        Ok(given)
    }

    /// Notes the command whose wait list is `wait_list`. Returns false if there are too many to keep track of.
    fn add_unordered(&mut self, signal: &Arc<Signal>) -> bool {
        if !self.wait_list.is_empty() {
            self.unordered.retain(|earlier| !self.wait_list.contains(&earlier.event.raw()));
        }
        self.unordered.push(signal.clone());
        if self.unordered.len() == MAX_UNORDERED {
            self.unordered.retain(|earlier| !earlier.is_done().unwrap_or(false));
            if self.unordered.len() > MAX_UNORDERED / 2 {
                self.unordered.clear();
                return false;
            }
        }
        true
    }

    /// The last command must have an event, or be known to be done.
    pub fn keep_for_last_command(&mut self, object: Box<dyn Send>) {
        self.held.push_back(Held::Kept(object));
    }

    pub fn count_fill(&mut self) -> Result<()> {
        self.fills += 1;
        if self.fills.is_multiple_of(MAX_FILLS) { self.settle(Duration::ZERO).map(drop) } else { Ok(()) }
    }

    /// Whether the list may hold so much memory that it is better destroyed than given to another queue.
    pub fn is_worn(&self) -> bool {
        self.fills >= MAX_FILLS
    }

    /// In a steady flow of commands this neither allocates nor takes another lock.
    #[inline]
    fn unused_signal(&mut self) -> Result<Arc<Signal>> {
        loop {
            if let Some(signal) = self.used.pop_front_if(|signal| Arc::strong_count(signal) == 1) {
                return signal.renew().map(|()| signal);
            }
            if self.used.len() > MAX_USED {
                // It finds its own way back to the stock.
                self.used.pop_front();
                continue;
            }
            let mut entries = self.held.iter().enumerate();
            match entries.find_map(|(index, held)| Some((index, held.signal()?))) {
                Some((index, oldest)) if oldest.is_done()? => self.release(index + 1),
                _ => return self.stock.take(self.id),
            }
        }
    }

    /// Lets go of the oldest entries, whose commands have finished.
    #[inline]
    fn release(&mut self, count: usize) {
        for _ in 0..count {
            if let Some(Held::Signals(signal)) = self.held.pop_front() {
                signal.mark_done();
                if signal.is_from(&self.stock) {
                    self.used.push_back(signal);
                }
            }
        }
        self.unordered.retain(|signal| !signal.is_known_done());
    }

    /// Whether everything finished within `patience`, or `None` if the driver cannot tell.
    ///
    /// This is also where the driver prints kernels' output and lets go of the host memory of finished copies.
    pub fn settle(&mut self, patience: Duration) -> Result<Option<bool>> {
        let finished = match &mut self.engine {
            Engine::Immediate(list) => list.synchronize(patience),
            Engine::Queue(queue) => queue.synchronize(patience),
        };
        match finished {
            Ok(true) => {
                self.release(self.held.len());
                self.covered = true;
            }
            Err(error) if error.is_unsupported() => return Ok(None),
            _ => {}
        }
        finished.map(Some)
    }

    /// Signals that complete after all the work so far, for a thread to wait for. Where the driver has no memory for a
    /// marker, this waits on the list itself.
    pub fn tail_or_wait(&mut self) -> Result<Vec<Arc<Signal>>> {
        if (self.shared || !self.covered)
            && let Err(error) = self.mark()
        {
            return if self.settle(FOR_EVER)? == Some(true) { Ok(Vec::new()) } else { Err(error) };
        }
        Ok(self.last_signals().cloned().collect())
    }

    /// Signals that complete after all the work so far. No command is added to a list that turns out to be idle.
    pub fn fence(&mut self) -> Result<impl Iterator<Item = &Arc<Signal>>> {
        if (self.shared || !self.covered) && self.settle(Duration::ZERO)? != Some(true) {
            self.mark()?;
        }
        Ok(self.last_signals())
    }

    pub fn is_idle(&mut self) -> Result<bool> {
        if self.covered && !self.shared && self.last_signal().is_none() {
            return Ok(true);
        }
        if let Some(idle) = self.settle(Duration::ZERO)? {
            return Ok(idle);
        }
        if !self.covered {
            self.mark()?;
        }
        self.last_signals().try_fold(true, |are_done, signal| Ok(are_done && signal.is_done()?))
    }

    fn last_signal(&self) -> Option<&Arc<Signal>> {
        self.held.iter().rev().find_map(Held::signal)
    }

    /// Those of the commands that no other follows, unless they are known to be done.
    fn last_signals(&self) -> impl Iterator<Item = &Arc<Signal>> {
        let in_order = self.last_signal().filter(|_| self.is_in_order());
        self.unordered.iter().chain(in_order).filter(|signal| !signal.is_known_done())
    }

    /// Makes one barrier stand for all the work so far.
    fn mark(&mut self) -> Result<()> {
        let signal = self.submit(std::iter::empty(), Want::Signal, List::barrier)?;
        self.unordered.clear();
        self.unordered.extend(signal.filter(|_| self.order == Order::Any));
        self.covered = true;
        Ok(())
    }
}

impl Held {
    fn signal(&self) -> Option<&Arc<Signal>> {
        if let Self::Signals(signal) = self { Some(signal) } else { None }
    }
}

impl Drop for Stream {
    /// The driver forbids destroying a list, or an event, that the device is still using.
    fn drop(&mut self) {
        let finish = |stream: &mut Self| -> Result<()> {
            if !stream.is_idle().unwrap_or(false) {
                stream.tail_or_wait()?.iter().try_for_each(|signal| signal.wait())?;
                stream.settle(Duration::from_secs(1))?;
            }
            Ok(())
        };
        if let Err(error) = finish(self) {
            tracing::warn!("{error}");
        }
    }
}
