//! Keeps the pages of a few freed buffers for the next ones, as Gallium's `pb_cache` does.
//!
//! Array libraries make and release a buffer for each result. The first touch of its pages
//! would take longer than the kernel that fills them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use trefoil_abi::launch::MAX_ALIGNMENT;
use trefoil_pipe::{HostMemory, Result};
use trefoil_util::fork::PerProcess;
use trefoil_util::reclaim::{self, Shrinker};
use trefoil_util::sync::Mutex;

/// The most that the cache keeps: buffers of 128 MiB, and their padding.
const MOST_BYTES: usize = 129 << 20;

/// Addresses this far apart compete for one set of the first-level cache. Large buffers therefore
/// start at staggered offsets, so that their elements of one index do not.
const CACHE_WAY_SIZE: usize = 4096;
const STAGGER: usize = 9 * MAX_ALIGNMENT;

#[derive(Default)]
pub struct BufferCache {
    /// The pages of freed buffers, the newest first.
    unused: Mutex<VecDeque<HostMemory>>,
    next_offset: AtomicUsize,
}

pub struct Allocation {
    pub memory: HostMemory,
    /// Whether the memory is zeroed. If not, it holds the bytes of a buffer that was freed.
    pub is_zeroed: bool,
}

/// Pages that go to the cache when they are dropped.
struct InUse(HostMemory, Arc<BufferCache>);

/// Allocates from the process's one cache.
pub fn allocate(len: usize) -> Result<Allocation> {
    static CACHE: PerProcess<Arc<BufferCache>> = PerProcess::new();
    if len < HostMemory::MAPPED_SIZE {
        return Ok(Allocation { memory: HostMemory::allocate(len)?, is_zeroed: true });
    }
    CACHE.get_or_init(BufferCache::new).allocate(len)
}

impl BufferCache {
    fn new() -> Arc<Self> {
        let cache = Arc::new(Self::default());
        reclaim::register(Arc::<Self>::downgrade(&cache));
        cache
    }

    fn allocate(self: &Arc<Self>, len: usize) -> Result<Allocation> {
        let padded = len.saturating_add(CACHE_WAY_SIZE);
        let kept = self.take(padded);
        let is_zeroed = kept.is_none();
        let pages = kept.map_or_else(|| HostMemory::allocate_pages(padded), Ok)?;
        let offset = self.next_offset.fetch_add(STAGGER, Relaxed) % CACHE_WAY_SIZE;
        let start = pages.as_ptr().wrapping_add(offset);
        // SAFETY: the bytes lie within the pages, which their owner holds.
        let memory = unsafe { HostMemory::owned(start, len, InUse(pages, self.clone())) };
        Ok(Allocation { memory, is_zeroed })
    }

    /// Pages that have `len` bytes, and not many more.
    fn take(&self, len: usize) -> Option<HostMemory> {
        let mut unused = self.unused.lock();
        let fits = |pages: &HostMemory| (len..len.saturating_add(len / 4)).contains(&pages.len());
        let index = unused.iter().position(fits)?;
        unused.remove(index)
    }
}

impl Shrinker for BufferCache {
    fn shrink(&self) {
        if let Some(mut unused) = reclaim::lock(&self.unused) {
            unused.clear();
        }
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        let Self(pages, cache) = self;
        if pages.len() > MOST_BYTES {
            return;
        }
        let (mut unused, mut total) = (cache.unused.lock(), 0);
        unused.push_front(pages.clone());
        unused.retain(|pages| {
            total += pages.len();
            total <= MOST_BYTES
        });
    }
}

/// Pages that are kept for one user, unless an allocation needs their room first.
pub struct Reserve(Mutex<Option<HostMemory>>);

impl Reserve {
    pub fn new() -> Arc<Self> {
        let reserve = Arc::new(Self(Mutex::new(None)));
        reclaim::register(Arc::<Self>::downgrade(&reserve));
        reserve
    }

    pub fn put(&self, pages: HostMemory) {
        *self.0.lock() = Some(pages);
    }

    pub fn take(&self) -> Option<HostMemory> {
        self.0.lock().take()
    }
}

impl Shrinker for Reserve {
    fn shrink(&self) {
        if let Some(mut pages) = reclaim::lock(&self.0) {
            *pages = None;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_are_kept_up_to_the_limit_and_go_to_requests_of_their_size() {
        let (cache, size) = (Arc::new(BufferCache::default()), 64 << 20);
        let page_of = |memory: &HostMemory| memory.address() / CACHE_WAY_SIZE;
        let pages = [(); 3].map(|()| cache.allocate(size).unwrap().memory).map(|it| page_of(&it));
        let reused = [2 * size, size / 2, size, size - 9, size]
            .map(|len| cache.allocate(len).unwrap())
            .map(|new| (!new.is_zeroed).then(|| page_of(&new.memory)));
        assert_eq!(reused, [None, None, Some(pages[2]), Some(pages[1]), None]);
    }

    #[test]
    fn large_buffers_are_aligned_and_start_in_different_sets() {
        let (cache, size) = (Arc::new(BufferCache::default()), HostMemory::MAPPED_SIZE);
        let buffers = [(); 8].map(|()| cache.allocate(size).unwrap().memory);
        buffers.iter().for_each(|buffer| buffer.write(size - 1, &[1]));
        let sets = std::collections::HashSet::from(buffers.map(|it| it.address() % CACHE_WAY_SIZE));
        assert_eq!(sets.iter().filter(|set| set.is_multiple_of(MAX_ALIGNMENT)).count(), 8);
    }
}
