//! A launch as a row of words, in which each of a kernel's inputs has a fixed place.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// The launch's geometry, and then each argument, padded to whole words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot(SmallVec<[u64; 32]>);

/// Where a number lies in a [`Snapshot`], in bytes. It is within one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Place {
    at: u32,
    pub size: u8,
}

impl Place {
    /// The bytes of it. A launch that packs its work-groups says here how many.
    pub const DYNAMIC_LOCAL: Self = Self::word(6);

    const fn word(index: usize) -> Self {
        Self { at: 8 * index as u32, size: 4 }
    }

    pub const fn local_size(axis: usize) -> Self {
        Self::word(axis)
    }

    pub const fn group_count(axis: usize) -> Self {
        Self::word(3 + axis)
    }

    /// A field of the argument that follows ones of these sizes. `None` if it would not lie within a word.
    pub fn in_argument(earlier: impl Iterator<Item = usize>, offset: usize, size: usize) -> Option<Self> {
        let start = earlier.fold(Self::DYNAMIC_LOCAL.at as usize + 8, |end, size| end + size.next_multiple_of(8));
        let at = u32::try_from(start.checked_add(offset)?).ok()?;
        (size > 0 && offset % 8 + size <= 8).then_some(Self { at, size: size as u8 })
    }

    pub(crate) fn is_geometry(self) -> bool {
        self.at <= Self::DYNAMIC_LOCAL.at
    }

    pub(crate) fn all_bits(self) -> u64 {
        u64::MAX >> (64 - 8 * u32::from(self.size))
    }
}

impl Snapshot {
    #[inline]
    pub fn new(local: [u32; 3], groups: [u32; 3], dynamic_local: u32) -> Self {
        let mut words = SmallVec::new();
        words.extend_from_slice([local.map(u64::from), groups.map(u64::from)].as_flattened());
        words.push(dynamic_local.into());
        Self(words)
    }

    /// Appends an argument.
    #[inline]
    pub fn extend(&mut self, words: impl IntoIterator<Item = u64>) {
        self.0.extend(words);
    }

    #[inline]
    pub fn read(&self, place: Place) -> u64 {
        self.0.get(place.at as usize / 8).map_or(0, |word| word >> (8 * (place.at % 8)) & place.all_bits())
    }
}
