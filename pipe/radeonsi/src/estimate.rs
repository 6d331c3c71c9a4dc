//! Estimates how long work will take, since Linux resets the GPU after 2 s in one submission.
//!
//! Work is counted in *rounds*. A launch's round is the groups that give each SIMD a wave, and so
//! takes as long as its slowest group. Times are in seconds.

use std::collections::VecDeque;
use std::sync::Arc;

use trefoil_util::sync::Mutex;

use crate::shape::Shape;

/// The time that one submission is meant to take. The margin is for wrong estimates, low clocks and
/// other processes' work, all of which count against the time-out.
pub const BUDGET: f32 = 0.05;

/// This many rounds hide the latency of memory. A slice may take a budget for each.
const FULL_OCCUPANCY: f32 = 8.0;

/// Data can make a loop run longer at any time, so no measurement lets a submission have more
/// dispatches or rounds with loops than these.
const MOST_DISPATCHES: u32 = 128;
const MOST_ROUNDS: f32 = 4096.0;
/// The most rounds in a submission until all of a grid has been measured, as late groups may cost
/// more than early ones.
const MOST_UNEXPLORED_ROUNDS: f32 = 16.0;

/// Work without loops is never taken to be more than this much faster than its prior.
const MOST_SPEEDUP: f32 = 8.0;
/// Work without loops is not measured again if its prior is below this.
const NEGLIGIBLE: f32 = BUDGET / 64.0;

const MOST_SAMPLES: usize = 32;

/// What is known of one kernel's cost, or of a card's transfers.
pub struct Estimator {
    /// A pessimistic time for a round. Code with loops has none.
    prior: Option<f32>,
    history: Mutex<History>,
}

#[derive(Default)]
struct History {
    /// A sample for each shape that was measured, the latest first.
    samples: VecDeque<Sample>,
    trend: Trend,
}

/// How fast a cost grows from one dispatch to the next.
#[derive(Default)]
struct Trend {
    /// A round's time when it last doubled. It sinks slowly, so that an outlier is forgotten.
    level: f32,
    /// How many dispatches that doubling took, and how many there have been since.
    before: u32,
    since: u32,
}

impl Trend {
    fn add(&mut self, round: f32) {
        self.since = self.since.saturating_add(1);
        self.level *= 255.0 / 256.0;
        if round > 2.0 * self.level {
            *self = Self { level: round, before: self.since, since: 0 };
        }
    }

    /// In this many dispatches the cost is not expected to do more than double.
    fn steady_dispatches(&self) -> u32 {
        self.before.max(self.since).min(MOST_DISPATCHES)
    }
}

/// What has been measured of the rounds in launches of one shape.
struct Sample {
    shape: Shape,
    /// The time of the slowest round. It halves with each launch, so that an outlier is forgotten.
    peak: f32,
    /// The least time that a round counts for.
    floor: f32,
}

#[derive(Clone, Copy)]
pub struct Estimate {
    round: f32,
    /// The least time that a dispatch counts for.
    least: f32,
    /// The `floor` that a new sample starts with.
    floor: f32,
    /// The fewest rounds that are worth measuring.
    measured_from: f32,
}

/// A part of a command that will be measured.
pub struct Probe {
    pub estimator: Arc<Estimator>,
    pub shape: Shape,
    pub estimate: Estimate,
    pub rounds: u64,
    pub is_first: bool,
    pub is_last: bool,
}

impl Estimator {
    pub fn new(prior: Option<f32>) -> Arc<Self> {
        Arc::new(Self { prior, history: Mutex::default() })
    }

    pub fn estimate(&self, shape: &Shape) -> Estimate {
        let history = self.history.lock();
        let nearest = history.nearest(shape);
        let unexplored = BUDGET / MOST_UNEXPLORED_ROUNDS;
        let unknown =
            Estimate { round: f32::INFINITY, least: 0.0, floor: unexplored, measured_from: 0.0 };
        match (self.prior, nearest) {
            (None, None) => unknown,
            (Some(prior), None) => Estimate { round: prior, ..unknown },
            (Some(prior), Some((sample, _))) => Estimate {
                round: sample.peak.max(prior / MOST_SPEEDUP),
                measured_from: NEGLIGIBLE / prior,
                ..unknown
            },
            (None, Some((sample, growth))) => Estimate {
                round: sample.peak.max(sample.floor) * growth,
                least: BUDGET / history.trend.steady_dispatches() as f32 * growth,
                floor: unexplored.min(sample.floor * growth),
                ..unknown
            },
        }
    }
}

impl History {
    /// The sample that is most like a shape, and how much more that shape may cost.
    fn nearest(&self, shape: &Shape) -> Option<(&Sample, f32)> {
        if let Some(same) = self.samples.iter().find(|sample| sample.shape == *shape) {
            return Some((same, 1.0));
        }
        let all = self.samples.iter().map(|sample| (sample, shape.growth_from(&sample.shape)));
        all.min_by(|a, b| a.1.total_cmp(&b.1))
    }
}

impl Estimate {
    /// The most rounds for one slice of a launch.
    pub fn rounds_at_once(&self) -> u64 {
        let within_budget = BUDGET / self.round;
        (within_budget.max(within_budget.min(1.0) * FULL_OCCUPANCY) as u64).max(1)
    }

    pub fn time(&self, rounds: u64) -> f32 {
        self.least.max(self.round * rounds as f32)
    }
}

impl Probe {
    pub fn total_time(probes: &[Self]) -> f32 {
        probes.iter().map(|probe| probe.estimate.time(probe.rounds)).sum()
    }

    pub fn is_worth_measuring(&self) -> bool {
        self.rounds as f32 >= self.estimate.measured_from
    }

    pub fn report(self, time: f32) {
        let history = &mut *self.estimator.history.lock();
        let round = time / self.rounds as f32;
        history.trend.add(round);
        let known = history.samples.iter().position(|sample| sample.shape == self.shape);
        let new = Sample { shape: self.shape, peak: 0.0, floor: self.estimate.floor };
        let mut sample = known.and_then(|index| history.samples.remove(index)).unwrap_or(new);
        if self.is_first {
            sample.peak /= 2.0;
        }
        sample.peak = sample.peak.max(round);
        if self.is_last {
            sample.floor = BUDGET / MOST_ROUNDS;
        }
        history.samples.truncate(MOST_SAMPLES - 1);
        history.samples.push_front(sample);
    }
}
