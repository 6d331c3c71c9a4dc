//! A context's submissions, from the kernel's taking them to their end.
//!
//! They go to two rings, and are numbered in one order.

use std::collections::VecDeque;
use std::os::fd::OwnedFd;
use std::sync::{Arc, OnceLock};

use trefoil_pipe::{Error, Fence, Priority, Result};
use trefoil_util::clock;
use trefoil_util::sync::{Mutex, MutexGuard};
use trefoil_winsys_amdgpu::{self as winsys, Buffer, Engine, Heap, Ring};

use crate::batch::{Measurement, Readback};
use crate::card::Card;
use crate::clock::{Correlation, Timestamps};
use crate::error::from_winsys;
use crate::footprint::Footprint;
use crate::switches::Switch;

pub struct Timeline {
    card: Arc<Card>,
    /// The ring that runs shaders.
    pub ring: Ring,
    pub priority: Priority,
    sdma_ring: OnceLock<Ring>,
    state: Mutex<State>,
}

struct State {
    /// The submissions that have not been waited for, the oldest first.
    running: VecDeque<Submission>,
    last_number: u64,
    /// The first submission that failed, and why.
    failure: Option<(u64, Error)>,
    correlation: Correlation,
}

/// Packets for a ring, and all that they need until they have run.
pub struct Job {
    pub engine: Engine,
    pub words: Vec<u32>,
    pub buffers: Vec<Arc<Buffer>>,
    pub footprint: Footprint,
    pub readbacks: Vec<Readback>,
    pub measurements: Vec<Measurement>,
    pub timestamps: Option<Timestamps>,
}

struct Submission {
    number: u64,
    fence: winsys::Fence,
    /// The host's time before the kernel took it.
    time: u64,
    job: Job,
}

impl Timeline {
    pub fn new(card: &Arc<Card>, priority: Priority) -> Result<Arc<Self>> {
        let correlation = Correlation::new(card);
        let state = State { running: VecDeque::new(), last_number: 0, failure: None, correlation };
        Ok(Arc::new(Self {
            card: card.clone(),
            ring: new_ring(card, card.engine(), priority)?,
            priority,
            sdma_ring: OnceLock::new(),
            state: Mutex::new(state),
        }))
    }

    fn ring_of(&self, engine: Engine) -> Result<&Ring> {
        match (engine, self.sdma_ring.get()) {
            (Engine::Sdma, Some(ring)) => Ok(ring),
            (Engine::Sdma, None) => new_ring(&self.card, engine, self.priority)
                .map(|ring| self.sdma_ring.get_or_init(|| ring)),
            _ => Ok(&self.ring),
        }
    }

    /// Hands a job to the kernel, to start once the submission `after` has ended. Returns its own
    /// number, which is above 0 and all earlier ones.
    pub fn submit(&self, mut job: Job, after: u64) -> Result<u64> {
        let state = self.state.lock();
        if let Some((_, error)) = &state.failure {
            return Err(error.clone());
        }
        let after = state.running.iter().find(|each| each.number == after).map(|each| each.fence);
        drop(state);

        let words = std::mem::take(&mut job.words);
        let bytes: &[u8] = bytemuck::cast_slice(&words);
        let commands =
            Buffer::new(&self.card.device, Heap::Commands, bytes.len()).map_err(from_winsys)?;
        commands.host().expect("the host can write commands").write(0, bytes);
        let (ring, time) = (self.ring_of(job.engine)?, clock::now());
        let buffers = job.buffers.iter().map(Arc::as_ref);
        let fence = ring.submit(&commands, buffers, after).map_err(from_winsys)?;
        job.buffers.push(commands);

        let mut state = self.state.lock();
        let number = state.last_number + 1;
        state.last_number = number;
        state.running.push_back(Submission { number, fence, time, job });
        Ok(number)
    }

    /// The latest submission to an engine that may still run and whose footprint passes a test, or 0.
    pub fn latest(&self, engine: Engine, test: impl Fn(&Footprint) -> bool) -> u64 {
        let state = self.state.lock();
        let mut own = state.running.iter().rev().filter(|each| each.job.engine == engine);
        own.find(|each| test(&each.job.footprint)).map_or(0, |each| each.number)
    }

    /// Whether all submissions have been waited for, and ended well.
    pub fn is_idle(&self) -> bool {
        let state = self.state.lock();
        state.running.is_empty() && state.failure.is_none()
    }

    /// Ends the submissions up to `last`. Each is waited for, as the kernel may go on after one has failed.
    pub fn wait(&self, last: u64) -> Result<()> {
        self.end_each(last, |state| state.running.front().filter(|each| each.number <= last))
    }

    /// Ends all but the latest few of SDMA's submissions, while earlier kernels may go on.
    pub fn catch_up_with_sdma(&self, left: usize) -> Result<()> {
        self.end_each(u64::MAX, |state| {
            let mut own = state.running.iter().filter(|each| each.job.engine == Engine::Sdma);
            own.next().filter(|_| own.count() >= left)
        })
    }

    /// Ends what `next` picks, until that is nothing. Fails if a submission up to `last` has.
    fn end_each(&self, last: u64, next: impl Fn(&State) -> Option<&Submission>) -> Result<()> {
        let mut state = self.state.lock();
        while let Some(&Submission { number, fence, job: Job { engine, .. }, .. }) = next(&state) {
            let wait = || self.ring_of(engine)?.wait(fence).map_err(from_winsys);
            let outcome = MutexGuard::unlocked(&mut state, wait);
            state.end(number, outcome);
        }
        state.outcome_up_to(last)
    }
}

fn new_ring(card: &Card, engine: Engine, priority: Priority) -> Result<Ring> {
    let priority = match priority {
        Priority::Low => Ring::LOW_PRIORITY,
        Priority::Medium => 0,
        Priority::High => Ring::HIGH_PRIORITY,
    };
    Ring::with_priority(&card.device, engine, !Switch::NoUserFence.is_set(), priority)
        .map_err(from_winsys)
}

impl State {
    fn outcome_up_to(&self, last: u64) -> Result<()> {
        match &self.failure {
            Some((number, error)) if *number <= last => Err(error.clone()),
            _ => Ok(()),
        }
    }

    fn end(&mut self, number: u64, outcome: Result<()>) {
        // Another thread may have waited for it too.
        let index = self.running.iter().position(|each| each.number == number);
        let Some(Submission { job, time, .. }) = index.and_then(|it| self.running.remove(it))
        else {
            return;
        };
        if self.outcome_up_to(number).is_err() {
            return;
        }
        if let Err(error) = outcome {
            self.failure = Some((number, error));
            return;
        }
        job.timestamps.iter().for_each(|each| each.settle(&mut self.correlation, time));
        for Readback { to, from, transfer } in &job.readbacks {
            to.copy_from(&from.host, *transfer);
        }
        job.measurements.into_iter().for_each(Measurement::report);
    }
}

impl Drop for Timeline {
    /// Waits for the GPU, since buffers must not be used again while it has them. Nobody is left to
    /// hear of a failure.
    fn drop(&mut self) {
        for Submission { fence, job, .. } in std::mem::take(&mut self.state.get_mut().running) {
            let _ = self.ring_of(job.engine).map(|ring| ring.wait(fence));
        }
    }
}

pub struct AmdFence {
    pub timeline: Arc<Timeline>,
    pub submission: u64,
}

impl Fence for AmdFence {
    fn wait(&self) -> Result<()> {
        self.timeline.wait(self.submission)
    }

    fn sync_file(&self) -> Result<Option<OwnedFd>> {
        let state = self.timeline.state.lock();
        let running = state.running.iter().take_while(|each| each.number <= self.submission);
        // A read ends with a copy on the host, which the kernel knows nothing of. And a fence of
        // the kernel's covers one ring.
        let is_left_to_ring = running
            .clone()
            .all(|Submission { job, .. }| job.readbacks.is_empty() && job.engine != Engine::Sdma);
        let last = running.last().filter(|_| is_left_to_ring).map(|each| each.fence);
        drop(state);
        match last {
            Some(fence) => self.timeline.ring.sync_file(fence).map(Some).map_err(from_winsys),
            None => self.wait().map(|()| None),
        }
    }
}
