//! Which bytes of a buffer have been written.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::error::Result;

/// A bit for each byte. Unless it is [tracked](Self::track), all count as written.
#[derive(Default)]
pub struct Written(OnceLock<Box<[AtomicU64]>>);

impl Written {
    pub fn track(&self, size: usize) -> Result<()> {
        let mut words = Vec::new();
        words.try_reserve_exact(size.div_ceil(64))?;
        words.resize_with(size.div_ceil(64), AtomicU64::default);
        self.0.get_or_init(|| words.into());
        Ok(())
    }

    pub fn is_tracked(&self) -> bool {
        self.0.get().is_some()
    }

    pub fn add(&self, bytes: Range<usize>) {
        for (word, mask) in self.words(bytes) {
            if word.load(Relaxed) & mask != mask {
                word.fetch_or(mask, Relaxed);
            }
        }
    }

    pub fn has_all(&self, bytes: Range<usize>) -> bool {
        self.words(bytes).all(|(word, mask)| word.load(Relaxed) & mask == mask)
    }

    pub fn has_any(&self, bytes: Range<usize>) -> bool {
        !self.is_tracked() || self.words(bytes).any(|(word, mask)| word.load(Relaxed) & mask != 0)
    }

    /// The words that a range lies in, each with the range's bits.
    fn words(&self, Range { start, end }: Range<usize>) -> impl Iterator<Item = (&AtomicU64, u64)> {
        let words = self.0.get().map_or(&[][..], |words| words);
        (start / 64..end.div_ceil(64).min(words.len())).map(move |index| {
            let (low, high) = (start.saturating_sub(index * 64), (end - index * 64).min(64));
            (&words[index], u64::MAX << low & u64::MAX >> (64 - high))
        })
    }
}
