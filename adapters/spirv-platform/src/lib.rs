//! The SPIR-V platform: a second platform on which the GPUs of a [`Driver`] run spir64 programs.
//!
//! libsycl gives SPIR-V only to a platform that reports OpenCL, so this one does. Its queues, memory and launches are
//! those of `urox-stream`. All that is particular to a vendor is behind [`Toolchain`]: an adapter implements that,
//! returns [`offer`] from `Driver::offer`, and names its driver in [`declare!`].
//!
//! | Module | Job |
//! |---|---|
//! | `offer` | Decides whether a process is shown the native platform, this one, or both |
//! | `platform` | Answers the queries that differ here, and is what `urox-stream` calls |
//! | `applications` | What particular applications need |
//! | `opencl` | The OpenCL objects that serve as native handles |
//! | `code` | Translates, compiles and loads a program's kernels, each on its first use |
//! | `forms` | Makes a kernel's specialized forms, and keeps the record of them |
//! | `unfinished` | Hands the code that a run has not compiled to the next |
//! | `load` | Loads one compiled kernel |
//!
//! Each module uses only those below it. Locks are taken in this order: an OpenCL program's list of linked code, a
//! kernel's slot, its program's global variables.

mod applications;
mod code;
mod forms;
mod load;
mod offer;
mod opencl;
mod platform;
mod unfinished;

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

pub use offer::offer;
use urox_core::abi::UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE;
use urox_core::image::Target;
use urox_core::{Error, Result};
use urox_spirv::Translation;
use urox_stream::driver::Api;
use urox_stream::{Driver, Gpu};

/// Turns translated kernels into machine code for one vendor's GPUs.
pub trait Toolchain: Sized + Send + Sync + 'static {
    type Driver: Driver;

    /// The vendor, as the platform's name and messages call it.
    const BRAND: &str;
    /// The first word of the triple of the images that the native platform runs.
    const NATIVE_TRIPLE: &str;

    /// Must be quick, since most processes compile nothing. An error says what is missing and how to get it.
    fn find(api: &Api<Self::Driver>) -> std::result::Result<Self, String>;

    /// The GPU as a device that takes SPIR-V.
    fn target(gpu: &Gpu<Self::Driver>) -> Target;

    fn has_fp16(gpu: &Gpu<Self::Driver>) -> bool;

    /// What the translator is told about the GPU.
    fn translates_for(gpu: &Gpu<Self::Driver>) -> urox_spirv::Gpu;

    /// Fails if a part that the kernel needs is not installed. It compiles nothing.
    fn check(&self, gpu: &Gpu<Self::Driver>, kernel: &Translation) -> Result<()>;

    /// Loads the compiler ahead of its first use.
    fn load(&self);

    /// A binary that the driver loads, from the disk cache if it is there.
    fn compile(&self, gpu: &Gpu<Self::Driver>, kernel: &Translation) -> Result<Vec<u8>>;

    /// That binary, only if it is in the disk cache.
    fn look_up(&self, gpu: &Gpu<Self::Driver>, kernel: &Translation) -> Option<Vec<u8>>;
}

/// States in the adapter's file that it has this platform, where the loader and `urox` read it without loading that.
#[macro_export]
macro_rules! declare {
    ($driver:ty) => {
        // Being exported keeps it from the linker's garbage collection.
        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        #[unsafe(link_section = ".urox.spirv")]
        static UROX_SPIRV_PLATFORM: [u32; 2] =
            [<$driver as urox_stream::driver::Runtime>::KIND.0, <$driver as urox_stream::driver::Devices>::VENDOR_ID];
    };
}

pub fn build_failure(error: impl ToString) -> Error {
    Error::new(UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE, error.to_string())
}

/// Writes one form of a kernel's code into the folder that `UROX_DUMP_DIR` names, if it names one.
pub fn dump(kernel: &Translation, extension: &str, code: &[u8]) {
    const NAME_LENGTH: usize = 160;
    let Some(folder) = urox_core::settings::DUMP_DIR.get() else { return };
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&kernel.ir);
    let file = folder.join(format!("{:.NAME_LENGTH$}-{hash:016x}.{extension}", kernel.symbol));
    if let Err(error) = fs::create_dir_all(&folder).and_then(|()| fs::write(&file, code)) {
        eprintln!(
            "urox: cannot write {}: {error}; set UROX_DUMP_DIR to a folder that you can write to",
            file.display()
        );
    }
}

/// Logs how long a step of a kernel's compilation took.
pub fn timed<T>(step: &str, work: impl FnOnce() -> T) -> T {
    let (start, outcome) = (std::time::Instant::now(), work());
    tracing::debug!("{step} in {} µs", start.elapsed().as_micros());
    outcome
}
