use std::fmt;

pub(crate) type Result<T, E = Problem> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("the SPIR-V is malformed: {0}")]
    Malformed(String),
    #[error("Urox cannot translate {0}")]
    Unsupported(String),
    #[error("no linked module defines {0}")]
    Undefined(String),
}

pub(crate) fn malformed(what: impl Into<String>) -> Problem {
    Problem::Malformed(what.into())
}

pub(crate) fn unsupported(what: impl Into<String>) -> Problem {
    Problem::Unsupported(what.into())
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    /// `None` if the module as a whole cannot be read.
    pub kernel: Option<String>,
    /// The instruction's name and place, as in "OpImageRead at word 412".
    pub instruction: Option<String>,
    pub problem: Problem,
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self { kernel: None, instruction: None, problem }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(kernel) = &self.kernel {
            write!(f, "kernel {kernel}: ")?;
        }
        if let Some(instruction) = &self.instruction {
            write!(f, "{instruction}: ")?;
        }
        self.problem.fmt(f)
    }
}
