//! Shares a range of work between the calling thread and a pool of others.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded};
use crossbeam_utils::CachePadded;
use trefoil_pipe::{Error, Result};
use trefoil_util::debug;

use crate::launch::Arena;

/// Work shorter than this is done before another thread could be woken.
pub const SOLO_TIME: Duration = Duration::from_micros(10);

/// How long a thread looks for news before it sleeps. Launches tend to come in trains.
const SPIN_TIME: Duration = Duration::from_micros(100);

/// A thread takes this fraction of what is left in a share, so pieces shrink towards the end.
const PIECES: u64 = 8;

pub trait Task: Send + Sync {
    fn run(&self, units: Range<u64>, arena: &mut Arena) -> Result<()>;
}

type Invitation = Arc<Job<dyn Task>>;

pub struct Pool {
    threads: u32,
    /// One for each thread but the caller's, started on first use.
    helpers: OnceLock<Vec<Sender<Invitation>>>,
}

/// Units that one thread starts on. A launch that is repeated finds its data in the same caches.
struct Share {
    next: AtomicU64,
    end: u64,
}

struct Job<T: ?Sized> {
    shares: Vec<CachePadded<Share>>,
    unfinished: AtomicU64,
    finished: Sender<()>,
    error: OnceLock<Error>,
    task: T,
}

impl Pool {
    pub fn new(threads: u32) -> Self {
        Self { threads, helpers: OnceLock::new() }
    }

    pub fn threads(&self) -> u32 {
        self.threads
    }

    /// How many of a job's units a thread takes at once, at the start.
    pub fn first_piece(&self, units: u64) -> u64 {
        units / u64::from(self.threads) / PIECES
    }

    /// Runs all of `0..units`, and returns about how long one thread would have taken.
    ///
    /// The caller never waits for a helper to start, so all is done even if they are
    /// busy with other queues, or were left behind by a fork.
    pub fn run(
        &self,
        task: impl Task + 'static,
        units: u64,
        looks_long: bool,
        arena: &mut Arena,
    ) -> Result<Duration> {
        let start = Instant::now();
        let mut done = 0;
        let alone = self.threads == 1 || units == 1;
        while done < units && (alone || !looks_long && start.elapsed() < 2 * SOLO_TIME) {
            let end = if alone {
                units
            } else {
                units.min(done + units.div_ceil(2 * u64::from(self.threads)))
            };
            task.run(done..end, arena)?;
            done = end;
        }
        let time = if done < units {
            let own = done + self.share(task, done..units, arena)?;
            start
                .elapsed()
                .mul_f64(units as f64 / own.max(units.div_ceil(self.threads.into())) as f64)
        } else {
            start.elapsed()
        };
        arena.trim();
        Ok(time)
    }

    /// Returns how many units the caller ran.
    fn share(
        &self,
        task: impl Task + 'static,
        units: Range<u64>,
        arena: &mut Arena,
    ) -> Result<u64> {
        let count = units.end - units.start;
        let parts = count.min(self.threads.into());
        let bound = |part: u64| {
            units.start + (u128::from(count) * u128::from(part) / u128::from(parts)) as u64
        };
        let share =
            |part| CachePadded::new(Share { next: bound(part).into(), end: bound(part + 1) });
        let (finished, on_finish) = bounded(1);
        let job: Invitation = Arc::new(Job {
            shares: (0..parts).map(share).collect(),
            unfinished: count.into(),
            finished,
            error: OnceLock::new(),
            task,
        });

        for helper in
            self.helpers.get_or_init(|| start_helpers(self.threads)).iter().take(parts as usize - 1)
        {
            // A helper with a full queue is busy enough.
            let _ = helper.try_send(job.clone());
        }
        let own = job.work(0, arena);
        if job.unfinished.load(Acquire) != 0 {
            receive(&on_finish);
        }
        job.error.get().cloned().map_or(Ok(own), Err)
    }
}

impl Job<dyn Task> {
    /// Works through one share, then takes from the others. Returns the units run.
    fn work(&self, own: usize, arena: &mut Arena) -> u64 {
        let mut done = 0;
        for share in self.shares[own..].iter().chain(&self.shares[..own]) {
            while let Some(units) = share.take() {
                done += units.end - units.start;
                if let Err(error) = self.task.run(units, arena) {
                    self.error.get_or_init(|| error);
                }
            }
        }
        if done != 0 && self.unfinished.fetch_sub(done, AcqRel) == done {
            // The caller may have seen the counter and left.
            let _ = self.finished.try_send(());
        }
        done
    }
}

impl Share {
    fn take(&self) -> Option<Range<u64>> {
        let after = |next: u64| next + (self.end - next).div_ceil(PIECES);
        let start = self
            .next
            .fetch_update(Relaxed, Relaxed, |next| (next < self.end).then(|| after(next)))
            .ok()?;
        Some(start..after(start))
    }
}

fn start_helpers(threads: u32) -> Vec<Sender<Invitation>> {
    let start = |index: usize| {
        let (sender, invitations) = bounded::<Invitation>(4);
        let thread = trefoil_util::thread::spawn("trefoil-cpu", move || {
            let mut arena = Arena::default();
            while let Some(job) = receive(&invitations) {
                job.work(index, &mut arena);
                arena.trim();
            }
        });
        thread
            .inspect_err(|error| debug!(Devices, "the CPU device lacks a thread: {error}"))
            .ok()?;
        Some(sender)
    };
    (1..threads as usize).map_while(start).collect()
}

fn receive<T>(channel: &Receiver<T>) -> Option<T> {
    let start = Instant::now();
    while channel.is_empty() && start.elapsed() < SPIN_TIME {
        std::hint::spin_loop();
    }
    channel.recv().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Count(Arc<Vec<AtomicU64>>);

    impl Task for Count {
        fn run(&self, units: Range<u64>, _: &mut Arena) -> Result<()> {
            for unit in units {
                self.0[unit as usize].fetch_add(1, Relaxed);
            }
            Ok(())
        }
    }

    #[test]
    fn every_unit_runs_once() {
        let pool = Pool::new(5);
        for units in [1, 2, 5, 7, 100_003] {
            for looks_long in [false, true] {
                let counts = Arc::new((0..units).map(|_| AtomicU64::new(0)).collect::<Vec<_>>());
                pool.run(Count(counts.clone()), units, looks_long, &mut Arena::default()).unwrap();
                assert!(counts.iter().all(|count| count.load(Relaxed) == 1));
            }
        }
    }
}
