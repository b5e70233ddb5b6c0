//! Entry points that log and time each call. They take the plain ones' place in the table only when someone is
//! watching, so that otherwise they cost nothing.
#![allow(non_snake_case, clippy::too_many_arguments)]

use std::any::Any;
use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::fmt::{self, Debug};
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::time::Duration;

use urox_abi::*;
use urox_trace::{Record, now, thread_id};

use crate::backend::Backend;
use crate::base::{logging, trace};
use crate::objects::{Event, Kernel};
use crate::timing::{Commands, Pending};
use crate::{Object, Pointer, Result, WithBuffers, contain, library_call};

pub type Launch = <urox_kernel_launch_function_t as IntoIterator>::Item;

struct Plain {
    entries: Entries,
    launch: Launch,
    follow_up: fn(&Call) -> Result<()>,
}

static PLAIN: OnceLock<Plain> = OnceLock::new();

/// The entry points to hand out, which are these unless someone is watching.
pub fn choose<B: WithBuffers>(entries: Entries, launch: Launch) -> (Entries, Launch) {
    trace::start();
    if trace::reporter().is_none() && !logging::logs_calls() {
        return (entries, launch);
    }
    PLAIN.get_or_init(|| Plain { entries, launch, follow_up: follow_up::<B> });
    let mut watched = entries;
    macro_rules! replace {
        ($export:ident $entry:ident $parameters:tt) => {
            watched.$entry = $entry;
        };
    }
    for_each_entry!(replace);
    (watched, urKernelLaunch)
}

fn plain() -> &'static Plain {
    PLAIN.get().expect("set before these entry points are handed out")
}

/// One call, with what its arguments say about the command that it may be.
#[derive(Default)]
struct Call {
    function: &'static str,
    start: u64,
    kernel: Cell<ur_kernel_handle_t>,
    bytes: Cell<Option<u64>>,
    /// Where a copy goes, and where it comes from.
    ends: [Cell<*const c_void>; 2],
    /// The name of the library's call that the copy stands for, which is gone by the end.
    library_call: Cell<Option<&'static CStr>>,
    /// Where the command's event is put: the caller's place, or else `own_event`.
    event: Cell<*mut ur_event_handle_t>,
    own_event: Cell<ur_event_handle_t>,
}

impl Call {
    /// Not those that only order others.
    fn is_timed(&self) -> bool {
        let is_work = !["EventsWait", "Timestamp", "Alloc", "Free"].iter().any(|it| self.function.contains(it));
        let enqueues = self.function.starts_with("urEnqueue") && is_work;
        trace::reporter().is_some()
            && (enqueues || ["urKernelLaunch", "urBindlessImagesImageCopyExp"].contains(&self.function))
    }

    fn ends(&self) -> [Pointer; 2] {
        // SAFETY: they are the caller's.
        self.ends.each_ref().map(|end| unsafe { Pointer::new(end.get()) })
    }

    /// Notes an argument, and asks for an event where the caller wants none.
    fn see(&self, name: &str, value: &mut dyn Any) {
        let size = match value.downcast_ref::<ur_rect_region_t>() {
            Some(region) => Some(region.width.wrapping_mul(region.height).wrapping_mul(region.depth)),
            None => value.downcast_ref::<usize>().map(|size| *size as u64),
        };
        match name {
            "hKernel" => self.kernel.set(value.downcast_ref().copied().unwrap_or_default()),
            "pDst" => self.ends[0].set(value.downcast_ref::<*mut c_void>().copied().unwrap_or_default()),
            "pSrc" => {
                self.ends[1].set(value.downcast_ref().copied().unwrap_or_default());
                let [to, from] = self.ends();
                self.library_call.set(library_call::Call::of_copy(to, from).map(library_call::Call::name));
            }
            "size" if self.library_call.get().is_some() => {}
            // An image's region counts pixels.
            "size" | "count" | "width" | "height" | "region" if !self.function.contains("Image") => {
                self.bytes.set(size.map(|size| size.wrapping_mul(self.bytes.get().unwrap_or(1))));
            }
            "phEvent" if self.is_timed() => {
                if let Some(place) = value.downcast_mut::<*mut ur_event_handle_t>() {
                    *place = if place.is_null() { self.own_event.as_ptr() } else { *place };
                    self.event.set(*place);
                }
            }
            _ => {}
        }
    }

    fn finish(&self, result: ur_result_t, arguments: &[(&str, &dyn Debug)]) {
        let (function, start, end) = (self.function, self.start, now());
        _ = contain(|| {
            logging::call(function, || {
                let listed: Vec<_> = arguments.iter().map(|(name, value)| format!("{name}={value:?}")).collect();
                let time = Duration::from_nanos(end - start);
                format!("({}) = {result:?} in {time:?} on thread {}", listed.join(", "), thread_id())
            });
            let Some(reporter) = trace::reporter() else { return Ok(()) };
            if reporter.wants_calls() {
                let result = result.name().filter(|_| result != UR_RESULT_SUCCESS).unwrap_or_default();
                reporter.send(&Record::Call { function, result, thread: thread_id(), start, end });
            }
            if result == UR_RESULT_SUCCESS { (plain().follow_up)(self) } else { Ok(()) }
        });
    }
}

fn follow_up<B: WithBuffers>(call: &Call) -> Result<()> {
    if ["urQueueFinish", "urEventWait", "urQueueRelease", "urContextRelease"].contains(&call.function) {
        Commands::<B>::with(Commands::after_wait);
    }
    if call.event.get().is_null() {
        return Ok(());
    }
    // SAFETY: the call succeeded, so its kernel is live or absent, and it has put a live event there.
    let (event, kernel) = unsafe {
        let event = Object::<Event<B>>::from_handle(call.event.get().read_unaligned(), "phEvent")?.share();
        if !call.own_event.get().is_null() {
            Object::<Event<B>>::release(call.own_event.replace(null_mut()))?;
        }
        (event, (!call.kernel.get().is_null()).then(|| Object::<Kernel<B>>::from_handle(call.kernel.get(), "hKernel")))
    };
    let kernel = kernel.transpose()?;
    let name = kernel.map_or_else(|| name_of(call, &event), |kernel| kernel.name.clone());
    // A queue that came from a native one may record no times.
    if event.queue().is_some_and(|queue| queue.flags.has(UR_QUEUE_FLAG_PROFILING_ENABLE)) {
        let is_kernel = kernel.is_some() || call.library_call.get().is_some();
        let pending = Pending { event, name, is_kernel, bytes: call.bytes.get().unwrap_or(0) };
        Commands::with(|commands| commands.add(pending));
    }
    Ok(())
}

fn name_of<B: Backend>(call: &Call, event: &Event<B>) -> String {
    if let Some(name) = call.library_call.get() {
        return name.to_string_lossy().into_owned();
    }
    let name = call.function.trim_start_matches("ur").trim_start_matches("Enqueue").trim_end_matches("Exp");
    if !name.starts_with("USMMemcpy") {
        return name.to_owned();
    }
    let [to, from] = call.ends().map(|end| {
        let allocation = event.context().usm.allocation_at(end).flatten();
        allocation.map_or("other".to_owned(), |it| format!("{:?}", it.location.kind).to_lowercase())
    });
    format!("{name} {from} to {to}")
}

/// The first items of an array.
unsafe fn list<T: Debug>(items: *const T, count: u32) -> impl Debug {
    const SHOWN: u32 = 3;
    fmt::from_fn(move |f| {
        if items.is_null() {
            return items.fmt(f);
        }
        let mut list = f.debug_list();
        // SAFETY: an array that is not null has `count` items.
        list.entries((0..count.min(SHOWN)).map(|index| unsafe { items.add(index as usize).read_unaligned() }));
        if count > SHOWN { list.finish_non_exhaustive() } else { list.finish() }
    })
}

unsafe fn text(text: *const c_char) -> impl Debug {
    // SAFETY: text that is not null ends in a NUL.
    fmt::from_fn(move |f| if text.is_null() { text.fmt(f) } else { unsafe { CStr::from_ptr(text) }.fmt(f) })
}

unsafe fn output<T: Debug>(place: *mut T, result: ur_result_t) -> impl Debug {
    fmt::from_fn(move |f| match place.is_null() || result != UR_RESULT_SUCCESS {
        true => place.fmt(f),
        // SAFETY: the call has written it.
        false => write!(f, "->{:?}", unsafe { place.read_unaligned() }),
    })
}

macro_rules! shown {
    ($result:ident, $name:ident = value()) => {
        $name
    };
    ($result:ident, $name:ident = text()) => {
        text($name)
    };
    ($result:ident, $name:ident = output()) => {
        output($name, $result)
    };
    ($result:ident, $name:ident = list($count:ident)) => {
        list($name, $count)
    };
}

macro_rules! watch {
    ($export:ident $entry:ident $parameters:tt) => {
        watch!($entry $parameters, Entry::FUNCTIONS[Entry::$entry as usize], plain().entries.$entry);
    };
    ($entry:ident($($name:ident: $type:ty = $shape:ident $count:tt),*), $function:expr, $plain:expr) => {
        unsafe extern "C" fn $entry($($name: $type),*) -> ur_result_t {
            let call = Call { function: $function, start: now(), ..Call::default() };
            // SAFETY: the arguments are the caller's, under the same contract, and an event of our own has a place.
            unsafe {
                let result = ($plain)($({
                    let mut argument = $name;
                    call.see(stringify!($name), &mut argument);
                    argument
                }),*);
                call.finish(result, &[$((stringify!($name), &shown!(result, $name = $shape $count))),*]);
                result
            }
        }
    };
}

for_each_entry!(watch);

watch! {
    urKernelLaunch(
        hQueue: ur_queue_handle_t = value(),
        hKernel: ur_kernel_handle_t = value(),
        pRange: *const urox_range_t = value(),
        numArguments: u32 = value(),
        pArguments: *const urox_argument_t = value(),
        numEventsInWaitList: u32 = value(),
        phEventWaitList: *const ur_event_handle_t = list(numEventsInWaitList),
        phEvent: *mut ur_event_handle_t = output()
    ),
    "urKernelLaunch",
    plain().launch
}
