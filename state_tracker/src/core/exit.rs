//! Finishes the queues of a device that shuts down in its vendor's exit handler.
//!
//! Exit handlers run in reverse order. So those that the application registered before it used
//! OpenCL run after the vendor's, and so do the destructors of most of its static objects. They
//! can still finish, flush, wait and release, because no command is left by then. Work in the
//! background is kept from the device from then on.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use trefoil_util::fork::PerProcess;
use trefoil_util::sync::Mutex;

use super::Queue;
use crate::error::catch_panic;
use crate::os;

/// How long the handler waits. A kernel that never ends must not keep the process from ending.
const PATIENCE: Duration = Duration::from_secs(10);
const INTERVAL: Duration = Duration::from_micros(100);

#[derive(Default)]
struct Watched {
    queues: Mutex<Vec<Weak<Queue>>>,
    deadline: OnceLock<Instant>,
}

static WATCHED: PerProcess<Watched> = PerProcess::new();

/// Whether work in the background may use a device: from when the main thread has its [`Sentinel`]
/// until that is dropped. The work holds the lock.
static ALLOWS_BACKGROUND: PerProcess<Mutex<bool>> = PerProcess::new();

/// A thread-local value of the main thread. `exit` drops those before it runs any handler, so this
/// comes before even the handlers that the work itself registers, as NVIDIA's assembler does.
struct Sentinel;

impl Drop for Sentinel {
    fn drop(&mut self) {
        begin();
    }
}

static HAS_BEGUN: AtomicBool = AtomicBool::new(false);

fn begin() {
    HAS_BEGUN.store(true, Relaxed);
    ALLOWS_BACKGROUND.get().inspect(|allows| *allows.lock() = false);
}

/// Whether the process is exiting, so that the vendor's assembler may be gone.
pub fn has_begun() -> bool {
    HAS_BEGUN.load(Relaxed)
}

/// Runs `work` if the process's exit can be held off meanwhile.
pub fn hold_off(work: impl FnOnce()) {
    if let Some(_held) = ALLOWS_BACKGROUND.get().map(Mutex::lock).filter(|allows| **allows) {
        work();
    }
}

/// Registers our exit handler. Call it after the vendor's library may have registered one, so that
/// ours runs first.
pub(super) fn register_handler() {
    extern "C" fn at_exit() {
        let _ = catch_panic(|| {
            begin();
            WATCHED.get().inspect(|watched| watched.finish());
            Ok(())
        });
    }
    os::at_exit(at_exit);
}

/// Takes note of a new queue. Those of the context's other devices count too, since commands
/// may wait for theirs.
pub fn watch(queue: &Arc<Queue>) {
    thread_local!(static SENTINEL: Sentinel = const { Sentinel });
    if ALLOWS_BACKGROUND.get().is_none()
        && os::is_main_thread()
        && SENTINEL.try_with(|_| ()).is_ok()
    {
        ALLOWS_BACKGROUND.get_or_init(|| Mutex::new(true));
    }
    if !queue.context.any_device(|device| device.screen.shuts_down_at_exit()) {
        return;
    }
    let watched = WATCHED.get_or_init(|| {
        // The first queue has set up more of the vendor's library than listing the devices did.
        register_handler();
        Watched::default()
    });
    let mut queues = watched.queues.lock();
    queues.retain(|old| old.strong_count() > 0);
    queues.push(Arc::downgrade(queue));
}

impl Watched {
    /// Waits a limited time for all queues. Their own threads do the work, since this one could not
    /// give up in the middle of it.
    fn finish(&self) {
        let queues: Vec<_> = self.queues.lock().iter().filter_map(Weak::upgrade).collect();
        let mut pending: Vec<_> = queues.iter().flat_map(|queue| queue.last_events()).collect();
        let deadline = *self.deadline.get_or_init(|| Instant::now() + PATIENCE);
        let mut steps_before = None;
        while Instant::now() < deadline {
            pending.retain(|event| !event.has_ended());
            let steps: Option<u64> =
                queues.iter().map(|queue| queue.scheduler.steps_if_still()).sum();
            // If no queue has taken a step between two looks, what is left waits for the
            // application.
            if pending.is_empty() || (steps.is_some() && steps == steps_before) {
                return;
            }
            steps_before = steps;
            queues.iter().for_each(|queue| queue.hurry());
            std::thread::sleep(INTERVAL);
        }
    }
}
