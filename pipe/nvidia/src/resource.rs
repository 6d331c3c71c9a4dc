//! Memory that the card can reach.

use std::sync::Arc;

use trefoil_abi::PAGE_SIZE;
use trefoil_pipe::{HostMemory, Resource};
use trefoil_winsys_cuda::{self as cuda, Allocation, Context, Pinned};

pub enum NvidiaResource {
    Device(Allocation),
    /// Whole pages within an allocation, at whose addresses the host has pages of its own.
    Mirror(HostMemory),
    Host {
        pinned: Pinned,
        address: u64,
    },
}

impl NvidiaResource {
    /// Makes a [mirror](trefoil_pipe::Screen::create_mirror). Under unified addressing CUDA keeps an
    /// allocation's addresses from the process by an inaccessible mapping, whose pages can be had.
    pub fn mirror(context: &Arc<Context>, size: usize) -> cuda::Result<Option<(Self, HostMemory)>> {
        let size = size.next_multiple_of(PAGE_SIZE);
        let allocation = Allocation::new(context, size + PAGE_SIZE)?;
        let start = (allocation.address() as usize).next_multiple_of(PAGE_SIZE);
        // SAFETY: the pages lie within the allocation, which the host has no other way into.
        let pages = unsafe { HostMemory::commit(start..start + size, allocation) };
        Ok(pages.ok().map(|pages| (Self::Mirror(pages.clone()), pages)))
    }
}

impl Resource for NvidiaResource {
    fn address(&self) -> u64 {
        match self {
            Self::Device(allocation) => allocation.address(),
            Self::Mirror(pages) => pages.address() as u64,
            Self::Host { address, .. } => *address,
        }
    }

    fn host_memory(&self) -> Option<HostMemory> {
        match self {
            Self::Device(_) | Self::Mirror(_) => None,
            Self::Host { pinned, .. } => Some(pinned.memory().clone()),
        }
    }
}
