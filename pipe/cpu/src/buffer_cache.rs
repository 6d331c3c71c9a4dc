//! Keeps a few freed mappings for the next buffers, as Gallium's `pb_cache` does.
//!
//! Array libraries make and release a buffer for each result. The first touch of its pages
//! would take longer than the kernel that fills them.

use std::collections::VecDeque;
use std::sync::Mutex;

use memmap2::MmapRaw;

/// Of all spares together: buffers of 128 MiB, and their padding.
const MOST_BYTES: usize = 129 << 20;

/// The newest is first. Nobody waits for the lock, which a fork may have left taken.
pub struct Spares(Mutex<VecDeque<MmapRaw>>);

/// Becomes a spare when it is dropped.
pub struct Loan(Option<MmapRaw>, &'static Spares);

impl Spares {
    pub const fn new() -> Self {
        Self(Mutex::new(VecDeque::new()))
    }

    /// One that has `len` bytes, and not many more.
    pub fn take(&self, len: usize) -> Option<MmapRaw> {
        let mut spares = self.0.try_lock().ok()?;
        let index = spares.iter().position(|spare| (len..len + len / 4).contains(&spare.len()))?;
        spares.remove(index)
    }

    pub fn lend(&'static self, mapping: MmapRaw) -> Loan {
        Loan(Some(mapping), self)
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let mapping = self.0.take().filter(|mapping| mapping.len() <= MOST_BYTES);
        let (Some(mapping), Ok(mut spares)) = (mapping, self.1.0.try_lock()) else { return };
        spares.push_front(mapping);
        let mut total = 0;
        spares.retain(|spare| {
            total += spare.len();
            total <= MOST_BYTES
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_are_kept_up_to_the_limit_and_go_to_requests_of_their_size() {
        static SPARES: Spares = Spares::new();
        let size = MOST_BYTES / 2;
        let mappings = [(); 3].map(|()| MmapRaw::from(memmap2::MmapMut::map_anon(size).unwrap()));
        let starts = mappings.each_ref().map(MmapRaw::as_ptr);
        mappings.into_iter().for_each(|mapping| drop(SPARES.lend(mapping)));
        let taken = [size + 1, size / 2, size, size - 9, size]
            .map(|len| SPARES.take(len).map(|spare| spare.as_ptr()));
        assert_eq!(taken, [None, None, Some(starts[2]), Some(starts[1]), None]);
    }
}
