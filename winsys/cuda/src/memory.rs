//! The card's memory, and the host's as the card sees it.

use std::sync::Arc;

use trefoil_util::memory::HostMemory;

use crate::api::{call, call_in, with_room};
use crate::{Context, Result};

/// Pinned for all contexts, and mapped into their address spaces.
const REGISTER_FLAGS: u32 = 0x1 | 0x2;

/// Plain device memory, aligned to 256 bytes.
pub struct Allocation {
    context: Arc<Context>,
    address: u64,
}

impl Allocation {
    pub fn new(context: &Arc<Context>, size: usize) -> Result<Self> {
        let mut address = 0;
        call_in!(context, cuMemAlloc_v2(&mut address, size))?;
        Ok(Self { context: context.clone(), address })
    }

    pub fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let _ = call_in!(self.context, cuMemFree_v2(self.address));
    }
}

/// Pages of the host that the card can reach by itself.
pub struct Pinned {
    /// `None` if another context pinned them, for all.
    context: Option<Arc<Context>>,
    memory: HostMemory,
}

impl Pinned {
    pub fn new(context: &Arc<Context>, memory: HostMemory) -> Result<Self> {
        const ALREADY_REGISTERED: i32 = 712;
        let is_ours = context.enter(|api| {
            // SAFETY: the pages stay mapped until this is dropped.
            let status = with_room(|| unsafe {
                (api.cuMemHostRegister_v2)(memory.as_ptr(), memory.len(), REGISTER_FLAGS)
            });
            if status == ALREADY_REGISTERED {
                Ok(false)
            } else {
                api.check("cuMemHostRegister", status).map(|()| true)
            }
        })?;
        Ok(Self { context: is_ours.then(|| context.clone()), memory })
    }

    pub fn memory(&self) -> &HostMemory {
        &self.memory
    }

    /// Where kernels see the pages. On some systems it is not where the host does.
    pub fn device_address(&self, context: &Context) -> Result<u64> {
        let mut address = 0;
        call_in!(context, cuMemHostGetDevicePointer_v2(&mut address, self.memory.as_ptr(), 0))?;
        Ok(address)
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        if let Some(context) = &self.context {
            let _ = call_in!(context, cuMemHostUnregister(self.memory.as_ptr()));
        }
    }
}

/// What CUDA takes an address for.
#[derive(Clone, Copy, PartialEq)]
pub enum MemoryType {
    Pageable,
    /// Anyone may have pinned the pages.
    Pinned,
    /// CUDA's copies use a card's bytes, even if the host has pages at the address.
    Device,
}

impl MemoryType {
    pub fn of(context: &Context, memory: &HostMemory) -> Self {
        const MEMORY_TYPE: i32 = 2;
        let mut found = 0;
        let answer = &raw mut found;
        let _ =
            call!(context.api, cuPointerGetAttributes(1, &MEMORY_TYPE, &answer, memory.as_ptr()));
        match found {
            1 => Self::Pinned,
            2 => Self::Device,
            _ => Self::Pageable,
        }
    }
}
