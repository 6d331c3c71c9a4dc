//! Memory that the card can reach.

use trefoil_pipe::{HostMemory, Resource};
use trefoil_winsys_cuda::{Allocation, Pinned};

use crate::texture::Textures;

pub enum NvidiaResource {
    /// The textures come first, so that they go before their memory does.
    Device {
        textures: Textures,
        allocation: Allocation,
    },
    Host {
        pinned: Pinned,
        address: u64,
    },
}

impl NvidiaResource {
    /// Its textures, if `address` lies in it and it is on the card.
    pub fn textures_at(&self, address: u64) -> Option<&Textures> {
        match self {
            Self::Device { textures, allocation } => {
                allocation.addresses().contains(&address).then_some(textures)
            }
            Self::Host { .. } => None,
        }
    }
}

impl Resource for NvidiaResource {
    fn address(&self) -> u64 {
        match self {
            Self::Device { allocation, .. } => allocation.addresses().start,
            Self::Host { address, .. } => *address,
        }
    }

    fn host_memory(&self) -> Option<HostMemory> {
        match self {
            Self::Device { .. } => None,
            Self::Host { pinned, .. } => Some(pinned.memory().clone()),
        }
    }
}
