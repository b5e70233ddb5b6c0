//! The seam through which a kernel gets forms that are specialized for its launches.

use std::ffi::CStr;
use std::sync::Arc;

use urox_cache::{Cache, Key};
use urox_core::Result;
use urox_tuning::{Assumptions, Tactic, Tunable};

use super::{Code, Entry};
use crate::driver::{Gpu, Vendor};

/// A kernel that has a module to itself.
pub struct Loaded {
    pub entry: Entry,
    pub module: Box<dyn Code>,
}

/// Machine code, as the call that loads it. That call waits for the whole device.
pub type Compiled = Box<dyn FnOnce() -> Result<Loaded> + Send>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// Only the kernel cache is asked.
    LookUp,
    Compile,
}

/// Any thread may call these, and none of them waits for the device.
pub trait Specializer: Send + Sync {
    /// `None` if the kernel cannot be specialized, or if it takes more effort than that to tell.
    fn tunable(&self, effort: Effort) -> Option<&Tunable>;

    /// What an earlier run has written.
    fn read_record(&self) -> Option<Vec<u8>>;

    fn write_record(&self, record: &[u8]);

    /// Loads the compiler, if that is not the driver's.
    fn load_compiler(&self) {}

    /// Says that a form is about to be compiled. If the process ends first, the program's next run may do it early.
    fn promise(&self, _: &Assumptions, _: Tactic) {}

    /// `None` if it takes more effort than that.
    fn compile(&self, assumptions: &Assumptions, tactic: Tactic, effort: Effort) -> Result<Option<Compiled>>;
}

/// Gives one for each of a module's kernels, by its symbol. That must cost next to nothing.
pub type Specializers = Box<dyn Fn(&CStr) -> Arc<dyn Specializer> + Send + Sync>;

/// A place in the kernel cache for what has been found out about a kernel's forms.
pub struct Record(Key);

impl Record {
    /// `code` tells the kernel from all others.
    pub fn new<D: Vendor>(gpu: &Gpu<D>, code: &[&[u8]]) -> Self {
        // Which form is faster depends on the model, and not only on its architecture.
        Self(Key::new([b"forms", gpu.description.name.as_bytes()].into_iter().chain(code.iter().copied())))
    }

    pub fn read(&self) -> Option<Vec<u8>> {
        Cache::shared()?.get(&self.0)
    }

    pub fn write(&self, record: &[u8]) {
        _ = Cache::shared().map(|cache| cache.put(&self.0, record));
    }
}
