//! A buffer cache with slabs. It saves most calls to the kernel: small buffers share an object, and
//! freed objects are kept.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::sync::Arc;

use trefoil_util::reclaim;

use crate::object::{AddressSpace, FRAGMENT_SIZE, Heap, Object};

/// The smallest slot, and so the alignment of all. The start of a kernel needs as much.
const SMALLEST_SLOT: usize = 256;
const LARGEST_SLOT: usize = 256 << 10;
const SLOTS_PER_SLAB: usize = 256;
/// The sizes of objects are multiples of this.
const GRAIN: usize = 64 << 10;
const MOST_CACHED_BYTES: u64 = 512 << 20;
const MOST_CACHED_OBJECTS: usize = 256;

/// The bytes that one allocation got.
#[derive(Clone)]
pub struct Place {
    pub object: Arc<Object>,
    pub offset: usize,
    /// Whether the kernel has just made the object for it, and so cleared it.
    pub is_new: bool,
}

impl Place {
    /// All of an object that is not the allocator's.
    pub fn whole(object: Arc<Object>) -> Self {
        Self { object, offset: 0, is_new: false }
    }
}

/// An object that is cut into slots of one size.
struct Slab {
    object: Arc<Object>,
    free_offsets: Vec<usize>,
}

impl Slab {
    fn is_unused(&self, slot: usize) -> bool {
        self.free_offsets.len() * slot == self.object.size
    }
}

pub struct Allocator {
    /// For each heap and size of slot, the slabs that have room, by address.
    slabs: BTreeMap<(Heap, usize), BTreeMap<u64, Slab>>,
    /// Unused objects, the oldest first.
    cache: VecDeque<(Heap, Arc<Object>)>,
    cache_limit: usize,
}

impl Allocator {
    pub fn new(heap_size: u64) -> Self {
        let cache_limit = (heap_size / 8).min(MOST_CACHED_BYTES) as usize;
        Self { slabs: BTreeMap::new(), cache: VecDeque::new(), cache_limit }
    }

    pub fn allocate(
        &mut self,
        space: &Arc<AddressSpace>,
        heap: Heap,
        size: usize,
    ) -> io::Result<Place> {
        let Some(slot) = slot_size(size) else {
            let size = size.next_multiple_of(GRAIN);
            return self.object(space, heap, size, size + size / 4);
        };
        let roomy = self.slabs.entry((heap, slot)).or_default().pop_first();
        let mut slab = match roomy {
            Some((_, slab)) => slab,
            None => {
                let size = (slot * SLOTS_PER_SLAB).min(FRAGMENT_SIZE);
                let free_offsets = (0..size).step_by(slot).rev().collect();
                Slab { object: self.object(space, heap, size, size)?.object, free_offsets }
            }
        };
        let offset = slab.free_offsets.pop().expect("a listed slab has room");
        let object = slab.object.clone();
        if !slab.free_offsets.is_empty() {
            self.slabs.entry((heap, slot)).or_default().insert(object.address, slab);
        }
        Ok(Place { object, offset, is_new: false })
    }

    /// Takes back what [`Self::allocate`] gave for the same heap and size. The GPU is done with it.
    pub fn free(&mut self, heap: Heap, size: usize, Place { object, offset, .. }: Place) {
        if let Some(slot) = slot_size(size) {
            let slabs = self.slabs.entry((heap, slot)).or_default();
            let slab = slabs
                .entry(object.address)
                .or_insert_with(|| Slab { object: object.clone(), free_offsets: Vec::new() });
            slab.free_offsets.push(offset);
            // The last one stays, for programs that make and free one buffer again and again.
            if !slab.is_unused(slot) || slabs.len() == 1 {
                return;
            }
            slabs.remove(&object.address);
        }
        if object.size <= self.cache_limit {
            self.cache.push_back((heap, object));
        }
        let mut bytes: usize = self.cache.iter().map(|(_, object)| object.size).sum();
        while bytes > self.cache_limit || self.cache.len() > MOST_CACHED_OBJECTS {
            bytes -= self.cache.pop_front().map_or(0, |(_, object)| object.size);
        }
    }

    /// Gives all unused objects back to the kernel.
    pub fn trim(&mut self) {
        self.cache.clear();
        for (&(_, slot), slabs) in &mut self.slabs {
            slabs.retain(|_, slab| !slab.is_unused(slot));
        }
    }

    /// Makes an object. If memory is short, it empties all caches and tries once more.
    pub fn with_room(&mut self, make: impl Fn() -> io::Result<Object>) -> io::Result<Arc<Object>> {
        match make() {
            Err(error) if error.kind() == io::ErrorKind::OutOfMemory => {
                self.trim();
                reclaim::shrink_all();
                make()
            }
            made => made,
        }
        .map(Arc::new)
    }

    fn object(
        &mut self,
        space: &Arc<AddressSpace>,
        heap: Heap,
        least: usize,
        most: usize,
    ) -> io::Result<Place> {
        let fits = |(of, object): &(Heap, Arc<Object>)| {
            *of == heap && (least..=most).contains(&object.size)
        };
        let kept = self.cache.iter().rposition(fits).and_then(|index| self.cache.remove(index));
        let is_new = kept.is_none();
        let object = match kept {
            Some((_, object)) => object,
            None => self.with_room(|| Object::create(space, heap, least))?,
        };
        Ok(Place { object, offset: 0, is_new })
    }
}

fn slot_size(size: usize) -> Option<usize> {
    (size <= LARGEST_SLOT).then(|| size.next_power_of_two().max(SMALLEST_SLOT))
}
