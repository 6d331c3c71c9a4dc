//! A limit on the processor time of one call into LLVM, which cannot be stopped halfway.
//!
//! The thread's own clock is used, so that a busy machine changes nothing.

use std::time::Duration;
use std::{mem, ptr};

/// Raises `SIGXCPU` unless it is dropped in time.
pub struct Deadline(libc::timer_t);

impl Deadline {
    /// `None` if the system has no timer left, and then there is no limit.
    pub fn after(time: Duration) -> Option<Self> {
        // SAFETY: zeroes are valid for these structures, and the calls get live ones.
        unsafe {
            let (mut event, mut timer) = (mem::zeroed::<libc::sigevent>(), ptr::null_mut());
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_SIGNAL, libc::SIGXCPU);
            if libc::timer_create(libc::CLOCK_THREAD_CPUTIME_ID, &mut event, &mut timer) != 0 {
                return None;
            }
            let mut setting = mem::zeroed::<libc::itimerspec>();
            setting.it_value.tv_sec = time.as_secs() as libc::time_t;
            libc::timer_settime(timer, 0, &setting, ptr::null_mut());
            Some(Self(timer))
        }
    }
}

impl Drop for Deadline {
    fn drop(&mut self) {
        // SAFETY: the timer is this object's.
        unsafe { libc::timer_delete(self.0) };
    }
}
