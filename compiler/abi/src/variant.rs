//! Kernel variants: code that is faster because it assumes something about the launch.
//!
//! Only the runtime knows, for one, that two buffers do not overlap. Every variant gives the same
//! bits as the kernel's general code, so which one runs is of no concern to the application.

use serde::{Deserialize, Serialize};

use crate::KernelInfo;
use crate::launch::BufferArgument;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    /// Its index among the entries of the [code](crate::Executable::code).
    pub entry: usize,
    pub assumptions: Vec<Assumption>,
}

/// A fact about a launch that can be tested on its kernarg segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Assumption {
    /// The buffer at this offset overlaps no other argument's.
    Unaliased(u32),
}

impl KernelInfo {
    /// The entry of the first variant whose assumptions hold, if there is one.
    pub fn variant_for(&self, kernarg: &[u8]) -> Option<usize> {
        let holds = |assumption: &Assumption| self.holds(*assumption, kernarg);
        let fitting = self.variants.iter().find(|variant| variant.assumptions.iter().all(holds));
        fitting.map(|variant| variant.entry)
    }

    fn holds(&self, assumption: Assumption, kernarg: &[u8]) -> bool {
        match assumption {
            Assumption::Unaliased(offset) => {
                let buffer = BufferArgument::at(kernarg, offset);
                let mut others = self.buffer_offsets().filter(|&other| other != offset);
                !others.any(|other| buffer.overlaps(BufferArgument::at(kernarg, other)))
            }
        }
    }
}
