//! The seam through which a kernel gets forms that are specialized for its launches.

use urox_core::Result;
use urox_tuning::{Assumptions, Tactic, Tunable};

use super::{Code, Entry};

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
    fn tunable(&self) -> &Tunable;

    /// What an earlier run has written.
    fn read_record(&self) -> Option<Vec<u8>>;

    fn write_record(&self, record: &[u8]);

    /// `None` if it takes more effort than that.
    fn compile(&self, assumptions: &Assumptions, tactic: Tactic, effort: Effort) -> Result<Option<Compiled>>;
}
