//! Cutting a range into work-groups, on devices whose groups must all be the same size.

use urox_abi::*;

use crate::backend::Range;
use crate::{Error, Result, ensure};

/// What one kernel may ask of one device.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Work-items in a group.
    pub max_items: usize,
    pub max_local: [usize; 3],
    pub max_groups: [usize; 3],
    pub required_local: Option<[usize; 3]>,
    /// Work-items that run in lockstep: a power of two.
    pub sub_group: usize,
    pub compute_units: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub groups: [u32; 3],
    pub local: [u32; 3],
}

/// Past this, groups only make it harder to fill a compute unit.
const LARGEST_USEFUL_GROUP: usize = 512;

impl Limits {
    /// Checks the range's work-group size, or chooses one. Errors name the limit and the value.
    #[inline(always)]
    pub fn shape(&self, range: &Range) -> Result<Shape> {
        let code = UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE;
        let global = range.global;
        let local = match range.local.or(self.required_local) {
            Some(local) => local,
            None => self.choose(global)?,
        };
        if let Some(required) = self.required_local {
            ensure!(local == required, code, "it requires work-groups of {required:?}, and was given {local:?}");
        }
        let mut groups = [1; 3];
        for axis in 0..range.dimensions {
            let (size, total) = (local[axis], global[axis]);
            let (limit, group_limit) = (self.max_local[axis], self.max_groups[axis].min(u32::MAX as usize));
            ensure!(
                size <= limit,
                code,
                "a work-group size of {size} in dimension {axis} is over the limit of {limit}"
            );
            let count = total / size;
            ensure!(
                count * size == total,
                code,
                "the work-group size {size} does not divide the range {total} in dimension {axis}"
            );
            ensure!(
                count <= group_limit,
                UR_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION,
                "{count} work-groups in dimension {axis} (SYCL's dimension {}) are over the limit of {group_limit}; use \
                 larger groups, or put the long dimension last in the SYCL range",
                range.dimensions - 1 - axis
            );
            groups[axis] = count as u32;
        }
        let unused_axes_are_flat = local[range.dimensions..].iter().all(|&size| size == 1);
        ensure!(
            unused_axes_are_flat,
            code,
            "it requires work-groups of {local:?}, which has more dimensions than the range"
        );
        let (items, limit) = (local.iter().product::<usize>(), self.max_items);
        ensure!(
            items <= limit,
            code,
            "a work-group of {items} work-items is over the limit of {limit} that the device and the kernel's \
             registers and attributes set; use a smaller one"
        );
        Ok(Shape { groups, local: local.map(|size| size as u32) })
    }

    fn choose(&self, global: [usize; 3]) -> Result<[usize; 3]> {
        let mut least = [1; 3];
        for axis in (0..3).filter(|&axis| global[axis] > self.max_groups[axis]) {
            let mut sizes = global[axis].div_ceil(self.max_groups[axis])..=self.max_local[axis];
            least[axis] = sizes.find(|&size| global[axis].is_multiple_of(size)).ok_or_else(|| self.no_fit(global))?;
        }
        if least.iter().product::<usize>() > self.max_items {
            return Err(self.no_fit(global));
        }
        // A small range is spread over the compute units before its groups grow.
        let total = global.iter().fold(1, |total: usize, &size| total.saturating_mul(size));
        let share = (total / (2 * self.compute_units.max(1))).clamp(1, LARGEST_USEFUL_GROUP).next_power_of_two();
        let wanted = share.max(4 * self.sub_group).min(self.max_items);
        let local = self.grow(global, least, wanted);
        let poor = local.iter().product::<usize>() * 2 < wanted.min(total);
        Ok(if poor { self.grow(global, least, self.max_items) } else { local })
    }

    /// Enlarges each dimension in turn, keeping the group within `items`.
    fn grow(&self, global: [usize; 3], mut local: [usize; 3], items: usize) -> [usize; 3] {
        for axis in 0..3 {
            let (total, least) = (global[axis], local[axis]);
            let others = local.iter().product::<usize>() / least;
            let most = (items / others).min(self.max_local[axis]).min(total);
            let divides = |size: &usize| total.is_multiple_of(*size);
            let whole_sub_groups = (1..=most / self.sub_group).rev().map(|count| count * self.sub_group);
            let best = whole_sub_groups.take_while(|&size| size >= least).find(divides);
            local[axis] = best.or_else(|| (least..=most).rev().find(divides)).unwrap_or(least);
        }
        local
    }

    #[cold]
    fn no_fit(&self, global: [usize; 3]) -> Error {
        let message = format!(
            "no work-group size of at most {} items cuts the range {global:?} into at most {:?} groups; round the \
             range up to a multiple of 64, or put the long dimension last in the SYCL range",
            self.max_items, self.max_groups
        );
        Error::new(UR_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION, message)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const GPU: Limits = Limits {
        max_items: 1024,
        max_local: [1024, 1024, 64],
        max_groups: [i32::MAX as usize, 65535, 65535],
        required_local: None,
        sub_group: 32,
        compute_units: 132,
    };

    fn shape(global: [usize; 3], local: Option<[usize; 3]>) -> Result<Shape> {
        GPU.shape(&Range { dimensions: 3, offset: [0; 3], global, local })
    }

    #[test]
    fn long_dimensions_fit_the_grid() {
        for global in [[1, 65536, 1], [2, 2, 100_000], [(1 << 31) + 1024, 1, 1], [1024, 1 << 20, 1]] {
            let shape = shape(global, None).unwrap();
            assert!(shape.local.iter().product::<u32>() >= 128, "{shape:?}");
        }
    }

    #[test]
    fn a_large_prime_factor_still_makes_a_full_group() {
        assert_eq!(shape([997 * 1009, 1, 1], None).unwrap().local, [1009, 1, 1]);
    }

    #[test]
    fn errors_name_the_limit_and_the_value() {
        let message = shape([64, 64, 1], Some([64, 64, 1])).unwrap_err().to_string();
        assert!(message.contains("4096") && message.contains("1024"), "{message}");
        assert_eq!(shape([1, 1_000_003, 1], None).unwrap_err().code(), UR_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION);
    }

    proptest! {
        #[test]
        fn a_chosen_shape_covers_the_range(x in 1..5_000_000usize, y in 1..65536usize, z in 1..300usize) {
            let shape = shape([x, y, z], None).unwrap();
            let covered: Vec<_> = (0..3).map(|axis| (shape.groups[axis] * shape.local[axis]) as usize).collect();
            prop_assert_eq!(covered, [x, y, z]);
        }
    }
}
