//! Makes a test driver's calls fail, one chosen call at a time.
//!
//! The driver asks this module before each of its calls. `conformance/drivers/README.md` has the interface.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use libloading::Library;

use super::{Start, eventually};
use crate::case::{Checked, Stop, failure};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The call fails for want of host memory, and later ones work.
    Passing = 1,
    /// The call, and each later one that makes something, fails for want of device memory.
    Exhaustion = 2,
    /// The device stops, and every later call fails.
    Loss = 3,
}

/// Added to a fault: the driver carries the call out before it reports the failure.
const AFTERWARDS: i32 = 4;

/// A function, and which of its calls, counted from 1.
pub type Point = (String, usize);
/// How often each function was called.
pub type Calls = BTreeMap<String, usize>;

/// These only read or set the calling thread's own state, so a real driver cannot fail them.
const INFALLIBLE: [&str; 5] =
    ["cuCtxGetCurrent", "cuCtxSetCurrent", "hipGetDevice", "hipSetDevice", "clGetExtensionFunctionAddressForPlatform"];
const MAKERS: [&str; 6] = ["Alloc", "Create", "Load", "Instantiate", "Reserve", "HostRegister"];
/// A release that fails must still count, and a wait fails only once the work is over.
const FAIL_AFTERWARDS: [&str; 9] =
    ["Destroy", "Release", "Free", "Unload", "Unregister", "MemUnmap", "Synchronize", "Finish", "WaitForEvents"];

fn is_among(function: &str, verbs: &[&str]) -> bool {
    verbs.iter().any(|verb| function.contains(verb))
}

impl Fault {
    pub fn can_strike(self, function: &str) -> bool {
        self != Self::Exhaustion || (is_among(function, &MAKERS) && !function.contains("Get"))
    }
}

/// What the driver was asked to do while it was watched.
#[derive(Default)]
pub struct Watch {
    pub calls: Calls,
    /// How many of those only went on with a spin on a stream, whose length depends on the machine.
    pub spent_spinning: usize,
    pub has_struck: bool,
    is_spinning: bool,
    plan: Option<(Fault, Point)>,
}

static WATCH: Mutex<Option<Watch>> = Mutex::new(None);
static DRIVER: OnceLock<Checked<TestDriver>> = OnceLock::new();

fn watch() -> MutexGuard<'static, Option<Watch>> {
    WATCH.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Watch {
    /// A spin starts with a query of a stream, and lasts until a call that is no part of another such query.
    fn note_spin(&mut self, function: &str) {
        let goes_on = self.is_spinning && is_among(function, &["StreamQuery", "ExchangeStreamCaptureMode"]);
        self.spent_spinning += usize::from(goes_on);
        self.is_spinning = goes_on || function.contains("StreamQuery");
    }

    fn fault_of(&mut self, function: &str) -> Option<Fault> {
        self.note_spin(function);
        let count = self.calls.entry(function.to_owned()).or_default();
        *count += 1;
        let &(fault, (ref chosen, call)) = self.plan.as_ref()?;
        let is_chosen = chosen == function && call == *count;
        self.has_struck |= is_chosen;
        (is_chosen || (self.has_struck && fault != Fault::Passing && fault.can_strike(function))).then_some(fault)
    }
}

unsafe extern "C" fn answer(name: *const u8, length: usize) -> i32 {
    // SAFETY: a driver passes its function's name, which is ASCII, with that length.
    let function = unsafe { str::from_utf8_unchecked(std::slice::from_raw_parts(name, length)) };
    if INFALLIBLE.contains(&function) {
        return 0;
    }
    let Some(fault) = watch().as_mut().and_then(|watch| watch.fault_of(function)) else { return 0 };
    if let (Fault::Loss, Some(Ok(driver))) = (fault, DRIVER.get()) {
        // A lost device touches no memory any more.
        (driver.finish_all)();
    }
    fault as i32 + if is_among(function, &FAIL_AFTERWARDS) { AFTERWARDS } else { 0 }
}

pub struct TestDriver {
    library: &'static Library,
    finish_all: extern "C" fn(),
    live_objects: unsafe extern "C" fn(*mut u8, usize) -> usize,
}

impl TestDriver {
    /// Loads the library for good, which does not initialise it. Without one, the case is skipped.
    pub fn named_in(start: &Start) -> Checked<&'static Self> {
        let path = start.setup.test_driver.as_ref().ok_or_else(|| Stop::Skip("no --test-driver was named".into()))?;
        type AskFirst = unsafe extern "C" fn(unsafe extern "C" fn(*const u8, usize) -> i32);
        // SAFETY: the user named a test driver, whose functions have these signatures.
        let load = || unsafe {
            let library = &*Box::leak(Box::new(Library::new(path)?));
            library.get::<AskFirst>("uroxTestAskFirst")?(answer);
            let (finish_all, live_objects) = (*library.get("uroxTestFinishAll")?, *library.get("uroxTestLiveObjects")?);
            anyhow::Ok(Self { library, finish_all, live_objects })
        };
        let loaded = DRIVER.get_or_init(|| load().map_err(|error| failure(format!("no test driver: {error:#}"))));
        loaded.as_ref().map_err(Clone::clone)
    }

    /// Counts calls from here on, and fails those of the plan.
    pub fn start(&self, plan: Option<(Fault, Point)>) {
        *watch() = Some(Watch { plan, ..Watch::default() });
    }

    pub fn stop(&self) -> Watch {
        watch().take().unwrap_or_default()
    }

    /// Checks that everything which was made has been destroyed. A helper thread may be the last to let go.
    pub fn ends_balanced(&self) -> Checked {
        let live_objects = || {
            let mut text = [0; 512];
            // SAFETY: the buffer has this size.
            let length = unsafe { (self.live_objects)(text.as_mut_ptr(), text.len()) };
            String::from_utf8_lossy(&text[..length]).into_owned()
        };
        eventually("", || Ok(live_objects().is_empty()))
            .map_err(|_| failure(format!("these driver objects were never destroyed: {}", live_objects())))
    }

    /// Gives the number of contexts that have been made on a device.
    pub fn fake_gpu_contexts(&self) -> Checked<extern "C" fn(i32) -> u64> {
        // SAFETY: the signature is the one in the fake GPU's README.
        unsafe { self.library.get("uroxFakeContextsCreated") }.map(|function| *function).map_err(not_the_fake_gpu)
    }

    /// Moves the devices' clock on by some nanoseconds.
    pub fn fake_gpu_clock(&self) -> Checked<extern "C" fn(u64)> {
        // SAFETY: as above.
        unsafe { self.library.get("uroxFakeAdvanceClock") }.map(|function| *function).map_err(not_the_fake_gpu)
    }
}

fn not_the_fake_gpu(_: libloading::Error) -> Stop {
    Stop::Skip("only the fake GPU can show this".to_owned())
}
