//! One of oneMKL's libraries as a process has loaded it, and through it the libsycl and libstdc++ that it uses.

use std::ffi::{CStr, OsStr, c_char};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;

use libloading::os::unix::{Library, RTLD_LAZY};
use parking_lot::Mutex;
use urox_abi::library_call::{self, AskedDevice, LibraryCall};

use crate::cxx::Shared;
use crate::gpu::Gpu;

#[derive(Clone, Copy, PartialEq)]
pub enum Year {
    Y2025,
    /// Its products and transforms refuse GPUs that are not Intel's.
    Y2026,
}

/// `sycl::detail::code_location`, at its largest.
#[repr(C)]
struct CodeLocation(*const c_char, *const c_char, u64, u64);

type Memcpy =
    unsafe extern "C-unwind" fn(*mut Shared, *const Shared, *mut LibraryCall, usize, usize, usize, &CodeLocation);

pub struct Release {
    pub year: Year,
    library: Library,
    base: usize,
    memcpy: Memcpy,
    reference_count: unsafe extern "C-unwind" fn(*const Shared) -> u32,
    state: unsafe extern "C-unwind" fn(*const Shared) -> i32,
    wait: unsafe extern "C-unwind" fn(*const Shared),
}

const MEMCPY: &str = "_ZN4sycl3_V15queue6memcpyEPvPKvmRKSt6vectorINS0_5eventESaIS6_EERKNS0_6detail13code_locationE";
const REFERENCE_COUNT: &str = "_ZNK4sycl3_V15queue8get_infoINS0_4info5queue15reference_countEEENS0_6detail18is_queue_info_descIT_E11return_typeEv";
const STATE: &str = "_ZNK4sycl3_V15queue20ext_oneapi_get_stateEv";
const WAIT: &str = "_ZN4sycl3_V15event4waitEv";
/// `ext::oneapi::experimental::queue_state::recording`.
const RECORDING: i32 = 1;

impl Release {
    /// The library that holds a function, unless it is of a release whose layouts nobody has checked.
    pub fn of(function: usize) -> Option<&'static Self> {
        static KNOWN: Mutex<Vec<&Release>> = Mutex::new(Vec::new());
        let (base, file) = library_at(function)?;
        if let Some(known) = KNOWN.lock().iter().find(|known| known.base == base) {
            return Some(known);
        }
        let release = Box::leak(Box::new(Self::open(base, file)?));
        KNOWN.lock().push(release);
        Some(release)
    }

    fn open(base: usize, file: &OsStr) -> Option<Self> {
        let year = match file.to_string_lossy().rsplit_once(".so.")?.1 {
            "5" => Year::Y2025,
            "6" => Year::Y2026,
            _ => return None,
        };
        let library = already_loaded(file)?;
        // SAFETY: the types are those that the names spell out.
        unsafe {
            let (memcpy, reference_count) = (*library.get(MEMCPY).ok()?, *library.get(REFERENCE_COUNT).ok()?);
            let (state, wait) = (*library.get(STATE).ok()?, *library.get(WAIT).ok()?);
            Some(Self { year, library, base, memcpy, reference_count, state, wait })
        }
    }

    /// # Safety
    /// `T` is the symbol's type.
    pub unsafe fn symbol<T: Copy>(&self, name: &str) -> Option<T> {
        // SAFETY: the caller's promise. The library is never closed.
        unsafe { self.library.get(name) }.ok().map(|symbol| *symbol)
    }

    /// The queue's GPU, if it is a queue of Urox's CUDA adapter.
    ///
    /// # Safety
    /// It is a live `sycl::queue`.
    pub unsafe fn gpu_of(&self, queue: *const Shared) -> Option<&'static Gpu> {
        static ASKED_DEVICE: OnceLock<Option<AskedDevice>> = OnceLock::new();
        // libsycl has loaded its adapters by the time that there is a queue.
        let take_asked_device = (*ASKED_DEVICE.get_or_init(|| {
            let adapter = already_loaded("libur_adapter_cuda.so.0".as_ref())?;
            // SAFETY: this is the export's type, and Urox's adapters are never unloaded.
            unsafe { adapter.get(library_call::ASKED_DEVICE) }.ok().map(|symbol| *symbol)
        }))?;
        take_asked_device();
        // SAFETY: the caller's promise.
        unsafe { (self.reference_count)(queue) };
        Gpu::numbered(take_asked_device())
    }

    /// # Safety
    /// The queue is one of Urox's, and `dependencies` is the address of a `std::vector<sycl::event>`.
    pub unsafe fn enqueue(&self, queue: *const Shared, call: *mut LibraryCall, dependencies: usize) -> Shared {
        let mut event = MaybeUninit::uninit();
        // SAFETY: the caller's promise. The event is written unless it throws.
        unsafe {
            let location = CodeLocation(std::ptr::null(), (*call).name, 0, 0);
            (self.memcpy)(event.as_mut_ptr(), queue, call, library_call::SOURCE, 1, dependencies, &location);
            event.assume_init()
        }
    }

    /// # Safety
    /// It is a live `sycl::queue`.
    pub unsafe fn is_recording(&self, queue: *const Shared) -> bool {
        // SAFETY: the caller's promise.
        unsafe { (self.state)(queue) == RECORDING }
    }

    /// # Safety
    /// It is a `sycl::event`.
    pub unsafe fn wait(&self, event: &Shared) {
        // SAFETY: the caller's promise.
        unsafe { (self.wait)(event) }
    }
}

pub fn already_loaded(name: &OsStr) -> Option<Library> {
    // SAFETY: this loads and runs nothing.
    unsafe { Library::open(Some(name), RTLD_LAZY | libc::RTLD_NOLOAD) }.ok()
}

/// Where the library at an address starts, and its file, if it is one of oneMKL's.
pub fn library_at(address: usize) -> Option<(usize, &'static OsStr)> {
    // SAFETY: `dladdr` takes any address, and oneMKL stays loaded.
    let (base, file) = unsafe {
        let mut about: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address as _, &mut about) != 0).then(|| (about.dli_fbase, CStr::from_ptr(about.dli_fname)))?
    };
    let file = OsStr::from_bytes(file.to_bytes());
    Path::new(file).file_name()?.as_bytes().starts_with(b"libmkl_sycl_").then_some((base.addr(), file))
}
