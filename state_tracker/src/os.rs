//! What the state tracker needs of the C library.

use std::mem::MaybeUninit;

pub fn page_size() -> usize {
    // SAFETY: sysconf has no conditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// The host's monotonic clock, in nanoseconds.
pub fn host_time() -> u64 {
    let mut time = MaybeUninit::uninit();
    // SAFETY: this clock always exists, so the call fills `time`.
    let time = unsafe {
        libc::clock_gettime(libc::CLOCK_MONOTONIC, time.as_mut_ptr());
        time.assume_init()
    };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Writes through C's `stdout`, so that the text keeps its place among the application's.
pub fn print(text: &[u8]) {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    // SAFETY: `text` is readable, and the C library locks its stream.
    unsafe {
        libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout);
        libc::fflush(stdout);
    }
}
