//! The shape of a launch: as much of its grid as decides how the CPU should compile the kernel.
//!
//! It is coarse, so that a kernel meets few shapes, and the cache finds them again in the next run.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::cpu::MAX_WIDTH;
use crate::launch::LaunchHeader;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub group: [Extent; 3],
    pub grid: [Extent; 3],
    /// The work-items for each thread, rounded up to a power of two, and at most [`Self::PLENTY`].
    pub share: u32,
    /// Whether some buffer arguments overlap.
    pub has_overlaps: bool,
    /// Whether an argument that multiplies an id is a multiple of [`Self::ALIGNED_PITCH`].
    pub has_aligned_pitch: bool,
}

/// What is known of the work-items along one dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Extent {
    Exactly(u32),
    AtMost(u32),
    /// More than [`Self::SHORT`], in whole gangs of this width.
    MultipleOf(u32),
}

impl Shape {
    /// A share that fills a register of any processor.
    pub const PLENTY: u32 = 16;
    /// Words or doublewords that lie a multiple of this apart share one or two sets of the first-level cache.
    pub const ALIGNED_PITCH: u32 = 512;

    pub fn new(header: &LaunchHeader, threads: u32) -> Self {
        let items = header.global_size.into_iter().fold(1, u64::saturating_mul);
        // Only the code that takes any gang can part the lanes where `int` ids wrap.
        let divides = |part: u32, dim: usize| {
            let size = header.global_size[dim];
            size.is_multiple_of(part.into())
                && header.global_offset[dim].saturating_add(size) <= 1 << 31
        };
        let group = std::array::from_fn(|dim| match header.local_size[dim] {
            size @ (..=Extent::SHORT | Extent::TILE) if divides(size, dim) => Extent::Exactly(size),
            size @ ..=Extent::SHORT => Extent::AtMost(size),
            size if size.is_multiple_of(Extent::SHORT) && divides(size, dim) => {
                Extent::MultipleOf(MAX_WIDTH.min(1 << size.trailing_zeros()))
            }
            _ => Extent::ANY,
        });
        // A small grid is cut finer than the widest gang, so that each thread gets some of it.
        let is_large = items >= u64::from(4 * MAX_WIDTH * threads);
        let grid = std::array::from_fn(|dim| match header.global_size[dim] {
            size if size <= Extent::SHORT.into() => Extent::AtMost(size.next_power_of_two() as u32),
            _ if is_large && divides(MAX_WIDTH, dim) => Extent::MultipleOf(MAX_WIDTH),
            _ => Extent::ANY,
        });
        let share = items.div_ceil(threads.into()).clamp(2, Self::PLENTY.into()) as u32;
        Self {
            group,
            grid,
            share: share.next_power_of_two(),
            has_overlaps: false,
            has_aligned_pitch: false,
        }
    }

    pub fn has_groups_of_one(&self) -> bool {
        self.group.iter().all(|extent| extent.most() == 1)
    }

    /// What gangs are cut from. The driver re-tiles the grid of a kernel that cannot tell.
    pub fn rows(&self, observes_groups: bool) -> [Extent; 3] {
        if observes_groups { self.group } else { self.grid }
    }
}

impl Extent {
    pub const SHORT: u32 = 8;
    /// The side of most square groups, and the one longer size that is known exactly.
    const TILE: u32 = 16;
    pub const ANY: Self = Self::MultipleOf(1);

    pub fn most(self) -> u32 {
        match self {
            Self::Exactly(size) | Self::AtMost(size) => size,
            Self::MultipleOf(_) => u32::MAX,
        }
    }

    /// The widest gangs that are all full.
    pub fn multiple(self) -> u32 {
        match self {
            Self::Exactly(size) | Self::MultipleOf(size) => 1 << size.trailing_zeros(),
            Self::AtMost(_) => 1,
        }
    }

    /// Whether the code for this extent suits the other too.
    pub fn covers(self, other: Self) -> bool {
        self == other || self == Self::ANY && other.most() > Self::SHORT
    }
}

/// For one thread, from a global size and perhaps a local size, as `1920x1080/16x8`.
impl FromStr for Shape {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let sizes = |text: &str| {
            let (mut sizes, mut given) = ([1; 3], text.split('x'));
            for (size, text) in sizes.iter_mut().zip(&mut given) {
                *size = text.parse().ok().filter(|&size: &u32| size > 0)?;
            }
            given.next().is_none().then_some(sizes)
        };
        let (global, local) = text.split_once('/').unwrap_or((text, text));
        let (global, local_size) =
            sizes(global).zip(sizes(local)).ok_or("it must be sizes, as 4096 or 1920x1080/16x8")?;
        let global_size = global.map(u64::from);
        Ok(Self::new(&LaunchHeader { global_size, local_size, ..Default::default() }, 1))
    }
}

#[cfg(test)]
mod tests {
    use super::Extent::*;
    use super::*;

    #[test]
    fn only_whole_groups_promise_full_gangs() {
        let shape: Shape = "4096x100x6/128x8x3".parse().unwrap();
        assert_eq!(shape.group, [MultipleOf(64), AtMost(8), Exactly(3)]);
        assert_eq!(shape.grid, [MultipleOf(64), Extent::ANY, AtMost(8)]);
    }

    #[test]
    fn ids_that_wrap_promise_none() {
        let header = LaunchHeader {
            global_offset: [(1 << 31) - 100, 0, 0],
            global_size: [4096, 1, 1],
            local_size: [64, 1, 1],
            ..Default::default()
        };
        let shape = Shape::new(&header, 2);
        assert_eq!([shape.group[0], shape.grid[0]], [Extent::ANY; 2]);
    }
}
