//! Explains the two failures that libsycl meets without calling an adapter: it finds no device, or no code for one.
//!
//! Nothing is looked at until the program ends in an uncaught SYCL exception or with a failing status.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::panic::catch_unwind;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::{env, process, ptr};

use libloading::os::unix::Library;
use urox_image::names::{printable, readable};
use urox_image::program::missing_code;

use crate::objects::Device;
use crate::{LOG, target};

/// The devices on which queues were made, by the address of their handles. Nothing waits for this lock: after a `fork`
/// it may have no owner, and the worst outcome is a failure that goes unexplained.
static USED: Mutex<Vec<(usize, urox_image::Device)>> = Mutex::new(Vec::new());
static WATCH: OnceLock<Option<Watch>> = OnceLock::new();

type Handler = Option<unsafe extern "C-unwind" fn()>;

/// What libsycl and the C++ library under it export, by the Itanium ABI.
struct Watch {
    /// A forked child inherits the handlers, but its failures are its own.
    process: u32,
    next_handler: Handler,
    /// A `std::type_info` is the address of a table and then that of a name.
    current_type: unsafe extern "C" fn() -> *const [*const c_char; 2],
    /// A `std::exception_ptr` is the address of the thrown object, and is returned through a hidden pointer.
    current_exception: unsafe extern "C" fn(*mut *const c_void),
    what: unsafe extern "C" fn(*const c_void) -> *const c_char,
}

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// `libsycl` is loaded. The loader is never unloaded, so the handlers stay valid.
pub(crate) fn watch(libsycl: &Path) {
    // SAFETY: each symbol has the type that its name encodes, and the library is kept for good.
    WATCH.get_or_init(|| unsafe {
        let library = Library::open(Some(libsycl), libc::RTLD_LAZY | libc::RTLD_NOLOAD).ok()?;
        let library = std::mem::ManuallyDrop::new(library);
        let set_terminate: unsafe extern "C" fn(Handler) -> Handler = *library.get("_ZSt13set_terminatePFvvE").ok()?;
        let current_type = *library.get("__cxa_current_exception_type").ok()?;
        let current_exception = *library.get("_ZSt17current_exceptionv").ok()?;
        let what = *library.get("_ZNK4sycl3_V19exception4whatEv").ok()?;
        on_exit(at_exit, ptr::null_mut());
        let next_handler = set_terminate(Some(at_terminate));
        Some(Watch { process: process::id(), next_handler, current_type, current_exception, what })
    });
}

pub(crate) fn note_queue(device: &Device) {
    if let (Some(Some(_)), Ok(mut used)) = (WATCH.get(), USED.try_lock())
        && used.iter().all(|(address, _)| *address != device.address())
        && let Some(target) = target::of(device)
    {
        used.push((device.address(), urox_image::Device { name: device.name(), target }));
    }
}

impl Watch {
    /// The text of the exception that is being handled, if it is a `sycl::exception`.
    fn sycl_exception(&self) -> Option<String> {
        let mut thrown = ptr::null();
        // SAFETY: the object is read only if it has exactly the type that `what` is a method of. The reference to it
        // is never released, since the process is ending.
        unsafe {
            let [_, name] = *(self.current_type)().as_ref()?;
            (CStr::from_ptr(name) == c"N4sycl3_V19exceptionE").then(|| (self.current_exception)(&mut thrown))?;
            (!thrown.is_null()).then(|| CStr::from_ptr((self.what)(thrown)).to_string_lossy().into_owned())
        }
    }
}

unsafe extern "C-unwind" fn at_terminate() {
    let Some(Some(watch)) = WATCH.get() else { process::abort() };
    _ = catch_unwind(|| {
        let Some(text) = watch.sycl_exception() else { return };
        if text.starts_with("No device of requested type") {
            let program = env::current_exe().unwrap_or_default();
            LOG.warn(format_args!("the program found no device; `urox doctor {}` says why", program.display()));
        } else {
            explain_missing_code(text.strip_prefix("No kernel named ").and_then(|rest| rest.split(' ').next()));
        }
    });
    // SAFETY: it is the handler that was in force.
    watch.next_handler.inspect(|next| unsafe { next() });
    process::abort()
}

extern "C" fn at_exit(status: c_int, _: *mut c_void) {
    if status != 0 && WATCH.get().is_some_and(|watch| watch.as_ref().is_some_and(|it| it.process == process::id())) {
        _ = catch_unwind(|| explain_missing_code(None));
    }
}

/// Where it is not known which `kernel` was wanted, it speaks only if none could have run on any device in use.
fn explain_missing_code(kernel: Option<&str>) {
    let Some(used) = USED.try_lock().ok().filter(|used| !used.is_empty()) else { return };
    let map = |path: PathBuf| Some((urox_loaded::map(&path)?, path.canonicalize().ok()?));
    let (maps, paths): (Vec<_>, Vec<_>) = urox_loaded::files().into_iter().filter_map(map).unzip();
    let files: Vec<_> = maps.iter().map(|map| &map[..]).collect();
    let answers = used.iter().map(|(_, device)| Some((device, missing_code(&files, kernel, device)?)));
    let (answers, what): (Vec<_>, _) = match kernel {
        Some(kernel) => (answers.flatten().collect(), format!("kernel {} of", readable(kernel))),
        None => (
            answers.collect::<Option<_>>().unwrap_or_default(),
            "any kernel of this process, such as those of".to_owned(),
        ),
    };
    for (device, (file, assessment)) in answers {
        let (file, why) = (printable(&paths[file].to_string_lossy()), assessment.to_string().replace('\n', "\n  "));
        LOG.warn(format_args!("{} cannot run {what} {file}.\n  {why}", device.name));
    }
}
