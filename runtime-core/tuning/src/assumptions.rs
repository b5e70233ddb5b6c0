//! What a form of a kernel counts on, and the guard that checks it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::aliasing::{self, Access, Blocks};
use crate::{Place, Snapshot};

/// Some of a number's bits. One mask says that it is constant, that it is small, or that it is aligned.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Known {
    pub mask: u64,
    pub bits: u64,
}

impl Known {
    pub(crate) fn exactly(number: u64) -> Self {
        Self { mask: u64::MAX, bits: number }
    }

    pub fn exact(self) -> Option<u64> {
        (self.mask == u64::MAX).then_some(self.bits)
    }

    /// The bits that may be set, which is also the most that the number can be.
    pub fn most(self) -> u64 {
        self.bits | !self.mask
    }

    /// What is known of a number that is one or the other.
    pub(crate) fn or(self, other: Self) -> Self {
        let mask = self.mask & other.mask & !(self.bits ^ other.bits);
        Self { mask, bits: self.bits & mask }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    /// An integer. It is small if it has no more than this many bits.
    Number {
        small_bits: u8,
    },
    Pointer(Access),
}

/// Something that a kernel reads from its launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Input {
    pub place: Place,
    pub kind: Kind,
}

impl Input {
    /// The inputs that every kernel has. Small ones make a range that fits in 31 bits.
    pub fn geometry() -> impl Iterator<Item = Self> {
        let number = |small_bits| move |place| Self { place, kind: Kind::Number { small_bits } };
        let sizes = (0..3).map(Place::local_size).map(number(11));
        sizes.chain((0..3).map(Place::group_count).map(number(20))).chain([Place::DYNAMIC_LOCAL].map(number(31)))
    }

    /// An integer argument. A small one is not negative, and fits in an `int`.
    pub fn integer(place: Place) -> Self {
        Self { place, kind: Kind::Number { small_bits: (8 * place.size - 1).min(31) } }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Assumption {
    pub input: Input,
    pub known: Known,
    /// For a pointer: no other one leads to its allocation, unless both are only read through.
    pub is_alone: bool,
}

impl Assumption {
    /// Whether it is a number that cannot be negative.
    pub(crate) fn has_no_sign(&self) -> bool {
        self.known.most() & self.input.place.all_bits() <= self.input.place.all_bits() >> 1
    }

    pub fn alignment(&self) -> u64 {
        1 << self.known.most().trailing_zeros().min(4)
    }
}

/// One for each of a kernel's inputs.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Assumptions(pub Vec<Assumption>);

impl Assumptions {
    pub fn about(&self, place: Place) -> Option<&Assumption> {
        self.0.iter().find(|it| it.input.place == place)
    }

    pub fn are_about(&self, inputs: &[Input]) -> bool {
        self.0.iter().map(|it| &it.input).eq(inputs)
    }

    pub fn known(&self, place: Place) -> Known {
        self.about(place).map_or_else(Known::default, |it| it.known)
    }

    /// The work-group size, if it is always the same.
    pub fn local_size(&self) -> Option<[u32; 3]> {
        let [x, y, z] = [0, 1, 2].map(|axis| self.known(Place::local_size(axis)).exact());
        Some([x? as u32, y? as u32, z? as u32])
    }

    /// The size and the number of the work-groups, if those are always the same.
    pub fn shape(&self) -> Option<([u32; 3], [u64; 3])> {
        let [x, y, z] = [0, 1, 2].map(|axis| self.known(Place::group_count(axis)).exact());
        Some((self.local_size()?, [x?, y?, z?]))
    }

    /// The places of the pointers about which something is assumed. A form takes each again, after its other arguments.
    pub fn repeated_pointers(&self) -> impl Iterator<Item = &Assumption> {
        let is_pointer = |it: &&Assumption| matches!(it.input.kind, Kind::Pointer(_));
        self.0.iter().filter(is_pointer).filter(|it| it.known.exact().is_none() && (it.is_alone || it.alignment() > 1))
    }

    #[inline]
    pub fn hold_for(&self, launch: &Snapshot, blocks: &impl Blocks) -> bool {
        let has_bits = |it: &Assumption| launch.read(it.input.place) & it.known.mask == it.known.bits;
        self.0.iter().all(has_bits) && {
            let mut alone = self.0.iter().enumerate().filter(|(_, it)| it.is_alone).peekable();
            alone.peek().is_none() || {
                let reaches = aliasing::reaches(self, launch, blocks);
                alone.all(|(index, _)| aliasing::is_alone(&reaches, index))
            }
        }
    }
}

impl fmt::Display for Assumptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sizes = |place: fn(usize) -> Place| {
            let sizes = [0, 1, 2].map(|axis| self.known(place(axis)).exact());
            let rank = sizes.iter().rposition(|&size| size != Some(1)).map_or(1, |last| last + 1);
            let spelled = sizes[..rank].iter().map(|size| size.map_or("?".to_owned(), |size| size.to_string()));
            spelled.collect::<Vec<_>>().join("x")
        };
        write!(f, "{} groups of {}", sizes(Place::group_count), sizes(Place::local_size))?;
        let arguments = || self.0.iter().filter(|it| !it.input.place.is_geometry());
        let (pointers, numbers): (Vec<&Assumption>, Vec<_>) =
            arguments().partition(|it| matches!(it.input.kind, Kind::Pointer(_)));
        if !numbers.is_empty() {
            let spell = |it: &&Assumption| {
                let unused = 64 - 8 * u32::from(it.input.place.size);
                it.known.exact().map_or("?".to_owned(), |bits| ((bits as i64) << unused >> unused).to_string())
            };
            write!(f, "; integers {}", numbers.iter().map(spell).collect::<Vec<_>>().join(", "))?;
        }
        if !pointers.is_empty() {
            let aligned = pointers.iter().filter(|it| it.alignment() > 1).count();
            let alone = pointers.iter().filter(|it| it.is_alone).count();
            write!(f, "; of {} pointers, {aligned} aligned and {alone} with no alias", pointers.len())?;
        }
        Ok(())
    }
}
