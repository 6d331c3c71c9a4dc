//! Compiles for launches that have been enqueued, while those before them compile or run.

use std::collections::VecDeque;

use trefoil_util::fork::PerProcess;
use trefoil_util::sync::Mutex;

/// Each thread keeps a compiler process busy, and no more of those are kept.
const MOST_THREADS: u32 = 8;

#[derive(Default)]
struct Backlog {
    jobs: VecDeque<Box<dyn FnOnce() + Send>>,
    threads: u32,
}

static BACKLOG: PerProcess<Mutex<Backlog>> = PerProcess::new();

/// Starts a job on one of up to so many threads. If none can be started, it is dropped.
pub fn start(cores: u32, job: impl FnOnce() + Send + 'static) {
    let mut backlog = BACKLOG.get_or_default().lock();
    if backlog.threads < cores.min(MOST_THREADS) {
        backlog.threads += u32::from(trefoil_util::thread::spawn("trefoil-compile", work).is_ok());
    }
    if backlog.threads > 0 {
        backlog.jobs.push_back(Box::new(job));
    }
}

fn work() {
    let next = || {
        let mut backlog = BACKLOG.get_or_default().lock();
        let job = backlog.jobs.pop_front();
        backlog.threads -= u32::from(job.is_none());
        job
    };
    std::iter::from_fn(next).for_each(|job| job());
}
