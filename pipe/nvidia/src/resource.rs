//! Memory that the card can reach.

use trefoil_pipe::{HostMemory, Resource};
use trefoil_winsys_cuda::{Allocation, Pinned};

pub enum NvidiaResource {
    Device(Allocation),
    Host { pinned: Pinned, address: u64 },
}

impl Resource for NvidiaResource {
    fn address(&self) -> u64 {
        match self {
            Self::Device(allocation) => allocation.address(),
            Self::Host { address, .. } => *address,
        }
    }

    fn host_memory(&self) -> Option<HostMemory> {
        match self {
            Self::Device(_) => None,
            Self::Host { pinned, .. } => Some(pinned.memory().clone()),
        }
    }
}
