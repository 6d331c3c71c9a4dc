//! The few calls that the standard library lacks.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::FromRawFd;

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

pub fn user_id() -> u32 {
    // SAFETY: geteuid has no conditions.
    unsafe { libc::geteuid() }
}
