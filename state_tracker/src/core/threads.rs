//! The threads that all queues share. A queue has one only while it has work.

use std::collections::VecDeque;
use std::io;
use std::time::{Duration, Instant};

use trefoil_util::fork::PerProcess;
use trefoil_util::sync::{Condvar, Mutex, MutexGuard};

/// How long a thread waits for another job, unless it is the last.
const PATIENCE: Duration = Duration::from_secs(1);

/// How long one outlasts the last queue, for programs that make a queue for each piece of work.
const GRACE: Duration = Duration::from_millis(10);

static POOL: PerProcess<Pool> = PerProcess::new();

#[derive(Default)]
struct Pool {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Box<dyn FnOnce() + Send>>,
    threads: usize,
    /// The threads that are in no job.
    idle: usize,
    users: usize,
    /// Whether a queue has been made since a thread last began to wait out its [`GRACE`].
    has_had_user: bool,
    is_in_grace: bool,
}

/// A claim on the pool, which keeps one thread for as long as there is any.
pub struct Threads(&'static Pool);

impl Threads {
    pub fn new() -> io::Result<Self> {
        let pool = POOL.get_or_default();
        let state = &mut pool.state.lock();
        if state.threads == 0 {
            pool.grow(state)?;
        }
        state.users += 1;
        state.has_had_user = true;
        Ok(Self(pool))
    }

    /// Starts a job at once, since those that are running may wait for it. If no thread can be had
    /// for that, it follows the first of them to end.
    pub fn run(&self, job: impl FnOnce() + Send + 'static) {
        let state = &mut self.0.state.lock();
        state.jobs.push_back(Box::new(job));
        if state.jobs.len() > state.idle {
            let _ = self.0.grow(state);
        } else {
            self.0.changed.notify_all();
        }
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        let state = &mut self.0.state.lock();
        state.users -= 1;
        if state.users == 0 && !state.is_in_grace {
            self.0.changed.notify_all();
        }
    }
}

impl Pool {
    fn grow(&'static self, state: &mut State) -> io::Result<()> {
        trefoil_util::thread::spawn("trefoil-queue", || self.work())?;
        state.threads += 1;
        state.idle += 1;
        Ok(())
    }

    fn work(&self) {
        let (state, mut deadline) = (&mut self.state.lock(), Instant::now() + PATIENCE);
        loop {
            if let Some(job) = state.jobs.pop_front() {
                state.idle -= 1;
                MutexGuard::unlocked(state, job);
                state.idle += 1;
                deadline = Instant::now() + PATIENCE;
            } else if state.users > 0 && state.threads == 1 {
                self.changed.wait(state);
            } else if state.users > 0 && Instant::now() < deadline {
                self.changed.wait_until(state, deadline);
            } else if state.threads == 1 && std::mem::take(&mut state.has_had_user) {
                state.is_in_grace = true;
                self.changed.wait_until(state, Instant::now() + GRACE);
                state.is_in_grace = false;
            } else {
                break;
            }
        }
        state.threads -= 1;
        state.idle -= 1;
    }
}
