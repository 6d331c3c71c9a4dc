//! Kernel variants: code that is faster because it assumes something about the launch.
//!
//! Only the runtime knows, for one, that two buffers do not overlap. Every variant gives the same
//! bits as the kernel's general code, so which one runs is of no concern to the application.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::launch::{BufferArgument, LaunchHeader};
use crate::{Coarsening, Executable, KernelInfo, Template};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    /// Its index among the entries of the [code](crate::Executable::code).
    pub entry: usize,
    pub assumptions: Vec<Assumption>,
    pub coarsening: Coarsening,
    /// What it can be specialized from, if anything.
    pub template: Option<Template>,
}

/// A fact about a launch that can be tested on its kernarg segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Assumption {
    /// The grid has no offset and only whole groups, and a GPU can start it at once.
    PlainGrid,
    /// The buffer at this offset overlaps no other argument's.
    Unaliased(u32),
    /// The pointer at this offset has [`Self::ALIGNMENT`].
    Aligned(u32),
    /// The integer at this offset is a multiple of [`Self::PITCH`].
    Pitch(u32),
    /// The 32-bit integer at this offset has this value.
    Equals(u32, u32),
    /// The numbers of groups are multiples of the variant's coarsening.
    DivisibleGrid,
    /// The pointer at this offset reaches no further than [`Self::SMALL_BELOW`] and [`Self::SMALL_ABOVE`].
    Small(u32),
}

impl Assumption {
    /// The bytes of a GPU's widest access.
    pub const ALIGNMENT: u64 = 16;
    pub const PITCH: u8 = 4;
    /// The bytes of a small buffer that may lie below its pointer, and from there on.
    pub const SMALL_BELOW: u64 = 1 << 29;
    pub const SMALL_ABOVE: u64 = 5 << 29;
    /// The most that a plain grid has in one dimension.
    pub const MOST_WORK_ITEMS: u64 = i32::MAX as u64;
    /// The groups that every GPU can start at once, in each dimension.
    pub const MOST_GROUPS: [u64; 3] = [Self::MOST_WORK_ITEMS, 65535, 65535];
}

impl Executable {
    /// For each entry in turn, the kernel that it runs and that kernel's index.
    pub fn entries(&self) -> impl Iterator<Item = (usize, &KernelInfo)> {
        let mut entries = BTreeMap::new();
        for (index, info) in self.kernels.iter().enumerate() {
            let own = info.variants.iter().map(|variant| variant.entry).chain([index]);
            entries.extend(own.map(|entry| (entry, (index, info))));
        }
        entries.into_values()
    }
}

impl KernelInfo {
    /// The variants whose assumptions hold, the best first.
    pub fn variants_for(&self, kernarg: &[u8]) -> impl Iterator<Item = &Variant> {
        self.variants.iter().filter(|Variant { assumptions, coarsening, .. }| {
            assumptions.iter().all(|&assumption| self.holds(assumption, *coarsening, kernarg))
        })
    }

    /// Whether assumptions hold for code that is not coarsened.
    pub fn satisfies(&self, assumptions: &[Assumption], kernarg: &[u8]) -> bool {
        assumptions.iter().all(|&assumption| self.holds(assumption, Coarsening::NONE, kernarg))
    }

    fn holds(&self, assumption: Assumption, coarsening: Coarsening, kernarg: &[u8]) -> bool {
        let grid =
            || bytemuck::pod_read_unaligned::<LaunchHeader>(&kernarg[..size_of::<LaunchHeader>()]);
        match assumption {
            Assumption::Equals(offset, value) => {
                kernarg[offset as usize..].starts_with(&value.to_le_bytes())
            }
            Assumption::DivisibleGrid => {
                let mut counts = grid().group_count.into_iter().zip(coarsening.0);
                counts.all(|(count, factor)| count.is_multiple_of(factor.into()))
            }
            Assumption::PlainGrid => {
                let grid = grid();
                (0..3).all(|dim| {
                    let (size, groups) = (grid.global_size[dim], grid.group_count[dim]);
                    grid.global_offset[dim] == 0
                        && size <= Assumption::MOST_WORK_ITEMS
                        && groups <= Assumption::MOST_GROUPS[dim]
                        && groups * u64::from(grid.local_size[dim]) == size
                })
            }
            Assumption::Aligned(offset) => {
                BufferArgument::at(kernarg, offset).address.is_multiple_of(Assumption::ALIGNMENT)
            }
            Assumption::Small(offset) => {
                let BufferArgument { address, length, base } = BufferArgument::at(kernarg, offset);
                address - base <= Assumption::SMALL_BELOW && length <= Assumption::SMALL_ABOVE
            }
            // The lowest byte tells, whatever the integer's size.
            Assumption::Pitch(offset) => kernarg[offset as usize].is_multiple_of(Assumption::PITCH),
            Assumption::Unaliased(offset) => {
                let buffer = BufferArgument::at(kernarg, offset);
                let mut others = self.buffer_offsets().filter(|&other| other != offset);
                !others.any(|other| buffer.overlaps(BufferArgument::at(kernarg, other)))
            }
        }
    }
}
