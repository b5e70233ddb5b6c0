//! What an adapter prints, as `UROX_LOG` or upstream's variables ask.

use std::fmt::Display;
use std::sync::OnceLock;
use std::time::Instant;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use urox_abi::{Entry, UR_BACKEND_CUDA, UR_BACKEND_HIP, ur_backend_t};
use urox_settings::{Misread, UrLog};

use super::log_lines::LogLines;
use crate::settings;

/// The target of calls, followed by `::` and the function.
const CALLS: &str = "call";

struct Logging {
    filter: Targets,
    start: Instant,
    is_off: bool,
    logs_calls: bool,
    options: UrLog,
    aborts: bool,
}

static LOGGING: OnceLock<Logging> = OnceLock::new();

/// `None` for text that is no filter. A word that is not a level would be taken for a target, and select nothing.
fn parse(text: &str) -> Option<Targets> {
    let terms: Vec<_> = text.split(',').map(|term| term.replace(' ', "")).filter(|term| !term.is_empty()).collect();
    let filter: Targets = terms.join(",").parse().ok()?;
    let exists = |target: &str| target.starts_with("ur") || target.split("::").next() == Some(CALLS);
    let all_exist = filter.iter().all(|(target, _)| exists(target)) || terms.iter().all(|term| term.contains('='));
    all_exist.then_some(filter)
}

pub fn start(backend: ur_backend_t) {
    let name = format!("{backend:?}").replace("UR_BACKEND_", "");
    LOGGING.get_or_init(|| {
        let options = UrLog::read(&format!("UR_LOG_{name}"));
        // Upstream's adapters log their calls at `debug`.
        let upstreams = [("debug", "trace"), ("info", "debug"), ("warning", "warn"), ("error", "error")];
        let upstreams = upstreams.iter().find(|(theirs, _)| *theirs == options.level).map(|(_, ours)| *ours);
        let text = settings::LOG.get().or(upstreams.map(str::to_owned));
        let is_off = settings::is_silenced() || (text.is_none() && settings::SUPPRESS_ERRORS.get() == Some(true));
        let filter = text.filter(|_| !is_off).and_then(|text| {
            let wanted = "off, a level such as debug, or a list of target=level such as warn,call=trace";
            parse(&text).or_else(|| {
                Misread { name: settings::LOG.name(), typed: text, wanted }.report();
                None
            })
        });
        let start = Instant::now();
        if let Some(filter) = filter.clone() {
            _ = tracing::subscriber::set_global_default(LogLines { filter, start, write });
        }
        let aborts = match backend {
            UR_BACKEND_CUDA => settings::CUDA_ABORT.get() == Some(true),
            UR_BACKEND_HIP => settings::HIP_ABORT.get() == Some(true),
            _ => false,
        };
        let mut functions = Entry::FUNCTIONS.iter().chain(&["urKernelLaunch"]);
        let logs_calls = filter.as_ref().is_some_and(|filter| functions.any(|name| selects_call(filter, name)));
        Logging { filter: filter.unwrap_or_default(), start, logs_calls, is_off, options, aborts }
    });
}

fn write(line: &str) {
    LOGGING.get().map_or(&UrLog::default(), |logging| &logging.options).write(line);
}

/// A line that the user needs, unless they have asked for none.
pub fn warn(message: impl Display) {
    if !LOGGING.get().is_some_and(|logging| logging.is_off) {
        write(&format!("urox: {message}\n"));
    }
}

/// Whether an error from the driver is to end the process, for a debugger or a core file.
pub fn aborts_on_driver_error() -> bool {
    LOGGING.get().is_some_and(|logging| logging.aborts)
}

/// A filter that does not name calls takes them as part of the module that makes them.
fn selects_call(filter: &Targets, function: &str) -> bool {
    let names_calls = filter.iter().any(|(target, _)| target.starts_with(CALLS));
    let own = || format!("{CALLS}::{}", function.to_lowercase());
    filter.would_enable(&if names_calls { own() } else { "urox_core::boundary".to_owned() }, &Level::TRACE)
}

pub fn logs_calls() -> bool {
    LOGGING.get().is_some_and(|logging| logging.logs_calls)
}

/// `details` are made only if the filter takes this function.
pub fn call(function: &str, details: impl FnOnce() -> String) {
    if let Some(Logging { filter, start, logs_calls: true, .. }) = LOGGING.get()
        && selects_call(filter, function)
    {
        write(&format!("{:.6} TRACE {CALLS}: {function}{}\n", start.elapsed().as_secs_f64(), details()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_are_selected_by_name_or_by_their_module() {
        let selected = |text| ["urDeviceGet", "urQueueFinish"].map(|name| selects_call(&parse(text).unwrap(), name));
        for text in ["trace", "call", "urox_core=trace"] {
            assert_eq!(selected(text), [true; 2], "{text}");
        }
        assert_eq!(selected("trace,call::urdevice=off"), [false, true]);
        assert_eq!(selected("debug,urox_stream=trace"), [false; 2]);
    }

    #[test]
    fn a_misspelled_level_is_no_target() {
        for text in ["debug", "warn, call = trace,", "call::urenqueue", "urox_stream", "other=info"] {
            assert!(parse(text).is_some(), "{text}");
        }
        for text in ["debgu", "call=loud", "info,verbose"] {
            assert!(parse(text).is_none(), "{text}");
        }
    }
}
