//! A forked child has none of its parent's threads, but all of their locks. So it may use
//! the platform only if that was at rest, and else gets errors where it could hang.

use std::sync::Once;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use opencl_sys::CL_OUT_OF_RESOURCES;

use crate::error::Result;

static USERS: AtomicUsize = AtomicUsize::new(0);
static WAS_IN_USE: AtomicBool = AtomicBool::new(false);

/// Held by each call, context and thread of the platform.
pub struct InUse(());

impl InUse {
    pub fn new() -> Result<Self> {
        static WATCHING: Once = Once::new();
        ensure!(
            !WAS_IN_USE.load(SeqCst),
            CL_OUT_OF_RESOURCES,
            "this process was forked while OpenCL was in use; fork before making a context, or exec"
        );
        USERS.fetch_add(1, SeqCst);
        // SAFETY: the handler only touches atomics, and the library is never unloaded.
        WATCHING.call_once(|| unsafe {
            libc::pthread_atfork(None, None, Some(in_child));
        });
        Ok(Self(()))
    }

    /// For what can never be shared with a child, such as an open GPU.
    pub fn for_good(self) {
        std::mem::forget(self);
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        USERS.fetch_sub(1, SeqCst);
    }
}

extern "C" fn in_child() {
    WAS_IN_USE.store(USERS.load(SeqCst) > 0, SeqCst);
}
