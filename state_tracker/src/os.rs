//! What the state tracker needs of the C library.

use std::os::fd::{AsRawFd, BorrowedFd};

pub fn page_size() -> usize {
    // SAFETY: sysconf has no conditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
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

/// Stores where a kernel on a device that uses the system's memory has asked for it.
pub fn store_for_kernel(address: u64, words: [u64; 2]) {
    // SAFETY: the kernel could have stored there itself; its pointers are the application's affair.
    unsafe { (address as *mut [u64; 2]).write_unaligned(words) }
}

/// Whether a sync file has signalled. With `blocks`, it waits until it has.
pub fn poll(file: BorrowedFd<'_>, blocks: bool) -> bool {
    let mut entry = libc::pollfd { fd: file.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: there is one live entry.
    while unsafe { libc::poll(&mut entry, 1, -i32::from(blocks)) } < 0 && blocks {}
    entry.revents != 0
}
