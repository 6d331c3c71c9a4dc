//! The autotuner chooses between a kernel's vector code and its scalar code, by timing both.
//!
//! What a gather costs differs tenfold between processors, and how many lanes idle
//! depends on the data, so the compiler cannot tell.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicU32};
use std::time::{Duration, Instant};

use trefoil_pipe::Result;

const TRIALS: u32 = 6;

/// The shortest launch that holds trials. A shorter one is over before a trial could be timed.
const SHORTEST_LAUNCH_NS: f32 = 100_000.0;

/// The share of a thread's work that each code runs in a trial. It bounds what the slower can cost.
pub const TRIAL_SHARE: u64 = 64;

/// The fewest groups that a trial needs. With fewer, the slower code would run half of the launch.
pub const FEWEST_GROUPS: u64 = 4;

/// The lead that ends a round of trials early, in hundredths of a doubling of speed.
const CLEAR_LEAD: i32 = 200;

/// The most that one trial counts for, since a thread may be interrupted in it.
const MOST_IN_A_TRIAL: f64 = 150.0;

/// The data may change, so trials are held again after this many launches.
const FIRST_GAP: u32 = 16;
const LATER_GAPS: u32 = 512;

/// They are also held when launches have grown by this factor, as a search's frontier does.
const GROWTH: f32 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contender {
    Vector,
    Scalar,
}

impl Contender {
    fn rival(self) -> Self {
        if self == Self::Vector { Self::Scalar } else { Self::Vector }
    }
}

/// How a launch holds its trials.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trials {
    /// At the start of the threads' pieces of work, with this many groups for each code.
    InPieces(u64),
    /// No thread gets two groups at once, so the calling one holds a trial before the others start.
    OneAhead,
}

impl Trials {
    /// `piece` is how many of the groups a thread takes at once.
    pub fn fit(groups: u64, piece: u64, threads: u32) -> Option<Self> {
        let size = (groups / TRIAL_SHARE / u64::from(threads)).max(1);
        if 2 * size <= piece {
            return Some(Self::InPieces(size));
        }
        (groups >= FEWEST_GROUPS).then_some(Self::OneAhead)
    }
}

#[derive(Default)]
pub struct Autotuner {
    launches: AtomicU32,
    /// The bits of the time that was expected of the last launch to begin trials.
    tried_ns: AtomicU32,
    trials_left: AtomicU32,
    scalar_lead: AtomicI32,
}

impl Autotuner {
    /// Counts a launch, and returns whether it is to hold trials.
    pub fn start_launch(&self, expected_ns: f32) -> bool {
        if expected_ns <= SHORTEST_LAUNCH_NS {
            return false;
        }
        let launch = self.launches.fetch_add(1, Relaxed);
        let has_grown = expected_ns > GROWTH * f32::from_bits(self.tried_ns.load(Relaxed));
        if has_grown || launch == FIRST_GAP || launch.is_multiple_of(LATER_GAPS) {
            // A kernel's first launch is expected to take for ever.
            let tried_ns = if expected_ns.is_finite() { expected_ns } else { SHORTEST_LAUNCH_NS };
            self.tried_ns.store(tried_ns.to_bits(), Relaxed);
            // The last verdict stands until a trial says otherwise.
            self.scalar_lead.store(self.scalar_lead.load(Relaxed).signum(), Relaxed);
            self.trials_left.store(TRIALS, Relaxed);
        }
        self.trials_left.load(Relaxed) > 0
    }

    /// Holds a trial if one is wanted, and returns whether it did. `run` must do as much work each
    /// time.
    pub fn hold_trial(&self, mut run: impl FnMut(Contender) -> Result<()>) -> Result<bool> {
        let Some(first) = self.claim_trial() else { return Ok(false) };
        let mut time = |code| {
            let since = Instant::now();
            run(code).map(|()| since.elapsed())
        };
        self.record_trial(first, time(first)?, time(first.rival())?);
        Ok(true)
    }

    /// If a trial is wanted, gives the code that is to go first, and so to find the caches cold.
    fn claim_trial(&self) -> Option<Contender> {
        let left = self.trials_left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1));
        left.ok().map(|left| if left % 2 == 0 { Contender::Vector } else { Contender::Scalar })
    }

    /// Records the times that `code` and its rival took for the same amount of work.
    fn record_trial(&self, code: Contender, own: Duration, rival: Duration) {
        let gain = 100.0 * rival.div_duration_f64(own).log2();
        let gain = gain.clamp(-MOST_IN_A_TRIAL, MOST_IN_A_TRIAL) as i32;
        let gain = if code == Contender::Scalar { gain } else { -gain };
        if (self.scalar_lead.fetch_add(gain, Relaxed) + gain).abs() >= CLEAR_LEAD {
            self.trials_left.store(0, Relaxed);
        }
    }

    pub fn leader(&self) -> Contender {
        if self.scalar_lead.load(Relaxed) > 0 { Contender::Scalar } else { Contender::Vector }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns how many trials were held.
    fn launch(autotuner: &Autotuner, vector: u64, scalar: u64) -> usize {
        autotuner.start_launch(1e6 * vector.min(scalar) as f32);
        let time =
            |code| Duration::from_micros(if code == Contender::Vector { vector } else { scalar });
        let trials = std::iter::from_fn(|| autotuner.claim_trial());
        trials.inspect(|&code| autotuner.record_trial(code, time(code), time(code.rival()))).count()
    }

    #[test]
    fn the_faster_code_wins_and_a_change_is_noticed() {
        let autotuner = Autotuner::default();
        assert_eq!((launch(&autotuner, 90, 10), autotuner.leader()), (2, Contender::Scalar));
        let trials: usize = (0..1000).map(|_| launch(&autotuner, 10, 90)).sum();
        assert_eq!((trials, autotuner.leader()), (4, Contender::Vector));
    }

    #[test]
    fn launches_that_grow_are_tried_again_and_those_that_swing_are_not() {
        let autotuner = Autotuner::default();
        assert!(autotuner.start_launch(f32::INFINITY));
        assert_eq!((launch(&autotuner, 1, 9), autotuner.leader()), (2, Contender::Vector));
        assert_eq!((launch(&autotuner, 90, 10), autotuner.leader()), (2, Contender::Scalar));
        let swings = (0..5).map(|_| launch(&autotuner, 1, 9) + launch(&autotuner, 90, 10));
        assert_eq!(swings.sum::<usize>(), 0);
    }

    #[test]
    fn a_close_match_runs_all_trials() {
        let autotuner = Autotuner::default();
        assert_eq!(
            (launch(&autotuner, 11, 10), autotuner.leader()),
            (TRIALS as usize, Contender::Scalar)
        );
    }
}
