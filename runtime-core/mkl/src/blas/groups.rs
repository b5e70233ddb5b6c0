//! The form of a batch routine in which each parameter is a list, with one entry for each group of like problems.

use crate::Arguments;
use crate::arguments::{Scalar, size};
use crate::array::{Array, Element};
use crate::gpu::{Gpu, Residence};

/// One parameter's values, which the host can read.
#[derive(Clone, Copy)]
pub struct List {
    start: usize,
    /// `None` for an enumeration.
    element: Option<Element>,
}

impl List {
    pub fn next(arguments: &mut Arguments, gpu: &Gpu) -> Option<Self> {
        let list = Self { element: arguments.next_parameter()?.element, start: arguments.word() };
        (list.start != 0 && gpu.residence(list.start) != Residence::Device).then_some(list)
    }

    fn bits(self, group: usize) -> [u64; 2] {
        let size = self.element.map_or(1, Element::size) as usize;
        let mut bits = [0_u64; 2];
        // SAFETY: oneMKL's caller gives an entry for each group.
        unsafe { bits.as_mut_ptr().cast::<u8>().copy_from((self.start + group * size) as *const u8, size) };
        bits
    }

    pub fn flag(self, group: usize) -> u8 {
        self.bits(group)[0] as u8
    }

    /// A negative `int` is read as one that is too large.
    pub fn size(self, group: usize) -> Option<i64> {
        size(self.bits(group)[0] as i64)
    }

    pub fn scalar(self, group: usize) -> Option<Scalar> {
        Scalar::decode(self.element?, self.bits(group))
    }
}

/// The addresses of one operand of every problem, which the GPU can read, and its leading dimensions.
#[derive(Clone, Copy)]
pub struct Operand {
    table: usize,
    element: Element,
    leading: List,
}

impl Operand {
    pub fn next(arguments: &mut Arguments, gpu: &Gpu) -> Option<Self> {
        let (element, table) = (arguments.next_parameter()?.element?, arguments.word());
        let leading = List::next(arguments, gpu)?;
        (gpu.residence(table) != Residence::Host).then_some(Self { table, element, leading })
    }

    /// It starts at the group's part of the table.
    pub fn of(self, group: Group) -> Option<Array> {
        let start = self.table + group.first * size_of::<usize>();
        Some(Array::at(start, self.element, [1, self.leading.size(group.index)?, 0, 0]))
    }
}

#[derive(Clone, Copy)]
pub struct Group {
    pub index: usize,
    first: usize,
    pub count: i64,
}

/// Reads the number of groups and their sizes.
pub fn groups(arguments: &mut Arguments, gpu: &Gpu) -> Option<Vec<Group>> {
    let (number, sizes) = (arguments.size()? as usize, List::next(arguments, gpu)?);
    let mut end = 0;
    let group = |index| {
        let group = Group { index, first: end, count: sizes.size(index)? };
        end += group.count as usize;
        Some(group)
    };
    (0..number).map(group).collect()
}
