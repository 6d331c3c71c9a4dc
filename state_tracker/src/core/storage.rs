//! The bytes of a buffer, with a copy in each place that has used them.
//!
//! A *place* is the host or a device with memory of its own. Sub-buffers may be
//! written on different devices at once, so what is current is recorded by range.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use opencl_sys::*;
use parking_lot::Mutex;
use rangemap::RangeMap;
use trefoil_pipe::{HostMemory, HostMemoryAccess, Resource, Transfer};

use super::{Device, Import};
use crate::error::{Error, Result};
use crate::os;

/// A set of places: a bit for each domain, and one for the host.
type Places = u64;
pub const MAX_DOMAINS: usize = 63;
const HOST: Places = 1 << MAX_DOMAINS;
/// Bytes that were never written are as current in one place as in any other.
const EVERYWHERE: Places = !0;

/// What a command does with a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Modify,
    /// Writes every byte, so the old contents need not be brought.
    Overwrite,
}

pub struct Storage {
    size: usize,
    /// The context's [domains](super::Context::domains).
    domains: Arc<[Arc<Device>]>,
    /// Whether all devices work on the host's copy, in whole pages.
    shared: bool,
    /// If all devices work on a dma-buf: that, and the one place that they then are.
    imported: Option<(Import, Places)>,
    host: OnceLock<HostMemory>,
    resources: Box<[OnceLock<Arc<dyn Resource>>]>,
    /// `None` if the host is the only place.
    current: Option<Mutex<RangeMap<usize, Places>>>,
}

impl Storage {
    /// Contents are undefined, and memory is taken when it is first used.
    pub fn new(domains: &Arc<[Arc<Device>]>, size: usize) -> Self {
        let has_copies = !domains.iter().all(|device| device.uses_system_memory());
        Self {
            size,
            domains: domains.clone(),
            shared: false,
            imported: None,
            host: OnceLock::new(),
            resources: domains.iter().map(|_| OnceLock::new()).collect(),
            current: has_copies.then(|| Mutex::new([(0..size, EVERYWHERE)].into())),
        }
    }

    /// The application's memory is the host's copy.
    pub fn over(domains: &Arc<[Arc<Device>]>, memory: HostMemory) -> Self {
        let storage = Self { host: memory.clone().into(), ..Self::new(domains, memory.len()) };
        storage.set_current(0..memory.len(), HOST);
        storage
    }

    /// One copy, which the host and every device that can reach it use at one address.
    pub fn shared(domains: &Arc<[Arc<Device>]>, size: usize, page_aligned: bool) -> Result<Self> {
        let mut storage = Self::new(domains, size);
        let memory = if page_aligned || storage.current.is_some() {
            HostMemory::allocate_pages(size.next_multiple_of(os::page_size()))?
        } else {
            HostMemory::allocate(size)?
        };
        storage.host = memory.into();
        storage.shared = true;
        if (0..domains.len()).all(|domain| storage.place(domain) == HOST) {
            storage.current = None;
        }
        Ok(storage)
    }

    /// The host's copy is the dma-buf too, if a device has mapped that.
    pub fn importing(domains: &Arc<[Arc<Device>]>, size: usize, import: Import) -> Result<Self> {
        let (mut storage, mut place) = (Self::new(domains, size), HOST);
        for (domain, device) in domains.iter().enumerate() {
            if import.devices.iter().any(|each| Arc::ptr_eq(each.root(), device)) {
                storage.resources[domain] = import.resource_on(device)?.into();
                place = place.min(1 << domain);
            }
        }
        if let Some(memory) = storage.resources.iter().find_map(|each| each.get()?.host_memory()) {
            (storage.host, storage.current, place) = (memory.into(), None, HOST);
        }
        storage.imported = Some((import, place));
        storage.forget_copies();
        Ok(storage)
    }

    pub fn import(&self) -> Option<&Import> {
        self.imported.as_ref().map(|(import, _)| import)
    }

    /// Others may have written the dma-buf.
    pub fn forget_copies(&self) {
        if let Some((_, place)) = self.imported {
            self.set_current(0..self.size, place);
        }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Whether any device works on other bytes than the host's.
    pub fn has_copies(&self) -> bool {
        self.current.is_some()
    }

    /// The host's copy, which need not be current.
    pub fn host(&self) -> Result<&HostMemory> {
        get_or_make(&self.host, || HostMemory::allocate_undefined(self.size))
    }

    /// A domain's copy, which need not be current.
    pub fn resource(&self, domain: usize) -> Result<&Arc<dyn Resource>> {
        if let Some(resource) = self.resources[domain].get() {
            return Ok(resource);
        }
        let screen = &self.domains[domain].screen;
        ensure!(
            self.imported.is_none(),
            CL_INVALID_MEM_OBJECT,
            "the memory object was not imported for {}",
            screen.identity().name
        );
        if self.place(domain) == HOST {
            let host = self.host()?.clone();
            return get_or_make(&self.resources[domain], || screen.import_host_memory(host));
        }
        let limit = screen.compute_caps().max_allocation_size;
        ensure!(
            self.size as u64 <= limit,
            CL_MEM_OBJECT_ALLOCATION_FAILURE,
            "{} bytes are more than the {limit} that {} can allocate",
            self.size,
            screen.identity().name
        );
        get_or_make(&self.resources[domain], || screen.create_resource(self.size))
    }

    /// Gives new storage its first contents.
    pub fn initialize(&self, source: &HostMemory, transfer: Transfer) -> Result<()> {
        let place = if let [device] = &*self.domains
            && self.place(0) != HOST
        {
            let resource = self.resource(0)?;
            device.transfer_now(|context| context.write(resource, source, transfer))?;
            self.place(0)
        } else {
            self.host()?.copy_from(source, transfer);
            HOST
        };
        self.set_current(0..self.size, place);
        Ok(())
    }

    /// Prepares a range for a command on a domain's device.
    pub fn acquire(&self, domain: usize, range: Range<usize>, access: Access) -> Result<()> {
        let Some(current) = &self.current else { return Ok(()) };
        let (current, place) = (&mut *current.lock(), self.place(domain));
        if access != Access::Overwrite {
            let stale = stale_parts(current, [range.clone()], place);
            self.download(current, &stale)?;
            if place != HOST {
                self.upload(current, domain, &stale)?;
            }
        }
        if access != Access::Read && !is_only_in(current, &range, place) {
            current.insert(range, place);
        }
        Ok(())
    }

    /// Prepares ranges for the host. The devices must have finished writing them.
    pub fn acquire_on_host(
        &self,
        ranges: impl Iterator<Item = Range<usize>> + Clone,
        access: Access,
    ) -> Result<()> {
        let Some(current) = &self.current else { return Ok(()) };
        let current = &mut *current.lock();
        if access != Access::Overwrite {
            let stale = stale_parts(current, ranges.clone(), HOST);
            self.download(current, &stale)?;
        }
        if access != Access::Read {
            ranges.for_each(|range| current.insert(range, HOST));
        }
        Ok(())
    }

    fn place(&self, domain: usize) -> Places {
        if let Some((_, place)) = self.imported {
            return place;
        }
        match self.domains[domain].caps().host_memory {
            HostMemoryAccess::System => HOST,
            HostMemoryAccess::Remote | HostMemoryAccess::Unified if self.shared => HOST,
            _ => 1 << domain,
        }
    }

    fn set_current(&self, range: Range<usize>, places: Places) {
        if let Some(current) = &self.current {
            current.lock().insert(range, places);
        }
    }

    /// Brings those of `parts` that the host lacks, each from a device that has it.
    fn download(&self, current: &mut RangeMap<usize, Places>, parts: &[Part]) -> Result<()> {
        for (domain, device) in self.domains.iter().enumerate() {
            let is_source =
                |places: Places| places & HOST == 0 && places.trailing_zeros() as usize == domain;
            let mut parts = parts.iter().filter(|(_, places)| is_source(*places)).peekable();
            if parts.peek().is_none() {
                continue;
            }
            let (host, resource) = (self.host()?, self.resource(domain)?);
            device.transfer_now(|context| {
                parts
                    .clone()
                    .try_for_each(|(range, _)| context.read(host, resource, in_place(range)))
            })?;
            parts.for_each(|(range, places)| current.insert(range.clone(), places | HOST));
        }
        Ok(())
    }

    fn upload(
        &self,
        current: &mut RangeMap<usize, Places>,
        domain: usize,
        parts: &[Part],
    ) -> Result<()> {
        if parts.is_empty() {
            return Ok(());
        }
        let (host, resource) = (self.host()?, self.resource(domain)?);
        self.domains[domain].transfer_now(|context| {
            parts.iter().try_for_each(|(range, _)| context.write(resource, host, in_place(range)))
        })?;
        for (range, places) in parts {
            current.insert(range.clone(), places | HOST | self.place(domain));
        }
        Ok(())
    }
}

/// A range, and the places where it is current.
type Part = (Range<usize>, Places);

fn stale_parts(
    current: &RangeMap<usize, Places>,
    ranges: impl IntoIterator<Item = Range<usize>>,
    place: Places,
) -> Vec<Part> {
    let mut parts = Vec::new();
    for range in ranges {
        for (part, &places) in
            current.overlapping(&range).filter(|(_, places)| *places & place == 0)
        {
            parts.push((part.start.max(range.start)..part.end.min(range.end), places));
        }
    }
    parts
}

fn is_only_in(current: &RangeMap<usize, Places>, range: &Range<usize>, place: Places) -> bool {
    current.overlapping(range).all(|(_, places)| *places == place)
}

fn in_place(range: &Range<usize>) -> Transfer {
    Transfer::linear(range.start, range.start, range.len())
}

/// Of two threads that race to make the value, one's is dropped unused.
fn get_or_make<T>(
    cell: &OnceLock<T>,
    make: impl FnOnce() -> trefoil_pipe::Result<T>,
) -> Result<&T> {
    if let Some(value) = cell.get() {
        return Ok(value);
    }
    let value = make().map_err(|error| match error {
        trefoil_pipe::Error::OutOfHostMemory(message) => {
            Error { code: CL_MEM_OBJECT_ALLOCATION_FAILURE, message }
        }
        error => error.into(),
    })?;
    Ok(cell.get_or_init(|| value))
}
