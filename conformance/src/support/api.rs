//! The adapter's C entry points, under their own names.
//!
//! They are not marked `unsafe`, though a wrong pointer can crash them: giving an adapter wrong arguments is this
//! program's job, and it does so only in a worker process, whose crash is a result.
#![allow(unsafe_code, non_snake_case, clippy::too_many_arguments)]

use std::ffi::{CStr, c_char};
use std::mem::ManuallyDrop;
use std::path::Path;
use std::ptr::{null, null_mut};
use std::sync::{Mutex, OnceLock};

use libloading::Library;
use urox_abi::*;

use crate::case::{Checked, Stop, failure, require};

struct Loaded {
    table: ur_dditable_t,
    /// Present if the adapter is Urox's.
    extensions: Option<urox_extension_table_t>,
    library: Mutex<Option<Library>>,
}

/// What a loader answers for a function that the adapter left out.
const EMPTY_SLOT: ur_result_t = UR_RESULT_ERROR_UNINITIALIZED;

static LOADED: OnceLock<Loaded> = OnceLock::new();
static ADAPTER: OnceLock<super::Adapter> = OnceLock::new();

fn loaded() -> &'static Loaded {
    LOADED.get().expect("a worker loads its adapter first")
}

pub fn load(path: &Path) -> Result<(), String> {
    // SAFETY: running the library that the user named is the purpose of this program.
    let library = unsafe { Library::new(path) }.map_err(|error| format!("{:#}", anyhow::anyhow!(error)))?;
    // Unloading after a failure could crash before the reason is reported.
    let library = ManuallyDrop::new(library);
    let table = loader_exports(&library).unwrap_or_else(|| adapter_tables(&library))?;

    type GetExtensions = unsafe extern "C" fn(usize, *mut urox_extension_table_t) -> ur_result_t;
    let mut extensions = urox_extension_table_t::default();
    let size = size_of_val(&extensions);
    // SAFETY: this is the signature in urox.h, and the size is that of the table.
    let asked = unsafe { library.get::<GetExtensions>("uroxGetExtensionTable").map(|get| get(size, &mut extensions)) };
    let extensions =
        asked.ok().map(|code| succeeded("uroxGetExtensionTable", code).map(|()| extensions)).transpose()?;
    LOADED.get_or_init(|| Loaded { table, extensions, library: Mutex::new(Some(ManuallyDrop::into_inner(library))) });
    Ok(())
}

fn succeeded(name: &str, code: ur_result_t) -> Result<(), String> {
    if code == UR_RESULT_SUCCESS { Ok(()) } else { Err(format!("{name} returned {code:?}")) }
}

/// `None` if the library is no loader. A loader's table getters would bypass its layers, so this takes its exports.
fn loader_exports(library: &Library) -> Option<Result<ur_dditable_t, String>> {
    type Init = unsafe extern "C" fn(u32, ur_loader_config_handle_t) -> ur_result_t;
    // SAFETY: this is the signature in ur_api.h, and the configuration is optional.
    let code = unsafe { library.get::<Init>("urLoaderInit").ok()?(0, null_mut()) };
    let mut table = ur_dditable_t::default();
    macro_rules! resolve {
        ($table:ident, $name:ident $parameters:tt) => {
            // SAFETY: the export and the slot of one name have one signature.
            table.$table.$name = unsafe { library.get(stringify!($name)) }.ok().map(|symbol| *symbol);
        };
    }
    for_each_function!(resolve);
    Some(succeeded("urLoaderInit", code).map(|()| table))
}

fn adapter_tables(library: &Library) -> Result<ur_dditable_t, String> {
    type Getter<Table> = unsafe extern "C" fn(ur_api_version_t, *mut Table) -> ur_result_t;
    let mut table = ur_dditable_t::default();
    macro_rules! fill {
        ($field:ident, $type:ident, $getter:ident) => {
            let name = stringify!($getter);
            // SAFETY: every table getter has this signature, and writes only its own table.
            match unsafe {
                library.get::<Getter<$type>>(name).map(|get| get(UR_API_VERSION_CURRENT, &mut table.$field))
            } {
                Ok(code) => succeeded(name, code)?,
                Err(_) if name.contains("Exp") => {}
                Err(_) => return Err(format!("it does not export {name}, so it is no adapter for oneAPI 2025.3")),
            }
        };
    }
    for_each_table!(fill);
    Ok(table)
}

/// Closes the library, as a loader does at teardown. No entry point may be called afterwards.
pub fn unload() -> Checked {
    let library = loaded().library.lock().map_err(failure)?.take();
    library.map_or(Ok(()), Library::close).map_err(failure)
}

/// Tears a loader down, closes the library, and opens it again. Urox's libraries stay where they were.
pub fn reload(path: &Path) -> Checked {
    let mut slot = loaded().library.lock().map_err(failure)?;
    let library = slot.take().ok_or_else(|| failure("the library is closed"))?;
    // SAFETY: this is the signature in ur_api.h.
    let code = unsafe { library.get::<unsafe extern "C" fn() -> ur_result_t>("urLoaderTearDown").map(|end| end()) };
    code.map_or(Ok(()), |code| succeeded("urLoaderTearDown", code)).map_err(failure)?;
    library.close().map_err(failure)?;
    // SAFETY: as in `load`.
    let library = slot.insert(unsafe { Library::new(path) }.map_err(failure)?);
    loader_exports(library).unwrap_or_else(|| adapter_tables(library)).map(drop).map_err(failure)
}

pub fn is_urox() -> bool {
    loaded().extensions.is_some()
}

/// Whether the library is one of Urox's adapters, or Urox's loader.
pub fn is_urox_or_its_loader() -> bool {
    // SAFETY: the symbol is not used.
    let has_extension = |library: &Library| unsafe { library.get::<*const ()>("urKernelLaunch") }.is_ok();
    is_urox() || loaded().library.lock().is_ok_and(|library| library.as_ref().is_some_and(has_extension))
}

/// Names the adapter that [`last_error`] asks.
pub fn take_errors_from(adapter: super::Adapter) {
    ADAPTER.get_or_init(|| adapter);
}

/// The message that the adapter stored for this thread's last failure.
pub fn last_error() -> String {
    let (mut message, mut native) = (null(), 0);
    if let Some(adapter) = ADAPTER.get() {
        // Upstream's adapters return the stored error here, so the result says nothing about this call.
        let _ = urAdapterGetLastError(**adapter, &mut message, &mut native);
    }
    c_text(message).unwrap_or_default()
}

/// Copies a string that the adapter owns.
pub fn c_text(text: *const c_char) -> Option<String> {
    // SAFETY: the specification has the adapter end such strings with a NUL.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}

/// The result of one call, which the case must judge.
#[must_use]
#[derive(Clone, Copy)]
pub struct Call {
    pub function: &'static str,
    pub code: ur_result_t,
}

impl Call {
    #[track_caller]
    pub fn ok(self) -> Checked {
        self.gives(UR_RESULT_SUCCESS)
    }

    #[track_caller]
    pub fn gives(self, expected: ur_result_t) -> Checked {
        self.gives_one_of(&[expected])
    }

    #[track_caller]
    pub fn gives_one_of(self, expected: &[ur_result_t]) -> Checked {
        if expected.contains(&self.code) {
            return Ok(());
        }
        Err(self.unexpected(&expected.iter().map(|code| format!("{code:?}")).collect::<Vec<_>>().join(" or ")))
    }

    /// For a failure whose code the specification leaves open. It must still say something.
    #[track_caller]
    pub fn fails(self) -> Checked {
        let vague = [UR_RESULT_SUCCESS, UR_RESULT_ERROR_UNKNOWN].contains(&self.code);
        if vague { Err(self.unexpected("a specific error")) } else { Ok(()) }
    }

    /// For a call that the specification lets an adapter refuse: a refusal skips the case.
    pub fn optional(self) -> Checked<Self> {
        let refused = [UR_RESULT_ERROR_UNSUPPORTED_FEATURE, UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION];
        if refused.contains(&self.code) {
            require(false, format_args!("{} returned {:?}", self.function, self.code))?;
        }
        Ok(self)
    }

    #[track_caller]
    fn unexpected(self, expected: &str) -> Stop {
        let explained = self.code == UR_RESULT_ERROR_ADAPTER_SPECIFIC
            || (self.code != UR_RESULT_SUCCESS && is_urox_or_its_loader());
        let explanation = if explained { format!(" [{}]", last_error()) } else { String::new() };
        failure(format!("{} returned {:?}{explanation}, expected {expected}", self.function, self.code))
    }
}

macro_rules! entry_point {
    ($table:ident, $name:ident($($parameter:ident: $type:ty),*)) => {
        pub fn $name($($parameter: $type),*) -> Call {
            // SAFETY: the slot has this signature. For the arguments, see the top of the file.
            let code = loaded().table.$table.$name.map(|function| unsafe { function($($parameter),*) });
            Call { function: stringify!($name), code: code.unwrap_or(EMPTY_SLOT) }
        }
    };
}
for_each_function!(entry_point);

pub fn urKernelLaunch(
    queue: ur_queue_handle_t,
    kernel: ur_kernel_handle_t,
    range: *const urox_range_t,
    (argument_count, arguments): (u32, *const urox_argument_t),
    (event_count, events): (u32, *const ur_event_handle_t),
    event: *mut ur_event_handle_t,
) -> Call {
    let slot = loaded().extensions.and_then(|table| table.urKernelLaunch);
    // SAFETY: as for every other entry point.
    let code = slot
        .map(|launch| unsafe { launch(queue, kernel, range, argument_count, arguments, event_count, events, event) });
    Call { function: "urKernelLaunch", code: code.unwrap_or(EMPTY_SLOT) }
}

/// The bytes of an argument of any type. The largest is a rectangle.
pub type Word = [u64; 3];

/// An entry point as data, for the cases that sweep all of them.
#[derive(Clone, Copy)]
pub struct EntryPoint {
    pub name: &'static str,
    /// Each parameter's name and Rust type.
    pub parameters: &'static [(&'static str, &'static str)],
    pub is_filled: fn() -> bool,
    pub call: fn(&[Word]) -> Call,
}

pub fn entry_points() -> Vec<EntryPoint> {
    fn next<'a, T>(words: &mut impl Iterator<Item = &'a Word>) -> T {
        const { assert!(size_of::<T>() <= size_of::<Word>()) };
        // SAFETY: parameters are numbers, pointers and records of numbers. The sweeps give a `bool` 0 or 1.
        unsafe { std::mem::transmute_copy(words.next().expect("a word for each parameter")) }
    }
    let mut all = Vec::with_capacity(size_of::<ur_dditable_t>() / size_of::<usize>());
    macro_rules! describe {
        ($table:ident, $name:ident($($parameter:ident: $type:ty),*)) => {
            all.push(EntryPoint {
                name: stringify!($name),
                parameters: &[$((stringify!($parameter), stringify!($type))),*],
                is_filled: || loaded().table.$table.$name.is_some(),
                call: |words| {
                    let mut words = words.iter();
                    $name($(next::<$type>(&mut words)),*)
                },
            });
        };
    }
    for_each_function!(describe);
    all
}

/// The table through which a loader would dispatch a call on this handle.
pub fn table_of<T>(handle: *mut T) -> Option<&'static ur_dditable_t> {
    // SAFETY: from oneAPI 2025.3 on, every handle starts with a pointer to its adapter's table.
    unsafe { handle.cast::<*const ur_dditable_t>().read().as_ref() }
}
