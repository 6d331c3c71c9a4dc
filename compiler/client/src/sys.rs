//! The few calls that the standard library lacks.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::ptr::null_mut;

/// An empty file with no name.
pub fn memory_file() -> io::Result<File> {
    // SAFETY: the name is a C string, and nothing else owns a descriptor that was just made.
    unsafe {
        match libc::memfd_create(c"trefoil-cc".as_ptr(), libc::MFD_CLOEXEC) {
            -1 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor)),
        }
    }
}

/// A device and an inode.
pub type FileId = (u64, u64);

/// `None` if the descriptor has been closed behind its owner's back.
pub fn file_id(descriptor: &impl AsRawFd) -> Option<FileId> {
    // SAFETY: zeroes are a valid stat, which the call fills.
    unsafe {
        let mut found: libc::stat = std::mem::zeroed();
        (libc::fstat(descriptor.as_raw_fd(), &mut found) == 0)
            .then_some((found.st_dev, found.st_ino))
    }
}

/// Runs `write` so that a file past `ulimit -f` is only an error, and not the end of the process.
pub fn without_file_size_signal(write: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    // SAFETY: zeroes are an empty set and no time. Only this thread's mask changes, and is put back.
    unsafe {
        let [mut signal, mut previous]: [libc::sigset_t; 2] = std::mem::zeroed();
        libc::sigaddset(&mut signal, libc::SIGXFSZ);
        libc::pthread_sigmask(libc::SIG_BLOCK, &signal, &mut previous);
        let written = write();
        if written.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::FileTooLarge) {
            libc::sigtimedwait(&signal, null_mut(), &std::mem::zeroed());
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &previous, null_mut());
        written
    }
}

/// Whether Linux makes orphaned descendants this process's children.
pub fn adopts_orphans() -> bool {
    let mut is_subreaper: libc::c_int = 0;
    // SAFETY: the call stores one int.
    unsafe { libc::prctl(libc::PR_GET_CHILD_SUBREAPER, &raw mut is_subreaper) };
    is_subreaper != 0 || std::process::id() == 1
}

pub fn user_id() -> u32 {
    // SAFETY: geteuid has no conditions.
    unsafe { libc::geteuid() }
}
