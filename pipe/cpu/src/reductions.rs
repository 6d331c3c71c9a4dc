//! Privatized reductions: gives a thread its own copies of their buffers, and folds them in at its end.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use trefoil_abi::cpu::{Entry, Fold, Reduction};
use trefoil_abi::launch::BufferArgument;
use trefoil_pipe::{HostMemory, Layout, Result, Transfer};

/// The largest buffer that is privatized. A larger one spreads the cores over enough cache lines.
const LONGEST: u64 = 1 << 20;

/// A reduction, and the application's buffer for it.
#[derive(Clone, Copy)]
pub struct Original {
    reduction: Reduction,
    /// Its bit of [`Run::privatized`](trefoil_abi::cpu::Run::privatized).
    pub bit: u32,
    buffer: BufferArgument,
}

/// The reductions whose buffers can be copied, and have up to `most_words`.
pub fn choose(kernel: &Entry, kernarg: &[u8], most_words: f32) -> Vec<Original> {
    let suits = |&Original { reduction, buffer, .. }: &Original| {
        let BufferArgument { address, length, base } = buffer;
        let mut others = kernel.buffers.iter().filter(|&&other| other != reduction.argument);
        // A pointer into SVM has a lower base. The host may watch what it leads to.
        address == base
            && address.is_multiple_of(reduction.word_size as u64)
            && (1..=LONGEST).contains(&length)
            && (length as usize / reduction.word_size) as f32 <= most_words
            && !others.any(|&other| buffer.overlaps(BufferArgument::at(kernarg, other)))
    };
    let original = |(index, &reduction): (u32, &Reduction)| Original {
        reduction,
        bit: 1 << index,
        buffer: BufferArgument::at(kernarg, reduction.argument),
    };
    (0..).zip(&kernel.reductions).map(original).filter(suits).collect()
}

/// One thread's copies of the buffers, for one launch.
pub struct Copies {
    /// A kernarg segment whose arguments point to the copies.
    pub kernarg: HostMemory,
    copies: Vec<(Original, HostMemory)>,
}

impl Copies {
    pub fn new(originals: &[Original], shared: &HostMemory) -> Result<Self> {
        let kernarg = HostMemory::allocate(shared.len())?;
        kernarg.copy_from(shared, Transfer::linear(0, 0, kernarg.len()));
        let copy = |&original: &Original| {
            let (Original { reduction, buffer, .. }, length) =
                (original, original.buffer.length as usize);
            let copy = crate::buffer_cache::allocate(length)?.memory;
            let identity = &reduction.identity.to_le_bytes()[..reduction.word_size];
            copy.fill(Layout::linear(0, length), [length, 1, 1], identity);
            let own = BufferArgument::whole(copy.address() as u64, buffer.length);
            kernarg.write(reduction.argument as usize, bytemuck::bytes_of(&own));
            Ok((original, copy))
        };
        let copies = originals.iter().map(copy).collect::<Result<_>>()?;
        Ok(Self { kernarg, copies })
    }

    /// Folds the copies into the application's buffers. It must be called before the launch ends.
    pub fn fold_in(self) {
        for (Original { reduction, buffer, .. }, copy) in self.copies {
            macro_rules! fold_words {
                ($word:ty, $atomic:ty) => {
                    for at in 0..copy.len() / reduction.word_size {
                        // SAFETY: the word lies in the copy, which is aligned and this thread's alone.
                        let own = unsafe { copy.as_ptr().cast::<$word>().add(at).read() };
                        if u64::from(own) != reduction.identity {
                            // SAFETY: the kernel has updated this aligned word of a buffer that the launch holds.
                            let word = unsafe { <$atomic>::from_ptr((buffer.address as *mut $word).add(at)) };
                            let update = |old: $word| Some(fold(reduction, old.into(), own.into()) as $word);
                            let _always_succeeds = word.fetch_update(Relaxed, Relaxed, update);
                        }
                    }
                };
            }
            match reduction.word_size {
                4 => fold_words!(u32, AtomicU32),
                _ => fold_words!(u64, AtomicU64),
            }
        }
    }
}

fn fold(reduction: Reduction, old: u64, own: u64) -> u64 {
    let (old, own) = (old ^ reduction.identity, own ^ reduction.identity);
    let folded = match reduction.fold {
        Fold::Add => old.wrapping_add(own),
        Fold::Xor => old ^ own,
        Fold::Or => old | own,
        Fold::Max => old.max(own),
    };
    folded ^ reduction.identity
}
