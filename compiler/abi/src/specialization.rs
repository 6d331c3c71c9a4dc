//! Specialization: a variant is compiled again while the program runs, for what its launches repeat.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Shape;
use crate::launch::LaunchHeader;

/// What a variant is specialized from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Template {
    /// The variant's bitcode, in which all choices of rounding are settled.
    #[serde(with = "serde_bytes")]
    pub ir: Vec<u8>,
    /// Where those 32-bit integers are in the kernarg segment that may be made constants.
    pub scalars: Vec<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Specialization {
    /// Offsets of the template's scalars, each with its value.
    pub constants: Vec<(u32, u32)>,
    pub coarsening: Coarsening,
    /// On the CPU, the launches that the code is for.
    pub shape: Option<Shape>,
}

/// How many adjacent work-groups one hardware group runs, along the first two dimensions. Both are
/// powers of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coarsening(pub [u32; 2]);

impl Coarsening {
    pub const NONE: Self = Self([1, 1]);
    const MOST_COPIES: usize = 16;

    pub fn copies(self) -> usize {
        self.0[0] as usize * self.0[1] as usize
    }

    /// Gives a plain grid of as many groups as the hardware must start.
    pub fn apply(self, mut grid: LaunchHeader) -> LaunchHeader {
        for (dim, factor) in self.0.into_iter().enumerate().filter(|&(_, factor)| factor > 1) {
            grid.group_count[dim] = grid.group_count[dim].div_ceil(factor.into());
            grid.global_size[dim] = grid.group_count[dim] * u64::from(grid.local_size[dim]);
        }
        grid
    }
}

impl Default for Coarsening {
    fn default() -> Self {
        Self::NONE
    }
}

impl FromStr for Coarsening {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (x, y) = text.split_once('x').unwrap_or((text, "1"));
        let read = x.parse().ok().zip(y.parse().ok()).map(|(x, y)| Self([x, y]));
        read.filter(|it| it.copies().is_power_of_two() && it.copies() <= Self::MOST_COPIES)
            .ok_or("it must be powers of two, as 4 or 2x4, with a product of up to 16")
    }
}

impl std::fmt::Display for Coarsening {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}x{}", self.0[0], self.0[1])
    }
}
