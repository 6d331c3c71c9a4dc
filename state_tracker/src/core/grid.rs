//! The work-items of a launch, and how they are grouped.

use opencl_sys::*;
use trefoil_abi::launch::LaunchHeader;
use trefoil_pipe::ComputeCaps;

use super::KernelCode;
use crate::error::Result;

/// An ND-range. Unused dimensions have one work-item.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub dimensions: u32,
    pub offset: [usize; 3],
    pub size: [usize; 3],
}

impl Grid {
    pub fn new(dimensions: u32, offset: [usize; 3], size: [usize; 3]) -> Result<Self> {
        ensure!(
            offset.iter().zip(size).all(|(offset, size)| offset.checked_add(size).is_some()),
            CL_INVALID_GLOBAL_OFFSET,
            "the global size {size:?} at the offset {offset:?} overflows"
        );
        ensure!(
            size.contains(&0) || size.into_iter().try_fold(1, usize::checked_mul).is_some(),
            CL_INVALID_GLOBAL_WORK_SIZE,
            "the number of work-items in {size:?} overflows"
        );
        Ok(Self { dimensions, offset, size })
    }

    pub fn is_empty(&self) -> bool {
        self.size.contains(&0)
    }

    pub fn is_divided_by(&self, local: [usize; 3]) -> bool {
        (0..3).all(|axis| self.size[axis].is_multiple_of(local[axis]))
    }

    /// Checks the local size that the application gave, or chooses one.
    pub fn local_size(
        &self,
        given: Option<[usize; 3]>,
        code: &KernelCode,
        caps: &ComputeCaps,
    ) -> Result<[usize; 3]> {
        let info = code.info();
        let uniform = info.needs_uniform_groups || !caps.opencl_c_2;
        let required = code.required_group_size();
        let max_block = caps.max_block_size.map(|n| n as usize);
        let sub_groups = code.required_sub_groups();
        let row_of_sub_groups = sub_groups.map(|count| [count * code.sub_group_size(), 1, 1]);
        let Some(local) = given.or(required).or(row_of_sub_groups) else {
            let wishes = Wishes {
                preferred_threads: code.preferred_group_size(),
                max_threads: code.max_group_size(),
                max_block,
                simd_width: code.simd_width(),
                compute_units: caps.compute_units as usize,
                uniform,
            };
            return Ok(wishes.choose(self.size.map(|n| n.max(1))));
        };
        if let Some(required) = required {
            ensure!(
                local == required,
                CL_INVALID_WORK_GROUP_SIZE,
                "{} requires the local size {required:?}, not {local:?}",
                info.name
            );
        }
        let threads = local.into_iter().fold(1, usize::saturating_mul);
        if let Some(count) = sub_groups {
            ensure!(
                threads.div_ceil(code.sub_group_size()) == count,
                CL_INVALID_WORK_GROUP_SIZE,
                "the local size {local:?} is not the {count} sub-groups that {} requires",
                info.name
            );
        }
        ensure!(
            (0..3).all(|axis| local[axis] <= max_block[axis]),
            CL_INVALID_WORK_ITEM_SIZE,
            "the local size {local:?} is beyond the device's {max_block:?}"
        );
        // A driver may have to compile code to learn the limit.
        let fits = || threads <= code.preferred_group_size() || threads <= code.max_group_size();
        ensure!(
            self.is_empty() || threads > 0 && fits(),
            CL_INVALID_WORK_GROUP_SIZE,
            "the local size {local:?} is empty or more than the {} work-items that {} allows",
            code.max_group_size(),
            info.name
        );
        ensure!(
            self.is_empty() || !uniform || self.is_divided_by(local),
            CL_INVALID_WORK_GROUP_SIZE,
            "the local size {local:?} does not divide the global size {:?}",
            self.size
        );
        Ok(local)
    }

    /// Makes the header of a launch. The grid must not be empty, and the local size must have been
    /// checked.
    pub fn header(&self, local: [usize; 3], caps: &ComputeCaps) -> Result<LaunchHeader> {
        let group_count = [0, 1, 2].map(|axis| self.size[axis].div_ceil(local[axis]) as u64);
        ensure!(
            group_count.iter().zip(caps.max_grid_size).all(|(count, max)| *count <= max),
            CL_INVALID_GLOBAL_WORK_SIZE,
            "{group_count:?} work-groups are beyond the device's {:?}",
            caps.max_grid_size
        );
        Ok(LaunchHeader {
            global_offset: self.offset.map(|n| n as u64),
            global_size: self.size.map(|n| n as u64),
            group_count,
            local_size: local.map(|n| n as u32),
            work_dim: self.dimensions,
            ..LaunchHeader::default()
        })
    }
}

/// What a kernel and its device want of a local size.
struct Wishes {
    preferred_threads: usize,
    max_threads: usize,
    max_block: [usize; 3],
    simd_width: usize,
    compute_units: usize,
    /// Whether the local size must divide the global size.
    uniform: bool,
}

impl Wishes {
    /// Fills dimension 0 first, as neighbours in it tend to be neighbours in memory.
    fn choose(&self, global: [usize; 3]) -> [usize; 3] {
        let width = self.simd_width;
        // Smaller groups than preferred are better than compute units with none.
        let share = global.into_iter().fold(1, usize::saturating_mul) / self.compute_units.max(1);
        let target = self
            .preferred_threads
            .min(share / width * width)
            .max(width)
            .min(self.max_threads)
            .max(1);
        let mut local = [1; 3];
        let mut threads = 1;
        for axis in 0..3 {
            let limit = (target / threads).clamp(1, self.max_block[axis]);
            let step = if threads == 1 { width } else { 1 };
            local[axis] = self.side(global[axis], limit, step);
            if local[axis] < step {
                // With no divisor that fills the lanes, a group that is too large is the lesser harm.
                let hard_limit = self.max_threads.min(self.max_block[axis]);
                let larger = (limit + 1..=hard_limit.min(global[axis]))
                    .find(|n| global[axis].is_multiple_of(*n));
                local[axis] = larger.unwrap_or(local[axis]);
            }
            threads *= local[axis];
        }
        local
    }

    /// The best side up to `limit`: a divisor of `size` and a multiple of `step`, if it can be.
    fn side(&self, size: usize, limit: usize, step: usize) -> usize {
        if size <= limit {
            return size;
        }
        let largest_divisor = |step: usize| {
            (1..=limit / step).rev().map(|n| n * step).find(|n| size.is_multiple_of(*n))
        };
        let divisor = largest_divisor(step);
        if self.uniform {
            return divisor.or_else(|| largest_divisor(1)).unwrap_or(1);
        }
        let full = if limit < step { limit } else { limit / step * step };
        divisor.filter(|divisor| divisor * 2 > full).unwrap_or(full)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(global: [usize; 3], uniform: bool) -> [usize; 3] {
        let max_block = [1024, 1024, 64];
        Wishes {
            preferred_threads: 256,
            max_threads: 1024,
            max_block,
            simd_width: 16,
            compute_units: 4,
            uniform,
        }
        .choose(global)
    }

    #[test]
    fn chosen_sizes_fill_dimension_0_and_the_lanes() {
        assert_eq!(choose([1 << 20, 1, 1], true), [256, 1, 1]);
        assert_eq!(choose([1920, 1080, 1], true), [240, 1, 1]);
        assert_eq!(choose([32, 1000, 1], true), [32, 8, 1]);
        assert_eq!(choose([1, 1, 4096], true), [1, 1, 64]);
        assert_eq!(choose([1_000_000 + 8, 1, 1], false), [256, 1, 1]);
    }

    #[test]
    fn small_grids_are_spread_over_the_compute_units() {
        assert_eq!(choose([256, 1, 1], true), [64, 1, 1]);
        assert_eq!(choose([7, 1, 1], true), [7, 1, 1]);
    }

    #[test]
    fn uniform_sizes_divide_the_grid_and_keep_the_limits() {
        assert_eq!(choose([1009, 1, 1], true), [1009, 1, 1]);
        assert_eq!(choose([100_003, 64, 1], true), [1, 64, 1]);
        for x in 1..1200 {
            for global in [[x, 1, 1], [x, 37, 3], [3, x, x]] {
                let local = choose(global, true);
                assert!(
                    (0..3).all(|axis| global[axis] % local[axis] == 0),
                    "{global:?}: {local:?}"
                );
                assert!(local.iter().product::<usize>() <= 1024 && local[2] <= 64, "{local:?}");
            }
        }
    }
}
