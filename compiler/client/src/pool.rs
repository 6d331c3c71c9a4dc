//! The workers that wait for their next request.

use trefoil_util::fork::PerProcess;
use trefoil_util::sync::Mutex;

use crate::Error;
use crate::installation::INSTALLATION;
use crate::protocol::{Reply, Request};
use crate::worker::{Lost, Worker};

const MOST_IDLE: usize = 8;

static IDLE: PerProcess<Mutex<Vec<Worker>>> = PerProcess::new();

/// Runs a request on a worker of its own, so concurrent builds do not wait for each other.
pub fn run(request: &Request) -> Result<Reply, Error> {
    loop {
        let (mut worker, is_new) = match take() {
            Some(worker) => (worker, false),
            None => (Worker::start(INSTALLATION.worker.as_ref().map_err(Error::clone)?)?, true),
        };
        match worker.run(request) {
            Ok(reply) => {
                keep(worker);
                return Ok(reply);
            }
            Err(Lost::OnRequest(error)) => return Err(error),
            Err(Lost::Earlier) if is_new => {
                return Err(Error::Failed("error: the compiler did not take the program\n".into()));
            }
            Err(Lost::Earlier) => {}
        }
    }
}

/// Starts a worker for a later request, unless one waits. That request reports any failure.
pub fn fill() {
    let start = || Worker::start(INSTALLATION.worker.as_ref().ok()?).ok();
    take().or_else(start).into_iter().for_each(keep);
}

fn take() -> Option<Worker> {
    loop {
        let worker = IDLE.get()?.lock().pop()?;
        if worker.has_its_descriptors() {
            return Some(worker);
        }
        // The application has closed all descriptors, and their numbers may be in other use by now.
        std::mem::forget(worker);
    }
}

fn keep(worker: Worker) {
    let mut idle = IDLE.get_or_default().lock();
    if idle.len() < MOST_IDLE {
        idle.push(worker);
    }
}
