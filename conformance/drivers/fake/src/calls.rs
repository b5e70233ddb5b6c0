//! What happens around every exported call: counting, failing on request, and logging.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::config::{SETTINGS, reject};
use crate::error::{Code, Error, Result};

static CALLED: Mutex<Vec<&'static Call>> = Mutex::new(Vec::new());
static RULES: Mutex<Vec<Rule>> = Mutex::new(Vec::new());
static HAS_RULES: LazyLock<AtomicBool> = LazyLock::new(|| {
    let text = std::env::var("UROX_FAKE_FAIL").unwrap_or_default();
    *RULES.lock() = rules(&text).unwrap_or_else(|| reject("UROX_FAKE_FAIL", &text));
    AtomicBool::new(!text.is_empty())
});
pub(crate) static LAST_PROBLEM: Mutex<String> = Mutex::new(String::new());

thread_local! {
    static IN_PROGRESS: Cell<&'static str> = const { Cell::new("") };
}

/// One exported function.
pub struct Call {
    name: &'static str,
    count: AtomicU64,
}

impl Call {
    pub const fn new(name: &'static str) -> Self {
        Self { name, count: AtomicU64::new(0) }
    }

    #[inline]
    pub fn run(&'static self, body: impl FnOnce() -> Result) -> Code {
        if self.count.fetch_add(1, Relaxed) == 0 {
            CALLED.lock().push(self);
        }
        let guarded = AssertUnwindSafe(|| {
            if HAS_RULES.load(Relaxed) {
                IN_PROGRESS.set(self.name);
                apply_rules(None)?;
            }
            crate::capture::admit(self.name)?;
            crate::sweep::unless_failed(self.name, body)
        });
        match catch_unwind(guarded).unwrap_or_else(|_| Err(Code::UNKNOWN.because("the fake driver panicked"))) {
            Ok(()) => Code::SUCCESS,
            Err(error) => note(self.name, &error),
        }
    }
}

/// Keeps the reason for a failure where a test or a person can find it.
#[cold]
pub(crate) fn note(place: &str, error: &Error) -> Code {
    if error.code != Code::NOT_READY {
        let problem = format!("{place}: error {}: {}", error.code.0, error.reason);
        // A real GPU would have run the instruction, so nothing else would explain this failure.
        if SETTINGS.log || error.code == Code::ILLEGAL_INSTRUCTION {
            eprintln!("fake GPU: {problem}");
        }
        *LAST_PROBLEM.lock() = problem;
    }
    error.code
}

fn unversioned(name: &str) -> &str {
    name.trim_end_matches("_v2").trim_end_matches("R0600")
}

/// How often each function has been called, by its name without a version suffix.
pub(crate) fn counts() -> Vec<(&'static str, u64)> {
    CALLED.lock().iter().map(|call| (unversioned(call.name), call.count.load(Relaxed))).collect()
}

pub(crate) fn count(name: &str) -> u64 {
    counts().iter().filter(|(called, _)| name == "*" || *called == unversioned(name)).map(|(_, count)| count).sum()
}

struct Rule {
    function: String,
    code: Code,
    device: Option<usize>,
    calls: std::ops::RangeInclusive<u64>,
    seen: u64,
}

fn rules(text: &str) -> Option<Vec<Rule>> {
    let rule = |text: &str| {
        let mut fields = text.split(':').map(str::trim);
        let (function, code) = (unversioned(fields.next()?).to_owned(), Code(fields.next()?.parse().ok()?));
        let mut rule = Rule { function, code, device: None, calls: 1..=u64::MAX, seen: 0 };
        for field in fields {
            let (key, value) = field.split_once('=')?;
            match (key, value.parse().ok()?) {
                ("call", nth) => rule.calls = nth..=nth,
                ("from", nth) => rule.calls = nth..=u64::MAX,
                ("device", ordinal) => rule.device = Some(ordinal as usize),
                _ => return None,
            }
        }
        Some(rule)
    };
    text.split(',').filter(|text| !text.trim().is_empty()).map(rule).collect()
}

/// Replaces the rules for failing calls, unless `text` is malformed.
pub(crate) fn set_rules(text: &str) -> bool {
    let Some(rules) = rules(text) else { return false };
    HAS_RULES.store(!rules.is_empty(), Relaxed);
    *RULES.lock() = rules;
    true
}

/// Tells the rules which device the call in progress has turned out to be about.
pub(crate) fn concerns_device(ordinal: usize) -> Result {
    if !HAS_RULES.load(Relaxed) {
        return Ok(());
    }
    let outcome = apply_rules(Some(ordinal));
    IN_PROGRESS.set("");
    outcome
}

fn apply_rules(device: Option<usize>) -> Result {
    let function = unversioned(IN_PROGRESS.get());
    let mut outcome = Ok(());
    for rule in RULES.lock().iter_mut().filter(|rule| rule.function == function && rule.device == device) {
        rule.seen += 1;
        outcome = outcome.and(rule.code.unless(!rule.calls.contains(&rule.seen), "the test asked for this failure"));
    }
    outcome
}
