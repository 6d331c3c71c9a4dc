//! What this machine's cores can do at best, whatever the platform.

use std::arch::x86_64::*;
use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

use crate::cases::Work;

/// It has memory to stream, in a share for each core.
pub struct Ceilings(Vec<Vec<u32>>);

const STEPS: usize = 4_000_000;

/// More than a core's latency times its ports, and fewer than AVX2's registers.
const CHAINS: usize = 12;

/// Over all threads. It is several times any cache.
const STREAM_WORDS: usize = 64 << 20;

macro_rules! fma_chains {
    ($name:ident, $features:literal, $splat:ident, $fma:ident) => {
        /// Returns the operations that it made.
        #[target_feature(enable = $features)]
        fn $name() -> usize {
            let factor = $splat(black_box(0.5));
            let mut sums = black_box([factor; CHAINS]);
            for _ in 0..STEPS {
                for sum in &mut sums {
                    *sum = $fma(*sum, factor, factor);
                }
            }
            2 * STEPS * size_of_val(&black_box(sums)) / size_of::<f32>()
        }
    };
}

fma_chains!(chains_avx2, "avx2,fma", _mm256_set1_ps, _mm256_fmadd_ps);
fma_chains!(chains_avx512, "avx512f", _mm512_set1_ps, _mm512_fmadd_ps);

/// Reads two arrays and writes one of them back. Returns the bytes that it moved.
#[target_feature(enable = "avx2")]
fn stream(words: &mut [u32]) -> usize {
    let (to, from) = words.split_at_mut(words.len() / 2);
    to.iter_mut().zip(&*from).for_each(|(to, from)| *to ^= from);
    3 * size_of_val(black_box(to))
}

/// The best of several runs of `work` on all shares at once.
fn rate<T: Send>(shares: &mut [T], work: impl Fn(&mut T) -> usize + Sync) -> f64 {
    let run = |_| {
        let start = Instant::now();
        let done: usize = thread::scope(|scope| {
            let threads: Vec<_> =
                shares.iter_mut().map(|share| scope.spawn(|| work(share))).collect();
            threads.into_iter().map(|thread| thread.join().unwrap_or(0)).sum()
        });
        done as f64 / start.elapsed().as_secs_f64()
    };
    (0..3).map(run).fold(0.0, f64::max)
}

impl Ceilings {
    /// `None` on a processor without AVX2 and FMA.
    pub fn new() -> Option<Self> {
        let threads = thread::available_parallelism().map_or(1, usize::from);
        (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"))
            .then(|| Self(vec![vec![1; STREAM_WORDS / threads]; threads]))
    }

    /// Per second, just now. Other virtual machines take a varying part of the cores and the memory.
    pub fn flops(&mut self) -> f64 {
        self.flops_on(self.0.len())
    }

    /// How many times faster all cores are than one. It is less than their number if they are shared.
    pub fn gain_over_one_core(&mut self, rounds: usize) -> f64 {
        let (mut all, mut one) = (0f64, 0f64);
        for _ in 0..rounds {
            (all, one) = (all.max(self.flops()), one.max(self.flops_on(1)));
        }
        all / one
    }

    fn flops_on(&mut self, cores: usize) -> f64 {
        let chains = if is_x86_feature_detected!("avx512f") { chains_avx512 } else { chains_avx2 };
        // SAFETY: its features were detected, here or in `new`.
        rate(&mut self.0[..cores], |_| unsafe { chains() })
    }

    pub fn bytes(&mut self) -> f64 {
        // SAFETY: `new` has detected AVX2.
        rate(&mut self.0, |words| unsafe { stream(words) })
    }

    pub fn least_time(&mut self, work: Work) -> Duration {
        Duration::from_secs_f64(match work {
            Work::Bytes(bytes) => bytes / self.bytes(),
            Work::Flops(flops) => flops / self.flops(),
        })
    }
}
