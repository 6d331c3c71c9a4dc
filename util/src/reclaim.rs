//! Gives back the memory that caches keep, before an allocation fails for want of it.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::Weak;
use std::time::Duration;

use crate::fork::PerProcess;
use crate::sync::{Mutex, MutexGuard};

/// Something that keeps unused memory, as a shrinker does in Linux.
pub trait Shrinker: Send + Sync {
    /// Frees all that is unused. Any allocation may call this, so it takes its locks by [`lock`].
    fn shrink(&self);
}

static SHRINKERS: PerProcess<Mutex<Vec<Weak<dyn Shrinker>>>> = PerProcess::new();

pub fn register(shrinker: Weak<dyn Shrinker>) {
    let mut shrinkers = SHRINKERS.get_or_default().lock();
    shrinkers.retain(|old| old.strong_count() > 0);
    shrinkers.push(shrinker);
}

/// Shrinks every cache.
#[cold]
pub fn shrink_all() {
    if let Some(shrinkers) = SHRINKERS.get().and_then(lock) {
        shrinkers.iter().filter_map(Weak::upgrade).for_each(|shrinker| shrinker.shrink());
    }
}

/// Calls `allocate`, and if that fails, once more with the caches empty.
pub fn with_room<T, E>(mut allocate: impl FnMut() -> Result<T, E>) -> Result<T, E> {
    allocate().or_else(|_| {
        shrink_all();
        allocate()
    })
}

/// Waits only briefly, since the thread whose allocation has failed may be the holder.
pub fn lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    (0..50).find_map(|_| {
        mutex.try_lock().or_else(|| {
            std::thread::sleep(Duration::from_millis(1));
            None
        })
    })
}

/// The C library's heap, under [`with_room`].
pub struct Heap;

fn retry(allocate: impl Fn() -> *mut u8) -> *mut u8 {
    with_room(|| std::ptr::NonNull::new(allocate()).ok_or(()))
        .map_or(std::ptr::null_mut(), |block| block.as_ptr())
}

// SAFETY: every call goes to `System`, where one that fails has no effect.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's conditions are the same.
        retry(|| unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        retry(|| unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        retry(|| unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}
