//! Chooses between a kernel's vector code and its scalar code, by timing both.
//!
//! What a gather costs differs tenfold between processors, and how many lanes idle
//! depends on the data, so the compiler cannot tell.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicU32};
use std::time::{Duration, Instant};

use trefoil_pipe::Result;

const HEATS: u32 = 6;

/// A shorter launch is over before a heat could be timed.
const SHORTEST_LAUNCH_NS: f32 = 100_000.0;

/// The share of a thread's work that each code runs in a heat. It bounds what the slower can cost.
pub const HEAT_SHARE: u64 = 64;

/// With fewer groups, the slower code would run half of the launch.
pub const FEWEST_GROUPS: u64 = 4;

/// A lead is in hundredths of a doubling of speed. This one ends a contest early.
const CLEAR_LEAD: i32 = 200;

/// The most that one heat counts for, since a thread may be interrupted in it.
const MOST_IN_A_HEAT: f64 = 150.0;

/// The data may change, so a contest is held again after this many launches.
const FIRST_GAP: u32 = 16;
const LATER_GAPS: u32 = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Vector,
    Scalar,
}

impl Code {
    fn rival(self) -> Self {
        if self == Self::Vector { Self::Scalar } else { Self::Vector }
    }
}

/// How a launch holds its heats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Heats {
    /// At the start of the threads' pieces of work, with this many groups for each code.
    InPieces(u64),
    /// No thread gets two groups at once, so the calling one holds a heat before the others start.
    OneAhead,
}

impl Heats {
    /// `piece` is how many of the groups a thread takes at once.
    pub fn fit(groups: u64, piece: u64, threads: u32) -> Option<Self> {
        let size = (groups / HEAT_SHARE / u64::from(threads)).max(1);
        if 2 * size <= piece {
            return Some(Self::InPieces(size));
        }
        (groups >= FEWEST_GROUPS).then_some(Self::OneAhead)
    }
}

#[derive(Default)]
pub struct Contest {
    launches: AtomicU32,
    heats_left: AtomicU32,
    scalar_lead: AtomicI32,
}

impl Contest {
    /// Returns whether the launch is to hold heats.
    pub fn start_launch(&self, expected_ns: f32) -> bool {
        if expected_ns <= SHORTEST_LAUNCH_NS {
            return false;
        }
        let launch = self.launches.fetch_add(1, Relaxed);
        if launch == FIRST_GAP || launch.is_multiple_of(LATER_GAPS) {
            // The last verdict stands until a heat says otherwise.
            self.scalar_lead.store(self.scalar_lead.load(Relaxed).signum(), Relaxed);
            self.heats_left.store(HEATS, Relaxed);
        }
        self.heats_left.load(Relaxed) > 0
    }

    /// Returns whether a heat was wanted. `run` must do as much work each time.
    pub fn hold_heat(&self, mut run: impl FnMut(Code) -> Result<()>) -> Result<bool> {
        let Some(first) = self.claim_heat() else { return Ok(false) };
        let mut time = |code| {
            let since = Instant::now();
            run(code).map(|()| since.elapsed())
        };
        self.record_heat(first, time(first)?, time(first.rival())?);
        Ok(true)
    }

    /// If a heat is wanted, gives the code that is to go first, and so to find the caches cold.
    fn claim_heat(&self) -> Option<Code> {
        let left = self.heats_left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1));
        left.ok().map(|left| if left % 2 == 0 { Code::Vector } else { Code::Scalar })
    }

    /// Takes what `code` and its rival needed for as much work.
    fn record_heat(&self, code: Code, own: Duration, rival: Duration) {
        let gain = 100.0 * rival.div_duration_f64(own).log2();
        let gain = gain.clamp(-MOST_IN_A_HEAT, MOST_IN_A_HEAT) as i32;
        let gain = if code == Code::Scalar { gain } else { -gain };
        if (self.scalar_lead.fetch_add(gain, Relaxed) + gain).abs() >= CLEAR_LEAD {
            self.heats_left.store(0, Relaxed);
        }
    }

    pub fn leader(&self) -> Code {
        if self.scalar_lead.load(Relaxed) > 0 { Code::Scalar } else { Code::Vector }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns how many heats were held.
    fn launch(contest: &Contest, vector: u64, scalar: u64) -> usize {
        contest.start_launch(f32::MAX);
        let time = |code| Duration::from_micros(if code == Code::Vector { vector } else { scalar });
        let heats = std::iter::from_fn(|| contest.claim_heat());
        heats.inspect(|&code| contest.record_heat(code, time(code), time(code.rival()))).count()
    }

    #[test]
    fn the_faster_code_wins_and_a_change_is_noticed() {
        let contest = Contest::default();
        assert_eq!((launch(&contest, 90, 10), contest.leader()), (2, Code::Scalar));
        let heats: usize = (0..1000).map(|_| launch(&contest, 10, 90)).sum();
        assert_eq!((heats, contest.leader()), (4, Code::Vector));
    }

    #[test]
    fn a_close_contest_runs_all_heats() {
        let contest = Contest::default();
        assert_eq!((launch(&contest, 11, 10), contest.leader()), (HEATS as usize, Code::Scalar));
    }
}
