//! The workers that wait for their next request.

use std::sync::Mutex;
use std::{mem, process};

use crate::Error;
use crate::installation::INSTALLATION;
use crate::protocol::{Reply, Request};
use crate::worker::{Lost, Worker};

struct Idle {
    worker: Worker,
    /// The process that started it.
    owner: u32,
}

/// A busy slot is passed over, never waited for: after a fork, its holder may not exist.
static SLOTS: [Mutex<Option<Idle>>; 8] = [const { Mutex::new(None) }; 8];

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

fn take() -> Option<Worker> {
    SLOTS.iter().find_map(|slot| {
        let idle = slot.try_lock().ok()?.take()?;
        if idle.owner == process::id() && idle.worker.has_its_descriptors() {
            return Some(idle.worker);
        }
        // It is our parent's, or the application has closed all descriptors. Either way, their
        // numbers may be in other use by now.
        mem::forget(idle);
        None
    })
}

fn keep(worker: Worker) {
    let free = SLOTS.iter().filter_map(|slot| slot.try_lock().ok()).find(|slot| slot.is_none());
    if let Some(mut slot) = free {
        *slot = Some(Idle { worker, owner: process::id() });
    }
}
