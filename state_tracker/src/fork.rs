//! A forked child has none of its parent's threads, but all of their locks. So it may use
//! the platform only if that was at rest, and else gets errors where it could hang.

use std::sync::Once;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use opencl_sys::CL_OUT_OF_RESOURCES;

use crate::error::Result;

/// How long a fork waits for threads that are about to end.
const PATIENCE: Duration = Duration::from_secs(1);

static USERS: AtomicUsize = AtomicUsize::new(0);
static THREADS: AtomicUsize = AtomicUsize::new(0);
static WAS_IN_USE: AtomicBool = AtomicBool::new(false);

pub struct InUse(&'static AtomicUsize);

impl InUse {
    /// For a call or a context.
    pub fn new() -> Result<Self> {
        static WATCHING: Once = Once::new();
        ensure!(
            !WAS_IN_USE.load(SeqCst),
            CL_OUT_OF_RESOURCES,
            "this process was forked while OpenCL was in use; fork before making a context, or exec"
        );
        USERS.fetch_add(1, SeqCst);
        // SAFETY: the handlers take no lock, and the library is never unloaded.
        WATCHING.call_once(|| unsafe {
            libc::pthread_atfork(Some(before_fork), None, Some(in_child));
        });
        Ok(Self(&USERS))
    }

    /// For a thread that ends by itself once its context has.
    pub fn by_thread() -> Self {
        THREADS.fetch_add(1, SeqCst);
        Self(&THREADS)
    }

    /// For what can never be shared with a child, such as an open GPU.
    pub fn for_good(self) {
        std::mem::forget(self);
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}

extern "C" fn before_fork() {
    let are_ending = || USERS.load(SeqCst) == 0 && THREADS.load(SeqCst) > 0;
    let start = Instant::now();
    while are_ending() && start.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_micros(50));
    }
}

extern "C" fn in_child() {
    WAS_IN_USE.fetch_or(USERS.load(SeqCst) + THREADS.swap(0, SeqCst) > 0, SeqCst);
}
