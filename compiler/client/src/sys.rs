//! The few calls that the standard library lacks.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};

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

pub fn user_id() -> u32 {
    // SAFETY: geteuid has no conditions.
    unsafe { libc::geteuid() }
}
