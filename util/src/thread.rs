//! Threads that the host does not notice.

use std::mem::MaybeUninit;
use std::sync::Arc;
use std::thread::{Builder, JoinHandle};
use std::{io, ptr};

use crate::reclaim;
use crate::sync::Mutex;

/// Kernels run on these threads, and a large one spills many vectors.
const STACK_SIZE: usize = 8 << 20;

/// Starts a thread that takes none of the signals that are sent to the process.
pub fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    let (mut blocked, mut previous) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: sigfillset initialises the set before it is read; only this thread's mask changes.
    unsafe {
        libc::sigfillset(blocked.as_mut_ptr());
        // A fault must still reach the host's own crash handler.
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGSYS] {
            libc::sigdelset(blocked.as_mut_ptr(), fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, blocked.as_ptr(), previous.as_mut_ptr());
    }
    // A start that fails drops its closure, and the second try needs the work again.
    let work = Arc::new(Mutex::new(Some(work)));
    let thread = reclaim::with_room(|| {
        let work = work.clone();
        Builder::new().name(name.into()).stack_size(STACK_SIZE).spawn(move || {
            let work = work.lock().take();
            work.expect("only one thread starts")()
        })
    });
    // SAFETY: the call above filled `previous`.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, previous.as_ptr(), ptr::null_mut()) };
    thread
}
