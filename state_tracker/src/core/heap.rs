//! The memory that applications hold pointers into: shared virtual memory (SVM) and unified shared
//! memory (USM). No two allocations share an address, with each other or with the process's memory.
//!
//! A kernel may follow a pointer into any of them, and yet a launch's cost must not grow with their
//! number. So the heap keeps what a launch needs ready, and notes what has changed since the last.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Weak};

use opencl_sys::*;
use trefoil_abi::launch::MAX_ALIGNMENT;
use trefoil_pipe::ResourceSet;
use trefoil_util::settings::Setting;
use trefoil_util::sync::{Mutex, RwLock};

use super::storage::Storage;
use super::{Access, Device, Mapping, Region, Users};
use crate::error::Result;

#[derive(Clone)]
pub enum AllocationKind {
    Svm,
    Host,
    Device(Arc<Device>),
    /// It may have a device that it is meant for. It lies on the host all the same.
    Shared(Option<Arc<Device>>),
}

/// Where an allocation's bytes are.
#[derive(Clone, Copy, PartialEq)]
enum Home {
    /// In the host's memory, for all devices that have SVM.
    Host,
    /// In the memory of one domain, which may be the CPU's.
    Device(usize),
    /// In the memory of the context's only domain. Mapping copies them to the host's pages at the
    /// same address.
    Mirror,
}

pub struct Allocation {
    pub kind: AllocationKind,
    pub address: usize,
    pub flags: cl_mem_alloc_flags_intel,
    pub(super) storage: Arc<Storage>,
    home: Home,
    /// The commands that name it.
    pub(super) users: Arc<Users>,
    /// What is mapped of a mirror, by its own pointer or through a memory object.
    mappings: Mutex<Vec<Mapping>>,
    /// The offsets that map commands have given the application, and no unmap has taken back yet.
    lent: Mutex<Vec<Range<usize>>>,
}

impl Allocation {
    pub fn size(&self) -> usize {
        self.storage.size()
    }

    pub fn is_svm(&self) -> bool {
        matches!(self.kind, AllocationKind::Svm)
    }

    pub(super) fn is_mirror(&self) -> bool {
        self.home == Home::Mirror
    }

    /// Whether the kernels of a domain's device can reach it.
    pub(super) fn is_reached_by(&self, domain: usize, device: &Device) -> bool {
        match self.home {
            Home::Host => device.has_svm(),
            Home::Device(owner) => owner == domain,
            Home::Mirror => true,
        }
    }

    /// The domain that has the bytes at some addresses, unless the host may have some of them.
    pub(super) fn holder(&self, addresses: &Range<usize>) -> Option<usize> {
        let lends = |mapping: &Mapping| {
            mapping.writable
                && mapping.address < addresses.end
                && addresses.start < mapping.address + mapping.region.span().len()
        };
        match self.home {
            Home::Host => None,
            Home::Device(owner) => self.storage.has_copies().then_some(owner),
            Home::Mirror => (!self.mappings.lock().iter().any(lends)).then_some(0),
        }
    }

    pub(super) fn lend(&self, offsets: Range<usize>) {
        self.lent.lock().extend(self.is_mirror().then_some(offsets));
    }

    pub(super) fn take_back(&self, offsets: &Range<usize>) {
        let mut lent = self.lent.lock();
        lent.iter().position(|it| it == offsets).map(|index| lent.swap_remove(index));
    }

    fn offsets(&self, addresses: Range<usize>) -> Range<usize> {
        addresses.start - self.address..addresses.end - self.address
    }

    pub(super) fn add_mapping(&self, mapping: Mapping) {
        if self.is_mirror() {
            self.mappings.lock().push(mapping);
        }
    }

    pub(super) fn remove_mapping(&self, address: usize) -> Option<Mapping> {
        let mut mappings = self.mappings.lock();
        let index = mappings.iter().rposition(|mapping| mapping.address == address)?;
        Some(mappings.remove(index))
    }
}

/// A context's allocations.
pub struct Heap {
    /// The context's [domains](super::Context::domains).
    domains: Arc<[Arc<Device>]>,
    table: RwLock<Table>,
    /// The mirrors that may not be current on the device alone, by address.
    unsettled: Mutex<BTreeMap<usize, Weak<Storage>>>,
    /// The launches that may reach any allocation.
    pub(super) users: Arc<Users>,
}

#[derive(Default)]
struct Table {
    allocations: BTreeMap<usize, Arc<Allocation>>,
    svm_count: usize,
    /// For each domain that has asked since they last changed, the allocations on the host.
    imports: BTreeMap<usize, ResourceSet>,
}

impl Heap {
    pub fn new(domains: &Arc<[Arc<Device>]>) -> Self {
        let (table, unsettled, users) = Default::default();
        Self { domains: domains.clone(), table, unsettled, users }
    }

    /// Allocates memory and returns its address. `alignment` is at most a page for SVM, and
    /// otherwise at most [`MAX_ALIGNMENT`].
    pub fn allocate(
        &self,
        kind: AllocationKind,
        size: usize,
        alignment: usize,
        flags: cl_mem_alloc_flags_intel,
    ) -> Result<usize> {
        let (storage, home) = self.place(&kind, size, alignment)?;
        let address = match home {
            Home::Device(domain) => storage.resource(domain)?.address() as usize,
            Home::Host | Home::Mirror => storage.host()?.address(),
        };
        let (storage, (users, mappings, lent)) = (Arc::new(storage), Default::default());
        let allocation = Allocation { kind, address, flags, storage, home, users, mappings, lent };
        self.unsettle(&allocation);
        let mut table = self.table.write();
        table.svm_count += usize::from(allocation.is_svm());
        if home == Home::Host {
            table.imports.clear();
        }
        table.allocations.insert(address, Arc::new(allocation));
        Ok(address)
    }

    fn place(
        &self,
        kind: &AllocationKind,
        size: usize,
        alignment: usize,
    ) -> Result<(Storage, Home)> {
        let domains = &self.domains;
        let owner = match (kind, &domains[..]) {
            (AllocationKind::Device(device), _) => device.root().index_in(domains),
            // Several devices may run at once, and nothing tells which of them writes what.
            (AllocationKind::Svm, [_]) if !Setting::SvmOnHost.is_on() => {
                match Storage::mirrored(domains, size)? {
                    Some(storage) => return Ok((storage, Home::Mirror)),
                    None => None,
                }
            }
            (_, [device]) if device.uses_system_memory() => Some(0),
            _ => None,
        };
        if let Some(domain) = owner {
            return Ok((Storage::resident(domains, domain, size)?, Home::Device(domain)));
        }
        let storage = Storage::shared(domains, size, alignment > MAX_ALIGNMENT)?;
        for (domain, _) in domains.iter().enumerate().filter(|(_, device)| device.has_svm()) {
            storage.resource(domain)?;
        }
        Ok((storage, Home::Host))
    }

    /// Frees an allocation. The commands that name it keep its memory until they have ended.
    pub fn free(&self, allocation: &Allocation) {
        let mut table = self.table.write();
        let removed = table.allocations.remove(&allocation.address);
        table.svm_count -= usize::from(removed.is_some() && allocation.is_svm());
        if allocation.home == Home::Host {
            table.imports.clear();
        }
        drop(table);
        self.unsettled.lock().remove(&allocation.address);
    }

    /// Waits for the commands so far that may use an allocation of USM.
    pub fn wait_for_users(&self, allocation: &Allocation) {
        self.users.wait();
        allocation.users.wait();
    }

    /// The allocation that holds `address`.
    pub fn find(&self, address: usize) -> Option<Arc<Allocation>> {
        let table = self.table.read();
        let (start, allocation) = table.allocations.range(..=address).next_back()?;
        (address - start < allocation.size()).then(|| allocation.clone())
    }

    /// The addresses of the first `most` allocations.
    pub(super) fn ranges(&self, most: usize) -> Vec<Range<u64>> {
        let range = |it: &Arc<Allocation>| it.address as u64..(it.address + it.size()) as u64;
        self.table.read().allocations.values().take(most).map(range).collect()
    }

    /// The allocation that holds `size` bytes at `address`. They may not run out of one.
    pub fn find_range(&self, address: usize, size: usize) -> Result<Option<Arc<Allocation>>> {
        let Some(allocation) = self.find(address) else { return Ok(None) };
        ensure!(
            size <= allocation.size() - (address - allocation.address),
            CL_INVALID_VALUE,
            "{size} bytes at {address:#x} run past their allocation, which has {} bytes at {:#x}",
            allocation.size(),
            allocation.address
        );
        Ok(Some(allocation))
    }

    pub(super) fn has_svm(&self) -> bool {
        self.table.read().svm_count > 0
    }

    /// Brings the host some bytes of a mirror, but for those that the application has mapped.
    pub(super) fn fetch(&self, allocation: &Allocation, addresses: Range<usize>) -> Result<()> {
        let mut parts = vec![allocation.offsets(addresses)];
        for lent in allocation.lent.lock().iter() {
            let sides = |it: Range<usize>| {
                [it.start..it.end.min(lent.start), it.start.max(lent.end)..it.end]
            };
            parts = parts.into_iter().flat_map(sides).filter(|part| !part.is_empty()).collect();
        }
        allocation.storage.acquire_on_host(parts.into_iter(), Access::Read)?;
        self.unsettle(allocation);
        Ok(())
    }

    /// Notes that a command has written the host's pages of a mirror.
    pub(super) fn note_written(
        &self,
        allocation: &Allocation,
        addresses: Range<usize>,
    ) -> Result<()> {
        let offsets = std::iter::once(allocation.offsets(addresses));
        allocation.storage.acquire_on_host(offsets, Access::Overwrite)?;
        self.unsettle(allocation);
        Ok(())
    }

    /// Notes that the host has a current copy of some of an allocation, which a launch may outdate.
    pub(super) fn unsettle(&self, allocation: &Allocation) {
        if allocation.is_mirror() {
            self.unsettled.lock().insert(allocation.address, Arc::downgrade(&allocation.storage));
        }
    }

    /// Prepares for a launch on a domain's device that may reach any allocation, and gives
    /// [what the driver must be told of](trefoil_pipe::Launch::indirect).
    pub(super) fn open_to(&self, domain: usize) -> Result<ResourceSet> {
        let mut unsettled = self.unsettled.lock();
        while let Some(entry) = unsettled.first_entry() {
            if let Some(storage) = entry.get().upgrade() {
                let whole = Region::linear(0, storage.size())?;
                storage.acquire_region(domain, whole, Access::Modify)?;
            }
            entry.remove();
        }
        drop(unsettled);

        if let Some(known) = self.table.read().imports.get(&domain) {
            return Ok(known.clone());
        }
        let mut table = self.table.write();
        let on_host = table.allocations.values().filter(|each| each.home == Home::Host);
        let imports = on_host.map(|each| each.storage.resource(domain).cloned());
        let imports = Arc::new(imports.collect::<Result<Vec<_>>>()?);
        table.imports.insert(domain, imports.clone());
        Ok(imports)
    }
}
