//! What adapters tell `urox run --trace` and `--stats`, and the shared memory through which they tell it.

mod ring;

pub use ring::{Collector, Reporter, VARIABLE, now, process_id, thread_id};
use serde::{Deserialize, Serialize};

/// Times are those of [`now`].
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Record<'a> {
    Process {
        name: &'a str,
    },
    Call {
        function: &'a str,
        result: &'a str,
        thread: u32,
        start: u64,
        end: u64,
    },
    #[serde(borrow)]
    Command(Command<'a>),
    #[serde(borrow)]
    Pool(PoolChange<'a>),
    /// A thread has taken this long to get machine code.
    Compilation {
        source: CodeSource,
        nanoseconds: u64,
    },
    #[serde(borrow)]
    Specialization(Specialization<'a>),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum CodeSource {
    Cache,
    Compiler,
    /// The program did not wait for it.
    BackgroundCompiler,
}

/// A kernel as compiled for certain launches. A later record about the same ones replaces an earlier one.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Specialization<'a> {
    pub kernel: &'a str,
    pub assumptions: &'a str,
    /// The tactic of its fastest form, and the nanoseconds of that and of the generic kernel. The faster is used.
    pub outcome: Option<(&'a str, [u64; 2])>,
}

/// Something that a device has done.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Command<'a> {
    pub name: &'a str,
    pub is_kernel: bool,
    /// Zero where there is no such thing.
    pub bytes: u64,
    pub device: &'a str,
    /// No other living queue of the process has this number.
    pub queue: u64,
    pub start: u64,
    pub end: u64,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct PoolChange<'a> {
    pub pool: &'a str,
    pub time: u64,
    /// Bytes that the program has allocated or freed.
    pub used: i64,
    /// Bytes that the driver has given or got back.
    pub held: i64,
}
