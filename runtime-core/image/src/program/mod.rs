//! The device images inside a DPC++ executable or shared library.
//!
//! An [`Inventory`] lists a file's images and kernels. A [`Judgement`] holds them against one device, and with the
//! caller's [`Trial`]s of its SPIR-V gives a [`Tally`].

mod embedded;
mod inventory;
mod judgement;
mod layout;
mod links;
mod missing;
mod modules;
mod summary;
mod system;
mod tally;
mod triples;
mod twin;

pub use inventory::{Inventory, has_images};
pub use judgement::{Judgement, Module, Trial};
pub use links::{Links, links};
pub use missing::missing_code;
pub use modules::spirv_modules;
pub use system::{SYSTEM_FOLDERS, system_libraries};
pub use tally::{Obstacle, ObstacleKind, Tally};
pub use triples::triples;
pub use twin::{Twins, may_have_closer_twin};

use crate::{read::Flaw, refusal::opening};

/// Why a file cannot be read as a program or as an image. It completes "FILE ...".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("is damaged: {0}")]
    Damaged(String),
    #[error("is too large: {0}")]
    TooLarge(String),
    #[error(
        "is in no known format (it starts with \"{0}\"); expected an executable, a shared library or a device image"
    )]
    UnknownFormat(String),
    #[error("is not linked yet, so it holds no final device code; check the executable or shared library made from it")]
    NotLinked,
}

impl Unreadable {
    fn unknown_format(file: &[u8]) -> Self {
        Self::UnknownFormat(opening(file))
    }
}

impl From<Flaw> for Unreadable {
    fn from(flaw: Flaw) -> Self {
        match flaw {
            Flaw::Damaged(how) => Self::Damaged(how),
            Flaw::TooLarge(how) => Self::TooLarge(how),
        }
    }
}
