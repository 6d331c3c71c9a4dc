//! Gives a thread its own copies of a launch's [`Tally`] buffers, and folds them in at its end.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use trefoil_compiler::abi::BufferArgument;
use trefoil_compiler::native::{CpuKernel, Fold, Tally};
use trefoil_pipe::{HostMemory, Layout, Result, Transfer};

/// A longer one spreads the cores over enough cache lines.
const LONGEST: u64 = 1 << 20;

/// A tally, and the application's buffer for it.
#[derive(Clone, Copy)]
pub struct Original {
    tally: Tally,
    buffer: BufferArgument,
}

/// The tallies that can be copied, and have up to `most_words`.
pub fn choose(kernel: &CpuKernel, block: &[u8], most_words: f32) -> Vec<Original> {
    let read = |argument: u32| -> BufferArgument {
        bytemuck::pod_read_unaligned(&block[argument as usize..][..size_of::<BufferArgument>()])
    };
    let suits = |&Original { tally, buffer }: &Original| {
        let BufferArgument { address, length, floor } = buffer;
        let overlaps = |other: BufferArgument| {
            other.floor < address + length && address < other.address + other.length
        };
        let others = kernel.buffers.iter().filter(|&&other| other != tally.argument);
        // A pointer into SVM has a lower floor. The host may watch what it leads to.
        address == floor
            && address.is_multiple_of(tally.word_size as u64)
            && (1..=LONGEST).contains(&length)
            && (length as usize / tally.word_size) as f32 <= most_words
            && !others.map(|&other| read(other)).any(overlaps)
    };
    let all = kernel.tallies.iter().map(|&tally| Original { tally, buffer: read(tally.argument) });
    all.filter(suits).collect()
}

/// One thread's, for one launch.
pub struct Copies {
    /// A launch block whose arguments lead to them.
    pub block: HostMemory,
    copies: Vec<(Original, HostMemory)>,
}

impl Copies {
    pub fn new(originals: &[Original], shared_block: &HostMemory) -> Result<Self> {
        let block = HostMemory::allocate(shared_block.len())?;
        block.copy_from(shared_block, Transfer::linear(0, 0, block.len()));
        let copy = |&original: &Original| {
            let (Original { tally, buffer }, length) = (original, original.buffer.length as usize);
            let copy = crate::buffer_cache::allocate(length)?.memory;
            let identity = &tally.identity.to_le_bytes()[..tally.word_size];
            copy.fill(Layout::linear(0, length), [length, 1, 1], identity);
            let own =
                BufferArgument { address: copy.address() as u64, floor: Tally::OWN, ..buffer };
            block.write(tally.argument as usize, bytemuck::bytes_of(&own));
            Ok((original, copy))
        };
        let copies = originals.iter().map(copy).collect::<Result<_>>()?;
        Ok(Self { block, copies })
    }

    /// To be called before the launch ends.
    pub fn fold_in(self) {
        for (Original { tally, buffer }, copy) in self.copies {
            macro_rules! fold_words {
                ($word:ty, $atomic:ty) => {
                    for at in 0..copy.len() / tally.word_size {
                        // SAFETY: the word lies in the copy, which is aligned and this thread's alone.
                        let own = unsafe { copy.as_ptr().cast::<$word>().add(at).read() };
                        if u64::from(own) != tally.identity {
                            // SAFETY: the kernel has updated this aligned word of a buffer that the launch holds.
                            let word = unsafe { <$atomic>::from_ptr((buffer.address as *mut $word).add(at)) };
                            let update = |old: $word| Some(fold(tally, old.into(), own.into()) as $word);
                            let _always_succeeds = word.fetch_update(Relaxed, Relaxed, update);
                        }
                    }
                };
            }
            match tally.word_size {
                4 => fold_words!(u32, AtomicU32),
                _ => fold_words!(u64, AtomicU64),
            }
        }
    }
}

fn fold(tally: Tally, old: u64, own: u64) -> u64 {
    let (old, own) = (old ^ tally.identity, own ^ tally.identity);
    let folded = match tally.fold {
        Fold::Add => old.wrapping_add(own),
        Fold::Xor => old ^ own,
        Fold::Or => old | own,
        Fold::Max => old.max(own),
    };
    folded ^ tally.identity
}
