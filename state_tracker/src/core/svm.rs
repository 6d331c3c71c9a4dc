//! Shared virtual memory: host memory that the devices reach at its own address.

use std::collections::BTreeMap;
use std::sync::Arc;

use trefoil_abi::launch::MAX_ALIGNMENT;
use trefoil_pipe::Resource;
use trefoil_util::sync::RwLock;

use super::Device;
use super::storage::Storage;
use crate::error::Result;

/// A context's allocations, by address.
#[derive(Default)]
pub struct SvmHeap(RwLock<BTreeMap<usize, Arc<Storage>>>);

impl SvmHeap {
    /// Allocates memory and returns its address. `alignment` is at most a page.
    pub fn allocate(
        &self,
        domains: &Arc<[Arc<Device>]>,
        size: usize,
        alignment: usize,
    ) -> Result<usize> {
        let storage = Storage::shared(domains, size, alignment > MAX_ALIGNMENT)?;
        for (domain, _) in domains.iter().enumerate().filter(|(_, device)| device.has_svm()) {
            storage.resource(domain)?;
        }
        let address = storage.host()?.address();
        self.0.write().insert(address, Arc::new(storage));
        Ok(address)
    }

    /// Frees the allocation that starts at `address`, and does nothing if there is none.
    pub fn free(&self, address: usize) {
        let storage = self.0.write().remove(&address);
        drop(storage);
    }

    /// The allocation that holds `address`, and the offset in it.
    pub(super) fn find(&self, address: usize) -> Option<(Arc<Storage>, usize)> {
        let allocations = self.0.read();
        let (start, storage) = allocations.range(..=address).next_back()?;
        (address - start < storage.size()).then(|| (storage.clone(), address - start))
    }

    /// The bytes from `address` to the end of its allocation.
    pub fn bytes_from(&self, address: usize) -> Option<usize> {
        self.find(address).map(|(storage, offset)| storage.size() - offset)
    }

    /// All allocations, as a domain's device sees them: a kernel may follow a pointer to any.
    pub(super) fn resources(&self, domain: usize) -> Result<Vec<Arc<dyn Resource>>> {
        self.0.read().values().map(|storage| storage.resource(domain).cloned()).collect()
    }
}
